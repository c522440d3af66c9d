//! Which symbols have their strings in an evaluator's buffer already.
//!
//! So a text is carried from one step of a stage to the next, and one that many rows have is read from the dictionary once.
//! It is a direct-mapped cache, which grows with the batches that it sees.

use draupnir_cursors::{Word, word};

/// With so many slots for each row of a batch, few of its symbols push each other out.
const SLOTS_PER_ROW: usize = 4;

/// Starts of strings that no buffer has. One marks a slot that is vacant, and one the place of a symbol among the missing.
const VACANT: Word = Word::MAX;
const MISSING: Word = Word::MAX << 32;

#[derive(Clone, Copy)]
struct Slot {
    id: Word,
    text: Word,
}

#[derive(Default)]
pub(super) struct KnownTexts {
    slots: Vec<Slot>,
}

impl KnownTexts {
    /// The memory that it takes for batches of so many rows, if it may have `most_bytes`.
    pub fn bytes_for(&self, rows: usize, most_bytes: usize) -> usize {
        let slots = (rows * SLOTS_PER_ROW).next_power_of_two().min(most_bytes / size_of::<Slot>());
        slots.max(self.slots.len()).max(1) * size_of::<Slot>()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    /// Forgets all strings, and takes so much memory.
    pub fn reset(&mut self, bytes: usize) {
        self.slots.clear();
        self.slots.reserve_exact(bytes / size_of::<Slot>());
        self.slots.resize(bytes / size_of::<Slot>(), Slot { id: 0, text: VACANT });
    }

    #[inline]
    fn slot(&mut self, id: Word) -> &mut Slot {
        let at = ((word::scramble(id) >> 32) * self.slots.len() as u64) >> 32;
        &mut self.slots[at as usize]
    }

    /// Replaces the ids in `words` with their strings, or with their places in `missing`, which gets the other ids.
    /// [`Self::learn`] must follow.
    pub fn recall(&mut self, words: &mut [Word], missing: &mut Vec<Word>) {
        missing.clear();
        for word in words {
            let slot = self.slot(*word);
            if slot.id != *word || slot.text == VACANT {
                *slot = Slot { id: *word, text: MISSING | missing.len() as Word };
                missing.push(*word);
            }
            *word = slot.text;
        }
    }

    /// Takes the strings of the first few missing ids, and says how many leading words then are strings.
    pub fn learn(&mut self, words: &mut [Word], missing: &[Word], texts: &[Word]) -> usize {
        for (at, &id) in missing.iter().enumerate() {
            *self.slot(id) = Slot { id, text: texts.get(at).copied().unwrap_or(VACANT) };
        }
        for (row, word) in words.iter_mut().enumerate().filter(|(_, word)| **word >= MISSING) {
            let Some(&text) = texts.get((*word - MISSING) as usize) else { return row };
            *word = text;
        }
        words.len()
    }
}
