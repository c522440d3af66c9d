//! Choosing which pages leave memory.
//!
//! Page groups keep themselves in a ranking, so an eviction looks only at the few on top. A page group that has nothing
//! to give is not in it. Threads evict side by side, and hold no lock while they write or call a holder of pins.

use std::collections::BTreeMap;
use std::sync::Weak;

use draupnir_cursors::Result;
use parking_lot::{Condvar, Mutex};

use super::budget::MemoryPool;
use super::page::Victims;
use super::page_group::GroupRecord;

/// An eviction frees this fraction of the limit, so that its writes are long while little is evicted in vain.
const BATCHES_PER_LIMIT: usize = 32;

/// Writes gain nothing from being longer than this.
const LARGEST_BATCH: usize = 2 << 20;

/// How many page groups an eviction looks at first, and the factor by which it widens its search.
const FIRST_LOOK: usize = 8;

/// A page group's place in the order of eviction, where the greatest goes first. The fields are in order of weight.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct EvictionRank {
    /// False for a page group that is ranked only for its holders of pins.
    pub has_pages: bool,
    pub next_use: u32,
    pub cheap_to_evict: bool,
    pub size_class: u32,
    pub address: usize,
}

#[derive(Default)]
struct Activity {
    /// Evictions under way.
    running: usize,
    /// Evictions that have freed something.
    fruitful: u64,
}

#[derive(Default)]
pub(super) struct Evictor {
    ranking: Mutex<BTreeMap<EvictionRank, Weak<GroupRecord>>>,
    activity: Mutex<Activity>,
    finished: Condvar,
}

/// An eviction under way. It ends on drop, so that a panic in a holder of pins leaves no thread waiting.
struct RunningEviction<'a> {
    evictor: &'a Evictor,
    fruitful: bool,
}

impl Drop for RunningEviction<'_> {
    fn drop(&mut self) {
        let mut activity = self.evictor.activity.lock();
        activity.running -= 1;
        activity.fruitful += u64::from(self.fruitful);
        self.evictor.finished.notify_all();
    }
}

impl Evictor {
    /// Moves a page group within the ranking, into it or out of it.
    pub fn rerank(&self, old: Option<EvictionRank>, new: Option<(EvictionRank, Weak<GroupRecord>)>) {
        let mut ranking = self.ranking.lock();
        if let Some(old) = old {
            ranking.remove(&old);
        }
        ranking.extend(new);
    }

    /// Evicts towards `wanted` free bytes. False means that neither this thread nor another found anything to evict.
    #[cold]
    pub fn make_room(&self, budget: &MemoryPool, wanted: usize) -> Result<bool> {
        let fruitful_before = {
            let mut activity = self.activity.lock();
            activity.running += 1;
            activity.fruitful
        };
        let mut running = RunningEviction { evictor: self, fruitful: false };
        running.fruitful = self.evict(budget, wanted)?;
        drop(running);

        let mut activity = self.activity.lock();
        while activity.fruitful == fruitful_before && activity.running > 0 {
            self.finished.wait(&mut activity);
        }
        Ok(activity.fruitful != fruitful_before)
    }

    /// Evicts one batch, and says whether it is worth trying the allocation again.
    fn evict(&self, budget: &MemoryPool, wanted: usize) -> Result<bool> {
        let ledger = &budget.ledger;
        let goal = wanted.max((ledger.limit / BATCHES_PER_LIMIT).min(LARGEST_BATCH));
        let mut victims = Victims::default();
        let mut next_use_reached = u32::MAX;
        let mut look = FIRST_LOOK;
        // Room that was in sight counts even if another thread takes it, since there may be more to evict.
        let saw_room = 'search: loop {
            // Each look starts again from the top, because page groups move while no lock is held.
            let page_groups = self.top(look);
            for (rank, page_group) in &page_groups {
                let in_sight = ledger.free() + victims.bytes();
                // Filling the batch is no reason to evict what is needed sooner.
                if in_sight >= goal || (in_sight >= wanted && rank.next_use < next_use_reached) {
                    break 'search true;
                }
                let Some(page_group) = page_group.upgrade() else { continue };
                next_use_reached = next_use_reached.min(rank.next_use);
                page_group.release_pins();
                page_group.offer_pages(&mut victims, |victims| ledger.free() + victims.bytes() >= goal);
            }
            if page_groups.len() < look {
                break false;
            }
            look *= FIRST_LOOK;
        };
        let found = victims.found_any();
        victims.write_out(budget)?;
        if found {
            budget.staging.restock(ledger)?;
        }
        Ok(saw_room || found || ledger.free() >= wanted || budget.staging.release())
    }

    fn top(&self, count: usize) -> Vec<(EvictionRank, Weak<GroupRecord>)> {
        self.ranking.lock().iter().rev().take(count).map(|(rank, page_group)| (*rank, page_group.clone())).collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::mock::MockDisk;

    #[test]
    fn dead_and_empty_page_groups_leave_the_ranking() {
        let budget = MockDisk::new().budget(1 << 20);
        let ranked = || budget.pool.evictor.ranking.lock().len();
        let page_groups: Vec<_> = (0..100).map(|_| budget.page_group()).collect();
        let pages: Vec<_> =
            page_groups.iter().map(|page_group| page_group.put(budget.allocate(8).unwrap()).unwrap()).collect();
        assert_eq!(ranked(), 100);
        drop(pages);
        assert_eq!(ranked(), 0);
    }
}
