//! The functors from numbers to numbers where those have 32 bits. Most are the 64-bit ones, with the result cut down.

use draupnir_cursors::Word;
use draupnir_cursors::word::{from_float, from_number, to_float, to_number};
use draupnir_ir::{Functor, Kind};

use super::faults::Faults;
use super::lane::Lane;
use super::numeric::{self, zero_of};

pub(super) fn unary(functor: Functor, [operand, result]: [Kind; 2], values: Lane<'_>, out: &mut [Word]) {
    let zero = zero_of(operand);
    let result_zero = zero_of(result);
    match (functor, operand, result) {
        (Functor::Narrow, ..) => values.map(out, |a| a),
        (Functor::Convert, Kind::Float, Kind::Number) => values.map(out, |a| truncate(to_float(a))),
        (Functor::Reinterpret, Kind::Float, _) => {
            values.map(out, |a| Word::from((to_float(a) as f32).to_bits()) ^ result_zero)
        }
        (Functor::Reinterpret, _, Kind::Float) => {
            values.map(out, |a| from_float(f32::from_bits((a ^ zero) as u32).into()))
        }
        _ => numeric::unary(functor, [operand, result], values, out),
    }
    cut(result, out);
}

pub(super) fn binary(functor: Functor, kind: Kind, sides: [Lane<'_>; 2], out: &mut [Word], faults: &mut Faults) {
    let [left, right] = sides;
    let zero = zero_of(kind);
    let mut shift =
        |shift: fn(u32, u32) -> u32| left.combine(right, out, |a, b| Word::from(shift(a as u32, b as u32)) ^ zero);
    match (functor, kind) {
        (Functor::ShiftLeft, _) => shift(u32::wrapping_shl),
        (Functor::ShiftRight, Kind::Number) => shift(|a, b| (a as i32).wrapping_shr(b) as u32),
        (Functor::ShiftRight | Functor::ShiftRightUnsigned, _) => shift(u32::wrapping_shr),
        (Functor::Power, Kind::Number) => {
            left.combine(right, out, |a, b| truncate((to_number(a) as f64).powf(to_number(b) as f64)))
        }
        _ => numeric::binary(functor, kind, sides, out, faults),
    }
    if (functor, kind) == (Functor::Divide, Kind::Number) {
        (0..out.len()).filter(|&row| to_number(out[row]) > i32::MAX.into()).for_each(|row| faults.mark(row));
    }
    cut(kind, out);
}

/// The nearest float of 32 bits.
#[inline]
pub(super) fn round(float: Word) -> Word {
    from_float((to_float(float) as f32).into())
}

/// Wraps integers, and rounds floats.
fn cut(kind: Kind, words: &mut [Word]) {
    match kind {
        Kind::Float => words.iter_mut().for_each(|word| *word = round(*word)),
        Kind::Number => words.iter_mut().for_each(|word| *word = from_number((*word as i32).into())),
        _ => words.iter_mut().for_each(|word| *word &= Word::from(u32::MAX)),
    }
}

/// Rounds towards zero. What does not fit gives the least number.
fn truncate(value: f64) -> Word {
    from_number(if value < -f64::from(i32::MIN) { value as i32 } else { i32::MIN }.into())
}
