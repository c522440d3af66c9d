//! What the data operators of one run share: the budget, the workers, and the sizes that follow from the two.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use draupnir_cursors::Result;
use parking_lot::Mutex;

use crate::bitmaps_in_use::BitmapsInUse;
use crate::{Budget, cores, parallel};

/// The least scratch memory with which a worker sorts and merges at a good speed. The smallest budget has room for two such.
const LEAST_ALLOWANCE: usize = 3 << 20;

/// With this much, the blocks that a merge pins are a small part of it even at their full size.
const ROOMY_ALLOWANCE: usize = 6 << 20;

/// More scratch memory than this does not make a worker faster.
const MOST_ALLOWANCE: usize = 256 << 20;

/// Half the words of the largest block. At the usual widths they are 30 to 60 KiB, which a disk still reads at full speed.
const SHORT_BLOCK_WORDS: usize = 16 << 10;

/// The budget and the workers of a run.
#[derive(Clone, Debug)]
pub struct Workspace {
    budget: Budget,
    workers: usize,
    /// The bytes that one worker may hold in buffers that cannot be evicted.
    allowance: usize,
    miniature: bool,
    has_small_blocks: bool,
    bitmaps_in_use: Arc<BitmapsInUse>,
    memtable_bytes: Arc<AtomicUsize>,
}

impl Workspace {
    /// Gives a third of the budget to the buffers of the workers. A small budget means fewer workers.
    pub fn new(budget: Budget, workers: usize) -> Self {
        Self::on_cores(budget, workers, cores::count())
    }

    /// Workers beyond the cores add no speed, so they are there only as long as all have roomy buffers.
    fn on_cores(budget: Budget, workers: usize, cores: usize) -> Self {
        let scratch = budget.limit() / 3;
        let workers = workers.min(scratch / LEAST_ALLOWANCE).min(cores.max(scratch / ROOMY_ALLOWANCE)).max(1);
        Self {
            budget,
            workers,
            allowance: (scratch / workers).min(MOST_ALLOWANCE),
            miniature: false,
            has_small_blocks: false,
            bitmaps_in_use: Arc::default(),
            memtable_bytes: Arc::default(),
        }
    }

    /// Makes every block, buffer and threshold tiny, so that tests reach the paths of large data with little.
    pub fn miniature(budget: Budget, workers: usize) -> Self {
        Self { miniature: true, ..Self::on_cores(budget, workers, workers) }
    }

    /// Half the workers, who have the buffers of all, if that gives each of them more.
    pub fn halved(&self) -> Option<Self> {
        let workers = self.workers / 2;
        let allowance = (self.allowance * self.workers).checked_div(workers)?.min(MOST_ALLOWANCE);
        (allowance > self.allowance).then(|| Self { workers, allowance, ..self.clone() })
    }

    /// A copy of the workspace under another handle to its budget.
    pub fn under(&self, budget: Budget) -> Self {
        Self { budget, ..self.clone() }
    }

    /// A copy of the workspace with blocks of a few KiB, which are cheap to write again.
    pub(crate) fn with_small_blocks(&self) -> Self {
        Self { has_small_blocks: true, ..self.clone() }
    }

    /// The budget.
    #[inline]
    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// How many tasks may run at once.
    #[inline]
    pub fn workers(&self) -> usize {
        self.workers
    }

    /// Picks the size in use, or the one for a miniature workspace.
    #[inline]
    pub fn scaled(&self, real: usize, miniature: usize) -> usize {
        if self.miniature { miniature } else { real }
    }

    /// The rows of a full block. Positions in a block are 16 bits wide, and a block is at most about 256 KiB.
    pub(crate) fn block_rows(&self, arity: usize) -> usize {
        self.rows_of(if self.allowance < ROOMY_ALLOWANCE { SHORT_BLOCK_WORDS } else { 2 * SHORT_BLOCK_WORDS }, arity)
    }

    /// The rows of a block that will be read from disk. A merge can pin more of those, and a seek reads less.
    pub(crate) fn short_block_rows(&self, arity: usize) -> usize {
        // A block is stored in whole pages of 4 KiB. Just under a multiple of 2,048 rows fills those, or half of the last, at any
        // width, and leaves room for the header and a coarse directory.
        match self.rows_of(SHORT_BLOCK_WORDS, arity) {
            rows @ ..2048 => rows,
            rows => (rows + 1024) / 2048 * 2000,
        }
    }

    fn rows_of(&self, words: usize, arity: usize) -> usize {
        let words = if self.has_small_blocks { 4 << 10 } else { words };
        self.scaled((words / arity).clamp(16, 16 << 10), 24)
    }

    /// The bytes past which a run is never held in memory as a whole. The blocks of a database outlive this budget.
    pub(crate) fn most_resident_bytes(&self) -> usize {
        if self.has_small_blocks { usize::MAX } else { self.scaled(self.budget.limit() / 2, 2 << 10) }
    }

    /// The words of bitmaps in a full block: 64 KiB.
    pub(crate) fn block_bitmap_words(&self) -> usize {
        self.scaled(if self.has_small_blocks { 1 << 10 } else { 8 << 10 }, 12)
    }

    /// The rows that are sorted at once. Past 256 Ki rows the sort leaves the cache and gains nothing.
    pub(crate) fn sort_rows(&self, arity: usize) -> usize {
        // A row takes its columns, a packed key and that key's copy.
        self.scaled((self.allowance / 4 / (8 * (arity + 2))).clamp(64, 256 << 10), 100)
    }

    /// The rows of one step of a merge: few enough for the second-level cache, unless each input would then give so
    /// few that finding them costs more than moving them.
    pub(crate) fn merge_rows(&self, arity: usize, inputs: usize) -> usize {
        let most = self.sort_rows(arity);
        (most / 4).max(self.scaled(512, 0) * inputs).min(most)
    }

    /// The words of whole sets that wait beside the rows of one sort.
    pub(crate) fn waiting_set_words(&self) -> usize {
        self.scaled((self.allowance / 16 / 8).min(128 << 10), 64)
    }

    /// The bytes of one accumulator.
    pub(crate) fn accumulator_bytes(&self) -> usize {
        self.scaled((self.allowance / 4).min(32 << 20), 4 << 10)
    }

    /// The bytes of a cache that drops duplicates or folds values.
    pub(crate) fn cache_bytes(&self) -> usize {
        self.scaled(self.allowance / 4, 1 << 10)
    }

    /// How many sequences of blocks one merge reads, each with one block pinned.
    ///
    /// No rule runs meanwhile, so beside half of its own memory a worker takes part of what rules would probe. A third of
    /// the budget is the workers' own, and they pin half of the rest that pages can have.
    pub(crate) fn fan_in(&self, block_bytes: usize) -> usize {
        let spare = (self.budget.limit() / 3 * 2).saturating_sub(self.budget.beside_pages()) / 2 / self.workers;
        self.scaled(((self.allowance / 2 + spare) / block_bytes.max(32 << 10)).clamp(4, 256), 3)
    }

    /// Whether fragments of some bytes are enough for one [early merge](crate::run::EarlyMerge), which pins `block_bytes` of them.
    ///
    /// They can be evicted, and take as much again as the worker's own memory. The pins take the place of an accumulator.
    pub(crate) fn fills_early_merge(&self, fragments: usize, bytes: usize, block_bytes: usize) -> bool {
        bytes >= self.allowance || block_bytes >= self.allowance / 4 || fragments >= self.scaled(64, 4)
    }

    /// The most words of all the bitmaps in which first columns are being sought: an eighth of the budget.
    pub(crate) fn most_member_cells(&self) -> u64 {
        (self.budget.limit() / 8 / size_of::<u64>()) as u64
    }

    pub(crate) fn bitmaps_in_use(&self) -> &BitmapsInUse {
        &self.bitmaps_in_use
    }

    /// What all memtables take.
    pub(crate) fn memtable_bytes(&self) -> &AtomicUsize {
        &self.memtable_bytes
    }

    /// What all memtables may take. They cannot be evicted, so it is a small part of the budget.
    pub(crate) fn most_memtable_bytes(&self) -> usize {
        self.budget.limit() / 16
    }

    /// The bytes of strings that are sorted at once. Their entries may take as much again.
    pub(crate) fn text_sort_bytes(&self) -> usize {
        self.scaled((self.allowance / 4).min(16 << 20), 200)
    }

    /// The bytes of the fetched strings of a batch of rows.
    pub(crate) fn window_bytes(&self) -> usize {
        self.scaled(self.allowance / 6, 2 << 10)
    }

    /// How many runs of strings one merge reads. The dictionary is read meanwhile, so it takes only its own memory.
    pub(crate) fn text_fan_in(&self) -> usize {
        self.scaled((self.allowance / 2 / self.text_chunk_bytes()).clamp(4, 256), 3)
    }

    /// The bytes of a chunk of sorted strings, of which a merge pins one for each input.
    pub(crate) fn text_chunk_bytes(&self) -> usize {
        self.scaled(96 << 10, 64)
    }

    /// The most rows that a commit keeps out of blocks.
    pub(crate) fn tiny_rows(&self) -> usize {
        self.scaled(64, 4)
    }

    /// Shares out the tasks `0..count` among the workers, in the caller's thread pool.
    ///
    /// Each worker calls `work` once, and takes tasks from the iterator. After a failure no more are handed out.
    pub fn share<E: Send>(
        &self,
        count: usize,
        work: impl Fn(&mut dyn Iterator<Item = usize>) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        parallel::share(self.workers, count, work)
    }

    /// Runs `work` on at most so many workers, which divide it among themselves, as the readers of one file do.
    pub fn divide<E: Send>(&self, most: usize, work: impl Fn() -> Result<(), E> + Sync) -> Result<(), E> {
        parallel::divide(self.workers.min(most), work)
    }

    /// Applies `work` to each item on the workers, and keeps the order.
    pub fn map<T: Send, U: Send>(&self, items: Vec<T>, work: impl Fn(T) -> Result<U> + Sync) -> Result<Vec<U>> {
        let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
        self.share(slots.len(), |tasks| {
            for task in tasks {
                let mut slot = slots[task].lock();
                slot.1 = slot.0.take().map(&work).transpose()?;
            }
            Ok(())
        })?;
        Ok(slots.into_iter().filter_map(|slot| slot.into_inner().1).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_budget_has_fewer_workers_and_none_to_spare_beyond_the_cores() {
        let workspace = |mebibytes: usize, cores| {
            Workspace::on_cores(crate::mock::MockDisk::new().budget(mebibytes << 20), 64, cores)
        };
        assert_eq!(
            [(48, 64), (48, 2), (2048, 2), (4, 64)].map(|(limit, cores)| workspace(limit, cores).workers),
            [5, 2, 64, 1]
        );
        let fewer = std::iter::successors(Some(workspace(45, 64)), Workspace::halved);
        assert_eq!(Vec::from_iter(fewer.map(|it| (it.workers, it.allowance >> 19))), [(5, 6), (2, 15), (1, 30)]);
    }
}
