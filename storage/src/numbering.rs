//! Gives words dense numbers, about in the order in which they first come, on many threads at once.
//!
//! If the words are the nodes of a graph, they can then be numbered by neighbourhood. What a node reaches then falls in
//! few cells of a bitmap, and the keys that share a slice reach much the same.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use draupnir_cursors::{Result, Word, prefetch, word};

use crate::{Budget, Buffer};

/// A slot holds its word XOR this, so that zero is an empty one. It is arbitrary, and the one word that is refused.
const MASK: Word = 0x5bd1_e995_9c3a_71f7;

/// How many slots are fetched ahead: a few more than the cache misses that a core can have in flight.
const AHEAD: usize = 32;

/// A table of this size stays in the second-level cache. Up to it, one has slots to spare, so that a search seldom takes a second step.
const CACHED_BYTES: usize = 1 << 20;

/// The nodes of one neighbourhood: a few cells, and a few slices' worth of keys.
const NEIGHBOURHOOD: usize = 256;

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
    /// The memory of a numbering that takes `capacity` words.
    pub fn bytes_for(capacity: usize) -> usize {
        let least = size_of::<[Word; 2]>() * (2 * capacity.max(1)).next_power_of_two();
        least.max(CACHED_BYTES.min(4 * least))
    }

    /// An empty numbering.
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

    /// The first slot of the word at an index. It starts to load that of a later word.
    #[inline]
    fn home(&self, words: &[Word], index: usize) -> usize {
        let slots = self.slots();
        let home = |word: Word| (word::scramble(word) >> (u64::BITS - slots.len().ilog2())) as usize;
        if let Some(&later) = words.get(index + AHEAD).filter(|_| size_of_val(slots) > CACHED_BYTES) {
            prefetch(slots, home(later));
        }
        home(words[index])
    }

    /// Numbers the words that are new. After `false` it is full, and of no use.
    pub fn add(&self, words: &[Word]) -> bool {
        let slots = self.slots();
        let mut new = Vec::new();
        let mut fits = !words.contains(&MASK);
        for index in 0..words.len() {
            let (key, home) = (words[index] ^ MASK, self.home(words, index));
            let holds = |at: usize| {
                let claim = || slots[at][0].compare_exchange(0, key, Relaxed, Relaxed).inspect(|_| new.push(at)).err();
                let other = Some(slots[at][0].load(Relaxed)).filter(|&other| other != 0).or_else(claim);
                other.is_none_or(|other| other == key)
            };
            fits = fits && (home..slots.len()).chain(0..home).any(holds);
        }
        let first = self.count.fetch_add(new.len() as u64, Relaxed);
        new.iter().zip(first..).for_each(|(&at, number)| slots[at][1].store(number, Relaxed));
        fits && first as usize + new.len() <= self.capacity()
    }

    /// Replaces words, all of which were added, with their numbers.
    pub fn encode(&self, words: &mut [Word]) {
        let slots = self.slots();
        for index in 0..words.len() {
            let (key, mut at) = (words[index] ^ MASK, self.home(words, index));
            while ![key, 0].contains(&slots[at][0].load(Relaxed)) {
                at = (at + 1) & (slots.len() - 1);
            }
            words[index] = slots[at][1].load(Relaxed);
        }
    }

    /// The memory that [`Numbering::cluster`] takes, with its links.
    pub fn bytes_to_cluster(&self, links: usize) -> usize {
        4 * (8 * links + 2 * self.count())
    }

    /// Renumbers so that linked words are near each other. A link is two numbers, and there are under 2^30 of each.
    pub fn cluster(&mut self, links: &[[u32; 2]], budget: &Budget) -> Result<()> {
        const UNSEEN: u32 = u32::MAX;
        let nodes = self.count();
        let _memory = budget.reserve(self.bytes_to_cluster(links.len()) - size_of_val(links))?;
        let mut starts = vec![0u32; nodes + 1];
        let mut neighbours = vec![0; 2 * links.len()];
        links.as_flattened().iter().for_each(|&node| starts[node as usize] += 1);
        (1..=nodes).for_each(|node| starts[node] += starts[node - 1]);
        for [from, to] in links.iter().rev().flat_map(|&[from, to]| [[from, to], [to, from]]) {
            starts[from as usize] -= 1;
            neighbours[starts[from as usize] as usize] = to;
        }
        // A neighbourhood grows breadth first, and the next starts where that left off.
        let mut numbers = vec![UNSEEN; nodes];
        let mut waiting = Vec::new();
        let mut next = 0;
        for root in 0..nodes as u32 {
            waiting.push(root);
            while let Some(centre) = waiting.pop() {
                let base = waiting.len();
                let end = next + NEIGHBOURHOOD as u32;
                let mut front = base;
                waiting.push(centre);
                while let Some(&node) = waiting.get(front).filter(|_| next < end) {
                    front += 1;
                    if numbers[node as usize] == UNSEEN {
                        numbers[node as usize] = next;
                        next += 1;
                        let around = &neighbours[starts[node as usize] as usize..starts[node as usize + 1] as usize];
                        waiting.extend(around.iter().filter(|&&other| numbers[other as usize] == UNSEEN));
                    }
                }
                waiting.drain(base..front);
            }
        }
        for [_, number] in self.slots().iter().filter(|slot| slot[0].load(Relaxed) != 0) {
            number.store(numbers[number.load(Relaxed) as usize].into(), Relaxed);
        }
        Ok(())
    }

    /// The most words that it takes.
    pub fn capacity(&self) -> usize {
        self.slots.len() / 2
    }

    /// The words that have numbers.
    pub fn count(&self) -> usize {
        self.count.load(Relaxed) as usize
    }

    /// Renumbers in the order of the words.
    pub fn sort(&mut self, budget: &Budget) -> Result<()> {
        let mut buffer = self.originals(budget)?;
        let words = &mut buffer.words_mut()[..self.count()];
        words.sort_unstable();
        for [key, number] in self.slots().iter().filter(|slot| slot[0].load(Relaxed) != 0) {
            let word = key.load(Relaxed) ^ MASK;
            number.store(words.partition_point(|&other| other < word) as u64, Relaxed);
        }
        Ok(())
    }

    /// The word of each number.
    pub fn originals(&self, budget: &Budget) -> Result<Buffer> {
        let mut buffer = budget.allocate(size_of::<Word>() * self.count().max(1))?;
        let words = buffer.words_mut();
        for [key, number] in self.slots().iter().filter(|slot| slot[0].load(Relaxed) != 0) {
            words[number.load(Relaxed) as usize] = key.load(Relaxed) ^ MASK;
        }
        Ok(buffer)
    }
}
