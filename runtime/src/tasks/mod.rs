//! Runs tasks: the rules of a round, each as its queries in turn.

mod failures;
mod speculation;
mod together;

use draupnir_cursors as cursors;
use draupnir_ir::report::{Error, ErrorKind};
use draupnir_ir::{Diagnostic, Span};
use draupnir_planner::{FlowId, GroupAction, PlanShape, Task};
use smallvec::SmallVec;

use self::failures::{CheckedQuery, least_row};
use self::speculation::Speculation;
use crate::flows::{FlowState, Flows};
use crate::groups::run_groups;
use crate::plans::{BATCH_SHARE, QueryPlanner};

/// Runs the tasks of one epoch over its flows.
pub(crate) struct Executor<'a> {
    pub flows: Flows<'a>,
    pub planner: QueryPlanner,
    pub speculation: Speculation,
    /// The rule that ran last.
    pub running: Option<Span>,
    /// The next value of `autoinc`.
    counter: u64,
}

/// A task with the plans of its queries.
pub(crate) struct PreparedTask<'g> {
    /// The task as the graph has it, even if its fallback is what runs.
    pub task: &'g Task,
    prelude: Vec<CheckedQuery<'g>>,
    main: CheckedQuery<'g>,
}

impl PreparedTask<'_> {
    /// The flow that it adds to.
    pub fn target(&self) -> FlowId {
        self.main.prepared.query.target
    }

    /// The flow and the place of the data operator on disk that it has swept, if that is all it has done.
    pub fn swept(&self) -> Option<(FlowId, usize)> {
        let [only] = &self.main.prepared.plan.stages[..] else { return None };
        only.swept.filter(|_| self.is_repeatable())
    }

    /// Whether its main query is all that it has to run, and running that twice does no harm.
    fn is_repeatable(&self) -> bool {
        self.prelude.is_empty()
            && !self.task.never_stops
            && !self.main.prepared.query.is_exact()
            && !self.main.has_failed()
    }
}

impl<'a> Executor<'a> {
    pub fn new(flows: Flows<'a>, planner: QueryPlanner) -> Self {
        Self { flows, planner, speculation: Speculation::default(), running: None, counter: 0 }
    }

    /// A task that has no plan yet, or its fallback if that must run in its place.
    pub fn prepare<'g>(&self, task: &'g Task, expected_runs: u64) -> PreparedTask<'g> {
        let variant = self.speculation.variant(task);
        let query = |place| CheckedQuery::new(self.planner.prepare(variant, place, PlanShape::Any, expected_runs));
        PreparedTask {
            task,
            prelude: (0..variant.prelude.len()).map(query).collect(),
            main: query(variant.prelude.len()),
        }
    }

    /// Whether a task can derive a row. Most of those that maintain a view are for a change that has none.
    pub fn is_live(&self, task: &Task) -> bool {
        let is_empty = |(flow, _): (FlowId, _)| self.flows.states[flow].complete && self.flows.rows(flow) == 0;
        !self.planner.is_resident() || !self.speculation.variant(task).query.joined().any(is_empty)
    }

    /// Plans some tasks as far as they need it, as many together as fit, and runs them.
    pub fn run<'t, 'g: 't>(&mut self, tasks: impl IntoIterator<Item = &'t mut PreparedTask<'g>>) -> Result<(), Error> {
        let room = self.flows.workspace.budget().limit() / BATCH_SHARE;
        let mut tasks = &mut tasks.into_iter().collect::<SmallVec<[_; 8]>>()[..];
        while !tasks.is_empty() {
            let fits = |left: &mut usize, task: &&mut PreparedTask| {
                left.checked_sub(task.main.prepared.plan_bytes).map(|rest| *left = rest)
            };
            let fitting = tasks.iter().scan(room, fits).count();
            let (batch, later) = tasks.split_at_mut(fitting.max(1));
            // The sizes that follow a prelude are not known before it has run.
            let plannable = batch.iter_mut().filter(|task| task.prelude.is_empty());
            self.planner.refresh(&self.flows, plannable.map(|task| &mut task.main.prepared))?;
            let done = together::run_small_tasks(self, batch)?;
            for (_, task) in batch.iter_mut().enumerate().filter(|(at, _)| done.binary_search(at).is_err()) {
                self.run_alone(task)?;
            }
            for task in batch.iter_mut().rev().take_while(|_| self.planner.memory.is_spent()) {
                task.prelude.iter_mut().chain([&mut task.main]).for_each(CheckedQuery::drop_plans);
            }
            tasks = later;
        }
        Ok(())
    }

    fn run_alone(&mut self, PreparedTask { task, prelude, main }: &mut PreparedTask) -> Result<(), Error> {
        self.running = Some(task.span);
        // A row that fails in the prelude may never reach the query that would have found it an error.
        let mut has_failed = false;
        for queries in prelude.chunk_by_mut(|one, other| one.prepared.query.target == other.prepared.query.target) {
            let flow = queries[0].prepared.query.target;
            self.flows.open(flow);
            queries.iter_mut().try_for_each(|query| query.run(self, task.span, &mut has_failed))?;
            self.flows.commit(flow)?;
            self.complete(flow)?;
            queries.iter_mut().take_while(|_| self.planner.memory.is_spent()).for_each(CheckedQuery::drop_plans);
        }
        if task.never_stops && least_row(&mut self.flows, &self.planner, &mut main.prepared, 1)?.is_some() {
            let name = &self.flows.graph.flows[main.prepared.query.target].name;
            let message =
                format!("this rule never stops adding to `{name}`: each row that it derives gives it another");
            let diagnostic = Diagnostic::error(task.span, message).with_hint("bound the counter with a comparison");
            return Err(Error::in_program(ErrorKind::Evaluation, &diagnostic, self.flows.execution.sources()));
        }
        main.run(self, task.span, &mut has_failed)?;
        prelude.iter().for_each(|query| self.discard(query.prepared.query.target));
        Ok(())
    }

    /// Says that a flow has had its last commit, checks its sums, and takes its groups in order if the graph says so.
    pub fn complete(&mut self, flow: FlowId) -> cursors::Result<()> {
        let graph = self.flows.graph;
        self.flows.complete(flow, graph.flows[flow].merge)?;
        if let Some(overflow) = self.flows.overflow(flow)?
            && !self.speculation.spoil()
        {
            self.flows.require_turn()?;
            return Err(self.flows.environment.functors.fail(Some(overflow.at(self.running.unwrap_or_default()))));
        }
        if let Some(groups) = graph.ordered_groups.get(&flow)
            && run_groups(&mut self.flows, flow, groups, &mut self.counter)?
        {
            self.speculation.spoil();
        }
        Ok(())
    }

    /// Frees a flow that lived for one task or reconciliation, with what was made of its groups.
    pub fn discard(&mut self, flow: FlowId) {
        let groups =
            self.flows.graph.ordered_groups.get(&flow).filter(|groups| !matches!(groups.action, GroupAction::Append));
        for flow in groups.map(|groups| groups.target).into_iter().chain([flow]) {
            self.flows.states[flow] = FlowState::default();
        }
    }
}
