//! `to_number` and its like, and `as`.

use super::{Result, Stop};
use crate::value::{Kind, Value, WordSize};

pub fn convert(value: &Value, kind: Kind, size: WordSize) -> Result<Value> {
    let converted = match (value, kind) {
        _ if value.kind() == kind => Some(value.clone()),
        (Value::Number(integer), _) => Some(Value::integer(kind, (*integer).into())),
        (Value::Unsigned(integer), _) => Some(Value::integer(kind, (*integer).into())),
        (Value::Float(real), Kind::Symbol) => Some(Value::symbol(format!("{:.6}", real.get()).to_lowercase())),
        (Value::Float(real), _) => Some(truncate(real.get(), kind, size)),
        (Value::Symbol(text), Kind::Float) => leading_float(&String::from_utf8_lossy(text)),
        (Value::Symbol(text), _) => leading_integer(&String::from_utf8_lossy(text), kind, size),
        (Value::Nil | Value::Record(_), _) => None,
    };
    converted.ok_or_else(|| Stop::Failed(format!("{value:?} is no {kind}")))
}

/// Drops the fraction. What does not fit becomes the word that has only its top bit set, but an `unsigned` of 32 bits
/// is the low half of one of 64.
pub fn truncate(value: f64, kind: Kind, size: WordSize) -> Value {
    if (kind, size) == (Kind::Number, WordSize::Bits32) {
        return Value::Number(if value.abs() < 2f64.powi(31) { value as i32 } else { i32::MIN }.into());
    }
    let end = if kind == Kind::Number { 2f64.powi(63) } else { 2f64.powi(64) };
    Value::integer(kind, if (i64::MIN as f64..end).contains(&value) { value as i128 } else { i64::MIN.into() })
}

/// Takes the bits of a value as another kind.
pub fn reinterpret(value: Value, kind: Kind, size: WordSize) -> Result<Value> {
    let is_narrow = size == WordSize::Bits32;
    let bits = match value {
        _ if value.kind() == kind => return Ok(value),
        Value::Number(integer) if kind != Kind::Symbol => integer as u64,
        Value::Unsigned(integer) if kind != Kind::Symbol => integer,
        Value::Float(real) if kind != Kind::Symbol && is_narrow => (real.get() as f32).to_bits().into(),
        Value::Float(real) if kind != Kind::Symbol => real.get().to_bits(),
        _ => return Err(Stop::Invalid("the language does not say which number a symbol has".into())),
    };
    let float = if is_narrow { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) };
    Ok(if kind == Kind::Float { Value::float(float) } else { Value::integer(kind, bits.into()) })
}

fn leading_integer(text: &str, kind: Kind, size: WordSize) -> Option<Value> {
    let prefixes = [("0x", 1, 16), ("-0x", -1, 16), ("0b", 1, 2), ("-0b", -1, 2)];
    let prefixed = prefixes.iter().find_map(|&(prefix, sign, radix)| Some((text.strip_prefix(prefix)?, sign, radix)));
    let (digits, sign, radix) = prefixed.unwrap_or_else(|| {
        let text = text.trim_ascii_start();
        (text.strip_prefix(['+', '-']).unwrap_or(text), if text.starts_with('-') { -1 } else { 1 }, 10)
    });
    let end = digits.find(|digit: char| !digit.is_digit(radix)).unwrap_or(digits.len());
    let integer = sign * i128::from_str_radix(&digits[..end], radix).ok()?;
    let value = Value::integer(kind, integer).cut(size);
    (value.as_integer() == Some(integer) && (sign > 0 || kind == Kind::Number)).then_some(value)
}

/// The longest prefix that is a decimal float, if it is in range. Hexadecimal floats are not known here.
fn leading_float(text: &str) -> Option<Value> {
    let text = text.trim_ascii_start();
    let mut prefixes = (1..=text.len()).rev().filter_map(|end| text.get(..end));
    let (prefix, value) = prefixes.find_map(|prefix| Some((prefix, prefix.parse::<f64>().ok()?)))?;
    let is_nonzero = prefix.split(['e', 'E']).next()?.contains(|digit| ('1'..='9').contains(&digit));
    (!is_nonzero || (value.is_finite() && value != 0.0)).then(|| Value::float(value))
}
