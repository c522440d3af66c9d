//! Lays rows out as lines.

use draupnir_cursors::{Word, word};

use crate::scalar::{print_float, print_number, print_unsigned};
use crate::{FieldKind, Layout};

impl Layout {
    /// The most bytes that a row takes, apart from the text of its symbols.
    pub fn row_bytes(&self) -> usize {
        /// As long as `-2.2250738585072014e-308`.
        const LONGEST_NUMBER: usize = 24;
        self.fields.len() * (LONGEST_NUMBER + self.delimiter.len()) + b"()\n".len()
    }

    /// Appends the line that names the columns, if this layout has one.
    pub fn print_header<'a>(&self, names: impl IntoIterator<Item = &'a str>, out: &mut Vec<u8>) {
        if self.headers {
            let names: Vec<_> = names.into_iter().map(str::as_bytes).collect();
            out.extend(names.join(&self.delimiter[..]));
            out.push(b'\n');
        }
    }

    /// Appends one row of the columns. `symbol` is called for each field that is one, in order, and gives its text.
    #[inline]
    pub fn print_row<'a>(
        &self,
        columns: &[&[Word]],
        row: usize,
        mut symbol: impl FnMut() -> &'a [u8],
        out: &mut Vec<u8>,
    ) {
        if self.fields.is_empty() {
            out.extend_from_slice(b"()");
        }
        for (field, (kind, column)) in self.fields.iter().zip(columns).enumerate() {
            match self.delimiter[..] {
                _ if field == 0 => {}
                [byte] => out.push(byte),
                _ => out.extend_from_slice(&self.delimiter),
            }
            match kind {
                FieldKind::Number => print_number(word::to_number(column[row]), out),
                FieldKind::Unsigned => print_unsigned(column[row], out),
                FieldKind::Float => print_float(word::to_float(column[row]), out),
                FieldKind::Symbol => out.extend_from_slice(symbol()),
            }
        }
        out.push(b'\n');
    }
}
