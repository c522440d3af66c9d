//! Single values to and from text. The conversions of the language and the fields of a file agree, since both use these.

mod float;
mod integer;
mod print;
mod rounding;

use draupnir_cursors::{Word, word};
use memchr::memchr;

pub use self::float::{float_prefix, scale};
pub use self::integer::{decimal_number_prefix, number_prefix, plain_decimal, unsigned_prefix};
pub use self::print::{print_float, print_float_digits, print_narrow_float, print_number, print_unsigned, quote};
pub use self::rounding::{EXACT_INTEGERS, is_rounded_decimal, is_rounded_integer, significant};
use crate::Kind;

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
    pub fn describe(self, kind: Kind) -> &'static str {
        match (self, kind) {
            (Self::Syntax, Kind::Number) => "is not a number",
            (Self::Syntax, Kind::Unsigned) => "is not an unsigned number",
            (Self::Syntax, Kind::Float) => "is not a float",
            (Self::Fraction, _) => "is not an integer",
            (Self::Missing, _) => "is a missing value, and a relation has none",
            (Self::Grouped, _) => "is ambiguous: its separator may mark thousands or decimals",
            (Self::Exponent, _) => "has an exponent, so digits may have been lost",
            (Self::Rounded, _) => "has more digits than a float keeps",
            (Self::Range, Kind::Number) => "is outside the range of a 64-bit number",
            (Self::Range, Kind::Unsigned) => "is outside the range of a 64-bit unsigned number",
            (Self::Range, Kind::Float) => "is outside the range of a 64-bit float",
            (Self::NarrowRange, Kind::Number) => "is outside the range of a 32-bit number",
            (Self::NarrowRange, Kind::Unsigned) => "is outside the range of a 32-bit unsigned number",
            (Self::NarrowRange, Kind::Float) => "is outside the range of a 32-bit float",
            _ => "is not a value of its type",
        }
    }

    /// What the text should have been.
    pub fn expected(self, kind: Kind) -> &'static str {
        if self == Self::Rounded {
            return "a number with no more digits than a float keeps";
        }
        let is_of_form = matches!(self, Self::Missing | Self::Grouped | Self::Exponent);
        let fault = if is_of_form { Self::Syntax } else { self }.describe(kind);
        fault.strip_prefix("is not ").or(fault.strip_prefix("is outside the range of ")).unwrap_or(fault)
    }
}

/// A value that was read at 64 bits as one of 32.
#[inline]
pub fn narrow(word: Result<Word, Invalid>, kind: Kind) -> Result<Word, Invalid> {
    let word = word.map_err(|cause| if cause == Invalid::Range { Invalid::NarrowRange } else { cause })?;
    let narrowed = match kind {
        Kind::Unsigned => u32::try_from(word).is_ok().then_some(word),
        Kind::Float => {
            let wide = word::to_float(word);
            let rounded = f64::from(word::to_float(word) as f32);
            let is_kept = (wide == 0.0, wide.is_finite()) == (rounded == 0.0, rounded.is_finite());
            is_kept.then(|| word::from_float(rounded))
        }
        _ => i32::try_from(word::to_number(word)).is_ok().then_some(word),
    };
    narrowed.ok_or(Invalid::NarrowRange)
}

/// Skips white space and a sign. Returns whether that was a minus, and where the rest starts.
#[inline]
fn sign(text: &[u8]) -> (bool, usize) {
    let start = text.iter().take_while(|byte| matches!(byte, b' ' | b'\t'..=b'\r')).count();
    match text.get(start) {
        Some(b'-') => (true, start + 1),
        Some(b'+') => (false, start + 1),
        _ => (false, start),
    }
}

/// Appends a symbol with an end mark, such that strings of several values compare as the values do.
#[inline]
pub fn push_text(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(zero) = memchr(0, text) {
        out.extend_from_slice(&text[..=zero]);
        out.push(u8::MAX);
        text = &text[zero + 1..];
    }
    out.extend_from_slice(text);
    out.extend_from_slice(&[0, 0]);
}
