//! The rules of a recursion as pipelines that stay open, for the strategies that have no barrier.

use draupnir_compute::{BatchPool, Meter};
use draupnir_cursors::{Result, Version};
use draupnir_planner::FlowId;

use crate::flows::Flows;
use crate::plans::{BATCH_SHARE, Prepared};
use crate::profile::Activity;
use crate::stages::{Compiled, Placed};
use crate::tasks::Executor;

/// The batches of all open pipelines take this fraction of the budget at most.
const BATCHES_SHARE: usize = 8;

/// Plans each query as one stage that scans its delta, and says whether their pipelines fit at once on so many threads. A query
/// gets no plan if it joins a flow that has no rows, and is not among those that `grow`.
pub(super) fn plan_as_one_stage(
    executor: &Executor,
    queries: &mut [Prepared],
    grows: impl Fn(FlowId) -> bool,
    threads: usize,
) -> Result<bool> {
    let Executor { flows, planner, .. } = executor;
    let limit = flows.workspace.budget().limit();
    if queries.iter().map(|query| query.plan_bytes).sum::<usize>() > limit / BATCH_SHARE {
        return Ok(false);
    }
    let may_have_rows = |(flow, version): (FlowId, Version)| grows(flow) || flows.states[flow].rows(version) > 0;
    planner.plan(flows, queries.iter_mut().filter(|it| it.query.joined().all(may_have_rows)).collect())?;
    let stages = queries.iter().flat_map(|query| &query.plan.stages);
    let batches: usize = stages.map(|compiled| BatchPool::bytes_for(&compiled.operator.widths)).sum();
    Ok(batches * threads <= limit / BATCHES_SHARE)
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

/// One thread's meter for one of some stages that take turns.
pub(super) fn meter_of<'f>(flows: &'f Flows, stages: &[Placed], place: usize) -> Option<Meter<'f>> {
    // A pipeline that is alone has all the time, and need not measure it.
    flows.recorder.meter_of(stages[place].compiled.tag, (stages.len() > 1).then_some(place))
}
