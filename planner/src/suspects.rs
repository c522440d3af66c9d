//! Decides whether an operation that failed is an error, whatever the join order was.
//!
//! It is one only for a binding that passes every literal that does not depend on it. So a compute operator merely
//! drops such a row and says so. Only then do the queries here run, which look for a binding that makes it an error.
//!
//! Nearly all arithmetic may overflow, so those operations are suspected only once they have been seen to.

use std::collections::HashSet;

use draupnir_cursors::Merge;
use draupnir_ir::{Comparison, Expr, Functor, Span, VariableId};

use crate::Query;
use crate::inspect::variables_of;
use crate::query::{Condition, drop_stranded, ground};
use crate::rules::{apply, as_terms};
use crate::sets::sorted_set;

/// Up to this many operations in a rule, every set of them is tried as the one that fails. Past it each is tried
/// alone, and those written after it are left out, which can only find more errors.
const MOST_FOR_ALL_SETS: usize = 6;

/// A query for the bindings in which some operations fail.
#[derive(Clone, Debug)]
pub struct Suspect {
    /// What to run.
    pub query: Query,
    /// With one, each row is an error, and must go to a sink of the caller's. Without one, it follows a query that does
    /// not report its failures, and adds to its target the rows that that has dropped. The query that repeats the
    /// operation needs them to tell whether it is an error.
    pub blame: Option<Blame>,
}

/// What the rows of a suspect show.
#[derive(Clone, Debug)]
pub struct Blame {
    /// A term that fails.
    pub term: Expr,
    /// The variables of that term, which are the columns of the rows.
    pub variables: Vec<VariableId>,
}

impl Query {
    /// The queries to run after an operation of this one failed. `failed` has the places of all that have. Each is
    /// about as large as this one, so they are made one by one.
    pub fn suspects(&self, failed: &HashSet<Span>) -> impl Iterator<Item = Suspect> + use<'_> {
        let terms = self.conditions.iter().map(|condition| self.failing_term(condition, failed));
        let fallible: Vec<(usize, Expr)> = terms.enumerate().filter_map(|(at, term)| Some((at, term?))).collect();
        let is_each_alone = fallible.len() > MOST_FOR_ALL_SETS;
        let cases = if is_each_alone { 0..fallible.len() } else { 1..1 << fallible.len() };
        cases.filter_map(move |case| {
            if is_each_alone {
                return self.suspect(&fallible[case..=case], &fallible[case..]);
            }
            let members = fallible.iter().enumerate().filter(|(bit, _)| case >> bit & 1 == 1);
            let failing: Vec<_> = members.map(|(_, member)| member.clone()).collect();
            self.suspect(&failing, &failing)
        })
    }

    /// A term that fails just where a condition does, if that can be an error.
    fn failing_term(&self, condition: &Condition, failed: &HashSet<Span>) -> Option<Expr> {
        if let Some(term) = condition.fallible() {
            return Some(term.clone());
        }
        // What does not fit equals no value of a column, so the equation is simply false.
        if let Condition::Compare(Comparison::Same, Expr::Variable(known), term) = condition
            && term.is_one_operation()
            && self.atoms.iter().any(|atom| atom.has(*known) && !atom.inputs.contains(known))
        {
            return None;
        }
        let has_overflowed = |term: &&Expr| {
            let mut found = false;
            term.for_each_call(&mut |call| found |= call.may_overflow() && failed.contains(&call.span));
            found
        };
        let either =
            |one: Expr, other| apply(Functor::Max, one.kind(&self.variables), vec![one, other], Span::default());
        condition.terms().into_iter().filter(has_overflowed).cloned().reduce(either)
    }

    /// The query for the bindings in which some conditions, each given by its place, fail by their terms, and in which
    /// all that does not depend on a condition that is `left_out` passes.
    fn suspect(&self, failing: &[(usize, Expr)], left_out: &[(usize, Expr)]) -> Option<Suspect> {
        let mut atoms = self.atoms.clone();
        let others = self.conditions.iter().enumerate().filter(|(index, _)| left_out.iter().all(|it| it.0 != *index));
        let fails = failing.iter().map(|(_, term)| Condition::Fails(term.clone()));
        let mut conditions: Vec<Condition> = fails.chain(others.map(|(_, other)| other.clone())).collect();
        // A generated variable has no value without its generator, whatever it is equated with.
        loop {
            drop_stranded(&mut atoms, &conditions, self.variables.len());
            let (_, ready) = ground(&atoms, &conditions, self.variables.len());
            let stuck = conditions.iter().zip(&ready).filter(|(_, ready)| !**ready);
            let left_out = left_out.iter().map(|&(index, _)| &self.conditions[index]);
            let lost: Vec<VariableId> = stuck.map(|it| it.0).chain(left_out).flat_map(Condition::generated).collect();
            let before = conditions.len();
            let mut ready = ready.into_iter();
            conditions.retain(|condition| {
                ready.next() == Some(true) && !condition.inputs().iter().any(|input| lost.contains(input))
            });
            if conditions.len() == before {
                break;
            }
        }
        let failures = |all: &[Condition]| all.iter().filter(|it| matches!(it, Condition::Fails(_))).count();
        if failures(&conditions) != failures(&self.conditions) + failing.len() {
            return None;
        }
        let mut query = Query { atoms, conditions, reports_failures: false, ..self.clone() };
        if !self.reports_failures {
            let (bound, _) = ground(&query.atoms, &query.conditions, self.variables.len());
            let has_output = variables_of(&self.output).into_iter().all(|variable| bound[variable]);
            return has_output.then_some(Suspect { query, blame: None });
        }
        let term = failing[0].1.clone();
        let variables = sorted_set(variables_of([&term]));
        query = Query { output: as_terms(&variables), merge: Merge::Distinct, ..query };
        query.drop_lone_variables();
        Some(Suspect { query, blame: Some(Blame { term, variables }) })
    }
}
