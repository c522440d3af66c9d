//! Decides which variable each name in a clause means.
//!
//! A variable belongs to the outermost scope that names it outside any inner aggregate. An aggregate owns the variables
//! of its target, unless it is a `min` or `max` and nothing around it grounds the name, which is then a witness.

use draupnir_ir::{Diagnostic, Span, Test, VariableId};
use foldhash::HashMap;

use super::split::{Conjunct, terms};
use crate::ast::{Aggregate, Term, TermKind};
use crate::grounding::{Groundness, Origin, Role};
use crate::report::Reporter;

pub(super) struct Scopes<'a> {
    /// The rule's scope, and then that of each aggregate around the current term.
    stack: Vec<VariableScope<'a>>,
    pub variables: Vec<Origin<'a>>,
}

#[derive(Default)]
struct VariableScope<'a> {
    names: HashMap<&'a str, VariableId>,
    /// What this scope and those around it ground with no witness. Only a scope that has aggregates needs to know.
    grounded: Option<Groundness>,
}

impl<'a> Scopes<'a> {
    /// The scope of a rule.
    pub fn new(head: &'a [Term], body: &[Conjunct<'a>]) -> Self {
        let mut scopes = Scopes { stack: vec![VariableScope::default()], variables: Vec::new() };
        scopes.declare(head, body);
        scopes
    }

    /// The aggregates around the current term.
    pub fn depth(&self) -> usize {
        self.stack.len() - 1
    }

    pub fn find(&self, name: &str) -> Option<VariableId> {
        self.stack.iter().rev().find_map(|scope| scope.names.get(name).copied())
    }

    /// A new variable of the current scope.
    pub fn add(&mut self, name: &'a str, span: Span, role: Role) -> VariableId {
        self.variables.push(Origin { name, span, depth: self.depth(), role });
        self.variables.len() - 1
    }

    /// Opens the scope of an aggregate whose body is `body`.
    pub fn enter(&mut self, aggregate: &'a Aggregate, body: &[Conjunct<'a>], report: &mut Reporter) {
        let outer = self.depth();
        self.stack.push(VariableScope::default());
        for target in aggregate.target.iter() {
            for_each_variable(target, &mut |name, span| {
                if let Some(variable) = self.find(name) {
                    if self.variables[variable].depth > outer {
                        return;
                    }
                    if self.stack[outer].grounded.as_ref().is_some_and(|it| it.is_grounded(variable)) {
                        report.add(hidden(name, span, self.variables[variable].span));
                    } else if aggregate.function.is_extreme() {
                        return;
                    }
                }
                self.name(name, span, Role::Target);
            });
        }
        self.declare(aggregate.target.as_slice(), body);
    }

    /// Opens a scope whose `results` hide no outer variable.
    pub fn enter_stream(&mut self, results: impl IntoIterator<Item = &'a Term>, body: &[Conjunct<'a>]) {
        self.stack.push(VariableScope::default());
        self.declare(results, body);
    }

    pub fn leave(&mut self) {
        self.stack.pop();
    }

    fn name(&mut self, name: &'a str, span: Span, role: Role) {
        let variable = self.add(name, span, role);
        self.stack[self.variables[variable].depth].names.insert(name, variable);
    }

    /// Gives the current scope the names that no scope has yet. `results` are its head or its target.
    fn declare(&mut self, results: impl IntoIterator<Item = &'a Term>, body: &[Conjunct<'a>]) {
        let mut has_aggregates = false;
        for term in results.into_iter().chain(terms(body)) {
            for_each_outside_aggregates(term, &mut |term| match &term.kind {
                TermKind::Variable(name) if self.find(name).is_none() => self.name(name, term.span, Role::Named),
                TermKind::Aggregate(_) => has_aggregates = true,
                _ => {}
            });
        }
        if has_aggregates {
            let depth = self.depth();
            self.stack[depth].grounded = Some(self.grounded_by(body));
        }
    }

    /// Types cannot be inferred until names are resolved, so this works on the text, before any literal is lowered.
    fn grounded_by(&self, body: &[Conjunct<'a>]) -> Groundness {
        let mut closure = Groundness::empty(self.variables.len());
        if let Some(outer) = self.stack.iter().rev().find_map(|scope| scope.grounded.as_ref()) {
            outer.grounded().for_each(|variable| closure.assume(variable));
        }
        for conjunct in body {
            match *conjunct {
                Conjunct::Atom { atom, negated: false } => {
                    atom.arguments.iter().for_each(|term| self.for_each_matched(term, &mut |it| closure.assume(it)));
                }
                Conjunct::Constraint { constraint, negated }
                    if constraint.test == if negated { Test::NotEqual } else { Test::Equal } =>
                {
                    for (side, other) in constraint.sides() {
                        let mut needs = Vec::new();
                        for_each_variable(other, &mut |name, _| needs.extend(self.find(name)));
                        self.for_each_matched(side, &mut |variable| closure.add_function(variable, &needs));
                    }
                }
                _ => {}
            }
        }
        closure.given([])
    }

    /// Visits the variables that have a value once the term has one.
    fn for_each_matched(&self, term: &Term, visit: &mut dyn FnMut(VariableId)) {
        match &term.kind {
            TermKind::Variable(name) => self.find(name).into_iter().for_each(visit),
            TermKind::Cast(..) | TermKind::Record(_) | TermKind::Branch(..) => {
                term.kind.for_each_part(&mut |part| self.for_each_matched(part, visit));
            }
            _ => {}
        }
    }
}

fn hidden(name: &str, span: Span, outer: Span) -> Diagnostic {
    let warning = span.warning(format!("`{name}` is in the operand, so it is local and hides the outer `{name}`"));
    let hint = format!("rename one; or, to use the outer `{name}`, compute the operand in the body, with `z = ...`");
    warning.with_label(outer, "this is a different variable").with_hint(hint)
}

/// Visits a term and its parts, but nothing inside an aggregate. An initial value is outside.
pub(super) fn for_each_outside_aggregates<'a>(term: &'a Term, visit: &mut dyn FnMut(&'a Term)) {
    visit(term);
    match &term.kind {
        TermKind::Aggregate(it) => it.user.iter().for_each(|(_, initial)| for_each_outside_aggregates(initial, visit)),
        other => other.for_each_part(&mut |part| for_each_outside_aggregates(part, visit)),
    }
}

/// Visits the variables of a term, but none inside an aggregate.
pub(super) fn for_each_variable<'a>(term: &'a Term, visit: &mut dyn FnMut(&'a str, Span)) {
    for_each_outside_aggregates(term, &mut |term| term.variable().into_iter().for_each(|name| visit(name, term.span)));
}
