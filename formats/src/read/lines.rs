//! The general parser: one line and one field at a time. It defines what is a row, and words every complaint.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memmem};

use super::batch::Columns;
use crate::scalar::quote;
use crate::{FieldKind, Layout, Problem, Syntax};

/// A problem, and its place in the text.
#[derive(Debug)]
pub(super) struct BadField {
    pub line_start: usize,
    pub start: usize,
    pub problem: Problem,
}

impl BadField {
    /// A problem at any place in a text.
    pub fn at(text: &[u8], start: usize, problem: Problem) -> Self {
        Self { line_start: memchr::memrchr(b'\n', &text[..start]).map_or(0, |newline| newline + 1), start, problem }
    }
}

pub(super) struct LineParser<'a> {
    layout: &'a Layout,
    delimiter: memmem::Finder<'a>,
    /// For each field that a line must have, the columns that take it.
    takers: Vec<Vec<usize>>,
}

impl<'a> LineParser<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        let mut takers = vec![Vec::new(); layout.width()];
        (0..layout.fields.len()).for_each(|column| takers[layout.source(column)].push(column));
        Self { layout, delimiter: memmem::Finder::new(&layout.delimiter), takers }
    }

    /// Parses the rows in a range of the text while there is room, and returns where it stopped.
    pub fn parse(&self, text: &[u8], rows: Range<usize>, columns: &mut Columns) -> Result<usize, BadField> {
        let (mut start, text) = (rows.start, &text[..rows.end]);
        while start < rows.end && columns.room() > 0 {
            let length = match self.layout.syntax {
                Syntax::Quoted => quoted_row(&text[start..], &self.delimiter),
                _ => memchr(b'\n', &text[start..]),
            };
            let newline = length.map_or(rows.end, |length| start + length);
            let end = newline - usize::from(text[start..newline].ends_with(b"\r"));
            self.parse_row(&text[..end], start, columns)?;
            start = rows.end.min(newline + 1);
        }
        Ok(start)
    }

    /// Parses `text[line_start..]`.
    fn parse_row(&self, text: &[u8], line_start: usize, columns: &mut Columns) -> Result<(), BadField> {
        let (mut start, width) = (line_start, self.takers.len());
        if start == text.len() && !matches!(self.layout.fields[..], [] | [FieldKind::Symbol]) {
            return Err(BadField { line_start, start, problem: Problem::Blank });
        }
        for (field, takers) in self.takers.iter().enumerate() {
            let blame = |problem| BadField::at(text, start, problem);
            let rest = &text[start..];
            let (value, length) = self.field(field, rest, columns).map_err(blame)?;
            // This comes before the value, because the likely cause of both is a wrong delimiter.
            if length == rest.len() && field + 1 < width {
                let problem =
                    Problem::TooFewFields { text: quote(&text[line_start..]), found: field + 1, expected: width };
                return Err(BadField::at(text, text.len(), problem));
            }
            let place = matches!(value, Cow::Borrowed(_)).then(|| start + usize::from(value.len() < length));
            takers.iter().try_for_each(|&column| self.layout.store(column, &value, place, columns)).map_err(blame)?;
            start += length + self.layout.delimiter.len();
        }
        if start <= text.len() && width > 0 && self.layout.sources.is_none() {
            columns.surplus.get_or_insert((line_start, start));
        }
        columns.advance(1);
        Ok(())
    }

    /// The text of the field that starts the rest of a row, and how many bytes it takes there.
    fn field<'t>(
        &self,
        field: usize,
        rest: &'t [u8],
        columns: &mut Columns,
    ) -> Result<(Cow<'t, [u8]>, usize), Problem> {
        let (delimiter, is_quoted) = (&self.layout.delimiter[..], self.layout.syntax == Syntax::Quoted);
        let ends_at = |length: &usize| *length == rest.len() || rest[*length..].starts_with(delimiter);
        if is_quoted && rest.starts_with(b"\"") {
            let length =
                quoted_length(rest).filter(ends_at).ok_or_else(|| Problem::Quotes { field, value: quote(rest) })?;
            return Ok((undouble(&rest[1..length - 1]), length));
        }
        let length = if is_quoted || !delimiter.contains(&b',') {
            self.delimiter.find(rest).unwrap_or(rest.len())
        } else {
            let value = self.value_length(field, rest, columns).filter(ends_at);
            value
                .or_else(|| self.bracketed_length(rest))
                .ok_or_else(|| Problem::Brackets { field, value: quote(rest) })?
        };
        Ok((Cow::Borrowed(&rest[..length]), length))
    }

    /// The length of the record or the branch in a field that should hold one. Its commas do not split it.
    fn value_length(&self, field: usize, rest: &[u8], columns: &mut Columns) -> Option<usize> {
        let kind @ FieldKind::Nested(_) = self.layout.fields[*self.takers[field].first()?] else { return None };
        let first = columns.made.len();
        let after = self.layout.value(kind, rest, &mut columns.made);
        columns.made.truncate(first);
        Some(rest.len() - after.ok()?.len())
    }

    /// The length of a field in which a delimiter inside `[ ]` does not count, unless those do not pair up.
    fn bracketed_length(&self, rest: &[u8]) -> Option<usize> {
        let mut depth = 0usize;
        for (at, byte) in rest.iter().enumerate() {
            match byte {
                _ if depth == 0 && rest[at..].starts_with(&self.layout.delimiter) => return Some(at),
                b'[' => depth += 1,
                b']' => depth = depth.checked_sub(1)?,
                _ => {}
            }
        }
        (depth == 0).then_some(rest.len())
    }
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

/// Where the newline is that ends the first row of a text with quoted fields, if the text has it.
pub(super) fn quoted_row(text: &[u8], delimiter: &memmem::Finder) -> Option<usize> {
    let (mut start, mut newline) = (0, memchr(b'\n', text)?);
    loop {
        start += quoted_length(&text[start..])?;
        if start > newline {
            newline = start + memchr(b'\n', &text[start..])?;
        }
        match delimiter.find(&text[start..newline]) {
            Some(length) => start += length + delimiter.needle().len(),
            None => return Some(newline),
        }
    }
}
