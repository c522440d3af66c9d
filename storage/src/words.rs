//! Growable arrays of words whose memory comes from the budget.

use std::ops::{Deref, DerefMut, Range};

use draupnir_cursors::{Columns, Packed, Result, Set, Word};
use smallvec::SmallVec;

use crate::{Budget, Buffer, kernels};

/// A `Vec<Word>` whose growth can fail.
pub struct Words {
    budget: Budget,
    buffer: Buffer,
    len: usize,
}

impl Words {
    pub fn new(budget: &Budget) -> Self {
        Self { budget: budget.clone(), buffer: Buffer::empty(), len: 0 }
    }

    /// Sets the length. New words hold anything.
    #[inline]
    pub fn resize(&mut self, len: usize) -> Result<()> {
        if len > self.buffer.words().len() {
            self.grow(len)?;
        }
        self.len = len;
        Ok(())
    }

    #[cold]
    fn grow(&mut self, len: usize) -> Result<()> {
        // Growing by half keeps the unused tail, which the budget pays for too, to a third.
        let mut larger = self.budget.allocate(8 * len.max(self.buffer.words().len() * 3 / 2).max(16))?;
        larger.words_mut()[..self.len].copy_from_slice(self);
        self.buffer = larger;
        Ok(())
    }

    /// Appends `count` words for the caller to fill.
    #[inline]
    pub fn append(&mut self, count: usize) -> Result<&mut [Word]> {
        let start = self.len;
        self.resize(start + count)?;
        Ok(&mut self[start..])
    }

    #[inline]
    pub fn push(&mut self, word: Word) -> Result<()> {
        self.append(1)?[0] = word;
        Ok(())
    }

    #[inline]
    pub fn extend(&mut self, words: &[Word]) -> Result<()> {
        self.append(words.len())?.copy_from_slice(words);
        Ok(())
    }

    /// Appends the values of a set, and returns how many there were.
    pub fn extend_from_set(&mut self, mut set: Set<'_>) -> Result<usize> {
        let start = self.len;
        let count = set.count();
        let slack = if matches!(set, Set::Bitmap(_)) { 64 } else { 0 };
        set.take(self.append(count + slack)?);
        self.truncate(start + count);
        Ok(count)
    }

    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Keeps the words whose flag is `wanted`.
    pub fn retain(&mut self, flags: &[bool], wanted: bool) {
        self.len = retain(self, flags, wanted);
    }
}

/// Moves the words whose flag is `wanted` to the front, and counts them.
pub fn retain(words: &mut [Word], flags: &[bool], wanted: bool) -> usize {
    let mut kept = memchr::memchr(u8::from(!wanted), bytemuck::cast_slice(flags)).unwrap_or(flags.len());
    for (index, &flag) in flags.iter().enumerate().skip(kept) {
        words[kept] = words[index];
        kept += usize::from(flag == wanted);
    }
    kept
}

impl Deref for Words {
    type Target = [Word];

    #[inline]
    fn deref(&self) -> &[Word] {
        &self.buffer.words()[..self.len]
    }
}

impl DerefMut for Words {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Word] {
        &mut self.buffer.words_mut()[..self.len]
    }
}

/// Rows, column by column. There is at least one column, and all are equally long.
pub struct RowBuffer {
    pub columns: Vec<Words>,
}

impl RowBuffer {
    pub fn new(budget: &Budget, arity: usize) -> Self {
        Self { columns: (0..arity).map(|_| Words::new(budget)).collect() }
    }

    pub fn arity(&self) -> usize {
        self.columns.len()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.columns[0].len
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn slice(&self, range: Range<usize>) -> Columns<'_> {
        self.columns.iter().map(|column| &column[range.clone()]).collect()
    }

    pub fn all(&self) -> Columns<'_> {
        self.slice(0..self.len())
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = Word> {
        self.columns.iter().map(move |column| column[row])
    }

    #[inline]
    pub fn extend(&mut self, columns: &[&[Word]], range: Range<usize>) -> Result<()> {
        self.columns.iter_mut().zip(columns).try_for_each(|(ours, theirs)| ours.extend(&theirs[range.clone()]))
    }

    /// Appends some rows of packed columns.
    #[inline]
    pub fn extend_from_packed(&mut self, columns: &[Packed], range: Range<usize>) -> Result<()> {
        for (ours, theirs) in self.columns.iter_mut().zip(columns) {
            kernels::unpack(theirs, range.start, ours.append(range.len())?);
        }
        Ok(())
    }

    /// Appends one row for each value of `set`.
    pub fn extend_from_set(&mut self, key: &[Word], set: Set<'_>) -> Result<()> {
        let count = self.columns[key.len()].extend_from_set(set)?;
        for (column, &word) in self.columns.iter_mut().zip(key) {
            column.append(count)?.fill(word);
        }
        Ok(())
    }

    pub fn resize(&mut self, len: usize) -> Result<()> {
        self.columns.iter_mut().try_for_each(|column| column.resize(len))
    }

    pub fn truncate(&mut self, len: usize) {
        self.columns.iter_mut().for_each(|column| column.truncate(len));
    }

    /// Removes all rows, and gives their memory back.
    pub fn release(&mut self) {
        self.columns.iter_mut().for_each(|column| *column = Words::new(&column.budget));
    }

    /// Removes the first `count` rows.
    pub fn drop_front(&mut self, count: usize) {
        for column in &mut self.columns {
            column.copy_within(count.., 0);
            column.len -= count;
        }
    }

    /// Merges a few sorted rows into sorted rows. One whose first `key_len` columns are there already replaces that row.
    pub fn absorb(&mut self, newer: &Self, key_len: usize) -> Result<()> {
        let mut places = SmallVec::<[(usize, usize); 16]>::new();
        let mut start = 0;
        for row in 0..newer.len() {
            let order = |at: usize| self.row(at).take(key_len).cmp(newer.row(row).take(key_len));
            start += self.columns[0][start..].partition_point(|&lead| key_len > 0 && lead < newer.columns[0][row]);
            start += (start..self.len()).take_while(|&at| order(at).is_lt()).count();
            if start < self.len() && order(start).is_eq() {
                self.columns.iter_mut().zip(&newer.columns).for_each(|(ours, theirs)| ours[start] = theirs[row]);
            } else {
                places.push((start, row));
            }
        }
        let len = self.len();
        self.resize(len + places.len())?;
        for (ours, theirs) in self.columns.iter_mut().zip(&newer.columns) {
            let mut end = len;
            for (before, &(place, row)) in places.iter().enumerate().rev() {
                if place < end {
                    ours.copy_within(place..end, place + before + 1);
                }
                ours[place + before] = theirs[row];
                end = place;
            }
        }
        Ok(())
    }

    /// In sorted rows, the range of those within `range` that start with `key`.
    pub fn find(&self, mut range: Range<usize>, key: &[Word]) -> Range<usize> {
        for (column, &word) in self.columns.iter().zip(key) {
            let words = Packed::of_words(column);
            let start = words.gallop(range.clone(), |other| other < word);
            range = start..words.gallop(start..range.end, |other| other <= word);
        }
        range
    }
}
