//! What each thread has freed last, which it takes again without the lock of the heap or the counters of the ledger.
//!
//! Stages and commits ask for buffers of the same few sizes over and over, and a counter that every thread writes would have them
//! take turns. What waits here counts as in use, and the ledger takes it all back before it refuses a request.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use parking_lot::Mutex;

/// Threads beyond so many share caches.
const CACHES: usize = 64;

/// A sink and a merge have about so many buffers.
const MOST_RANGES: usize = 16;

/// Filling a larger buffer takes far longer than getting it from the heap does.
const MOST_BYTES: usize = 256 << 10;

/// A thread's ranges take this fraction of the limit at most, so those of all threads take a sixteenth.
const RANGES_SHARE: usize = 16 * CACHES;

/// What a thread charges ahead, and half of what it may have to spare. It pays for some dozens of small buffers.
pub(super) const CREDIT_BYTES: usize = 16 << 10;

/// On cache lines of its own.
#[repr(align(128))]
pub(super) struct ThreadCache {
    /// Free pages, oldest first.
    ranges: Mutex<Vec<Range<usize>>>,
    most_bytes: usize,
    /// The bytes that are charged, and that nothing uses.
    credit: AtomicUsize,
    /// Whether it may hold something. A run that spills is refused all the time, and each refusal drains the caches.
    is_used: AtomicBool,
}

/// The default has no caches.
#[derive(Default)]
pub(super) struct ThreadCaches(Box<[ThreadCache]>);

impl ThreadCaches {
    pub fn new(limit: usize) -> Self {
        let cache = |_| ThreadCache {
            ranges: Mutex::default(),
            most_bytes: limit / RANGES_SHARE,
            credit: 0.into(),
            is_used: false.into(),
        };
        Self((0..CACHES).map(cache).collect())
    }

    /// That of this thread, if it is a worker.
    #[inline]
    pub fn own(&self) -> Option<&ThreadCache> {
        self.0.get(rayon::current_thread_index()? % CACHES)
    }

    /// Gives up all ranges, and returns all credit.
    pub fn drain(&self, mut take: impl FnMut(Range<usize>)) -> usize {
        let used = self.0.iter().filter(|cache| cache.is_used.load(Relaxed) && cache.is_used.swap(false, AcqRel));
        let drain = |cache: &ThreadCache| {
            cache.ranges.lock().drain(..).for_each(&mut take);
            cache.credit.swap(0, Relaxed)
        };
        used.map(drain).sum()
    }
}

impl ThreadCache {
    /// The start of a free range of just this length.
    pub fn take(&self, length: usize) -> Option<usize> {
        let mut ranges = self.ranges.lock();
        let at = ranges.iter().rposition(|range| range.len() == length)?;
        Some(ranges.remove(at).start)
    }

    /// Takes a free range, and gives one that the heap must have, if there is no room for both.
    pub fn keep(&self, range: Range<usize>) -> Option<Range<usize>> {
        let mut ranges = self.ranges.lock();
        let others: usize = ranges.iter().map(Range::len).sum();
        let is_full = ranges.len() == MOST_RANGES || others + range.len() > self.most_bytes;
        let freed = ranges.first().filter(|_| is_full).map_or(0, Range::len);
        if range.len() > MOST_BYTES || others - freed + range.len() > self.most_bytes {
            return Some(range);
        }
        ranges.push(range);
        self.is_used.store(true, Release);
        is_full.then(|| ranges.remove(0))
    }

    /// Pays with its credit, if that is enough.
    #[inline]
    pub fn spend(&self, bytes: usize) -> bool {
        self.credit.fetch_update(Relaxed, Relaxed, |credit| credit.checked_sub(bytes)).is_ok()
    }

    /// Adds to its credit, and gives what the ledger must have back.
    #[inline]
    pub fn save(&self, bytes: usize) -> usize {
        let is_over = self.credit.fetch_add(bytes, Relaxed) + bytes > 2 * CREDIT_BYTES;
        self.is_used.store(true, Release);
        if is_over { self.credit.fetch_min(CREDIT_BYTES, Relaxed).saturating_sub(CREDIT_BYTES) } else { 0 }
    }
}
