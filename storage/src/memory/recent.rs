//! The pages that each thread has freed last, which it takes again without the lock of the heap.
//!
//! Stages and commits ask for buffers of the same few sizes over and over. Pages that wait here are warm, like the heap's.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

/// Threads beyond so many share lists.
const LISTS: usize = 64;

/// A sink and a merge have about so many buffers.
const MOST_RANGES: usize = 16;

/// Filling a larger buffer takes far longer than getting it from the heap does.
const MOST_BYTES: usize = 256 << 10;

/// One thread's free ranges, oldest first, on cache lines of their own.
#[derive(Default)]
#[repr(align(128))]
struct List(Mutex<Vec<Range<usize>>>);

/// The default has no lists, and keeps nothing.
#[derive(Default)]
pub(super) struct RecentPages(Box<[List]>);

impl RecentPages {
    pub fn new() -> Self {
        Self((0..LISTS).map(|_| List::default()).collect())
    }

    fn own(&self, length: usize) -> Option<&List> {
        self.0.get(rayon::current_thread_index()? % LISTS).filter(|_| length <= MOST_BYTES)
    }

    /// The start of a free range of just this length.
    pub fn take(&self, length: usize) -> Option<usize> {
        let mut ranges = self.own(length)?.0.lock();
        let at = ranges.iter().rposition(|range| range.len() == length)?;
        Some(ranges.remove(at).start)
    }

    /// Takes a free range, and gives one that the heap must have, if there is no room for both.
    ///
    /// `warm` counts just what is in the lists or the heap. A thread that waits for the heap must not have counted its range, since the
    /// one that holds the heap would try for ever to purge it.
    pub fn keep(&self, range: Range<usize>, warm: &AtomicUsize) -> Option<Range<usize>> {
        let Some(List(ranges)) = self.own(range.len()) else { return Some(range) };
        let mut ranges = ranges.lock();
        let oldest = (ranges.len() == MOST_RANGES).then(|| ranges.remove(0));
        warm.fetch_add(range.len().wrapping_sub(oldest.as_ref().map_or(0, Range::len)), Relaxed);
        ranges.push(range);
        oldest
    }

    /// Gives up all ranges.
    pub fn drain(&self, mut take: impl FnMut(Range<usize>)) {
        self.0.iter().for_each(|List(ranges)| ranges.lock().drain(..).for_each(&mut take));
    }
}
