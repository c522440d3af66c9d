//! Parsed rows, by column. A value with bytes is held as their place, packed into a word.

use std::sync::Arc;

use draupnir_cursors::Word;

use super::lines::BadField;
use crate::{FieldKind, Layout, flat};

/// Marks a place in [`Columns::made`], and not in the chunk.
const MADE: Word = 1 << 63;

/// Room for a fixed number of rows.
pub(crate) struct Columns {
    words: Vec<Word>,
    capacity: usize,
    rows: usize,
    /// The bytes of the values that are not in the chunk as they are.
    pub made: Vec<u8>,
    /// The first line that may not be read as it was meant.
    pub(super) doubt: Option<BadField>,
    /// The first line that has no values and may be a row all the same. It is an error unless only such lines follow.
    pub(super) gap: Option<BadField>,
    /// Some fields that the rows so far have had, and that no column is read from.
    pub ignored: Option<Arc<str>>,
    /// Whether each row has names of its own, so that any may have such fields.
    pub has_own_names: bool,
}

impl Columns {
    pub fn bytes(arity: usize, capacity: usize) -> usize {
        arity * capacity * size_of::<Word>()
    }

    pub fn new(arity: usize, capacity: usize) -> Self {
        Self {
            words: vec![0; arity * capacity],
            capacity,
            rows: 0,
            made: Vec::new(),
            doubt: None,
            gap: None,
            ignored: None,
            has_own_names: false,
        }
    }

    /// For the rows of a file.
    pub fn of(layout: &Layout, capacity: usize) -> Self {
        let ignored = layout.found.ignored.clone();
        Self { ignored, has_own_names: layout.syntax.is_json(), ..Self::new(layout.fields.len(), capacity) }
    }

    pub fn clear(&mut self) {
        self.rows = 0;
        self.made.clear();
        self.doubt = None;
        self.gap = None;
    }

    /// How many more rows fit.
    pub fn room(&self) -> usize {
        self.capacity - self.rows
    }

    /// The part of a column after the rows so far.
    pub fn spare(&mut self, column: usize) -> &mut [Word] {
        &mut self.words[column * self.capacity..][self.rows..self.capacity]
    }

    /// The word for the bytes that have been made since there were `first`.
    pub fn made_since(&self, first: usize) -> Word {
        MADE | place(first, self.made.len())
    }

    /// The word for a value that has been made since then. One that has no bytes is there in its flat form, and is taken out.
    pub fn take_value(&mut self, kind: FieldKind, first: usize) -> Word {
        if kind.has_bytes() {
            return self.made_since(first);
        }
        let word = flat::take_word(&mut &self.made[first..]);
        self.made.truncate(first);
        word
    }

    /// Accepts rows that were written to the spare part of every column.
    pub fn advance(&mut self, rows: usize) {
        self.rows += rows;
    }
}

/// The word for the symbol at these bytes of a chunk, which is far smaller than 2 GiB.
#[inline]
pub(super) fn place(start: usize, end: usize) -> Word {
    (start as Word) << 32 | end as Word
}

/// Some rows of a file.
pub struct Batch<'a> {
    text: &'a [u8],
    columns: &'a Columns,
}

impl<'a> Batch<'a> {
    pub(crate) fn new(text: &'a [u8], columns: &'a Columns) -> Self {
        Self { text, columns }
    }

    /// How many rows there are.
    pub fn rows(&self) -> usize {
        self.columns.rows
    }

    /// Some fields of the file that no column is read from, as a message lists them.
    pub fn ignored(&self) -> Option<&'a Arc<str>> {
        self.columns.ignored.as_ref()
    }

    /// Whether these rows or others of the file may have such fields.
    pub fn may_have_ignored(&self) -> bool {
        self.columns.has_own_names || self.columns.ignored.is_some()
    }

    /// The values of a numeric column.
    pub fn words(&self, column: usize) -> &'a [Word] {
        &self.columns.words[column * self.columns.capacity..][..self.columns.rows]
    }

    /// The values of a column that has bytes.
    pub fn bytes(&self, column: usize) -> impl ExactSizeIterator<Item = &'a [u8]> + use<'a> {
        let texts = [self.text, &self.columns.made];
        let bytes = move |&place: &Word| {
            &texts[(place >> 63) as usize][((place & !MADE) >> 32) as usize..place as u32 as usize]
        };
        self.words(column).iter().map(bytes)
    }
}
