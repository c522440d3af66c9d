//! Plans and compiles queries from the real sizes, inside the budget however many rules a stratum has.
//!
//! Each plan is paid for before it is made. Once the plans that are kept for later rounds have their share of the
//! budget, further ones are dropped after they have run.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use draupnir_cursors::{Error, Result};
use draupnir_planner::{FlowId, Plan, PlanRequest, PlanShape, Task};
use draupnir_storage::Workspace;
use parking_lot::Mutex;

use super::cache::PlanCache;
use super::memory::Allowance;
use super::{CompiledPlan, Prepared};
use crate::describe::Edge;
use crate::flows::{FlowStatistics, Flows};
use crate::profile::{Activity, Described, Tag};
use crate::stages::Compiled;

/// The plans of one batch take this fraction of the budget at most, unless it is one plan. So does a search that has
/// others beside it.
pub(crate) const BATCH_SHARE: usize = 8;

/// The plans that are kept between rounds take this fraction at most.
const KEPT_SHARE: usize = 3;

/// The expected nanoseconds, and the rows of each joined flow, below which a plan can hardly turn out slow.
const TINY_COST: f64 = 1e6;
const TINY_ROWS: u64 = 1000;

/// What a plan from the cache counts as having taken, which is about what the search of a short body does.
const RECALL_TIME: Duration = Duration::from_micros(20);

/// Makes the plans of one epoch.
pub(crate) struct QueryPlanner {
    /// Pays for the plans that are in use.
    pub memory: Allowance,
    cache: Option<Arc<PlanCache>>,
}

impl QueryPlanner {
    pub fn new(workspace: &Workspace, cache: Option<Arc<PlanCache>>) -> Self {
        let most = workspace.scaled(workspace.budget().limit() / KEPT_SHARE, 16 << 10);
        Self { memory: Allowance::new(workspace.budget(), most), cache }
    }

    /// Whether the graph outlives the epoch.
    pub fn is_resident(&self) -> bool {
        self.cache.is_some()
    }

    /// The query at a place among those of a task, which has no plan yet.
    pub fn prepare<'g>(&self, task: &'g Task, place: usize, shape: PlanShape, expected_runs: u64) -> Prepared<'g> {
        let query = Cow::Borrowed(task.prelude.get(place).unwrap_or(&task.query));
        let cache = self.cache.as_ref().map(|cache| cache.of(task, place));
        Prepared { cache, ..Prepared::new(query, (task.span, task.query.target), shape, expected_runs) }
    }

    /// Plans together those of some queries that can have rows and have no plan for the present sizes.
    pub fn refresh<'p, 'g: 'p>(
        &self,
        flows: &Flows,
        queries: impl Iterator<Item = &'p mut Prepared<'g>>,
    ) -> Result<()> {
        self.plan(flows, queries.filter(|prepared| prepared.needs_plan(flows)).collect())
    }

    /// Plans some queries together, so that they share their indexes.
    pub fn plan(&self, flows: &Flows, queries: Vec<&mut Prepared>) -> Result<()> {
        let mut unknown = Vec::new();
        for prepared in queries {
            prepared.expected_runs =
                prepared.expected_runs.max(prepared.history.runs).max(flows.rounds_over_disk(&prepared.query));
            let has_given_up = prepared.has_given_up();
            prepared.history.given_up += u32::from(has_given_up);
            for compiled in &prepared.plan.stages {
                compiled.stage.observe(compiled.rows.iter().copied(), &mut prepared.history.observed);
            }
            if prepared.memory.is_none() {
                prepared.memory = Some(self.memory.charge(prepared.plan_bytes)?);
            }
            match prepared.cache.as_ref().filter(|_| !has_given_up).and_then(|cache| cache.recall(flows, prepared)) {
                Some(plan) => adopt(flows, prepared, plan, RECALL_TIME)?,
                None => unknown.push(prepared),
            }
        }
        if unknown.is_empty() {
            return Ok(());
        }
        flows.tuning.count(|counts| counts.plans += unknown.len());
        let plans = search(flows, &unknown)?;
        let compile = |(prepared, (plan, searching)): (&mut &mut Prepared, (Plan, Duration))| {
            flows.workspace.budget().check_interrupt()?;
            let start = Instant::now();
            let Plan { stages, temporaries, cost, rest } = plan;
            let stages = || stages.into_iter().map(|stage| Compiled::new(flows, stage)).collect::<Result<_>>();
            let stages = flows.recorder.during(Activity::Plan(rule_of(flows, prepared)), stages)?;
            // Freeing a plan takes about as long as compiling one.
            (prepared.plan, prepared.replanned) = Default::default();
            Ok((CompiledPlan { stages, temporaries, cost, rest, plans_of_rest: None }, searching + start.elapsed()))
        };
        let plans = flows.workspace.map(unknown.iter_mut().zip(plans).collect(), compile)?;
        for (prepared, (mut plan, planning)) in unknown.into_iter().zip(plans) {
            prepared.cache.iter().for_each(|cache| cache.remember(flows, prepared, &mut plan));
            adopt(flows, prepared, plan, planning)?;
        }
        Ok(())
    }
}

/// The number of a query's rule in the record. With no monitor there are no rules to tell apart.
fn rule_of(flows: &Flows, prepared: &Prepared) -> usize {
    flows.recorder.note(|record| record.rule(prepared.rule))
}

/// Searches for the plans of some queries, on all workers if the searches fit side by side, and merges their flows.
///
/// Each plan comes with the time of its search.
fn search(flows: &Flows, queries: &[&mut Prepared]) -> Result<Vec<(Plan, Duration)>> {
    let budget = flows.workspace.budget();
    let requests: Vec<PlanRequest> = queries
        .iter()
        .map(|it| PlanRequest {
            query: &it.query,
            runs: it.expected_runs as f64,
            shape: it.shape,
            observed: &it.history.observed,
            spent: it.history.total.as_nanos() as f64,
        })
        .collect();
    let rules: Vec<usize> = queries.iter().map(|prepared| rule_of(flows, prepared)).collect();
    flows.recorder.switch(Activity::Plan(rules[0]));
    let planned = Mutex::new(BTreeMap::new());
    let search = |indexes: &mut dyn Iterator<Item = usize>| {
        let statistics = FlowStatistics::new(flows);
        for index in indexes {
            budget.check_interrupt()?;
            let _search = budget.reserve(requests[index].query.search_bytes())?;
            let start = Instant::now();
            let plan = || Result::Ok(draupnir_planner::plan(flows.graph, &statistics, &requests[index]));
            let plan = flows.recorder.during(Activity::Plan(rules[index]), plan)?;
            planned.lock().insert(index, (plan, start.elapsed()));
        }
        statistics.failure.into_inner().map_or(Ok(()), Err)
    };
    let room = budget.limit() / BATCH_SHARE / flows.workspace.workers();
    match requests.iter().all(|request| request.query.search_bytes() <= room) {
        true => flows.workspace.share(requests.len(), search)?,
        false => search(&mut (0..requests.len()))?,
    }
    // A search that was interrupted gives a plan with no stages.
    budget.check_interrupt()?;
    let (mut plans, times): (Vec<Plan>, Vec<Duration>) = planned.into_inner().into_values().unzip();
    draupnir_planner::merge_flows(flows.graph, &FlowStatistics::new(flows), &mut plans);
    Ok(plans.into_iter().zip(times).collect())
}

/// Gives a query its plan, and tags the stages for the record.
fn adopt(flows: &Flows, prepared: &mut Prepared, mut plan: CompiledPlan, planning: Duration) -> Result<()> {
    let rule = rule_of(flows, prepared);
    flows.recorder.switch(Activity::Plan(rule));
    let is_risky = |id| !flows.environment.functors.is_linked_c(id, &flows.environment.symbols);
    if flows.is_ahead() && plan.stages.iter().any(|it| it.stage.calls(is_risky)) {
        return Err(Error::NotAlone);
    }
    if plan.stages.iter().any(|it| it.stage.calls(|id| flows.program.functors[id].function.is_some())) {
        flows.environment.functors.prepare(&flows.environment.symbols)?;
    }
    prepared.history.note_plan(flows.sizes(&prepared.query).collect(), planning);
    let declared = &flows.graph.flows;
    let temporary = |at: usize| prepared.outer.get(at).unwrap_or_else(|| &plan.temporaries[at - prepared.outer.len()]);
    let flow = |id: FlowId| declared.get(id).unwrap_or_else(|| temporary(id - declared.len()));
    let describe = |Compiled { stage, .. }: &Compiled| Described {
        steps: stage.describe(&flow),
        reads: stage.reads().map(|read| Edge::new(0, read)).collect(),
    };
    let is_tiny = plan.cost < TINY_COST && flows.sizes(&prepared.query).all(|rows| rows < TINY_ROWS);
    let is_wanted =
        flows.recorder.is_profiling && (!is_tiny || flows.recorder.note(|record| record.wants_tiny_plan(rule)));
    let stages = is_wanted.then(|| plan.stages.iter().map(describe).collect());
    let first = flows.recorder.note(|record| record.planned(rule, stages, plan.cost / 1e9));
    for (at, compiled) in plan.stages.iter_mut().enumerate() {
        let is_last = compiled.stage.target == prepared.rule.1;
        compiled.tag = Tag { rule, operator: first.map(|first| first + at), is_last };
    }
    prepared.plan = plan;
    prepared.replanned = None;
    Ok(())
}
