//! One head and one conjunction, flattened so that the arguments of atoms are variables.
//!
//! A constant is a variable that is bound from the start.

use std::collections::{BTreeMap, BTreeSet};

use draupnir_datalog::ast::{Callee, Fold};
use draupnir_ir::Test;

use crate::value::{Kind, Value};

/// An index into a [`Binding`].
pub type Variable = usize;

pub type Variables = BTreeSet<Variable>;

/// The value of each variable that has one.
pub type Binding = Vec<Option<Value>>;

#[derive(Clone)]
pub struct Clause {
    pub head: usize,
    /// Whether its first two atoms are the sides of a subsumption. It then gives the dominated tuples.
    pub is_subsumption: bool,
    /// The constant that stands for the number of the round.
    pub round: Option<Variable>,
    /// One for each column. A head aggregate stands here as its operand, which is 1 for `count()`.
    pub terms: Vec<Expr>,
    /// The column and function of the head aggregate.
    pub fold: Option<(usize, Fold)>,
    /// The variables that are written outside of aggregates.
    pub named: Vec<Variable>,
    pub body: Vec<Literal>,
    pub constants: Binding,
    /// The kind of each variable.
    pub kinds: Vec<Kind>,
}

#[derive(Clone)]
pub enum Expr {
    Variable(Variable),
    Call(Callee, Vec<Expr>),
    Cast(Kind, Box<Expr>),
}

#[derive(Clone)]
pub enum Literal {
    Atom(Atom),
    Negated(Atom),
    /// The sides have the same bits. It binds a side that is a variable.
    Same {
        sides: [Expr; 2],
        /// For an `=` of the text, a variable of the kind of its sides.
        written: Option<Variable>,
    },
    /// Compares floats as IEEE does, and binds nothing.
    Test {
        test: Test,
        sides: [Expr; 2],
        negated: bool,
    },
    Range(Variable, Vec<Expr>),
    /// A value has this tag and these fields. Either side binds the other.
    Record(Variable, String, Vec<Variable>),
    Aggregate(Aggregate),
    Call(Call),
    False,
}

#[derive(Clone)]
pub struct Atom {
    pub relation: usize,
    /// `None` is a wildcard.
    pub arguments: Vec<Option<Variable>>,
}

#[derive(Clone)]
pub struct Aggregate {
    pub result: Variable,
    pub function: Fold,
    /// The function and the initial value of an `@@` aggregate.
    pub user: Option<(String, Expr)>,
    pub target: Expr,
    pub body: Vec<Literal>,
    /// The variables that tell one item from another.
    pub counted: Vec<Variable>,
    /// Further variables, by which it is an error for two bindings of one item to differ.
    pub apart: Vec<Variable>,
    /// The variables of enclosing scopes that occur inside.
    pub shared: Variables,
    /// For each variable of an enclosing scope whose name is in the target, the local variable of that name.
    pub shadowed: BTreeMap<Variable, Variable>,
    /// For each variable of an enclosing scope that it binds, the variable inside that gives the value.
    pub witnesses: BTreeMap<Variable, Variable>,
    /// The locals for each value of which it takes an extreme of its own, if it has witnesses. That is Soufflé's way.
    pub grouping: Vec<Variable>,
}

/// Of a function. It binds the result to its value, or to each that it emits.
#[derive(Clone)]
pub struct Call {
    pub result: Variable,
    pub function: String,
    pub emits: bool,
    pub arguments: Vec<Argument>,
    /// For each key of the `order by`, whether it has `desc`.
    pub descending: Vec<bool>,
    /// The variables that must be bound first.
    pub injected: Variables,
    /// The relations that the function reads.
    pub reads: Vec<usize>,
}

#[derive(Clone)]
pub enum Argument {
    Value(Variable),
    Stream(Stream),
}

#[derive(Clone)]
pub struct Stream {
    pub body: Vec<Literal>,
    /// The keys of the `order by`, and then the item.
    pub terms: Vec<Expr>,
    /// The variables that tell one item from another, in the order in which they break ties.
    pub counted: Vec<Variable>,
}

impl Call {
    pub fn streams(&self) -> impl Iterator<Item = &Stream> {
        self.arguments.iter().filter_map(|it| if let Argument::Stream(stream) = it { Some(stream) } else { None })
    }
}

impl Expr {
    pub fn is_bound(&self, bound: &impl Fn(Variable) -> bool) -> bool {
        match self {
            Self::Variable(variable) => bound(*variable),
            Self::Call(_, arguments) => arguments.iter().all(|argument| argument.is_bound(bound)),
            Self::Cast(_, operand) => operand.is_bound(bound),
        }
    }
}

impl Aggregate {
    pub fn injected(&self) -> impl Iterator<Item = Variable> {
        self.shared.iter().copied().filter(|variable| !self.witnesses.contains_key(variable))
    }
}

/// The side of an equation that the other side can bind, and that other side.
pub fn definition<'a>(sides: &'a [Expr; 2], bound: &impl Fn(Variable) -> bool) -> Option<(Variable, &'a Expr)> {
    match sides {
        [Expr::Variable(variable), value] if !bound(*variable) && value.is_bound(bound) => Some((*variable, value)),
        [value, Expr::Variable(variable)] if !bound(*variable) && value.is_bound(bound) => Some((*variable, value)),
        _ => None,
    }
}

/// Every relation that a body names, at any depth.
pub fn relations_in(body: &[Literal]) -> Vec<usize> {
    let named = body.iter().flat_map(|literal| match literal {
        Literal::Atom(atom) | Literal::Negated(atom) => vec![atom.relation],
        Literal::Aggregate(aggregate) => relations_in(&aggregate.body),
        Literal::Call(call) => call.streams().flat_map(|it| relations_in(&it.body)).chain(call.reads.clone()).collect(),
        _ => Vec::new(),
    });
    named.collect()
}
