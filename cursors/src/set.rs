//! The last column of one key, borrowed in the form in which it is stored.

use std::ops::Range;

use crate::{Packed, Word};

/// Ascending, distinct words.
#[derive(Clone, Copy, Debug)]
pub enum Set<'a> {
    /// One entry for each value.
    Array(Packed<'a>),
    /// One bit for each value.
    Bitmap(Bitmap<'a>),
}

/// Values as bits. The *cell* of a value is `value / 64`, and each mask holds one cell.
#[derive(Clone, Copy, Debug)]
pub struct Bitmap<'a> {
    /// The cell that positions count from.
    pub origin: u64,
    /// The bits. A mask may be zero.
    pub masks: &'a [u64],
    /// The ascending position of each mask, or `None` when the masks are consecutive.
    pub positions: Option<&'a [u32]>,
}

impl Bitmap<'_> {
    /// The cell of the mask at `index`.
    #[inline]
    pub fn cell(&self, index: usize) -> u64 {
        self.origin + self.positions.map_or(index as u64, |positions| positions[index].into())
    }

    /// The index of the first mask whose cell is not below `cell`.
    #[inline]
    pub fn index_from(&self, cell: u64) -> usize {
        let position = cell.saturating_sub(self.origin);
        match self.positions {
            None => position.min(self.masks.len() as u64) as usize,
            Some(positions) => positions.partition_point(|&other| u64::from(other) < position),
        }
    }

    /// The bits of one cell.
    #[inline]
    pub fn mask_of(&self, cell: u64) -> u64 {
        let index = self.index_from(cell);
        if index < self.masks.len() && self.cell(index) == cell { self.masks[index] } else { 0 }
    }

    /// The masks in a range of indexes.
    #[inline]
    pub fn slice(&self, range: Range<usize>) -> Self {
        let origin = self.origin + if self.positions.is_none() { range.start as u64 } else { 0 };
        Self { origin, masks: &self.masks[range.clone()], positions: self.positions.map(|all| &all[range]) }
    }
}

impl<'a> Set<'a> {
    /// Views ascending, distinct words.
    #[inline]
    pub fn of_words(words: &'a [Word]) -> Self {
        Self::Array(Packed::of_words(words))
    }

    /// The number of values. A bitmap counts its bits.
    #[inline]
    pub fn count(&self) -> usize {
        match self {
            Self::Array(array) => array.len(),
            Self::Bitmap(bitmap) => bitmap.masks.iter().map(|mask| mask.count_ones() as usize).sum(),
        }
    }

    /// The number of stored entries: values or masks.
    #[inline]
    pub fn entries(&self) -> usize {
        match self {
            Self::Array(array) => array.len(),
            Self::Bitmap(bitmap) => bitmap.masks.len(),
        }
    }

    /// The entries in a range of indexes.
    #[inline]
    pub fn slice(&self, range: Range<usize>) -> Self {
        match self {
            Self::Array(array) => Self::Array(array.slice(range)),
            Self::Bitmap(bitmap) => Self::Bitmap(bitmap.slice(range)),
        }
    }

    /// The cell of the entry at `index`.
    #[inline]
    pub fn cell(&self, index: usize) -> u64 {
        match self {
            Self::Array(array) => array.get(index) / 64,
            Self::Bitmap(bitmap) => bitmap.cell(index),
        }
    }

    /// The bits that the entry at `index` has in its cell.
    #[inline]
    pub fn mask(&self, index: usize) -> u64 {
        match self {
            Self::Array(array) => 1 << (array.get(index) % 64),
            Self::Bitmap(bitmap) => bitmap.masks[index],
        }
    }

    /// The index of the first entry whose cell is not below `cell`.
    #[inline]
    pub fn index_from(&self, cell: u64) -> usize {
        match self {
            Self::Array(array) => array.partition_point(0..array.len(), |value| value / 64 < cell),
            Self::Bitmap(bitmap) => bitmap.index_from(cell),
        }
    }

    /// Whether `value` is a member.
    #[inline]
    pub fn contains(&self, value: Word) -> bool {
        match self {
            Self::Array(array) => {
                let index = array.partition_point(0..array.len(), |other| other < value);
                index < array.len() && array.get(index) == value
            }
            Self::Bitmap(bitmap) => bitmap.mask_of(value / 64) >> (value % 64) & 1 == 1,
        }
    }

    /// Calls `visit` on each value, ascending.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(Word)) {
        match self {
            Self::Array(array) => array.iter().for_each(visit),
            Self::Bitmap(bitmap) => {
                for (index, &(mut mask)) in bitmap.masks.iter().enumerate() {
                    let first = bitmap.cell(index) * 64;
                    while mask != 0 {
                        visit(first + u64::from(mask.trailing_zeros()));
                        mask &= mask - 1;
                    }
                }
            }
        }
    }

    /// Moves values from the front of the set into `out`, and returns how many.
    ///
    /// It always uses up an entry if `out` has room for 64 values.
    #[inline]
    pub fn take(&mut self, out: &mut [Word]) -> usize {
        let mut written = 0;
        let mut used = 0;
        match self {
            Self::Array(array) => {
                used = array.len().min(out.len());
                written = used;
                array.unpack(0, &mut out[..used]);
            }
            Self::Bitmap(bitmap) => {
                while let Some(room) = out.get_mut(written..written + 64)
                    && let Some(&(mut mask)) = bitmap.masks.get(used)
                {
                    let first = bitmap.cell(used) * 64;
                    let count = mask.count_ones() as usize;
                    // Four at a time, writing past the count, because the count is too irregular to predict.
                    for four in room.chunks_exact_mut(4).take(count.div_ceil(4)) {
                        for slot in four {
                            *slot = first.wrapping_add(mask.trailing_zeros().into());
                            mask &= mask.wrapping_sub(1);
                        }
                    }
                    written += count;
                    used += 1;
                }
            }
        }
        *self = self.slice(used..self.entries());
        written
    }

    /// Sets `found` for each of the ascending `values` that is a member, and leaves the other flags alone.
    pub fn mark_members(&self, values: &[Word], found: &mut [bool]) {
        match self {
            Self::Array(array) if array.len() <= 4 * values.len() => {
                let mut theirs = 0;
                let mut ours = 0;
                while theirs < values.len() && ours < array.len() {
                    let sought = values[theirs];
                    let member = array.get(ours);
                    found[theirs] |= sought == member;
                    theirs += usize::from(sought <= member);
                    ours += usize::from(member <= sought);
                }
            }
            _ => values.iter().zip(found).for_each(|(&value, found)| *found |= self.contains(value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_three_forms_agree() {
        let values = [640, 641, 703, 769, 831];
        let masks = [1 << 63 | 3, 0, 1 << 63 | 2];
        let forms = [
            Set::of_words(&values),
            Set::Bitmap(Bitmap { origin: 10, masks: &masks, positions: None }),
            Set::Bitmap(Bitmap { origin: 7, masks: &[masks[0], masks[2]], positions: Some(&[3, 5]) }),
        ];
        let sought: Vec<Word> = (0..1000).collect();
        let members: Vec<bool> = sought.iter().map(|value| values.contains(value)).collect();
        for set in forms {
            assert_eq!(set.count(), 5);
            assert_eq!(sought.iter().map(|&value| set.contains(value)).collect::<Vec<_>>(), members);
            let mut found = vec![false; 1000];
            set.mark_members(&sought, &mut found);
            assert_eq!(found, members);

            let mut rest = set;
            let mut taken = Vec::new();
            let mut room = [0; 64];
            while rest.entries() > 0 {
                let count = rest.take(&mut room);
                taken.extend_from_slice(&room[..count]);
            }
            assert_eq!(taken, values);

            let mut tail = Vec::new();
            set.slice(set.index_from(11)..set.entries()).for_each(|value| tail.push(value));
            assert_eq!(tail, [769, 831]);
        }
    }
}
