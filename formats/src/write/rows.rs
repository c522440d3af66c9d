//! Lays rows out in each syntax.

use draupnir_cursors::{Word, word};

use super::losses::is_number;
use crate::flat::{Part, Parts};
use crate::formulas::Guard;
use crate::names::is_same_name;
use crate::scalar::{print_float, print_float_digits, print_narrow_float, print_number, print_unsigned};
use crate::{FieldKind, Layout, ShapeId, Syntax};

/// What comes before each row of JSON. Whoever writes the first leaves it out.
pub const JSON_SEPARATOR: &[u8] = b",\n";

impl Layout {
    /// The most bytes that a plain row takes, apart from the text of its symbols, records and branches.
    pub fn row_bytes(&self) -> usize {
        /// As long as `-2.2250738585072014e-308`.
        const LONGEST_NUMBER: usize = 24;
        self.fields.len() * (LONGEST_NUMBER + self.delimiter.len()) + b"()\n".len()
    }

    /// Appends the line that names the columns, if this layout has one.
    pub fn print_header(&self, out: &mut Vec<u8>) {
        // An empty line would be the tuple of a relation with no columns.
        let would_be_row = self.fields.is_empty() && self.habits.quotes_sparingly;
        if self.headers && matches!(self.syntax, Syntax::Plain | Syntax::Quoted) && !would_be_row {
            out.extend(self.names.iter().map(String::as_bytes).collect::<Vec<_>>().join(&self.delimiter[..]));
            out.push(b'\n');
        }
    }

    /// Appends one row of the columns. `bytes` is called for each field that has them, in order.
    #[inline]
    pub fn print_row<'a>(&self, columns: &[&[Word]], row: usize, bytes: impl FnMut() -> &'a [u8], out: &mut Vec<u8>) {
        self.print_guarded_row(Guard::Off, columns, row, bytes, out);
    }

    /// As [`Self::print_row`], and in delimited text with a guard against formulas.
    #[inline]
    pub fn print_guarded_row<'a>(
        &self,
        guard: Guard,
        columns: &[&[Word]],
        row: usize,
        mut bytes: impl FnMut() -> &'a [u8],
        out: &mut Vec<u8>,
    ) {
        if self.syntax == Syntax::Flat {
            out.push(0);
            for (kind, column) in self.fields.iter().zip(columns) {
                let bytes = kind.has_bytes().then(&mut bytes);
                out.extend_from_slice(&bytes.map_or(column[row], |bytes| bytes.len() as Word).to_le_bytes());
                bytes.inspect(|bytes| out.extend_from_slice(bytes));
            }
            return;
        }
        if self.syntax != Syntax::Plain || guard != Guard::Off {
            let fields = self.fields.iter().zip(columns);
            let fields =
                fields.map(|(&kind, column)| (kind, column[row], if kind.has_bytes() { bytes() } else { &[] }));
            return self.print_other_row(guard, &mut fields.enumerate(), out);
        }
        if self.fields.is_empty() {
            out.extend_from_slice(b"()");
        }
        for (field, (&kind, column)) in self.fields.iter().zip(columns).enumerate() {
            match self.delimiter[..] {
                _ if field == 0 => {}
                [byte] => out.push(byte),
                _ => out.extend_from_slice(&self.delimiter),
            }
            match kind {
                FieldKind::Symbol => out.extend_from_slice(bytes()),
                FieldKind::Nested(shape) => self.print_nested(shape, bytes(), false, out),
                _ => self.print_word(kind, column[row], out),
            }
        }
        out.push(b'\n');
    }

    fn print_other_row(
        &self,
        guard: Guard,
        fields: &mut dyn Iterator<Item = (usize, (FieldKind, Word, &[u8]))>,
        out: &mut Vec<u8>,
    ) {
        match self.syntax {
            Syntax::Plain | Syntax::Quoted if self.fields.is_empty() => out.extend_from_slice(b"()"),
            Syntax::JsonLines => out.push(b'{'),
            Syntax::JsonArrays | Syntax::JsonObjects => {
                out.extend_from_slice(JSON_SEPARATOR);
                out.push(self.json_brackets()[0]);
            }
            _ => {}
        }
        for (field, (kind, word, bytes)) in fields {
            let is_number = is_number(kind);
            match self.syntax {
                Syntax::Cells if is_number => out.extend_from_slice(&word.to_le_bytes()),
                Syntax::Cells | Syntax::Flat => {
                    let start = out.len();
                    out.extend_from_slice(&[0; 4]);
                    self.print_field(kind, word, bytes, out);
                    let length = (out.len() - start - 4) as u32;
                    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
                }
                Syntax::JsonArrays | Syntax::JsonObjects | Syntax::JsonLines => {
                    self.print_json_key(field, &self.names[field], out);
                    self.print_json_field(kind, word, bytes, out);
                }
                Syntax::Plain | Syntax::Quoted => {
                    out.extend_from_slice(if field == 0 { &[] } else { &self.delimiter });
                    let start = out.len();
                    match kind {
                        FieldKind::Symbol => guard.print(bytes, self.syntax == Syntax::Quoted, out),
                        _ => self.print_field(kind, word, bytes, out),
                    }
                    let is_quoted = || !self.habits.quotes_sparingly || self.needs_quotes(&out[start..]);
                    if self.syntax == Syntax::Quoted && !is_number && is_quoted() {
                        enclose(start, out);
                    }
                }
            }
        }
        out.extend(self.syntax.is_json().then(|| self.json_brackets()[1]));
        out.extend((!self.syntax.is_json_array()).then_some(b'\n'));
    }

    /// Whether a field would be cut, trimmed, skipped or decoded by a reader that guesses, unless it is in quotes.
    pub(crate) fn needs_quotes(&self, field: &[u8]) -> bool {
        let is_special = |byte: &u8| matches!(byte, ..b' ' | b'"') || self.delimiter.contains(byte);
        // A reader may take such a row for a header.
        let is_name = |text: &str| self.names.iter().any(|name| is_same_name(name, text)) || text.starts_with("sep=");
        // With no header, a reader has only the rows to tell the delimiter by.
        let looks_split = || self.fields.len() == 1 && field.iter().any(|byte| b",;|".contains(byte));
        matches!(field, [] | [b' ' | b'#', ..] | [.., b' ' | b',' | b';' | b'|'] | [0xef, 0xbb, 0xbf, ..])
            || field.iter().any(is_special)
            || !self.headers && looks_split()
            || str::from_utf8(field).is_ok_and(is_name)
    }

    pub(super) fn print_json_field(&self, kind: FieldKind, word: Word, bytes: &[u8], out: &mut Vec<u8>) {
        match kind {
            FieldKind::Symbol => print_json_string(bytes, out),
            FieldKind::Nested(shape) => self.print_json(Parts::new(bytes, shape, &self.shapes), out),
            _ => self.print_json_word(kind, word, out),
        }
    }

    pub(crate) fn print_field(&self, kind: FieldKind, word: Word, bytes: &[u8], out: &mut Vec<u8>) {
        match kind {
            FieldKind::Symbol => out.extend_from_slice(bytes),
            FieldKind::Nested(shape) => self.print_nested(shape, bytes, self.syntax != Syntax::Plain, out),
            _ => self.print_word(kind, word, out),
        }
    }

    #[inline]
    fn print_word(&self, kind: FieldKind, word: Word, out: &mut Vec<u8>) {
        match kind {
            FieldKind::Unsigned => print_unsigned(word, out),
            FieldKind::Float => match (self.has_fixed_digits, self.is_narrow) {
                (false, false) => print_float(word::to_float(word), out),
                (false, true) => print_narrow_float(word::to_float(word) as f32, out),
                (true, is_narrow) => print_float_digits(word::to_float(word), if is_narrow { 9 } else { 17 }, out),
            },
            // A cast may have made a number that is no branch.
            FieldKind::Enum(shape) if (word::to_number(word) as u64) < self.shapes[shape].variants.len() as u64 => {
                self.print_opening(shape, word::to_number(word) as usize, out);
            }
            _ => print_number(word::to_number(word), out),
        }
    }

    fn print_opening(&self, shape: ShapeId, variant: usize, out: &mut Vec<u8>) {
        let (shape, variant) = (&self.shapes[shape], &self.shapes[shape].variants[variant]);
        if shape.is_record {
            return out.push(b'[');
        }
        out.push(b'$');
        out.extend_from_slice(variant.name.as_bytes());
        out.extend((!variant.fields.is_empty()).then_some(b'('));
    }

    /// Appends a record or a branch. `has_quotes` is about the symbols inside it.
    pub(super) fn print_nested(&self, shape: ShapeId, bytes: &[u8], has_quotes: bool, out: &mut Vec<u8>) {
        self.print_text(&mut Parts::new(bytes, shape, &self.shapes), None, has_quotes, out);
    }

    /// Prints the next value as text, or else the rest of one that has been `opened`.
    fn print_text(&self, parts: &mut Parts, mut opened: Option<Part>, has_quotes: bool, out: &mut Vec<u8>) {
        let mut depth = 0_usize;
        loop {
            if depth > 0 && parts.place().is_some_and(|(_, field)| field > 0) {
                out.extend_from_slice(b", ");
            }
            match opened.take().or_else(|| parts.next()) {
                Some(Part::Word(kind, word)) => self.print_word(kind, word, out),
                Some(Part::Text(text)) if has_quotes => print_nested_symbol(&text, out),
                Some(Part::Text(text)) => out.extend_from_slice(&text),
                Some(Part::Nil) => out.extend_from_slice(b"nil"),
                Some(Part::Open(shape, variant)) => {
                    depth += 1;
                    self.print_opening(shape, variant, out);
                }
                Some(Part::Close(shape, variant)) => {
                    depth -= 1;
                    let (is_record, fields) =
                        (self.shapes[shape].is_record, &self.shapes[shape].variants[variant].fields);
                    out.extend(if is_record { Some(b']') } else { (!fields.is_empty()).then_some(b')') });
                }
                None => return,
            }
            if depth == 0 {
                return;
            }
        }
    }

    fn json_brackets(&self) -> &'static [u8; 2] {
        if self.syntax == Syntax::JsonArrays { b"[]" } else { b"{}" }
    }

    fn print_json_key(&self, field: usize, name: &str, out: &mut Vec<u8>) {
        out.extend_from_slice(if field == 0 { b"" } else { b", " });
        if self.syntax != Syntax::JsonArrays {
            print_json_string(name.as_bytes(), out);
            out.extend_from_slice(b": ");
        }
    }

    /// What JSON has no number for is a string.
    fn print_json_word(&self, kind: FieldKind, word: Word, out: &mut Vec<u8>) {
        let is_string =
            matches!(kind, FieldKind::Enum(_)) || kind == FieldKind::Float && !word::to_float(word).is_finite();
        out.extend(is_string.then_some(b'"'));
        self.print_word(kind, word, out);
        out.extend(is_string.then_some(b'"'));
    }

    /// A branch is the string of its text.
    fn print_json(&self, mut parts: Parts, out: &mut Vec<u8>) {
        loop {
            parts.place().inspect(|&(variant, field)| self.print_json_key(field, &variant.names[field], out));
            match parts.next() {
                Some(Part::Word(kind, word)) => self.print_json_word(kind, word, out),
                Some(Part::Text(text)) => print_json_string(&text, out),
                Some(Part::Nil) => out.extend_from_slice(b"null"),
                Some(Part::Open(shape, _)) if self.shapes[shape].is_record => out.push(self.json_brackets()[0]),
                Some(branch @ Part::Open(..)) => {
                    let mut text = Vec::new();
                    self.print_text(&mut parts, Some(branch), true, &mut text);
                    print_json_string(&text, out);
                }
                Some(Part::Close(..)) => out.push(self.json_brackets()[1]),
                None => return,
            }
        }
    }
}

/// A symbol inside a record or a branch, in quotes.
pub(crate) fn print_nested_symbol(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    text.iter().for_each(|&byte| out.extend(b"\"\\".contains(&byte).then_some(b'\\').into_iter().chain([byte])));
    out.push(b'"');
}

/// Puts the end of a text in quotes, and doubles those in it.
pub(super) fn enclose(start: usize, out: &mut Vec<u8>) {
    if out[start..].contains(&b'"') {
        let text = out.split_off(start);
        text.iter().for_each(|&byte| out.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'"'))));
    }
    out.insert(start, b'"');
    out.push(b'"');
}

fn print_json_string(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for &byte in text {
        match byte {
            b'"' | b'\\' => out.extend([b'\\', byte]),
            b'\n' | b'\r' | b'\t' => out.extend(byte.escape_ascii()),
            ..b' ' => out.extend(format!("\\u{byte:04x}").bytes()),
            _ => out.push(byte),
        }
    }
    out.push(b'"');
}
