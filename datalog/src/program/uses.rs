//! What the rules of a checked program read and call.

use super::{Atom, Expr, Functor, Literal, Program, Relation, RelationId, Rule};

impl Program {
    /// For each relation, whether an output depends on it.
    pub fn needed_relations(&self) -> Vec<bool> {
        let mut reads: Vec<Vec<RelationId>> =
            self.relations.iter().map(|it| Vec::from_iter(it.traits.delta_of)).collect();
        for rule in self.rules.iter().chain(&self.subsumptions) {
            rule.body
                .iter()
                .for_each(|literal| literal.for_each_atom(&mut |atom| reads[rule.head].push(atom.relation)));
        }
        let mut needed: Vec<bool> = self.relations.iter().map(Relation::is_output).collect();
        let mut waiting: Vec<RelationId> = (0..needed.len()).filter(|&relation| needed[relation]).collect();
        while let Some(relation) = waiting.pop() {
            waiting.extend(reads[relation].iter().filter(|&&read| !std::mem::replace(&mut needed[read], true)));
        }
        needed
    }
}

impl Relation {
    /// Whether it is written or counted.
    pub fn is_output(&self) -> bool {
        self.print_size || !self.outputs.is_empty()
    }
}

impl Rule {
    /// Whether one of its terms calls a functor.
    pub fn calls(&self, functor: Functor) -> bool {
        self.terms.iter().any(|term| term.calls(functor)) || self.body.iter().any(|literal| literal.calls(functor))
    }
}

impl Literal {
    /// Visits each atom, negated or not, inside aggregates too.
    pub fn for_each_atom<'a>(&'a self, visit: &mut impl FnMut(&'a Atom)) {
        match self {
            Literal::Atom(atom) | Literal::Negated(atom) => visit(atom),
            Literal::Aggregate(aggregate) => aggregate.body.iter().for_each(|literal| literal.for_each_atom(visit)),
            Literal::Compare(..) | Literal::Range(_) | Literal::Record(_) => {}
        }
    }

    fn calls(&self, functor: Functor) -> bool {
        match self {
            Literal::Atom(_) | Literal::Negated(_) | Literal::Record(_) => false,
            Literal::Compare(_, left, right) => left.calls(functor) || right.calls(functor),
            Literal::Range(range) => {
                [&range.from, &range.to].into_iter().chain(&range.step).any(|it| it.calls(functor))
            }
            Literal::Aggregate(aggregate) => {
                let mut terms = aggregate.user.iter().map(|user| &user.initial).chain([&aggregate.target]);
                terms.any(|term| term.calls(functor)) || aggregate.body.iter().any(|literal| literal.calls(functor))
            }
        }
    }
}

impl Expr {
    fn calls(&self, functor: Functor) -> bool {
        matches!(self, Expr::Call(call) if call.functor == functor || call.arguments.iter().any(|it| it.calls(functor)))
    }
}
