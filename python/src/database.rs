//! What `draupnir.Database` and its snapshots and transactions are built on.

use std::path::PathBuf;

use draupnir::{Error, Goal, Options};
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::errors;
use crate::inputs::{self, NamedInputs};
use crate::options::RunKeywords;
use crate::program::{Program, ProgramOptions};
use crate::relation::Relation;
use crate::watcher::Watcher;

#[pyclass(frozen, module = "draupnir._native")]
pub struct Database {
    database: draupnir::Database,
    options: Options,
    watcher: Watcher,
}

#[pyclass(frozen, module = "draupnir._native")]
pub struct Snapshot(draupnir::Snapshot, Watcher);

#[pyclass(frozen, module = "draupnir._native")]
pub struct Rule(draupnir::Rule);

/// A rule with its text, its heads, its file and its line.
type ListedRule = (Rule, String, Vec<String>, String, u64);

/// The engine's transaction is absent once it has ended, and while a call has it.
#[pyclass(frozen, module = "draupnir._native")]
pub struct Transaction(Mutex<Option<draupnir::Transaction>>, Watcher);

/// The warnings of a commit, and an exception that came too late to stop it.
type CommitNotes<'py> = (Bound<'py, PyTuple>, Option<PyErr>);

impl Database {
    /// A handle that Ctrl-C stops apart from those of other threads.
    fn handle(&self) -> (draupnir::Database, Watcher) {
        let watcher = self.watcher.another();
        (self.database.with_options(&watcher.watching(self.options.clone())), watcher)
    }

    fn call<T: Send>(
        &self,
        py: Python<'_>,
        call: fn(&draupnir::Database) -> Result<T, Error>,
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
        inputs: NamedInputs<'py>,
        replace: bool,
        keywords: RunKeywords<'py>,
    ) -> PyResult<(Self, CommitNotes<'py>)> {
        let inputs = inputs::prepare(inputs)?;
        let (options, watcher) = keywords.split(py)?;
        let watched = &watcher.watching(options.clone()).replace_database(replace);
        let create = || draupnir::Database::create(folder, &program.compiled, inputs(), watched);
        let (database, late) = watcher.commit(py, create)?;
        let warnings = errors::diagnostics(py, database.report().warnings())?;
        Ok((Self { database, options, watcher }, (warnings, late)))
    }

    #[staticmethod]
    fn open<'py>(
        py: Python<'py>,
        folder: PathBuf,
        options: ProgramOptions,
        keywords: RunKeywords<'py>,
    ) -> PyResult<(Self, Bound<'py, PyTuple>)> {
        let (settings, _) = options.settings();
        let (options, watcher) = keywords.split(py)?;
        let watched = &watcher.watching(options.clone());
        let database = watcher.call(py, || draupnir::Database::open_with(folder, &settings, watched))?;
        let warnings = errors::diagnostics(py, database.report().warnings())?;
        Ok((Self { database, options, watcher }, warnings))
    }

    fn snapshot(&self, py: Python<'_>) -> PyResult<Snapshot> {
        self.call(py, draupnir::Database::snapshot).map(|(snapshot, watcher)| Snapshot(snapshot, watcher))
    }

    fn transaction(&self, py: Python<'_>) -> PyResult<Transaction> {
        let (open, watcher) = self.call(py, draupnir::Database::transaction)?;
        Ok(Transaction(Mutex::new(Some(open)), watcher))
    }

    fn extend<'py>(&self, py: Python<'py>, rules: &str) -> PyResult<CommitNotes<'py>> {
        let (database, watcher) = self.handle();
        let (report, late) = watcher.commit(py, || database.extend("<more rules>", rules))?;
        Ok((errors::diagnostics(py, report.warnings())?, late))
    }

    fn replace_rule<'py>(&self, py: Python<'py>, rule: &Rule, rules: &str) -> PyResult<CommitNotes<'py>> {
        let (database, watcher) = self.handle();
        let (report, late) = watcher.commit(py, || database.replace_rule(&rule.0, "<new rules>", rules))?;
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

    fn rules(&self, py: Python<'_>) -> PyResult<Vec<ListedRule>> {
        let listed = |rule: &draupnir::Rule| {
            let heads = rule.heads().map(String::from).collect();
            (Rule(rule.clone()), rule.text().into(), heads, rule.location().file().into(), rule.location().line())
        };
        Ok(self.1.call(py, || self.0.rules())?.iter().map(listed).collect())
    }

    fn relation(&self, py: Python<'_>, name: &str) -> PyResult<Relation> {
        self.1.call(py, || self.0.relation(name)).map(Relation)
    }

    fn query(&self, py: Python<'_>, text: &str) -> PyResult<Relation> {
        self.1.call(py, || self.0.query(text)).map(Relation)
    }

    /// The proof as text, as JSON, and as the fields of its steps. With a row, `fact` is the name of its relation.
    fn why<'py>(
        &self,
        py: Python<'py>,
        fact: &str,
        row: Option<&[u8]>,
        depth: Option<usize>,
    ) -> PyResult<(String, String, Vec<Bound<'py, PyDict>>)> {
        let goal =
            depth.into_iter().fold(row.map_or_else(|| Goal::fact(fact), |row| Goal::row(fact, row)), Goal::depth);
        let proof = self.1.call(py, || self.0.why_with(&goal))?;
        let fields = |step: &draupnir::Step| {
            let fields = PyDict::new(py);
            let rule = step.rule();
            fields.set_item("depth", step.depth())?;
            fields.set_item("kind", step.kind().to_string())?;
            fields.set_item("text", step.text())?;
            fields.set_item("relation", step.relation())?;
            fields.set_item("row", step.row())?;
            fields.set_item("reason", step.reason())?;
            fields.set_item("values", step.values())?;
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
    fn edit(&self, py: Python<'_>, inserts: bool, inputs: NamedInputs<'_>) -> PyResult<()> {
        let inputs = inputs::prepare(inputs)?;
        let mut open = self.take(py)?;
        let edit = if inserts { draupnir::Transaction::insert } else { draupnir::Transaction::delete };
        let outcome = self.1.call(py, || edit(&mut open, inputs()));
        *self.0.lock() = Some(open);
        outcome
    }

    fn commit<'py>(&self, py: Python<'py>) -> PyResult<(Vec<Relation>, Vec<Relation>, CommitNotes<'py>)> {
        let open = self.take(py)?;
        let (changes, late) = self.1.commit(py, || open.commit())?;
        let notes = (errors::diagnostics(py, changes.report().warnings())?, late);
        Ok((Relation::all(changes.inserted()), Relation::all(changes.deleted()), notes))
    }

    fn abort(&self) {
        self.0.lock().take();
    }
}
