//! How a query tells the live rows of a relation that loses tuples.
//!
//! A rule [reads](super::expand::View::Live) such a relation as its rows that are not among the dead. That test is often
//! needless, or has a cheaper form.

use draupnir_cursors::{Merge, Version, Word};
use draupnir_ir::{Comparison, Expr};

use super::task::{Body, TaskBuilder};
use crate::{Atom, Condition, Finish, FlowId};

/// What is known of a flow of dead rows.
#[derive(Clone)]
pub(super) struct Liveness {
    /// The rows that the relation ever had. No row of their delta is dead, since a barrier deletes only older ones.
    pub rows: FlowId,
    /// If there is one, the dead rows are never stored. They are those that are worse than it.
    pub threshold: Option<Threshold>,
}

/// A `min` or a `max` of one column of a relation, for each key.
#[derive(Clone)]
pub(super) struct Threshold {
    /// It has the columns of the key, and then that value.
    pub flow: FlowId,
    /// The ascending columns of the relation that are the key.
    pub key: Vec<usize>,
    pub column: usize,
}

impl Threshold {
    /// The conditions that a row, with a term for each column, is no worse than the value of its key if that has one.
    pub fn admits(&self, task: &mut TaskBuilder, row: &Atom) -> [Condition; 2] {
        let term = |column: usize| row.terms[column].1.clone();
        let value = term(self.column);
        let result = task.fresh(value.kind(&task.variables));
        let (less, greater, worst) = match task.builder.graph.flows[self.flow].merge {
            Some(Merge::Min) => (value, Expr::Variable(result), Word::MAX),
            _ => (Expr::Variable(result), value, Word::MIN),
        };
        let terms = self.key.iter().map(|&column| term(column)).enumerate().collect();
        let atom = Atom { terms, ..Atom::over(self.flow, &[]) };
        [
            Condition::Lookup { atom, result, finish: Finish::Or(worst) },
            Condition::Compare(Comparison::LessOrEqual, less, greater),
        ]
    }
}

/// Drops or replaces the conditions that a row is not dead.
pub(super) fn test_liveness(task: &mut TaskBuilder, body: &mut Body) {
    for condition in std::mem::take(&mut body.conditions) {
        if let Condition::Member { atom: row, negated: true } = &condition
            && let Some(Liveness { rows, threshold }) = task.builder.liveness.get(&row.flow).cloned()
        {
            if body.atoms.iter().any(|atom| (atom.flow, atom.version, &atom.terms) == (rows, Version::New, &row.terms))
            {
                continue;
            }
            if let Some(threshold) = threshold {
                body.conditions.extend(threshold.admits(task, row));
                continue;
            }
        }
        body.conditions.push(condition);
    }
}
