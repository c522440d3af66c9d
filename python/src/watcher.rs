//! Lets Python handle its signals, and call a progress callback, while the engine works.

use std::sync::Arc;

use draupnir::{Interrupt, Options, Phase, Progress};
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors;

/// What is raised meanwhile stops the call.
#[derive(Clone)]
pub struct Watcher {
    interrupt: Interrupt,
    raised: Arc<Mutex<Option<PyErr>>>,
    callback: Option<Arc<Py<PyAny>>>,
}

impl Watcher {
    pub fn new(callback: Option<Py<PyAny>>) -> Self {
        Self { interrupt: Interrupt::new(), raised: Arc::default(), callback: callback.map(Arc::new) }
    }

    /// A watcher with the same callback, for calls that are stopped apart from this one's.
    pub fn another(&self) -> Self {
        Self { callback: self.callback.clone(), ..Self::new(None) }
    }

    pub fn watching(&self, options: Options) -> Options {
        let Self { interrupt, raised, callback } = self.clone();
        // This runs on the calling thread, which is where Python handles its signals.
        options.interrupt(interrupt.clone()).progress(move |progress| {
            if raised.lock().is_none()
                && let Err(error) = Python::attach(|py| report(py, progress, callback.as_deref()))
            {
                *raised.lock() = Some(error);
                interrupt.trigger();
            }
        })
    }

    /// Calls the engine, under options that it is [watching](Self::watching), without the GIL.
    pub fn call<T: Send>(
        &self,
        py: Python<'_>,
        call: impl FnOnce() -> Result<T, draupnir::Error> + Send,
    ) -> PyResult<T> {
        let outcome = py.detach(call);
        let raised = self.raised.lock().take().inspect(|_| self.interrupt.reset());
        raised.map_or_else(|| outcome.map_err(errors::raise), Err)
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
