//! The count of memory, and the heap that it counts.
//!
//! `committed`, the bytes in use plus the heap's warm bytes, never passes the limit. The ledger purges warm memory to
//! make room but never evicts: a refusal is the budget's cue to do that. It also refuses what would pass its *ceiling*,
//! which is below the limit where the process is measured or assumed to have more [overhead](super::overhead) than was
//! set aside.

use std::io;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use draupnir_cursors::{Error, Result};
use parking_lot::Mutex;

use super::heap::PageHeap;
use super::overhead::OverheadGauge;
use super::region;
use super::thread_cache::{CREDIT_BYTES, ThreadCache, ThreadCaches};

/// Below this limit purging is likely to start soon, and would only break the huge pages up again.
const HUGE_PAGES_FROM: usize = 1 << 30;

/// A smaller limit has too few workers for the lock of the heap to hold them up.
const THREAD_CACHES_FROM: usize = 128 << 20;

/// With less than this fraction of the limit free, threads add nothing to their caches. It is more than the ceiling can take off.
const CACHELESS_SHARE: usize = 2;

/// The least that is purged at once, so that a run of tiny charges shares one system call.
const LEAST_PURGE: usize = 64 << 10;

/// What `malloc` may keep of freed memory when the budget is full.
const MOST_SLACK: usize = 1 << 20;

/// The ceiling is at most this fraction below the limit, since work is sized by the limit.
const OVERHEAD_SHARE: usize = 3;

/// The ceiling rises by this fraction of the limit at most for each measurement, since memory that is counted but not yet
/// touched hides some overhead, and a buffer may be filled long after it was allocated.
const RISE_SHARE: usize = 8192;

/// Pages from the heap, of which all but the first `dirty` bytes are zero.
pub(super) struct HeapPages {
    pub start: usize,
    pub dirty: usize,
}

/// It is aligned so that the counts of its `Arc`, which each buffer changes, have a cache line of their own.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Ledger {
    pub limit: usize,
    pub system_page: usize,
    pub gauge: OnceLock<OverheadGauge>,
    ceiling: AtomicUsize,
    committed: AtomicUsize,
    warm: AtomicUsize,
    pub peak: AtomicUsize,
    /// What was charged for memory from `malloc`, and the most that this has been since `malloc` last gave some back.
    pub(super) charged: AtomicUsize,
    most_charged: AtomicUsize,
    heap: Mutex<PageHeap>,
    caches: ThreadCaches,
}

impl Ledger {
    pub fn new(limit: usize) -> Ledger {
        let system_page = region::system_page();
        // With larger pages the kernel's huge pages are larger than the heap allows for.
        let huge_pages = cfg!(target_os = "linux") && limit >= HUGE_PAGES_FROM && system_page == 4096;
        let heap = Mutex::new(PageHeap::new(limit, huge_pages));
        let caches = if limit >= THREAD_CACHES_FROM { ThreadCaches::new(limit) } else { ThreadCaches::default() };
        Ledger { limit, system_page, ceiling: limit.into(), heap, caches, ..Ledger::default() }
    }

    pub fn used(&self) -> usize {
        self.committed.load(Relaxed).saturating_sub(self.warm.load(Relaxed))
    }

    pub fn free(&self) -> usize {
        self.ceiling.load(Relaxed).saturating_sub(self.used())
    }

    /// Has the ceiling follow the overhead of the process. Far from the limit that cannot matter.
    #[inline]
    pub fn note_allocation(&self, bytes: usize) {
        let committed = self.committed.load(Relaxed);
        if committed > self.limit / 2
            && let Some(room) = self.gauge.get().and_then(|gauge| gauge.room_after(bytes, committed))
        {
            let highest = self.limit.min(self.ceiling.load(Relaxed) + self.limit / RISE_SHARE);
            self.ceiling.store(room.max(self.limit - self.limit / OVERHEAD_SHARE).min(highest), Relaxed);
        }
    }

    #[inline]
    pub fn is_lowered(&self) -> bool {
        self.ceiling.load(Relaxed) < self.limit
    }

    /// Lets requests go up to the limit until the next measurement, and says whether they could not before.
    pub fn lift_ceiling(&self) -> bool {
        self.ceiling.swap(self.limit, Relaxed) < self.limit
    }

    /// Counts memory that is not the heap's, if it fits.
    #[inline]
    pub fn charge(&self, bytes: usize) -> Result<bool> {
        let cache = self.own_cache();
        if bytes == 0 || cache.is_some_and(|cache| cache.spend(bytes)) {
            return Ok(true);
        }
        if let Some(cache) = cache.filter(|_| bytes < CREDIT_BYTES)
            && self.charge_shared(bytes + CREDIT_BYTES)?
        {
            self.refund_shared(cache.save(CREDIT_BYTES));
            return Ok(true);
        }
        self.charge_shared(bytes)
    }

    /// The cache of this thread, as long as memory is far from short.
    #[inline]
    fn own_cache(&self) -> Option<&ThreadCache> {
        self.caches.own().filter(|_| self.used() < self.limit - self.limit / CACHELESS_SHARE)
    }

    fn charge_shared(&self, bytes: usize) -> Result<bool> {
        let fits = self.commit(bytes) || self.purge_and_commit(bytes)?;
        if fits {
            let charged = self.charged.fetch_add(bytes, Relaxed) + bytes;
            if charged > self.most_charged.load(Relaxed) {
                self.most_charged.store(charged, Relaxed);
            }
        }
        self.note_peak();
        Ok(fits)
    }

    /// Undoes a charge.
    #[inline]
    pub fn refund(&self, bytes: usize) {
        self.refund_shared(self.own_cache().map_or(bytes, |cache| cache.save(bytes)));
    }

    #[inline]
    fn refund_shared(&self, bytes: usize) {
        if bytes > 0 {
            self.committed.fetch_sub(bytes, Relaxed);
            self.charged.fetch_sub(bytes, Relaxed);
        }
    }

    /// `malloc` keeps what was freed, so it is asked to give that back before the heap grows into the same room.
    fn reclaim_slack(&self) {
        let charged = self.charged.load(Relaxed);
        let slack = self.most_charged.load(Relaxed).saturating_sub(charged);
        if slack > MOST_SLACK && self.committed.load(Relaxed) + slack > self.ceiling.load(Relaxed) {
            self.most_charged.store(charged, Relaxed);
            region::trim_malloc();
        }
    }

    /// Takes `length` bytes, a whole number of pages, from the heap, if they fit.
    pub fn take_pages(&self, length: usize) -> Result<Option<HeapPages>> {
        if let Some(start) = self.caches.own().and_then(|cache| cache.take(length)) {
            return Ok(Some(HeapPages { start, dirty: length }));
        }
        let mut heap = self.heap.lock();
        while self.find_room(&mut heap, length) {
            let placement = heap.place(length).map_err(|error| refused("map", length, &error))?;
            if self.commit(placement.cold) {
                if placement.cold > 0 {
                    self.reclaim_slack();
                }
                heap.occupy(&placement, length);
                self.warm.fetch_add(placement.cold.wrapping_sub(length), Relaxed);
                self.note_peak();
                return Ok(Some(HeapPages { start: placement.start, dirty: placement.warm }));
            }
            if !heap.stop_huge_pages() {
                self.purge_for(&mut heap, placement.cold)?;
            }
        }
        Ok(None)
    }

    /// Returns pages to the heap, where they stay warm.
    pub fn return_pages(&self, range: Range<usize>) {
        let spare = match self.own_cache() {
            Some(cache) => cache.keep(range),
            None => Some(range),
        };
        spare.into_iter().for_each(|range| self.free_in(&mut self.heap.lock(), range));
    }

    fn free_in(&self, heap: &mut PageHeap, range: Range<usize>) {
        self.warm.fetch_add(range.len(), Relaxed);
        heap.free(range);
    }

    fn drain_caches(&self, heap: &mut PageHeap) {
        self.refund_shared(self.caches.drain(|range| self.free_in(heap, range)));
    }

    pub fn purge_all(&self) -> Result<()> {
        let mut heap = self.heap.lock();
        self.drain_caches(&mut heap);
        while self.warm.load(Relaxed) > MOST_SLACK {
            self.purge_for(&mut heap, self.limit)?;
        }
        Ok(())
    }

    /// Whether there is room for `bytes`, if need be without what the threads keep.
    fn find_room(&self, heap: &mut PageHeap, bytes: usize) -> bool {
        let has_room = || self.used().saturating_add(bytes) <= self.ceiling.load(Relaxed);
        if !has_room() {
            self.drain_caches(heap);
        }
        has_room()
    }

    #[inline]
    fn commit(&self, bytes: usize) -> bool {
        let ceiling = self.ceiling.load(Relaxed);
        let add = |committed: usize| committed.checked_add(bytes).filter(|&sum| sum <= ceiling);
        self.committed.fetch_update(Relaxed, Relaxed, add).is_ok()
    }

    #[cold]
    fn purge_and_commit(&self, bytes: usize) -> Result<bool> {
        let mut heap = self.heap.lock();
        while self.find_room(&mut heap, bytes) {
            if self.commit(bytes) {
                return Ok(true);
            }
            self.purge_for(&mut heap, bytes)?;
        }
        Ok(false)
    }

    /// Purges one warm range towards making room for `bytes`.
    fn purge_for(&self, heap: &mut PageHeap, bytes: usize) -> Result<()> {
        let shortfall = (self.committed.load(Relaxed) + bytes).saturating_sub(self.ceiling.load(Relaxed));
        let length = shortfall.max(LEAST_PURGE).next_multiple_of(self.system_page);
        let purged = heap.purge(length).map_err(|error| refused("release", length, &error))?;
        self.committed.fetch_sub(purged, Relaxed);
        self.warm.fetch_sub(purged, Relaxed);
        Ok(())
    }

    #[inline]
    fn note_peak(&self) {
        let used = self.used();
        if used > self.peak.load(Relaxed) {
            self.peak.fetch_max(used, Relaxed);
        }
    }
}

fn refused(action: &str, bytes: usize, error: &io::Error) -> Error {
    Error::Limit(format!("the system refuses to {action} {bytes} bytes of memory: {error}"))
}
