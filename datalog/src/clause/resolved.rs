//! One head and one conjunction with every name resolved.
//!
//! Terms and literals are in flat lists, those of aggregates too, so that inference needs no recursion. The parts of a
//! term come before it.

use draupnir_ir::{Comparison, HeadAggregate, RelationId, Span, Test, VariableId};

use crate::ast::{self, Callee, Fold, Functor, TermKind};
use crate::grounding::Origin;
use crate::schema::{Attribute, Constructor, Signature, Type};
use crate::strata::{Dependency, ReadKind};

/// An index into [`Resolved::nodes`].
pub(super) type NodeId = usize;

/// An index into [`Resolved::literals`].
pub(super) type LiteralId = usize;

pub(super) struct Resolved<'a> {
    /// The operand of a head aggregate stands in its place. That of a subsumption has no arguments.
    pub head: Atom<'a>,
    /// Whether it is a subsumption, whose body starts with the two atoms that it compares.
    pub subsumes: bool,
    /// The place of the whole clause.
    pub whole: Span,
    pub aggregate: Option<HeadAggregate>,
    pub body: Vec<LiteralId>,
    pub nodes: Vec<Node<'a>>,
    pub literals: Vec<Literal<'a>>,
    pub variables: Vec<Origin<'a>>,
}

pub(super) struct Node<'a> {
    pub term: &'a ast::Term,
    pub form: NodeKind<'a>,
}

pub(super) enum NodeKind<'a> {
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
    Branch(Constructor<'a>, Vec<NodeId>),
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
    Atom(Atom<'a>),
    Compare(Compare<'a>),
    False,
}

pub(super) struct Compare<'a> {
    /// Every `=` is `Same` here.
    pub comparison: Comparison,
    pub left: NodeId,
    pub right: NodeId,
    pub written: &'a ast::Constraint,
}

pub(super) struct Atom<'a> {
    pub relation: RelationId,
    pub attributes: &'a [Attribute],
    pub arguments: Vec<NodeId>,
    pub written: &'a ast::Atom,
    pub negated: bool,
    /// Whether the atom is inside an aggregate.
    pub aggregated: bool,
}

impl<'a> Atom<'a> {
    pub fn columns(&self) -> impl Iterator<Item = (NodeId, &'a Attribute)> {
        self.arguments.iter().copied().zip(self.attributes)
    }
}

impl Aggregate<'_> {
    pub fn is_count(&self) -> bool {
        self.function == Fold::Count
    }
}

impl Literal<'_> {
    /// The arguments of an atom, or the sides of a comparison.
    pub fn terms(&self) -> Vec<NodeId> {
        match self {
            Literal::Atom(atom) => atom.arguments.clone(),
            Literal::Compare(compare) => vec![compare.left, compare.right],
            Literal::False => Vec::new(),
        }
    }
}

impl<'a> Resolved<'a> {
    pub fn span(&self, node: NodeId) -> Span {
        self.nodes[node].term.span
    }

    pub fn form(&self, node: NodeId) -> &NodeKind<'a> {
        &self.nodes[node].form
    }

    pub fn variable(&self, node: NodeId) -> Option<VariableId> {
        if let NodeKind::Variable(variable) = self.form(node) { Some(*variable) } else { None }
    }

    pub fn stream(&self, node: NodeId) -> Option<&Stream> {
        if let NodeKind::Stream(stream) = self.form(node) { Some(stream) } else { None }
    }

    pub fn positive_atom(&self, literal: LiteralId) -> Option<&Atom<'a>> {
        if let Literal::Atom(atom @ Atom { negated: false, .. }) = &self.literals[literal] { Some(atom) } else { None }
    }

    /// Every atom of the body, negated or not, inside aggregates too.
    pub fn atoms(&self) -> impl Iterator<Item = &Atom<'a>> {
        self.literals.iter().filter_map(|literal| if let Literal::Atom(atom) = literal { Some(atom) } else { None })
    }

    /// Every comparison of the body, inside aggregates too.
    pub fn comparisons(&self) -> impl Iterator<Item = &Compare<'a>> {
        self.literals.iter().filter_map(|literal| if let Literal::Compare(it) = literal { Some(it) } else { None })
    }

    /// Whether the body has a `false`.
    pub fn never_holds(&self) -> bool {
        self.body.iter().any(|&literal| matches!(self.literals[literal], Literal::False))
    }

    /// The patterns of `match` that are literals.
    pub fn patterns(&self) -> impl Iterator<Item = (Span, &[u8])> {
        self.comparisons().filter(|it| it.written.test == Test::Match).filter_map(|compare| {
            let mut term = &compare.written.left;
            while let TermKind::Cast(operand, _) = &term.kind {
                term = operand;
            }
            if let TermKind::Symbol(pattern) = &term.kind { Some((term.span, &pattern[..])) } else { None }
        })
    }

    /// Each place where the clause calls `autoinc()`.
    pub fn counters(&self) -> impl Iterator<Item = Span> {
        let is_counter = |node: &&Node| matches!(node.form, NodeKind::Call(Callee::Functor(Functor::Counter), _));
        self.nodes.iter().filter(is_counter).map(|node| node.term.span)
    }

    pub fn dependencies(&self) -> impl Iterator<Item = Dependency> {
        let head = self.head.relation;
        let written = self.atoms().filter_map(move |atom| {
            let usage = match (atom.aggregated, atom.negated) {
                (true, _) => ReadKind::Aggregated,
                (false, true) => ReadKind::Negated,
                // A subsumption does not make its relation recursive.
                (false, false) if self.subsumes && atom.relation == head => return None,
                (false, false) => ReadKind::Positive,
            };
            Some(Dependency { head, read: atom.relation, usage, span: atom.written.span })
        });
        let callees =
            self.nodes.iter().filter_map(|node| if let NodeKind::User(it, _) = node.form { Some(it) } else { None });
        let reads = callees.flat_map(|callee| &callee.reach.reads);
        written.chain(reads.map(move |&(read, span)| Dependency { head, read, usage: ReadKind::Called, span }))
    }
}
