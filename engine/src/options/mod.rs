//! How a program is run.

mod budget;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use draupnir_connectors::RunOptions;
use draupnir_runtime::Callback;

use crate::{Interrupt, Monitor, Progress};

pub use self::budget::Budget;

/// The resources and folders of a run. The threads and the budget never change a result.
///
/// The pragmas `fact-dir`, `output-dir`, `jobs`, `libraries` and `library-dir` of a program replace the defaults.
///
/// ```
/// let options = draupnir::Options::new().threads(4).memory(512 << 20).fact_dir("facts").output_dir("out");
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options(pub(crate) RunOptions);

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The most threads that work at once, from 1 to 4096. The default is one for each core.
    pub fn threads(mut self, count: usize) -> Self {
        self.0.resources.threads = Some(count);
        self
    }

    /// The memory budget in bytes, at least [`MINIMUM_MEMORY`](crate::MINIMUM_MEMORY). What does not fit goes to scratch files.
    ///
    /// The default is half of what the process may use: the least of the RAM, the limits of its control groups, and what
    /// `ulimit -v` and `ulimit -d` leave. A budget that those limits have no room for is lowered to fit them.
    pub fn memory(mut self, bytes: usize) -> Self {
        self.0.resources.memory = Some(bytes);
        self
    }

    /// Says that the [budget](Self::memory) is for the whole process, as the command's is. On Linux a run then measures what the
    /// process has resident, and spills sooner if that nears the budget. It gives up a third of its room for data at most.
    ///
    /// By default nothing is measured, and a run keeps a reserve of up to 3 MiB for the gaps in `malloc`'s memory.
    pub fn whole_process(mut self, is_whole: bool) -> Self {
        self.0.resources.bounds_process = is_whole;
        self
    }

    /// The folder for scratch files, which must exist. They have no names, and vanish with the run.
    ///
    /// The default is the system's temporary folder, or `/var/tmp` if that one is held in RAM.
    pub fn temp_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.resources.temp_dir = Some(folder.into());
        self
    }

    /// The most bytes that scratch files take at once. Output files do not count.
    ///
    /// By default they leave a tenth of the space that was free on their disk when the first was made.
    pub fn max_disk(mut self, bytes: u64) -> Self {
        self.0.resources.max_disk = Some(bytes);
        self
    }

    /// Takes the memory and the scratch files from a budget that other runs share. [`Self::memory`] is then the part of it
    /// that this run counts on. A run is refused if it names another folder for scratch files, or a lower limit on them.
    pub fn budget(mut self, budget: Budget) -> Self {
        self.0.resources.budget = Some(budget.0);
        self
    }

    /// Ends a run with [`ErrorKind::TimedOut`](crate::ErrorKind::TimedOut) this long after its call, which includes any wait for a shared budget.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.0.resources.time_limit = Some(limit);
        self
    }

    /// Is called on the thread that started the run: twenty times a second, and once when it has ended.
    pub fn progress(mut self, callback: impl Fn(&Progress) + Send + Sync + 'static) -> Self {
        self.0.resources.progress = Some(Callback(Arc::new(callback)));
        self
    }

    /// Lets another thread stop the run.
    ///
    /// ```
    /// use draupnir::{ErrorKind, Interrupt, Options, Program};
    ///
    /// let program = Program::parse("count.dl", ".decl n(x: number) .printsize n n(range(0, 1000000000000)).")?;
    /// let interrupt = Interrupt::new();
    /// let options = Options::new().interrupt(interrupt.clone());
    /// std::thread::spawn(move || interrupt.trigger());
    /// assert_eq!(program.run(&options).unwrap_err().kind(), ErrorKind::Interrupted);
    /// # Ok::<(), draupnir::Error>(())
    /// ```
    pub fn interrupt(mut self, interrupt: Interrupt) -> Self {
        self.0.resources.interrupt = Some(interrupt);
        self
    }

    /// Lets any thread see the progress of the run, and take its profile.
    ///
    /// ```
    /// use draupnir::{Monitor, Options, Phase, ProfileFormat, Program};
    ///
    /// let program = Program::parse("count.dl", ".decl n(x: number) .printsize n n(0). n(x + 1) :- n(x), x < 9.")?;
    /// let monitor = Monitor::profiling();
    /// program.run(&Options::new().monitor(monitor.clone()))?;
    /// assert_eq!(monitor.progress().phase(), Phase::Ended);
    ///
    /// let mut json = Vec::new();
    /// monitor.write_profile(ProfileFormat::Json, &mut json)?;
    /// assert!(String::from_utf8(json)?.contains("n(x + 1) :- n(x), x < 9."));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn monitor(mut self, monitor: Monitor) -> Self {
        self.0.resources.monitor = Some(monitor);
        self
    }

    /// Gives the rows of each output in the order of their values, column by column. Symbols compare by their bytes.
    pub fn sorted(mut self, enabled: bool) -> Self {
        self.0.sorted = enabled;
        self
    }

    /// The folder that `.input` reads from. The default is the working directory.
    pub fn fact_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.fact_dir = Some(folder.into());
        self
    }

    /// The folder that `.output` writes to, which must exist. The default is the working directory.
    pub fn output_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.output_dir = Some(folder.into());
        self
    }

    /// Reads a relation from a file, in place of its `.input` directives if it has any. Several files add up.
    ///
    /// The format follows the name. The path may be a glob, or `-` for standard input, and is not taken from
    /// [`Self::fact_dir`].
    pub fn input_file(mut self, relation: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        self.0.redirections.inputs.push((relation.into(), path.into()));
        self
    }

    /// Writes a relation to a file, in place of its `.output` directives if it has any. It may go to several.
    ///
    /// The format follows the name. The path may be `-` for bare rows on standard output, and is not taken from
    /// [`Self::output_dir`].
    pub fn output_file(mut self, relation: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        self.0.redirections.outputs.push((relation.into(), path.into()));
        self
    }

    /// Reads and writes files as Soufflé does: a name says nothing of the format, and nothing is sought or guessed.
    pub fn exact_files(mut self, enabled: bool) -> Self {
        self.0.exact_files = enabled;
        self
    }

    /// Says where a `'` is written before what a spreadsheet would run as a formula.
    ///
    /// By default that is at the start of a symbol in CSV and TSV, where reading takes it off again. `false` writes none.
    /// `true` also guards Soufflé's text and each `;` inside a symbol, and those marks read back as part of it.
    pub fn guard_formulas(mut self, enabled: bool) -> Self {
        self.0.guard_formulas = Some(enabled);
        self
    }

    /// Lets [`Database::create`](crate::Database::create) discard the updates of a database that is in its folder.
    pub fn replace_database(mut self, enabled: bool) -> Self {
        self.0.replaces_database = enabled;
        self
    }

    /// Is called, on any thread, just before a commit to a database takes effect. A process that ends before the callback
    /// has returned leaves the database as it was, so a host that must end itself can say whether the commit stands.
    pub fn on_commit(mut self, callback: impl Fn() + Send + Sync + 'static) -> Self {
        self.0.on_commit = Some(Callback(Arc::new(move |()| callback())));
        self
    }

    /// Turns every `.output` into a block on standard output, with a line of column names. No file is written.
    pub fn outputs_to_stdout(mut self, enabled: bool) -> Self {
        self.0.outputs_to_stdout = enabled;
        self
    }

    /// Adds `libname.so` to the shared libraries that hold the program's functors. With none, it is `libfunctors.so`.
    pub fn library(mut self, name: impl Into<String>) -> Self {
        self.0.resources.linkage.libraries.push(name.into());
        self
    }

    /// Adds a folder to those in which shared libraries are sought before the system's loader is asked.
    pub fn library_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.resources.linkage.folders.push(folder.into());
        self
    }

    /// Writes floats with 17 significant digits, or 9 at 32 bits, as Soufflé does. The default is the fewest that read
    /// back as the same value.
    pub fn fixed_float_digits(mut self, enabled: bool) -> Self {
        self.0.fixed_float_digits = enabled;
        self
    }

    /// Takes a fact file that does not exist for an empty one. By default it is an error.
    pub fn missing_inputs_are_empty(mut self, enabled: bool) -> Self {
        self.0.missing_inputs_are_empty = enabled;
        self
    }
}
