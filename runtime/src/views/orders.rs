//! Finds the orders in which a database must keep its tables, so that a job with few changed rows scans none of them.
//!
//! It plans each query as if every change had one row, and as if the plan were to run so often that an index costs little.

use draupnir_cursors::Version;
use draupnir_ir::report::Error;
use draupnir_planner::stored::{Job, Role, Slot};
use draupnir_planner::{
    FlowId, Index, JoinSample, PlanRequest, PlanShape, Promise, Side, Spread, Stage, Statistics, Task,
};

use super::Views;
use crate::execution::Execution;
use crate::flows::{FlowStatistics, Flows};

/// A table is taken to have at least this many rows, since it may grow.
const LEAST_ROWS: f64 = 1000.0;

/// With more, an index would be kept to save a seek or two.
const RUNS: f64 = 2e5;

/// The real sizes of the tables, and one row for every other flow.
struct Updating<'a> {
    real: FlowStatistics<'a>,
    job: &'a Job,
    /// For each flow its slot, if it is a table.
    slots: Vec<Option<Slot>>,
    wanted: Vec<(Slot, Vec<usize>)>,
}

/// The orders of all columns that a job would seek its tables in, and that they lack.
pub(super) fn missing_orders(views: &Views, execution: Execution, job: &Job) -> Result<Vec<(Slot, Vec<usize>)>, Error> {
    let mut flows = Flows::new(execution, &job.program, &job.graph, views.dictionary(execution))?;
    let graph = &job.graph;
    let mut slots = vec![None; job.graph.flows.len()];
    for &(flow, slot) in &job.tables {
        flows.attach(flow, views.slot(slot), slot.1 != Role::Growing)?;
        slots[flow] = Some(slot).filter(|it| matches!(it.1, Role::Old | Role::New | Role::Growing | Role::Ranked));
    }
    let mut catalog = Updating { real: FlowStatistics::new(&flows), job, slots, wanted: Vec::new() };
    for query in graph.strata.iter().flat_map(|stratum| stratum.tasks()).flat_map(Task::queries) {
        execution.budget().check_interrupt()?;
        let request = PlanRequest::first(query, RUNS, PlanShape::OneStage);
        let mut plans = [draupnir_planner::plan(graph, &catalog, &request)];
        draupnir_planner::merge_flows(graph, &catalog, &mut plans);
        for read in plans[0].stages.iter().flat_map(Stage::reads).filter(|read| read.key_len() > 0) {
            catalog.want(read.flow(), read.version(), &read.index.order);
        }
    }
    catalog.real.failure.into_inner().map_or(Ok(catalog.wanted), |error| Err(error.into()))
}

impl Updating<'_> {
    fn is_table(&self, flow: FlowId, version: Version) -> bool {
        self.slots[flow].is_some() && version != Version::New
    }

    fn is_large(&self, flow: FlowId, version: Version) -> bool {
        self.is_table(flow, version) && self.real.rows(flow, Version::All) >= LEAST_ROWS
    }

    /// Ranks are sought by whole rows alone. Any other search of them can be one of their relation.
    fn want(&mut self, flow: FlowId, version: Version, leading: &[usize]) {
        let Some((relation, role)) = self.slots[flow].filter(|_| version != Version::New) else { return };
        let arity = self.job.graph.flows[flow].columns.len() - usize::from(role == Role::Ranked);
        let others = (0..arity).filter(|column| !leading.contains(column));
        let order: Vec<usize> = leading.iter().copied().filter(|&column| column < arity).chain(others).collect();
        let wish = ((relation, Role::New), order);
        let is_there = self.real.indexes(flow).iter().any(|(index, _)| index.order.starts_with(&wish.1));
        if !is_there && !self.wanted.contains(&wish) {
            self.wanted.push(wish);
        }
    }
}

impl Statistics for Updating<'_> {
    fn flows(&self) -> usize {
        self.slots.len()
    }

    fn rows(&self, flow: FlowId, version: Version) -> f64 {
        if self.is_table(flow, version) { self.real.rows(flow, Version::All).max(LEAST_ROWS) } else { 1.0 }
    }

    fn spread(&self, flow: FlowId, version: Version, columns: &[usize]) -> Spread {
        if self.is_large(flow, version) {
            return self.real.spread(flow, Version::All, columns);
        }
        let rows = self.rows(flow, version);
        let is_all = columns.len() == self.job.graph.flows[flow].columns.len();
        let crowd = if is_all { 1.0 } else { rows.min(2.0) };
        Spread { distinct: rows / crowd, crowd }
    }

    fn trial(&self, probes: &Side, sought: &Side) -> JoinSample {
        let are_real = [probes, sought].iter().all(|side| self.is_large(side.flow, side.version));
        if are_real { self.real.trial(probes, sought) } else { JoinSample::default() }
    }

    fn indexes(&self, flow: FlowId) -> Vec<(Index, Promise)> {
        let sorted = |order: &Vec<usize>| (Index { order: order.clone(), delta_only: false }, Promise::Sorted);
        let Some((relation, role)) = self.slots[flow] else { return vec![sorted(&self.job.graph.flows[flow].order)] };
        let wanted = self.wanted.iter().filter(|(slot, _)| slot.0 == relation && role != Role::Ranked);
        self.real.indexes(flow).into_iter().chain(wanted.map(|(_, order)| sorted(order))).collect()
    }

    fn fits(&self, _: FlowId, _: Version) -> bool {
        true
    }
}
