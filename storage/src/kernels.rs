//! Loops over whole columns that gain from vector instructions, which are chosen at run time.

use draupnir_cursors::{Packed, Word};

/// Defines a function that is compiled twice, for any processor and for one with AVX2, and picks on each call.
macro_rules! vectorised {
    ($(#[$doc:meta])* $vis:vis fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block) => {
        $(#[$doc])*
        #[inline]
        $vis fn $name($($argument: $type),*) $(-> $result)? {
            #[inline(always)]
            fn portable($($argument: $type),*) $(-> $result)? $body

            #[cfg(target_arch = "x86_64")]
            {
                #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
                fn wide($($argument: $type),*) $(-> $result)? {
                    portable($($argument),*)
                }
                if $crate::kernels::has_wide_instructions() {
                    // SAFETY: the processor has every feature that `wide` enables.
                    return unsafe { wide($($argument),*) };
                }
            }
            portable($($argument),*)
        }
    };
}
pub(crate) use vectorised;

#[cfg(target_arch = "x86_64")]
#[inline]
pub fn has_wide_instructions() -> bool {
    use std::arch::is_x86_feature_detected as has;
    has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt")
}

vectorised! {
    /// The least and the greatest word.
    pub fn bounds(words: &[Word]) -> (Word, Word) {
        words.iter().fold((Word::MAX, 0), |(least, greatest), &word| (least.min(word), greatest.max(word)))
    }
}

vectorised! {
    /// The number of bits, and of masks that have any.
    pub fn count_bits(masks: &[u64]) -> (usize, usize) {
        let count = |(bits, used), &mask: &u64| (bits + mask.count_ones() as usize, used + usize::from(mask != 0));
        masks.iter().fold((0, 0), count)
    }
}

vectorised! {
    /// Fills `out` with the words of an array from `from` on.
    pub fn unpack(array: &Packed, from: usize, out: &mut [Word]) {
        array.unpack(from, out);
    }
}

vectorised! {
    /// Whether any word equals the one before it.
    pub fn has_repeat(words: &[Word]) -> bool {
        words.iter().zip(words.get(1..).unwrap_or_default()).fold(false, |found, (before, word)| found | (before == word))
    }
}

vectorised! {
    /// Flags the first row, and each that differs from the one before it.
    pub fn mark_changes(columns: &[&[Word]], opens: &mut [bool]) {
        let Some((first, later)) = opens.split_first_mut() else { return };
        *first = true;
        later.fill(false);
        for column in columns {
            for ((opens, before), word) in later.iter_mut().zip(*column).zip(&column[1..]) {
                *opens |= before != word;
            }
        }
    }
}

vectorised! {
    /// Whether each row of some columns, of which there is at least one, is greater than the one before it.
    pub fn is_ascending(columns: &[&[Word]]) -> bool {
        /// Rows in no order are told after this many.
        const STRETCH: usize = 64;
        let pairs = columns[0].len().saturating_sub(1);
        (0..pairs).step_by(STRETCH).all(|start| {
            let rises = &mut [0u64; STRETCH][..STRETCH.min(pairs - start)];
            for column in columns.iter().rev() {
                for ((rises, before), word) in rises.iter_mut().zip(&column[start..]).zip(&column[start + 1..]) {
                    *rises = u64::from(before < word) | u64::from(before == word) & *rises;
                }
            }
            rises.iter().fold(1, |all, rises| all & rises) == 1
        })
    }
}

vectorised! {
    /// Sets in `cells` the bits of `masks`.
    pub fn unite(cells: &mut [u64], masks: &[u64]) {
        cells.iter_mut().zip(masks).for_each(|(cell, mask)| *cell |= mask);
    }
}

vectorised! {
    /// Clears in `cells` the bits of `masks`.
    pub fn subtract(cells: &mut [u64], masks: &[u64]) {
        cells.iter_mut().zip(masks).for_each(|(cell, mask)| *cell &= !mask);
    }
}

/// Says which values have their bit in `masks`, the first of which is that of the cell `origin`.
#[inline]
pub fn test_bits(masks: &[u64], origin: u64, values: &[Word], found: &mut [bool]) {
    let Some(last) = masks.len().checked_sub(1) else { return found.fill(false) };
    for (value, found) in values.iter().zip(found) {
        let index = (value / 64).wrapping_sub(origin) as usize;
        *found = (index <= last) & (masks[index.min(last)] >> (value % 64) & 1 == 1);
    }
}

/// The places of the bits of a mask, ascending.
#[inline]
pub fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}
