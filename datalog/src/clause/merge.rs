//! Drops the literals of a conjunction that repeat an earlier one, blanks and parentheses aside.
//!
//! This is more than tidiness: what an aggregate folds depends on how many atoms its body has.

use std::hash::{Hash, Hasher};
use std::mem::discriminant;

use foldhash::{HashSet, HashSetExt};

use super::split::{Conjunct, terms};
use crate::ast::{Atom, Formula, Streaming, Term, TermKind};

/// Up to this many literals, a look at each pair is cheaper than spelling each out, which allocates.
const PAIRWISE: usize = 16;

pub(super) fn without_repeats<'a>(conjuncts: &[Conjunct<'a>]) -> Vec<Conjunct<'a>> {
    let may_repeat = |(at, one): (usize, &Conjunct)| conjuncts[..at].iter().any(|other| are_alike(*one, *other));
    if conjuncts.len() <= PAIRWISE && !conjuncts.iter().enumerate().any(may_repeat) {
        return conjuncts.to_vec();
    }
    let mut seen = HashSet::with_capacity(conjuncts.len());
    conjuncts.iter().copied().filter(|&conjunct| seen.insert(Spelling::of(conjunct))).collect()
}

/// A quick test that two equal conjuncts pass, and most others fail.
fn are_alike(one: Conjunct, other: Conjunct) -> bool {
    let is_same_kind = match (one, other) {
        (Conjunct::Atom { atom: one, .. }, Conjunct::Atom { atom: other, .. }) => {
            one.relation.text == other.relation.text
        }
        _ => discriminant(&one) == discriminant(&other),
    };
    is_same_kind && terms([&one]).map(Term::variable).eq(terms([&other]).map(Term::variable))
}

/// Whether a conjunct is a positive atom like this one.
pub(super) fn repeats(conjunct: Conjunct, atom: &Atom) -> bool {
    Spelling::of(conjunct) == Spelling::of(Conjunct::Atom { atom, negated: false })
}

/// The nodes of a syntax tree in preorder, without their spans. Only equal trees have equal bytes.
#[derive(PartialEq, Eq, Hash)]
struct Spelling(Vec<u8>);

/// A spelling keeps every byte that [`Hash`] feeds it, and the bytes of one value are never a prefix of another's.
impl Hasher for Spelling {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("spellings are compared whole")
    }
}

impl Spelling {
    fn of(conjunct: Conjunct) -> Self {
        // This is room for an atom of a few variables, as most literals are.
        let mut spelling = Spelling(Vec::with_capacity(128));
        discriminant(&conjunct).hash(&mut spelling);
        match conjunct {
            Conjunct::Atom { atom, negated } => (negated, &atom.relation.text).hash(&mut spelling),
            Conjunct::Constraint { constraint, negated } => (negated, constraint.test).hash(&mut spelling),
            Conjunct::False => {}
        }
        terms([&conjunct]).for_each(|term| spelling.term(term));
        spelling
    }

    /// Adds all of a formula but its terms, which are parts of its aggregate.
    fn formula(&mut self, formula: &Formula) {
        (discriminant(formula), formula.parts().len()).hash(self);
        match formula {
            Formula::Atom(atom) => (&atom.relation.text, atom.arguments.len()).hash(self),
            Formula::Constraint(constraint) => constraint.test.hash(self),
            Formula::Truth(truth) => truth.hash(self),
            _ => formula.parts().iter().for_each(|part| self.formula(part)),
        }
    }

    fn term(&mut self, term: &Term) {
        (b'(', discriminant(&term.kind)).hash(self);
        match &term.kind {
            TermKind::Nil | TermKind::Wildcard | TermKind::Record(_) => {}
            TermKind::Variable(name) => name.hash(self),
            TermKind::Branch(name, _) | TermKind::User(name, _) | TermKind::Cast(_, name) => name.text.hash(self),
            TermKind::Integer(value) => value.hash(self),
            TermKind::Unsigned(value) => value.hash(self),
            TermKind::Float(value) => value.to_bits().hash(self),
            TermKind::Symbol(bytes) => bytes.hash(self),
            TermKind::Call(callee, _) => callee.hash(self),
            TermKind::HeadAggregate(function, _) => function.hash(self),
            TermKind::Aggregate(it) => {
                let descending = |call: &Streaming| call.order.iter().map(|key| key.1).collect::<Vec<_>>();
                let call = it.streaming.as_ref().map(|call| (&call.name.text, descending(call)));
                (it.function, it.user.as_ref().map(|user| &user.0.text), call).hash(self);
                self.formula(&it.body);
            }
        }
        term.kind.for_each_part(&mut |part| self.term(part));
        self.write_u8(b')');
    }
}
