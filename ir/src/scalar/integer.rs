//! Reads integers: a digit at a time in any form, and eight at a time in the usual one.

use super::{Invalid, sign};

/// The `number` that a text starts with, and how many bytes it takes. `0x` and `0b` choose a base.
#[inline]
pub fn number_prefix(text: &[u8]) -> Result<(i64, usize), Invalid> {
    let (negative, start, base) = sign_and_base(text);
    signed(text, negative, start, base)
}

/// The `unsigned` that a text starts with, and how many bytes it takes. `0x` and `0b` choose a base.
#[inline]
pub fn unsigned_prefix(text: &[u8]) -> Result<(u64, usize), Invalid> {
    match sign_and_base(text) {
        (true, _, _) => Err(Invalid::Syntax),
        (false, start, base) => digits(text, start, base),
    }
}

/// The decimal `number` that a text starts with, and how many bytes it takes.
#[inline]
pub fn decimal_number_prefix(text: &[u8]) -> Result<(i64, usize), Invalid> {
    let (negative, start) = sign(text);
    signed(text, negative, start, 10)
}

/// Whether the value is negative, where its digits start, and their base.
#[inline]
fn sign_and_base(text: &[u8]) -> (bool, usize, u32) {
    let negative = text.first() == Some(&b'-');
    let start = usize::from(negative);
    match text[start..] {
        [b'0', b'x', digit, ..] if digit.is_ascii_hexdigit() => (negative, start + 2, 16),
        [b'0', b'b', b'0' | b'1', ..] => (negative, start + 2, 2),
        _ => {
            let (negative, start) = sign(text);
            (negative, start, 10)
        }
    }
}

#[inline]
fn signed(text: &[u8], negative: bool, start: usize, base: u32) -> Result<(i64, usize), Invalid> {
    let (magnitude, end) = digits(text, start, base)?;
    let value = if negative { 0i64.checked_sub_unsigned(magnitude) } else { i64::try_from(magnitude).ok() };
    Ok((value.ok_or(Invalid::Range)?, end))
}

#[inline]
fn digits(text: &[u8], start: usize, base: u32) -> Result<(u64, usize), Invalid> {
    let mut value = 0u64;
    let mut end = start;
    while let Some(digit) = text.get(end).and_then(|&byte| char::from(byte).to_digit(base)) {
        let shifted = value.checked_mul(base.into());
        value = shifted.and_then(|value| value.checked_add(digit.into())).ok_or(Invalid::Range)?;
        end += 1;
    }
    if end == start { Err(Invalid::Syntax) } else { Ok((value, end)) }
}

/// The value of `text[start..end]` if that is nothing but decimal digits.
///
/// It looks at eight bytes from `start`, so it also declines a short field at the very end of `text`.
#[inline(always)]
pub fn plain_decimal(text: &[u8], start: usize, end: usize) -> Option<u64> {
    let length = end.wrapping_sub(start);
    if length.wrapping_sub(1) < 8 {
        return up_to_eight_digits(text, start, length);
    }
    // `u64::MAX` has 20 digits.
    if !(9..=20).contains(&length) {
        return None;
    }
    let mut at = start + (length - 1) % 8 + 1;
    let mut value = up_to_eight_digits(text, start, at - start)?;
    while at < end {
        value = value.checked_mul(100_000_000)?.checked_add(up_to_eight_digits(text, at, 8)?)?;
        at += 8;
    }
    Some(value)
}

#[inline(always)]
fn up_to_eight_digits(text: &[u8], start: usize, length: usize) -> Option<u64> {
    const EACH_BYTE: u64 = u64::MAX / 255;
    let bytes = u64::from_le_bytes(*text.get(start..start + 8)?.first_chunk()?);
    // The shift drops what follows the field, and brings in leading zeros.
    let digits = (bytes ^ (EACH_BYTE * u64::from(b'0'))) << (64 - 8 * length);
    // Adding 118 sets the top bit of a byte that is above 9.
    if (digits | digits.wrapping_add(EACH_BYTE * 118)) & (EACH_BYTE * 128) != 0 {
        return None;
    }
    let pairs = (digits.wrapping_mul((10 << 8) + 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let quads = (pairs.wrapping_mul((100 << 16) + 1) >> 16) & 0x0000_ffff_0000_ffff;
    Some(quads.wrapping_mul((10_000 << 32) + 1) >> 32)
}
