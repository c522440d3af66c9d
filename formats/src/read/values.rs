//! From the text of one field to its value: a word, or for a record or a branch its flat form.

use std::borrow::Cow;

use draupnir_cursors::{Word, word};

use super::batch::{Columns, place};
use crate::scalar::{self, Invalid, quote};
use crate::{FieldKind, Layout, Problem, Shape, ShapeId, flat};

/// Why a text is no value of a shape: what was expected, and how many bytes were left.
pub(super) struct Unexpected(pub String, pub usize);

impl Layout {
    /// The word of a whole field that is a number of some kind.
    #[inline]
    pub(super) fn number(&self, kind: FieldKind, text: &[u8]) -> Result<Word, Invalid> {
        let word = match scalar::field(kind, text) {
            Err(cause) => scalar::untidy_field(kind, text, cause, &self.habits),
            Ok(_) if self.habits.has_decimal_comma && text.contains(&b'.') => Err(Invalid::Grouped),
            word => word,
        };
        let is_rounded = |&word: &Word| kind == FieldKind::Float && scalar::is_rounded_integer(text, word);
        if self.habits.keeps_digits && word.as_ref().is_ok_and(is_rounded) {
            return Err(Invalid::Rounded);
        }
        if self.is_narrow { scalar::narrow(word, kind.primitive()) } else { word }
    }

    /// Sets a column of the next row. `start` is where the text is in the chunk, if it is there as it is.
    pub(super) fn store(
        &self,
        column: usize,
        text: &[u8],
        start: Option<usize>,
        columns: &mut Columns,
    ) -> Result<(), Problem> {
        self.word(column, text, start, columns).map(|word| columns.spare(column)[0] = word)
    }

    /// The word that [`Self::store`] sets.
    #[inline]
    pub(crate) fn word(
        &self,
        column: usize,
        text: &[u8],
        start: Option<usize>,
        columns: &mut Columns,
    ) -> Result<Word, Problem> {
        let (kind, field) = (self.fields[column], self.source(column));
        Ok(match (kind, start) {
            (FieldKind::Symbol, Some(start)) => place(start, start + text.len()),
            (FieldKind::Symbol, None) => {
                let first = columns.made.len();
                columns.made.extend_from_slice(text);
                columns.made_since(first)
            }
            (FieldKind::Enum(shape) | FieldKind::Nested(shape), _) => {
                let first = columns.made.len();
                self.whole_value(shape, kind, text, &mut columns.made).map_err(|Unexpected(expected, left)| {
                    let found = if left == 0 { "the end".to_owned() } else { quote(&text[text.len() - left..]) };
                    Problem::Nested { field, shape: self.shapes[shape].name.clone(), expected, found }
                })?;
                columns.take_value(kind, first)
            }
            _ => self.number(kind, text).map_err(|cause| Problem::Value { field, kind, value: quote(text), cause })?,
        })
    }

    /// Appends the flat form of a text that is one value of a shape and nothing else.
    pub(super) fn whole_value(
        &self,
        shape: ShapeId,
        kind: FieldKind,
        text: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), Unexpected> {
        match self.value(kind, text, out)?.trim_ascii_start() {
            [] => Ok(()),
            rest => Err(Unexpected(format!("nothing after the `{}`", self.shapes[shape].name), rest.len())),
        }
    }

    /// Appends the flat form of the value that a text starts with, and gives the rest.
    pub(super) fn value<'t>(
        &self,
        mut kind: FieldKind,
        mut rest: &'t [u8],
        out: &mut Vec<u8>,
    ) -> Result<&'t [u8], Unexpected> {
        // The records around the next value: the fields that each still lacks, and its closing bracket.
        let mut open: Vec<(&[FieldKind], u8)> = Vec::new();
        loop {
            rest = rest.trim_ascii_start();
            let (close, mut is_first) = (open.last().map_or(b',', |&(_, close)| close), false);
            let bare = || rest.iter().position(|&byte| byte == b',' || byte == close).unwrap_or(rest.len());
            match kind {
                FieldKind::Symbol if rest.starts_with(b"\"") => flat::push_text(&unquote(&mut rest)?, out),
                FieldKind::Symbol => flat::push_text(rest.split_off(..bare()).unwrap_or_default(), out),
                FieldKind::Nested(shape) if self.shapes[shape].is_record => {
                    let is_nil = eat(&mut rest, b"nil");
                    if !is_nil && !eat(&mut rest, b"[") {
                        return Err(Unexpected("`[` or `nil`".into(), rest.len()));
                    }
                    flat::push_variant((!is_nil).then_some(0), out);
                    is_first = !is_nil;
                    open.extend(is_first.then(|| (&self.shapes[shape].variants[0].fields[..], b']')));
                }
                FieldKind::Nested(shape) | FieldKind::Enum(shape) => {
                    let variant = branch(&self.shapes[shape], &mut rest)?;
                    match kind {
                        FieldKind::Enum(_) => flat::push_word(word::from_number(variant as i64), out),
                        _ => flat::push_variant(Some(variant), out),
                    }
                    let fields = &self.shapes[shape].variants[variant].fields[..];
                    is_first = eat(&mut rest, b"(");
                    if !is_first && !fields.is_empty() {
                        return Err(Unexpected("`(`".into(), rest.len()));
                    }
                    open.extend(is_first.then_some((fields, b')')));
                }
                _ => {
                    let (text, after) = rest.split_at(bare());
                    let word = self.number(kind, text.trim_ascii_end());
                    flat::push_word(
                        word.map_err(|cause| Unexpected(cause.expected(kind.primitive()).into(), rest.len()))?,
                        out,
                    );
                    rest = after;
                }
            }
            kind = loop {
                let Some((fields, close)) = open.last_mut() else { return Ok(rest) };
                let (next, separator) = (fields.split_off_first(), *close);
                let separator = if next.is_some() { b',' } else { separator };
                if !(is_first && next.is_some() || eat(&mut rest, &[separator])) {
                    return Err(Unexpected(format!("`{}`", char::from(separator)), rest.trim_ascii_start().len()));
                }
                match next {
                    Some(&next) => break next,
                    None => is_first = open.pop().is_none(),
                }
            };
        }
    }
}

/// Takes some blanks and a token, if that is next.
fn eat(rest: &mut &[u8], token: &[u8]) -> bool {
    rest.trim_ascii_start().strip_prefix(token).inspect(|after| *rest = after).is_some()
}

/// Takes `$Name`, and gives its variant.
fn branch(shape: &Shape, rest: &mut &[u8]) -> Result<usize, Unexpected> {
    let unknown =
        || Unexpected(format!("a branch of `{}`, such as `${}`", shape.name, shape.variants[0].name), rest.len());
    let after = rest.strip_prefix(b"$").ok_or_else(unknown)?;
    let length = after.iter().take_while(|&byte| byte.is_ascii_alphanumeric() || b"_?.".contains(byte)).count();
    let variant =
        shape.variants.binary_search_by(|it| it.name.as_bytes().cmp(&after[..length])).map_err(|_| unknown())?;
    *rest = &after[length..];
    Ok(variant)
}

/// Takes a symbol in quotes, in which a backslash makes the next byte plain.
fn unquote<'t>(rest: &mut &'t [u8]) -> Result<Cow<'t, [u8]>, Unexpected> {
    let (mut text, mut after) = (Cow::Borrowed(&[][..]), &rest[1..]);
    loop {
        let stop = memchr::memchr2(b'"', b'\\', after).ok_or_else(|| Unexpected("a closing `\"`".into(), 0))?;
        if text.is_empty() {
            text = Cow::Borrowed(&after[..stop])
        } else {
            text.to_mut().extend_from_slice(&after[..stop])
        }
        if after[stop] == b'"' {
            *rest = &after[stop + 1..];
            return Ok(text);
        }
        text.to_mut().extend(after.get(stop + 1));
        after = after.get(stop + 2..).unwrap_or_default();
    }
}
