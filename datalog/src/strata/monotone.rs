//! Whether a recursion through `min` or `max` in a head finds the true extremes.
//!
//! What was derived from a row stays when a better one replaces it. That is harmless only if the better row derives
//! something at least as good, so each use of a value that may still improve must keep its order.

use draupnir_ir::Test;
use foldhash::{HashMap, HashSet};

use crate::ast::{Callee, Fold, Formula, Functor, Term, TermKind};

/// One head of a rule in the recursion.
pub(super) struct RecursiveRule<'t> {
    pub relation: &'t str,
    /// The operand of a head aggregate stands in its place.
    pub terms: Vec<&'t Term>,
    pub body: Vec<&'t Formula>,
}

/// For each relation that has one, the column whose values may still improve.
pub(super) type FoldedColumns<'t> = HashMap<&'t str, usize>;

/// Whether the steps keep the order of the values in `columns`, and of all that are computed from them.
pub(super) fn is_monotone<'t>(steps: &[RecursiveRule<'t>], mut columns: FoldedColumns<'t>, function: Fold) -> bool {
    loop {
        let known = columns.len();
        for step in steps {
            let Some(open) = Improvable::of(step, &columns, function) else { return false };
            for (column, term) in step.terms.iter().enumerate().filter(|(_, term)| open.is_in(term)) {
                if !open.grows(term) || *columns.entry(step.relation).or_insert(column) != column {
                    return false;
                }
            }
        }
        if columns.len() == known {
            return true;
        }
    }
}

/// The variables of a step whose values may still improve.
struct Improvable<'t>(HashSet<&'t str>);

impl<'t> Improvable<'t> {
    /// None if the body could reject a value that is better than one that it accepts.
    fn of(step: &RecursiveRule<'t>, columns: &FoldedColumns, function: Fold) -> Option<Self> {
        let mut open = Improvable(HashSet::default());
        let mut fixed = HashSet::default();
        let mut tests = Vec::new();
        for &literal in &step.body {
            let Formula::Atom(atom) = literal else {
                tests.push((!literal.reads(&|name| columns.contains_key(name))).then_some(literal)?);
                continue;
            };
            for (column, term) in atom.arguments.iter().enumerate() {
                if columns.get(&*atom.relation.text) != Some(&column) {
                    fixed.extend(term.variables());
                } else if !matches!(term.kind, TermKind::Wildcard) && !open.0.insert(term.variable()?) {
                    return None;
                }
            }
        }
        while let Some((index, name)) = tests.iter().enumerate().find_map(|(at, it)| Some((at, open.defined_by(it)?))) {
            open.0.insert(name);
            tests.swap_remove(index);
        }
        (open.0.is_disjoint(&fixed) && tests.iter().all(|test| open.passes_if_better(test, function))).then_some(open)
    }

    /// The `z` of `z = term`, if the term grows with an open variable.
    fn defined_by(&self, literal: &'t Formula) -> Option<&'t str> {
        let Formula::Constraint(constraint) = literal else { return None };
        let defines = |(side, other): &(&Term, &Term)| !self.is_in(side) && self.is_in(other) && self.grows(other);
        constraint.sides().into_iter().find(defines).filter(|_| constraint.test == Test::Equal)?.0.variable()
    }

    fn passes_if_better(&self, literal: &Formula, function: Fold) -> bool {
        let (low, high) = match literal {
            Formula::Constraint(it) if matches!(it.test, Test::Less | Test::LessOrEqual) => (&it.left, &it.right),
            Formula::Constraint(it) if matches!(it.test, Test::Greater | Test::GreaterOrEqual) => (&it.right, &it.left),
            _ => return literal.variables().iter().all(|name| !self.0.contains(name)),
        };
        let (value, bound) = if function == Fold::Min { (low, high) } else { (high, low) };
        self.grows(value) && !self.is_in(bound)
    }

    fn is_in(&self, term: &Term) -> bool {
        term.variables().iter().any(|name| self.0.contains(name))
    }

    /// Whether a term never falls when an open variable rises.
    fn grows(&self, term: &Term) -> bool {
        let is_positive = |term: &Term| match term.kind {
            TermKind::Integer(value) => value > 0,
            TermKind::Unsigned(value) => value > 0,
            TermKind::Float(value) => value > 0.0,
            _ => false,
        };
        let TermKind::Call(Callee::Functor(functor), arguments) = &term.kind else {
            return term.variable().is_some() || !self.is_in(term);
        };
        match (functor, &arguments[..]) {
            (Functor::Add | Functor::Min | Functor::Max, _) => arguments.iter().all(|it| self.grows(it)),
            (Functor::Subtract, [left, right]) => self.grows(left) && !self.is_in(right),
            (Functor::Multiply | Functor::Divide, [left, right]) if is_positive(right) => self.grows(left),
            (Functor::Multiply, [left, right]) if is_positive(left) => self.grows(right),
            _ => !self.is_in(term),
        }
    }
}
