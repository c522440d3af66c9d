//! Runs queries, and plans each when it is first needed and again when sizes shift.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use draupnir_cursors::{self as cursors, Merge, Version};
use draupnir_ir::Span;
use draupnir_planner::{Flow, Plan, Query, Request, Rest, Shape, Task};
use parking_lot::Mutex;

use super::Scheduler;
use super::failures::{Inquiry, LeastRow};
use super::plans::{BATCH_SHARE, PlanMemory};
use super::stages::{Compiled, Diversion, PROBE_COST};
use super::statistics::FlowStatistics;
use crate::Error;
use crate::profile::{Job, RuleKey};

/// A plan stands until a size, or the number of its runs, has changed by this factor.
const SHIFT: u64 = 4;

/// Or until all sizes together have grown by this one. In a long body, small shifts multiply.
const JOINT_SHIFT: f64 = 64.0;

/// Added to sizes before they are compared, since the plan hardly matters below it.
const NEGLIGIBLE_ROWS: u64 = 256;

/// Work that is worth a plan of its own, since planning takes a fraction of it.
const WORTH_PLANNING: Duration = Duration::from_millis(1);

/// A plan that has taken this long is revised as soon as its runs have doubled, since an index may now pay.
const WORTH_REVISING: Duration = Duration::from_millis(50);

/// A query with its current plan.
pub(super) struct Prepared<'g> {
    /// It is borrowed if it is one of the graph's.
    pub query: Cow<'g, Query>,
    /// Whose time it takes.
    pub rule: RuleKey,
    /// What a plan of it takes, and what pays for that while it has one.
    pub plan_bytes: usize,
    pub memory: Option<PlanMemory>,
    pub shape: Shape,
    /// The temporaries of the plans that it is the rest of, and its own.
    pub outer: Vec<Flow>,
    pub temporaries: Vec<Flow>,
    /// None before it is first planned.
    pub stages: Vec<Compiled>,
    /// A guess at the nanoseconds of a run.
    pub cost: f64,
    rest: Option<Rest>,
    /// Stands in for the stages of the rest, once they have proved large.
    replanned: Option<Box<Prepared<'g>>>,
    /// The rows of each joined flow, and the expected runs, when it was planned.
    sizes: Vec<u64>,
    pub expected_runs: u64,
    runs: u64,
    /// The time that the plan has taken, in all and in its last run.
    spent: Duration,
    last: Duration,
    /// Made when an operation first fails.
    pub inquiry: Option<Inquiry<'g>>,
}

impl<'g> Prepared<'g> {
    pub fn new(query: Cow<'g, Query>, rule: RuleKey, shape: Shape, expected_runs: u64) -> Self {
        let (outer, temporaries, stages, cost, rest, replanned, sizes, runs, spent, last, inquiry) = Default::default();
        Self {
            plan_bytes: query.plan_bytes(),
            memory: None,
            query,
            rule,
            shape,
            outer,
            temporaries,
            stages,
            cost,
            rest,
            replanned,
            sizes,
            expected_runs,
            runs,
            spent,
            last,
            inquiry,
        }
    }

    /// The main query of a task.
    pub fn of_task(task: &'g Task, shape: Shape, expected_runs: u64) -> Self {
        Self::new(Cow::Borrowed(&task.query), (task.span, task.query.target), shape, expected_runs)
    }

    fn drop_plan(&mut self) {
        (self.stages, self.temporaries, self.rest, self.replanned, self.memory) = Default::default();
        self.inquiry = self.inquiry.as_ref().map(|_| Inquiry::default());
    }

    /// Counts a run of the plan.
    pub fn note_run(&mut self, time: Duration) {
        (self.runs, self.last, self.spent) = (self.runs + 1, time, self.spent + time);
    }
}

/// A task with the plans of its queries.
pub(super) struct PreparedTask<'g> {
    pub span: Span,
    never_stops: bool,
    pub observes: bool,
    prelude: Vec<Prepared<'g>>,
    pub main: Prepared<'g>,
}

impl<'g> PreparedTask<'g> {
    /// `variant` is the task itself or its fallback.
    pub fn new(task: &Task, variant: &'g Task, expected_runs: u64) -> Self {
        let main = Prepared::of_task(variant, Shape::Any, expected_runs);
        let prepare = |query| Prepared::new(Cow::Borrowed(query), main.rule, Shape::Any, expected_runs);
        let prelude = variant.prelude.iter().map(prepare).collect();
        Self { span: task.span, never_stops: task.never_stops, observes: task.observes, prelude, main }
    }

    /// The task's query, if the sizes of all that it reads are known before the task runs.
    pub fn plannable(&mut self) -> Option<&mut Prepared<'g>> {
        self.prelude.is_empty().then_some(&mut self.main)
    }

    pub fn drop_plans(&mut self) {
        self.prelude.iter_mut().chain([&mut self.main]).for_each(Prepared::drop_plan);
    }

    /// The task's stage, if that is all it has to run, and running it twice does no harm.
    pub fn only_stage(&self) -> Option<&Compiled> {
        let [only] = &self.main.stages[..] else { return None };
        (self.prelude.is_empty() && !self.never_stops && !only.stage.exact).then_some(only)
    }
}

impl Scheduler<'_> {
    pub(super) fn prepare<'g>(&self, task: &'g Task, expected_runs: u64) -> PreparedTask<'g> {
        PreparedTask::new(task, self.speculation.variant(task), expected_runs)
    }

    pub(super) fn sizes(&self, query: &Query) -> impl Iterator<Item = u64> {
        query.joined().map(|(flow, version)| self.flows.states[flow].rows(version))
    }

    fn is_stale(&self, prepared: &Prepared) -> bool {
        let shifted =
            |(now, then): (u64, &u64)| now.max(*then) + NEGLIGIBLE_ROWS > SHIFT * (now.min(*then) + NEGLIGIBLE_ROWS);
        let sizes = || self.sizes(&prepared.query).zip(&prepared.sizes);
        let growth = |(now, &then): (u64, &u64)| (now as f64 / then as f64).max(1.0);
        // Even if its time grows with all its inputs at once, a quick plan is not worth a new one.
        let growth = || sizes().map(growth).product::<f64>();
        let is_quick = || prepared.last.as_secs_f64() * growth() < 0.25 * WORTH_PLANNING.as_secs_f64();
        prepared.stages.is_empty()
            || prepared.runs > prepared.expected_runs * if prepared.spent > WORTH_REVISING { 2 } else { SHIFT }
            || ((sizes().any(shifted) || growth() > JOINT_SHIFT) && !is_quick())
    }

    /// Plans together those of some queries that can have rows and have no plan for the present sizes.
    pub(super) fn refresh<'p, 'g: 'p>(
        &self,
        queries: impl Iterator<Item = &'p mut Prepared<'g>>,
    ) -> cursors::Result<()> {
        let wanted =
            |prepared: &&mut Prepared| self.sizes(&prepared.query).all(|rows| rows > 0) && self.is_stale(prepared);
        self.plan(queries.filter(wanted).collect())
    }

    pub(super) fn plan(&self, queries: Vec<&mut Prepared>) -> cursors::Result<()> {
        let mut stale = Vec::new();
        for prepared in queries {
            prepared.expected_runs = prepared.expected_runs.max(prepared.runs);
            if prepared.memory.is_none() {
                prepared.memory = Some(self.reserve_plan(prepared.plan_bytes)?);
            }
            match self.recall_plan(prepared) {
                Some(plan) => self.adopt(prepared, plan, self.recorder().note(|record| record.rule(prepared.rule)))?,
                None => stale.push(prepared),
            }
        }
        if stale.is_empty() {
            return Ok(());
        }
        let requests =
            stale.iter().map(|it| Request { query: &it.query, runs: it.expected_runs as f64, shape: it.shape });
        let (requests, planned): (Vec<Request>, _) = (requests.collect(), Mutex::new(Vec::new()));
        let recorder = self.recorder();
        let rules: Vec<usize> = recorder.note(|record| stale.iter().map(|it| record.rule(it.rule)).collect());
        // With no monitor there are no rules to tell apart.
        let rule = |index: usize| rules.get(index).copied().unwrap_or_default();
        recorder.switch(Job::Plan(rule(0)));
        let search = |indexes: &mut dyn Iterator<Item = usize>| {
            let statistics = FlowStatistics::new(&self.flows);
            for index in indexes {
                self.workspace.budget().check_interrupt()?;
                let _search = self.workspace.budget().reserve(requests[index].query.search_bytes())?;
                let plan = || cursors::Result::Ok(draupnir_planner::plan(self.graph, &statistics, &requests[index]));
                let plan = recorder.during(Job::Plan(rule(index)), plan)?;
                planned.lock().push((index, plan));
            }
            statistics.failure.into_inner().map_or(Ok(()), Err)
        };
        let room = self.workspace.budget().limit() / BATCH_SHARE / self.workspace.workers();
        match requests.iter().all(|request| request.query.search_bytes() <= room) {
            true => self.workspace.share(requests.len(), search)?,
            false => search(&mut (0..requests.len()))?,
        }
        // A plan that was given up has no stages.
        self.workspace.budget().check_interrupt()?;
        let (mut planned, statistics) = (planned.into_inner(), FlowStatistics::new(&self.flows));
        planned.sort_by_key(|&(index, _)| index);
        let mut plans: Vec<Plan> = planned.into_iter().map(|(_, plan)| plan).collect();
        draupnir_planner::merge_flows(self.graph, &statistics, &mut plans);
        for (index, (prepared, plan)) in stale.into_iter().zip(plans).enumerate() {
            self.workspace.budget().check_interrupt()?;
            self.remember_plan(prepared, &plan);
            self.adopt(prepared, plan, rule(index))?;
        }
        Ok(())
    }

    fn adopt(&self, prepared: &mut Prepared, plan: Plan, rule: usize) -> cursors::Result<()> {
        self.recorder().switch(Job::Plan(rule));
        prepared.stages = plan.stages.into_iter().map(|stage| self.compile(stage)).collect::<cursors::Result<_>>()?;
        (prepared.temporaries, prepared.sizes) = (plan.temporaries, self.sizes(&prepared.query).collect());
        prepared.cost = plan.cost;
        (prepared.rest, prepared.replanned, prepared.spent) = (plan.rest, None, Duration::ZERO);
        self.note_plan(prepared, rule);
        Ok(())
    }

    pub(super) fn run_task(&mut self, task: &mut PreparedTask) -> Result<(), Error> {
        self.running = Some(task.span);
        // A row that fails in the prelude may never reach the query that would have found it an error.
        let mut has_failed = false;
        for queries in task.prelude.chunk_by_mut(|one, other| one.query.target == other.query.target) {
            let flow = queries[0].query.target;
            self.flows.open(flow);
            queries.iter_mut().try_for_each(|prepared| self.run_checked(prepared, task.span, &mut has_failed))?;
            self.flows.commit(flow)?;
            self.complete(flow)?;
            queries.iter_mut().take_while(|_| self.has_too_many_plans()).for_each(Prepared::drop_plan);
        }
        if task.never_stops {
            let least = Mutex::new(None);
            self.run_query(&mut task.main, Some(&|| Box::new(LeastRow(&least))))?;
            least.into_inner().map_or(Ok(()), |_| Err(self.endless(task)))?;
        }
        self.run_checked(&mut task.main, task.span, &mut has_failed)?;
        task.prelude.iter().for_each(|prepared| self.discard(prepared.query.target));
        Ok(())
    }

    /// Runs a query, and says whether an operation failed.
    pub(super) fn run_query(&mut self, prepared: &mut Prepared, diversion: Option<Diversion>) -> cursors::Result<bool> {
        if self.sizes(&prepared.query).any(|rows| rows == 0) {
            return Ok(false);
        }
        self.refresh([&mut *prepared].into_iter())?;
        let (first, last, start) = (self.flows.states.len(), prepared.stages.len() - 1, Instant::now());
        self.recorder().switch(Job::Join(prepared.stages[0].tag));
        for flow in &prepared.temporaries {
            self.flows.states.push(self.flows.empty(flow));
        }
        let mut suspect = false;
        for index in 0..=last {
            if let Some(rest) = prepared.rest.as_ref().filter(|rest| rest.after == index)
                && (prepared.replanned.is_some() || self.is_large(rest, prepared))
            {
                let fresh = || {
                    let fresh = Prepared::new(
                        Cow::Owned(rest.query.clone()),
                        prepared.rule,
                        rest.shape,
                        prepared.expected_runs,
                    );
                    Box::new(Prepared { outer: [&prepared.outer[..], &prepared.temporaries].concat(), ..fresh })
                };
                suspect |= self.run_query(prepared.replanned.get_or_insert_with(fresh), diversion)?;
                break;
            }
            if index > 0 {
                self.recorder().switch(Job::Join(prepared.stages[index].tag));
            }
            suspect |= self.run_stage(&mut prepared.stages[index], diversion.filter(|_| index == last), 0)?;
            if index < last {
                let (done, later) = (&prepared.stages[index].stage, &prepared.stages[index + 1..]);
                for read in done.reads().filter(|read| read.flow() >= first) {
                    if !later.iter().flat_map(|later| later.stage.reads()).any(|other| other.flow() == read.flow()) {
                        self.flows.states[read.flow()] = Default::default();
                    }
                }
                self.flows.commit(done.target)?;
                self.flows.complete(done.target, Some(Merge::Distinct))?;
            }
        }
        self.flows.states.truncate(first);
        prepared.note_run(start.elapsed());
        Ok(suspect)
    }

    /// Whether the rest of a plan may take long: by its estimate, by its past, or by the size of its temporary.
    fn is_large(&self, rest: &Rest, prepared: &Prepared) -> bool {
        let rows = self.flows.states[prepared.stages[rest.after - 1].stage.target].rows(Version::All);
        rest.cost.max(PROBE_COST * rows as f64) > WORTH_PLANNING.as_nanos() as f64
            || prepared.spent > 8 * WORTH_PLANNING
    }
}
