//! Gives words dense numbers, about in the order in which they first come, on many threads at once.
//!
//! Values that are near each other in a file are often near each other in its graph, and that order keeps them so.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use draupnir_cursors::{Result, Word, prefetch, word};

use crate::{Budget, Buffer};

/// A slot holds its word XOR this, so that zero is an empty one. It is arbitrary, and the one word that is refused.
const MASK: Word = 0x5bd1_e995_9c3a_71f7;

/// How many slots are fetched ahead.
const AHEAD: usize = 32;

/// A hash table of a fixed size, at most half full. A slot is a word and its number.
pub struct Numbering {
    /// Points into `_memory`, which nothing else touches.
    slots: NonNull<[[AtomicU64; 2]]>,
    _memory: Buffer,
    count: AtomicU64,
}

// SAFETY: all that is shared is atomics.
unsafe impl Sync for Numbering {}

impl Numbering {
    /// The memory of one that takes `capacity` words.
    pub fn bytes_for(capacity: usize) -> usize {
        size_of::<[Word; 2]>() * (2 * capacity.max(1)).next_power_of_two()
    }

    /// An empty one.
    pub fn new(budget: &Budget, capacity: usize) -> Result<Self> {
        let mut memory = budget.allocate_zeroed(Self::bytes_for(capacity))?;
        let words = NonNull::from(memory.words_mut());
        let slots = NonNull::slice_from_raw_parts(words.cast(), words.len() / 2);
        Ok(Self { slots, _memory: memory, count: AtomicU64::new(0) })
    }

    fn slots(&self) -> &[[AtomicU64; 2]] {
        // SAFETY: the buffer lives as long as `self`, stays where it is, and is zeroed words aligned to 8.
        unsafe { self.slots.as_ref() }
    }

    /// Calls `visit` with the index and the first slot of each word.
    #[inline]
    fn for_each(&self, words: &[Word], mut visit: impl FnMut(usize, usize)) {
        let slots = self.slots();
        let home = |word: Word| (word::scramble(word) >> (u64::BITS - slots.len().ilog2())) as usize;
        for (index, &word) in words.iter().enumerate() {
            words.get(index + AHEAD).into_iter().for_each(|&later| prefetch(slots, home(later)));
            visit(index, home(word));
        }
    }

    /// Numbers the words that are new. After `false` it is full, and of no use.
    pub fn add(&self, words: &[Word]) -> bool {
        let (slots, mut new, mut fits) = (self.slots(), Vec::new(), !words.contains(&MASK));
        self.for_each(words, |index, home| {
            let key = words[index] ^ MASK;
            let holds = |at: usize| {
                let claim = || slots[at][0].compare_exchange(0, key, Relaxed, Relaxed).inspect(|_| new.push(at)).err();
                let other = Some(slots[at][0].load(Relaxed)).filter(|&other| other != 0).or_else(claim);
                other.is_none_or(|other| other == key)
            };
            fits = fits && (home..slots.len()).chain(0..home).any(holds);
        });
        let first = self.count.fetch_add(new.len() as u64, Relaxed);
        new.iter().zip(first..).for_each(|(&at, number)| slots[at][1].store(number, Relaxed));
        fits && first as usize + new.len() <= slots.len() / 2
    }

    /// Replaces words, all of which were added, with their numbers.
    pub fn encode(&self, words: &mut [Word]) {
        let (slots, originals) = (self.slots(), words.to_vec());
        self.for_each(&originals, |index, home| {
            let mut candidates = slots[home..].iter().chain(&slots[..home]);
            let slot = candidates.find(|slot| slot[0].load(Relaxed) == originals[index] ^ MASK);
            words[index] = slot.map_or(0, |slot| slot[1].load(Relaxed));
        });
    }

    /// The word of each number.
    pub fn originals(&self, budget: &Budget) -> Result<Buffer> {
        let mut buffer = budget.allocate(size_of::<Word>() * (self.count.load(Relaxed) as usize).max(1))?;
        let words = buffer.words_mut();
        for [key, number] in self.slots().iter().filter(|slot| slot[0].load(Relaxed) != 0) {
            words[number.load(Relaxed) as usize] = key.load(Relaxed) ^ MASK;
        }
        Ok(buffer)
    }
}
