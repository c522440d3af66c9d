//! What may not stand in certain clauses, or on certain relations.

use std::collections::HashSet;

use draupnir_ir::{Diagnostic, Relation, Span};

use super::resolved::{Form, Literal, Resolved};
use crate::ast::{self, Term};
use crate::grounding::Role;
use crate::report::Report;
use crate::schema::Schema;

/// Checks a clause of `rule`, or else a fact, whose head is `relation`.
pub(super) fn check(
    clause: &Resolved,
    rule: Option<&ast::Rule>,
    schema: &Schema,
    relation: &Relation,
    report: &mut Report,
) {
    let (head, mut refuse) =
        (clause.head.written, |span, message: String| report.add(Diagnostic::error(span, message)));
    if relation.traits.delta_of.is_some() {
        refuse(head.span, format!("`{}` is a `debug_delta`, and takes no clauses", relation.name));
    }
    if let Some(span) = clause.counter(|_| rule.is_none() || schema.is_inline(clause.head.relation)) {
        let place = if rule.is_none() { "a fact" } else { "a rule of an `inline` relation" };
        refuse(span, format!("{place} cannot use `autoinc()`"));
    }
    match rule.and_then(|rule| rule.dominating.as_ref()) {
        Some(other) if other.relation.text != head.relation.text => {
            refuse(other.relation.span, "both sides of a subsumption must be of one relation".into());
        }
        Some(_) if head.arguments.is_empty() => {
            refuse(head.span, "a relation with no columns has no tuples to subsume".into())
        }
        _ => {}
    }
    for literal in &clause.literals {
        let Literal::Atom { atom, negated, aggregated } = literal else { continue };
        if !schema.is_inline(atom.relation) {
            continue;
        }
        let (whole, name) = (atom.written.span, &atom.written.relation.text);
        let is_inside = |span| whole.contains(span);
        let wildcard =
            || clause.nodes.iter().find(|node| matches!(node.form, Form::Wildcard) && is_inside(node.term.span));
        if *aggregated {
            refuse(whole, format!("`{name}` is `inline`, so it cannot be read inside an aggregate"));
        } else if let Some(span) = clause.counter(is_inside) {
            refuse(span, format!("`{name}` is `inline`, so its arguments cannot use `autoinc()`"));
        } else if let Some(node) = negated.then(wildcard).flatten() {
            refuse(node.term.span, format!("`{name}` is `inline`, so it cannot be negated with a `_`"));
        }
    }
}

/// The first variable of the body, outside its aggregates, that is not in the head.
pub(super) fn local_variable<'c>(clause: &'c Resolved) -> impl FnOnce() -> Option<Span> + 'c {
    || {
        let names: HashSet<_> = clause.head.written.arguments.iter().flat_map(Term::variables).collect();
        let mut named = clause.variables.iter().filter(|origin| origin.role == Role::Named && origin.depth == 0);
        named.find(|origin| !names.contains(origin.name)).map(|origin| origin.span)
    }
}
