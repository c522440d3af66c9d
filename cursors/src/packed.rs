//! Words stored at the width that they need.

use std::marker::PhantomData;
use std::ops::Range;

use crate::Word;
use crate::prefetch::prefetch_at;

/// A borrowed array of words, each stored as its distance from a base in 0 to 8 little-endian bytes.
///
/// A read loads eight bytes and masks them, so one loop serves every width with no branch.
#[derive(Clone, Copy, Debug)]
pub struct Packed<'a> {
    /// For each index below `len`, eight bytes at `start + index * width` are readable for `'a`.
    start: *const u8,
    base: Word,
    mask: u64,
    len: u32,
    width: u32,
    bytes: PhantomData<&'a [u8]>,
}

impl Default for Packed<'_> {
    fn default() -> Self {
        Self::of_words(&[])
    }
}

// SAFETY: a packed array is a shared borrow of bytes.
unsafe impl Send for Packed<'_> {}
// SAFETY: a packed array is a shared borrow of bytes.
unsafe impl Sync for Packed<'_> {}

impl<'a> Packed<'a> {
    /// The bytes that must follow the last value.
    pub const PADDING: usize = 8;

    /// The width that holds every distance up to `range`.
    #[inline]
    pub fn width_for(range: u64) -> usize {
        (u64::BITS - range.leading_zeros()).div_ceil(8) as usize
    }

    /// Writes `values` at the start of `bytes`, and may overwrite the padding after them.
    pub fn write(values: &[Word], base: Word, width: usize, bytes: &mut [u8]) {
        let (eights, rest) = values.as_chunks();
        match width {
            0 => return,
            1 => write_eights::<1>(eights, base, bytes),
            2 => write_eights::<2>(eights, base, bytes),
            3 => write_eights::<3>(eights, base, bytes),
            4 => write_eights::<4>(eights, base, bytes),
            5 => write_eights::<5>(eights, base, bytes),
            6 => write_eights::<6>(eights, base, bytes),
            7 => write_eights::<7>(eights, base, bytes),
            _ => write_eights::<8>(eights, base, bytes),
        }
        for (index, value) in (8 * eights.len()..).zip(rest) {
            bytes[index * width..][..8].copy_from_slice(&value.wrapping_sub(base).to_le_bytes());
        }
    }

    /// Views what [`Packed::write`] wrote.
    #[inline]
    pub fn new(bytes: &'a [u8], len: usize, base: Word, width: usize) -> Self {
        assert!(width <= 8 && len <= u32::MAX as usize && len * width + Self::PADDING <= bytes.len());
        let mask = u64::MAX.checked_shr(64 - 8 * width as u32).unwrap_or(0);
        Self { start: bytes.as_ptr(), base, mask, len: len as u32, width: width as u32, bytes: PhantomData }
    }

    /// Views plain words.
    #[inline]
    pub fn of_words(words: &'a [Word]) -> Self {
        const { assert!(cfg!(target_endian = "little")) };
        assert!(words.len() <= u32::MAX as usize);
        let start = words.as_ptr().cast();
        Self { start, base: 0, mask: u64::MAX, len: words.len() as u32, width: 8, bytes: PhantomData }
    }

    /// The number of words.
    #[inline]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// Whether there are no words.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// # Safety
    /// `index` is below `len`.
    #[inline]
    unsafe fn read(&self, index: usize) -> Word {
        // SAFETY: the caller's index is below `len`, and eight bytes are readable at each such index.
        let raw = unsafe { self.start.add(index * self.width as usize).cast::<u64>().read_unaligned() };
        self.base.wrapping_add(raw & self.mask)
    }

    /// One word.
    #[inline]
    pub fn get(&self, index: usize) -> Word {
        assert!(index < self.len());
        // SAFETY: the assertion has checked that `index` is below `len`.
        unsafe { self.read(index) }
    }

    /// The words in order.
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = Word> + 'a {
        // SAFETY: the range ends at `len`.
        (0..self.len()).map(move |index| unsafe { self.read(index) })
    }

    /// A part of the array.
    #[inline]
    pub fn slice(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len());
        let start = self.start.wrapping_add(range.start * self.width as usize);
        Self { start, len: (range.end - range.start) as u32, ..*self }
    }

    /// Fills `out` with the words from `from` on.
    #[inline(always)]
    pub fn unpack(&self, from: usize, out: &mut [Word]) {
        let part = self.slice(from..self.len().min(from + out.len()));
        // With a constant width, the loop is made of vector instructions.
        match part.width {
            _ if part.len() < 16 => out.iter_mut().zip(part.iter()).for_each(|(slot, word)| *slot = word),
            1 => part.widen::<1>(out),
            2 => part.widen::<2>(out),
            4 => part.widen::<4>(out),
            8 => part.widen::<8>(out),
            _ => out.iter_mut().zip(part.iter()).for_each(|(slot, word)| *slot = word),
        }
    }

    #[inline(always)]
    fn widen<const WIDTH: usize>(&self, out: &mut [Word]) {
        // SAFETY: each of the `len` words has `width` readable bytes.
        let bytes = unsafe { std::slice::from_raw_parts(self.start, self.len() * self.width as usize) };
        for (slot, narrow) in out.iter_mut().zip(bytes.as_chunks::<WIDTH>().0) {
            let wide = std::array::from_fn(|at| if at < WIDTH { narrow[at] } else { 0 });
            *slot = self.base.wrapping_add(u64::from_le_bytes(wide));
        }
    }

    /// The four words from `from` on, repeating the last word of the array where it ends.
    ///
    /// Copying four and keeping fewer is faster than a loop whose short, varying length is mispredicted.
    #[inline(always)]
    pub fn four(&self, from: usize) -> [Word; 4] {
        assert!(!self.is_empty());
        let last = self.len() - 1;
        let [one, two, three, four] =
            [from.min(last), (from + 1).min(last), (from + 2).min(last), (from + 3).min(last)];
        // SAFETY: each index is at most `len - 1`.
        unsafe { [self.read(one), self.read(two), self.read(three), self.read(four)] }
    }

    /// The first index in `range` whose word is not `before`, which must hold for a prefix of the range.
    #[inline]
    pub fn partition_point(&self, range: Range<usize>, before: impl Fn(Word) -> bool) -> usize {
        assert!(range.end <= self.len());
        let mut low = range.start;
        let mut size = range.len();
        if size == 0 {
            return low;
        }
        while size > 1 {
            let half = size / 2;
            // SAFETY: `low + size` never passes the end of the range.
            low = std::hint::select_unpredictable(before(unsafe { self.read(low + half) }), low + half, low);
            size -= half;
        }
        // SAFETY: `low + size` never passes the end of the range, and `size` is 1.
        low + usize::from(before(unsafe { self.read(low) }))
    }

    /// Finds what [`Packed::partition_point`] does, in time that follows the distance from the start of the range.
    #[inline]
    pub fn gallop(&self, range: Range<usize>, before: impl Fn(Word) -> bool) -> usize {
        let mut low = range.start;
        let mut step = 1;
        while low + step <= range.end && before(self.get(low + step - 1)) {
            low += step;
            step *= 2;
        }
        self.partition_point(low..range.end.min(low + step - 1), before)
    }

    /// Starts to load the word at `index` into the cache.
    #[inline]
    pub fn prefetch(&self, index: usize) {
        prefetch_at(self.start.wrapping_add(index * self.width as usize));
    }
}

/// Eight values fill `WIDTH` words, which are put together in registers and stored once.
fn write_eights<const WIDTH: usize>(eights: &[[Word; 8]], base: Word, bytes: &mut [u8]) {
    let outs = bytes[..8 * WIDTH * eights.len()].as_chunks_mut::<8>().0.as_chunks_mut::<WIDTH>().0;
    for (eight, out) in eights.iter().zip(outs) {
        let mut words = [0u64; 9];
        for (index, value) in eight.iter().enumerate() {
            let at = index * WIDTH / 8;
            let shifted = u128::from(value.wrapping_sub(base)) << (index * WIDTH % 8 * 8);
            words[at] |= shifted as u64;
            words[at + 1] |= (shifted >> 64) as u64;
        }
        *out = std::array::from_fn(|at| words[at].to_le_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_reads_back_and_searches() {
        for width in 0..=8usize {
            let range = u64::MAX.checked_shr(64 - 8 * width as u32).unwrap_or(0);
            let base = if width == 8 { 0 } else { 1 << 63 };
            let values: Vec<Word> = (0..37).map(|step| base + range / 36 * step).collect();
            assert_eq!(Packed::width_for(range), width);
            let mut bytes = vec![0xff; values.len() * width + Packed::PADDING];
            Packed::write(&values, base, width, &mut bytes);
            let packed = Packed::new(&bytes, values.len(), base, width);
            assert_eq!(packed.iter().collect::<Vec<_>>(), values);
            let mut unpacked = [0; 34];
            packed.unpack(2, &mut unpacked);
            assert_eq!(unpacked, values[2..36]);
            assert_eq!(packed.four(35), [values[35], values[36], values[36], values[36]]);
            for &sought in &values {
                let expected = values.partition_point(|&value| value <= sought);
                assert_eq!(packed.partition_point(0..37, |value| value <= sought), expected);
                assert_eq!(packed.gallop(0..37, |value| value <= sought), expected);
            }
        }
    }
}
