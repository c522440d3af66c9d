//! Checks loops. Those over ranges and containers become plain ones.

use draupnir_ir::{Builtin, Diagnostic, Functor, Local, Node, Op, Span, Test, Type};

use super::checker::{Checker, Meaning, Typed, changed_in_place, choose, exit_unless, labelled};
use crate::ast::{Callee, Expression, ExpressionKind, Name, Pattern};
use crate::clause::{Kinds, unused_variable};
use crate::schema::Ty;

/// A loop over the elements of a vector that a local holds. `locals` are the label of the loop, and for the index, the length and the element.
pub(super) fn over_vector(vector: Node, locals: [Local; 4], body: Node) -> Node {
    let ([label, index, length, element], span) = (locals, vector.span);
    let (number, integer) =
        (|it| Node::new(Op::Get(it), [], Type::NUMBER, span), |it| Node::integer(it, Type::NUMBER, span));
    let of = if let Type::Vector(of) = &vector.of { Type::clone(of) } else { Type::Unit };
    let turn = [
        Node::new(Op::Functor(Functor::Add), [number(index), integer(1)], Type::NUMBER, span).into_local(index),
        exit_unless(Node::new(Op::Compare(Test::Less), [number(index), number(length)], Type::Bool, span), label),
        Node::new(Op::Builtin(Builtin::Index), [vector.clone(), number(index)], of, span).into_local(element),
        body,
    ];
    let length = Node::new(Op::Builtin(Builtin::Len), [vector], Type::NUMBER, span).into_local(length);
    let turns = Node::statement(Op::Loop(true), [Node::sequence(turn, span)], span);
    labelled(label, [length, integer(-1).into_local(index), turns], span)
}

/// A loop over some streams, with the locals of an item and a turn for each.
fn over_streams(taken: Vec<(usize, Vec<Local>)>, turns: Vec<Node>, span: Span) -> Node {
    Node::statement(Op::Summing(Vec::new()), [Node::statement(Op::Items(taken), turns, span)], span)
}

impl<'a> Checker<'a, '_> {
    pub fn repetition(&mut self, statement: &'a Expression) -> Typed {
        let (span, label, mut ty) = (statement.span, self.local(Type::Unit), Ty::Unit);
        let node = self.scoped(|this| match &statement.kind {
            ExpressionKind::While(parts) => {
                let (test, body) =
                    (exit_unless(this.condition(&parts[0]), label), this.turn(label, Vec::new(), &parts[1]));
                if matches!(parts[0].kind, ExpressionKind::Truth(true)) && !body.any(&|it| it.op == Op::Exit(label)) {
                    ty = Ty::Never;
                }
                Node::statement(Op::Loop(false), [Node::sequence([test, body], span)], span)
            }
            ExpressionKind::For(patterns, parts) => this.each(label, patterns, parts),
            ExpressionKind::Tuples(name, arguments, body) => this.tuples(label, name, arguments, body),
            ExpressionKind::Merge(arms) => {
                this.merge(label, arms.iter().map(|it| (&it.0, &it.1.text[..], it.1.span, &it.2)), span)
            }
            _ => unreachable!("every other form is an expression or a statement"),
        });
        (labelled(label, [node], span), ty)
    }

    /// One turn of the loop with a label: some patterns take their values, and the body runs.
    pub fn turn(&mut self, label: Local, bindings: Vec<(&'a Pattern, Typed)>, body: &'a Expression) -> Node {
        self.scoped(|this| {
            let mut statements: Vec<_> = bindings.into_iter().map(|(it, value)| this.destructure(it, value)).collect();
            let onward = this.local(Type::Unit);
            this.loops.push([label, onward]);
            statements.push(this.expression(body).0);
            this.loops.pop();
            labelled(onward, statements, body.span)
        })
    }

    /// A new local, and what reads it.
    pub fn item(&mut self, ty: Ty, span: Span) -> (Local, Typed) {
        let of = self.lower(&ty, span);
        let local = self.local(of);
        (local, (self.get(local, span), self.unknowns.resolve(&ty)))
    }

    fn each(&mut self, label: Local, patterns: &'a [Pattern], [source, body]: &'a [Expression; 2]) -> Node {
        let span = source.span;
        match (&source.kind, patterns) {
            (ExpressionKind::Name(name), [pattern]) if self.stream(source).is_some() => {
                return self.merge(label, [(pattern, &name[..], span, body)].into_iter(), span);
            }
            (_, [counter, pattern]) if let Some(stream) = self.stream(source) => {
                return self.numbered(label, [counter, pattern], stream, (span, body));
            }
            (ExpressionKind::Intrinsic(Callee::Range, limits), [pattern]) => {
                return self.range(label, pattern, limits, body);
            }
            (ExpressionKind::Call(name, arguments), [pattern]) if self.emits(name) => {
                let Some((id, streams, mut parts, ty)) = self.arguments(name, arguments, span, true) else {
                    return self.broken(span).0;
                };
                let (local, item) = self.item(ty, span);
                parts.push(self.turn(label, vec![(pattern, item)], body));
                let is_stream = !streams.is_empty();
                let node = Node::statement(Op::Expand(id, streams, Some(local)), parts, span);
                return if is_stream { Node::statement(Op::Summing(Vec::new()), [node], span) } else { node };
            }
            _ => {}
        }
        let ((node, ty), mut statements) = (self.expression(source), Vec::new());
        let shared = self.variable_under(&node).map(|variable| (variable, node.clone()));
        let mut whole = self.hold(self.steady(node), &mut statements);
        let [index, length] = [(); 2].map(|()| self.local(Type::NUMBER));
        let (element, mut values) = match &ty {
            Ty::Vector(of) => {
                let (element, item) = self.item(Ty::clone(of), span);
                (
                    element,
                    if patterns.len() == 2 { vec![(self.get(index, span), Ty::NUMBER), item] } else { vec![item] },
                )
            }
            Ty::Dictionary(of) => {
                let (element, key) = self.item(of[0].clone(), span);
                let value =
                    self.typed(Op::Builtin(Builtin::Index), [whole.clone(), key.0.clone()], of[1].clone(), span);
                let keys = self.typed(Op::Builtin(Builtin::Keys), [whole], Ty::vector(of[0].clone()), span).0;
                whole = self.hold(keys, &mut statements);
                (element, vec![key, value])
            }
            Ty::Never => (index, vec![self.broken(span); 2]),
            _ => {
                let error = Diagnostic::error(span, format!("`for` cannot go through {}", self.unknowns.show(&ty)));
                let hint = "it takes a stream, a vector, a dictionary, `range(from, to)`, or what a function emits";
                (index, vec![self.refuse(error.with_hint(hint)); 2])
            }
        };
        let turn = self.turn(label, patterns.iter().zip(values.drain(..)).collect(), body);
        // Only a loop that changes the container needs a copy of it.
        if let Some((_, node)) = shared.filter(|it| !turn.any(&|node| changed_in_place(node) == Some(it.0))) {
            statements[0].parts[0] = node;
        }
        statements.push(over_vector(whole, [self.local(Type::Unit), index, length, element], turn));
        Node::sequence(statements, span)
    }

    /// `for i, x in xs` over a stream.
    fn numbered(
        &mut self,
        label: Local,
        [counter, pattern]: [&'a Pattern; 2],
        (stream, ty): (usize, Ty),
        (span, body): (Span, &'a Expression),
    ) -> Node {
        let ((index, place), (local, item)) = (self.item(Ty::NUMBER, span), self.item(ty, span));
        let [before, one] = [-1, 1].map(|it| Node::integer(it, Type::NUMBER, span));
        let next = Node::new(Op::Functor(Functor::Add), [place.0.clone(), one], Type::NUMBER, span).into_local(index);
        let turn = Node::sequence([next, self.turn(label, vec![(counter, place), (pattern, item)], body)], span);
        Node::sequence([before.into_local(index), over_streams(vec![(stream, vec![local])], vec![turn], span)], span)
    }

    /// The stream that an expression names, and the type of its items.
    pub fn stream(&self, expression: &Expression) -> Option<(usize, Ty)> {
        if let ExpressionKind::Name(name) = &expression.kind { self.stream_named(name) } else { None }
    }

    fn stream_named(&self, name: &str) -> Option<(usize, Ty)> {
        let binding = self.find(name)?;
        if let Meaning::Stream(stream) = binding.meaning { Some((stream, binding.ty)) } else { None }
    }

    fn merge(
        &mut self,
        label: Local,
        arms: impl Iterator<Item = (&'a Pattern, &'a str, Span, &'a Expression)>,
        span: Span,
    ) -> Node {
        let (mut taken, mut parts) = (Vec::<(usize, Vec<Local>)>::new(), Vec::new());
        for (pattern, name, place, body) in arms {
            let Some((stream, ty)) = self.stream_named(name) else {
                return self.refuse(Diagnostic::error(place, format!("`{name}` is not a stream of this function"))).0;
            };
            if taken.iter().any(|(other, _)| *other == stream) {
                return self.refuse(Diagnostic::error(place, format!("this `merge` has two branches for `{name}`"))).0;
            }
            let (local, item) = self.item(ty, place);
            taken.push((stream, vec![local]));
            parts.push(self.turn(label, vec![(pattern, item)], body));
        }
        over_streams(taken, parts, span)
    }

    /// The items of a stream as a vector.
    pub fn collected(&mut self, stream: usize, ty: Ty, span: Span) -> Typed {
        let (local, (item, _)) = self.item(ty.clone(), span);
        let ((empty, ty), mut statements) =
            (self.typed(Op::Builtin(Builtin::Vector), [], Ty::vector(ty), span), Vec::new());
        let vector = self.hold(empty, &mut statements);
        let push = Node::statement(Op::Builtin(Builtin::Push), [vector.clone(), item], span);
        statements.extend([Node::statement(Op::Items(vec![(stream, vec![local])]), [push], span), vector]);
        (Node::sequence(statements, span), ty)
    }

    /// It counts as `range` does in a rule, and ends where a step would wrap around or gets nowhere.
    fn range(&mut self, label: Local, pattern: &'a Pattern, limits: &'a [Expression], body: &'a Expression) -> Node {
        let (span, limits) = (pattern.span, limits.iter().map(|it| self.expression(it)).collect());
        let ((limits, ty), mut statements) = (self.alike(limits, Kinds::NUMERIC, "range"), Vec::new());
        let mut limits = limits.into_iter().map(|limit| self.hold(limit, &mut statements)).collect::<Vec<_>>();
        let (Op::Get(counter), of) = (limits[0].op.clone(), limits[0].of.clone()) else { return self.broken(span).0 };
        let test = |test, one: &Node, other: &Node| {
            Node::new(Op::Compare(test), [one.clone(), other.clone()], Type::Bool, span)
        };
        let apply = |functor, one: &Node, other: &Node| {
            Node::new(Op::Functor(functor), [one.clone(), other.clone()], of.clone(), span)
        };
        let (step, [zero, one]) = (limits.drain(2..).next(), [0, 1].map(|it| Node::integer(it, of.clone(), span)));
        let (at, to) = (&limits[0], &limits[1]);
        let rises = step.as_ref().map_or(test(Test::LessOrEqual, at, to), |step| test(Test::Less, &zero, step));
        let rises = self.hold(rises, &mut statements);
        let (mut onward, mut turn) = (test(Test::Less, to, at), Vec::new());
        if let Some(step) = &step {
            onward = choose(test(Test::Less, step, &zero), onward, test(Test::NotEqual, at, to));
        }
        let unit = || choose(rises.clone(), one.clone(), apply(Functor::Subtract, &zero, &one));
        let is_exact = step.is_none() && of != Type::FLOAT;
        let step = step.unwrap_or_else(|| self.hold(unit(), &mut statements));
        turn.push(exit_unless(choose(rises.clone(), test(Test::Less, at, to), onward), label));
        turn.push(self.turn(label, vec![(pattern, (at.clone(), ty))], body));
        let add = if of == Type::NUMBER { Op::Builtin(Builtin::Advance) } else { Op::Functor(Functor::Add) };
        let mut next = Node::new(add, [at.clone(), step], of.clone(), span);
        if !is_exact {
            next = self.hold(next, &mut turn);
            let moves = choose(rises, test(Test::Less, at, &next), test(Test::Less, &next, at));
            turn.push(exit_unless(moves, label));
        }
        turn.push(next.into_local(counter));
        statements.push(Node::statement(Op::Loop(true), [Node::sequence(turn, span)], span));
        Node::sequence(statements, span)
    }

    fn tuples(&mut self, label: Local, name: &Name, arguments: &'a [Expression], body: &'a Expression) -> Node {
        let (span, outer) = (name.span, self.scope.len());
        let Some((lookup, mut parts, locals)) = self.atom(name, arguments, true) else { return self.broken(span).0 };
        let (failures, turn) = (self.report.failures(), self.turn(label, Vec::new(), body));
        // A misspelt name takes its column, where it was meant to match.
        for new in self.scope[outer..].iter().filter(|it| !it.name.starts_with('_')) {
            let is_read = |node: &Node| matches!(node.op, Op::Get(local) if new.meaning == Meaning::Value(local));
            if !self.report.is_full() && self.report.failures() == failures && !turn.any(&is_read) {
                self.report.add(unused_variable(new.name, new.span, self.scope[..outer].iter().map(|it| it.name)));
            }
        }
        if locals.is_empty() {
            let holds = Node::new(Op::Holds(lookup), parts, Type::Bool, span);
            return Node::sequence([exit_unless(holds, label), turn], span);
        }
        parts.push(turn);
        Node::statement(Op::Tuples(lookup, locals), parts, span)
    }
}
