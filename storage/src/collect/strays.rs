//! A hash set of words, for the values that fall outside a marker's bitmap.

use draupnir_cursors::{Result, Word, word};

use crate::Budget;
use crate::words::Words;

/// Open addressing, at most half full. It holds up to 40 bytes a value.
pub struct Strays {
    /// Zero is an empty slot, so the word zero is only in `values`.
    slots: Words,
    has_zero: bool,
    pub values: Words,
}

impl Strays {
    pub const BYTES_PER_VALUE: usize = 40;

    pub fn new(budget: &Budget) -> Self {
        Self { slots: Words::new(budget), has_zero: false, values: Words::new(budget) }
    }

    /// Adds a value, and says whether it is new.
    #[inline]
    pub fn insert(&mut self, value: Word) -> Result<bool> {
        if 2 * self.values.len() >= self.slots.len() {
            self.grow()?;
        }
        let new = if value == 0 { !std::mem::replace(&mut self.has_zero, true) } else { place(&mut self.slots, value) };
        if new {
            self.values.push(value)?;
        }
        Ok(new)
    }

    #[cold]
    fn grow(&mut self) -> Result<()> {
        let len = (2 * self.slots.len()).max(64);
        self.slots.clear();
        self.slots.resize(len)?;
        self.slots.fill(0);
        self.values.iter().for_each(|&value| _ = place(&mut self.slots, value));
        Ok(())
    }

    /// Empties the set, at a cost that follows the number of its values.
    pub fn clear(&mut self) {
        self.slots.truncate((4 * self.values.len()).next_power_of_two().max(64));
        self.slots.fill(0);
        self.has_zero = false;
        self.values.clear();
    }
}

#[inline]
fn place(slots: &mut [Word], value: Word) -> bool {
    let mut slot = (word::scramble(value) >> (u64::BITS - slots.len().trailing_zeros())) as usize;
    while slots[slot] != value {
        if slots[slot] == 0 {
            slots[slot] = value;
            return true;
        }
        slot = (slot + 1) & (slots.len() - 1);
    }
    false
}
