//! Compiles and runs a program.

use std::path::PathBuf;
use std::sync::Arc;

use draupnir::{Settings, WordSize};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{PyTraverseError, PyVisit};

use crate::datum::Datum;
use crate::errors;
use crate::inputs::{self, NamedInputs};
use crate::options::RunKeywords;
use crate::relation::Relation;

/// What `draupnir.Program` is built on.
#[pyclass(frozen, module = "draupnir._native")]
pub struct Program {
    pub compiled: draupnir::Program,
    /// The one reference to each Python functor that the program's closures share, for the garbage collector to see.
    functors: Vec<Arc<Py<PyAny>>>,
}

/// The outputs of a run, the sizes that `.printsize` asks for, and the warnings.
type RunResults<'py> = (Vec<Relation>, Vec<(String, u64)>, Bound<'py, PyTuple>);

/// The keyword arguments of `draupnir.Program`, which has checked them.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct ProgramOptions {
    functors: Vec<(String, Py<PyAny>)>,
    io_functors: Vec<String>,
    include_dirs: Vec<PathBuf>,
    macros: Vec<(String, String)>,
    is_narrow: bool,
    sandbox: bool,
}

impl ProgramOptions {
    /// The settings, and the Python functions that they hold.
    pub fn settings(self) -> (Settings, Vec<Arc<Py<PyAny>>>) {
        let size = if self.is_narrow { WordSize::Bits32 } else { WordSize::Bits64 };
        let settings = Settings::new().word_size(size).sandbox(self.sandbox);
        let settings = self.include_dirs.into_iter().fold(settings, Settings::include_dir);
        let settings = self.macros.into_iter().fold(settings, |settings, (name, body)| settings.define(name, body));
        let settings = self.io_functors.into_iter().fold(settings, Settings::does_io);
        let mut functions = Vec::new();
        let settings = self.functors.into_iter().fold(settings, |settings, (name, function)| {
            let function = Arc::new(function);
            functions.push(function.clone());
            settings.try_functor(name, move |arguments: Vec<Datum>| {
                Python::attach(|py| Datum::of(&function.bind(py).call1(PyTuple::new(py, &arguments)?)?))
            })
        });
        (settings, functions)
    }
}

#[pymethods]
impl Program {
    /// With no text, `name` is the path of the file.
    #[new]
    fn new(py: Python<'_>, name: PathBuf, text: Option<&str>, options: ProgramOptions) -> PyResult<Self> {
        let (settings, functors) = options.settings();
        let program = py.detach(|| match text {
            Some(text) => draupnir::Program::parse_with(&name.to_string_lossy(), text, &settings),
            None => draupnir::Program::from_file_with(&name, &settings),
        });
        program.map(|compiled| Self { compiled, functors }).map_err(errors::raise)
    }

    /// Like a tuple it never changes, so it needs no `__clear__`: any cycle through it has another link to break.
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.functors.iter().try_for_each(|function| visit.call(&**function))
    }

    fn warnings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        errors::diagnostics(py, self.compiled.warnings())
    }

    fn eval<'py>(
        &self,
        py: Python<'py>,
        inputs: NamedInputs<'py>,
        keywords: RunKeywords<'py>,
    ) -> PyResult<RunResults<'py>> {
        let inputs = inputs::prepare(inputs)?;
        let (options, watcher) = keywords.split(py)?;
        let options = watcher.watching(options);
        let results = watcher.call(py, || self.compiled.eval(inputs(), &options))?;
        let sizes = results.report().sizes().map(|(name, size)| (name.to_owned(), size)).collect();
        Ok((Relation::all(results.relations()), sizes, errors::diagnostics(py, results.report().warnings())?))
    }
}
