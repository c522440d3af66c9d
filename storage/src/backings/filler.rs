//! Unpacks the rows of blocks into batches.

use std::ops::Range;

use draupnir_cursors::{BATCH, Batch, Consumer, Morsel, Result, Set, Word};

use crate::block::Block;
use crate::kernels::{self, vectorised};
use crate::words;

/// The resolution at which morsels divide a block.
const WHOLE_BLOCK: usize = 1 << 16;

/// The blocks that a morsel reaches out of `count`, each with the part of it that is the morsel's.
pub fn blocks_of(morsel: Morsel, count: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    let share = morsel.share(count * WHOLE_BLOCK);
    (share.start / WHOLE_BLOCK..share.end.div_ceil(WHOLE_BLOCK)).map(move |block| {
        let start = block * WHOLE_BLOCK;
        (block, share.start.saturating_sub(start)..(share.end - start).min(WHOLE_BLOCK))
    })
}

/// Fills a batch with some columns of rows, and hands it on whenever it is full.
pub struct Filler<'a, 'c> {
    batch: &'a mut Batch,
    consume: &'a mut Consumer<'c>,
    columns: Range<usize>,
}

impl<'a, 'c> Filler<'a, 'c> {
    pub fn new(batch: &'a mut Batch, consume: &'a mut Consumer<'c>, columns: Range<usize>) -> Self {
        batch.len = 0;
        Self { batch, consume, columns }
    }

    /// Adds a part of a block, as [`blocks_of`] gives it. In a sorted block, parts meet between first columns if they can.
    pub fn part(&mut self, block: &Block, part: Range<usize>, sorted: bool) -> Result<()> {
        let scaled = |len: usize| part.start * len / WHOLE_BLOCK..part.end * len / WHOLE_BLOCK;
        // With so few groups, sharing them out whole would leave workers idle.
        if block.groups < 8 && self.columns.end > block.keys.len() {
            return (0..block.groups).try_for_each(|group| {
                let set = block.set(group);
                self.set(block, group, set.slice(scaled(set.entries())), 0)
            });
        }
        let groups = scaled(block.groups);
        let boundary = |group: usize| match block.keys.first() {
            Some(lead) if sorted && group < block.groups => {
                let start = block.find_lead(lead.get(group)).start;
                if group - start <= block.groups / 16 { start } else { group }
            }
            _ => group,
        };
        self.groups(block, boundary(groups.start)..boundary(groups.end), 0)
    }

    /// Adds the rows of some groups that a probe found.
    pub fn groups(&mut self, block: &Block, mut groups: Range<usize>, probe: usize) -> Result<()> {
        if self.columns.end > block.keys.len() {
            return groups.try_for_each(|group| self.set(block, group, block.set(group), probe));
        }
        if self.columns.is_empty() {
            groups.end = groups.end.min(groups.start + 1);
        }
        while !groups.is_empty() {
            let start = self.batch.len;
            let mut len = groups.len().min(BATCH - start);
            for (column, packed) in self.batch.columns.iter_mut().zip(&block.keys[self.columns.clone()]) {
                packed.unpack(groups.start, &mut column[start..start + len]);
            }
            groups.start += len;
            if self.columns.end < block.keys.len() && len > 1 {
                len = self.drop_repeats(start..start + len);
            }
            self.added(len, probe)?;
        }
        Ok(())
    }

    /// Adds a row of no columns.
    pub fn probe(&mut self, probe: usize) -> Result<()> {
        self.added(1, probe)
    }

    /// Drops the rows that equal the one before them, and counts the others.
    fn drop_repeats(&mut self, rows: Range<usize>) -> usize {
        let columns = &mut self.batch.columns[..self.columns.len()];
        let opens = &mut [false; BATCH][..rows.len()];
        let slices: draupnir_cursors::Columns = columns.iter().map(|column| &column[rows.clone()]).collect();
        kernels::mark_changes(&slices, opens);
        drop(slices);
        columns.iter_mut().fold(0, |_, column| words::retain(&mut column[rows.clone()], opens, true))
    }

    /// Adds a row for each value of `set`, which is all or part of that of `group`.
    pub fn set(&mut self, block: &Block, group: usize, mut set: Set<'_>, probe: usize) -> Result<()> {
        while set.entries() > 0 {
            let start = self.batch.len;
            let len = take(&mut set, &mut self.batch.columns[self.columns.len() - 1][start..]);
            for (column, packed) in self.batch.columns.iter_mut().zip(&block.keys[self.columns.start..]) {
                column[start..start + len].fill(packed.get(group));
            }
            self.added(len, probe)?;
        }
        Ok(())
    }

    /// Adds the last column of what each probe found. It is the only column wanted.
    #[inline]
    pub fn tails(&mut self, hits: &[Hit]) -> Result<()> {
        let mut rest = hits;
        while !rest.is_empty() {
            let (values, probes) = (&mut self.batch.columns[0][..], &mut self.batch.probes[..]);
            let mut len = self.batch.len;
            while let [hit, later @ ..] = rest
                && let Some(array) = hit.block.array_of(hit.groups())
                && len + array.len() <= BATCH
            {
                for offset in (0..array.len()).step_by(4) {
                    values[len + offset..][..4].copy_from_slice(&hit.block.tail.four(array.start + offset));
                    probes[len + offset..][..4].fill(hit.probe);
                }
                len += array.len();
                rest = later;
            }
            self.batch.len = len;
            self.added(0, 0)?;
            if let [hit, later @ ..] = rest {
                self.groups(hit.block, hit.groups(), hit.probe as usize)?;
                rest = later;
            }
        }
        Ok(())
    }

    #[inline]
    fn added(&mut self, len: usize, probe: usize) -> Result<()> {
        self.batch.probes[self.batch.len..][..len].fill(probe as u32);
        self.batch.len += len;
        if self.batch.len >= BATCH { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        if self.batch.len > 0 {
            (self.consume)(self.batch)?;
            self.batch.len = 0;
        }
        Ok(())
    }
}

vectorised! {
    fn take(set: &mut Set<'_>, out: &mut [Word]) -> usize {
        set.take(out)
    }
}

/// The groups of one block that a probe found.
#[derive(Clone, Copy)]
pub struct Hit<'a> {
    pub block: &'a Block<'a>,
    pub probe: u32,
    pub start: u16,
    pub end: u16,
}

impl Hit<'_> {
    #[inline]
    pub fn groups(&self) -> Range<usize> {
        self.start.into()..self.end.into()
    }
}
