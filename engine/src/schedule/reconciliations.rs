//! What happens at the barrier of a round besides the commit: reconciliations, limits and the clock.

use draupnir_cursors::{self as cursors, Access, Morsel, Version, word};
use draupnir_planner::{FlowId, Limit, Reconciliation, Stratum};

use super::Scheduler;
use super::fixpoint::FIRST_ROUNDS;
use super::queries::PreparedTask;
use crate::Error;
use crate::profile::Job;

/// The plans of one stratum's reconciliations and limits, which last through its rounds.
pub(super) struct Barrier<'s> {
    reconciliations: Vec<PreparedReconciliation<'s>>,
    limits: Vec<(&'s Limit, Vec<PreparedTask<'s>>)>,
}

struct PreparedReconciliation<'s> {
    reconciliation: &'s Reconciliation,
    /// For each step, the tasks that run once.
    steps: Vec<Vec<PreparedTask<'s>>>,
    tasks: Vec<PreparedTask<'s>>,
}

impl<'s> Barrier<'s> {
    pub fn new(stratum: &'s Stratum, scheduler: &Scheduler) -> Self {
        let runs = if stratum.rounds.is_empty() { 1 } else { FIRST_ROUNDS };
        let prepare = |tasks: &'s [_]| tasks.iter().map(|task| scheduler.prepare(task, runs)).collect::<Vec<_>>();
        let reconciliation = |reconciliation: &'s Reconciliation| PreparedReconciliation {
            reconciliation,
            steps: reconciliation.steps.iter().map(|step| prepare(&step.once)).collect(),
            tasks: prepare(&reconciliation.tasks),
        };
        let limit = |limit: &'s Limit| (limit, limit.count.as_ref().map_or(Vec::new(), |count| prepare(&count.once)));
        Self {
            reconciliations: stratum.reconciliations.iter().map(reconciliation).collect(),
            limits: stratum.limits.iter().map(limit).collect(),
        }
    }
}

impl Scheduler<'_> {
    /// Runs the reconciliations whose candidates are among the `changed` flows, and puts the members that they add to in their
    /// place.
    pub(super) fn reconciliation(&mut self, barrier: &mut Barrier, changed: &mut Vec<FlowId>) -> Result<(), Error> {
        for PreparedReconciliation { reconciliation, steps, tasks } in &mut barrier.reconciliations {
            if changed.extract_if(.., |flow| *flow == reconciliation.candidates).count() == 0 {
                continue;
            }
            self.recorder().switch(Job::Commit(reconciliation.candidates));
            self.flows.commit(reconciliation.candidates)?;
            self.complete(reconciliation.candidates)?;
            if self.flows.states[reconciliation.candidates].rows(Version::All) > 0 {
                reconciliation.steps.iter().zip(steps).try_for_each(|(step, once)| self.run_inner(step, once))?;
                self.run_planned(tasks)?;
                changed.extend(reconciliation.tasks.iter().map(|task| task.query.target));
                reconciliation.steps.iter().flat_map(|step| &step.members).for_each(|&flow| self.discard(flow));
            }
            self.flows.open(reconciliation.candidates);
        }
        changed.sort_unstable();
        changed.dedup();
        Ok(())
    }

    pub(super) fn has_reached_a_limit(&mut self, barrier: &mut Barrier) -> Result<bool, Error> {
        for (limit, once) in &mut barrier.limits {
            let size = match &limit.count {
                None => self.flows.states[limit.flow].rows(Version::All),
                Some(count) => {
                    self.run_inner(count, once)?;
                    self.take_count(count.members[0])?
                }
            };
            if size >= limit.most {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Frees a flow that has counted something, and gives the count.
    pub(super) fn take_count(&mut self, flow: FlowId) -> cursors::Result<u64> {
        let (state, mut count) = (std::mem::take(&mut self.flows.states[flow]), 0);
        let mut batches = self.environment.batches.take(&[1])?;
        state.receiver().backing.cursor(Version::All, Access::Paged)?.scan(
            Morsel::WHOLE,
            1,
            &mut batches[0],
            &mut |batch| {
                count = word::to_number(batch.columns[0][0]) as u64;
                Ok(())
            },
        )?;
        self.environment.batches.give_back(batches);
        Ok(count)
    }

    /// Makes a number the one row of a flow.
    pub(super) fn set_clock(&mut self, clock: FlowId, round: usize) -> cursors::Result<()> {
        self.flows.open(clock);
        let mut sink = self.flows.states[clock].receiver().backing.sink()?;
        sink.push(&[&[round as u64]], 1)?;
        sink.finish()?;
        self.flows.commit(clock)?;
        self.complete(clock)
    }
}
