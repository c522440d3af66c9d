//! Runs the rounds of a [`Schedule`], with all its pipelines and sinks open.

use std::collections::HashMap;
use std::ops::Range;

use draupnir_compute::{Patience, Pipeline};
use draupnir_cursors::{BATCH, Batch, Error, Result};
use draupnir_planner::FlowId;
use draupnir_storage::{DeltaTable, Quota};

use super::schedule::{Action, Schedule};
use super::tables::{Tables, Target};
use crate::fixpoint::pipelines::meter_of;
use crate::flows::Flows;
use crate::plans::Prepared;
use crate::stages::Placed;

/// The rows that the tables may take or walk past for each run of a query, and for each row that drives it. That takes
/// about as long as an ordinary round spends on them, which has indexes for ranges and revises its plans.
const WORK_PER_RUN: usize = 256;
const WORK_PER_ROW: usize = 32;

/// A run whose steps make more rows than this is worth sharing out, or a better plan.
const MOST_STEP_ROWS: u64 = 32 * BATCH as u64;

/// A query that can have rows.
struct OpenQuery<'t> {
    pipeline: Pipeline<'t>,
    /// The table whose delta it scans, and the place of its target.
    driver: usize,
    target: usize,
}

pub(super) struct OpenRound<'t> {
    schedule: &'t Schedule,
    tables: &'t [DeltaTable<'t>],
    quota: &'t Quota,
    queries: Vec<Option<OpenQuery<'t>>>,
    targets: Vec<Target<'t>>,
    /// The members that have a delta, without the followers. During a round it also has those that may get one.
    due: Vec<usize>,
    is_due: Vec<bool>,
    /// The members that the round at hand has committed, each with the delta that it had.
    committed: Vec<(usize, Range<usize>)>,
}

impl<'t> OpenRound<'t> {
    /// `stages` are those of the `queries` that have a plan. For `indexes`, see [`Tables::target`].
    pub fn new(
        flows: &'t Flows,
        schedule: &'t Schedule,
        tables: &'t Tables<'t>,
        quota: &'t Quota,
        (queries, stages): (&[Prepared], &'t [Placed]),
        indexes: &[(FlowId, usize)],
    ) -> Result<Self> {
        let mut targets = Vec::new();
        let mut places = HashMap::new();
        let mut open = |at: usize| {
            let compiled = stages[at].compiled;
            let reads: Vec<_> = compiled.stage.reads().collect();
            // The first read is the scan.
            let opener =
                Box::new(move |step: usize| tables.cursor(reads[step + 1], stages[at].source(flows, step + 1).0));
            let pipeline = Pipeline::new(&compiled.operator, &flows.environment, opener, meter_of(flows, stages, at))?;
            let driver = compiled.stage.scan.as_ref().and_then(|scan| schedule.place(scan.flow()));
            let target = *places.entry(compiled.stage.target).or_insert(targets.len());
            if target == targets.len() {
                targets.push(tables.target(compiled.stage.target, indexes)?);
            }
            Ok(OpenQuery { pipeline, driver: driver.expect("a stage that scans a table"), target })
        };
        let mut planned = 0..stages.len();
        let queries = queries.iter().map(|query| query.plan.stages.first().and_then(|_| planned.next()));
        let queries = queries.map(|stage| stage.map(&mut open).transpose()).collect::<Result<_>>()?;
        let members = 0..schedule.tasks.len();
        let is_due: Vec<bool> = members.clone().map(|at| !schedule.is_follower(at)).collect();
        let due = members.filter(|&member| is_due[member]).collect();
        Ok(Self { schedule, tables: tables.tables, quota, queries, targets, due, is_due, committed: Vec::new() })
    }

    /// Finds the members that have a delta, and counts the rows of those.
    pub fn width(&mut self) -> usize {
        let mut width = 0;
        self.due.retain(|&member| {
            let rows = self.tables[member].delta().len();
            width += rows;
            self.is_due[member] = rows > 0;
            rows > 0
        });
        width
    }

    /// Runs a round, and says whether it could. If not, the tables are as they were, and no further round can run.
    pub fn run(&mut self, batch: &mut Batch) -> Result<bool> {
        self.committed.clear();
        match self.try_run(batch) {
            Err(Error::Stopped) => {
                self.committed.drain(..).for_each(|(member, delta)| self.tables[member].roll_back(delta));
                Ok(false)
            }
            outcome => outcome.map(|()| true),
        }
    }

    fn try_run(&mut self, batch: &mut Batch) -> Result<()> {
        let Self { schedule, tables, .. } = *self;
        for at in 0..self.due.len() {
            self.perform(&schedule.tasks[self.due[at]], batch)?;
        }
        for (candidates, actions) in &schedule.reconciliations {
            tables[*candidates].commit()?;
            if !tables[*candidates].delta().is_empty() {
                self.perform(actions, batch)?;
                tables[*candidates].clear();
            }
        }
        for at in 0..self.due.len() {
            self.commit(self.due[at])?;
        }
        let due = self.due.len();
        for (member, actions) in &schedule.followers {
            self.perform(actions, batch)?;
            self.commit(*member)?;
        }
        self.due.drain(due..).for_each(|follower| self.is_due[follower] = false);
        Ok(())
    }

    #[inline]
    fn commit(&mut self, member: usize) -> Result<()> {
        self.committed.push((member, self.tables[member].delta()));
        self.tables[member].commit()
    }

    fn perform(&mut self, actions: &[Action], batch: &mut Batch) -> Result<()> {
        actions.iter().try_for_each(|&action| match action {
            Action::Clear(table) => {
                self.tables[table].clear();
                Ok(())
            }
            Action::Run(query) => self.run_query(query, batch),
            Action::Commit(table) => self.tables[table].commit(),
        })
    }

    #[inline]
    fn run_query(&mut self, query: usize, batch: &mut Batch) -> Result<()> {
        let Some(OpenQuery { pipeline, driver, target }) = &mut self.queries[query] else { return Ok(()) };
        let mut rows = self.tables[*driver].delta();
        let Target { sink, members } = &mut self.targets[*target];
        while !rows.is_empty() {
            let end = rows.end.min(rows.start + BATCH);
            self.tables[*driver].read(std::mem::replace(&mut rows.start, end)..end, batch);
            self.quota.earn(WORK_PER_RUN + WORK_PER_ROW * batch.len);
            pipeline.set_patience(Patience { rows: MOST_STEP_ROWS, ..Patience::ENDLESS });
            pipeline.feed(&batch.columns, batch.len, sink.as_mut())?;
            // Only an ordinary round can tell whether a failed operation is an error.
            if pipeline.is_suspect() {
                return Err(Error::Stopped);
            }
            for &member in members.iter() {
                if !std::mem::replace(&mut self.is_due[member], true) {
                    self.due.push(member);
                }
            }
        }
        Ok(())
    }
}
