//! What a call may use: threads, memory, disk and time.

mod enclosing;
mod limits;
mod machine;
mod shared;
mod threads;
mod watch;

pub(crate) use self::limits::{budget_beside, data_limit};
pub use self::limits::{program_room, weight_of};
pub use self::machine::most_memory;
pub use self::shared::SharedBudget;
pub(crate) use self::threads::Pool;
pub use self::threads::Threads;
pub(crate) use self::watch::Watch;
pub use self::watch::check_unstarted;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, fs, io};

use draupnir_compute::Linkage;
use draupnir_ir::Sources;
use draupnir_ir::report::{Error, ErrorKind};
use draupnir_storage::cores;

use crate::profile::{Interrupt, Monitor, Progress, Recorder, RunRecord};
use crate::tuning::Tuning;

/// The smallest memory budget, in bytes: 32 MiB.
pub const MINIMUM_MEMORY: usize = 32 << 20;

/// More than any machine has cores, and few enough to start in a moment.
pub const MAXIMUM_THREADS: usize = 4096;

/// The resources of a call. The threads and the budget never change a result.
#[derive(Clone, Debug, Default)]
pub struct Resources {
    /// The most threads that work at once.
    pub threads: Option<usize>,
    /// The memory budget in bytes, or the part of a shared one that the call counts on.
    pub memory: Option<usize>,
    /// Whether that budget is for all that the process has resident.
    pub bounds_process: bool,
    /// The folder for scratch files.
    pub temp_dir: Option<PathBuf>,
    /// The most bytes that scratch files take at once.
    pub max_disk: Option<u64>,
    /// The memory and the scratch files that it shares with other calls.
    pub budget: Option<SharedBudget>,
    /// How long it may take.
    pub time_limit: Option<Duration>,
    /// When it reaches that limit, once it has been [resolved](Self::resolve).
    pub deadline: Option<Instant>,
    /// Is told of its progress on the calling thread.
    pub progress: Option<Callback>,
    /// Stops it from another thread.
    pub interrupt: Option<Interrupt>,
    /// Shows it to other threads.
    pub monitor: Option<Monitor>,
    /// Where its C functors are.
    pub linkage: Linkage,
    /// What a test forces.
    pub tuning: Tuning,
}

/// Some code of the host's that is told of an event.
#[derive(Clone)]
pub struct Callback<T = Progress>(pub Arc<dyn Fn(&T) + Send + Sync>);

impl<T> fmt::Debug for Callback<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Callback")
    }
}

impl Resources {
    /// Does some work that the monitor and the progress callback see.
    pub fn watched<T>(
        &self,
        sources: &Arc<Sources>,
        may_profile: bool,
        work: impl FnOnce(&Recorder) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let monitor = self.monitor.clone().or_else(|| self.progress.as_ref().map(|_| Monitor::new()));
        let recorder = monitor.map(|it| it.recorder(sources, self.interrupt.clone(), may_profile)).unwrap_or_default();
        let outcome = recorder.watch(work);
        self.progress.iter().for_each(|callback| callback.0(&recorder.note(RunRecord::progress)));
        outcome
    }

    /// These resources, with a part of a shared budget for their memory.
    pub fn with_part(&self, budget: &SharedBudget, part: usize) -> Self {
        Self { budget: Some(budget.clone()), memory: Some(part), ..self.clone() }
    }

    /// These resources, with the memory and the scratch files of some others.
    pub fn with_space_of(&self, other: &Self) -> Self {
        let Self { memory, bounds_process, temp_dir, max_disk, budget, tuning, .. } = other.clone();
        Self { memory, bounds_process, temp_dir, max_disk, budget, tuning, ..self.clone() }
    }

    pub(super) fn without_budget(&self) -> Self {
        Self { budget: None, ..self.clone() }
    }

    /// Refuses what cannot be used, and settles the defaults, so that they are the same for a whole run.
    pub fn resolve(&self) -> Result<Self, Error> {
        let threads = self.thread_count();
        let memory = self.memory_limit();
        let temp_dir = self.temp_folder();
        if !(1..=MAXIMUM_THREADS).contains(&threads) {
            let message = format!("the number of threads must be from 1 to {MAXIMUM_THREADS}, not {threads}");
            return Err(Error::new(ErrorKind::BadOption, message));
        }
        if memory < MINIMUM_MEMORY {
            let minimum = MINIMUM_MEMORY >> 20;
            let message = format!("a memory budget of {memory} bytes is below the minimum of {minimum} MiB");
            return Err(Error::new(ErrorKind::BadOption, message));
        }
        if let Some(whole) = self.budget.as_ref().map(|it| it.resources().memory_limit()).filter(|&it| it < memory) {
            let message = format!("a run cannot have {memory} bytes of a shared budget of {whole}");
            return Err(Error::new(ErrorKind::BadOption, message));
        }
        self.budget.iter().try_for_each(|budget| self.check_scratch_of(budget.resources()))?;
        if self.temp_dir.is_some() {
            let action = format!("keep scratch files in {}", temp_dir.display());
            check_folder(&temp_dir).map_err(|cause| Error::io(action, &cause))?;
        }
        let deadline = self.time_limit.and_then(|limit| Instant::now().checked_add(limit));
        Ok(Self { deadline, threads: Some(threads), memory: Some(memory), temp_dir: Some(temp_dir), ..self.clone() })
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

    /// The most threads that work at once.
    pub fn thread_count(&self) -> usize {
        machine::threads(self.threads.unwrap_or_else(|| cores::count().min(MAXIMUM_THREADS)))
    }

    /// The bytes that the call counts on.
    pub fn memory_limit(&self) -> usize {
        let own = || machine::memory(self.memory, self.thread_count());
        self.budget.as_ref().map_or_else(own, |shared| self.memory.unwrap_or_else(|| shared.default_part()))
    }

    /// The folder for scratch files.
    pub fn temp_folder(&self) -> PathBuf {
        let owner = self.budget.as_ref().map_or(self, SharedBudget::resources);
        owner.temp_dir.clone().unwrap_or_else(machine::scratch_folder)
    }
}

fn check_folder(folder: &Path) -> io::Result<()> {
    if !fs::metadata(folder)?.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    Ok(rustix::fs::access(folder, rustix::fs::Access::WRITE_OK)?)
}
