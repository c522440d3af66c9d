//! A hash table from the leading columns of some rows to one of those rows. It holds only their numbers.

use draupnir_cursors::{Result, Word, prefetch};

use crate::bloom::absorb;
use crate::{Budget, Buffer};

/// A slot has the number of a row plus one in so many bits, and bits of the hash in the others. An empty slot is zero.
const ROW_BITS: u32 = 20;
const ROW_MASK: u32 = (1 << ROW_BITS) - 1;
const _: () = assert!(super::MOST_ROWS < ROW_MASK as usize);

/// The rows whose slots are loaded together: about the cache misses that a core can have in flight.
pub const GROUP: usize = 16;

const FEWEST_SLOTS: usize = 8 * GROUP;

/// The slots that are moved together when the table grows.
const REHASHED: usize = 128;

/// Rows of one arity, one after the other.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub words: &'a [Word],
    pub arity: usize,
}

impl<'a> Rows<'a> {
    #[inline(always)]
    pub fn get(self, row: usize) -> &'a [Word] {
        &self.words[row * self.arity..][..self.arity]
    }
}

/// The slot that has a key, or that would.
#[derive(Clone, Copy)]
pub struct Slot {
    index: usize,
    tag: u32,
    /// The row that it has.
    pub row: Option<usize>,
}

/// Probing is linear, and at most half of the slots are full.
pub struct KeyTable {
    key_len: usize,
    slots: Buffer,
    len: usize,
    /// A hash shifted right by this is its first slot.
    shift: u32,
}

impl KeyTable {
    pub fn new(key_len: usize) -> Self {
        Self { key_len, slots: Buffer::empty(), len: 0, shift: 0 }
    }

    #[inline(always)]
    fn slots(&self) -> &[u32] {
        bytemuck::cast_slice(self.slots.words())
    }

    /// Looks for a key, whose words come from an iterator. There must have been room for some key.
    #[inline(always)]
    pub fn find(&self, rows: Rows, key: impl Iterator<Item = Word> + Clone) -> Slot {
        self.find_hashed(rows, key.clone().fold(0, absorb), key)
    }

    #[inline(always)]
    fn find_hashed(&self, rows: Rows, hash: u64, key: impl Iterator<Item = Word> + Clone) -> Slot {
        let slots = self.slots();
        let tag = hash as u32 & !ROW_MASK;
        let mut index = (hash >> self.shift) as usize;
        loop {
            let slot = slots[index];
            if slot == 0 {
                return Slot { index, tag, row: None };
            }
            if slot & !ROW_MASK == tag {
                let row = (slot & ROW_MASK) as usize - 1;
                if key.clone().zip(&rows.words[row * rows.arity..]).all(|(word, &stored)| word == stored) {
                    return Slot { index, tag, row: Some(row) };
                }
            }
            index = (index + 1) & (slots.len() - 1);
        }
    }

    /// Makes room for the keys of a group of rows, and starts to load their slots. It gives their hashes.
    #[inline]
    pub fn prepare(&mut self, budget: &Budget, rows: Rows, group: &[Word]) -> Result<[u64; GROUP]> {
        if 2 * (self.len + GROUP) > self.slots().len() {
            self.grow(budget, rows)?;
        }
        let mut hashes = [0; GROUP];
        for (hash, row) in hashes.iter_mut().zip(group.chunks_exact(rows.arity)) {
            *hash = row[..self.key_len].iter().copied().fold(0, absorb);
            prefetch(self.slots(), (*hash >> self.shift) as usize);
        }
        Ok(hashes)
    }

    /// The slot for the key of a row that it has been prepared for.
    #[inline(always)]
    pub fn entry(&self, rows: Rows, hash: u64, row: &[Word]) -> Slot {
        self.find_hashed(rows, hash, row[..self.key_len].iter().copied())
    }

    /// Puts a row in the slot of its key, in the place of any other.
    #[inline(always)]
    pub fn fill(&mut self, slot: Slot, row: usize) {
        self.len += usize::from(slot.row.is_none());
        bytemuck::cast_slice_mut(self.slots.words_mut())[slot.index] = slot.tag | (row as u32 + 1);
    }

    #[cold]
    fn grow(&mut self, budget: &Budget, rows: Rows) -> Result<()> {
        // A small table grows in long steps, since it is mostly the allocation that takes time.
        let count = (self.slots().len() * if self.len < 1 << 12 { 4 } else { 2 }).max(FEWEST_SLOTS);
        let mut grown = budget.allocate_zeroed(count * size_of::<u32>())?;
        let slots: &mut [u32] = bytemuck::cast_slice_mut(grown.words_mut());
        let shift = u64::BITS - count.ilog2();
        let mut full = [0; REHASHED];
        let mut homes = [0; REHASHED];
        // In separate passes with no branch, the cache misses of many rows overlap.
        for older in self.slots().chunks(REHASHED) {
            let mut len = 0;
            for &slot in older {
                full[len] = slot;
                len += usize::from(slot != 0);
            }
            for (home, slot) in homes.iter_mut().zip(&full[..len]) {
                let key = &rows.get((slot & ROW_MASK) as usize - 1)[..self.key_len];
                *home = (key.iter().copied().fold(0, absorb) >> shift) as usize;
            }
            for (mut index, &slot) in homes.into_iter().zip(&full[..len]) {
                while slots[index] != 0 {
                    index = (index + 1) & (count - 1);
                }
                slots[index] = slot;
            }
        }
        self.slots = grown;
        self.shift = shift;
        Ok(())
    }
}
