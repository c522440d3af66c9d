//! Compute operators: a scan, probes, filters and maps, fused into one loop over batches.
//!
//! An [`Operator`] is a compiled stage, shared by all threads and never changed. A [`Pipeline`] is one thread running
//! it. It sees cursors and a sink, never a backing, and holds one batch for each step that multiplies rows.

mod compile;
mod environment;
mod generate;
mod intersect;
mod lookup;
mod pipeline;
mod pool;
mod records;
mod union;

pub use self::environment::Environment;
pub use self::pipeline::Pipeline;
pub use self::pool::BatchPool;
pub use compile::Operator;
