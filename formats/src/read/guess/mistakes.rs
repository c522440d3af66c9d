//! Signs that a text, though it can be read, is not read as it was meant.

use super::sample::{Row, Sample, could_be_name};
use crate::names::{fields_named, is_same_name, match_columns};
use crate::read::fields::Splitter;
use crate::read::lines::BadField;
use crate::scalar::quote;
use crate::{Doubt, FieldKind, Layout, Syntax};

/// The rows that are looked at. A mistake of the whole file shows in them, and the look costs next to nothing.
const ROWS: usize = 32;

/// What people call columns, whatever the program does.
const USUAL_NAMES: [&str; 16] = [
    "id", "name", "key", "value", "label", "type", "from", "to", "source", "target", "src", "dst", "parent", "child",
    "subject", "object",
];

fn doubt(sample: &Sample, row: &Row, doubt: fn(String) -> Doubt) -> BadField {
    BadField::at(sample.text, row.range.start, doubt(quote(sample.line(row))))
}

/// What looks wrong in a text that is read as Soufflé reads it.
pub(super) fn in_facts(sample: &Sample, layout: &Layout) -> Vec<BadField> {
    let (splitter, mut doubts) = (Splitter::new(layout), Vec::new());
    if let Some(header) = sample.rows(&splitter, sample.start).take(usize::from(layout.headers)).next() {
        let fields = match_columns(&layout.names, &header.cells).unwrap_or_default();
        let is_moved = layout.sources.is_none() && fields.iter().enumerate().any(|(at, &field)| at != field);
        doubts.extend(is_moved.then(|| doubt(sample, &header, Doubt::UnreadHeader)));
    }
    if !layout.fields.contains(&FieldKind::Symbol) {
        return doubts;
    }
    let start = sample.after_header(layout);
    let rows: Vec<Row> = sample.rows(&splitter, start).take(ROWS).collect();
    doubts.extend(unknown_header(sample, layout, &rows, false).filter(|_| !layout.headers));
    doubts.extend(rows.iter().find(|row| row.is_comment).map(|row| doubt(sample, row, Doubt::CommentAsRow)));
    doubts.extend(unsplit_lines(sample, layout, &rows));
    if layout.syntax == Syntax::Plain {
        let cells: Vec<_> = rows.iter().map(|row| splitter.cells(sample.line(row))).collect();
        let is_quoted = |field: usize| cells.iter().all(|row| row.get(field).is_some_and(|cell| cell.1));
        let first = rows.first().filter(|_| (0..layout.width()).any(is_quoted));
        doubts.extend(first.map(|row| doubt(sample, row, Doubt::QuotesAsData)));
    }
    if let Err(error) = str::from_utf8(&sample.text[start..]) {
        doubts.push(BadField::at(sample.text, start + error.valid_up_to(), Doubt::NotUtf8));
    }
    if layout.fields.len() == 1 && sample.text.len() == sample.head.len() {
        let blank = [&b"\n\n"[..], b"\n\r\n"].into_iter().find(|ending| sample.text.ends_with(ending));
        let at = blank.map(|ending| sample.text.len() + 1 - ending.len());
        doubts.extend(at.map(|at| BadField::at(sample.text, at, Doubt::BlankAsRow)));
    }
    doubts
}

/// A line at the top that is read as a row, and may be a header. Where one `is_usual`, any line of words may be.
pub(super) fn unknown_header(sample: &Sample, layout: &Layout, rows: &[Row], is_usual: bool) -> Option<BadField> {
    let (first, others) = rows.split_first()?;
    let names_all = |row: &&Row| layout.names.iter().all(|name| !fields_named(name, &row.cells).is_empty());
    let is_known = |cell: &String| {
        let mut names = USUAL_NAMES.into_iter().chain(layout.names.iter().map(String::as_str));
        names.any(|name| name.len() > 1 && is_same_name(name, cell))
    };
    let recurs = |row: &Row| row.cells.iter().any(|cell| first.cells.contains(cell));
    let has_digits = |row: &Row| row.cells.iter().any(|cell| cell.bytes().any(|byte| byte.is_ascii_digit()));
    let stands_out = others.len() > 2 && !has_digits(first) && others.iter().all(has_digits);
    let is_words = !first.cells.is_empty() && first.cells.iter().all(|cell| could_be_name(cell));
    let is_likely = first.cells.iter().all(is_known) || (is_usual || stands_out) && !others.iter().any(recurs);
    let has_words = layout.names.iter().any(|name| name.len() > 1);
    let named = rows.iter().take(if has_words { ROWS } else { 1 }).find(names_all);
    let header = named.or(Some(first).filter(|_| is_words && is_likely && !others.is_empty()));
    header.map(|row| doubt(sample, row, Doubt::HeaderAsRow))
}

/// Lines that are each one symbol, though all have the same delimiters in them.
pub(super) fn unsplit_lines(sample: &Sample, layout: &Layout, rows: &[Row]) -> Option<BadField> {
    let first = rows.first().filter(|_| layout.fields == [FieldKind::Symbol] && rows.len() > 1)?;
    let count = |row: &Row, byte: u8| sample.line(row).iter().filter(|&&it| it == byte).count();
    let is_regular = |&byte: &u8| rows.iter().all(|row| count(row, byte) == count(first, byte).max(1));
    let is_bare = !sample.line(first).starts_with(b"\"") && first.cells.len() == 1 && layout.delimiter == b"\t";
    (is_bare && b",;".iter().any(is_regular)).then(|| doubt(sample, first, Doubt::Unsplit))
}

/// Quotes among tabs that are taken off, though no symbol needed them and not all have them.
pub(super) fn needless_quotes(sample: &Sample, layout: &Layout, rows: &[Row]) -> Option<BadField> {
    let splitter = Splitter::new(layout);
    let symbols = rows.iter().flat_map(|row| {
        let cells = splitter.cells(sample.line(row)).into_iter().enumerate();
        cells.filter(|(field, _)| layout.kind_of_field(*field) == Some(FieldKind::Symbol)).map(move |it| (row, it.1))
    });
    let (quoted, bare): (Vec<_>, Vec<_>) = symbols.partition(|(_, (_, is_quoted))| *is_quoted);
    // A spreadsheet also quotes what has a comma.
    let is_needed = quoted.iter().any(|(_, (cell, _))| layout.needs_quotes(cell) || cell.contains(&b','));
    let (first, _) = quoted.first().filter(|_| layout.syntax == Syntax::Quoted && !is_needed && !bare.is_empty())?;
    Some(doubt(sample, first, Doubt::QuotesTakenOff))
}
