//! The aggregate functions.

use draupnir_datalog::ast::Fold;
use num_bigint::BigInt;

use super::Result;
use super::checked::fitting;
use crate::types::Types;
use crate::value::{Kind, Value, WordSize};

/// Every finite float is a whole multiple of 2 to the minus this.
const SCALE: u32 = 1074;

/// Fails if the values are numbers whose sum is checked, and does not fit.
pub fn check_sum(function: Fold, kind: Kind, values: &[Value], types: &Types) -> Result<()> {
    if types.wraps || kind != Kind::Number || !matches!(function, Fold::Sum | Fold::Count) {
        return Ok(());
    }
    fitting(kind, values.iter().filter_map(Value::as_integer).sum()).map(drop)
}

/// Folds values of one kind. `count` adds too, because the value of each of its items is 1.
pub fn fold(function: Fold, kind: Kind, values: &[Value], size: WordSize) -> Option<Value> {
    let floats = values.iter().filter_map(|value| match value {
        Value::Float(real) => Some(real.get()),
        _ => None,
    });
    let result = match function {
        Fold::Min => values.iter().min().cloned(),
        Fold::Max => values.iter().max().cloned(),
        Fold::By(_) => unreachable!("no text has one"),
        Fold::Mean => (!values.is_empty()).then(|| Value::float(exact_sum(floats) / values.len() as f64)),
        Fold::Count | Fold::Sum if kind == Kind::Float => Some(Value::float(exact_sum(floats))),
        Fold::Count | Fold::Sum => Some(Value::integer(kind, values.iter().filter_map(Value::as_integer).sum())),
    };
    result.map(|value| value.cut(size))
}

/// Adds with no rounding, writes the total in decimal, and lets the standard parser round it once.
fn exact_sum(floats: impl Iterator<Item = f64>) -> f64 {
    let (finite, others): (Vec<f64>, Vec<f64>) = floats.partition(|value| value.is_finite());
    if !others.is_empty() {
        return others.iter().sum();
    }
    let total: BigInt = finite.into_iter().map(scaled).sum();
    let zeros = total.trailing_zeros().map_or(SCALE, |zeros| zeros.min(SCALE.into()) as u32);
    let places = SCALE - zeros;
    let decimal = format!("{}e-{places}", (total >> zeros) * BigInt::from(5).pow(places));
    decimal.parse().expect("digits and an exponent are a float")
}

/// The float times 2 to the [`SCALE`].
fn scaled(value: f64) -> BigInt {
    let (exponent, fraction) = (value.to_bits() >> 52 & 0x7ff, value.to_bits() & ((1 << 52) - 1));
    let size = if exponent == 0 { BigInt::from(fraction) } else { BigInt::from(fraction | 1 << 52) << (exponent - 1) };
    if value < 0.0 { -size } else { size }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_is_rounded_once() {
        let sum = |values: &[f64]| exact_sum(values.iter().copied());
        assert_eq!(sum(&[1e300, 1.0, -1e300]), 1.0);
        assert_eq!(sum(&[0.1; 10]), 1.0);
        assert_eq!(sum(&[f64::MAX, f64::MAX, -f64::MAX]), f64::MAX);
        assert_eq!(sum(&[f64::MAX, f64::MAX]), f64::INFINITY);
        assert_eq!(sum(&[5e-324, 5e-324]), 1e-323);
        assert_eq!(sum(&[1.0, f64::EPSILON / 2.0]), 1.0);
        assert_eq!(sum(&[1.0, f64::EPSILON / 2.0, 5e-324]), 1.0 + f64::EPSILON);
        assert_eq!(sum(&[-0.0]).to_bits(), 0);
        assert!(sum(&[f64::INFINITY, f64::NEG_INFINITY]).is_nan());
    }
}
