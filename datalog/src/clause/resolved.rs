//! One head and one conjunction with every name resolved.
//!
//! Terms and literals are in flat lists, those of aggregates too, so that inference needs no recursion. The parts of a
//! term come before it.

use crate::Span;
use crate::ast::{self, Callee, Fold, TermKind, Test};
use crate::grounding::Origin;
use crate::program::{Comparison, HeadAggregate, RelationId, VariableId};
use crate::schema::{Attribute, Type};
use crate::strata::{Dependency, Usage};

/// An index into [`Resolved::nodes`].
pub(super) type NodeId = usize;

/// An index into [`Resolved::literals`].
pub(super) type LiteralId = usize;

pub(super) struct Resolved<'a> {
    /// The operand of a head aggregate stands in its place.
    pub head: Atom<'a>,
    pub aggregate: Option<HeadAggregate>,
    pub body: Vec<LiteralId>,
    pub nodes: Vec<Node<'a>>,
    pub literals: Vec<Literal<'a>>,
    pub variables: Vec<Origin<'a>>,
}

pub(super) struct Node<'a> {
    pub term: &'a ast::Term,
    pub form: Form,
}

pub(super) enum Form {
    Variable(VariableId),
    /// A `_` that is a whole argument of an atom in a body. Any other is a variable.
    Wildcard,
    /// A literal, whose value is in the node's term.
    Literal,
    /// The 1 that `count()` adds for each item.
    One,
    Call(Callee, Vec<NodeId>),
    Cast(NodeId, Type),
    Aggregate(Aggregate),
}

pub(super) struct Aggregate {
    pub function: Fold,
    pub target: Option<NodeId>,
    pub body: Vec<LiteralId>,
    /// Whether each tuple of its one atom is an item, so that the columns under `_` keep items apart.
    pub folds_tuples: bool,
}

pub(super) enum Literal<'a> {
    Atom {
        atom: Atom<'a>,
        negated: bool,
        aggregated: bool,
    },
    /// Every `=` is `Same` here.
    Compare {
        comparison: Comparison,
        left: NodeId,
        right: NodeId,
        written: &'a ast::Constraint,
    },
    False,
}

pub(super) struct Atom<'a> {
    pub relation: RelationId,
    pub attributes: &'a [Attribute],
    pub arguments: Vec<NodeId>,
    pub written: &'a ast::Atom,
}

impl<'a> Atom<'a> {
    pub fn columns(&self) -> impl Iterator<Item = (NodeId, &'a Attribute)> {
        self.arguments.iter().copied().zip(self.attributes)
    }
}

impl Resolved<'_> {
    /// Whether the body has a `false`.
    pub fn never_holds(&self) -> bool {
        self.body.iter().any(|&literal| matches!(self.literals[literal], Literal::False))
    }

    /// The patterns of `match` that are literals.
    pub fn patterns(&self) -> impl Iterator<Item = (Span, &[u8])> {
        self.literals.iter().filter_map(|literal| {
            let Literal::Compare { written: ast::Constraint { test: Test::Match, left, .. }, .. } = literal else {
                return None;
            };
            let mut term = left;
            while let TermKind::Cast(operand, _) = &term.kind {
                term = operand;
            }
            let TermKind::Symbol(pattern) = &term.kind else { return None };
            Some((term.span, &pattern[..]))
        })
    }

    pub fn dependencies(&self) -> impl Iterator<Item = Dependency> {
        self.literals.iter().filter_map(|literal| {
            let Literal::Atom { atom, negated, aggregated } = literal else { return None };
            let usage = match (aggregated, negated) {
                (true, _) => Usage::Aggregated,
                (false, true) => Usage::Negated,
                (false, false) => Usage::Positive,
            };
            Some(Dependency { head: self.head.relation, read: atom.relation, usage, span: atom.written.span })
        })
    }
}
