//! The scheduler: it backs each data operator, orders the work, and frees each flow after its last reader.
//!
//! | Module | Job |
//! |---|---|
//! | [`flows`] | the data operators that exist, and keeping the indexes of a growing flow in step |
//! | [`statistics`] | the real sizes that the planner asks for |
//! | [`load`], [`output`], [`keep`] | the two ends of a run |
//! | [`job`], [`orders`] | running over the tables of a database, and the orders in which it should keep those |
//! | [`renumber`] | dense numbers for sparse names |
//! | [`fixpoint`], [`slices`], [`small_deltas`] | the rounds of a stratum |
//! | [`together`] | the small tasks of a round, side by side |
//! | [`reconciliations`], [`passes`] | what a barrier does besides the commit, and work that takes rows in order |
//! | [`growth`] | saying which rule was growing when space ran out, or that it would never stop |
//! | [`queries`] | planning when sizes shift |
//! | [`failures`], [`sums`] | telling a failed operation from an error, and finding the sums that overflow |
//! | [`plans`] | keeping the plans of many rules inside the budget |
//! | [`stages`], [`breaks`] | one compute operator on all workers, with its probes in memory or in order |
//! | [`notes`] | what a monitor is told |

mod breaks;
mod failures;
mod fixpoint;
mod flows;
mod growth;
mod job;
mod keep;
mod load;
mod notes;
mod orders;
mod output;
mod passes;
mod plans;
mod queries;
mod reconciliations;
mod renumber;
mod slices;
mod small_deltas;
mod stages;
mod statistics;
mod sums;
mod together;

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use draupnir_formats::Feed;
use draupnir_ir::report::Warnings;
use draupnir_ir::{Program, Sources, Span};
use draupnir_planner::{FlowId, Graph, Task};
use draupnir_storage::{Symbols, Workspace};

use self::failures::Speculation;
use self::flows::Flows;
use self::job::Mounting;
use self::keep::Keeping;
use self::renumber::Originals;
use crate::compute::{BatchPool, Environment};
use crate::dictionary::Dictionary;
use crate::functions::{Closures, Functors};
use crate::io::{Layouts, Staged};
use crate::kept::Kept;
use crate::options::{Watch, budget_beside};
use crate::profile::{Job, Recorder};
use crate::threads::{Caller, in_pool};
use crate::{Error, Options, Report};

pub(crate) use self::fixpoint::SLICED_RUNS;
pub(crate) use self::job::{Outcome, Site};

/// What each worker takes besides: the stack that it touches, its arena of `malloc`, and the scratch of its terms.
const THREAD_BYTES: usize = 512 << 10;

/// What the program that embeds the engine lends to a run.
pub(crate) struct Host<'a, 'f> {
    pub feeds: &'a mut [Box<dyn Feed + 'f>],
    pub closures: &'a Closures,
    pub stdout: &'a mut (dyn Write + Send),
}

/// The state of one run.
struct Scheduler<'a> {
    program: &'a Program,
    sources: &'a Sources,
    options: &'a Options,
    graph: &'a Graph,
    environment: &'a Environment,
    workspace: &'a Workspace,
    caller: &'a Caller,
    flows: Flows<'a>,
    keeping: Keeping,
    /// Only for a job of a database.
    mounting: Option<Mounting<'a>>,
    layouts: Layouts,
    originals: Originals,
    /// The rule that ran last.
    running: Option<Span>,
    /// The bytes that are reserved for plans.
    plan_bytes: Arc<AtomicUsize>,
    /// The next value of `autoinc`.
    counter: u64,
    /// Whether a scan ends as soon as an operation has failed.
    stops_at_failure: bool,
    speculation: Speculation,
}

/// Does some work for a program, with the budget, the threads and the time that the options give it.
pub(crate) fn in_workspace<T: Send>(
    program: &Program,
    options: &Options,
    recorder: &Recorder,
    feeds: &mut [Box<dyn Feed + '_>],
    work: impl FnOnce(&Workspace, &Caller) -> Result<T, Error> + Send,
) -> Result<T, Error> {
    let (budget, program_bytes) = &budget_beside(program, options)?;
    let mut watch = Watch::start(options, recorder, budget);
    let _part = options.budget.as_ref().map(|shared| shared.admit(options.memory_limit(), &mut watch)).transpose()?;
    // In a budget of its own, the program's text was taken off the limit.
    let _text = budget.reserve(if options.budget.is_some() { *program_bytes } else { 0 })?;
    let workspace = if options.tuning.miniature { Workspace::miniature } else { Workspace::new };
    let workspace = &workspace(budget.clone(), options.thread_count());
    let _threads = budget.reserve(workspace.workers() * THREAD_BYTES)?;
    let outcome = in_pool(workspace, feeds, Some(&mut watch), |caller| work(workspace, caller));
    budget.ignore_stops();
    outcome.map_err(|error| watch.explain(error))
}

/// Evaluates a program.
pub(crate) fn run(
    program: &Program,
    sources: &Sources,
    options: &Options,
    recorder: &Recorder,
    Host { feeds, closures, stdout }: Host,
) -> Result<(Report, Vec<Kept>), Error> {
    let (report, kept) = in_workspace(program, options, recorder, feeds, |workspace, caller| {
        let graph = &draupnir_planner::lower_until(program, &|| workspace.budget().check_interrupt().is_err());
        workspace.budget().check_interrupt()?;
        let symbols =
            Dictionary::new(Symbols::new(workspace.budget()), passes::orders_records(graph), workspace.budget());
        let site = Site { sources, options, closures, recorder, workspace, caller };
        site.schedule((program, graph), symbols, None, |scheduler| {
            let (report, kept, staged) = scheduler.run(stdout)?;
            Staged::publish(staged, options.quota.as_deref()).map(|()| (report, kept))
        })
    })?;
    if let Some(kept) = kept.first().filter(|_| options.budget.is_none()) {
        kept.workspace.budget().release_idle()?;
    }
    Ok((report, kept))
}

impl Site<'_> {
    /// Lends a scheduler that has done nothing yet.
    fn schedule<T>(
        &self,
        (program, graph): (&Program, &Graph),
        symbols: Dictionary,
        mounting: Option<Mounting>,
        work: impl FnOnce(&mut Scheduler) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let Self { sources, options, closures, recorder, workspace, caller } = *self;
        let (budget, memory, workers) = (workspace.budget().clone(), options.memory_limit(), workspace.workers());
        let _record = budget.reserve(recorder.note(|record| record.start(program, graph, &budget, memory, workers)))?;
        recorder.note(|record| record.symbols = Some(symbols.gauge()));
        let batches = BatchPool::new(&budget)?;
        let (word_size, functors) = (program.word_size, Functors::new(program, options, closures));
        let (warnings, recorder) = (Warnings::default(), recorder.clone());
        let failed = Default::default();
        let environment = &Environment { budget, symbols, word_size, functors, warnings, failed, batches, recorder };
        let flows = Flows::new(graph, workspace, environment, &options.tuning);
        work(&mut Scheduler {
            program,
            sources,
            options,
            graph,
            environment,
            workspace,
            caller,
            flows,
            keeping: Keeping::default(),
            mounting,
            layouts: Layouts::new(program, options),
            originals: Originals::new(),
            running: None,
            plan_bytes: Arc::default(),
            counter: 0,
            stops_at_failure: false,
            speculation: Speculation::default(),
        })
        .map_err(|error| environment.functors.failure(sources).unwrap_or(error))
    }
}

impl Scheduler<'_> {
    /// Evaluates all strata. The output files are left for the caller to put in their places.
    fn run(&mut self, stdout: &mut (dyn Write + Send)) -> Result<(Report, Vec<Kept>, Vec<Staged>), Error> {
        self.load()?;
        self.graph.tables.iter().for_each(|&table| self.flows.open(table));
        let (mut sizes, mut staged) = (Vec::new(), Vec::new());
        for (index, stratum) in self.graph.strata.iter().enumerate() {
            if self.skips(stratum) {
                continue;
            }
            let mut touched: Vec<FlowId> = stratum.tasks().flat_map(Task::reads).collect();
            touched.extend(&stratum.members);
            touched.sort_unstable();
            touched.dedup();
            touched.iter().for_each(|&flow| self.flows.need_now(flow));
            if stratum.has_work() {
                self.recorder().note(|record| record.begin_stratum(stratum));
            }
            self.evaluate(stratum).map_err(|error| self.blame_growth(stratum, error))?;
            for &relation in &stratum.outputs {
                self.note_output(relation);
                if self.freezes(relation)? {
                    continue;
                }
                if let Some(&count) = self.graph.sizes.get(&relation) {
                    sizes.push((self.program.relations[relation].name.clone(), self.take_count(count)?));
                    continue;
                }
                let written = self.output(relation, stdout, &mut sizes, &mut staged);
                written.map_err(|error| self.blame_transfer("writing", relation, error))?;
            }
            self.recorder().switch(Job::Other);
            for flow in touched {
                self.take_kept(flow, index + 1)?;
                self.flows.put_aside(flow, index + 1)?;
            }
            self.environment.batches.clear();
        }
        let kept = self.finish_keeping()?;
        self.workspace.budget().check_interrupt()?;
        Ok((Report::new(sizes, &self.environment.warnings, self.sources), kept, staged))
    }
}
