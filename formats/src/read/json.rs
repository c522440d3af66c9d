//! Reads the rows of a JSON array, or JSON values that follow each other, as those of JSON Lines and of `jq` do.
//!
//! The text of a row is cut into a list of values first, and then read by the shapes of the columns, so the keys of an
//! object may come in any order. Neither step recurses, which a general JSON parser would do on a long list.

use std::borrow::Cow;
use std::cell::Cell;

use draupnir_cursors::Word;
use memchr::{memchr, memchr2};

use super::batch::Columns;
use super::lines::BadField;
use super::values::Unexpected;
use crate::scalar::{self, quote};
use crate::{FieldKind, Layout, Problem, Syntax, flat};

/// The lines that show whether a file has a row on each. A tool that breaks long values may keep short ones whole.
const LINES_TRIED: usize = 1000;

/// What was expected at an offset.
type Parsed<T> = Result<T, (usize, String)>;

/// A value or a key. The parts of an array or an object follow it.
#[derive(Clone, Copy)]
struct Item {
    start: u32,
    end: u32,
    /// The item after it and its parts.
    next: u32,
}

/// The state of one chunk, which starts at the start of the file or after a row.
pub(super) struct JsonParser<'a> {
    layout: &'a Layout,
    chunk: &'a [u8],
    /// The part of it that the next row must end in.
    text: &'a [u8],
    at_start: bool,
    /// Where the line ends that the latest row was in.
    line_end: Option<usize>,
    /// The item of a key that no column or field is read from.
    ignored: Cell<Option<usize>>,
    /// Whether the bracket that ends the array has been read.
    pub is_closed: bool,
    items: Vec<Item>,
    /// The item of each column.
    columns: Vec<usize>,
}

/// Where the first row of a text is, and its keys, if it is an object.
pub(super) fn first_keys(layout: &Layout, text: &[u8]) -> Option<(usize, Vec<String>)> {
    let (mut parser, mut at) = (JsonParser::new(layout, text, true), 0);
    if layout.syntax.is_json_array() && !parser.eat(&mut at, b'[') {
        return None;
    }
    parser.cut(at).ok().filter(|_| parser.bytes(0) == b"{")?;
    let keys = parser.parts(0).step_by(2).map(|key| Some(String::from_utf8_lossy(&parser.string(key).ok()?).into()));
    Some((parser.blanks(at), keys.collect::<Option<_>>()?))
}

/// Whether the first array of a text is a row with more after it, and not the array of all rows.
pub(super) fn starts_with_row(layout: &Layout, text: &[u8]) -> bool {
    let mut parser = JsonParser::new(layout, text, true);
    let Ok(end) = parser.cut(0) else { return false };
    let has_scalar = parser.parts(0).any(|part| !matches!(parser.bytes(part), b"[" | b"{" | b"null"));
    let is_whole_row = layout.fields.len() > 1 && parser.parts(0).count() == layout.fields.len();
    has_scalar && (parser.blanks(end) < text.len() || is_whole_row)
}

/// Whether each of the first lines of a text has whole values.
pub(super) fn keeps_to_lines(layout: &Layout, text: &[u8]) -> bool {
    let mut lines = text.split_inclusive(|&byte| byte == b'\n').take(LINES_TRIED);
    !text.is_empty() && lines.all(|line| !line.ends_with(b"\n") || rows_end(line, layout, true) == Some(line.len()))
}

/// Where the last row ends that is whole in a chunk.
pub(super) fn rows_end(text: &[u8], layout: &Layout, at_start: bool) -> Option<usize> {
    let row_depth = usize::from(layout.syntax.is_json_array());
    let (mut depth, mut at, mut end) = (if at_start { 0 } else { row_depth }, 0, None);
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

fn string_end(text: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    loop {
        at += memchr2(b'"', b'\\', text.get(at..)?)?;
        if text[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}

impl<'a> JsonParser<'a> {
    pub fn new(layout: &'a Layout, text: &'a [u8], at_start: bool) -> Self {
        let (line_end, ignored, items, columns) = Default::default();
        Self { layout, chunk: text, text, at_start, line_end, ignored, is_closed: false, items, columns }
    }

    /// Replaces the rows of the columns with those from an offset on that fit, and returns where it stopped.
    pub fn fill(&mut self, mut at: usize, columns: &mut Columns) -> Result<usize, BadField> {
        columns.clear();
        while at < self.chunk.len() && columns.room() > 0 {
            self.items.clear();
            let end = if self.layout.syntax == Syntax::JsonLines { self.next_value(at) } else { self.next_element(at) };
            at = end.map_err(|(at, expected)| self.blame(at, expected))?;
            if !self.items.is_empty() {
                self.store(columns).map_err(|(at, expected)| self.blame_value(at, expected))?;
            }
        }
        Ok(at)
    }

    /// Tells a null in place of a column from other faults.
    fn blame_value(&self, at: usize, expected: String) -> BadField {
        let is_null = |&item: &usize| self.items[item].start as usize == at && self.bytes(item) == b"null";
        match self.columns.iter().position(is_null) {
            Some(column) => BadField::at(self.text, at, Problem::Null { field: self.layout.source(column) }),
            None => self.blame(at, expected),
        }
    }

    pub fn blame(&self, at: usize, expected: String) -> BadField {
        let found = self.text[at..].split(|&byte| byte == b'\n').next().filter(|_| at < self.text.len());
        let end = if self.layout.json_spans_lines() { "the end of the file" } else { "the end of the line" };
        BadField::at(self.text, at, Problem::Json { expected, found: found.map_or(end.into(), quote) })
    }

    fn blanks(&self, at: usize) -> usize {
        self.text.len() - self.text[at..].trim_ascii_start().len()
    }

    fn eat(&self, at: &mut usize, byte: u8) -> bool {
        *at = self.blanks(*at);
        let found = self.text.get(*at) == Some(&byte);
        *at += usize::from(found);
        found
    }

    /// Cuts the next of the values that follow each other, unless only blanks are left in its line, and returns where it
    /// stopped.
    fn next_value(&mut self, at: usize) -> Parsed<usize> {
        if !self.layout.habits.is_json_stream && self.line_end.is_none_or(|end| end < at) {
            let end = memchr(b'\n', &self.chunk[at..]).map_or(self.chunk.len(), |length| at + length);
            (self.text, self.line_end) = (&self.chunk[..end], Some(end));
        }
        let at = if self.blanks(at) < self.text.len() { self.cut(at)? } else { at };
        Ok(if self.blanks(at) < self.text.len() { at } else { self.chunk.len().min(self.text.len() + 1) })
    }

    /// Cuts the next row of the array, unless that ends, and returns where it stopped.
    fn next_element(&mut self, mut at: usize) -> Parsed<usize> {
        let is_first = std::mem::take(&mut self.at_start);
        if is_first && !self.eat(&mut at, b'[') {
            return Err((at, "`[`, and then the rows".into()));
        }
        if self.eat(&mut at, b']') {
            at = self.blanks(at);
            // A tool that fetches pages prints an array for each.
            self.at_start = self.layout.habits.is_lenient && self.text.get(at) == Some(&b'[');
            self.is_closed = at == self.text.len();
            return if self.is_closed || self.at_start { Ok(at) } else { Err((at, "nothing after the rows".into())) };
        }
        if !is_first && at == self.text.len() {
            return Ok(at);
        }
        if !is_first && !self.eat(&mut at, b',') {
            return Err((at, "`,` or `]`".into()));
        }
        self.cut(at)
    }

    /// Adds the row that has been cut.
    fn store(&mut self, columns: &mut Columns) -> Parsed<()> {
        if !(self.layout.fields.is_empty() && self.bytes(0) == b"null") {
            let mut fields = std::mem::take(&mut self.columns);
            self.fields_of_row(&mut fields, columns)?;
            self.columns = fields;
            for (column, (&item, &kind)) in self.columns.iter().zip(&self.layout.fields).enumerate() {
                let first = columns.made.len();
                match kind {
                    FieldKind::Symbol => columns.made.extend_from_slice(&self.symbol(item)?),
                    _ => self.flatten(item, kind, &mut columns.made)?,
                }
                columns.spare(column)[0] = columns.take_value(kind, first);
            }
        }
        if let Some(key) = self.ignored.take().filter(|_| columns.ignored.is_none()) {
            columns.ignored = Some(format!("`{}`", String::from_utf8_lossy(&self.string(key)?).escape_debug()).into());
        }
        columns.advance(1);
        Ok(())
    }

    /// Puts the item of each column in `fields`.
    fn fields_of_row(&self, fields: &mut Vec<usize>, columns: &mut Columns) -> Parsed<()> {
        let layout = self.layout;
        match (self.bytes(0), &layout.sources) {
            (b"[", Some(sources)) if layout.habits.is_lenient => {
                let parts: Vec<usize> = self.parts(0).collect();
                if parts.len() < layout.width() {
                    return self.expected(0, format!("an array of at least {} values", layout.width()));
                }
                if let Some(at) = (0..parts.len()).find(|at| columns.ignored.is_none() && !sources.contains(at)) {
                    columns.ignored = Some(format!("field {}", at + 1).into());
                }
                *fields = sources.iter().map(|&source| parts[source]).collect();
            }
            ([first, ..], _) if !b"[{".contains(first) && layout.habits.is_lenient && layout.fields.len() == 1 => {
                fields.clear();
                fields.push(0);
            }
            _ => self.fields(0, &layout.names, fields)?,
        }
        Ok(())
    }

    /// Lists the items of the value at an offset, and returns where it ends.
    fn cut(&mut self, mut at: usize) -> Parsed<usize> {
        // The arrays and objects around the next item, each with how many items it has so far.
        let mut open: Vec<(u32, u32)> = Vec::new();
        loop {
            let (start, index) = (self.blanks(at), self.items.len() as u32);
            let is_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
            at = match self.text.get(start) {
                Some(b'[' | b'{') => start + 1,
                Some(b'"') => string_end(self.text, start).ok_or((start, "a string that ends".to_owned()))?,
                _ => start + self.text[start..].iter().take_while(is_word).count(),
            };
            if at == start {
                return Err((at, "a value".into()));
            }
            self.items.push(Item { start: start as u32, end: at as u32, next: index + 1 });
            open.last_mut().into_iter().for_each(|(_, count)| *count += 1);
            open.extend(matches!(self.text[start], b'[' | b'{').then_some((index, 0)));
            loop {
                let Some(&(outer, count)) = open.last() else { return Ok(at) };
                let is_object = self.bytes(outer as usize)[0] == b'{';
                let (separator, close) =
                    (if is_object && count % 2 == 1 { b':' } else { b',' }, if is_object { b'}' } else { b']' });
                if separator == b',' && self.eat(&mut at, close) {
                    self.items[outer as usize].next = self.items.len() as u32;
                    open.pop();
                } else if count == 0 || self.eat(&mut at, separator) {
                    break;
                } else {
                    return Err((
                        at,
                        if separator == b':' { "`:`".into() } else { format!("`,` or `{}`", char::from(close)) },
                    ));
                }
            }
        }
    }

    /// The text of an item, or the bracket that opens it.
    fn bytes(&self, item: usize) -> &'a [u8] {
        &self.text[self.items[item].start as usize..self.items[item].end as usize]
    }

    fn expected<T>(&self, item: usize, what: impl Into<String>) -> Parsed<T> {
        Err((self.items[item].start as usize, what.into()))
    }

    /// The elements of an array, or the keys and values of an object.
    fn parts(&self, item: usize) -> impl Iterator<Item = usize> {
        let parts = std::iter::successors(Some(item + 1), |&part| self.items.get(part).map(|it| it.next as usize));
        parts.take_while(move |&part| part < self.items[item].next as usize)
    }

    /// Puts the item of each field of an array or an object in `fields`.
    fn fields(&self, item: usize, names: &[String], fields: &mut Vec<usize>) -> Parsed<()> {
        let parts = self.parts(item);
        fields.clear();
        if self.bytes(item) == b"[" {
            fields.extend(parts);
        } else if self.bytes(item) == b"{" {
            fields.resize(names.len(), 0);
            for key in parts.step_by(2) {
                let name = self.string(key)?;
                match names.iter().position(|known| *known.as_bytes() == *name) {
                    Some(field) if fields[field] == 0 => fields[field] = key + 1,
                    None if self.layout.habits.is_lenient => self.ignored.set(self.ignored.get().or(Some(key))),
                    _ => return self.expected(key, format!("each of the keys {} once", names.join(", "))),
                }
            }
            if let Some(missing) = fields.iter().position(|&field| field == 0) {
                return self.expected(item, format!("an object with the key {}", names[missing]));
            }
        }
        if fields.len() == names.len() && matches!(self.bytes(item), b"[" | b"{") {
            return Ok(());
        }
        self.expected(item, format!("an array or an object of the fields ({})", names.join(", ")))
    }

    /// Appends the flat form of an item.
    fn flatten(&self, item: usize, kind: FieldKind, out: &mut Vec<u8>) -> Parsed<()> {
        let (mut next, mut waiting, mut fields) = (Some((item, kind)), Vec::new(), Vec::new());
        while let Some((item, kind)) = next.take().or_else(|| waiting.pop()) {
            match kind {
                FieldKind::Symbol => flat::push_text(&self.symbol(item)?, out),
                FieldKind::Nested(shape) if self.layout.shapes[shape].is_record => {
                    let (is_nil, variant) = (self.bytes(item) == b"null", &self.layout.shapes[shape].variants[0]);
                    flat::push_variant((!is_nil).then_some(0), out);
                    if !is_nil {
                        self.fields(item, &variant.names, &mut fields)?;
                        waiting.extend(fields.iter().copied().zip(variant.fields.iter().copied()).rev());
                    }
                }
                FieldKind::Nested(shape) | FieldKind::Enum(shape) => {
                    if let Err(Unexpected(what, _)) = self.layout.whole_value(shape, kind, &self.string(item)?, out) {
                        return self.expected(item, format!("a string that has {what}"));
                    }
                }
                FieldKind::Float | FieldKind::Number | FieldKind::Unsigned => {
                    flat::push_word(self.number(item, kind)?, out)
                }
            }
        }
        Ok(())
    }

    fn number(&self, item: usize, kind: FieldKind) -> Parsed<Word> {
        let (layout, is_lenient) = (self.layout, self.layout.habits.is_lenient);
        let word = match self.bytes(item) {
            // JSON has no numbers for an infinity or a NaN, so those are strings.
            [b'"', ..] if is_lenient || kind == FieldKind::Float => layout.number(kind, &self.string(item)?),
            b"false" if is_lenient => layout.number(kind, b"0"),
            b"true" if is_lenient => layout.number(kind, b"1"),
            text => layout.number(kind, text).or_else(|cause| {
                let digits = scalar::written_out(text).filter(|_| is_lenient && kind != FieldKind::Float);
                digits.map_or(Err(cause), |digits| layout.number(kind, &digits))
            }),
        };
        word.or_else(|cause| self.expected(item, cause.expected(kind.primitive())))
    }

    /// A string, or the text of a number or of a truth value.
    fn symbol(&self, item: usize) -> Parsed<Cow<'a, [u8]>> {
        match self.bytes(item) {
            text @ ([b'0'..=b'9' | b'-', ..] | b"true" | b"false") if self.layout.habits.is_lenient => Ok(text.into()),
            _ => self.string(item),
        }
    }

    fn string(&self, item: usize) -> Parsed<Cow<'a, [u8]>> {
        let [b'"', text @ .., b'"'] = self.bytes(item) else { return self.expected(item, "a string") };
        if !text.contains(&b'\\') {
            return Ok(text.into());
        }
        unescape(text).map_or_else(|| self.expected(item, "a string with valid escapes"), |text| Ok(text.into()))
    }
}

fn unescape(mut rest: &[u8]) -> Option<Vec<u8>> {
    let mut text = Vec::with_capacity(rest.len());
    let unit = |rest: &mut &[u8]| {
        let digits =
            rest.split_off(..6)?.strip_prefix(b"\\u").filter(|digits| digits.iter().all(u8::is_ascii_hexdigit))?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    loop {
        let (byte, length) = match *rest {
            [] => return Some(text),
            [b'\\', b'u', ..] => {
                let first = unit(&mut rest)?;
                let second = if (0xD800..0xDC00).contains(&first) { Some(unit(&mut rest)?) } else { None };
                let character = char::decode_utf16([first].into_iter().chain(second)).next()?.ok()?;
                text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                continue;
            }
            [b'\\', letter, ..] => (b"\"\\/\x08\x0C\n\r\t"[b"\"\\/bfnrt".iter().position(|&it| it == letter)?], 2),
            [byte, ..] => (byte, 1),
        };
        text.push(byte);
        rest = &rest[length..];
    }
}
