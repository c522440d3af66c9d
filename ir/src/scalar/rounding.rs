//! Whether a number keeps its digits when it becomes a float.

use draupnir_cursors::{Word, word};

use super::print_float;

/// Every integer below this is a float.
pub const EXACT_INTEGERS: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// The digits of a number before any exponent, without the zeros at both ends.
pub fn significant(text: &[u8]) -> Vec<u8> {
    let digits = text.iter().take_while(|byte| !b"eE".contains(byte)).filter(|byte| byte.is_ascii_digit());
    let mut digits: Vec<u8> = digits.skip_while(|&&digit| digit == b'0').copied().collect();
    while digits.pop_if(|digit| *digit == b'0').is_some() {}
    digits
}

/// Whether the float nearest to a decimal number neither is that number nor is written as it.
fn loses_digits(text: &[u8], value: f64) -> bool {
    /// No float has more digits after its first.
    const LONGEST: usize = 767;
    if text.len() <= f64::DIGITS as usize {
        return false;
    }
    let digits = significant(text);
    let mut shortest = Vec::new();
    print_float(value, &mut shortest);
    digits != significant(&shortest) && digits != significant(format!("{value:.LONGEST$e}").as_bytes())
}

/// Whether a text is an integer whose float, here as a word, is another one.
#[inline]
pub fn is_rounded_integer(text: &[u8], float: Word) -> bool {
    let is_integer = || text.trim_ascii().iter().all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'+'));
    word::to_float(float).abs() >= EXACT_INTEGERS && is_integer() && loses_digits(text, word::to_float(float))
}

/// Whether a float would not keep the digits of a value of an exact decimal type.
pub fn is_rounded_decimal(digits: &[u8]) -> bool {
    super::float_prefix(digits).is_ok_and(|(value, _)| loses_digits(digits, value))
}
