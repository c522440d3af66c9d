//! Takes a stratum to its fixpoint, semi-naively.
//!
//! A round touches only the tasks whose delta has rows, and the flows that they read or add to.

use std::collections::HashMap;

use draupnir_cursors::BATCH;
use draupnir_planner::{FlowId, Stratum};
use smallvec::SmallVec;

use super::Scheduler;
use super::queries::PreparedTask;
use super::reconciliations::Barrier;
use super::small_deltas::WIDEST_DELTA;
use crate::Error;
use crate::profile::{Job, Record};

/// The rounds over which the first plan of a recursive rule spreads the cost of its indexes.
pub(super) const FIRST_ROUNDS: u64 = 4;

/// The plans of a recursion in slices are never revised and its seeds say little of its size, so they count on so many
/// runs that indexes cost nothing.
pub(crate) const SLICED_RUNS: u64 = 1 << 20;

/// Rules that are planned together share their indexes, and their plans are all in memory at once.
const PLANNED_TOGETHER: usize = 64;

/// A recursion of one column is one slice, on one thread and with every index built. That pays once it has had this
/// many rounds, and its delta is still no larger than a batch.
const ROUNDS_BEFORE_LONE_SLICE: usize = 16;

/// A recursion that has had this many tiny rounds in a row is likely to have many more.
const ROUNDS_BEFORE_SMALL_DELTAS: usize = 64;

impl Scheduler<'_> {
    pub(super) fn evaluate(&mut self, stratum: &Stratum) -> Result<(), Error> {
        if self.flows.states[stratum.members[0]].complete {
            // It was loaded, and has no rules.
            return Ok(());
        }
        self.speculation.begin(stratum);
        self.open(stratum);
        for tasks in stratum.once.chunks(PLANNED_TOGETHER) {
            self.run_planned(
                &mut tasks
                    .iter()
                    .filter(|task| self.is_live(task))
                    .map(|task| self.prepare(task, 1))
                    .collect::<Vec<_>>(),
            )?;
        }
        self.finish(stratum)
    }

    /// Evaluates a stratum that runs again and again, with the plans of the tasks that come first.
    pub(super) fn run_inner(&mut self, stratum: &Stratum, once: &mut [PreparedTask]) -> Result<(), Error> {
        self.open(stratum);
        self.run_planned(once)?;
        self.finish(stratum)
    }

    /// Plans some tasks together, as far as they need it, and runs them.
    pub(super) fn run_planned(&mut self, tasks: &mut [PreparedTask]) -> Result<(), Error> {
        self.plan_and_run(&mut tasks.iter_mut().collect::<SmallVec<[_; 8]>>())
    }

    fn open(&mut self, stratum: &Stratum) {
        let candidates = stratum.reconciliations.iter().map(|reconciliation| &reconciliation.candidates);
        let is_external = |flow: FlowId| self.program.relations.get(flow).is_some_and(|it| it.traits.is_external);
        stratum.members.iter().chain(candidates).filter(|&&it| !is_external(it)).for_each(|&it| self.flows.open(it));
    }

    /// All that follows the tasks that run once.
    fn finish(&mut self, stratum: &Stratum) -> Result<(), Error> {
        let (mut barrier, candidates) = (
            Barrier::new(stratum, self),
            stratum.reconciliations.iter().map(|reconciliation| reconciliation.candidates),
        );
        let mut changed = stratum.members.iter().copied().chain(candidates.clone()).collect();
        self.reconciliation(&mut barrier, &mut changed)?;
        self.commit(&mut changed)?;
        if !stratum.rounds.is_empty() && !changed.is_empty() {
            self.run_rounds(stratum, &mut barrier, changed)?;
        }
        candidates.chain(stratum.clock).for_each(|flow| self.discard(flow));
        for &member in &stratum.members {
            self.recorder().switch(Job::Commit(member));
            self.complete(member)?;
        }
        Ok(())
    }

    fn run_rounds(&mut self, stratum: &Stratum, barrier: &mut Barrier, mut changed: Vec<FlowId>) -> Result<(), Error> {
        let mut by_delta: HashMap<FlowId, usize> = HashMap::new();
        let mut groups: Vec<Vec<PreparedTask>> = Vec::new();
        for (task, delta) in
            stratum.rounds.iter().filter(|task| self.is_live(task)).filter_map(|task| Some((task, task.delta?)))
        {
            let group = *by_delta.entry(delta).or_insert(groups.len());
            groups.resize_with(groups.len().max(group + 1), Vec::new);
            groups[group].push(self.prepare(task, FIRST_ROUNDS));
        }
        let mut due: Vec<(usize, Vec<PreparedTask>)> = Vec::new();
        let lone = self.graph.flows[stratum.members[0]].order.len() == 1;
        let (mut round, mut next_try) = (0, if lone { self.workspace.scaled(ROUNDS_BEFORE_LONE_SLICE, 1) } else { 0 });
        // Opening all pipelines costs about as much as a few tiny rounds for each rule.
        let (mut tiny_rounds, mut patience) =
            (0, self.workspace.scaled(ROUNDS_BEFORE_SMALL_DELTAS + 4 * stratum.rounds.len(), 1));
        // The fallback of a task need not be linear.
        let is_linear = stratum.linear && !stratum.rounds.iter().any(|task| self.speculation.reads_spoiled(task));
        while !changed.is_empty() {
            if stratum.sliced
                && is_linear
                && round >= next_try
                && (!lone || self.flows.states[changed[0]].new_rows <= BATCH as u64)
            {
                let is_done = self.run_slices(stratum, round as u64 + 1)?;
                if is_done {
                    self.commit(&mut changed)?;
                }
                self.recorder().note(Record::landed);
                if is_done {
                    return Ok(());
                }
                next_try = if lone { 4 * round } else { usize::MAX };
                // An ordinary round must come next: a small-delta loop would commit what the slices left, and never
                // join it.
                tiny_rounds = 0;
            }
            let width: u64 = changed.iter().map(|&flow| self.flows.states[flow].new_rows).sum();
            tiny_rounds = if width <= WIDEST_DELTA as u64 { tiny_rounds + 1 } else { 0 };
            if is_linear && tiny_rounds > patience {
                let rounds = self.run_small_deltas(stratum, &mut changed)?;
                (round, tiny_rounds) = (round + rounds, 0);
                patience *= if rounds < patience { 4 } else { 1 };
                continue;
            }
            round += 1;
            self.recorder().note(|record| record.begin_round(stratum.members[0], round as u64));
            stratum.clock.map_or(Ok(()), |clock| self.set_clock(clock, round))?;
            if self.has_reached_a_limit(barrier)? {
                groups.iter_mut().for_each(|tasks| tasks.retain(|task| task.observes));
            }
            let groups_due = changed.iter().filter_map(|flow| by_delta.get(flow));
            due.extend(groups_due.map(|&group| (group, std::mem::take(&mut groups[group]))));
            self.plan_and_run(&mut due.iter_mut().flat_map(|(_, tasks)| tasks).collect::<SmallVec<[_; 8]>>())?;
            for (group, tasks) in due.drain(..) {
                changed.extend(tasks.iter().map(|task| task.main.query.target));
                groups[group] = tasks;
            }
            self.reconciliation(barrier, &mut changed)?;
            self.commit(&mut changed)?;
        }
        Ok(())
    }

    /// Commits some flows, and keeps those that then have a delta.
    fn commit(&mut self, flows: &mut Vec<FlowId>) -> Result<(), Error> {
        if flows.len() > 1 && flows.iter().map(|&flow| self.flows.states[flow].mean_delta).sum::<f64>() > BATCH as f64 {
            self.flows.commit_all(flows)?;
        } else {
            for &flow in flows.iter() {
                self.recorder().switch(Job::Commit(flow));
                self.flows.commit(flow)?;
            }
        }
        flows.retain(|&flow| self.flows.states[flow].new_rows > 0);
        Ok(())
    }
}
