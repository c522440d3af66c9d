//! Shows that every variable of a rule has a value, and settles what depends on where it gets it: the witnesses and
//! injected variables of aggregates, and which `=` between floats is a definition.

mod blame;
mod closure;
mod size;
mod variables;
mod witness;

pub(crate) use closure::Closure;
pub(crate) use variables::{Origin, Role, Variables};

use self::closure::Definition;
use self::size::Size;
use self::witness::Witnesses;
use crate::diagnostic::Report;
use crate::expansion::Expansion;
use crate::program::{Aggregate, Call, Comparison, Expr, Functor, Literal, VariableId};
use crate::{Diagnostic, Span, limits};

/// A rule that is lowered but not yet grounded.
pub(crate) struct Draft<'a> {
    pub terms: Vec<Expr>,
    pub body: Vec<Literal>,
    pub variables: Variables<'a>,
}

impl Draft<'_> {
    /// Makes the draft a valid rule, or else reports why it is not.
    pub fn ground(&mut self, rule: Span, expansion: &mut Expansion, report: &mut Report) -> Option<()> {
        let failures = report.failures();
        let literals = Size::of(&self.body).literals;
        let removed = if literals > limits::BODY_LITERALS {
            Err(too_many_literals(rule))
        } else {
            Witnesses { variables: &mut self.variables, expansion, literals, rule }.remove(&mut self.body, 0, &[])
        };
        match removed {
            Ok(()) => ground_scope(&self.terms, &mut self.body, 0, &[], &self.variables, report),
            Err(error) => report.add(error),
        }
        (report.failures() == failures).then_some(())
    }
}

pub(crate) fn too_many_literals(rule: Span) -> Diagnostic {
    Diagnostic::error(rule, format!("this rule has more than {} literals", limits::BODY_LITERALS))
        .with_hint("a computed argument of an atom counts as one too; give part of the body a relation of its own")
}

fn aggregates(body: &[Literal]) -> impl Iterator<Item = &Aggregate> {
    body.iter().filter_map(|literal| if let Literal::Aggregate(aggregate) = literal { Some(aggregate) } else { None })
}

fn aggregates_mut(body: &mut [Literal]) -> impl Iterator<Item = &mut Aggregate> {
    body.iter_mut()
        .filter_map(|literal| if let Literal::Aggregate(aggregate) = literal { Some(aggregate) } else { None })
}

/// Grounds a scope at `depth` that has no witnesses. `terms` are the head or the target.
fn ground_scope(
    terms: &[Expr],
    body: &mut [Literal],
    depth: usize,
    injected: &[VariableId],
    variables: &Variables,
    report: &mut Report,
) {
    for inner in aggregates_mut(body) {
        inner.injected = variables.outer(inner, depth);
        let target = std::slice::from_ref(&inner.target);
        ground_scope(target, &mut inner.body, depth + 1, &inner.injected, variables, report);
    }
    let mut closure = Closure::new(body, variables);
    aggregates(body).for_each(|aggregate| closure.add_function(aggregate.result, &aggregate.injected));
    injected.iter().for_each(|&variable| closure.assume(variable));
    closure.settle();

    let mut ungrounded = Vec::new();
    let mut visit = |variable: VariableId| {
        if variables.origins[variable].depth == depth && !closure.is_grounded(variable) {
            ungrounded.push(variable);
        }
    };
    terms.iter().for_each(|term| term.for_each_variable(&mut visit));
    body.iter().for_each(|literal| literal.for_each_variable(&mut visit));
    if ungrounded.is_empty() {
        closure.definitions.iter().for_each(|definition| define(&mut body[definition.literal], definition, variables));
    } else {
        ungrounded.sort_unstable();
        ungrounded.dedup();
        blame::blame(closure, ungrounded, body, variables, report);
    }
}

/// Turns an equality into a `Same` with the bare variable on one side. A cast keeps the bits, so it can change sides.
fn define(literal: &mut Literal, definition: &Definition, variables: &Variables) {
    let Literal::Compare(comparison, left, right) = literal else { return };
    *comparison = Comparison::Same;
    let (side, other) = if definition.is_left { (left, right) } else { (right, left) };
    if let Expr::Call(cast) = std::mem::replace(side, Expr::Variable(definition.variable))
        && let result = variables.kinds[definition.variable]
        && result != cast.result
    {
        let (functor, arguments) = (Functor::Reinterpret, vec![other.clone()]);
        *other = Expr::Call(Box::new(Call { functor, operand: cast.result, result, arguments, span: cast.span }));
    }
}
