//! What happens at the barrier of a round besides the commit: reviews, limits and the clock.

use draupnir_cursors::{self as cursors, Access, Morsel, Version, word};
use draupnir_planner::{FlowId, Limit, Review, Stratum};

use super::Scheduler;
use super::fixpoint::FIRST_ROUNDS;
use super::queries::PreparedTask;
use crate::Error;
use crate::profile::Job;

/// The plans of one stratum's reviews and limits, which last through its rounds.
pub(super) struct Barrier<'s> {
    reviews: Vec<PreparedReview<'s>>,
    limits: Vec<(&'s Limit, Vec<PreparedTask<'s>>)>,
}

struct PreparedReview<'s> {
    review: &'s Review,
    /// For each step, the tasks that run once.
    steps: Vec<Vec<PreparedTask<'s>>>,
    tasks: Vec<PreparedTask<'s>>,
}

impl<'s> Barrier<'s> {
    pub fn new(stratum: &'s Stratum, scheduler: &Scheduler) -> Self {
        let runs = if stratum.rounds.is_empty() { 1 } else { FIRST_ROUNDS };
        let prepare = |tasks: &'s [_]| tasks.iter().map(|task| scheduler.prepare(task, runs)).collect::<Vec<_>>();
        let review = |review: &'s Review| PreparedReview {
            review,
            steps: review.steps.iter().map(|step| prepare(&step.once)).collect(),
            tasks: prepare(&review.tasks),
        };
        let limit = |limit: &'s Limit| (limit, limit.count.as_ref().map_or(Vec::new(), |count| prepare(&count.once)));
        Self {
            reviews: stratum.reviews.iter().map(review).collect(),
            limits: stratum.limits.iter().map(limit).collect(),
        }
    }
}

impl Scheduler<'_> {
    /// Runs the reviews whose candidates are among the `changed` flows, and puts the members that they add to in their
    /// place.
    pub(super) fn review(&mut self, barrier: &mut Barrier, changed: &mut Vec<FlowId>) -> Result<(), Error> {
        for PreparedReview { review, steps, tasks } in &mut barrier.reviews {
            if changed.extract_if(.., |flow| *flow == review.candidates).count() == 0 {
                continue;
            }
            self.recorder().switch(Job::Commit(review.candidates));
            self.flows.commit(review.candidates)?;
            self.complete(review.candidates)?;
            if self.flows.states[review.candidates].rows(Version::All) > 0 {
                review.steps.iter().zip(steps).try_for_each(|(step, once)| self.run_inner(step, once))?;
                self.run_planned(tasks)?;
                changed.extend(review.tasks.iter().map(|task| task.query.target));
                review.steps.iter().flat_map(|step| &step.members).for_each(|&flow| self.discard(flow));
            }
            self.flows.open(review.candidates);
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
