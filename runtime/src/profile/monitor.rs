//! Looking at a run from another thread, or after it.

use std::fmt;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use draupnir_ir::Sources;
use parking_lot::Mutex;

use super::document::{Profile, VERSION};
use super::interrupt::Interrupt;
use super::json;
use super::progress::Progress;
use super::record::RunRecord;
use super::recorder::Recorder;
use super::report::write_html;

/// The form of a profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ProfileFormat {
    /// For programs. Its `version` field changes when another field goes or changes its meaning.
    Json,
    /// For people: one page that needs no other file and no network.
    Html,
}

/// A view of the run whose `Options` hold a clone of it. Of several runs, it shows the latest to start.
///
/// Any thread may look at any time: before the run, during it, and after it, however it ended.
#[derive(Clone, Default)]
pub struct Monitor {
    is_profiling: bool,
    latest: Arc<Mutex<Option<Arc<Mutex<RunRecord>>>>>,
}

impl Monitor {
    /// A monitor for progress. Its profile has the strata, rules, inputs and outputs, but no operators, rounds or
    /// samples.
    pub fn new() -> Self {
        Self::default()
    }

    /// A monitor that keeps a whole profile. That takes a part of the run's budget, and a thread for as long as the run
    /// lasts.
    pub fn profiling() -> Self {
        Self { is_profiling: true, ..Self::default() }
    }

    /// Where the run is now.
    pub fn progress(&self) -> Progress {
        self.look(RunRecord::progress)
    }

    /// Writes the profile as it is now. The run goes on meanwhile.
    ///
    /// # Errors
    ///
    /// The errors of `out`.
    pub fn write_profile(&self, format: ProfileFormat, out: &mut dyn Write) -> io::Result<()> {
        let profile =
            Profile { version: VERSION, draupnir: env!("CARGO_PKG_VERSION"), ..self.look(RunRecord::snapshot) };
        let mut out = BufWriter::with_capacity(64 << 10, out);
        match format {
            ProfileFormat::Json => json::write(&profile, false, &mut out)?,
            ProfileFormat::Html => write_html(&profile, &mut out)?,
        }
        out.flush()
    }

    fn look<T: Default>(&self, view: impl FnOnce(&mut RunRecord) -> T) -> T {
        let latest = self.latest.lock().clone();
        latest.map(|record| view(&mut record.lock())).unwrap_or_default()
    }

    /// Turns to a run that starts now.
    pub(crate) fn recorder(&self, sources: &Arc<Sources>, interrupt: Option<Interrupt>, may_profile: bool) -> Recorder {
        let record = Arc::new(Mutex::new(RunRecord::new(sources, self.is_profiling && may_profile, interrupt)));
        *self.latest.lock() = Some(record.clone());
        Recorder::new(record)
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Monitor").field("is_profiling", &self.is_profiling).finish_non_exhaustive()
    }
}
