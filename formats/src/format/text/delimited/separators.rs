//! Finds every delimiter and newline of a window, 64 bytes at a time.

const BLOCK: usize = 64;

/// The entries that [`find`] may write after the last real one.
pub(super) const SLACK: usize = BLOCK;

/// Writes the offset after each separator to `ends`. Returns how many there are, and how many of them are newlines.
///
/// The window is shorter than 64 KiB, and `ends` has [`SLACK`] entries more than it has bytes.
pub(super) fn find(window: &[u8], delimiter: u8, ends: &mut [u16]) -> (usize, usize) {
    let (blocks, tail) = window.as_chunks::<BLOCK>();
    let mut last = [!(delimiter | b'\n'); BLOCK];
    last[..tail.len()].copy_from_slice(tail);
    let mut found = 0;
    let mut lines = 0;
    for (index, block) in blocks.iter().chain([&last]).enumerate() {
        let newlines = mask(block, b'\n');
        let mut separators = newlines | mask(block, delimiter);
        if separators == 0 {
            continue;
        }
        let count = separators.count_ones() as usize;
        let after_first_byte = (index * BLOCK + 1) as u16;
        // Whole groups, the last padded with rubbish, make a branch that is easy to predict.
        for group in ends[found..][..count.next_multiple_of(4)].as_chunks_mut::<4>().0 {
            for end in group {
                *end = after_first_byte + separators.trailing_zeros() as u16;
                separators &= separators.wrapping_sub(1);
            }
        }
        found += count;
        lines += newlines.count_ones() as usize;
    }
    (found, lines)
}

/// One bit for each byte of the block that is the needle.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn mask(block: &[u8; BLOCK], needle: u8) -> u64 {
    use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8, _mm_set1_epi8};
    let mut mask = 0;
    for (index, lane) in block.as_chunks::<16>().0.iter().enumerate() {
        // SAFETY: every x86-64 processor has SSE2, and the load is of the lane's 16 bytes, at any alignment.
        let bits = unsafe {
            _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128(lane.as_ptr().cast()), _mm_set1_epi8(needle as i8)))
        };
        mask |= u64::from(bits as u16) << (16 * index);
    }
    mask
}

#[cfg(not(target_arch = "x86_64"))]
use portable_mask as mask;

#[cfg(any(test, not(target_arch = "x86_64")))]
#[inline(always)]
fn portable_mask(block: &[u8; BLOCK], needle: u8) -> u64 {
    const LOW_BITS: u64 = u64::from_le_bytes([0x7f; 8]);
    /// Moves the lowest bit of each byte into the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let mut mask = 0;
    for (index, lane) in block.as_chunks::<8>().0.iter().enumerate() {
        let difference = u64::from_le_bytes(*lane) ^ u64::from_le_bytes([needle; 8]);
        let equal = !(((difference & LOW_BITS) + LOW_BITS) | difference | LOW_BITS);
        mask |= ((equal >> 7).wrapping_mul(GATHER) >> 56) << (8 * index);
    }
    mask
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_masks_mark_exactly_the_needles() {
        for step in 0..=255u8 {
            let block = std::array::from_fn(|at| step.wrapping_mul(at as u8 % 11) ^ (at as u8 & 1));
            for needle in 0..=255 {
                let expected = (0..BLOCK).map(|at| u64::from(block[at] == needle) << at).sum::<u64>();
                assert_eq!((mask(&block, needle), portable_mask(&block, needle)), (expected, expected));
            }
        }
    }
}
