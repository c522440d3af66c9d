//! Writes values as text that reads back equal.

use std::fmt::Write;

const EIGHT_DIGITS: u64 = 100_000_000;
const ASCII_ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// Appends a `number`.
#[inline]
pub fn print_number(value: i64, out: &mut Vec<u8>) {
    if value < 0 {
        out.push(b'-');
    }
    print_unsigned(value.unsigned_abs(), out);
}

/// Appends an `unsigned`. It makes eight digits at once, which is faster than the `itoa` crate.
#[inline]
pub fn print_unsigned(value: u64, out: &mut Vec<u8>) {
    if value >= EIGHT_DIGITS {
        return print_long(value, out);
    }
    let digits = spread(value);
    let leading_zeros = (digits | 1 << 56).trailing_zeros() as usize / 8;
    // A copy of fixed size is a single store, whereas one of the right size would be a call.
    out.extend_from_slice(&((digits | ASCII_ZEROS) >> (8 * leading_zeros)).to_le_bytes());
    out.truncate(out.len() - leading_zeros);
}

fn print_long(value: u64, out: &mut Vec<u8>) {
    print_unsigned(value / EIGHT_DIGITS, out);
    out.extend_from_slice(&(spread(value % EIGHT_DIGITS) | ASCII_ZEROS).to_le_bytes());
}

/// The eight decimal digits of a value, one in each byte, the first in the lowest.
#[inline]
fn spread(value: u64) -> u64 {
    let quads = (value / 10_000) | (value % 10_000) << 32;
    // 10486 / 2^20 divides by 100 exactly below 10,000, as 103 / 2^10 does by 10 below 100.
    let hundreds = ((quads * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let pairs = hundreds | (quads - 100 * hundreds) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (pairs - 10 * tens) << 8
}

/// Appends a `float` with the fewest digits that tell it from every other.
pub fn print_float(value: f64, out: &mut Vec<u8>) {
    print_shortest(Some(value).filter(|value| !value.is_nan()), out);
}

/// Appends a float of 32 bits with the fewest digits that tell it from every other.
pub fn print_narrow_float(value: f32, out: &mut Vec<u8>) {
    print_shortest(Some(value).filter(|value| !value.is_nan()), out);
}

fn print_shortest(number: Option<impl ryu::Float>, out: &mut Vec<u8>) {
    let mut buffer = ryu::Buffer::new();
    let text = number.map_or("nan", |number| buffer.format(number));
    out.extend_from_slice(text.strip_suffix(".0").unwrap_or(text).as_bytes());
}

/// Appends a `float` as C's `%g` does with this precision.
pub fn print_float_digits(value: f64, digits: usize, out: &mut Vec<u8>) {
    let scientific = format!("{value:.*e}", digits - 1);
    let Some((mantissa, exponent)) = scientific.split_once('e') else { return print_float(value, out) };
    let power: i32 = exponent.parse().unwrap_or(0);
    let is_fixed = (-4..digits as i32).contains(&power);
    let number = if is_fixed { &format!("{value:.*}", (digits as i32 - 1 - power) as usize) } else { mantissa };
    let number = if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number };
    out.extend_from_slice(number.as_bytes());
    if !is_fixed {
        out.extend(format!("e{power:+03}").bytes());
    }
}

/// Bytes as a message shows them: in quotes, with escapes, and cut short if they are many.
pub fn quote(bytes: &[u8]) -> String {
    /// Enough to recognise a value, and still a line of a terminal.
    const SHOWN: usize = 80;
    let mut text = String::from('"');
    for piece in bytes[..bytes.len().min(SHOWN)].utf8_chunks() {
        for character in piece.valid().chars() {
            match character {
                '\'' => text.push(character),
                _ => text.extend(character.escape_debug()),
            }
        }
        let _ = write!(text, "{}", piece.invalid().escape_ascii());
    }
    text.push_str(if bytes.len() > SHOWN { "\"..." } else { "\"" });
    text
}
