//! A result, as tuples and as an Arrow stream.

use draupnir::ErrorKind;
use draupnir::arrow_array::ffi_stream::FFI_ArrowArrayStream;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict, PyTuple};

use crate::datum::Datum;
use crate::errors;
use crate::stream::STREAM;

/// `list` runs no bytecode, so Ctrl-C is looked for after this many rows, which take about a millisecond.
const ROWS_BETWEEN_CHECKS: usize = 4096;

/// An output relation, or those of its rows that have a key.
///
/// Its rows stay in the engine, inside the budget of their run. Iterating streams them as tuples, and pandas, Polars,
/// PyArrow and DuckDB take them through the Arrow stream interface.
#[pyclass(frozen, module = "draupnir")]
pub struct Relation(pub draupnir::Relation);

impl Relation {
    pub fn all(relations: &[draupnir::Relation]) -> Vec<Self> {
        relations.iter().cloned().map(Self).collect()
    }
}

#[pymethods]
impl Relation {
    /// The declared name.
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// The names of its columns.
    #[getter]
    fn columns<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.columns())
    }

    /// The rows that have these values in their leading columns, and in the named ones.
    ///
    /// The first look-up by some columns may build an index, which is kept.
    #[pyo3(signature = (*leading, **named))]
    fn lookup(&self, leading: &Bound<'_, PyTuple>, named: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        let py = leading.py();
        let key = match named.map(|named| Datum::of(named)).transpose()? {
            Some(Datum::Named(mut fields)) if leading.len() <= self.0.columns().len() => {
                for (name, value) in self.0.columns().zip(leading) {
                    fields.push((name.to_owned(), Datum::of(&value)?));
                }
                Datum::Named(fields)
            }
            _ => Datum::of(leading)?,
        };
        py.detach(|| self.0.lookup(&key)).map(Self).map_err(errors::raise)
    }

    /// As in a set, what could be no row is not in it.
    fn __contains__(&self, row: &Bound<'_, PyAny>) -> PyResult<bool> {
        let py = row.py();
        let count = self.0.columns().len();
        let key = match Datum::of(row) {
            Ok(Datum::List(values)) if values.len() == count => Datum::List(values),
            Ok(Datum::Named(fields)) if fields.len() == count => Datum::Named(fields),
            Ok(Datum::List(_) | Datum::Named(_)) => return Ok(false),
            Ok(value) if count == 1 => Datum::List(vec![value]),
            Ok(_) => return Ok(false),
            Err(cause) if cause.is_instance_of::<PyTypeError>(py) || cause.is_instance_of::<PyValueError>(py) => {
                return Ok(false);
            }
            Err(cause) => return Err(cause),
        };
        match py.detach(|| self.0.lookup(&key)) {
            Err(error) if error.kind() == ErrorKind::Conversion => Ok(false),
            found => Ok(!found.map_err(errors::raise)?.is_empty()),
        }
    }

    fn __len__(&self) -> usize {
        self.0.len() as usize
    }

    fn __iter__(&self) -> Rows {
        Rows { rows: self.0.rows(), taken: 0 }
    }

    fn __repr__(&self) -> String {
        let columns = self.0.columns().collect::<Vec<_>>().join(", ");
        let plural = if self.0.len() == 1 { "" } else { "s" };
        format!("<Relation {}({columns}) of {} row{plural}>", self.name(), self.0.len())
    }

    /// The interface leaves it to the producer whether to follow a requested schema.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        #[expect(unused_variables, reason = "callers pass it by name")] requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(self.0.batches())), STREAM)
    }
}

#[pyclass(module = "draupnir._native")]
struct Rows {
    rows: draupnir::Rows<Datum>,
    taken: usize,
}

#[pymethods]
impl Rows {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.taken += 1;
        if self.taken.is_multiple_of(ROWS_BETWEEN_CHECKS) {
            py.check_signals()?;
        }
        self.rows.next().map(|row| row.map_err(errors::raise)?.into_pyobject(py)).transpose()
    }
}
