//! The native half of the Python package, `draupnir._native`. It uses nothing but the engine's public API.
//!
//! The GIL is released whenever the engine works, and taken only to run Python's own code or to convert its values.

mod database;
mod datum;
mod errors;
mod inputs;
mod options;
mod program;
mod relation;
mod stream;
mod watcher;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the `draupnir` command, and gives its exit status.
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| draupnir_cli::main_in_interpreter(arguments))
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<database::Database>()?;
    module.add_class::<database::Rule>()?;
    module.add_class::<database::Snapshot>()?;
    module.add_class::<database::Transaction>()?;
    module.add_class::<options::Budget>()?;
    module.add_class::<program::Program>()?;
    module.add_class::<relation::Relation>()?;
    module.add_function(wrap_pyfunction!(command, module)?)
}
