//! One call of the host, while it runs: its share of the budget, its workers, and what it has to say.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use draupnir_compute::Environment;
use draupnir_ir::report::{Diagnostic, Error, Report};
use draupnir_ir::{Program, Sources, Span};
use draupnir_storage::{Budget, Workspace};
use parking_lot::Mutex;

use crate::definition::Definition;
use crate::profile::Recorder;
use crate::resources::{Resources, Threads, Watch, budget_beside};

/// A call that is yet to run.
pub struct PendingCall<'a> {
    /// The program that its messages quote.
    pub definition: &'a Definition,
    /// The rules that it keeps in memory, which are paid for.
    pub program: &'a Program,
    /// What it may use, with the defaults settled.
    pub resources: &'a Resources,
    /// Takes its progress.
    pub recorder: &'a Recorder,
}

/// What any number of dataflows can run in, one after another.
#[derive(Clone, Copy)]
pub struct Execution<'a> {
    /// The program that its messages quote, and whose closures it calls.
    pub definition: &'a Definition,
    /// What it may use.
    pub resources: &'a Resources,
    /// Its share of the budget, and its workers.
    pub workspace: &'a Workspace,
    pub(crate) recorder: &'a Recorder,
    report: &'a Mutex<Report>,
    /// Whether its threads have touched more stack than they are charged for, and so must end with it.
    has_grown_stacks: &'a AtomicBool,
}

impl PendingCall<'_> {
    /// Waits for its part of a shared budget, and does some work on a pool of `threads`.
    ///
    /// The calling thread `serve`s what the work sends it.
    pub fn execute<R: Send, T: Send>(
        self,
        threads: &Threads,
        serve: &mut dyn FnMut(R),
        work: impl FnOnce(Execution, &Sender<R>) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        let Self { definition, program, resources, recorder } = self;
        let (budget, program_bytes) = &budget_beside(program, resources)?;
        let mut watch = Watch::start(resources, recorder, budget);
        let shared = resources.budget.as_ref();
        let _part = shared.map(|shared| shared.admit(resources.memory_limit(), &mut watch)).transpose()?;
        // In a budget of its own, the program's text was taken off the limit.
        let _text = budget.reserve(shared.map_or(0, |_| *program_bytes))?;
        let workspace = if resources.tuning.miniature { Workspace::miniature } else { Workspace::new };
        let workspace = &workspace(budget.clone(), resources.thread_count());
        let report = &Mutex::default();
        let has_grown_stacks = &AtomicBool::new(false);
        let execution = Execution { definition, resources, workspace, recorder, report, has_grown_stacks };
        let mut pool = threads.take(workspace, &resources.tuning)?;
        let outcome =
            pool.run(workspace, Some(&mut watch), serve, |caller| recorder.measure(|| work(execution, caller)));
        budget.ignore_stops();
        if !has_grown_stacks.load(Relaxed) {
            threads.give_back(pool);
        }
        outcome.map_err(|error| watch.explain(error))
    }
}

impl<'a> Execution<'a> {
    /// Its share of the budget.
    pub fn budget(&self) -> &'a Budget {
        self.workspace.budget()
    }

    /// The text that its messages quote.
    pub fn sources(&self) -> &'a Sources {
        &self.definition.sources
    }

    /// Takes what it has had to say so far.
    pub fn report(&self) -> Report {
        std::mem::take(&mut self.report.lock())
    }

    /// Adds a warning to its report.
    pub fn warn(&self, span: Span, message: String, hint: &str) {
        let warning = draupnir_ir::Diagnostic::warning(span, message).with_hint(hint);
        self.absorb(Report::default().after(vec![Diagnostic::in_program(&warning, self.sources())]));
    }

    pub(crate) fn absorb(&self, report: Report) {
        self.report.lock().absorb(report);
    }

    /// This execution, turned to a program whose sources extend those of its own.
    pub fn about(self, definition: &'a Definition) -> Self {
        self.recorder.note(|record| record.quote_from(&definition.sources));
        Self { definition, ..self }
    }

    /// This execution, with its notes going to a recorder that nobody reads.
    pub(crate) fn unwatched(self, recorder: &'a Recorder) -> Self {
        Self { recorder, ..self }
    }

    /// Does some work that is interrupted after a time.
    pub(crate) fn attempt<T>(self, time: Duration, work: impl FnOnce(Execution) -> T) -> T {
        let workspace = &self.workspace.under(self.budget().attempt(Instant::now() + time));
        let outcome = work(Execution { workspace, ..self });
        workspace.budget().ignore_stops();
        outcome
    }

    /// Takes note of how some work in an environment has ended. A functor knows best why it has made the work fail.
    pub(crate) fn conclude<T>(&self, environment: &Environment, outcome: Result<T, Error>) -> Result<T, Error> {
        self.has_grown_stacks.fetch_or(environment.functors.has_grown_stacks(), Relaxed);
        outcome.map_err(|error| environment.functors.failure(self.sources()).unwrap_or(error))
    }
}
