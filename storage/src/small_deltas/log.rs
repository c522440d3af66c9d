//! The rows of a [`DeltaTable`](super::DeltaTable) in the order of their arrival, with their indexes.
//!
//! The old rows come first, then the delta, and then the *pending* rows, which no cursor sees before the next commit. Only
//! a pending row ever changes. So a better value of an older key is a new row, and a round is undone by moving the delta back.

use std::ops::Range;

use draupnir_cursors::{Error, Merge, Result, Word};

use super::Quota;
use super::chains::{self, Chains};
use crate::Budget;
use crate::words::Words;

/// What a table keeps of the rows of one key.
#[derive(Clone, Copy)]
pub enum Keep {
    /// Their fold.
    Merged(Merge),
    /// The least of those that come in the first round that has any, as a choice does.
    First {
        /// The leading columns that are the key.
        key_len: usize,
        /// Whether the order of the words is that of the values. If not, rivals in one round stop the loop.
        by_words: bool,
    },
}

pub(super) struct Log {
    pub arity: usize,
    pub keep: Keep,
    /// The rows, one after the other.
    pub words: Words,
    pub len: usize,
    pub delta: Range<usize>,
    /// The first is by the key, and has the pending rows too.
    pub indexes: Vec<Chains>,
    /// How often its rows have been removed.
    pub clearings: usize,
    /// The most rows that it has had, which the quota has paid for.
    paid: usize,
}

impl Log {
    pub fn new(budget: &Budget, arity: usize, keep: Keep) -> Result<Self> {
        let key_len = match keep {
            Keep::Merged(merge) => merge.key_len(arity),
            Keep::First { key_len, .. } => key_len,
        };
        let indexes = vec![Chains::new(budget, arity, (0..key_len).collect())?];
        Ok(Self { arity, keep, words: Words::new(budget), len: 0, delta: 0..0, indexes, clearings: 0, paid: 0 })
    }

    pub fn add_index(&mut self, budget: &Budget, quota: &Quota, columns: &[usize]) -> Result<()> {
        quota.spend_bytes(chains::ROW_BYTES * self.paid)?;
        let mut index = Chains::new(budget, self.arity, columns.to_vec())?;
        index.catch_up(&self.words, self.delta.end)?;
        self.indexes.push(index);
        Ok(())
    }

    pub fn key_len(&self) -> usize {
        self.indexes[0].columns.len()
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[Word] {
        &self.words[row * self.arity..][..self.arity]
    }

    /// Takes a row, which gives the word of each column, if it adds to those that are there.
    #[inline(always)]
    pub fn offer(&mut self, quota: &Quota, word: impl Fn(usize) -> Word) -> Result<()> {
        let place = self.indexes[0].find(&self.words, &word);
        if let Some(row) = place.newest {
            let is_pending = row >= self.delta.end;
            let held = &mut self.words[row * self.arity..][..self.arity];
            match self.keep {
                Keep::Merged(Merge::Distinct) => return Ok(()),
                Keep::Merged(merge) => {
                    let last = self.arity - 1;
                    let folded = merge.combine(held[last], word(last));
                    if is_pending || folded == held[last] {
                        held[last] = folded;
                        return Ok(());
                    }
                }
                Keep::First { by_words, .. } => return if is_pending { choose(held, by_words, word) } else { Ok(()) },
            }
        }
        if self.len == self.paid {
            // The words take two and a half times their size while they grow.
            quota.spend_bytes(20 * self.arity + chains::ROW_BYTES * self.indexes.len())?;
            self.paid += 1;
        }
        self.words.append(self.arity)?.iter_mut().enumerate().for_each(|(column, ours)| *ours = word(column));
        self.len += 1;
        self.indexes[0].link(place)
    }

    /// Makes the pending rows the delta.
    #[inline]
    pub fn commit(&mut self) -> Result<()> {
        self.delta = self.delta.end..self.len;
        self.indexes[1..].iter_mut().try_for_each(|index| index.catch_up(&self.words, self.len))
    }

    #[inline]
    pub fn clear(&mut self) {
        if self.len > 0 {
            self.clearings += 1;
            self.words.clear();
            self.len = 0;
            self.delta = 0..0;
            self.indexes.iter_mut().for_each(Chains::clear);
        }
    }
}

/// Leaves the lesser of two rows in `held`.
fn choose(held: &mut [Word], by_words: bool, word: impl Fn(usize) -> Word) -> Result<()> {
    let order = (0..held.len()).map(&word).cmp(held.iter().copied());
    if order.is_ne() && !by_words {
        return Err(Error::Stopped);
    }
    if order.is_lt() {
        held.iter_mut().enumerate().for_each(|(column, ours)| *ours = word(column));
    }
    Ok(())
}
