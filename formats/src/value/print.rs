//! From a value to its text.

use draupnir_cursors::{Word, word};

use crate::flat::{FlatToken, FlatTokens};
use crate::scalar::{print_float, print_float_digits, print_narrow_float, print_number, print_unsigned};
use crate::{FieldKind, Layout, ShapeId, Syntax};

/// Appends a value, of which the kind takes either the word or the bytes.
#[inline]
pub(crate) fn print(layout: &Layout, kind: FieldKind, word: Word, bytes: &[u8], out: &mut Vec<u8>) {
    match kind {
        FieldKind::Symbol => out.extend_from_slice(bytes),
        FieldKind::Nested(shape) => print_nested(layout, shape, bytes, layout.syntax != Syntax::Plain, out),
        _ => print_word(layout, kind, word, out),
    }
}

/// Appends a number of any kind, or the branch of an enumeration.
#[inline]
pub(crate) fn print_word(layout: &Layout, kind: FieldKind, word: Word, out: &mut Vec<u8>) {
    match kind {
        FieldKind::Unsigned => print_unsigned(word, out),
        FieldKind::Float => match (layout.has_fixed_digits, layout.is_narrow) {
            (false, false) => print_float(word::to_float(word), out),
            (false, true) => print_narrow_float(word::to_float(word) as f32, out),
            (true, is_narrow) => print_float_digits(word::to_float(word), if is_narrow { 9 } else { 17 }, out),
        },
        // A cast may have made a number that is no branch.
        FieldKind::Enum(shape)
            if let Some(branch) = layout.shapes[shape].variants.get(word::to_number(word) as usize) =>
        {
            out.push(b'$');
            out.extend_from_slice(branch.name.as_bytes());
        }
        _ => print_number(word::to_number(word), out),
    }
}

/// Appends a record or a branch. `has_quotes` is about the symbols inside it.
pub(crate) fn print_nested(layout: &Layout, shape: ShapeId, bytes: &[u8], has_quotes: bool, out: &mut Vec<u8>) {
    let mut parts = FlatTokens::new(bytes, shape, &layout.shapes);
    print_parts(layout, parts.next(), &mut parts, has_quotes, out);
}

/// Appends the value that starts with the part `next`, and takes the rest of it from `parts`.
pub(crate) fn print_parts<'a>(
    layout: &Layout,
    mut next: Option<FlatToken<'a>>,
    parts: &mut FlatTokens<'a>,
    has_quotes: bool,
    out: &mut Vec<u8>,
) {
    let mut depth = 0_usize;
    while let Some(part) = next {
        match part {
            FlatToken::Word(kind, word) => print_word(layout, kind, word, out),
            FlatToken::Text(text) if has_quotes => quote_nested_symbol(&text, out),
            FlatToken::Text(text) => out.extend_from_slice(&text),
            FlatToken::Nil => out.extend_from_slice(b"nil"),
            FlatToken::Open(shape, _) if layout.shapes[shape].is_record => {
                depth += 1;
                out.push(b'[');
            }
            FlatToken::Open(shape, variant) => {
                depth += 1;
                let branch = &layout.shapes[shape].variants[variant];
                out.push(b'$');
                out.extend_from_slice(branch.name.as_bytes());
                out.extend((!branch.fields.is_empty()).then_some(b'('));
            }
            FlatToken::Close(shape, variant) => {
                depth -= 1;
                let has_fields = !layout.shapes[shape].variants[variant].fields.is_empty();
                out.extend(if layout.shapes[shape].is_record { Some(b']') } else { has_fields.then_some(b')') });
            }
        }
        if depth == 0 {
            return;
        }
        if parts.place().is_some_and(|(_, field)| field > 0) {
            out.extend_from_slice(b", ");
        }
        next = parts.next();
    }
}

/// Appends a symbol inside a record or a branch, in quotes.
pub(crate) fn quote_nested_symbol(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    text.iter().for_each(|&byte| out.extend(b"\"\\".contains(&byte).then_some(b'\\').into_iter().chain([byte])));
    out.push(b'"');
}
