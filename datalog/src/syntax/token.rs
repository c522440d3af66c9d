//! The tokens of the dialect. The text is bytes, and only strings and comments may hold more than ASCII.

use draupnir_ir::Test;
use logos::{Lexer, Logos};

use crate::ast::{Callee, Fold, Functor, Kind};
use crate::text;

/// A token. Its text is found by its span. The lexer's extra says whether a string may hold a line break.
#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(utf8 = false, extras = bool)]
#[logos(skip r"[ \t\r\n\x0B\x0C]+")]
pub(super) enum Token {
    #[regex("[A-Za-z_?][A-Za-z0-9_?]*")]
    Identifier,
    #[token("_", priority = 3)]
    Underscore,
    #[regex("[0-9]+|0x[0-9A-Fa-f]+|0b[01]+")]
    Integer,
    #[regex("([0-9]+|0x[0-9A-Fa-f]+|0b[01]+)u")]
    Unsigned,
    #[regex(r"[0-9]+\.[0-9]+")]
    Float,
    #[regex(r"[0-9]+\.[0-9]+\.[0-9]+\.[0-9]+")]
    Address,
    /// Up to the closing quote, or else to the end of the line.
    #[token("\"", rest_of_string)]
    String,

    #[token("(")]
    OpenParenthesis,
    #[token(")")]
    CloseParenthesis,
    #[token("{")]
    OpenBrace,
    #[token("}")]
    CloseBrace,
    #[token("[")]
    OpenBracket,
    #[token("]")]
    CloseBracket,
    #[token(",")]
    Comma,
    #[token(";")]
    Semicolon,
    #[token(":")]
    Colon,
    #[token(".")]
    Dot,
    #[token(":-")]
    If,
    #[token("<:")]
    Subtype,
    #[token("|")]
    Bar,
    #[token("!")]
    Bang,
    #[token("$")]
    Dollar,
    #[token("@")]
    At,
    #[token("@[")]
    #[token("@![")]
    OpenAnnotation,

    #[token("=", |_| Test::Equal)]
    #[token("!=", |_| Test::NotEqual)]
    #[token("<", |_| Test::Less)]
    #[token("<=", |_| Test::LessOrEqual)]
    #[token(">", |_| Test::Greater)]
    #[token(">=", |_| Test::GreaterOrEqual)]
    Comparison(Test),
    #[token("contains", |_| Test::Contains)]
    #[token("match", |_| Test::Match)]
    Predicate(Test),
    #[token("true", |_| true)]
    #[token("false", |_| false)]
    Truth(bool),

    #[token("+", |_| Functor::Add)]
    #[token("-", |_| Functor::Subtract)]
    #[token("*", |_| Functor::Multiply)]
    #[token("/", |_| Functor::Divide)]
    #[token("%", |_| Functor::Remainder)]
    #[token("^", |_| Functor::Power)]
    #[token("band", |_| Functor::BitAnd)]
    #[token("bor", |_| Functor::BitOr)]
    #[token("bxor", |_| Functor::BitXor)]
    #[token("bshl", |_| Functor::ShiftLeft)]
    #[token("bshr", |_| Functor::ShiftRight)]
    #[token("bshru", |_| Functor::ShiftRightUnsigned)]
    #[token("land", |_| Functor::LogicalAnd)]
    #[token("lor", |_| Functor::LogicalOr)]
    #[token("lxor", |_| Functor::LogicalXor)]
    Infix(Functor),
    #[token("bnot", |_| Functor::BitNot)]
    #[token("lnot", |_| Functor::LogicalNot)]
    Prefix(Functor),
    #[token("cat", |_| Callee::Functor(Functor::Cat))]
    #[token("strlen", |_| Callee::Functor(Functor::Strlen))]
    #[token("substr", |_| Callee::Functor(Functor::Substr))]
    #[token("to_number", |_| Callee::Convert(Kind::Number))]
    #[token("to_unsigned", |_| Callee::Convert(Kind::Unsigned))]
    #[token("to_float", |_| Callee::Convert(Kind::Float))]
    #[token("to_string", |_| Callee::Convert(Kind::Symbol))]
    #[token("ord", |_| Callee::Ord)]
    #[token("range", |_| Callee::Range)]
    #[token("autoinc", |_| Callee::Functor(Functor::Counter))]
    #[token("recursive_iteration_cnt", |_| Callee::Functor(Functor::Round))]
    Callee(Callee),
    #[token("count", |_| Fold::Count)]
    #[token("sum", |_| Fold::Sum)]
    #[token("mean", |_| Fold::Mean)]
    #[token("min", |_| Fold::Min)]
    #[token("max", |_| Fold::Max)]
    Fold(Fold),
    #[token("as")]
    As,
    #[regex("btree|btree_delete|brie|eqrel|inline|no_inline|magic|no_magic|overridable|input|output|printsize")]
    #[token("choice-domain")]
    Qualifier,
    #[token("nil")]
    Nil,
    #[token("debug_delta")]
    DebugDelta,
    #[token("stateful")]
    Stateful,

    #[token("//", rest_of_line)]
    #[token("/*", rest_of_comment)]
    Comment,

    /// A dot and one of [`DIRECTIVES`].
    Directive,
    /// Bytes that start no token, or a comment that never ends.
    Invalid,
    End,
}

impl Token {
    /// Whether the token is a number, a string or `nil`.
    pub fn is_constant(self) -> bool {
        matches!(self, Token::Integer | Token::Unsigned | Token::Float | Token::Address | Token::String | Token::Nil)
    }
}

/// The words that make a directive of the dot before them.
pub(super) const DIRECTIVES: [&str; 19] = [
    "decl",
    "type",
    "input",
    "output",
    "printsize",
    "plan",
    "number_type",
    "symbol_type",
    "comp",
    "init",
    "override",
    "functor",
    "fun",
    "lattice",
    "limitsize",
    "partial",
    "pragma",
    "include",
    "once",
];

/// The words of [`Token::Fold`].
pub(super) const AGGREGATES: [&str; 5] = ["count", "sum", "mean", "min", "max"];

/// The words of [`Token::Infix`].
pub(super) const OPERATORS: [&str; 9] = ["band", "bor", "bxor", "bshl", "bshr", "bshru", "land", "lor", "lxor"];

/// The words of [`Token::Qualifier`] that are not deprecated.
pub(super) const QUALIFIERS: [&str; 10] = [
    "btree",
    "btree_delete",
    "brie",
    "eqrel",
    "inline",
    "no_inline",
    "magic",
    "no_magic",
    "overridable",
    "choice-domain",
];

fn rest_of_string(lexer: &mut Lexer<Token>) {
    lexer.bump(text::rest_of_string(lexer.remainder(), lexer.extras));
}

fn rest_of_line(lexer: &mut Lexer<Token>) {
    lexer.bump(lexer.remainder().iter().take_while(|&&byte| byte != b'\n').count());
}

/// Whether the comment ends.
fn rest_of_comment(lexer: &mut Lexer<Token>) -> bool {
    let rest = lexer.remainder();
    let end = rest.windows(2).position(|pair| pair == b"*/");
    lexer.bump(end.map_or(rest.len(), |end| end + 2));
    end.is_some()
}
