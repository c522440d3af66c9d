//! The general parser: one line and one field at a time. It defines what is a row, and words every complaint.

use std::ops::Range;

use memchr::{memchr, memmem};

use super::batch::{Columns, place};
use crate::scalar::{self, quote};
use crate::{FieldKind, Layout, Problem};

/// A problem, and its place in the text.
#[derive(Debug)]
pub(super) struct BadField {
    pub line_start: usize,
    pub start: usize,
    pub problem: Problem,
}

pub(super) struct LineParser<'a> {
    layout: &'a Layout,
    delimiter: memmem::Finder<'a>,
}

impl<'a> LineParser<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        Self { layout, delimiter: memmem::Finder::new(&layout.delimiter) }
    }

    /// Parses the lines in a range of the text while there is room, and returns where it stopped.
    pub fn parse(&self, text: &[u8], lines: Range<usize>, columns: &mut Columns) -> Result<usize, BadField> {
        let mut start = lines.start;
        while start < lines.end && columns.room() > 0 {
            let newline = memchr(b'\n', &text[start..lines.end]).map_or(lines.end, |length| start + length);
            let end = newline - usize::from(text[start..newline].ends_with(b"\r"));
            self.parse_line(&text[..end], start, columns)?;
            start = lines.end.min(newline + 1);
        }
        Ok(start)
    }

    /// Parses `text[line_start..]`.
    fn parse_line(&self, text: &[u8], line_start: usize, columns: &mut Columns) -> Result<(), BadField> {
        let mut start = line_start;
        if start == text.len() && !matches!(self.layout.fields[..], [] | [FieldKind::Symbol]) {
            return Err(BadField { line_start, start, problem: Problem::Blank });
        }
        for (field, &kind) in self.layout.fields.iter().enumerate() {
            let blame = |problem| BadField { line_start, start, problem };
            let too_few = |found| {
                let expected = self.layout.fields.len();
                let problem = Problem::TooFewFields { text: quote(&text[line_start..]), found, expected };
                BadField { line_start, start: text.len(), problem }
            };
            let rest = &text[start..];
            let length =
                self.field_length(rest).ok_or_else(|| blame(Problem::Brackets { field, value: quote(rest) }))?;
            // This comes before the value, because the likely cause of both is a wrong delimiter.
            if length == rest.len() && field + 1 < self.layout.fields.len() {
                return Err(too_few(field + 1));
            }
            let value = &rest[..length];
            let word = match kind {
                FieldKind::Number => scalar::number_field(value),
                FieldKind::Unsigned => scalar::unsigned_field(value),
                FieldKind::Float => scalar::float_field(value),
                FieldKind::Symbol => Ok(place(start, start + length)),
            };
            columns.spare(field)[0] =
                word.map_err(|cause| blame(Problem::Value { field, kind, value: quote(value), cause }))?;
            start += length + self.layout.delimiter.len();
        }
        if start <= text.len() && !self.layout.fields.is_empty() {
            columns.surplus.get_or_insert((line_start, start));
        }
        columns.advance(1);
        Ok(())
    }

    /// The length of the field that starts the rest of a line, unless it has brackets that must pair up and do not.
    fn field_length(&self, rest: &[u8]) -> Option<usize> {
        if !self.layout.delimiter.contains(&b',') {
            return Some(self.delimiter.find(rest).unwrap_or(rest.len()));
        }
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
