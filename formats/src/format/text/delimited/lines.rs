//! The general parser: one line and one field at a time. It defines what is a row, and words every complaint.

use std::borrow::Cow;
use std::ops::Range;

use super::fields::{Splitter, opens_quotes};
use crate::batch::{BatchBuilder, place_in};
use crate::error::BadField;
use crate::format::text::formulas::unguarded;
use crate::format::text::without_byte_order_mark;
use crate::scalar::quote;
use crate::{Ambiguity, FieldKind, Layout, Problem, ReadWarning, Syntax, value};

pub(super) struct LineParser<'a> {
    layout: &'a Layout,
    splitter: Splitter<'a>,
    /// For each field that a line must have, the columns that are read from it.
    targets: Vec<Vec<usize>>,
}

impl<'a> LineParser<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        let mut targets = vec![Vec::new(); layout.width()];
        (0..layout.fields.len()).for_each(|column| targets[layout.source(column)].push(column));
        Self { layout, splitter: Splitter::new(layout), targets }
    }

    /// Parses the rows that start in a range of the text while there is room, and returns where it stopped.
    pub fn parse(&self, text: &[u8], rows: Range<usize>, columns: &mut BatchBuilder) -> Result<usize, BadField> {
        let mut start = rows.start;
        while start < rows.end && columns.room() > 0 {
            let newline = self.splitter.row_length(&text[start..]).map_or(text.len(), |length| start + length);
            let returns = text[start..newline].iter().rev().take_while(|&&byte| byte == b'\r').count();
            // Python on Windows ends the lines of a table with CR CR LF, unless it is told not to.
            let end = newline - if self.layout.text_options.is_guessed { returns } else { returns.min(1) };
            let line = self.splitter.trim_end(&text[start..end]);
            let is_row = self.parse_line(&text[..start + line.len()], start, columns)?;
            columns.advance(is_row.into());
            start = text.len().min(newline + 1);
        }
        Ok(start)
    }

    /// Parses `text[line_start..]` into the next row of the columns, or says that it is a line to skip.
    fn parse_line(&self, text: &[u8], line_start: usize, columns: &mut BatchBuilder) -> Result<bool, BadField> {
        let Self { layout: Layout { text_options, .. }, splitter, .. } = self;
        let line = &text[line_start..];
        if text_options.comments == Some(true) && splitter.is_comment(line)
            || text_options.skips_empty == Some(true) && splitter.is_blank(line)
        {
            return Ok(false);
        }
        let parsed = self.parse_row(text, line_start, columns);
        let ambiguous = |kind: fn(String) -> Ambiguity| BadField::at(text, line_start, kind(quote(line)));
        if self.layout.found.header.as_deref() == Some(without_byte_order_mark(line)) {
            return if parsed.is_ok() { Err(ambiguous(Ambiguity::RepeatedHeader)) } else { Ok(false) };
        }
        if !text_options.is_lenient || !text_options.is_guessed && parsed.is_ok() {
            return parsed.map(|()| true);
        }
        if text_options.skips_empty.is_none() && splitter.is_blank(line) {
            if parsed.is_ok() && !line.is_empty() {
                return Err(ambiguous(Ambiguity::GapOrRow));
            }
            // This is how a table writes a row of nulls, and a spreadsheet the empty rows at its end.
            let is_of_nulls = splitter.find(line).is_some() && !text_options.is_spaced
                || self.layout.sources.is_some() && self.targets.len() == 1;
            if parsed.is_ok() || is_of_nulls {
                columns.gap.get_or_insert_with(|| ambiguous(Ambiguity::GapOrRow));
            }
            return Ok(false);
        }
        if !splitter.is_comment(line) {
            return parsed.map(|()| true);
        }
        let may_start_row = self.layout.takes_any_text(0) || matches!(line, [b'#', b'0'..=b'9', ..]);
        match parsed.map_err(|bad| bad.problem) {
            Ok(()) if !text_options.refuses_comments => Ok(true),
            Err(Problem::TooFewFields { .. } | Problem::TooManyFields { .. }) => Ok(false),
            Err(_) if !may_start_row => Ok(false),
            _ => Err(ambiguous(Ambiguity::CommentOrRow)),
        }
    }

    /// Parses `text[line_start..]` into the next row of the columns.
    fn parse_row(&self, text: &[u8], line_start: usize, columns: &mut BatchBuilder) -> Result<(), BadField> {
        let mut start = line_start;
        let width = self.targets.len();
        if start == text.len() && !matches!(self.layout.fields[..], [] | [FieldKind::Symbol]) {
            return Err(BadField { line_start, start, problem: Problem::Blank });
        }
        let line = || quote(&text[line_start..]);
        // The likely cause of a bad value in a line of the wrong length is that length.
        let mut bad_value = None;
        for (field, targets) in self.targets.iter().enumerate() {
            start += self.splitter.padding(&text[start..]);
            let blame = |problem| BadField::at(text, start, problem);
            let rest = &text[start..];
            let (value, length) = self.field(field, rest, &mut columns.bytes).map_err(blame)?;
            if self.layout.text_options.refuses_quotes && opens_quotes(&value) {
                return Err(blame(Ambiguity::QuotesOrData(line()).into()));
            }
            if length == rest.len() && field + 1 < width {
                let problem = Problem::TooFewFields { text: line(), found: field + 1, expected: width };
                return Err(BadField::at(text, text.len(), problem));
            }
            let is_borrowed = matches!(value, Cow::Borrowed(_));
            let is_symbol = || targets.iter().all(|&column| self.layout.fields[column] == FieldKind::Symbol);
            let value =
                if self.layout.text_options.guards_formulas && is_symbol() { unguarded(&value) } else { &value };
            for &column in targets {
                let word = match self.layout.fields[column] {
                    FieldKind::Symbol if is_borrowed => Ok(place_in(text, value)),
                    _ => value::parse(self.layout, column, value, columns),
                };
                match word {
                    Ok(word) => columns.spare(column)[0] = word,
                    Err(problem) => _ = bad_value.get_or_insert_with(|| blame(problem)),
                }
            }
            start += length + self.layout.delimiter.len();
        }
        let surplus = text.get(start..).filter(|_| width > 0);
        if self.layout.text_options.width.is_some() {
            if surplus.is_some_and(|surplus| !self.splitter.is_blank(surplus)) {
                let problem = Problem::TooManyFields { text: line(), expected: width };
                return Err(BadField::at(text, start, problem));
            }
        } else if surplus.is_some() && self.layout.sources.is_none() && bad_value.is_none() {
            columns.warning.get_or_insert_with(|| BadField::at(text, start, ReadWarning::Surplus(width)));
        }
        bad_value.map_or(Ok(()), Err)
    }

    /// The text of the field that starts the rest of a row, and how many bytes it takes there.
    fn field<'t>(&self, field: usize, rest: &'t [u8], spare: &mut Vec<u8>) -> Result<(Cow<'t, [u8]>, usize), Problem> {
        let Self { layout, splitter, .. } = self;
        let is_quoted = layout.syntax == Syntax::Quoted;
        if is_quoted && rest.starts_with(b"\"") {
            return splitter.quoted(rest).ok_or_else(|| Problem::Quotes { field, value: quote(rest) });
        }
        let has_brackets = !is_quoted && layout.delimiter.contains(&b',');
        let splits_values = has_brackets || layout.text_options.is_guessed && layout.delimiter != b"\t";
        let value = splits_values.then(|| self.value_length(field, rest, spare)).flatten();
        let length = match value.and_then(|length| splitter.field_end(rest, length)) {
            Some(length) => length,
            None if has_brackets => {
                self.bracketed_length(rest).ok_or_else(|| Problem::Brackets { field, value: quote(rest) })?
            }
            None => splitter.find(rest).unwrap_or(rest.len()),
        };
        if is_quoted && layout.text_options.is_guessed && rest[..length].contains(&b'\r') {
            return Err(Problem::BareCarriageReturn);
        }
        Ok((Cow::Borrowed(splitter.trim_end(&rest[..length])), length))
    }

    /// The length of the record or the branch in a field that should hold one. Its commas do not split it.
    /// `spare` lends the memory after its bytes.
    fn value_length(&self, field: usize, rest: &[u8], spare: &mut Vec<u8>) -> Option<usize> {
        let kind @ FieldKind::Nested(_) = self.layout.fields[*self.targets[field].first()?] else { return None };
        let first = spare.len();
        let after = value::parse_prefix(self.layout, kind, rest, spare);
        spare.truncate(first);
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
