//! Runs tasks side by side, so that the workers do not wait for each other at the end of each.
//!
//! A small task runs on one worker. A larger one is cut into morsels, which the workers that find no task left to start share.

use std::collections::BTreeMap;

use draupnir_cursors::{Result, Version};
use parking_lot::Mutex;

use super::{Executor, PreparedTask};
use crate::flows::{Flows, LEAST_SHARED_WORK, Shares, morsels};
use crate::profile::Activity;
use crate::stages::{Destination, Placed};

/// The nanoseconds of work for each worker from which a task runs alone, since the wait at its end no longer counts.
const MOST_WORK: usize = 50_000_000;

/// Tasks run side by side if together they have this many times the work that pays for sharing one, since each worker
/// then reads what others have written.
const LEAST_TOTAL: usize = 3;

/// Runs the short ones among some planned tasks, and gives the ascending places of those that are done.
///
/// A task in which an operation failed, or whose plan was given up, is left to run again, alone.
pub(super) fn run_small_tasks(executor: &mut Executor, tasks: &mut [&mut PreparedTask]) -> Result<Vec<usize>> {
    let flows = &mut executor.flows;
    let (small, shares): (Vec<usize>, Vec<Shares>) = small_tasks(flows, tasks).into_iter().unzip();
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
        // An earlier task may have sent the dictionary to disk, and only one that runs alone reads it in order.
        let fits =
            |&index: &usize| flows.symbols_on_disk().is_none() || !stages[index].compiled.stage.uses_dictionary();
        for index in indexes.filter(fits) {
            stages[index].note(flows, false);
            let destination = tasks[small[index]]
                .main
                .prepared
                .revocable(Destination { stops_at_failure: true, ..Destination::default() });
            let run = || stages[index].run(flows, shares[index], destination);
            let outcome = flows.recorder.during(Activity::Join(stages[index].compiled.tag), run);
            let outcome = outcome.inspect_err(|_| **running.lock() = Some(tasks[small[index]].task.span))?;
            runs.lock().insert(small[index], outcome);
        }
        Result::Ok(())
    })?;
    drop(stages);
    let mut done = Vec::new();
    for (at, outcome) in runs.into_inner() {
        let prepared = &mut tasks[at].main.prepared;
        prepared.plan.stages[0].note_run(flows, &outcome);
        prepared.history.note_run(flows.sizes(&prepared.query), outcome.work / outcome.threads.max(1));
        done.extend((!outcome.has_failed && !outcome.has_given_up && !outcome.must_restart).then_some(at));
    }
    Ok(done)
}

/// The places of the tasks to run side by side, the longest first, each with its morsels.
fn small_tasks(flows: &Flows, tasks: &[&mut PreparedTask]) -> Vec<(usize, Shares)> {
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
    let budget = flows.workspace.budget();
    // A long task may fill the budget, and those after it must then be placed anew.
    let is_roomy = budget.bytes_written() == 0 && budget.used() < budget.limit() / 4;
    small.retain(|&(work, _)| work < workers * if is_roomy { MOST_WORK } else { 10 * LEAST_SHARED_WORK });
    let total: usize = small.iter().map(|&(work, _)| work).sum();
    if small.len() < 2 || total < flows.workspace.scaled(LEAST_TOTAL * LEAST_SHARED_WORK, 0) {
        small.clear();
    }
    let shares = |at: usize| {
        let compiled = &tasks[at].main.prepared.plan.stages[0];
        morsels(flows.workspace, compiled.scanned_rows(flows), compiled.row_cost())
    };
    small.into_iter().rev().map(|(_, at)| (at, shares(at))).collect()
}
