//! The relations that do not simply take what their rules derive.
//!
//! Their rules fill a flow of candidates. At each barrier a [`Reconciliation`], made of ordinary queries and passes, turns the
//! candidates into rows of the members. No flow ever loses a row: a tuple is deleted by adding it to a flow of dead ones.

mod choice;
mod deletion;
mod equivalence;

use draupnir_cursors::{Merge, Version};
use draupnir_ir::{Column, Constant, Expr, Fold, Kind, Literal, RelationId, Rule};

use super::Lowering;
use super::expand::View;
use super::sketch::{ANY, Sketch, holds};
use crate::{Flow, FlowId, Limit, Reconciliation, Stratum, Task};

impl Lowering<'_> {
    /// Whether a relation has a reconciliation.
    pub(super) fn is_reconciled(&self, relation: RelationId) -> bool {
        let traits = &self.program.relations[relation].traits;
        traits.is_equivalence || !traits.choice_keys.is_empty() || self.loses_tuples(relation)
    }

    fn loses_tuples(&self, relation: RelationId) -> bool {
        !self.program.relations[relation].traits.lattice_joins.is_empty() || !self.subsumptions_of[relation].is_empty()
    }

    /// Adds the flows that hold a relation while it grows, and gives them.
    pub(super) fn add_members(&mut self, relation: RelationId) -> Vec<FlowId> {
        let members = if self.program.relations[relation].traits.is_equivalence {
            self.add_classes(relation).into()
        } else if self.loses_tuples(relation) {
            let [rows, dead] = ["ever", "dead"].map(|name| self.add_like(relation, name));
            self.views.insert(relation, View::Live { rows, dead });
            vec![rows, dead]
        } else {
            vec![relation]
        };
        self.growing.extend(&members);
        members
    }

    /// The reconciliation of a relation that has one. Every member of its stratum must have been added.
    pub(super) fn reconciliation(&mut self, relation: RelationId) -> Reconciliation {
        let candidates = self.add_like(relation, "candidates");
        let mut reconciliation = Reconciliation { candidates, steps: Vec::new(), tasks: Vec::new() };
        let traits = &self.program.relations[relation].traits;
        let chosen =
            if traits.choice_keys.is_empty() { candidates } else { self.choose(relation, &mut reconciliation) };
        let rules = match self.views.get(&relation) {
            Some(&View::Classes(classes)) => self.unite(relation, classes, &mut reconciliation),
            Some(&View::Live { rows, dead }) if traits.lattice_joins.is_empty() => {
                self.subsume(relation, chosen, [rows, dead], &mut reconciliation)
            }
            Some(&View::Live { rows, dead }) => self.join_lattice(relation, [rows, dead], &mut reconciliation),
            None => vec![self.copy_rule(relation, chosen)],
        };
        reconciliation.tasks = rules.iter().map(|rule| self.task_at_barrier(rule)).collect();
        reconciliation
    }

    /// Adds the stratum that leaves the tuples of a relation with a view in its own flow, if anything needs them there.
    pub(super) fn settle_view(&mut self, relation: RelationId) {
        let declared = &self.program.relations[relation];
        let stratum = match self.views.get(&relation) {
            None => return,
            Some(View::Classes(_)) if declared.outputs.is_empty() => {
                if !declared.print_size {
                    return;
                }
                let count = self.count_tuples(relation);
                self.graph.sizes.insert(relation, count.members[0]);
                count
            }
            Some(_) => {
                let mut sketch = Sketch::new(declared.span);
                let row = sketch.row(&self.graph.flows[relation]);
                let once = vec![self.task(
                    &self.expand(&sketch.rule(relation, &row, [holds(relation, &row)]), None),
                    relation,
                    &[],
                )];
                Stratum { members: vec![relation], once, ..Stratum::default() }
            }
        };
        if let Some(View::Live { .. }) = self.views.get(&relation) {
            self.views.remove(&relation);
        }
        self.graph.strata.push(Stratum { outputs: super::outputs(self.program, &[relation]), ..stratum });
    }

    pub(super) fn limit(&mut self, relation: RelationId) -> Option<Limit> {
        let declared = &self.program.relations[relation];
        let most = declared.traits.size_limit?;
        // A flow that folds counts superseded rows too, until it is complete.
        let is_plain = !self.views.contains_key(&relation) && declared.aggregate.is_none();
        Some(Limit { flow: relation, count: (!is_plain).then(|| self.count_tuples(relation)), most })
    }

    /// A stratum whose member has the number of tuples of a relation.
    fn count_tuples(&mut self, relation: RelationId) -> Stratum {
        let declared = &self.program.relations[relation];
        let count = self.add_fold(format!("{}:size", declared.name), Vec::new(), Fold::Count, Kind::Number);
        if let Some(&View::Classes(classes)) = self.views.get(&relation) {
            return Stratum {
                members: vec![count],
                once: vec![self.count_pairs(relation, classes, count)],
                ..Stratum::default()
            };
        }
        let mut sketch = Sketch::new(declared.span);
        let mut row = sketch.row(&self.graph.flows[relation]);
        declared.aggregate.iter().for_each(|aggregate| row[aggregate.column] = ANY);
        let rule = Rule {
            terms: vec![Expr::Constant(Constant::Number(1))],
            ..sketch.rule(count, &[], [holds(relation, &row)])
        };
        Stratum { members: vec![count], once: vec![self.task_at_barrier(&rule)], ..Stratum::default() }
    }

    /// Adds a flow with the columns of a relation, which changes while the stratum at hand runs.
    fn add_like(&mut self, relation: RelationId, name: &str) -> FlowId {
        self.add_scratch(relation, name, self.graph.flows[relation].columns.clone(), Merge::Distinct)
    }

    fn add_scratch(&mut self, relation: RelationId, name: &str, columns: Vec<Column>, merge: Merge) -> FlowId {
        let name = format!("{}:{name}", self.graph.flows[relation].name);
        let flow = self.add_flow(Flow { merge: Some(merge), ..Flow::set(name, columns) });
        self.growing.insert(flow);
        flow
    }

    /// Adds to a reconciliation the step that fills a flow by some rules, which may be recursive.
    fn add_step(&mut self, reconciliation: &mut Reconciliation, flow: FlowId, rules: &[Rule]) {
        let mut step = Stratum { members: vec![flow], ..Stratum::default() };
        for rule in rules {
            match rule.body.iter().any(|literal| matches!(literal, Literal::Atom(atom) if atom.relation == flow)) {
                true => self.rule(rule, flow, &mut step, false),
                false => step.once.push(self.task_at_barrier(rule)),
            }
        }
        reconciliation.steps.push(step);
    }

    /// The task of a rule that reads all rows of the members.
    fn task_at_barrier(&mut self, rule: &Rule) -> Task {
        let rule = self.expand(rule, None);
        let is_member =
            |at: &usize| matches!(&rule.body[*at], Literal::Atom(atom) if self.members.contains(&atom.relation));
        let versions: Vec<_> = (0..rule.body.len()).filter(is_member).map(|at| (at, Version::All)).collect();
        self.task(&rule, rule.head, &versions)
    }
}
