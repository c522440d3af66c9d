//! How rows in any order, mostly duplicates, become blocks of new rows.
//!
//! Each thread has a [`Collector`]. Rows that come key by key are gathered in a [`SparseAccumulator`]; the others pass
//! a [`cache`] that drops recent duplicates, or an array that folds [`dense`] keys. The [`extremes`] of dense keys go to one array
//! for all threads. What is left waits in a [`SortBuffer`], which is sorted, stripped of known rows and written as a fragment. The
//! commit merges or partitions the fragments.

mod accumulator;
mod cache;
mod collector;
mod dense;
mod extremes;
mod overflow;
mod sort;
mod sort_buffer;

pub use accumulator::SparseAccumulator;
pub use collector::{Collector, FragmentMerger, FragmentWriter};
pub use extremes::{Extremes, ExtremesWriter, Folded, SharedExtremes};
pub use sort_buffer::SortBuffer;
