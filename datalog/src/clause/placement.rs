//! What may not stand in certain clauses, or on certain relations.

use draupnir_ir::{Diagnostic, Relation, Span};
use foldhash::HashSet;

use super::resolved::{NodeKind, Resolved};
use crate::ast::{Rule, Term};
use crate::grounding::Role;
use crate::schema::Schema;

/// The errors of a clause of `rule`, or else of a fact, whose head is `relation`.
pub(super) fn faults(clause: &Resolved, rule: Option<&Rule>, schema: &Schema, relation: &Relation) -> Vec<Diagnostic> {
    let head = clause.head.written;
    let mut faults = Vec::new();
    if relation.traits.delta_of.is_some() {
        faults.push(head.span.error(format!("`{}` is a `debug_delta`, and takes no clauses", relation.name)));
    }
    if rule.is_none() || schema.is_inline(clause.head.relation) {
        let place = if rule.is_none() { "a fact" } else { "a rule of an `inline` relation" };
        faults.extend(clause.counters().next().map(|span| span.error(format!("{place} cannot use `autoinc()`"))));
    }
    let dominating = rule.and_then(|rule| Some(&rule.dominating.as_ref()?.relation));
    if let Some(other) = dominating.filter(|other| other.text != head.relation.text) {
        faults.push(other.span.error("both sides of a subsumption must be of one relation"));
    } else if dominating.is_some() && head.arguments.is_empty() {
        faults.push(head.span.error("a relation with no columns has no tuples to subsume"));
    }
    for atom in clause.atoms().filter(|atom| schema.is_inline(atom.relation)) {
        let whole = atom.written.span;
        let error = |span: Span, fault| span.error(format!("`{}` is `inline`, so {fault}", atom.written.relation));
        let mut wildcards = clause.nodes.iter().filter(|node| atom.negated && matches!(node.form, NodeKind::Wildcard));
        if atom.aggregated {
            faults.push(error(whole, "it cannot be read inside an aggregate"));
        } else if let Some(span) = clause.counters().find(|&span| whole.contains(span)) {
            faults.push(error(span, "its arguments cannot use `autoinc()`"));
        } else if let Some(node) = wildcards.find(|node| whole.contains(node.term.span)) {
            faults.push(error(node.term.span, "it cannot be negated with a `_`"));
        }
    }
    faults
}

/// The first variable of the body, outside its aggregates, that is not in the head.
pub(super) fn local_variable(clause: &Resolved) -> Option<Span> {
    let names: HashSet<_> = clause.head.written.arguments.iter().flat_map(Term::variables).collect();
    let mut named = clause.variables.iter().filter(|origin| origin.role == Role::Named && origin.depth == 0);
    named.find(|origin| !names.contains(origin.name)).map(|origin| origin.span)
}
