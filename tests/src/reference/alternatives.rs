//! Bodies in disjunctive normal form, and what their text says about aggregates.

use std::collections::BTreeSet;

use draupnir_datalog::ast::{Atom, Callee, Formula, Term, TermKind};

/// An atom, a constraint or a truth value.
#[derive(Clone, Copy)]
pub struct Leaf<'a> {
    pub formula: &'a Formula,
    pub negated: bool,
}

/// The conjunctions of which one must hold for `formula` to be true, or to be false if it is `negated`.
pub fn alternatives(formula: &Formula, negated: bool) -> Vec<Vec<Leaf<'_>>> {
    match (formula, negated) {
        (Formula::Not(inner), _) => alternatives(inner, !negated),
        (Formula::Any(parts), false) | (Formula::All(parts), true) => {
            parts.iter().flat_map(|part| alternatives(part, negated)).collect()
        }
        (Formula::All(parts), false) | (Formula::Any(parts), true) => {
            parts.iter().fold(vec![Vec::new()], |fronts, part| {
                let backs = alternatives(part, negated);
                fronts.iter().flat_map(|front| backs.iter().map(|back| [&front[..], back].concat())).collect()
            })
        }
        _ => vec![vec![Leaf { formula, negated }]],
    }
}

/// The terms that stand directly in a conjunction.
pub fn terms_of<'a>(leaves: &[Leaf<'a>]) -> Vec<&'a Term> {
    let mut terms = Vec::new();
    leaves.iter().for_each(|leaf| leaf.formula.for_each_term(&mut |term| terms.push(term)));
    terms
}

/// The terms and all their parts, but nothing from inside an aggregate.
fn parts<'a>(terms: impl IntoIterator<Item = &'a Term>) -> Vec<&'a Term> {
    let (mut waiting, mut found): (Vec<_>, _) = (terms.into_iter().collect(), Vec::new());
    while let Some(term) = waiting.pop() {
        found.push(term);
        if !matches!(term.kind, TermKind::Aggregate(_)) {
            term.kind.for_each_part(&mut |part| waiting.push(part));
        }
    }
    found
}

/// Each occurrence of a variable outside of aggregates.
pub fn names<'a>(terms: impl IntoIterator<Item = &'a Term>) -> Vec<&'a str> {
    let named = parts(terms).into_iter().filter_map(|term| match &term.kind {
        TermKind::Variable(name) => Some(name.as_str()),
        _ => None,
    });
    named.collect()
}

/// Whether an aggregate folds one item for each tuple of its atom, and not for each binding of its named variables.
pub fn is_simple<'a>(results: impl IntoIterator<Item = &'a Term>, leaves: &[Leaf<'a>]) -> bool {
    let generates = |term: &&Term| matches!(term.kind, TermKind::Aggregate(_) | TermKind::Call(Callee::Range, _));
    if parts(terms_of(leaves).into_iter().chain(results)).iter().any(generates) {
        return false;
    }
    let mut atoms = leaves.iter().filter_map(|leaf| match leaf.formula {
        Formula::Atom(atom) if !leaf.negated => Some(atom),
        _ => None,
    });
    let Some(first) = atoms.next() else { return true };
    let occurrences = names(&first.arguments);
    atoms.all(|other| same_atom(first, other)) && BTreeSet::from_iter(&occurrences).len() == occurrences.len()
}

/// A conjunction in which positive atoms that are written alike come once.
pub fn without_repeats<'a>(leaves: &[Leaf<'a>]) -> Vec<Leaf<'a>> {
    let repeats = |one: &Leaf, other: &Leaf| match (one.formula, other.formula) {
        (Formula::Atom(this), Formula::Atom(that)) => !one.negated && !other.negated && same_atom(this, that),
        _ => false,
    };
    (0..leaves.len())
        .filter(|&at| !leaves[..at].iter().any(|it| repeats(it, &leaves[at])))
        .map(|at| leaves[at])
        .collect()
}

/// Whether two atoms with no aggregate in them are written alike.
fn same_atom(left: &Atom, right: &Atom) -> bool {
    left.relation.text == right.relation.text && same_terms(&left.arguments, &right.arguments)
}

fn same_terms(left: &[Term], right: &[Term]) -> bool {
    left.len() == right.len() && left.iter().zip(right).all(|(left, right)| same_term(left, right))
}

fn same_term(left: &Term, right: &Term) -> bool {
    match (&left.kind, &right.kind) {
        (TermKind::Call(this, these), TermKind::Call(that, those)) => this == that && same_terms(these, those),
        (TermKind::Record(these), TermKind::Record(those)) => same_terms(these, those),
        (TermKind::Branch(this, these), TermKind::Branch(that, those))
        | (TermKind::User(this, these), TermKind::User(that, those)) => {
            this.text == that.text && same_terms(these, those)
        }
        (TermKind::Cast(this, to), TermKind::Cast(that, into)) => to.text == into.text && same_term(this, that),
        // What remains holds no span, so its printed form is its content.
        (left, right) => format!("{left:?}") == format!("{right:?}"),
    }
}
