//! A query with its plan. It is planned when it is first needed, and again when that is likely to pay.

mod cache;
mod history;
mod memory;
mod planner;

pub(crate) use self::cache::PlanCache;
pub(crate) use self::memory::{Allowance, Charge};
pub(crate) use self::planner::{BATCH_SHARE, QueryPlanner};

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use draupnir_cursors::{Merge, Result};
use draupnir_planner::{Flow, PlanShape, PlanSuffix, Query};
use smallvec::SmallVec;

use self::cache::QueryPlans;
use self::history::History;
use crate::flows::{FlowState, Flows};
use crate::profile::{Activity, RuleKey};
use crate::stages::{Compiled, Destination, PROBE_COST};

/// Work that is worth a plan of its own, since planning takes a fraction of it.
const WORTH_PLANNING: Duration = Duration::from_millis(1);

/// A plan whose stages have been compiled.
#[derive(Clone, Default)]
pub(crate) struct CompiledPlan {
    /// The stages in order. There are none before the query is first planned.
    pub stages: Vec<Compiled>,
    temporaries: Vec<Flow>,
    /// A guess at the nanoseconds of a run.
    pub cost: f64,
    rest: Option<PlanSuffix>,
    /// The plans that the rest has had, if this plan is itself in a cache.
    plans_of_rest: Option<Arc<QueryPlans>>,
}

/// A query with its current plan.
pub(crate) struct Prepared<'g> {
    /// It is borrowed if it is one of the graph's.
    pub query: Cow<'g, Query>,
    /// Whose time it takes.
    pub rule: RuleKey,
    shape: PlanShape,
    pub plan: CompiledPlan,
    /// What a plan of it takes, and what pays for that while it has one.
    pub plan_bytes: usize,
    pub memory: Option<Charge>,
    /// The plans that it had in earlier epochs, if its graph is resident.
    cache: Option<Arc<QueryPlans>>,
    /// The temporaries of the plans that it is the rest of.
    outer: Vec<Flow>,
    /// Stands in for the stages of the rest, once they have proved large.
    replanned: Option<Box<Prepared<'g>>>,
    pub expected_runs: u64,
    pub history: History,
}

impl<'g> Prepared<'g> {
    pub fn new(query: Cow<'g, Query>, rule: RuleKey, shape: PlanShape, expected_runs: u64) -> Self {
        Self {
            plan_bytes: query.plan_bytes(),
            query,
            rule,
            shape,
            plan: CompiledPlan::default(),
            memory: None,
            cache: None,
            outer: Vec::new(),
            replanned: None,
            expected_runs,
            history: History::default(),
        }
    }

    pub fn drop_plan(&mut self) {
        self.plan = CompiledPlan::default();
        self.replanned = None;
        self.memory = None;
    }

    /// The stages that its next run is likely to come to: the first, and those that had rows in its last.
    pub fn likely_stages(&self) -> SmallVec<[&Compiled; 4]> {
        let own = self.plan.rest.as_ref().filter(|_| self.replanned.is_some()).map_or(usize::MAX, |rest| rest.after);
        let mut stages: SmallVec<[&Compiled; 4]> = self.plan.stages.iter().take(own).collect();
        stages.extend(self.replanned.iter().flat_map(|rest| rest.likely_stages()));
        stages.truncate(1 + stages.iter().skip(1).take_while(|stage| stage.last_scanned > 0).count());
        stages
    }

    /// A guess at the nanoseconds of its next run, if it has a plan.
    pub fn likely_work(&self, flows: &Flows) -> Option<f64> {
        let stages = self.likely_stages();
        let (first, later) = stages.split_first()?;
        let work = first.scanned_rows(flows) as f64 * first.row_cost();
        let is_untried = self.plan.stages.len() > 1 && first.last_scanned == 0;
        Some(if is_untried {
            work.max(self.plan.cost)
        } else {
            work + later.iter().map(|it| it.last_work()).sum::<f64>()
        })
    }

    /// Whether the last run of its plan ended early.
    fn has_given_up(&self) -> bool {
        self.plan.stages.iter().any(|stage| stage.has_given_up)
    }

    /// Whether it can have rows, and has no plan for the present sizes.
    fn needs_plan(&self, flows: &Flows) -> bool {
        flows.sizes(&self.query).all(|rows| rows > 0)
            && (self.plan.stages.is_empty()
                || self.has_given_up()
                || self.history.is_due(flows.sizes(&self.query))
                || flows.rounds_over_disk(&self.query) >= 2 * self.expected_runs.max(1))
    }

    /// A destination at which its plan may be given up, unless the rows go to no flow and so are not coalesced, or
    /// the query has no join to put in another order.
    fn revocable<'d>(&self, destination: Destination<'d>) -> Destination<'d> {
        let is_revocable = destination.diversion.is_none() && self.query.has_join();
        let may_restart = destination.diversion.is_none();
        Destination { given_up: is_revocable.then_some(self.history.given_up), may_restart, ..destination }
    }

    /// Runs the query, and says whether an operation failed.
    pub fn run(&mut self, flows: &mut Flows, planner: &QueryPlanner, destination: Destination) -> Result<bool> {
        if flows.sizes(&self.query).any(|rows| rows == 0) {
            return Ok(false);
        }
        let mut has_failed = false;
        loop {
            if self.needs_plan(flows) {
                planner.plan(flows, vec![self])?;
            }
            has_failed |= self.run_plan(flows, planner, self.revocable(destination))?;
            if !self.has_given_up() {
                return Ok(has_failed);
            }
        }
    }

    fn run_plan(&mut self, flows: &mut Flows, planner: &QueryPlanner, destination: Destination) -> Result<bool> {
        let first_temporary = flows.states.len();
        let start = Instant::now();
        flows.recorder.switch(Activity::Join(self.plan.stages[0].tag));
        for flow in &self.plan.temporaries {
            flows.states.push(flows.empty(flow));
        }
        let mut has_failed = false;
        for index in 0..self.plan.stages.len() {
            if let Some(rest) = self.replanned_from(flows, index) {
                has_failed |= rest.run(flows, planner, destination)?;
                break;
            }
            let (done, later) = self.plan.stages.split_at_mut(index + 1);
            let compiled = &mut done[index];
            if index > 0 {
                flows.recorder.switch(Activity::Join(compiled.tag));
            }
            has_failed |= compiled.run(flows, if later.is_empty() { destination } else { destination.inner() }, 0)?;
            if compiled.has_given_up {
                break;
            }
            if !later.is_empty() {
                for read in compiled.stage.reads().filter(|read| read.flow() >= first_temporary) {
                    if !later.iter().flat_map(|later| later.stage.reads()).any(|other| other.flow() == read.flow()) {
                        flows.states[read.flow()] = FlowState::default();
                    }
                }
                flows.commit(compiled.stage.target)?;
                flows.complete(compiled.stage.target, Some(Merge::Distinct))?;
            }
        }
        flows.states.truncate(first_temporary);
        self.history.note_run(flows.sizes(&self.query), start.elapsed());
        Ok(has_failed)
    }

    /// The query that stands in for the stages from `index` on, if those may take long: by their estimate, by their past,
    /// or by the size of their temporary.
    fn replanned_from(&mut self, flows: &Flows, index: usize) -> Option<&mut Self> {
        let rest = self.plan.rest.as_ref().filter(|rest| rest.after == index)?;
        let rows = flows.rows(self.plan.stages[index - 1].stage.target);
        let next = &self.plan.stages[index];
        let cost = (PROBE_COST * rows as f64).max(next.row_cost() * next.scanned_rows(flows) as f64);
        let is_large =
            rest.cost.max(cost) > WORTH_PLANNING.as_nanos() as f64 || self.history.spent > 8 * WORTH_PLANNING;
        if is_large && self.replanned.is_none() {
            self.replanned = Some(Box::new(Self {
                outer: [&self.outer[..], &self.plan.temporaries].concat(),
                cache: self.plan.plans_of_rest.clone(),
                ..Self::new(Cow::Owned(rest.query.clone()), self.rule, rest.shape, self.expected_runs)
            }));
        }
        self.replanned.as_deref_mut()
    }
}
