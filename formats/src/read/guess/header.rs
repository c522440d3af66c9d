//! Finds the header of a text whose delimiter is known, and so where the rows begin and which field is which column.

use super::sample::{Row, Sample, cells, could_be_name};
use super::{Custom, Form, Hints};
use crate::names::{fields_named, match_columns};
use crate::read::fields::Splitter;
use crate::read::lines::BadField;
use crate::scalar::quote;
use crate::{Doubt, FieldKind, Layout};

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

impl Top<'_> {
    /// Takes the last comment for a row if it is a header that starts with `#`, as `#,from,to` is.
    fn promote_comment(&mut self) {
        let Some(first) = self.rows.first().filter(|first| !self.names_all(&first.cells)) else { return };
        let (width, is_declared) = (first.cells.len().max(2), self.hints.headers == Some(true));
        let is_numbered = |row: &Row| row.cells[0] == "#" && !self.layout.habits.is_spaced;
        let is_wanted = self.hints.headers != Some(false) && self.in_comment().is_none();
        let is_header = |row: &mut Row| is_wanted && row.cells.len() == width && (is_declared || is_numbered(row));
        if let Some(mut header) = self.comments.pop_if(is_header) {
            header.cells[0] = header.cells[0].trim_start_matches(['#', ' ']).to_owned();
            self.rows.insert(0, header);
        }
    }

    /// Whether a line among tabs has quotes that say it is data: there, only some writers quote what needs none.
    fn is_quoted_as_data(&self, row: &Row) -> bool {
        let cells = |row: &Row| self.splitter.cells(self.sample.line(row));
        let has_needless_quotes = |row: &Row| {
            let is_symbol = |field: usize| self.layout.kind_of_field(field).is_none_or(|it| it == FieldKind::Symbol);
            let mut cells = cells(row).into_iter().enumerate();
            cells.any(|(at, (cell, is_quoted))| is_quoted && is_symbol(at) && !self.layout.needs_quotes(&cell))
        };
        (self.hints.custom, self.hints.headers) == (Custom::Tsv, None)
            && (self.layout.delimiter == b"\t" || self.layout.fields.len() == 1)
            && cells(row).iter().any(|(_, is_quoted)| *is_quoted)
            && self.is_row(row, self.layout)
            && !self.rows.iter().any(has_needless_quotes)
    }

    /// Whether a line is the header that pandas writes by default: a field with no name, above the numbers of the rows.
    fn is_above_index(&self, row: &Row) -> bool {
        let (Some(first), Some(second)) = (self.rows.first(), self.rows.get(1)) else { return false };
        let has_index = row.cells.len() == self.layout.width() + 1 && row.cells[0].is_empty() && second.cells[0] == "0";
        has_index && first.range == row.range
    }

    fn names_all(&self, cells: &[String]) -> bool {
        self.layout.names.iter().all(|name| !fields_named(name, cells).is_empty())
    }

    fn is_row(&self, row: &Row, layout: &Layout) -> bool {
        let mut layout = layout.clone();
        layout.habits.skips_lines = false;
        layout.habits.is_lenient &= !row.is_comment;
        self.sample.parse(&layout, row.range.clone()).is_ok()
    }

    fn doubt(&self, row: &Row, doubt: fn(String) -> Doubt) -> BadField {
        BadField::at(self.sample.text, row.range.start, doubt(quote(self.sample.line(row))))
    }

    /// The form for a header, unless its names leave a doubt that the program has not settled.
    fn below(&self, header: &Row, names: &[String]) -> Result<Form, BadField> {
        let (mut layout, mut doubts) = (self.layout.clone(), Vec::new());
        match match_columns(&layout.names, names) {
            _ if layout.sources.is_some() => {}
            Ok(fields) => layout.sources = Some(fields),
            Err(_) if self.hints.headers == Some(true) && !self.names_all(names) => {
                doubts.push(self.doubt(header, Doubt::OtherNames));
            }
            Err(problem) => return Err(BadField::at(self.sample.text, header.range.start, problem)),
        }
        layout.habits.width = Some(names.len());
        Ok(Form { layout, start: header.range.end, doubts })
    }

    /// Makes sure that the rows above a header are titles, and notes the first that may be data.
    fn with_titles(&self, at: usize, form: Result<Form, BadField>) -> Option<Result<Form, BadField>> {
        let Ok(mut form) = form else { return Some(form) };
        let is_short = |row: &Row| row.cells.len() == 1 && form.layout.fields.len() > 1;
        let could_be_row =
            |row: &Row| self.is_row(row, &form.layout) || row.cells.len() == 1 && self.is_row(row, self.layout);
        let rows = self.rows[..=at].windows(2);
        let doubtful: Vec<&[Row]> = rows.filter(|it| !is_short(&it[0]) && could_be_row(&it[0])).collect();
        let is_prose = |row: &Row| row.cells.iter().any(|cell| cell.contains([' ', ':']));
        let is_set_apart = doubtful.last().is_some_and(|pair| pair[0].range.end < pair[1].range.start);
        form.doubts.extend(doubtful.first().map(|pair| self.doubt(&pair[0], Doubt::SkippedRow)));
        (is_set_apart || doubtful.iter().all(|pair| is_prose(&pair[0]))).then_some(Ok(form))
    }

    /// A header that has the name of each column.
    fn named(&self) -> Option<Result<Form, BadField>> {
        let at = self.rows.iter().take(MOST_TITLES + 1).position(|row| self.names_all(&row.cells))?;
        let header = self.rows.get(at).filter(|header| !self.is_quoted_as_data(header))?;
        let mut form = self.with_titles(at, self.below(header, &header.cells))?;
        if let Some(form) = form.as_mut().ok().filter(|_| self.hints.headers.is_none()) {
            // As in `a,b` above `b,c`.
            let recurs = |row: &Row| row.cells.iter().any(|cell| header.cells.contains(cell));
            // This is what an `.output` writes by default, with no header.
            let may_be_ours = self.hints.custom == Custom::Csv && self.layout.delimiter == b"\t";
            if self.is_row(header, &form.layout) && (may_be_ours || self.rows[at + 1..].iter().any(recurs)) {
                form.doubts.push(self.doubt(header, Doubt::HeaderLikeRow));
            }
        }
        Some(form)
    }

    /// The same behind the `#` of the last comment.
    fn in_comment(&self) -> Option<Form> {
        let comment = self.comments.last()?;
        let names = cells(self.splitter, self.sample.line(comment).trim_ascii_start()[1..].trim_ascii_start());
        // With more words than names, it may be a sentence about them.
        let is_prose = self.layout.habits.is_spaced && names.len() > self.layout.names.len();
        let form = self.below(comment, &names).ok().filter(|_| self.names_all(&names) && !is_prose)?;
        self.sample.fits(&form.layout, form.start).is_ok().then_some(form)
    }

    /// A header with other names. It shows by having words where the rows have numbers, or some of the names.
    fn other(&self) -> Option<Result<Form, BadField>> {
        let (names, is_declared) = (&self.layout.names, self.hints.headers == Some(true));
        let is_header = |row: &Row| {
            let named = names.iter().filter(|name| name.len() > 1 && !fields_named(name, &row.cells).is_empty());
            self.is_above_index(row)
                || row.cells.len() >= self.layout.width()
                    && !self.is_quoted_as_data(row)
                    && row.cells.iter().enumerate().all(|(at, cell)| could_be_name(cell) || at == 0 && cell.is_empty())
                    && (is_declared || 2 * named.count() >= names.len() || !self.is_row(row, self.layout))
        };
        // Titles are shorter than the header, or else the last line of words is the header.
        let words = self.rows.iter().take_while(|row| row.cells.len() < 2 || !self.is_row(row, self.layout)).count();
        let last = self.rows.iter().take(words).rposition(is_header);
        let first = || self.rows.iter().take(words + 1).position(is_header);
        let is_title = |row: &Row| row.cells.len() < self.layout.width() || row.cells[0].contains([' ', ':']);
        let found = last.into_iter().chain(first()).find(|&at| self.rows[..at].iter().all(is_title));
        let at = found.filter(|at| is_declared || at + 1 < self.rows.len()).or(is_declared.then_some(0))?;
        let header = self.rows.get(at)?;
        let mut form = self.with_titles(at, self.below(header, &header.cells))?;
        if let Some(form) = form.as_mut().ok().filter(|_| !is_declared || header.range.start > self.sample.start) {
            form.doubts.push(self.doubt(header, Doubt::OtherNames));
        }
        Some(form)
    }

    fn without_header(&self) -> Form {
        // Where one comment is plainly no row, neither are those around it.
        let is_doubtful = self.comments.iter().all(|comment| self.is_row(comment, self.layout));
        let start = self.comments.last().filter(|_| !is_doubtful).map_or(self.sample.start, |last| last.range.end);
        // This is how Excel is told the delimiter.
        let directive = [b"sep=", &self.layout.delimiter[..]].concat();
        let start =
            self.rows.first().filter(|row| self.sample.line(row) == directive).map_or(start, |row| row.range.end);
        Form { layout: self.layout.clone(), start, doubts: Vec::new() }
    }
}
