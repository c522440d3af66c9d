//! Single values to and from text: the fields of a file, and the conversions of the language.

mod digits;
mod float;
mod integer;
mod print;
mod untidy;

use draupnir_cursors::{Word, word};

pub use digits::is_rounded_integer;
pub(crate) use digits::{EXACT_INTEGERS, is_rounded_decimal, print_typed_float, written_out};
pub use float::{float_prefix, scale};
pub(crate) use integer::plain_decimal;
pub use integer::{number_prefix, unsigned_prefix};
pub use print::{print_float, print_number, print_unsigned, quote};
pub(crate) use print::{print_float_digits, print_narrow_float};
pub(crate) use untidy::{is_null, untidy_field};

use crate::FieldKind;

/// Why a text is no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invalid {
    /// It does not have the form of one.
    Syntax,
    /// It has the form of a float, where an integer is wanted.
    Fraction,
    /// It is empty, or a word for a missing value.
    Missing,
    /// It has a separator that may be that of thousands or a decimal point.
    Grouped,
    /// It has an exponent where an integer is wanted, so it may have been rounded.
    Exponent,
    /// It has more digits than a float keeps, and they are meant exactly.
    Rounded,
    /// It is too large, or so near to zero that it would become zero.
    Range,
    /// It is too large or too near to zero for 32 bits.
    NarrowRange,
}

impl Invalid {
    /// The predicate of a sentence whose subject is the text.
    pub fn describe(self, kind: FieldKind) -> &'static str {
        match (self, kind) {
            (Self::Syntax, FieldKind::Number) => "is not a number",
            (Self::Syntax, FieldKind::Unsigned) => "is not an unsigned number",
            (Self::Syntax, FieldKind::Float) => "is not a float",
            (Self::Fraction, _) => "is not an integer",
            (Self::Missing, _) => "is a missing value, and a relation has none",
            (Self::Grouped, _) => "is ambiguous: its separator may mark thousands or decimals",
            (Self::Exponent, _) => "has an exponent, so digits may have been lost",
            (Self::Rounded, _) => "has more digits than a float keeps",
            (Self::Range, FieldKind::Number) => "is outside the range of a 64-bit number",
            (Self::Range, FieldKind::Unsigned) => "is outside the range of a 64-bit unsigned number",
            (Self::Range, FieldKind::Float) => "is outside the range of a 64-bit float",
            (Self::NarrowRange, FieldKind::Number) => "is outside the range of a 32-bit number",
            (Self::NarrowRange, FieldKind::Unsigned) => "is outside the range of a 32-bit unsigned number",
            (Self::NarrowRange, FieldKind::Float) => "is outside the range of a 32-bit float",
            _ => "is not a value of its type",
        }
    }

    /// What the text should have been.
    pub(crate) fn expected(self, kind: FieldKind) -> &'static str {
        if self == Self::Rounded {
            return "a number with no more digits than a float keeps";
        }
        let is_of_form = matches!(self, Self::Missing | Self::Grouped | Self::Exponent);
        let fault = if is_of_form { Self::Syntax } else { self }.describe(kind);
        fault.strip_prefix("is not ").or(fault.strip_prefix("is outside the range of ")).unwrap_or(fault)
    }
}

/// A value that was read at 64 bits as one of 32.
pub fn narrow(word: Result<Word, Invalid>, kind: FieldKind) -> Result<Word, Invalid> {
    let word = word.map_err(|cause| if cause == Invalid::Range { Invalid::NarrowRange } else { cause })?;
    let narrowed = match kind {
        FieldKind::Unsigned => u32::try_from(word).is_ok().then_some(word),
        FieldKind::Float => {
            let (wide, rounded) = (word::to_float(word), f64::from(word::to_float(word) as f32));
            let is_kept = (wide == 0.0, wide.is_finite()) == (rounded == 0.0, rounded.is_finite());
            is_kept.then(|| word::from_float(rounded))
        }
        _ => i32::try_from(word::to_number(word)).is_ok().then_some(word),
    };
    narrowed.ok_or(Invalid::NarrowRange)
}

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
    whole_integer(text, integer::decimal_number_prefix(text)).map(word::from_number)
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

/// Skips white space and a sign. Returns whether that was a minus, and where the rest starts.
fn sign(text: &[u8]) -> (bool, usize) {
    let start = text.iter().take_while(|byte| matches!(byte, b' ' | b'\t'..=b'\r')).count();
    match text.get(start) {
        Some(b'-') => (true, start + 1),
        Some(b'+') => (false, start + 1),
        _ => (false, start),
    }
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
