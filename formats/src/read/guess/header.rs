//! Finds the header of a text whose delimiter is known, and so where the rows begin and which field is which column.

use super::sample::{Row, Sample, cells, could_be_name};
use super::{Custom, Form, Hints};
use crate::names::{fields_named, listed, only_count};
use crate::read::fields::Splitter;
use crate::read::lines::BadField;
use crate::scalar::float_field;
use crate::{Ambiguity, Doubt, FieldKind, Layout};

/// The lines that may stand above a header, apart from comments and blank ones.
const MOST_TITLES: usize = 20;

/// What a text has in place of a header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Header {
    None,
    /// A line of words that are not all the names of the columns.
    Other,
    Named,
}

/// The lines at the top of a text.
struct Top<'a> {
    sample: &'a Sample<'a>,
    layout: &'a Layout,
    splitter: &'a Splitter<'a>,
    hints: &'a Hints,
    /// The comments before the first of the rows.
    comments: Vec<Row>,
    /// The first few that are neither comments nor blank.
    rows: Vec<Row>,
}

/// With no header, the width of the rows is left open. It fails if a header leaves in doubt which field is which.
pub(super) fn find(sample: &Sample, layout: &Layout, hints: &Hints) -> (Header, Result<Form, BadField>) {
    let splitter = &Splitter::new(layout);
    let mut lines = sample.rows(splitter, sample.start).filter(|row| !row.cells.is_empty()).peekable();
    let comments = std::iter::from_fn(|| lines.next_if(|row| row.is_comment)).collect();
    let rows = lines.filter(|row| !row.is_comment).take(MOST_TITLES + 2).collect();
    let mut top = Top { sample, layout, splitter, hints, comments, rows };
    top.promote_comment();
    let named = || top.named().map(|form| (Header::Named, form));
    let in_comment = || top.in_comment().map(|form| (Header::Named, Ok(form)));
    let other = || top.other().map(|form| (Header::Other, form));
    let found = (hints.headers != Some(false)).then(|| named().or_else(in_comment).or_else(other));
    found.flatten().unwrap_or_else(|| (Header::None, Ok(top.without_header())))
}

/// Refuses a line that is said to be a header, if it names no column and has values.
pub(super) fn row_as_header(sample: &Sample, layout: &Layout, line: &Row, below: &[Row]) -> Option<BadField> {
    let names_some = layout.names.iter().any(|name| !fields_named(name, &line.cells).is_empty());
    let has_number = line.cells.iter().enumerate().any(|(field, cell)| {
        layout.kind_of_field(field).is_some_and(|kind| !kind.has_bytes()) && float_field(cell.as_bytes()).is_ok()
    });
    let has_values = has_number || shows_values(line, below) && sample.is_row(line, layout);
    (!names_some && has_values).then(|| sample.blame(line, Ambiguity::RowAsHeader))
}

/// Whether a line shows that it is no header: it has no word, or a word that comes again, or a value such as a number
/// above another.
fn shows_values(line: &Row, below: &[Row]) -> bool {
    let is_value =
        |row: &Row, field: usize| row.cells.get(field).is_some_and(|it| !it.is_empty() && !could_be_name(it));
    let is_above_value = |field: usize| below.is_empty() || below.iter().any(|row| is_value(row, field));
    !line.cells.iter().any(|cell| could_be_name(cell))
        || (0..line.cells.len()).any(|field| is_value(line, field) && is_above_value(field))
        || line.recurs_in(below)
}

/// Refuses the first of some rows, if it would do as a header too.
pub(super) fn header_or_row(sample: &Sample, layout: &Layout, hints: &Hints, rows: &[Row]) -> Option<BadField> {
    let (first, below) = rows.split_first()?;
    let has_name = layout.names.iter().any(|name| name.len() > 1 && !fields_named(name, &first.cells).is_empty());
    let is_all_text = layout.fields.iter().all(|&kind| kind == FieldKind::Symbol);
    // pandas numbers the fields that have no names.
    let is_numbered = first.cells.iter().enumerate().all(|(at, cell)| *cell == at.to_string())
        && below.first().is_some_and(Row::is_words);
    let is_like_header = is_numbered || has_name || is_all_text && !shows_values(first, below);
    let is_open =
        is_like_header && sample.is_row(first, layout) && !is_quoted_as_data(sample, layout, hints, first, rows);
    is_open.then(|| sample.blame(first, Ambiguity::HeaderOrRow))
}

/// Whether a line among tabs has quotes that say it is data: there, only some writers quote what needs none.
fn is_quoted_as_data(sample: &Sample, layout: &Layout, hints: &Hints, row: &Row, rows: &[Row]) -> bool {
    let splitter = Splitter::new(layout);
    let cells = |row: &Row| splitter.cells(sample.line(row));
    let has_needless_quotes = |row: &Row| {
        let is_symbol = |field: usize| layout.kind_of_field(field).is_none_or(|it| it == FieldKind::Symbol);
        let mut cells = cells(row).into_iter().enumerate();
        cells.any(|(at, (cell, is_quoted))| is_quoted && is_symbol(at) && !layout.needs_quotes(&cell))
    };
    (hints.custom, hints.headers) == (Custom::Tsv, None)
        && (layout.delimiter == b"\t" || layout.fields.len() == 1)
        && cells(row).iter().any(|(_, is_quoted)| *is_quoted)
        && sample.is_row(row, layout)
        && !rows.iter().any(has_needless_quotes)
}

impl Top<'_> {
    /// Takes the last comment for a row if it is a header that starts with `#`, as `#,from,to` is.
    fn promote_comment(&mut self) {
        let Some(first) = self.rows.first().filter(|first| !first.names_all(self.layout)) else { return };
        let (width, is_declared) = (first.cells.len().max(2), self.hints.headers == Some(true));
        let is_numbered = |row: &Row| row.cells[0] == "#" && !self.layout.habits.is_spaced;
        let is_wanted = self.hints.headers != Some(false) && self.in_comment().is_none();
        let is_header = |row: &mut Row| is_wanted && row.cells.len() == width && (is_declared || is_numbered(row));
        if let Some(mut header) = self.comments.pop_if(is_header) {
            header.cells[0] = header.cells[0].trim_start_matches(['#', ' ']).to_owned();
            self.rows.insert(0, header);
        }
    }

    fn is_quoted_as_data(&self, row: &Row) -> bool {
        is_quoted_as_data(self.sample, self.layout, self.hints, row, &self.rows)
    }

    /// Whether a line is the header that pandas writes by default: a field with no name, above the numbers of the rows.
    fn is_above_index(&self, row: &Row) -> bool {
        let (Some(first), Some(second)) = (self.rows.first(), self.rows.get(1)) else { return false };
        let has_index = row.cells.len() == self.layout.width() + 1 && row.cells[0].is_empty() && second.cells[0] == "0";
        has_index && first.range == row.range
    }

    fn is_row(&self, row: &Row) -> bool {
        self.sample.is_row(row, self.layout)
    }

    /// The form for a header, unless its names leave in doubt which field is which.
    fn below(&self, header: &Row, names: &[String]) -> Result<Form, BadField> {
        let mut layout = self.layout.clone();
        layout.bind(names.to_vec()).map_err(|problem| BadField::at(self.sample.text, header.range.start, problem))?;
        layout.habits.width = Some(names.len());
        layout.found.header = Some(self.splitter.trim_end(self.sample.line(header)).into());
        // A table that has no comment above its header has none below it.
        layout.habits.doubts_comments = !self.comments.is_empty() || layout.habits.is_spaced;
        Ok(Form::new(layout, header.range.end))
    }

    /// The first line above a header that could be a row, unless a blank line sets those apart as titles.
    fn doubtful_title(&self, at: usize, layout: &Layout) -> Option<&Row> {
        let is_short = |row: &Row| row.cells.len() == 1 && layout.width() > 1;
        let is_doubtful = |pair: &&[Row]| !is_short(&pair[0]) && self.sample.is_row(&pair[0], layout);
        let doubtful: Vec<&[Row]> = self.rows[..=at].windows(2).filter(is_doubtful).collect();
        let is_set_apart = doubtful.last().is_some_and(|pair| pair[0].range.end < pair[1].range.start);
        doubtful.first().filter(|_| !is_set_apart).map(|pair| &pair[0])
    }

    /// A header that has the name of each column.
    fn named(&self) -> Option<Result<Form, BadField>> {
        let at = self.rows.iter().take(MOST_TITLES + 1).position(|row| row.names_all(self.layout))?;
        let header = self.rows.get(at).filter(|header| !self.is_quoted_as_data(header))?;
        let mut form = match self.below(header, &header.cells) {
            Ok(form) => form,
            Err(bad) => return Some(Err(bad)),
        };
        // Single letters are as likely to be values as names.
        let is_letters = self.layout.names.iter().all(|name| name.len() == 1);
        let title = self.doubtful_title(at, &form.layout);
        let may_be_symbol = self.layout.fields.len() == 1 && at > 0 && header.cells.len() > 1;
        if title.is_some() && is_letters || may_be_symbol && self.sample.fits(&form.layout, form.start).is_err() {
            return None;
        }
        form.leave_open(title.map(|title| self.sample.blame(title, Ambiguity::TitleOrRow)));
        if self.hints.headers.is_none() && self.sample.is_row(header, &form.layout) {
            // As in `a,b` above `b,c`. The writer of a table puts such a value in quotes.
            let recurs = self.rows[at + 1..].iter().any(|row| {
                let is_name = |cell: &[u8]| header.cells.iter().any(|name| name.as_bytes() == cell);
                self.splitter.cells(self.sample.line(row)).iter().any(|(cell, is_quoted)| !is_quoted && is_name(cell))
            });
            // This is what an `.output` writes by default, with no header.
            let may_be_ours =
                self.hints.custom == Custom::Csv && self.layout.delimiter == b"\t" && !self.hints.has_delimiter;
            let is_open = if may_be_ours { is_letters || recurs } else { is_letters && recurs };
            form.leave_open(is_open.then(|| self.sample.blame(header, Ambiguity::HeaderOrRow)));
        }
        Some(Ok(form))
    }

    /// A header that has the name of each column behind the `#` of the last comment.
    fn in_comment(&self) -> Option<Form> {
        let comment = self.comments.last()?;
        let names = cells(self.splitter, self.sample.line(comment).trim_ascii_start()[1..].trim_ascii_start());
        let names_all = self.layout.names.iter().all(|name| !fields_named(name, &names).is_empty());
        // With more words than names, it may be a sentence about them.
        let is_prose = self.layout.habits.is_spaced && names.len() > self.layout.names.len();
        let form = self.below(comment, &names).ok().filter(|_| names_all && !is_prose)?;
        self.sample.fits(&form.layout, form.start).is_ok().then_some(form)
    }

    /// A header with other names: the line that is said to be one, or a line of words where the rows have numbers.
    fn other(&self) -> Option<Result<Form, BadField>> {
        let is_declared = self.hints.headers == Some(true);
        let is_wide = |row: &Row| row.cells.len() >= self.layout.width();
        let is_header = |row: &Row| {
            let mut cells = row.cells.iter().enumerate();
            let is_words = cells.all(|(at, cell)| could_be_name(cell) || at == 0 && cell.is_empty());
            self.is_above_index(row) || is_wide(row) && is_words && !self.is_row(row)
        };
        // Titles are shorter than the header, or else the last line of words is the header.
        let words = self.rows.iter().take_while(|row| row.cells.len() < 2 || !self.is_row(row)).count();
        let last = self.rows.iter().take(words).rposition(is_header);
        let first = self.rows.iter().take(words + 1).position(is_header);
        let is_title = |row: &Row| !is_wide(row) || row.cells[0].contains([' ', ':']);
        let found = last.into_iter().chain(first).find(|&at| self.rows[..at].iter().all(is_title));
        let at = found.filter(|at| is_declared || at + 1 < self.rows.len());
        let at = at.or_else(|| is_declared.then(|| self.rows.iter().position(is_wide).unwrap_or(0)))?;
        let (header, below) = self.rows.get(at..)?.split_first()?;
        Some(self.below(header, &header.cells).map(|mut form| {
            // Only the first line was said to be the header, and of a comment that is not sure.
            let is_set_apart = at > 0 && self.rows[at - 1].range.end < header.range.start;
            let has_rival = at > 0 && found.is_none() && !is_set_apart
                || header.is_comment && below.first().is_some_and(Row::is_words);
            let title = self.doubtful_title(at, &form.layout).or(self.rows.first().filter(|_| has_rival));
            form.leave_open(title.map(|title| self.sample.blame(title, Ambiguity::TitleOrRow)));
            if !self.is_above_index(header) {
                form.leave_open(row_as_header(self.sample, &form.layout, header, below));
            }
            if !is_declared && self.layout.sources.is_none() && !only_count(header.cells.iter()) {
                let doubt = Doubt::FieldsInOrder(listed(&header.cells));
                form.doubts.push(BadField::at(self.sample.text, header.range.start, doubt));
            }
            form
        }))
    }

    fn without_header(&self) -> Form {
        // Where one comment is plainly no row, neither are those around it.
        let is_plain =
            |comment: &Row| !self.is_row(comment) && !self.sample.line(comment).get(1).is_some_and(u8::is_ascii_digit);
        let last = self.comments.last().filter(|_| self.comments.iter().any(is_plain));
        let start = last.map_or(self.sample.start, |last| last.range.end);
        // This is how Excel is told the delimiter.
        let directive = [b"sep=", &self.layout.delimiter[..]].concat();
        let start =
            self.rows.first().filter(|row| self.sample.line(row) == directive).map_or(start, |row| row.range.end);
        let mut form = Form::new(self.layout.clone(), start);
        form.layout.habits.doubts_comments = true;
        form
    }
}
