//! The start of a text, and what a dialect makes of it.

use std::borrow::Cow;
use std::io;
use std::ops::Range;

use memchr::{memchr, memchr_iter, memrchr};

use crate::batch::BatchBuilder;
use crate::error::BadField;
use crate::format::text::BYTE_ORDER_MARK;
use crate::format::text::decode::{DecodedText, HEAD_BYTES};
use crate::format::text::delimited::{DelimitedParser, Splitter};
use crate::names::only_count;
use crate::{Layout, Problem, scalar, value};

/// The rows of one trial batch, which only has to be large enough to take a window's worth in a few steps.
const TRIAL_ROWS: usize = 512;

pub(super) struct TextSample<'a> {
    pub head: &'a [u8],
    /// The sample's whole lines.
    pub text: &'a [u8],
    /// Where the first begins, after any byte order mark and the lines that are left out.
    pub start: usize,
    pub is_whole: bool,
}

/// A row, cut into fields but not parsed.
pub(super) struct SampleRow {
    /// The place of the row, with its newline.
    pub range: Range<usize>,
    /// The fields, trimmed, and without the empty ones at the end.
    pub cells: Vec<String>,
    pub is_comment: bool,
}

impl SampleRow {
    /// Whether it is neither blank nor like a comment.
    pub fn has_values(&self) -> bool {
        !self.is_comment && !self.cells.is_empty()
    }

    /// Whether each field could name a column, or is empty.
    pub fn is_words(&self) -> bool {
        !self.cells.is_empty() && self.cells.iter().all(|cell| cell.is_empty() || could_be_name(cell))
    }

    /// Whether one of its words comes again in some other rows, in any field. If it has digits, those may differ.
    pub fn repeats(&self, word: &str, others: &[SampleRow]) -> bool {
        let cells = others.iter().filter(|row| row.cells != self.cells).flat_map(|row| &row.cells);
        !word.is_empty() && cells.map(|cell| stem(cell)).any(|other| other == stem(word))
    }

    /// Whether its values come again in other rows: one of them in another field, as those of a graph do, or else each,
    /// apart from its digits.
    pub fn recurs_in(&self, others: &[SampleRow]) -> bool {
        // A line that is equal to it may be the header of another file.
        let others =
            || others.iter().filter(|row| row.cells != self.cells).flat_map(|row| row.cells.iter().enumerate());
        let mut own = self.cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty());
        own.clone().any(|(field, cell)| others().any(|(at, other)| at != field && other == cell))
            || !only_count(self.cells.iter())
                && own.all(|(_, cell)| others().any(|(_, other)| stem(other) == stem(cell)))
    }
}

/// Whether a field has digits, and what it has besides.
fn stem(cell: &str) -> (bool, String) {
    let is_digit = |character: char| character.is_ascii_digit();
    (cell.contains(is_digit), cell.replace(is_digit, ""))
}

impl<'a> TextSample<'a> {
    pub fn new(text: &'a DecodedText, skipped_lines: usize) -> io::Result<Self> {
        let head = &text.head[..];
        let mark = if head.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        let mut starts = [mark].into_iter().chain(memchr_iter(b'\n', head).map(|newline| newline + 1));
        let start = starts.nth(skipped_lines).or(text.is_whole.then_some(head.len())).ok_or_else(|| {
            let message = format!("`skip` may leave out at most {} KiB", HEAD_BYTES >> 10);
            io::Error::new(io::ErrorKind::InvalidInput, message)
        })?;
        let end = if text.is_whole { head.len() } else { memrchr(b'\n', head).map_or(start, |newline| newline + 1) };
        Ok(Self { head, text: &head[..end], start, is_whole: text.is_whole })
    }

    /// A problem with a whole line, which is quoted in it.
    pub fn blame<P: Into<Problem>>(&self, row: &SampleRow, problem: impl FnOnce(String) -> P) -> BadField {
        BadField::at(self.text, row.range.start, problem(scalar::quote(self.line(row))))
    }

    /// Whether a line would do as a row, whatever else it looks like.
    pub fn is_row(&self, row: &SampleRow, layout: &Layout) -> bool {
        let mut layout = layout.clone();
        layout.found.header = None;
        layout.text_options.is_guessed &= !row.is_comment;
        layout.text_options.is_lenient &= !row.is_comment;
        self.parse(&layout, row.range.clone()).is_ok()
    }

    /// Parses the rows from an offset on.
    pub fn fits(&self, layout: &Layout, start: usize) -> Result<(), BadField> {
        let whole_rows = || start + Splitter::new(layout).rows_end(&self.text[start..]).unwrap_or(0);
        self.parse(layout, start..if self.is_whole { self.text.len() } else { whole_rows() })
    }

    /// Whether Soufflé would read it with no error.
    pub fn fits_exactly(&self, layout: &Layout) -> bool {
        self.fits(layout, self.after_header(layout)).is_ok()
    }

    /// Where the rows begin for a layout that is not guessed.
    pub fn after_header(&self, layout: &Layout) -> usize {
        let header = memchr(b'\n', &self.text[self.start..]).map_or(self.text.len(), |length| self.start + length + 1);
        if layout.headers { header } else { self.start }
    }

    pub fn parse(&self, layout: &Layout, rows: Range<usize>) -> Result<(), BadField> {
        let mut at = rows.start;
        let mut columns = BatchBuilder::new(layout, TRIAL_ROWS.min(rows.len()));
        let mut parser = DelimitedParser::new(layout);
        while at < rows.end {
            at = parser.fill(&self.text[..rows.end], at, &mut columns)?;
        }
        Ok(())
    }

    /// The text of a row, without the end of its line.
    pub fn line(&self, row: &SampleRow) -> &'a [u8] {
        let line = &self.text[row.range.clone()];
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.strip_suffix(b"\r").unwrap_or(line)
    }

    /// The fields of a row as they stand, each with whether it is in quotes.
    pub fn fields(&self, row: &SampleRow, layout: &Layout) -> Vec<(Cow<'a, [u8]>, bool)> {
        Splitter::new(layout).cells(self.line(row))
    }

    /// The rows from an offset on. A quote that is never closed does not join lines.
    pub fn rows(&self, layout: &Layout, mut start: usize) -> impl Iterator<Item = SampleRow> {
        let splitter = Splitter::new(layout);
        std::iter::from_fn(move || {
            let rest = Some(&self.text[start..]).filter(|rest| !rest.is_empty())?;
            let length = splitter.row_length(rest).or_else(|| memchr(b'\n', rest)).unwrap_or(rest.len());
            let range = start..self.text.len().min(start + length + 1);
            start = range.end;
            Some(SampleRow {
                range,
                cells: cells(layout, &rest[..length]),
                is_comment: splitter.is_comment(&rest[..length]),
            })
        })
    }
}

/// The fields of a line, as [`SampleRow::cells`] has them.
pub(super) fn cells(layout: &Layout, line: &[u8]) -> Vec<String> {
    let text = |(cell, _): &(Cow<[u8]>, bool)| String::from_utf8_lossy(cell).trim().to_owned();
    let mut cells: Vec<String> = Splitter::new(layout).cells(line).iter().map(text).collect();
    while cells.pop_if(|cell| cell.is_empty()).is_some() {}
    cells
}

/// Whether a field could name a column: it has a letter before any digit or a word after them, and is no value of another
/// kind.
pub(super) fn could_be_name(cell: &str) -> bool {
    let is_word = |part: &str| part.chars().count() > 2 && part.chars().all(char::is_alphabetic);
    (cell.chars().find(|character| character.is_alphanumeric()).is_some_and(char::is_alphabetic)
        || cell.split([' ', '_']).any(is_word))
        && !cell.starts_with(['$', '['])
        && !cell.contains("://")
        && cell.split_once('@').is_none_or(|(_, host)| host.contains(' ') || !host.contains('.'))
        && !value::is_null(cell.as_bytes())
        && scalar::float_field(cell.as_bytes()).is_err()
}
