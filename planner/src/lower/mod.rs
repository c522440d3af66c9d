//! From a checked program to a [`Graph`]: what to load, and the tasks of each stratum.

mod aggregate;
mod body;
mod calls;
mod endless;
mod expand;
mod factor;
mod hoist;
mod layout;
mod numbering;
mod reconciliation;
mod sketch;
mod speculation;
mod totals;
mod transitive;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use draupnir_cursors::{Merge, Version};
use draupnir_ir::{self as ir, Column, Constant, Expr, Functor, Kind, Literal, Program, RelationId, Rule, Subsumption};

use self::aggregate::SharedFold;
use self::body::{Draft, apply};
use self::expand::View;
use self::sketch::{Sketch, holds};
use crate::{Flow, FlowId, Graph, Load, Ordered, Stratum, Task};

pub(crate) use self::transitive::composes;

/// A rule with more recursive atoms than this is evaluated naively: one query joins all rows, whenever a relation that it
/// reads has gained some. A version for each atom would take quadratic memory, and cubic time to plan.
pub(crate) const MOST_VERSIONS: usize = 64;

/// Which groups of a fold are computed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Groups {
    /// All at once, where that is likely to pay.
    Cheapest,
    /// The groups that a rule asks for. The rule's bindings are few beside its relations, so no relation is copied
    /// either.
    Demanded,
    /// The groups that a rule asks for, with nothing computed ahead of the rule. That is for a [`Task::fallback`].
    Guarded,
}

/// Lowers the part of a program that its outputs depend on.
pub fn lower(program: &Program) -> Graph {
    lower_until(program, &|| false)
}

/// Like [`lower`], but gives up with an empty graph once `is_stopped`.
pub fn lower_until(program: &Program, is_stopped: &dyn Fn() -> bool) -> Graph {
    lower_with(program, Groups::Cheapest, is_stopped)
}

pub(crate) fn lower_with(program: &Program, groups: Groups, is_stopped: &dyn Fn() -> bool) -> Graph {
    let program = &*crate::rewrite::rewrite(program);
    let (rules_of, subsumptions_of) = (by_head(program, &program.rules), by_head(program, &program.subsumptions));
    let flow = |relation: &ir::Relation| Flow::set(relation.name.clone(), relation.columns.clone());
    let graph = Graph { flows: program.relations.iter().map(flow).collect(), ..Graph::default() };
    let needed = program.needed_relations();
    let mut observers: HashMap<RelationId, Vec<RelationId>> = HashMap::new();
    for (id, relation) in program.relations.iter().enumerate().filter(|&(id, _)| needed[id]) {
        relation.traits.delta_of.iter().for_each(|&observed| observers.entry(observed).or_default().push(id));
    }
    let (shared_folds, shared_tables, growing, members, speculative, views, clock) = Default::default();
    let mut lowering = Lowering {
        program,
        groups,
        subsumptions_of,
        observers,
        graph,
        shared_folds,
        shared_tables,
        growing,
        members,
        speculative,
        views,
        clock,
        is_stopped,
    };
    for stratum in program.strata.iter().filter(|stratum| needed[stratum.relations[0]] && !is_stopped()) {
        let rules: Vec<&Rule> = stratum.relations.iter().flat_map(|&member| &rules_of[member]).copied().collect();
        lowering.stratum(stratum, &rules);
    }
    if is_stopped() {
        return Graph::default();
    }
    let mut graph = lowering.graph;
    layout::drop_unread_columns(&mut graph);
    graph.readers = vec![Vec::new(); graph.flows.len()];
    for (index, stratum) in graph.strata.iter().enumerate() {
        stratum.tasks().flat_map(Task::reads).for_each(|flow| graph.readers[flow].push(index));
    }
    graph.readers.iter_mut().for_each(Vec::dedup);
    graph.number_tasks();
    graph
}

fn by_head<'r>(program: &Program, rules: &'r [Rule]) -> Vec<Vec<&'r Rule>> {
    let mut rules_of = vec![Vec::new(); program.relations.len()];
    rules.iter().for_each(|rule| rules_of[rule.head].push(rule));
    rules_of
}

fn outputs(program: &Program, relations: &[RelationId]) -> Vec<RelationId> {
    relations.iter().copied().filter(|&relation| program.relations[relation].is_output()).collect()
}

struct Lowering<'a> {
    program: &'a Program,
    groups: Groups,
    subsumptions_of: Vec<Vec<&'a Subsumption>>,
    /// The `debug_delta`s of each relation. They are filled in its stratum.
    observers: HashMap<RelationId, Vec<RelationId>>,
    graph: Graph,
    /// Equal aggregates are computed once.
    shared_folds: HashMap<SharedFold, FlowId>,
    /// So is what functions look up, by the flows that it comes from.
    shared_tables: HashMap<(Vec<FlowId>, ir::Lookup), Ordered>,
    /// The members of the stratum at hand, and the flows that live only while one of its tasks or reconciliations runs.
    growing: HashSet<FlowId>,
    members: HashSet<FlowId>,
    /// The members of the [speculative](Stratum::is_speculative) strata.
    speculative: HashSet<FlowId>,
    views: HashMap<RelationId, View>,
    /// The clock of the stratum at hand.
    clock: Option<FlowId>,
    is_stopped: &'a dyn Fn() -> bool,
}

impl Lowering<'_> {
    fn add_flow(&mut self, flow: Flow) -> FlowId {
        self.graph.flows.push(flow);
        self.graph.flows.len() - 1
    }

    fn add_stratum(&mut self, member: FlowId, once: Vec<Task>) {
        self.graph.strata.push(Stratum { members: vec![member], once, ..Stratum::default() });
    }

    fn stratum(&mut self, source: &ir::Stratum, rules: &[&Rule]) {
        let (relations, first) = (&source.relations, &self.program.relations[source.relations[0]]);
        if first.traits.delta_of.is_some() {
            return;
        }
        self.growing.clear();
        let mut members: Vec<FlowId> = relations.iter().flat_map(|&relation| self.add_members(relation)).collect();
        members.sort_unstable();
        self.members = members.iter().copied().collect();
        let stored: Vec<RelationId> = relations.iter().copied().filter(|it| !self.views.contains_key(it)).collect();
        let mut stratum = Stratum { members, outputs: outputs(self.program, &stored), ..Stratum::default() };
        match first.aggregate {
            None if rules.is_empty() && first.traits.is_external => {}
            None if rules.is_empty() && !self.is_reconciled(relations[0]) => {
                self.graph.flows[relations[0]].merge = None;
                self.graph.loads.push(Load { relation: relations[0], flow: relations[0] });
            }
            Some(aggregate) if !aggregate.function.is_extreme() => {
                let rules: Vec<Cow<Rule>> = rules.iter().map(|rule| self.expand(rule, None)).collect();
                stratum.once = self.total(relations[0], aggregate, &rules.iter().map(|it| &**it).collect::<Vec<_>>());
            }
            _ => self.fixpoint(source, rules, &mut stratum),
        }
        self.graph.strata.push(stratum);
        self.growing.clear();
        self.members.clear();
        relations.iter().for_each(|&relation| self.settle_view(relation));
        for (observer, rule) in self.observing_rules(relations).into_iter().filter(|_| !source.recursive) {
            let once = vec![self.task(&self.expand(&rule, None), observer, &[])];
            let outputs = outputs(self.program, &[observer]);
            self.graph.strata.push(Stratum { members: vec![observer], once, outputs, ..Stratum::default() });
        }
    }

    /// Fills in the tasks of relations that may be recursive.
    fn fixpoint(&mut self, source: &ir::Stratum, rules: &[&Rule], stratum: &mut Stratum) {
        let relations = &source.relations;
        let observing = if source.recursive { self.observing_rules(relations) } else { Vec::new() };
        let reads_round = !observing.is_empty() || rules.iter().any(|rule| rule.calls(Functor::Round));
        let round = vec![Column { name: "round".into(), kind: Kind::Unsigned }];
        self.clock = (source.recursive && reads_round).then(|| self.add_flow(Flow::set("round".into(), round)));
        stratum.clock = self.clock;
        self.growing.extend(self.clock);
        let is_recursive = |rule: &Rule| {
            rule.body
                .iter()
                .any(|it| matches!(it, Literal::Atom(atom) if relations.binary_search(&atom.relation).is_ok()))
        };
        let rules: Vec<Cow<Rule>> =
            rules.iter().map(|it| self.expand(it, self.clock.filter(|_| is_recursive(it)))).collect();
        let rules: Vec<&Rule> = rules.iter().map(|rule| &**rule).collect();
        let is_limited = |&relation: &RelationId| self.program.relations[relation].traits.size_limit.is_some();
        let is_plain = self.clock.is_none() && !relations.iter().any(|it| self.is_reconciled(*it) || is_limited(it));
        let linear = is_plain.then(|| self.linearised(relations, &rules)).flatten();
        let rules = linear.as_ref().map_or(rules, |linear| linear.iter().collect());
        stratum.sliced = layout::choose_orders(self.program, source, &rules, &mut self.graph.flows);
        let mut targets = HashMap::new();
        for &relation in relations {
            let reconciliation = self.is_reconciled(relation).then(|| self.reconciliation(relation));
            let target =
                *targets.entry(relation).or_insert(reconciliation.as_ref().map_or(relation, |it| it.candidates));
            stratum.reconciliations.extend(reconciliation);
            stratum.limits.extend(source.recursive.then(|| self.limit(relation)).flatten());
            stratum.once.extend(linear.is_none().then(|| self.load_into(relation, target)).flatten());
        }
        rules.iter().for_each(|rule| self.rule(rule, targets[&rule.head], stratum, is_plain));
        relations.iter().filter(|_| source.recursive).for_each(|&relation| self.subsume_later(relation, stratum));
        if self.groups == Groups::Cheapest {
            self.factor(&mut stratum.rounds);
        }
        let is_linear = |task: &Task| {
            let members = task.query.reads().filter(|flow| self.members.contains(flow));
            let reads_delta = task.query.joined().any(|(_, version)| version == Version::New);
            task.prelude.is_empty() && !task.never_stops && members.count() == 1 && reads_delta
        };
        stratum.linear = is_plain && stratum.rounds.iter().all(is_linear);
        stratum.sliced &= stratum.linear;
        for (observer, mut rule) in observing {
            // The delta of one round is read in the next.
            let round = rule.terms.split_off(rule.terms.len() - 1);
            let operands = [round, vec![Expr::Constant(Constant::Unsigned(1))]].concat();
            rule.terms.push(apply(Functor::Subtract, Kind::Unsigned, operands, rule.span));
            layout::fold_last(&mut self.graph.flows[observer], rule.terms.len() - 1, Merge::Min);
            let first = stratum.rounds.len();
            self.rule(&self.expand(&rule, self.clock), observer, stratum, false);
            stratum.rounds[first..].iter_mut().for_each(|task| task.observes = true);
            stratum.members.insert(stratum.members.partition_point(|&member| member < observer), observer);
            stratum.outputs.extend(outputs(self.program, &[observer]));
        }
    }

    /// Each `debug_delta` of some relations, with the rule that copies a relation and adds the round.
    fn observing_rules(&self, relations: &[RelationId]) -> Vec<(RelationId, Rule)> {
        let observing = |relation: RelationId, observer: RelationId| {
            let mut rule = Rule { head: observer, ..self.copy_rule(relation, relation) };
            rule.terms.push(apply(Functor::Round, Kind::Unsigned, Vec::new(), rule.span));
            (observer, rule)
        };
        let observers =
            |&it: &RelationId| self.observers.get(&it).into_iter().flatten().map(move |&by| observing(it, by));
        relations.iter().flat_map(observers).collect()
    }

    /// For a recursion that only doubles, adds a stratum for its first rows and gives the two rules that close them.
    fn linearised(&mut self, members: &[RelationId], rules: &[&Rule]) -> Option<[Rule; 2]> {
        let &[member] = members else { return None };
        let reads_itself = |it: &Literal| matches!(it, Literal::Atom(atom) if atom.relation == member);
        let (recursive, others): (Vec<&Rule>, Vec<&Rule>) =
            rules.iter().partition(|it| it.body.iter().any(reads_itself));
        let (&[doubling], None) = (&recursive[..], self.program.relations[member].aggregate) else { return None };
        let mut linear = composes(doubling).then(|| doubling.clone())?;
        let first_rows = self.plain_rows(member, &others);
        if let Literal::Atom(atom) = &mut linear.body[1] {
            atom.relation = first_rows;
        }
        Some([self.copy_rule(member, first_rows), linear])
    }

    /// Adds a stratum that gathers the inputs and facts of a relation, and what some of its rules give, in one set.
    fn plain_rows(&mut self, relation: RelationId, rules: &[&Rule]) -> FlowId {
        let name = format!("{}:plain", self.graph.flows[relation].name);
        let set = self.add_flow(Flow { name, ..self.graph.flows[relation].clone() });
        let mut tasks: Vec<Task> = rules.iter().map(|rule| self.task(rule, set, &[])).collect();
        tasks.extend(self.load_into(relation, set));
        self.add_stratum(set, tasks);
        set
    }

    /// Adds a rule to its stratum: once, or in one version for each atom of the same stratum. In one that `is_plain`,
    /// nothing but the rules decides when the rounds end.
    fn rule(&mut self, rule: &Rule, target: FlowId, stratum: &mut Stratum, is_plain: bool) {
        let member = |(index, literal): (usize, &Literal)| match literal {
            Literal::Atom(atom) if stratum.members.binary_search(&atom.relation).is_ok() => {
                Some((index, atom.relation))
            }
            _ => None,
        };
        let mut recursive: Vec<(usize, RelationId)> = rule.body.iter().enumerate().filter_map(member).collect();
        // Which atom sees the old rows must not depend on how the body is written.
        recursive.sort_by_cached_key(|&(index, relation)| {
            let mut names = Vec::new();
            rule.body[index].for_each_variable(&mut |variable| names.push(&rule.variables[variable].name));
            (relation, names)
        });
        if recursive.is_empty() && !(self.is_stopped)() {
            stratum.once.push(self.task(rule, target, &[]));
        }
        if is_plain && self.groups == Groups::Cheapest && recursive.len() > MOST_VERSIONS {
            let whole: Vec<_> = recursive.iter().map(|&(index, _)| (index, Version::All)).collect();
            recursive.dedup_by_key(|&mut (_, flow)| flow);
            for (_, flow) in recursive {
                stratum.rounds.push(Task { delta: Some(flow), ..self.task(rule, target, &whole) });
            }
            return;
        }
        for (delta, &(_, flow)) in recursive.iter().enumerate() {
            if (self.is_stopped)() {
                return;
            }
            let version = |(rank, &(index, _)): (usize, &(usize, RelationId))| match rank.cmp(&delta) {
                std::cmp::Ordering::Less => (index, Version::All),
                std::cmp::Ordering::Equal => (index, Version::New),
                std::cmp::Ordering::Greater => (index, Version::Old),
            };
            let versions: Vec<_> = recursive.iter().enumerate().map(version).collect();
            let never_stops = is_plain && recursive.len() == 1 && endless::counts_unchecked(self.program, rule);
            stratum.rounds.push(Task { delta: Some(flow), never_stops, ..self.task(rule, target, &versions) });
        }
    }

    /// `versions` has those of the atoms that are still growing, by their place in the body.
    fn task(&mut self, rule: &Rule, target: FlowId, versions: &[(usize, Version)]) -> Task {
        self.with_fallback(|this| {
            let mut draft = Draft::new(rule.variables.clone(), rule.span);
            let body = match this.graph.flows[target].merge {
                Some(Merge::Sum { .. }) if rule.aggregated => this.items(&mut draft, &rule.body, Vec::new()),
                _ => this.body(&mut draft, &rule.body, versions, Vec::new()),
            };
            let query = draft.query(body, target, &this.graph.flows[target], rule.terms.clone());
            let query = this.hoist(&mut draft, query);
            draft.task(query)
        })
    }

    /// Loads the inputs and facts of a relation, if it has any, and gives the task that adds them to `target`.
    fn load_into(&mut self, relation: RelationId, target: FlowId) -> Option<Task> {
        let declared = &self.program.relations[relation];
        if declared.inputs.is_empty() && declared.facts.is_empty() {
            return None;
        }
        let flow = self
            .add_flow(Flow { merge: None, ..Flow::set(format!("{}:given", declared.name), declared.columns.clone()) });
        self.graph.loads.push(Load { relation, flow });
        Some(self.task(&self.copy_rule(relation, flow), target, &[]))
    }

    /// The rule that copies a flow with the columns of `relation`.
    fn copy_rule(&self, relation: RelationId, from: FlowId) -> Rule {
        let mut sketch = Sketch::new(self.program.relations[relation].span);
        let row = sketch.row(&self.graph.flows[relation]);
        sketch.rule(relation, &row, [holds(from, &row)])
    }
}
