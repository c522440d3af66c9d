//! Runs the tasks that are too small to keep all workers busy side by side, each on one.

use std::collections::BTreeMap;
use std::time::Instant;

use draupnir_cursors::{Result, Version};
use parking_lot::Mutex;

use super::{Executor, PreparedTask};
use crate::flows::{Flows, LEAST_SHARED_WORK, Shares};
use crate::profile::Activity;
use crate::stages::{Destination, Placed};

/// Runs the small ones among some planned tasks, and gives the ascending places of those that are done.
///
/// A task in which an operation failed, or whose plan was given up, is left to run again, alone.
pub(super) fn run_small_tasks(executor: &mut Executor, tasks: &mut [&mut PreparedTask]) -> Result<Vec<usize>> {
    let flows = &mut executor.flows;
    let small = small_tasks(flows, tasks);
    let compiled = || small.iter().map(|&at| &tasks[at].main.prepared.plan.stages[0]);
    flows.ensure_all(compiled().flat_map(|it| it.stage.reads().map(|read| (read, it.tag))))?;
    let mut stages = Vec::new();
    for compiled in compiled() {
        flows.recorder.switch(Activity::Join(compiled.tag));
        compiled.note_scan(flows);
        stages.push(Placed::new(flows, compiled, f64::MAX)?);
    }
    if stages.is_empty() || !Placed::fit_together(flows, &stages) {
        return Ok(Vec::new());
    }
    let runs = Mutex::new(BTreeMap::new());
    let running = Mutex::new(&mut executor.running);
    flows.workspace.share(stages.len(), |indexes| {
        for index in indexes {
            let start = Instant::now();
            stages[index].note(flows, false);
            let destination = tasks[small[index]].main.prepared.revocable(Destination::default());
            let run = || stages[index].run(flows, Shares::ONE, destination);
            let outcome = flows.recorder.during(Activity::Join(stages[index].compiled.tag), run);
            let outcome = outcome.inspect_err(|_| **running.lock() = Some(tasks[small[index]].task.span))?;
            runs.lock().insert(small[index], (outcome, start.elapsed()));
        }
        Result::Ok(())
    })?;
    drop(stages);
    let mut done = Vec::new();
    for (at, (outcome, time)) in runs.into_inner() {
        let prepared = &mut tasks[at].main.prepared;
        prepared.plan.stages[0].note_run(flows, &outcome, time);
        prepared.history.note_run(flows.sizes(&prepared.query), time);
        done.extend((!outcome.has_failed && !outcome.has_given_up).then_some(at));
    }
    Ok(done)
}

/// The places of the tasks to run side by side, the longest first.
fn small_tasks(flows: &Flows, tasks: &[&mut PreparedTask]) -> Vec<usize> {
    let workers = flows.workspace.workers();
    if workers == 1 || tasks.len() < 2 {
        return Vec::new();
    }
    let work = |(at, task): (usize, &&mut PreparedTask)| {
        let compiled = task.only_stage()?;
        let query = &task.main.prepared.query;
        // What is on disk must be probed in order, which takes a stage that runs alone.
        let is_on_disk =
            |flow: usize| flows.states[flow].operators.iter().any(|it| it.backing.footprint(Version::All).spilled);
        let reads_disk =
            query.reads().any(is_on_disk) || (flows.symbols_on_disk().is_some() && compiled.stage.uses_dictionary());
        let has_rows = flows.sizes(query).all(|rows| rows > 0);
        (has_rows && !reads_disk).then(|| ((compiled.scanned_rows(flows) as f64 * compiled.row_cost()) as usize, at))
    };
    let mut small: Vec<(usize, usize)> = tasks.iter().enumerate().filter_map(work).collect();
    small.sort_unstable();
    let mut total = small.iter().fold(0, |total: usize, &(work, _)| total.saturating_add(work));
    // A guess may be far too low, so whatever takes long enough to share out well is shared out.
    let longest = |total: usize| (total / workers).clamp(LEAST_SHARED_WORK, 10 * workers * LEAST_SHARED_WORK);
    while let Some((work, _)) = small.pop_if(|&mut (work, _)| work > longest(total)) {
        total = total.saturating_sub(work);
    }
    if small.len() < 2 || total < flows.workspace.scaled(LEAST_SHARED_WORK, 0) {
        small.clear();
    }
    small.into_iter().rev().map(|(_, at)| at).collect()
}
