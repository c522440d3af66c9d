//! Copies of some strings, by their ids, in a bounded number of bytes.

use draupnir_cursors::{Result, Word, word};

use crate::Budget;
use crate::words::Words;

const FEWEST_SLOTS: usize = 64;

pub(super) struct TextTable {
    /// For each string its id, its length and its bytes.
    records: Words,
    /// Where each record starts, plus one. Probing is linear, and at most half of the slots are full.
    slots: Words,
    len: usize,
    most_words: usize,
}

impl TextTable {
    pub fn new(budget: &Budget, most_bytes: usize) -> Self {
        // Records may have room for half as many again, and there are up to four slots for each.
        Self { records: Words::new(budget), slots: Words::new(budget), len: 0, most_words: most_bytes / 12 }
    }

    pub fn clear(&mut self) {
        self.records.clear();
        self.slots.fill(0);
        self.len = 0;
    }

    /// The slot that has an id, or that would. There are slots.
    #[inline]
    fn slot_of(&self, id: Word) -> usize {
        let mask = self.slots.len() - 1;
        let mut slot = (word::scramble(id) >> 32) as usize & mask;
        while self.slots[slot] != 0 && self.records[self.slots[slot] as usize - 1] != id {
            slot = (slot + 1) & mask;
        }
        slot
    }

    #[inline]
    pub fn get(&self, id: Word) -> Option<&[u8]> {
        let start = if self.len == 0 { 0 } else { self.slots[self.slot_of(id)] as usize };
        (start > 0).then(|| &bytemuck::cast_slice(&self.records[start + 1..])[..self.records[start] as usize])
    }

    /// Adds a string if it has room, and says whether it then has that string.
    pub fn insert(&mut self, id: Word, text: &[u8]) -> Result<bool> {
        let words = 2 + text.len().div_ceil(size_of::<Word>());
        let is_known = self.get(id).is_some();
        if is_known || self.records.len() + words + 3 * self.len > self.most_words {
            return Ok(is_known);
        }
        if 2 * self.len >= self.slots.len() {
            self.grow()?;
        }
        let start = self.records.len();
        let (header, rest) = self.records.append(words)?.split_at_mut(2);
        header.copy_from_slice(&[id, text.len() as Word]);
        bytemuck::cast_slice_mut(rest)[..text.len()].copy_from_slice(text);
        self.enter(start);
        self.len += 1;
        Ok(true)
    }

    fn enter(&mut self, start: usize) {
        let slot = self.slot_of(self.records[start]);
        self.slots[slot] = start as Word + 1;
    }

    #[cold]
    fn grow(&mut self) -> Result<()> {
        self.slots.resize((2 * self.slots.len()).max(FEWEST_SLOTS))?;
        self.slots.fill(0);
        let mut start = 0;
        while start < self.records.len() {
            self.enter(start);
            start += 2 + (self.records[start + 1] as usize).div_ceil(size_of::<Word>());
        }
        Ok(())
    }
}
