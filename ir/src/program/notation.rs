//! How the parts of a checked program are shown to people, in plans and messages. The notation is that of Datalog.

use std::fmt::{self, Display, Formatter, Write};

use crate::program::{Argument, Call, Comparison, Constant, Expr, Fold, Functor, Kind, Record, VariableId};

impl Display for Kind {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl Kind {
    /// The name of the primitive type.
    pub fn name(self) -> &'static str {
        match self {
            Kind::Number => "number",
            Kind::Unsigned => "unsigned",
            Kind::Float => "float",
            Kind::Symbol => "symbol",
            Kind::Record => "record",
        }
    }

    /// The functor that converts to this kind.
    pub fn conversion(self) -> &'static str {
        match self {
            Kind::Number => "to_number",
            Kind::Unsigned => "to_unsigned",
            Kind::Float => "to_float",
            Kind::Symbol => "to_string",
            Kind::Record => "as",
        }
    }
}

impl Display for Fold {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Fold::Count => "count",
            Fold::Sum => "sum",
            Fold::Mean => "mean",
            Fold::Min => "min",
            Fold::Max => "max",
            Fold::By(Functor::Multiply) => "product",
            Fold::By(functor) => functor.name(Kind::Number),
        })
    }
}

impl Display for Constant {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Constant::Number(value) => write!(out, "{value}"),
            Constant::Unsigned(value) => write!(out, "{value}u"),
            Constant::Float(bits) => {
                let value = f64::from_bits(*bits);
                write!(out, "{value}{}", if value.fract() == 0.0 { ".0" } else { "" })
            }
            Constant::Nil => out.write_str("nil"),
            Constant::Record(tag, fields) => out.write_str(&record(*tag, fields.iter().map(Constant::to_string))),
            Constant::Symbol(bytes) => {
                out.write_char('"')?;
                for character in String::from_utf8_lossy(bytes).chars() {
                    match ESCAPES.iter().find(|&&(_, byte)| char::from(byte) == character && byte != b'\'') {
                        Some(&(letter, _)) => write!(out, "\\{}", char::from(letter))?,
                        None => out.write_char(character)?,
                    }
                }
                out.write_char('"')
            }
        }
    }
}

/// Each letter that may follow a backslash in a string, and the byte that the two stand for.
pub const ESCAPES: [(u8, u8); 10] = [
    (b'"', b'"'),
    (b'\'', b'\''),
    (b'\\', b'\\'),
    (b'a', 0x07),
    (b'b', 0x08),
    (b'f', 0x0C),
    (b'n', b'\n'),
    (b'r', b'\r'),
    (b't', b'\t'),
    (b'v', 0x0B),
];

impl Functor {
    /// How tightly the prefix operators bind: between `*` and `^`.
    pub const PREFIX_PRECEDENCE: u8 = 10;

    /// How tightly an operator binds, from 1 for the loosest. None for a functor that is called by name.
    pub fn precedence(self) -> Option<u8> {
        Some(match self {
            Functor::LogicalOr => 1,
            Functor::LogicalXor => 2,
            Functor::LogicalAnd => 3,
            Functor::BitOr => 4,
            Functor::BitXor => 5,
            Functor::BitAnd => 6,
            Functor::ShiftLeft | Functor::ShiftRight | Functor::ShiftRightUnsigned => 7,
            Functor::Add | Functor::Subtract => 8,
            Functor::Multiply | Functor::Divide | Functor::Remainder => 9,
            Functor::Negate | Functor::BitNot | Functor::LogicalNot => Self::PREFIX_PRECEDENCE,
            Functor::Power => 11,
            _ => return None,
        })
    }

    /// The functor's operator or name, when its value has the kind `result`.
    pub fn name(self, result: Kind) -> &'static str {
        match self {
            Functor::Add => "+",
            Functor::Subtract | Functor::Negate => "-",
            Functor::Multiply => "*",
            Functor::Divide => "/",
            Functor::Remainder => "%",
            Functor::Power => "^",
            Functor::BitAnd => "band",
            Functor::BitOr => "bor",
            Functor::BitXor => "bxor",
            Functor::BitNot => "bnot",
            Functor::ShiftLeft => "bshl",
            Functor::ShiftRight => "bshr",
            Functor::ShiftRightUnsigned => "bshru",
            Functor::LogicalAnd => "land",
            Functor::LogicalOr => "lor",
            Functor::LogicalXor => "lxor",
            Functor::LogicalNot => "lnot",
            Functor::Min => "min",
            Functor::Max => "max",
            Functor::Cat => "cat",
            Functor::Strlen => "strlen",
            Functor::Substr => "substr",
            Functor::Convert => result.conversion(),
            Functor::Reinterpret | Functor::FromOrd => "as",
            Functor::Narrow => "narrow",
            Functor::Ord => "ord",
            Functor::Counter => "autoinc",
            Functor::Round => "recursive_iteration_cnt",
            Functor::User(_) | Functor::Sure(_) => "@functor",
            Functor::Bucket(_) => "bucket",
            Functor::Addend(_) => "addend",
            Functor::Unmerged => "unmerged",
            Functor::Total => "total",
            Functor::Pattern => "pattern",
        }
    }
}

impl Comparison {
    /// The comparison of two terms as text, with `name` giving the name of each variable.
    pub fn display<N: Display>(self, left: &Expr, right: &Expr, name: &impl Fn(VariableId) -> N) -> String {
        let [left, right] = [left, right].map(|side| side.display(name));
        match self {
            Comparison::Same | Comparison::Equal => format!("{left} = {right}"),
            Comparison::NotEqual => format!("{left} != {right}"),
            Comparison::Less => format!("{left} < {right}"),
            Comparison::LessOrEqual => format!("{left} <= {right}"),
            Comparison::Contains => format!("contains({left}, {right})"),
            Comparison::NotContains => format!("!contains({left}, {right})"),
            Comparison::Matches => format!("match({left}, {right})"),
            Comparison::NotMatches => format!("!match({left}, {right})"),
        }
    }
}

/// Gives the name of each variable.
type Names<'a> = &'a dyn Fn(VariableId) -> String;

impl Expr {
    /// The term as text with no needless parentheses, with `name` giving the name of each variable.
    pub fn display<N: Display>(&self, name: &impl Fn(VariableId) -> N) -> String {
        self.text(&|variable| name(variable).to_string())
    }

    fn text(&self, name: Names) -> String {
        match self {
            Expr::Variable(variable) => name(*variable),
            Expr::Constant(constant) => constant.to_string(),
            Expr::Call(call) => call.text(name),
        }
    }

    /// The term as an operand, in parentheses unless it binds tighter than `level`.
    fn display_above(&self, level: u8, name: Names) -> String {
        let text = self.text(name);
        let precedence = match self {
            Expr::Call(call) => call.functor.precedence(),
            _ => text.starts_with('-').then_some(Functor::PREFIX_PRECEDENCE),
        };
        if precedence.is_some_and(|precedence| precedence <= level) { format!("({text})") } else { text }
    }
}

/// A record, or with a tag the branch at that place.
fn record(tag: u32, fields: impl Iterator<Item = String>) -> String {
    let fields = fields.collect::<Vec<_>>().join(", ");
    if tag == 0 { format!("[{fields}]") } else { format!("${tag}({fields})") }
}

impl Record {
    /// The record as an equation, with `name` giving the name of each variable.
    pub fn display<N: Display>(&self, name: &impl Fn(VariableId) -> N) -> String {
        let field = |field: &Argument| field.term().map_or("_".into(), |term| term.display(name));
        format!("{} = {}", name(self.variable), record(self.tag, self.fields.iter().map(field)))
    }
}

impl Call {
    fn text(&self, name: Names) -> String {
        let functor =
            self.name.as_ref().map_or_else(|| self.functor.name(self.result).into(), |name| format!("@{name}"));
        match (self.functor.precedence(), &self.arguments[..]) {
            (Some(level), [operand]) => {
                let gap = if self.functor == Functor::Negate { "" } else { " " };
                format!("{functor}{gap}{}", operand.display_above(level, name))
            }
            (Some(level), [left, right]) => {
                let levels = if self.functor == Functor::Power { (level, level - 1) } else { (level - 1, level) };
                format!("{} {functor} {}", left.display_above(levels.0, name), right.display_above(levels.1, name))
            }
            (_, [operand]) if matches!(self.functor, Functor::Reinterpret | Functor::FromOrd) => {
                format!("{functor}({}, {})", operand.text(name), self.result)
            }
            (_, arguments) => {
                let arguments: Vec<_> = arguments.iter().map(|argument| argument.text(name)).collect();
                format!("{functor}({})", arguments.join(", "))
            }
        }
    }
}
