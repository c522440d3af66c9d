//! The three things that a walk cannot tell from values: the kind of an integer, what brackets make, and where a field is.

use std::collections::BTreeMap;

use draupnir_datalog::ast::{self, Callee, Expression, ExpressionKind, Functor, Pattern, PatternKind, TermKind};
use draupnir_ir::Span;

use super::super::Database;
use super::syntax;
use super::unify::{Demand, Shape, Ty, Unifier};

/// The name of the type of each integer, pair of brackets and record with a field taken, if that has a name.
pub type Inferred = BTreeMap<Span, String>;

pub type Headers<'a> = BTreeMap<&'a str, &'a ast::Function>;

pub fn infer(function: &ast::Function, headers: &Headers, database: &Database) -> Inferred {
    let (unifier, scope, wanted) = (Unifier::new(&database.types), Vec::new(), Vec::new());
    let mut walk = Walk { headers, database, unifier, scope, result: 0, wanted };
    walk.result = walk.written(&function.result.of);
    for (name, parameter) in &function.parameters {
        let ty = walk.flowing(parameter);
        walk.scope.push((&name.text, ty));
    }
    walk.expect(&function.body, walk.result);
    walk.unifier.solve();
    let named = walk.wanted.iter().filter_map(|&(span, ty)| match walk.unifier.shape(ty) {
        Shape::Named(name) => Some((span, name.clone())),
        _ => None,
    });
    named.collect()
}

struct Walk<'a> {
    headers: &'a Headers<'a>,
    database: &'a Database,
    unifier: Unifier<'a>,
    scope: Vec<(&'a str, Ty)>,
    /// Of what the function returns or emits.
    result: Ty,
    wanted: Vec<(Span, Ty)>,
}

impl<'a> Walk<'a> {
    fn written(&mut self, name: &ast::TypeName) -> Ty {
        let inner: Vec<Ty> = name.arguments.iter().map(|it| self.written(it)).collect();
        match inner[..] {
            [element] => self.unifier.add(Shape::Vector(element)),
            [key, value] => self.unifier.add(Shape::Dictionary(key, value)),
            _ => self.unifier.named(&name.name.text),
        }
    }

    fn flowing(&mut self, flowing: &ast::Flowing) -> Ty {
        let ty = self.written(&flowing.of);
        if flowing.is_stream { self.unifier.add(Shape::Vector(ty)) } else { ty }
    }

    fn find(&self, name: &str) -> Option<Ty> {
        self.scope.iter().rfind(|it| it.0 == name).map(|it| it.1)
    }

    fn expect(&mut self, expression: &'a Expression, wanted: Ty) {
        let ty = self.expression(expression);
        self.unifier.unify(ty, wanted);
    }

    fn expect_all(&mut self, expressions: impl IntoIterator<Item = &'a Expression>, wanted: Ty) {
        expressions.into_iter().for_each(|it| self.expect(it, wanted));
    }

    fn each(&mut self, expressions: impl IntoIterator<Item = &'a Expression>) -> Vec<Ty> {
        expressions.into_iter().map(|it| self.expression(it)).collect()
    }

    fn named(&mut self, expressions: &'a [Expression], types: &[String]) {
        self.each(expressions).into_iter().zip(types).for_each(|(ty, name)| self.unifier.fix(ty, name));
    }

    /// What has no value, or one that is of no interest, gets a type that stays open.
    fn expression(&mut self, expression: &'a Expression) -> Ty {
        use ExpressionKind::*;
        let (own, other, depth, types) =
            (self.unifier.open(), self.unifier.open(), self.scope.len(), &self.database.types);
        match &expression.kind {
            Literal(TermKind::Integer(_)) => self.wanted.push((expression.span, own)),
            Literal(TermKind::Unsigned(_)) => self.unifier.fix(own, "unsigned"),
            Literal(TermKind::Float(_)) => self.unifier.fix(own, "float"),
            Literal(TermKind::Symbol(_)) => self.unifier.fix(own, "symbol"),
            Name(name) => return self.find(name).unwrap_or(own),
            Intrinsic(callee, operands) => return self.intrinsic(*callee, operands),
            Compare(_, sides) | Assign(_, sides) => self.expect_all(&**sides, other),
            In(sides) => {
                let both = self.each(&**sides);
                self.unifier.demand(both[1], Demand::Member(both[0]));
            }
            Index(sides) => {
                let both = self.each(&**sides);
                self.unifier.demand(both[0], Demand::Entry(both[1], own));
            }
            Named(name, arguments, false) if let Ok(id) = self.database.find(&name.text) => {
                self.named(arguments, &self.database.relations[id].columns);
            }
            Named(name, arguments, _) => match syntax::intrinsic(&name.text) {
                Some(callee) => return self.intrinsic(callee, arguments),
                None => self.builtin(&name.text, arguments, own),
            },
            Call(name, arguments) if let Some(callee) = self.headers.get(&*name.text) => {
                for (argument, (_, parameter)) in arguments.iter().zip(&callee.parameters) {
                    let wanted = self.flowing(parameter);
                    self.expect(argument, wanted);
                }
                return self.flowing(&callee.result);
            }
            Cast(operand, name) => {
                self.unifier.fix(own, &name.text);
                self.expect(operand, own);
            }
            Brackets(parts) => {
                let parts = self.each(parts);
                self.unifier.demand(own, Demand::Parts(parts));
                self.wanted.push((expression.span, own));
            }
            Dictionary(entries) => {
                self.expect_all(entries.iter().map(|it| &it[0]), own);
                self.expect_all(entries.iter().map(|it| &it[1]), other);
                return self.unifier.add(Shape::Dictionary(own, other));
            }
            Branch(tag, fields) => {
                let owner = types.owner(&tag.text).unwrap_or_default();
                self.named(fields, types.fields(owner, &tag.text).unwrap_or_default());
                self.unifier.fix(own, owner);
            }
            Field(record, name) => {
                self.expect(record, other);
                self.unifier.demand(other, Demand::Field(name.text.clone(), own));
                self.wanted.push((name.span, other));
            }
            Block(statements, last) => {
                self.each(statements);
                self.expect_all(last.as_deref(), own);
            }
            If(parts, otherwise) => {
                self.expression(&parts[0]);
                self.expect_all(parts[1..].iter().chain(otherwise.as_deref()), own);
            }
            Match(subject, arms) => {
                self.expect(subject, other);
                for arm in arms {
                    self.pattern(&arm.pattern, other);
                    self.each(&arm.guard);
                    self.expect(&arm.value, own);
                    self.scope.truncate(depth);
                }
            }
            Let(pattern, declared, value, _) => {
                let ty = declared.as_ref().map_or(other, |it| self.written(it));
                self.expect(value, ty);
                self.pattern(pattern, ty);
                return own;
            }
            For(patterns, parts) => {
                let (source, value) = (self.expression(&parts[0]), self.unifier.open());
                self.unifier.demand(
                    source,
                    if patterns.len() == 1 { Demand::Member(other) } else { Demand::Entry(other, value) },
                );
                patterns.iter().zip([other, value]).for_each(|(pattern, ty)| self.pattern(pattern, ty));
                self.expression(&parts[1]);
            }
            Tuples(name, arguments, body) if let Ok(id) = self.database.find(&name.text) => {
                for name in arguments.iter().filter_map(syntax::name) {
                    let ty = self.find(name).unwrap_or_else(|| self.unifier.open());
                    self.scope.push((name, ty));
                }
                self.named(arguments, &self.database.relations[id].columns);
                self.expression(body);
            }
            Merge(arms) => {
                for (pattern, stream, body) in arms {
                    let item = self.unifier.open();
                    self.unifier.demand(self.find(&stream.text).unwrap_or(other), Demand::Member(item));
                    self.pattern(pattern, item);
                    self.expression(body);
                    self.scope.truncate(depth);
                }
            }
            Return(Some(value)) | Emit(value) => self.expect(value, self.result),
            _ => _ = self.each(syntax::parts(expression)),
        }
        self.scope.truncate(depth);
        own
    }

    fn intrinsic(&mut self, callee: Callee, operands: &'a [Expression]) -> Ty {
        let result = match callee {
            Callee::Convert(kind) => kind.to_string(),
            Callee::Functor(Functor::Strlen) => "number".into(),
            Callee::Functor(Functor::Cat | Functor::Substr) => "symbol".into(),
            _ => {
                let ty = self.unifier.open();
                self.expect_all(operands, ty);
                return if callee == Callee::Range { self.unifier.add(Shape::Vector(ty)) } else { ty };
            }
        };
        self.each(operands);
        self.unifier.named(&result)
    }

    fn builtin(&mut self, name: &str, arguments: &'a [Expression], own: Ty) {
        let (given, unifier) = (self.each(arguments), &mut self.unifier);
        let [key, value] = [(); 2].map(|()| unifier.open());
        let (vector, dictionary) = (unifier.add(Shape::Vector(value)), unifier.add(Shape::Dictionary(key, value)));
        let same = match name {
            "push" => vec![(given[0], vector), (given[1], value)],
            "pop" => vec![(given[0], vector), (own, value)],
            "repeat" => vec![(given[0], value), (own, vector)],
            "sort" | "reverse" | "abs" => vec![(given[0], own)],
            "get" => vec![(given[0], dictionary), (given[1], key), (given[2], value), (own, value)],
            "keys" => vec![(given[0], dictionary), (own, unifier.add(Shape::Vector(key)))],
            "values" => vec![(given[0], dictionary), (own, vector)],
            "split" => vec![(own, vector), (value, unifier.named("symbol"))],
            "remove" => return unifier.demand(given[0], Demand::Removed(given[1], own)),
            "len" | "find" | "date" | "parse_date" => return unifier.fix(own, "number"),
            "is_nan" => return unifier.fix(given[0], "float"),
            _ if name == "atan2" || super::builtins::on_floats(name).is_some() => {
                return given.into_iter().chain([own]).for_each(|ty| unifier.fix(ty, "float"));
            }
            _ => Vec::new(),
        };
        same.into_iter().for_each(|(one, other)| unifier.unify(one, other));
    }

    fn pattern(&mut self, pattern: &'a Pattern, ty: Ty) {
        let types = &self.database.types;
        match &pattern.kind {
            PatternKind::Wildcard => {}
            PatternKind::Name(name) => self.scope.push((name, ty)),
            PatternKind::Equal(literal) => self.expect(literal, ty),
            PatternKind::Any(choices) => choices.iter().for_each(|choice| self.pattern(choice, ty)),
            PatternKind::Record(parts) => {
                let fields: Vec<Ty> = parts.iter().map(|_| self.unifier.open()).collect();
                parts.iter().zip(&fields).for_each(|(part, &field)| self.pattern(part, field));
                self.unifier.demand(ty, Demand::Parts(fields));
            }
            PatternKind::Branch(tag, parts) => {
                let fields = types.owner(&tag.text).and_then(|owner| types.fields(owner, &tag.text));
                for (part, name) in parts.iter().zip(fields.unwrap_or_default()) {
                    let field = self.unifier.named(name);
                    self.pattern(part, field);
                }
            }
        }
    }
}
