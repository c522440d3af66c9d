//! The dialect of a text that Soufflé reads with no error. The text keeps that meaning, or is refused where
//! that is plainly not meant.

use super::sample::{SampleRow, TextSample};
use super::{CsvDialect, Hints, Sniffed, header};
use crate::error::BadField;
use crate::names::has_all;
use crate::{Ambiguity, FieldKind, Layout, ReadWarning, Syntax, TextOptions};

/// The rows that are looked at. A mistake of the whole file shows in them, and the look costs next to nothing.
const ROWS: usize = 32;

pub(super) fn dialect(sample: &TextSample, declared: Layout, hints: &Hints) -> Sniffed {
    let is_skipped = |row: &SampleRow| {
        row.is_comment && declared.text_options.comments == Some(true)
            || row.cells.is_empty() && declared.text_options.skips_empty == Some(true)
    };
    let rows: Vec<SampleRow> = sample.rows(&declared, sample.start).filter(|row| !is_skipped(row)).take(ROWS).collect();
    let mut dialect = CsvDialect::new(Layout { headers: false, ..declared.clone() }, sample.after_header(&declared));
    let Some((first, others)) = rows.split_first() else {
        dialect.layout.text_options.is_lenient = true;
        return Ok(dialect);
    };
    let has_words = declared.names.iter().any(|name| name.len() > 1);
    if declared.headers {
        dialect.start = first.range.end;
        dialect.note_ambiguity(header::row_as_header(sample, &dialect.layout, first, others));
        dialect.layout.found.header = Some(sample.line(first).into());
        if first.cells.len() >= declared.width() {
            dialect.layout.bind(first.cells.clone()).map_err(|problem| sample.blame(first, |_| problem))?;
        }
    } else if hints.headers.is_none() && has_words && has_all(&declared.names, &first.cells) {
        dialect.note_ambiguity(Some(sample.blame(first, Ambiguity::HeaderOrRow)));
    }
    let rows = &rows[usize::from(declared.headers)..];
    if let Some(first) = rows.first() {
        fix_width(sample, &mut dialect, first, rows);
    }
    let is_bare = declared.syntax == Syntax::Plain && hints.is_quoted.is_none();
    dialect.layout.text_options.refuses_quotes = hints.is_piped && is_bare && declared.has_symbols();
    dialect.layout.text_options.is_lenient = true;
    if declared.fields.contains(&FieldKind::Symbol) {
        dialect.warnings.extend(mistakes(sample, &declared, rows, is_bare));
    }
    Ok(dialect)
}

/// Holds all lines to the fields that the first has, where one with more may have a delimiter in a symbol, or a field that
/// keeps it apart under a sum.
fn fix_width(sample: &TextSample, dialect: &mut CsvDialect, first: &SampleRow, rows: &[SampleRow]) {
    let least = dialect.layout.width();
    let most = sample.fields(first, &dialect.layout).len();
    let text_options = dialect.layout.text_options;
    let with_width =
        |width| Layout { text_options: TextOptions { width: Some(width), ..text_options }, ..dialect.layout.clone() };
    // A record has delimiters of its own, and some lines may end in one.
    let widths = || (least..=most).rev().filter(|&width| sample.is_row(first, &with_width(width)));
    let fits_all = |&width: &usize| width == least || sample.fits(&with_width(width), dialect.start).is_ok();
    let width = widths().find(fits_all).or_else(|| widths().next()).unwrap_or(least);
    let has_surplus = width > least && rows.iter().any(|row| row.cells.len() > least);
    let is_picked = dialect.layout.sources.is_some() && dialect.layout.found.names.is_empty();
    let is_fixed = !is_picked && (dialect.layout.has_symbols() || dialect.layout.is_counted);
    if is_fixed && has_surplus && dialect.layout.sources.is_none() {
        dialect.warnings.push(sample.blame(first, |_| ReadWarning::Surplus(least)));
    }
    dialect.layout.note_ignored(dialect.layout.found.names.len().max(if has_surplus { width } else { least }));
    dialect.layout.text_options.width = Some(width).filter(|_| is_fixed);
}

/// What looks as if it were not meant to be a part of the symbols.
fn mistakes(sample: &TextSample, layout: &Layout, rows: &[SampleRow], is_bare: bool) -> Vec<BadField> {
    let comment = rows.iter().find(|row| row.is_comment).map(|row| sample.blame(row, ReadWarning::CommentAsRow));
    let cells: Vec<_> = rows.iter().map(|row| sample.fields(row, layout)).collect();
    let is_quoted = |field: usize| cells.iter().all(|row| row.get(field).is_some_and(|cell| cell.1));
    let quoted = rows.first().filter(|_| is_bare && (0..layout.width()).any(is_quoted));
    let may_be_row = layout.fields.len() == 1 && sample.is_whole && layout.text_options.skips_empty.is_none();
    let blank = [&b"\n\n"[..], b"\n\r\n"].into_iter().find(|ending| may_be_row && sample.text.ends_with(ending));
    let blank =
        blank.map(|ending| BadField::at(sample.text, sample.text.len() + 1 - ending.len(), ReadWarning::BlankAsRow));
    [comment, quoted.map(|row| sample.blame(row, ReadWarning::QuotesAsData)), blank].into_iter().flatten().collect()
}
