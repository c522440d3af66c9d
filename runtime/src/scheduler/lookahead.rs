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

/// A stratum that reads so many rows keeps all workers busy by itself, so a larger flow is not shared.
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
    Ran(Headway),
    /// It is left to the scheduler.
    InTurn,
}

/// What an attempt leaves, beside the complete flows.
struct Headway {
    bytes: usize,
    warnings: Vec<Warning>,
    /// Where its recursion has paused, with the states of its flows.
    paused: Option<(Paused, Vec<(FlowId, FlowState)>)>,
}

/// What the scheduler and the attempts tell each other.
struct Board {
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
    pattern: Flows<'a>,
    gate: Arc<AheadGate>,
    start: Instant,
    /// The stratum whose turn it is.
    turn: AtomicUsize,
    /// For each stratum, the flows of others that it reads.
    inputs: Vec<OnceLock<Vec<FlowId>>>,
    reads: &'a [Vec<FlowId>],
    board: Mutex<Board>,
}

impl<'a> Lookahead<'a> {
    /// Does the scheduler's `work`, with a lookahead if that can run. `reads` has the flows that each stratum reads.
    ///
    /// A profile has none, since it gives each stratum its own time and rounds. Nor has a run with closures of the host, which may be
    /// slow or have effects.
    pub fn during<T>(
        pattern: Flows<'a>,
        reads: &'a [Vec<FlowId>],
        work: impl FnOnce(Option<(&Self, &Offer)>) -> T,
    ) -> T {
        let may_run = pattern.workspace.workers() > 1
            && !pattern.recorder.is_profiling
            && !pattern.environment.functors.has_closures();
        let (Owner::Scheduler(gate), true) = (pattern.owner.clone(), may_run) else { return work(None) };
        let this = Self::new(pattern, gate, reads);
        Offer::during(&|offer| while this.attempt_next(offer) {}, |offer| {
            let outcome = work(Some((&this, offer)));
            this.gate.shut();
            outcome
        })
    }

    fn new(pattern: Flows<'a>, gate: Arc<AheadGate>, reads: &'a [Vec<FlowId>]) -> Self {
        let graph = pattern.graph;
        let status = |stratum: &Stratum| if stratum.once.is_empty() { Status::InTurn } else { Status::Waiting };
        let board = Board {
            strata: graph.strata.iter().map(status).collect(),
            flows: graph.flows.iter().map(|_| None).collect(),
            spare: Vec::new(),
            wasted: Duration::ZERO,
            waiting_bytes: 0,
        };
        let inputs = graph.strata.iter().map(|_| OnceLock::new()).collect();
        Self {
            pattern,
            gate,
            start: Instant::now(),
            turn: AtomicUsize::new(0),
            inputs,
            reads,
            board: Mutex::new(board),
        }
    }

    fn inputs(&self, index: usize) -> &[FlowId] {
        self.inputs[index].get_or_init(|| {
            let own = made_by(self.pattern.graph, &self.pattern.graph.strata[index]);
            self.reads[index].iter().copied().filter(|flow| !own.contains(flow)).collect()
        })
    }

    /// The strata that could start now.
    fn ready(&self, board: &Board) -> impl Iterator<Item = usize> {
        let is_open = self.gate.is_open()
            && board.wasted <= self.start.elapsed() / WASTE_SHARE
            && board.waiting_bytes < MOST_WAITING_BYTES
            && self.pattern.is_roomy();
        let turn = self.turn.load(Relaxed);
        let end = if is_open { board.strata.len().min(turn + WINDOW) } else { 0 };
        (turn + 1..end).filter(|&index| {
            matches!(board.strata[index], Status::Waiting)
                && self.inputs(index).iter().all(|&flow| board.flows[flow].is_some())
        })
    }

    /// Starts the turn of a stratum. If it has run ahead, its members are then complete, or else it gives where that has paused.
    pub fn begin_turn(&self, flows: &mut Flows, index: usize, offer: &Offer) -> Option<Paused> {
        let mut board = self.board.lock();
        self.turn.store(index, Relaxed);
        while matches!(board.strata[index], Status::Running) {
            MutexGuard::unlocked(&mut board, || {
                if !self.attempt_next(offer) {
                    offer.help();
                }
            });
        }
        let status = std::mem::replace(&mut board.strata[index], Status::InTurn);
        let mut pause = None;
        if let Status::Ran(Headway { bytes, warnings, paused }) = status {
            board.waiting_bytes -= bytes;
            warnings.into_iter().for_each(|it| flows.environment.warnings.add(it.span, it.message));
            let complete = kept_by(flows.graph, &flows.graph.strata[index]);
            let mut states =
                Vec::from_iter(complete.filter_map(|flow| Some((flow, board.flows[flow].as_ref()?.share()))));
            if let Some((at, growing)) = paused {
                pause = Some(at);
                states = growing;
            }
            for (flow, state) in states {
                flows.states[flow] = state;
                flows.recorder.note(|record| record.committed(flow, flows.rows(flow)));
            }
        }
        for &flow in &self.reads[index] {
            board.flows[flow].iter().for_each(|shared| flows.states[flow].take_indexes_of(shared));
        }
        let has_offer = flows.graph.strata[index].has_work() && self.ready(&board).next().is_some();
        drop(board);
        // The strata of a test end before another thread wakes.
        if has_offer && !(flows.tuning.miniature && self.attempt_next(offer)) {
            offer.make();
        }
        pause
    }

    /// Shares a flow of the scheduler's, with its indexes, if a stratum after the `next` reads it. One that is freed goes here too.
    pub fn share(&self, flows: &mut Flows, flow: FlowId, next: usize) -> Result<()> {
        let is_open = self.gate.is_open() && flows.is_roomy();
        let state = &mut flows.states[flow];
        if state.operators.is_empty() {
            drop(self.board.lock().flows[flow].take());
        } else if is_open
            && state.complete
            && state.old_rows + state.new_rows <= MOST_ROWS
            && flows.graph.readers[flow].last().is_some_and(|&last| last > next)
        {
            state.close()?;
            let mut shared = state.share();
            let slot = &mut self.board.lock().flows[flow];
            slot.iter().for_each(|before| shared.take_indexes_of(before));
            *slot = Some(shared);
        }
        Ok(())
    }

    /// Attempts the first stratum that is ready, and says whether there was one.
    fn attempt_next(&self, offer: &Offer) -> bool {
        let Some(_running) = self.gate.enter() else { return false };
        let mut board = self.board.lock();
        let mut ready = self.ready(&board);
        let (Some(index), has_more) = (ready.next(), ready.next().is_some()) else { return false };
        drop(ready);
        let Some((mut states, memory)) = board.spare.pop().or_else(|| self.new_states()) else { return false };
        for &flow in self.inputs(index) {
            board.flows[flow].iter().for_each(|shared| states[flow] = shared.share());
        }
        board.strata[index] = Status::Running;
        drop(board);
        if has_more {
            offer.make();
        }
        let _ending = Ending { board: &self.board, index, start: Instant::now() };
        let Some((mut states, headway)) = self.attempt(index, states) else { return true };
        let mut board = self.board.lock();
        for &flow in self.inputs(index) {
            board.flows[flow].iter_mut().for_each(|shared| shared.take_indexes_of(&states[flow]));
        }
        for flow in kept_by(self.pattern.graph, &self.pattern.graph.strata[index]).filter(|_| headway.paused.is_none())
        {
            board.flows[flow] = Some(std::mem::take(&mut states[flow]));
        }
        self.reads[index].iter().for_each(|&flow| states[flow] = FlowState::default());
        board.spare.push((states, memory));
        self.pattern.tuning.count(|counts| counts.strata_ahead += 1);
        board.waiting_bytes += headway.bytes;
        board.strata[index] = Status::Ran(headway);
        true
    }

    fn new_states(&self) -> Option<(FlowStates<'static>, Reservation)> {
        let count = self.pattern.graph.flows.len();
        let memory = self.pattern.workspace.budget().reserve(count * size_of::<FlowState>()).ok()?;
        Some((FlowStates::new(count), memory))
    }

    /// Evaluates a stratum over the states of its inputs, and closes all that it reads and completes.
    fn attempt(&self, index: usize, states: FlowStates<'static>) -> Option<(FlowStates<'static>, Headway)> {
        let Flows { graph, execution, .. } = self.pattern;
        let stratum = &graph.strata[index];
        let recorder = &Recorder::default();
        let patience = LEAST_PATIENCE.max(self.start.elapsed() / PATIENCE_SHARE);
        let halfway = Instant::now() + patience / 2;
        let barriers_left = Cell::new(execution.workspace.scaled(usize::MAX, index % 4));
        let is_due = || {
            let is_last = barriers_left.replace(barriers_left.get().saturating_sub(1)) == 0;
            is_last || self.turn.load(Relaxed) == index || Instant::now() > halfway || !self.pattern.is_roomy()
        };
        execution.unwatched(recorder).attempt(patience, |execution: Execution| {
            execution.budget().stop_on(self.gate.is_shut.clone());
            let flows = self.pattern.ahead(execution, states).ok()?;
            let mut executor = Executor::new(flows, QueryPlanner::new(execution.workspace, None));
            let paused =
                evaluate_until(&mut executor, stratum, &is_due).ok().filter(|_| !executor.speculation.has_spoiled())?;
            let Flows { mut states, environment, .. } = executor.flows;
            let mut complete =
                self.inputs(index).iter().copied().chain(kept_by(graph, stratum).filter(|_| paused.is_none()));
            complete.try_for_each(|flow| states[flow].close()).ok()?;
            let receivers = kept_by(graph, stratum).filter_map(|flow| states[flow].operators.first());
            let bytes = receivers.map(|receiver| receiver.backing.footprint(Version::All).bytes).sum();
            let take = |flow: FlowId| (flow, std::mem::take(&mut states[flow]));
            let paused = paused.map(|at| (at, made_by(graph, stratum).into_iter().map(take).collect()));
            Some((states.into_own(), Headway { bytes, warnings: environment.warnings.take(), paused }))
        })
    }
}

/// Leaves a stratum to the scheduler unless its attempt has succeeded, even after a panic.
struct Ending<'b> {
    board: &'b Mutex<Board>,
    index: usize,
    start: Instant,
}

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        let mut board = self.board.lock();
        if matches!(board.strata[self.index], Status::Running) {
            board.strata[self.index] = Status::InTurn;
            board.wasted += self.start.elapsed();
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
