//! Checks the calls of the functions that are built in.

use std::rc::Rc;

use draupnir_ir::{Builtin, Functor, Kind, Op, Span, closest, counted};

use super::checker::{Checker, Typed};
use super::types::Bound;
use crate::ast::{Callee, Expression};
use crate::builtins::BUILTINS;
use crate::clause::Kinds;
use crate::schema::Ty;

/// The functors of rules that may follow a dot.
const INTRINSICS: [(&str, Callee, usize); 9] = [
    ("strlen", Callee::Functor(Functor::Strlen), 1),
    ("substr", Callee::Functor(Functor::Substr), 3),
    ("cat", Callee::Functor(Functor::Cat), 2),
    ("min", Callee::Functor(Functor::Min), 2),
    ("max", Callee::Functor(Functor::Max), 2),
    ("to_number", Callee::Convert(Kind::Number), 1),
    ("to_unsigned", Callee::Convert(Kind::Unsigned), 1),
    ("to_float", Callee::Convert(Kind::Float), 1),
    ("to_string", Callee::Convert(Kind::Symbol), 1),
];

pub(super) fn is_built_in(name: &str) -> bool {
    BUILTINS.iter().any(|(known, ..)| *known == name)
}

impl<'a> Checker<'a, '_> {
    pub fn builtin(&mut self, name: &str, place: Span, arguments: &'a [Expression], span: Span) -> Typed {
        let forms: Vec<_> = BUILTINS.iter().filter(|(known, ..)| *known == name).collect();
        let intrinsic = INTRINSICS.iter().find(|(known, ..)| *known == name);
        let Some(count) = forms.first().map(|(.., letters)| letters.len() - 1).or(intrinsic.map(|it| it.2)) else {
            return self.not_built_in(name, place);
        };
        if count != arguments.len() {
            let message = format!("`{name}` takes {}, not {}", counted(count, "argument"), arguments.len());
            return self.refuse(span.error(message));
        }
        let arguments = self.expressions(arguments);
        let decides = usize::from(name == "in");
        if let Some(&(_, callee, _)) = intrinsic {
            return self.intrinsic(callee, arguments, span);
        }
        let (subject, ty) = &arguments[decides];
        let letter = match ty {
            Ty::Never => return self.broken(span),
            Ty::Vector(_) => b'V',
            Ty::Dictionary(_) => b'D',
            _ if ty.primitive() == Some(Kind::Symbol) => b's',
            _ => b'?',
        };
        let fits = |(.., letters): &&(_, _, &str)| forms.len() == 1 || letters.as_bytes()[decides] == letter;
        let Some(&(_, builtin, letters)) = forms.iter().copied().find(fits) else {
            let message = format!("`{name}` takes a vector or a dictionary, but this has {}", self.unknowns.show(ty));
            let hint = "for a part of a symbol there are `substr(s, start, length)` and `contains(part, s)`";
            return self.refuse(subject.span.error(message).with_hint_if(letter == b's', hint));
        };
        if builtin.mutates() && !self.is_changeable(subject) {
            return self.broken(span);
        }
        if letters.starts_with('x') && matches!(self.of_kinds(&arguments[0], Kinds::NUMERIC, name), Ty::Never) {
            return self.broken(span);
        }
        let mut types: Vec<Ty> = letters.bytes().map(|letter| self.type_of_letter(letter, span)).collect();
        // The container says what its elements are, so that an error is blamed on the other arguments.
        self.unknowns.unify(ty, &types[decides]);
        let result = types.pop().unwrap_or(Ty::Never);
        let mut parts = Vec::new();
        for (at, (argument, wanted)) in arguments.into_iter().zip(&types).enumerate() {
            let node = self.fit(argument, wanted, &|| match name {
                "[]" => "the index".into(),
                "in" => "what is sought".into(),
                _ => format!("argument {} of `{name}`", at + 1),
            });
            parts.push(if (builtin, at) == (Builtin::Push, 1) { self.owned(node) } else { node });
        }
        self.typed(Op::Builtin(builtin), parts, result, span)
    }

    fn type_of_letter(&mut self, letter: u8, span: Span) -> Ty {
        let mut any = |which| self.unknowns.at(span, which, Bound::Any);
        match letter {
            b'n' => Ty::NUMBER,
            b'f' => Ty::Plain(Kind::Float),
            b's' => Ty::SYMBOL,
            b'b' => Ty::Bool,
            b'-' => Ty::Unit,
            b'T' | b'x' => any(2),
            b'K' => any(3),
            b'V' => Ty::vector(any(2)),
            b'L' => Ty::vector(any(3)),
            b'S' => Ty::vector(Ty::SYMBOL),
            b'D' => Ty::Dictionary(Rc::new([any(3), any(2)])),
            _ => Ty::Never,
        }
    }

    fn not_built_in(&mut self, name: &str, span: Span) -> Typed {
        let error = span.error(format!("`{name}` is neither built in nor a relation"));
        let known = BUILTINS.iter().map(|it| it.0).chain(INTRINSICS.map(|it| it.0)).chain(self.schema.relation_names());
        let error = match name {
            _ if self.report.is_full() => error,
            _ if self.schema.functors.find(name).is_some() => error.with_hint(format!("write `@{name}(...)`")),
            "sum" | "count" | "mean" => error.with_hint("in a function, add the items up in a loop"),
            "pow" => error.with_hint("write `x ^ y`"),
            "log" => error.with_hint("the logarithms are `ln`, `log2` and `log10`"),
            "append" | "add" => error.with_hint("did you mean `push`?"),
            "insert" => error.with_hint("write `d[key] = value;`"),
            "length" | "size" => error.with_hint("did you mean `len`?"),
            _ => error.suggesting(closest(name, known)),
        };
        self.refuse(error)
    }
}
