//! Draws rows at random from blocks, for the planner's estimates. It reads only the blocks that it draws from.

use std::ops::Range;

use draupnir_cursors::{Result, Set, Word, word};

use crate::block::{Block, Pinned};
use crate::memory::{Described, PageList, Pin};
use crate::words::RowBuffer;

/// The ascending places of about `size` out of `total` rows.
pub fn picks(total: u64, size: usize) -> Vec<u64> {
    let mut picks: Vec<u64> = match total <= size as u64 {
        true => (0..total).collect(),
        false => (1..=size as u64).map(|draw| (word::scramble(draw) >> 8) % total).collect(),
    };
    picks.sort_unstable();
    picks.dedup();
    picks
}

/// Draws from the rows that pass it, one after the other.
pub struct Sampler {
    arity: usize,
    picks: Vec<u64>,
    /// The rows that have passed, and the picks among them.
    passed: u64,
    picked: usize,
    pub sample: Vec<Word>,
}

impl Sampler {
    /// A sampler for about `size` out of `total` rows.
    pub fn new(arity: usize, total: u64, size: usize) -> Self {
        let picks = picks(total, size);
        Self { arity, sample: Vec::with_capacity(picks.len() * arity), picks, passed: 0, picked: 0 }
    }

    pub fn pass_rows(&mut self, rows: &RowBuffer) {
        let (picks, sample) = self.pass(rows.len());
        picks.for_each(|row| sample.extend(rows.row(row)));
    }

    pub fn pass_block(&mut self, rows: usize, pin: impl FnOnce() -> Result<Pin>) -> Result<()> {
        let arity = self.arity;
        let (picks, sample) = self.pass(rows);
        if picks.len() > 0 {
            copy_rows(Pinned::new(pin()?, arity).block(), picks, sample);
        }
        Ok(())
    }

    /// Passes some blocks of a list. The first word that describes each is the number of its rows.
    pub fn pass_list(&mut self, list: &PageList<impl Described>, mut blocks: Range<usize>) -> Result<()> {
        let mut reader = list.reader();
        blocks.try_for_each(|at| self.pass_block(reader.describe(at, |words| words[0] as usize)?, || reader.pin(at)))
    }

    /// The places of the picks among the next `rows`, and where they go.
    fn pass(&mut self, rows: usize) -> (impl ExactSizeIterator<Item = usize>, &mut Vec<Word>) {
        let start = self.passed;
        self.passed += rows as u64;
        let later = &self.picks[self.picked..];
        let own = &later[..later.partition_point(|&pick| pick < self.passed)];
        self.picked += own.len();
        (own.iter().map(move |pick| (pick - start) as usize), &mut self.sample)
    }
}

fn copy_rows(block: &Block, rows: impl Iterator<Item = usize>, sample: &mut Vec<Word>) {
    if block.is_flat() {
        return rows.for_each(|row| sample.extend(block.key(row)));
    }
    let mut group = 0;
    let mut before = 0;
    let mut values = RankedValues::new(block.set(0));
    for row in rows {
        let value = loop {
            match values.nth(row - before) {
                Ok(value) => break value,
                Err(count) => (group, before) = (group + 1, before + count),
            }
            values = RankedValues::new(block.set(group));
        };
        sample.extend(block.key(group).chain([value]));
    }
}

/// Finds the values of a set by their ranks, which must ascend.
struct RankedValues<'a> {
    set: Set<'a>,
    /// The masks of a bitmap that have been passed, and their values.
    masks: usize,
    passed: usize,
}

impl<'a> RankedValues<'a> {
    fn new(set: Set<'a>) -> Self {
        Self { set, masks: 0, passed: 0 }
    }

    /// The value of a rank, or else the number of all values.
    fn nth(&mut self, rank: usize) -> std::result::Result<Word, usize> {
        match self.set {
            Set::Array(array) => (rank < array.len()).then(|| array.get(rank)).ok_or(array.len()),
            Set::Bitmap(bitmap) => loop {
                let mask = *bitmap.masks.get(self.masks).ok_or(self.passed)?;
                let count = mask.count_ones() as usize;
                if rank < self.passed + count {
                    let mask = (self.passed..rank).fold(mask, |mask, _| mask & (mask - 1));
                    return Ok(bitmap.cell(self.masks) * 64 + u64::from(mask.trailing_zeros()));
                }
                self.masks += 1;
                self.passed += count;
            },
        }
    }
}
