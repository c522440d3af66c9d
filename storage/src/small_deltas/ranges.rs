//! An ordered index of a log, for seeks of a range, which would otherwise walk the whole chain of their key.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use draupnir_cursors::{Result, Word};

use super::Quota;
use super::chains::hash;
use super::log::Log;
use crate::{Budget, Reservation};

/// The most bytes that a row takes in a B-tree of the standard library, whose nodes may be less than half full.
const ROW_BYTES: usize = 48;

/// The first rows of a log, by the hash of their key and then by one more column.
pub(super) struct RangeIndex {
    rows: BTreeSet<(u32, Word, u32)>,
    /// The [clearings](Log::clearings) of the log before those rows.
    clearings: usize,
    memory: Reservation,
}

impl RangeIndex {
    pub fn new(budget: &Budget) -> Self {
        Self { rows: BTreeSet::new(), clearings: 0, memory: Reservation::empty(budget) }
    }

    /// Adds the rows up to `end`. `columns` are those of the key, and then the one that has the range.
    pub fn catch_up(&mut self, log: &Log, end: usize, columns: &[usize], quota: &Quota) -> Result<()> {
        if std::mem::replace(&mut self.clearings, log.clearings) != log.clearings {
            self.rows.clear();
        }
        if ROW_BYTES * end > self.memory.bytes() {
            let bytes = ROW_BYTES * (end + end / 8);
            quota.spend_bytes(bytes - self.memory.bytes())?;
            self.memory.grow_to(bytes)?;
        }
        let key_len = columns.len() - 1;
        for row in self.rows.len()..end {
            let word = |at: usize| log.row(row)[columns[at]];
            self.rows.insert((hash(key_len, word) as u32, word(key_len), row as u32));
        }
        Ok(())
    }

    /// The rows in a range that may have a key, which gives the word of each of its columns in turn.
    pub fn find(
        &self,
        key_len: usize,
        key: impl Fn(usize) -> Word,
        range: RangeInclusive<Word>,
    ) -> impl Iterator<Item = usize> {
        let hash = hash(key_len, key) as u32;
        let rows = self.rows.range((hash, *range.start(), 0)..);
        rows.take_while(move |it| it.0 == hash && it.1 <= *range.end()).map(|it| it.2 as usize)
    }
}
