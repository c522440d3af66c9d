//! The start of a text, and what a form makes of it.

use std::ops::Range;

use memchr::{memchr, memrchr};

use super::BYTE_ORDER_MARK;
use crate::read::Parser;
use crate::read::batch::Columns;
use crate::read::decode::Text;
use crate::read::fields::Splitter;
use crate::read::lines::BadField;
use crate::{Layout, scalar};

/// The rows of one trial batch, which only has to be large enough to take a window's worth in a few steps.
const TRIAL_ROWS: usize = 512;

pub(super) struct Sample<'a> {
    pub head: &'a [u8],
    /// Its whole lines.
    pub text: &'a [u8],
    /// Where the first begins, after any byte order mark.
    pub start: usize,
    is_whole: bool,
}

/// A row, cut into fields but not parsed.
pub(super) struct Row {
    /// With its newline.
    pub range: Range<usize>,
    /// Trimmed, and without the empty ones at its end.
    pub cells: Vec<String>,
    pub is_comment: bool,
}

impl<'a> Sample<'a> {
    pub fn new(text: &'a Text) -> Self {
        let head = &text.head[..];
        let start = if head.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        let end = if text.is_whole { head.len() } else { memrchr(b'\n', head).map_or(start, |newline| newline + 1) };
        Self { head, text: &head[..end], start, is_whole: text.is_whole }
    }

    /// Whether it has bytes beyond ASCII, none of which is UTF-8.
    pub fn is_in_one_byte_encoding(&self) -> bool {
        let mut pieces = self.text.utf8_chunks();
        !self.text.is_ascii() && pieces.all(|piece| piece.valid().is_ascii())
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
        if layout.headers { memchr(b'\n', self.text).map_or(self.text.len(), |end| end + 1) } else { self.start }
    }

    pub fn parse(&self, layout: &Layout, rows: Range<usize>) -> Result<(), BadField> {
        let (text, mut at) = (&self.text[..rows.end], rows.start);
        let mut columns = Columns::new(layout.fields.len(), TRIAL_ROWS.min(rows.len()));
        let mut parser = Parser::new(layout);
        while at < text.len() {
            at = parser.fill(text, at, &mut columns)?;
        }
        Ok(())
    }

    /// The text of a row, without the end of its line.
    pub fn line(&self, row: &Row) -> &'a [u8] {
        let line = &self.text[row.range.clone()];
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.strip_suffix(b"\r").unwrap_or(line)
    }

    /// The rows from an offset on. A quote that is never closed does not join lines.
    pub fn rows<'s>(&'s self, splitter: &'s Splitter, mut start: usize) -> impl Iterator<Item = Row> {
        std::iter::from_fn(move || {
            let rest = Some(&self.text[start..]).filter(|rest| !rest.is_empty())?;
            let length = splitter.row_length(rest).or_else(|| memchr(b'\n', rest)).unwrap_or(rest.len());
            let range = start..self.text.len().min(start + length + 1);
            start = range.end;
            let (cells, is_comment) = (cells(splitter, &rest[..length]), splitter.is_comment(&rest[..length]));
            Some(Row { range, cells, is_comment })
        })
    }
}

/// The fields of a line, as [`Row::cells`] has them.
pub(super) fn cells(splitter: &Splitter, line: &[u8]) -> Vec<String> {
    let text = |(cell, _): &(std::borrow::Cow<[u8]>, bool)| String::from_utf8_lossy(cell).trim().to_owned();
    let mut cells: Vec<String> = splitter.cells(line).iter().map(text).collect();
    while cells.pop_if(|cell| cell.is_empty()).is_some() {}
    cells
}

/// Whether a field could name a column: it has a letter before any digit, and is no value of another kind.
pub(super) fn could_be_name(cell: &str) -> bool {
    cell.chars().find(|character| character.is_alphanumeric()).is_some_and(char::is_alphabetic)
        && !cell.starts_with(['$', '['])
        && !scalar::is_null(cell.as_bytes())
        && scalar::float_field(cell.as_bytes()).is_err()
}
