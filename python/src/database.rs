//! What `draupnir.Database` and its snapshots and transactions are built on.

use std::path::PathBuf;

use draupnir::{ErrorKind, Options};
use parking_lot::Mutex;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::errors;
use crate::inputs::Source;
use crate::options::RunOptions;
use crate::program::{Program, ProgramOptions};
use crate::relation::Relation;
use crate::watcher::Watcher;

type Given<'py> = Vec<(String, Bound<'py, PyAny>)>;

#[pyclass(frozen, module = "draupnir._native")]
pub struct Database {
    database: draupnir::Database,
    options: Options,
    watcher: Watcher,
}

#[pyclass(frozen, module = "draupnir._native")]
pub struct Snapshot(draupnir::Snapshot, Watcher);

/// It has none once that has ended, or while a call has it.
#[pyclass(frozen, module = "draupnir._native")]
pub struct Transaction(Mutex<Option<draupnir::Transaction>>, Watcher);

/// Makes a call that commits, and gives with its value a `KeyboardInterrupt` or the like that came too late to stop it.
///
/// An ordinary exception must mean that nothing has changed. So one that the progress callback raises too late goes to
/// `sys.unraisablehook`.
fn committing<T: Send>(
    py: Python<'_>,
    watcher: &Watcher,
    call: impl FnOnce() -> Result<T, draupnir::Error> + Send,
) -> PyResult<(T, Option<PyErr>)> {
    let mut outcome = None;
    let raised = watcher.call(py, || {
        outcome = Some(call());
        Ok(())
    });
    let raised = raised.err();
    match (outcome.expect("the call was made"), raised) {
        (Ok(value), Some(late)) if late.is_instance_of::<PyException>(py) => {
            late.write_unraisable(py, None);
            Ok((value, None))
        }
        (Ok(value), late) => Ok((value, late)),
        (Err(error), Some(raised)) if error.kind() != ErrorKind::Unsynced => Err(raised),
        (Err(error), _) => Err(errors::raise(error)),
    }
}

/// The warnings of a commit, and what it was too late to stop it with.
type Aftermath<'py> = (Bound<'py, PyTuple>, Option<PyErr>);

impl Database {
    /// A handle that Ctrl-C stops apart from those of other threads.
    fn handle(&self) -> (draupnir::Database, Watcher) {
        let watcher = self.watcher.another();
        (self.database.with_options(&watcher.watching(self.options.clone())), watcher)
    }

    fn call<T: Send>(
        &self,
        py: Python<'_>,
        call: impl FnOnce(&draupnir::Database) -> Result<T, draupnir::Error> + Send,
    ) -> PyResult<(T, Watcher)> {
        let (database, watcher) = self.handle();
        watcher.call(py, || call(&database)).map(|value| (value, watcher))
    }
}

#[pymethods]
impl Database {
    #[staticmethod]
    fn create<'py>(
        py: Python<'py>,
        folder: PathBuf,
        program: &Program,
        inputs: Given<'py>,
        replace: bool,
        mut keywords: RunOptions<'py>,
    ) -> PyResult<(Self, Aftermath<'py>)> {
        let (sources, program) = (Source::all(inputs)?, &program.compiled);
        let (watcher, options) = (Watcher::new(keywords.progress.take()), keywords.options(py)?);
        let watched = &watcher.watching(options.clone()).replace_database(replace);
        let create = || draupnir::Database::create(folder, program, Source::inputs(sources), watched);
        let (database, late) = committing(py, &watcher, create)?;
        let warnings = errors::diagnostics(py, database.report().warnings())?;
        Ok((Self { database, options, watcher }, (warnings, late)))
    }

    #[staticmethod]
    fn open<'py>(
        py: Python<'py>,
        folder: PathBuf,
        options: ProgramOptions,
        mut keywords: RunOptions<'py>,
    ) -> PyResult<(Self, Bound<'py, PyTuple>)> {
        let (settings, _) = options.settings();
        let (watcher, options) = (Watcher::new(keywords.progress.take()), keywords.options(py)?);
        let watched = &watcher.watching(options.clone());
        let database = watcher.call(py, || draupnir::Database::open_with(folder, &settings, watched))?;
        let warnings = errors::diagnostics(py, database.report().warnings())?;
        Ok((Self { database, options, watcher }, warnings))
    }

    fn snapshot(&self, py: Python<'_>) -> PyResult<Snapshot> {
        self.call(py, draupnir::Database::snapshot).map(|(snapshot, watcher)| Snapshot(snapshot, watcher))
    }

    fn transaction(&self, py: Python<'_>) -> PyResult<Transaction> {
        self.call(py, draupnir::Database::transaction)
            .map(|(open, watcher)| Transaction(Mutex::new(Some(open)), watcher))
    }

    fn extend<'py>(&self, py: Python<'py>, rules: &str) -> PyResult<Aftermath<'py>> {
        let (database, watcher) = self.handle();
        let (report, late) = committing(py, &watcher, || database.extend("<more rules>", rules))?;
        Ok((errors::diagnostics(py, report.warnings())?, late))
    }

    fn compact(&self, py: Python<'_>) -> PyResult<()> {
        self.call(py, draupnir::Database::compact).map(drop)
    }

    fn verify(&self, py: Python<'_>) -> PyResult<()> {
        self.call(py, draupnir::Database::verify).map(drop)
    }
}

#[pymethods]
impl Snapshot {
    fn declarations(&self) -> Vec<(String, Vec<String>)> {
        self.0.declarations()
    }

    fn relation(&self, py: Python<'_>, name: &str) -> PyResult<Relation> {
        self.1.call(py, || self.0.relation(name)).map(Relation)
    }

    fn query(&self, py: Python<'_>, text: &str) -> PyResult<Relation> {
        self.1.call(py, || self.0.query(text)).map(Relation)
    }

    /// The proof as text, as JSON, and as the fields of its steps.
    fn why<'py>(&self, py: Python<'py>, fact: &str) -> PyResult<(String, String, Vec<Bound<'py, PyDict>>)> {
        let proof = self.1.call(py, || self.0.why(fact))?;
        let fields = |step: &draupnir::Step| {
            let (fields, rule) = (PyDict::new(py), step.rule());
            fields.set_item("depth", step.depth())?;
            fields.set_item("kind", step.kind().to_string())?;
            fields.set_item("text", step.text())?;
            fields.set_item("relation", step.relation())?;
            fields.set_item("row", step.row())?;
            fields.set_item("rule", rule.map(|(_, text)| text))?;
            fields.set_item("file", rule.map(|(place, _)| place.file()))?;
            fields.set_item("line", rule.map(|(place, _)| place.line())).map(|()| fields)
        };
        Ok((proof.to_string(), proof.to_json(), proof.steps().iter().map(fields).collect::<PyResult<_>>()?))
    }
}

impl Transaction {
    fn take(&self, py: Python<'_>) -> PyResult<draupnir::Transaction> {
        let taken = self.0.lock().take();
        taken.ok_or_else(|| errors::named(py, "Error", "the transaction has ended, or another call is using it".into()))
    }
}

#[pymethods]
impl Transaction {
    fn edit(&self, py: Python<'_>, inserts: bool, inputs: Given<'_>) -> PyResult<()> {
        let (sources, mut open) = (Source::all(inputs)?, self.take(py)?);
        let edit = if inserts { draupnir::Transaction::insert } else { draupnir::Transaction::delete };
        let outcome = self.1.call(py, || edit(&mut open, Source::inputs(sources)));
        *self.0.lock() = Some(open);
        outcome
    }

    fn commit<'py>(&self, py: Python<'py>) -> PyResult<(Vec<Relation>, Vec<Relation>, Aftermath<'py>)> {
        let open = self.take(py)?;
        let (changes, late) = committing(py, &self.1, || open.commit())?;
        let [inserted, deleted] =
            [changes.inserted(), changes.deleted()].map(|all| all.iter().cloned().map(Relation).collect());
        Ok((inserted, deleted, (errors::diagnostics(py, changes.report().warnings())?, late)))
    }

    fn abort(&self) {
        self.0.lock().take();
    }
}
