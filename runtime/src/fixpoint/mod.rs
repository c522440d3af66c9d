//! Takes a stratum to its fixpoint. How the rounds of a recursion run is a [`Strategy`].
//!
//! | Strategy | Suits |
//! |---|---|
//! | [`Slices`] | a linear recursion that carries a key, whose keys reach their fixpoints one by one |
//! | [`SmallDeltaLoop`] | a long stretch of tiny rounds of any recursion, linear or not |
//! | [`Rounds`] | all else: semi-naive rounds, with a barrier after each. Against a relation on disk they go in [`sweeps`] |
//! | [`Deletions`] | a stored recursion that has lost derivations |

use std::collections::HashMap;

use draupnir_cursors::BATCH;
use draupnir_ir::RelationId;
use draupnir_ir::report::Error;
use draupnir_planner::{FlowId, Stratum};
use draupnir_storage::{Frozen, Workspace};

use self::deletions::{DeletionRound, Deletions};
use self::rounds::Rounds;
use self::slices::Slices;
use self::small_deltas::SmallDeltaLoop;
use crate::flows::Flows;
use crate::profile::Activity;
use crate::tasks::{Executor, PreparedTask};

mod barrier;
mod deletions;
mod pipelines;
mod rounds;
mod seeds;
mod slices;
mod small_deltas;
mod sweeps;

pub(crate) use self::deletions::Lost;

/// The rounds over which the first plan of a rule spreads the cost of its indexes.
///
/// A row takes a round to pass from one member to the next, so a recursion of many members has many rounds. An index
/// costs about as much as four to sixteen scans.
pub(crate) fn first_rounds(stratum: &Stratum) -> u64 {
    if stratum.rounds.is_empty() { 1 } else { stratum.members.len().clamp(4, 16) as u64 }
}

/// The plans of a recursion in slices are never revised and its seeds say little of its size, so they count on so many
/// runs that indexes cost nothing.
pub(crate) const SLICED_RUNS: u64 = 1 << 20;

/// Rules that are planned together share their indexes, and their plans are all in memory at once.
const PLANNED_TOGETHER: usize = 64;

/// One way to bring a recursion, whose state is an `R`, nearer to its fixpoint.
trait Strategy<R> {
    /// Runs one round or several, if it suits the recursion as that is now.
    fn step(&mut self, recursion: &mut R) -> Result<StepOutcome, Error>;
}

/// What has come of a [step](Strategy::step).
enum StepOutcome {
    /// The strategy does not suit, so the next must try.
    Declined,
    Advanced,
    Fixpoint,
}

/// Has the first strategy that suits take each step, until the fixpoint or a pause. The last never declines.
///
/// It says whether it has reached the fixpoint.
fn solve<R>(
    recursion: &mut R,
    strategies: &mut [&mut dyn Strategy<R>],
    pauses: impl Fn(&R) -> bool,
) -> Result<bool, Error> {
    let mut next = 0;
    while next > 0 || !pauses(recursion) {
        next = match strategies[next].step(recursion)? {
            StepOutcome::Declined => next + 1,
            StepOutcome::Advanced => 0,
            StepOutcome::Fixpoint => return Ok(true),
        };
    }
    Ok(false)
}

/// A recursion at a barrier. With the states of its flows, that is all that another executor needs to go on with it.
pub(crate) struct Paused {
    /// The members that have a delta.
    changed: Vec<FlowId>,
    round: usize,
}

/// A stratum that grows.
struct Recursion<'r, 'a> {
    executor: &'r mut Executor<'a>,
    stratum: &'r Stratum,
    /// The members that have a delta.
    changed: Vec<FlowId>,
    /// The rounds so far.
    round: usize,
    /// Whether a sweep, or a strategy that gave up, has left rows in the members, which only an ordinary round commits and then joins.
    has_uncommitted_rows: bool,
    /// Says whether to pause at the next barrier.
    is_due: &'r dyn Fn() -> bool,
}

impl Recursion<'_, '_> {
    fn outcome(&self) -> StepOutcome {
        if self.changed.is_empty() { StepOutcome::Fixpoint } else { StepOutcome::Advanced }
    }
}

/// Evaluates a stratum, unless it was loaded and has no rules.
pub(crate) fn evaluate(executor: &mut Executor, stratum: &Stratum) -> Result<(), Error> {
    evaluate_until(executor, stratum, &|| false).map(drop)
}

/// Evaluates a stratum, but leaves its recursion at a barrier if `is_due` says so there.
pub(crate) fn evaluate_until(
    executor: &mut Executor,
    stratum: &Stratum,
    is_due: &dyn Fn() -> bool,
) -> Result<Option<Paused>, Error> {
    if executor.flows.states[stratum.members[0]].complete {
        return Ok(None);
    }
    executor.speculation.begin(stratum);
    open(&mut executor.flows, stratum);
    for tasks in stratum.once.chunks(PLANNED_TOGETHER) {
        let live = tasks.iter().filter(|task| executor.is_live(task));
        let mut tasks: Vec<_> = live.map(|task| executor.prepare(task, 1)).collect();
        executor.run(&mut tasks)?;
    }
    let rounds = &mut Rounds::new(executor, stratum);
    let start = cross_first_barrier(executor, stratum, rounds)?;
    finish(executor, stratum, rounds, start, is_due)
}

/// Takes a stratum from where it was left to its end.
pub(crate) fn resume(executor: &mut Executor, stratum: &Stratum, paused: Paused) -> Result<(), Error> {
    executor.speculation.begin(stratum);
    finish(executor, stratum, &mut Rounds::new(executor, stratum), paused, &|| false).map(drop)
}

/// The plans of a stratum that runs at each barrier of another, which last from one barrier to the next.
struct InnerPlans<'s> {
    once: Vec<PreparedTask<'s>>,
    rounds: Rounds<'s>,
}

impl<'s> InnerPlans<'s> {
    fn new(executor: &Executor, stratum: &'s Stratum, runs: u64) -> Self {
        let once = stratum.once.iter().map(|task| executor.prepare(task, runs)).collect();
        Self { once, rounds: Rounds::new(executor, stratum) }
    }
}

/// Evaluates a stratum that runs at each barrier of another.
fn evaluate_inner<'s>(executor: &mut Executor, stratum: &'s Stratum, plans: &mut InnerPlans<'s>) -> Result<(), Error> {
    open(&mut executor.flows, stratum);
    executor.run(&mut plans.once)?;
    let start = cross_first_barrier(executor, stratum, &mut plans.rounds)?;
    finish(executor, stratum, &mut plans.rounds, start, &|| false).map(drop)
}

/// The ranked rows of a stored recursion that have lost their support, by member. `round` finds those of one round.
pub(crate) fn retract(workspace: &Workspace, round: &DeletionRound) -> Result<HashMap<RelationId, Frozen>, Error> {
    let mut lost = Lost::default();
    solve(&mut lost, &mut [&mut Deletions { workspace, round }], |_| false)?;
    Ok(lost.dead)
}

fn candidates(stratum: &Stratum) -> impl Iterator<Item = FlowId> {
    stratum.reconciliations.iter().map(|reconciliation| reconciliation.candidates)
}

fn open(flows: &mut Flows, stratum: &Stratum) {
    let relations = &flows.program.relations;
    let is_own = |&flow: &FlowId| relations.get(flow).is_none_or(|it| !it.traits.is_external);
    let open = if stratum.rounds.is_empty() || stratum.sliced { Flows::open } else { Flows::open_for_rounds };
    stratum.members.iter().copied().filter(is_own).for_each(|flow| open(flows, flow));
    candidates(stratum).filter(is_own).for_each(|flow| flows.open(flow));
}

/// Commits what the tasks that run once have derived.
fn cross_first_barrier(executor: &mut Executor, stratum: &Stratum, rounds: &mut Rounds) -> Result<Paused, Error> {
    let mut changed = stratum.members.iter().copied().chain(candidates(stratum)).collect();
    rounds.barrier.cross(executor, &mut changed)?;
    Ok(Paused { changed, round: 0 })
}

/// All that follows a barrier, unless a pause `is_due` at a later one. The strategies of a growing recursion are chosen here.
fn finish<'s>(
    executor: &mut Executor,
    stratum: &'s Stratum,
    rounds: &mut Rounds<'s>,
    Paused { changed, round }: Paused,
    is_due: &dyn Fn() -> bool,
) -> Result<Option<Paused>, Error> {
    if !stratum.rounds.is_empty() && !changed.is_empty() {
        let mut slices = Slices::new(&executor.flows, stratum, round);
        let mut small_deltas = SmallDeltaLoop::new(&executor.flows, stratum);
        let mut recursion = Recursion { executor, stratum, changed, round, has_uncommitted_rows: false, is_due };
        let pauses = |it: &Recursion| !it.has_uncommitted_rows && is_due();
        if !solve(&mut recursion, &mut [&mut slices, &mut small_deltas, rounds], pauses)? {
            return Ok(Some(Paused { changed: recursion.changed, round: recursion.round }));
        }
    }
    candidates(stratum).chain(stratum.clock).for_each(|flow| executor.discard(flow));
    for &member in &stratum.members {
        executor.flows.recorder.switch(Activity::Commit(member));
        executor.complete(member)?;
    }
    Ok(None)
}

/// Commits some flows, and keeps those that then have a delta.
fn commit(flows: &mut Flows, changed: &mut Vec<FlowId>) -> Result<(), Error> {
    if changed.len() > 1 && changed.iter().map(|&flow| flows.states[flow].mean_delta).sum::<f64>() > BATCH as f64 {
        flows.commit_all(changed)?;
    } else {
        for &flow in changed.iter() {
            flows.recorder.switch(Activity::Commit(flow));
            flows.commit(flow)?;
        }
    }
    changed.retain(|&flow| flows.states[flow].new_rows > 0);
    Ok(())
}
