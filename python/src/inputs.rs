//! What Python gives for a relation: a path, an Arrow stream, or any iterable of rows.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use draupnir::Inputs;
use pyo3::exceptions::{PyException, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyIterator, PyMapping, PyString};

use crate::datum::Datum;
use crate::{errors, stream};

/// The rows, and their text, that are converted each time the GIL is taken. Taking it from a busy thread costs 5 ms.
const ROWS_AT_ONCE: usize = 8192;
const TEXT_AT_ONCE: usize = 256 << 10;

/// The time after which fewer will do, so that a slow iterator does not keep the run from its time limit.
const TIME_AT_ONCE: Duration = Duration::from_millis(25);

/// What Python has given for one relation. The engine's `Inputs` cannot cross to where the GIL is released, and this can.
type AddInput = Box<dyn FnOnce(Inputs<'static>) -> Inputs<'static> + Send>;

/// The names of relations, each with what Python has given for it.
pub type NamedInputs<'py> = Vec<(String, Bound<'py, PyAny>)>;

/// Checks the inputs, and gives a function that makes the engine's of them without the GIL.
pub fn prepare(given: NamedInputs<'_>) -> PyResult<impl FnOnce() -> Inputs<'static> + Send + use<>> {
    let all = given.into_iter().map(|(relation, object)| input(relation, &object)).collect::<PyResult<Vec<_>>>()?;
    Ok(|| all.into_iter().fold(Inputs::new(), |inputs, add| add(inputs)))
}

fn input(relation: String, object: &Bound<'_, PyAny>) -> PyResult<AddInput> {
    if object.is_instance_of::<PyString>() || object.get_type().hasattr("__fspath__")? {
        let path: PathBuf = object.extract()?;
        return Ok(Box::new(|inputs| inputs.file(relation, path)));
    }
    if object.get_type().name()? == "LazyFrame" {
        let message = format!("the input `{relation}` is a LazyFrame; its `collect()` gives a data frame");
        return Err(PyTypeError::new_err(message));
    }
    if object.hasattr("__arrow_c_stream__")? {
        let batches = stream::batches(object.clone().unbind());
        return Ok(Box::new(|inputs| inputs.batches(relation, batches)));
    }
    // Iterating over these would give their keys or their bytes.
    let is_misleading = object.cast::<PyMapping>().is_ok()
        || object.is_instance_of::<PyBytes>()
        || object.is_instance_of::<PyByteArray>();
    let Some(items) = object.try_iter().ok().filter(|_| !is_misleading) else {
        let name = object.get_type().name()?;
        let wanted = "an iterable of rows, a data frame or a path";
        return Err(PyTypeError::new_err(format!("the input `{relation}` must be {wanted}, not `{name}`")));
    };
    let rows = RowIterator { relation, items: Some(items.unbind()), ready: VecDeque::new(), taken: 0 };
    Ok(Box::new(|inputs| inputs.try_rows(rows.relation.clone(), rows)))
}

/// Runs an iterator of Python, from a thread that does not hold the GIL.
struct RowIterator {
    relation: String,
    /// The iterator, until it has ended or raised.
    items: Option<Py<PyIterator>>,
    ready: VecDeque<PyResult<Datum>>,
    taken: u64,
}

impl RowIterator {
    fn refill(&mut self, py: Python<'_>) {
        let Some(mut items) = self.items.take().map(|items| items.into_bound(py)) else { return };
        let mut text_bytes = 0;
        let start = Instant::now();
        while self.ready.len() < ROWS_AT_ONCE && text_bytes < TEXT_AT_ONCE {
            let Some(item) = items.next() else { return };
            self.taken += 1;
            let row =
                item.and_then(|item| Datum::of(&item).map(Datum::into_row).map_err(|cause| self.misfit(py, cause)));
            let Ok(datum) = &row else { return self.ready.push_back(row) };
            text_bytes += datum.text_bytes();
            self.ready.push_back(row);
            if start.elapsed() > TIME_AT_ONCE {
                break;
            }
        }
        self.items = Some(items.unbind());
    }

    fn misfit(&self, py: Python<'_>, cause: PyErr) -> PyErr {
        let message = format!("cannot load `{}`: row {}: {}", self.relation, self.taken, cause.value(py));
        if cause.is_instance_of::<PyException>(py) { errors::named(py, "DataError", message) } else { cause }
    }
}

impl Iterator for RowIterator {
    type Item = PyResult<Datum>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ready.is_empty() && self.items.is_some() {
            Python::attach(|py| self.refill(py));
        }
        self.ready.pop_front()
    }
}
