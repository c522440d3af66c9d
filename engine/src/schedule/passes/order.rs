//! Rows as strings of bytes whose order is that of a pass: by group, and then by value.
//!
//! A string is the hash of the key and its words, the values of the other columns, and last all words once more.
//! Numbers are in their own order and symbols in that of their bytes. Records, and symbols that agree in all the bytes
//! that are kept, are in the order of a hash of their content.

use draupnir_cursors::{Batch, Result, Word, word};
use draupnir_ir::{Column, Kind};
use draupnir_storage::{Reservation, Strings, TextSink};
use xxhash_rust::xxh3::xxh3_64;

use crate::compute::Environment;
use crate::dictionary::Dictionary;

/// The bytes of a symbol that are kept.
const KEPT_BYTES: usize = 256;

/// The rows whose strings are made together, so that the dictionary is asked in batches.
const ROWS: usize = 256;

pub(super) struct Encoder<'a> {
    dictionary: &'a Dictionary,
    columns: &'a [Column],
    key_len: usize,
    rows: Vec<Vec<u8>>,
    strings: Strings,
    _memory: Reservation,
}

impl<'a> Encoder<'a> {
    pub fn new(environment: &'a Environment, columns: &'a [Column], key_len: usize) -> Result<Self> {
        // Each byte may take two, and a vector twice what it holds.
        let bytes = |column: &Column| if column.kind == Kind::Symbol { 4 * KEPT_BYTES } else { 0 } + 48;
        let memory = ROWS * columns.iter().map(bytes).sum::<usize>() + environment.symbols.longest_seen();
        let (dictionary, _memory) = (&environment.symbols, environment.budget.reserve(memory)?);
        Ok(Self { dictionary, columns, key_len, rows: Vec::new(), strings: Strings::new(), _memory })
    }

    pub fn push(&mut self, batch: &Batch, sink: &mut TextSink) -> Result<()> {
        for start in (0..batch.len).step_by(ROWS) {
            let (range, words) = (start..batch.len.min(start + ROWS), &batch.columns[..self.columns.len()]);
            self.rows.resize_with(self.rows.len().max(range.len()), Vec::new);
            let rows = &mut self.rows[..range.len()];
            for (bytes, row) in rows.iter_mut().zip(range.clone()) {
                let key = words[..self.key_len].iter().map(|column| column[row]);
                let hash = key.clone().reduce(|hash, word| word::scramble(hash) ^ word).map(word::scramble);
                bytes.clear();
                bytes.extend(hash.into_iter().chain(key).flat_map(Word::to_be_bytes));
            }
            for (column, words) in self.columns.iter().zip(words).skip(self.key_len) {
                let (words, strings) = (&words[range.clone()], &mut self.strings);
                match column.kind {
                    Kind::Symbol => {
                        self.dictionary.visit(words, strings, |row, text| push_text(&mut rows[row], text))?
                    }
                    Kind::Record => self.dictionary.visit(words, strings, |row, bytes| {
                        rows[row].extend(Dictionary::digest(bytes).to_be_bytes());
                    })?,
                    _ => rows.iter_mut().zip(words).for_each(|(bytes, word)| bytes.extend(word.to_be_bytes())),
                }
            }
            for (bytes, row) in rows.iter_mut().zip(range) {
                words.iter().for_each(|column| bytes.extend(column[row].to_le_bytes()));
                sink.push(bytes)?;
            }
        }
        Ok(())
    }
}

/// Appends the bytes that are kept, and a hash of a text that has more.
fn push_text(bytes: &mut Vec<u8>, text: &[u8]) {
    draupnir_ir::scalar::push_text(&text[..text.len().min(KEPT_BYTES)], bytes);
    bytes.push(u8::from(text.len() > KEPT_BYTES));
    if text.len() > KEPT_BYTES {
        bytes.extend(xxh3_64(text).to_be_bytes());
    }
}

pub(super) fn decode(bytes: &[u8], row: &mut [Word]) {
    let words = bytes[bytes.len() - size_of_val(row)..].as_chunks().0;
    row.iter_mut().zip(words).for_each(|(word, &bytes)| *word = Word::from_le_bytes(bytes));
}
