//! What all compute operators of a run share.

use std::collections::HashSet;
use std::sync::Arc;

use draupnir_cursors::{Result, Word};
use draupnir_ir::report::Warnings;
use draupnir_ir::{Column, Expr, Program, Span, VariableId, WordSize};
use draupnir_storage::Budget;
use parking_lot::Mutex;

use super::pool::BatchPool;
use crate::dictionary::Dictionary;
use crate::expr::{Evaluator, Term};
use crate::functions::{Context, Functors};
use crate::scalar::{Failure, show};

/// The dictionary, the functors and the buffers of one run, and what has gone wrong in it so far.
pub struct Environment {
    /// The run's share of the memory.
    pub budget: Budget,
    /// The symbols and the records.
    pub symbols: Dictionary,
    /// What the rules can call.
    pub functors: Arc<Functors>,
    /// What evaluation has found odd.
    pub warnings: Warnings,
    /// The place of each operation that has failed, whether or not that was an error.
    pub failed: Mutex<HashSet<Span>>,
    /// The batches that no pipeline is using.
    pub batches: BatchPool,
    word_size: WordSize,
}

impl Environment {
    /// The environment of a run of `program`, in the budget of the dictionary.
    pub fn new(program: &Program, symbols: Dictionary, functors: Functors) -> Result<Self> {
        Self::under(symbols.budget().clone(), symbols, Arc::new(functors), program.word_size)
    }

    /// The environment of a part of the run that is stopped through a handle of its own, and in which nothing has gone wrong yet.
    pub fn for_attempt(&self, budget: &Budget) -> Result<Self> {
        Self::under(budget.clone(), self.symbols.clone(), self.functors.clone(), self.word_size)
    }

    fn under(budget: Budget, symbols: Dictionary, functors: Arc<Functors>, word_size: WordSize) -> Result<Self> {
        let batches = BatchPool::new(&budget)?;
        Ok(Self {
            batches,
            budget,
            symbols,
            functors,
            warnings: Warnings::default(),
            failed: Mutex::default(),
            word_size,
        })
    }

    pub(crate) fn context(&self) -> Context<'_> {
        Context {
            budget: &self.budget,
            symbols: &self.symbols,
            word_size: self.word_size,
            functors: &self.functors,
            warnings: &self.warnings,
        }
    }

    /// Why a term fails, if it does, where some ascending variables have these values.
    pub fn failure(&self, term: &Expr, variables: &[VariableId], values: &[Word]) -> Result<Option<Failure>> {
        let term = Term::compile(term, &|sought| variables.partition_point(|&other| other < sought), self.context())?;
        let columns: Vec<Vec<Word>> = values.iter().map(|&value| vec![value]).collect();
        Evaluator::new(self.context()).failure(&term, &columns, 0)
    }

    /// The end of a message that names the row at fault, such as `, for x = 1, y = 2`. It leaves out made-up columns.
    pub fn for_row<'c>(&self, row: impl Iterator<Item = (&'c Column, Word)>) -> Result<String> {
        let mut text = String::new();
        for (column, word) in row.filter(|(column, _)| !column.name.starts_with('$')) {
            let lead = if text.is_empty() { ", for" } else { "," };
            text += &format!("{lead} {} = {}", column.name, show(word, column.kind, &self.symbols)?);
        }
        Ok(text)
    }
}
