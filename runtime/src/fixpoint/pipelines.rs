//! The rules of a linear recursion as pipelines that stay open, for the strategies that have no barrier.

use draupnir_compute::{BatchPool, Pipeline};
use draupnir_cursors::{Result, Version};
use draupnir_planner::{FlowId, PlanShape, Stratum};

use super::SLICED_RUNS;
use crate::flows::Flows;
use crate::plans::{BATCH_SHARE, Prepared, QueryPlanner};
use crate::profile::Activity;
use crate::stages::{Compiled, Placed};
use crate::tasks::Executor;

/// The batches of all open pipelines take this fraction of the budget at most.
const BATCHES_SHARE: usize = 8;

/// The main query of each recursive task, with no plan yet.
pub(super) fn recursive_queries<'g>(
    planner: &QueryPlanner,
    stratum: &'g Stratum,
    shape: PlanShape,
) -> Vec<Prepared<'g>> {
    stratum.rounds.iter().map(|task| planner.prepare(task, task.prelude.len(), shape, SLICED_RUNS)).collect()
}

/// Plans each recursive rule as one stage that scans its delta, unless their pipelines do not fit at once on so many threads.
pub(super) fn plan_as_one_stage<'g>(
    executor: &Executor,
    stratum: &'g Stratum,
    threads: usize,
) -> Result<Option<Vec<Prepared<'g>>>> {
    let Executor { flows, planner, .. } = executor;
    let limit = flows.workspace.budget().limit();
    if stratum.rounds.iter().map(|task| task.query.plan_bytes()).sum::<usize>() > limit / BATCH_SHARE {
        return Ok(None);
    }
    let mut queries = recursive_queries(planner, stratum, PlanShape::Sliced);
    let may_have_rows =
        |(flow, version): (FlowId, Version)| version == Version::New || flows.states[flow].rows(version) > 0;
    planner.plan(flows, queries.iter_mut().filter(|it| it.query.joined().all(may_have_rows)).collect())?;
    let stages = queries.iter().flat_map(|query| &query.plan.stages);
    let batches: usize = stages.map(|compiled| BatchPool::bytes_for(&compiled.operator.widths)).sum();
    Ok((batches * threads <= limit / BATCHES_SHARE).then_some(queries))
}

/// Places the stages of such plans, if all that they probe fits in memory at once, since they probe in no order.
pub(super) fn hold_in_memory<'q>(flows: &mut Flows, queries: &'q [Prepared]) -> Result<Option<Vec<Placed<'q>>>> {
    let stages = queries.iter().flat_map(|query| &query.plan.stages);
    if flows.symbols_on_disk().is_some() && stages.clone().any(|compiled| compiled.stage.uses_dictionary()) {
        return Ok(None);
    }
    let place = |compiled: &'q Compiled| {
        flows.recorder.switch(Activity::Join(compiled.tag));
        Placed::new(flows, compiled, f64::MAX)
    };
    let stages: Vec<Placed> = stages.map(place).collect::<Result<_>>()?;
    Ok(Placed::fit_together(flows, &stages).then_some(stages))
}

/// Notes that some stages take turns from now on.
pub(super) fn note_turns(flows: &Flows, stages: &[Placed], in_slices: bool) {
    stages.iter().for_each(|placed| placed.note(flows, in_slices));
    flows.recorder.note(|record| record.begin_turns(stages.iter().map(|placed| placed.compiled.tag)));
}

/// Opens one thread's pipeline for each stage.
pub(super) fn open_pipelines<'s>(flows: &'s Flows, stages: &'s [Placed]) -> Result<Vec<Pipeline<'s>>> {
    // A pipeline that is alone has all the time, and need not measure it.
    let meter = |place: usize| flows.recorder.meter_of(stages[place].compiled.tag, (stages.len() > 1).then_some(place));
    stages.iter().enumerate().map(|(place, placed)| placed.pipeline(flows, meter(place))).collect()
}
