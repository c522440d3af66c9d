//! Checks loops. Those over ranges and containers become plain ones.

use draupnir_ir::{Builtin, Functor, Local, Node, Op, Span, Test, Type};

use super::calls::CheckedCall;
use super::checker::{Checker, Meaning, Typed};
use super::nodes::{changed_in_place, choose, exit_unless, increment, labelled, over_vector};
use crate::ast::{Callee, Expression, ExpressionKind, Name, Pattern};
use crate::clause::{Kinds, unused_variable};
use crate::schema::Ty;

/// A loop over some streams, with the locals of an item and a turn for each.
fn over_streams(taken: Vec<(usize, Vec<Local>)>, turns: Vec<Node>, span: Span) -> Node {
    Node::statement(Op::Summing(Vec::new()), [Node::statement(Op::Items(taken), turns, span)], span)
}

impl<'a> Checker<'a, '_> {
    pub fn repetition(&mut self, statement: &'a Expression) -> Typed {
        let span = statement.span;
        let label = self.label();
        let mut ty = Ty::Unit;
        let node = self.scoped(|this| match &statement.kind {
            ExpressionKind::While(parts) => {
                let test = exit_unless(this.condition(&parts[0]), label);
                let body = this.turn(label, Vec::new(), &parts[1]);
                if matches!(parts[0].kind, ExpressionKind::Truth(true)) && !body.any(&|it| it.op == Op::Exit(label)) {
                    ty = Ty::Never;
                }
                Node::statement(Op::Loop(false), [Node::sequence([test, body], span)], span)
            }
            ExpressionKind::For(patterns, parts) => this.each(label, patterns, parts),
            ExpressionKind::Tuples(name, arguments, body) => this.tuples(label, name, arguments, body),
            ExpressionKind::Merge(arms) => {
                this.merge(label, &Vec::from_iter(arms.iter().map(|it| (&it.0, &*it.1.text, it.1.span, &it.2))), span)
            }
            _ => unreachable!("every other form is an expression or a statement"),
        });
        (labelled(label, [node], span), ty)
    }

    /// One turn of the loop with a label: some patterns take their values, and the body runs.
    pub fn turn(&mut self, label: Local, bindings: Vec<(&'a Pattern, Typed)>, body: &'a Expression) -> Node {
        self.scoped(|this| {
            let mut statements: Vec<_> = bindings.into_iter().map(|(it, value)| this.destructure(it, value)).collect();
            let onward = this.label();
            this.loops.push([label, onward]);
            statements.push(this.expression(body).0);
            this.loops.pop();
            labelled(onward, statements, body.span)
        })
    }

    fn each(&mut self, label: Local, patterns: &'a [Pattern], parts @ [source, body]: &'a [Expression; 2]) -> Node {
        let span = source.span;
        match (&source.kind, patterns) {
            (ExpressionKind::Name(name), [pattern]) if self.stream(source).is_some() => {
                self.merge(label, &[(pattern, name, span, body)], span)
            }
            (_, [counter, pattern]) if let Some((stream, ty)) = self.stream(source) => {
                let (index, place) = self.item(Ty::NUMBER, span);
                let (local, item) = self.item(ty, span);
                let turn = self.turn(label, vec![(counter, place), (pattern, item)], body);
                let turns = vec![Node::sequence([increment(index, span), turn], span)];
                let start = Node::integer(-1, Type::NUMBER, span).into_local(index);
                Node::sequence([start, over_streams(vec![(stream, vec![local])], turns, span)], span)
            }
            (ExpressionKind::Intrinsic(Callee::Range, limits), [pattern]) => self.range(label, pattern, limits, body),
            (ExpressionKind::Call(name, arguments), [pattern]) if self.emits(name) => {
                let Some(call) = self.arguments(name, arguments, span, true) else { return self.broken(span).0 };
                let CheckedCall { callee, streams, mut parts, result } = call;
                let (local, item) = self.item(result, span);
                parts.push(self.turn(label, vec![(pattern, item)], body));
                let is_stream = !streams.is_empty();
                let node = Node::statement(Op::Expand(callee, streams, Some(local)), parts, span);
                if is_stream { Node::statement(Op::Summing(Vec::new()), [node], span) } else { node }
            }
            _ => self.over_container(label, patterns, parts),
        }
    }

    fn over_container(&mut self, label: Local, patterns: &'a [Pattern], [source, body]: &'a [Expression; 2]) -> Node {
        let span = source.span;
        let (node, ty) = self.expression(source);
        let mut statements = Vec::new();
        let shared = self.variable_under(&node).map(|variable| (variable, node.clone()));
        let mut whole = self.hold(self.steady(node), &mut statements);
        let [index, length] = [(); 2].map(|()| self.local(Type::NUMBER));
        let (element, values) = match &ty {
            Ty::Vector(of) => {
                let (element, item) = self.item(Ty::clone(of), span);
                let place = (patterns.len() == 2).then(|| (self.get(index, span), Ty::NUMBER));
                (element, place.into_iter().chain([item]).collect())
            }
            Ty::Dictionary(of) => {
                let (element, key) = self.item(of[0].clone(), span);
                let operands = [whole.clone(), key.0.clone()];
                let value = self.typed(Op::Builtin(Builtin::Index), operands, of[1].clone(), span);
                let keys = self.typed(Op::Builtin(Builtin::Keys), [whole], Ty::vector(of[0].clone()), span).0;
                whole = self.hold(keys, &mut statements);
                (element, vec![key, value])
            }
            Ty::Never => (index, vec![self.broken(span); 2]),
            _ => {
                let error = span.error(format!("`for` cannot go through {}", self.unknowns.show(&ty)));
                let hint = "it takes a stream, a vector, a dictionary, `range(from, to)`, or what a function emits";
                (index, vec![self.refuse(error.with_hint(hint)); 2])
            }
        };
        let turn = self.turn(label, patterns.iter().zip(values).collect(), body);
        // Only a loop that changes the container needs a copy of it.
        if let Some((_, node)) = shared.filter(|it| !turn.any(&|node| changed_in_place(node) == Some(it.0))) {
            statements[0].parts[0] = node;
        }
        statements.push(over_vector(whole, [self.label(), index, length, element], turn));
        Node::sequence(statements, span)
    }

    /// The stream that an expression names, and the type of its items.
    pub fn stream(&self, expression: &Expression) -> Option<(usize, Ty)> {
        if let ExpressionKind::Name(name) = &expression.kind { self.stream_named(name) } else { None }
    }

    fn stream_named(&self, name: &str) -> Option<(usize, Ty)> {
        let binding = self.find(name)?;
        if let Meaning::Stream(stream) = binding.meaning { Some((stream, binding.ty)) } else { None }
    }

    fn merge(&mut self, label: Local, arms: &[(&'a Pattern, &str, Span, &'a Expression)], span: Span) -> Node {
        let mut taken = Vec::<(usize, Vec<Local>)>::new();
        let mut parts = Vec::new();
        for &(pattern, name, place, body) in arms {
            let Some((stream, ty)) = self.stream_named(name) else {
                return self.refuse(place.error(format!("`{name}` is not a stream of this function"))).0;
            };
            if taken.iter().any(|(other, _)| *other == stream) {
                return self.refuse(place.error(format!("this `merge` has two branches for `{name}`"))).0;
            }
            let (local, item) = self.item(ty, place);
            taken.push((stream, vec![local]));
            parts.push(self.turn(label, vec![(pattern, item)], body));
        }
        over_streams(taken, parts, span)
    }

    /// A loop that counts as `range` does in a rule. It ends where a step would wrap around or gets nowhere.
    fn range(&mut self, label: Local, pattern: &'a Pattern, limits: &'a [Expression], body: &'a Expression) -> Node {
        let span = pattern.span;
        let limits = self.expressions(limits);
        let (limits, ty) = self.alike(limits, Kinds::NUMERIC, "range");
        let mut statements = Vec::new();
        let limits: Vec<_> = limits.into_iter().map(|limit| self.hold(limit, &mut statements)).collect();
        let [at @ Node { op: Op::Get(counter), of, .. }, to, ..] = &limits[..] else { return self.broken(span).0 };
        let test = |test, a: &Node, b: &Node| Node::new(Op::Compare(test), [a.clone(), b.clone()], Type::Bool, span);
        let [zero, one] = [0, 1].map(|it| Node::integer(it, of.clone(), span));
        let step = limits.get(2);
        let rises = step.map_or(test(Test::LessOrEqual, at, to), |step| test(Test::Less, &zero, step));
        let rises = self.hold(rises, &mut statements);
        let mut onward = test(Test::Less, to, at);
        if let Some(step) = step {
            onward = choose(test(Test::Less, step, &zero), onward, test(Test::NotEqual, at, to));
        }
        let is_exact = step.is_none() && *of != Type::FLOAT;
        let down = Node::new(Op::Functor(Functor::Subtract), [zero, one.clone()], of.clone(), span);
        let step = step.cloned().unwrap_or_else(|| self.hold(choose(rises.clone(), one, down), &mut statements));
        let mut turn = vec![exit_unless(choose(rises.clone(), test(Test::Less, at, to), onward), label)];
        turn.push(self.turn(label, vec![(pattern, (at.clone(), ty))], body));
        let add = if *of == Type::NUMBER { Op::Builtin(Builtin::Advance) } else { Op::Functor(Functor::Add) };
        let mut next = Node::new(add, [at.clone(), step], of.clone(), span);
        if !is_exact {
            next = self.hold(next, &mut turn);
            let moves = choose(rises, test(Test::Less, at, &next), test(Test::Less, &next, at));
            turn.push(exit_unless(moves, label));
        }
        turn.push(next.into_local(*counter));
        statements.push(Node::statement(Op::Loop(true), [Node::sequence(turn, span)], span));
        Node::sequence(statements, span)
    }

    fn tuples(&mut self, label: Local, name: &Name, arguments: &'a [Expression], body: &'a Expression) -> Node {
        let span = name.span;
        let outer = self.scope.len();
        let Some((lookup, mut parts, locals)) = self.atom(name, arguments, true) else { return self.broken(span).0 };
        let failures = self.report.failures();
        let turn = self.turn(label, Vec::new(), body);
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
