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
mod range_fold;
mod records;
mod step_cursor;
mod union;

use draupnir_cursors::Word;

use self::step_cursor::StepCursor;

pub use self::compile::Operator;
pub use self::environment::Environment;
pub use self::pipeline::{Patience, Pipeline};
pub use self::pool::BatchPool;

/// The cursors of some steps, in order.
type Cursors<'a, 'c> = &'a mut [StepCursor<'c>];

/// Copies the values of some rows.
#[inline]
fn gather(values: &[Word], rows: &[u32], out: &mut [Word]) {
    out.iter_mut().zip(rows).for_each(|(slot, &row)| *slot = values[row as usize]);
}
