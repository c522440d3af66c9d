//! Terms over the variables of a body. None of them can fail, or has a value that the language leaves open.

use std::ops::RangeInclusive;

use super::body::Body;
use super::domain::{COLOUR, Sort, literal, sort_of};
use crate::value::{Kind, Value};

impl Body<'_> {
    /// A term with at most `depth` levels of functors.
    pub fn term(&self, sort: Sort, depth: usize) -> String {
        let variable = self.variable(sort).filter(|_| self.generator.random.chance(85));
        if depth > 0 { self.call(sort, depth - 1) } else { variable.unwrap_or_else(|| self.generator.constant(sort)) }
    }

    /// A small literal.
    pub fn small(&self, kind: Kind, range: RangeInclusive<usize>) -> String {
        literal(&Value::integer(kind, self.generator.random.within(range) as i128)).expect("digits are UTF-8")
    }

    /// A term of a kind, from any domain that has a variable.
    fn of_kind(&self, kind: Kind, depth: usize) -> String {
        let variable = self.variable_where(|sort| self.generator.kind(sort) == kind);
        self.term(variable.map_or(sort_of(kind), |variable| variable.sort), depth)
    }

    /// A functor applied to terms with at most `depth` levels.
    pub fn call(&self, sort: Sort, depth: usize) -> String {
        let random = &self.generator.random;
        let kind = self.generator.kind(sort);
        let operand = || self.term(sort, random.within(0..=depth));
        let other = |kinds: &[Kind]| self.of_kind(random.pick(kinds), random.within(0..=depth));
        let infix = |operators: &[&str], right: String| format!("({} {} {right})", operand(), random.pick(operators));
        let small = |range| self.small(kind, range);
        match (kind, random.below(16)) {
            (Kind::Record, _) => self.construct(sort, depth),
            (_, 0) => format!("{}({}, {})", random.pick(&["min", "max"]), operand(), operand()),
            (_, 1) => format!("{}({}, {}, {})", random.pick(&["min", "max"]), operand(), operand(), other(&[kind])),

            (Kind::Symbol, 2..5) => format!("cat({}, {})", operand(), other(&[kind])),
            (Kind::Symbol, 5) => format!("cat({}, \"-\", {})", operand(), operand()),
            (Kind::Symbol, 6) => infix(&["+"], operand()),
            (Kind::Symbol, 7..10) => format!("to_string({})", other(&[Kind::Number, Kind::Unsigned, Kind::Float])),
            (Kind::Symbol, 10) => format!("substr({}, {} % 4, 2)", operand(), other(&[Kind::Number])),
            (Kind::Symbol, _) => format!("substr({}, {}, {})", operand(), random.below(3), random.below(5) as i64 - 1),

            (_, 2..5) => infix(&["+", "-", "*"], small(1..=3)),
            (_, 5..7) => infix(&["+", "-", "*"], other(&[kind])),

            (Kind::Float, 7..10) => infix(&["/", "+"], operand()),
            (Kind::Float, 10) => format!("(-({}))", operand()),
            (Kind::Float, 11) => format!("(({}) ^ 2.0)", operand()),
            (Kind::Float, _) => format!("to_float({})", other(&[Kind::Number, Kind::Unsigned])),

            (_, 7..9) => infix(&["/", "%"], small(2..=5)),
            (_, 9) => infix(&["band", "bor", "bxor"], other(&[kind])),
            (_, 10) => infix(&["bshl", "bshr", "bshru"], random.pick(&[small(0..=3), operand()])),
            (_, 11) => infix(&["land", "lor", "lxor"], operand()),
            (_, 12) => format!("({} {})", random.pick(&["bnot", "lnot"]), operand()),
            (_, 13) => format!("(({} % {}) ^ {})", operand(), small(2..=9), small(0..=4)),

            (Kind::Number, 14) if let Some(colour) = self.variable(COLOUR) => format!("ord({colour})"),
            (Kind::Number, 14) => format!("strlen({})", other(&[Kind::Symbol])),
            (Kind::Number, _) if random.chance(30) => format!("(-({}))", operand()),
            (Kind::Number, _) => format!("to_number({})", other(&[Kind::Unsigned, Kind::Float])),
            (_, 14) => format!("as({} + 0, unsigned)", other(&[Kind::Number])),
            (_, _) => format!("to_unsigned({})", other(&[Kind::Number])),
        }
    }
}
