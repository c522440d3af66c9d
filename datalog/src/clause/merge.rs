//! Drops the literals of a conjunction that repeat an earlier one, blanks and parentheses aside.
//!
//! This is more than tidiness: what an aggregate folds depends on how many atoms its body has.

use std::collections::HashSet;

use draupnir_ir::Test;

use super::split::Conjunct;
use crate::ast::{Atom, Callee, Constraint, Fold, Formula, Term, TermKind};

/// A node of the syntax tree, without its span or its parts. In preorder these spell one tree only.
#[derive(PartialEq, Eq, Hash)]
enum Piece<'a> {
    Atom(&'a str, usize),
    Constraint(Test),
    Truth(bool),
    Not,
    All(usize),
    Any(usize),
    Variable(&'a str),
    Wildcard,
    Integer(i128),
    Unsigned(u64),
    Float(u64),
    Symbol(&'a [u8]),
    Call(Callee, usize),
    Cast(&'a str),
    Nil,
    Record(usize),
    Branch(&'a str, usize),
    User(&'a str, usize),
    Aggregate(Fold, Option<&'a str>),
    /// The function, its number of arguments, and for each key whether it descends.
    Streaming(&'a str, usize, Vec<bool>),
    HeadAggregate(Fold),
}

pub(super) fn without_repeats<'a>(conjuncts: &[Conjunct<'a>]) -> Vec<Conjunct<'a>> {
    if conjuncts.len() < 2 {
        return conjuncts.to_vec();
    }
    let mut seen = HashSet::with_capacity(conjuncts.len());
    conjuncts.iter().copied().filter(|&conjunct| seen.insert(Spelling::of(conjunct))).collect()
}

/// Whether a conjunct is a positive atom like this one.
pub(super) fn repeats(conjunct: Conjunct, atom: &Atom) -> bool {
    Spelling::of(conjunct) == Spelling::of(Conjunct::Atom { atom, negated: false })
}

#[derive(PartialEq, Eq, Hash)]
struct Spelling<'a>(Vec<Piece<'a>>);

impl<'a> Spelling<'a> {
    fn of(conjunct: Conjunct<'a>) -> Self {
        let mut spelling = Spelling(Vec::new());
        if let Conjunct::Atom { negated: true, .. } | Conjunct::Constraint { negated: true, .. } = conjunct {
            spelling.0.push(Piece::Not);
        }
        match conjunct {
            Conjunct::Atom { atom, .. } => spelling.atom(atom),
            Conjunct::Constraint { constraint, .. } => spelling.constraint(constraint),
            Conjunct::False => spelling.0.push(Piece::Truth(false)),
        }
        spelling
    }

    fn atom(&mut self, atom: &'a Atom) {
        self.0.push(Piece::Atom(&atom.relation.text, atom.arguments.len()));
        atom.arguments.iter().for_each(|argument| self.term(argument));
    }

    fn constraint(&mut self, constraint: &'a Constraint) {
        self.0.push(Piece::Constraint(constraint.test));
        self.term(&constraint.left);
        self.term(&constraint.right);
    }

    fn formula(&mut self, formula: &'a Formula) {
        let (piece, parts) = match formula {
            Formula::Atom(atom) => return self.atom(atom),
            Formula::Constraint(constraint) => return self.constraint(constraint),
            Formula::Truth(truth) => (Piece::Truth(*truth), &[][..]),
            Formula::Not(inner) => (Piece::Not, std::slice::from_ref(&**inner)),
            Formula::All(parts) => (Piece::All(parts.len()), &parts[..]),
            Formula::Any(parts) => (Piece::Any(parts.len()), &parts[..]),
        };
        self.0.push(piece);
        parts.iter().for_each(|part| self.formula(part));
    }

    fn term(&mut self, term: &'a Term) {
        self.0.push(match &term.kind {
            TermKind::Variable(name) => Piece::Variable(name),
            TermKind::Nil => Piece::Nil,
            TermKind::Record(fields) => Piece::Record(fields.len()),
            TermKind::Branch(name, fields) => Piece::Branch(&name.text, fields.len()),
            TermKind::User(name, arguments) => Piece::User(&name.text, arguments.len()),
            TermKind::Wildcard => Piece::Wildcard,
            TermKind::Integer(value) => Piece::Integer(*value),
            TermKind::Unsigned(value) => Piece::Unsigned(*value),
            TermKind::Float(value) => Piece::Float(value.to_bits()),
            TermKind::Symbol(bytes) => Piece::Symbol(bytes),
            TermKind::Call(callee, arguments) => Piece::Call(*callee, arguments.len()),
            TermKind::Cast(_, name) => Piece::Cast(&name.text),
            TermKind::Aggregate(aggregate) => {
                Piece::Aggregate(aggregate.function, aggregate.user.as_ref().map(|it| &*it.0.text))
            }
            TermKind::HeadAggregate(function, _) => Piece::HeadAggregate(*function),
        });
        if let TermKind::Aggregate(aggregate) = &term.kind {
            aggregate.user.iter().map(|(_, initial)| initial).chain(&aggregate.target).for_each(|part| self.term(part));
            if let Some(call) = &aggregate.streaming {
                let descending = call.order.iter().map(|key| key.1).collect();
                self.0.push(Piece::Streaming(&call.name.text, call.arguments.len(), descending));
                call.terms().for_each(|part| self.term(part));
            }
            self.formula(&aggregate.body);
        } else {
            term.kind.for_each_part(&mut |part| self.term(part));
        }
    }
}
