//! The part of a data operator that takes a few keys of a recursion to their fixpoint, in cache.
//!
//! When the recursive rules carry some columns unchanged, the rows of one key derive only rows of that
//! key. Each key in progress has a *lane*, which says at once whether a row is new. New rows wait to be joined, and a
//! finished key is handed to the backing as one set, which is never read again.

mod folds;
mod lanes;
mod own;
mod shared;
mod tuples;

pub use own::OwnLanes;
pub use shared::SharedLanes;
pub use tuples::TupleLanes;

use draupnir_cursors::{Batch, Result, Sink, Word};

/// One thread's slices. As a sink it takes the rows that were derived from those it gave out.
pub trait SliceRows: Sink {
    /// Takes the first rows of `seeds` that there are lanes for, and counts them. After [`Self::retire`] that is at
    /// least one.
    fn admit(&mut self, seeds: &[&[Word]]) -> Result<usize>;

    /// Moves rows that are yet to be joined into the first columns of `batch`. There are none at the fixpoint.
    fn pop(&mut self, batch: &mut Batch) -> Result<()>;

    /// Hands the keys in progress to the backing and frees their lanes.
    fn retire(&mut self) -> Result<()>;

    /// Whether a slice outgrew its memory and was given up. All later ones are too. What was handed over is sound.
    fn overflowed(&self) -> bool;
}
