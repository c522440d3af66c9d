//! The part of a data operator that takes the rows of many tiny rounds, between two commits of its backing.
//!
//! A [`DeltaTable`] appends its rows to a log, and finds them through hash tables. Its cursors and its sink stay open while
//! it grows, so a round opens nothing, sorts nothing and builds no block. The rounds themselves are the ordinary ones: the
//! same rows become visible at the same barriers.
//!
//! Whatever would make a round too long or too large fails with [`Error::Stopped`](draupnir_cursors::Error::Stopped). That
//! round must be run again, in the backings.

mod chains;
mod classes;
mod cursor;
mod log;
mod quota;
mod ranges;
mod table;

pub use classes::ClassSink;
pub use log::Keep;
pub use quota::Quota;
pub use table::DeltaTable;
