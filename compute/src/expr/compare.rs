//! The comparisons: from two lanes to the rows that pass.

use draupnir_cursors::Word;
use draupnir_cursors::word::to_float;
use draupnir_ir::Comparison;

use super::code::{Domain, RowChunk, Test};
use super::text::TextArena;
use crate::scalar::{Faults, Lane, find};

/// The last step of a test.
pub(super) struct Selection<'a> {
    pub test: &'a Test,
    pub chunk: RowChunk<'a>,
    pub texts: &'a TextArena<'a>,
    pub faults: &'a Faults,
}

impl Selection<'_> {
    /// Appends the rows that pass and have not failed.
    pub fn append_to(&self, keep: &mut Vec<u32>) {
        let before = keep.len();
        match (&self.test.domain, self.test.comparison) {
            (_, comparison @ (Comparison::Contains | Comparison::NotContains)) => {
                let wanted = comparison == Comparison::Contains;
                let contains = |part, whole| find(self.texts.get(whole), self.texts.get(part)).is_some();
                self.filter(keep, |part, whole| contains(part, whole) == wanted);
            }
            (Domain::Words, _) => self.ordered(keep, |word| word),
            (Domain::Floats, _) => self.ordered(keep, to_float),
            (Domain::Texts, _) => self.ordered(keep, |text| self.texts.get(text)),
        }
        if self.faults.rows(self.chunk.rows).next().is_some() {
            let failed = |row: &mut u32| self.faults.step_of(*row as usize - self.chunk.first).is_some();
            keep.extract_if(before.., failed).for_each(drop);
        }
    }

    fn ordered<T: PartialOrd>(&self, keep: &mut Vec<u32>, value: impl Fn(Word) -> T) {
        match self.test.comparison {
            Comparison::Less => self.filter(keep, |a, b| value(a) < value(b)),
            Comparison::LessOrEqual => self.filter(keep, |a, b| value(a) <= value(b)),
            Comparison::NotEqual => self.filter(keep, |a, b| value(a) != value(b)),
            _ => self.filter(keep, |a, b| value(a) == value(b)),
        }
    }

    fn filter(&self, keep: &mut Vec<u32>, passes: impl Fn(Word, Word) -> bool) {
        match self.test.sides.map(|side| self.chunk.lane(side)) {
            [Lane::Each(left), Lane::Each(right)] => {
                self.gather(keep, left.iter().zip(right).map(|(&left, &right)| passes(left, right)));
            }
            [Lane::Each(left), Lane::All(right)] => self.gather(keep, left.iter().map(|&left| passes(left, right))),
            [Lane::All(left), right] => self.gather(keep, (0..self.chunk.rows).map(|row| passes(left, right.get(row)))),
        }
    }

    /// Writes every row, and moves on only past those that pass, so that no branch depends on the data.
    #[inline]
    fn gather(&self, keep: &mut Vec<u32>, verdicts: impl Iterator<Item = bool>) {
        let before = keep.len();
        keep.resize(before + self.chunk.rows, 0);
        let slots = &mut keep[before..];
        let mut kept = 0;
        for (row, passes) in (self.chunk.first as u32..).zip(verdicts) {
            slots[kept] = row;
            kept += usize::from(passes);
        }
        keep.truncate(before + kept);
    }
}
