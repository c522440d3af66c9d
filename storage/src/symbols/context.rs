//! What all shards share: the budget, the page groups, and the sizes that follow from the limit.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use draupnir_cursors::Result;

use super::SHARDS;
use super::stock::ChunkStock;
use crate::memory::{Budget, ListReader, Page, PageGroup, Pin};

/// Loading fills, and ascending ids read, one chunk of each shard at a time. Those take this fraction of the limit.
const OPEN_CHUNKS_SHARE: usize = 8;

/// Below this a chunk would be outweighed by its bookkeeping.
const SMALLEST_CHUNK: usize = 256;

/// Offsets in a chunk have 16 bits.
pub(super) const LARGEST_CHUNK: usize = 1 << 16;

/// The next use of pages that nothing is reading: they go before those of any data operator.
pub(super) const IDLE: u32 = u32::MAX;

pub(super) struct ShardContext {
    pub budget: Budget,
    /// The size of a full chunk of strings, or page of the index.
    pub chunk_bytes: usize,
    pub stock: ChunkStock,
    /// Holds the strings and indexes of spilled shards.
    pub page_group: PageGroup,
    pub pending_page_group: PageGroup,
    in_use: AtomicBool,
}

impl ShardContext {
    pub fn new(budget: &Budget) -> ShardContext {
        let page_group = budget.sliding_page_group();
        let pending_page_group = budget.page_group();
        page_group.set_next_use(IDLE);
        pending_page_group.set_next_use(IDLE);
        let chunk_bytes = chunk_size(budget.limit() / OPEN_CHUNKS_SHARE / SHARDS);
        ShardContext {
            budget: budget.clone(),
            chunk_bytes,
            stock: ChunkStock::new(budget, chunk_bytes),
            page_group,
            pending_page_group,
            in_use: AtomicBool::new(false),
        }
    }

    /// Pins a page for a look-up. More are likely to follow, so the dictionary's pages stop being the first to go.
    pub fn look_up(&self, pages: &mut ListReader<(u64, Page)>, number: usize) -> Result<Pin> {
        self.set_in_use(true);
        pages.pin(number)
    }

    pub fn set_in_use(&self, in_use: bool) {
        if self.in_use.load(Relaxed) != in_use && self.in_use.swap(in_use, Relaxed) != in_use {
            self.page_group.set_next_use(if in_use { 0 } else { IDLE });
        }
    }
}

/// A size of about `bytes` that wastes none of its allocation.
pub(super) fn chunk_size(bytes: usize) -> usize {
    let bytes = bytes.clamp(SMALLEST_CHUNK, LARGEST_CHUNK);
    bytes - bytes % if bytes < 4096 { 8 } else { 4096 }
}
