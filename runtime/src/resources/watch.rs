//! What the calling thread does while a run goes on: it keeps the time, and tells the host of the progress.

use std::time::{Duration, Instant};

use draupnir_ir::report::{Error, ErrorKind};
use draupnir_storage::Budget;

use super::Resources;
use crate::profile::{Interrupt, Recorder, RunRecord};

/// Often enough for a display to look alive, and for a callback that stops the run to seem immediate.
const TICK: Duration = Duration::from_millis(50);

pub(crate) struct Watch<'a> {
    resources: &'a Resources,
    recorder: &'a Recorder,
    budget: &'a Budget,
    deadline: Option<Instant>,
    next_tick: Instant,
    has_expired: bool,
}

impl<'a> Watch<'a> {
    pub fn start(resources: &'a Resources, recorder: &'a Recorder, budget: &'a Budget) -> Self {
        let now = Instant::now();
        resources.interrupt.iter().for_each(|interrupt| budget.stop_on(interrupt.0.clone()));
        Self { resources, recorder, budget, deadline: resources.deadline, next_tick: now + TICK, has_expired: false }
    }

    /// How long it is until the next tick has work.
    pub fn pause(&self) -> Duration {
        let next = self.deadline.map_or(self.next_tick, |deadline| deadline.min(self.next_tick));
        next.saturating_duration_since(Instant::now())
    }

    /// Does what is due, and fails if the run is to stop.
    pub fn tick(&mut self) -> Result<(), Error> {
        let now = Instant::now();
        if self.deadline.take_if(|deadline| *deadline <= now).is_some() {
            self.has_expired = self.budget.check_interrupt().is_ok();
            self.budget.stop();
        }
        if now >= self.next_tick {
            self.resources.progress.iter().for_each(|callback| callback.0(&self.recorder.note(RunRecord::progress)));
            self.next_tick = Instant::now() + TICK;
        }
        self.budget.check_interrupt().map_err(|error| self.explain(error.into()))
    }

    /// The error of a run, which knows only that it was stopped.
    pub fn explain(&self, error: Error) -> Error {
        match self.resources.time_limit.filter(|_| self.has_expired && error.kind() == ErrorKind::Interrupted) {
            Some(limit) => timed_out(limit),
            None => error,
        }
    }
}

/// Fails if a run that has no watch yet is to stop.
pub fn check_unstarted(resources: &Resources) -> Result<(), Error> {
    if resources.interrupt.as_ref().is_some_and(Interrupt::is_triggered) {
        return Err(draupnir_cursors::Error::Interrupted.into());
    }
    let has_expired = resources.deadline.is_some_and(|deadline| deadline <= Instant::now());
    resources.time_limit.filter(|_| has_expired).map_or(Ok(()), |limit| Err(timed_out(limit)))
}

fn timed_out(limit: Duration) -> Error {
    Error::new(ErrorKind::TimedOut, format!("the run has reached its time limit of {limit:?}"))
}
