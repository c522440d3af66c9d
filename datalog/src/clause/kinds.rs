//! Sets of primitive types, and the ones that each operator takes.

use std::fmt;

use crate::ast::{Functor, Kind, TermKind};

/// In the order of preference, for a term that may have several.
const ORDER: [Kind; 5] = [Kind::Number, Kind::Unsigned, Kind::Float, Kind::Symbol, Kind::Record];

/// A set of kinds that is never empty.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Kinds(u8);

impl Kinds {
    const INTEGER: Kinds = Kinds::only(Kind::Number).or(Kind::Unsigned);
    const SIGNED: Kinds = Kinds::only(Kind::Number).or(Kind::Float);
    pub const NUMERIC: Kinds = Kinds::INTEGER.or(Kind::Float);
    pub const PRIMITIVE: Kinds = Kinds::NUMERIC.or(Kind::Symbol);
    pub const ANY: Kinds = Kinds::PRIMITIVE.or(Kind::Record);

    pub const fn only(kind: Kind) -> Kinds {
        Kinds(1 << kind as u8)
    }

    const fn or(self, kind: Kind) -> Kinds {
        Kinds(self.0 | Kinds::only(kind).0)
    }

    pub fn meet(self, other: Kinds) -> Option<Kinds> {
        Some(Kinds(self.0 & other.0)).filter(|shared| shared.0 != 0)
    }

    pub fn preferred(self) -> Kind {
        self.members().next().unwrap_or(Kind::Number)
    }

    fn members(self) -> impl Iterator<Item = Kind> {
        ORDER.into_iter().filter(move |&kind| self.meet(Kinds::only(kind)).is_some())
    }

    /// The kinds of a functor whose arguments and value all have one kind.
    pub fn of_functor(functor: Functor) -> Kinds {
        match functor {
            Functor::Add | Functor::Min | Functor::Max => Kinds::PRIMITIVE,
            Functor::Subtract | Functor::Multiply | Functor::Divide | Functor::Power => Kinds::NUMERIC,
            Functor::Negate => Kinds::SIGNED,
            Functor::Cat => Kinds::only(Kind::Symbol),
            _ => Kinds::INTEGER,
        }
    }

    /// The kinds that a literal may have, whatever its magnitude.
    pub fn of_literal(literal: &TermKind) -> Kinds {
        match literal {
            TermKind::Unsigned(_) => Kinds::only(Kind::Unsigned),
            TermKind::Float(_) => Kinds::only(Kind::Float),
            TermKind::Symbol(_) => Kinds::only(Kind::Symbol),
            TermKind::Nil => Kinds::only(Kind::Record),
            _ => Kinds::NUMERIC,
        }
    }
}

impl fmt::Display for Kinds {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Kinds::NUMERIC => out.write_str("numeric"),
            Kinds::PRIMITIVE => out.write_str("numeric or a `symbol`"),
            _ if *self == Kinds::only(Kind::Record) => out.write_str("a record or a branch"),
            _ => out.write_str(&self.members().map(|kind| format!("`{kind}`")).collect::<Vec<_>>().join(" or ")),
        }
    }
}
