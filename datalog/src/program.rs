//! The checked program: what the front end hands to the planner.
//!
//! Names are resolved, every term has one [`Kind`], disjunctions and multiple heads are split into rules, every
//! variable is grounded, and the relations are stratified.

use std::collections::BTreeMap;

use crate::Span;

/// An index into [`Program::relations`].
pub type RelationId = usize;

/// An index into [`Rule::variables`].
pub type VariableId = usize;

/// A program that passed every static check.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The relations, in the order of their declarations.
    pub relations: Vec<Relation>,
    /// The rules, in the order of the text. Facts made of plain literals are in [`Relation::facts`] instead.
    pub rules: Vec<Rule>,
    /// Every relation, in one stratum each. A stratum comes after those that it reads.
    pub strata: Vec<Stratum>,
    /// Each pattern of a `match` that is a literal. The front end does not know which are valid.
    pub patterns: BTreeMap<Span, Box<[u8]>>,
}

/// Relations that depend on each other.
#[derive(Clone, Debug)]
pub struct Stratum {
    /// The members, ascending.
    pub relations: Vec<RelationId>,
    /// Whether a rule of a member reads a member.
    pub recursive: bool,
}

/// The primitive type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    /// A signed 64-bit integer.
    Number,
    /// An unsigned 64-bit integer.
    Unsigned,
    /// An IEEE binary64.
    Float,
    /// A string of bytes.
    Symbol,
}

/// A declared relation.
#[derive(Clone, Debug)]
pub struct Relation {
    /// The declared name.
    pub name: String,
    /// The columns; none for a nullary relation.
    pub columns: Vec<Column>,
    /// The head aggregate that its aggregating rules agree on.
    pub aggregate: Option<HeadAggregate>,
    /// The facts whose arguments are all literals, one row each.
    pub facts: Vec<Vec<Constant>>,
    /// The `.input` directives.
    pub inputs: Vec<Io>,
    /// The `.output` directives.
    pub outputs: Vec<Io>,
    /// Whether `.printsize` names it.
    pub print_size: bool,
    /// The name in the declaration.
    pub span: Span,
}

/// A column of a relation.
#[derive(Clone, Debug)]
pub struct Column {
    /// The attribute's name.
    pub name: String,
    /// The primitive under its type.
    pub kind: Kind,
}

/// An `.input` or `.output` directive, with its parameters understood.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Io {
    /// Where the rows come from or go.
    pub place: Place,
    /// The `name` parameter, or else the relation's name.
    pub name: String,
    /// What separates fields. Never empty.
    pub delimiter: Vec<u8>,
    /// Whether a first line names the columns.
    pub headers: bool,
    /// The relation's name in the directive.
    pub span: Span,
}

/// Where a directive reads or writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// A file, relative to the folder of facts or of outputs. The default name is filled in.
    File(String),
    /// Standard output. Only for `.output`.
    Stdout,
}

/// A column that holds one folded value for each combination of the other columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeadAggregate {
    /// The folded column.
    pub column: usize,
    /// The fold.
    pub function: Fold,
}

/// An aggregate function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    /// The number of items.
    Count,
    /// The sum: wrapping for integers, exact and rounded once for floats.
    Sum,
    /// The sum of floats divided by their number.
    Mean,
    /// The least number.
    Min,
    /// The greatest number.
    Max,
}

/// One head and one conjunction.
#[derive(Clone, Debug)]
pub struct Rule {
    /// The relation that it adds to.
    pub head: RelationId,
    /// One term for each column of the head.
    pub terms: Vec<Expr>,
    /// Whether the head has an aggregate. Its operand is then the term of [`HeadAggregate::column`] (1 for `count()`),
    /// and the items are the distinct bindings of the variables of the body outside its aggregates.
    pub aggregated: bool,
    /// The conjunction, in no meaningful order.
    pub body: Vec<Literal>,
    /// Every variable, those of aggregates too. Locals of different aggregates are different variables.
    pub variables: Vec<Variable>,
    /// The whole clause.
    pub span: Span,
}

/// A variable of a rule.
#[derive(Clone, Debug)]
pub struct Variable {
    /// The name in the text. One that the front end made starts with `$`.
    pub name: String,
    /// Its primitive type.
    pub kind: Kind,
}

/// A member of a conjunction.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    /// Holds for each matching tuple, and grounds its variables.
    Atom(Atom),
    /// Holds when no tuple matches.
    Negated(Atom),
    /// Holds when the two terms, which have one kind, compare so.
    Compare(Comparison, Expr, Expr),
    /// Grounds a variable to each value of `range(from, to, step)`. No other literal grounds that variable.
    Range(Range),
    /// Grounds a variable to a fold. No other literal grounds that variable.
    Aggregate(Aggregate),
}

/// A relation applied to arguments. Any other term in the text is a fresh variable and a [`Comparison::Same`].
#[derive(Clone, Debug, PartialEq)]
pub struct Atom {
    /// The relation.
    pub relation: RelationId,
    /// One for each column. A variable may repeat.
    pub arguments: Vec<Argument>,
}

/// An argument of an atom. Matching is by bit pattern.
#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    /// A variable.
    Variable(VariableId),
    /// A literal.
    Constant(Constant),
    /// `_`.
    Wildcard,
}

/// A test on two terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// The same word. It grounds a side that is a variable from the other side. This is every `=`, except one between
    /// floats that are both grounded without it.
    Same,
    /// IEEE equality of floats. It grounds nothing.
    Equal,
    /// `!=`; IEEE for floats.
    NotEqual,
    /// `<`; symbols by their bytes. `>` is written with its sides exchanged.
    Less,
    /// `<=`. `>=` is written with its sides exchanged.
    LessOrEqual,
    /// `contains(part, whole)`.
    Contains,
    /// `!contains(part, whole)`.
    NotContains,
    /// `match(pattern, text)`.
    Matches,
    /// `!match(pattern, text)`.
    NotMatches,
}

/// The generator `range`.
#[derive(Clone, Debug, PartialEq)]
pub struct Range {
    /// Takes each value.
    pub variable: VariableId,
    /// The first value.
    pub from: Expr,
    /// The value before which it stops.
    pub to: Expr,
    /// The step, or else 1 or -1 towards `to`.
    pub step: Option<Expr>,
}

/// An aggregate in a body.
///
/// The items are the distinct bindings of the variables that `body` grounds outside its own aggregates. Where `_` keeps
/// tuples apart it has become a variable. Witnesses are gone: the body is repeated outside, with fresh locals.
#[derive(Clone, Debug, PartialEq)]
pub struct Aggregate {
    /// Takes the folded value.
    pub result: VariableId,
    /// The fold.
    pub function: Fold,
    /// What is folded; 1 for `count`.
    pub target: Expr,
    /// The variables of enclosing scopes that occur inside, at any depth, ascending.
    pub injected: Vec<VariableId>,
    /// The conjunction.
    pub body: Vec<Literal>,
}

/// A term.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    /// A variable.
    Variable(VariableId),
    /// A literal.
    Constant(Constant),
    /// An operator or an intrinsic functor.
    Call(Box<Call>),
}

/// An operator or an intrinsic functor, applied.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// What is applied.
    pub functor: Functor,
    /// The kind of the first argument, which picks the overload.
    pub operand: Kind,
    /// The kind of the value.
    pub result: Kind,
    /// The arguments.
    pub arguments: Vec<Expr>,
    /// The term in the text.
    pub span: Span,
}

/// The operators and intrinsic functors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    /// One or more arguments; also `+` on symbols.
    Cat,
    Strlen,
    Substr,
    /// `to_string`, `to_number`, `to_unsigned` or `to_float`: from `operand` to `result`.
    Convert,
    /// `as` between two different numeric kinds: the same bits.
    Reinterpret,
}

/// A literal value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// A `number`.
    Number(i64),
    /// An `unsigned`.
    Unsigned(u64),
    /// The bits of a `float`.
    Float(u64),
    /// The bytes of a `symbol`.
    Symbol(Box<[u8]>),
}
