//! The distinct ids of a column, as long as they are few enough for all their strings to be [held](super::TextRequests::hold).

use draupnir_cursors::{Result, Word, word};
use parking_lot::RwLock;

use super::{index_of, shard_of};
use crate::Budget;
use crate::words::Words;

const FEWEST_SLOTS: usize = 64;

/// It is no id, since its top bit is set.
const VACANT: Word = Word::MAX;

/// A set that all workers add to. It takes up to 32 bytes for each id.
pub struct FewIds {
    budget: Budget,
    most: usize,
    /// Nothing, once there have been too many.
    set: RwLock<Option<IdSet>>,
}

struct IdSet {
    /// Probing is linear, and at most half of the slots are full.
    slots: Words,
    len: usize,
}

impl IdSet {
    fn new(budget: &Budget, slot_count: usize) -> Result<Self> {
        let mut slots = Words::new(budget);
        slots.append(slot_count)?.fill(VACANT);
        Ok(Self { slots, len: 0 })
    }

    /// The slot that has an id, or that would.
    #[inline]
    fn slot_of(&self, id: Word) -> usize {
        let slots = &self.slots[..];
        let mut at = (word::scramble(id) >> 32) as usize & (slots.len() - 1);
        while slots[at] != id && slots[at] != VACANT {
            at = (at + 1) & (slots.len() - 1);
        }
        at
    }

    fn insert(&mut self, id: Word) {
        let at = self.slot_of(id);
        self.len += usize::from(std::mem::replace(&mut self.slots[at], id) != id);
    }
}

impl FewIds {
    pub(super) fn new(budget: &Budget, most: usize) -> Result<Self> {
        Ok(Self { budget: budget.clone(), most, set: RwLock::new(Some(IdSet::new(budget, FEWEST_SLOTS)?)) })
    }

    /// Adds some ids, and says whether all so far are still few.
    pub fn add(&self, ids: &[Word]) -> Result<bool> {
        // Soon nearly all are known, and the workers only read.
        let first_new = match &*self.set.read() {
            Some(set) => ids.iter().position(|&id| set.slots[set.slot_of(id)] != id),
            None => return Ok(false),
        };
        let Some(first_new) = first_new else { return Ok(true) };
        let mut guard = self.set.write();
        let Some(mut set) = guard.take() else { return Ok(false) };
        for &id in &ids[first_new..] {
            set.insert(id);
            if set.len > self.most {
                return Ok(false);
            }
            if 2 * set.len > set.slots.len() {
                let mut grown = IdSet::new(&self.budget, 2 * set.slots.len())?;
                set.slots.iter().filter(|&&id| id != VACANT).for_each(|&id| grown.insert(id));
                set = grown;
            }
        }
        *guard = Some(set);
        Ok(true)
    }

    /// The ids in the order in which their strings lie on disk, if they are few.
    pub(super) fn into_sorted(self) -> Result<Option<Words>> {
        let Some(set) = self.set.into_inner() else { return Ok(None) };
        let mut ids = Words::new(&self.budget);
        let known = set.slots.iter().filter(|&&id| id != VACANT);
        ids.append(set.len)?.iter_mut().zip(known).for_each(|(place, &id)| *place = id);
        ids.sort_unstable_by_key(|&id| (shard_of(id), index_of(id)));
        Ok(Some(ids))
    }
}
