//! Decides whether an operation that failed is an error, whatever the join order was.
//!
//! It is one only for a binding that passes every literal that does not depend on it. So a compute operator merely
//! drops such a row and says so. Only then do the queries here run, which look for a binding that makes it an error.

use draupnir_cursors::Merge;
use draupnir_datalog::program::{Expr, VariableId};

use crate::Query;
use crate::query::{Condition, ground, variables_of};

/// Up to this many operations in a rule, every set of them is tried as the one that fails. Past it each is tried
/// alone, and those written after it are left out, which can only find more errors.
const MOST_FOR_ALL_SETS: usize = 6;

/// A query each of whose rows is an error.
#[derive(Clone, Debug)]
pub struct Suspect {
    /// Its rows must go to a sink of the caller's, not to its target.
    pub query: Query,
    /// A term that fails.
    pub term: Expr,
    /// The variables of that term, which are the columns of the rows.
    pub variables: Vec<VariableId>,
}

impl Query {
    /// The queries to run after an operation of this one failed.
    pub fn suspects(&self) -> Vec<Suspect> {
        let can_fail = |&index: &usize| self.reports_failures && self.conditions[index].fallible().is_some();
        let fallible: Vec<usize> = (0..self.conditions.len()).filter(can_fail).collect();
        if fallible.len() > MOST_FOR_ALL_SETS {
            return (0..fallible.len()).filter_map(|at| self.suspect(&fallible[at..=at], &fallible[at..])).collect();
        }
        let suspect = |set: usize| {
            let members = fallible.iter().enumerate().filter(|(bit, _)| set >> bit & 1 == 1);
            let failing: Vec<usize> = members.map(|(_, &index)| index).collect();
            self.suspect(&failing, &failing)
        };
        (1..1 << fallible.len()).filter_map(suspect).collect()
    }

    fn suspect(&self, failing: &[usize], left_out: &[usize]) -> Option<Suspect> {
        let terms = || failing.iter().filter_map(|&index| self.conditions[index].fallible());
        let others = self.conditions.iter().enumerate().filter(|(index, _)| !left_out.contains(index));
        let fails = terms().cloned().map(Condition::Fails);
        let mut conditions: Vec<Condition> = fails.chain(others.map(|(_, other)| other.clone())).collect();
        // A generated variable has no value without its generator, whatever it is equated with.
        loop {
            let (_, ready) = ground(&self.atoms, &conditions, self.variables.len());
            let stuck = conditions.iter().zip(&ready).filter(|(_, ready)| !**ready);
            let lost: Vec<VariableId> = stuck.flat_map(|(condition, _)| condition.generated()).collect();
            let (before, mut ready) = (conditions.len(), ready.into_iter());
            conditions.retain(|condition| {
                ready.next() == Some(true) && !condition.inputs().iter().any(|input| lost.contains(input))
            });
            if conditions.len() == before {
                break;
            }
        }
        if conditions.iter().filter(|condition| matches!(condition, Condition::Fails(_))).count() < failing.len() {
            return None;
        }
        let term = terms().next()?.clone();
        let mut variables = variables_of([&term]);
        variables.sort_unstable();
        variables.dedup();
        let output = variables.iter().copied().map(Expr::Variable).collect();
        let mut query = Query { conditions, output, merge: Merge::Distinct, reports_failures: false, ..self.clone() };
        query.drop_lone_variables();
        Some(Suspect { query, term, variables })
    }
}
