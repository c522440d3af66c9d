//! Checks the calls of functors and functions, and the atoms of relations.

use draupnir_ir::{Builtin, Diagnostic, FunctorId, Local, Lookup, Node, Op, Span, Type, counted};

use super::builtins::is_built_in;
use super::checker::{Checker, HIDDEN, Typed};
use crate::ast::{Expression, ExpressionKind, Name};
use crate::schema::Ty;

impl<'a> Checker<'a, '_> {
    /// Whether it names a function whose result is a stream.
    pub fn emits(&self, name: &Name) -> bool {
        self.schema.functors.find(&name.text).is_some_and(|signature| signature.emits())
    }

    /// The callee, the streams that it is handed, its other arguments, and the type of its result. If it `runs_beside` the
    /// caller, that may change its variables meanwhile.
    pub fn arguments(
        &mut self,
        name: &Name,
        arguments: &'a [Expression],
        span: Span,
        runs_beside: bool,
    ) -> Option<(FunctorId, Vec<usize>, Vec<Node>, Ty)> {
        let signature = self.schema.functors.get(name, self.report)?;
        let (count, callee) = (signature.parameters.len(), &name.text);
        if count != arguments.len() {
            let [takes, given] = [counted(count, "parameter"), counted(arguments.len(), "argument")];
            let error = Diagnostic::error(span, format!("`@{callee}` has {takes}, but is given {given}"));
            self.report.add(error.with_label(signature.name.span, "declared here"));
            return None;
        }
        let (mut streams, mut parts, header) = (Vec::new(), Vec::new(), signature.function.as_ref());
        for (at, argument) in arguments.iter().enumerate() {
            let wanted = header.map_or(Ty::Declared(signature.parameters[at].clone()), |it| it.parameters[at].clone());
            let user = || format!("argument {} of `@{callee}`", at + 1);
            if !signature.is_stream(at) {
                let node = self.expect(argument, &wanted, &user);
                parts.push(if runs_beside { self.steady(node) } else { node });
                continue;
            }
            let Some((stream, ty)) = self.stream(argument).filter(|(stream, _)| !streams.contains(stream)) else {
                let error = Diagnostic::error(argument.span, format!("{} must be a stream of this function", user()));
                self.report.add(error.with_hint(match &argument.kind {
                    ExpressionKind::Call(inner, _) if self.emits(inner) => {
                        format!("read what `@{0}` emits in a loop: `for y in @{0}(...) {{ ... }}`", inner.text)
                    }
                    _ => "each can be handed on once in a call; a function takes a vector as `vec<T>`".into(),
                }));
                return None;
            };
            self.fit((Node::sequence([], argument.span), ty), &wanted, &|| format!("an item of {}", user()));
            streams.push(stream);
        }
        Some((
            signature.id,
            streams,
            parts,
            header.map_or(Ty::Declared(signature.result.clone()), |it| it.result.clone()),
        ))
    }

    pub fn call(&mut self, name: &Name, arguments: &'a [Expression], span: Span) -> Typed {
        let Some((id, streams, mut parts, ty)) = self.arguments(name, arguments, span, false) else {
            return self.broken(span);
        };
        match (self.emits(name), streams.is_empty()) {
            (false, true) => self.typed(Op::Call(id), parts, ty, span),
            (false, false) => self.typed(Op::Expand(id, streams, None), parts, ty, span),
            (true, true) => self.typed(Op::Call(id), parts, Ty::vector(ty), span),
            (true, false) if self.header.written.collects => {
                let (of, mut statements) = (self.lower(&ty, span), Vec::new());
                let (local, (empty, ty)) =
                    (self.local(of), self.typed(Op::Builtin(Builtin::Vector), [], Ty::vector(ty), span));
                let vector = self.hold(empty, &mut statements);
                parts.push(Node::statement(Op::Builtin(Builtin::Push), [vector.clone(), self.get(local, span)], span));
                statements.extend([Node::statement(Op::Expand(id, streams, Some(local)), parts, span), vector]);
                (Node::sequence(statements, span), ty)
            }
            (true, false) => {
                let error = Diagnostic::error(
                    span,
                    format!("`@{}` gives a stream, which can only be read in order", name.text),
                );
                let hint =
                    "write `for x in` before it; to use it as a vector, write `collect` after the type of the result";
                self.refuse(error.with_hint(hint))
            }
        }
    }

    /// `name(arguments)`. A relation wins over what is built in, so that a new built-in name breaks no program.
    pub fn named(&mut self, name: &Name, arguments: &'a [Expression], is_dotted: bool, span: Span) -> Typed {
        let prefix = arguments.first().filter(|_| is_dotted).and_then(|first| self.instance_path(first));
        let (relation, columns) = match prefix {
            Some(prefix) => (Name { text: format!("{prefix}.{}", name.text), span: name.span }, &arguments[1..]),
            None => (name.clone(), arguments),
        };
        if (is_dotted && columns.len() == arguments.len()) || self.schema.find(&relation.text).is_none() {
            return self.builtin(&name.text, name.span, arguments, span);
        }
        match self.atom(&relation, columns, false) {
            Some((lookup, key, _)) => (Node::new(Op::Holds(lookup), key, Type::Bool, span), Ty::Bool),
            None => self.broken(span),
        }
    }

    /// The text of `a.b`, if `a` is no variable.
    fn instance_path(&self, expression: &Expression) -> Option<String> {
        match &expression.kind {
            ExpressionKind::Name(name) => self.find(name).is_none().then(|| name.clone()),
            ExpressionKind::Field(outer, name) => Some(format!("{}.{}", self.instance_path(outer)?, name.text)),
            _ => None,
        }
    }

    /// How an atom reads its relation, its key, and if it `declares` names, a local for each other column.
    pub fn atom(
        &mut self,
        name: &Name,
        arguments: &'a [Expression],
        declares: bool,
    ) -> Option<(Lookup, Vec<Node>, Vec<Local>)> {
        let relation = self.schema.relation(name, self.report)?;
        let (columns, text) = (self.schema.attributes(relation), &name.text);
        let fault = match () {
            () if self.schema.is_inline(relation) => Some("is `inline`, so it has no tuples to read".to_owned()),
            () if columns.len() == arguments.len() => None,
            () => Some(format!(
                "has {}, but is given {}",
                counted(columns.len(), "column"),
                counted(arguments.len(), "argument")
            )),
        };
        if let Some(fault) = fault {
            let (error, hint) =
                (Diagnostic::error(name.span, format!("`{text}` {fault}")), is_built_in(text).then_some(HIDDEN));
            self.report.add(hint.into_iter().fold(error, Diagnostic::with_hint));
            return None;
        }
        let (mut lookup, mut key) = (Lookup { relation, key: Vec::new(), taken: Vec::new() }, Vec::new());
        let mut names: Vec<(Option<&str>, Span, Ty)> = Vec::new();
        for (at, (argument, column)) in arguments.iter().zip(columns).enumerate() {
            let ty = Ty::Declared(column.declared.clone());
            match &argument.kind {
                ExpressionKind::Wildcard if declares => {
                    lookup.taken.push(at);
                    names.push((None, argument.span, ty));
                }
                ExpressionKind::Wildcard => {}
                ExpressionKind::Name(own) if declares && self.find(own).is_none() => {
                    if names.iter().any(|(other, ..)| *other == Some(own)) {
                        let error = Diagnostic::error(argument.span, format!("`{own}` is named twice in this atom"));
                        self.report.add(error.with_hint("name the second differently, and compare them with `if`"));
                    }
                    lookup.taken.push(at);
                    names.push((Some(own), argument.span, ty));
                }
                _ => {
                    lookup.key.push(at);
                    key.push(
                        self.expect(argument, &ty.widened(), &|| format!("column `{}` of `{text}`", column.name.text)),
                    );
                }
            }
        }
        let local = |(name, span, ty): (Option<&'a str>, _, _)| match name {
            Some(name) => self.declare(name, span, ty),
            None => self.item(ty, span).0,
        };
        Some((lookup, key, names.into_iter().map(local).collect()))
    }
}
