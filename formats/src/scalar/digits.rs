//! Whether a number keeps its digits on the way between integers, decimals and floats.

use std::io::Write;

use super::{EXACT_INTEGERS, print_float, significant};
use crate::FieldKind;

/// Appends the text of a float for a column. An integer with more than the `bits` of its float may have been rounded, so
/// it gets an exponent, which an integer column refuses.
pub(crate) fn print_typed_float(value: f64, bits: u32, kind: FieldKind, out: &mut Vec<u8>) {
    let is_integer = matches!(kind, FieldKind::Number | FieldKind::Unsigned);
    if is_integer && value.is_finite() && value.abs() >= (1_u64 << bits) as f64 {
        _ = write!(out, "{value:e}");
    } else {
        print_float(value, out);
    }
}

/// The plain digits of a number of JSON that is whole, such as `1.5e3`. None if it is not whole, or if it has the look of
/// a larger integer that a float has rounded.
pub(crate) fn written_out(text: &[u8]) -> Option<Vec<u8>> {
    /// More digits than any integer of a column has.
    const WIDEST: i64 = 21;
    let text = str::from_utf8(text).ok()?;
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let (sign, whole) = whole.split_at(usize::from(whole.starts_with('-')));
    let all = [whole, fraction].concat();
    if whole.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let digits = significant(all.as_bytes());
    let exponent = i64::from(exponent.parse::<i32>().ok()?);
    if digits.is_empty() {
        return Some(b"0".into());
    }
    let zeros = exponent - fraction.len() as i64 + (all.len() - all.trim_end_matches('0').len()) as i64;
    let may_be_rounded = digits.len() > f64::DIGITS as usize && text.parse::<f64>().ok()?.abs() >= EXACT_INTEGERS;
    let zeros = usize::try_from(zeros.min(WIDEST)).ok().filter(|_| !may_be_rounded)?;
    Some([sign.as_bytes(), &digits, &vec![b'0'; zeros]].concat())
}
