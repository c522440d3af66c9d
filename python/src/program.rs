//! Compiles and runs a program.

use std::path::PathBuf;
use std::sync::Arc;

use draupnir::{Inputs, Interrupt, Phase, Progress, Settings, WordSize};
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::datum::Datum;
use crate::errors;
use crate::inputs::Source;
use crate::options::RunOptions;
use crate::relation::Relation;

/// What `draupnir.Program` is built on.
#[pyclass(frozen, module = "draupnir._native")]
pub struct Program(draupnir::Program);

/// As `draupnir.Program` has checked them.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct ProgramOptions {
    functors: Vec<(String, Py<PyAny>)>,
    include_dirs: Vec<PathBuf>,
    macros: Vec<(String, String)>,
    is_narrow: bool,
    sandbox: bool,
}

impl ProgramOptions {
    fn settings(self) -> Settings {
        let size = if self.is_narrow { WordSize::Bits32 } else { WordSize::Bits64 };
        let settings = Settings::new().word_size(size).sandbox(self.sandbox);
        let settings = self.include_dirs.into_iter().fold(settings, Settings::include_dir);
        let settings = self.macros.into_iter().fold(settings, |settings, (name, body)| settings.define(name, body));
        self.functors.into_iter().fold(settings, |settings, (name, function)| {
            settings.try_functor(name, move |arguments: Vec<Datum>| {
                Python::attach(|py| Datum::of(&function.bind(py).call1(PyTuple::new(py, &arguments)?)?))
            })
        })
    }
}

#[pymethods]
impl Program {
    /// With no text, `name` is the path of the file.
    #[new]
    fn new(py: Python<'_>, name: PathBuf, text: Option<&str>, options: ProgramOptions) -> PyResult<Self> {
        let settings = options.settings();
        let program = py.detach(|| match text {
            Some(text) => draupnir::Program::parse_with(&name.to_string_lossy(), text, &settings),
            None => draupnir::Program::from_file_with(&name, &settings),
        });
        program.map(Self).map_err(errors::raise)
    }

    fn warnings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        errors::diagnostics(py, self.0.warnings())
    }

    /// Gives the outputs, and the warnings of the run.
    fn eval<'py>(
        &self,
        py: Python<'py>,
        inputs: Vec<(String, Bound<'py, PyAny>)>,
        mut keywords: RunOptions<'py>,
    ) -> PyResult<(Vec<Relation>, Bound<'py, PyTuple>)> {
        let (interrupt, raised, callback) = (Interrupt::new(), Arc::new(Mutex::new(None)), keywords.progress.take());
        let options = keywords.options(py)?.interrupt(interrupt.clone()).progress({
            let raised = raised.clone();
            // This runs on the calling thread, which is where Python handles its signals.
            move |progress| {
                if raised.lock().is_none()
                    && let Err(error) = Python::attach(|py| report(py, progress, callback.as_ref()))
                {
                    *raised.lock() = Some(error);
                    interrupt.trigger();
                }
            }
        });
        let sources = inputs.into_iter().map(|(name, object)| Source::of(&name, &object).map(|source| (name, source)));
        let sources = sources.collect::<PyResult<Vec<_>>>()?;
        let outcome = py.detach(|| {
            let add = |both, (name, source): (String, Source)| source.add_to(name, both);
            let (inputs, options) = sources.into_iter().fold((Inputs::new(), options), add);
            self.0.eval(inputs, &options)
        });
        raised.lock().take().map_or(Ok(()), Err)?;
        let results = outcome.map_err(errors::raise)?;
        let relations = results.relations().iter().cloned().map(Relation).collect();
        Ok((relations, errors::diagnostics(py, results.report().warnings())?))
    }
}

fn report(py: Python<'_>, progress: &Progress, callback: Option<&Py<PyAny>>) -> PyResult<()> {
    py.check_signals()?;
    let Some(callback) = callback else { return Ok(()) };
    let phase = match progress.phase() {
        Phase::Starting => "starting",
        Phase::Loading => "loading",
        Phase::Writing => "writing",
        Phase::Ended => "ended",
        _ => "evaluating",
    };
    let fields = PyDict::new(py);
    fields.set_item("phase", phase)?;
    fields.set_item("elapsed", progress.elapsed().as_secs_f64())?;
    fields.set_item("relation", progress.relation())?;
    fields.set_item("stratum", progress.stratum())?;
    fields.set_item("strata", progress.strata())?;
    fields.set_item("round", progress.round())?;
    fields.set_item("tuples", progress.tuples())?;
    fields.set_item("memory", progress.memory())?;
    fields.set_item("spilled", progress.spilled())?;
    callback.call1(py, (py.import("draupnir._values")?.call_method("Progress", (), Some(&fields))?,)).map(drop)
}
