//! The relations that do not simply take what their rules derive.
//!
//! Their rules fill a flow of candidates. At each barrier a [`Reconciliation`], made of ordinary queries and ordered
//! groups, turns the candidates into rows of the members. No flow ever loses a row: a tuple is deleted by adding it to
//! a flow of dead ones, or by moving a threshold past it.

mod choice;
mod deletion;
mod equivalence;
mod threshold;

use draupnir_cursors::Merge;
use draupnir_ir::{Column, Fold, Kind, Literal, Relation, RelationId, Rule, VariableId};

use super::expand::View;
use super::liveness::Liveness;
use super::rule::RuleLowering;
use crate::inspect::joins_any;
use crate::rules::{ANY, as_terms, column, holds, integer, lacks, rule_over};
use crate::{Flow, FlowId, Kernel, Reconciliation, Stratum};

/// Lowers what one relation needs besides the tasks of its rules.
pub(super) struct Reconciler<'r, 'a> {
    rules: &'r mut RuleLowering<'a>,
    relation: RelationId,
    declared: &'a Relation,
    /// The places of the relation's subsumption clauses in the program.
    subsumptions: &'r [usize],
    /// One variable for each column of the relation.
    row: Vec<VariableId>,
    /// The steps of the reconciliation so far.
    steps: Vec<Stratum>,
}

impl<'r, 'a> Reconciler<'r, 'a> {
    pub fn new(rules: &'r mut RuleLowering<'a>, relation: RelationId, subsumptions: &'r [usize]) -> Self {
        let declared = &rules.program.relations[relation];
        Self { rules, relation, declared, subsumptions, row: (0..declared.columns.len()).collect(), steps: Vec::new() }
    }

    /// Adds the flows that hold the relation while it grows, and gives them.
    pub fn add_members(mut self) -> Vec<FlowId> {
        if self.declared.traits.is_equivalence {
            let columns = vec![self.declared.columns[0].clone(), column("number", Kind::Number)];
            let classes = self.add_scratch("classes", columns.clone(), Merge::Min);
            let numbers = self.add_scratch("numbers", columns, Merge::Distinct);
            self.rules.views.insert(self.relation, View::Classes { classes, numbers });
            vec![classes, numbers]
        } else if !self.declared.traits.lattice_joins.is_empty() || !self.subsumptions.is_empty() {
            let [rows, dead] = ["ever", "dead"].map(|name| self.add_like(name));
            self.rules.views.insert(self.relation, View::Live { rows, dead });
            let threshold = self.add_threshold();
            let members = vec![rows, threshold.as_ref().map_or(dead, |threshold| threshold.flow)];
            self.rules.builder.liveness.insert(dead, Liveness { rows, threshold });
            members
        } else {
            vec![self.relation]
        }
    }

    /// The reconciliation of a relation that has one. Every member of its stratum must have been added.
    pub fn reconciliation(mut self, clock: Option<FlowId>) -> Reconciliation {
        let candidates = self.add_like("candidates");
        let traits = &self.declared.traits;
        let mut tasks = Vec::new();
        let rules = match self.view() {
            Some(View::Classes { classes, numbers }) => self.unite(candidates, classes, numbers, clock.is_some()),
            Some(View::Live { rows, dead }) if traits.lattice_joins.is_empty() => {
                let chosen = if traits.choice_keys.is_empty() { candidates } else { self.choose(candidates) };
                match self.rules.builder.liveness[&dead].threshold.clone() {
                    Some(threshold) => self.subsume_by_threshold(chosen, rows, &threshold, &mut tasks),
                    None => self.subsume(chosen, rows, dead),
                }
            }
            Some(View::Live { rows, dead }) => self.join_lattice(candidates, rows, dead),
            None => vec![self.choose_alone(candidates)],
        };
        tasks.extend(rules.iter().map(|rule| self.rules.task_at_barrier(rule)));
        let kernel = match self.view() {
            Some(View::Classes { classes, numbers }) => Some(Kernel::Equivalence { classes, numbers }),
            _ => self.lone_key_len().map(|key_len| Kernel::Choice { member: self.relation, key_len }),
        };
        Reconciliation { candidates, kernel, steps: self.steps, tasks }
    }

    /// For a complete relation with a view, the stratum that leaves its tuples in its own flow, or else only counts
    /// them. There is none for an equivalence that is no output.
    pub fn settle_view(mut self) -> Option<Stratum> {
        let view = self.view()?;
        if matches!(view, View::Classes { .. }) && self.declared.outputs.is_empty() {
            let count = self.declared.print_size.then(|| self.count_tuples())?;
            self.rules.builder.graph.sizes.insert(self.relation, count.members[0]);
            return Some(count);
        }
        let copy = self.rules.task_at_barrier(&self.rule(self.relation, [self.holds(self.relation)]));
        if matches!(view, View::Live { .. }) {
            self.rules.views.remove(&self.relation);
        }
        Some(Stratum::of(self.relation, vec![copy]))
    }

    /// The stratum that counts the tuples for a `.limitsize`, unless they are the rows of the relation's flow. A flow
    /// that folds has superseded rows too, until it is complete.
    pub fn count_for_limit(mut self) -> Option<Stratum> {
        (self.view().is_some() || self.declared.aggregate.is_some()).then(|| self.count_tuples())
    }

    /// A stratum whose member has the number of tuples of the relation.
    fn count_tuples(&mut self) -> Stratum {
        let name = format!("{}:size", self.declared.name);
        let count = self.rules.builder.add_fold(name, Vec::new(), Fold::Count, Kind::Number);
        if let Some(View::Classes { classes, .. }) = self.view() {
            return Stratum::of(count, vec![self.count_pairs(classes, count)]);
        }
        let key = self.masked(&|at| self.declared.aggregate.is_none_or(|it| it.column != at));
        let rule = Rule { terms: vec![integer(Kind::Number, 1)], ..self.rule(count, [holds(self.relation, &key)]) };
        Stratum::of(count, vec![self.rules.task_at_barrier(&rule)])
    }

    fn view(&self) -> Option<View> {
        self.rules.views.get(&self.relation).copied()
    }

    /// The rule that gives `head` the row.
    fn rule(&self, head: FlowId, body: impl Into<Vec<Literal>>) -> Rule {
        rule_over(&self.declared.columns, self.declared.span, head, as_terms(&self.row), body.into())
    }

    fn holds(&self, flow: FlowId) -> Literal {
        holds(flow, &self.row)
    }

    fn lacks(&self, flow: FlowId) -> Literal {
        lacks(flow, &self.row)
    }

    /// The row, with `_` in each column that is not kept.
    fn masked(&self, is_kept: &dyn Fn(usize) -> bool) -> Vec<VariableId> {
        self.row.iter().map(|&column| if is_kept(column) { column } else { ANY }).collect()
    }

    /// Adds a set with the columns of the relation, which changes while the stratum at hand runs.
    fn add_like(&mut self, name: &str) -> FlowId {
        self.add_scratch(name, self.declared.columns.clone(), Merge::Distinct)
    }

    fn add_scratch(&mut self, name: &str, columns: Vec<Column>, merge: Merge) -> FlowId {
        let flow = Flow::set(format!("{}:{name}", self.declared.name), columns);
        self.rules.builder.add_growing(Flow { merge: Some(merge), ..flow })
    }

    /// Adds the step that fills a flow by some rules, which may be recursive.
    fn add_step(&mut self, flow: FlowId, rules: &[Rule]) {
        let mut step = Stratum::of(flow, Vec::new());
        for rule in rules {
            match joins_any(&rule.body, &[flow]) {
                true => self.rules.add_rule(rule, flow, &mut step, false),
                false => step.once.push(self.rules.task_at_barrier(rule)),
            }
        }
        self.steps.push(step);
    }
}
