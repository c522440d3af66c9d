//! Some rows with the bytes of their values, column by column, on their way out of the engine.

use draupnir_cursors::Word;

use crate::batch::place;
use crate::{FieldKind, Layout};

/// A buffer of rows. A value that has bytes is held as their place, so the owner must keep those far below 4 GiB.
#[derive(Default)]
pub struct RowBuffer {
    words: Vec<Vec<Word>>,
    bytes: Vec<u8>,
    len: usize,
}

impl RowBuffer {
    /// Leaves no rows of some columns, and keeps the memory.
    pub fn reset(&mut self, arity: usize) {
        self.words.resize_with(arity, Vec::new);
        self.words.iter_mut().for_each(Vec::clear);
        self.bytes.clear();
        self.len = 0;
    }

    /// How many rows there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The bytes of the symbols and records.
    #[inline]
    pub fn text_bytes(&self) -> usize {
        self.bytes.len()
    }

    /// The memory that it holds.
    pub fn held_bytes(&self) -> usize {
        self.words.iter().map(Vec::capacity).sum::<usize>() * size_of::<Word>() + self.bytes.capacity()
    }

    /// Appends rows that have no bytes.
    pub fn extend(&mut self, columns: &[&[Word]], rows: usize) {
        self.words.iter_mut().zip(columns).for_each(|(own, column)| own.extend_from_slice(&column[..rows]));
        self.len += rows;
    }

    /// Appends a row. `cell` gives the word and the bytes of each column in turn, of which its kind takes one.
    #[inline]
    pub fn push<'a>(&mut self, kinds: &[FieldKind], mut cell: impl FnMut(usize, FieldKind) -> (Word, &'a [u8])) {
        for (column, (own, &kind)) in self.words.iter_mut().zip(kinds).enumerate() {
            let (word, bytes) = cell(column, kind);
            let start = self.bytes.len();
            if kind.has_bytes() {
                self.bytes.extend_from_slice(bytes);
            }
            own.push(if kind.has_bytes() { place(start, self.bytes.len()) } else { word });
        }
        self.len += 1;
    }

    /// Appends whole rows in the syntax [`Flat`](crate::Syntax::Flat).
    pub fn extend_flat(&mut self, layout: &Layout, mut flat: &[u8]) {
        while let [_start_of_row, rest @ ..] = flat {
            flat = rest;
            self.push(&layout.fields, |_, kind| {
                let (first, rest) = flat.split_first_chunk().expect("a row is whole");
                let word = Word::from_le_bytes(*first);
                let (bytes, rest) = rest.split_at(if kind.has_bytes() { word as usize } else { 0 });
                flat = rest;
                (word, bytes)
            });
        }
    }

    pub(crate) fn words(&self, column: usize) -> &[Word] {
        &self.words[column]
    }

    /// The word of a value, and its bytes if it has any.
    #[inline]
    pub(crate) fn cell(&self, kind: FieldKind, column: usize, row: usize) -> (Word, &[u8]) {
        let word = self.words[column][row];
        (word, if kind.has_bytes() { &self.bytes[(word >> 32) as usize..word as u32 as usize] } else { &[] })
    }
}
