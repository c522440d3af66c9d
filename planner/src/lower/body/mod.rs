//! From the literals of a body to atoms and conditions.

mod aggregate;
mod calls;
mod nested;
mod numbering;
mod ranged;
mod shifted;
mod symbols;

use std::collections::HashMap;

use draupnir_cursors::{Merge, Version};
use draupnir_ir::{
    self as ir, Argument, Call, CallPart, Comparison, Constant, Expr, Fold, Functor, Literal, UserFold, VariableId,
};

use self::aggregate::{AggregateLowering, fold_can_fail, needs_guards};
use self::numbering::Numbering;
use self::ranged::RangedAggregate;
use super::task::{Body, TaskBuilder};
use crate::inspect::{NUMBERINGS, as_variable, is_bound};
use crate::query::{Atom, Condition, ground};

pub(super) use self::nested::{Items, nest_range};

/// The place in the body and the version of each atom that is still growing.
pub(super) type Versions = [(usize, Version)];

struct BodyLowering<'t, 'a> {
    task: &'t mut TaskBuilder<'a>,
    body: Body,
    /// The aggregates and numberings, which need the bindings of the other literals to be known first.
    deferred: Vec<&'t Literal>,
    /// The variables that a literal equates with a constant. Atoms are sought by it, as if it were written in them.
    constants: HashMap<VariableId, &'t Constant>,
}

/// Lowers literals, and joins them to the `given` atom.
pub(super) fn lower_body(
    task: &mut TaskBuilder,
    literals: &[Literal],
    versions: &Versions,
    given: Option<Atom>,
) -> Body {
    let body = given.map(Body::of).unwrap_or_default();
    let constants = literals.iter().filter_map(constant_of).collect();
    let mut lowering = BodyLowering { task, body, deferred: Vec::new(), constants };
    for (place, literal) in literals.iter().enumerate() {
        lowering.add(literal, versions.iter().find(|it| it.0 == place).map(|it| it.1));
    }
    while !lowering.deferred.is_empty() {
        lowering.add_next_deferred();
    }
    lowering.body
}

/// Lowers a body whose bindings are the items of a fold. A record that has a `_` does not keep items apart, and a value
/// that a function emits twice is one item.
pub(super) fn lower_items(task: &mut TaskBuilder, literals: &[Literal], given: Option<Atom>) -> Body {
    let body = lower_body(task, literals, &[], given);
    let mut ignored = Vec::new();
    // An inner record comes before the one that holds it.
    for literal in literals {
        let is_open =
            |field: &Argument| field.variable().map_or(*field == Argument::Wildcard, |it| ignored.contains(&it));
        if let Literal::Record(record) = literal
            && task.variables[record.variable].name.starts_with('$')
            && record.fields.iter().any(is_open)
        {
            ignored.push(record.variable);
        }
    }
    if ignored.is_empty() && !literals.iter().any(|it| matches!(it, Literal::Range(it) if it.call().is_some())) {
        return body;
    }
    let (_, mut kept) = task.evaluable(&body);
    kept.retain(|variable| !ignored.contains(variable));
    Body::of(task.materialise("items", body, &kept))
}

impl<'t> BodyLowering<'t, '_> {
    fn add(&mut self, literal: &'t Literal, growing: Option<Version>) {
        let condition = match literal {
            Literal::Atom(atom) => return self.join(atom, growing),
            Literal::Aggregate(_) => return self.deferred.push(literal),
            _ if numbering_of(literal).is_some() => return self.deferred.push(literal),
            Literal::Record(record) => Condition::Record(record.clone()),
            Literal::Negated(atom) => Condition::Member { atom: atom_of(atom), negated: true },
            Literal::Compare(Comparison::Same, Expr::Variable(variable), term)
            | Literal::Compare(Comparison::Same, term, Expr::Variable(variable)) => {
                return self.body.equate(*variable, term.clone());
            }
            Literal::Compare(comparison, left, right) => {
                Condition::Compare(*comparison, self.safe(left), self.safe(right))
            }
            Literal::Range(range) => {
                let mut range = range.clone();
                match &mut range.terms[..] {
                    // A step makes one symbol or record at most, so the arguments have steps of their own.
                    [Expr::Call(call)] => {
                        call.arguments.iter_mut().for_each(|it| *it = self.task.simple(&mut self.body, it.clone()))
                    }
                    limits => limits.iter_mut().for_each(|limit| *limit = self.safe(limit)),
                }
                Condition::Range(range)
            }
        };
        self.body.conditions.push(condition);
    }

    /// The term, or a variable for it if it can fail, so that each failure belongs to one definition.
    fn safe(&mut self, term: &Expr) -> Expr {
        if term.can_fail() { self.task.simple(&mut self.body, term.clone()) } else { term.clone() }
    }

    /// Adds a positive atom. It has a version if its flow is still growing.
    fn join(&mut self, source: &ir::Atom, growing: Option<Version>) {
        let mut atom = Atom { version: growing.unwrap_or(Version::All), ..atom_of(source) };
        let mut seen = Vec::new();
        for (_, term) in &mut atom.terms {
            match as_variable(term) {
                Some(it) if let Some(&constant) = self.constants.get(&it) => *term = Expr::Constant(constant.clone()),
                Some(it) if seen.contains(&it) => *term = Expr::Variable(self.task.copy(&mut self.body, term.clone())),
                variable => seen.extend(variable),
            }
        }
        let flow = &self.task.builder.graph.flows[atom.flow];
        if flow.merge != Some(Merge::Distinct) && matches!(growing, Some(Version::Old | Version::All)) {
            // Until a flow that folds is complete, a row that was read is in force only if its key still has it.
            atom.version = Version::All;
            if atom.terms.iter().any(|(column, _)| flow.order.last() == Some(column)) {
                self.task.name_wildcards(&mut atom);
                self.body.conditions.push(Condition::Member { atom: atom.clone(), negated: false });
            }
        }
        self.body.atoms.push(atom);
    }

    /// Adds the first deferred literal whose inputs are bound. One aggregate may be grouped by the value of another.
    fn add_next_deferred(&mut self) {
        let Self { task, body, deferred, .. } = self;
        let (bound, _) = ground(&body.atoms, &body.conditions, task.variables.len());
        // An aggregate that can overflow or fail waits for those that may guard it. A counter waits for all that it
        // can.
        let rank = |literal: &Literal| match (literal, numbering_of(literal)) {
            (Literal::Aggregate(it), _) if it.injected.iter().all(|&outer| bound[outer]) => {
                usize::from(needs_guards(task.program, it)) + usize::from(fold_can_fail(it))
            }
            (_, Some((_, call))) if call.functor == Functor::Counter => 3,
            (_, Some((_, call))) if is_bound(&call.arguments[0], &|it| bound[it]) => 0,
            _ => 4,
        };
        let next = (0..4).find_map(|wanted| deferred.iter().position(|it| rank(it) == wanted)).unwrap_or(0);
        if counter_of(deferred[next]).is_some() {
            let counters = deferred.extract_if(.., |it| counter_of(it).is_some());
            return Numbering { task, body }.count_bindings(&Vec::from_iter(counters.filter_map(counter_of)));
        }
        match deferred.remove(next) {
            Literal::Aggregate(aggregate) => match aggregate.user.as_deref() {
                Some(user @ UserFold { part: CallPart::Call { .. }, .. }) => calls::lower(task, body, aggregate, user),
                _ => {
                    let has_later_guard = deferred.iter().any(|later| may_reject(later, body, &bound));
                    lower_aggregate(task, body, aggregate, has_later_guard);
                }
            },
            other if let Some((result, call)) = numbering_of(other) => Numbering { task, body }.ordinal(result, call),
            _ => {}
        }
    }
}

/// Adds to the outer body what binds the result of an aggregate, in the first way that suits it.
fn lower_aggregate(task: &mut TaskBuilder, outer: &mut Body, aggregate: &ir::Aggregate, has_later_guard: bool) {
    if let Some(ranged) = RangedAggregate::of(task, aggregate) {
        ranged.lower(task, outer);
    } else if let Some(ranked) = symbols::over_ranks(task, outer, aggregate) {
        lower_aggregate(task, outer, &ranked, has_later_guard);
    } else if let Some((ends, result)) = shifted::by_ends(task, aggregate) {
        ends.iter().for_each(|end| lower_aggregate(task, outer, end, has_later_guard));
        outer.equate(aggregate.result, result);
    } else {
        AggregateLowering { task, outer, aggregate, has_later_guard }.lower();
    }
}

/// Whether a literal is an aggregate that may have no value, or whose value a body tests.
fn may_reject(literal: &Literal, body: &Body, bound: &[bool]) -> bool {
    let Literal::Aggregate(aggregate) = literal else { return false };
    let mut dependent = vec![aggregate.result];
    let mut others: Vec<&Condition> = body.conditions.iter().collect();
    while let Some(at) = others.iter().position(|it| it.variables().iter().any(|it| dependent.contains(it))) {
        match *others.swap_remove(at) {
            Condition::Compare(Comparison::Same, Expr::Variable(it), _) if !bound[it] && !dependent.contains(&it) => {
                dependent.push(it);
            }
            _ => return true,
        }
    }
    aggregate.user.is_some() || !matches!(aggregate.function, Fold::Count | Fold::Sum)
}

/// The call of `ord`, of its inverse or of `autoinc` that a literal is, and the variable that takes its value.
fn numbering_of(literal: &Literal) -> Option<(VariableId, &Call)> {
    let Literal::Compare(_, Expr::Variable(result), Expr::Call(call)) = literal else { return None };
    NUMBERINGS.contains(&call.functor).then_some((*result, call))
}

/// The variable that takes the value of an `autoinc`.
fn counter_of(literal: &Literal) -> Option<VariableId> {
    numbering_of(literal).filter(|(_, call)| call.functor == Functor::Counter).map(|(result, _)| result)
}

/// The variable that a literal equates with a constant.
fn constant_of(literal: &Literal) -> Option<(VariableId, &Constant)> {
    match literal {
        Literal::Compare(Comparison::Same, Expr::Variable(it), Expr::Constant(constant))
        | Literal::Compare(Comparison::Same, Expr::Constant(constant), Expr::Variable(it)) => Some((*it, constant)),
        _ => None,
    }
}

fn atom_of(atom: &ir::Atom) -> Atom {
    let term = |(column, argument): (usize, &Argument)| Some((column, argument.term()?));
    Atom { terms: atom.arguments.iter().enumerate().filter_map(term).collect(), ..Atom::over(atom.relation, &[]) }
}
