//! Brings a database of format version 1 up to date.
//!
//! Its layout is today's, but its rules were evaluated with arithmetic that wraps, and with other meanings of `_` under a
//! sum and of subsumption. So all that they derive is computed again.

use draupnir_datalog::SOUFFLE_SCOPES;
use draupnir_ir::{Literal, Program as Rules, RelationId, Rule, Sources};
use draupnir_storage::Budget;

use super::state::{Commit, Entry};
use super::{Design, State, Work};
use crate::table::Change;
use crate::{Diagnostic, Error, ErrorKind, Program, Settings, Severity};

/// So many of the relations that have changed are named.
const NAMED_RELATIONS: usize = 8;

/// Whether a program means what it did in version 1, since it only joins and compares.
pub(super) fn is_unaffected(program: &Rules) -> bool {
    let only_joins = |rule: &Rule| {
        let mut computes = rule.aggregated;
        rule.for_each_call(&mut |_| computes = true);
        let is_simple = |literal: &Literal| !matches!(literal, Literal::Aggregate(_) | Literal::Range(_));
        !computes && rule.body.iter().all(is_simple)
    };
    let inlines = program.relations.iter().any(|relation| relation.traits.is_inline);
    !inlines && program.subsumptions.is_empty() && program.rules.iter().all(only_joins) && program.patterns.is_empty()
}

/// Checks the program of a database of version 1, which keeps Soufflé's arithmetic if it is valid only with that.
pub(super) fn older_program(
    sources: Sources,
    file: u32,
    settings: &Settings,
) -> Result<(Program, Option<Diagnostic>), Error> {
    match Program::assembled(sources.clone(), file, settings) {
        Ok(program) => Ok((program, None)),
        Err(error) => match in_scope(SOUFFLE_SCOPES[1], sources, file, settings) {
            Ok(program) => Ok((program, Some(keeps(SOUFFLE_SCOPES[1], &error)))),
            Err(_) => Err(error),
        },
    }
}

/// Checks a program that has Soufflé's ways in one of its scopes.
fn in_scope(scope: &str, sources: Sources, file: u32, settings: &Settings) -> Result<Program, Error> {
    Program::assembled(sources, file, &settings.clone().souffle(false).pragma("souffle", scope))
}

impl State {
    /// The state that its given rows lead to today, and what its user must be told.
    pub(super) fn upgraded(&self, work: &Work, lasting: &Budget) -> Result<(Self, Vec<Diagnostic>), Error> {
        let (mut outcome, mut kept) = (self.recomputed(work, self.design.clone()), None);
        let Program { sources, checked, settings, .. } = &self.design.program;
        for scope in SOUFFLE_SCOPES.into_iter().filter(|_| checked.is_checked) {
            let Some(error) = outcome.as_ref().err().filter(|it| it.kind() == ErrorKind::Evaluation) else { break };
            kept = Some(keeps(scope, error));
            let program = in_scope(scope, Sources::clone(sources), checked.text.file, settings)?;
            let design = Design::new(program, self.design.fed.clone(), lasting)?;
            outcome = self.recomputed(&work.about(&design.program), design.clone());
        }
        let state = outcome?;
        let changes = self.changes_to(work, &state)?;
        Ok((state, kept.into_iter().chain(changes).collect()))
    }

    fn recomputed(&self, work: &Work, design: std::sync::Arc<Design>) -> Result<Self, Error> {
        let model = &design.model;
        let mut entries = vec![Entry::default(); model.program.relations.len()];
        for holder in model.given.values().copied().chain(model.partial.values().map(|partial| partial.keys)) {
            let earlier = self.design.id(&model.program.relations[holder].name);
            entries[holder] = earlier.map(|earlier| self.entries[earlier].clone()).unwrap_or_default();
        }
        let commit = self.commit.clone().map(|commit| Commit { program: None, ..commit });
        let mut state = Self { design, entries, commit, is_outdated: false, ..self.clone() };
        state.complete(work).map(|()| state)
    }

    /// The warning for the declared relations that have other rows in a later state, if there are any.
    fn changes_to(&self, work: &Work, later: &Self) -> Result<Option<Diagnostic>, Error> {
        let rows = |state: &Self, id: RelationId| {
            let held = state.design.model.partial.get(&id).map_or(id, |partial| partial.cached);
            state.entries[held].table.as_ref().map(|table| table.rows.clone())
        };
        let mut changed = Vec::new();
        for (id, relation) in self.design.program.checked.relations.iter().enumerate() {
            let Some((old, new)) = rows(self, id).zip(rows(later, id)) else { continue };
            let Change { added, removed } = Change::between(work.workspace(), &old, &new)?;
            if added.rows() + removed.rows() > 0 {
                changed.push(format!("`{}` (+{} -{})", relation.name, added.rows(), removed.rows()));
            }
        }
        if changed.len() > NAMED_RELATIONS {
            let others = changed.split_off(NAMED_RELATIONS).len();
            changed.push(format!("and {others} more"));
        }
        let message = format!(
            "this database was stored by an earlier release, and has been brought up to date; rows have changed in {}",
            changed.join(", ")
        );
        let hint = "CHANGELOG.md lists the meanings that were corrected";
        Ok((!changed.is_empty()).then(|| Diagnostic::new(Severity::Warning, message, None, Some(hint.into()))))
    }
}

/// The warning for a database whose rules have an error, unless they keep Soufflé's ways in a scope.
fn keeps(scope: &str, error: &Error) -> Diagnostic {
    let message = format!("this database was stored by an earlier release, and keeps Soufflé's {scope}");
    warning(&message, error, "its rows may not be what was meant; `eval --db --replace` stores mended rules anew")
}

/// The warning for a database that can be read as it is, but not computed again.
pub(super) fn stays_outdated(error: &Error) -> Diagnostic {
    let message = "this database was stored by an earlier release, and cannot be brought up to date";
    warning(message, error, "until it is, it has the rows that that release derived, and takes no update")
}

fn warning(message: &str, cause: &Error, hint: &str) -> Diagnostic {
    let found = cause.diagnostics();
    let cause = found.iter().find(|it| it.severity() == Severity::Error).unwrap_or(&found[0]);
    let message = format!("{message}: {}", cause.message());
    Diagnostic::new(Severity::Warning, message, cause.location().cloned(), Some(hint.into()))
}
