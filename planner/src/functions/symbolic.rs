//! Runs statements that have no loop and change no container on terms, in the place of values.

use std::collections::{BTreeMap, HashMap};

use draupnir_ir::{Builtin, Function, Local, Node, Op, Span, UserFunctor};
use egg::Id;

use super::algebra::Algebra;
use crate::sets::union;

/// The nodes that one execution visits, those of its callees included.
const MOST_STEPS: usize = 400;

/// The label that a `return` leaves, and the local that takes its value.
const RESULT: Local = Local::MAX;

/// What stands in the way, and where.
pub(super) type Obstacle = (Span, &'static str);

/// What is known on some paths.
#[derive(Clone)]
pub(super) struct PathState {
    /// Holds on exactly those paths.
    guard: Id,
    /// Any other local stands for itself.
    pub values: BTreeMap<Local, Id>,
    /// The floats that have been added to.
    added: Vec<Local>,
}

pub(super) struct Execution<'a> {
    pub algebra: Algebra,
    functors: &'a [UserFunctor],
    /// None where no path leads.
    pub state: Option<PathState>,
    /// By label, the paths that are on their way out of a block.
    exits: HashMap<Local, (PathState, Span)>,
    /// The terms that decide whether an operation fails, or what is added to a float, each with that operation.
    pub hazards: Vec<(Id, Span)>,
    pub steps: usize,
}

impl<'a> Execution<'a> {
    pub fn new(mut algebra: Algebra, functors: &'a [UserFunctor]) -> Self {
        let state = PathState { guard: algebra.truth(true), values: BTreeMap::new(), added: Vec::new() };
        Self { algebra, functors, state: Some(state), exits: HashMap::new(), hazards: Vec::new(), steps: 0 }
    }

    /// A statement that has left for a block around all that was run.
    pub fn early_exit(&self) -> Option<Span> {
        self.exits.values().map(|&(_, span)| span).min()
    }

    pub fn set(&mut self, local: Local, value: Id) {
        self.state.iter_mut().for_each(|state| _ = state.values.insert(local, value));
    }

    /// The value of a node. It means nothing if no path gets past it.
    pub fn run(&mut self, node: &Node) -> Result<Id, Obstacle> {
        let nothing = self.algebra.truth(false);
        self.steps += 1;
        match &node.op {
            _ if self.state.is_none() => return Ok(nothing),
            _ if self.steps > MOST_STEPS => return Err((node.span, "there is too much here to look through")),
            Op::If => return self.branch(node),
            &Op::Block(label) => return self.block(label, &node.parts[0]).map(|()| nothing),
            Op::Loop(_) | Op::Items(_) | Op::Tuples(..) | Op::Expand(..) => {
                return Err((node.span, "this is a loop in a loop"));
            }
            Op::Holds(_) => return Err((node.span, "this reads a relation")),
            Op::Emit => return Err((node.span, "this emits in the order of the items")),
            Op::Builtin(builtin) if builtin.mutates() => return Err((node.span, "this changes a container")),
            _ => {}
        }
        let parts: Vec<Id> = node.parts.iter().map(|part| self.run(part)).collect::<Result<_, _>>()?;
        let Some(state) = &mut self.state else { return Ok(nothing) };
        let mut is_hazard = node.can_fail();
        match node.op {
            Op::Get(local) if let Some(&value) = state.values.get(&local) => return Ok(value),
            Op::Sequence | Op::Summing(_) => return Ok(parts.last().copied().unwrap_or(nothing)),
            Op::Set(local) => self.set(local, parts[0]),
            Op::Exit(label) => self.leave(label, node.span),
            Op::Return => {
                self.set(RESULT, parts.first().copied().unwrap_or(nothing));
                self.leave(RESULT, node.span);
            }
            Op::Accumulate(local) if state.added.contains(&local) => {
                return Err((node.span, "this adds to a float a second time for one item"));
            }
            Op::Accumulate(local) => {
                state.added.push(local);
                is_hazard = true;
            }
            Op::Call(id) => {
                let callee = self.functors[id].function.as_deref();
                if callee.is_some_and(|it| !it.effects.lookups.is_empty()) {
                    return Err((node.span, "this reads a relation"));
                }
                if let Some(value) =
                    callee.filter(|it| !it.emits && !it.effects.may_not_end).and_then(|it| self.call(it, &parts))
                {
                    return Ok(value);
                }
                is_hazard = callee.is_none_or(|it| !it.effects.is_sure());
            }
            _ => {}
        }
        if let Some(state) = self.state.as_ref().filter(|_| is_hazard) {
            self.hazards.extend(parts.iter().chain([&state.guard]).map(|&term| (term, node.span)));
        }
        if matches!(node.op, Op::Builtin(Builtin::Fail | Builtin::Mismatch)) {
            self.state = None;
        }
        let is_statement = matches!(node.op, Op::Set(_) | Op::Exit(_) | Op::Return);
        Ok(if is_statement { nothing } else { self.algebra.add(node, parts) })
    }

    /// The value of a call, if its body can be run.
    fn call(&mut self, callee: &Function, arguments: &[Id]) -> Option<Id> {
        let outer = self.state.clone()?;
        let exits = std::mem::take(&mut self.exits);
        self.state = Some(PathState { guard: outer.guard, values: BTreeMap::new(), added: Vec::new() });
        callee.parameters.iter().zip(arguments).for_each(|(&parameter, &argument)| self.set(parameter, argument));
        let outcome = self.block(RESULT, &callee.body.clone().into_local(RESULT));
        let result = self.state.replace(outer).and_then(|state| state.values.get(&RESULT).copied());
        self.exits = exits;
        outcome.ok().and(result)
    }

    fn leave(&mut self, label: Local, span: Span) {
        let Some(state) = self.state.take() else { return };
        let earlier = self.exits.remove(&label).map(|(state, _)| state);
        let joined = self.join(earlier, Some(state), None);
        self.exits.extend(joined.map(|state| (label, (state, span))));
    }

    fn block(&mut self, label: Local, body: &Node) -> Result<(), Obstacle> {
        self.run(body)?;
        let left = self.exits.remove(&label).map(|(state, _)| state);
        let through = self.state.take();
        self.state = self.join(left, through, None);
        Ok(())
    }

    fn branch(&mut self, node: &Node) -> Result<Id, Obstacle> {
        let condition = self.run(&node.parts[0])?;
        let no = self.algebra.truth(false);
        let Some(entry) = self.state.clone() else { return Ok(condition) };
        let guards = [self.algebra.choose(condition, entry.guard, no), self.algebra.choose(condition, no, entry.guard)];
        let mut is_whole = true;
        let mut run = |part: &Node, guard| {
            self.state = Some(PathState { guard, ..entry.clone() });
            let value = self.run(part)?;
            is_whole &= self.state.as_ref().is_some_and(|end| end.guard == guard);
            Ok((value, self.state.take()))
        };
        let (then, first) = run(&node.parts[1], guards[0])?;
        let (otherwise, second) = run(&node.parts[2], guards[1])?;
        let value = match (&first, &second) {
            (Some(_), Some(_)) => self.algebra.choose(condition, then, otherwise),
            (Some(_), None) => then,
            (None, _) => otherwise,
        };
        self.state = self.join(first, second, Some(condition));
        self.state.iter_mut().filter(|_| is_whole).for_each(|state| state.guard = entry.guard);
        Ok(value)
    }

    /// The paths of two states. `is_first` tells them apart, as the guard of the first does.
    fn join(&mut self, first: Option<PathState>, second: Option<PathState>, is_first: Option<Id>) -> Option<PathState> {
        let (Some(one), Some(other)) = (&first, &second) else { return first.or(second) };
        let mut joined = other.clone();
        let yes = self.algebra.truth(true);
        for (&local, &value) in &one.values {
            let otherwise = other.values.get(&local).copied().unwrap_or(value);
            joined.values.insert(local, self.algebra.choose(is_first.unwrap_or(one.guard), value, otherwise));
        }
        joined.added = union(&one.added, &other.added);
        joined.guard = self.algebra.choose(one.guard, yes, other.guard);
        Some(joined)
    }
}
