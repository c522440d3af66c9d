//! The values of the generator `range`.

use draupnir_cursors::Word;
use draupnir_cursors::word::{from_float, to_float, to_number};
use draupnir_ir::{Kind, WordSize};

/// The values from a start up or down to an end, which is left out. It always ends, and never wraps around.
#[derive(Clone, Debug)]
pub(crate) struct RangeValues {
    next: Option<Word>,
    end: Word,
    step: Stride,
    word_size: WordSize,
}

/// Integers of both kinds step as their words do.
#[derive(Clone, Copy, Debug)]
enum Stride {
    Up(u64),
    Down(u64),
    Float(f64),
}

impl RangeValues {
    /// With no `step` it moves by one towards `to`. A step of zero gives `from` alone, unless that is `to`.
    pub fn new(kind: Kind, from: Word, to: Word, step: Option<Word>, word_size: WordSize) -> Self {
        let step = match (kind, step) {
            (Kind::Float, Some(step)) => Stride::Float(to_float(step)),
            (Kind::Float, None) => Stride::Float(if to_float(from) <= to_float(to) { 1.0 } else { -1.0 }),
            (_, None) if from <= to => Stride::Up(1),
            (_, None) => Stride::Down(1),
            (Kind::Number, Some(step)) if to_number(step) < 0 => Stride::Down(to_number(step).unsigned_abs()),
            (Kind::Number, Some(step)) => Stride::Up(to_number(step).unsigned_abs()),
            (_, Some(step)) => Stride::Up(step),
        };
        Self { next: Some(from), end: to, step, word_size }
    }

    fn is_before_end(&self, value: Word) -> bool {
        match self.step {
            Stride::Up(0) => value != self.end,
            Stride::Up(_) => value < self.end,
            Stride::Down(_) => value > self.end,
            Stride::Float(0.0) => to_float(value) != to_float(self.end),
            Stride::Float(step) if step > 0.0 => to_float(value) < to_float(self.end),
            Stride::Float(step) => step < 0.0 && to_float(value) > to_float(self.end),
        }
    }
}

impl Iterator for RangeValues {
    type Item = Word;

    #[inline]
    fn next(&mut self) -> Option<Word> {
        let value = self.next.filter(|&value| self.is_before_end(value))?;
        self.next = match self.step {
            Stride::Up(0) | Stride::Float(0.0) => None,
            Stride::Up(step) => value.checked_add(step),
            Stride::Down(step) => value.checked_sub(step),
            Stride::Float(step) => {
                let sum = to_float(value) + step;
                let rounded = if self.word_size == WordSize::Bits32 { (sum as f32).into() } else { sum };
                Some(from_float(rounded)).filter(|&next| next != value)
            }
        };
        Some(value)
    }
}

#[cfg(test)]
mod tests {
    use draupnir_cursors::word::from_number;

    use super::*;

    fn numbers(from: i64, to: i64, step: Option<i64>) -> Vec<i64> {
        RangeValues::new(Kind::Number, from_number(from), from_number(to), step.map(from_number), WordSize::Bits64)
            .map(to_number)
            .collect()
    }

    fn floats(from: f64, to: f64, step: Option<f64>) -> Vec<f64> {
        RangeValues::new(Kind::Float, from_float(from), from_float(to), step.map(from_float), WordSize::Bits64)
            .map(to_float)
            .collect()
    }

    #[test]
    fn integers_stop_before_the_end() {
        assert_eq!(numbers(-1, 2, None), [-1, 0, 1]);
        assert_eq!(numbers(3, 0, None), [3, 2, 1]);
        assert_eq!(numbers(0, 5, Some(-1)), [0; 0]);
        assert_eq!(numbers(5, 0, Some(0)), [5]);
        assert_eq!(numbers(5, 5, Some(0)), [0; 0]);
        assert_eq!(numbers(i64::MAX - 3, i64::MAX, Some(2)), [i64::MAX - 3, i64::MAX - 1]);
        assert_eq!(numbers(1, i64::MIN, Some(i64::MIN)), [1, i64::MIN + 1]);
        assert!(RangeValues::new(Kind::Unsigned, 2, 0, None, WordSize::Bits64).eq([2, 1]));
        assert!(RangeValues::new(Kind::Unsigned, 1, u64::MAX, Some(u64::MAX), WordSize::Bits64).eq([1]));
    }

    #[test]
    fn floats_always_end() {
        assert_eq!(floats(1.0, 0.0, Some(-0.5)), [1.0, 0.5]);
        assert_eq!(floats(1e17, 2e17, None), [1e17]);
        assert_eq!(floats(1.0, 0.0, Some(-0.0)), [1.0]);
        assert_eq!(floats(f64::NEG_INFINITY, 0.0, Some(f64::INFINITY)), [f64::NEG_INFINITY]);
        assert!(floats(0.0, f64::NAN, None).is_empty());
        assert!(floats(1.0, 0.0, Some(f64::NAN)).is_empty());
    }
}
