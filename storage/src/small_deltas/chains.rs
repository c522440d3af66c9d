//! A hash table that chains the rows of a log which agree on some columns, the newest first.

use draupnir_cursors::word::GOLDEN_RATIO;
use draupnir_cursors::{Result, Word};

use crate::Budget;
use crate::words::Words;

const LEAST_SLOTS: usize = 16;

/// So many keys that are neighbours in their last column get neighbouring slots, which fill a cache line.
const NEIGHBOURS: u64 = 8;

/// The distance from a slot to the next that is tried. It is odd, so that all are reached, and it skips the neighbours.
const STEP: usize = NEIGHBOURS as usize + 1;

/// The bytes that a row may take while the arrays grow: two and a half links, and six slots.
pub(super) const ROW_BYTES: usize = 68;

/// An index of the first rows of a log.
pub(super) struct Chains {
    /// The columns of the key.
    pub columns: Vec<usize>,
    arity: usize,
    /// The hash of a key in the upper half, and in the lower one more than its newest row. At most half are not zero.
    slots: Words,
    keys: usize,
    /// For each row, one more than the row before it in its chain, or zero.
    older: Words,
    budget: Budget,
}

/// Where a key is, or where it belongs.
#[derive(Clone, Copy)]
pub(super) struct Place {
    slot: usize,
    hash: u64,
    /// The newest row that has the key.
    pub newest: Option<usize>,
}

impl Chains {
    pub fn new(budget: &Budget, arity: usize, columns: Vec<usize>) -> Result<Self> {
        let mut slots = Words::new(budget);
        slots.append(LEAST_SLOTS)?.fill(0);
        Ok(Self { columns, arity, slots, keys: 0, older: Words::new(budget), budget: budget.clone() })
    }

    /// The place of a key, which gives the word of each of its columns in turn. `log` has the rows one after the other.
    #[inline(always)]
    pub fn find(&self, log: &[Word], key: impl Fn(usize) -> Word) -> Place {
        let hash = hash(self.columns.len(), &key);
        let slots = &self.slots[..];
        let mut slot = hash as usize & (slots.len() - 1);
        while let Some(row) = (slots[slot] as u32 as usize).checked_sub(1) {
            let has_word = |(at, &column): (usize, &usize)| log[row * self.arity + column] == key(at);
            if slots[slot] >> 32 == hash && self.columns.iter().enumerate().all(has_word) {
                return Place { slot, hash, newest: Some(row) };
            }
            slot = (slot + STEP) & (slots.len() - 1);
        }
        Place { slot, hash, newest: None }
    }

    /// The row before one in its chain.
    #[inline]
    pub fn older(&self, row: usize) -> Option<usize> {
        (self.older[row] as usize).checked_sub(1)
    }

    /// Puts the next row of the log at the front of the chain of its place.
    #[inline]
    pub fn link(&mut self, place: Place) -> Result<()> {
        self.older.push(place.newest.map_or(0, |row| row as Word + 1))?;
        self.slots[place.slot] = place.hash << 32 | self.older.len() as Word;
        self.keys += usize::from(place.newest.is_none());
        if 2 * self.keys > self.slots.len() { self.grow() } else { Ok(()) }
    }

    /// Links the rows of the log up to `end`.
    #[inline]
    pub fn catch_up(&mut self, log: &[Word], end: usize) -> Result<()> {
        for row in self.older.len()..end {
            self.link(self.find(log, |at| log[row * self.arity + self.columns[at]]))?;
        }
        Ok(())
    }

    #[cold]
    fn grow(&mut self) -> Result<()> {
        let old = std::mem::replace(&mut self.slots, Words::new(&self.budget));
        let slots = self.slots.append(2 * old.len())?;
        slots.fill(0);
        for &entry in old.iter().filter(|&&entry| entry != 0) {
            let mut slot = (entry >> 32) as usize & (slots.len() - 1);
            while slots[slot] != 0 {
                slot = (slot + STEP) & (slots.len() - 1);
            }
            slots[slot] = entry;
        }
        Ok(())
    }

    #[inline]
    pub fn clear(&mut self) {
        self.slots.truncate(LEAST_SLOTS);
        self.slots[..LEAST_SLOTS].fill(0);
        self.keys = 0;
        self.older.clear();
    }
}

/// 32 bits of a key of `len` columns.
#[inline(always)]
pub(super) fn hash(len: usize, key: impl Fn(usize) -> Word) -> u64 {
    let Some(last) = len.checked_sub(1) else { return 0 };
    let mix = |hash: u64, word: Word| (hash ^ hash >> 32 ^ word ^ word >> 32).wrapping_mul(GOLDEN_RATIO);
    let region = mix((0..last).map(&key).fold(0, mix), key(last) / NEIGHBOURS);
    u64::from(((mix(region, 0) >> 32) + key(last) % NEIGHBOURS) as u32)
}
