//! Divides a scan among the workers.

use draupnir_cursors::Morsel;
use draupnir_storage::Workspace;

/// Nanoseconds of work. Below the first, waking another thread costs more than it saves. The second makes a morsel.
pub(crate) const LEAST_SHARED_WORK: usize = 100_000;
const MORSEL_WORK: usize = 400_000;

/// A short scan has smaller morsels, until each worker has so many. Otherwise one would often wait for half of it.
const LEAST_MORSEL_WORK: usize = 40_000;
const FINE_MORSELS_PER_WORKER: usize = 8;

/// What a call that may be slow is taken to cost, so that even a few are shared out one by one.
pub(crate) const SLOW_CALL_COST: f64 = MORSEL_WORK as f64;

/// Enough for workers to finish together when some morsels are far slower than others.
const MOST_MORSELS_PER_WORKER: usize = 32;

/// A division of a scan.
#[derive(Clone, Copy)]
pub struct Shares(usize);

/// Divides a scan whose rows each take about `cost` nanoseconds.
pub fn morsels(workspace: &Workspace, rows: u64, cost: f64) -> Shares {
    let work = (rows as f64 * cost) as usize;
    let workers = workspace.workers();
    if workers == 1 || work < workspace.scaled(LEAST_SHARED_WORK, 0) {
        return Shares(rows.min(1) as usize);
    }
    let fine = (work / LEAST_MORSEL_WORK).min(FINE_MORSELS_PER_WORKER * workers);
    let count = workspace.scaled(fine.max(work / MORSEL_WORK), 5).min(MOST_MORSELS_PER_WORKER * workers);
    Shares(count.min(rows as usize))
}

impl Shares {
    /// A division into so many.
    pub fn of(count: usize) -> Self {
        Self(count)
    }

    /// A division into no more than so many.
    pub(crate) fn at_most(self, count: usize) -> Self {
        Self(self.0.min(count))
    }

    /// How many morsels there are.
    pub fn count(self) -> usize {
        self.0
    }

    /// One of them.
    pub fn get(self, index: usize) -> Morsel {
        Morsel { index, count: self.0 }
    }
}
