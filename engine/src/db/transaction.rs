//! Changing the given rows of a database, and what comes of that.

use std::fmt;
use std::sync::Arc;

use draupnir_formats::Feed;

use super::build::Source;
use super::lock::Writing;
use super::state::State;
use super::store::Store;
use super::update::{Edits, Effect};
use crate::io::inputs_apart;
use crate::{Error, Inputs, Program, Relation, Report};

/// Ends a hint that names a parameter, since the `.input` of a stored program cannot be changed.
const WITH_PARAMETERS: &str = "for an update, `--with` takes such parameters";

/// Insertions and deletions that take effect together, or if it is dropped, not at all.
///
/// They are of *given* rows: those of a relation that has an `.input`, facts, or no rules. Of several calls that name one
/// row the last counts. Inserting a row that is there, or deleting one that is not, changes nothing.
#[must_use]
pub struct Transaction {
    store: Arc<Store>,
    writing: Writing,
    state: Arc<State>,
    edits: Edits,
    /// What [`Self::read_with`] has set.
    parameters: Option<String>,
    report: Report,
}

/// The net change that a commit has made to the `.output` relations. Of a `.partial` one, that of the keys that it has.
#[derive(Clone, Debug)]
pub struct Changes {
    inserted: Vec<Relation>,
    deleted: Vec<Relation>,
    report: Report,
}

impl Transaction {
    pub(super) fn new(store: Arc<Store>, writing: Writing, state: Arc<State>) -> Self {
        Self { store, writing, state, edits: Edits::default(), report: Report::default(), parameters: None }
    }

    /// Reads the files of later calls with some parameters, such as `headers=false, skip=1`, in the place of those that
    /// the stored program has on their `.input`.
    pub fn read_with(&mut self, parameters: impl Into<String>) {
        self.parameters = Some(parameters.into());
    }

    /// Adds some rows. It reads them now, inside the budget.
    ///
    /// # Errors
    ///
    /// [`BadOption`](crate::ErrorKind::BadOption) for a relation that takes none, or those of reading an input. The
    /// transaction is then as it was before the call.
    pub fn insert(&mut self, rows: Inputs<'_>) -> Result<(), Error> {
        self.take_rows(Effect::Insert, rows)
    }

    /// Takes some rows away. It is otherwise as [`Self::insert`].
    pub fn delete(&mut self, rows: Inputs<'_>) -> Result<(), Error> {
        self.take_rows(Effect::Delete, rows)
    }

    /// Adds some facts that are written as in a program, such as `edge(1, 2). edge(2, 3).`
    ///
    /// # Errors
    ///
    /// [`BadProgram`](crate::ErrorKind::BadProgram), or as for [`Self::insert`].
    pub fn insert_facts(&mut self, facts: &str) -> Result<(), Error> {
        self.take(Effect::Insert, None, self.state.design.facts(facts)?, &mut [])
    }

    /// Takes such facts away.
    pub fn delete_facts(&mut self, facts: &str) -> Result<(), Error> {
        self.take(Effect::Delete, None, self.state.design.facts(facts)?, &mut [])
    }

    fn take_rows(&mut self, effect: Effect, Inputs { relations, mut feeds, files }: Inputs<'_>) -> Result<(), Error> {
        let design = self.state.design.clone();
        let names = files.iter().map(|(name, _)| name.as_str());
        let changed =
            self.parameters.as_ref().map(|parameters| design.with_parameters(names, parameters)).transpose()?;
        let inputs = inputs_apart(&changed.as_ref().unwrap_or(&design.program).checked, &files, &relations)?;
        let sources = inputs.into_iter().map(|(id, inputs)| (id, inputs, Vec::new())).collect();
        self.take(effect, changed.as_ref(), sources, &mut feeds).map_err(|error| {
            let names_parameter = error.diagnostics()[0].hint().is_some_and(|hint| hint.contains("`.input"));
            if names_parameter && !files.is_empty() { error.noted(WITH_PARAMETERS) } else { error }
        })
    }

    fn take(
        &mut self,
        effect: Effect,
        program: Option<&Program>,
        sources: Vec<Source>,
        feeds: &mut [Box<dyn Feed + '_>],
    ) -> Result<(), Error> {
        let Self { store, state, edits, report, .. } = self;
        store.writing(program.unwrap_or(&state.design.program), feeds, |work| {
            edits.add(work, state, effect, sources).map(|()| report.absorb(work.report()))
        })
    }

    /// Brings all relations up to date, and returns when that is durable.
    ///
    /// # Errors
    ///
    /// The errors of a run, after which the database is as it was, or [`Unsynced`](crate::ErrorKind::Unsynced).
    pub fn commit(self) -> Result<Changes, Error> {
        let Self { store, writing, state, edits, mut report, .. } = self;
        let outputs = store.writing(&state.design.program, &mut [], |work| {
            let (next, outputs) = edits.apply(work, &state)?;
            next.map_or_else(|| store.sync(), |next| store.commit(work, &writing, next))?;
            report.absorb(work.report());
            Ok(outputs)
        })?;
        let [inserted, deleted] = outputs.map(|kept| kept.into_iter().map(Relation::new).collect());
        Ok(Changes { inserted, deleted, report })
    }
}

impl Changes {
    /// The rows that have come, for each relation that has such, in the order of their declarations.
    pub fn inserted(&self) -> &[Relation] {
        &self.inserted
    }

    /// The rows that have gone, for each relation that has lost some, in the order of their declarations.
    pub fn deleted(&self) -> &[Relation] {
        &self.deleted
    }

    /// The warnings of the transaction.
    pub fn report(&self) -> &Report {
        &self.report
    }
}

impl fmt::Debug for Transaction {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Transaction").field("folder", &self.store.folder()).finish_non_exhaustive()
    }
}
