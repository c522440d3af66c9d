//! Runs a recursion that carries its key, a few keys at a time and with no barrier between rounds.
//!
//! The compute operators are the ordinary ones. Only the data operator works differently: see [`SliceRows`].

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use draupnir_compute::Pipeline;
use draupnir_cursors::{BATCH, Backing, Batch, Columns, Merge, Morsel, Result, Sink};
use draupnir_ir::report;
use draupnir_planner::{PlanShape, Stratum};
use draupnir_storage::{Lanes, OwnLanes, SharedLanes, SliceRows, TupleLanes, Workspace};

use super::pipelines::{hold_in_memory, meter_of, note_turns, plan_as_one_stage};
use super::seeds::{SeedCursor, Seeds};
use super::{Recursion, SLICED_RUNS, StepOutcome, Strategy, commit};
use crate::flows::{FlowState, Flows, Shares, morsels};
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
    let seeds = Seeds::of(flows, stratum)?;
    // With no key, every seed is in the one slice.
    let shares = morsels(flows.workspace, if arity == 1 { 1 } else { seeds.count() }, SEED_COST);
    let job = SliceJob { flows, stratum, stages: &stages, seeds: &seeds, shares, needs_rounds: AtomicBool::new(false) };
    if arity == stratum.key.len() + 1 {
        return job.run_sets(shared);
    }
    let whole = job.run_tuples()?;
    drop(seeds);
    let is_done = whole.is_some();
    if let Some(whole) = whole {
        let seeds = std::mem::replace(&mut flows.states[member], whole).new_rows;
        flows.recorder.note(|record| record.withdrawn(seeds));
    } else if let Some(data) = flows.noted(member) {
        flows.recorder.note(|record| record.backed(data, flows.receiver(member).gauge()));
    }
    Ok(is_done)
}

/// Which [`Lanes`] hold the slices.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LaneKind {
    Shared,
    Own,
    Tuples,
}

/// The morsels of the seeds of a recursion, and the stages that take them to their fixpoints.
struct SliceJob<'j> {
    flows: &'j Flows<'j>,
    stratum: &'j Stratum,
    stages: &'j [Placed<'j>],
    seeds: &'j Seeds<'j>,
    shares: Shares,
    /// Only rounds can tell whether a failed operation is an error, or read a dictionary on disk in order.
    needs_rounds: AtomicBool,
}

impl SliceJob<'_> {
    /// All the workers, and then ever fewer that have more memory each. Slices on one worker still beat rounds on several.
    fn workspaces(&self) -> impl Iterator<Item = Workspace> {
        let fewer = |workspace: &Workspace| workspace.halved().filter(|_| self.shares.count() > 1);
        std::iter::successors(Some(self.flows.workspace.clone()), fewer)
            .take_while(|_| !self.needs_rounds.load(Relaxed))
    }

    /// Adds the set of each key to the member, and says whether it has added all.
    fn run_sets(&self, shared: bool) -> Result<bool> {
        let mut left = Vec::from_iter(0..self.shares.count());
        // An accumulator takes far less memory for each value than a shared lane does.
        for kind in shared.then_some(LaneKind::Shared).into_iter().chain([LaneKind::Own]) {
            for workspace in self.workspaces() {
                left = self.run(&workspace, kind, &left, self.flows.receiver(self.stratum.members[0]))?;
                if left.is_empty() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// A new state of the member with all its rows. Each key is in one slice, which gives its seeds too, so that merges nothing.
    fn run_tuples(&self) -> Result<Option<FlowState>> {
        let all = Vec::from_iter(0..self.shares.count());
        for workspace in self.workspaces() {
            let whole = self.flows.empty(&self.flows.graph.flows[self.stratum.members[0]]);
            if self.run(&workspace, LaneKind::Tuples, &all, whole.receiver().backing.as_ref())?.is_empty() {
                return Ok(Some(whole));
            }
            self.flows.recorder.note(RunRecord::discard_uncommitted);
        }
        Ok(None)
    }

    /// Runs some morsels, and gives those that are not finished. A worker whose lanes overflow takes no more.
    fn run(
        &self,
        workspace: &Workspace,
        kind: LaneKind,
        morsels: &[usize],
        target: &dyn Backing,
    ) -> Result<Vec<usize>> {
        let Self { flows, stratum, stages, .. } = *self;
        let member = &flows.graph.flows[stratum.members[0]];
        let arity = member.order.len();
        let is_finished = Vec::from_iter(morsels.iter().map(|_| AtomicBool::new(false)));
        // Tuples start again from nothing, so the work of the other workers would be lost.
        let is_in_vain = AtomicBool::new(false);
        let uses_dictionary = stages.iter().any(|placed| placed.compiled.stage.uses_dictionary());
        let is_thrashing = flows.watch_dictionary();
        let must_stop = |pipelines: &[Pipeline]| {
            let is_needed = pipelines.iter().any(Pipeline::is_suspect) || uses_dictionary && is_thrashing();
            if is_needed {
                self.needs_rounds.store(true, Relaxed);
            }
            is_needed
        };
        workspace.share(morsels.len(), |tasks| {
            let pipelines = (0..stages.len()).map(|at| stages[at].pipeline(flows, meter_of(flows, stages, at)));
            let mut pipelines = pipelines.collect::<Result<Vec<_>>>()?;
            pipelines.iter_mut().for_each(|it| it.count_lanes((kind != LaneKind::Own).then_some(stratum.key.start)));
            let lanes: Box<dyn Lanes> = match kind {
                LaneKind::Shared => Box::new(SharedLanes::new(workspace, arity)),
                LaneKind::Own => Box::new(OwnLanes::new(workspace, arity)),
                LaneKind::Tuples => Box::new(TupleLanes::new(
                    workspace,
                    stratum.key.clone(),
                    arity,
                    member.merge.unwrap_or(Merge::Distinct),
                )),
            };
            let sink = if kind == LaneKind::Tuples { target.sink_of_new_rows() } else { target.sink() }?;
            let mut slices = Box::new(SliceRows::new(lanes, flows.recorder.count_found(sink)));
            let mut cursor = self.seeds.cursor()?;
            let mut batches = flows.environment.batches.take(&[arity; 3])?;
            while !(slices.overflowed() || is_in_vain.load(Relaxed) || self.needs_rounds.load(Relaxed))
                && let Some(task) = tasks.next()
            {
                let morsel = self.shares.get(morsels[task]);
                run_morsel(&mut cursor, morsel, arity, &mut batches, &mut slices, (&mut pipelines, &must_stop))?;
                is_finished[task].store(!slices.overflowed() && !self.needs_rounds.load(Relaxed), Relaxed);
            }
            is_in_vain.fetch_or(kind == LaneKind::Tuples && slices.overflowed(), Relaxed);
            flows.environment.batches.give_back(batches);
            slices.finish()
        })?;
        Ok(morsels.iter().zip(is_finished).filter_map(|(&morsel, it)| (!it.into_inner()).then_some(morsel)).collect())
    }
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
