//! The keyword arguments of a run, and a budget that runs share.

use std::path::PathBuf;
use std::time::Duration;

use draupnir::Options;
use pyo3::prelude::*;

use crate::errors;
use crate::watcher::Watcher;

/// The keys of `draupnir.RunOptions`, with none left out.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct RunKeywords<'py> {
    memory: Option<SizeArgument<'py>>,
    threads: Option<isize>,
    temp_dir: Option<PathBuf>,
    max_disk: Option<SizeArgument<'py>>,
    budget: Option<Bound<'py, Budget>>,
    timeout: Option<f64>,
    fact_dir: Option<PathBuf>,
    sorted: Option<bool>,
    progress: Option<Py<PyAny>>,
}

impl RunKeywords<'_> {
    /// The options of the engine, and the watcher of the calls that are made under them.
    pub fn split(self, py: Python<'_>) -> PyResult<(Options, Watcher)> {
        let refuse = |message| errors::named(py, "OptionError", message);
        let threads = self.threads.map(|count| {
            usize::try_from(count).map_err(|_| refuse(format!("the number of threads cannot be {count}")))
        });
        let timeout = self.timeout.map(|seconds| match seconds >= 0.0 {
            true => Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)),
            false => Err(refuse(format!("a timeout cannot be {seconds} seconds"))),
        });
        let options = space(self.memory, self.temp_dir, self.max_disk)?;
        let options = threads.transpose()?.into_iter().fold(options, Options::threads);
        let options = timeout.transpose()?.into_iter().fold(options, Options::time_limit);
        let options = self.budget.iter().map(|budget| budget.get().0.clone()).fold(options, Options::budget);
        let options = self.fact_dir.iter().fold(options, Options::fact_dir).sorted(self.sorted == Some(true));
        Ok((options, Watcher::new(self.progress)))
    }
}

/// A number of bytes, or a text such as "512M".
type SizeArgument<'py> = Bound<'py, PyAny>;

fn space(memory: Option<SizeArgument>, temp_dir: Option<PathBuf>, max_disk: Option<SizeArgument>) -> PyResult<Options> {
    let options = bytes("memory", memory)?.into_iter().fold(Options::new(), Options::memory);
    let options = bytes("max_disk", max_disk)?.into_iter().fold(options, |options, it| options.max_disk(it as u64));
    Ok(temp_dir.into_iter().fold(options, Options::temp_dir))
}

fn bytes(name: &str, size: Option<SizeArgument>) -> PyResult<Option<usize>> {
    let Some(size) = size else { return Ok(None) };
    let refuse = |cause| errors::named(size.py(), "OptionError", format!("`{name}` cannot be {size:?}: {cause}"));
    draupnir_cli::size::bytes(size.str()?.to_str()?).map(Some).map_err(refuse)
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
    fn new(memory: SizeArgument, temp_dir: Option<PathBuf>, max_disk: Option<SizeArgument>) -> PyResult<Self> {
        draupnir::Budget::new(&space(Some(memory), temp_dir, max_disk)?).map(Self).map_err(errors::raise)
    }
}
