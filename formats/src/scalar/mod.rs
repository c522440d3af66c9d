//! The fields of a file as numbers, on top of the conversions of the language.

mod digits;

use draupnir_cursors::{Word, word};
pub use draupnir_ir::scalar::*;

pub(crate) use digits::{print_typed_float, written_out};

use crate::FieldKind;

/// The word of a whole field that is a number of some kind.
#[inline]
pub(crate) fn field(kind: FieldKind, text: &[u8]) -> Result<Word, Invalid> {
    match kind {
        FieldKind::Unsigned => whole_integer(text, unsigned_prefix(text)),
        FieldKind::Float => float_field(text),
        _ => whole_integer(text, decimal_number_prefix(text)).map(word::from_number),
    }
}

/// The word of a whole `float` field.
pub(crate) fn float_field(text: &[u8]) -> Result<Word, Invalid> {
    whole(text, float_prefix(text)?).map(word::from_float)
}

/// The word of `text[start..end]`, if that is a `number` in plain decimal digits.
#[inline(always)]
pub(crate) fn plain_number(text: &[u8], start: usize, end: usize) -> Option<Word> {
    let is_negative = text[start] == b'-';
    let magnitude = i64::try_from(plain_decimal(text, start + usize::from(is_negative), end)?).ok()?;
    Some(word::from_number(if is_negative { -magnitude } else { magnitude }))
}

fn whole_integer<T>(text: &[u8], prefix: Result<(T, usize), Invalid>) -> Result<T, Invalid> {
    let is_fraction = || text.contains(&b'.') && float_field(text).is_ok();
    prefix.and_then(|prefix| whole(text, prefix)).map_err(|cause| if is_fraction() { Invalid::Fraction } else { cause })
}

fn whole<T>(text: &[u8], (value, length): (T, usize)) -> Result<T, Invalid> {
    if length == text.len() { Ok(value) } else { Err(Invalid::Syntax) }
}

/// A decimal with no zeros at the end of its fraction. Text could mean three thousand by `3.000`, and a decimal cannot.
pub(crate) fn trim_fraction(mut digits: &[u8]) -> &[u8] {
    if digits.contains(&b'.') && !digits.iter().any(u8::is_ascii_alphabetic) {
        while let [rest @ .., b'0'] = digits {
            digits = rest;
        }
    }
    digits.strip_suffix(b".").unwrap_or(digits)
}
