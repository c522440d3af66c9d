//! Unpacks the rows of blocks into batches.

use std::ops::Range;

use draupnir_cursors::{BATCH, Batch, Consumer, Morsel, Result, Set, Word};

use super::search::Hit;
use crate::block::Block;
use crate::kernels::{self, vectorised};
use crate::words;

/// The resolution at which morsels divide a block.
const WHOLE_BLOCK: usize = 1 << 16;

/// Fewer rows do not fill the vectors of one turn of an unrolled loop.
const LEAST_VECTORISED: usize = 16;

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

    /// Adds a part of a block, as [`blocks_of`] gives it. In a sorted block, parts meet between first columns if they
    /// can.
    pub fn part(&mut self, block: &Block, part: Range<usize>, sorted: bool) -> Result<()> {
        let scaled = |len: usize| part.start * len / WHOLE_BLOCK..part.end * len / WHOLE_BLOCK;
        // With so few groups, sharing them out whole would leave workers idle.
        if block.groups < 8 && self.columns.end > block.keys.len() {
            let mut before = 0;
            let entries = scaled((0..block.groups).map(|group| block.set(group).entries()).sum());
            return (0..block.groups).try_for_each(|group| {
                let set = block.set(group);
                let inside = |entry: usize| entry.saturating_sub(before).min(set.entries());
                let part = set.slice(inside(entries.start)..inside(entries.end));
                before += set.entries();
                self.set(block, group, part, 0)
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
                let out = &mut column[start..start + len];
                if len < LEAST_VECTORISED {
                    packed.unpack(groups.start, out)
                } else {
                    kernels::unpack(packed, groups.start, out)
                }
            }
            groups.start += len;
            if self.columns.end < block.keys.len() && len > 1 {
                len = self.drop_repeats(start..start + len);
            }
            self.added(len, probe)?;
        }
        Ok(())
    }

    /// Adds a row, if one column is wanted.
    pub fn word(&mut self, word: Word, probe: usize) -> Result<()> {
        self.batch.columns[0][self.batch.len] = word;
        self.added(1, probe)
    }

    /// Drops the rows that equal the one before them, and counts the others.
    fn drop_repeats(&mut self, rows: Range<usize>) -> usize {
        let columns = &mut self.batch.columns[..self.columns.len()];
        if !kernels::has_repeat(&columns[0][rows.clone()]) {
            return rows.len();
        }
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

    /// Adds the rows that some probes found.
    pub fn hits(&mut self, mut hits: &[Hit]) -> Result<()> {
        while !hits.is_empty() {
            hits = &hits[self.short_hits(hits)..];
            self.added(0, 0)?;
            if let Some(hit) = hits.split_off_first() {
                self.groups(hit.block, hit.groups(), hit.probe as usize)?;
            }
        }
        Ok(())
    }

    /// Adds and counts the first hits, as long as their rows lie side by side in arrays and fit the batch.
    fn short_hits(&mut self, hits: &[Hit]) -> usize {
        match self.columns.len() {
            0 => self.short_hits_of::<0>(hits),
            1 => self.short_hits_of::<1>(hits),
            2 => self.short_hits_of::<2>(hits),
            3 => self.short_hits_of::<3>(hits),
            _ => 0,
        }
    }

    fn short_hits_of<const N: usize>(&mut self, hits: &[Hit]) -> usize {
        let first = self.columns.start;
        let mut len = self.batch.len;
        let mut added = 0;
        let mut columns = self.batch.columns.iter_mut();
        let probes = &mut self.batch.probes[..Batch::CAPACITY];
        let columns: [&mut [Word]; N] =
            std::array::from_fn(|_| columns.next().map_or(&mut [][..], |column| &mut column[..]));
        for hit in hits {
            let block = hit.block;
            let groups = hit.groups();
            let (arrays, rows) = match block.keys.get(first..first + N) {
                _ if N == 0 => (&[][..], 0..1),
                Some(arrays) if first + N == block.keys.len() || groups.len() == 1 => (arrays, groups),
                None if let (1, Some(rows)) = (N, block.array_of(groups)) => (std::slice::from_ref(&block.tail), rows),
                _ => break,
            };
            let mut from = rows.start;
            let end = len + (rows.end - rows.start);
            if end > BATCH {
                break;
            }
            loop {
                for column in 0..N {
                    columns[column][len..len + 4].copy_from_slice(&arrays[column].four(from));
                }
                probes[len..len + 4].fill(hit.probe);
                from += 4;
                len += 4;
                if len >= end {
                    break;
                }
            }
            len = end;
            added += 1;
        }
        self.batch.len = len;
        added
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
