//! Runs tasks side by side, so that the workers do not wait for each other at the end of each.
//!
//! Each runs in a [fork](Flows::fork) of the flows, with all its stages. A small one stays on one worker. A larger one is cut
//! into morsels, which the workers that find no task left to start share.

use draupnir_cursors::{Error, Result, Version};
use draupnir_planner::Read;
use parking_lot::Mutex;

use super::{Executor, PreparedTask};
use crate::flows::{Flows, LEAST_SHARED_WORK};
use crate::profile::{Activity, Tag};
use crate::stages::Destination;

/// The nanoseconds of work for each worker from which a task runs alone, since the wait at its end no longer counts.
const MOST_WORK: usize = 50_000_000;

/// Tasks run side by side if together they have this many times the work that pays for sharing one, since each worker
/// then reads what others have written.
const LEAST_TOTAL: usize = 3;

/// Runs the short ones among some planned tasks, and gives the ascending places of those that are done.
///
/// A task in which an operation failed, or that needs more than a fork allows, is left to run again, alone.
pub(super) fn run_small_tasks(executor: &mut Executor, tasks: &mut [&mut PreparedTask]) -> Result<Vec<usize>> {
    let Executor { flows, planner, running, .. } = executor;
    let small = small_tasks(flows, tasks);
    if small.is_empty() || !hold_in_memory(flows, small.iter().map(|&at| &*tasks[at]))? {
        return Ok(Vec::new());
    }
    let tasks: Vec<_> = tasks.iter_mut().map(Mutex::new).collect();
    let done = Mutex::new(Vec::new());
    let running = Mutex::new(running);
    flows.workspace.share(small.len(), |indexes| {
        let mut ours = Vec::new();
        for at in indexes.map(|index| small[index]) {
            let PreparedTask { task, main, .. } = &mut ***tasks[at].lock();
            let stops_at_failure = !flows.graph.ignores_failures;
            let is_done = flows.recorder.beside(Activity::Join(main.prepared.plan.stages[0].tag), |recorder| {
                let destination = Destination { stops_at_failure, ..Destination::default() };
                match main.prepared.run(&mut flows.fork(recorder), planner, destination) {
                    Err(Error::NotAlone) => Ok(false),
                    outcome => outcome.map(|has_failed| !(has_failed && stops_at_failure)),
                }
            });
            ours.extend(is_done.inspect_err(|_| **running.lock() = Some(task.span))?.then_some(at));
        }
        done.lock().extend(ours);
        Result::Ok(())
    })?;
    let mut done = done.into_inner();
    done.sort_unstable();
    Ok(done)
}

/// Builds the data operators of the graph that some tasks are likely to read, and says whether those that they probe all fit in
/// memory at once.
fn hold_in_memory<'t>(flows: &mut Flows, tasks: impl Iterator<Item = &'t PreparedTask<'t>>) -> Result<bool> {
    let mut reads: Vec<(&Read, Tag, bool)> = Vec::new();
    for compiled in tasks.flat_map(|task| task.main.prepared.likely_stages()) {
        let scans = compiled.stage.scan.iter().len();
        let own = compiled.stage.reads().enumerate().map(|(index, read)| (read, compiled.tag, index >= scans));
        reads.extend(own.filter(|(read, ..)| read.flow() < flows.states.len()));
    }
    flows.ensure_all(reads.iter().map(|&(read, tag, _)| (read, tag)))?;
    let mut probed = Vec::new();
    for (read, tag, is_probed) in reads {
        if flows.ready(read).is_none() {
            flows.recorder.switch(Activity::Join(tag));
        }
        let at = flows.ensure(read)?;
        probed.extend(is_probed.then_some((read.flow(), at, read.version())));
    }
    Ok(flows.fit_together(probed))
}

/// The places of the tasks to run side by side, the longest first.
fn small_tasks(flows: &Flows, tasks: &[&mut PreparedTask]) -> Vec<usize> {
    let workers = flows.workspace.workers();
    if workers == 1 || tasks.len() < 2 {
        return Vec::new();
    }
    // A long task may fill the budget, and those after it must then be placed anew.
    let is_roomy = flows.is_roomy();
    let most = workers * if is_roomy { MOST_WORK } else { 10 * LEAST_SHARED_WORK };
    let work = |(at, task): (usize, &&mut PreparedTask)| {
        let prepared = &task.main.prepared;
        let may_run = flows.sizes(&prepared.query).all(|rows| rows > 0)
            && task.is_repeatable()
            && (is_roomy || prepared.plan.stages.len() == 1);
        Some((may_run.then(|| prepared.likely_work(flows))?? as usize, at)).filter(|&(work, _)| work < most)
    };
    let mut small: Vec<(usize, usize)> = tasks.iter().enumerate().filter_map(work).collect();
    let is_worthwhile = |small: &[(usize, usize)]| {
        let total: usize = small.iter().map(|&(work, _)| work).sum();
        small.len() > 1 && total >= flows.workspace.scaled(LEAST_TOTAL * LEAST_SHARED_WORK, 0)
    };
    if is_worthwhile(&small) {
        // What is on disk must be probed in order, which takes a stage that runs alone.
        let is_on_disk =
            |flow: usize| flows.states[flow].operators.iter().any(|it| it.backing.footprint(Version::All).spilled);
        small.retain(|&(_, at)| {
            let prepared = &tasks[at].main.prepared;
            let uses_dictionary = || prepared.plan.stages.iter().any(|it| it.stage.uses_dictionary());
            !(prepared.query.reads().any(is_on_disk) || flows.symbols_on_disk().is_some() && uses_dictionary())
        });
    }
    if !is_worthwhile(&small) {
        return Vec::new();
    }
    small.sort_unstable();
    small.into_iter().rev().map(|(_, at)| at).collect()
}
