//! Exact sums of floats, as sums of integers.
//!
//! A float is split into two small integers, each in the bucket of its power of two. Integer sums do not depend on
//! order, so a data operator can total each bucket as it likes, and [`ExactSum`] rounds once at the end. An addend has
//! at most 27 bits, so a total of 64 bits holds 2^36 of them.

use draupnir_cursors::Word;
use draupnir_cursors::word::{from_float, to_float};
use draupnir_ir::scalar::scale;

const LOW_BITS: u64 = 26;

/// An addend of 1 in bucket 0 is the least float, two to this power.
const LEAST_POWER: i64 = -1074;

/// The buckets below these are powers of two: one for each exponent, and [`LOW_BITS`] more.
const NAN: Word = 2046 + LOW_BITS;
const INFINITY: Word = NAN + 1;
const NEGATIVE_INFINITY: Word = NAN + 2;

/// The bucket whose addends count the items, for [`ExactSum::mean`].
pub(crate) const COUNT: Word = NAN + 3;

const DIGIT_BITS: usize = 32;

/// Digits above the highest that a total was added to, for the rest of its bits and for carries.
const HEADROOM: usize = 4;

const DIGITS: usize = NAN as usize / DIGIT_BITS + 1 + HEADROOM;

/// The buckets and addends of a float.
#[inline]
pub(crate) fn split(word: Word) -> [(Word, i64); 2] {
    let value = to_float(word);
    if !value.is_finite() {
        let bucket = match value {
            f64::INFINITY => INFINITY,
            f64::NEG_INFINITY => NEGATIVE_INFINITY,
            _ => NAN,
        };
        return [(bucket, 1), (bucket, 0)];
    }
    let magnitude = value.abs().to_bits();
    let bucket = (magnitude >> 52).saturating_sub(1);
    let mantissa = (magnitude - (bucket << 52)) as i64;
    let sign = if value < 0.0 { -1 } else { 1 };
    [(bucket, sign * (mantissa & ((1 << LOW_BITS) - 1))), (bucket + LOW_BITS, sign * (mantissa >> LOW_BITS))]
}

/// Gathers the totals of buckets into one number.
#[derive(Clone, Debug)]
pub(crate) struct ExactSum {
    /// In base 2^32, least first, with no carry done.
    digits: [i128; DIGITS],
    /// All digits outside `lowest..=highest` are zero.
    lowest: usize,
    highest: usize,
    /// The totals of the buckets from [`NAN`] on.
    tallies: [i64; 4],
}

impl Default for ExactSum {
    fn default() -> Self {
        Self { digits: [0; DIGITS], lowest: DIGITS, highest: 0, tallies: [0; 4] }
    }
}

impl ExactSum {
    pub fn clear(&mut self) {
        if let Some(used) = self.digits.get_mut(self.lowest..=self.highest) {
            used.fill(0);
        }
        self.lowest = DIGITS;
        self.highest = 0;
        self.tallies = [0; 4];
    }

    /// Adds the total of some addends of one bucket.
    pub fn add(&mut self, bucket: Word, total: i64) {
        if bucket >= NAN {
            self.tallies[(bucket - NAN) as usize] += total;
        } else if total != 0 {
            let digit = bucket as usize / DIGIT_BITS;
            self.digits[digit] += i128::from(total) << (bucket as usize % DIGIT_BITS);
            self.lowest = self.lowest.min(digit);
            self.highest = self.highest.max(digit);
        }
    }

    pub fn add_float(&mut self, float: Word) {
        split(float).into_iter().for_each(|(bucket, addend)| self.add(bucket, addend));
    }

    /// The float nearest to the sum, ties to even.
    pub fn sum(&self) -> Word {
        from_float(match [NAN, INFINITY, NEGATIVE_INFINITY].map(|bucket| self.tally(bucket) != 0) {
            [true, _, _] | [_, true, true] => f64::NAN,
            [_, true, _] => f64::INFINITY,
            [_, _, true] => f64::NEG_INFINITY,
            _ => self.magnitude(1).or_else(|| self.magnitude(-1).map(|magnitude| -magnitude)).unwrap_or(0.0),
        })
    }

    /// [`Self::sum`] divided by the total of [`COUNT`].
    pub fn mean(&self) -> Word {
        from_float(to_float(self.sum()) / self.tally(COUNT) as f64)
    }

    fn tally(&self, bucket: Word) -> i64 {
        self.tallies[(bucket - NAN) as usize]
    }

    /// The finite items' sum times `sign`, rounded, if that is above zero.
    fn magnitude(&self, sign: i128) -> Option<f64> {
        let mut carried = [0u32; DIGITS];
        let mut carry = 0;
        let mut top = None;
        for (index, digit) in carried.iter_mut().enumerate().take(self.highest + 1 + HEADROOM).skip(self.lowest) {
            carry += sign * self.digits[index];
            *digit = carry as u32;
            carry >>= DIGIT_BITS;
            top = if *digit == 0 { top } else { Some(index) };
        }
        let top = top.filter(|_| carry == 0)?;
        // Three digits have more bits than rounding looks at. Of the rest it matters only whether any is set.
        let bottom = self.lowest.max(top.saturating_sub(2));
        let leading = carried[bottom..=top].iter().rfold(0, |bits, &digit| bits << DIGIT_BITS | u128::from(digit));
        let inexact = carried[self.lowest..bottom].iter().any(|&digit| digit != 0);
        Some(scale(leading | u128::from(inexact), LEAST_POWER + (bottom * DIGIT_BITS) as i64))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn gathered(items: &[f64]) -> ExactSum {
        let mut sum = ExactSum::default();
        sum.add(700, -5);
        sum.add(NAN, 1);
        sum.clear();
        for (bucket, addend) in items.iter().flat_map(|&item| split(from_float(item))) {
            assert!(addend.abs() < 1 << 27);
            sum.add(bucket, addend);
        }
        sum.add(COUNT, items.len() as i64);
        sum
    }

    fn sum(items: &[f64]) -> f64 {
        to_float(gathered(items).sum())
    }

    #[test]
    fn it_rounds_once() {
        let half = f64::EPSILON / 2.0;
        assert_eq!(sum(&[1e308, 1e308, 1.0, -1e308, -1e308]), 1.0);
        assert_eq!(sum(&[1.0, half]), 1.0);
        assert_eq!(sum(&[-1.0, -half, -5e-324]), -1.0 - f64::EPSILON);
        assert_eq!(sum(&[f64::MAX, f64::MAX]), f64::INFINITY);
        assert_eq!(to_float(gathered(&[1.0, 2.0]).mean()), 1.5);
    }

    #[test]
    fn zeros_and_special_values() {
        assert_eq!([sum(&[]), sum(&[-0.0]), sum(&[2.5, -2.5])].map(f64::to_bits), [0; 3]);
        assert_eq!(sum(&[1.0, f64::NEG_INFINITY]), f64::NEG_INFINITY);
        assert!(sum(&[f64::INFINITY, f64::NEG_INFINITY]).is_nan());
        assert!(sum(&[1.0, f64::NAN]).is_nan());
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn two_items_add_as_the_processor_does(a: f64, b: f64, cancelled: f64, ratio in -4.0..4.0) {
            prop_assert_eq!(sum(&[cancelled, a, b, -cancelled]), a + b);
            prop_assert_eq!(sum(&[a, a * ratio]), a + a * ratio);
        }

        #[test]
        fn whole_items_add_as_integers_do(items in prop::collection::vec((any::<i32>(), 0..80u32), 0..20)) {
            let items: Vec<i128> = items.iter().map(|&(value, shift)| i128::from(value) << shift).collect();
            let floats: Vec<f64> = items.iter().map(|&item| item as f64).collect();
            prop_assert_eq!(sum(&floats), items.iter().sum::<i128>() as f64);
        }
    }
}
