//! Values as 64-bit words, encoded so that the order of the words is the order of the numbers.
//!
//! An `unsigned` is its own word. A `symbol` is its id in the dictionary, whose order means nothing.

/// One value of any type.
pub type Word = u64;

const SIGN: u64 = 1 << 63;

/// 2^64 divided by the golden ratio, the multiplier of Fibonacci hashing.
pub const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// The word of a `number`.
#[inline]
pub const fn from_number(value: i64) -> Word {
    value as u64 ^ SIGN
}

/// The `number` in a word.
#[inline]
pub const fn to_number(word: Word) -> i64 {
    (word ^ SIGN) as i64
}

/// The word of a `float`, in IEEE's total order.
///
/// Every NaN becomes the one positive NaN, because its sign and payload depend on the processor.
#[inline]
pub const fn from_float(value: f64) -> Word {
    let bits = if value.is_nan() { 0x7ff8 << 48 } else { value.to_bits() };
    if bits & SIGN == 0 { bits | SIGN } else { !bits }
}

/// The `float` in a word.
#[inline]
pub const fn to_float(word: Word) -> f64 {
    f64::from_bits(if word & SIGN == 0 { !word } else { word ^ SIGN })
}

/// Spreads the bits of a word, one to one. It places rows in hash tables, so it never changes.
#[inline]
pub const fn scramble(word: Word) -> u64 {
    let once = (word ^ word >> 32).wrapping_mul(GOLDEN_RATIO);
    (once ^ once >> 29).wrapping_mul(GOLDEN_RATIO)
}
