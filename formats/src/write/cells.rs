//! Prints one value by itself, for a host that lays the rows out. None is refused, since its row may be committed.

use std::io::Write;

use super::rows::{enclose, print_nested_symbol};
use crate::formulas::unguarded;
use crate::{FieldKind, Layout, Rows, Syntax};

impl Layout {
    /// Appends a value as in a plain file, as JSON, or for any other syntax as a program has it.
    ///
    /// In JSON, a byte that is no part of UTF-8 is a lone surrogate, as under Python's `surrogateescape`.
    pub fn print_cell(&self, rows: &Rows, row: usize, column: usize, out: &mut Vec<u8>) {
        let kind = self.fields[column];
        let (word, bytes) = rows.cell(kind, column, row);
        match kind {
            _ if self.syntax.is_json() => {
                let start = out.len();
                self.print_json_field(kind, word, bytes, out);
                escape_stray_bytes(start, out);
            }
            FieldKind::Symbol if self.syntax != Syntax::Plain => print_nested_symbol(bytes, out),
            _ => self.print_field(kind, word, bytes, out),
        }
    }

    /// Appends a value of a plain layout with tabs, so that it reads back from a TSV file. It has quotes only where it would
    /// not without them.
    pub fn print_tsv_cell(&self, rows: &Rows, row: usize, column: usize, out: &mut Vec<u8>) {
        let kind = self.fields[column];
        let (word, bytes) = rows.cell(kind, column, row);
        let start = out.len();
        let looks_guarded = kind == FieldKind::Symbol && unguarded(bytes).len() < bytes.len();
        out.extend(looks_guarded.then_some(b'\''));
        match kind {
            FieldKind::Nested(shape) if self.nested_loss(shape, bytes).is_some() => {
                self.print_nested(shape, bytes, true, out);
            }
            _ => self.print_field(kind, word, bytes, out),
        }
        let field = &out[start..];
        if looks_guarded || field.starts_with(b"\"") || memchr::memchr3(b'\t', b'\n', b'\r', field).is_some() {
            enclose(start, out);
        }
    }
}

fn escape_stray_bytes(start: usize, out: &mut Vec<u8>) {
    if str::from_utf8(&out[start..]).is_err() {
        for piece in out.split_off(start).utf8_chunks() {
            out.extend_from_slice(piece.valid().as_bytes());
            piece.invalid().iter().for_each(|byte| _ = write!(out, "\\udc{byte:02x}"));
        }
    }
}
