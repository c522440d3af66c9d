//! The types of a function, and their inference.
//!
//! A type that is not yet known is named after its place in the text. So a body can be checked again and again, each time
//! with what the earlier passes have learnt, and only the last pass reports errors or is kept.

use std::sync::Arc;

use draupnir_ir::{self as ir, Kind, Span};
use foldhash::HashMap;

use crate::limits;
use crate::schema::{Ty, Type};

/// What an unknown type can still be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Bound {
    Any,
    /// The type of an integer literal.
    Numeric,
    /// A record or a vector.
    Brackets,
    /// The type of `nil`.
    Record,
}

#[derive(Default)]
pub(super) struct Unknowns {
    all: Vec<(Bound, Option<Ty>, Span)>,
    places: HashMap<(Span, u8), usize>,
    /// Whether anything was learnt since this was last reset.
    pub progress: bool,
}

impl Unknowns {
    /// The unknown type that has the number `which` at a place in the text. It is made when it is first asked for.
    pub fn at(&mut self, span: Span, which: u8, class: Bound) -> Ty {
        let fresh = self.all.len();
        let index = *self.places.entry((span, which)).or_insert(fresh);
        self.all.extend((index == fresh).then_some((class, None, span)));
        self.resolve(&Ty::Unknown(index))
    }

    /// What is known of its outermost level.
    pub fn resolve(&self, ty: &Ty) -> Ty {
        let mut ty = ty;
        while let Ty::Unknown(index) = ty
            && let Some(known) = &self.all[*index].1
        {
            ty = known;
        }
        ty.clone()
    }

    /// Makes two types the same but for subtypes, and says whether they can be.
    pub fn unify(&mut self, one: &Ty, other: &Ty) -> bool {
        match (self.resolve(one), self.resolve(other)) {
            (Ty::Never, _) | (_, Ty::Never) | (Ty::Unit, Ty::Unit) | (Ty::Bool, Ty::Bool) => true,
            (Ty::Unknown(one), Ty::Unknown(other)) => {
                let older = one.min(other);
                let newer = one.max(other);
                let class = match (self.all[older].0, self.all[newer].0) {
                    (Bound::Any, class) | (class, Bound::Any) => class,
                    (Bound::Brackets, Bound::Record) | (Bound::Record, Bound::Brackets) => Bound::Record,
                    (one, other) if one == other => one,
                    _ => return false,
                };
                self.all[older].0 = class;
                older == newer || self.bind(newer, Ty::Unknown(older))
            }
            (Ty::Unknown(index), known) | (known, Ty::Unknown(index)) => {
                let is_record = matches!(&known, Ty::Declared(it) if it.kind == Kind::Record);
                let fits = match self.all[index].0 {
                    Bound::Any => !matches!(known, Ty::Unit),
                    Bound::Numeric => known.primitive().is_some_and(|kind| kind != Kind::Symbol),
                    Bound::Brackets => is_record || matches!(known, Ty::Vector(_)),
                    Bound::Record => is_record,
                };
                fits && self.is_finite(&known, index, &mut limits::NESTING.clone()) && self.bind(index, known.widened())
            }
            (Ty::Vector(one), Ty::Vector(other)) => self.unify(&one, &other),
            (Ty::Dictionary(one), Ty::Dictionary(other)) => (0..2).all(|at| self.unify(&one[at], &other[at])),
            (Ty::Declared(one), Ty::Declared(other)) => (one.kind, one.shape) == (other.kind, other.shape),
            (one, other) => one.primitive().is_some() && one.primitive() == other.primitive(),
        }
    }

    fn bind(&mut self, index: usize, known: Ty) -> bool {
        self.all[index].1 = Some(known);
        self.progress = true;
        true
    }

    /// Whether a type has no more parts than there is `room` for, and the unknown one is not among them.
    pub fn is_finite(&self, ty: &Ty, unknown: usize, room: &mut usize) -> bool {
        let Some(left) = room.checked_sub(1) else { return false };
        *room = left;
        match self.resolve(ty) {
            Ty::Unknown(index) => index != unknown,
            Ty::Vector(element) => self.is_finite(&element, unknown, room),
            Ty::Dictionary(parts) => parts.iter().all(|part| self.is_finite(part, unknown, room)),
            _ => true,
        }
    }

    /// Takes the brackets that are still open as vectors, or else the integers as numbers. It says whether there were any.
    pub fn assume(&mut self) -> bool {
        let open = |class| {
            Vec::from_iter((0..self.all.len()).filter(|&at| matches!(self.all[at], (it, None, _) if it == class)))
        };
        let brackets = open(Bound::Brackets);
        if brackets.is_empty() {
            return open(Bound::Numeric).into_iter().fold(false, |_, index| self.bind(index, Ty::NUMBER));
        }
        for index in brackets {
            let element = self.at(self.all[index].2, u8::MAX, Bound::Any);
            self.bind(index, Ty::vector(element));
        }
        true
    }

    /// The first place whose type is still not known.
    pub fn first_open(&self) -> Option<Span> {
        self.all.iter().filter(|(_, known, _)| known.is_none()).map(|&(.., span)| span).min()
    }

    /// A type as a message shows it.
    pub fn show(&self, ty: &Ty) -> String {
        match self.resolve(ty) {
            Ty::Unit | Ty::Never => "no value".into(),
            Ty::Unknown(index) if self.all[index].0 == Bound::Record => "a record".into(),
            known => format!("`{}`", self.spell(&known, 0)),
        }
    }

    fn spell(&self, ty: &Ty, depth: usize) -> String {
        let inner = |part| self.spell(part, depth + 1);
        match &self.resolve(ty) {
            Ty::Bool => "bool".into(),
            Ty::Plain(kind) => kind.to_string(),
            Ty::Declared(declared) => declared.name.to_string(),
            Ty::Vector(element) if depth < 4 => format!("vec<{}>", inner(element)),
            Ty::Dictionary(parts) if depth < 4 => format!("dict<{}, {}>", inner(&parts[0]), inner(&parts[1])),
            _ => "_".into(),
        }
    }

    /// What it is in a checked function, unless it has too many parts.
    pub fn lower(&self, ty: &Ty) -> Option<ir::Type> {
        self.is_finite(ty, usize::MAX, &mut limits::NESTING.clone()).then(|| self.lower_finite(ty))
    }

    fn lower_finite(&self, ty: &Ty) -> ir::Type {
        match self.resolve(ty) {
            Ty::Never | Ty::Unit | Ty::Unknown(_) => ir::Type::Unit,
            Ty::Bool => ir::Type::Bool,
            Ty::Plain(kind) => ir::Type::Plain(kind),
            Ty::Declared(Type { stored: Kind::Record, shape: Some(shape), .. }) => ir::Type::Record(shape),
            Ty::Declared(declared) => ir::Type::Plain(declared.stored),
            Ty::Vector(element) => ir::Type::Vector(Arc::new(self.lower_finite(&element))),
            Ty::Dictionary(parts) => ir::Type::Dictionary(Arc::new(parts.each_ref().map(|it| self.lower_finite(it)))),
        }
    }
}
