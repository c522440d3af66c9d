//! The small-delta loop. It runs a long stretch of tiny rounds with all their pipelines kept open.
//!
//! The compute operators and the rounds are the ordinary ones, with their preludes, reconciliations and followers. Only the
//! data operators work differently: each flow that changes has a [`DeltaTable`](draupnir_storage::DeltaTable) in front of it.

mod open_round;
mod schedule;
mod tables;

use draupnir_cursors::{BATCH, Batch, Error, Property, Result, Version};
use draupnir_ir::report;
use draupnir_planner::{FlowId, Kernel, Stratum};
use draupnir_storage::Quota;

use self::open_round::OpenRound;
use self::schedule::Schedule;
use self::tables::{Tables, by_label};
use super::pipelines::{hold_in_memory, note_turns, plan_as_one_stage};
use super::{Recursion, StepOutcome, Strategy};
use crate::flows::Flows;
use crate::plans::Prepared;
use crate::profile::{Activity, RunRecord};
use crate::tasks::Executor;

/// Rounds whose deltas have more rows than this together are worth sharing out, and their fixed cost no longer shows.
const WIDEST_DELTA: usize = BATCH / 4;

/// The most work that tiny rounds can save up for a larger one, in rows. One that needs more is worth sharing out too.
const MOST_WORK: usize = 8 * BATCH;

/// The tables take this fraction of the budget at most.
const TABLES_SHARE: usize = 4;

/// So many rounds take a fraction of a millisecond, and a monitor is told of them together.
const ROUNDS_PER_NOTE: usize = 256;

/// A recursion that has had this many tiny rounds in a row is likely to have many more.
const ROUNDS_BEFORE_SMALL_DELTAS: usize = 64;

pub(super) struct SmallDeltaLoop {
    /// The tiny rounds in a row so far, and how many it waits for.
    tiny_rounds: usize,
    patience: usize,
}

impl SmallDeltaLoop {
    pub fn new(flows: &Flows, stratum: &Stratum) -> Self {
        // Opening all pipelines costs about as much as a few tiny rounds for each rule.
        Self {
            tiny_rounds: 0,
            patience: flows.workspace.scaled(ROUNDS_BEFORE_SMALL_DELTAS + 4 * stratum.rounds.len(), 1),
        }
    }
}

impl Strategy<Recursion<'_, '_>> for SmallDeltaLoop {
    fn step(&mut self, recursion: &mut Recursion) -> Result<StepOutcome, report::Error> {
        let Recursion { executor, stratum, changed, round, has_uncommitted_rows, is_due } = recursion;
        let width: u64 = changed.iter().map(|&flow| executor.flows.states[flow].new_rows).sum();
        self.tiny_rounds = if width > WIDEST_DELTA as u64 || *has_uncommitted_rows { 0 } else { self.tiny_rounds + 1 };
        if self.tiny_rounds <= self.patience {
            return Ok(StepOutcome::Declined);
        }
        let mut rounds = 0;
        if let Some((schedule, queries)) = Schedule::of(executor, stratum).filter(|_| suits(&executor.flows, stratum)) {
            // Plans are made and placed for flows that are open.
            let is_closed = |flow: &FlowId| executor.flows.states[*flow].operators.is_empty();
            let transient: Vec<FlowId> = schedule.flows.iter().copied().filter(is_closed).collect();
            transient.iter().for_each(|&flow| executor.flows.open(flow));
            rounds = run_small_deltas(executor, stratum, &schedule, queries, changed, is_due)?;
            transient.iter().for_each(|&flow| executor.discard(flow));
        }
        *round += rounds;
        self.tiny_rounds = 0;
        self.patience *= if rounds < self.patience { 4 } else { 1 };
        Ok(recursion.outcome())
    }
}

/// Whether the members can be sought as the sinks of their tables seek them.
fn suits(flows: &Flows, stratum: &Stratum) -> bool {
    // Each member keeps a block of each of its runs in memory, and its runs shrink geometrically.
    let pinned = |&member: &FlowId| flows.receiver(member).footprint(Version::All).bytes.min(2 << 20);
    let is_served = |kernel: Kernel| match kernel {
        Kernel::Choice { member, key_len } => flows.receiver(member).serves(Property::Sorted(key_len)),
        Kernel::Equivalence { .. } => true,
    };
    stratum.members.iter().map(pinned).sum::<usize>() <= flows.workspace.budget().limit() / 8
        && stratum.reconciliations.iter().filter_map(|it| it.kernel).all(is_served)
}

/// Runs rounds until they end, grow wide or have used up their quota, and leaves in `changed` the members that then have a
/// delta. It counts the rounds.
fn run_small_deltas(
    executor: &mut Executor,
    stratum: &Stratum,
    schedule: &Schedule,
    mut queries: Vec<Prepared>,
    changed: &mut Vec<FlowId>,
    is_due: &dyn Fn() -> bool,
) -> Result<usize> {
    if !plan_as_one_stage(executor, &mut queries, |flow| schedule.place(flow).is_some(), 1)? {
        return Ok(0);
    }
    let flows = &mut executor.flows;
    let mut indexes = Vec::new();
    for reconciliation in &stratum.reconciliations {
        if let Some(Kernel::Equivalence { classes, .. }) = reconciliation.kernel {
            indexes.push((classes, flows.ensure(&by_label(classes))?));
        }
    }
    let Some(stages) = hold_in_memory(flows, &queries)? else { return Ok(0) };
    note_turns(flows, &stages, false);
    let workspace = flows.workspace;
    // Each worker may be ahead with a loop of its own.
    let loops = if flows.is_ahead() { workspace.workers() } else { 1 };
    let quota = Quota::new(MOST_WORK, workspace.scaled(workspace.budget().limit() / TABLES_SHARE / loops, 12 << 10));
    let arity = schedule.flows.iter().map(|&flow| flows.graph.flows[flow].order.len()).fold(1, usize::max);
    let mut batches = flows.environment.batches.take(&[arity])?;
    let batch = &mut batches[0];
    let tables = schedule.flows.iter().map(|&flow| tables::empty_table(flows, stratum, flow, &quota));
    let tables = tables.collect::<Result<Vec<_>>>()?;
    let rounds = {
        let front = Tables::new(flows, stratum, schedule, &tables, changed);
        let mut round = OpenRound::new(flows, schedule, &front, &quota, (&queries, &stages), &indexes)?;
        match front.load(batch) {
            Err(Error::Stopped) => 0,
            outcome => outcome.and_then(|()| repeat(flows, stratum, &mut round, batch, is_due))?,
        }
    };
    if rounds > 0 {
        for (&member, table) in stratum.members.iter().zip(&tables) {
            flows.recorder.switch(Activity::Commit(member));
            for is_delta in [false, true] {
                let mut sink = flows.receiver(member).sink()?;
                table.hand_over(is_delta, batch, sink.as_mut())?;
                sink.finish()?;
                flows.commit(member)?;
            }
        }
        let members = stratum.members.iter().enumerate().filter(|&(table, _)| !schedule.is_follower(table));
        *changed = members.map(|(_, &member)| member).filter(|&member| flows.states[member].new_rows > 0).collect();
    }
    flows.environment.batches.give_back(batches);
    flows.recorder.note(RunRecord::discard_uncommitted);
    Ok(rounds)
}

/// Runs rounds as long as they are tiny and no pause `is_due`, and counts them.
fn repeat(
    flows: &Flows,
    stratum: &Stratum,
    round: &mut OpenRound,
    batch: &mut Batch,
    is_due: &dyn Fn() -> bool,
) -> Result<usize> {
    let note = |rounds: usize, tuples: usize| {
        flows.recorder.note(|record| record.note_small_deltas(stratum.members[0], rounds as u64, tuples as u64));
    };
    let mut rounds = 0;
    let mut tuples = 0;
    while let width @ 1..=WIDEST_DELTA = round.width()
        && round.run(batch)?
    {
        rounds += 1;
        tuples += width;
        if rounds % ROUNDS_PER_NOTE == 0 {
            note(ROUNDS_PER_NOTE, std::mem::take(&mut tuples));
            if is_due() {
                break;
            }
        }
    }
    note(rounds % ROUNDS_PER_NOTE, tuples);
    Ok(rounds)
}
