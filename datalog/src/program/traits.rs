//! What sets a relation apart from a plain set of tuples.

use super::{Expr, FunctorId, RelationId};
use crate::Span;

/// The default is a plain relation. An `eqrel`, a lattice, a `debug_delta` and a head aggregate each exclude one
/// another, choice and subsumption.
#[derive(Clone, Debug, Default)]
pub struct Traits {
    /// Whether it is an `eqrel`. It then has two columns of one kind.
    pub is_equivalence: bool,
    /// The keys of its `choice-domain`, each as ascending columns.
    pub choice_keys: Vec<Vec<usize>>,
    /// For each of its last columns that is a lattice, the functor that gives the least upper bound of two values.
    pub lattice_joins: Vec<FunctorId>,
    /// The `n` of its `.limitsize`.
    pub size_limit: Option<u64>,
    /// The relation of which it is the `debug_delta`. It depends on that one, and has no rules, facts or inputs.
    pub delta_of: Option<RelationId>,
    /// `true` if `magic` or a pragma asks for demand-driven evaluation, and `false` if one forbids it.
    pub magic: Option<bool>,
    /// Whether its rules were put in the place of its atoms, so that it has no tuples.
    pub is_inline: bool,
    /// The columns that its `.partial` names, ascending.
    pub partial_key: Option<Vec<usize>>,
    /// Whether a database supplies its rows. No relation of a program's text is so.
    pub is_mounted: bool,
}

/// `r(dominated) <= r(dominating) :- body.`, as a rule that derives the tuples to delete.
///
/// The first two literals of the body are atoms of the head's relation, the dominated one first. All their arguments
/// are variables or constants, never wildcards, and the terms of the head repeat those of the first. That the two
/// tuples differ is not among the literals.
pub type Subsumption = super::Rule;

/// A `.functor`.
#[derive(Clone, Debug)]
pub struct UserFunctor {
    /// The name, which is that of its C symbol too.
    pub name: String,
    /// The kinds of its parameters.
    pub parameters: Vec<super::Kind>,
    /// The kind of its value.
    pub result: super::Kind,
    /// Whether it is `stateful`, and so cannot be called.
    pub is_stateful: bool,
    /// The name in the declaration.
    pub span: Span,
}

/// What an `@@` aggregate folds with.
#[derive(Clone, Debug, PartialEq)]
pub struct UserFold {
    /// It takes the value so far and an item.
    pub functor: FunctorId,
    /// The value of no items. Its variables are among those that the aggregate injects.
    pub initial: Expr,
    /// The aggregate in the text.
    pub span: Span,
}
