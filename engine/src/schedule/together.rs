//! Runs the tasks of a round. Those that are too small to keep all workers busy run side by side, each on one.

use std::time::{Duration, Instant};

use draupnir_cursors::{self as cursors, Version};
use parking_lot::Mutex;

use super::Scheduler;
use super::queries::PreparedTask;
use super::stages::{LEAST_SHARED_WORK, Morsels};
use crate::Error;
use crate::profile::Job;

impl Scheduler<'_> {
    /// Runs tasks that have been planned together.
    pub(super) fn run_tasks(&mut self, tasks: &mut [&mut PreparedTask]) -> Result<(), Error> {
        let small = self.small_tasks(tasks);
        let mut times = vec![None; if small.is_empty() { 0 } else { tasks.len() }];
        for (at, time) in self.run_side_by_side(tasks, &small)? {
            times[at] = Some(time);
        }
        for (at, task) in tasks.iter_mut().enumerate() {
            let Some(&Some(time)) = times.get(at) else {
                self.run_task(task)?;
                continue;
            };
            let compiled = &mut task.main.stages[0];
            compiled.measured(time.as_nanos() as f64 / self.scanned_rows(&compiled.stage) as f64);
            task.main.note_run(time);
        }
        Ok(())
    }

    /// The places of the tasks to run side by side, the longest first.
    fn small_tasks(&self, tasks: &[&mut PreparedTask]) -> Vec<usize> {
        let workers = self.workspace.workers();
        if workers == 1 || tasks.len() < 2 {
            return Vec::new();
        }
        let work = |(at, task): (usize, &&mut PreparedTask)| {
            let (stage, cost) = task.only_stage().map(|compiled| (&compiled.stage, compiled.row_cost()))?;
            let has_rows = task.main.query.joined().all(|(flow, version)| self.flows.states[flow].rows(version) > 0);
            // What is on disk must be probed in order, which takes a stage that runs alone.
            let is_on_disk = |flow: usize| {
                self.flows.states[flow].operators.iter().any(|it| it.backing.footprint(Version::All).spilled)
            };
            let reads_disk = task.main.query.reads().any(is_on_disk)
                || (self.symbols_on_disk().is_some() && stage.uses_dictionary());
            (has_rows && !reads_disk).then(|| ((self.scanned_rows(stage) as f64 * cost) as usize, at))
        };
        let mut small: Vec<(usize, usize)> = tasks.iter().enumerate().filter_map(work).collect();
        small.sort_unstable();
        let mut total = small.iter().fold(0, |total: usize, &(work, _)| total.saturating_add(work));
        // A guess may be far too low, so whatever takes long enough to share out well is shared out.
        let longest = |total: usize| (total / workers).clamp(LEAST_SHARED_WORK, 10 * workers * LEAST_SHARED_WORK);
        while let Some((work, _)) = small.pop_if(|&mut (work, _)| work > longest(total)) {
            total = total.saturating_sub(work);
        }
        if small.len() < 2 || total < self.workspace.scaled(LEAST_SHARED_WORK, 0) {
            small.clear();
        }
        small.into_iter().rev().map(|(_, at)| at).collect()
    }

    /// Gives the time of each task that is done. One in which an operation failed is left to run again, alone.
    fn run_side_by_side(
        &mut self,
        tasks: &[&mut PreparedTask],
        small: &[usize],
    ) -> cursors::Result<Vec<(usize, Duration)>> {
        let (mut stages, done) = (Vec::new(), Mutex::new(Vec::new()));
        for compiled in small.iter().map(|&at| &tasks[at].main.stages[0]) {
            self.recorder().switch(Job::Join(compiled.tag));
            self.note_scan(&compiled.stage);
            stages.push((compiled, self.place(&compiled.stage, f64::MAX)?));
        }
        if !stages.is_empty() && self.fit_together(&stages) {
            let failed = Mutex::new(None);
            let outcome = self.workspace.share(stages.len(), |indexes| {
                for index in indexes {
                    let (start, (compiled, placement)) = (Instant::now(), &stages[index]);
                    self.note_stage(compiled, placement, false);
                    let run = || self.run_morsels(compiled, placement, Morsels::ONE, None);
                    let outcome = self.recorder().during(Job::Join(compiled.tag), run);
                    if !outcome.inspect_err(|_| *failed.lock() = Some(tasks[small[index]].span))? {
                        done.lock().push((small[index], start.elapsed()));
                    }
                }
                cursors::Result::Ok(())
            });
            self.running = failed.into_inner().or(self.running);
            outcome?;
        }
        Ok(done.into_inner())
    }
}
