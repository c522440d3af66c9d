//! What the rest of a program knows of a `.fun`: the types in its header, and what a call of it may reach.

use std::rc::Rc;

use draupnir_ir::{FunctorId, Kind, RelationId, Span};

use super::{Type, TypeTable};
use crate::ast::{self, TypeName};
use crate::report::Reporter;

/// A type as the checks see it.
#[derive(Clone, Debug)]
pub(crate) enum Ty {
    /// The type of what leaves by another way, or has an error. It fits anywhere.
    Never,
    Unit,
    Bool,
    /// A literal or a computed value, which fits any type over its primitive.
    Plain(Kind),
    Declared(Type),
    Vector(Rc<Ty>),
    Dictionary(Rc<[Ty; 2]>),
    /// The number of a type that is yet to be inferred.
    Unknown(usize),
}

/// What a `.fun` says before its body.
pub(crate) struct Prototype<'t> {
    pub written: &'t ast::Function,
    /// For a stream, the type of its items.
    pub parameters: Vec<Ty>,
    pub result: Ty,
}

impl<'t> Prototype<'t> {
    pub fn check(written: &'t ast::Function, types: &TypeTable, report: &mut Reporter) -> Option<Self> {
        let mut check = |flowing: &ast::Flowing| {
            let of = Ty::named(&flowing.of, types, report)?;
            if flowing.is_stream && of.is_container() {
                let error = flowing.of.name.span.error("a stream cannot hold containers");
                return report.fail(error.with_hint("a record gives an item several fields"));
            }
            Some(of)
        };
        let parameters: Vec<_> = written.parameters.iter().map(|(_, of)| check(of)).collect();
        let result = check(&written.result)?;
        Some(Self { written, result, parameters: parameters.into_iter().collect::<Option<_>>()? })
    }
}

impl Ty {
    pub const NUMBER: Ty = Ty::Plain(Kind::Number);
    pub const SYMBOL: Ty = Ty::Plain(Kind::Symbol);

    /// The program's own types win over `bool`, `vec` and `dict`.
    pub fn named(written: &TypeName, types: &TypeTable, report: &mut Reporter) -> Option<Ty> {
        let TypeName { name, arguments } = written;
        let inner: Vec<_> = arguments.iter().map(|it| Ty::named(it, types, report)).collect();
        let inner: Vec<Ty> = inner.into_iter().collect::<Option<_>>()?;
        match (name.text.as_str(), &inner[..]) {
            (_, []) if types.declaration(&name.text).is_some() => types.get(name, report).map(Ty::Declared),
            ("bool", []) => Some(Ty::Bool),
            ("vec", [element]) => Some(Ty::vector(element.clone())),
            ("dict", [key, value]) => Some(Ty::Dictionary(Rc::new([key.clone(), value.clone()]))),
            ("vec" | "dict", _) | (_, [_, ..]) => {
                report.fail(name.span.error("the types with angle brackets are `vec<T>` and `dict<K, V>`"))
            }
            _ => types.get(name, report).map(Ty::Declared),
        }
    }

    pub fn vector(element: Ty) -> Ty {
        Ty::Vector(Rc::new(element))
    }

    /// The type of the program that this type is.
    pub fn declared(&self) -> Option<&Type> {
        if let Ty::Declared(declared) = self { Some(declared) } else { None }
    }

    pub fn is_container(&self) -> bool {
        matches!(self, Ty::Vector(_) | Ty::Dictionary(_))
    }

    /// The primitive under the type, unless the type is a record or algebraic or has none.
    pub fn primitive(&self) -> Option<Kind> {
        match self {
            Ty::Plain(kind) => Some(*kind),
            Ty::Declared(declared) => Some(declared.kind).filter(|&kind| kind != Kind::Record),
            _ => None,
        }
    }

    /// The type with any subtype replaced by its primitive.
    pub fn widened(&self) -> Ty {
        self.primitive().map_or_else(|| self.clone(), Ty::Plain)
    }
}

/// The effects of a functor or a function that only the checks need.
#[derive(Clone, Default)]
pub(crate) struct CallFacts {
    /// Whether it is a functor that does I/O, or calls one.
    pub does_io: bool,
    /// If it calls one, the next step on a shortest way there.
    pub towards_io: Option<(FunctorId, Span)>,
    /// Each relation that it reads, with an atom that does.
    pub reads: Vec<(RelationId, Span)>,
    /// Whether its result may be larger than its arguments.
    pub builds: bool,
    /// Whether a number among them may say how large.
    pub stretches: bool,
}
