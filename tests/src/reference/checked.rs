//! Where checked arithmetic departs from Soufflé's: it gives the exact value, or fails.

use draupnir_datalog::ast::{Callee, Functor};

use super::{Result, Stop};
use crate::value::{Kind, Value};

const OVERFLOW: &str = "a checked value does not fit";

/// Whether a failure is one that only a checked program has. The engine may give the right result in its place.
pub fn is_overflow(cause: &str) -> bool {
    cause.starts_with(OVERFLOW)
}

pub fn overflow(what: impl std::fmt::Debug) -> Stop {
    Stop::Failed(format!("{OVERFLOW}: {what:?}"))
}

/// An integer as a value of a kind, if it is one.
pub fn fitting(kind: Kind, integer: i128) -> Result<Value> {
    Some(Value::integer(kind, integer)).filter(|it| it.as_integer() == Some(integer)).ok_or_else(|| overflow(integer))
}

/// The value of a call that would be `wrapped` if it were not checked.
pub fn call(callee: Callee, values: &[Value], wrapped: Value) -> Result<Value> {
    let refused = || Err(overflow((callee, values)));
    let integers: Vec<i128> = values.iter().filter_map(Value::as_integer).collect();
    let kind = values.first().map(Value::kind);
    match (callee, kind, &integers[..]) {
        (Callee::Functor(Functor::Add), Some(Kind::Number), [a, b]) => fitting(Kind::Number, a + b),
        (Callee::Functor(Functor::Subtract), Some(Kind::Number), [a, b]) => fitting(Kind::Number, a - b),
        (Callee::Functor(Functor::Multiply), Some(Kind::Number), [a, b]) => fitting(Kind::Number, a * b),
        (Callee::Functor(Functor::Negate), Some(Kind::Number), [a]) => fitting(Kind::Number, -a),
        (Callee::Functor(Functor::Power), Some(Kind::Number), &[base, exponent]) => match (base, exponent) {
            (0, ..0) => refused(),
            (-1..=1, _) => fitting(Kind::Number, base.pow(if exponent == 0 { 0 } else { 2 + (exponent & 1) as u32 })),
            (_, ..0) => Ok(Value::Number(0)),
            _ => base.checked_pow(exponent.min(200) as u32).map_or_else(refused, |it| fitting(Kind::Number, it)),
        },
        (Callee::Functor(Functor::Power), Some(Kind::Unsigned), &[base, exponent]) => {
            let power = num_bigint::BigInt::from(base).modpow(&exponent.into(), &(1_i128 << 64).into());
            Ok(Value::Unsigned(power.iter_u64_digits().next().unwrap_or(0)))
        }
        (
            Callee::Functor(Functor::ShiftLeft | Functor::ShiftRight | Functor::ShiftRightUnsigned),
            _,
            [_, ..0 | 64..],
        )
        | (Callee::Functor(Functor::Substr), _, [..0, _]) => refused(),
        (Callee::Convert(to), ..) => match (&values[0], to) {
            (value, _) if value.kind() == to => Ok(wrapped),
            (Value::Float(real), Kind::Symbol) => {
                let is_exact = String::from_utf8_lossy(&wrapped.to_field()).parse() == Ok(real.get());
                // The shortest form has several spellings, and the language promises none of them.
                if is_exact || real.get().is_nan() { Ok(wrapped) } else { refused() }
            }
            (_, Kind::Symbol) => Ok(wrapped),
            (Value::Float(real), _) if real.get().is_finite() => fitting(to, real.get() as i128),
            (Value::Float(_), _) => refused(),
            (Value::Symbol(text), _) => {
                let text = String::from_utf8_lossy(text);
                let is_whole =
                    text.trim().parse::<i128>().is_ok() || to == Kind::Float && text.trim().parse::<f64>().is_ok();
                if is_whole { Ok(wrapped) } else { refused() }
            }
            (_, Kind::Float) if integers[0] as f64 as i128 == integers[0] => Ok(wrapped),
            (_, Kind::Float) => refused(),
            _ => fitting(to, integers[0]),
        },
        _ => Ok(wrapped),
    }
}
