//! The comparisons: from two lanes to the rows that pass.

use draupnir_cursors::word::to_float;
use draupnir_cursors::{Result, Word};
use draupnir_ir::Comparison;
use draupnir_ir::report::Warnings;
use memchr::memmem;

use super::code::{Domain, Test};
use super::frame::Frame;
use super::text::Texts;
use crate::scalar::{Faults, Lane, pattern_warning, with_patterns};

/// The last step of a test.
pub(super) struct Selection<'a> {
    pub test: &'a Test,
    pub frame: Frame<'a>,
    pub texts: &'a Texts<'a>,
    pub faults: &'a Faults,
    pub warnings: &'a Warnings,
}

impl Selection<'_> {
    /// Appends the rows that pass and have not failed.
    pub fn append_to(&self, keep: &mut Vec<u32>) -> Result<()> {
        let before = keep.len();
        match (&self.test.domain, self.test.comparison) {
            (Domain::Pattern(pattern), _) => return self.matching(keep, Some(pattern)),
            (_, Comparison::Matches | Comparison::NotMatches) => return self.matching(keep, None),
            (_, comparison @ (Comparison::Contains | Comparison::NotContains)) => {
                let wanted = comparison == Comparison::Contains;
                let contains = |part, whole| memmem::find(self.texts.get(whole), self.texts.get(part)).is_some();
                self.filter(keep, |part, whole| contains(part, whole) == wanted);
            }
            (Domain::Words, _) => self.ordered(keep, |word| word),
            (Domain::Floats, _) => self.ordered(keep, to_float),
            (Domain::Texts, _) => self.ordered(keep, |text| self.texts.get(text)),
        }
        if self.faults.rows(self.frame.rows).next().is_some() {
            let failed = |row: &mut u32| self.faults.step_of(*row as usize - self.frame.first).is_some();
            keep.extract_if(before.., failed).for_each(drop);
        }
        Ok(())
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
        match self.test.sides.map(|side| self.frame.lane(side)) {
            [Lane::Each(left), Lane::Each(right)] => {
                self.gather(keep, left.iter().zip(right).map(|(&left, &right)| passes(left, right)));
            }
            [Lane::Each(left), Lane::All(right)] => self.gather(keep, left.iter().map(|&left| passes(left, right))),
            [Lane::All(left), right] => self.gather(keep, (0..self.frame.rows).map(|row| passes(left, right.get(row)))),
        }
    }

    /// Writes every row, and moves on only past those that pass, so that no branch depends on the data.
    #[inline]
    fn gather(&self, keep: &mut Vec<u32>, verdicts: impl Iterator<Item = bool>) {
        let before = keep.len();
        keep.resize(before + self.frame.rows, 0);
        let slots = &mut keep[before..];
        let mut kept = 0;
        for (row, passes) in (self.frame.first as u32..).zip(verdicts) {
            slots[kept] = row;
            kept += usize::from(passes);
        }
        keep.truncate(before + kept);
    }

    fn matching(&self, keep: &mut Vec<u32>, literal: Option<&[u8]>) -> Result<()> {
        let [patterns, subjects] = self.test.sides.map(|side| self.frame.lane(side));
        let wanted = self.test.comparison == Comparison::Matches;
        let rows = (0..self.frame.rows).filter(|&row| self.faults.step_of(row).is_none());
        let subject = |row: usize| self.texts.get(subjects.get(row));
        with_patterns(self.texts.budget(), |cache| {
            if let Some(source) = literal {
                // It had its warning when the program was checked.
                let pattern = cache.get(source)?;
                for row in rows {
                    if pattern.matches(subject(row))? == Ok(wanted) {
                        keep.push((self.frame.first + row) as u32);
                    }
                }
                return Ok(());
            }
            let mut last_invalid = None;
            for row in rows {
                let source = self.texts.get(patterns.get(row));
                match cache.get(source)?.matches(subject(row))? {
                    Ok(verdict) if verdict == wanted => keep.push((self.frame.first + row) as u32),
                    Err(fault) if last_invalid.replace(source) != Some(source) => {
                        self.warnings.add(None, pattern_warning(fault));
                    }
                    _ => {}
                }
            }
            Ok(())
        })
    }
}
