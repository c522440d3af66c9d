//! Tells an operation that has failed from an error: it is one only for a binding that passes the rest of its rule.

use std::borrow::Cow;

use draupnir_compute::{Failure, Refusal, show};
use draupnir_cursors::{self as cursors, Sink, Word};
use draupnir_ir::report::{Error, ErrorKind};
use draupnir_ir::{Diagnostic, Span};
use draupnir_planner::{Blame, PlanShape, Query, Suspect};
use parking_lot::Mutex;

use super::Executor;
use crate::flows::Flows;
use crate::plans::{Prepared, QueryPlanner};
use crate::stages::{Destination, FirstRows};

/// Each thread looks at so many failing bindings, which takes some milliseconds, and an error shows the least of all.
const COMPARED_ROWS: usize = 1 << 20;

/// A query of a task, with the queries that follow it if an operation fails.
pub(crate) struct CheckedQuery<'g> {
    pub prepared: Prepared<'g>,
    /// Made when an operation first fails.
    inquiry: Option<Inquiry<'g>>,
}

#[derive(Default)]
struct Inquiry<'g> {
    /// How many operations of the run had failed when it was made.
    known: usize,
    /// The plans of the first [suspects](draupnir_planner::Query::suspects), and whether those are all.
    kept: Vec<(Option<Blame>, Prepared<'g>)>,
    is_whole: bool,
}

impl<'g> CheckedQuery<'g> {
    pub fn new(prepared: Prepared<'g>) -> Self {
        Self { prepared, inquiry: None }
    }

    /// Whether an operation has failed in one of its runs.
    pub fn has_failed(&self) -> bool {
        self.inquiry.is_some()
    }

    pub fn drop_plans(&mut self) {
        self.prepared.drop_plan();
        self.inquiry = self.inquiry.as_ref().map(|_| Inquiry::default());
    }

    /// Runs the query. If an operation fails in it, or did before, it looks for a binding that makes that an error.
    pub fn run(&mut self, executor: &mut Executor, rule: Span, has_failed: &mut bool) -> Result<(), Error> {
        let Executor { flows, planner, speculation, .. } = executor;
        if flows.graph.ignores_failures {
            return Ok(self.prepared.run(flows, planner, Destination::default()).map(drop)?);
        }
        // Every row may fail, and there may be no end of them. So the first failure ends a query that can be run again.
        let stops_at_failure = self.inquiry.is_none() && !self.prepared.query.is_exact();
        let fails = self.prepared.run(flows, planner, Destination { stops_at_failure, ..Destination::default() })?;
        *has_failed |= fails;
        if !*has_failed || speculation.spoil() {
            return Ok(());
        }
        // Operations that a failure has hidden may fail in the inquiry, and are then suspects too.
        loop {
            let known = flows.environment.failed.lock().len();
            self.inquire(flows, planner, known, rule)?;
            if flows.environment.failed.lock().len() == known {
                break;
            }
        }
        if stops_at_failure && fails { self.run(executor, rule, has_failed) } else { Ok(()) }
    }

    fn inquire(&mut self, flows: &mut Flows, planner: &QueryPlanner, known: usize, rule: Span) -> Result<(), Error> {
        let prepared = &self.prepared;
        let earlier = self.inquiry.take().filter(|it| it.known == known);
        let mut inquiry = earlier.unwrap_or(Inquiry { known, ..Inquiry::default() });
        let suspects = (!inquiry.is_whole).then(|| prepared.query.suspects(&flows.environment.failed.lock()));
        for (blame, query) in &mut inquiry.kept {
            try_suspect(flows, planner, blame.as_ref(), query, rule)?;
        }
        inquiry.is_whole = true;
        for Suspect { query, blame } in suspects.into_iter().flatten().skip(inquiry.kept.len()) {
            let mut query = Prepared::new(Cow::Owned(query), prepared.rule, PlanShape::Any, prepared.expected_runs);
            // It pays for its query too, whether or not that ever runs.
            query.memory = Some(planner.memory.charge(2 * query.plan_bytes)?);
            try_suspect(flows, planner, blame.as_ref(), &mut query, rule)?;
            inquiry.is_whole &= !planner.memory.is_spent();
            inquiry.kept.extend(inquiry.is_whole.then_some((blame, query)));
        }
        self.inquiry = Some(inquiry);
        Ok(())
    }
}

/// Fails with the error that the query of a suspect finds, if it finds one.
fn try_suspect(
    flows: &mut Flows,
    planner: &QueryPlanner,
    blame: Option<&Blame>,
    query: &mut Prepared,
    rule: Span,
) -> Result<(), Error> {
    let Some(blame) = blame else { return Ok(query.run(flows, planner, Destination::default()).map(drop)?) };
    // A closure may be slow.
    let most = if flows.environment.functors.has_closures() { 1 } else { COMPARED_ROWS };
    let least = least_row(flows, planner, query, most)?;
    least.map_or(Ok(()), |values| Err(describe_failure(flows, blame, &query.query, &values, rule)?))
}

/// The least of the first rows that a query gives each thread. They go to no flow.
pub(super) fn least_row(
    flows: &mut Flows,
    planner: &QueryPlanner,
    query: &mut Prepared,
    most: usize,
) -> cursors::Result<Option<Vec<Word>>> {
    let least = Mutex::new(None);
    let sink = || -> Box<dyn Sink> { Box::new(FirstRows(Box::new(LeastRow(&least)), most)) };
    query.run(flows, planner, Destination { diversion: Some(&sink), ..Destination::default() })?;
    Ok(least.into_inner())
}

fn describe_failure(
    flows: &Flows,
    blame: &Blame,
    query: &Query,
    values: &[Word],
    rule: Span,
) -> cursors::Result<Error> {
    const GUARD: &str = "a condition that excludes these values protects the operation, wherever it is written";
    let failure = flows.environment.failure(&blame.term, &blame.variables, values)?;
    let Failure { span, refusal } = failure.unwrap_or(Refusal::new("an operation failed").at(rule));
    let mut label = String::from("in this rule");
    let bindings = blame.variables.iter().map(|&at| &query.variables[at]).zip(values);
    for (at, (variable, &value)) in bindings.filter(|(variable, _)| !variable.name.starts_with('$')).enumerate() {
        let value = show(value, variable.kind, &flows.environment.symbols)?;
        label += &format!(", {}{} = {value}", if at == 0 { "with " } else { "" }, variable.name);
    }
    let diagnostic = Diagnostic::error(span, refusal.message).with_label(rule, label);
    let diagnostic = diagnostic.with_hint(refusal.hint.as_deref().unwrap_or(GUARD));
    Ok(Error::in_program(ErrorKind::Evaluation, &diagnostic, flows.execution.sources()).with_source(refusal.source))
}

/// Keeps the least row, so that a message does not depend on which thread came first.
struct LeastRow<'a>(&'a Mutex<Option<Vec<Word>>>);

impl Sink for LeastRow<'_> {
    fn push(&mut self, columns: &[&[Word]], rows: usize) -> cursors::Result<()> {
        let row = |row: usize| columns.iter().map(move |column| column[row]);
        let ours = (0..rows).min_by(|&one, &other| row(one).cmp(row(other))).map(|least| row(least).collect());
        let mut least = self.0.lock();
        *least = least.take().into_iter().chain(ours).min();
        Ok(())
    }

    fn finish(self: Box<Self>) -> cursors::Result<()> {
        Ok(())
    }
}
