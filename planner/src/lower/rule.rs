//! From a rule to its tasks: one that runs once, or one semi-naive version for each recursive atom.

use std::borrow::Cow;
use std::cmp::Ordering;

use draupnir_cursors::{Merge, Version};
use draupnir_ir::{Program, RelationId, Rule, Span, Variable};

use super::body::{Items, Versions, lower_body, lower_items, nest_range};
use super::builder::GraphBuilder;
use super::endless::counts_unchecked;
use super::expand::{Views, expand};
use super::hoist::hoist;
use super::task::{Eagerness, TaskBuilder};
use crate::inspect::{atoms_of, calls_volatile, has_given_rows, variables_in, variables_of};
use crate::rules::copy_rule;
use crate::sort::sort_by_key;
use crate::{Flow, FlowId, Load, Query, Stratum, Task};

/// A rule with more recursive atoms than this is evaluated naively: one query joins all rows, whenever a relation that
/// it reads has gained some. A version for each atom would take quadratic memory, and cubic time to plan.
pub(crate) const MOST_VERSIONS: usize = 64;

pub(super) struct RuleLowering<'a> {
    pub program: &'a Program,
    pub builder: GraphBuilder,
    pub eagerness: Eagerness,
    pub views: Views,
    pub is_stopped: &'a dyn Fn() -> bool,
}

impl RuleLowering<'_> {
    /// Restates a rule over the flows that hold its relations. Without a `clock`, the round is 0.
    pub fn expand<'r>(&self, rule: &'r Rule, clock: Option<FlowId>) -> Cow<'r, Rule> {
        expand(rule, &self.views, &self.builder.graph.flows, clock)
    }

    /// Adds a rule to its stratum: once, or in one version for each atom of the same stratum. In a stratum that
    /// `is_plain`, nothing but the rules decides when the rounds end.
    pub fn add_rule(&mut self, rule: &Rule, target: FlowId, stratum: &mut Stratum, is_plain: bool) {
        let mut recursive = atoms_of(&rule.body, &stratum.members);
        // Which atom sees the old rows must not depend on how the body is written.
        sort_by_key(&mut recursive, |&(place, atom)| {
            let names = variables_in(&rule.body[place..=place]).into_iter().map(|it| &rule.variables[it].name);
            (atom.relation, Vec::from_iter(names))
        });
        if recursive.is_empty() && !(self.is_stopped)() {
            stratum.once.push(self.task(rule, target, &[]));
        }
        let is_naive = is_plain && self.eagerness == Eagerness::Cheapest && recursive.len() > MOST_VERSIONS;
        let never_stops = is_plain && recursive.len() == 1 && counts_unchecked(self.program, rule);
        for (delta, (_, atom)) in recursive.iter().enumerate() {
            let is_repeat = is_naive && delta > 0 && recursive[delta - 1].1.relation == atom.relation;
            if is_repeat || (self.is_stopped)() {
                continue;
            }
            let version = |rank: usize| match rank.cmp(&delta) {
                Ordering::Equal if !is_naive => Version::New,
                Ordering::Greater if !is_naive => Version::Old,
                _ => Version::All,
            };
            let versions: Vec<_> = recursive.iter().enumerate().map(|(rank, it)| (it.0, version(rank))).collect();
            stratum.rounds.push(Task { delta: Some(atom.relation), never_stops, ..self.task(rule, target, &versions) });
        }
    }

    /// Adds a rule that derives no tuple of its stratum, and so [observes](Task::observes) it.
    pub fn add_observer(&mut self, rule: &Rule, clock: Option<FlowId>, stratum: &mut Stratum) {
        let first = stratum.rounds.len();
        self.add_rule(&self.expand(rule, clock), rule.head, stratum, false);
        stratum.rounds[first..].iter_mut().for_each(|task| task.observes = true);
    }

    /// The task of a rule that is yet to be expanded, and that reads all rows that the members have so far.
    pub fn task_at_barrier(&mut self, rule: &Rule) -> Task {
        let rule = self.expand(rule, None);
        let versions: Vec<_> =
            atoms_of(&rule.body, &self.builder.members).iter().map(|it| (it.0, Version::All)).collect();
        self.task(&rule, rule.head, &versions)
    }

    /// The task of one version of a rule.
    pub fn task(&mut self, rule: &Rule, target: FlowId, versions: &Versions) -> Task {
        self.with_fallback(rule, &|task| {
            let rule = &*with_nested_range(task, rule);
            let body = match task.builder.graph.flows[target].merge {
                Some(Merge::Sum { .. }) if rule.aggregated => lower_items(task, &rule.body, None),
                _ => lower_body(task, &rule.body, versions, None),
            };
            let query = task.query(body, target, &rule.terms);
            hoist(task, query)
        })
    }

    /// Lowers a rule. If its task reads a speculative stratum, the rule is lowered a second time with nothing ahead of
    /// it, and that task runs if the stratum overflows.
    pub fn with_fallback(&mut self, rule: &Rule, lower: &dyn Fn(&mut TaskBuilder) -> Query) -> Task {
        let attempt = |this: &mut Self, eagerness| {
            let mut task = TaskBuilder { eagerness, ..this.start_task(&rule.variables, rule.span) };
            let query = lower(&mut task);
            task.finish(query)
        };
        let task = attempt(self, self.eagerness);
        Task { fallback: self.builder.speculates(&task).then(|| Box::new(attempt(self, Eagerness::Guarded))), ..task }
    }

    pub fn start_task(&mut self, variables: &[Variable], span: Span) -> TaskBuilder<'_> {
        let Self { program, ref mut builder, eagerness, .. } = *self;
        let variables = variables.to_vec();
        TaskBuilder { program, builder, eagerness, variables, span, prelude: Vec::new(), tables: Vec::new() }
    }

    /// Loads the inputs and facts of a relation, if it has any, and gives the task that adds them to `target`.
    pub fn load_into(&mut self, relation: RelationId, target: FlowId) -> Option<Task> {
        let declared = Some(&self.program.relations[relation]).filter(|it| has_given_rows(it))?;
        let given = Flow::set(format!("{}:given", declared.name), declared.columns.clone());
        let flow = self.builder.add_flow(Flow { merge: None, ..given });
        self.builder.graph.loads.push(Load { relation, flow });
        Some(self.task(&copy_rule(declared, relation, flow), target, &[]))
    }

    /// Adds a stratum that gathers the inputs and facts of a relation, and what some of its rules give, in one set.
    pub fn plain_rows(&mut self, relation: RelationId, rules: &[Cow<Rule>]) -> FlowId {
        let own = self.builder.graph.flows[relation].clone();
        let set = self.builder.add_flow(Flow { name: format!("{}:plain", own.name), ..own });
        let mut tasks: Vec<Task> = rules.iter().map(|rule| self.task(rule, set, &[])).collect();
        tasks.extend(self.load_into(relation, set));
        self.builder.add_stratum(set, tasks);
        set
    }
}

/// The rule, with one atom [folded by an aggregate of its own](nest_range) if its head has an aggregate that allows that.
pub(super) fn with_nested_range<'r>(task: &mut TaskBuilder, rule: &'r Rule) -> Cow<'r, Rule> {
    let fold = task.program.relations.get(rule.head).and_then(|it| it.aggregate).filter(|_| rule.aggregated);
    let Some(fold) = fold.filter(|_| !calls_volatile(rule)) else { return Cow::Borrowed(rule) };
    let mut terms = rule.terms.clone();
    let value = terms.remove(fold.column);
    nest_range(task, fold.function, &variables_of(&terms), &rule.body, &value).map_or(Cow::Borrowed(rule), |items| {
        let Items { body, value } = items;
        terms.insert(fold.column, value);
        Cow::Owned(Rule { terms, body, variables: task.variables.clone(), ..*rule })
    })
}
