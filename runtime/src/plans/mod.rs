//! A query with its plan. It is planned when it is first needed, and again when sizes shift.

mod cache;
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

use self::cache::QueryPlans;
use crate::flows::{FlowState, Flows};
use crate::profile::{Activity, RuleKey};
use crate::stages::{Compiled, Destination, PROBE_COST};

/// A plan stands until a size, or the number of its runs, has changed by this factor.
const SHIFT: u64 = 4;

/// A plan also stands only until all sizes together have grown by this factor. In a long body, small shifts multiply.
const JOINT_SHIFT: f64 = 64.0;

/// Added to sizes before they are compared, since the plan hardly matters below it.
const NEGLIGIBLE_ROWS: u64 = 256;

/// Work that is worth a plan of its own, since planning takes a fraction of it.
const WORTH_PLANNING: Duration = Duration::from_millis(1);

/// A plan that has taken this long is revised as soon as its runs have doubled, since an index may now pay.
const WORTH_REVISING: Duration = Duration::from_millis(50);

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
    /// The rows of each joined flow, and the expected runs, when it was planned.
    sizes: Vec<u64>,
    pub expected_runs: u64,
    runs: u64,
    /// The time that the plan has taken, in all and in its last run.
    spent: Duration,
    last: Duration,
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
            sizes: Vec::new(),
            expected_runs,
            runs: 0,
            spent: Duration::ZERO,
            last: Duration::ZERO,
        }
    }

    pub fn drop_plan(&mut self) {
        self.plan = CompiledPlan::default();
        self.replanned = None;
        self.memory = None;
    }

    /// Counts a run of the plan.
    pub fn note_run(&mut self, time: Duration) {
        self.runs += 1;
        self.last = time;
        self.spent += time;
    }

    /// Whether it can have rows, and has no plan for the present sizes.
    fn needs_plan(&self, flows: &Flows) -> bool {
        let sizes = || flows.sizes(&self.query).zip(&self.sizes);
        let shifted =
            |(now, then): (u64, &u64)| now.max(*then) + NEGLIGIBLE_ROWS > SHIFT * (now.min(*then) + NEGLIGIBLE_ROWS);
        let growth = || sizes().map(|(now, &then)| (now as f64 / then as f64).max(1.0)).product::<f64>();
        // Even if its time grows with all its inputs at once, a quick plan is not worth a new one.
        let is_quick = || self.last.as_secs_f64() * growth() < 0.25 * WORTH_PLANNING.as_secs_f64();
        flows.sizes(&self.query).all(|rows| rows > 0)
            && (self.plan.stages.is_empty()
                || self.runs > self.expected_runs * if self.spent > WORTH_REVISING { 2 } else { SHIFT }
                || ((sizes().any(shifted) || growth() > JOINT_SHIFT) && !is_quick()))
    }

    /// Runs the query, and says whether an operation failed.
    pub fn run(&mut self, flows: &mut Flows, planner: &QueryPlanner, destination: Destination) -> Result<bool> {
        if flows.sizes(&self.query).any(|rows| rows == 0) {
            return Ok(false);
        }
        planner.refresh(flows, [&mut *self].into_iter())?;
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
        self.note_run(start.elapsed());
        Ok(has_failed)
    }

    /// The query that stands in for the stages from `index` on, if those may take long: by their estimate, by their past,
    /// or by the size of their temporary.
    fn replanned_from(&mut self, flows: &Flows, index: usize) -> Option<&mut Self> {
        let rest = self.plan.rest.as_ref().filter(|rest| rest.after == index)?;
        let rows = flows.rows(self.plan.stages[index - 1].stage.target);
        let is_large = rest.cost.max(PROBE_COST * rows as f64) > WORTH_PLANNING.as_nanos() as f64
            || self.spent > 8 * WORTH_PLANNING;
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
