//! Chooses what separates the fields of a text, and whether quotes and blanks belong to them.
//!
//! A header with the names of the columns decides. Without one, it is the first delimiter that most lines have and that
//! makes rows of them all, unless another would do as well.

use super::header::{self, HeaderKind};
use super::sample::{SampleRow, TextSample};
use super::{CsvDialect, Hints, Sniffed, TextKind, facts};
use crate::error::BadField;
use crate::format::text::delimited::Splitter;
use crate::scalar::{self, Invalid, quote};
use crate::{Ambiguity, FieldKind, Layout, Problem, ReadWarning, Syntax};

/// A space stands for any run of spaces and tabs.
const DELIMITERS: [&[u8]; 5] = [b"\t", b",", b";", b"|", b" "];

/// The rows whose fields are counted: enough that a few odd lines do not outvote the others.
const COUNTED_ROWS: usize = 200;

/// What one delimiter makes of a text.
struct Candidate {
    delimiter: Vec<u8>,
    header: HeaderKind,
    dialect: Sniffed,
    /// The first line that is no row in that dialect.
    first_error: Option<BadField>,
    /// Whether most lines have the delimiter, and whether all have the same number of fields, and enough.
    is_common: bool,
    is_regular: bool,
}

impl Candidate {
    fn fits(&self) -> bool {
        self.dialect.is_ok() && self.first_error.is_none()
    }

    /// Higher for a candidate whose fault is more likely that of the file.
    fn progress(&self) -> (Option<usize>, bool) {
        let fault = self.first_error.as_ref().or(self.dialect.as_ref().err());
        let is_miscounted = |bad: &BadField| {
            matches!(bad.problem, Problem::TooFewFields { .. } | Problem::TooManyFields { .. } | Problem::Quotes { .. })
        };
        (fault.map(|bad| bad.line_start), !fault.is_some_and(is_miscounted))
    }

    fn has_ambiguous_comma(&self) -> bool {
        matches!(self.first_error, Some(BadField { problem: Problem::Value { cause: Invalid::Grouped, .. }, .. }))
    }
}

pub(super) fn choose(sample: &TextSample, layout: &Layout, hints: &Hints) -> Sniffed {
    let given = hints.has_delimiter.then_some(&layout.delimiter[..]);
    let has_decimal_comma = layout.text_options.has_decimal_comma;
    let usual: &[u8] = given.unwrap_or(match hints.custom {
        TextKind::Csv if has_decimal_comma => b";",
        TextKind::Csv => b",",
        _ => b"\t",
    });
    // Blanks are in all kinds of text, and one symbol may hold anything.
    let has_text = layout.has_symbols();
    let is_one_symbol = layout.fields.len() == 1 && layout.sources.is_none() && has_text;
    let is_possible = |it: &&[u8]| *it != usual && sample.text.contains(&it[0]) && !(is_one_symbol && *it == b" ");
    let mut candidates: Vec<Candidate> = Vec::new();
    for delimiter in [usual].into_iter().chain(DELIMITERS.into_iter().filter(is_possible)) {
        let candidate = try_delimiter(sample, layout, hints, delimiter);
        let is_plain = candidate.is_common && (delimiter == b"\t" || Some(delimiter) == given);
        if candidate.fits() && (candidate.header == HeaderKind::Named || is_plain) {
            return candidate.dialect;
        }
        candidates.push(candidate);
    }
    if let Some(at) = candidates.iter().position(|it| it.header == HeaderKind::Named && it.delimiter != b" ") {
        return candidates.swap_remove(at).dialect;
    }
    let has_other = candidates.iter().any(|it| it.is_common && it.delimiter != b" ");
    let may_hide_a_field = sample.text.windows(2).any(|pair| pair == b"\t\t") || has_text && has_other;
    let splits_symbol = |it: &Candidate| {
        let is_trailing = it.fits() && it.dialect.as_ref().is_ok_and(|dialect| dialect.layout.width() == 1);
        is_one_symbol && it.delimiter != b"\t" && !is_trailing
    };
    candidates.retain(|it| it.is_common && !splits_symbol(it) && !(it.delimiter == b" " && may_hide_a_field));
    let Some(at) = candidates.iter().position(Candidate::fits) else {
        let likeliest = candidates.into_iter().rev().max_by_key(|it| (it.has_ambiguous_comma(), it.progress()));
        let alone = if layout.width() == 1 && given.is_none() { b"\t" } else { usual };
        return likeliest.unwrap_or_else(|| try_delimiter(sample, layout, hints, alone)).dialect;
    };
    let chosen = candidates.remove(at);
    let is_rival = |it: &Candidate| it.is_regular && it.delimiter != b" " && (it.fits() || chosen.delimiter == b",");
    match candidates.into_iter().filter(|it| !has_decimal_comma || it.delimiter != b",").find(is_rival) {
        None => chosen.dialect,
        Some(rival) if rival.has_ambiguous_comma() => rival.dialect,
        Some(rival) => {
            let problem = Ambiguity::TwoDelimiters(quote(&chosen.delimiter), quote(&rival.delimiter));
            Err(BadField::at(sample.text, chosen.dialect?.start, problem))
        }
    }
}

fn try_delimiter(sample: &TextSample, declared: &Layout, hints: &Hints, delimiter: &[u8]) -> Candidate {
    let mut layout = Layout { delimiter: delimiter.to_vec(), headers: false, ..declared.clone() };
    layout.syntax = if hints.is_quoted == Some(false) { Syntax::Plain } else { Syntax::Quoted };
    layout.text_options.is_guessed = true;
    layout.text_options.is_spaced =
        delimiter == b" " && !(hints.has_delimiter && declared.delimiter == b" " && declared.has_symbols());
    layout.text_options.is_padded = hints.is_quoted != Some(true) && is_padded(sample, &layout);
    if delimiter == b"\t" && hints.is_quoted.is_none() && has_bare_quotes(sample, &layout) {
        layout.syntax = Syntax::Plain;
        layout.text_options.refuses_quotes = true;
    }
    let (header, mut dialect) = header::find(sample, &layout, hints);
    if let Some(dialect) =
        dialect.as_mut().ok().filter(|dialect| layout.text_options.is_padded && !shows_padding(sample, dialect))
    {
        // Below a header that has no blanks, they are data, as RFC 4180 has it.
        layout.text_options.is_padded = header == HeaderKind::None;
        dialect.layout.text_options.is_padded = header == HeaderKind::None;
        let first = sample.rows(&layout, dialect.start).find(SampleRow::has_values);
        let first = first.filter(|_| header == HeaderKind::None && layout.has_symbols());
        dialect.note_ambiguity(first.map(|first| sample.blame(&first, Ambiguity::PaddingOrData)));
    }
    let rows = sample.rows(&layout, dialect.as_ref().map_or(sample.start, |dialect| dialect.start));
    let rows: Vec<SampleRow> = rows.filter(SampleRow::has_values).take(COUNTED_ROWS).collect();
    let delimited = rows.iter().filter(|row| sample.fields(row, &layout).len() > 1).count();
    // Lines that all start with `#` may be rows of Soufflé's text.
    let is_bare = header != HeaderKind::None || delimiter == b"\t" && sample.text.contains(&b'\t');
    let is_common = delimited > 0 && 2 * delimited >= rows.len() || rows.is_empty() && is_bare;
    let is_regular = rows.iter().all(|row| row.cells.len() == rows[0].cells.len().max(layout.width()));
    if header == HeaderKind::None {
        dialect = dialect.and_then(|dialect| without_header(sample, dialect, &rows, hints));
    }
    if let Some(dialect) = dialect.as_mut().ok().filter(|_| delimiter == b"\t" && hints.is_quoted.is_none()) {
        dialect.note_ambiguity(needless_quotes(sample, &dialect.layout, &rows));
    }
    let first_error = dialect.as_ref().ok().and_then(|dialect| sample.fits(&dialect.layout, dialect.start).err());
    Candidate { delimiter: delimiter.to_vec(), header, dialect, first_error, is_common, is_regular }
}

/// Settles how many fields a row has, and whether quotes among tabs are data.
fn without_header(sample: &TextSample, mut dialect: CsvDialect, rows: &[SampleRow], hints: &Hints) -> Sniffed {
    let arity = dialect.layout.width();
    let has_tabs = dialect.layout.delimiter == b"\t";
    let is_table = matches!(hints.custom, TextKind::Csv | TextKind::Tsv);
    if has_tabs && hints.is_quoted != Some(true) {
        let mut plain = Layout { syntax: Syntax::Plain, ..dialect.layout.clone() };
        let text_options = &mut plain.text_options;
        text_options.is_lenient = false;
        text_options.is_guessed = false;
        text_options.is_padded = false;
        text_options.refuses_quotes = false;
        text_options.guards_formulas = false;
        // This is what an `.output` writes by default.
        if hints.custom == TextKind::Csv && hints.is_quoted.is_none() && arity > 1 && sample.fits_exactly(&plain) {
            return facts::dialect(sample, plain, hints);
        }
        dialect.layout.text_options.guards_formulas &= !(hints.may_be_output && arity == 1);
        if !is_table && !sample.text.contains(&b'"') {
            dialect.layout.syntax = Syntax::Plain;
            dialect.layout.text_options.refuses_quotes = hints.is_quoted.is_none();
        }
    }
    if hints.custom == TextKind::Csv && !hints.has_delimiter {
        dialect.note_ambiguity(unsplit_lines(sample, &dialect.layout, rows));
    }
    // Soufflé's text has no header unless it says so, even where it has a comment or a blank line.
    if hints.headers.is_none() && (is_table || !has_tabs) {
        dialect.note_ambiguity(header::header_or_row(sample, &dialect.layout, hints, rows));
    }
    dialect.layout.text_options.width = Some(arity);
    dialect.layout.note_ignored(arity);
    let Some(first) = rows.first().filter(|first| first.cells.len() > arity) else { return Ok(dialect) };
    if sample.parse(&dialect.layout, first.range.clone()).is_ok() {
        // The first row's commas are those of a record.
        return Ok(dialect);
    }
    if dialect.layout.sources.is_none() {
        if may_be_cut(&dialect.layout, rows) {
            return Err(sample.blame(first, |line| Ambiguity::CutValue(line, arity)));
        }
        dialect.warnings.push(sample.blame(first, |_| ReadWarning::Surplus(arity)));
    }
    dialect.layout.text_options.width = Some(first.cells.len());
    dialect.layout.note_ignored(first.cells.len());
    Ok(dialect)
}

/// Refuses lines that would each be one symbol, though all have the same delimiters in them.
fn unsplit_lines(sample: &TextSample, layout: &Layout, rows: &[SampleRow]) -> Option<BadField> {
    let first = rows.first().filter(|_| layout.fields == [FieldKind::Symbol] && layout.delimiter == b"\t")?;
    // One field in quotes has no delimiters outside them.
    let count = |row: &SampleRow, byte: u8| match &sample.fields(row, layout)[..] {
        [(cell, false)] => cell.iter().filter(|&&it| it == byte).count(),
        _ => 0,
    };
    let is_regular = |&byte: &u8| rows.iter().all(|row| count(row, byte) > 0);
    b",;".iter().any(is_regular).then(|| sample.blame(first, Ambiguity::SymbolOrFields))
}

/// Refuses quotes among tabs that no symbol needs, where not all have them.
fn needless_quotes(sample: &TextSample, layout: &Layout, rows: &[SampleRow]) -> Option<BadField> {
    let symbols = rows.iter().flat_map(|row| {
        let cells = sample.fields(row, layout).into_iter().enumerate();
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
fn may_be_cut(layout: &Layout, rows: &[SampleRow]) -> bool {
    let has_commas = layout.delimiter == b",";
    let has_spaces = layout.delimiter == b" ";
    let is_digits = |cell: &str| !cell.is_empty() && cell.bytes().all(|byte| byte.is_ascii_digit());
    let is_cut = |kind: FieldKind, value: &str, next: &str| {
        let value = value.trim_start_matches('-');
        let group = next.split('.').next().unwrap_or(next);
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
fn is_padded(sample: &TextSample, layout: &Layout) -> bool {
    let rows = sample.rows(layout, sample.start).filter(|row| !row.is_comment && row.cells.len() > 1);
    // Whether all of its delimiters may be padded, and whether any is.
    let padding = |row: SampleRow| {
        let is_space = |byte: Option<&u8>| byte == Some(&b' ');
        sample.fields(&row, layout)[..row.cells.len()].windows(2).fold((true, false), |(all, any), pair| {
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
fn shows_padding(sample: &TextSample, dialect: &CsvDialect) -> bool {
    let mut layout = dialect.layout.clone();
    layout.text_options.is_padded = false;
    let is_padded = |cell: &[u8]| cell.len() > cell.trim_ascii().len() && !cell.trim_ascii().is_empty();
    let has_padding = |line: &[u8], is_header: bool| {
        Splitter::new(&layout).cells(line).iter().enumerate().any(|(field, (cell, is_quoted))| {
            let is_number = !layout.takes_any_text(field);
            !is_quoted && is_padded(cell) && (is_header || is_number || cell.trim_ascii_start().starts_with(b"\""))
        })
    };
    let mut rows = sample.rows(&layout, dialect.start).filter(SampleRow::has_values).take(COUNTED_ROWS);
    let header = layout.found.header.as_deref().map(|line| line.strip_prefix(b"# ").unwrap_or(line));
    header.is_some_and(|header| has_padding(header, true)) || rows.any(|row| has_padding(sample.line(&row), false))
}

/// Whether a quote stands where no program that quotes all such fields would leave one, and no field needs its quotes.
fn has_bare_quotes(sample: &TextSample, layout: &Layout) -> bool {
    if !sample.text.contains(&b'"') {
        return false;
    }
    let end = Splitter::new(layout).rows_end(sample.text).filter(|_| sample.text.len() < sample.head.len());
    let rows = sample.rows(layout, sample.start).take_while(|row| end.is_none_or(|end| row.range.start < end));
    let mut has_bare = false;
    let mut has_needed = false;
    for row in rows.filter(|row| !row.is_comment && row.cells.len() >= layout.width()) {
        for (cell, is_quoted) in sample.fields(&row, layout) {
            has_bare |= !is_quoted && cell.contains(&b'"');
            has_needed |= is_quoted && (cell.starts_with(b"\"") || cell.iter().any(|byte| b"\t\r\n".contains(byte)));
        }
    }
    has_bare && !has_needed
}
