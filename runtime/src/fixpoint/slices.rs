//! Runs a recursion that carries its key, a few keys at a time and with no barrier between rounds.
//!
//! The compute operators are the ordinary ones. Only the data operator works differently: see [`SliceRows`].

use std::sync::atomic::{AtomicBool, Ordering};

use draupnir_compute::Pipeline;
use draupnir_cursors::{BATCH, Backing, Batch, Columns, Merge, Morsel, Result, Sink};
use draupnir_ir::report;
use draupnir_planner::{PlanShape, Stratum};
use draupnir_storage::{Lanes, OwnLanes, SharedLanes, SliceRows, TupleLanes};

use super::pipelines::{hold_in_memory, meter_of, note_turns, plan_as_one_stage};
use super::seeds::{SeedCursor, Seeds};
use super::{Recursion, SLICED_RUNS, StepOutcome, Strategy, commit};
use crate::flows::{Flows, morsels};
use crate::plans::{Prepared, QueryPlanner};
use crate::profile::RunRecord;
use crate::stages::Placed;
use crate::tasks::Executor;

/// A guess at the nanoseconds for each seed. It is high, because nothing tells how far a slice will grow.
const SEED_COST: f64 = 20_000.0;

/// What slices gain over rounds of the same estimated cost: they merge nothing, and shared lanes join less too.
const OWN_GAIN: f64 = 2.5;
const SHARED_GAIN: f64 = 20.0;

/// A recursion of one column is one slice, on one thread and with every index built. That pays once it has had this
/// many rounds, and its delta is still no larger than a batch.
const ROUNDS_BEFORE_LONE_SLICE: usize = 16;

/// Says whether slices must give way to rounds.
type StopTest<'t> = dyn Fn(&[Pipeline]) -> bool + 't;

pub(super) struct Slices {
    /// Whether the one member has one column, so that all its rows are one slice.
    is_lone: bool,
    /// The first round in which to try.
    next_try: usize,
}

impl Slices {
    /// The strategy for a recursion that has had so many rounds.
    pub fn new(flows: &Flows, stratum: &Stratum, rounds: usize) -> Self {
        let is_lone = flows.graph.flows[stratum.members[0]].order.len() == 1;
        // The slices of a key take the delta for all the rows that there are, so they come first or never.
        let keyed = if rounds == 0 { 0 } else { usize::MAX };
        Self { is_lone, next_try: if is_lone { flows.workspace.scaled(ROUNDS_BEFORE_LONE_SLICE, 1) } else { keyed } }
    }
}

impl Strategy<Recursion<'_, '_>> for Slices {
    fn step(&mut self, recursion: &mut Recursion) -> Result<StepOutcome, report::Error> {
        let Recursion { executor, stratum, changed, round, has_uncommitted_rows, .. } = recursion;
        let is_too_wide = || self.is_lone && executor.flows.states[changed[0]].new_rows > BATCH as u64;
        // The fallback of a task need not be linear.
        let has_fallback = || stratum.rounds.iter().any(|task| executor.speculation.reads_spoiled(task));
        if !stratum.sliced || *round < self.next_try || *has_uncommitted_rows || is_too_wide() || has_fallback() {
            return Ok(StepOutcome::Declined);
        }
        let is_done = run_slices(executor, stratum, *round as u64 + 1)?;
        if is_done {
            commit(&mut executor.flows, changed)?;
        }
        executor.flows.recorder.note(RunRecord::discard_uncommitted);
        self.next_try = if self.is_lone { 4 * *round } else { usize::MAX };
        recursion.has_uncommitted_rows = !is_done;
        Ok(if is_done { StepOutcome::Fixpoint } else { StepOutcome::Declined })
    }
}

/// The query of each recursive task, with no plan yet.
fn recursive_queries<'g>(planner: &QueryPlanner, stratum: &'g Stratum, shape: PlanShape) -> Vec<Prepared<'g>> {
    stratum.rounds.iter().map(|task| planner.prepare(task, 0, shape, SLICED_RUNS)).collect()
}

/// Adds to the one member what follows from its delta, and says whether that is its fixpoint.
///
/// If not, whatever was added is sound, and ordinary rounds go on from the same delta.
fn run_slices(executor: &mut Executor, stratum: &Stratum, round: u64) -> Result<bool> {
    let mut queries = recursive_queries(&executor.planner, stratum, PlanShape::Sliced);
    let is_member = |flow| flow == stratum.members[0];
    if !plan_as_one_stage(executor, &mut queries, is_member, executor.flows.workspace.workers())? {
        return Ok(false);
    }
    let Executor { flows, planner, .. } = executor;
    let arity = flows.graph.flows[stratum.members[0]].order.len();
    let shared = arity > 1
        && queries.iter().flat_map(|query| &query.plan.stages).all(|it| it.stage.ignores_key(stratum.key.clone()));
    if !shared && arity > stratum.key.len() + 1 {
        return Ok(false);
    }
    // Rounds may cut bodies and move sets.
    let mut in_rounds = recursive_queries(planner, stratum, PlanShape::Any);
    planner.refresh(flows, in_rounds.iter_mut())?;
    let cost = |queries: &[Prepared]| queries.iter().map(|query| query.plan.cost).sum::<f64>();
    if cost(&queries) > cost(&in_rounds) * if shared { SHARED_GAIN } else { OWN_GAIN } {
        return Ok(false);
    }
    let Some(stages) = hold_in_memory(flows, &queries)? else { return Ok(false) };
    flows.recorder.note(|record| record.begin_slices(stratum.members[0], round));
    note_turns(flows, &stages, true);
    let member = stratum.members[0];
    if arity == stratum.key.len() + 1 {
        return share_slices(flows, stratum, &stages, shared, flows.receiver(member));
    }
    // Each key is in one slice, which gives its seeds too. So a new data operator takes the rows, and merges nothing.
    let whole = flows.empty(&flows.graph.flows[member]);
    let is_done = share_slices(flows, stratum, &stages, shared, whole.receiver().backing.as_ref())?;
    if is_done {
        let seeds = std::mem::replace(&mut flows.states[member], whole).new_rows;
        flows.recorder.note(|record| record.withdrawn(seeds));
    } else if let Some(data) = flows.noted(member) {
        flows.recorder.note(|record| record.backed(data, flows.receiver(member).gauge()));
    }
    Ok(is_done)
}

fn share_slices(
    flows: &Flows,
    stratum: &Stratum,
    stages: &[Placed],
    shared: bool,
    target: &dyn Backing,
) -> Result<bool> {
    let member = &flows.graph.flows[stratum.members[0]];
    let arity = member.order.len();
    let merge = member.merge.unwrap_or(Merge::Distinct);
    let has_tuples = arity > stratum.key.len() + 1;
    let seeds = Seeds::of(flows, stratum)?;
    // With no key, every seed is in the one slice.
    let shares = morsels(flows.workspace, if arity == 1 { 1 } else { seeds.count() }, SEED_COST);
    let unfinished = AtomicBool::new(false);
    let uses_dictionary = stages.iter().any(|placed| placed.compiled.stage.uses_dictionary());
    let is_thrashing = flows.watch_dictionary();
    // Only rounds can tell whether a failed operation is an error, or read a dictionary on disk in order.
    let needs_rounds = |pipelines: &[Pipeline]| {
        let is_needed = pipelines.iter().any(Pipeline::is_suspect) || uses_dictionary && is_thrashing();
        if is_needed {
            unfinished.store(true, Ordering::Relaxed);
        }
        is_needed
    };
    flows.workspace.share(shares.count(), |tasks| {
        let pipelines = (0..stages.len()).map(|at| stages[at].pipeline(flows, meter_of(flows, stages, at)));
        let mut pipelines = pipelines.collect::<Result<Vec<_>>>()?;
        let mut shared = shared;
        pipelines.iter_mut().for_each(|pipeline| pipeline.count_lanes(shared.then_some(stratum.key.start)));
        let open = || if has_tuples { target.sink_of_new_rows() } else { target.sink() };
        let sink = || open().map(|sink| flows.recorder.count_found(sink));
        let own_lanes = || Box::new(OwnLanes::new(flows.workspace, arity));
        let lanes: Box<dyn Lanes> = match shared {
            _ if has_tuples => Box::new(TupleLanes::new(flows.workspace, stratum.key.clone(), arity, merge)),
            true => Box::new(SharedLanes::new(flows.workspace, arity)),
            false => own_lanes(),
        };
        let mut slices = Box::new(SliceRows::new(lanes, sink()?));
        let mut cursor = seeds.cursor()?;
        let mut batches = flows.environment.batches.take(&[arity; 3])?;
        while !unfinished.load(Ordering::Relaxed)
            && let Some(task) = tasks.next()
        {
            let mut run = |slices: &mut SliceRows, pipelines: &mut [Pipeline]| {
                run_morsel(&mut cursor, shares.get(task), arity, &mut batches, slices, (pipelines, &needs_rounds))
            };
            run(slices.as_mut(), &mut pipelines)?;
            // An accumulator takes far less memory for each value than a shared lane does.
            if slices.overflowed() && !has_tuples && std::mem::take(&mut shared) {
                std::mem::replace(&mut slices, Box::new(SliceRows::new(own_lanes(), sink()?))).finish()?;
                pipelines.iter_mut().for_each(|pipeline| pipeline.count_lanes(None));
                run(slices.as_mut(), &mut pipelines)?;
            }
            unfinished.fetch_or(slices.overflowed(), Ordering::Relaxed);
        }
        flows.environment.batches.give_back(batches);
        slices.finish()
    })?;
    Ok(!unfinished.into_inner())
}

/// Takes the keys of one morsel of the seeds to their fixpoint, and hands them over.
fn run_morsel(
    seeds: &mut SeedCursor,
    morsel: Morsel,
    arity: usize,
    batches: &mut [Batch],
    slices: &mut SliceRows,
    (pipelines, must_stop): (&mut [Pipeline], &StopTest),
) -> Result<()> {
    let (frontier, scanned) = batches.split_at_mut(1);
    let (scanned, spare) = scanned.split_at_mut(1);
    seeds.scan(morsel, [&mut scanned[0], &mut spare[0]], &mut |batch| {
        let mut rest = batch.leading(arity);
        while !rest[0].is_empty() && !slices.overflowed() {
            let admitted = slices.admit(&rest)?;
            rest = rest.iter().map(|column| &column[admitted..]).collect::<Columns>();
            if !rest[0].is_empty() {
                exhaust(slices, pipelines, must_stop, &mut frontier[0])?;
                slices.retire()?;
            }
        }
        Ok(())
    })?;
    exhaust(slices, pipelines, must_stop, &mut frontier[0])?;
    slices.end_range()
}

/// Takes the keys in progress to their fixpoint.
fn exhaust(
    slices: &mut SliceRows,
    pipelines: &mut [Pipeline],
    must_stop: &StopTest,
    frontier: &mut Batch,
) -> Result<()> {
    while !must_stop(pipelines) {
        slices.pop(frontier)?;
        if frontier.len == 0 {
            break;
        }
        pipelines.iter_mut().try_for_each(|pipeline| pipeline.feed(&frontier.columns, frontier.len, slices))?;
    }
    Ok(())
}
