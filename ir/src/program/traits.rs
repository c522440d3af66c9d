//! What sets a relation apart from a plain set of tuples.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Call, Expr, Function, Functor, FunctorId, Kind, RelationId, ShapeId};
use crate::Span;

/// The default is a plain relation. An equivalence, a lattice, a log of deltas and a head aggregate each exclude one
/// another, choice and subsumption.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Traits {
    /// Whether the relation is an equivalence. It then has two columns of one kind.
    pub is_equivalence: bool,
    /// The keys for which the relation keeps only the first tuple, each as ascending columns.
    pub choice_keys: Vec<Vec<usize>>,
    /// For each of its last columns that is a lattice, the functor that gives the least upper bound of two values.
    pub lattice_joins: Vec<FunctorId>,
    /// The size at which the relation's recursion stops.
    pub size_limit: Option<u64>,
    /// The relation whose deltas this one logs, round by round. A log depends on its relation, and has no rules, facts or inputs.
    pub delta_of: Option<RelationId>,
    /// `true` if the program asks for demand-driven evaluation, and `false` if it forbids that.
    pub magic: Option<bool>,
    /// Whether its rules take the place of its atoms. An atom stays only where that would multiply the rules.
    pub is_inline: bool,
    /// The columns by which a database keeps only a part of the relation, ascending.
    pub partial_key: Option<Vec<usize>>,
    /// Whether a database supplies its rows. No relation of a program's text is so.
    pub is_external: bool,
}

impl Traits {
    /// Whether the relation adds, drops or joins tuples by itself: as an equivalence, by a choice, or in a lattice.
    pub fn has_own_semantics(&self) -> bool {
        self.is_equivalence || !self.choice_keys.is_empty() || !self.lattice_joins.is_empty()
    }
}

/// A rule that derives the tuples to delete, because another tuple of their relation dominates them.
///
/// The first two literals of the body are atoms of the head's relation, the dominated one first. All their arguments
/// are variables or constants, never wildcards, and the terms of the head repeat those of the first. That the two
/// tuples differ is not among the literals.
pub type Subsumption = super::Rule;

/// A functor that the program declares, or a function that it defines.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct UserFunctor {
    /// The name, which is that of its C symbol too.
    pub name: String,
    /// The kinds of its parameters.
    pub parameters: Vec<Kind>,
    /// The kind of its value.
    pub result: Kind,
    /// For each parameter its type, if that is a record or algebraic.
    pub parameter_shapes: Vec<Option<ShapeId>>,
    /// The type of its value, if that is a record or algebraic.
    pub result_shape: Option<ShapeId>,
    /// The body, if it is a function.
    pub function: Option<Arc<Function>>,
    /// Whether the functor takes a symbol table and a record table, and ids in them.
    pub is_stateful: bool,
    /// The name in the declaration.
    pub span: Span,
}

impl UserFunctor {
    /// A call of the functor, whose id this is.
    pub fn call(&self, id: FunctorId, arguments: Vec<Expr>, span: Span) -> Expr {
        let effects = self.function.as_ref().map(|function| &function.effects);
        let is_checked = effects.is_some_and(|effects| effects.may_overflow);
        // Only in a term of numbers or text can an overflow be traced after it has happened.
        let is_traceable = self.result != Kind::Record && self.function.as_ref().is_some_and(|it| !it.emits);
        let is_sure = effects.is_some_and(|effects| effects.is_sure()) && (!is_checked || is_traceable);
        let functor = if is_sure { Functor::Sure(id) } else { Functor::User(id) };
        let kinds = [*self.parameters.first().unwrap_or(&self.result), self.result];
        Call { name: Some(self.name.as_str().into()), ..Call::new(functor, kinds, arguments, span) }.checked(is_checked)
    }
}

/// Makes an [`Aggregate`](super::Aggregate) a part of the call of a functor or a function.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct UserFold {
    /// What is called.
    pub functor: FunctorId,
    /// Which part.
    pub part: CallPart,
    /// The terms that the part describes. Except in a step, they are variables and constants.
    pub terms: Vec<Expr>,
    /// The call in the text.
    pub span: Span,
}

/// What an aggregate with a [`UserFold`] stands for. Its `function` and its target mean nothing, unless it says so.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub enum CallPart {
    /// A fold by a functor. The functor takes the value so far and the target, and the one term is the value of no items.
    Step,
    /// A function that reads streams or relations. Its terms are the other arguments, its body has an aggregate for each
    /// stream and each table, and its result takes each value that it gives.
    Call {
        /// Whether the function may fail, overflow or not end.
        can_fail: bool,
    },
    /// The items of a stream. The terms are the keys of its order, those that break ties, and the columns of an item.
    Stream {
        /// For each key, whether it descends.
        descending: Vec<bool>,
    },
    /// The rows that a function looks up in this way. The terms are the key and then the columns that are taken.
    Table(super::Lookup),
    /// One variable of a loop, as an ordinary fold of its target. The one term is the value of no items.
    Variable,
    /// An exact sum of floats that are split already. The one term is the bucket, and the target the addend.
    Buckets,
}
