//! The keyword arguments of a run, and a budget that runs share.

use std::path::PathBuf;
use std::time::Duration;

use draupnir::Options;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::errors;

/// As `draupnir.RunOptions` has them, with none left out.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct RunOptions<'py> {
    memory: Option<Bound<'py, PyAny>>,
    threads: Option<isize>,
    temp_dir: Option<PathBuf>,
    max_disk: Option<Bound<'py, PyAny>>,
    budget: Option<Bound<'py, Budget>>,
    timeout: Option<f64>,
    fact_dir: Option<PathBuf>,
    sorted: Option<bool>,
    pub progress: Option<Py<PyAny>>,
}

impl RunOptions<'_> {
    pub fn options(&self, py: Python<'_>) -> PyResult<Options> {
        let refuse = |message| errors::named(py, "OptionError", message);
        let threads = self.threads.map(|count| {
            usize::try_from(count).map_err(|_| refuse(format!("the number of threads cannot be {count}")))
        });
        let timeout = self.timeout.map(|seconds| match seconds >= 0.0 {
            true => Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)),
            false => Err(refuse(format!("a timeout cannot be {seconds} seconds"))),
        });
        let options = space(self.memory.as_ref(), self.temp_dir.as_ref(), self.max_disk.as_ref())?;
        let options = threads.transpose()?.into_iter().fold(options, Options::threads);
        let options = timeout.transpose()?.into_iter().fold(options, Options::time_limit);
        let options = self.budget.iter().map(|budget| budget.get().0.clone()).fold(options, Options::budget);
        Ok(self.fact_dir.iter().fold(options, Options::fact_dir).sorted(self.sorted == Some(true)))
    }
}

fn space(
    memory: Option<&Bound<'_, PyAny>>,
    temp_dir: Option<&PathBuf>,
    max_disk: Option<&Bound<'_, PyAny>>,
) -> PyResult<Options> {
    let options = memory.map(|it| size("memory", it)).transpose()?.into_iter().fold(Options::new(), Options::memory);
    let max_disk = max_disk.map(|it| size("max_disk", it)).transpose()?;
    Ok(temp_dir
        .into_iter()
        .fold(max_disk.into_iter().map(|it| it as u64).fold(options, Options::max_disk), Options::temp_dir))
}

/// A number of bytes, or a text such as "512M".
fn size(name: &str, value: &Bound<'_, PyAny>) -> PyResult<usize> {
    let text: Bound<'_, PyString> = value.str()?;
    let refuse = |cause| errors::named(value.py(), "OptionError", format!("`{name}` cannot be {value:?}: {cause}"));
    draupnir_cli::size::bytes(text.to_str()?).map_err(refuse)
}

/// Memory and scratch space that several runs share, with the results that they leave.
///
/// Each run counts on a part of it: its own `memory`, or else a quarter. It waits until that part is free.
#[pyclass(frozen, module = "draupnir")]
pub struct Budget(draupnir::Budget);

#[pymethods]
impl Budget {
    #[new]
    #[pyo3(signature = (memory, *, temp_dir = None, max_disk = None))]
    fn new(
        memory: &Bound<'_, PyAny>,
        temp_dir: Option<PathBuf>,
        max_disk: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        draupnir::Budget::new(&space(Some(memory), temp_dir.as_ref(), max_disk)?).map(Self).map_err(errors::raise)
    }
}
