//! Prints rows and values as JSON.

use draupnir_cursors::{Word, word};

use crate::flat::{FlatToken, FlatTokens};
use crate::{FieldKind, Layout, Syntax, value};

/// What comes before each row of a JSON array. Whoever writes the first leaves it out.
pub const JSON_SEPARATOR: &[u8] = b",\n";

pub fn print_row<'a>(layout: &Layout, cells: impl Iterator<Item = (FieldKind, Word, &'a [u8])>, out: &mut Vec<u8>) {
    out.extend_from_slice(if layout.syntax.is_json_array() { JSON_SEPARATOR } else { b"" });
    out.push(brackets(layout)[0]);
    for (field, (kind, word, bytes)) in cells.enumerate() {
        print_key(layout, field, &layout.names, out);
        print_value(layout, kind, word, bytes, out);
    }
    out.push(brackets(layout)[1]);
    out.extend((layout.syntax == Syntax::JsonLines).then_some(b'\n'));
}

pub fn print_value(layout: &Layout, kind: FieldKind, word: Word, bytes: &[u8], out: &mut Vec<u8>) {
    match kind {
        FieldKind::Symbol => print_string(bytes, out),
        FieldKind::Nested(shape) => print_nested(layout, FlatTokens::new(bytes, shape, &layout.shapes), out),
        _ => {
            // What JSON has no number for is a string.
            let is_string = !kind.is_number() || kind == FieldKind::Float && !word::to_float(word).is_finite();
            out.extend(is_string.then_some(b'"'));
            value::print_word(layout, kind, word, out);
            out.extend(is_string.then_some(b'"'));
        }
    }
}

fn brackets(layout: &Layout) -> &'static [u8; 2] {
    if layout.syntax == Syntax::JsonArrays { b"[]" } else { b"{}" }
}

fn print_key(layout: &Layout, field: usize, names: &[String], out: &mut Vec<u8>) {
    out.extend_from_slice(if field == 0 { b"" } else { b", " });
    if layout.syntax != Syntax::JsonArrays {
        print_string(names[field].as_bytes(), out);
        out.extend_from_slice(b": ");
    }
}

/// A branch is the string of its text.
fn print_nested(layout: &Layout, mut parts: FlatTokens, out: &mut Vec<u8>) {
    while let Some(part) = parts.next() {
        match part {
            FlatToken::Word(kind, word) => print_value(layout, kind, word, &[], out),
            FlatToken::Text(text) => print_string(&text, out),
            FlatToken::Nil => out.extend_from_slice(b"null"),
            FlatToken::Open(shape, _) if layout.shapes[shape].is_record => out.push(brackets(layout)[0]),
            FlatToken::Open(..) => {
                let mut text = Vec::new();
                value::print_parts(layout, Some(part), &mut parts, true, &mut text);
                print_string(&text, out);
            }
            FlatToken::Close(..) => out.push(brackets(layout)[1]),
        }
        parts.place().inspect(|&(variant, field)| print_key(layout, field, &variant.names, out));
    }
}

/// Bytes that are not UTF-8 pass through, which `serde_json` does not allow.
fn print_string(text: &[u8], out: &mut Vec<u8>) {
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
