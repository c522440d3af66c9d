//! The functors on numbers that give the exact value or fail. A functor that cannot overflow is that of [`numeric`].

use draupnir_cursors::Word;
use draupnir_cursors::word::{from_number, to_float, to_number};
use draupnir_ir::{Functor, Kind};

use super::faults::Faults;
use super::lane::Lane;
use super::numeric::{self, NUMBER_LIMIT, partial, zero_of};

pub(super) fn unary(
    functor: Functor,
    [operand, result]: [Kind; 2],
    values: Lane,
    out: &mut [Word],
    faults: &mut Faults,
) {
    numeric::unary(functor, [operand, result], values, out);
    let rows = out.len();
    match (functor, operand, result) {
        (Functor::Negate, Kind::Number, _) => refuse(values, rows, faults, |a| to_number(a) == i64::MIN),
        (Functor::Convert, Kind::Number, Kind::Unsigned) => refuse(values, rows, faults, |a| to_number(a) < 0),
        (Functor::Convert, Kind::Unsigned, Kind::Number) => refuse(values, rows, faults, |a| a > i64::MAX as u64),
        (Functor::Convert, Kind::Number, _) => refuse(values, rows, faults, |a| rounds(to_number(a).unsigned_abs())),
        (Functor::Convert, Kind::Unsigned, _) => refuse(values, rows, faults, rounds),
        (Functor::Convert, _, Kind::Number) => {
            refuse(values, rows, faults, |a| !(-NUMBER_LIMIT..NUMBER_LIMIT).contains(&to_float(a)));
        }
        (Functor::Convert, ..) => {
            refuse(values, rows, faults, |a| !(to_float(a) > -1.0 && to_float(a) < 2.0 * NUMBER_LIMIT));
        }
        _ => {}
    }
}

pub(super) fn binary(functor: Functor, kind: Kind, sides: [Lane; 2], out: &mut [Word], faults: &mut Faults) {
    let [left, right] = sides;
    match (functor, kind) {
        (Functor::Unmerged, _) => {
            left.map(out, |value| value);
            refuse(right, out.len(), faults, |merged| to_number(merged) != 0);
        }
        (Functor::Total, _) => partial(sides, out, faults, |high, low| {
            let total = (i128::from(to_number(high)) << 32) + i128::from(to_number(low));
            total.try_into().ok().map(from_number)
        }),
        (Functor::Add, Kind::Number) => overflowing(sides, out, faults, |a, b| {
            let sum = a.wrapping_add(b);
            (sum, (a ^ sum) & (b ^ sum))
        }),
        (Functor::Subtract, Kind::Number) => overflowing(sides, out, faults, |a, b| {
            let difference = a.wrapping_sub(b);
            (difference, (a ^ b) & (a ^ difference))
        }),
        (Functor::Multiply, Kind::Number) => overflowing(sides, out, faults, |a, b| {
            let (product, overflows) = a.overflowing_mul(b);
            (product, -i64::from(overflows))
        }),
        (Functor::Power, Kind::Number) => {
            partial(sides, out, faults, |a, b| power(to_number(a), to_number(b)).map(from_number));
        }
        (Functor::Power, Kind::Unsigned) => left.combine(right, out, wrapping_power),
        (Functor::ShiftLeft | Functor::ShiftRight | Functor::ShiftRightUnsigned, _) => {
            numeric::binary(functor, kind, sides, out, faults);
            refuse(right, out.len(), faults, |count| count ^ zero_of(kind) >= u64::from(Word::BITS));
        }
        _ => numeric::binary(functor, kind, sides, out, faults),
    }
}

/// Marks the rows whose value fails a test. Few batches have one, so it first looks for any, with no branch.
#[inline]
fn refuse(values: Lane, rows: usize, faults: &mut Faults, fails: impl Fn(Word) -> bool) {
    let has_any = match values {
        Lane::Each(words) => words.iter().fold(false, |any, &word| any | fails(word)),
        Lane::All(word) => fails(word),
    };
    if has_any {
        faults.mark_where(rows, |row| fails(values.get(row)));
    }
}

/// Applies a function that gives the wrapped value, and a number that is negative if that has overflowed. Unlike a flag
/// of the processor, such a number can be computed by vector instructions.
#[inline]
fn overflowing(sides: [Lane; 2], out: &mut [Word], faults: &mut Faults, function: impl Fn(i64, i64) -> (i64, i64)) {
    let mut signs = 0;
    sides[0].combine(sides[1], out, |left, right| {
        let (value, sign) = function(to_number(left), to_number(right));
        signs |= sign;
        from_number(value)
    });
    if signs < 0 {
        faults.mark_where(out.len(), |row| function(to_number(sides[0].get(row)), to_number(sides[1].get(row))).1 < 0);
    }
}

/// Whether an integer of this magnitude has more significant bits than a float.
fn rounds(magnitude: u64) -> bool {
    magnitude.leading_zeros() + magnitude.trailing_zeros() < u64::BITS - f64::MANTISSA_DIGITS
}

/// A negative power is a quotient, and is rounded towards zero as one.
fn power(base: i64, exponent: i64) -> Option<i64> {
    match base {
        0 if exponent < 0 => None,
        0 => Some((exponent == 0).into()),
        -1 | 1 => Some(if exponent % 2 == 0 { 1 } else { base }),
        _ if exponent < 0 => Some(0),
        _ => base.checked_pow(exponent.try_into().ok()?),
    }
}

/// The power modulo 2^64, by squaring.
fn wrapping_power(base: u64, exponent: u64) -> u64 {
    let bits = (0..u64::BITS - exponent.leading_zeros()).rev();
    bits.fold(1, |power: u64, bit| {
        power.wrapping_mul(power).wrapping_mul(if exponent >> bit & 1 == 1 { base } else { 1 })
    })
}
