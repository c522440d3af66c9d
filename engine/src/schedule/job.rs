//! Runs one of the small programs of a database: its mounted flows start with the rows of tables, and its results are
//! frozen as they stand.

use std::any::Any;
use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Write;
use std::sync::MutexGuard;

use draupnir_cursors::{Result, Version};
use draupnir_ir::Sources;
use draupnir_planner::stored::{Job, PlanKey, Role, Slot};
use draupnir_planner::{FlowId, Plan, Read, Stratum, Task};
use draupnir_storage::{Frozen, Tree, Workspace};

use super::Scheduler;
use super::queries::Prepared;
use crate::dictionary::Dictionary;
use crate::functions::Closures;
use crate::io::Staged;
use crate::kept::Kept;
use crate::profile::Recorder;
use crate::table::Table;
use crate::threads::Caller;
use crate::{Error, Options, Report};

/// Sizes that differ by less than this many bits may share a plan.
const SIZE_STEP: u32 = 3;

/// The plans that a job keeps, for each of its rules.
const PLANS_PER_RULE: usize = 8;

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
    /// For each result whose loaded rows must not merge with others, the error to raise if they do.
    pub refusals: HashMap<Slot, Error>,
    pub kept: Vec<Kept>,
    /// The output files, which are yet to take their places.
    pub staged: Vec<Staged>,
    pub report: Report,
}

pub(super) struct Mounting<'a> {
    job: &'a Job,
    /// For each flow, whether a result depends on it.
    is_needed: Vec<bool>,
    results: HashMap<Slot, Frozen>,
    refusals: HashMap<Slot, Error>,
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
        let mut is_empty = vec![false; job.graph.flows.len()];
        for (&(flow, (_, role)), table) in job.tables.iter().zip(tables) {
            is_empty[flow] = role != Role::Growing && table.as_ref().is_none_or(|table| table.rows.rows() == 0);
        }
        self.mounted(job, tables, job.graph.needed_flows(is_empty), symbols, |scheduler| {
            let (report, kept, staged) = scheduler.run(stdout)?;
            let (results, refusals) = scheduler.mounting.take().map(|it| (it.results, it.refusals)).unwrap_or_default();
            Ok(Outcome { results, refusals, kept, staged, report })
        })
    }

    pub(super) fn mounted<T>(
        &self,
        job: &Job,
        tables: &[Option<Table>],
        is_needed: Vec<bool>,
        symbols: Dictionary,
        work: impl FnOnce(&mut Scheduler) -> std::result::Result<T, Error>,
    ) -> std::result::Result<T, Error> {
        let mounting =
            Mounting { job, is_needed: is_needed.clone(), results: HashMap::new(), refusals: HashMap::new() };
        self.schedule((&job.program, &job.graph), symbols, Some(mounting), |scheduler| {
            for (&(flow, (_, role)), table) in job.tables.iter().zip(tables).filter(|(mount, _)| is_needed[mount.0]) {
                let empty = || Table::empty(job.graph.flows[flow].columns.len());
                scheduler.flows.mount(flow, &table.clone().unwrap_or_else(empty), role != Role::Growing)?;
            }
            work(scheduler)
        })
    }
}

impl Scheduler<'_> {
    /// Leaves the members of a stratum with no rows if nothing depends on it, and says whether that is so.
    pub(super) fn skips(&mut self, stratum: &Stratum) -> bool {
        let is_idle = self.mounting.as_ref().is_some_and(|mounting| !mounting.is_needed[stratum.members[0]]);
        stratum.members.iter().filter(|_| is_idle).for_each(|&member| self.flows.states[member].complete = true);
        is_idle
    }

    /// Most tasks of a job are for a change that has no rows.
    pub(super) fn is_live(&self, task: &Task) -> bool {
        let is_empty = |(flow, _): (FlowId, _)| {
            self.flows.states[flow].complete && self.flows.states[flow].rows(Version::All) == 0
        };
        self.mounting.is_none() || !self.speculation.variant(task).query.joined().any(is_empty)
    }

    /// What the plan of one of the job's own queries is kept under: the magnitudes of what it reads.
    fn plan_key(&self, prepared: &Prepared) -> Option<(MutexGuard<'_, HashMap<PlanKey, Plan>>, PlanKey)> {
        let is_outermost = self.flows.states.len() == self.graph.flows.len();
        let job = self.mounting.as_ref().filter(|_| is_outermost)?.job;
        let Cow::Borrowed(query) = prepared.query else { return None };
        let address = std::ptr::from_ref(query).addr();
        let sizes = self.sizes(&prepared.query).chain([prepared.expected_runs]).map(|it| it.max(1).ilog2() / SIZE_STEP);
        Some((job.plans.lock().ok()?, (address, sizes.chain([prepared.shape as u32]).collect())))
    }

    pub(super) fn recall_plan(&self, prepared: &Prepared) -> Option<Plan> {
        self.plan_key(prepared).and_then(|(plans, key)| plans.get(&key).cloned())
    }

    pub(super) fn remember_plan(&self, prepared: &Prepared, plan: &Plan) {
        if let Some((mut plans, key)) = self.plan_key(prepared) {
            if plans.len() >= PLANS_PER_RULE * self.program.rules.len() {
                plans.clear();
            }
            plans.insert(key, plan.clone());
        }
    }

    /// Keeps the error for a loaded flow whose rows must not merge with others.
    pub(super) fn note_refusal(&mut self, flow: FlowId, refusal: Option<Error>) {
        if let Some(Mounting { job, refusals, .. }) = &mut self.mounting {
            refusals.extend(job.results.iter().find(|(result, _)| *result == flow).map(|&(_, slot)| slot).zip(refusal));
        }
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
