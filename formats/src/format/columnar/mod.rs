//! Parquet and Arrow IPC. Both are read and written through Arrow's arrays, a few thousand rows at a time.
//!
//! A format implements the two traits of `codec` in a folder of its own, and is a [`Container`] that `reader` and `writer`
//! dispatch on. A build without its feature has the same types, and refuses to open or create such a file.
#![cfg_attr(not(feature = "arrow"), allow(unused_variables, reason = "every format is refused"))]

#[cfg(feature = "arrow")]
pub mod arrow;
mod codec;
#[cfg(feature = "arrow")]
mod ipc;
#[cfg(feature = "parquet")]
mod parquet;
mod reader;
mod writer;

pub use codec::{Container, ReadBudget};
pub use reader::ColumnFile;
pub use writer::ColumnWriter;
