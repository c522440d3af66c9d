//! From the text of one field to its value: a word, or for a record or a branch its flat form.

use std::borrow::Cow;

use draupnir_cursors::{Word, word};

use super::lenient::lenient_field;
use crate::batch::BatchBuilder;
use crate::scalar::{self, Invalid, quote};
use crate::{FieldKind, Layout, Problem, Shape, ShapeId, flat};

/// Why a text is no value of a shape: what was expected, and how many bytes were left.
pub(crate) struct Unexpected(pub String, pub usize);

/// The word of a column's value. Any bytes of the value are added to the batch.
#[inline]
pub(crate) fn parse(layout: &Layout, column: usize, text: &[u8], batch: &mut BatchBuilder) -> Result<Word, Problem> {
    let field = layout.source(column);
    match layout.fields[column] {
        FieldKind::Symbol => Ok(batch.add_symbol(text)),
        kind @ (FieldKind::Enum(shape) | FieldKind::Nested(shape)) => {
            let first = batch.bytes.len();
            parse_whole(layout, shape, kind, text, &mut batch.bytes).map_err(|Unexpected(expected, left)| {
                let found = if left == 0 { "the end".to_owned() } else { quote(&text[text.len() - left..]) };
                Problem::Nested { field, shape: layout.shapes[shape].name.clone(), expected, found }
            })?;
            Ok(batch.take_value(kind, first))
        }
        kind => {
            parse_number(layout, kind, text).map_err(|cause| Problem::Value { field, kind, value: quote(text), cause })
        }
    }
}

/// The word of a whole field that is a number of some kind.
#[inline]
pub(crate) fn parse_number(layout: &Layout, kind: FieldKind, text: &[u8]) -> Result<Word, Invalid> {
    let word = match scalar::field(kind, text) {
        Err(cause) => lenient_field(kind, text, cause, &layout.text_options),
        Ok(_) if layout.text_options.has_decimal_comma && text.contains(&b'.') => Err(Invalid::Grouped),
        word => word,
    };
    let is_rounded = |word| kind == FieldKind::Float && scalar::is_rounded_integer(text, word);
    if layout.text_options.keeps_digits && word.is_ok_and(is_rounded) {
        return Err(Invalid::Rounded);
    }
    if layout.is_narrow { scalar::narrow(word, kind.primitive()) } else { word }
}

type Parsed<T> = Result<T, Unexpected>;

/// Appends the flat form of a text that is one value of a shape and nothing else.
pub(crate) fn parse_whole(
    layout: &Layout,
    shape: ShapeId,
    kind: FieldKind,
    text: &[u8],
    out: &mut Vec<u8>,
) -> Parsed<()> {
    match parse_prefix(layout, kind, text, out)?.trim_ascii_start() {
        [] => Ok(()),
        rest => Err(Unexpected(format!("nothing after the `{}`", layout.shapes[shape].name), rest.len())),
    }
}

/// Appends the flat form of the value that a text starts with, and gives the rest.
pub(crate) fn parse_prefix<'t>(
    layout: &Layout,
    kind: FieldKind,
    text: &'t [u8],
    out: &mut Vec<u8>,
) -> Parsed<&'t [u8]> {
    let mut rest = text;
    let mut next = Some(kind);
    // The records around the next value: the fields that each still lacks, and its closing bracket.
    let mut open: Vec<(&[FieldKind], u8)> = Vec::new();
    while let Some(kind) = next.take() {
        rest = rest.trim_ascii_start();
        let close = open.last().map_or(b',', |&(_, close)| close);
        let bare = || rest.iter().position(|&byte| byte == b',' || byte == close).unwrap_or(rest.len());
        let mut is_first = false;
        match kind {
            FieldKind::Symbol if rest.starts_with(b"\"") => flat::push_text(&unquote(&mut rest)?, out),
            FieldKind::Symbol => flat::push_text(rest.split_off(..bare()).unwrap_or_default(), out),
            FieldKind::Nested(shape) if layout.shapes[shape].is_record => {
                is_first = !eat(&mut rest, b"nil");
                if is_first && !eat(&mut rest, b"[") {
                    return Err(Unexpected("`[` or `nil`".into(), rest.len()));
                }
                flat::push_variant(is_first.then_some(0), out);
                open.extend(is_first.then(|| (&layout.shapes[shape].variants[0].fields[..], b']')));
            }
            FieldKind::Nested(shape) | FieldKind::Enum(shape) => {
                let variant = branch(&layout.shapes[shape], &mut rest)?;
                match kind {
                    FieldKind::Enum(_) => flat::push_word(word::from_number(variant as i64), out),
                    _ => flat::push_variant(Some(variant), out),
                }
                let fields = &layout.shapes[shape].variants[variant].fields[..];
                is_first = eat(&mut rest, b"(");
                if !is_first && !fields.is_empty() {
                    return Err(Unexpected("`(`".into(), rest.len()));
                }
                open.extend(is_first.then_some((fields, b')')));
            }
            _ => {
                let (digits, after) = rest.split_at(bare());
                let unexpected = |cause: Invalid| Unexpected(cause.expected(kind.primitive()).into(), rest.len());
                flat::push_word(parse_number(layout, kind, digits.trim_ascii_end()).map_err(unexpected)?, out);
                rest = after;
            }
        }
        while let (None, Some((fields, close))) = (next, open.last_mut()) {
            next = fields.split_off_first().copied();
            let separator = if next.is_some() { b',' } else { *close };
            if !(std::mem::take(&mut is_first) && next.is_some() || eat(&mut rest, &[separator])) {
                return Err(Unexpected(format!("`{}`", char::from(separator)), rest.trim_ascii_start().len()));
            }
            open.pop_if(|_| next.is_none());
        }
    }
    Ok(rest)
}

/// Takes some blanks and a token, if that is next.
fn eat(rest: &mut &[u8], token: &[u8]) -> bool {
    rest.trim_ascii_start().strip_prefix(token).inspect(|after| *rest = after).is_some()
}

/// Takes `$Name`, and gives its variant.
fn branch(shape: &Shape, rest: &mut &[u8]) -> Parsed<usize> {
    let unknown =
        || Unexpected(format!("a branch of `{}`, such as `${}`", shape.name, shape.variants[0].name), rest.len());
    let after = rest.strip_prefix(b"$").ok_or_else(unknown)?;
    let length = after.iter().take_while(|&byte| byte.is_ascii_alphanumeric() || b"_?.".contains(byte)).count();
    let variant = shape.branch(&after[..length]).ok_or_else(unknown)?;
    *rest = &after[length..];
    Ok(variant)
}

/// Takes a symbol in quotes, in which a backslash makes the next byte plain.
fn unquote<'t>(rest: &mut &'t [u8]) -> Parsed<Cow<'t, [u8]>> {
    let mut unescaped = Vec::new();
    let mut after = &rest[1..];
    while let Some(stop) = memchr::memchr2(b'"', b'\\', after) {
        let part = &after[..stop];
        if after[stop] == b'"' {
            *rest = &after[stop + 1..];
            return Ok(if unescaped.is_empty() { part.into() } else { [&unescaped, part].concat().into() });
        }
        unescaped.extend(part.iter().chain(after.get(stop + 1)));
        after = after.get(stop + 2..).unwrap_or_default();
    }
    Err(Unexpected("a closing `\"`".into(), 0))
}
