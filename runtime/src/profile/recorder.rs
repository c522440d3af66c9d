//! The run's way into its record. With nobody watching, each note is one test of a null pointer.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Instant;

use draupnir_ir::report::{Error, ErrorKind};
use draupnir_storage::WorkAndSpan;
use parking_lot::Mutex;

use super::clock::Activity;
use super::record::RunRecord;
use super::rules::RuleId;
use super::samples::LONGEST_PAUSE;

/// A sample holds up the run, so the pause after one is at least this many times as long as it took: 0.5% of the run.
const SAMPLE_PAUSE: u32 = 200;

/// Takes the notes of one call, if a monitor watches it.
#[derive(Clone, Default)]
pub struct Recorder {
    record: Option<Arc<Mutex<RunRecord>>>,
    /// Whether operators, rounds and samples are noted too.
    pub(crate) is_profiling: bool,
    /// If it takes the notes of a rule that runs [beside](Self::beside) others, what that rule is doing.
    own: Option<Arc<Mutex<Activity>>>,
}

impl Recorder {
    pub(crate) fn new(record: Arc<Mutex<RunRecord>>) -> Self {
        let is_profiling = record.lock().is_detailed;
        Self { record: Some(record), is_profiling, own: None }
    }

    pub(crate) fn is_on(&self) -> bool {
        self.record.is_some()
    }

    /// Changes the record, if there is one.
    #[inline]
    pub(crate) fn note<T: Default>(&self, change: impl FnOnce(&mut RunRecord) -> T) -> T {
        self.record.as_ref().map_or_else(T::default, |record| change(&mut record.lock()))
    }

    /// Says what the scheduler does next, or the rule whose notes it takes.
    #[inline]
    pub(crate) fn switch(&self, activity: Activity) {
        self.note(|record| match &self.own {
            Some(own) => {
                let clock = record.settle();
                clock.end_beside(std::mem::replace(&mut own.lock(), activity), false);
                clock.beside.push(activity);
            }
            None => record.switch(activity),
        });
    }

    /// Runs a rule beside others, with a recorder of its own. It starts with an activity.
    pub(crate) fn beside<T, E>(&self, first: Activity, work: impl FnOnce(&Self) -> Result<T, E>) -> Result<T, E> {
        if !self.is_on() {
            return work(self);
        }
        let own = Arc::new(Mutex::new(first));
        self.note(|record| record.settle().beside.push(first));
        let outcome = work(&Self { own: Some(own.clone()), ..self.clone() });
        self.note(|record| record.settle().end_beside(*own.lock(), outcome.is_err()));
        outcome
    }

    /// The rule whose notes it takes, if that runs beside others.
    pub(crate) fn own_rule(&self) -> Option<RuleId> {
        self.own.as_ref()?.lock().rule()
    }

    /// Gives the time of some work to an activity of its own. Any number of threads may do so at once.
    #[inline]
    pub(crate) fn during<T, E>(&self, activity: Activity, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let activity = match (activity, self.own_rule()) {
            (Activity::Index(copy), Some(rule)) => Activity::IndexFor(rule, copy),
            _ => activity,
        };
        self.note(|record| record.settle().beside.push(activity));
        let outcome = work();
        self.note(|record| record.settle().end_beside(activity, outcome.is_err()));
        outcome
    }

    /// Does the work of a call on the first of its workers. For a profile, it measures the work and the span.
    pub(crate) fn measure<T>(&self, work: impl FnOnce() -> T) -> T {
        if !self.is_profiling {
            return work();
        }
        let (outcome, cost) = WorkAndSpan::measure(work);
        self.note(|record| record.note_cost(cost));
        outcome
    }

    /// Does a whole run and notes how it ends. For a profile, a thread samples memory and disk meanwhile.
    pub(crate) fn watch<T>(&self, run: impl FnOnce(&Self) -> Result<T, Error>) -> Result<T, Error> {
        let run = || run(self);
        let outcome = if self.is_profiling { self.sample_during(run) } else { run() };
        self.note(|record| record.end(outcome.as_ref().err()));
        outcome
    }

    fn sample_during<T>(&self, run: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        thread::scope(|scope| {
            let (_running, ended) = mpsc::channel::<()>();
            let sample = move || {
                loop {
                    let start = Instant::now();
                    let pause = self.note(RunRecord::sample).max(start.elapsed() * SAMPLE_PAUSE).min(LONGEST_PAUSE);
                    if ended.recv_timeout(pause) != Err(mpsc::RecvTimeoutError::Timeout) {
                        break;
                    }
                }
            };
            let sampler = thread::Builder::new().spawn_scoped(scope, sample);
            sampler.map_err(|cause| Error::new(ErrorKind::Io, format!("cannot start threads: {cause}")))?;
            run()
        })
    }
}
