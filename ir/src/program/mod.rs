//! The checked program: what a front end hands to the planner.
//!
//! Names are resolved, every term has one [`Kind`], every rule has one head and one conjunction, every
//! variable is grounded, and the relations are stratified.

mod function;
mod inspect;
mod io;
mod notation;
mod shape;
mod strata;
mod traits;
mod uses;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::function::{Builtin, Effects, Function, Local, Lookup, Node, Op, Test, Type};
pub use self::io::*;
pub use self::notation::ESCAPES;
pub use self::shape::{Branch, Field, Shape, ShapeId, ShapeKind};
pub use self::strata::Components;
pub use self::traits::{CallPart, Subsumption, Traits, UserFold, UserFunctor};
use crate::Span;

/// An index into [`Program::functors`].
pub type FunctorId = usize;

/// An index into [`Program::relations`].
pub type RelationId = usize;

/// An index into [`Rule::variables`].
pub type VariableId = usize;

/// A program that passed every static check.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Program {
    /// The relations, in the order of their declarations.
    pub relations: Vec<Relation>,
    /// The rules, in the order of the text. Facts made of plain literals are in [`Relation::facts`] instead.
    pub rules: Vec<Rule>,
    /// The subsumptions. What their bodies read counts in the strata, but for their own relation.
    pub subsumptions: Vec<Subsumption>,
    /// The orders in which the text proposes to join some relations. A planner may try them, and no result depends on them.
    pub join_hints: Vec<Vec<RelationId>>,
    /// The record types and algebraic types.
    pub shapes: Vec<Shape>,
    /// The declared functors and functions.
    pub functors: Vec<UserFunctor>,
    /// What has been made of each call of a function, and why, for people.
    pub remarks: Vec<(Span, String)>,
    /// The width of the program's numbers.
    pub word_size: WordSize,
    /// Whether a value that would change unseen is an error. Otherwise the program computes as Soufflé does.
    pub is_checked: bool,
    /// The key and the value of each pragma that is in force, in order.
    pub pragmas: Vec<(String, String)>,
    /// Every relation, in one stratum each. A stratum comes after those that it reads.
    pub strata: Vec<Stratum>,
    /// Each regular expression that is a literal. A front end does not know which are valid.
    pub patterns: BTreeMap<Span, Box<[u8]>>,
    /// The program's whole text, as its parser read it.
    pub text: Span,
    /// The bytes that the program takes while it is checked and run, with one query for each rule.
    pub weight: usize,
}

/// Relations that depend on each other.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Stratum {
    /// The members, ascending.
    pub relations: Vec<RelationId>,
    /// Whether a rule of a member reads a member.
    pub recursive: bool,
}

/// The primitive type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize)]
pub enum Kind {
    /// A signed 64-bit integer.
    Number,
    /// An unsigned 64-bit integer.
    Unsigned,
    /// An IEEE binary64.
    Float,
    /// A string of bytes.
    Symbol,
    /// `nil`, a record, or a value of an algebraic type that has fields.
    Record,
}

/// The width of `number`, `unsigned` and `float`.
///
/// A value is a 64-bit word either way. At 32 bits it is one that the narrower type holds too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum WordSize {
    /// `i32`, `u32` and binary32.
    Bits32,
    /// `i64`, `u64` and binary64.
    #[default]
    Bits64,
}

impl WordSize {
    /// 32 or 64.
    pub fn bits(self) -> u32 {
        if self == WordSize::Bits32 { 32 } else { 64 }
    }
}

/// A declared relation.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Relation {
    /// The declared name.
    pub name: String,
    /// The columns; none for a nullary relation.
    pub columns: Vec<Column>,
    /// For each column its type, if that is a record or algebraic.
    pub shapes: Vec<Option<ShapeId>>,
    /// What the relation does besides holding tuples.
    pub traits: Traits,
    /// The head aggregate that its aggregating rules agree on.
    pub aggregate: Option<HeadAggregate>,
    /// The facts whose arguments are all literals, one row each.
    pub facts: Vec<Vec<Constant>>,
    /// Where the relation's rows are read from.
    pub inputs: Vec<Io>,
    /// Where the relation's rows are written.
    pub outputs: Vec<Io>,
    /// Whether the relation's size is printed.
    pub print_size: bool,
    /// The name in the declaration.
    pub span: Span,
}

/// A column of a relation.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Column {
    /// The attribute's name.
    pub name: String,
    /// The primitive under its type.
    pub kind: Kind,
}

/// A column that holds one folded value for each combination of the other columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct HeadAggregate {
    /// The folded column.
    pub column: usize,
    /// The fold.
    pub function: Fold,
}

/// An aggregate function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub enum Fold {
    /// The number of items.
    Count,
    /// The sum. A sum of floats is exact and rounded once.
    Sum,
    /// The sum of floats divided by their number.
    Mean,
    /// The least number.
    Min,
    /// The greatest number.
    Max,
    /// A fold of integers by a product or a bitwise operator. Only the loop of a function becomes such a fold.
    By(Functor),
}

/// One head and one conjunction.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Rule {
    /// The relation that the rule adds to.
    pub head: RelationId,
    /// One term for each column of the head.
    pub terms: Vec<Expr>,
    /// Whether the head has an aggregate. Its operand is then the term of [`HeadAggregate::column`] (1 for a count),
    /// and the items are the distinct bindings of the variables of the body outside its aggregates.
    pub aggregated: bool,
    /// The conjunction, in no meaningful order.
    pub body: Vec<Literal>,
    /// Every variable, those of aggregates too. Locals of different aggregates are different variables.
    pub variables: Vec<Variable>,
    /// The whole rule in the text.
    pub span: Span,
}

/// A variable of a rule.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Variable {
    /// The name in the text. The name of a variable that the front end made starts with `$`.
    pub name: String,
    /// The variable's primitive type.
    pub kind: Kind,
}

/// A member of a conjunction.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub enum Literal {
    /// Holds for each matching tuple, and grounds its variables.
    Atom(Atom),
    /// Holds when no tuple matches.
    Negated(Atom),
    /// Holds when the two terms, which have one kind, compare so.
    Compare(Comparison, Expr, Expr),
    /// Grounds a variable to each value of a generator. No other literal grounds that variable.
    Range(Range),
    /// Grounds a variable to a fold. No other literal grounds that variable.
    Aggregate(Aggregate),
    /// Grounds a record from all its fields, or else its fields from the record.
    Record(Record),
}

/// A record term or a branch term. It does not hold for `nil`, or for another branch.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Record {
    /// The whole. It is none of the fields.
    pub variable: VariableId,
    /// The place of the branch among those of its type, or 0 for a record.
    pub tag: u32,
    /// The parts. A variable may repeat. With a wildcard, the whole is grounded elsewhere; and if the front end made its
    /// variable, that one does not keep the items of an aggregate apart, nor does that of a record around it.
    pub fields: Vec<Argument>,
}

/// A relation applied to arguments. Any other term in the text is a fresh variable and a [`Comparison::Same`].
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Atom {
    /// The relation.
    pub relation: RelationId,
    /// An argument for each column. A variable may repeat.
    pub arguments: Vec<Argument>,
}

/// An argument of an atom. Matching is by bit pattern.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub enum Argument {
    /// A variable.
    Variable(VariableId),
    /// A literal.
    Constant(Constant),
    /// Any value.
    Wildcard,
}

/// A test on two terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub enum Comparison {
    /// Both sides are the same word. It grounds a side that is a variable from the other side. This is every equality,
    /// except one between floats that are both grounded without it.
    Same,
    /// IEEE equality of floats. It grounds nothing.
    Equal,
    /// The sides differ. Floats compare as in IEEE.
    NotEqual,
    /// The left side is less. Symbols compare by their bytes. "Greater" has its sides exchanged.
    Less,
    /// The left side is less or equal.
    LessOrEqual,
    /// The left side is a part of the right.
    Contains,
    /// The left side is no part of the right.
    NotContains,
    /// The left side is a regular expression that matches the right.
    Matches,
    /// The left side is a valid regular expression that does not match the right.
    NotMatches,
}

/// A range of numbers, or a function that emits and reads neither streams nor relations.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Range {
    /// Takes each value.
    pub variable: VariableId,
    /// The first value, the one before which it stops, and perhaps the step. Or else only the call of the function, which
    /// may give a value twice.
    pub terms: Vec<Expr>,
}

impl Range {
    /// The call, unless this is a range of numbers.
    pub fn call(&self) -> Option<&Expr> {
        if let [call] = &self.terms[..] { Some(call) } else { None }
    }
}

/// An aggregate in a body.
///
/// The items are the distinct bindings of the variables that `body` grounds outside its own aggregates. Where a wildcard keeps
/// tuples apart it has become a variable. Witnesses are gone: the body is repeated outside, with fresh locals.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Aggregate {
    /// Takes the folded value.
    pub result: VariableId,
    /// The fold.
    pub function: Fold,
    /// What else the aggregate is, if it has to do with a functor or a function.
    pub user: Option<Box<UserFold>>,
    /// What is folded; 1 for a count.
    pub target: Expr,
    /// The variables of enclosing scopes that occur inside, at any depth, ascending.
    pub injected: Vec<VariableId>,
    /// The conjunction.
    pub body: Vec<Literal>,
}

/// A term.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub enum Expr {
    /// A variable.
    Variable(VariableId),
    /// A literal.
    Constant(Constant),
    /// An operator or an intrinsic functor.
    Call(Box<Call>),
}

/// An operator or an intrinsic functor, applied.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Call {
    /// What is applied.
    pub functor: Functor,
    /// The kind of the first argument, which picks the overload, or else that of the value.
    pub operand: Kind,
    /// The kind of the value.
    pub result: Kind,
    /// The arguments.
    pub arguments: Vec<Expr>,
    /// The term in the text.
    pub span: Span,
    /// The name of a functor of the user's, for people.
    pub name: Option<std::sync::Arc<str>>,
    /// Whether it gives the exact value or fails, where Soufflé would wrap, round or ignore something.
    pub is_checked: bool,
}

/// The operators and intrinsic functors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[expect(missing_docs, reason = "each is named after its operator")]
pub enum Functor {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
    Negate,
    BitAnd,
    BitOr,
    BitXor,
    BitNot,
    ShiftLeft,
    ShiftRight,
    ShiftRightUnsigned,
    LogicalAnd,
    LogicalOr,
    LogicalXor,
    LogicalNot,
    /// Two or more arguments.
    Min,
    /// Two or more arguments.
    Max,
    /// Joins one or more symbols.
    Cat,
    Strlen,
    Substr,
    /// Converts a value from the kind `operand` to the kind `result`.
    Convert,
    /// Takes the bits of one numeric kind as those of another.
    Reinterpret,
    /// Brings a sum that was taken at 64 bits to the word size: it wraps an integer and rounds a float.
    Narrow,
    /// The ordinal of a symbol or a record. The planner replaces it.
    Ord,
    /// The symbol or the record that has an ordinal. The planner replaces it.
    FromOrd,
    /// A number that is new each time, with no arguments. The planner replaces it.
    Counter,
    /// The round of the recursion, with no arguments. The planner replaces it.
    Round,
    /// A call of a functor or a function of the program.
    User(FunctorId),
    /// A call of a function that always ends, and fails only by an overflow.
    Sure(FunctorId),
    /// The bucket of one of the two addends that a float is split into for an exact sum. The flag picks the higher.
    Bucket(bool),
    /// The addend whose bucket [`Functor::Bucket`] gives.
    Addend(bool),
    /// Gives its first argument, which is the value of an aggregate. It fails unless the second is zero: that is the
    /// number of bindings which the aggregate has merged because they differ only under a wildcard.
    Unmerged,
    /// Gives a sum of numbers from two others: that of the high 32 bits of its items, and that of their low 32 bits. It
    /// fails unless the total fits.
    Total,
    /// Gives its argument, which is a computed regular expression. It fails if that is invalid.
    Pattern,
}

/// A literal value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub enum Constant {
    /// A `number`.
    Number(i64),
    /// An `unsigned`.
    Unsigned(u64),
    /// The bits of a `float`.
    Float(u64),
    /// The bytes of a `symbol`.
    Symbol(Box<[u8]>),
    /// `nil`.
    Nil,
    /// A [`Record`] of literals: its tag and its fields.
    Record(u32, Box<[Constant]>),
}
