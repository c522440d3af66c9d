//! Says which rule and relation were growing when memory or disk ran out, or that a rule would never stop.

use draupnir_cursors::Version;
use draupnir_ir::{Diagnostic, Relation, RelationId};
use draupnir_planner::{Stratum, Task};

use super::Scheduler;
use super::queries::PreparedTask;
use crate::{Error, ErrorKind};

/// The error's own hint, or else one that asks for more room, unless the error is of a value or a fixed limit.
fn more_room(error: &Error, hint: &str) -> Option<String> {
    error.diagnostics()[0].hint().or((error.kind() != ErrorKind::Evaluation).then_some(hint)).map(String::from)
}

impl Scheduler<'_> {
    /// Adds to an error of exhausted space the rule that most likely used it up.
    pub(super) fn blame_growth(&self, stratum: &Stratum, error: Error) -> Error {
        // The rules of a relation with a reconciliation fill its candidates, and the reconciliation fills the relation.
        let reconciled = |task: &Task| {
            stratum.reconciliations.iter().find(|reconciliation| reconciliation.candidates == task.query.target)
        };
        let grown = |task: &Task| {
            reconciled(task).and_then(|reconciliation| reconciliation.tasks.last()).unwrap_or(task).query.target
        };
        let state = |task: &Task| &self.flows.states[grown(task)];
        let recursing =
            !stratum.rounds.is_empty() && stratum.members.iter().any(|&it| self.flows.states[it].commits > 0);
        // Only a rule that makes new values can go on for ever.
        let suspicion = |task: &&Task| {
            let (grows, invents) = (state(task).mean_delta > 0.01, recursing && task.query.makes_values());
            (grows && invents, state(task).rows(Version::All), Some(task.span) == self.running)
        };
        let tasks = if recursing { &stratum.rounds } else { &stratum.once };
        let running = tasks.iter().find(|task| !recursing && Some(task.span) == self.running);
        let (true, Some(task)) = (error.is_unplaced_exhaustion(), running.or(tasks.iter().max_by_key(suspicion)))
        else {
            return error;
        };
        let (cause, name) = (error.diagnostics()[0].message(), &self.graph.flows[grown(task)].name);
        let (rows, rounds) = (state(task).rows(Version::All), state(task).commits);
        let size = if rounds > 1 { format!(", with {rows} rows after {rounds} rounds") } else { String::new() };
        let diagnostic = Diagnostic::error(task.span, format!("{cause}, while this rule was adding to `{name}`{size}"));
        let hint = match recursing && task.query.makes_values() {
            true => {
                Some("the rule makes new values, so the recursion may never end; bound them with a comparison".into())
            }
            false => more_room(&error, "allow the run more memory or disk, or make the rule more selective"),
        };
        error.restated(&hint.into_iter().fold(diagnostic, Diagnostic::with_hint), self.sources)
    }

    /// Adds to an error of exhausted space the relation that was being moved, such as by "loading".
    pub(super) fn blame_transfer(&self, action: &str, relation: RelationId, error: Error) -> Error {
        if !error.is_unplaced_exhaustion() {
            return error;
        }
        let (cause, Relation { name, span, .. }) =
            (error.diagnostics()[0].message(), &self.program.relations[relation]);
        let diagnostic = Diagnostic::error(*span, format!("{cause}, while {action} `{name}`"));
        let hint = match error.kind() {
            ErrorKind::Io => Some("make room on that disk, or name a folder on another".into()),
            _ => more_room(&error, "allow the run more memory or disk; each row must fit in memory"),
        };
        error.restated(&hint.into_iter().fold(diagnostic, Diagnostic::with_hint), self.sources)
    }

    /// The error for a task that [`Task::never_stops`], once it has a binding.
    pub(super) fn endless(&self, task: &PreparedTask) -> Error {
        let name = &self.graph.flows[task.main.query.target].name;
        let message = format!("this rule never stops adding to `{name}`: each row that it derives gives it another");
        let diagnostic = Diagnostic::error(task.span, message).with_hint("bound the counter with a comparison");
        Error::in_program(ErrorKind::Evaluation, &diagnostic, self.sources)
    }
}
