//! Explains why a scope is not grounded, naming causes and not the variables that merely follow from them.

use draupnir_ir::{Aggregate, Argument, Diagnostic, Literal, VariableId, closest};
use foldhash::HashSet;

use super::closure::Groundness;
use super::variables::{Origin, Role, Variables};
use super::{Grounder, aggregates};
use crate::limits;

impl Grounder<'_> {
    /// Reports at least one error. `closure` is settled, and does not reach the variables in `open`.
    pub(super) fn explain_failure(&mut self, closure: Groundness, mut open: Vec<VariableId>, body: &[Literal]) {
        let Grounder { variables, report } = self;
        let stalled: Vec<_> = aggregates(body).filter(|aggregate| !closure.is_grounded(aggregate.result)).collect();
        let mut closure = closure.given(stalled.iter().map(|aggregate| &aggregate.result));
        open.retain(|&variable| !closure.is_grounded(variable));
        let Some(&first) = open.first() else { return report.add(circular(&stalled, variables)) };
        open.retain(|&variable| !matches!(variables.origins[variable].role, Role::Argument | Role::Generated));
        if open.is_empty() {
            // The atom that had this argument was `inline`.
            return report.add(variables.origins[first].span.error("this has no value"));
        }
        let definable: HashSet<_> = closure.definable().collect();
        open.sort_by_cached_key(|it| 2 * usize::from(variables.is_record(*it)) + usize::from(definable.contains(it)));
        for variable in open.into_iter().take(limits::DIAGNOSTICS) {
            if !closure.is_grounded(variable) && !report.is_full() {
                report.add(explain(variable, body, variables, &closure));
                closure = closure.given(&[variable]);
            }
        }
    }
}

/// Every variable would be grounded if these aggregates had values, so they wait for each other.
fn circular(stalled: &[&Aggregate], variables: &Variables) -> Diagnostic {
    let span = |aggregate: &Aggregate| variables.origins[aggregate.result].span;
    let error = match stalled.get(1) {
        Some(_) => span(stalled[0]).error("aggregates in this rule wait for their own values"),
        None => span(stalled[0]).error("this aggregate needs its own value"),
    };
    let error = error.with_labels(stalled.get(1).map(|second| (span(second), "this one has no value either".into())));
    error.with_hint("a variable that is also named outside an aggregate takes its value from there")
}

fn explain(variable: VariableId, body: &[Literal], variables: &Variables, closure: &Groundness) -> Diagnostic {
    let Origin { name, span, role, .. } = variables.origins[variable];
    let error = span.error(format!("the variable `{name}` is not grounded"));
    let in_operand =
        "a variable in the operand is local to the aggregate; for an outer `k` write `sum z : { p(x), z = x * k }`";
    if role == Role::Wildcard {
        return span.error("`_` has no value here").with_hint("`_` can only be a whole argument of an atom in a body");
    } else if role == Role::Record {
        let error = span.error("this record has no value, because of a `_` in it");
        return error.with_hint("a record with a `_` can only take apart one that a positive atom or an `=` gives");
    } else if role == Role::Target {
        return error.with_hint(in_operand);
    }
    let is_fold = |aggregate: &&Aggregate| !aggregate.function.is_extreme();
    if let Some(fold) = aggregates(body).filter(is_fold).find(|aggregate| aggregate.injected.contains(&variable)) {
        let user = if fold.user.is_some() { "call".to_owned() } else { format!("`{}`", fold.function) };
        let label = format!("this {user} uses it, but gives it no value");
        let hint = "only `min` and `max` have witnesses; to group by it, ground it with an atom outside the aggregate";
        return error.with_label(variables.origins[fold.result].span, label).with_hint(hint);
    }
    if let Some(local) = variables.origins.iter().find(|other| other.name == name && other.role == Role::Target) {
        let hint = "a variable in the operand of an aggregate is local to it";
        return error.with_label(local.span, "this is a different variable").with_hint(hint);
    }
    if body.is_empty() {
        return error.with_hint(format!("there is no body to give it a value; the symbol is written `\"{name}\"`"));
    }
    let argument = Argument::Variable(variable);
    let negates = |literal: &Literal| matches!(literal, Literal::Negated(atom) if atom.arguments.contains(&argument));
    let others = variables.origins.iter().enumerate().filter(|&(other, _)| closure.is_grounded(other));
    let meant = closest(name, others.map(|(_, origin)| origin.name).filter(|&other| other != name).chain(["nil"]));
    let hint = match body.iter().any(negates) {
        true => "a negated atom gives it no value; write `_` to match anything, or add a positive atom".into(),
        false => format!("give it a value with a positive atom or with `{name} = ...`"),
    };
    error.with_hint(hint).suggesting(meant)
}
