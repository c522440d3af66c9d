//! What one round of a recursion does, as lists of actions on tables.

use std::borrow::Cow;
use std::collections::HashMap;

use draupnir_planner::{FlowId, Graph, PlanShape, Stratum, Task};

use crate::fixpoint::SLICED_RUNS;
use crate::plans::Prepared;
use crate::tasks::Executor;

/// One thing that a round does. Tables and queries are named by their places in the [`Schedule`].
#[derive(Clone, Copy)]
pub(super) enum Action {
    Clear(usize),
    /// Runs a query on the delta of the table that drives it.
    Run(usize),
    Commit(usize),
}

/// The flows that change in a round, each of which gets a table, and the work of the round.
#[derive(Default)]
pub(super) struct Schedule {
    /// The members of the stratum in their order, and then the flows that live for less than a round.
    pub flows: Vec<FlowId>,
    places: HashMap<FlowId, usize>,
    /// For each member, the tasks that read its delta.
    pub tasks: Vec<Vec<Action>>,
    /// The candidates and the work of each reconciliation that has no kernel.
    pub reconciliations: Vec<(usize, Vec<Action>)>,
    /// The member that each follower fills, and its work.
    pub followers: Vec<(usize, Vec<Action>)>,
}

impl Schedule {
    /// The schedule of a stratum with its queries, which have no plans yet. There is none if the rounds are timed, if they
    /// take groups in order, or if a query does not start from rows of its own round.
    pub fn of<'g>(executor: &Executor, stratum: &'g Stratum) -> Option<(Self, Vec<Prepared<'g>>)> {
        if stratum.clock.is_some() || !stratum.limits.is_empty() {
            return None;
        }
        let mut builder = ScheduleBuilder { executor, stratum, schedule: Self::default(), queries: Vec::new() };
        builder.add_all()?;
        let ScheduleBuilder { schedule, queries, .. } = builder;
        let Graph { ordered_groups, .. } = executor.flows.graph;
        schedule.flows.iter().all(|flow| !ordered_groups.contains_key(flow)).then_some((schedule, queries))
    }

    /// The table of a flow, if it has one.
    pub fn place(&self, flow: FlowId) -> Option<usize> {
        self.places.get(&flow).copied()
    }

    pub fn is_follower(&self, table: usize) -> bool {
        self.followers.iter().any(|&(follower, _)| follower == table)
    }

    fn add_table(&mut self, flow: FlowId) -> usize {
        *self.places.entry(flow).or_insert_with(|| {
            self.flows.push(flow);
            self.flows.len() - 1
        })
    }
}

struct ScheduleBuilder<'b, 'a, 'g> {
    executor: &'b Executor<'a>,
    stratum: &'g Stratum,
    schedule: Schedule,
    queries: Vec<Prepared<'g>>,
}

impl<'g> ScheduleBuilder<'_, '_, 'g> {
    fn add_all(&mut self) -> Option<()> {
        let stratum = self.stratum;
        for &member in &stratum.members {
            self.schedule.add_table(member);
            self.schedule.tasks.push(Vec::new());
        }
        for reconciliation in stratum.reconciliations.iter().filter(|it| it.kernel.is_none()) {
            let candidates = self.schedule.add_table(reconciliation.candidates);
            let mut actions = Vec::new();
            for step in &reconciliation.steps {
                let ([member], []) = (&step.members[..], &step.rounds[..]) else { return None };
                let table = self.schedule.add_table(*member);
                actions.push(Action::Clear(table));
                step.once.iter().try_for_each(|task| self.add_task(task, &mut actions))?;
                actions.push(Action::Commit(table));
            }
            reconciliation.tasks.iter().try_for_each(|task| self.add_task(task, &mut actions))?;
            self.schedule.reconciliations.push((candidates, actions));
        }
        for task in &stratum.rounds {
            let member = self.schedule.place(task.delta?)?;
            let mut actions = std::mem::take(&mut self.schedule.tasks[member]);
            self.add_task(task, &mut actions)?;
            self.schedule.tasks[member] = actions;
        }
        for task in &stratum.followers {
            let mut actions = Vec::new();
            self.add_task(task, &mut actions)?;
            self.schedule.followers.push((self.schedule.place(task.query.target)?, actions));
        }
        Some(())
    }

    fn add_task(&mut self, task: &'g Task, actions: &mut Vec<Action>) -> Option<()> {
        if task.never_stops || self.executor.speculation.reads_spoiled(task) {
            return None;
        }
        let mut place = 0;
        for queries in task.prelude.chunk_by(|one, other| one.target == other.target) {
            let table = self.schedule.add_table(queries[0].target);
            actions.push(Action::Clear(table));
            for _ in queries {
                actions.push(self.add_query(task, place)?);
                place += 1;
            }
            actions.push(Action::Commit(table));
        }
        actions.push(self.add_query(task, place)?);
        Some(())
    }

    fn add_query(&mut self, task: &'g Task, place: usize) -> Option<Action> {
        let mut prepared = self.executor.planner.prepare(task, place, PlanShape::Sliced, SLICED_RUNS);
        let is_transient = |flow| self.schedule.place(flow).is_some_and(|table| table >= self.stratum.members.len());
        let changes = |flow| self.schedule.place(flow).is_some();
        prepared.query = Cow::Owned(prepared.query.driven(self.executor.flows.graph, changes, is_transient)?);
        self.queries.push(prepared);
        Some(Action::Run(self.queries.len() - 1))
    }
}
