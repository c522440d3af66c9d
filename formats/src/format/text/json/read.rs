//! Reads rows of JSON.
//!
//! The text of a row is cut into tokens first, and then read by the shapes of the columns, so the keys of an object may come
//! in any order. Neither step recurses, and neither allocates for a row of numbers and plain strings. The rows that follow it and
//! look like it are read by its template instead.

use std::borrow::Cow;
use std::cell::Cell;

use draupnir_cursors::Word;
use memchr::memchr;

use super::template::RowTemplate;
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
    template: Option<RowTemplate<'a>>,
    /// The rows since a template last matched.
    misses: usize,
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
    /// The memory that a parser holds besides the tokens of a row.
    pub const BYTES: usize = RowTemplate::BYTES;

    pub fn new(layout: &'a Layout, chunk: &'a [u8], at_start: bool) -> Self {
        let tokens = JsonTokens { text: if layout.json_spans_lines() { chunk } else { &[] }, list: Vec::new() };
        Self { layout, chunk, tokens, at_start, ignored: Cell::new(None), template: None, misses: 0, is_closed: false }
    }

    /// Replaces the rows of the columns with those from an offset on that fit, and returns where it stopped.
    pub fn fill(&mut self, mut at: usize, columns: &mut BatchBuilder) -> Result<usize, BadField> {
        // The token of each column.
        let mut fields = Vec::new();
        columns.clear();
        while at < self.chunk.len() && columns.room() > 0 {
            if let Some(template) = self.template.take() {
                let end = template.parse(self.chunk, at, columns);
                if end > at {
                    self.template = Some(template);
                    self.misses = 0;
                    at = end;
                }
                continue;
            }
            let start = at;
            let opens_array = self.at_start && self.layout.syntax.is_json_array();
            at = self.parse_row(at, &mut fields, columns)?;
            if !self.tokens.list.is_empty() && !opens_array {
                // Rows that are all unlike each other pay for few templates.
                self.misses += 1;
                if self.misses.is_power_of_two() {
                    self.template = RowTemplate::of(self.layout, self.chunk, start..at, &self.tokens, &fields);
                }
            }
        }
        Ok(at)
    }

    /// Adds the row at an offset, unless the line or the array ends there, and returns where it stopped.
    fn parse_row(&mut self, at: usize, fields: &mut Vec<usize>, columns: &mut BatchBuilder) -> Result<usize, BadField> {
        self.tokens.list.clear();
        let end = if self.layout.syntax == Syntax::JsonLines { self.next_value(at) } else { self.next_element(at) };
        let end = end.map_err(|(at, expected)| self.blame(at, expected))?;
        if !self.tokens.list.is_empty() {
            self.store(fields, columns)?;
        }
        Ok(end)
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The cells of all rows and the fields that are ignored, or the first fault.
    type Outcome = Result<(Vec<Vec<u8>>, Option<String>, bool), BadField>;

    fn read(layout: &Layout, text: &[u8], room: usize, has_templates: bool) -> Outcome {
        let mut parser = JsonParser::new(layout, text, true);
        let mut columns = BatchBuilder::new(layout, room);
        let mut cells = Vec::new();
        let mut at = 0;
        while at < text.len() {
            columns.clear();
            at = match has_templates {
                true => parser.fill(at, &mut columns)?,
                false => parser.parse_row(at, &mut Vec::new(), &mut columns)?,
            };
            let batch = columns.batch(text);
            for row in 0..batch.rows() {
                cells.extend(layout.fields.iter().enumerate().map(|(column, kind)| match kind.has_bytes() {
                    true => batch.bytes(column).nth(row).unwrap().to_vec(),
                    false => batch.words(column)[row].to_le_bytes().to_vec(),
                }));
                cells.push(b"end of row".to_vec());
            }
        }
        Ok((cells, columns.ignored.as_deref().map(String::from), parser.is_closed))
    }

    fn value(kind: FieldKind) -> BoxedStrategy<String> {
        let usual = match kind {
            FieldKind::Number => (any::<i32>(), 0..32u32).prop_map(|(bits, shift)| (bits >> shift).to_string()).boxed(),
            FieldKind::Unsigned => any::<u32>().prop_map(|bits| bits.to_string()).boxed(),
            FieldKind::Float => any::<i16>().prop_map(|value| format!("{:e}", f32::from(value) / 8.0)).boxed(),
            _ => "[a é:,{}]{0,20}".prop_map(|text| format!("\"{text}\"")).boxed(),
        };
        let odd =
            r#"null true 3.0 1e3 -0 - +7 07 x7 7x --7 "7" "" "a\"b" "a\\" "\u00e9" "\x" "a [1] {"b":2} NaN 1,2 1:2"#;
        let long = ["-9223372036854775808", "9223372036854775807", "18446744073709551615", "18446744073709551616"];
        let odd: Vec<&str> =
            odd.split(' ').chain(long).chain(["", " 7", "7 ", "7\n", "\"a\nb\"", "\"\\\n\""]).collect();
        prop_oneof![60 => usual, 1 => select(odd).prop_map(String::from)].boxed()
    }

    fn file() -> impl Strategy<Value = (Layout, String)> {
        let kind = select(&[FieldKind::Number, FieldKind::Unsigned, FieldKind::Float, FieldKind::Symbol]);
        let key = select(&["c", "a name that is longer than a head "]);
        let separator = select(&["\n", "\r\n", " ", "\n\n", ",", ",\n"]);
        let form = (prop::collection::vec(kind, 0..4), key, separator, any::<[bool; 6]>());
        form.prop_flat_map(
            |(fields, key, separator, [is_lenient, is_narrow, is_stream, is_object, has_more, is_mixed])| {
                let mut layout = Layout::plain(fields.clone(), ",");
                layout.names = (0..fields.len()).map(|column| format!("{key}{column}")).collect();
                layout.syntax = if separator.starts_with(',') { Syntax::JsonObjects } else { Syntax::JsonLines };
                layout.is_narrow = is_narrow;
                layout.text_options.is_lenient = is_lenient;
                layout.text_options.is_json_stream = is_stream;
                let more = (has_more && is_lenient).then_some(FieldKind::Symbol);
                layout.sources = more.filter(|_| !is_object).map(|_| (0..fields.len()).collect());
                let row: Vec<_> = fields.iter().copied().chain(more).map(value).collect();
                prop::collection::vec((row, 0..6), 1..12).prop_map(move |rows| {
                    let print = |(values, turn): &(Vec<String>, i32)| {
                        let pairs = values.iter().enumerate().map(|(at, value)| format!("\"{key}{at}\": {value}"));
                        match is_object {
                            true if is_mixed && *turn == 0 => {
                                format!("{{{}}}", pairs.rev().collect::<Vec<_>>().join(","))
                            }
                            true => format!("{{{}}}", pairs.collect::<Vec<_>>().join(",")),
                            false => format!("[{}]", values.join(",")),
                        }
                    };
                    let text = rows.iter().map(print).collect::<Vec<_>>().join(separator);
                    (layout.clone(), if layout.syntax.is_json_array() { format!("[{text}]\n[{text}]") } else { text })
                })
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 6000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn templates_change_no_row_and_no_fault((layout, text) in file(), room in 1..12usize) {
            prop_assert_eq!(read(&layout, text.as_bytes(), room, true), read(&layout, text.as_bytes(), 1, false));
        }
    }

    #[test]
    fn a_template_takes_ordinary_lines() {
        let mut layout = Layout::plain(vec![FieldKind::Number, FieldKind::Symbol, FieldKind::Float], ",");
        layout.syntax = Syntax::JsonLines;
        layout.text_options.is_lenient = true;
        let line =
            |at: i64| format!(r#"{{"1": "s{at}", "more": {{"a": "\n{at}"}}, "0": {}, "2": {at}.5}}"#, 99 * at - 500);
        let text: String = (0..100).map(|at| line(at) + "\n").collect();
        let mut parser = JsonParser::new(&layout, text.as_bytes(), true);
        let mut columns = BatchBuilder::new(&layout, 99);
        parser.fill(0, &mut columns).unwrap();
        assert_eq!(parser.tokens.text, line(0).as_bytes(), "only the first line is cut into tokens");
        let batch = columns.batch(text.as_bytes());
        assert!(
            batch.words(0).iter().copied().eq((0..99).map(|at| draupnir_cursors::word::from_number(99 * at - 500)))
        );
        assert!(batch.bytes(1).eq((0..99).map(|at| format!("s{at}").into_bytes())));
        assert_eq!(batch.words(2)[98], draupnir_cursors::word::from_float(98.5));
    }
}
