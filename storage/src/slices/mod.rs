//! The part of a data operator that takes a few keys of a recursion to their fixpoint, in cache.
//!
//! When the recursive rules carry some columns unchanged, the rows of one key derive only rows of that
//! key. Each key in progress has a *lane*, which says at once whether a row is new. New rows wait to be joined, and a
//! finished key is handed to the backing as one set, which is never read again.

mod finished;
mod folds;
mod lanes;
mod own;
mod rows;
mod shared;
mod tuples;

pub use own::OwnLanes;
pub use rows::SliceRows;
pub use shared::SharedLanes;
pub use tuples::TupleLanes;

use draupnir_cursors::{Batch, Result, Sink, Word};

/// The lanes of the keys that one thread has in progress.
///
/// A method fails with [`Error::Stopped`](draupnir_cursors::Error::Stopped) if they outgrow their memory. Only
/// [`Self::salvage`] may follow that.
pub trait Lanes {
    /// Takes the first rows of `seeds` that there are lanes for, and counts them. After [`Self::retire`] that is at
    /// least one.
    fn admit(&mut self, seeds: &[&[Word]]) -> Result<usize>;

    /// Moves rows that are yet to be joined into the first columns of `batch`. There are none at the fixpoint.
    fn pop(&mut self, batch: &mut Batch) -> Result<()>;

    /// Takes rows that were derived from those that it gave out.
    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()>;

    /// Frees the lanes of the keys in progress, and hands those keys to `sink`, perhaps together with later ones.
    fn retire(&mut self, sink: &mut dyn Sink) -> Result<()>;

    /// Hands to `sink` the retired keys that still wait. The keys that are admitted between two of these calls must ascend.
    fn flush(&mut self, _sink: &mut dyn Sink) -> Result<()> {
        Ok(())
    }

    /// Hands to `sink` what is worth keeping of keys that were given up.
    fn salvage(&mut self, _sink: &mut dyn Sink) -> Result<()> {
        Ok(())
    }
}
