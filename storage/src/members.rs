//! The first column of some blocks as one plain bitmap, in which a test is a single look.
//!
//! If each of its words has just one row of two columns, the rank of its bit is the place of the second column in an array.

use std::ops::RangeInclusive;

use draupnir_cursors::{BATCH, Batch, Consumer, Packed, Result, Word};

use crate::block::Block;
use crate::kernels::{self, vectorised};
use crate::{Budget, Buffer, Workspace};

/// A word for each cell from the least value to the greatest.
pub struct MemberBitmap {
    /// The cell of the first of the masks.
    origin: u64,
    masks: Buffer,
    pub values: Option<RankedValues>,
}

/// The second column of each row, by the rank of the first.
pub struct RankedValues {
    /// For each cell, the bits in those before it.
    ranks: Buffer,
    packed: Buffer,
    len: usize,
    base: Word,
    width: usize,
}

/// Whether a first column that spans some cells may get a bitmap. With `block_bytes` the bitmap has the second column too.
pub fn has_room_for_members(workspace: &Workspace, cells: u64, block_bytes: Option<u64>) -> bool {
    MemberBitmap::words(cells, block_bytes) < workspace.most_member_cells()
}

impl MemberBitmap {
    /// The most words that a bitmap of some cells takes. With `block_bytes` it has the second column of blocks of that size too.
    pub fn words(cells: u64, block_bytes: Option<u64>) -> u64 {
        block_bytes.map_or(cells, |bytes| 2 * cells + bytes / 8)
    }

    /// The bitmap of blocks whose first columns lie in `leads`.
    pub fn new(budget: &Budget, blocks: &[&Block], leads: RangeInclusive<Word>) -> Result<Self> {
        let origin = leads.start() / 64;
        let mut buffer = budget.allocate_zeroed(size_of::<u64>() * (leads.end() / 64 - origin + 1) as usize)?;
        let masks = buffer.words_mut();
        for block in blocks {
            let Some(lead) = block.keys.first() else {
                block.try_pieces(0..block.groups, |set| {
                    (0..set.entries()).for_each(|index| masks[(set.cell(index) - origin) as usize] |= set.mask(index));
                    Result::Ok(())
                })?;
                continue;
            };
            lead.iter().for_each(|word| masks[(word / 64 - origin) as usize] |= 1 << (word % 64));
        }
        Ok(Self { origin, masks: buffer, values: None })
    }

    /// Adds the second column of its blocks, which ascend and have two, unless some first column has several rows.
    pub fn with_values(mut self, budget: &Budget, blocks: &[&Block]) -> Result<Self> {
        let (len, _) = kernels::count_bits(self.masks.words());
        if !blocks.iter().all(|block| block.is_flat()) || len != blocks.iter().map(|block| block.groups).sum() {
            return Ok(self);
        }
        let mut ranks = budget.allocate(self.masks.len())?;
        let mut before = 0;
        for (rank, mask) in ranks.words_mut().iter_mut().zip(self.masks.words()) {
            *rank = before;
            before += u64::from(mask.count_ones());
        }
        let (mut base, mut greatest) = (Word::MAX, 0);
        for_each_batch(blocks, |values| {
            let ends = kernels::bounds(values);
            (base, greatest) = (base.min(ends.0), greatest.max(ends.1));
        });
        let width = Packed::width_for(greatest - base);
        let mut packed = budget.allocate(len * width + Packed::PADDING)?;
        let mut written = 0;
        for_each_batch(blocks, |values| {
            Packed::write(values, base, width, &mut packed[written * width..]);
            written += values.len();
        });
        self.values = Some(RankedValues { ranks, packed, len, base, width });
        Ok(self)
    }

    /// Says which values are in the bitmap.
    pub fn test(&self, values: &[Word], found: &mut [bool]) {
        kernels::test_bits(self.masks.words(), self.origin, values, found);
    }

    /// Gives the second column of the row of each key that has one, as a seek does.
    pub fn seek(&self, values: &RankedValues, keys: &[Word], batch: &mut Batch, consume: &mut Consumer) -> Result<()> {
        let packed = Packed::new(&values.packed, values.len, values.base, values.width);
        for (keys, first) in keys.chunks(Batch::CAPACITY).zip((0..).step_by(Batch::CAPACITY)) {
            let (probes, found) = (&mut batch.probes[..], &mut batch.columns[0][..]);
            let len = rank(self.masks.words(), values.ranks.words(), self.origin, keys, probes, found);
            found[..len].iter().for_each(|&rank| packed.prefetch(rank as usize));
            found[..len].iter_mut().for_each(|rank| *rank = packed.get(*rank as usize));
            probes[..len].iter_mut().for_each(|probe| *probe += first);
            batch.len = len;
            if len > 0 {
                consume(batch)?;
            }
        }
        batch.len = 0;
        Ok(())
    }
}

/// Lends the last column of flat blocks.
fn for_each_batch(blocks: &[&Block], mut take: impl FnMut(&[Word])) {
    let mut words = [0; BATCH];
    for block in blocks {
        for start in (0..block.groups).step_by(BATCH) {
            let words = &mut words[..BATCH.min(block.groups - start)];
            kernels::unpack(&block.tail, start, words);
            take(words);
        }
    }
}

vectorised! {
    /// Lists the place and the rank of each key that has its bit in `masks`, and counts those.
    fn rank(masks: &[u64], ranks: &[u64], origin: u64, keys: &[Word], places: &mut [u32], found: &mut [Word]) -> usize {
        let Some(last) = masks.len().checked_sub(1) else { return 0 };
        let mut count = 0;
        for (keys, first) in keys.chunks(64).zip((0..).step_by(64)) {
            // No store waits for a mask, so the loads overlap.
            let mut hits = keys.iter().enumerate().fold(0u64, |hits, (at, key)| {
                let cell = (key / 64).wrapping_sub(origin) as usize;
                hits | (u64::from(cell <= last) & masks[cell.min(last)] >> (key % 64)) << at
            });
            while hits != 0 {
                let at = hits.trailing_zeros();
                let (key, cell) = (keys[at as usize], (keys[at as usize] / 64 - origin) as usize);
                places[count] = first + at;
                found[count] = ranks[cell] + u64::from((masks[cell] & !(u64::MAX << (key % 64))).count_ones());
                count += 1;
                hits &= hits - 1;
            }
        }
        count
    }
}
