//! Checks the calls of functors and functions, and the atoms of relations.

use draupnir_ir::{Builtin, FunctorId, Local, Lookup, Node, Op, Span, Type};

use super::builtins::is_built_in;
use super::checker::{Checker, HIDDEN, Typed, named_twice};
use crate::ast::{Expression, ExpressionKind, Name};
use crate::schema::{Ty, miscount};

/// A call whose arguments have been checked.
pub(super) struct CheckedCall {
    pub callee: FunctorId,
    /// The streams that the callee is handed, and its other arguments.
    pub streams: Vec<usize>,
    pub parts: Vec<Node>,
    pub result: Ty,
}

/// How an atom reads its relation, its key, and a local for each column that it takes.
type CheckedAtom = (Lookup, Vec<Node>, Vec<Local>);

impl<'a> Checker<'a, '_> {
    /// Whether it names a function whose result is a stream.
    pub fn emits(&self, name: &Name) -> bool {
        self.schema.functors.find(&name.text).is_some_and(|signature| signature.emits())
    }

    /// Checks a call. If the callee runs `beside` the caller, the caller may change its variables meanwhile.
    pub fn arguments(&mut self, name: &Name, given: &'a [Expression], span: Span, beside: bool) -> Option<CheckedCall> {
        let signature = self.schema.functors.get(name, self.report)?;
        let error = miscount(span, format_args!("`@{name}`"), "parameter", signature.parameters.len(), given.len());
        self.report.check(error.map(|error| error.with_label(signature.name.span, "declared here")))?;
        let header = signature.function.as_ref();
        let result = header.map_or(Ty::Declared(signature.result.clone()), |it| it.result.clone());
        let mut call = CheckedCall { callee: signature.id, streams: Vec::new(), parts: Vec::new(), result };
        for (at, argument) in given.iter().enumerate() {
            let wanted = header.map_or(Ty::Declared(signature.parameters[at].clone()), |it| it.parameters[at].clone());
            let user = || format!("argument {} of `@{name}`", at + 1);
            if !signature.is_stream(at) {
                let node = self.expect(argument, &wanted, &user);
                call.parts.push(if beside { self.steady(node) } else { node });
                continue;
            }
            let Some((stream, ty)) = self.stream(argument).filter(|(stream, _)| !call.streams.contains(stream)) else {
                let error = argument.span.error(format!("{} must be a stream of this function", user()));
                return self.report.fail(error.with_hint(match &argument.kind {
                    ExpressionKind::Call(inner, _) if self.emits(inner) => {
                        format!("read what `@{inner}` emits in a loop: `for y in @{inner}(...) {{ ... }}`")
                    }
                    _ => "each can be handed on once in a call; a function takes a vector as `vec<T>`".into(),
                }));
            };
            self.fit((Node::sequence([], argument.span), ty), &wanted, &|| format!("an item of {}", user()));
            call.streams.push(stream);
        }
        Some(call)
    }

    pub fn call(&mut self, name: &Name, arguments: &'a [Expression], span: Span) -> Typed {
        let Some(call) = self.arguments(name, arguments, span, false) else { return self.broken(span) };
        let CheckedCall { callee, streams, parts, result } = call;
        match (self.emits(name), streams.is_empty()) {
            (false, true) => self.typed(Op::Call(callee), parts, result, span),
            (false, false) => self.typed(Op::Expand(callee, streams, None), parts, result, span),
            (true, true) => self.typed(Op::Call(callee), parts, Ty::vector(result), span),
            (true, false) if self.header.written.collects => {
                self.collected(result, parts, span, &|item| Op::Expand(callee, streams.clone(), Some(item)))
            }
            (true, false) => {
                let error = span.error(format!("`@{name}` gives a stream, which can only be read in order"));
                let hint =
                    "write `for x in` before it; to use it as a vector, write `collect` after the type of the result";
                self.refuse(error.with_hint(hint))
            }
        }
    }

    /// The vector of the items that a loop takes. `looping` gives the loop's operation for the local of an item, and
    /// `parts` are its operands before the body.
    pub fn collected(&mut self, ty: Ty, mut parts: Vec<Node>, span: Span, looping: &dyn Fn(Local) -> Op) -> Typed {
        let (local, (item, _)) = self.item(ty.clone(), span);
        let (empty, ty) = self.typed(Op::Builtin(Builtin::Vector), [], Ty::vector(ty), span);
        let mut statements = Vec::new();
        let vector = self.hold(empty, &mut statements);
        parts.push(Node::statement(Op::Builtin(Builtin::Push), [vector.clone(), item], span));
        statements.extend([Node::statement(looping(local), parts, span), vector]);
        (Node::sequence(statements, span), ty)
    }

    /// `name(arguments)`. A relation wins over what is built in, so that a new built-in name breaks no program.
    pub fn named(&mut self, name: &Name, arguments: &'a [Expression], is_dotted: bool, span: Span) -> Typed {
        let prefix = arguments.first().filter(|_| is_dotted).and_then(|first| self.instance_path(first));
        let (relation, columns) = match prefix {
            Some(prefix) => (Name { text: format!("{prefix}.{name}"), span: name.span }, &arguments[1..]),
            None => (name.clone(), arguments),
        };
        if (is_dotted && columns.len() == arguments.len()) || self.schema.find(&relation.text).is_none() {
            return self.builtin(&name.text, name.span, arguments, span);
        }
        let Some((lookup, key, _)) = self.atom(&relation, columns, false) else { return self.broken(span) };
        (Node::new(Op::Holds(lookup), key, Type::Bool, span), Ty::Bool)
    }

    /// The text of `a.b`, if `a` is no variable.
    fn instance_path(&self, expression: &Expression) -> Option<String> {
        match &expression.kind {
            ExpressionKind::Name(name) => self.find(name).is_none().then(|| name.clone()),
            ExpressionKind::Field(outer, name) => Some(format!("{}.{name}", self.instance_path(outer)?)),
            _ => None,
        }
    }

    /// Checks an atom. Only that of a loop `declares` names.
    pub fn atom(&mut self, name: &Name, arguments: &'a [Expression], declares: bool) -> Option<CheckedAtom> {
        let relation = self.schema.relation(name, self.report)?;
        let columns = self.schema.attributes(relation);
        let inline = || name.span.error(format!("`{name}` is `inline`, so it has no tuples to read"));
        let error = miscount(name.span, format_args!("`{name}`"), "column", columns.len(), arguments.len());
        let error = self.schema.is_inline(relation).then(inline).or(error);
        self.report.check(error.map(|error| error.with_hint_if(is_built_in(&name.text), HIDDEN)))?;
        let mut lookup = Lookup { relation, key: Vec::new(), taken: Vec::new() };
        let mut key = Vec::new();
        let mut names: Vec<(Option<&str>, Span, Ty)> = Vec::new();
        for (at, (argument, column)) in arguments.iter().zip(columns).enumerate() {
            let ty = Ty::Declared(column.declared.clone());
            let own = match &argument.kind {
                ExpressionKind::Wildcard if declares => None,
                ExpressionKind::Wildcard => continue,
                ExpressionKind::Name(own) if declares && self.find(own).is_none() => Some(own.as_str()),
                _ => {
                    lookup.key.push(at);
                    key.push(self.expect(argument, &ty.widened(), &|| format!("column `{}` of `{name}`", column.name)));
                    continue;
                }
            };
            if let Some(own) = own.filter(|_| names.iter().any(|other| other.0 == own)) {
                self.report.add(named_twice(own, argument.span, "atom"));
            }
            lookup.taken.push(at);
            names.push((own, argument.span, ty));
        }
        let local = |(name, span, ty): (Option<&'a str>, _, _)| match name {
            Some(name) => self.declare(name, span, ty),
            None => self.item(ty, span).0,
        };
        Some((lookup, key, names.into_iter().map(local).collect()))
    }
}
