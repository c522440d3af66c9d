//! The values that a step reads.

use draupnir_cursors::Word;

use super::code::Operand;
use crate::scalar::Lane;

/// Some consecutive rows of a batch, and the registers for them.
#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    pub columns: &'a [Vec<Word>],
    pub registers: &'a [Vec<Word>],
    /// The row of the batch that is row 0 here.
    pub first: usize,
    pub rows: usize,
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
