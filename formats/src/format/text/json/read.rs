//! Reads rows of JSON.
//!
//! The text of a row is cut into tokens first, and then read by the shapes of the columns, so the keys of an object may come
//! in any order. Neither step recurses, and neither allocates for a row of numbers and plain strings.

use std::borrow::Cow;
use std::cell::Cell;

use draupnir_cursors::Word;
use memchr::memchr;

use super::tokens::{JsonToken, JsonTokens, Parsed, string_end};
use crate::batch::{BatchBuilder, place_in};
use crate::error::BadField;
use crate::scalar::{self, quote};
use crate::value::{Unexpected, parse_number, parse_whole};
use crate::{FieldKind, Layout, Problem, Syntax, flat};

/// The lines that show whether a file has a row on each. A tool that breaks long values may keep short ones whole.
const LINES_TRIED: usize = 1000;

/// The state of one chunk, which starts at the start of the file or after a row.
pub struct JsonParser<'a> {
    layout: &'a Layout,
    chunk: &'a [u8],
    /// The latest row. In JSON Lines, its text ends with the row's line.
    tokens: JsonTokens<'a>,
    at_start: bool,
    /// The token of a key that no column or field is read from.
    ignored: Cell<Option<usize>>,
    /// Whether the bracket that ends the array has been read.
    pub is_closed: bool,
}

/// Where the first row of a text is, and its keys, if it is an object.
pub fn first_keys(layout: &Layout, text: &[u8]) -> Option<(usize, Vec<String>)> {
    let mut tokens = JsonTokens { text, list: Vec::new() };
    let mut at = 0;
    if layout.syntax.is_json_array() && !tokens.eat(&mut at, b'[') {
        return None;
    }
    tokens.cut(at).ok().filter(|_| tokens.bytes(0) == b"{")?;
    let keys = tokens.parts(0).step_by(2).map(|key| Some(String::from_utf8_lossy(&tokens.string(key).ok()?).into()));
    Some((tokens.skip_blanks(at), keys.collect::<Option<_>>()?))
}

/// Whether the first array of a text is a row with more after it, and not the array of all rows.
pub fn starts_with_row(layout: &Layout, text: &[u8]) -> bool {
    let mut tokens = JsonTokens { text, list: Vec::new() };
    let Ok(end) = tokens.cut(0) else { return false };
    let has_scalar = tokens.parts(0).any(|part| !matches!(tokens.bytes(part), b"[" | b"{" | b"null"));
    let is_whole_row = layout.fields.len() > 1 && tokens.parts(0).count() == layout.fields.len();
    has_scalar && (tokens.skip_blanks(end) < text.len() || is_whole_row)
}

/// Whether each of the first lines of a text has whole values.
pub fn keeps_to_lines(layout: &Layout, text: &[u8]) -> bool {
    let mut lines = text.split_inclusive(|&byte| byte == b'\n').take(LINES_TRIED);
    !text.is_empty() && lines.all(|line| !line.ends_with(b"\n") || rows_end(line, layout, true) == Some(line.len()))
}

/// Where the last row ends that is whole in a chunk.
pub fn rows_end(text: &[u8], layout: &Layout, at_start: bool) -> Option<usize> {
    let row_depth = usize::from(layout.syntax.is_json_array());
    let mut depth = if at_start { 0 } else { row_depth };
    let mut at = 0;
    let mut end = None;
    while let Some(&byte) = text.get(at) {
        match byte {
            b'"' => at = string_end(text, at).map_or(text.len(), |end| end - 1),
            b'[' | b'{' => depth += 1,
            b']' | b'}' if depth == 0 => break,
            b']' | b'}' => {
                depth -= 1;
                end = if depth == row_depth { Some(at + 1) } else { end };
            }
            // A row that is a bare value has no bracket to end it.
            b',' if (depth, row_depth) == (1, 1) && at > 0 => end = Some(at),
            b'\n' if (depth, row_depth) == (0, 0) => end = Some(at + 1),
            _ => {}
        }
        at += 1;
    }
    end
}

impl<'a> JsonParser<'a> {
    pub fn new(layout: &'a Layout, chunk: &'a [u8], at_start: bool) -> Self {
        let tokens = JsonTokens { text: if layout.json_spans_lines() { chunk } else { &[] }, list: Vec::new() };
        Self { layout, chunk, tokens, at_start, ignored: Cell::new(None), is_closed: false }
    }

    /// Replaces the rows of the columns with those from an offset on that fit, and returns where it stopped.
    pub fn fill(&mut self, mut at: usize, columns: &mut BatchBuilder) -> Result<usize, BadField> {
        // The token of each column.
        let mut fields = Vec::new();
        columns.clear();
        while at < self.chunk.len() && columns.room() > 0 {
            self.tokens.list.clear();
            let end = if self.layout.syntax == Syntax::JsonLines { self.next_value(at) } else { self.next_element(at) };
            at = end.map_err(|(at, expected)| self.blame(at, expected))?;
            if !self.tokens.list.is_empty() {
                self.store(&mut fields, columns)?;
            }
        }
        Ok(at)
    }

    pub fn blame(&self, at: usize, expected: String) -> BadField {
        let text = self.tokens.text;
        let found = text[at..].split(|&byte| byte == b'\n').next().filter(|_| at < text.len());
        let end = if self.layout.json_spans_lines() { "the end of the file" } else { "the end of the line" };
        BadField::at(text, at, Problem::Json { expected, found: found.map_or(end.into(), quote) })
    }

    /// Cuts the next of the values that follow each other, unless only blanks are left in its line, and returns where it
    /// stopped.
    fn next_value(&mut self, at: usize) -> Parsed<usize> {
        let tokens = &mut self.tokens;
        if at >= tokens.text.len() {
            tokens.text =
                &self.chunk[..memchr(b'\n', &self.chunk[at..]).map_or(self.chunk.len(), |length| at + length)];
        }
        let at = if tokens.skip_blanks(at) < tokens.text.len() { tokens.cut(at)? } else { at };
        Ok(if tokens.skip_blanks(at) < tokens.text.len() { at } else { self.chunk.len().min(tokens.text.len() + 1) })
    }

    /// Cuts the next row of the array, unless that ends, and returns where it stopped.
    fn next_element(&mut self, mut at: usize) -> Parsed<usize> {
        let is_first = std::mem::take(&mut self.at_start);
        if is_first && !self.tokens.eat(&mut at, b'[') {
            return Err((at, "`[`, and then the rows".into()));
        }
        if self.tokens.eat(&mut at, b']') {
            at = self.tokens.skip_blanks(at);
            // A tool that fetches pages prints an array for each.
            self.at_start = self.layout.text_options.is_lenient && self.chunk.get(at) == Some(&b'[');
            self.is_closed = at == self.chunk.len();
            return if self.is_closed || self.at_start { Ok(at) } else { Err((at, "nothing after the rows".into())) };
        }
        if is_first || self.tokens.eat(&mut at, b',') {
            return self.tokens.cut(at);
        }
        if at == self.chunk.len() { Ok(at) } else { Err((at, "`,` or `]`".into())) }
    }

    /// Adds the row that has been cut.
    fn store(&self, fields: &mut Vec<usize>, columns: &mut BatchBuilder) -> Result<(), BadField> {
        let blame = |(at, expected)| self.blame(at, expected);
        self.fields_of_row(fields, columns).map_err(blame)?;
        for (column, (&token, &kind)) in fields.iter().zip(&self.layout.fields).enumerate() {
            let null = || Problem::Null { field: self.layout.source(column) };
            columns.spare(column)[0] =
                self.word(token, kind, columns).map_err(|fault| match self.tokens.bytes(token) {
                    b"null" => BadField::at(self.chunk, fault.0, null()),
                    _ => blame(fault),
                })?;
        }
        if let Some(key) = self.ignored.take().filter(|_| columns.ignored.is_none()) {
            let name = self.tokens.string(key).map_err(blame)?;
            columns.ignored = Some(format!("`{}`", String::from_utf8_lossy(&name).escape_debug()).into());
        }
        columns.advance(1);
        Ok(())
    }

    /// Puts the token of each column in `fields`.
    fn fields_of_row(&self, fields: &mut Vec<usize>, columns: &mut BatchBuilder) -> Parsed<()> {
        let Self { layout, tokens, .. } = self;
        fields.clear();
        match (tokens.bytes(0), &layout.sources) {
            (b"null", _) if layout.fields.is_empty() => {}
            (b"[", Some(sources)) if layout.text_options.is_lenient => {
                let parts: Vec<usize> = tokens.parts(0).collect();
                if parts.len() < layout.width() {
                    return tokens.expected(0, format!("an array of at least {} values", layout.width()));
                }
                if let Some(at) = (0..parts.len()).find(|at| columns.ignored.is_none() && !sources.contains(at)) {
                    columns.ignored = Some(format!("field {}", at + 1).into());
                }
                fields.extend(sources.iter().map(|&source| parts[source]));
            }
            (b"[" | b"{", _) => self.fields(0, &layout.names, fields)?,
            _ if layout.text_options.is_lenient && layout.fields.len() == 1 => fields.push(0),
            _ => self.fields(0, &layout.names, fields)?,
        }
        Ok(())
    }

    /// Puts the token of each field of an array or an object in `fields`.
    fn fields(&self, token: usize, names: &[String], fields: &mut Vec<usize>) -> Parsed<()> {
        let tokens = &self.tokens;
        fields.clear();
        if tokens.bytes(token) == b"{" {
            fields.resize(names.len(), 0);
            for key in tokens.parts(token).step_by(2) {
                let name = tokens.string(key)?;
                match names.iter().position(|known| *known.as_bytes() == *name) {
                    Some(field) if fields[field] == 0 => fields[field] = key + 1,
                    None if self.layout.text_options.is_lenient => self.ignored.set(self.ignored.get().or(Some(key))),
                    _ => return tokens.expected(key, format!("each of the keys {} once", names.join(", "))),
                }
            }
            let Some(missing) = fields.iter().position(|&field| field == 0) else { return Ok(()) };
            return tokens.expected(token, format!("an object with the key {}", names[missing]));
        }
        fields.extend(tokens.parts(token));
        if fields.len() == names.len() && tokens.bytes(token) == b"[" {
            return Ok(());
        }
        tokens.expected(token, format!("an array or an object of the fields ({})", names.join(", ")))
    }

    /// The word of a column's value. A string with no escapes stays in the chunk.
    #[inline]
    fn word(&self, token: usize, kind: FieldKind, columns: &mut BatchBuilder) -> Parsed<Word> {
        match kind {
            FieldKind::Symbol => Ok(match self.symbol(token)? {
                Cow::Borrowed(text) => place_in(self.chunk, text),
                Cow::Owned(text) => columns.add_symbol(&text),
            }),
            FieldKind::Enum(_) | FieldKind::Nested(_) => {
                let first = columns.bytes.len();
                self.flatten(token, kind, &mut columns.bytes).map(|()| columns.take_value(kind, first))
            }
            _ => self.number(token, kind),
        }
    }

    /// Appends the flat form of a token.
    fn flatten(&self, token: usize, kind: FieldKind, out: &mut Vec<u8>) -> Parsed<()> {
        let mut next = Some((token, kind));
        let mut waiting = Vec::new();
        let mut fields = Vec::new();
        while let Some((token, kind)) = next.take().or_else(|| waiting.pop()) {
            match (kind, kind.record(&self.layout.shapes)) {
                (_, Some(_)) if self.tokens.bytes(token) == b"null" => flat::push_variant(None, out),
                (_, Some(record)) => {
                    flat::push_variant(Some(0), out);
                    self.fields(token, &record.names, &mut fields)?;
                    waiting.extend(fields.iter().copied().zip(record.fields.iter().copied()).rev());
                }
                (FieldKind::Nested(shape) | FieldKind::Enum(shape), _) => {
                    let parsed = parse_whole(self.layout, shape, kind, &self.tokens.string(token)?, out);
                    parsed.or_else(|Unexpected(what, _)| {
                        self.tokens.expected(token, format!("a string that has {what}"))
                    })?;
                }
                (FieldKind::Symbol, _) => flat::push_text(&self.symbol(token)?, out),
                _ => flat::push_word(self.number(token, kind)?, out),
            }
        }
        Ok(())
    }

    #[inline]
    fn number(&self, token: usize, kind: FieldKind) -> Parsed<Word> {
        let Self { layout, tokens, .. } = self;
        let JsonToken { start, end, .. } = tokens.list[token];
        let plain = match kind {
            FieldKind::Number => scalar::plain_number(self.chunk, start as usize, end as usize),
            FieldKind::Unsigned => scalar::plain_decimal(self.chunk, start as usize, end as usize),
            _ => None,
        };
        let is_lenient = layout.text_options.is_lenient;
        let parse = |text: &[u8]| parse_number(layout, kind, text);
        let word = match tokens.bytes(token) {
            _ if let (Some(word), false) = (plain, layout.is_narrow) => return Ok(word),
            // JSON has no numbers for an infinity or a NaN, so those are strings.
            [b'"', ..] if is_lenient || kind == FieldKind::Float => parse(&tokens.string(token)?),
            b"false" if is_lenient => parse(b"0"),
            b"true" if is_lenient => parse(b"1"),
            text => parse(text).or_else(|cause| {
                let digits = scalar::written_out(text).filter(|_| is_lenient && kind != FieldKind::Float);
                digits.map_or(Err(cause), |digits| parse(&digits))
            }),
        };
        word.or_else(|cause| tokens.expected(token, cause.expected(kind.primitive())))
    }

    /// A string, or the text of a number or of a truth value.
    fn symbol(&self, token: usize) -> Parsed<Cow<'a, [u8]>> {
        match self.tokens.bytes(token) {
            text @ ([b'0'..=b'9' | b'-', ..] | b"true" | b"false") if self.layout.text_options.is_lenient => {
                Ok(text.into())
            }
            _ => self.tokens.string(token),
        }
    }
}
