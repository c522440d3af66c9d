//! The rows of a memtable in the order of their arrival, and the hash indexes that its cursors have asked for.
//!
//! Rows are only appended, so each version is a range of their numbers.

use std::ops::Range;
use std::sync::OnceLock;

use draupnir_cursors::{Result, Version, Word};

use super::key_table::{GROUP, KeyTable, Rows};
use crate::Budget;
use crate::words::Words;

pub struct RowTable {
    budget: Budget,
    arity: usize,
    words: Words,
    len: usize,
    /// The rows from before the last commit.
    old_len: usize,
    /// By all columns.
    whole: KeyTable,
    /// The first of a list. Its searches are by prefixes of one order, so there are seldom more than two.
    indexes: OnceLock<Box<HashIndex>>,
}

/// Chains the rows of each key, from the newest to the oldest. Of rows that agree up to `depth`, it has only the oldest.
pub struct HashIndex {
    key_len: usize,
    depth: usize,
    /// The newest row of each chain.
    heads: KeyTable,
    /// By the columns up to `depth`, if those are neither the key nor all columns.
    prefixes: Option<KeyTable>,
    /// For each row in a chain, the length of the chain from it on, above the next row. For any other it is zero.
    links: Words,
    next: OnceLock<Box<HashIndex>>,
}

impl RowTable {
    pub fn new(budget: &Budget, arity: usize) -> Self {
        Self {
            budget: budget.clone(),
            arity,
            words: Words::new(budget),
            len: 0,
            old_len: 0,
            whole: KeyTable::new(arity),
            indexes: OnceLock::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn range(&self, version: Version) -> Range<usize> {
        match version {
            Version::Old => 0..self.old_len,
            Version::New => self.old_len..self.len,
            Version::All => 0..self.len,
        }
    }

    #[inline(always)]
    pub fn rows(&self) -> Rows<'_> {
        Rows { words: &self.words, arity: self.arity }
    }

    pub fn row(&self, row: usize) -> &[Word] {
        self.rows().get(row)
    }

    pub fn words(&self, rows: Range<usize>) -> &[Word] {
        &self.words[rows.start * self.arity..rows.end * self.arity]
    }

    /// The number of a row. The table is not empty.
    #[inline(always)]
    pub fn find(&self, row: impl Iterator<Item = Word> + Clone) -> Option<usize> {
        self.whole.find(self.rows(), row).row
    }

    /// Makes those of some rows that it lacks the new ones.
    pub fn commit(&mut self, candidates: &[Word]) -> Result<()> {
        self.old_len = self.len;
        for group in candidates.chunks(GROUP * self.arity) {
            let hashes = self.whole.prepare(&self.budget, Rows { words: &self.words, arity: self.arity }, group)?;
            self.words.resize(self.len * self.arity + group.len())?;
            let words = &mut self.words[..];
            for (row, hash) in group.chunks_exact(self.arity).zip(hashes) {
                let slot = self.whole.entry(Rows { words, arity: self.arity }, hash, row);
                if slot.row.is_none() {
                    words[self.len * self.arity..][..row.len()].copy_from_slice(row);
                    self.whole.fill(slot, self.len);
                    self.len += 1;
                }
            }
        }
        let rows = Rows { words: &self.words, arity: self.arity };
        let mut place = &mut self.indexes;
        while let Some(index) = place.get_mut() {
            index.extend(&self.budget, rows, self.len)?;
            place = &mut index.next;
        }
        Ok(())
    }

    /// The index for a key and a depth, which is made now if need be.
    #[inline]
    pub fn index(&self, key_len: usize, depth: usize) -> Result<&HashIndex> {
        let mut place = &self.indexes;
        loop {
            let index = match place.get() {
                Some(index) => index,
                None => self.build_index(key_len, depth).map(|built| place.get_or_init(|| built))?,
            };
            if (index.key_len, index.depth) == (key_len, depth) {
                return Ok(index);
            }
            place = &index.next;
        }
    }

    #[cold]
    fn build_index(&self, key_len: usize, depth: usize) -> Result<Box<HashIndex>> {
        let prefixes = (key_len < depth && depth < self.arity).then(|| KeyTable::new(depth));
        let links = Words::new(&self.budget);
        let heads = KeyTable::new(key_len);
        let mut index = Box::new(HashIndex { key_len, depth, heads, prefixes, links, next: OnceLock::new() });
        index.extend(&self.budget, self.rows(), self.len).map(|()| index)
    }
}

impl HashIndex {
    /// Takes in the rows up to `len`.
    fn extend(&mut self, budget: &Budget, rows: Rows, len: usize) -> Result<()> {
        while self.links.len() < len {
            let start = self.links.len();
            let numbers = start..len.min(start + GROUP);
            let group = &rows.words[start * rows.arity..numbers.end * rows.arity];
            let hashes = self.heads.prepare(budget, rows, group)?;
            let prefix_hashes = self.prefixes.as_mut().map(|it| it.prepare(budget, rows, group)).transpose()?;
            self.links.append(numbers.len())?.fill(0);
            for (at, number) in numbers.enumerate() {
                let row = rows.get(number);
                if let (Some(prefixes), Some(hashes)) = (&mut self.prefixes, &prefix_hashes) {
                    let slot = prefixes.entry(rows, hashes[at], row);
                    if slot.row.is_some() {
                        continue;
                    }
                    prefixes.fill(slot, number);
                }
                let slot = self.heads.entry(rows, hashes[at], row);
                self.links[number] = match slot.row {
                    Some(_) if self.key_len == self.depth => continue,
                    Some(next) => (self.length(next) as u64 + 1) << 32 | next as u64,
                    None => 1 << 32,
                };
                self.heads.fill(slot, number);
            }
        }
        Ok(())
    }

    /// The rows in the chain from one on, which is none if that is in no chain.
    #[inline(always)]
    pub fn length(&self, row: usize) -> usize {
        (self.links[row] >> 32) as usize
    }

    /// The rows of a key in a range, from the newest. The table is not empty.
    #[inline(always)]
    pub fn chain(
        &self,
        rows: Rows,
        key: impl Iterator<Item = Word> + Clone,
        range: Range<usize>,
    ) -> impl Iterator<Item = usize> {
        let links = &self.links[..];
        let next = |&row: &usize| (links[row] >> 32 > 1).then_some(links[row] as u32 as usize);
        let mut first = self.heads.find(rows, key).row;
        while let Some(later) = first.filter(|&row| row >= range.end) {
            first = next(&later);
        }
        std::iter::successors(first, next).take_while(move |&row| row >= range.start)
    }
}
