//! A blocked Bloom filter on the leading columns of some blocks. It rules out most other keys in one look.

use draupnir_cursors::word::GOLDEN_RATIO;
use draupnir_cursors::{Result, Word};

use crate::block::Block;
use crate::{Budget, Buffer};

/// With 16 bits or more for each key, three of which are set, about one other key in a hundred passes.
const KEYS_PER_WORD: u64 = 4;

/// The rows that are hashed at a time, which stay in the first-level cache.
const STRETCH: usize = 256;

pub struct BloomFilter {
    words: Buffer,
    /// A hash shifted right by this is the place of its word.
    shift: u32,
}

/// Mixes one more column of a key into its hash, which starts as zero.
#[inline(always)]
pub fn absorb(hash: u64, word: Word) -> u64 {
    let mixed = (hash ^ word).wrapping_mul(GOLDEN_RATIO);
    mixed ^ mixed >> 32
}

#[inline(always)]
fn bits_of(hash: u64) -> u64 {
    1 << (hash % 64) | 1 << (hash >> 6 & 63) | 1 << (hash >> 12 & 63)
}

impl BloomFilter {
    /// An empty filter with room for so many keys.
    pub fn new(budget: &Budget, keys: u64) -> Result<Self> {
        let bytes = Self::bytes_for(keys);
        Ok(Self { words: budget.allocate_zeroed(bytes)?, shift: u64::BITS - (bytes / size_of::<u64>()).ilog2() })
    }

    pub fn bytes_for(keys: u64) -> usize {
        size_of::<u64>() * (keys / KEYS_PER_WORD).max(2).next_power_of_two() as usize
    }

    /// Adds the first `key_len` columns of each row of a block.
    pub fn add(&mut self, block: &Block, key_len: usize) {
        let words = self.words.words_mut();
        let mut insert = |hash: u64| words[(hash >> self.shift) as usize] |= bits_of(hash);
        for start in (0..block.groups).step_by(STRETCH) {
            let groups = start..block.groups.min(start + STRETCH);
            let hashes = &mut [0; STRETCH][..groups.len()];
            for column in block.keys.iter().take(key_len) {
                hashes
                    .iter_mut()
                    .zip(column.slice(groups.clone()).iter())
                    .for_each(|(hash, word)| *hash = absorb(*hash, word));
            }
            for (group, &hash) in groups.zip(&*hashes) {
                match key_len > block.keys.len() {
                    true => block.set(group).for_each(|value| insert(absorb(hash, value))),
                    false => insert(hash),
                }
            }
        }
    }

    /// Puts in `places` those of the hashes that may be of its keys, and counts them.
    #[inline]
    pub fn candidates(&self, hashes: impl Iterator<Item = u64>, places: &mut [u32]) -> usize {
        let words = self.words.words();
        let mut count = 0;
        for (place, hash) in (0..).zip(hashes) {
            places[count] = place;
            count += usize::from(!words[(hash >> self.shift) as usize] & bits_of(hash) == 0);
        }
        count
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words::RowBuffer;

    #[test]
    fn every_key_passes_and_few_others_do() {
        let budget = crate::mock::MockDisk::new().budget(1 << 20);
        let mut rows = RowBuffer::new(&budget, 3);
        (0..4096).for_each(|at| rows.extend(&[&[at / 64], &[at % 64], &[7]], 0..1).unwrap());
        let mut filter = BloomFilter::new(&budget, 4096).unwrap();
        filter.add(&Block::of_rows(&rows), 2);
        let hashes = |from: u64| (from..from + 4096).map(|at| absorb(absorb(0, at / 64), at % 64));
        assert_eq!(filter.candidates(hashes(0), &mut [0; 4096]), 4096);
        assert!(filter.candidates(hashes(4096), &mut [0; 4096]) < 4096 / 40);
    }
}
