//! A task in the making: its variables, its prelude, and the parts of it that are computed ahead of its rule.
//!
//! A part that is computed ahead also sees bindings that the rest of the rule rejects, for which an overflow is no
//! error. If it may overflow, its stratum is [speculative](Stratum::is_speculative).

use draupnir_cursors::Merge;
use draupnir_ir::{Comparison, Expr, Fold, Functor, Kind, Program, Span, Variable, VariableId, WordSize};

use super::builder::{GraphBuilder, needs_buckets};
use super::liveness::test_liveness;
use crate::flow::columns_of;
use crate::inspect::as_variable;
use crate::query::{Atom, Condition, Finish, Query, Split, drop_stranded, ground};
use crate::rules::{apply, as_terms, fresh};
use crate::sets::is_subset;
use crate::{Flow, FlowId, Stratum, Task};

/// How much is computed ahead of the rule that needs it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Eagerness {
    /// All groups of an aggregate are computed at once, where that is likely to pay.
    Cheapest,
    /// Only the groups that a rule asks for are computed. The rule's bindings are few beside its relations, so no
    /// relation is copied either.
    Demanded,
    /// Nothing is computed ahead of the rule. A [`Task::fallback`] is lowered so.
    Guarded,
}

/// A conjunction.
#[derive(Clone, Default)]
pub(super) struct Body {
    pub atoms: Vec<Atom>,
    pub conditions: Vec<Condition>,
}

impl Body {
    pub fn of(atom: Atom) -> Self {
        Self { atoms: vec![atom], conditions: Vec::new() }
    }

    pub fn equate(&mut self, variable: VariableId, term: Expr) {
        self.conditions.push(Condition::Compare(Comparison::Same, Expr::Variable(variable), term));
    }
}

pub(super) struct TaskBuilder<'a> {
    pub program: &'a Program,
    pub builder: &'a mut GraphBuilder,
    pub eagerness: Eagerness,
    pub variables: Vec<Variable>,
    pub span: Span,
    pub prelude: Vec<Query>,
    pub tables: Vec<FlowId>,
}

impl TaskBuilder<'_> {
    /// Starts another task with the variables of this one.
    pub fn nested(&mut self) -> TaskBuilder<'_> {
        let variables = self.variables.clone();
        TaskBuilder { builder: self.builder, variables, prelude: Vec::new(), tables: Vec::new(), ..*self }
    }

    pub fn finish(self, query: Query) -> Task {
        Task { prelude: self.prelude, tables: self.tables, ..Task::once(self.span, query) }
    }

    pub fn fresh(&mut self, kind: Kind) -> VariableId {
        fresh(&mut self.variables, kind)
    }

    /// A variable that has the value of a term.
    pub fn name(&mut self, body: &mut Body, term: Expr) -> VariableId {
        as_variable(&term).unwrap_or_else(|| self.copy(body, term))
    }

    /// A new variable that has the value of a term.
    pub fn copy(&mut self, body: &mut Body, term: Expr) -> VariableId {
        let variable = self.fresh(term.kind(&self.variables));
        body.equate(variable, term);
        variable
    }

    /// The term if it is a variable or a constant, and else a variable that has its value.
    pub fn simple(&mut self, body: &mut Body, term: Expr) -> Expr {
        if matches!(term, Expr::Call(_)) { Expr::Variable(self.copy(body, term)) } else { term }
    }

    /// Gives each wildcard of an atom a variable.
    pub fn name_wildcards(&mut self, atom: &mut Atom) {
        let named = atom.columns();
        for at in (0..self.builder.columns(atom.flow).len()).filter(|at| !named.contains(at)) {
            atom.terms.insert(at, (at, Expr::Variable(self.fresh(self.builder.columns(atom.flow)[at].kind))));
        }
    }

    /// A body without the atoms and conditions that cannot get their inputs, and the variables that it then binds.
    pub fn evaluable(&self, body: &Body) -> (Body, Vec<VariableId>) {
        let mut atoms = body.atoms.clone();
        drop_stranded(&mut atoms, &body.conditions, self.variables.len());
        let (bound, ready) = ground(&atoms, &body.conditions, self.variables.len());
        let conditions = body.conditions.iter().zip(ready).filter(|it| it.1).map(|it| it.0.clone()).collect();
        (Body { atoms, conditions }, (0..bound.len()).filter(|&variable| bound[variable]).collect())
    }

    /// The part of a body that can be evaluated so far, without each operation that can fail unless `key` needs it.
    pub fn body_for_key(&self, outer: &Body, key: &[VariableId]) -> Body {
        let mut body = outer.clone();
        for index in (0..body.conditions.len()).rev().filter(|&at| outer.conditions[at].fallible().is_some()) {
            let condition = body.conditions.remove(index);
            if !is_subset(key, &self.evaluable(&body).1) {
                body.conditions.insert(index, condition);
            }
        }
        self.evaluable(&body).0
    }

    /// The query that adds `terms`, one for each column, to a flow.
    pub fn query(&mut self, mut body: Body, target: FlowId, terms: &[Expr]) -> Query {
        test_liveness(self, &mut body);
        let flow = &self.builder.graph.flows[target];
        let merge = flow.merge.unwrap_or(Merge::Distinct);
        let output = flow.order.clone().into_iter().map(|at| self.simple(&mut body, terms[at].clone())).collect();
        let Body { atoms, conditions } = body;
        let variables = self.variables[..].into();
        let mut query = Query { target, variables, atoms, conditions, output, merge, reports_failures: true };
        query.drop_lone_variables();
        query
    }

    /// The query that adds `value` to the group `key` of a flow that [folds](GraphBuilder::add_fold).
    pub fn fold_query(&mut self, mut body: Body, flow: FlowId, mut key: Vec<Expr>, fold: Fold, value: Expr) -> Query {
        if needs_buckets(fold, value.kind(&self.variables)) {
            let value = self.name(&mut body, value);
            let [bucket, addend] = [Kind::Unsigned, Kind::Number].map(|kind| self.fresh(kind));
            body.conditions.push(Condition::Split(Split { value, bucket, addend, counted: fold == Fold::Mean }));
            key.extend(as_terms(&[bucket, addend]));
        } else {
            key.push(value);
        }
        self.query(body, flow, &key)
    }

    /// Adds to a body what binds `result` to the total of the group that an atom seeks.
    pub fn read_total(&mut self, body: &mut Body, atom: Atom, mut result: VariableId, finish: Finish) {
        let kind = self.variables[result].kind;
        // A total is taken at 64 bits, and brought to the program's word size afterwards.
        if self.program.word_size == WordSize::Bits32 {
            let narrow = std::mem::replace(&mut result, self.fresh(kind));
            body.equate(narrow, apply(Functor::Narrow, kind, as_terms(&[result]), self.span));
        }
        body.conditions.push(Condition::Lookup { atom, result, finish });
    }

    /// A flow of some variables that is yet to be added to the graph.
    fn flow_of(&self, stem: &str, variables: &[VariableId]) -> Flow {
        Flow::set(self.builder.next_name(stem), columns_of(&self.variables, variables))
    }

    /// Adds to the prelude a flow of some variables of a body that the task evaluates again, and gives its atom.
    pub fn add_prelude(&mut self, stem: &str, body: Body, variables: &[VariableId]) -> Atom {
        let flow = self.builder.add_growing(self.flow_of(stem, variables));
        self.fill_in_prelude(flow, body, variables);
        Atom::over(flow, variables)
    }

    /// Like [`Self::add_prelude`] for a body that the task does not evaluate again, whose failures are therefore
    /// reported.
    pub fn materialise(&mut self, stem: &str, body: Body, variables: &[VariableId]) -> Atom {
        let atom = self.add_prelude(stem, body, variables);
        self.prelude.last_mut().into_iter().for_each(|query| query.reports_failures = true);
        atom
    }

    pub fn fill_in_prelude(&mut self, flow: FlowId, body: Body, variables: &[VariableId]) {
        let query = self.query(body, flow, &as_terms(variables));
        self.prelude.push(Query { reports_failures: false, ..query });
    }

    /// Adds a flow of some variables of a body, and gives the task that fills it.
    pub fn part(&mut self, stem: &str, body: Body, variables: &[VariableId], merge: Merge) -> Task {
        let flow = self.builder.add_flow(Flow { merge: Some(merge), ..self.flow_of(stem, variables) });
        Task::once(self.span, self.query(body, flow, &as_terms(variables)))
    }

    /// Adds a stratum that fills a set with some variables of a body, and gives the atom that reads it.
    pub fn add_part(&mut self, stem: &str, body: Body, variables: &[VariableId]) -> Atom {
        let task = self.part(stem, body, variables, Merge::Distinct);
        Atom::over(self.add_stratum_ahead(task), variables)
    }

    /// Adds the stratum of a task that fills a flow ahead of the rule that needs it, and gives that flow.
    pub fn add_stratum_ahead(&mut self, task: Task) -> FlowId {
        let member = task.query.target;
        let is_speculative =
            self.program.is_checked && (task.queries().any(Query::may_overflow) || self.builder.speculates(&task));
        self.builder.speculative.extend(is_speculative.then_some(member));
        self.builder.graph.strata.push(Stratum { is_speculative, ..Stratum::of(member, vec![task]) });
        member
    }
}
