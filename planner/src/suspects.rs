//! Decides whether an operation that failed is an error, whatever the join order was.
//!
//! It is one only for a binding that passes every literal that does not depend on it. So a compute operator merely
//! drops such a row and says so. Only then do the queries here run, which look for a binding that makes it an error.

use draupnir_cursors::Merge;
use draupnir_datalog::program::{Expr, VariableId};

use crate::Query;
use crate::query::{Atom, Condition, drop_stranded, ground, variables_of};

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
    /// The queries to run after an operation of this one failed. Each is about as large as it is, so they are made one by one.
    pub fn suspects(&self) -> impl Iterator<Item = Suspect> {
        let suspect = |(term, atoms, conditions): Failing| {
            let mut variables = variables_of([&term]);
            variables.sort_unstable();
            variables.dedup();
            let output = variables.iter().copied().map(Expr::Variable).collect();
            let mut query =
                Query { atoms, conditions, output, merge: Merge::Distinct, reports_failures: false, ..self.clone() };
            query.drop_lone_variables();
            Suspect { query, term, variables }
        };
        let conditions = if self.reports_failures { &self.conditions[..] } else { &[] };
        ways_to_fail(&self.atoms, conditions, self.variables.len()).map(suspect)
    }
}

/// A term, and a body that holds where it fails and all that does not depend on a failure passes.
type Failing = (Expr, Vec<Atom>, Vec<Condition>);

/// Such a body for each set of the operations of a body.
pub(crate) fn ways_to_fail(
    atoms: &[Atom],
    conditions: &[Condition],
    variables: usize,
) -> impl Iterator<Item = Failing> {
    let fallible: Vec<usize> = (0..conditions.len()).filter(|&at| conditions[at].fallible().is_some()).collect();
    let is_each_alone = fallible.len() > MOST_FOR_ALL_SETS;
    let cases = if is_each_alone { 0..fallible.len() } else { 1..1 << fallible.len() };
    cases.filter_map(move |case| {
        if is_each_alone {
            return way_to_fail(atoms, conditions, variables, &fallible[case..=case], &fallible[case..]);
        }
        let members = fallible.iter().enumerate().filter(|(bit, _)| case >> bit & 1 == 1);
        let failing: Vec<usize> = members.map(|(_, &index)| index).collect();
        way_to_fail(atoms, conditions, variables, &failing, &failing)
    })
}

fn way_to_fail(
    atoms: &[Atom],
    all: &[Condition],
    variables: usize,
    failing: &[usize],
    left_out: &[usize],
) -> Option<Failing> {
    let mut atoms = atoms.to_vec();
    let terms = || failing.iter().filter_map(|&index| all[index].fallible());
    let others = all.iter().enumerate().filter(|(index, _)| !left_out.contains(index));
    let fails = terms().cloned().map(Condition::Fails);
    let mut conditions: Vec<Condition> = fails.chain(others.map(|(_, other)| other.clone())).collect();
    // A generated variable has no value without its generator, whatever it is equated with.
    loop {
        drop_stranded(&mut atoms, &conditions, variables);
        let (_, ready) = ground(&atoms, &conditions, variables);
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
    Some((terms().next()?.clone(), atoms, conditions))
}
