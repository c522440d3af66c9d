//! From each stratum of a program to the strata of its graph.

use std::borrow::Cow;
use std::collections::HashMap;

use draupnir_cursors::{Merge, Version};
use draupnir_ir::{self as ir, Functor, Kind, Program, RelationId, Rule};

use super::builder::GraphBuilder;
use super::reconciliation::Reconciler;
use super::rule::RuleLowering;
use super::task::Eagerness;
use super::{factor, layout, totals, transitive};
use crate::inspect::{joins_any, needs_reconciling, rules_by_head};
use crate::rules::{apply, column, copy_rule, integer};
use crate::{Flow, Graph, Limit, Load, Stratum, Task};

pub(super) struct StratumLowering<'a> {
    program: &'a Program,
    rules: RuleLowering<'a>,
    /// For each relation, the places of its subsumption clauses.
    subsumptions_of: Vec<Vec<usize>>,
    /// For each relation, its `debug_delta`s. They are filled in its stratum.
    observers: Vec<Vec<RelationId>>,
}

impl<'a> StratumLowering<'a> {
    /// Lowers the strata that the outputs of a program depend on, until `is_stopped`.
    pub fn lower_all(program: &'a Program, eagerness: Eagerness, is_stopped: &'a dyn Fn() -> bool) -> Graph {
        let needed = program.needed_relations();
        let mut builder = GraphBuilder::default();
        let mut observers = vec![Vec::new(); program.relations.len()];
        for (id, relation) in program.relations.iter().enumerate() {
            builder.add_flow(Flow::set(relation.name.clone(), relation.columns.clone()));
            relation.traits.delta_of.filter(|_| needed[id]).inspect(|&observed| observers[observed].push(id));
        }
        let rules = RuleLowering { program, builder, eagerness, views: HashMap::new(), is_stopped };
        let mut this =
            Self { program, rules, subsumptions_of: rules_by_head(program, &program.subsumptions), observers };
        let rules_of = rules_by_head(program, &program.rules);
        let is_lowered = |first: RelationId| needed[first] && program.relations[first].traits.delta_of.is_none();
        for stratum in program.strata.iter().filter(|stratum| is_lowered(stratum.relations[0]) && !is_stopped()) {
            let places = stratum.relations.iter().flat_map(|&member| &rules_of[member]);
            this.lower(stratum, &Vec::from_iter(places.map(|&place| &program.rules[place])));
        }
        this.rules.builder.graph
    }

    fn is_reconciled(&self, relation: RelationId) -> bool {
        needs_reconciling(&self.program.relations[relation].traits) || !self.subsumptions_of[relation].is_empty()
    }

    fn reconciler(&mut self, relation: RelationId) -> Reconciler<'_, 'a> {
        Reconciler::new(&mut self.rules, relation, &self.subsumptions_of[relation])
    }

    fn as_output(&self, relation: RelationId) -> Option<RelationId> {
        self.program.relations[relation].is_output().then_some(relation)
    }

    fn lower(&mut self, source: &ir::Stratum, rules: &[&Rule]) {
        let relations = &source.relations;
        let mut stratum = Stratum::default();
        self.rules.builder.growing.clear();
        for &relation in relations {
            stratum.members.extend(self.reconciler(relation).add_members());
            stratum.outputs.extend(self.as_output(relation).filter(|it| !self.rules.views.contains_key(it)));
        }
        stratum.members.sort_unstable();
        self.rules.builder.growing.extend(&stratum.members);
        self.rules.builder.members = stratum.members.clone();
        let first = relations[0];
        match self.program.relations[first].aggregate {
            None if rules.is_empty() && self.program.relations[first].traits.is_external => {}
            None if rules.is_empty() && !self.is_reconciled(first) => {
                self.rules.builder.graph.flows[first].merge = None;
                self.rules.builder.graph.loads.push(Load { relation: first, flow: first });
            }
            Some(fold) if !fold.function.is_extreme() => {
                stratum.once = totals::lower(&mut self.rules, first, fold, rules)
            }
            _ => self.fixpoint(source, rules, &mut stratum),
        }
        self.rules.builder.graph.strata.push(stratum);
        self.rules.builder.growing.clear();
        self.rules.builder.members.clear();
        for &relation in relations {
            let settled = self.reconciler(relation).settle_view();
            self.add_output_stratum(relation, settled);
        }
        for rule in self.observing_rules(relations).into_iter().filter(|_| !source.recursive) {
            let copy = Stratum::of(rule.head, vec![self.rules.task_at_barrier(&rule)]);
            self.add_output_stratum(rule.head, Some(copy));
        }
    }

    /// Adds a stratum, if there is one, at whose end a relation is written or counted if it is an output.
    fn add_output_stratum(&mut self, relation: RelationId, stratum: Option<Stratum>) {
        let outputs = Vec::from_iter(self.as_output(relation));
        self.rules.builder.graph.strata.extend(stratum.map(|stratum| Stratum { outputs, ..stratum }));
    }

    /// Fills in the tasks of relations that may be recursive.
    fn fixpoint(&mut self, source: &ir::Stratum, rules: &[&Rule], stratum: &mut Stratum) {
        let relations = &source.relations;
        let observing = if source.recursive { self.observing_rules(relations) } else { Vec::new() };
        if source.recursive && (!observing.is_empty() || rules.iter().any(|rule| rule.calls(Functor::Round))) {
            let clock = Flow::set("round".into(), vec![column("round", Kind::Unsigned)]);
            stratum.clock = Some(self.rules.builder.add_growing(clock));
        }
        let clock_of = |rule: &Rule| stratum.clock.filter(|_| joins_any(&rule.body, relations));
        let rules: Vec<Cow<Rule>> = rules.iter().map(|rule| self.rules.expand(rule, clock_of(rule))).collect();
        let limit_of = |relation: RelationId| self.program.relations[relation].traits.size_limit;
        let is_special = |&relation: &RelationId| self.is_reconciled(relation) || limit_of(relation).is_some();
        let is_plain = stratum.clock.is_none() && !relations.iter().any(is_special);
        let linear = is_plain.then(|| transitive::linearise(&mut self.rules, relations, &rules)).flatten();
        let is_loaded = linear.is_some();
        let rules = linear.map_or(rules, |linear| linear.map(Cow::Owned).into());
        let carried = layout::choose_orders(self.program, source, &rules, &mut self.rules.builder.graph.flows);
        self.rules.builder.followers = source.recursive.then(Vec::new);
        let mut targets = HashMap::new();
        for &relation in relations {
            let mut target = relation;
            if self.is_reconciled(relation) {
                let reconciliation = self.reconciler(relation).reconciliation(stratum.clock);
                target = reconciliation.candidates;
                stratum.reconciliations.push(reconciliation);
            }
            if let Some(most) = limit_of(relation).filter(|_| source.recursive) {
                stratum.limits.push(Limit { flow: relation, count: self.reconciler(relation).count_for_limit(), most });
            }
            stratum.once.extend((!is_loaded).then(|| self.rules.load_into(relation, target)).flatten());
            targets.insert(relation, target);
        }
        rules.iter().for_each(|rule| self.rules.add_rule(rule, targets[&rule.head], stratum, is_plain));
        relations.iter().filter(|_| source.recursive).for_each(|&it| self.reconciler(it).subsume_later(stratum));
        stratum.followers = self.rules.builder.followers.take().unwrap_or_default();
        stratum.members.extend(stratum.followers.iter().map(|follower| follower.query.target));
        if self.rules.eagerness == Eagerness::Cheapest {
            factor::factor(&mut self.rules, &mut stratum.rounds);
        }
        let is_linear = |task: &Task| {
            let members = task.query.reads().filter(|flow| stratum.members.binary_search(flow).is_ok());
            let reads_delta = task.query.joined().any(|(_, version)| version == Version::New);
            task.prelude.is_empty() && !task.never_stops && members.count() == 1 && reads_delta
        };
        stratum.sliced = carried.is_some() && is_plain && stratum.rounds.iter().all(is_linear);
        stratum.key = carried.unwrap_or_default();
        for mut rule in observing {
            // The delta of one round is read in the next.
            let last = rule.terms.len() - 1;
            let operands = vec![rule.terms[last].clone(), integer(Kind::Unsigned, 1)];
            rule.terms[last] = apply(Functor::Subtract, Kind::Unsigned, operands, rule.span);
            layout::fold_last(&mut self.rules.builder.graph.flows[rule.head], last, Merge::Min);
            self.rules.add_observer(&rule, stratum.clock, stratum);
            stratum.members.insert(stratum.members.partition_point(|&member| member < rule.head), rule.head);
            stratum.outputs.extend(self.as_output(rule.head));
        }
    }

    /// For each `debug_delta` of some relations, the rule that copies its relation and adds the round.
    fn observing_rules(&self, relations: &[RelationId]) -> Vec<Rule> {
        let observing = |relation: RelationId, observer: RelationId| {
            let mut rule = copy_rule(&self.program.relations[relation], observer, relation);
            rule.terms.push(apply(Functor::Round, Kind::Unsigned, Vec::new(), rule.span));
            rule
        };
        relations.iter().flat_map(|&it| self.observers[it].iter().map(move |&by| observing(it, by))).collect()
    }
}
