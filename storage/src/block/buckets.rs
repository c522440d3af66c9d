//! The hash table inside a block of the hash backing, from a key to the first group that has it.
//!
//! A bucket has eight one-byte *tags*, which are compared at once, and the group that goes with each. A key whose
//! bucket is full goes to the next. Most probes for an absent key therefore read one bucket and no row.
//!
//! The low 32 bits of a hash pick the bucket and the next 7 are the tag. The top bits are left to pick the partition.

use draupnir_cursors::{Result, Word, word};

use crate::{Budget, Buffer, kernels, words};

/// Eight tags in the first word, and eight 16-bit groups in the other two.
pub type Bucket = [u64; 3];

/// With half of the slots in use, one bucket in fifty overflows (a Poisson variable of mean 4 passes 8).
const KEYS_PER_BUCKET: usize = 4;

/// The lowest bit of each tag.
const LOW_BITS: u64 = u64::MAX / 0xff;

/// The highest bit of each tag, which is set if the slot is in use.
const HIGH_BITS: u64 = LOW_BITS << 7;

/// A bucket that rules no key out.
pub const FULL: Bucket = [HIGH_BITS, 0, 0];

/// Mixes one more column of a key into its hash, which starts as zero.
#[inline(always)]
pub fn absorb(hash: u64, word: Word) -> u64 {
    word::scramble(hash ^ word)
}

/// The bucket, out of `count`, at which the search for a hash starts.
#[inline(always)]
pub fn home(hash: u64, count: usize) -> usize {
    ((u64::from(hash as u32) * count as u64) >> 32) as usize
}

#[inline(always)]
fn tag(hash: u64) -> u64 {
    (hash >> 32) & 0x7f | 0x80
}

/// The highest bit of each tag that equals that of `hash`, and perhaps of a few others in use.
#[inline(always)]
pub fn matches(bucket: &Bucket, hash: u64) -> u64 {
    let differences = bucket[0] ^ (tag(hash) * LOW_BITS);
    differences.wrapping_sub(LOW_BITS) & !differences & HIGH_BITS
}

/// Whether keys that belong in this bucket may be in the next.
#[inline(always)]
pub fn is_full(bucket: &Bucket) -> bool {
    bucket[0] >> 63 == 1
}

/// The group of the first of some [`matches`], or any number if there are none.
#[inline(always)]
pub fn first_group(bucket: &Bucket, matches: u64) -> usize {
    bytemuck::cast_ref::<_, [u16; 12]>(bucket)[4 + matches.trailing_zeros() as usize / 8 % 8].into()
}

/// The buckets for the keys in some columns, in which equal keys are neighbours.
pub fn build(budget: &Budget, key: &[&[Word]], groups: usize) -> Result<Buffer> {
    let _lists = budget.reserve(groups * size_of::<(bool, u64, Word)>())?;
    let mut opens = vec![false; groups];
    kernels::mark_changes(key, &mut opens);
    let mut hashes = vec![0; groups];
    for column in key {
        hashes.iter_mut().zip(*column).for_each(|(hash, &word)| *hash = absorb(*hash, word));
    }
    let mut firsts: Vec<Word> = (0..groups as Word).collect();
    let keys = words::retain(&mut firsts, &opens, true);
    let mut buffer = budget.allocate_zeroed(size_of::<Bucket>() * (keys / KEYS_PER_BUCKET + 1))?;
    let buckets: &mut [Bucket] = buffer.words_mut().as_chunks_mut().0;
    for &group in &firsts[..keys] {
        let hash = hashes[group as usize];
        let mut at = home(hash, buckets.len());
        while is_full(&buckets[at]) {
            at = (at + 1) % buckets.len();
        }
        let slot = (!buckets[at][0] & HIGH_BITS).trailing_zeros() as usize / 8;
        buckets[at][0] |= tag(hash) << (8 * slot);
        buckets[at][1 + slot / 4] |= group << (16 * (slot % 4));
    }
    Ok(buffer)
}
