//! The engine's errors and diagnostics as those of the package.

use std::error::Error as _;
use std::io;

use draupnir::{Diagnostic, Error, ErrorKind, Location, Severity};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

const MODULE: &str = "draupnir._errors";

/// The exception for an error. What the caller's own iterator raised is raised again as it is, and so is a
/// functor's `SystemExit` or `KeyboardInterrupt`.
pub fn raise(error: Error) -> PyErr {
    Python::attach(|py| {
        let cause = error.source().and_then(|source| source.downcast_ref::<PyErr>()).map(|it| it.clone_ref(py));
        match cause {
            Some(cause) if error.kind() == ErrorKind::BadData || !cause.is_instance_of::<PyException>(py) => cause,
            cause => {
                let exception = exception(py, &error).unwrap_or_else(|failure| failure);
                if cause.is_some() {
                    exception.set_cause(py, cause);
                }
                exception
            }
        }
    })
}

/// The package's exception of a class, for a fault that the engine never saw.
pub fn named(py: Python<'_>, class: &str, message: String) -> PyErr {
    let made = py.import(MODULE).and_then(|module| module.call_method1(class, (format!("error: {message}"),)));
    made.map_or_else(|failure| failure, PyErr::from_value)
}

fn exception(py: Python<'_>, error: &Error) -> PyResult<PyErr> {
    let class = match error.kind() {
        ErrorKind::BadProgram => "ProgramError",
        ErrorKind::BadData | ErrorKind::Conversion => "DataError",
        ErrorKind::Evaluation => "EvaluationError",
        ErrorKind::Io if error.io_error_kind() == Some(io::ErrorKind::NotFound) => "MissingFileError",
        ErrorKind::Io | ErrorKind::Damaged | ErrorKind::NewerFormat => "FileError",
        ErrorKind::Unsynced => "UnsyncedError",
        ErrorKind::Budget => "BudgetError",
        ErrorKind::BadOption => "OptionError",
        ErrorKind::TimedOut => "TimeLimitError",
        ErrorKind::Denied => "SandboxError",
        ErrorKind::Locked => "LockedError",
        ErrorKind::NotFound => "NoProofError",
        _ => "Error",
    };
    let exception = py.import(MODULE)?.call_method1(class, (error.to_string(),))?;
    exception.setattr("diagnostics", diagnostics(py, error.diagnostics())?)?;
    exception.setattr("committed", error.is_committed())?;
    Ok(PyErr::from_value(exception))
}

pub fn diagnostics<'py>(py: Python<'py>, all: &[Diagnostic]) -> PyResult<Bound<'py, PyTuple>> {
    let convert = |diagnostic: &Diagnostic| {
        let fields = PyDict::new(py);
        let (start, end) = (diagnostic.location(), diagnostic.end());
        fields.set_item("is_error", diagnostic.severity() == Severity::Error)?;
        fields.set_item("message", diagnostic.message())?;
        fields.set_item("hint", diagnostic.hint())?;
        fields.set_item("name", diagnostic.name())?;
        fields.set_item("file", start.map(Location::file))?;
        fields.set_item("line", start.map(Location::line))?;
        fields.set_item("column", start.map(Location::column))?;
        fields.set_item("end_line", end.map(Location::line))?;
        fields.set_item("end_column", end.map(Location::column))?;
        fields.set_item("rendered", diagnostic.to_string())?;
        py.import(MODULE)?.call_method("Diagnostic", (), Some(&fields))
    };
    PyTuple::new(py, all.iter().map(convert).collect::<PyResult<Vec<_>>>()?)
}
