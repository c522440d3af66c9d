//! Turns a loop over a stream into aggregates, where that is proved to mean the same.
//!
//! One turn is run on terms. If it takes each variable `s` to `s + e`, or to the same by another [monoid](monoids),
//! with no variable of the loop in `e`, the order of the items cannot show. Then the *lift* of an item is what a turn
//! makes of the neutral value, the *combine* is that operation, and the *finish* is the function with the folded values
//! in the place of its loop.

use draupnir_ir::{
    Aggregate, CallPart, Constant, Expr, Fold, Function, Functor, Literal, Local, Node, Op, Range, Type, UserFold,
    Variable,
};

use super::algebra::Algebra;
use super::items::{only_loop, streams};
use super::language::monoids;
use super::symbolic::{Execution, Obstacle};
use super::{Optimiser, callee, item};
use crate::rules::{fresh, same};

/// Each is an aggregate, which reads the items once more.
const MOST_VARIABLES: usize = 16;

/// A variable that a loop folds into.
struct Folded {
    local: Local,
    combine: Functor,
    neutral: Node,
}

impl Folded {
    fn function(&self) -> Fold {
        match self.combine {
            Functor::Add => Fold::Sum,
            Functor::Min => Fold::Min,
            Functor::Max => Fold::Max,
            other => Fold::By(other),
        }
    }
}

impl Optimiser<'_> {
    /// The literals that stand for a call.
    pub fn fold(
        &mut self,
        call: &Aggregate,
        function: &Function,
        variables: &mut Vec<Variable>,
    ) -> Result<Vec<Literal>, Obstacle> {
        let (id, arguments, span) = callee(call);
        let (columns, turn) = only_loop(function).map_err(|reason| (self.functors[id].span, reason))?;
        let folded = self.prove(function, turn)?;
        let Some(stream) = streams(&mut call.clone()).next().filter(|_| !folded.is_empty()).cloned() else {
            return Err((turn.span, "this changes no variable"));
        };
        let mut finish = Function { streams: Vec::new(), ..function.clone() };
        let mut literals = Vec::new();
        let mut totals = arguments.to_vec();
        let mut combines = Vec::new();
        for own in &folded {
            let of = own.neutral.of.clone();
            let lift = lift(function, columns, turn, &folded, own);
            let target = self.derive(id, ":lift", lift, &[arguments, item(&stream, function)].concat());
            let Op::Constant(neutral) = own.neutral.op.clone() else { continue };
            let user = Box::new(UserFold {
                functor: id,
                part: CallPart::Variable,
                terms: vec![Expr::Constant(neutral)],
                span,
            });
            let result = fresh(variables, of.kind());
            let mut aggregate =
                Aggregate { result, function: own.function(), user: Some(user), target, ..stream.clone() };
            let whole = Literal::Aggregate(aggregate.clone());
            aggregate.injected = call.injected.iter().copied().filter(|&outer| whole.names(outer)).collect();
            literals.push(Literal::Aggregate(aggregate));
            totals.push(Expr::Variable(result));
            let total = finish.local(of.clone());
            finish.parameters.push(total);
            let [so_far, mut value] =
                [own.local, total].map(|local| Node::new(Op::Get(local), [], of.clone(), turn.span));
            if of != Type::FLOAT {
                value = Node::new(Op::Functor(own.combine), [so_far, value], of, turn.span);
            }
            combines.push(value.into_local(own.local));
        }
        replace_loop(&mut finish.body, &Node::statement(Op::Sequence, combines, turn.span));
        let value = self.derive(id, ":finish", finish, &totals);
        literals.push(match function.emits {
            true => Literal::Range(Range { variable: call.result, terms: vec![value] }),
            false => same(call.result, value),
        });
        let folds = Vec::from_iter(folded.iter().map(|it| format!("`{}`", it.function()))).join(", ");
        self.remark(span, id, &format!("is proved associative and commutative, so it is Coalesced, by {folds}"));
        Ok(literals)
    }

    fn prove(&mut self, function: &Function, turn: &Node) -> Result<Vec<Folded>, Obstacle> {
        if !function.effects.lookups.is_empty() {
            return Err((function.body.span, "this reads a relation"));
        }
        let mut before = Vec::new();
        statements_before(&function.body, turn, &mut before)?;
        let is_slow = |id: usize| self.functors[id].function.as_ref().is_none_or(|it| it.may_be_slow());
        if let Some(call) = before.iter().find(|it| matches!(it.op, Op::Call(id) if is_slow(id))) {
            return Err((call.span, "this call comes before the loop, and would be made again for each item"));
        }
        // The variables of the loop, each with a statement that changes it.
        let mut changes: Vec<(Local, &Node)> = Vec::new();
        for (local, node) in turn.nodes().filter_map(|node| Some((changed_local(node)?, node))) {
            if before.iter().any(|it| it.op == Op::Set(local)) && changes.iter().all(|&(known, _)| known != local) {
                changes.push((local, node));
            }
        }
        if changes.len() > MOST_VARIABLES || self.effort == 0 {
            return Err((turn.span, "there is too much here to look through"));
        }
        let get = |&(local, _): &(Local, _)| Node::new(Op::Get(local), [], function.locals[local].clone(), turn.span);
        let state: Vec<Node> = changes.iter().map(get).collect();
        // These terms are never run, so they may be regrouped.
        let mut execution = Execution::new(Algebra::new(self.word_size, self.is_checked, true), self.functors);
        let starts: Vec<_> = state.iter().map(|node| execution.run(node)).collect::<Result<_, _>>()?;
        changes.iter().zip(&starts).for_each(|(&(local, _), &start)| execution.set(local, start));
        execution.run(turn)?;
        if let Some(span) = execution.early_exit() {
            return Err((span, "this leaves the loop, so the items before it count and the others do not"));
        }
        let ends = execution.state.take().ok_or((turn.span, "this always fails"))?.values;
        execution.algebra.saturate(&mut self.effort);
        let best = execution.algebra.best(&state);
        if let Some(&(_, span)) = execution.hazards.iter().find(|&&(term, _)| !best.is_free(term)) {
            return Err((span, "what this does depends on the items before"));
        }
        let fold = |(&(local, change), start): (&(Local, &Node), _)| {
            let of = function.locals[local].clone();
            let span = change.span;
            if change.op == Op::Accumulate(local) {
                let is_zero =
                    |it: &&Node| it.op != Op::Set(local) || it.parts[0].op == Op::Constant(Constant::Float(0));
                let additions = |node: &Node| node.nodes().filter(|it| it.op == change.op).count();
                let is_alone = before.iter().all(is_zero) && additions(&function.body) == additions(turn);
                let folded = Folded { local, combine: Functor::Add, neutral: Node::integer(0, of, span) };
                return is_alone.then_some(folded).ok_or((span, "this sum of floats has more in it than the items"));
            }
            let mut known = monoids(&of, self.word_size).into_iter();
            let combine = known.find(|&(functor, ..)| best.is_joined(ends[&local], functor, start));
            let reason = match of {
                Type::FLOAT => "floats are folded only by `+=` into a variable that the loop does not read",
                _ => {
                    "this is not shown to combine the variable with a value of the item alone, in a way that ignores order"
                }
            };
            let (combine, _, neutral) = combine.ok_or((span, reason))?;
            if self.is_checked && combine == Functor::Multiply && of == Type::NUMBER {
                return Err((span, "a product of numbers is checked for overflow at each item"));
            }
            Ok(Folded { local, combine, neutral: Node::integer(neutral as i64, of, span) })
        };
        changes.iter().zip(starts).map(fold).collect()
    }
}

/// The local that a statement sets or adds to.
fn changed_local(node: &Node) -> Option<Local> {
    if let Op::Set(local) | Op::Accumulate(local) = node.op { Some(local) } else { None }
}

/// Gathers the nodes that are done with before a turn, and says whether it has come to that. A lift repeats them for
/// each item, so they must be cheap.
fn statements_before<'a>(node: &'a Node, turn: &Node, before: &mut Vec<&'a Node>) -> Result<bool, Obstacle> {
    if std::ptr::eq(node, turn) {
        return Ok(true);
    }
    if matches!(node.op, Op::Loop(_) | Op::Emit) || node.of.is_container() {
        return Err((node.span, "this comes before or around the loop, and is more than a plain value"));
    }
    for part in &node.parts {
        if statements_before(part, turn, before)? {
            return Ok(true);
        }
    }
    before.push(node);
    Ok(false)
}

/// Puts a statement in the place of the loop over a stream. Where the statement adds to a float, it then sets it.
fn replace_loop(body: &mut Node, statement: &Node) {
    body.rewrite(&mut |node| {
        if let Op::Items(_) = node.op {
            *node = statement.clone();
        }
    });
    let sums: Vec<Local> = statement.nodes().filter_map(changed_local).collect();
    body.rewrite(&mut |node| match &mut node.op {
        Op::Summing(locals) => locals.retain(|local| !sums.contains(local)),
        &mut Op::Accumulate(local) if sums.contains(&local) => node.op = Op::Set(local),
        _ => {}
    });
}

/// The function of the parameters and an item that gives what one turn folds into a variable.
fn lift(function: &Function, columns: &[Local], turn: &Node, folded: &[Folded], own: &Folded) -> Function {
    let mut body = function.body.clone();
    let span = turn.span;
    let result = own.neutral.of.clone();
    // Where the loop is not reached, nothing is folded.
    body.rewrite(&mut |node| match node.op {
        Op::Return => {
            node.parts = vec![Node::sequence([&node.parts[..], std::slice::from_ref(&own.neutral)].concat(), span)]
        }
        Op::Emit => node.op = Op::Sequence,
        _ => {}
    });
    let value = Node::statement(Op::Return, [Node::new(Op::Get(own.local), [], result.clone(), span)], span);
    let statements = folded.iter().map(|it| it.neutral.clone().into_local(it.local)).chain([turn.clone(), value]);
    replace_loop(&mut body, &Node::sequence(statements.collect::<Vec<_>>(), span));
    let parameters = [&function.parameters, columns].concat();
    let body = Node::sequence([body, own.neutral.clone()], span);
    Function { parameters, streams: Vec::new(), result, emits: false, body, ..function.clone() }
}
