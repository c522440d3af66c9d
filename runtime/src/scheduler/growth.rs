//! Says which rule and relation were growing when memory or disk ran out.

use draupnir_cursors::Version;
use draupnir_ir::report::{Error, ErrorKind};
use draupnir_ir::{Diagnostic, Relation, RelationId};
use draupnir_planner::{Stratum, Task};

use crate::flows::Flows;
use crate::tasks::Executor;

/// The error's own hint, or else one that asks for more room, unless the error is of a value or a fixed limit.
fn more_room(error: &Error, hint: &str) -> Option<String> {
    error.diagnostics()[0].hint().or((error.kind() != ErrorKind::Evaluation).then_some(hint)).map(String::from)
}

/// Adds to an error of exhausted space the rule that most likely used it up.
pub(super) fn blame_growth(Executor { flows, running, .. }: &Executor, stratum: &Stratum, error: Error) -> Error {
    // The rules of a relation with a reconciliation fill its candidates, and the reconciliation fills the relation.
    let reconciled = |task: &Task| {
        stratum.reconciliations.iter().find(|reconciliation| reconciliation.candidates == task.query.target)
    };
    let grown = |task: &Task| {
        reconciled(task).and_then(|reconciliation| reconciliation.tasks.last()).unwrap_or(task).query.target
    };
    let state = |task: &Task| &flows.states[grown(task)];
    let recursing = !stratum.rounds.is_empty() && stratum.members.iter().any(|&it| flows.states[it].commits > 0);
    // Only a rule that makes new values can go on for ever.
    let suspicion = |task: &&Task| {
        let grows = state(task).mean_delta > 0.01;
        let invents = recursing && task.query.makes_values();
        (grows && invents, state(task).rows(Version::All), Some(task.span) == *running)
    };
    let tasks = if recursing { &stratum.rounds } else { &stratum.once };
    let current = tasks.iter().find(|task| !recursing && Some(task.span) == *running);
    let (true, Some(task)) = (error.is_unplaced_exhaustion(), current.or(tasks.iter().max_by_key(suspicion))) else {
        return error;
    };
    let cause = error.diagnostics()[0].message();
    let name = &flows.graph.flows[grown(task)].name;
    let rows = state(task).rows(Version::All);
    let rounds = state(task).commits;
    let size = if rounds > 1 { format!(", with {rows} rows after {rounds} rounds") } else { String::new() };
    let diagnostic = Diagnostic::error(task.span, format!("{cause}, while this rule was adding to `{name}`{size}"));
    let hint = match recursing && task.query.makes_values() {
        true => Some("the rule makes new values, so the recursion may never end; bound them with a comparison".into()),
        false => more_room(&error, "allow the run more memory or disk, or make the rule more selective"),
    };
    error.restated(&hint.into_iter().fold(diagnostic, Diagnostic::with_hint), flows.execution.sources())
}

/// Adds to an error of exhausted space the relation that was being moved, such as by "loading".
pub(super) fn blame_transfer(flows: &Flows, action: &str, relation: RelationId, error: Error) -> Error {
    if !error.is_unplaced_exhaustion() {
        return error;
    }
    let cause = error.diagnostics()[0].message();
    let Relation { name, span, .. } = &flows.program.relations[relation];
    let diagnostic = Diagnostic::error(*span, format!("{cause}, while {action} `{name}`"));
    let hint = match error.kind() {
        ErrorKind::Io => Some("make room on that disk, or name a folder on another".into()),
        _ => more_room(&error, "allow the run more memory or disk; each row must fit in memory"),
    };
    error.restated(&hint.into_iter().fold(diagnostic, Diagnostic::with_hint), flows.execution.sources())
}
