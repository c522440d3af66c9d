//! Runs one of the small programs of a database: its mounted flows start with the rows of tables, and its results are
//! frozen as they stand.

use std::any::Any;
use std::collections::HashMap;
use std::io::Write;

use draupnir_cursors::Result;
use draupnir_datalog::Sources;
use draupnir_planner::stored::{Job, Role, Slot};
use draupnir_planner::{FlowId, Read};
use draupnir_storage::{Frozen, Tree, Workspace};

use super::{Caller, Scheduler};
use crate::db::Table;
use crate::dictionary::Dictionary;
use crate::foreign::Closures;
use crate::kept::Kept;
use crate::profile::Recorder;
use crate::{Error, Options, Report};

/// What any number of programs can run in, one after another.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub sources: &'a Sources,
    pub options: &'a Options,
    pub closures: &'a Closures,
    pub recorder: &'a Recorder,
    pub workspace: &'a Workspace,
    pub caller: &'a Caller,
}

/// What a job leaves.
pub(crate) struct Outcome {
    pub results: HashMap<Slot, Frozen>,
    pub kept: Vec<Kept>,
    pub report: Report,
}

pub(super) struct Mounting<'a> {
    job: &'a Job,
    /// For each stratum, whether no result depends on it.
    idle: Vec<bool>,
    results: HashMap<Slot, Frozen>,
}

impl Site<'_> {
    /// `tables` has one for each of the job's mounts, unless it has no rows.
    pub fn run(
        &self,
        job: &Job,
        tables: &[Option<Table>],
        symbols: Dictionary,
        stdout: &mut (dyn Write + Send),
    ) -> std::result::Result<Outcome, Error> {
        self.mounted(job, tables, symbols, |scheduler| {
            let (report, kept) = scheduler.run(stdout)?;
            Ok(Outcome { results: scheduler.mounting.take().map(|it| it.results).unwrap_or_default(), kept, report })
        })
    }

    pub(super) fn mounted<T>(
        &self,
        job: &Job,
        tables: &[Option<Table>],
        symbols: Dictionary,
        work: impl FnOnce(&mut Scheduler) -> std::result::Result<T, Error>,
    ) -> std::result::Result<T, Error> {
        let mut is_empty = vec![false; job.graph.flows.len()];
        for (&(flow, (_, role)), table) in job.mounts.iter().zip(tables) {
            is_empty[flow] = role != Role::Growing && table.as_ref().is_none_or(|table| table.rows.rows() == 0);
        }
        let mounting = Mounting { job, idle: job.graph.idle_strata(is_empty), results: HashMap::new() };
        self.schedule((&job.program, &job.graph), symbols, Some(mounting), |scheduler| {
            for (&(flow, (_, role)), table) in job.mounts.iter().zip(tables) {
                let empty = || Table::empty(job.graph.flows[flow].columns.len());
                scheduler.flows.mount(flow, &table.clone().unwrap_or_else(empty), role != Role::Growing)?;
            }
            work(scheduler)
        })
    }
}

impl Scheduler<'_> {
    /// Leaves the members of a stratum as they are if nothing depends on it, and says whether that is so.
    pub(super) fn skips(&mut self, stratum: usize) -> Result<bool> {
        let is_idle = self.mounting.as_ref().is_some_and(|mounting| mounting.idle[stratum]);
        for &member in self.graph.strata[stratum].members.iter().filter(|_| is_idle) {
            if self.flows.states[member].operators.is_empty() {
                self.flows.open(member);
                self.flows.complete(member, None)?;
            }
        }
        Ok(is_idle)
    }

    /// Takes the rows of an output if it is a result, and says whether it is.
    pub(super) fn freezes(&mut self, flow: FlowId) -> Result<bool> {
        let Some(Mounting { job, results, .. }) = &mut self.mounting else { return Ok(false) };
        let Some(&(_, slot)) = job.results.iter().find(|(result, _)| *result == flow) else { return Ok(false) };
        let at = self.flows.ensure(&Read::sorted(flow, (0..self.graph.flows[flow].columns.len()).collect()))?;
        let backing: &dyn Any = self.flows.states[flow].operators[at].backing.as_ref();
        let tree = backing.downcast_ref::<Tree>().expect("only a tree is sorted, since a database forces no backing");
        results.insert(slot, tree.frozen());
        Ok(true)
    }
}
