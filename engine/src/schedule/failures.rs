//! Tells an operation that has failed from an error: it is one only for a binding that passes the rest of its rule.

use std::borrow::Cow;
use std::collections::HashSet;

use draupnir_cursors::{self as cursors, Sink, Word};
use draupnir_ir::{Diagnostic, Span};
use draupnir_planner::{Blame, FlowId, Query, Shape, Stratum, Suspect, Task};
use parking_lot::Mutex;

use super::Scheduler;
use super::queries::Prepared;
use super::stages::FirstRows;
use crate::expr::{Evaluator, Term};
use crate::scalar::{Failure, Refusal, show};
use crate::{Error, ErrorKind};

/// Of so many bindings that fail on each thread, an error shows the least.
const COMPARED_ROWS: usize = 1 << 20;

/// The queries that follow one in which an operation has failed.
#[derive(Default)]
pub(super) struct Inquiry<'g> {
    /// How many operations of the run had failed when they were made.
    known: usize,
    /// The plans of the first [suspects](draupnir_planner::Query::suspects), and whether those are all.
    kept: Vec<(Option<Blame>, Prepared<'g>)>,
    is_whole: bool,
}

/// What has come of the [speculative](Stratum::is_speculative) strata.
#[derive(Default)]
pub(super) struct Speculation {
    /// The member of the one that is running.
    running: Option<FlowId>,
    /// The members of those in which something has overflowed.
    spoiled: HashSet<FlowId>,
}

impl Speculation {
    /// Notes that a stratum starts.
    pub fn begin(&mut self, stratum: &Stratum) {
        self.running = stratum.is_speculative.then(|| stratum.members[0]);
        if stratum.once.iter().any(|task| self.reads_spoiled(task)) {
            self.spoil();
        }
    }

    /// Takes an overflow upon the stratum that is running, if that is speculative, and says whether it is.
    pub fn spoil(&mut self) -> bool {
        self.spoiled.extend(self.running);
        self.running.is_some()
    }

    pub fn reads_spoiled(&self, task: &Task) -> bool {
        !self.spoiled.is_empty() && task.reads().any(|flow| self.spoiled.contains(&flow))
    }

    /// The task, or its fallback if it cannot be trusted.
    pub fn variant<'t>(&self, task: &'t Task) -> &'t Task {
        task.fallback.as_deref().filter(|_| self.reads_spoiled(task)).unwrap_or(task)
    }
}

impl Scheduler<'_> {
    /// Runs a query. If an operation fails in it, or did before, it looks for a binding that makes that an error.
    pub(super) fn run_checked(
        &mut self,
        prepared: &mut Prepared,
        rule: Span,
        has_failed: &mut bool,
    ) -> Result<(), Error> {
        // Every row may fail, and there may be no end of them. So the first failure ends a query that can be run again.
        self.stops_at_failure = prepared.inquiry.is_none() && !prepared.query.is_exact();
        let outcome = self.run_query(prepared, None);
        let may_stop = std::mem::take(&mut self.stops_at_failure);
        let fails = outcome?;
        *has_failed |= fails;
        if !*has_failed || self.speculation.spoil() {
            return Ok(());
        }
        // Operations that a failure has hidden may fail in the inquiry, and are then suspects too.
        loop {
            let known = self.environment.failed.lock().len();
            self.inquire(prepared, known, rule)?;
            if self.environment.failed.lock().len() == known {
                break;
            }
        }
        if may_stop && fails { self.run_checked(prepared, rule, has_failed) } else { Ok(()) }
    }

    fn inquire(&mut self, prepared: &mut Prepared, known: usize, rule: Span) -> Result<(), Error> {
        let earlier = prepared.inquiry.take().filter(|it| it.known == known);
        let mut inquiry = earlier.unwrap_or(Inquiry { known, ..Inquiry::default() });
        let suspects = (!inquiry.is_whole).then(|| prepared.query.suspects(&self.environment.failed.lock()));
        inquiry.kept.iter_mut().try_for_each(|(blame, query)| self.try_suspect(blame.as_ref(), query, rule))?;
        inquiry.is_whole = true;
        for Suspect { query, blame } in suspects.into_iter().flatten().skip(inquiry.kept.len()) {
            let mut query = Prepared::new(Cow::Owned(query), prepared.rule, Shape::Any, prepared.expected_runs);
            // It pays for its query too, whether or not that ever runs.
            query.memory = Some(self.reserve_plan(2 * query.plan_bytes)?);
            self.try_suspect(blame.as_ref(), &mut query, rule)?;
            inquiry.is_whole &= !self.has_too_many_plans();
            inquiry.kept.extend(inquiry.is_whole.then_some((blame, query)));
        }
        prepared.inquiry = Some(inquiry);
        Ok(())
    }

    /// Fails with the error that the query of a suspect finds, if it finds one.
    fn try_suspect(&mut self, blame: Option<&Blame>, query: &mut Prepared, rule: Span) -> Result<(), Error> {
        let Some(blame) = blame else { return Ok(self.run_query(query, None).map(drop)?) };
        // A closure may be slow.
        let (least, most) =
            (Mutex::new(None), if self.environment.functors.has_closures() { 1 } else { COMPARED_ROWS });
        let sink = || -> Box<dyn Sink> { Box::new(FirstRows(Box::new(LeastRow(&least)), most)) };
        self.run_query(query, Some(&sink))?;
        least.into_inner().map_or(Ok(()), |values| Err(self.describe_failure(blame, &query.query, &values, rule)?))
    }

    fn describe_failure(&self, blame: &Blame, query: &Query, values: &[Word], rule: Span) -> cursors::Result<Error> {
        const GUARD: &str = "a literal that excludes these values protects the operation, wherever it is written";
        let symbols = &self.environment.symbols;
        let term = Term::compile(
            &blame.term,
            &|sought| blame.variables.partition_point(|&other| other < sought),
            self.environment.context(),
        )?;
        let columns: Vec<Vec<Word>> = values.iter().map(|&value| vec![value]).collect();
        let failure = Evaluator::new(symbols, &self.environment.warnings).failure(&term, &columns, 0)?;
        let Failure { span, refusal } = failure.unwrap_or(Refusal::new("an operation failed").at(rule));
        let mut bindings = Vec::new();
        for (variable, &value) in blame.variables.iter().map(|&at| &query.variables[at]).zip(values) {
            if !variable.name.starts_with('$') {
                bindings.push(format!("{} = {}", variable.name, show(value, variable.kind, symbols)?));
            }
        }
        let label = if bindings.is_empty() {
            "in this rule".into()
        } else {
            format!("in this rule, with {}", bindings.join(", "))
        };
        let diagnostic = Diagnostic::error(span, refusal.message).with_label(rule, label);
        let diagnostic = diagnostic.with_hint(refusal.hint.as_deref().unwrap_or(GUARD));
        Ok(Error::in_program(ErrorKind::Evaluation, &diagnostic, self.sources).with_source(refusal.source))
    }
}

/// Keeps the least row, so that a message does not depend on which thread came first.
pub(super) struct LeastRow<'a>(pub &'a Mutex<Option<Vec<Word>>>);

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
