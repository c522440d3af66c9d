//! The syntax tree of a `.fun`.

use draupnir_ir::Span;

use super::{Callee, Name, TermKind, Test};

/// `.fun name(parameters): result { body }`.
#[derive(Clone, Debug)]
pub struct Function {
    /// What follows the `@` of a call.
    pub name: Name,
    /// Each parameter with its type.
    pub parameters: Vec<(Name, Flowing)>,
    /// The type of its value, or of what it emits.
    pub result: Flowing,
    /// Whether it says `replay`.
    pub replays: bool,
    /// Whether it says `collect`.
    pub collects: bool,
    /// A [`ExpressionKind::Block`].
    pub body: Expression,
}

/// `T` or `T*`.
#[derive(Clone, Debug)]
pub struct Flowing {
    /// The `T`.
    pub of: TypeName,
    /// Whether it has the star.
    pub is_stream: bool,
}

/// `name`, `vec<T>` or `dict<K, V>`.
#[derive(Clone, Debug)]
pub struct TypeName {
    /// The first word.
    pub name: Name,
    /// What is between the angle brackets.
    pub arguments: Vec<TypeName>,
}

/// An expression or a statement.
#[derive(Clone, Debug)]
pub struct Expression {
    /// What it is.
    pub kind: ExpressionKind,
    /// Where it is written.
    pub span: Span,
}

/// The forms of an [`Expression`].
#[derive(Clone, Debug)]
pub enum ExpressionKind {
    /// A number, a string or `nil`.
    Literal(TermKind),
    /// `true` or `false`.
    Truth(bool),
    /// A variable or a parameter.
    Name(String),
    /// `_`, which may be an argument of an atom.
    Wildcard,
    /// An operator or a functor that rules have too.
    Intrinsic(Callee, Vec<Expression>),
    /// `a < b` and its like, or `contains(a, b)`.
    Compare(Test, Box<[Expression; 2]>),
    /// `a && b`.
    And(Box<[Expression; 2]>),
    /// `a || b`.
    Or(Box<[Expression; 2]>),
    /// `!a`.
    Not(Box<Expression>),
    /// `a in b`.
    In(Box<[Expression; 2]>),
    /// `name(a, b)`, which is an atom if a relation has that name and else built in. The flag says that it is written
    /// `a.name(b)`, which is an atom if `a` is a name that is not in scope.
    Named(Name, Vec<Expression>, bool),
    /// `@name(a, b)`.
    Call(Name, Vec<Expression>),
    /// `as(a, T)`.
    Cast(Box<Expression>, Name),
    /// `[a, b]`: a record or a vector.
    Brackets(Vec<Expression>),
    /// `{k: v}`.
    Dictionary(Vec<[Expression; 2]>),
    /// `$Name(a, b)`.
    Branch(Name, Vec<Expression>),
    /// `a.field`.
    Field(Box<Expression>, Name),
    /// `a[i]`.
    Index(Box<[Expression; 2]>),
    /// Statements, and the expression that gives its value if that is wanted.
    Block(Vec<Expression>, Option<Box<Expression>>),
    /// A condition, a block, and what follows the `else`.
    If(Box<[Expression; 2]>, Option<Box<Expression>>),
    /// `match a { arms }`.
    Match(Box<Expression>, Vec<Arm>),
    /// `let pattern: T = value`, or with the flag `var`.
    Let(Pattern, Option<TypeName>, Box<Expression>, bool),
    /// `place = value`, or `place += value` and its like.
    Assign(Option<super::Functor>, Box<[Expression; 2]>),
    /// A condition and a block.
    While(Box<[Expression; 2]>),
    /// `for patterns in source block`, with one pattern or two.
    For(Vec<Pattern>, Box<[Expression; 2]>),
    /// `for relation(arguments) block`.
    Tuples(Name, Vec<Expression>, Box<Expression>),
    /// `merge { pattern in stream => block ... }`.
    Merge(Vec<(Pattern, Name, Expression)>),
    /// `break`.
    Break,
    /// `continue`.
    Continue,
    /// `return`.
    Return(Option<Box<Expression>>),
    /// `emit a`.
    Emit(Box<Expression>),
}

/// `pattern if guard => value`.
#[derive(Clone, Debug)]
pub struct Arm {
    /// What it takes.
    pub pattern: Pattern,
    /// What must hold besides.
    pub guard: Option<Expression>,
    /// What it does.
    pub value: Expression,
}

/// What a value is matched with.
#[derive(Clone, Debug)]
pub struct Pattern {
    /// What it is.
    pub kind: PatternKind,
    /// Where it is written.
    pub span: Span,
}

/// The forms of a [`Pattern`].
#[derive(Clone, Debug)]
pub enum PatternKind {
    /// `_`.
    Wildcard,
    /// A new name for the value.
    Name(String),
    /// A literal, `nil`, `true` or `false`, which the value equals.
    Equal(Box<Expression>),
    /// `[p, q]`.
    Record(Vec<Pattern>),
    /// `$Name(p, q)`.
    Branch(Name, Vec<Pattern>),
    /// `p | q`.
    Any(Vec<Pattern>),
}

/// What `@name(arguments) order by terms : { body }` has besides the body.
#[derive(Clone, Debug)]
pub struct Streaming {
    /// The function.
    pub name: Name,
    /// For a stream, the term of its items.
    pub arguments: Vec<super::Term>,
    /// Each term of the `order by`, and whether it has `desc`.
    pub order: Vec<(super::Term, bool)>,
}

impl Streaming {
    /// The call's arguments, and then the terms of its order.
    pub fn terms(&self) -> impl Iterator<Item = &super::Term> {
        self.arguments.iter().chain(self.order.iter().map(|(term, _)| term))
    }
}
