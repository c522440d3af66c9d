//! Finds the header of a text whose delimiter is known, and so where the rows begin and which field is which column.

use std::ops::RangeInclusive;

use super::sample::{SampleRow, TextSample, cells, could_be_name};
use super::{CsvDialect, Hints, Sniffed, TextKind};
use crate::error::BadField;
use crate::format::text::delimited::Splitter;
use crate::names::{fields_named, has_all, has_any, listed, only_count};
use crate::scalar::float_field;
use crate::{Ambiguity, FieldKind, Layout, ReadWarning};

/// The lines that may stand above a header, apart from comments and blank ones. Exported reports have a handful.
const MOST_TITLES: usize = 20;

/// The years that head the columns of tables, from the start of most statistics to the end of most forecasts. Each year more
/// would make more rows of plain numbers look like headers.
const YEARS: RangeInclusive<u16> = 1950..=2050;

/// What people type for a number that they do not have, beside the marks of tools that [`could_be_name`] knows.
const PLACEHOLDERS: [&str; 12] = [
    "unknown",
    "unk",
    "none",
    "nil",
    "missing",
    "unavailable",
    "not available",
    "not known",
    "no data",
    "undefined",
    "tbd",
    "tba",
];

/// What a text has in place of a header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum HeaderKind {
    None,
    /// A line of words that are not all the names of the columns.
    Other,
    Named,
}

/// The lines at the top of a text.
struct TopLines<'a> {
    sample: &'a TextSample<'a>,
    layout: &'a Layout,
    hints: &'a Hints,
    /// The comments before the first of the rows.
    comments: Vec<SampleRow>,
    /// The first few that are neither comments nor blank.
    rows: Vec<SampleRow>,
}

/// With no header, the width of the rows is left open. It fails if a header leaves unclear which field is which.
pub(super) fn find(sample: &TextSample, layout: &Layout, hints: &Hints) -> (HeaderKind, Sniffed) {
    let mut lines = sample.rows(layout, sample.start).filter(|row| !row.cells.is_empty()).peekable();
    let comments = std::iter::from_fn(|| lines.next_if(|row| row.is_comment)).collect();
    let rows = lines.filter(|row| !row.is_comment).take(MOST_TITLES + 2).collect();
    let mut top = TopLines { sample, layout, hints, comments, rows };
    top.promote_comment();
    let named = || top.named().map(|dialect| (HeaderKind::Named, dialect));
    let in_comment = || top.in_comment().map(|dialect| (HeaderKind::Named, Ok(dialect)));
    let other = || top.other().map(|dialect| (HeaderKind::Other, dialect));
    let found = (hints.headers != Some(false)).then(|| named().or_else(in_comment).or_else(other));
    found.flatten().unwrap_or_else(|| (HeaderKind::None, Ok(top.without_header())))
}

/// Refuses a line that is said to be a header, if it names no column and has values.
pub(super) fn row_as_header(
    sample: &TextSample,
    layout: &Layout,
    line: &SampleRow,
    below: &[SampleRow],
) -> Option<BadField> {
    let has_number = line.cells.iter().enumerate().any(|(field, cell)| {
        layout.kind_of_field(field).is_some_and(|kind| !kind.has_bytes()) && float_field(cell.as_bytes()).is_ok()
    });
    let has_values = has_number || shows_values(line, below) && sample.is_row(line, layout);
    let is_row = has_values && !has_any(&layout.names, &line.cells) && !heads_with_years(line, below);
    is_row.then(|| sample.blame(line, Ambiguity::RowAsHeader))
}

/// Whether a line has only words and years, and most values below each year are no years, as in `Country,2023,2024`.
fn heads_with_years(line: &SampleRow, below: &[SampleRow]) -> bool {
    let is_year = |cell: &String| cell.len() == 4 && cell.parse().is_ok_and(|year| YEARS.contains(&year));
    let years_below = |field: usize| below.iter().filter(|row| row.cells.get(field).is_some_and(is_year)).count();
    let cells = line.cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty());
    let (words, values): (Vec<_>, Vec<_>) = cells.partition(|(_, cell)| could_be_name(cell));
    !words.is_empty()
        && !values.is_empty()
        && values.iter().all(|&(field, cell)| is_year(cell) && 2 * years_below(field) < below.len())
        && !words.iter().any(|(_, word)| line.repeats(word, below))
}

/// Whether a line of words that names no column looks like a row that has a word for a number, as `Ada,unknown` does.
fn may_be_bad_row(layout: &Layout, line: &SampleRow, below: &[SampleRow]) -> bool {
    let is_capital = |cell: &str| cell.chars().next().filter(|it| it.is_alphabetic()).map(char::is_uppercase);
    let cells = line.cells.iter().enumerate().filter(|&(field, _)| layout.kind_of_field(field).is_some());
    let (symbols, numbers): (Vec<_>, Vec<_>) = cells.partition(|&(field, _)| layout.takes_any_text(field));
    // The names of a header are written in one style, and so are the values of a column.
    let is_styled_as_value = |field: usize, symbol: &str| {
        numbers.iter().all(|(_, word)| is_capital(word) != is_capital(symbol))
            && below.iter().filter_map(|row| row.cells.get(field)).all(|it| is_capital(it) == is_capital(symbol))
    };
    let is_placeholder = |word: &str| PLACEHOLDERS.iter().any(|it| it.eq_ignore_ascii_case(word));
    !has_any(&layout.names, &line.cells)
        && (numbers.iter().all(|(_, word)| is_placeholder(word))
            || symbols.iter().any(|(_, symbol)| line.repeats(symbol, below))
            || !symbols.is_empty() && symbols.iter().all(|&(field, symbol)| is_styled_as_value(field, symbol)))
}

/// Whether a line shows that it is no header: it has no word, or a word that comes again, or a value such as a number
/// above another.
fn shows_values(line: &SampleRow, below: &[SampleRow]) -> bool {
    let is_value =
        |row: &SampleRow, field: usize| row.cells.get(field).is_some_and(|it| !it.is_empty() && !could_be_name(it));
    let is_above_value = |field: usize| below.is_empty() || below.iter().any(|row| is_value(row, field));
    !line.cells.iter().any(|cell| could_be_name(cell))
        || (0..line.cells.len()).any(|field| is_value(line, field) && is_above_value(field))
        || line.recurs_in(below)
}

/// Refuses the first of some rows, if it would do as a header too.
pub(super) fn header_or_row(
    sample: &TextSample,
    layout: &Layout,
    hints: &Hints,
    rows: &[SampleRow],
) -> Option<BadField> {
    let (first, below) = rows.split_first()?;
    let has_name = layout.names.iter().any(|name| name.len() > 1 && !fields_named(name, &first.cells).is_empty());
    let is_all_text = layout.fields.iter().all(|&kind| kind == FieldKind::Symbol);
    // pandas numbers the fields that have no names.
    let is_numbered = first.cells.iter().enumerate().all(|(at, cell)| *cell == at.to_string())
        && below.first().is_some_and(SampleRow::is_words);
    let is_like_header =
        is_numbered || has_name || heads_with_years(first, below) || is_all_text && !shows_values(first, below);
    let is_open =
        is_like_header && sample.is_row(first, layout) && !is_quoted_as_data(sample, layout, hints, first, rows);
    is_open.then(|| sample.blame(first, Ambiguity::HeaderOrRow))
}

/// Whether a line among tabs has quotes that say it is data: there, only some writers quote what needs none.
fn is_quoted_as_data(sample: &TextSample, layout: &Layout, hints: &Hints, row: &SampleRow, rows: &[SampleRow]) -> bool {
    let has_needless_quotes = |row: &SampleRow| {
        let mut cells = sample.fields(row, layout).into_iter().enumerate();
        cells.any(|(at, (cell, is_quoted))| is_quoted && layout.takes_any_text(at) && !layout.needs_quotes(&cell))
    };
    (hints.custom, hints.headers) == (TextKind::Tsv, None)
        && (layout.delimiter == b"\t" || layout.fields.len() == 1)
        && sample.fields(row, layout).iter().any(|(_, is_quoted)| *is_quoted)
        && sample.is_row(row, layout)
        && !rows.iter().any(has_needless_quotes)
}

impl TopLines<'_> {
    /// Takes the last comment for a row if it is a header that starts with `#`, as `#,from,to` is.
    fn promote_comment(&mut self) {
        let Some(first) = self.rows.first().filter(|first| !has_all(&self.layout.names, &first.cells)) else { return };
        let width = first.cells.len().max(2);
        let is_declared = self.hints.headers == Some(true);
        let is_numbered = |row: &SampleRow| row.cells[0] == "#" && !self.layout.text_options.is_spaced;
        let is_wanted = self.hints.headers != Some(false) && self.in_comment().is_none();
        let is_header =
            |row: &mut SampleRow| is_wanted && row.cells.len() == width && (is_declared || is_numbered(row));
        if let Some(mut header) = self.comments.pop_if(is_header) {
            header.cells[0] = header.cells[0].trim_start_matches(['#', ' ']).to_owned();
            self.rows.insert(0, header);
        }
    }

    /// Whether a line is the header that pandas writes by default: a field with no name, above the numbers of the rows.
    fn is_above_index(&self, row: &SampleRow) -> bool {
        let (Some(first), Some(second)) = (self.rows.first(), self.rows.get(1)) else { return false };
        let has_index = row.cells.len() == self.layout.width() + 1 && row.cells[0].is_empty() && second.cells[0] == "0";
        has_index && first.range == row.range
    }

    fn is_row(&self, row: &SampleRow) -> bool {
        self.sample.is_row(row, self.layout)
    }

    /// The dialect for a header, unless its names leave unclear which field is which.
    fn below(&self, header: &SampleRow, names: &[String]) -> Sniffed {
        let mut layout = self.layout.clone();
        layout.bind(names.to_vec()).map_err(|problem| self.sample.blame(header, |_| problem))?;
        layout.text_options.width = Some(names.len());
        layout.found.header = Some(Splitter::new(self.layout).trim_end(self.sample.line(header)).into());
        // A table that has no comment above its header has none below it.
        layout.text_options.refuses_comments = !self.comments.is_empty() || layout.text_options.is_spaced;
        Ok(CsvDialect::new(layout, header.range.end))
    }

    /// The first line above a header that could be a row, unless a blank line sets those apart as titles.
    fn ambiguous_title(&self, at: usize, layout: &Layout) -> Option<&SampleRow> {
        let is_short = |row: &SampleRow| row.cells.len() == 1 && layout.width() > 1;
        let is_ambiguous = |pair: &&[SampleRow]| !is_short(&pair[0]) && self.sample.is_row(&pair[0], layout);
        let ambiguous: Vec<&[SampleRow]> = self.rows[..=at].windows(2).filter(is_ambiguous).collect();
        let is_set_apart = ambiguous.last().is_some_and(|pair| pair[0].range.end < pair[1].range.start);
        ambiguous.first().filter(|_| !is_set_apart).map(|pair| &pair[0])
    }

    /// A header that has the name of each column.
    fn named(&self) -> Option<Sniffed> {
        let Self { sample, layout, hints, .. } = self;
        let at = self.rows.iter().take(MOST_TITLES + 1).position(|row| has_all(&layout.names, &row.cells))?;
        let header = Some(&self.rows[at]).filter(|it| !is_quoted_as_data(sample, layout, hints, it, &self.rows))?;
        let mut dialect = match self.below(header, &header.cells) {
            Ok(dialect) => dialect,
            Err(bad) => return Some(Err(bad)),
        };
        // Single letters are as likely to be values as names.
        let is_letters = self.layout.names.iter().all(|name| name.len() == 1);
        let title = self.ambiguous_title(at, &dialect.layout);
        let may_be_symbol = self.layout.fields.len() == 1 && at > 0 && header.cells.len() > 1;
        if title.is_some() && is_letters || may_be_symbol && self.sample.fits(&dialect.layout, dialect.start).is_err() {
            return None;
        }
        dialect.note_ambiguity(title.map(|title| self.sample.blame(title, Ambiguity::TitleOrRow)));
        if self.hints.headers.is_none() && self.sample.is_row(header, &dialect.layout) {
            // As in `a,b` above `b,c`. The writer of a table puts such a value in quotes.
            let recurs = self.rows[at + 1..].iter().any(|row| {
                let is_name = |cell: &[u8]| header.cells.iter().any(|name| name.as_bytes() == cell);
                sample.fields(row, layout).iter().any(|(cell, is_quoted)| !is_quoted && is_name(cell))
            });
            // This is what an `.output` writes by default, with no header.
            let may_be_ours = hints.custom == TextKind::Csv && layout.delimiter == b"\t" && !hints.has_delimiter;
            let is_open = if may_be_ours { is_letters || recurs } else { is_letters && recurs };
            dialect.note_ambiguity(is_open.then(|| self.sample.blame(header, Ambiguity::HeaderOrRow)));
        }
        Some(Ok(dialect))
    }

    /// A header that has the name of each column behind the `#` of the last comment.
    fn in_comment(&self) -> Option<CsvDialect> {
        let comment = self.comments.last()?;
        let names = cells(self.layout, self.sample.line(comment).trim_ascii_start()[1..].trim_ascii_start());
        // With more words than names, it may be a sentence about them.
        let is_prose = self.layout.text_options.is_spaced && names.len() > self.layout.names.len();
        let dialect = self.below(comment, &names).ok().filter(|_| has_all(&self.layout.names, &names) && !is_prose)?;
        self.sample.fits(&dialect.layout, dialect.start).is_ok().then_some(dialect)
    }

    /// A header with other names: the line that is said to be one, or a line of words where the rows have numbers.
    fn other(&self) -> Option<Sniffed> {
        let is_declared = self.hints.headers == Some(true);
        let is_wide = |row: &SampleRow| row.cells.len() >= self.layout.width();
        let is_header = |row: &SampleRow| {
            let mut cells = row.cells.iter().enumerate();
            let is_words = cells.all(|(at, cell)| could_be_name(cell) || at == 0 && cell.is_empty());
            self.is_above_index(row) || is_wide(row) && is_words && !self.is_row(row)
        };
        // Titles are shorter than the header, or else the last line of words is the header.
        let words = self.rows.iter().take_while(|row| row.cells.len() < 2 || !self.is_row(row)).count();
        let last = self.rows.iter().take(words).rposition(is_header);
        let first = self.rows.iter().take(words + 1).position(is_header);
        let is_title = |row: &SampleRow| !is_wide(row) || row.cells[0].contains([' ', ':']);
        let found = last.into_iter().chain(first).find(|&at| self.rows[..at].iter().all(is_title));
        let at = found.filter(|at| is_declared || at + 1 < self.rows.len());
        let at = at.or_else(|| is_declared.then(|| self.rows.iter().position(is_wide).unwrap_or(0)))?;
        let (header, below) = self.rows.get(at..)?.split_first()?;
        Some(self.below(header, &header.cells).map(|mut dialect| {
            // Only the first line was said to be the header, and of a comment that is not sure.
            let is_set_apart = at > 0 && self.rows[at - 1].range.end < header.range.start;
            let has_rival = at > 0 && found.is_none() && !is_set_apart
                || header.is_comment && below.first().is_some_and(SampleRow::is_words);
            let title = self.ambiguous_title(at, &dialect.layout).or(self.rows.first().filter(|_| has_rival));
            dialect.note_ambiguity(title.map(|title| self.sample.blame(title, Ambiguity::TitleOrRow)));
            if !self.is_above_index(header) {
                dialect.note_ambiguity(row_as_header(self.sample, &dialect.layout, header, below));
                let is_open = !is_declared && may_be_bad_row(&dialect.layout, header, below);
                dialect.note_ambiguity(is_open.then(|| self.sample.blame(header, Ambiguity::HeaderOrBadRow)));
            }
            let is_picked_by_name = self.layout.sources.is_some() && has_any(&self.layout.names, &header.cells);
            if !is_declared && !is_picked_by_name && !only_count(header.cells.iter()) {
                dialect.warnings.push(self.sample.blame(header, |_| ReadWarning::WordsAsHeader(listed(&header.cells))));
            }
            dialect
        }))
    }

    fn without_header(&self) -> CsvDialect {
        // Where one comment is plainly no row, neither are those around it.
        let is_plain = |comment: &SampleRow| {
            !self.is_row(comment) && !self.sample.line(comment).get(1).is_some_and(u8::is_ascii_digit)
        };
        let last = self.comments.last().filter(|_| self.comments.iter().any(is_plain));
        // This is how Excel is told the delimiter.
        let directive = [b"sep=", &self.layout.delimiter[..]].concat();
        let above = self.rows.first().filter(|row| self.sample.line(row) == directive).or(last);
        let start = above.map_or(self.sample.start, |row| row.range.end);
        let mut dialect = CsvDialect::new(self.layout.clone(), start);
        dialect.layout.text_options.refuses_comments = true;
        dialect
    }
}
