//! Brings a database of format version 1 up to date.
//!
//! Its layout is today's, but its rules were evaluated with arithmetic that wraps, and with other meanings of `_` under a
//! sum and of subsumption. So all that they derive is computed again.

use std::sync::Arc;

use draupnir_connectors::Session;
use draupnir_datalog::SOUFFLE_SCOPES;
use draupnir_ir::report::{Diagnostic, Error, ErrorKind};
use draupnir_ir::{Literal, Program, RelationId, Rule, Severity, Sources};
use draupnir_runtime::{Catalog, Change, Definition, Dialect, Execution, Views};
use draupnir_storage::Budget;

use crate::compiler::FrontEnd;
use crate::state::State;

/// So many of the relations that have changed are named.
const NAMED_RELATIONS: usize = 8;

/// Whether a program means what it did in version 1, since it only joins and compares.
pub(crate) fn is_unaffected(program: &Program) -> bool {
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
pub(crate) fn older_program(
    front_end: &FrontEnd,
    sources: Sources,
    file: u32,
    dialect: &Dialect,
) -> Result<(Definition, Option<Diagnostic>), Error> {
    match front_end.compile(sources.clone(), file, dialect) {
        Ok(program) => Ok((program, None)),
        Err(error) => match front_end.compile(sources, file, &in_scope(dialect, SOUFFLE_SCOPES[1])) {
            Ok(program) => Ok((program, Some(keeps(SOUFFLE_SCOPES[1], &error)))),
            Err(_) => Err(error),
        },
    }
}

/// A dialect that has Soufflé's ways in one scope.
fn in_scope(dialect: &Dialect, scope: &str) -> Dialect {
    let others = dialect.pragmas.iter().filter(|(key, _)| key != "souffle").cloned();
    Dialect { pragmas: others.chain([("souffle".into(), scope.into())]).collect(), ..*dialect }
}

impl State {
    /// The state that its given rows lead to today, and what its user must be told.
    pub(crate) fn upgraded(
        &self,
        session: Session,
        front_end: &FrontEnd,
        lasting: &Budget,
    ) -> Result<(Self, Vec<Diagnostic>), Error> {
        let mut outcome = self.recomputed(session.execution, self.views.catalog.clone());
        let mut kept = None;
        let Definition { sources, checked, dialect, .. } = self.program();
        for scope in SOUFFLE_SCOPES.into_iter().filter(|_| checked.is_checked) {
            let Some(error) = outcome.as_ref().err().filter(|it| it.kind() == ErrorKind::Evaluation) else { break };
            kept = Some(keeps(scope, error));
            let program = front_end.compile(Sources::clone(sources), checked.text.file, &in_scope(dialect, scope))?;
            let catalog = Catalog::new(program, self.views.catalog.fed.clone(), lasting);
            outcome = self.recomputed(session.execution.about(&catalog.program), catalog.clone());
        }
        let state = outcome?;
        let changes = self.changes_to(session, &state)?;
        Ok((state, kept.into_iter().chain(changes).collect()))
    }

    fn recomputed(&self, execution: Execution, catalog: Arc<Catalog>) -> Result<Self, Error> {
        let mut views = Views::blank(catalog.clone(), self.views.symbols.clone(), self.views.digests);
        for holder in catalog.holders() {
            let earlier = self.views.catalog.id(&catalog.model.program.relations[holder].name);
            views.entries[holder] = earlier.map(|earlier| self.views.entries[earlier].clone()).unwrap_or_default();
        }
        views.complete(execution)?;
        Ok(Self { is_outdated: false, ..self.with_views(views) })
    }

    /// The warning for the declared relations that have other rows in a later state, if there are any.
    fn changes_to(&self, session: Session, later: &Self) -> Result<Option<Diagnostic>, Error> {
        let rows = |state: &Self, id: RelationId| {
            let held = state.views.catalog.model.partial.get(&id).map_or(id, |partial| partial.cached);
            state.views.entries[held].table.as_ref().map(|table| table.rows.clone())
        };
        let mut changed = Vec::new();
        for (id, relation) in self.views.catalog.program.checked.relations.iter().enumerate() {
            let Some((old, new)) = rows(self, id).zip(rows(later, id)) else { continue };
            let Change { added, removed } = Change::between(session.execution.workspace, &old, &new)?;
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
pub(crate) fn stays_outdated(error: &Error) -> Diagnostic {
    let message = "this database was stored by an earlier release, and cannot be brought up to date";
    warning(message, error, "until it is, it has the rows that that release derived, and takes no update")
}

fn warning(message: &str, cause: &Error, hint: &str) -> Diagnostic {
    let found = cause.diagnostics();
    let cause = found.iter().find(|it| it.severity() == Severity::Error).unwrap_or(&found[0]);
    let message = format!("{message}: {}", cause.message());
    Diagnostic::new(Severity::Warning, message, cause.location().cloned(), Some(hint.into()))
}
