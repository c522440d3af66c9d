//! The part of a data operator that takes the rows of many tiny rounds, between two commits.
//!
//! The rows are kept in a hash table, so a round opens no cursor and no sink, and builds nothing. The rounds themselves
//! are the ordinary ones: the same rows become visible at the same barriers.

use draupnir_cursors::{Batch, Columns, Cursor, Error, Merge, Probes, Result, Sink, Word, word};

use super::SortBuffer;
use crate::Workspace;
use crate::words::{RowBuffer, Words};

/// Marks a row that is in the delta, on its way to the backing.
const IN_DELTA: Word = 1;

/// The rows of a small-delta loop. It holds those that it has accepted, and up to four words for each.
pub struct SmallDeltas<'a> {
    merge: Merge,
    /// The leading columns that it has one row for.
    key_len: usize,
    /// If it keeps the first row of each key, whether the order of the words decides which of one round that is.
    chooses_by_words: Option<bool>,
    /// What the backing held at the start, unless that was nothing.
    known: Option<Box<dyn Cursor + 'a>>,
    candidates: SortBuffer,
    /// How many candidates it takes in the round at hand.
    pub most_candidates: usize,
    rows: RowBuffer,
    /// One more than the number of a row, or zero. At most half are in use.
    slots: Words,
    /// The numbers of the rows that the last round added or improved.
    delta: Words,
}

impl<'a> SmallDeltas<'a> {
    /// An empty table, in front of the rows that are `known`.
    pub fn new(workspace: &Workspace, arity: usize, merge: Merge, known: Option<Box<dyn Cursor + 'a>>) -> Self {
        let budget = workspace.budget();
        let candidates = SortBuffer::new(workspace, arity, merge);
        Self {
            merge,
            key_len: merge.key_len(arity),
            chooses_by_words: None,
            known,
            candidates,
            most_candidates: 0,
            rows: RowBuffer::new(budget, arity),
            slots: Words::new(budget),
            delta: Words::new(budget),
        }
    }

    /// Has a table of distinct rows keep only the first row of each key. The `known` rows must be sorted.
    pub fn choose(&mut self, key_len: usize, by_words: bool) {
        self.key_len = key_len;
        self.chooses_by_words = Some(by_words);
    }

    /// The memory that a row may take, while the arrays grow too.
    pub fn row_bytes(arity: usize) -> usize {
        8 * (3 * arity + 4)
    }

    /// The size of the delta.
    pub fn new_rows(&self) -> usize {
        self.delta.len()
    }

    /// The rows that this round has given it so far.
    pub fn candidates(&self) -> usize {
        self.candidates.rows.len()
    }

    /// Takes rows as the first delta.
    pub fn seed(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        self.candidates.rows.extend(columns, 0..rows)?;
        self.accept()
    }

    /// Sorts the candidates and drops those that are known. It says whether it can commit them, which it cannot if it
    /// would have to choose between symbols or records.
    pub fn settle(&mut self) -> Result<bool> {
        if self.candidates.rows.is_empty() {
            return Ok(true);
        }
        let Some(by_words) = self.chooses_by_words else {
            return self.candidates.settle_rows(self.known.as_deref_mut()).map(|()| true);
        };
        self.candidates.settle_rows(None)?;
        let rows = &mut self.candidates.rows;
        if let Some(known) = &mut self.known {
            let mut is_taken = smallvec::SmallVec::<[bool; 64]>::from_elem(false, rows.len());
            known.contains(&Probes::new(&rows.all()[..self.key_len], rows.len()), &mut is_taken)?;
            rows.columns.iter_mut().for_each(|column| column.retain(&is_taken, false));
        }
        let rows = &self.candidates.rows;
        let has_rival = |row: usize| rows.columns[..self.key_len].iter().all(|it| it[row - 1] == it[row]);
        let is_free = |row: usize| self.slots.is_empty() || self.slots[self.find(rows, row)] == 0;
        Ok(by_words || !(1..rows.len()).any(|row| has_rival(row) && is_free(row)))
    }

    /// The barrier of a round, once the candidates have [settled](Self::settle).
    pub fn commit(&mut self) -> Result<()> {
        self.delta.clear();
        self.accept()
    }

    /// Adds to the delta the candidates that are news to the table. Of distinct rows with one key, the first stays.
    fn accept(&mut self) -> Result<()> {
        let key_len = self.key_len;
        for candidate in 0..self.candidates.rows.len() {
            if 2 * self.rows.len() >= self.slots.len() {
                self.grow()?;
            }
            let theirs = &self.candidates.rows;
            let at = self.find(theirs, candidate);
            let Some(row) = (self.slots[at] as usize).checked_sub(1) else {
                self.delta.push(self.rows.len() as Word)?;
                self.rows.columns.iter_mut().zip(theirs.row(candidate)).try_for_each(|(ours, word)| ours.push(word))?;
                self.slots[at] = self.rows.len() as Word;
                continue;
            };
            if let Some(values) = self.rows.columns.get_mut(key_len) {
                let folded = self.merge.combine(values[row], theirs.columns[key_len][candidate]);
                if std::mem::replace(&mut values[row], folded) != folded {
                    self.delta.push(row as Word)?;
                }
            }
        }
        self.candidates.rows.truncate(0);
        Ok(())
    }

    /// The slot of the key of a row, or the empty one where it belongs.
    fn find(&self, rows: &RowBuffer, row: usize) -> usize {
        let key_len = self.key_len;
        let hash = rows.row(row).take(key_len).fold(0, |hash, word| word::scramble(hash ^ word));
        let mut at = (hash >> (u64::BITS - self.slots.len().ilog2())) as usize;
        while let Some(other) = (self.slots[at] as usize).checked_sub(1)
            && !self.rows.row(other).take(key_len).eq(rows.row(row).take(key_len))
        {
            at = (at + 1) & (self.slots.len() - 1);
        }
        at
    }

    #[cold]
    fn grow(&mut self) -> Result<()> {
        let len = (2 * self.slots.len()).max(16);
        self.slots.clear();
        self.slots.append(len)?.fill(0);
        for row in 0..self.rows.len() {
            let at = self.find(&self.rows, row);
            self.slots[at] = row as Word + 1;
        }
        Ok(())
    }

    /// Puts the delta, which must fit, in the first columns of `batch`.
    pub fn read_delta(&self, batch: &mut Batch) {
        let rows = &self.delta[..];
        for (ours, theirs) in self.rows.columns.iter().zip(&mut batch.columns) {
            theirs.iter_mut().zip(rows).for_each(|(word, &row)| *word = ours[row as usize]);
        }
        batch.len = rows.len();
    }

    /// Ends the loop, and gives its rows.
    pub fn into_rows(mut self) -> Result<SmallDeltaRows> {
        self.slots.resize(self.rows.len())?;
        self.slots.fill(0);
        self.delta.iter().for_each(|&row| self.slots[row as usize] = IN_DELTA);
        Ok(SmallDeltaRows { rows: self.rows, marks: self.slots })
    }
}

/// A push fails with [`Error::Stopped`] once a round is too large. That round must be run again, in the backing.
impl Sink for SmallDeltas<'_> {
    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        if self.candidates() + rows > self.most_candidates {
            return Err(Error::Stopped);
        }
        self.candidates.rows.extend(columns, 0..rows)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

/// The rows of a [`SmallDeltas`] that has ended.
pub struct SmallDeltaRows {
    rows: RowBuffer,
    marks: Words,
}

impl SmallDeltaRows {
    /// Pushes the rows of the last delta, or else all others.
    pub fn push_to(&self, sink: &mut dyn Sink, delta: bool) -> Result<()> {
        let mut start = 0;
        for same in self.marks.chunk_by(|one, other| one == other) {
            if (same[0] == IN_DELTA) == delta {
                let columns: Columns = self.rows.slice(start..start + same.len());
                sink.push(&columns, same.len())?;
            }
            start += same.len();
        }
        Ok(())
    }
}
