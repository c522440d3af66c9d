//! Runs compiled terms and tests over a batch, in chunks of as many rows as fit its scratch space.
//!
//! An evaluator holds its registers, and about as much again in strings.

use std::ops::Range;

use draupnir_cursors::word::to_number;
use draupnir_cursors::{Result, Word};
use draupnir_ir::{Functor, Span};

use super::code::{Bytecode, Instruction, Opcode, RowChunk, TextOpcode};
use super::compare::Selection;
use super::text::{self, TextArena};
use super::{Term, Test};
use crate::functions::Context;
use crate::scalar::{Failure, Faults, convert, negative_start, pattern_fault, zero_of};

/// A step's two operands and its result stay in a first-level cache of 32 KiB.
const CHUNK_ROWS: usize = 1024;

/// A term with more registers than this takes fewer rows at a time.
const FULL_REGISTERS: usize = 16;

/// The scratch space of one thread.
pub(crate) struct Evaluator<'a> {
    registers: Vec<Vec<Word>>,
    texts: TextArena<'a>,
    faults: Faults,
    /// The place of each operation that has failed.
    pub failed_at: Vec<Span>,
}

impl<'a> Evaluator<'a> {
    /// Allocates nothing.
    pub fn new(context: Context<'a>) -> Self {
        Self { registers: Vec::new(), texts: TextArena::new(context), faults: Faults::default(), failed_at: Vec::new() }
    }

    /// Writes the term's values for the first `rows` rows to the start of `out`, which grows if it must.
    ///
    /// `failed` becomes the rows, ascending, where an operation failed. They get some valid value of the term's kind.
    pub fn eval(
        &mut self,
        term: &Term,
        columns: &[Vec<Word>],
        rows: usize,
        out: &mut Vec<Word>,
        failed: &mut Vec<u32>,
    ) -> Result<()> {
        grow(out, rows);
        self.by_chunks(&term.code, columns, rows, failed, |this, done| {
            let chunk = RowChunk { columns, registers: &this.registers, first: done.start, rows: done.len() };
            let out = &mut out[done];
            chunk.lane(term.value).map(out, |word| word);
            if term.is_text {
                this.faults.rows(out.len()).for_each(|row| out[row] = text::EMPTY);
                this.texts.intern(out)?;
            }
            Ok(())
        })
    }

    /// Makes `keep` those of the first `rows` rows that pass, and `failed` those where an operation failed.
    /// Both are ascending, and no row is in both.
    pub fn select(
        &mut self,
        test: &Test,
        columns: &[Vec<Word>],
        rows: usize,
        keep: &mut Vec<u32>,
        failed: &mut Vec<u32>,
    ) -> Result<()> {
        keep.clear();
        self.by_chunks(&test.code, columns, rows, failed, |this, done| {
            let chunk = RowChunk { columns, registers: &this.registers, first: done.start, rows: done.len() };
            Selection { test, chunk, texts: &this.texts, faults: &this.faults }.append_to(keep);
            Ok(())
        })
    }

    /// Why a term fails for a row, if it does.
    pub fn failure(&mut self, term: &Term, columns: &[Vec<Word>], row: usize) -> Result<Option<Failure>> {
        let steps = &term.code.steps;
        self.run(steps, columns, row..row + 1)?;
        let Some(index) = self.faults.step_of(0) else { return Ok(None) };
        if let Opcode::Text(TextOpcode::Foreign(_) | TextOpcode::Function(..)) = &steps[index].opcode {
            return Ok(self.faults.latest.take());
        }
        // Later steps have overwritten its operands.
        self.run(&steps[..index], columns, row..row + 1)?;
        let step = &steps[index];
        let chunk = RowChunk { columns, registers: &self.registers, first: row, rows: 1 };
        let value = |operand: usize| chunk.lane(step.operands[operand]).get(0);
        let outcome = match step.opcode {
            Opcode::Numeric { functor, operand, result, arithmetic, .. } => {
                arithmetic.apply(functor, [operand, result], &Vec::from_iter((0..step.operands.len()).map(value)))
            }
            Opcode::Text(TextOpcode::Parse(kind, arithmetic)) => convert(self.texts.get(value(0)), kind, arithmetic),
            Opcode::Text(TextOpcode::Substr(_)) => Err(negative_start(to_number(value(1)))),
            Opcode::Text(TextOpcode::Pattern) => pattern_fault(self.texts.get(value(0))).map_or(Ok(0), Err),
            Opcode::Text(_) => return Ok(None),
        };
        Ok(outcome.err().map(|refusal| refusal.at(step.span)))
    }

    /// Runs the code over all rows, and calls `finish` while the registers hold the results of each chunk.
    #[inline]
    fn by_chunks(
        &mut self,
        code: &Bytecode,
        columns: &[Vec<Word>],
        rows: usize,
        failed: &mut Vec<u32>,
        mut finish: impl FnMut(&mut Self, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        failed.clear();
        let most = match code.registers {
            0..=FULL_REGISTERS => CHUNK_ROWS,
            registers => (CHUNK_ROWS * FULL_REGISTERS).div_ceil(registers),
        };
        let mut first = 0;
        let mut stride = most;
        while first < rows {
            let done = self.run(&code.steps, columns, first..rows.min(first + stride))?;
            for row in self.faults.rows(done) {
                failed.push((first + row) as u32);
                let span = self.faults.step_of(row).map(|step| code.steps[step].span);
                self.failed_at.extend(span.filter(|span| !self.failed_at.contains(span)));
            }
            finish(self, first..first + done)?;
            first += done;
            // When long strings cut a chunk short, its early steps worked in vain on the other rows.
            stride = most.min(done + done.div_ceil(4));
        }
        Ok(())
    }

    /// Runs the steps on some leading rows of the range, one at least, and returns how many.
    fn run(&mut self, steps: &[Instruction], columns: &[Vec<Word>], range: Range<usize>) -> Result<usize> {
        self.faults.clear();
        self.texts.start_chunk(steps.len());
        let mut rows = range.len();
        for (index, step) in steps.iter().enumerate() {
            grow(&mut self.registers, step.register + 1);
            let mut register = std::mem::take(&mut self.registers[step.register]);
            grow(&mut register, rows);
            let out = &mut register[..rows];
            let chunk = RowChunk { columns, registers: &self.registers, first: range.start, rows };
            self.faults.current_step = index as u32;
            match (&step.opcode, &step.operands[..]) {
                (Opcode::Text(opcode), _) => rows = self.texts.run(opcode, step, chunk, out, &mut self.faults)?,
                (&Opcode::Numeric { functor, operand, arithmetic, last_operand_from, .. }, &[left, right]) => {
                    let [left, right] = [left, right].map(|side| chunk.lane(side));
                    arithmetic.binary(functor, operand, [left, right], out, &mut self.faults);
                    if matches!(functor, Functor::LogicalAnd | Functor::LogicalOr) {
                        let is_false = |row| left.get(row) == zero_of(operand);
                        let decided = |row| is_false(row) == (functor == Functor::LogicalAnd);
                        self.faults.forgive(last_operand_from, decided, rows);
                    }
                }
                (&Opcode::Numeric { functor, operand, result, arithmetic, .. }, operands) => {
                    arithmetic.unary(functor, [operand, result], chunk.lane(operands[0]), out, &mut self.faults);
                }
            }
            self.registers[step.register] = register;
        }
        Ok(rows)
    }
}

fn grow<T: Clone + Default>(vector: &mut Vec<T>, length: usize) {
    if vector.len() < length {
        vector.resize(length, T::default());
    }
}
