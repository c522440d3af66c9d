//! Empty chunks that are allocated while no shard is locked.
//!
//! The first touch of memory may zero a huge page. That takes a millisecond, in which any other thread would come to the locked
//! shard and wait. The chunks cannot be evicted, so there are none unless much memory is free.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crossbeam_queue::SegQueue;
use draupnir_cursors::{Error, Result};
use parking_lot::Mutex;

use crate::memory::{Budget, Buffer};

/// The stock takes this fraction of the limit at most.
const SHARE: usize = 64;

/// The free memory below which there is no stock. It is several times what a reader reserves at once for the pages of a file.
const LEAST_FREE: usize = 64 << 20;

/// It is refilled in so many parts, so that some are used while others are being touched.
const PARTS: usize = 4;

/// A part is then a huge page.
const MOST_BYTES: usize = PARTS * (2 << 20);

/// The stock has one chunk for so many that have been taken, so a small dictionary has none to speak of.
const TAKEN_PER_SPARE: usize = 8;

/// The smallest page of any system.
const PAGE_BYTES: usize = 4096;

pub(super) struct ChunkStock {
    budget: Budget,
    chunk_bytes: usize,
    spare: SegQueue<Buffer>,
    /// The spare chunks, and those that are on their way there.
    promised: AtomicUsize,
    taken: AtomicUsize,
    /// Keeps the chunks of one refill together, since two threads that touched one huge page would both zero it.
    allocating: Mutex<()>,
}

impl ChunkStock {
    pub fn new(budget: &Budget, chunk_bytes: usize) -> Self {
        let (spare, promised, taken, allocating) = Default::default();
        Self { budget: budget.clone(), chunk_bytes, spare, promised, taken, allocating }
    }

    pub fn bytes(&self) -> usize {
        self.promised.load(Relaxed) * self.chunk_bytes
    }

    /// A chunk of any size, from the stock if that has one.
    pub fn take(&self, bytes: usize) -> Result<Buffer> {
        if bytes == self.chunk_bytes {
            self.taken.fetch_add(1, Relaxed);
            if let Some(chunk) = self.pop() {
                return Ok(chunk);
            }
        }
        self.budget.allocate(bytes)
    }

    fn pop(&self) -> Option<Buffer> {
        self.spare.pop().inspect(|_| _ = self.promised.fetch_sub(1, Relaxed))
    }

    /// Adds a part to the stock if it lacks one, as far as the budget allows. The caller must hold no shard's lock.
    pub fn refill(&self) -> Result<()> {
        if self.budget.free() < LEAST_FREE {
            while self.pop().is_some() {}
            return Ok(());
        }
        let most = (self.budget.limit() / SHARE).min(MOST_BYTES) / self.chunk_bytes;
        let part = most.min(self.taken.load(Relaxed) / TAKEN_PER_SPARE) / PARTS;
        let lacks_one = || self.promised.load(Relaxed) < part * (PARTS - 1);
        let Some(alone) = lacks_one().then(|| self.allocating.try_lock()).flatten() else { return Ok(()) };
        let chunks = match (0..part).map(|_| self.budget.allocate(self.chunk_bytes)).collect::<Result<Vec<_>>>() {
            Err(Error::Budget { .. }) => return Ok(()),
            chunks => chunks?,
        };
        self.promised.fetch_add(part, Relaxed);
        drop(alone);
        // The first chunks may share a huge page with the last of the part before, which is still being touched.
        for mut chunk in chunks.into_iter().rev() {
            chunk.iter_mut().step_by(PAGE_BYTES).for_each(|byte| *byte = 0);
            self.spare.push(chunk);
        }
        Ok(())
    }

    /// Gives its memory back until more chunks are taken.
    pub fn clear(&self) {
        self.taken.store(0, Relaxed);
        while self.pop().is_some() {}
    }
}
