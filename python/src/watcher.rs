//! Lets Python handle its signals, and call a progress callback, while the engine works.

use std::sync::Arc;

use draupnir::{Error, ErrorKind, Interrupt, Options, Progress};
use parking_lot::Mutex;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors;

/// The value of a call that has committed, and an exception that came too late to stop it.
type Committed<T> = (T, Option<PyErr>);

/// Watches calls of the engine. An exception that Python raises during a call stops it.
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

    /// Calls the engine without the GIL, under options that this is [watching](Self::watching).
    pub fn call<T: Send>(&self, py: Python<'_>, call: impl FnOnce() -> Result<T, Error> + Send) -> PyResult<T> {
        let outcome = py.detach(call);
        self.take_raised().map_or_else(|| outcome.map_err(errors::raise), Err)
    }

    /// Makes a call that commits, and gives with its value a `KeyboardInterrupt` or the like that came too late to stop it.
    ///
    /// An ordinary exception must mean that nothing has changed. So one that the progress callback raises too late goes to
    /// `sys.unraisablehook`.
    pub fn commit<T: Send>(
        &self,
        py: Python<'_>,
        call: impl FnOnce() -> Result<T, Error> + Send,
    ) -> PyResult<Committed<T>> {
        match (py.detach(call), self.take_raised()) {
            (Ok(value), Some(late)) if late.is_instance_of::<PyException>(py) => {
                late.write_unraisable(py, None);
                Ok((value, None))
            }
            (Ok(value), late) => Ok((value, late)),
            (Err(error), Some(raised)) if error.kind() != ErrorKind::Unsynced => Err(raised),
            (Err(error), _) => Err(errors::raise(error)),
        }
    }

    fn take_raised(&self) -> Option<PyErr> {
        self.raised.lock().take().inspect(|_| self.interrupt.reset())
    }
}

fn report(py: Python<'_>, progress: &Progress, callback: Option<&Py<PyAny>>) -> PyResult<()> {
    py.check_signals()?;
    let Some(callback) = callback else { return Ok(()) };
    let fields = PyDict::new(py);
    fields.set_item("phase", format!("{:?}", progress.phase()).to_lowercase())?;
    fields.set_item("elapsed", progress.elapsed().as_secs_f64())?;
    fields.set_item("relation", progress.relation())?;
    fields.set_item("stratum", progress.stratum())?;
    fields.set_item("strata", progress.strata())?;
    fields.set_item("round", progress.round())?;
    fields.set_item("tuples", progress.tuples())?;
    fields.set_item("memory", progress.memory())?;
    fields.set_item("spilled", progress.spilled())?;
    fields.set_item("read_back", progress.read_back())?;
    callback.call1(py, (py.import("draupnir._values")?.call_method("Progress", (), Some(&fields))?,)).map(drop)
}
