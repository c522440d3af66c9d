//! Copies of some strings, by their ids, in a bounded number of bytes.

use draupnir_cursors::{Error, Result, Word, prefetch, word};

use crate::{Budget, Buffer};

const FEWEST_WORDS: usize = 8;

/// The bits of a record's first word that have the length of its string. The id is above them.
const LENGTH_BITS: u32 = 16;

/// The bits of a slot that have the place of a record. Those above them are a hash of the id.
const PLACE: Word = u32::MAX as Word;

pub(super) struct TextTable {
    budget: Budget,
    /// For each string a word with its id and its length, and then its bytes.
    records: Buffer,
    filled: usize,
    /// Where each record's bytes start. Probing is linear, and at most two thirds of the slots are full.
    slots: Buffer,
    len: usize,
    /// What it may grow to by itself.
    most_bytes: usize,
}

#[inline]
fn hash_of(id: Word) -> Word {
    word::scramble(id) & !PLACE
}

#[inline]
fn home(hash: Word, slots: usize) -> usize {
    (((hash >> 32) * slots as u64) >> 32) as usize
}

fn slots_for(len: usize) -> usize {
    len + len / 2 + 1
}

impl TextTable {
    pub fn new(budget: &Budget, most_bytes: usize) -> Self {
        Self { budget: budget.clone(), records: Buffer::empty(), filled: 0, slots: Buffer::empty(), len: 0, most_bytes }
    }

    /// The words of the record of a string.
    pub fn words_of(text: &[u8]) -> usize {
        1 + text.len().div_ceil(size_of::<Word>())
    }

    pub fn clear(&mut self) {
        self.slots.fill(0);
        (self.filled, self.len) = (0, 0);
    }

    /// The slots from the home of a hash to the next that is free.
    #[inline]
    fn cluster(&self, hash: Word) -> impl Iterator<Item = Word> {
        let (before, from_home) = self.slots.words().split_at(home(hash, self.slots.words().len()));
        from_home.iter().chain(before).copied().take_while(|&slot| slot != 0)
    }

    /// The starts of the strings that may be that of an id.
    #[inline]
    fn candidates(&self, id: Word) -> impl Iterator<Item = usize> {
        let hash = hash_of(id);
        self.cluster(hash).filter(move |slot| slot & !PLACE == hash).map(|slot| (slot & PLACE) as usize)
    }

    #[inline]
    pub fn get(&self, id: Word) -> Option<&[u8]> {
        (self.len > 0).then_some(())?;
        let records = self.records.words();
        let start = self.candidates(id).find(|start| records[start - 1] >> LENGTH_BITS == id)?;
        Some(&self.records[start * size_of::<Word>()..][..records[start - 1] as usize % (1 << LENGTH_BITS)])
    }

    /// Starts the two cache misses of each of some look-ups, so that they overlap.
    #[inline]
    pub fn prefetch(&self, ids: &[Word]) {
        let (slots, records) = (self.slots.words(), self.records.words());
        let ids = ids.iter().filter(|_| self.len > 0);
        ids.clone().for_each(|&id| prefetch(slots, home(hash_of(id), slots.len())));
        for start in ids.filter_map(|&id| self.candidates(id).next()) {
            [start - 1, start + 4].into_iter().for_each(|at| prefetch(records, at));
        }
    }

    /// Adds a string if it has room, and says whether it then has that string.
    pub fn insert(&mut self, id: Word, text: &[u8]) -> Result<bool> {
        if self.get(id).is_some() {
            return Ok(true);
        }
        let words = Self::words_of(text);
        // Growing by half keeps the unused part to a third.
        let grown = |needed: usize, held: &Buffer| match held.words().len() {
            held if held >= needed => held,
            held => needed.max(held + held / 2).max(FEWEST_WORDS),
        };
        let sizes = [grown(self.filled + words, &self.records), grown(slots_for(self.len + 1), &self.slots)];
        if text.len() >> LENGTH_BITS > 0 || !self.grow_to(sizes, self.most_bytes)? {
            return Ok(false);
        }
        let start = self.filled + 1;
        self.records.words_mut()[self.filled] = id << LENGTH_BITS | text.len() as Word;
        self.records[start * size_of::<Word>()..][..text.len()].copy_from_slice(text);
        enter(self.slots.words_mut(), hash_of(id) | start as Word);
        self.filled += words;
        self.len += 1;
        Ok(true)
    }

    /// Makes just enough room for so many more strings and words, if it then takes at most `most_bytes`.
    pub fn reserve(&mut self, count: usize, words: usize, most_bytes: usize) -> Result<bool> {
        let records = self.records.words().len().max(self.filled + words);
        match self.grow_to([records, self.slots.words().len().max(slots_for(self.len + count))], most_bytes) {
            Err(Error::Budget { .. }) => Ok(false),
            outcome => outcome,
        }
    }

    /// Says whether it has room for so many words of records and so many slots afterwards.
    #[inline]
    fn grow_to(&mut self, [words, slots]: [usize; 2], most_bytes: usize) -> Result<bool> {
        if words == self.records.words().len() && slots == self.slots.words().len() {
            return Ok(true);
        }
        if words + slots > (most_bytes / size_of::<Word>()).min(PLACE as usize) {
            return Ok(false);
        }
        if words > self.records.words().len() {
            let mut records = self.budget.allocate(words * size_of::<Word>())?;
            records.words_mut()[..self.filled].copy_from_slice(&self.records.words()[..self.filled]);
            self.records = records;
        }
        if slots > self.slots.words().len() {
            let mut grown = self.budget.allocate_zeroed(slots * size_of::<Word>())?;
            self.slots.words().iter().filter(|&&slot| slot != 0).for_each(|&slot| enter(grown.words_mut(), slot));
            self.slots = grown;
        }
        Ok(true)
    }
}

/// Puts a slot in the first free place from its home on.
#[inline]
fn enter(slots: &mut [Word], slot: Word) {
    let mut at = home(slot, slots.len());
    while slots[at] != 0 {
        at = if at + 1 == slots.len() { 0 } else { at + 1 };
    }
    slots[at] = slot;
}
