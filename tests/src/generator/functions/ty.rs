//! The types of random functions, and their literals.

use std::fmt::{self, Display, Formatter};

use crate::random::Random;

/// The declared types, and for each record type a function that makes one where brackets would be a vector.
pub const PRELUDE: &str = "\
.type Pair = [n: number, s: symbol]
.type List = [head: number, tail: List]
.type Shape = Dot {} | Line {n: number} | Box {f: float, p: Pair}
.type Colour = Red {} | Green {} | Blue {}
.fun pair(n: number, s: symbol): Pair { [n, s] }
.fun cons(head: number, tail: List): List { [head, tail] }
";

/// None has a character that ends a field of a record in a file.
pub const SYMBOLS: [&str; 12] = ["", "a", "a", "ab", "abab", "b", "B", "a b", " b ", "é", "12", "-3"];

/// Their sum depends on their order, unless it is exact.
pub const FLOATS: [f64; 10] = [0.0, 0.1, 0.2, 0.3, 1.0, -1.5, 2.5, 3.0, 1e20, -1e20];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ty {
    Number,
    Unsigned,
    Float,
    Symbol,
    Bool,
    Pair,
    List,
    Shape,
    Colour,
    Vector(&'static Ty),
    Dictionary(&'static Ty, &'static Ty),
}

use Ty::*;

pub const PRIMITIVES: [Ty; 6] = [Number, Number, Number, Unsigned, Float, Symbol];

/// The types that a rule can hold, each as often as it is drawn.
pub const PLAIN: [Ty; 16] = [
    Number, Number, Number, Number, Number, Unsigned, Float, Float, Symbol, Symbol, Bool, Pair, Pair, List, Shape,
    Colour,
];

pub const CONTAINERS: [Ty; 12] = [
    Vector(&Number),
    Vector(&Number),
    Vector(&Symbol),
    Vector(&Float),
    Vector(&Pair),
    Vector(&Shape),
    Vector(&Vector(&Number)),
    Dictionary(&Number, &Number),
    Dictionary(&Symbol, &Number),
    Dictionary(&Float, &Symbol),
    Dictionary(&Pair, &Float),
    Dictionary(&Symbol, &Vector(&Number)),
];

impl Ty {
    pub fn is_container(self) -> bool {
        matches!(self, Vector(_) | Dictionary(..))
    }

    /// Whether its values all have one size.
    pub fn is_fixed(self) -> bool {
        matches!(self, Number | Unsigned | Float | Bool | Colour)
    }

    /// The type of a column that holds it.
    pub fn in_rules(self) -> Ty {
        if self == Bool { Number } else { self }
    }

    /// A literal of a primitive type. `extremes` are the least and the greatest number.
    pub fn literal(self, random: &Random, extremes: [i64; 2]) -> String {
        match self {
            Number if random.chance(6) => random.pick(&[extremes[0], extremes[1], extremes[1] / 3]).to_string(),
            Number => random.pick(&[0, 0, 1, 1, 2, 2, 3, 5, 7, -1, -2, 100]).to_string(),
            Unsigned => format!("{}u", random.pick(&[0, 0, 1, 1, 2, 3, 9, 33, extremes[1] as u64 * 2 + 1])),
            Float => format!("{:.1}", random.pick(&FLOATS)),
            _ => format!("\"{}\"", random.pick(&SYMBOLS)),
        }
    }
}

impl Display for Ty {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Number | Unsigned | Float | Symbol | Bool => write!(out, "{}", format!("{self:?}").to_lowercase()),
            Vector(element) => write!(out, "vec<{element}>"),
            Dictionary(key, value) => write!(out, "dict<{key}, {value}>"),
            _ => write!(out, "{self:?}"),
        }
    }
}
