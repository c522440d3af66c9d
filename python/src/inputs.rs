//! What Python gives for a relation: a path, an Arrow stream, or any iterable of rows.

use std::collections::VecDeque;
use std::path::PathBuf;

use draupnir::arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use draupnir::{Inputs, Options};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCapsule, PyIterator, PyMapping, PyString};

use crate::datum::Datum;
use crate::errors;
use crate::relation::STREAM;

/// The rows, and their text, that are converted each time the GIL is taken. Taking it from a busy thread costs 5 ms.
const ROWS_AT_ONCE: usize = 8192;
const TEXT_AT_ONCE: usize = 256 << 10;

pub enum Source {
    File(PathBuf),
    Arrow(RecordBatchStreamReader),
    Rows(Rows),
}

impl Source {
    pub fn of(relation: &str, object: &Bound<'_, PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<PyString>() || object.get_type().hasattr("__fspath__")? {
            return object.extract().map(Self::File);
        }
        if let Some(export) = object.getattr_opt("__arrow_c_stream__")? {
            let capsule = export.call0()?.cast_into::<PyCapsule>()?;
            let stream = capsule.pointer_checked(Some(STREAM))?.cast::<FFI_ArrowArrayStream>();
            // SAFETY: a capsule of that name holds a stream, which is moved out of it as the interface prescribes.
            let reader = unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr()) };
            let refusal = |cause| errors::named(object.py(), "DataError", format!("cannot load `{relation}`: {cause}"));
            return reader.map(Self::Arrow).map_err(refusal);
        }
        // Iterating over these would give their keys or their bytes.
        let is_misleading = object.cast::<PyMapping>().is_ok() || object.is_instance_of::<PyBytes>();
        let Some(items) = object.try_iter().ok().filter(|_| !is_misleading) else {
            let name = object.get_type().name()?;
            let wanted = "an iterable of rows, a data frame or a path";
            return Err(PyTypeError::new_err(format!("the input `{relation}` must be {wanted}, not `{name}`")));
        };
        Ok(Self::Rows(Rows {
            relation: relation.into(),
            items: Some(items.unbind()),
            ready: VecDeque::new(),
            taken: 0,
        }))
    }

    pub fn add_to(self, relation: String, (inputs, options): (Inputs<'static>, Options)) -> (Inputs<'static>, Options) {
        match self {
            Self::File(path) => (inputs, options.input_file(relation, path)),
            Self::Arrow(batches) => (inputs.batches(relation, batches), options),
            Self::Rows(rows) => (inputs.try_rows(relation, rows), options),
        }
    }
}

/// Runs an iterator of Python, from a thread that does not hold the GIL.
pub struct Rows {
    relation: String,
    /// Nothing once it has ended or raised.
    items: Option<Py<PyIterator>>,
    ready: VecDeque<PyResult<Datum>>,
    taken: u64,
}

impl Rows {
    fn refill(&mut self, py: Python<'_>) {
        let Some(mut items) = self.items.take().map(|items| items.into_bound(py)) else { return };
        let mut text_bytes = 0;
        while self.ready.len() < ROWS_AT_ONCE && text_bytes < TEXT_AT_ONCE {
            let Some(item) = items.next() else { return };
            self.taken += 1;
            let row = item.and_then(|item| Datum::of(&item).map_err(|cause| self.misfit(py, cause)));
            let Ok(datum) = &row else { return self.ready.push_back(row) };
            text_bytes += datum.text_bytes();
            self.ready.push_back(row);
        }
        self.items = Some(items.unbind());
    }

    fn misfit(&self, py: Python<'_>, cause: PyErr) -> PyErr {
        let message = format!("cannot load `{}`: row {}: {}", self.relation, self.taken, cause.value(py));
        if cause.is_instance_of::<pyo3::exceptions::PyException>(py) {
            errors::named(py, "DataError", message)
        } else {
            cause
        }
    }
}

impl Iterator for Rows {
    type Item = PyResult<Datum>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ready.is_empty() && self.items.is_some() {
            Python::attach(|py| self.refill(py));
        }
        self.ready.pop_front()
    }
}
