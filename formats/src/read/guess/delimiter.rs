//! Chooses what separates the fields of a text, and whether quotes and blanks belong to them.
//!
//! A header with the names of the columns decides. Without one, it is the first delimiter that most lines have and that
//! makes rows of them all, unless another would do as well.

use super::header::{self, Header};
use super::sample::{Row, Sample};
use super::{Custom, Form, Hints, mistakes};
use crate::read::fields::Splitter;
use crate::read::lines::BadField;
use crate::scalar::{Invalid, quote};
use crate::{Doubt, FieldKind, Layout, Problem, Syntax};

/// A space stands for any run of spaces and tabs.
const DELIMITERS: [&[u8]; 5] = [b"\t", b",", b";", b"|", b" "];

/// The rows whose fields are counted.
const COUNTED_ROWS: usize = 200;

/// A text as one delimiter has it.
struct Reading {
    delimiter: Vec<u8>,
    header: Header,
    form: Result<Form, BadField>,
    /// The first line that is no row in that form.
    misfit: Option<BadField>,
    /// Whether most lines have the delimiter, and whether all have the same number of fields, and enough.
    is_common: bool,
    is_regular: bool,
}

impl Reading {
    fn fits(&self) -> bool {
        self.form.is_ok() && self.misfit.is_none()
    }

    /// Higher for a reading whose fault is more likely that of the file.
    fn progress(&self) -> (Option<usize>, bool) {
        let fault = self.misfit.as_ref().or(self.form.as_ref().err());
        let is_miscounted = |bad: &BadField| {
            matches!(bad.problem, Problem::TooFewFields { .. } | Problem::TooManyFields { .. } | Problem::Quotes { .. })
        };
        (fault.map(|bad| bad.line_start), !fault.is_some_and(is_miscounted))
    }

    fn has_doubtful_comma(&self) -> bool {
        matches!(self.misfit, Some(BadField { problem: Problem::Value { cause: Invalid::Grouped, .. }, .. }))
    }
}

pub(super) fn choose(sample: &Sample, layout: &Layout, hints: &Hints) -> Result<Form, BadField> {
    let given = hints.has_delimiter.then_some(&layout.delimiter[..]);
    let has_decimal_comma = layout.habits.has_decimal_comma;
    let usual: &[u8] = given.unwrap_or(match hints.custom {
        Custom::Csv if has_decimal_comma => b";",
        Custom::Csv => b",",
        _ => b"\t",
    });
    // Blanks are in all kinds of text, and one symbol may hold anything.
    let (has_text, is_one_symbol) = (layout.has_symbols(), layout.width() == 1 && layout.has_symbols());
    let is_possible = |it: &&[u8]| *it != usual && sample.text.contains(&it[0]) && !(is_one_symbol && *it == b" ");
    let mut readings: Vec<Reading> = Vec::new();
    for delimiter in [usual].into_iter().chain(DELIMITERS.into_iter().filter(is_possible)) {
        let reading = read(sample, layout, hints, delimiter);
        let is_plain = reading.is_common && (delimiter == b"\t" || Some(delimiter) == given);
        if reading.fits() && (reading.header == Header::Named || is_plain) {
            return reading.form;
        }
        readings.push(reading);
    }
    if let Some(at) = readings.iter().position(|it| it.header == Header::Named && it.delimiter != b" ") {
        return readings.swap_remove(at).form;
    }
    let has_other = readings.iter().any(|it| it.is_common && it.delimiter != b" ");
    let may_hide_a_field = sample.text.windows(2).any(|pair| pair == b"\t\t") || has_text && has_other;
    let splits_symbol = |it: &Reading| {
        let is_trailing = it.fits() && it.form.as_ref().is_ok_and(|form| form.layout.width() == 1);
        is_one_symbol && it.delimiter != b"\t" && !is_trailing
    };
    readings.retain(|it| it.is_common && !splits_symbol(it) && !(it.delimiter == b" " && may_hide_a_field));
    let Some(at) = readings.iter().position(Reading::fits) else {
        let likeliest = readings.into_iter().rev().max_by_key(|it| (it.has_doubtful_comma(), it.progress()));
        let alone = if layout.width() == 1 && given.is_none() { b"\t" } else { usual };
        return likeliest.unwrap_or_else(|| read(sample, layout, hints, alone)).form;
    };
    let chosen = readings.remove(at);
    let is_rival = |it: &Reading| it.is_regular && it.delimiter != b" " && (it.fits() || chosen.delimiter == b",");
    match readings.into_iter().filter(|it| !has_decimal_comma || it.delimiter != b",").find(is_rival) {
        None => chosen.form,
        Some(rival) if rival.has_doubtful_comma() => rival.form,
        Some(rival) => {
            let problem = Problem::TwoDelimiters(quote(&chosen.delimiter), quote(&rival.delimiter));
            Err(BadField::at(sample.text, chosen.form?.start, problem))
        }
    }
}

fn read(sample: &Sample, declared: &Layout, hints: &Hints, delimiter: &[u8]) -> Reading {
    let mut layout = Layout { delimiter: delimiter.to_vec(), headers: false, ..declared.clone() };
    layout.syntax = if hints.is_quoted == Some(false) { Syntax::Plain } else { Syntax::Quoted };
    layout.habits.skips_lines = true;
    layout.habits.is_spaced =
        delimiter == b" " && !(hints.has_delimiter && declared.delimiter == b" " && declared.has_symbols());
    layout.habits.is_padded = is_padded(sample, &layout);
    let has_bare_quotes = delimiter == b"\t" && hints.is_quoted.is_none() && has_bare_quotes(sample, &layout);
    if has_bare_quotes {
        layout.syntax = Syntax::Plain;
    }
    let (header, mut form) = header::find(sample, &layout, hints);
    let splitter = Splitter::new(&layout);
    let rows = sample.rows(&splitter, form.as_ref().map_or(sample.start, |form| form.start));
    let rows: Vec<Row> = rows.filter(|row| !row.is_comment && !row.cells.is_empty()).take(COUNTED_ROWS).collect();
    let delimited = rows.iter().filter(|row| splitter.cells(sample.line(row)).len() > 1).count();
    let is_common = delimited > 0 && 2 * delimited >= rows.len() || rows.is_empty() && header != Header::None;
    let is_regular = rows.iter().all(|row| row.cells.len() == rows[0].cells.len().max(layout.width()));
    if header == Header::None {
        form = form.and_then(|form| without_header(sample, form, &rows, hints));
    }
    let misfit = form.as_ref().ok().and_then(|form| sample.fits(&form.layout, form.start).err());
    Reading { delimiter: delimiter.to_vec(), header, form, misfit, is_common, is_regular }
}

/// Settles how many fields a row has, and whether quotes among tabs are data.
fn without_header(sample: &Sample, mut form: Form, rows: &[Row], hints: &Hints) -> Result<Form, BadField> {
    let (arity, has_tabs) = (form.layout.width(), form.layout.delimiter == b"\t");
    let mut plain = Layout { syntax: Syntax::Plain, ..form.layout.clone() };
    if has_tabs && hints.is_quoted.is_none() {
        plain.habits = crate::Habits { has_decimal_comma: plain.habits.has_decimal_comma, ..Default::default() };
        // This is what an `.output` writes by default.
        if hints.custom == Custom::Csv && arity > 1 && sample.fits_exactly(&plain) {
            let doubts = mistakes::in_facts(sample, &plain);
            plain.habits = crate::Habits { skips_lines: false, is_padded: false, ..form.layout.habits };
            return Ok(Form { layout: plain, start: sample.start, doubts });
        }
        if hints.custom != Custom::Tsv && hints.custom != Custom::Csv && !sample.text.contains(&b'"') {
            form.layout.syntax = Syntax::Plain;
        }
        form.doubts.extend(mistakes::needless_quotes(sample, &form.layout, rows));
    }
    if hints.headers.is_none() {
        form.doubts.extend(mistakes::unknown_header(sample, &form.layout, rows, !has_tabs));
    }
    form.doubts.extend(mistakes::unsplit_lines(sample, &form.layout, rows));
    form.layout.habits.width = Some(arity);
    let Some(first) = rows.first().filter(|first| first.cells.len() > arity) else { return Ok(form) };
    if sample.parse(&form.layout, first.range.clone()).is_ok() {
        // Its commas are those of a record.
        return Ok(form);
    }
    if form.layout.sources.is_none() {
        if may_be_cut(&form.layout, rows) {
            let problem = Problem::CutValue { text: quote(sample.line(first)), expected: arity };
            return Err(BadField::at(sample.text, first.range.start, problem));
        }
        form.doubts.push(BadField::at(sample.text, first.range.start, Doubt::Surplus(arity)));
    }
    form.layout.habits.width = Some(first.cells.len());
    Ok(form)
}

/// Whether the surplus fields may all be the rest of a value, as in `1,234`, `2,5` or `New York`.
fn may_be_cut(layout: &Layout, rows: &[Row]) -> bool {
    let (has_commas, has_spaces) = (layout.delimiter == b",", layout.delimiter == b" ");
    let is_digits = |cell: &str| !cell.is_empty() && cell.bytes().all(|byte| byte.is_ascii_digit());
    let is_cut = |kind: FieldKind, value: &str, next: &str| {
        let (value, group) = (value.trim_start_matches('-'), next.split('.').next().unwrap_or(next));
        let is_grouped = value.len() <= 3 && group.len() == 3 && is_digits(group);
        match kind {
            FieldKind::Symbol => has_spaces,
            FieldKind::Float if has_commas => is_digits(value) && is_digits(group),
            _ => (has_commas || has_spaces) && is_digits(value) && is_grouped,
        }
    };
    let longer = || rows.iter().filter(|row| row.cells.len() > layout.fields.len());
    let is_cut = |(at, &kind): (usize, _)| longer().all(|row| is_cut(kind, &row.cells[at], &row.cells[at + 1]));
    layout.fields.iter().enumerate().any(is_cut)
}

/// Whether each line that has the delimiter has a space beside every one, as in `a, b`. It may lack before a quote.
fn is_padded(sample: &Sample, layout: &Layout) -> bool {
    let splitter = Splitter::new(layout);
    let rows = sample.rows(&splitter, sample.start).filter(|row| !row.is_comment && row.cells.len() > 1);
    // Whether all of its delimiters may be padded, and whether any is.
    let padding = |row: Row| {
        let (cells, is_space) = (splitter.cells(sample.line(&row)), |byte: Option<&u8>| byte == Some(&b' '));
        cells[..row.cells.len()].windows(2).fold((true, false), |(all, any), pair| {
            let has_space = !pair[1].1 && is_space(pair[1].0.first()) || !pair[0].1 && is_space(pair[0].0.last());
            (all && (has_space || pair[1].1), any || has_space)
        })
    };
    let rows: Vec<(bool, bool)> = rows.take(COUNTED_ROWS).map(padding).collect();
    // The header may be written without.
    let rows = &rows[usize::from(rows.len() > 2)..];
    rows.iter().all(|row| row.0) && rows.iter().any(|row| row.1) && layout.delimiter != b" "
}

/// Whether a quote stands where no program that quotes fields would leave one.
fn has_bare_quotes(sample: &Sample, layout: &Layout) -> bool {
    let splitter = Splitter::new(layout);
    let end = splitter.rows_end(sample.text).filter(|_| sample.text.len() < sample.head.len());
    let rows = sample.rows(&splitter, sample.start).take_while(|row| end.is_none_or(|end| row.range.start < end));
    let is_bare = |(cell, is_quoted): &(std::borrow::Cow<[u8]>, bool)| !is_quoted && cell.contains(&b'"');
    sample.text.contains(&b'"')
        && rows
            .filter(|row| !row.is_comment && row.cells.len() >= layout.width())
            .any(|row| splitter.cells(sample.line(&row)).iter().any(is_bare))
}
