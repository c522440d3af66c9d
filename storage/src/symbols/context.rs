//! What all shards share: the budget, the page groups, and the sizes that follow from the limit.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use draupnir_cursors::{Error, Result};

use super::SHARDS;
use crate::memory::{Budget, ListReader, Page, PageGroup, Pin, Reservation, Spool};

/// Loading fills, and ascending ids read, one chunk of each shard at a time. Those take this fraction of the limit.
const OPEN_CHUNKS_SHARE: usize = 8;

/// Below this a chunk would be outweighed by its bookkeeping.
const SMALLEST_CHUNK: usize = 256;

/// Offsets in a chunk have 16 bits.
pub(super) const LARGEST_CHUNK: usize = 1 << 16;

/// The next use of pages that nothing is reading: they go before those of any data operator.
pub(super) const IDLE: u32 = u32::MAX;

/// Spilling shards free many small buffers between others that stay, and `malloc` keeps the gaps: about this much at most.
const MOST_GAPS: usize = 3 << 20;

/// A budget below this has too few buffers for that to matter, and a larger one leaves a sixth of the rest to the gaps.
const GAPLESS_LIMIT: usize = 4 << 20;

pub(super) struct ShardContext {
    pub budget: Budget,
    /// The size of a full chunk of strings, or page of the index.
    pub chunk_bytes: usize,
    /// Holds the strings and indexes of spilled shards.
    pub page_group: PageGroup,
    pub pending_page_group: PageGroup,
    in_use: AtomicBool,
    gaps: OnceLock<Reservation>,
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
            page_group,
            pending_page_group,
            in_use: AtomicBool::new(false),
            gaps: OnceLock::new(),
        }
    }

    /// Pays for the gaps that spilling leaves. It waits for a later spill while half of the budget cannot be evicted, since
    /// a long line or a deep record may need the rest.
    pub fn pay_for_gaps(&self) -> Result<()> {
        let bytes = MOST_GAPS.min(self.budget.limit().saturating_sub(GAPLESS_LIMIT) / 6);
        let is_due = self.gaps.get().is_none() && self.budget.charged() + bytes <= self.budget.limit() / 2;
        match is_due.then(|| self.budget.reserve(bytes)) {
            Some(Ok(paid)) => _ = self.gaps.set(paid),
            None | Some(Err(Error::Budget { .. })) => {}
            Some(Err(error)) => return Err(error),
        }
        Ok(())
    }

    /// Makes one shard's spool.
    pub fn spool(&self, page_group: &PageGroup) -> Spool {
        Spool::new(page_group)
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
