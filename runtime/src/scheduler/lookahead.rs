//! Has idle workers evaluate later strata while the scheduler is busy with an earlier one.
//!
//! A stratum may run *ahead* once all that it reads is complete, whether in its turn or ahead too. A recursion pauses at a barrier when
//! its turn comes, and the scheduler goes on from there. All this is only an attempt: it is given up on an error, when memory
//! runs short, or if a barrier is long in coming, and the stratum then runs in its turn like any other. So the order of errors and
//! of outputs is that of the strata, and a long stratum has all the workers and shows its progress.

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use draupnir_cursors::{Result, Version};
use draupnir_ir::report::Warning;
use draupnir_planner::{FlowId, Graph, Stratum};
use draupnir_storage::{Offer, Reservation};
use parking_lot::{Mutex, MutexGuard};

use crate::execution::Execution;
use crate::fixpoint::{Paused, evaluate_until};
use crate::flows::{AheadGate, FlowState, FlowStates, Flows, Owner};
use crate::plans::QueryPlanner;
use crate::profile::Recorder;
use crate::tasks::Executor;

/// The strata that are looked at, from the one whose turn it is. Further ones would hold their rows for long.
const WINDOW: usize = 256;

/// A stratum that reads so many rows keeps all workers busy by itself, so a larger flow is not published.
const MOST_ROWS: u64 = 2 << 20;

/// No attempt starts while so many bytes of rows wait for their turn, which in turn might each be freed before the next is made.
const MOST_WAITING_BYTES: usize = 16 << 20;

/// An attempt has this long, or else this fraction of the time since the first stratum. A recursion pauses after half of that.
const LEAST_PATIENCE: Duration = Duration::from_millis(100);
const PATIENCE_SHARE: u32 = 4;

/// No attempt starts while those that were given up have taken this fraction of the time since the first stratum.
const WASTE_SHARE: u32 = 16;

#[derive(Default)]
enum Status {
    #[default]
    Waiting,
    Running,
    Ran(Attempted),
    /// It is left to the scheduler.
    InTurn,
}

/// What an attempt leaves, beside the complete flows.
struct Attempted {
    bytes: usize,
    warnings: Vec<Warning>,
    /// Where its recursion has paused, with the states of its flows.
    paused: Option<(Paused, Vec<(FlowId, FlowState)>)>,
}

/// What the scheduler and the attempts tell each other.
struct SharedState {
    strata: Vec<Status>,
    /// The complete flows that an attempt may read, or has made.
    flows: Vec<Option<FlowState>>,
    /// States of all flows, none of them open, for the next attempts.
    spare: Vec<(FlowStates<'static>, Reservation)>,
    wasted: Duration,
    waiting_bytes: usize,
}

pub(super) struct Lookahead<'a> {
    /// What the flows of each attempt are made from. It has no flow itself.
    template: Flows<'a>,
    gate: Arc<AheadGate>,
    start: Instant,
    /// The stratum whose turn it is.
    turn: AtomicUsize,
    /// For each stratum, the flows of others that it reads.
    inputs: Vec<OnceLock<Vec<FlowId>>>,
    reads: &'a [Vec<FlowId>],
    shared: Mutex<SharedState>,
}

impl<'a> Lookahead<'a> {
    /// Does the scheduler's `work`, with a lookahead if that can run. `reads` has the flows that each stratum reads.
    ///
    /// A run with a profile has none, since that gives each stratum its own time and rounds.
    pub fn during<T>(
        template: Flows<'a>,
        reads: &'a [Vec<FlowId>],
        work: impl FnOnce(Option<(&Self, &Offer)>) -> T,
    ) -> T {
        let may_run = template.workspace.workers() > 1 && !template.recorder.is_profiling;
        let (Owner::Scheduler(gate), true) = (template.owner.clone(), may_run) else { return work(None) };
        let this = Self::new(template, gate, reads);
        Offer::during(&|offer| while this.attempt_next(offer) {}, |offer| {
            let outcome = work(Some((&this, offer)));
            this.gate.shut();
            outcome
        })
    }

    fn new(template: Flows<'a>, gate: Arc<AheadGate>, reads: &'a [Vec<FlowId>]) -> Self {
        let graph = template.graph;
        let status = |stratum: &Stratum| if stratum.once.is_empty() { Status::InTurn } else { Status::Waiting };
        let shared = SharedState {
            strata: graph.strata.iter().map(status).collect(),
            flows: graph.flows.iter().map(|_| None).collect(),
            spare: Vec::new(),
            wasted: Duration::ZERO,
            waiting_bytes: 0,
        };
        let inputs = graph.strata.iter().map(|_| OnceLock::new()).collect();
        Self {
            template,
            gate,
            start: Instant::now(),
            turn: AtomicUsize::new(0),
            inputs,
            reads,
            shared: Mutex::new(shared),
        }
    }

    fn inputs(&self, index: usize) -> &[FlowId] {
        self.inputs[index].get_or_init(|| {
            let own = made_by(self.template.graph, &self.template.graph.strata[index]);
            self.reads[index].iter().copied().filter(|flow| !own.contains(flow)).collect()
        })
    }

    /// The strata that could start now.
    fn ready(&self, shared: &SharedState) -> impl Iterator<Item = usize> {
        let is_open = self.gate.is_open()
            && shared.wasted <= self.start.elapsed() / WASTE_SHARE
            && shared.waiting_bytes < MOST_WAITING_BYTES
            && self.template.is_roomy();
        let turn = self.turn.load(Relaxed);
        let end = if is_open { shared.strata.len().min(turn + WINDOW) } else { 0 };
        (turn + 1..end).filter(|&index| {
            matches!(shared.strata[index], Status::Waiting)
                && self.inputs(index).iter().all(|&flow| shared.flows[flow].is_some())
        })
    }

    /// Starts the turn of a stratum. If it has run ahead, its members are then complete, or else it gives where that has paused.
    pub fn begin_turn(&self, flows: &mut Flows, index: usize, offer: &Offer) -> Option<Paused> {
        let mut shared = self.shared.lock();
        self.turn.store(index, Relaxed);
        while matches!(shared.strata[index], Status::Running) {
            MutexGuard::unlocked(&mut shared, || {
                if !self.attempt_next(offer) {
                    offer.help();
                }
            });
        }
        if !self.gate.is_open() {
            shared.spare.clear();
        }
        let status = std::mem::replace(&mut shared.strata[index], Status::InTurn);
        let mut pause = None;
        if let Status::Ran(Attempted { bytes, warnings, paused }) = status {
            shared.waiting_bytes -= bytes;
            warnings.into_iter().for_each(|it| flows.environment.warnings.add(it.span, it.message));
            let complete = kept_by(flows.graph, &flows.graph.strata[index]);
            let mut states =
                Vec::from_iter(complete.filter_map(|flow| Some((flow, shared.flows[flow].as_ref()?.alias()))));
            if let Some((at, growing)) = paused {
                pause = Some(at);
                states = growing;
            }
            for (flow, state) in states {
                flows.states[flow] = state;
                flows.need_now(flow);
                flows.recorder.note(|record| record.committed(flow, flows.rows(flow)));
            }
        }
        for &flow in &self.reads[index] {
            shared.flows[flow].iter().for_each(|published| flows.states[flow].take_indexes_of(published));
        }
        let has_offer = flows.graph.strata[index].has_work() && self.ready(&shared).next().is_some();
        drop(shared);
        // The strata of a test end before another thread wakes.
        if has_offer && !(flows.tuning.miniature && self.attempt_next(offer)) {
            offer.make();
        }
        pause
    }

    /// Lets attempts read a flow of the scheduler's, with its indexes, if a stratum after the `next` reads it. It withdraws one that is freed, and any once memory is short.
    pub fn publish(&self, flows: &mut Flows, flow: FlowId, next: usize) -> Result<()> {
        let is_open = self.gate.is_open() && flows.is_roomy();
        let state = &mut flows.states[flow];
        if state.operators.is_empty() || !is_open {
            drop(self.shared.lock().flows[flow].take());
        } else if state.complete
            && state.old_rows + state.new_rows <= MOST_ROWS
            && flows.graph.readers[flow].last().is_some_and(|&last| last > next)
        {
            state.close()?;
            let mut published = state.alias();
            let slot = &mut self.shared.lock().flows[flow];
            slot.iter().for_each(|before| published.take_indexes_of(before));
            *slot = Some(published);
        }
        Ok(())
    }

    /// Attempts the first stratum that is ready, and says whether there was one.
    fn attempt_next(&self, offer: &Offer) -> bool {
        let Some(_running) = self.gate.enter() else { return false };
        let mut shared = self.shared.lock();
        let mut ready = self.ready(&shared);
        let (Some(index), has_more) = (ready.next(), ready.next().is_some()) else { return false };
        drop(ready);
        let Some((mut states, memory)) = shared.spare.pop().or_else(|| self.new_states()) else { return false };
        for &flow in self.inputs(index) {
            shared.flows[flow].iter().for_each(|published| states[flow] = published.alias());
        }
        shared.strata[index] = Status::Running;
        drop(shared);
        if has_more {
            offer.make();
        }
        let _guard = AttemptGuard { shared: &self.shared, index, start: Instant::now() };
        let Some((mut states, attempted)) = self.attempt(index, states) else { return true };
        let mut shared = self.shared.lock();
        for &flow in self.inputs(index) {
            shared.flows[flow].iter_mut().for_each(|published| published.take_indexes_of(&states[flow]));
        }
        for flow in
            kept_by(self.template.graph, &self.template.graph.strata[index]).filter(|_| attempted.paused.is_none())
        {
            shared.flows[flow] = Some(std::mem::take(&mut states[flow]));
        }
        self.reads[index].iter().for_each(|&flow| states[flow] = FlowState::default());
        shared.spare.push((states, memory));
        self.template.tuning.count(|counts| counts.strata_ahead += 1);
        shared.waiting_bytes += attempted.bytes;
        shared.strata[index] = Status::Ran(attempted);
        true
    }

    fn new_states(&self) -> Option<(FlowStates<'static>, Reservation)> {
        let count = self.template.graph.flows.len();
        let memory = self.template.workspace.budget().reserve(count * size_of::<FlowState>()).ok()?;
        Some((FlowStates::new(count), memory))
    }

    /// Evaluates a stratum over the states of its inputs, and closes all that it reads and completes.
    fn attempt(&self, index: usize, states: FlowStates<'static>) -> Option<(FlowStates<'static>, Attempted)> {
        let Flows { graph, execution, .. } = self.template;
        let stratum = &graph.strata[index];
        let recorder = &Recorder::default();
        let patience = LEAST_PATIENCE.max(self.start.elapsed() / PATIENCE_SHARE);
        let halfway = Instant::now() + patience / 2;
        let barriers_left = Cell::new(execution.workspace.scaled(usize::MAX, index % 4));
        let is_due = || {
            let is_last = barriers_left.replace(barriers_left.get().saturating_sub(1)) == 0;
            is_last || self.turn.load(Relaxed) == index || Instant::now() > halfway || !self.template.is_roomy()
        };
        execution.unwatched(recorder).attempt(patience, |execution: Execution| {
            execution.budget().stop_on(self.gate.is_shut.clone());
            let flows = self.template.ahead(execution, states).ok()?;
            let mut executor = Executor::new(flows, QueryPlanner::new(execution.workspace, None));
            let paused =
                evaluate_until(&mut executor, stratum, &is_due).ok().filter(|_| !executor.speculation.has_spoiled())?;
            let Flows { mut states, environment, .. } = executor.flows;
            let mut complete =
                self.inputs(index).iter().copied().chain(kept_by(graph, stratum).filter(|_| paused.is_none()));
            complete.try_for_each(|flow| states[flow].close()).ok()?;
            let operators = kept_by(graph, stratum).flat_map(|flow| &states[flow].operators);
            operators.for_each(|operator| operator.backing.set_next_use(index as u32 + 2));
            let receivers = kept_by(graph, stratum).filter_map(|flow| states[flow].operators.first());
            let bytes = receivers.map(|receiver| receiver.backing.footprint(Version::All).bytes).sum();
            let take = |flow: FlowId| (flow, std::mem::take(&mut states[flow]));
            let paused = paused.map(|at| (at, made_by(graph, stratum).into_iter().map(take).collect()));
            Some((states.into_own(), Attempted { bytes, warnings: environment.warnings.take(), paused }))
        })
    }
}

/// Leaves a stratum to the scheduler unless its attempt has succeeded, even after a panic.
struct AttemptGuard<'b> {
    shared: &'b Mutex<SharedState>,
    index: usize,
    start: Instant,
}

impl Drop for AttemptGuard<'_> {
    fn drop(&mut self) {
        let mut shared = self.shared.lock();
        if matches!(shared.strata[self.index], Status::Running) {
            shared.strata[self.index] = Status::InTurn;
            shared.wasted += self.start.elapsed();
        }
    }
}

/// The flows that a stratum leaves: its members, and what is made of their groups.
fn kept_by(graph: &Graph, stratum: &Stratum) -> impl Iterator<Item = FlowId> {
    let of_groups = stratum.members.iter().filter_map(|member| graph.ordered_groups.get(member));
    stratum.members.iter().copied().chain(of_groups.map(|groups| groups.target))
}

/// The flows that a stratum fills, if only for a round.
fn made_by(graph: &Graph, stratum: &Stratum) -> HashSet<FlowId> {
    let members = stratum.inner().chain([stratum]).flat_map(|it| it.members.iter().copied().chain(it.clock));
    let targets = stratum.tasks().flat_map(|task| task.prelude.iter().chain([&task.query])).map(|query| query.target);
    let candidates = stratum.reconciliations.iter().map(|reconciliation| reconciliation.candidates);
    let flows = Vec::from_iter(members.chain(targets).chain(candidates));
    let of_groups = flows.iter().filter_map(|flow| graph.ordered_groups.get(flow)).map(|groups| groups.target);
    // Any stratum may add to a table, so only the scheduler has those.
    of_groups.chain(flows.iter().copied()).filter(|flow| !graph.tables.contains(flow)).collect()
}
