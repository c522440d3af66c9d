//! A checked function: a tree of a few operations over typed locals.
//!
//! Patterns, loops over containers, and calls that hand a stream on are written out, so none of them is left.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Constant, Functor, FunctorId, Kind, RelationId, ShapeId};
use crate::Span;

/// An index into [`Function::locals`]. The label of a [`Op::Block`] is one too, of no type.
pub type Local = usize;

/// The type of a value in a function. An algebraic type with no fields is a number.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub enum Type {
    /// The type of a statement.
    Unit,
    /// 1 or 0.
    Bool,
    /// Any kind but a record.
    Plain(Kind),
    /// A record or a branch.
    Record(ShapeId),
    /// A vector of elements of this type.
    Vector(Arc<Type>),
    /// A dictionary, with the types of its keys and of its values.
    Dictionary(Arc<[Type; 2]>),
}

/// The body of a function, and what is known of it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Function {
    /// The type of each local.
    pub locals: Vec<Type>,
    /// The locals that take the function's arguments, apart from the streams.
    pub parameters: Vec<Local>,
    /// For each stream, the columns of an item.
    pub streams: Vec<Vec<Type>>,
    /// The type of its value, or of what it emits.
    pub result: Type,
    /// Whether its result is a stream.
    pub emits: bool,
    /// Whether it may read its streams more than once.
    pub replays: bool,
    /// Unless it emits, its value is the result.
    pub body: Node,
    /// What it and its callees do besides computing.
    pub effects: Effects,
}

/// What calling a function may involve.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Effects {
    /// The ways in which the function reads relations, ascending.
    pub lookups: Vec<Lookup>,
    /// Whether some arguments make it fail, overflows aside.
    pub can_fail: bool,
    /// Whether it is checked, and has an operation that [may overflow](super::Call::may_overflow).
    pub may_overflow: bool,
    /// Whether it has a loop that is not known to end, or a recursion.
    pub may_not_end: bool,
}

/// One way in which a relation is read.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Lookup {
    /// The relation.
    pub relation: RelationId,
    /// The columns that are given.
    pub key: Vec<usize>,
    /// The columns that a loop takes. A test has none.
    pub taken: Vec<usize>,
}

/// An operation with its operands.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Node {
    /// What it does.
    pub op: Op,
    /// Unless the operation says otherwise, all are evaluated first, in order.
    pub parts: Vec<Node>,
    /// The type of its value. One that never has a value, such as an [`Op::Exit`], fits anywhere.
    pub of: Type,
    /// Where it is written.
    pub span: Span,
}

/// What a [`Node`] does.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub enum Op {
    /// A literal. A `bool` is a number.
    Constant(Constant),
    /// The value of a local.
    Get(Local),
    /// Gives a local the value of its part.
    Set(Local),
    /// The value of its last part, if it has any.
    Sequence,
    /// Evaluates its second part if the first holds, and else its third.
    If,
    /// Evaluates its part, which may leave it by this label.
    Block(Local),
    /// Leaves the block with this label.
    Exit(Local),
    /// Evaluates its part again and again. The flag says that it is known to end.
    Loop(bool),
    /// Ends the call, with its part as the result if it has one.
    Return,
    /// Adds to the result.
    Emit,
    /// An operator or a functor of rules, with at most two operands unless it is `cat` or `substr`.
    Functor(Functor),
    /// `=`, `!=`, `<` or `<=`.
    Compare(Test),
    /// A function that is built in.
    Builtin(Builtin),
    /// A functor or a function with no stream. If that emits, the value is a vector.
    Call(FunctorId),
    /// A record or a branch with this tag.
    Record(u32),
    /// Whether a record has this tag. `nil` has none.
    HasTag(u32),
    /// The field at this place. It fails for `nil`.
    Field(usize),
    /// For each item in turn, evaluates the part of its stream, if there is one. Each has a stream, and the locals that
    /// take the columns.
    Items(Vec<(usize, Vec<Local>)>),
    /// Whether a tuple has this key.
    Holds(Lookup),
    /// Evaluates its last part for each tuple whose key the others are, with the taken columns in these locals.
    Tuples(Lookup, Vec<Local>),
    /// Evaluates a loop over a stream. These floats have their new values only afterwards.
    Summing(Vec<Local>),
    /// Adds exactly to a float of the [`Op::Summing`] around it.
    Accumulate(Local),
    /// A call that is to be written out, with the caller's streams that it takes. With a local, its last part is
    /// evaluated for each value that is emitted. None is left in a checked program.
    Expand(FunctorId, Vec<usize>, Option<Local>),
}

/// The functions that are built in. The ones before `Fail` stand for syntax, and have no name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[expect(missing_docs, reason = "each is named after its function")]
pub enum Builtin {
    /// A vector of its operands.
    Vector,
    /// A dictionary of its operands, which are a key, a value, and so on.
    Dictionary,
    /// A container that shares nothing with its operand.
    Copy,
    Index,
    /// Puts a value into a container. Its operands are the container, an index or a key, and the value.
    Store,
    /// Whether an element or a key is in a container, which is the second operand.
    In,
    /// The sum of a counter and its step, which wraps even where arithmetic is checked.
    Advance,
    /// Fails because its operand matches no pattern.
    Mismatch,
    Fail,
    Len,
    Push,
    Pop,
    Remove,
    Repeat,
    Sort,
    Reverse,
    Get,
    Keys,
    Values,
    Split,
    Join,
    Trim,
    Lower,
    Upper,
    Replace,
    StartsWith,
    EndsWith,
    Find,
    Contains,
    Matches,
    Abs,
    Sqrt,
    Exp,
    Ln,
    Log2,
    Log10,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Atan2,
    Floor,
    Ceil,
    Round,
    IsNan,
    Date,
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
    Weekday,
    ParseDate,
    FormatDate,
}

impl Builtin {
    /// Whether it changes its first operand.
    pub fn mutates(self) -> bool {
        matches!(self, Self::Store | Self::Push | Self::Pop | Self::Remove)
    }

    /// Whether it has to do with dates.
    pub fn is_calendar(self) -> bool {
        self as u8 >= Self::Date as u8
    }

    fn can_fail(self) -> bool {
        use Builtin::*;
        self.is_calendar() || matches!(self, Index | Store | Mismatch | Fail | Pop | Remove | Repeat | Matches)
    }
}

impl Type {
    /// `number`.
    pub const NUMBER: Type = Type::Plain(Kind::Number);
    /// `float`.
    pub const FLOAT: Type = Type::Plain(Kind::Float);
    /// `symbol`.
    pub const SYMBOL: Type = Type::Plain(Kind::Symbol);

    /// How its values are encoded as words.
    pub fn kind(&self) -> Kind {
        match self {
            Type::Unit | Type::Bool => Kind::Number,
            Type::Plain(kind) => *kind,
            Type::Record(_) | Type::Vector(_) | Type::Dictionary(_) => Kind::Record,
        }
    }

    /// Whether it is a vector or a dictionary.
    pub fn is_container(&self) -> bool {
        matches!(self, Type::Vector(_) | Type::Dictionary(_))
    }

    /// The type of a field or a column.
    pub fn of(kind: Kind, shape: Option<ShapeId>) -> Type {
        shape.filter(|_| kind == Kind::Record).map_or(Type::Plain(kind), Type::Record)
    }
}

impl Effects {
    /// Whether every call that does not overflow gives a value.
    pub fn is_sure(&self) -> bool {
        !self.can_fail && !self.may_not_end
    }
}

impl Function {
    /// Whether a call, or one of its items, may take any time at all.
    pub fn may_be_slow(&self) -> bool {
        self.body.any(&|node| matches!(node.op, Op::Loop(_) | Op::Tuples(..) | Op::Call(_)))
    }

    /// Adds a local.
    pub fn local(&mut self, of: Type) -> Local {
        self.locals.push(of);
        self.locals.len() - 1
    }
}

impl Node {
    /// A node that has a value.
    pub fn new(op: Op, parts: impl Into<Vec<Node>>, of: Type, span: Span) -> Self {
        Self { op, parts: parts.into(), of, span }
    }

    /// A node that has no value.
    pub fn statement(op: Op, parts: impl Into<Vec<Node>>, span: Span) -> Self {
        Self::new(op, parts, Type::Unit, span)
    }

    /// Some nodes in turn, with the value of the last.
    pub fn sequence(parts: impl Into<Vec<Node>>, span: Span) -> Self {
        let parts = parts.into();
        let of = parts.last().map_or(Type::Unit, |last| last.of.clone());
        Self::new(Op::Sequence, parts, of, span)
    }

    /// A small integer as a value of a numeric type or of `bool`.
    pub fn integer(value: i64, of: Type, span: Span) -> Self {
        let constant = match of.kind() {
            Kind::Unsigned => Constant::Unsigned(value as u64),
            Kind::Float => Constant::Float((value as f64).to_bits()),
            _ => Constant::Number(value),
        };
        Self::new(Op::Constant(constant), [], of, span)
    }

    /// Gives its value to a local.
    pub fn into_local(self, local: Local) -> Self {
        let span = self.span;
        Self::statement(Op::Set(local), [self], span)
    }

    /// Visits the node and then its parts, at any depth.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Node)) {
        visit(self);
        self.parts.iter().for_each(|part| part.walk(visit));
    }

    /// The node and then its parts, at any depth, as an iterator.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        let mut all = Vec::new();
        self.walk(&mut |node| all.push(node));
        all.into_iter()
    }

    /// Visits the node's parts and then the node.
    pub fn rewrite(&mut self, visit: &mut dyn FnMut(&mut Node)) {
        self.parts.iter_mut().for_each(|part| part.rewrite(visit));
        visit(self);
    }

    /// Whether it or a part, at any depth, passes a test.
    pub fn any(&self, test: &dyn Fn(&Node) -> bool) -> bool {
        test(self) || self.parts.iter().any(|part| part.any(test))
    }

    /// The number of nodes in the tree.
    pub fn size(&self) -> usize {
        1 + self.parts.iter().map(Node::size).sum::<usize>()
    }

    fn constant(&self) -> Option<&Constant> {
        if let Op::Constant(constant) = &self.op { Some(constant) } else { None }
    }

    /// The kind of the node's first operand, or else of its value.
    fn operand(&self) -> Kind {
        self.parts.first().unwrap_or(self).of.kind()
    }

    /// Whether the node's own operation fails for some operands. What a call does is not known here.
    pub fn can_fail(&self) -> bool {
        match self.op {
            Op::Functor(it) => it.can_fail(self.operand(), self.of.kind(), self.parts.last().and_then(Node::constant)),
            Op::Builtin(builtin) => builtin.can_fail(),
            _ => matches!(self.op, Op::Field(_)),
        }
    }

    /// Whether the node's own operation [may overflow](super::Call::may_overflow) in a program that is checked.
    pub fn may_overflow(&self) -> bool {
        let second = self.parts.get(1).and_then(Node::constant);
        match self.op {
            Op::Functor(functor) => functor.may_overflow(self.operand(), self.of.kind(), second),
            _ => self.op == Op::Builtin(Builtin::Abs) && self.of == Type::NUMBER,
        }
    }
}

/// A comparison of two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[expect(missing_docs, reason = "each is named after its operator")]
pub enum Test {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Contains,
    Match,
}
