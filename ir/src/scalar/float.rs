//! Reads floats in the syntax of C's `strtod`, rounded to nearest.

use super::{Invalid, sign};

/// The `float` that a text starts with, and how many bytes it takes.
pub fn float_prefix(text: &[u8]) -> Result<(f64, usize), Invalid> {
    let (negative, start) = sign(text);
    let rest = &text[start..];
    let (value, length) = match rest {
        [b'0', b'x' | b'X', digits @ ..] => match hexadecimal(digits) {
            Err(Invalid::Syntax) => (0.0, 1),
            other => other.map(|(value, length)| (value, length + 2))?,
        },
        [b'0'..=b'9' | b'.', ..] => decimal(rest)?,
        _ => named(rest).ok_or(Invalid::Syntax)?,
    };
    Ok((if negative { -value } else { value }, start + length))
}

fn named(text: &[u8]) -> Option<(f64, usize)> {
    let starts_with = |name: &[u8]| text.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
    if starts_with(b"inf") {
        return Some((f64::INFINITY, if starts_with(b"infinity") { 8 } else { 3 }));
    }
    let tag = text.get(3..)?.strip_prefix(b"(").map(|tag| count(tag, |it| it.is_ascii_alphanumeric() || *it == b'_'));
    let end = tag.map(|length| 4 + length).filter(|&end| text.get(end) == Some(&b')'));
    starts_with(b"nan").then_some((f64::NAN, end.map_or(3, |end| end + 1)))
}

fn count(text: &[u8], accept: impl Fn(&u8) -> bool) -> usize {
    text.iter().take_while(|byte| accept(byte)).count()
}

/// The length of leading digits with at most one point among them.
fn significand(text: &[u8], is_digit: impl Fn(&u8) -> bool + Copy) -> Result<usize, Invalid> {
    let whole = count(text, is_digit);
    let point = usize::from(text.get(whole) == Some(&b'.'));
    let fraction = count(&text[whole + point..], is_digit);
    if whole + fraction == 0 { Err(Invalid::Syntax) } else { Ok(whole + point + fraction) }
}

/// The value and the length of the exponent that the text starts with; zeros if there is none.
fn exponent(text: &[u8], marker: u8) -> (i64, usize) {
    /// No line holds enough digits to make up for an exponent of this size.
    const HUGE: i64 = 1 << 40;
    if text.first().map(u8::to_ascii_lowercase) != Some(marker) {
        return (0, 0);
    }
    let start = 1 + usize::from(matches!(text.get(1), Some(b'+' | b'-')));
    let digits = &text[start..][..count(&text[start..], u8::is_ascii_digit)];
    if digits.is_empty() {
        return (0, 0);
    }
    let value = digits.iter().fold(0, |value, digit| HUGE.min(value * 10 + i64::from(digit - b'0')));
    (if text[1] == b'-' { -value } else { value }, start + digits.len())
}

fn decimal(text: &[u8]) -> Result<(f64, usize), Invalid> {
    let digits = significand(text, u8::is_ascii_digit)?;
    let length = digits + exponent(&text[digits..], b'e').1;
    let value: f64 = str::from_utf8(&text[..length]).ok().and_then(|text| text.parse().ok()).ok_or(Invalid::Syntax)?;
    let vanished = value == 0.0 && text[..digits].iter().any(|byte| matches!(byte, b'1'..=b'9'));
    if vanished || value.is_infinite() { Err(Invalid::Range) } else { Ok((value, length)) }
}

fn hexadecimal(text: &[u8]) -> Result<(f64, usize), Invalid> {
    let digits = significand(text, u8::is_ascii_hexdigit)?;
    let (mut power, exponent_length) = exponent(&text[digits..], b'p');
    let mut bits = 0u64;
    let mut after_point = false;
    for &byte in &text[..digits] {
        let Some(digit) = char::from(byte).to_digit(16) else {
            after_point = true;
            continue;
        };
        if bits >> 60 == 0 {
            bits = bits << 4 | u64::from(digit);
        } else {
            // Far below the last bit that is kept, all that matters is whether anything is set.
            bits |= u64::from(digit != 0);
            power += 4;
        }
        power -= if after_point { 4 } else { 0 };
    }
    let value = scale(bits.into(), power);
    let vanished = value == 0.0 && bits != 0;
    if vanished || value.is_infinite() { Err(Invalid::Range) } else { Ok((value, digits + exponent_length)) }
}

/// The float nearest to `bits` times two to the `power`, ties to even. `bits` is below 2^127.
pub fn scale(bits: u128, power: i64) -> f64 {
    /// The power of two of the least float.
    const LEAST: i64 = -1074;
    if bits == 0 {
        return 0.0;
    }
    let width = i64::from(128 - bits.leading_zeros());
    let last_place = LEAST.max(power + width - 53);
    let mantissa = match last_place - power {
        dropped @ ..=0 => bits << -dropped,
        dropped @ 1..128 => {
            let odd = bits >> dropped & 1;
            (bits + (1 << (dropped - 1)) - 1 + odd) >> dropped
        }
        _ => 0,
    };
    // The mantissa's leading one, and a carry out of it, count towards the exponent field.
    let encoded = (((last_place - LEAST) as u128) << 52) + mantissa;
    f64::from_bits(encoded.min(f64::INFINITY.to_bits().into()) as u64)
}
