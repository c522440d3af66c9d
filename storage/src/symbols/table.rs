//! The resident hash table of a shard.
//!
//! A slot is a *tag*, 32 bits of the string's hash, above the string's location in the store. A tag's home is
//! proportional to it, probing is linear with no wrapping, and each cluster is kept sorted. So the whole table is
//! sorted: a miss stops early, and growing and spilling are sequential passes that look at no string.
//!
//! The table takes 12 to 24 bytes a string.

use draupnir_cursors::Result;

use super::prefetch;
use crate::memory::{Budget, Buffer};

/// Above every real slot. The last slot is always empty, and ends every probe.
const EMPTY: u64 = u64::MAX;

const FEWEST_SLOTS: usize = 32;

#[inline]
pub(super) fn slot(tag: u32, location: u32) -> u64 {
    u64::from(tag) << 32 | u64::from(location)
}

#[inline]
pub(super) fn tag_of(slot: u64) -> u32 {
    (slot >> 32) as u32
}

#[inline]
pub(super) fn location_of(slot: u64) -> u32 {
    slot as u32
}

#[derive(Default)]
pub(super) struct SlotTable {
    slots: Buffer,
    /// The slots that are some tag's home. The rest take the overflow of the last cluster.
    homes: usize,
    len: usize,
}

#[inline]
pub(super) fn home(tag: u32, homes: usize) -> usize {
    ((u64::from(tag) * homes as u64) >> 32) as usize
}

impl SlotTable {
    /// The size of a table that holds `len` entries at a load of about two thirds or less.
    pub fn bytes_for(len: usize) -> usize {
        (len * 3 / 2).next_power_of_two().max(FEWEST_SLOTS) * 8
    }

    pub fn with_bytes(budget: &Budget, bytes: usize) -> Result<SlotTable> {
        let mut slots = budget.allocate(bytes)?;
        slots.words_mut().fill(EMPTY);
        let count = bytes / 8;
        // A longer table has more overflow slots, so what fitted in a shorter one fits in it.
        Ok(SlotTable { slots, homes: count - count / FEWEST_SLOTS - 2, len: 0 })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The address of the slots, and how many of them are homes.
    #[inline]
    pub fn place(&self) -> [usize; 2] {
        [self.slots.as_ptr().addr(), self.homes]
    }

    pub fn footprint(&self) -> usize {
        self.slots.footprint()
    }

    /// The slots in use, ascending.
    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.slots.words().iter().copied().filter(|&slot| slot != EMPTY)
    }

    #[inline]
    pub fn prefetch(&self, tag: u32) {
        prefetch(self.slots.words(), self.home(tag));
    }

    /// The locations of the strings that have this tag.
    #[inline]
    pub fn matches(&self, tag: u32) -> impl Iterator<Item = u32> {
        let from_home = self.slots.words()[self.home(tag)..].iter().copied();
        let from_tag = from_home.skip_while(move |&slot| tag_of(slot) < tag);
        from_tag.take_while(move |&slot| tag_of(slot) == tag && slot != EMPTY).map(location_of)
    }

    /// Makes sure that one more slot can be inserted.
    #[inline]
    pub fn make_room(&mut self, budget: &Budget) -> Result<()> {
        match self.slots.words() {
            slots @ [.., EMPTY, _] if self.len * 3 < slots.len() * 2 => Ok(()),
            _ => self.grow(budget),
        }
    }

    /// Inserts a slot, for which there must be room.
    #[inline]
    pub fn insert(&mut self, mut slot: u64) {
        let home = self.home(tag_of(slot));
        for place in &mut self.slots.words_mut()[home..] {
            (*place, slot) = (slot.min(*place), slot.max(*place));
            if slot == EMPTY {
                break;
            }
        }
        self.len += 1;
    }

    #[cold]
    fn grow(&mut self, budget: &Budget) -> Result<()> {
        let mut grown = SlotTable::with_bytes(budget, (self.slots.len() * 2).max(FEWEST_SLOTS * 8))?;
        let mut next = 0;
        for slot in self.iter() {
            next = next.max(grown.home(tag_of(slot)));
            grown.slots.words_mut()[next] = slot;
            next += 1;
        }
        grown.len = self.len;
        *self = grown;
        Ok(())
    }

    #[inline]
    fn home(&self, tag: u32) -> usize {
        home(tag, self.homes)
    }
}
