//! The cells that fall outside an accumulator's bitmap: a hash table from each cell to its mask.

use draupnir_cursors::{Bitmap, Result, Set, Word, word};

use crate::Budget;
use crate::words::Words;

/// The cells of one piece of the content, which bounds the values that a piece is unpacked to.
const PIECE_CELLS: usize = 512;

/// One more than a cell, so that zero is an empty slot, and its mask.
type Slot = [Word; 2];

type Taker<'a> = dyn FnMut(Set<'_>) -> Result<()> + 'a;

/// Open addressing, at most half full.
pub struct OverflowCells {
    slots: Words,
    /// The slots in use.
    used: Words,
    sorted: Words,
    out: Words,
}

impl OverflowCells {
    /// Up to four slots, its place in `used` and its copy in `sorted`.
    pub const BYTES_PER_CELL: usize = 88;

    pub fn new(budget: &Budget) -> Self {
        Self {
            slots: Words::new(budget),
            used: Words::new(budget),
            sorted: Words::new(budget),
            out: Words::new(budget),
        }
    }

    pub fn len(&self) -> usize {
        self.used.len()
    }

    /// The number of values.
    pub fn values(&self) -> usize {
        self.used.iter().map(|&at| self.slots[2 * at as usize + 1].count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.used.is_empty()
    }

    /// Adds some bits of a cell, and says whether any is new.
    #[inline]
    pub fn insert(&mut self, cell: u64, bits: u64) -> Result<bool> {
        if 4 * self.used.len() >= self.slots.len() {
            self.grow()?;
        }
        let slots = self.slots.as_chunks_mut().0;
        let at = find(slots, cell);
        let [key, mask] = slots[at];
        slots[at] = [cell + 1, mask | bits];
        if key == 0 {
            self.used.push(at as Word)?;
        }
        Ok(bits & !mask != 0)
    }

    #[cold]
    fn grow(&mut self) -> Result<()> {
        self.take_all()?;
        let len = (2 * self.slots.len()).max(128);
        self.slots.clear();
        self.slots.append(len)?.fill(0);
        let slots = self.slots.as_chunks_mut().0;
        for (&slot, used) in self.sorted.as_chunks::<2>().0.iter().zip(self.used.iter_mut()) {
            *used = find(slots, slot[0] - 1) as Word;
            slots[*used as usize] = slot;
        }
        Ok(())
    }

    /// Moves the content of the slots in use to `sorted`, in the order of `used`.
    fn take_all(&mut self) -> Result<()> {
        self.sorted.resize(2 * self.used.len())?;
        let slots = self.slots.as_chunks_mut::<2>().0;
        for (copy, &at) in self.sorted.as_chunks_mut().0.iter_mut().zip(self.used.iter()) {
            *copy = std::mem::take(&mut slots[at as usize]);
        }
        Ok(())
    }

    /// Removes a set.
    pub fn subtract(&mut self, set: Set<'_>) {
        let slots = self.slots.as_chunks_mut::<2>().0;
        if set.entries() <= 8 * self.used.len() {
            return (0..set.entries()).for_each(|index| slots[find(slots, set.cell(index))][1] &= !set.mask(index));
        }
        for &at in self.used.iter() {
            let [key, mask] = &mut slots[at as usize];
            let inside = (set.index_from(*key - 1)..set.entries()).take_while(|&index| set.cell(index) == *key - 1);
            inside.for_each(|index| *mask &= !set.mask(index));
        }
    }

    /// Lends the content in ascending pieces, and calls `middle` between the cells below `origin` and the others. It is
    /// empty afterwards.
    pub fn drain(
        &mut self,
        origin: u64,
        middle: &mut dyn FnMut(&mut Taker) -> Result<()>,
        take: &mut Taker,
    ) -> Result<()> {
        self.take_all()?;
        self.used.clear();
        let cells = self.sorted.as_chunks_mut::<2>().0;
        cells.sort_unstable_by_key(|slot| slot[0]);
        let (below, above) = cells.split_at(cells.partition_point(|slot| slot[0] <= origin));
        below.chunks(PIECE_CELLS).try_for_each(|piece| lend(piece, &mut self.out, take))?;
        middle(take)?;
        above.chunks(PIECE_CELLS).try_for_each(|piece| lend(piece, &mut self.out, take))
    }
}

/// Lends ascending slots as a bitmap if their cells are near enough, and else as an array.
fn lend(piece: &[Slot], out: &mut Words, take: &mut Taker) -> Result<()> {
    out.clear();
    let first = piece[0][0];
    if piece[piece.len() - 1][0] - first <= u32::MAX.into() {
        let mut positions = [0; PIECE_CELLS];
        for ((mask, position), slot) in out.append(piece.len())?.iter_mut().zip(&mut positions).zip(piece) {
            *mask = slot[1];
            *position = (slot[0] - first) as u32;
        }
        return take(Set::Bitmap(Bitmap { origin: first - 1, masks: out, positions: Some(&positions[..piece.len()]) }));
    }
    for &[key, mut mask] in piece {
        while mask != 0 {
            out.push((key - 1) * 64 + u64::from(mask.trailing_zeros()))?;
            mask &= mask - 1;
        }
    }
    take(Set::of_words(out))
}

/// The slot of a cell, or the empty one where it belongs.
#[inline]
fn find(slots: &[Slot], cell: u64) -> usize {
    let mut at = (word::scramble(cell) >> (u64::BITS - slots.len().trailing_zeros())) as usize;
    while (slots[at][0] != cell + 1) & (slots[at][0] != 0) {
        at = (at + 1) & (slots.len() - 1);
    }
    at
}
