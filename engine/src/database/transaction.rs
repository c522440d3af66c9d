//! Changing the given rows of a database, and what comes of that.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use draupnir_connectors::{InputReader, Layouts, OutputWriter, RelationInput, inputs_apart};
use draupnir_database::{Concurrency, State, Store, Writing};
use draupnir_formats::Feed;
use draupnir_ir::RelationId;
use draupnir_runtime::{Dataflow, Definition, Sign};

use super::text::Extender;
use crate::{Error, ErrorKind, Inputs, Relation, Report};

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
    dataflow: Dataflow<'static>,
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
        let dataflow = Dataflow::resident(state.views.clone());
        Self { store, writing, state, dataflow, report: Report::default(), parameters: None }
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
        self.take_rows(Sign::Insert, rows)
    }

    /// Takes some rows away. It is otherwise as [`Self::insert`].
    pub fn delete(&mut self, rows: Inputs<'_>) -> Result<(), Error> {
        self.take_rows(Sign::Delete, rows)
    }

    /// Adds some facts that are written as in a program, such as `edge(1, 2). edge(2, 3).`
    ///
    /// # Errors
    ///
    /// [`BadProgram`](crate::ErrorKind::BadProgram), or as for [`Self::insert`].
    pub fn insert_facts(&mut self, facts: &str) -> Result<(), Error> {
        self.take(Sign::Insert, None, Extender::new(&self.store, &self.state).facts(facts)?, &mut [])
    }

    /// Takes such facts away.
    pub fn delete_facts(&mut self, facts: &str) -> Result<(), Error> {
        self.take(Sign::Delete, None, Extender::new(&self.store, &self.state).facts(facts)?, &mut [])
    }

    fn take_rows(&mut self, sign: Sign, Inputs { relations, mut feeds, files }: Inputs<'_>) -> Result<(), Error> {
        let names = files.iter().map(|(name, _)| name.as_str());
        let changed =
            self.parameters.as_ref().map(|it| Extender::new(&self.store, &self.state).with_parameters(names, it));
        let changed = changed.transpose()?;
        let inputs = inputs_apart(&changed.as_ref().unwrap_or(self.state.program()).checked, &files, &relations)?;
        let sources = inputs
            .into_iter()
            .map(|(id, inputs)| (id, RelationInput { inputs: inputs.into(), facts: Cow::default() }))
            .collect();
        self.take(sign, changed.as_ref(), sources, &mut feeds).map_err(|error| {
            let names_parameter = error.diagnostics()[0].hint().is_some_and(|hint| hint.contains("`.input"));
            if names_parameter && error.kind() == ErrorKind::BadData && !files.is_empty() {
                error.noted(WITH_PARAMETERS)
            } else {
                error
            }
        })
    }

    fn take(
        &mut self,
        sign: Sign,
        changed: Option<&Definition>,
        inputs: Vec<(RelationId, RelationInput)>,
        feeds: &mut [Box<dyn Feed + '_>],
    ) -> Result<(), Error> {
        let Self { store, state, dataflow, report, .. } = self;
        let program = changed.unwrap_or(state.program());
        store.calls.run(Concurrency::Writer, state.program(), feeds, |session| {
            let session = session.about(program);
            let layouts = Layouts::new(&program.checked, session.options);
            dataflow.push(session.execution, sign, &InputReader::new(session, &program.checked, &layouts, inputs))?;
            report.absorb(session.execution.report());
            Ok(())
        })
    }

    /// Brings all relations up to date, and returns when that is durable.
    ///
    /// # Errors
    ///
    /// The errors of a run, after which the database is as it was, or [`Unsynced`](crate::ErrorKind::Unsynced).
    pub fn commit(self) -> Result<Changes, Error> {
        let Self { store, writing, state, mut dataflow, mut report, .. } = self;
        let written = store.calls.run(Concurrency::Writer, state.program(), &mut [], |session| {
            let layouts = Layouts::new(&state.program().checked, session.options);
            let stdout = &mut std::io::sink();
            let mut outputs = OutputWriter::new(session, &layouts, stdout);
            match dataflow.advance(session.execution, &mut outputs)? {
                Some(views) => store.commit(session, &writing, state.with_views(views))?,
                None => store.sync()?,
            }
            report.absorb(session.execution.report());
            Ok(outputs.finish())
        })?;
        let [inserted, deleted] =
            [written.inserted, written.deleted].map(|kept| kept.into_iter().map(Relation::new).collect());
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
