//! Parsed rows, by column. A value with bytes is held as their place, packed into a word.

use std::sync::Arc;

use draupnir_cursors::{Result, Word};

use crate::error::BadField;
use crate::{FieldKind, Layout, flat};

/// Marks a place in [`BatchBuilder::bytes`], and not in the chunk.
const OWNED: Word = 1 << 63;

/// The memory for each byte of a text whose values are nested: a digit and its comma become a word, in a vector that may
/// be half empty, and each bracket is remembered while it is open.
pub(crate) const NESTED_GROWTH: usize = 12;

/// Takes the rows that one thread reads.
pub trait Consumer {
    /// Announces that the thread's buffers are about to take this many bytes in all.
    fn reserve(&mut self, bytes: usize) -> Result<()>;

    /// A test of whether the run is to stop, for work that may go on for long with no row to show.
    fn stop_test(&self) -> Box<dyn Fn() -> bool + Send> {
        Box::new(|| false)
    }

    /// Takes some rows.
    fn consume(&mut self, batch: &ParsedBatch<'_>) -> Result<()>;
}

/// Room for a fixed number of rows.
#[derive(Default)]
pub(crate) struct BatchBuilder {
    words: Vec<Word>,
    capacity: usize,
    rows: usize,
    /// The bytes of the values that are not in the chunk as they are.
    pub bytes: Vec<u8>,
    /// The first line that may not be read as it was meant.
    pub warning: Option<BadField>,
    /// The first line that has no values and may be a row all the same. It is an error unless only such lines follow.
    pub gap: Option<BadField>,
    /// Some fields that the rows so far have had, and that no column is read from.
    pub ignored: Option<Arc<str>>,
    /// Whether each row has names of its own, so that any may have such fields.
    pub has_own_names: bool,
}

impl BatchBuilder {
    /// The memory of the words.
    pub fn bytes(layout: &Layout, capacity: usize) -> usize {
        layout.fields.len() * capacity * size_of::<Word>()
    }

    pub fn new(layout: &Layout, capacity: usize) -> Self {
        let words = vec![0; layout.fields.len() * capacity];
        let ignored = layout.found.ignored.clone();
        Self { words, capacity, ignored, has_own_names: layout.syntax.is_json(), ..Self::default() }
    }

    pub fn clear(&mut self) {
        self.rows = 0;
        self.bytes.clear();
        self.warning = None;
        self.gap = None;
    }

    /// The rows so far. `text` is the chunk that they were parsed from.
    pub fn batch<'a>(&'a self, text: &'a [u8]) -> ParsedBatch<'a> {
        ParsedBatch { text, columns: self }
    }

    /// How many more rows fit.
    #[inline]
    pub fn room(&self) -> usize {
        self.capacity - self.rows
    }

    /// The part of a column after the rows so far.
    #[inline]
    pub fn spare(&mut self, column: usize) -> &mut [Word] {
        &mut self.words[column * self.capacity..][self.rows..self.capacity]
    }

    /// The word for the bytes that have been added since there were `first`.
    pub fn bytes_since(&self, first: usize) -> Word {
        OWNED | place(first, self.bytes.len())
    }

    /// The word for the value in the bytes from `first` on. An enumeration is there in its flat form, and is taken out.
    pub fn take_value(&mut self, kind: FieldKind, first: usize) -> Word {
        if kind.has_bytes() {
            return self.bytes_since(first);
        }
        let word = flat::take_word(&mut &self.bytes[first..]);
        self.bytes.truncate(first);
        word
    }

    /// The word for a copy of a symbol.
    #[inline]
    pub fn add_symbol(&mut self, text: &[u8]) -> Word {
        self.bytes.extend_from_slice(text);
        self.bytes_since(self.bytes.len() - text.len())
    }

    /// Accepts rows that were written to the spare part of every column.
    #[inline]
    pub fn advance(&mut self, rows: usize) {
        self.rows += rows;
    }
}

/// The word for the symbol at these bytes of a chunk, which is far smaller than 2 GiB.
#[inline]
pub(crate) fn place(start: usize, end: usize) -> Word {
    (start as Word) << 32 | end as Word
}

/// The word for a symbol that is a part of a chunk.
#[inline]
pub(crate) fn place_in(chunk: &[u8], symbol: &[u8]) -> Word {
    let start = symbol.as_ptr().addr() - chunk.as_ptr().addr();
    place(start, start + symbol.len())
}

/// Some rows of a file.
pub struct ParsedBatch<'a> {
    text: &'a [u8],
    columns: &'a BatchBuilder,
}

impl<'a> ParsedBatch<'a> {
    /// How many rows there are.
    #[inline]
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
    #[inline]
    pub fn words(&self, column: usize) -> &'a [Word] {
        &self.columns.words[column * self.columns.capacity..][..self.columns.rows]
    }

    /// The values of a column that has bytes.
    pub fn bytes(&self, column: usize) -> impl ExactSizeIterator<Item = &'a [u8]> + use<'a> {
        let texts = [self.text, &self.columns.bytes];
        let bytes = move |&place: &Word| {
            &texts[(place >> 63) as usize][((place & !OWNED) >> 32) as usize..place as u32 as usize]
        };
        self.words(column).iter().map(bytes)
    }
}
