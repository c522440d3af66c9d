//! Chooses what separates the fields of a text, and whether quotes and blanks belong to them.
//!
//! A header with the names of the columns decides. Without one, it is the first delimiter that most lines have and that
//! makes rows of them all, unless another would do as well.

use super::header::{self, Header};
use super::sample::{Row, Sample};
use super::{Custom, Form, Hints, facts};
use crate::read::fields::Splitter;
use crate::read::lines::BadField;
use crate::scalar::{self, Invalid, quote};
use crate::{Ambiguity, Doubt, FieldKind, Layout, Problem, Syntax};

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
    let has_text = layout.has_symbols();
    let is_one_symbol = layout.fields.len() == 1 && layout.sources.is_none() && has_text;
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
            let problem = Ambiguity::TwoDelimiters(quote(&chosen.delimiter), quote(&rival.delimiter));
            Err(BadField::at(sample.text, chosen.form?.start, problem))
        }
    }
}

fn read(sample: &Sample, declared: &Layout, hints: &Hints, delimiter: &[u8]) -> Reading {
    let mut layout = Layout { delimiter: delimiter.to_vec(), headers: false, ..declared.clone() };
    layout.syntax = if hints.is_quoted == Some(false) { Syntax::Plain } else { Syntax::Quoted };
    layout.habits.is_guessed = true;
    layout.habits.is_spaced =
        delimiter == b" " && !(hints.has_delimiter && declared.delimiter == b" " && declared.has_symbols());
    layout.habits.is_padded = hints.is_quoted != Some(true) && is_padded(sample, &layout);
    if delimiter == b"\t" && hints.is_quoted.is_none() && has_bare_quotes(sample, &layout) {
        layout.syntax = Syntax::Plain;
        layout.habits.doubts_quotes = true;
    }
    let (header, mut form) = header::find(sample, &layout, hints);
    if let Some(form) = form.as_mut().ok().filter(|form| layout.habits.is_padded && !shows_padding(sample, form)) {
        // Below a header that has no blanks, they are data, as RFC 4180 has it.
        layout.habits.is_padded = header == Header::None;
        form.layout.habits.is_padded = header == Header::None;
        let first = sample.rows(&Splitter::new(&layout), form.start).find(Row::has_values);
        let first = first.filter(|_| header == Header::None && layout.has_symbols());
        form.leave_open(first.map(|first| sample.blame(&first, Ambiguity::PaddingOrData)));
    }
    let splitter = Splitter::new(&layout);
    let rows = sample.rows(&splitter, form.as_ref().map_or(sample.start, |form| form.start));
    let rows: Vec<Row> = rows.filter(Row::has_values).take(COUNTED_ROWS).collect();
    let delimited = rows.iter().filter(|row| splitter.cells(sample.line(row)).len() > 1).count();
    // Lines that all start with `#` may be rows of Soufflé's text.
    let is_bare = header != Header::None || delimiter == b"\t" && sample.text.contains(&b'\t');
    let is_common = delimited > 0 && 2 * delimited >= rows.len() || rows.is_empty() && is_bare;
    let is_regular = rows.iter().all(|row| row.cells.len() == rows[0].cells.len().max(layout.width()));
    if header == Header::None {
        form = form.and_then(|form| without_header(sample, form, &rows, hints));
    }
    if let Some(form) = form.as_mut().ok().filter(|_| delimiter == b"\t" && hints.is_quoted.is_none()) {
        form.leave_open(needless_quotes(sample, &form.layout, &rows));
    }
    let misfit = form.as_ref().ok().and_then(|form| sample.fits(&form.layout, form.start).err());
    Reading { delimiter: delimiter.to_vec(), header, form, misfit, is_common, is_regular }
}

/// Settles how many fields a row has, and whether quotes among tabs are data.
fn without_header(sample: &Sample, mut form: Form, rows: &[Row], hints: &Hints) -> Result<Form, BadField> {
    let (arity, has_tabs) = (form.layout.width(), form.layout.delimiter == b"\t");
    let is_table = matches!(hints.custom, Custom::Csv | Custom::Tsv);
    if has_tabs && hints.is_quoted != Some(true) {
        let mut plain = Layout { syntax: Syntax::Plain, ..form.layout.clone() };
        let habits = &mut plain.habits;
        (habits.is_lenient, habits.is_guessed, habits.is_padded, habits.doubts_quotes, habits.guards_formulas) =
            Default::default();
        // This is what an `.output` writes by default.
        if hints.custom == Custom::Csv && hints.is_quoted.is_none() && arity > 1 && sample.fits_exactly(&plain) {
            return facts::form(sample, plain, hints);
        }
        form.layout.habits.guards_formulas &= !(hints.may_be_output && arity == 1);
        if !is_table && !sample.text.contains(&b'"') {
            form.layout.syntax = Syntax::Plain;
            form.layout.habits.doubts_quotes = hints.is_quoted.is_none();
        }
    }
    if hints.custom == Custom::Csv && !hints.has_delimiter {
        form.leave_open(unsplit_lines(sample, &form.layout, rows));
    }
    // Soufflé's text has no header unless it says so, even where it has a comment or a blank line.
    if hints.headers.is_none() && (is_table || !has_tabs) {
        form.leave_open(header::header_or_row(sample, &form.layout, hints, rows));
    }
    form.layout.habits.width = Some(arity);
    form.layout.note_ignored(arity);
    let Some(first) = rows.first().filter(|first| first.cells.len() > arity) else { return Ok(form) };
    if sample.parse(&form.layout, first.range.clone()).is_ok() {
        // The first row's commas are those of a record.
        return Ok(form);
    }
    if form.layout.sources.is_none() {
        if may_be_cut(&form.layout, rows) {
            return Err(sample.blame(first, |line| Ambiguity::CutValue(line, arity)));
        }
        form.doubts.push(BadField::at(sample.text, first.range.start, Doubt::Surplus(arity)));
    }
    form.layout.habits.width = Some(first.cells.len());
    form.layout.note_ignored(first.cells.len());
    Ok(form)
}

/// Refuses lines that would each be one symbol, though all have the same delimiters in them.
fn unsplit_lines(sample: &Sample, layout: &Layout, rows: &[Row]) -> Option<BadField> {
    let first = rows.first().filter(|_| layout.fields == [FieldKind::Symbol] && layout.delimiter == b"\t")?;
    let splitter = Splitter::new(layout);
    // One field in quotes has no delimiters outside them.
    let count = |row: &Row, byte: u8| match &splitter.cells(sample.line(row))[..] {
        [(cell, false)] => cell.iter().filter(|&&it| it == byte).count(),
        _ => 0,
    };
    let is_regular = |&byte: &u8| rows.iter().all(|row| count(row, byte) > 0);
    b",;".iter().any(is_regular).then(|| sample.blame(first, Ambiguity::SymbolOrFields))
}

/// Refuses quotes among tabs that no symbol needs, where not all have them.
fn needless_quotes(sample: &Sample, layout: &Layout, rows: &[Row]) -> Option<BadField> {
    let splitter = Splitter::new(layout);
    let symbols = rows.iter().flat_map(|row| {
        let cells = splitter.cells(sample.line(row)).into_iter().enumerate();
        cells.filter(|(field, _)| layout.kind_of_field(*field) == Some(FieldKind::Symbol)).map(move |it| (row, it.1))
    });
    let (quoted, bare): (Vec<_>, Vec<_>) = symbols.partition(|(_, (_, is_quoted))| *is_quoted);
    // A spreadsheet also quotes what has a comma, and R and Python leave only numbers bare.
    let is_needed = quoted.iter().any(|(_, (cell, _))| layout.needs_quotes(cell) || cell.contains(&b','));
    let has_bare_text = bare.iter().any(|(_, (cell, _))| !cell.is_empty() && scalar::float_field(cell).is_err());
    let (first, _) = quoted.first().filter(|_| layout.syntax == Syntax::Quoted && !is_needed && has_bare_text)?;
    Some(sample.blame(first, Ambiguity::QuotesOrData))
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
    rows.iter().all(|row| row.0) && rows.iter().any(|row| row.1) && !layout.delimiter.contains(&b' ')
}

/// Whether a blank stands where it cannot be data: beside a name of the header, a number, or a field in quotes.
fn shows_padding(sample: &Sample, form: &Form) -> bool {
    let mut layout = form.layout.clone();
    layout.habits.is_padded = false;
    let splitter = Splitter::new(&layout);
    let is_padded = |cell: &[u8]| cell.len() > cell.trim_ascii().len() && !cell.trim_ascii().is_empty();
    let has_padding = |line: &[u8], is_header: bool| {
        splitter.cells(line).iter().enumerate().any(|(field, (cell, is_quoted))| {
            let is_number = layout.kind_of_field(field).is_some_and(|kind| kind != FieldKind::Symbol);
            !is_quoted && is_padded(cell) && (is_header || is_number || cell.trim_ascii_start().starts_with(b"\""))
        })
    };
    let mut rows = sample.rows(&splitter, form.start).filter(Row::has_values).take(COUNTED_ROWS);
    let header = layout.found.header.as_deref().map(|line| line.strip_prefix(b"# ").unwrap_or(line));
    header.is_some_and(|header| has_padding(header, true)) || rows.any(|row| has_padding(sample.line(&row), false))
}

/// Whether a quote stands where no program that quotes all such fields would leave one, and no field needs its quotes.
fn has_bare_quotes(sample: &Sample, layout: &Layout) -> bool {
    if !sample.text.contains(&b'"') {
        return false;
    }
    let splitter = Splitter::new(layout);
    let end = splitter.rows_end(sample.text).filter(|_| sample.text.len() < sample.head.len());
    let rows = sample.rows(&splitter, sample.start).take_while(|row| end.is_none_or(|end| row.range.start < end));
    let (mut has_bare, mut has_needed) = (false, false);
    for row in rows.filter(|row| !row.is_comment && row.cells.len() >= layout.width()) {
        for (cell, is_quoted) in splitter.cells(sample.line(&row)) {
            has_bare |= !is_quoted && cell.contains(&b'"');
            has_needed |= is_quoted && (cell.starts_with(b"\"") || cell.iter().any(|byte| b"\t\r\n".contains(byte)));
        }
    }
    has_bare && !has_needed
}
