//! The values that a step reads.

use draupnir_cursors::Word;

use super::code::Operand;

/// Some consecutive rows of a batch, and the registers for them.
#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    pub columns: &'a [Vec<Word>],
    pub registers: &'a [Vec<Word>],
    /// The row of the batch that is row 0 here.
    pub first: usize,
    pub rows: usize,
}

/// The values of one operand.
#[derive(Clone, Copy)]
pub(super) enum Lane<'a> {
    Each(&'a [Word]),
    All(Word),
}

impl<'a> Frame<'a> {
    #[inline]
    pub fn lane(&self, operand: Operand) -> Lane<'a> {
        match operand {
            Operand::Column(column) => Lane::Each(&self.columns[column][self.first..][..self.rows]),
            Operand::Register(register) => Lane::Each(&self.registers[register][..self.rows]),
            Operand::Constant(word) => Lane::All(word),
        }
    }
}

impl Lane<'_> {
    #[inline]
    pub fn get(self, row: usize) -> Word {
        match self {
            Self::Each(words) => words[row],
            Self::All(word) => word,
        }
    }

    /// Applies a function to each row, in a loop with no other branch.
    #[inline]
    pub fn map(self, out: &mut [Word], function: impl Fn(Word) -> Word) {
        match self {
            Self::Each(words) => out.iter_mut().zip(words).for_each(|(out, &word)| *out = function(word)),
            Self::All(word) => out.fill(function(word)),
        }
    }

    /// Applies a function to each row of two lanes, in a loop with no other branch.
    #[inline]
    pub fn combine(self, right: Self, out: &mut [Word], function: impl Fn(Word, Word) -> Word) {
        match (self, right) {
            (Self::Each(left), Self::Each(right)) => {
                for ((out, &left), &right) in out.iter_mut().zip(left).zip(right) {
                    *out = function(left, right);
                }
            }
            (_, Self::All(right)) => self.map(out, |left| function(left, right)),
            (Self::All(left), _) => right.map(out, |right| function(left, right)),
        }
    }
}
