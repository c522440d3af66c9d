//! One head and one conjunction with every name resolved.
//!
//! Terms and literals are in flat lists, those of aggregates too, so that inference needs no recursion. The parts of a
//! term come before it.

use draupnir_ir::{Comparison, HeadAggregate, RelationId, Span, Test, VariableId};

use crate::ast::{self, Callee, Fold, Functor, TermKind};
use crate::grounding::Origin;
use crate::schema::{Attribute, Signature, Type};
use crate::strata::{Dependency, Usage};

/// An index into [`Resolved::nodes`].
pub(super) type NodeId = usize;

/// An index into [`Resolved::literals`].
pub(super) type LiteralId = usize;

pub(super) struct Resolved<'a> {
    /// The operand of a head aggregate stands in its place. That of a subsumption has no arguments.
    pub head: Atom<'a>,
    /// Whether it is a subsumption, whose body starts with the two atoms that it compares.
    pub subsumes: bool,
    pub aggregate: Option<HeadAggregate>,
    pub body: Vec<LiteralId>,
    pub nodes: Vec<Node<'a>>,
    pub literals: Vec<Literal<'a>>,
    pub variables: Vec<Origin<'a>>,
}

pub(super) struct Node<'a> {
    pub term: &'a ast::Term,
    pub form: Form<'a>,
}

pub(super) enum Form<'a> {
    Variable(VariableId),
    /// A `_` that is a whole argument of an atom in a body, or a whole field. Any other is a variable.
    Wildcard,
    /// A literal, whose value is in the node's term.
    Literal,
    /// The 1 that `count()` adds for each item.
    One,
    Call(Callee, Vec<NodeId>),
    Cast(NodeId, Type),
    Record(Vec<NodeId>),
    Branch {
        of: &'a Type,
        tag: u32,
        declared: &'a [Attribute],
        fields: Vec<NodeId>,
    },
    User(&'a Signature<'a>, Vec<NodeId>),
    Aggregate(Aggregate<'a>),
    /// An argument of a call.
    Stream(Stream),
}

pub(super) struct Stream {
    pub item: NodeId,
    /// Each key, and whether it descends.
    pub order: Vec<(NodeId, bool)>,
    pub body: Vec<LiteralId>,
}

pub(super) struct Aggregate<'a> {
    pub function: Fold,
    /// The functor and the initial value of an `@@` aggregate.
    pub user: Option<(&'a Signature<'a>, NodeId)>,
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

    /// Where it calls `autoinc()`, among the terms that pass a test.
    pub fn counter(&self, test: impl Fn(Span) -> bool) -> Option<Span> {
        let counters =
            self.nodes.iter().filter(|node| matches!(node.form, Form::Call(Callee::Functor(Functor::Counter), _)));
        counters.map(|node| node.term.span).find(|&span| test(span))
    }

    pub fn dependencies(&self) -> impl Iterator<Item = Dependency> {
        let called = self
            .nodes
            .iter()
            .flat_map(|it| if let Form::User(callee, _) = it.form { &callee.reach.reads[..] } else { &[] });
        let called =
            called.map(|&(read, span)| Dependency { head: self.head.relation, read, usage: Usage::Called, span });
        let written = self.literals.iter().filter_map(|literal| {
            let Literal::Atom { atom, negated, aggregated } = literal else { return None };
            let usage = match (aggregated, negated) {
                (true, _) => Usage::Aggregated,
                (false, true) => Usage::Negated,
                // A subsumption does not make its relation recursive.
                (false, false) if self.subsumes && atom.relation == self.head.relation => return None,
                (false, false) => Usage::Positive,
            };
            Some(Dependency { head: self.head.relation, read: atom.relation, usage, span: atom.written.span })
        });
        written.chain(called)
    }
}
