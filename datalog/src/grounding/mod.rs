//! Shows that every variable of a rule has a value, and settles what depends on where it gets it: the witnesses and
//! injected variables of aggregates, and which `=` between floats is a definition.

mod blame;
mod closure;
mod lattice;
mod records;
mod size;
mod variables;
mod witness;

pub(crate) use closure::Closure;
pub(crate) use lattice::Bottom;
pub(crate) use size::Size;
pub(crate) use variables::{Origin, Role, Variables, rename};

use draupnir_ir::{
    Aggregate, Call, Comparison, Constant, Diagnostic, Expr, Fold, Functor, Kind, Literal, Span, VariableId,
};

use self::closure::Definition;
use self::witness::Witnesses;
use crate::expansion::Expansion;
use crate::limits;
use crate::report::Report;

/// A rule that is lowered but not yet grounded.
#[derive(Clone)]
pub(crate) struct Draft<'a> {
    pub terms: Vec<Expr>,
    pub body: Vec<Literal>,
    pub variables: Variables<'a>,
}

impl<'a> Draft<'a> {
    /// Makes the draft a valid rule once the `given` variables have values, or else reports why it is not.
    pub fn ground(
        &mut self,
        given: &[VariableId],
        rule: Span,
        expansion: &mut Expansion,
        report: &mut Report,
    ) -> Option<()> {
        let failures = report.failures();
        let literals = Size::of(&self.body).literals;
        let removed = if literals > limits::BODY_LITERALS {
            Err(too_many_literals(rule))
        } else {
            Witnesses { variables: &mut self.variables, expansion, literals, rule }.remove(&mut self.body, 0, given)
        };
        match removed {
            Ok(()) => ground_scope(&self.terms, &mut self.body, 0, given, &self.variables, report),
            Err(error) => report.add(error),
        }
        (report.failures() == failures).then_some(())
    }

    /// Copies the draft's terms and body for a scope at `depth` of another rule. `known` says what some variables
    /// become there.
    pub fn copy_for(
        &self,
        variables: &mut Variables<'a>,
        depth: usize,
        mut known: Vec<Option<VariableId>>,
    ) -> (Vec<Expr>, Vec<Literal>) {
        let (mut terms, mut body) = (self.terms.clone(), self.body.clone());
        known.resize(self.variables.origins.len(), None);
        variables::rename(&mut terms, &mut body, &mut |variable| {
            let (origin, kind) = (self.variables.origins[variable], self.variables.kinds[variable]);
            *known[variable]
                .get_or_insert_with(|| variables.add(Origin { depth: origin.depth + depth, ..origin }, kind))
        });
        (terms, body)
    }
}

/// The literals of a scope at `depth` that say that a body, which is one level deeper, never holds.
pub(crate) fn never(body: Vec<Literal>, depth: usize, span: Span, variables: &mut Variables) -> [Literal; 2] {
    let (result, number) =
        (variables.fresh(span, depth, Role::Generated, Kind::Number), |it| Expr::Constant(Constant::Number(it)));
    let count = Aggregate { result, function: Fold::Count, user: None, target: number(1), injected: Vec::new(), body };
    [Literal::Aggregate(count), Literal::Compare(Comparison::Same, Expr::Variable(result), number(0))]
}

/// The word of a term as one of another kind. That of a symbol or a record is its `ord`.
pub(crate) fn cast(term: Expr, from: Kind, to: Kind, span: Span) -> Expr {
    let call =
        |functor, term, operand, result| Expr::Call(Box::new(Call::new(functor, [operand, result], vec![term], span)));
    match (from.is_interned(), to.is_interned()) {
        _ if from == to => term,
        (true, _) => cast(call(Functor::Ord, term, from, Kind::Number), Kind::Number, to, span),
        (false, true) => call(Functor::FromOrd, cast(term, from, Kind::Number, span), Kind::Number, to),
        (false, false) => call(Functor::Reinterpret, term, from, to),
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
        ground_scope(
            &inner.terms().cloned().collect::<Vec<_>>(),
            &mut inner.body,
            depth + 1,
            &inner.injected,
            variables,
            report,
        );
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
    if let Expr::Call(call) = std::mem::replace(side, Expr::Variable(definition.variable)) {
        *other = cast(other.clone(), call.result, variables.kinds[definition.variable], call.span);
    }
}
