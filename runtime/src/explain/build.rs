//! Walks the strata as a run would, and notes each operator instead of running it.

use std::collections::BTreeMap;

use draupnir_cursors::{Merge, Version};
use draupnir_ir::{Program, Relation, RelationId, Sources};
use draupnir_planner::{
    Flow, FlowId, Graph, GroupAction, Index, Load, Plan, PlanRequest, PlanShape, Query, Read, Statistics, Stratum, Task,
};

use super::assumed::AssumedStatistics;
use super::{ComputeNode, Explanation};
use crate::choice::{self, Demand};
use crate::describe::{DataNode, Edge, When, copy_step, load_steps, output_steps, rule_text};
use crate::fixpoint::SLICED_RUNS;
use crate::resources::Resources;

/// A recursion is shown as it runs after this many rounds, when the indexes that pay have been built.
const ASSUMED_ROUNDS: u64 = 64;

struct Explainer<'a> {
    program: &'a Program,
    sources: &'a Sources,
    graph: &'a Graph,
    catalog: AssumedStatistics<'a>,
    shown: Explanation,
    /// The number of the stratum, or 0 while the inputs are loaded.
    stratum: usize,
    /// The flows that still grow.
    growing: &'a [FlowId],
}

pub(super) fn explanation(
    program: &Program,
    sources: &Sources,
    resources: &Resources,
    given_rows: &dyn Fn(&Relation) -> f64,
) -> Explanation {
    let graph = &draupnir_planner::lower(program);
    let catalog = AssumedStatistics::new(graph, resources);
    let shown = Explanation::default();
    let mut explainer = Explainer { program, sources, graph, catalog, shown, stratum: 0, growing: &[] };
    graph.loads.iter().for_each(|&load| explainer.load(load, given_rows(&program.relations[load.relation])));
    graph.tables.iter().for_each(|&table| _ = explainer.open(table, &graph.flows[table], 1.0));
    graph.strata.iter().for_each(|stratum| explainer.stratum(stratum));
    let remarks = program.remarks.iter().map(|(span, text)| (sources.location(*span).to_string(), text.clone()));
    Explanation { remarks: remarks.collect(), ..explainer.shown }
}

impl<'a> Explainer<'a> {
    fn add_compute(&mut self, when: When, steps: Vec<String>, reads: Vec<Edge>, writes: Option<usize>) {
        self.shown.compute.push(ComputeNode { stratum: self.stratum, when, rule: None, steps, reads, writes });
    }

    fn add_data(&mut self, id: FlowId, flow: &Flow, index: Index, demand: &Demand) -> usize {
        let backing = demand.choose();
        let node = self.shown.data.len();
        let receives = self.catalog.operators[id].is_empty();
        self.catalog.operators[id].push((index.clone(), backing.promise(), node));
        self.shown.data.push(DataNode { flow: flow.clone(), index, receives, backing });
        node
    }

    fn open(&mut self, id: FlowId, flow: &Flow, rows: f64) -> usize {
        self.catalog.rows[id] = rows;
        let demand = Demand { arity: flow.order.len(), merge: flow.merge, properties: &[], fits: false };
        self.add_data(id, flow, Index { order: flow.order.clone(), delta_only: false }, &demand)
    }

    fn load(&mut self, Load { relation, flow }: Load, rows: f64) {
        let relation = &self.program.relations[relation];
        let node = self.open(flow, &self.graph.flows[flow], rows);
        self.add_compute(When::Once, load_steps(relation), Vec::new(), Some(node));
    }

    fn stratum(&mut self, stratum: &'a Stratum) {
        self.stratum += usize::from(stratum.has_work());
        // A derived flow is taken to be as large as the largest that its stratum reads.
        let read = stratum.tasks().flat_map(Task::queries).flat_map(Query::reads);
        let rows = read.map(|flow| self.catalog.rows[flow]).fold(1.0, f64::max);
        let filled = stratum.tasks().flat_map(Task::queries).map(|query| query.target);
        let others =
            stratum.reconciliations.iter().map(|reconciliation| reconciliation.candidates).chain(stratum.clock);
        let mut flows: Vec<FlowId> = stratum.members.iter().copied().chain(filled).chain(others).collect();
        let grouped: BTreeMap<_, _> =
            flows.iter().filter_map(|flow| self.graph.ordered_groups.get_key_value(flow)).collect();
        flows.extend(grouped.values().map(|groups| groups.target));
        for flow in flows {
            if self.catalog.operators[flow].is_empty() {
                self.open(flow, &self.graph.flows[flow], rows);
            }
        }
        self.growing = &stratum.members;
        self.tasks(&stratum.once, When::Once, 1);
        // A recursion of one column starts in rounds.
        let sliced = stratum.sliced && self.graph.flows[stratum.members[0]].order.len() > 1;
        let (when, runs) = if sliced { (When::InSlices, SLICED_RUNS) } else { (When::EachRound, ASSUMED_ROUNDS) };
        self.tasks(&stratum.rounds, when, runs);
        let at_barrier = if stratum.rounds.is_empty() { When::Once } else { When::EachRound };
        let inner = stratum.inner().flat_map(|inner| [&inner.once, &inner.rounds]).chain([&stratum.followers]);
        for tasks in inner.chain(stratum.reconciliations.iter().map(|reconciliation| &reconciliation.tasks)) {
            self.tasks(tasks, at_barrier, runs);
        }
        for (&source, groups) in grouped {
            let mut edges = vec![self.edge(&Read::whole(source, self.graph.flows[source].order.clone()))];
            if let GroupAction::Apply(call) = &groups.action {
                edges.extend(
                    call.reads().map(|it| self.edge(&Read::sorted(it.flow, self.graph.flows[it.flow].order.clone()))),
                );
            }
            let target = self.catalog.receiver(groups.target);
            self.add_compute(at_barrier, vec![groups.action.describe()], edges, Some(target));
        }
        self.growing = &[];
        stratum.outputs.iter().for_each(|&relation| self.output(relation));
    }

    fn tasks(&mut self, tasks: &[Task], when: When, runs: u64) {
        let queries = || tasks.iter().flat_map(|task| task.queries().map(move |query| (task, query)));
        let shape = if when == When::InSlices { PlanShape::Sliced } else { PlanShape::Any };
        let requests = queries().map(|(_, query)| PlanRequest::first(query, runs as f64, shape));
        let mut plans: Vec<Plan> = requests.map(|it| draupnir_planner::plan(self.graph, &self.catalog, &it)).collect();
        draupnir_planner::merge_flows(self.graph, &self.catalog, &mut plans);
        queries().zip(plans).for_each(|((task, _), plan)| self.plan(task, &plan, when));
    }

    fn plan(&mut self, task: &Task, plan: &Plan, when: When) {
        let graph = self.graph;
        let first = self.graph.flows.len();
        self.catalog.rows.resize(first + plan.temporaries.len(), 1.0);
        self.catalog.operators.truncate(first);
        self.catalog.operators.resize(first + plan.temporaries.len(), Vec::new());
        for (id, flow) in (first..).zip(&plan.temporaries) {
            self.open(id, flow, 1.0);
        }
        for stage in &plan.stages {
            let reads = stage.reads().map(|read| self.edge(read)).collect();
            let steps =
                stage.describe(&|flow| graph.flows.get(flow).unwrap_or_else(|| &plan.temporaries[flow - first]));
            let rule = (self.sources.location(task.span).to_string(), rule_text(self.sources, task.span));
            let writes = Some(self.catalog.receiver(stage.target));
            self.shown.compute.push(ComputeNode {
                stratum: self.stratum,
                when,
                rule: Some(rule),
                steps,
                reads,
                writes,
            });
        }
    }

    /// The cursor of a read. It adds the index that serves it, and the copy that fills that, if they are new.
    fn edge(&mut self, read: &Read) -> Edge {
        let operators = &self.catalog.operators[read.flow()];
        let mut serving = operators.iter().filter(|(index, promise, _)| {
            *index == read.index && read.properties().iter().all(|&property| promise.serves(property))
        });
        let existing = serving.next().map(|operator| operator.2);
        let receiver = self.catalog.receiver(read.flow());
        let data = existing.unwrap_or_else(|| {
            let arity = read.index.order.len();
            let properties = &[read.properties(), &read.shared_with].concat();
            let fits =
                choice::likely_fits(self.catalog.rows(read.flow(), read.version()), arity, self.catalog.room / 2);
            let flow = self.shown.data[receiver].flow.clone();
            let demand = Demand { arity, merge: Some(Merge::Distinct), properties, fits };
            let node = self.add_data(read.flow(), &flow, read.index.clone(), &demand);
            let (when, version) = match self.growing.contains(&read.flow()) {
                true => (When::EachRound, Version::New),
                false => (When::Once, Version::All),
            };
            let source = Edge { data: receiver, version, properties: Vec::new() };
            self.add_compute(when, vec![copy_step(&flow)], vec![source], Some(node));
            node
        });
        Edge::new(data, read)
    }

    fn output(&mut self, id: RelationId) {
        let relation = &self.program.relations[id];
        let flow = self.graph.sizes.get(&id).copied().unwrap_or(id);
        let edge = self.edge(&Read::whole(flow, self.graph.flows[flow].order.clone()));
        self.add_compute(When::Once, output_steps(relation), vec![edge], None);
    }
}
