//! Where the rows and the fields of delimited text begin and end, whatever they hold.

use std::borrow::Cow;

use memchr::{memchr, memchr2, memmem, memrchr};

use crate::Layout;

/// What a spreadsheet shows in a cell that has no value. Such a row is no comment.
const ERROR_CODES: [&[u8]; 8] = [b"#N/A", b"#VALUE!", b"#REF!", b"#DIV/0!", b"#NAME?", b"#NUM!", b"#NULL!", b"#SPILL!"];

pub struct Splitter<'a> {
    layout: &'a Layout,
    delimiter: memmem::Finder<'a>,
}

impl<'a> Splitter<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        Self { layout, delimiter: memmem::Finder::new(&layout.delimiter) }
    }

    fn is_padding(&self, byte: u8) -> bool {
        let text_options = &self.layout.text_options;
        byte == b' ' && (text_options.is_padded || text_options.is_spaced) || byte == b'\t' && text_options.is_spaced
    }

    /// How many bytes at the start of a text are no part of the field that follows.
    #[inline]
    pub fn padding(&self, text: &[u8]) -> usize {
        text.iter().take_while(|&&byte| self.is_padding(byte)).count()
    }

    /// A text with no padding at its end.
    #[inline]
    pub fn trim_end<'t>(&self, text: &'t [u8]) -> &'t [u8] {
        &text[..text.len() - text.iter().rev().take_while(|&&byte| self.is_padding(byte)).count()]
    }

    /// Where the first delimiter of a text is.
    #[inline]
    pub fn find(&self, text: &[u8]) -> Option<usize> {
        if self.layout.text_options.is_spaced { memchr2(b' ', b'\t', text) } else { self.delimiter.find(text) }
    }

    /// Where the delimiter or the end is that follows a value of some length, if nothing else comes between.
    pub fn field_end(&self, text: &[u8], length: usize) -> Option<usize> {
        let is_spaced = self.layout.text_options.is_spaced;
        let padding = self.padding(&text[length..]);
        let end = length + if is_spaced { 0 } else { padding };
        let is_delimited = if is_spaced { padding > 0 } else { text[end..].starts_with(&self.layout.delimiter) };
        (end == text.len() || is_delimited).then_some(end)
    }

    /// The value of the field in quotes that a text starts with, and where that field ends, if it is well formed.
    pub fn quoted<'t>(&self, text: &'t [u8]) -> Option<(Cow<'t, [u8]>, usize)> {
        let length = quoted_length(text)?;
        Some((undouble(&text[1..length - 1]), self.field_end(text, length)?))
    }

    /// Where the newline is that ends the first row of a text, if the text has it.
    #[inline]
    pub fn row_length(&self, text: &[u8]) -> Option<usize> {
        let mut newline = memchr(b'\n', text)?;
        let line = &text[..newline];
        let has_comments = self.layout.text_options.is_guessed || self.layout.text_options.comments == Some(true);
        if !self.layout.rows_span_lines() || memchr(b'"', line).is_none() || has_comments && self.is_comment(line) {
            return Some(newline);
        }
        let mut start = 0;
        loop {
            start += self.padding(&text[start..]);
            start += quoted_length(&text[start..])?;
            if start > newline {
                newline = start + memchr(b'\n', &text[start..])?;
            }
            match self.find(&text[start..newline]) {
                Some(length) => start += length + self.layout.delimiter.len(),
                None => return Some(newline),
            }
        }
    }

    /// Where the last whole row of a text ends.
    pub fn rows_end(&self, text: &[u8]) -> Option<usize> {
        let first_quote = memchr(b'"', text).filter(|_| self.layout.rows_span_lines());
        let unquoted = memrchr(b'\n', &text[..first_quote.unwrap_or(text.len())]).map(|newline| newline + 1);
        let row_end = |&start: &usize| Some(start + self.row_length(&text[start..])? + 1);
        std::iter::successors(row_end(&unquoted.unwrap_or(0)), row_end).last().or(unquoted)
    }

    /// The fields of a row, each with whether it was in quotes. One whose quotes are not well formed is as it stands.
    pub fn cells<'t>(&self, row: &'t [u8]) -> Vec<(Cow<'t, [u8]>, bool)> {
        let mut rest = Some(self.trim_end(row.strip_suffix(b"\r").unwrap_or(row)));
        let mut cells = Vec::new();
        while let Some(text) = rest.map(|rest| &rest[self.padding(rest)..]) {
            let quoted = text.starts_with(b"\"").then(|| self.quoted(text)).flatten();
            let is_quoted = quoted.is_some();
            let end = self.find(text).unwrap_or(text.len());
            let (value, end) = quoted.unwrap_or((self.trim_end(&text[..end]).into(), end));
            cells.push((value, is_quoted));
            rest = text.get(end + self.layout.delimiter.len()..);
        }
        cells
    }

    /// Whether a text has nothing but blanks and delimiters, as the empty row of a spreadsheet does.
    pub fn is_blank(&self, mut text: &[u8]) -> bool {
        while let Some(rest) = text.trim_ascii_start().strip_prefix(&self.layout.delimiter[..]) {
            text = rest;
        }
        text.trim_ascii_start().is_empty()
    }

    /// Where the last line of a text starts that is not blank.
    pub fn last_with_values(&self, text: &[u8]) -> Option<usize> {
        let line = text.rsplit(|&byte| byte == b'\n').find(|line| !self.is_blank(line))?;
        Some(line.as_ptr().addr() - text.as_ptr().addr())
    }

    /// Whether a line looks like a comment: it starts with `#`, and not with a symbol of a row such as `#rust`.
    pub fn is_comment(&self, line: &[u8]) -> bool {
        let line = line.trim_ascii_start();
        let Some(rest) = line.strip_prefix(b"#") else { return false };
        if let Some(has_comments) = self.layout.text_options.comments {
            return has_comments;
        }
        let cells = self.cells(line);
        let first = cells[0].0.trim_ascii_end();
        let is_overflow = first.len() > 2 && first.iter().all(|&byte| byte == b'#');
        let width = self.layout.width();
        let is_error = ERROR_CODES.contains(&first) || is_overflow && width > 1 && !self.layout.text_options.is_spaced;
        let is_prose = rest.first().is_none_or(|&byte| byte.is_ascii_whitespace() || byte == b'#');
        cells.len() < width || !is_error && (is_prose || !self.layout.takes_any_text(0))
    }
}

/// Whether a text that is cut at each tab starts as a field does that needs its quotes: one that has a tab or a line break
/// in it, or a quote at its start.
pub(super) fn opens_quotes(field: &[u8]) -> bool {
    field.starts_with(b"\"")
        && (quoted_length(field).is_none() || field.starts_with(b"\"\"\"") || field.contains(&b'\r'))
}

/// The length of the quoted field that a text starts with, quotes included, if it is closed.
fn quoted_length(text: &[u8]) -> Option<usize> {
    let mut length = 0;
    while text.get(length) == Some(&b'"') {
        length += 2 + memchr(b'"', &text[length + 1..])?;
    }
    Some(length)
}

fn undouble(text: &[u8]) -> Cow<'_, [u8]> {
    if memchr(b'"', text).is_none() {
        return Cow::Borrowed(text);
    }
    let mut is_first = false;
    let is_kept = |&byte: &u8| {
        is_first = byte == b'"' && !is_first;
        !is_first
    };
    text.iter().copied().filter(is_kept).collect()
}
