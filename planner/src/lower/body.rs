//! From the literals of a body to atoms and conditions.

use std::collections::HashMap;
use std::sync::Arc;

use draupnir_cursors::{Merge, Version};
use draupnir_ir::{
    self as ir, Aggregate, Argument, Call, Comparison, Constant, Expr, Functor, Kind, Literal, Range, Span, Variable,
    VariableId,
};

use super::Lowering;
use super::aggregate::fold_can_fail;
use super::numbering::is_numbering;
use crate::query::{Atom, Condition, Query, as_variable, drop_stranded, ground, is_bound};
use crate::{Flow, FlowId, Task};

/// A conjunction.
#[derive(Clone, Default)]
pub(super) struct Body {
    pub atoms: Vec<Atom>,
    pub conditions: Vec<Condition>,
}

impl Body {
    /// Without the atoms and conditions that cannot get their inputs, and which variables it then binds.
    pub fn evaluable(mut self, variables: usize) -> (Self, Vec<bool>) {
        drop_stranded(&mut self.atoms, &self.conditions, variables);
        let (bound, ready) = ground(&self.atoms, &self.conditions, variables);
        let mut ready = ready.into_iter();
        self.conditions.retain(|_| ready.next() == Some(true));
        (self, bound)
    }

    pub fn can_fail(&self) -> bool {
        self.conditions.iter().any(|condition| condition.fallible().is_some())
    }

    /// Whether it gives each of some variables a value.
    pub fn binds(&self, key: &[VariableId], variables: usize) -> bool {
        let (_, bound) = self.clone().evaluable(variables);
        key.iter().all(|&variable| bound[variable])
    }
}

/// A literal that needs the bindings of the others to be known first.
enum Later<'a> {
    Aggregate(&'a Aggregate),
    /// The variable that takes the value of a call.
    Numbering(VariableId, &'a Call),
}

/// A task in the making.
pub(super) struct Draft {
    pub variables: Vec<Variable>,
    pub span: Span,
    pub prelude: Vec<Query>,
    pub tables: Vec<FlowId>,
}

impl Draft {
    pub fn new(variables: Vec<Variable>, span: Span) -> Self {
        Self { variables, span, prelude: Vec::new(), tables: Vec::new() }
    }

    pub fn fresh(&mut self, kind: Kind) -> VariableId {
        self.variables.push(Variable { name: format!("${}", self.variables.len()), kind });
        self.variables.len() - 1
    }

    /// A variable that has the value of a term.
    pub fn name(&mut self, body: &mut Body, term: Expr) -> VariableId {
        as_variable(&term).unwrap_or_else(|| {
            let variable = self.fresh(term.kind(&self.variables));
            body.conditions.push(Condition::Compare(Comparison::Same, Expr::Variable(variable), term));
            variable
        })
    }

    /// The term, or a variable for it if it can fail, so that each failure belongs to one definition.
    fn safe(&mut self, body: &mut Body, term: &Expr) -> Expr {
        if term.can_fail() { Expr::Variable(self.name(body, term.clone())) } else { term.clone() }
    }

    /// The query that adds `terms`, one for each column, to a flow.
    pub fn query(&mut self, mut body: Body, target: FlowId, flow: &Flow, terms: Vec<Expr>) -> Query {
        let mut simple = |&column: &usize| match terms[column].clone() {
            call @ Expr::Call(_) => Expr::Variable(self.name(&mut body, call)),
            simple => simple,
        };
        let output = flow.order.iter().map(&mut simple).collect();
        let (Body { atoms, conditions }, variables) = (body, Arc::from(&self.variables[..]));
        let merge = flow.merge.unwrap_or(Merge::Distinct);
        let mut query = Query { target, variables, atoms, conditions, output, merge, reports_failures: true };
        query.drop_lone_variables();
        query
    }

    /// Has the last query of the prelude report its failures, since the rest of the task sees only its rows.
    pub fn report_last_failures(&mut self) {
        self.prelude.last_mut().into_iter().for_each(|query| query.reports_failures = true);
    }

    pub fn task(self, query: Query) -> Task {
        Task { prelude: self.prelude, tables: self.tables, ..Task::once(self.span, query) }
    }
}

/// A functor applied to terms of one kind, which is that of its value too.
pub(super) fn apply(functor: Functor, kind: Kind, arguments: Vec<Expr>, span: Span) -> Expr {
    Expr::Call(Box::new(Call::new(functor, [kind; 2], arguments, span)))
}

impl Lowering<'_> {
    /// Lowers literals, and joins them to the `given` atoms.
    pub(super) fn body(
        &mut self,
        draft: &mut Draft,
        literals: &[Literal],
        versions: &[(usize, Version)],
        given: Vec<Atom>,
    ) -> Body {
        let (mut body, mut later) = (Body { atoms: given, conditions: Vec::new() }, Vec::new());
        let constants: HashMap<VariableId, &Constant> = literals.iter().filter_map(constant_of).collect();
        for (index, literal) in literals.iter().enumerate() {
            let condition = match literal {
                Literal::Atom(atom) => {
                    let growing = versions.iter().find(|&&(at, _)| at == index).map(|&(_, version)| version);
                    self.join(draft, &mut body, &with_constants(atom, &constants), growing);
                    continue;
                }
                Literal::Aggregate(aggregate) => {
                    later.push(Later::Aggregate(aggregate));
                    continue;
                }
                Literal::Compare(_, Expr::Variable(result), Expr::Call(call)) if is_numbering(call.functor) => {
                    later.push(Later::Numbering(*result, call));
                    continue;
                }
                Literal::Record(record) => Condition::Record(record.clone()),
                Literal::Negated(atom) => Condition::Member { atom: terms_of(atom), negated: true },
                Literal::Compare(Comparison::Same, side @ Expr::Variable(_), term)
                | Literal::Compare(Comparison::Same, term, side @ Expr::Variable(_)) => {
                    Condition::Compare(Comparison::Same, side.clone(), term.clone())
                }
                Literal::Compare(comparison, left, right) => {
                    Condition::Compare(*comparison, draft.safe(&mut body, left), draft.safe(&mut body, right))
                }
                // A step makes one symbol or record at most, so the arguments have steps of their own.
                Literal::Range(range) if let Some(Expr::Call(call)) = range.call() => {
                    let mut call = call.clone();
                    for argument in call.arguments.iter_mut().filter(|it| matches!(it, Expr::Call(_))) {
                        *argument = Expr::Variable(draft.name(&mut body, argument.clone()));
                    }
                    Condition::Range(Range { variable: range.variable, terms: vec![Expr::Call(call)] })
                }
                Literal::Range(range) => Condition::Range(Range {
                    variable: range.variable,
                    terms: range.terms.iter().map(|term| draft.safe(&mut body, term)).collect(),
                }),
            };
            body.conditions.push(condition);
        }
        while !later.is_empty() {
            // One aggregate may be grouped by the value of another. A counter waits for all that it can.
            let (bound, _) = ground(&body.atoms, &body.conditions, draft.variables.len());
            let is_counter = |it: &Later| matches!(it, Later::Numbering(_, call) if call.functor == Functor::Counter);
            let is_ready = |it: &Later| match it {
                Later::Aggregate(aggregate) => aggregate.injected.iter().all(|&outer| bound[outer]),
                Later::Numbering(_, call) => call.arguments.first().is_some_and(|it| is_bound(it, &|at| bound[at])),
            };
            // An aggregate that can fail waits for those that may guard it.
            let is_safe = |it: &Later| !matches!(it, Later::Aggregate(aggregate) if self.needs_guards(aggregate));
            let is_sure = |it: &Later| !matches!(it, Later::Aggregate(aggregate) if fold_can_fail(aggregate));
            let ready = later.iter().position(|it| is_ready(it) && is_safe(it));
            let ready = ready.or_else(|| later.iter().position(|it| is_ready(it) && is_sure(it)));
            let ready = ready.or_else(|| later.iter().position(is_ready));
            let ready = ready.or_else(|| later.iter().position(is_counter));
            match later.remove(ready.unwrap_or(0)) {
                Later::Aggregate(aggregate) => self.aggregate(draft, &mut body, aggregate),
                Later::Numbering(result, call) if call.functor == Functor::Counter => {
                    let others = later.extract_if(.., |it| is_counter(it));
                    let others =
                        others.filter_map(|it| if let Later::Numbering(result, _) = it { Some(result) } else { None });
                    self.count_bindings(draft, &mut body, &[result].into_iter().chain(others).collect::<Vec<_>>());
                }
                Later::Numbering(result, call) => self.ordinal(draft, &mut body, result, call),
            }
        }
        body
    }

    /// Adds a positive atom. It has a version if its flow is still growing.
    fn join(&self, draft: &mut Draft, body: &mut Body, source: &ir::Atom, growing: Option<Version>) {
        let (flow, mut atom) = (&self.graph.flows[source.relation], terms_of(source));
        atom.version = growing.unwrap_or(Version::All);
        for index in 1..atom.terms.len() {
            let (earlier, (column, term)) = (&atom.terms[..index], atom.terms[index].clone());
            if as_variable(&term).is_some() && earlier.iter().any(|(_, other)| *other == term) {
                let copy = Expr::Variable(draft.fresh(flow.columns[column].kind));
                body.conditions.push(Condition::Compare(Comparison::Same, copy.clone(), term));
                atom.terms[index].1 = copy;
            }
        }
        if flow.merge != Some(Merge::Distinct) && matches!(growing, Some(Version::Old | Version::All)) {
            // Until a flow that folds is complete, a row that was read is in force only if its key still has it.
            atom.version = Version::All;
            if atom.terms.iter().any(|(column, _)| flow.order.last() == Some(column)) {
                let unnamed = (0..flow.columns.len()).filter(|&at| source.arguments[at] == Argument::Wildcard);
                atom.terms.extend(unnamed.map(|at| (at, Expr::Variable(draft.fresh(flow.columns[at].kind)))));
                atom.terms.sort_by_key(|&(column, _)| column);
                body.conditions.push(Condition::Member { atom: atom.clone(), negated: false });
            }
        }
        body.atoms.push(atom);
    }
}

/// The variable that a literal equates with a constant.
fn constant_of(literal: &Literal) -> Option<(VariableId, &Constant)> {
    match literal {
        Literal::Compare(Comparison::Same, Expr::Variable(variable), Expr::Constant(constant))
        | Literal::Compare(Comparison::Same, Expr::Constant(constant), Expr::Variable(variable)) => {
            Some((*variable, constant))
        }
        _ => None,
    }
}

/// An atom that is sought by the constants of its variables, as if they were written in it.
fn with_constants(atom: &ir::Atom, constants: &HashMap<VariableId, &Constant>) -> ir::Atom {
    let known = |argument: &Argument| Some(Argument::Constant((*constants.get(&argument.variable()?)?).clone()));
    ir::Atom {
        relation: atom.relation,
        arguments: atom.arguments.iter().map(|it| known(it).unwrap_or_else(|| it.clone())).collect(),
    }
}

fn terms_of(atom: &ir::Atom) -> Atom {
    let term = |(column, argument): (usize, &Argument)| Some((column, argument.term()?));
    let terms = atom.arguments.iter().enumerate().filter_map(term).collect();
    Atom { flow: atom.relation, version: Version::All, terms, also_holds: None, inputs: Vec::new() }
}
