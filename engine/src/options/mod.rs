//! How a program is run: its options, and the limits on memory, disk and time that follow from them.

mod budget;
mod enclosing;
mod limits;
mod machine;
mod quota;
mod watch;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, fs, io};

pub use self::budget::Budget;
pub(crate) use self::enclosing::Enclosing;
pub(crate) use self::limits::{budget_beside, data_limit, program_room, weight_of};
pub(crate) use self::machine::{STACK_BYTES, most_memory};
pub(crate) use self::quota::Quota;
pub(crate) use self::watch::{Watch, check_unstarted};
use crate::tuning::Tuning;
use crate::{Error, ErrorKind, Interrupt, Monitor, Progress};

/// The limits of a run in a sandbox, where the host sets none.
const SANDBOX_TIME: Duration = Duration::from_secs(60);
const SANDBOX_MEMORY: usize = 1 << 30;
const SANDBOX_DISK: u64 = 4 << 30;

/// Names of relations, each with a path or `-`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Redirections {
    pub inputs: Vec<(String, PathBuf)>,
    pub outputs: Vec<(String, PathBuf)>,
}

/// The smallest memory budget, in bytes: 32 MiB.
pub const MINIMUM_MEMORY: usize = 32 << 20;

/// More than any machine has cores, and few enough to start in a moment.
const MAXIMUM_THREADS: usize = 4096;

/// The resources and folders of a run. The threads and the budget never change a result.
///
/// The pragmas `fact-dir`, `output-dir`, `jobs`, `libraries` and `library-dir` of a program replace the defaults.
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
    pub(crate) budget: Option<Budget>,
    pub(crate) time_limit: Option<Duration>,
    /// When one run reaches that limit.
    pub(crate) deadline: Option<Instant>,
    pub(crate) progress: Option<Callback>,
    /// What is left for the output files of one run in a sandbox.
    pub(crate) quota: Option<Arc<Quota>>,
    /// Whether the host takes the outputs, and so may give the inputs.
    pub(crate) keeps_outputs: bool,
    pub(crate) interrupt: Option<Interrupt>,
    pub(crate) monitor: Option<Monitor>,
    pub(crate) sorted: bool,
    pub(crate) fact_dir: Option<PathBuf>,
    pub(crate) output_dir: Option<PathBuf>,
    outputs_to_stdout: bool,
    /// The shared libraries that hold functors, each as the `name` of `libname.so`, and the folders to look in first.
    pub(crate) libraries: Vec<String>,
    pub(crate) library_dirs: Vec<PathBuf>,
    /// Whether floats are written with Soufflé's 9 or 17 digits, and not with the fewest that read back.
    pub(crate) fixed_float_digits: bool,
    /// Whether a fact file that does not exist is an empty relation.
    pub(crate) missing_inputs_are_empty: bool,
    pub(crate) exact_files: bool,
    pub(crate) guard_formulas: Option<bool>,
    pub(crate) replaces_database: bool,
    pub(crate) on_commit: Option<Callback<()>>,
    pub(crate) redirections: Redirections,
    pub(crate) tuning: Tuning,
}

#[derive(Clone)]
pub(crate) struct Callback<T = Progress>(pub Arc<dyn Fn(&T) + Send + Sync>);

impl<T> fmt::Debug for Callback<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Callback")
    }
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
    /// The default is half of what the process may use: the least of the RAM, the limits of its control groups, and what
    /// `ulimit -v` and `ulimit -d` leave. A budget that those limits have no room for is lowered to fit them.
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

    /// Takes the memory and the scratch files from a budget that other runs share. [`Self::memory`] is then the part of it
    /// that this run counts on. A run is refused if it names another folder for scratch files, or a lower limit on them.
    pub fn budget(self, budget: Budget) -> Self {
        Self { budget: Some(budget), ..self }
    }

    /// Ends a run with [`ErrorKind::TimedOut`] this long after its call, which includes any wait for a shared budget.
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { time_limit: Some(limit), ..self }
    }

    /// Is called on the thread that started the run: twenty times a second, and once when it has ended.
    pub fn progress(self, callback: impl Fn(&Progress) + Send + Sync + 'static) -> Self {
        Self { progress: Some(Callback(Arc::new(callback))), ..self }
    }

    /// Lets another thread stop the run.
    pub fn interrupt(self, interrupt: Interrupt) -> Self {
        Self { interrupt: Some(interrupt), ..self }
    }

    /// Lets any thread see the progress of the run, and take its profile.
    pub fn monitor(self, monitor: Monitor) -> Self {
        Self { monitor: Some(monitor), ..self }
    }

    /// Gives the rows of each output in the order of their values, column by column. Symbols compare by their bytes.
    pub fn sorted(self, enabled: bool) -> Self {
        Self { sorted: enabled, ..self }
    }

    /// The folder that `.input` reads from. The default is the working directory.
    pub fn fact_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { fact_dir: Some(folder.into()), ..self }
    }

    /// The folder that `.output` writes to, which must exist. The default is the working directory.
    pub fn output_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { output_dir: Some(folder.into()), ..self }
    }

    /// Reads a relation from a file, in place of its `.input` directives if it has any. Several files add up.
    ///
    /// The format follows the name. The path may be a glob, or `-` for standard input, and is not taken from
    /// [`Self::fact_dir`].
    pub fn input_file(mut self, relation: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        self.redirections.inputs.push((relation.into(), path.into()));
        self
    }

    /// Writes a relation to a file, in place of its `.output` directives if it has any. It may go to several.
    ///
    /// The format follows the name. The path may be `-` for bare rows on standard output, and is not taken from
    /// [`Self::output_dir`].
    pub fn output_file(mut self, relation: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        self.redirections.outputs.push((relation.into(), path.into()));
        self
    }

    /// Reads and writes files as Soufflé does: a name says nothing of the format, and nothing is sought or guessed.
    pub fn exact_files(self, enabled: bool) -> Self {
        Self { exact_files: enabled, ..self }
    }

    /// Says where a `'` is written before what a spreadsheet would run as a formula.
    ///
    /// By default that is at the start of a symbol in CSV and TSV, where reading takes it off again. `false` writes none.
    /// `true` also guards Soufflé's text and each `;` inside a symbol, and those marks read back as part of it.
    pub fn guard_formulas(self, enabled: bool) -> Self {
        Self { guard_formulas: Some(enabled), ..self }
    }

    /// Lets [`Database::create`](crate::Database::create) discard the updates of a database that is in its folder.
    pub fn replace_database(self, enabled: bool) -> Self {
        Self { replaces_database: enabled, ..self }
    }

    /// Is called, on any thread, just before a commit to a database takes effect. A process that ends before the callback
    /// has returned leaves the database as it was, so a host that must end itself can say whether the commit stands.
    pub fn on_commit(self, callback: impl Fn() + Send + Sync + 'static) -> Self {
        Self { on_commit: Some(Callback(Arc::new(move |()| callback()))), ..self }
    }

    /// Turns every `.output` into a block on standard output, with a line of column names. No file is written.
    pub fn outputs_to_stdout(self, enabled: bool) -> Self {
        Self { outputs_to_stdout: enabled, ..self }
    }

    /// Adds `libname.so` to the shared libraries that hold the program's functors. With none, it is `libfunctors.so`.
    pub fn library(mut self, name: impl Into<String>) -> Self {
        self.libraries.push(name.into());
        self
    }

    /// Adds a folder to those in which shared libraries are sought before the system's loader is asked.
    pub fn library_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.library_dirs.push(folder.into());
        self
    }

    /// Writes floats with 17 significant digits, or 9 at 32 bits, as Soufflé does. The default is the fewest that read
    /// back as the same value.
    pub fn fixed_float_digits(self, enabled: bool) -> Self {
        Self { fixed_float_digits: enabled, ..self }
    }

    /// Takes a fact file that does not exist for an empty one. By default it is an error.
    pub fn missing_inputs_are_empty(self, enabled: bool) -> Self {
        Self { missing_inputs_are_empty: enabled, ..self }
    }

    /// Takes from the pragmas of a program what the caller has left open.
    pub(super) fn with_pragmas(&self, pragmas: &[(String, String)]) -> Result<Self, Error> {
        let mut options = self.clone();
        for (key, value) in pragmas {
            match key.as_str() {
                "fact-dir" if self.fact_dir.is_none() => options.fact_dir = Some(value.into()),
                "output-dir" if self.output_dir.is_none() => {
                    options.outputs_to_stdout = self.outputs_to_stdout || value == "-";
                    options.output_dir = Some(value.into());
                }
                "jobs" if self.threads.is_none() => options.threads = pragma_threads(value)?,
                "libraries" if self.libraries.is_empty() => {
                    options.libraries.extend(value.split_whitespace().map(String::from));
                }
                "library-dir" if self.library_dirs.is_empty() => options.library_dirs.push(value.into()),
                _ => {}
            }
        }
        Ok(options)
    }

    /// Sets the limits of a sandbox that the caller has left open.
    pub(super) fn confined(&self) -> Result<Self, Error> {
        let owner = self.budget.as_ref().map_or(self, Budget::options);
        if self.budget.is_some() && owner.max_disk.is_none() {
            let message = "a program in a sandbox can share only a budget that has a limit on its scratch files";
            return Err(Error::new(ErrorKind::BadOption, message));
        }
        let memory = self.memory.unwrap_or_else(|| self.memory_limit().min(SANDBOX_MEMORY));
        let disk = self.max_disk.or(owner.max_disk).unwrap_or(SANDBOX_DISK);
        let options = self.clone().memory(memory).max_disk(disk).time_limit(self.time_limit.unwrap_or(SANDBOX_TIME));
        Ok(Self { quota: Some(Arc::new(Quota::new(disk))), ..options })
    }

    pub(crate) fn with_space_of(&self, other: &Self) -> Self {
        let Self { memory, temp_dir, max_disk, budget, tuning, .. } = other.clone();
        Self { memory, temp_dir, max_disk, budget, tuning, ..self.clone() }
    }

    pub(super) fn without_budget(&self) -> Self {
        Self { budget: None, ..self.clone() }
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
        if let Some(whole) = self.budget.as_ref().map(|it| it.options().memory_limit()).filter(|&it| it < memory) {
            let message = format!("a run cannot have {memory} bytes of a shared budget of {whole}");
            return Err(Error::new(ErrorKind::BadOption, message));
        }
        self.budget.iter().try_for_each(|budget| self.check_scratch_of(budget.options()))?;
        if self.temp_dir.is_some() {
            let action = format!("keep scratch files in {}", temp_dir.display());
            check_folder(&temp_dir).map_err(|cause| Error::io(action, &cause))?;
        }
        let deadline = self.time_limit.and_then(|limit| Instant::now().checked_add(limit));
        Ok(Self { deadline, ..self.clone() }.threads(threads).memory(memory).temp_dir(temp_dir))
    }

    /// Refuses what a run asks of its scratch files, if those of its shared budget do not keep to it.
    fn check_scratch_of(&self, owner: &Self) -> Result<(), Error> {
        let option = if self.max_disk.is_some_and(|own| own < owner.max_disk.unwrap_or(u64::MAX)) {
            "max_disk"
        } else if self.temp_dir.is_some() && self.temp_dir != owner.temp_dir {
            "temp_dir"
        } else {
            return Ok(());
        };
        let message =
            format!("a run that shares a budget shares its scratch files, and cannot have its own `{option}`");
        Err(Error::with_hint(ErrorKind::BadOption, message, format!("give `{option}` to the budget")))
    }

    pub(crate) fn thread_count(&self) -> usize {
        machine::threads(self.threads.unwrap_or_else(|| machine::CORES.min(MAXIMUM_THREADS)))
    }

    pub(crate) fn memory_limit(&self) -> usize {
        let own = || machine::memory(self.memory, self.thread_count());
        self.budget.as_ref().map_or_else(own, |shared| self.memory.unwrap_or_else(|| shared.default_part()))
    }

    pub(crate) fn temp_folder(&self) -> PathBuf {
        let owner = self.budget.as_ref().map_or(self, Budget::options);
        owner.temp_dir.clone().unwrap_or_else(machine::scratch_folder)
    }

    /// Empty for the working directory, which `Path::join` takes well.
    pub(crate) fn fact_folder(&self) -> &Path {
        self.fact_dir.as_deref().unwrap_or(Path::new(""))
    }

    /// Empty for the working directory; nothing if every output goes to standard output.
    pub(crate) fn output_folder(&self) -> Option<&Path> {
        (!self.outputs_to_stdout).then(|| self.output_dir.as_deref().unwrap_or(Path::new("")))
    }
}

fn pragma_threads(value: &str) -> Result<Option<usize>, Error> {
    let count = value.parse().ok().filter(|count| (1..=MAXIMUM_THREADS).contains(count));
    if count.is_none() && value != "auto" {
        let message = format!("the pragma `jobs` must be `auto` or from 1 to {MAXIMUM_THREADS}, not {value:?}");
        return Err(Error::new(ErrorKind::BadProgram, message));
    }
    Ok(count)
}

fn check_folder(folder: &Path) -> io::Result<()> {
    if !fs::metadata(folder)?.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    Ok(rustix::fs::access(folder, rustix::fs::Access::WRITE_OK)?)
}
