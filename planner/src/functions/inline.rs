//! Puts short functions in the place of their calls, where the planner can seek by them and apply each test early.

use draupnir_ir::{Comparison, Constant, Expr, Functor, Kind, Literal, Node, Op, Span, Test, Type, Variable};

use super::Optimiser;
use super::symbolic::Execution;
use crate::inspect::is_volatile;
use crate::rules::call;

/// A longer formula is faster as native code than as a step for each operator.
const MOST_NODES: usize = 32;

impl Optimiser<'_> {
    pub fn inline(&mut self, term: &mut Expr, variables: &[Variable]) {
        let calls = self.calls(term);
        if calls.is_empty() {
            return;
        }
        let formula = self.node(term, variables, Span::default()).and_then(|node| self.formula(&node));
        if let Some(simple) = formula.and_then(|formula| to_term(&formula, self.is_checked)) {
            *term = simple;
            return self.remark_on(calls, "is a formula, and has become a part of its rule");
        }
        let Expr::Call(call) = term else { return };
        call.arguments.iter_mut().for_each(|argument| self.inline(argument, variables));
        let own = calls.into_iter().filter(|(span, _)| *span == call.span).collect();
        self.remark_on(own, "runs as native code inside a compute operator");
    }

    /// The comparisons that hold together where a test of a `bool` does.
    pub fn filters(&mut self, literal: &Literal, variables: &[Variable]) -> Option<Vec<Literal>> {
        let (term, wanted) = match literal {
            Literal::Compare(Comparison::NotEqual, term, Expr::Constant(Constant::Number(0))) => (term, true),
            &Literal::Compare(Comparison::Same, ref term, Expr::Constant(Constant::Number(it @ 0..=1))) => {
                (term, it == 1)
            }
            _ => return None,
        };
        let calls = self.calls(term);
        let mut filters = Vec::new();
        let mut test = self.node(term, variables, calls.first()?.0).filter(|node| node.of == Type::Bool)?;
        if !wanted {
            let span = test.span;
            let [no, yes] = [0, 1].map(|it| Node::integer(it, Type::Bool, span));
            test = Node::new(Op::If, [test, no, yes], Type::Bool, span);
        }
        add_filters(&self.formula(&test)?, self.is_checked, &mut filters)?;
        self.remark_on(calls, "only compares, and has become filters of its rule");
        Some(filters)
    }

    /// The place and the name of each call of a function in a term.
    fn calls(&self, term: &Expr) -> Vec<(Span, usize)> {
        let mut calls = Vec::new();
        term.for_each_call(&mut |call| calls.extend(call.functor.callee().map(|id| (call.span, id))));
        calls.retain(|&(_, id)| self.functors[id].function.is_some());
        calls
    }

    /// Says what has become of those calls that are written in the text.
    fn remark_on(&mut self, mut calls: Vec<(Span, usize)>, what: &str) {
        calls.retain(|&(span, id)| span != self.functors[id].span);
        calls.into_iter().for_each(|(span, id)| self.remark(span, id, what));
    }

    /// A term as a node whose locals are the variables, if it is the same whenever it is evaluated.
    fn node(&self, term: &Expr, variables: &[Variable], span: Span) -> Option<Node> {
        let of = Type::Plain(term.kind(variables));
        let call = match term {
            &Expr::Variable(variable) => return Some(Node::new(Op::Get(variable), [], of, span)),
            Expr::Constant(constant) => return Some(Node::new(Op::Constant(constant.clone()), [], of, span)),
            Expr::Call(call) => call,
        };
        let parts: Vec<Node> =
            call.arguments.iter().map(|it| self.node(it, variables, call.span)).collect::<Option<_>>()?;
        // A rule takes any number for a `bool`, and its `bool`s are numbers.
        let is_plain = parts.iter().all(|part| part.of != Type::Bool);
        let (op, of) = match call.functor {
            Functor::Sure(id) => {
                let callee = self.functors[id].function.as_ref().filter(|it| !it.emits)?;
                let takes_no_bool = callee.parameters.iter().all(|&it| callee.locals[it] != Type::Bool);
                takes_no_bool.then(|| (Op::Call(id), callee.result.clone()))?
            }
            functor if is_volatile(functor) => return None,
            Functor::Substr | Functor::Unmerged | Functor::Pattern => return None,
            Functor::Min | Functor::Max if parts.len() > 2 => return None,
            functor => (Op::Functor(functor), of),
        };
        (is_plain && !call.can_fail()).then(|| Node::new(op, parts, of, call.span))
    }

    /// The shortest way to write a node with its calls run, if that is short and nothing in it can fail.
    fn formula(&mut self, node: &Node) -> Option<Node> {
        let mut execution = Execution::new(self.algebra(), self.functors);
        let value = (self.effort > 0).then(|| execution.run(node).ok()).flatten();
        self.effort = self.effort.saturating_sub(execution.steps);
        let value = value.filter(|_| execution.hazards.is_empty())?;
        execution.algebra.saturate(&mut self.effort);
        execution.algebra.best(&[]).node(value, MOST_NODES, node.span)
    }
}

fn to_term(node: &Node, is_checked: bool) -> Option<Expr> {
    match &node.op {
        Op::Constant(constant) => Some(Expr::Constant(constant.clone())),
        &Op::Get(variable) => Some(Expr::Variable(variable)),
        &Op::Functor(functor) if functor != Functor::Substr && !node.parts.is_empty() => {
            let arguments = node.parts.iter().map(|part| to_term(part, is_checked)).collect::<Option<_>>()?;
            Some(call(functor, [node.parts[0].of.kind(), node.of.kind()], arguments, node.span, is_checked))
        }
        _ => None,
    }
}

fn add_filters(test: &Node, is_checked: bool, filters: &mut Vec<Literal>) -> Option<()> {
    match (&test.op, &test.parts[..]) {
        (Op::Constant(Constant::Number(1)), _) => Some(()),
        (Op::Functor(Functor::Min), both) => both.iter().try_for_each(|test| add_filters(test, is_checked, filters)),
        (Op::Compare(test), [left, right]) => {
            let comparison = match test {
                Test::Equal if left.of.kind() == Kind::Float => Comparison::Equal,
                Test::Equal => Comparison::Same,
                Test::NotEqual => Comparison::NotEqual,
                Test::Less => Comparison::Less,
                _ => Comparison::LessOrEqual,
            };
            filters.push(Literal::Compare(comparison, to_term(left, is_checked)?, to_term(right, is_checked)?));
            Some(())
        }
        _ => None,
    }
}
