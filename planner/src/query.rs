//! Conjunctive queries over flows: what is left of a rule once its aggregates and deltas are explicit.

use std::sync::Arc;

use draupnir_cursors::{Merge, Version, Word, word};
use draupnir_ir::{Argument, Comparison, Constant, Expr, Kind, Range, Record, Variable, VariableId};
use serde::{Deserialize, Serialize};

use crate::inspect::{Bound, as_variable, is_bound, tally, variables_of};
use crate::{FlowId, FoldedRange};

/// For each binding of its atoms that passes its conditions, one row for a flow.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Query {
    /// The flow that takes the rows.
    pub target: FlowId,
    /// The variables that its terms name.
    pub variables: Arc<[Variable]>,
    pub(crate) atoms: Vec<Atom>,
    pub(crate) conditions: Vec<Condition>,
    /// Variables and constants, in the order in which the target stores its columns.
    pub(crate) output: Vec<Expr>,
    /// How the target coalesces. A sum needs each binding exactly once.
    pub(crate) merge: Merge,
    /// Whether an operation that fails here can be an error. It cannot where a later query repeats it, and the bindings
    /// for which it fails are then [kept](Self::suspects).
    pub(crate) reports_failures: bool,
}

/// Some columns of a flow, matched to variables and constants.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Atom {
    pub flow: FlowId,
    pub version: Version,
    /// By ascending column. No variable comes twice in an atom that binds.
    pub terms: Vec<(usize, Expr)>,
    /// A column that is not read, but must be held: the delta of a projection lacks keys that only gained values.
    pub also_holds: Option<usize>,
    /// The variables for whose values its flow was filled. It says nothing of a binding in which one has no value.
    pub inputs: Vec<VariableId>,
}

/// Something that is decided or computed once its inputs are bound.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) enum Condition {
    /// A test. `Same` also defines a side that is a variable.
    Compare(Comparison, Expr, Expr),
    /// Some row matches, or none does.
    Member {
        atom: Atom,
        negated: bool,
    },
    /// The value of an aggregate. The atom is the key of its group.
    Lookup {
        atom: Atom,
        result: VariableId,
        finish: Finish,
    },
    Range(Range),
    /// Takes a record apart, or else makes it.
    Record(Record),
    Split(Split),
    /// Evaluating the term fails.
    Fails(Expr),
}

/// How the rows of a group become the value of an aggregate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Finish {
    /// The one column after the key, or this if there is no group.
    Or(Word),
    /// The buckets and totals after the key, summed and rounded once.
    FloatSum,
    /// That sum over the count, and no value if there is no group.
    Mean,
    /// The fold of a range of positions, from the summary that follows the key.
    Range(FoldedRange),
}

impl Finish {
    /// The variables that limit its range, the lower first.
    pub fn limits(self) -> impl Iterator<Item = VariableId> {
        let range = if let Self::Range(range) = self { Some(range) } else { None };
        range.into_iter().flat_map(|range| range.lower.into_iter().chain([range.upper])).map(|limit| limit.variable)
    }
}

/// Lifts a float to a few integer addends, each for a bucket, whose sums are exact in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Split {
    /// The float.
    pub value: VariableId,
    /// Takes the bucket of each addend.
    pub bucket: VariableId,
    /// Takes each addend.
    pub addend: VariableId,
    /// Whether one more addend counts the item.
    pub counted: bool,
}

impl Query {
    /// The flows that it reads, with repeats.
    pub fn reads(&self) -> impl Iterator<Item = FlowId> {
        self.all_atoms().map(|atom| atom.flow)
    }

    /// The flows that it joins. If one has no rows, neither has the query.
    pub fn joined(&self) -> impl Iterator<Item = (FlowId, Version)> {
        self.atoms.iter().map(|atom| (atom.flow, atom.version))
    }

    /// Whether its rows can have values that are in none of the flows that it reads.
    pub fn makes_values(&self) -> bool {
        let read = |variable| self.atoms.iter().any(|atom| atom.has(variable));
        !variables_of(&self.output).into_iter().all(read)
    }

    pub(crate) fn all_atoms(&self) -> impl Iterator<Item = &Atom> {
        self.atoms.iter().chain(self.conditions.iter().filter_map(Condition::atom))
    }

    /// Whether each binding must give exactly one row.
    pub fn is_exact(&self) -> bool {
        self.merge.is_exact()
    }

    /// Whether it sums floats, as addends in buckets.
    pub(crate) fn splits_floats(&self) -> bool {
        self.conditions.iter().any(|condition| matches!(condition, Condition::Split(_)))
    }

    /// Whether one of its terms may overflow, or its sums may. A count cannot.
    pub(crate) fn may_overflow(&self) -> bool {
        let sums = self.merge == (Merge::Sum { zero: zero_of(Kind::Number) }) && !self.splits_floats();
        let counts = self.output.last() == Some(&Expr::Constant(Constant::Number(1)));
        sums && !counts || self.conditions.iter().flat_map(Condition::terms).any(Expr::may_overflow)
    }

    /// Whether it has atoms that could be joined in another order.
    pub fn has_join(&self) -> bool {
        self.atoms.len() > 1
    }

    /// How often each variable occurs.
    pub(crate) fn occurrences(&self) -> Vec<usize> {
        let mut variables = variables_of(&self.output);
        self.atoms.iter().for_each(|atom| variables.extend(atom.variables()));
        self.conditions.iter().for_each(|condition| variables.extend(condition.variables()));
        tally(self.variables.len(), variables)
    }

    /// Turns the variables that only one atom names into wildcards, unless they keep items apart, and
    /// forgets those that only have a constant.
    pub(crate) fn drop_lone_variables(&mut self) {
        self.conditions.retain(
            |it| !matches!(it, Condition::Compare(Comparison::Same, left @ Expr::Variable(_), right) if left == right),
        );
        let counts = self.occurrences();
        self.conditions.retain(|condition| match condition {
            Condition::Compare(Comparison::Same, Expr::Variable(variable), Expr::Constant(_)) => counts[*variable] > 1,
            _ => true,
        });
        if !self.is_exact() {
            let matters = |(_, term): &(usize, Expr)| as_variable(term).is_none_or(|variable| counts[variable] > 1);
            self.atoms.iter_mut().for_each(|atom| atom.terms.retain(matters));
        }
    }
}

impl Atom {
    /// Matches the leading columns of a whole flow to variables.
    pub fn over(flow: FlowId, variables: &[VariableId]) -> Self {
        let terms = variables.iter().copied().map(Expr::Variable).enumerate().collect();
        Self { flow, version: Version::All, terms, also_holds: None, inputs: Vec::new() }
    }

    pub fn variables(&self) -> impl Iterator<Item = VariableId> {
        self.terms.iter().filter_map(|(_, term)| as_variable(term))
    }

    pub fn columns(&self) -> Vec<usize> {
        self.terms.iter().map(|&(column, _)| column).collect()
    }

    /// The columns whose values are known.
    pub fn key(&self, bound: Bound) -> Vec<usize> {
        self.terms.iter().filter(|(_, term)| is_bound(term, bound)).map(|&(column, _)| column).collect()
    }

    pub fn has(&self, variable: VariableId) -> bool {
        self.column_of(variable).is_some()
    }

    pub fn column_of(&self, variable: VariableId) -> Option<usize> {
        self.terms.iter().find(|(_, term)| as_variable(term) == Some(variable)).map(|&(column, _)| column)
    }
}

impl Condition {
    pub fn atom(&self) -> Option<&Atom> {
        match self {
            Self::Member { atom, .. } | Self::Lookup { atom, .. } => Some(atom),
            _ => None,
        }
    }

    /// The variables that it and nothing else may bind.
    pub fn generated(&self) -> Vec<VariableId> {
        match self {
            Self::Lookup { result, .. } => vec![*result],
            Self::Range(range) => vec![range.variable],
            Self::Split(split) => vec![split.bucket, split.addend],
            _ => Vec::new(),
        }
    }

    /// The other variables, with repeats.
    pub fn inputs(&self) -> Vec<VariableId> {
        match self {
            Self::Compare(_, left, right) => variables_of([left, right]),
            Self::Member { atom, .. } => atom.variables().collect(),
            Self::Lookup { atom, finish, .. } => atom.variables().chain(finish.limits()).collect(),
            Self::Range(range) => variables_of(&range.terms),
            Self::Record(record) => record_variables(record).collect(),
            Self::Split(split) => vec![split.value],
            Self::Fails(term) => variables_of([term]),
        }
    }

    pub fn variables(&self) -> Vec<VariableId> {
        [self.inputs(), self.generated()].concat()
    }

    /// The unbound variable that it defines from bound ones, and the term that does.
    pub fn definition(&self, bound: Bound) -> Option<(VariableId, &Expr)> {
        let Self::Compare(Comparison::Same, left, right) = self else { return None };
        [(left, right), (right, left)].into_iter().find_map(|(side, term)| {
            let variable = as_variable(side).filter(|&variable| !bound(variable))?;
            is_bound(term, bound).then_some((variable, term))
        })
    }

    /// The unbound variables among its inputs that it gives a value, if it can run.
    pub fn binds(&self, bound: Bound) -> Option<Vec<VariableId>> {
        let unbound = || self.inputs().into_iter().filter(|&variable| !bound(variable)).collect::<Vec<_>>();
        match self {
            Self::Record(record) if bound(record.variable) => Some(unbound()),
            Self::Record(record) => {
                Some(unbound()).filter(|unbound| unbound.len() == 1 && !record.fields.contains(&Argument::Wildcard))
            }
            _ if let Some((variable, _)) = self.definition(bound) => Some(vec![variable]),
            _ => Some(unbound()).filter(Vec::is_empty),
        }
    }

    /// The terms that it computes.
    pub fn terms(&self) -> Vec<&Expr> {
        match self {
            Self::Compare(_, left, right) => vec![left, right],
            Self::Range(range) => range.terms.iter().collect(),
            _ => Vec::new(),
        }
    }

    /// The term of it that can fail, overflows aside. Lowering leaves such terms only on the right of a `Same`, and as
    /// generators.
    pub fn fallible(&self) -> Option<&Expr> {
        match self {
            Self::Compare(_, _, right) if right.can_fail() => Some(right),
            Self::Range(range) => range.call().filter(|call| call.can_fail()),
            _ => None,
        }
    }
}

/// Which variables the atoms and conditions bind, and which conditions get their inputs.
pub(crate) fn ground(atoms: &[Atom], conditions: &[Condition], variables: usize) -> (Vec<bool>, Vec<bool>) {
    let mut bound = vec![false; variables];
    let mut ready = vec![false; conditions.len()];
    atoms.iter().flat_map(Atom::variables).for_each(|variable| bound[variable] = true);
    let mut progress = true;
    while std::mem::take(&mut progress) {
        for (condition, ready) in conditions.iter().zip(&mut ready).filter(|(_, ready)| !**ready) {
            if let Some(defined) = condition.binds(&|variable| bound[variable]) {
                defined.into_iter().chain(condition.generated()).for_each(|variable| bound[variable] = true);
                *ready = true;
                progress = true;
            }
        }
    }
    (bound, ready)
}

/// Drops the atoms that have an input which the rest does not bind.
pub(crate) fn drop_stranded(atoms: &mut Vec<Atom>, conditions: &[Condition], variables: usize) {
    let mut bound = vec![false; variables];
    loop {
        let fed: Vec<Atom> = atoms.iter().filter(|atom| atom.inputs.iter().all(|&it| bound[it])).cloned().collect();
        let now = ground(&fed, conditions, variables).0;
        if now == bound || fed.len() == atoms.len() {
            return *atoms = fed;
        }
        bound = now;
    }
}

/// The whole, and then the fields.
pub(crate) fn record_variables(record: &Record) -> impl Iterator<Item = VariableId> {
    [record.variable].into_iter().chain(record.fields.iter().filter_map(Argument::variable))
}

/// The word of an integer zero of a kind.
pub(crate) fn zero_of(kind: Kind) -> Word {
    if kind == Kind::Unsigned { 0 } else { word::from_number(0) }
}
