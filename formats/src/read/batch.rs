//! Parsed rows, by column. A symbol is held as its place in the chunk, packed into a word.

use draupnir_cursors::Word;

/// Room for a fixed number of rows.
pub(super) struct Columns {
    words: Vec<Word>,
    capacity: usize,
    rows: usize,
    /// For the first row that has surplus fields, where in the chunk its line starts and where they do.
    pub surplus: Option<(usize, usize)>,
}

impl Columns {
    pub fn bytes(arity: usize, capacity: usize) -> usize {
        arity * capacity * size_of::<Word>()
    }

    pub fn new(arity: usize, capacity: usize) -> Self {
        Self { words: vec![0; arity * capacity], capacity, rows: 0, surplus: None }
    }

    pub fn clear(&mut self) {
        self.rows = 0;
        self.surplus = None;
    }

    /// How many more rows fit.
    pub fn room(&self) -> usize {
        self.capacity - self.rows
    }

    /// The part of a column after the rows so far.
    pub fn spare(&mut self, column: usize) -> &mut [Word] {
        &mut self.words[column * self.capacity..][self.rows..self.capacity]
    }

    /// Accepts rows that were written to the spare part of every column.
    pub fn advance(&mut self, rows: usize) {
        self.rows += rows;
    }
}

/// The word for the symbol at these bytes of a chunk, which is far smaller than 4 GiB.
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
    pub(super) fn new(text: &'a [u8], columns: &'a Columns) -> Self {
        Self { text, columns }
    }

    /// How many rows there are.
    pub fn rows(&self) -> usize {
        self.columns.rows
    }

    /// The values of a numeric column.
    pub fn words(&self, column: usize) -> &'a [Word] {
        &self.columns.words[column * self.columns.capacity..][..self.columns.rows]
    }

    /// The values of a column of symbols.
    pub fn symbols(&self, column: usize) -> impl ExactSizeIterator<Item = &'a [u8]> + use<'a> {
        let text = self.text;
        self.words(column).iter().map(move |&place| &text[(place >> 32) as usize..place as u32 as usize])
    }
}
