//! A sparse accumulator for the candidates of one key: a reused bitmap over the stretch of words in use, and a hash
//! table for the rest.
//!
//! Draining costs what was inserted, not what the bitmap spans.

use std::ops::Range;

use draupnir_cursors::{Bitmap, Error, Result, Set, Word};

use super::overflow::OverflowCells;
use crate::block::bitmap;
use crate::words::Words;
use crate::{Budget, Buffer, kernels};

/// A cell, and its place in the list of touched ones.
const BYTES_PER_CELL: usize = 12;

/// The masks of one piece of the content, so that those who copy it need little room.
const PIECE_CELLS: usize = 4096;

/// A bitmap of this many cells is cleared in microseconds. A larger one must have an entry for every so many cells,
/// which take about as long to clear in fresh memory as the entry takes in the overflow.
const FREE_CELLS: u64 = 1 << 15;
const CELLS_PER_ENTRY: u64 = 8;

/// One past the cell of the greatest word.
const CELLS: u64 = 1 << 58;

/// A mutable set of words. Its life is: insert and unite, then subtract, then drain, and again.
pub struct SparseAccumulator {
    budget: Budget,
    bytes: usize,
    most_cells: u64,
    /// The cell of the first mask.
    origin: u64,
    /// Every mask that is not zero is listed in `touched` or lies in `swept`.
    masks: Buffer,
    touched: Buffer,
    touched_len: usize,
    swept: Range<usize>,
    /// The values and masks that were listed one by one. Past the length of the bitmap, all of it counts as swept.
    listings: usize,
    /// Values outside the bitmap, which does not move while there are any.
    overflow: OverflowCells,
    /// The overflow cells that have been given another chance, and how many more would pay for the bitmap that was
    /// refused.
    credit: u64,
    lacking: Option<usize>,
    /// The masks of a piece whose cells are listed.
    out: Words,
    summary: Vec<u64>,
}

impl SparseAccumulator {
    /// Neither the bitmap nor, until [`SparseAccumulator::is_full`], the overflow takes more than `bytes`.
    pub fn new(budget: &Budget, bytes: usize) -> Self {
        Self {
            budget: budget.clone(),
            bytes,
            most_cells: (bytes / BYTES_PER_CELL) as u64,
            origin: 0,
            masks: Buffer::empty(),
            touched: Buffer::empty(),
            touched_len: 0,
            swept: 0..0,
            listings: 0,
            overflow: OverflowCells::new(budget),
            credit: 0,
            lacking: None,
            out: Words::new(budget),
            summary: Vec::new(),
        }
    }

    /// Lets the bitmap take up to `bytes`.
    pub fn reaching(self, bytes: usize) -> Self {
        Self { most_cells: self.most_cells.max((bytes / BYTES_PER_CELL) as u64), ..self }
    }

    /// An empty accumulator with the same limits.
    pub fn fresh(&self) -> Self {
        Self { most_cells: self.most_cells, ..Self::new(&self.budget, self.bytes) }
    }

    /// Whether it should be drained before more is added.
    pub fn is_full(&self) -> bool {
        self.overflow.len() * OverflowCells::BYTES_PER_CELL >= self.bytes
    }

    /// Whether the overflow has so few values for each cell that it is hardly a bitmap.
    pub fn is_scattered(&self) -> bool {
        self.overflow.values() < 8 * self.overflow.len()
    }

    /// Adds a value, and says whether it is new.
    #[inline]
    pub fn insert(&mut self, value: Word) -> Result<bool> {
        let index = (value / 64).wrapping_sub(self.origin) as usize;
        let Some(mask) = self.masks.words_mut().get_mut(index) else { return self.insert_outside(value) };
        let old = *mask;
        *mask = old | 1 << (value % 64);
        positions(&mut self.touched)[self.touched_len] = index as u32;
        self.touched_len += usize::from(old == 0);
        Ok(old >> (value % 64) & 1 == 0)
    }

    #[inline(never)]
    fn insert_outside(&mut self, value: Word) -> Result<bool> {
        if self.cover(value / 64, value / 64)? {
            self.insert(value)
        } else {
            self.overflow.insert(value / 64, 1 << (value % 64))
        }
    }

    fn insert_mask(&mut self, cell: u64, bits: u64) -> Result<()> {
        let index = cell.wrapping_sub(self.origin) as usize;
        match self.masks.words_mut().get_mut(index) {
            _ if bits == 0 => {}
            None => _ = self.overflow.insert(cell, bits)?,
            Some(mask) => {
                positions(&mut self.touched)[self.touched_len] = index as u32;
                self.touched_len += usize::from(*mask == 0);
                *mask |= bits;
            }
        }
        Ok(())
    }

    /// Adds values in any order.
    #[inline]
    pub fn insert_all(&mut self, mut values: impl ExactSizeIterator<Item = Word>) -> Result<()> {
        while self.sweeps(values.len()) {
            let masks = self.masks.words_mut();
            let origin = self.origin;
            let outside = values.find(|value| {
                let mask = masks.get_mut((value / 64).wrapping_sub(origin) as usize);
                mask.map(|mask| *mask |= 1 << (value % 64)).is_none()
            });
            let Some(value) = outside else { return Ok(()) };
            self.insert_outside(value)?;
        }
        loop {
            let masks = self.masks.words_mut();
            let touched = positions(&mut self.touched);
            let origin = self.origin;
            let mut len = self.touched_len;
            let outside = values.find(|value| {
                let index = (value / 64).wrapping_sub(origin) as usize;
                let Some(mask) = masks.get_mut(index) else { return true };
                touched[len] = index as u32;
                len += usize::from(*mask == 0);
                *mask |= 1 << (value % 64);
                false
            });
            self.touched_len = len;
            let Some(value) = outside else { return Ok(()) };
            self.insert_outside(value)?;
        }
    }

    /// Counts some more entries, and says whether the whole bitmap is swept, so that they need no listing.
    #[inline]
    fn sweeps(&mut self, entries: usize) -> bool {
        let len = self.masks.words().len();
        self.listings += entries;
        let sweeps = self.listings >= len && len > 0;
        if sweeps {
            self.swept = 0..len;
            self.touched_len = 0;
        }
        sweeps
    }

    /// Adds a set, or fails with [`Error::Stopped`] if the bitmap cannot reach all of it.
    pub fn unite_in_bitmap(&mut self, set: Set<'_>) -> Result<()> {
        let Some(last) = set.entries().checked_sub(1) else { return Ok(()) };
        self.credit = self.most_cells;
        if self.cover(set.cell(0), set.cell(last))? { self.unite(set) } else { Err(Error::Stopped) }
    }

    /// Adds a whole set.
    #[inline]
    pub fn unite(&mut self, set: Set<'_>) -> Result<()> {
        let bitmap = match set {
            Set::Array(array) => return self.insert_all(array.iter()),
            Set::Bitmap(bitmap) if bitmap.masks.is_empty() => return Ok(()),
            Set::Bitmap(bitmap) => bitmap,
        };
        if !self.cover(bitmap.cell(0), bitmap.cell(bitmap.masks.len() - 1))? {
            return (0..bitmap.masks.len())
                .try_for_each(|index| self.insert_mask(bitmap.cell(index), bitmap.masks[index]));
        }
        let sweeps = self.sweeps(bitmap.masks.len());
        let masks = self.masks.words_mut();
        let start = bitmap.origin.wrapping_sub(self.origin) as usize;
        if let (Some(theirs), true) = (bitmap.positions, sweeps) {
            theirs.iter().zip(bitmap.masks).for_each(|(&at, &mask)| masks[start.wrapping_add(at as usize)] |= mask);
        } else if let Some(theirs) = bitmap.positions {
            let touched = positions(&mut self.touched);
            let mut len = self.touched_len;
            for (&position, &mask) in theirs.iter().zip(bitmap.masks) {
                let index = start.wrapping_add(position as usize);
                touched[len] = index as u32;
                len += usize::from((masks[index] == 0) & (mask != 0));
                masks[index] |= mask;
            }
            self.touched_len = len;
        } else {
            let end = start + bitmap.masks.len();
            kernels::unite(&mut masks[start..end], bitmap.masks);
            let swept = &self.swept;
            self.swept = if swept.is_empty() { start..end } else { swept.start.min(start)..swept.end.max(end) };
        }
        Ok(())
    }

    /// Makes the bitmap reach from cell `first` to cell `last`, if it may.
    #[inline]
    fn cover(&mut self, first: u64, last: u64) -> Result<bool> {
        let inside = first >= self.origin && last - self.origin < self.masks.words().len() as u64;
        if inside || self.overflow.is_empty() {
            return Ok(inside || self.move_to(first, last + 1)?);
        }
        if self.lacking.is_some_and(|lacking| self.overflow.len() >= lacking) {
            self.reinsert_overflow(first, last)
        } else {
            Ok(false)
        }
    }

    /// Adds the overflow anew, once it pays for a larger bitmap, and then tries to cover some cells again.
    #[cold]
    fn reinsert_overflow(&mut self, first: u64, last: u64) -> Result<bool> {
        let mut overflow = std::mem::replace(&mut self.overflow, OverflowCells::new(&self.budget));
        self.credit += overflow.len() as u64;
        self.lacking = None;
        overflow.drain(self.origin, &mut |_| Ok(()), &mut |set| self.unite(set))?;
        self.lacking = self.lacking.map(|lacking| lacking.max(2 * self.overflow.len()));
        self.cover(first, last)
    }

    #[cold]
    fn move_to(&mut self, first: u64, end: u64) -> Result<bool> {
        let old_len = self.masks.words().len() as u64;
        let most = self.most_cells;
        let empty = self.touched_len == 0 && self.swept.is_empty();
        let entries = (self.listings + self.touched_len) as u64;
        self.lacking = None;
        let mut low = first.min(self.origin);
        let mut high = end.max(self.origin + old_len);
        let mut kept = 0..old_len;
        let slides = old_len == 0 || high - low > most;
        // Sliding content costs the whole bitmap, which a few values do not pay for. They go to the overflow.
        if slides && !empty && entries + (self.swept.len() as u64) < old_len / 8 {
            return Ok(false);
        }
        if slides {
            let masks = if empty { &[] } else { self.masks.words() };
            let used = bitmap::trim(&Bitmap { origin: 0, masks, positions: None });
            kept = used.origin..used.origin + used.masks.len() as u64;
            (low, high) = match kept.is_empty() {
                true => (first, end),
                false => (first.min(self.origin + kept.start), end.max(self.origin + kept.end)),
            };
            if high - low > most {
                return Ok(false);
            }
        }
        let len = (high - low).max(if high - low > old_len { 2 * old_len } else { old_len }).max(16).min(most);
        if len > old_len.max(FREE_CELLS) && len / CELLS_PER_ENTRY > self.credit + entries {
            self.lacking = Some((len / CELLS_PER_ENTRY - self.credit) as usize);
            return Ok(false);
        }
        let origin = match () {
            // From the middle, each further slide has half the slack, so there are few.
            () if slides && !empty => low.saturating_sub((len - (high - low)) / 2).min(CELLS - len),
            () if first < self.origin => high.saturating_sub(len),
            () => low.min(CELLS - len),
        };
        if len != old_len || !empty {
            let mut masks = self.budget.allocate_zeroed(8 * len as usize)?;
            let mut touched = self.budget.allocate(8 * (len as usize / 2 + 1))?;
            let shift = self.origin.wrapping_sub(origin) as usize;
            let kept = if empty { 0..0 } else { kept.start as usize..kept.end as usize };
            let moved =
                if kept.is_empty() { 0..0 } else { kept.start.wrapping_add(shift)..kept.end.wrapping_add(shift) };
            masks.words_mut()[moved.clone()].copy_from_slice(&self.masks.words()[kept]);
            if slides {
                self.swept = moved;
                self.touched_len = 0;
            } else if !empty {
                let old = &positions(&mut self.touched)[..self.touched_len];
                positions(&mut touched).iter_mut().zip(old).for_each(|(new, old)| *new = old + shift as u32);
                self.swept = self.swept.start + shift..self.swept.end + shift;
            }
            self.masks = masks;
            self.touched = touched;
        }
        self.origin = origin;
        Ok(true)
    }

    /// Says which values are in the bitmap. The overflow is not looked at.
    #[inline]
    pub fn test_bits(&self, values: &[Word], found: &mut [bool]) {
        kernels::test_bits(self.masks.words(), self.origin, values, found);
    }

    /// Empties an accumulator that has no overflow.
    pub fn clear(&mut self) {
        let masks = self.masks.words_mut();
        positions(&mut self.touched)[..self.touched_len].iter().for_each(|&index| masks[index as usize] = 0);
        masks[std::mem::take(&mut self.swept)].fill(0);
        self.touched_len = 0;
        self.listings = 0;
    }

    /// Removes a whole set.
    pub fn subtract(&mut self, set: Set<'_>) {
        if !self.overflow.is_empty() {
            self.overflow.subtract(set);
        }
        let masks = self.masks.words_mut();
        let origin = self.origin;
        let touched = &positions(&mut self.touched)[..self.touched_len];
        // Looking up each of our cells in the set beats walking it when a look-up costs less than our share of it.
        let look_up = if matches!(set, Set::Bitmap(Bitmap { positions: None, .. })) { 8 } else { 24 };
        let walk = set.entries() <= look_up * (touched.len() + self.swept.len());
        let mut clear = |cell: u64, bits: u64| {
            if let Some(mask) = masks.get_mut(cell.wrapping_sub(origin) as usize) {
                *mask &= !bits;
            }
        };
        let ours = touched.iter().map(|&index| index as usize).chain(self.swept.clone());
        let ours = ours.map(|index| origin + index as u64);
        match set {
            Set::Array(array) if walk => array.iter().for_each(|value| clear(value / 64, 1 << (value % 64))),
            Set::Array(array) => ours.for_each(|cell| {
                let later = array.slice(set.index_from(cell)..array.len()).iter();
                later.take_while(|value| value / 64 == cell).for_each(|value| clear(cell, 1 << (value % 64)));
            }),
            Set::Bitmap(bitmap) if !walk => ours.for_each(|cell| clear(cell, bitmap.mask_of(cell))),
            Set::Bitmap(Bitmap { origin: theirs, masks: bits, positions: Some(positions) }) => {
                positions.iter().zip(bits).for_each(|(&position, &bits)| clear(theirs + u64::from(position), bits));
            }
            Set::Bitmap(bitmap) => {
                let inside = bitmap.slice(bitmap.index_from(origin)..bitmap.masks.len());
                let start = inside.origin.saturating_sub(origin).min(masks.len() as u64) as usize;
                kernels::subtract(&mut masks[start..], inside.masks);
            }
        }
    }

    /// Lends the content to `take` in ascending pieces that share no cell, and is empty afterwards.
    #[inline]
    pub fn drain(&mut self, mut take: impl FnMut(Set<'_>) -> Result<()>) -> Result<()> {
        if self.overflow.is_empty() {
            return self.drain_bitmap(&mut take);
        }
        let mut overflow = std::mem::replace(&mut self.overflow, OverflowCells::new(&self.budget));
        let outcome = overflow.drain(self.origin, &mut |take| self.drain_bitmap(take), &mut take);
        self.overflow = overflow;
        outcome
    }

    fn drain_bitmap(&mut self, take: &mut (impl FnMut(Set<'_>) -> Result<()> + ?Sized)) -> Result<()> {
        let masks = self.masks.words_mut();
        let touched = positions(&mut self.touched);
        let swept = std::mem::take(&mut self.swept);
        let mut len = std::mem::take(&mut self.touched_len);
        self.listings = 0;
        if len == 0 {
            let origins = (self.origin + swept.start as u64..).step_by(PIECE_CELLS);
            for (piece, origin) in masks[swept].chunks_mut(PIECE_CELLS).zip(origins) {
                let used = bitmap::trim(&Bitmap { origin, masks: piece, positions: None });
                let start = (used.origin - origin) as usize;
                let len = used.masks.len();
                take(Set::Bitmap(used))?;
                piece[start..start + len].fill(0);
            }
            return Ok(());
        }
        // A sort takes about 16 steps for each touched cell, and a summary one for every 64 cells of the bitmap.
        if swept.is_empty() && (len <= 8 || 16 * 64 * len < masks.len()) {
            touched[..len].sort_unstable();
        } else {
            self.summary.resize(masks.len().div_ceil(64), 0);
            let mut note = |index: usize| self.summary[index / 64] |= 1 << (index % 64);
            touched[..len].iter().for_each(|&index| note(index as usize));
            swept.for_each(note);
            len = list_bits(&mut self.summary, touched);
        }
        self.out.resize(len.min(PIECE_CELLS))?;
        for piece in touched[..len].chunks_mut(PIECE_CELLS) {
            let out = &mut self.out[..];
            let mut kept = 0;
            for next in 0..piece.len() {
                let index = piece[next];
                let mask = std::mem::take(&mut masks[index as usize]);
                piece[kept] = index;
                out[kept] = mask;
                kept += usize::from(mask != 0);
            }
            take(Set::Bitmap(Bitmap { origin: self.origin, masks: &out[..kept], positions: Some(&piece[..kept]) }))?;
        }
        Ok(())
    }
}

#[inline]
fn positions(buffer: &mut Buffer) -> &mut [u32] {
    bytemuck::cast_slice_mut(buffer.words_mut())
}

/// Clears the bits and lists their indexes, ascending.
fn list_bits(bits: &mut [u64], out: &mut [u32]) -> usize {
    let mut len = 0;
    for (index, word) in bits.iter_mut().enumerate() {
        while *word != 0 {
            out[len] = index as u32 * 64 + word.trailing_zeros();
            len += 1;
            *word &= *word - 1;
        }
    }
    len
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::Arc;

    use draupnir_cursors::word::scramble;

    use super::*;
    use crate::{BudgetOptions, TempDisk};

    #[test]
    fn a_wide_bitmap_is_made_only_once_there_are_values_to_pay_for_it() {
        for (count, has_bitmap) in [(1_000, false), (200_000, true)] {
            let disk = Arc::new(TempDisk::new(std::env::temp_dir()));
            let budget = Budget::new(BudgetOptions { limit: 256 << 20, disk, spill_everything: false });
            let mut accumulator = SparseAccumulator::new(&budget, 32 << 20);
            let mut model = BTreeSet::new();
            for value in (0..count).map(|index| scramble(index % (count - 99)) % (1 << 26)) {
                assert_eq!(accumulator.insert(value).unwrap(), model.insert(value));
            }
            assert_eq!(
                (accumulator.overflow.is_empty(), accumulator.masks.words().len() >= 1 << 20),
                (has_bitmap, has_bitmap)
            );
            let mut drained = Vec::new();
            let take = |set: Set| {
                set.for_each(|value| drained.push(value));
                Ok(())
            };
            accumulator.drain(take).unwrap();
            assert!(drained.iter().eq(&model));
        }
    }
}
