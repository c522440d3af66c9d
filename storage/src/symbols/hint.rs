//! Where the parts of a shard were at some time, so that interning can prefetch them before it takes the lock.
//!
//! Releasing a lock waits for all writes under it, so the cache misses of those would not overlap with anything.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use draupnir_cursors::prefetch_at;

use super::shard::Shard;
use super::table::home;

const CACHE_LINE: usize = 64;

/// Past so many bytes the processor prefetches by itself.
const MOST_BYTES: usize = 1024;

#[derive(Default)]
pub(super) struct ShardHint {
    table: [AtomicUsize; 2],
    gap: [AtomicUsize; 2],
}

#[inline]
fn prefetch(address: usize) {
    prefetch_at(std::ptr::without_provenance::<u8>(address));
}

impl ShardHint {
    #[inline]
    pub fn follow(&self, shard: &Shard) {
        let gap = if shard.pending.is_open() { shard.pending.gap_addresses() } else { shard.store.gap_addresses() };
        let places = self.table.iter().zip(shard.table.place()).chain(self.gap.iter().zip(gap));
        places.for_each(|(hint, place)| hint.store(place, Relaxed));
    }

    /// Starts loading the home of a tag.
    #[inline]
    pub fn prefetch_slot(&self, tag: u32) {
        let [address, homes] = [0, 1].map(|at| self.table[at].load(Relaxed));
        prefetch(address + home(tag, homes) * size_of::<u64>());
    }

    /// Starts loading the place of the next so many bytes of records, and that of their offsets.
    #[inline]
    pub fn prefetch_gap(&self, bytes: usize) {
        let [start, end] = [0, 1].map(|at| self.gap[at].load(Relaxed));
        (start & !(CACHE_LINE - 1)..end.min(start + bytes.min(MOST_BYTES))).step_by(CACHE_LINE).for_each(prefetch);
        prefetch(end.wrapping_sub(1));
    }
}
