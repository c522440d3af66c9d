//! Reads back one row that [`Layout::print_tsv_cell`] has printed. Nothing is guessed, so every such row gives its values.

use draupnir_cursors::Word;

use super::formulas::unguarded;
use crate::batch::BatchBuilder;
use crate::scalar::quote;
use crate::{FieldKind, Layout, value};

/// The word and the bytes of each value of a line, of which its kind takes one. It fails with what is wrong.
pub fn parse_tsv_row(layout: &Layout, line: &[u8]) -> Result<Vec<(Word, Vec<u8>)>, String> {
    let line = line.strip_suffix(b"\n").map_or(line, |line| line.strip_suffix(b"\r").unwrap_or(line));
    let cells = if layout.fields.is_empty() && matches!(line, b"" | b"()") { Vec::new() } else { cells(line)? };
    if cells.len() != layout.fields.len() {
        let values = if cells.len() == 1 { "value" } else { "values" };
        return Err(format!("{} has {} {values}, and not {}", quote(line), cells.len(), layout.fields.len()));
    }
    let parse = |(column, cell): (usize, &Vec<u8>)| {
        let text = if layout.fields[column] == FieldKind::Symbol { unguarded(cell) } else { cell };
        let mut batch = BatchBuilder::default();
        let word = value::parse(layout, column, text, &mut batch).map_err(|problem| problem.to_string())?;
        Ok((word, batch.bytes))
    };
    cells.iter().enumerate().map(parse).collect()
}

/// The fields of a line, without their quotes.
fn cells(mut rest: &[u8]) -> Result<Vec<Vec<u8>>, String> {
    let mut cells = Vec::new();
    loop {
        let mut cell = Vec::new();
        if rest.starts_with(b"\"") {
            // Where a closing quote has another after it, the two stand for one.
            let mut parts = Vec::new();
            while let Some(inner) = rest.strip_prefix(b"\"") {
                let end = memchr::memchr(b'"', inner).ok_or_else(|| format!("{} has no closing quote", quote(rest)))?;
                parts.push(&inner[..end]);
                rest = &inner[end + 1..];
            }
            cell = parts.join(&b'"');
        } else {
            let end = memchr::memchr3(b'\t', b'\n', b'\r', rest).unwrap_or(rest.len());
            cell.extend(rest.split_off(..end).unwrap_or_default());
        }
        cells.push(cell);
        match rest {
            [] => return Ok(cells),
            [b'\t', after @ ..] => rest = after,
            [b'\n' | b'\r', ..] => return Err("it has more than one line".into()),
            _ => return Err(format!("{} follows a closing quote", quote(rest))),
        }
    }
}
