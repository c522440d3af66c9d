//! Numbers as people and spreadsheets write them. One that has a single meaning is read; of any other, the cause is named.

use draupnir_cursors::Word;

use crate::scalar::{Invalid, field, float_field};
use crate::{FieldKind, TextOptions};

/// The words by which programs write a missing value.
const NULLS: [&str; 8] = ["", "NA", "N/A", "#N/A", "NULL", "None", "NaN", "\\N"];

pub(crate) fn is_null(text: &[u8]) -> bool {
    NULLS.iter().any(|null| null.as_bytes().eq_ignore_ascii_case(text))
}

/// The word of a field that Soufflé refuses, for `cause`.
#[cold]
pub(super) fn lenient_field(
    kind: FieldKind,
    text: &[u8],
    cause: Invalid,
    text_options: &TextOptions,
) -> Result<Word, Invalid> {
    let point = if text_options.has_decimal_comma { b',' } else { b'.' };
    let text =
        if text_options.is_lenient { str::from_utf8(text).map_or(text, |text| text.trim().as_bytes()) } else { text };
    let split = text.iter().position(|&byte| byte == point).map(|at| (&text[..at], &text[at + 1..]));
    let word = match split {
        _ if text_options.has_decimal_comma && text.contains(&b'.') => Err(Invalid::Grouped),
        Some((whole, fraction)) if kind == FieldKind::Float => float_field(&[whole, b".", fraction].concat()),
        // In much of the world, `3.000` is three thousand.
        Some((whole, b"000")) if is_first_group(whole) && !text_options.has_decimal_comma => Err(Invalid::Grouped),
        Some((whole, zeros)) if text_options.is_lenient && zeros.iter().all(|&byte| byte == b'0') => field(kind, whole),
        _ => field(kind, text),
    };
    word.map_err(|again| match again {
        _ if is_null(text) => Invalid::Missing,
        Invalid::Range | Invalid::Grouped => again,
        _ if text.iter().any(|byte| b"eE".contains(byte)) && float_field(text).is_ok() => Invalid::Exponent,
        _ if text_options.has_decimal_comma && split.is_some() && is_grouped(text) => Invalid::Fraction,
        Invalid::Syntax if is_grouped(text) => Invalid::Grouped,
        Invalid::Fraction => again,
        _ => cause,
    })
}

fn unsigned(text: &[u8]) -> &[u8] {
    text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text)
}

/// Whether a text could be the digits before the first separator of thousands.
fn is_first_group(text: &[u8]) -> bool {
    matches!(unsigned(text), [b'1'..=b'9', rest @ ..] if rest.len() < 3 && rest.iter().all(u8::is_ascii_digit))
}

/// Whether a text is runs of digits, with a comma between two of them or with groups of three after the first.
fn is_grouped(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(unsigned(text));
    let runs: Vec<&str> = text.split([',', '.', '\'', ' ', '\u{a0}', '\u{202f}']).collect();
    let is_digits = |run: &&str| !run.is_empty() && run.bytes().all(|byte| byte.is_ascii_digit());
    runs.len() > 1 && runs.iter().all(is_digits) && (text.contains(',') || runs[1].len() == 3)
}
