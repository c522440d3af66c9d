//! The functors from numbers to numbers, as Soufflé has them at 64 bits. The type checker has ruled out the overloads that do not exist.

use draupnir_cursors::Word;
use draupnir_cursors::word::{from_float, from_number, to_float, to_number};
use draupnir_ir::{Functor, Kind};

use super::exact::split;
use super::faults::Faults;
use super::lane::Lane;

/// The word of an integer zero. The word of any integer is its two's complement with these bits flipped.
pub(crate) fn zero_of(kind: Kind) -> Word {
    if kind == Kind::Number { from_number(0) } else { 0 }
}

pub(super) fn unary(functor: Functor, [operand, result]: [Kind; 2], values: Lane<'_>, out: &mut [Word]) {
    let zero = zero_of(operand);
    let result_zero = zero_of(result);
    match (functor, operand, result) {
        (Functor::Negate, Kind::Float, _) => values.map(out, |a| from_float(-to_float(a))),
        (Functor::Negate, ..) => values.map(out, |a| (a ^ zero).wrapping_neg() ^ zero),
        (Functor::Bucket(high), ..) => values.map(out, |a| split(a)[usize::from(high)].0),
        (Functor::Addend(high), ..) => values.map(out, |a| from_number(split(a)[usize::from(high)].1)),
        (Functor::BitNot, ..) => values.map(out, |a| !a),
        (Functor::LogicalNot, ..) => values.map(out, |a| Word::from(a == zero) ^ zero),
        (Functor::Convert, Kind::Float, Kind::Number) => values.map(out, |a| from_number(truncate(to_float(a)))),
        (Functor::Convert, Kind::Float, _) => values.map(out, |a| truncate_unsigned(to_float(a))),
        (Functor::Convert, Kind::Number, Kind::Float) => values.map(out, |a| from_float(to_number(a) as f64)),
        (Functor::Convert, _, Kind::Float) => values.map(out, |a| from_float(a as f64)),
        (Functor::Reinterpret, Kind::Float, _) => values.map(out, |a| to_float(a).to_bits() ^ result_zero),
        (Functor::Reinterpret, _, Kind::Float) => values.map(out, |a| from_float(f64::from_bits(a ^ zero))),
        (Functor::Convert | Functor::Reinterpret, ..) => values.map(out, |a| a ^ zero ^ result_zero),
        _ => unreachable!("{functor:?} does not take one number"),
    }
}

pub(super) fn binary(functor: Functor, kind: Kind, sides: [Lane<'_>; 2], out: &mut [Word], faults: &mut Faults) {
    let [left, right] = sides;
    let zero = zero_of(kind);
    match (functor, kind) {
        (Functor::Add, Kind::Float) => floats(sides, out, |a, b| a + b),
        (Functor::Subtract, Kind::Float) => floats(sides, out, |a, b| a - b),
        (Functor::Multiply, Kind::Float) => floats(sides, out, |a, b| a * b),
        (Functor::Divide, Kind::Float) => floats(sides, out, |a, b| a / b),
        (Functor::Power, Kind::Float) => floats(sides, out, f64::powf),
        (Functor::Min, Kind::Float) => floats(sides, out, |a, b| if b < a { b } else { a }),
        (Functor::Max, Kind::Float) => floats(sides, out, |a, b| if a < b { b } else { a }),

        (Functor::Divide, Kind::Number) => {
            partial(sides, out, faults, |a, b| to_number(a).checked_div(to_number(b)).map(from_number));
        }
        (Functor::Remainder, Kind::Number) => partial(sides, out, faults, |a, b| {
            (b != zero).then(|| from_number(to_number(a).wrapping_rem(to_number(b))))
        }),
        (Functor::Power, Kind::Number) => {
            left.combine(right, out, |a, b| from_number(truncate((to_number(a) as f64).powf(to_number(b) as f64))));
        }
        (Functor::ShiftRight, Kind::Number) => bits(zero, sides, out, |a, b| (a as i64).wrapping_shr(b as u32) as u64),

        (Functor::Divide, _) => partial(sides, out, faults, u64::checked_div),
        (Functor::Remainder, _) => partial(sides, out, faults, u64::checked_rem),
        (Functor::Power, _) => left.combine(right, out, |a, b| truncate_unsigned((a as f64).powf(b as f64))),
        (Functor::Min, _) => left.combine(right, out, Word::min),
        (Functor::Max, _) => left.combine(right, out, Word::max),
        (Functor::Add, _) => bits(zero, sides, out, u64::wrapping_add),
        (Functor::Subtract, _) => bits(zero, sides, out, u64::wrapping_sub),
        (Functor::Multiply, _) => bits(zero, sides, out, u64::wrapping_mul),
        (Functor::BitAnd, _) => bits(zero, sides, out, |a, b| a & b),
        (Functor::BitOr, _) => bits(zero, sides, out, |a, b| a | b),
        (Functor::BitXor, _) => bits(zero, sides, out, |a, b| a ^ b),
        (Functor::ShiftLeft, _) => bits(zero, sides, out, |a, b| a.wrapping_shl(b as u32)),
        (Functor::ShiftRight | Functor::ShiftRightUnsigned, _) => {
            bits(zero, sides, out, |a, b| a.wrapping_shr(b as u32));
        }
        (Functor::LogicalAnd, _) => bits(zero, sides, out, |a, b| u64::from(a != 0 && b != 0)),
        (Functor::LogicalOr, _) => bits(zero, sides, out, |a, b| u64::from(a != 0 || b != 0)),
        (Functor::LogicalXor, _) => bits(zero, sides, out, |a, b| u64::from((a != 0) != (b != 0))),
        _ => unreachable!("{functor:?} does not take two numbers"),
    }
}

fn floats([left, right]: [Lane<'_>; 2], out: &mut [Word], function: impl Fn(f64, f64) -> f64) {
    left.combine(right, out, |a, b| from_float(function(to_float(a), to_float(b))));
}

/// Applies a function of two's complements, which is the same for both kinds of integer.
fn bits(zero: Word, [left, right]: [Lane<'_>; 2], out: &mut [Word], function: impl Fn(u64, u64) -> u64) {
    left.combine(right, out, |a, b| function(a ^ zero, b ^ zero) ^ zero);
}

/// Applies a function that has no value for some operands.
pub(super) fn partial(
    sides: [Lane; 2],
    out: &mut [Word],
    faults: &mut Faults,
    apply: impl Fn(Word, Word) -> Option<Word>,
) {
    for (row, out) in out.iter_mut().enumerate() {
        let [left, right] = sides.map(|side| side.get(row));
        *out = apply(left, right).unwrap_or_else(|| {
            faults.mark(row);
            right
        });
    }
}

/// 2^63, the least float that is too large for a `number`.
pub(super) const NUMBER_LIMIT: f64 = (1u64 << 63) as f64;

/// Rounds towards zero. What does not fit gives the least number.
fn truncate(value: f64) -> i64 {
    if value < NUMBER_LIMIT { value as i64 } else { i64::MIN }
}

/// Rounds towards zero. A negative value wraps, and what fits neither kind has the bits of the least number.
fn truncate_unsigned(value: f64) -> u64 {
    if (0.0..2.0 * NUMBER_LIMIT).contains(&value) { value as u64 } else { truncate(value) as u64 }
}
