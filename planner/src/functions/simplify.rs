//! Makes a body smaller, and a new function of one that has been cut from another.

use std::collections::HashSet;
use std::sync::Arc;

use draupnir_ir::{Effects, Expr, Function, Functor, FunctorId, Local, Node, Op, Type, UserFunctor};

use super::Optimiser;
use super::symbolic::Execution;

/// Each round takes out the statements that only those of the last one needed.
const ROUNDS: usize = 8;

/// Whether a node only computes, and cannot fail or warn, overflows aside.
pub(super) fn is_pure(node: &Node) -> bool {
    !node.any(&|it| match it.op {
        Op::Functor(functor) => it.can_fail() || functor == Functor::Substr,
        Op::Sequence => false,
        Op::If => it.of == Type::Unit,
        _ => !matches!(it.op, Op::Constant(_) | Op::Get(_) | Op::Compare(_) | Op::Record(_) | Op::HasTag(_)),
    })
}

/// The locals whose values a node uses.
pub(super) fn reads(node: &Node) -> HashSet<Local> {
    let read = |it: &Node| if let Op::Get(local) | Op::Accumulate(local) = it.op { Some(local) } else { None };
    node.nodes().filter_map(read).collect()
}

impl Optimiser<'_> {
    /// Whether a node is pure and cannot overflow, so that it may be evaluated where the program would not have.
    fn is_total(&self, node: &Node) -> bool {
        is_pure(node) && !(self.is_checked && node.any(&Node::may_overflow))
    }

    pub fn simplify(&mut self, function: &mut Function) {
        cut_unreachable(&mut function.body);
        self.simplify_terms(&mut function.body);
        drop_unused(&mut function.body);
    }

    fn simplify_terms(&mut self, node: &mut Node) {
        let has_laws = matches!(node.op, Op::Functor(_) | Op::Compare(_) | Op::If) && self.effort > 0;
        if !has_laws || !self.is_total(node) {
            return node.parts.iter_mut().for_each(|part| self.simplify_terms(part));
        }
        let mut execution = Execution::new(self.algebra(), self.functors);
        let Ok(value) = execution.run(node) else { return };
        execution.algebra.saturate(&mut self.effort);
        if let Some(smaller) = execution.algebra.best(&[]).node(value, node.size() - 1, node.span) {
            *node = smaller;
        }
    }

    /// Adds a function that is named after another, and gives a call of it with those of `arguments` that it needs.
    pub fn derive(&mut self, from: FunctorId, role: &str, mut function: Function, arguments: &[Expr]) -> Expr {
        self.simplify(&mut function);
        let used = reads(&function.body);
        let needed =
            function.parameters.iter().copied().zip(arguments.iter().cloned()).filter(|(it, _)| used.contains(it));
        let arguments;
        (function.parameters, arguments) = needed.unzip();
        let id = self.add(from, role, function);
        self.functors[id].call(id, arguments, self.functors[from].span)
    }

    pub fn add(&mut self, from: FunctorId, role: &str, mut function: Function) -> FunctorId {
        let mut effects = Effects { lookups: std::mem::take(&mut function.effects.lookups), ..Effects::default() };
        function.body.walk(&mut |node| {
            let callee = if let Op::Call(id) = node.op { Some(self.functors[id].function.as_ref()) } else { None };
            effects.can_fail |= node.can_fail() || callee.is_some_and(|it| it.is_none_or(|it| it.effects.can_fail));
            effects.may_overflow |=
                self.is_checked && node.may_overflow() || callee.flatten().is_some_and(|it| it.effects.may_overflow);
            effects.may_not_end |=
                node.op == Op::Loop(false) || callee.flatten().is_some_and(|it| it.effects.may_not_end);
        });
        let shape = |of: &Type| if let &Type::Record(shape) = of { Some(shape) } else { None };
        self.functors.push(UserFunctor {
            name: format!("{}{role}", self.functors[from].name),
            parameters: function.parameters.iter().map(|&local| function.locals[local].kind()).collect(),
            result: function.result.kind(),
            parameter_shapes: function.parameters.iter().map(|&local| shape(&function.locals[local])).collect(),
            result_shape: shape(&function.result),
            function: Some(Arc::new(Function { effects, ..function })),
            ..self.functors[from].clone()
        });
        self.functors.len() - 1
    }
}

/// Takes out what follows a statement that leaves, and says whether the node always leaves.
fn cut_unreachable(node: &mut Node) -> bool {
    let leaves: Vec<bool> = node.parts.iter_mut().map(cut_unreachable).collect();
    match node.op {
        Op::Loop(_) | Op::Items(_) | Op::Tuples(..) => false,
        Op::Summing(_) => leaves[0],
        Op::If => leaves[0] || leaves[1] && leaves[2],
        Op::Block(label) => leaves[0] && !node.any(&|it| it.op == Op::Exit(label)),
        _ => match leaves.iter().position(|&leaves| leaves) {
            Some(last) => {
                node.parts.truncate(last + 1);
                node.op = Op::Sequence;
                true
            }
            None => matches!(node.op, Op::Return | Op::Exit(_)),
        },
    }
}

/// Takes out the statements that give a pure value to a local that nothing reads.
pub(super) fn drop_unused(body: &mut Node) {
    for _ in 0..ROUNDS {
        let used = reads(body);
        let mut changed = false;
        body.rewrite(&mut |node| {
            if matches!(node.op, Op::Set(local) if !used.contains(&local)) && is_pure(&node.parts[0]) {
                *node = Node::sequence([], node.span);
                changed = true;
            }
        });
        if !changed {
            return;
        }
    }
}
