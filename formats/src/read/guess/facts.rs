//! The form of a text that Soufflé reads with no error. It keeps that meaning, or is refused where that is plainly not meant.

use super::sample::{Row, Sample};
use super::{Form, Hints, header};
use crate::read::fields::Splitter;
use crate::read::lines::BadField;
use crate::{Ambiguity, Doubt, FieldKind, Layout, Syntax};

/// The rows that are looked at. A mistake of the whole file shows in them, and the look costs next to nothing.
const ROWS: usize = 32;

pub(super) fn form(sample: &Sample, declared: Layout, hints: &Hints) -> Result<Form, BadField> {
    let splitter = Splitter::new(&declared);
    let is_skipped = |row: &Row| {
        row.is_comment && declared.habits.comments == Some(true)
            || row.cells.is_empty() && declared.habits.skips_empty == Some(true)
    };
    let rows: Vec<Row> = sample.rows(&splitter, sample.start).filter(|row| !is_skipped(row)).take(ROWS).collect();
    let mut form = Form::new(Layout { headers: false, ..declared.clone() }, sample.after_header(&declared));
    let Some((first, others)) = rows.split_first() else {
        form.layout.habits.is_lenient = true;
        return Ok(form);
    };
    let has_words = declared.names.iter().any(|name| name.len() > 1);
    if declared.headers {
        form.start = first.range.end;
        form.leave_open(header::row_as_header(sample, &form.layout, first, others));
        form.layout.found.header = Some(sample.line(first).into());
        if first.cells.len() >= declared.width() {
            let bound = form.layout.bind(first.cells.clone());
            bound.map_err(|problem| BadField::at(sample.text, first.range.start, problem))?;
        }
    } else if hints.headers.is_none() && has_words && first.names_all(&declared) {
        form.leave_open(Some(sample.blame(first, Ambiguity::HeaderOrRow)));
    }
    let rows = &rows[usize::from(declared.headers)..];
    if let Some(first) = rows.first() {
        fix_width(sample, &mut form, first, rows);
    }
    let is_bare = declared.syntax == Syntax::Plain && hints.is_quoted.is_none();
    form.layout.habits.doubts_quotes = hints.is_piped && is_bare && declared.has_symbols();
    form.layout.habits.is_lenient = true;
    if declared.fields.contains(&FieldKind::Symbol) {
        form.doubts.extend(mistakes(sample, &declared, rows, is_bare));
    }
    Ok(form)
}

/// Holds all lines to the fields that the first has, where one with more may have a delimiter in a symbol, or a field that
/// keeps it apart under a sum.
fn fix_width(sample: &Sample, form: &mut Form, first: &Row, rows: &[Row]) {
    let (least, most) = (form.layout.width(), Splitter::new(&form.layout).cells(sample.line(first)).len());
    let with_width = |width: usize| {
        let mut layout = form.layout.clone();
        layout.habits.width = Some(width);
        layout
    };
    // A record has delimiters of its own, and some lines may end in one.
    let widths = || (least..=most).rev().filter(|&width| sample.is_row(first, &with_width(width)));
    let fits_all = |&width: &usize| width == least || sample.fits(&with_width(width), form.start).is_ok();
    let width = widths().find(fits_all).or_else(|| widths().next()).unwrap_or(least);
    let has_surplus = width > least && rows.iter().any(|row| row.cells.len() > least);
    let is_picked = form.layout.sources.is_some() && form.layout.found.names.is_empty();
    let is_fixed = !is_picked && (form.layout.has_symbols() || form.layout.is_counted);
    if is_fixed && has_surplus && form.layout.sources.is_none() {
        form.doubts.push(BadField::at(sample.text, first.range.start, Doubt::Surplus(least)));
    }
    form.layout.note_ignored(form.layout.found.names.len().max(if has_surplus { width } else { least }));
    form.layout.habits.width = Some(width).filter(|_| is_fixed);
}

/// What looks as if it were not meant to be a part of the symbols.
fn mistakes(sample: &Sample, layout: &Layout, rows: &[Row], is_bare: bool) -> Vec<BadField> {
    let splitter = Splitter::new(layout);
    let comment = rows.iter().find(|row| row.is_comment).map(|row| sample.blame(row, Doubt::CommentAsRow));
    let cells: Vec<_> = rows.iter().map(|row| splitter.cells(sample.line(row))).collect();
    let is_quoted = |field: usize| cells.iter().all(|row| row.get(field).is_some_and(|cell| cell.1));
    let quoted = rows.first().filter(|_| is_bare && (0..layout.width()).any(is_quoted));
    let may_be_row = layout.fields.len() == 1 && sample.is_whole && layout.habits.skips_empty.is_none();
    let blank = [&b"\n\n"[..], b"\n\r\n"].into_iter().find(|ending| may_be_row && sample.text.ends_with(ending));
    let blank = blank.map(|ending| BadField::at(sample.text, sample.text.len() + 1 - ending.len(), Doubt::BlankAsRow));
    [comment, quoted.map(|row| sample.blame(row, Doubt::QuotesAsData)), blank].into_iter().flatten().collect()
}
