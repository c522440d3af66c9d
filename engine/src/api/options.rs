//! How a program is run.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::{fs, io, thread};

use super::{Error, ErrorKind, Interrupt, machine};
use crate::schedule::Tuning;

/// The smallest memory budget, in bytes: 32 MiB.
pub const MINIMUM_MEMORY: usize = 32 << 20;

/// More than any machine has cores, and few enough to start in a moment.
const MAXIMUM_THREADS: usize = 4096;

/// The budget on a system that will not say how much memory it has.
const FALLBACK_MEMORY: usize = 1 << 30;

/// The resources and folders of a run. The threads and the budget never change a result.
///
/// ```
/// let options = draupnir::Options::new().threads(4).memory(512 << 20).fact_dir("facts").output_dir("out");
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    threads: Option<usize>,
    memory: Option<usize>,
    temp_dir: Option<PathBuf>,
    pub(crate) max_disk: Option<u64>,
    pub(crate) interrupt: Option<Interrupt>,
    pub(crate) sorted: bool,
    fact_dir: PathBuf,
    output_dir: PathBuf,
    outputs_to_stdout: bool,
    /// The shared libraries that hold functors, each as the `name` of `libname.so`, and the folders to look in first.
    pub(crate) libraries: Vec<String>,
    pub(crate) library_dirs: Vec<PathBuf>,
    /// Whether floats are written with Soufflé's 9 or 17 digits, and not with the fewest that read back.
    pub(crate) fixed_float_digits: bool,
    /// Whether a fact file that does not exist is an empty relation.
    pub(crate) missing_inputs_are_empty: bool,
    pub(crate) tuning: Tuning,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The most threads that work at once, from 1 to 4096. The default is one for each core.
    pub fn threads(self, count: usize) -> Self {
        Self { threads: Some(count), ..self }
    }

    /// The memory budget in bytes, at least [`MINIMUM_MEMORY`]. What does not fit goes to scratch files.
    ///
    /// The default is half of what the process may use: the limit of its control group, or else the RAM.
    pub fn memory(self, bytes: usize) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    /// The folder for scratch files, which must exist. They have no names, and vanish with the run.
    ///
    /// The default is the system's temporary folder, or `/var/tmp` if that one is held in RAM.
    pub fn temp_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { temp_dir: Some(folder.into()), ..self }
    }

    /// The most bytes that scratch files take at once. Output files do not count. The default is no limit.
    pub fn max_disk(self, bytes: u64) -> Self {
        Self { max_disk: Some(bytes), ..self }
    }

    /// Lets another thread stop the run.
    pub fn interrupt(self, interrupt: Interrupt) -> Self {
        Self { interrupt: Some(interrupt), ..self }
    }

    /// Writes the rows of each output in the order of their values, column by column. Symbols compare by their bytes.
    pub fn sorted(self, enabled: bool) -> Self {
        Self { sorted: enabled, ..self }
    }

    /// The folder that `.input` reads from. The default is the working directory.
    pub fn fact_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { fact_dir: folder.into(), ..self }
    }

    /// The folder that `.output` writes to, which must exist. The default is the working directory.
    pub fn output_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { output_dir: folder.into(), ..self }
    }

    /// Turns every `.output` into a block on standard output, with a line of column names. No file is written.
    pub fn outputs_to_stdout(self, enabled: bool) -> Self {
        Self { outputs_to_stdout: enabled, ..self }
    }

    /// Refuses what cannot be used, and settles the defaults, so that they are the same for a whole run.
    pub(crate) fn resolve(&self) -> Result<Self, Error> {
        let (threads, memory, temp_dir) = (self.thread_count(), self.memory_limit(), self.temp_folder());
        if !(1..=MAXIMUM_THREADS).contains(&threads) {
            let message = format!("the number of threads must be from 1 to {MAXIMUM_THREADS}, not {threads}");
            return Err(Error::new(ErrorKind::BadOption, message));
        }
        if memory < MINIMUM_MEMORY {
            let minimum = MINIMUM_MEMORY >> 20;
            let message = format!("a memory budget of {memory} bytes is below the minimum of {minimum} MiB");
            return Err(Error::new(ErrorKind::BadOption, message));
        }
        if self.temp_dir.is_some() {
            let action = format!("keep scratch files in {}", temp_dir.display());
            check_folder(&temp_dir).map_err(|cause| Error::io(action, &cause))?;
        }
        Ok(self.clone().threads(threads).memory(memory).temp_dir(temp_dir))
    }

    pub(crate) fn thread_count(&self) -> usize {
        self.threads.unwrap_or_else(|| thread::available_parallelism().map_or(1, NonZero::get).min(MAXIMUM_THREADS))
    }

    pub(crate) fn memory_limit(&self) -> usize {
        let half = |bytes: u64| usize::try_from(bytes / 2).unwrap_or(usize::MAX / 2).max(MINIMUM_MEMORY);
        self.memory.unwrap_or_else(|| machine::usable_memory().map_or(FALLBACK_MEMORY, half))
    }

    pub(crate) fn temp_folder(&self) -> PathBuf {
        self.temp_dir.clone().unwrap_or_else(machine::scratch_folder)
    }

    /// Empty for the working directory, which `Path::join` takes well.
    pub(crate) fn fact_folder(&self) -> &Path {
        &self.fact_dir
    }

    /// Empty for the working directory; nothing if every output goes to standard output.
    pub(crate) fn output_folder(&self) -> Option<&Path> {
        (!self.outputs_to_stdout).then_some(&self.output_dir)
    }
}

fn check_folder(folder: &Path) -> io::Result<()> {
    if !fs::metadata(folder)?.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    Ok(rustix::fs::access(folder, rustix::fs::Access::WRITE_OK)?)
}
