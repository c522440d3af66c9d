//! Lays rows out in each syntax.

use std::io::Write;

use draupnir_cursors::Word;

use super::formulas::{Guard, unguarded};
use super::json;
use crate::names::is_same_name;
use crate::{FieldKind, Layout, RowBuffer, Syntax, value};

/// The kind of a value, its word, and its bytes.
type RowCell<'a> = (FieldKind, Word, &'a [u8]);

impl Layout {
    /// The most bytes that a plain row takes, apart from the text of its symbols, records and branches.
    #[inline]
    pub fn row_bytes(&self) -> usize {
        /// No number is longer than `-2.2250738585072014e-308`.
        const LONGEST_NUMBER: usize = 24;
        self.fields.len() * (LONGEST_NUMBER + self.delimiter.len()) + b"()\n".len()
    }

    /// Appends the line that names the columns, if this layout has one.
    pub fn print_header(&self, out: &mut Vec<u8>) {
        // An empty line would be the tuple of a relation with no columns.
        let would_be_row = self.fields.is_empty() && self.text_options.quotes_sparingly;
        if self.headers && matches!(self.syntax, Syntax::Plain | Syntax::Quoted) && !would_be_row {
            out.extend(self.names.iter().map(String::as_bytes).collect::<Vec<_>>().join(&self.delimiter[..]));
            out.push(b'\n');
        }
    }

    /// Appends one row of the columns, in delimited text with a guard against formulas. `bytes` is called for each field
    /// that has them, in order.
    #[inline]
    pub fn print_row<'a>(
        &self,
        guard: Guard,
        columns: &[&[Word]],
        row: usize,
        mut bytes: impl FnMut() -> &'a [u8],
        out: &mut Vec<u8>,
    ) {
        if self.syntax == Syntax::Flat {
            out.push(0);
            for (kind, column) in self.fields.iter().zip(columns) {
                let bytes = kind.has_bytes().then(&mut bytes);
                out.extend_from_slice(&bytes.map_or(column[row], |bytes| bytes.len() as Word).to_le_bytes());
                bytes.inspect(|bytes| out.extend_from_slice(bytes));
            }
            return;
        }
        if self.syntax != Syntax::Plain || guard != Guard::Off || self.fields.is_empty() {
            let cells = self.fields.iter().zip(columns);
            let mut cells = cells.map(|(&kind, it)| (kind, it[row], if kind.has_bytes() { bytes() } else { &[] }));
            return self.print_escaped_row(guard, &mut cells, out);
        }
        for (field, (&kind, column)) in self.fields.iter().zip(columns).enumerate() {
            match self.delimiter[..] {
                _ if field == 0 => {}
                [byte] => out.push(byte),
                _ => out.extend_from_slice(&self.delimiter),
            }
            match kind {
                FieldKind::Symbol => out.extend_from_slice(bytes()),
                FieldKind::Nested(shape) => value::print_nested(self, shape, bytes(), false, out),
                _ => value::print_word(self, kind, column[row], out),
            }
        }
        out.push(b'\n');
    }

    fn print_escaped_row(&self, guard: Guard, cells: &mut dyn Iterator<Item = RowCell>, out: &mut Vec<u8>) {
        if self.syntax.is_json() {
            return json::print_row(self, cells, out);
        }
        for (field, cell) in cells.enumerate() {
            out.extend_from_slice(if field == 0 { &[] } else { &self.delimiter });
            self.print_escaped(guard, cell, out);
        }
        out.extend_from_slice(if self.fields.is_empty() { b"()\n" } else { b"\n" });
    }

    /// Appends a field with the guard and the quotes that it needs.
    fn print_escaped(&self, guard: Guard, (kind, word, bytes): RowCell, out: &mut Vec<u8>) {
        let start = out.len();
        match kind {
            FieldKind::Symbol => guard.print(bytes, self.syntax == Syntax::Quoted, out),
            _ => value::print(self, kind, word, bytes, out),
        }
        let is_quoted = || !self.text_options.quotes_sparingly || self.needs_quotes(&out[start..]);
        if self.syntax == Syntax::Quoted && !kind.is_number() && is_quoted() {
            enclose(start, out);
        }
    }

    /// Whether a field would be cut, trimmed, skipped or decoded by a reader that guesses, unless it is in quotes.
    pub(crate) fn needs_quotes(&self, field: &[u8]) -> bool {
        let is_special = |byte: &u8| matches!(byte, ..b' ' | b'"') || self.delimiter.contains(byte);
        // A reader may take such a row for a header.
        let is_name = |text: &str| self.names.iter().any(|name| is_same_name(name, text)) || text.starts_with("sep=");
        // With no header, a reader has only the rows to tell the delimiter by.
        let looks_split = || self.fields.len() == 1 && field.iter().any(|byte| b",;|".contains(byte));
        matches!(field, [] | [b' ' | b'#', ..] | [.., b' ' | b',' | b';' | b'|'] | [0xef, 0xbb, 0xbf, ..])
            || field.iter().any(is_special)
            || !self.headers && looks_split()
            || str::from_utf8(field).is_ok_and(is_name)
    }

    /// Appends one value as in a plain file, as JSON, or for any other syntax as a program has it. No value is refused,
    /// since its row may be committed.
    ///
    /// In JSON, a byte that is no part of UTF-8 is a lone surrogate, as under Python's `surrogateescape`.
    pub fn print_cell(&self, rows: &RowBuffer, row: usize, column: usize, out: &mut Vec<u8>) {
        let kind = self.fields[column];
        let (word, bytes) = rows.cell(kind, column, row);
        match kind {
            _ if self.syntax.is_json() => {
                let start = out.len();
                json::print_value(self, kind, word, bytes, out);
                escape_invalid_utf8(start, out);
            }
            FieldKind::Symbol if self.syntax != Syntax::Plain => value::quote_nested_symbol(bytes, out),
            _ => value::print(self, kind, word, bytes, out),
        }
    }

    /// Appends one value of a plain layout with tabs, so that it reads back from a TSV file. It has quotes only where it
    /// would not without them.
    pub fn print_tsv_cell(&self, rows: &RowBuffer, row: usize, column: usize, out: &mut Vec<u8>) {
        let kind = self.fields[column];
        let (word, bytes) = rows.cell(kind, column, row);
        let start = out.len();
        let looks_guarded = kind == FieldKind::Symbol && unguarded(bytes).len() < bytes.len();
        out.extend(looks_guarded.then_some(b'\''));
        match kind {
            FieldKind::Nested(id) => value::print_nested(self, id, bytes, self.nested_loss(id, bytes).is_some(), out),
            _ => value::print(self, kind, word, bytes, out),
        }
        let field = &out[start..];
        if looks_guarded || field.starts_with(b"\"") || memchr::memchr3(b'\t', b'\n', b'\r', field).is_some() {
            enclose(start, out);
        }
    }
}

fn escape_invalid_utf8(start: usize, out: &mut Vec<u8>) {
    if str::from_utf8(&out[start..]).is_err() {
        for piece in out.split_off(start).utf8_chunks() {
            out.extend_from_slice(piece.valid().as_bytes());
            piece.invalid().iter().for_each(|byte| _ = write!(out, "\\udc{byte:02x}"));
        }
    }
}

/// Puts the end of a text in quotes, and doubles those in it.
fn enclose(start: usize, out: &mut Vec<u8>) {
    if out[start..].contains(&b'"') {
        let text = out.split_off(start);
        text.iter().for_each(|&byte| out.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'"'))));
    }
    out.insert(start, b'"');
    out.push(b'"');
}
