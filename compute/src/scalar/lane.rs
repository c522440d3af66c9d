//! The values of one operand, for a batch of rows.

use draupnir_cursors::Word;

/// The values of one operand.
#[derive(Clone, Copy)]
pub(crate) enum Lane<'a> {
    Each(&'a [Word]),
    All(Word),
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
    pub fn map(self, out: &mut [Word], mut function: impl FnMut(Word) -> Word) {
        match self {
            Self::Each(words) => out.iter_mut().zip(words).for_each(|(out, &word)| *out = function(word)),
            Self::All(word) => out.fill(function(word)),
        }
    }

    /// Applies a function to each row of two lanes, in a loop with no other branch.
    #[inline]
    pub fn combine(self, right: Self, out: &mut [Word], mut function: impl FnMut(Word, Word) -> Word) {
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
