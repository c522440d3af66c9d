//! The fields of a file as numbers, on top of the conversions of the language.

mod digits;
mod untidy;

use draupnir_cursors::{Word, word};
pub use draupnir_ir::scalar::*;

pub(crate) use digits::{print_typed_float, written_out};
pub(crate) use untidy::{is_null, untidy_field};

use crate::FieldKind;

/// The word of a whole field that is a number of some kind.
#[inline]
pub(crate) fn field(kind: FieldKind, text: &[u8]) -> Result<Word, Invalid> {
    match kind {
        FieldKind::Unsigned => unsigned_field(text),
        FieldKind::Float => float_field(text),
        _ => number_field(text),
    }
}

/// The word of a whole `number` field.
pub(crate) fn number_field(text: &[u8]) -> Result<Word, Invalid> {
    whole_integer(text, decimal_number_prefix(text)).map(word::from_number)
}

/// The word of a whole `unsigned` field.
pub(crate) fn unsigned_field(text: &[u8]) -> Result<Word, Invalid> {
    whole_integer(text, unsigned_prefix(text))
}

/// The word of a whole `float` field.
pub(crate) fn float_field(text: &[u8]) -> Result<Word, Invalid> {
    whole(text, float_prefix(text)?).map(word::from_float)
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
