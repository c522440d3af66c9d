//! Tries a rule on a row: finds how far its bindings come, and one binding that comes so far.

use draupnir_cursors::Word;
use draupnir_ir::report::{Error, ErrorKind};
use draupnir_ir::{Literal, RelationId, VariableId};
use draupnir_planner::stored::{Attempt, Role, Slot};
use draupnir_runtime::{Dataflow, Execution, JobResults, Table, Views};
use draupnir_storage::{Frozen, Workspace};

/// A row in which a column may hold anything.
pub(crate) type Pattern = Vec<Option<Word>>;

/// Runs the jobs of attempts over one state. Each result has no more rows than one literal gives.
#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    pub execution: Execution<'a>,
    pub views: &'a Views,
}

/// What has come of an attempt.
pub(crate) struct Outcome {
    /// How many checks some binding passes.
    pub passed: usize,
    /// For each variable, its value in such a binding.
    pub values: Vec<Option<Word>>,
    /// Why the next check could not be made, as for a sum that overflows.
    pub error: Option<String>,
}

impl Outcome {
    /// The head of an attempt that has passed all that the rule asks.
    pub fn head(&self, attempt: &Attempt) -> Option<Pattern> {
        let is_whole = self.passed == attempt.checks.len() && attempt.untried.is_none();
        is_whole.then(|| attempt.head.iter().map(|&variable| self.values[variable]).collect())
    }
}

impl Search<'_> {
    /// A row of a relation that matches a pattern.
    pub fn find(&self, relation: RelationId, pattern: &[Option<Word>]) -> Result<Option<Pattern>, Error> {
        let attempt = Attempt::lookup(&self.views.catalog.model, relation, &known_columns(pattern));
        let mut values = values_of(&attempt, pattern);
        let has_row = self.bind(&attempt, attempt.checks.len(), &attempt.head, &mut values)?;
        Ok(has_row.then(|| attempt.head.iter().map(|&variable| values[variable]).collect()))
    }

    /// Tries an attempt that was made for the known columns of a pattern.
    pub fn run(&self, attempt: &Attempt, pattern: &[Option<Word>]) -> Result<Outcome, Error> {
        let mut outcome = Outcome { passed: 0, values: values_of(attempt, pattern), error: None };
        let mut failed = attempt.checks.len() + 1;
        while outcome.passed + 1 < failed {
            let middle = outcome.passed.midpoint(failed);
            match self.bind(attempt, middle, &[], &mut outcome.values) {
                Ok(true) => outcome.passed = middle,
                Ok(false) => (failed, outcome.error) = (middle, None),
                Err(error) if error.kind() == ErrorKind::Evaluation => {
                    (failed, outcome.error) = (middle, Some(error.diagnostics()[0].message().to_owned()));
                }
                Err(error) => return Err(error),
            }
        }
        // All bindings together may be as many as the product of the atoms, so one row is chosen of each in turn.
        let gives_one = |literal: &Literal| matches!(literal, Literal::Compare(..) | Literal::Record(_));
        let checks = &attempt.checks[..outcome.passed];
        for checks in checks.chunk_by(|_, next| next.binds.is_empty() || gives_one(&next.literals[0])) {
            let wanted: Vec<VariableId> = checks.iter().flat_map(|check| check.binds.clone()).collect();
            if !wanted.is_empty() {
                self.bind(attempt, outcome.passed, &wanted, &mut outcome.values)?;
            }
        }
        Ok(outcome)
    }

    /// Gives some more variables their values in a binding that passes some checks, and says whether there is one.
    fn bind(
        &self,
        attempt: &Attempt,
        passed: usize,
        wanted: &[VariableId],
        values: &mut [Option<Word>],
    ) -> Result<bool, Error> {
        let Self { execution, views } = *self;
        let known = values.iter().enumerate().filter_map(|(variable, value)| Some((variable, (*value)?)));
        let (known, words): (Vec<VariableId>, Vec<Word>) = known.unzip();
        let goal = Table::from(one_row(execution.workspace, &words)?);
        let job = attempt.probe(&views.catalog.model, passed, &known, wanted);
        let tables = |slot: Slot| if slot.1 == Role::Goal { Some(goal.clone()) } else { views.slot(slot) };
        let results = JobResults::of(execution, &job, |results| {
            Dataflow::over(execution, views, &job, &tables)?.advance(execution, results).map(drop)
        })?;
        let Some(row) = first_rows(execution.workspace, &results[&(attempt.rule.head, Role::Goal)], 1)?.pop() else {
            return Ok(false);
        };
        wanted.iter().zip(row).for_each(|(&variable, word)| values[variable] = Some(word));
        Ok(true)
    }
}

pub(crate) fn known_columns(pattern: &[Option<Word>]) -> Vec<bool> {
    pattern.iter().map(Option::is_some).collect()
}

fn values_of(attempt: &Attempt, pattern: &[Option<Word>]) -> Vec<Option<Word>> {
    let mut values = vec![None; attempt.rule.variables.len()];
    attempt.head.iter().zip(pattern).for_each(|(&variable, &value)| values[variable] = value);
    values
}

/// A table of one row. A row with no columns is stored as one word.
pub(super) fn one_row(workspace: &Workspace, row: &[Word]) -> Result<Frozen, Error> {
    Ok(Frozen::of_rows(workspace, row.len().max(1), if row.is_empty() { &[0] } else { row })?)
}

pub(super) fn first_rows(workspace: &Workspace, table: &Frozen, count: usize) -> Result<Vec<Vec<Word>>, Error> {
    let mut rows = Vec::new();
    table.scan(workspace, |batch| {
        let row = |at: usize| batch.columns[..table.arity()].iter().map(|column| column[at]).collect();
        rows.extend((0..batch.len.min(count - rows.len())).map(row));
        Ok(())
    })?;
    Ok(rows)
}
