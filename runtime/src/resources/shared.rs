//! One amount of memory for several runs.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use draupnir_cursors::Sizing;
use draupnir_ir::report::{Error, ErrorKind};
use draupnir_storage as storage;
use parking_lot::{Condvar, Mutex};

use super::enclosing::{Enclosing, Entered};
use super::limits::{UNCOUNTED_BYTES, data_limit, open_budget};
use super::threads::Threads;
use super::watch::Watch;
use super::{MINIMUM_MEMORY, Resources, machine};

/// How many runs fit in a budget, unless they say what they need.
const DEFAULT_RUNS: usize = 4;

/// Memory and scratch space that several calls share. They start in order, each when its part is to be had.
#[derive(Clone)]
pub struct SharedBudget(Arc<Shared>);

struct Shared {
    resources: Resources,
    data: storage::Budget,
    queue: Mutex<Queue>,
    changed: Condvar,
    threads: Threads,
}

#[derive(Default)]
struct Queue {
    /// The parts of the runs that have started.
    taken: usize,
    tickets: u64,
    waiting: VecDeque<u64>,
}

/// A run's place in the queue, and then its part of the budget.
pub(crate) struct Admission<'a> {
    shared: &'a Shared,
    ticket: u64,
    bytes: usize,
    _entered: Entered,
}

impl SharedBudget {
    /// A budget that sets some more bytes aside for what is not counted. `uncounted` gives those for a working memory.
    pub fn new(resources: &Resources, uncounted: impl FnOnce(usize) -> usize) -> Result<Self, Error> {
        let resources = resources.without_budget().resolve()?;
        let working = data_limit(&resources);
        let data = open_budget(&resources, working - uncounted(working));
        let data = data.sized(data.limit(), sizing(&resources, data.limit(), 1.0));
        Ok(Self(Arc::new(Shared {
            resources,
            data,
            queue: Mutex::default(),
            changed: Condvar::new(),
            threads: Threads::default(),
        })))
    }

    /// The largest budget that the process may have under some resources.
    pub(crate) fn most_memory(resources: &Resources) -> usize {
        machine::most_memory(resources.thread_count())
    }

    /// Names the whole budget in which a run that has `part` of this one gets what it needs. In a larger one its part
    /// may be the default fraction.
    pub(crate) fn sizing(&self, part: usize) -> Sizing {
        let runs = (self.resources().memory_limit() as f64 / part as f64).max(DEFAULT_RUNS as f64);
        sizing(self.resources(), self.0.data.limit(), runs)
    }

    /// The resources that all its calls have together.
    pub fn resources(&self) -> &Resources {
        &self.0.resources
    }

    /// The workers that its resident dataflows keep. They share these, so idle threads take a bounded part of it.
    pub fn threads(&self) -> &Threads {
        &self.0.threads
    }

    /// The part of a call that does not say what it needs.
    pub fn default_part(&self) -> usize {
        (self.resources().memory_limit() / DEFAULT_RUNS).max(MINIMUM_MEMORY)
    }

    /// The bytes that the data of a run may count on, out of its part.
    pub fn data_limit(&self, part: usize) -> usize {
        (self.0.data.limit() as u128 * part as u128 / self.resources().memory_limit() as u128) as usize
    }

    /// A handle to its memory, for work that sizes itself by `limit`.
    pub fn share(&self, limit: usize) -> storage::Budget {
        self.0.data.share(limit)
    }

    /// Waits until `bytes` are free and no earlier run waits, or until the run is to stop.
    pub(crate) fn admit(&self, bytes: usize, watch: &mut Watch) -> Result<Admission<'_>, Error> {
        let shared = &*self.0;
        let Some(_entered) = Enclosing::enter(Arc::as_ptr(&self.0).addr()) else {
            let message = "a run cannot share the budget of the run that calls it, since each may wait for the other";
            let hint = "give the run in the functor, iterator or callback a budget of its own".to_owned();
            return Err(Error::with_hint(ErrorKind::BadOption, message.into(), hint));
        };
        let ticket = {
            let mut queue = shared.queue.lock();
            queue.tickets += 1;
            let ticket = queue.tickets;
            queue.waiting.push_back(ticket);
            ticket
        };
        let mut admission = Admission { shared, ticket, bytes: 0, _entered };
        loop {
            let mut queue = shared.queue.lock();
            if queue.waiting.front() == Some(&ticket) && queue.taken + bytes <= shared.resources.memory_limit() {
                queue.waiting.pop_front();
                queue.taken += bytes;
                admission.bytes = bytes;
                shared.changed.notify_all();
                return Ok(admission);
            }
            shared.changed.wait_for(&mut queue, watch.pause());
            drop(queue);
            watch.tick()?;
        }
    }
}

/// For one of so many `runs` in a budget whose data has `limit`. What else it keeps back grows at most in proportion.
fn sizing(resources: &Resources, limit: usize, runs: f64) -> Sizing {
    let factor = runs * resources.memory_limit() as f64 / (limit + UNCOUNTED_BYTES) as f64;
    Sizing {
        fixed: (UNCOUNTED_BYTES as f64 / runs).ceil() as usize,
        factor,
        most: SharedBudget::most_memory(resources),
    }
}

impl Drop for Admission<'_> {
    fn drop(&mut self) {
        let mut queue = self.shared.queue.lock();
        queue.waiting.retain(|&ticket| ticket != self.ticket);
        queue.taken -= self.bytes;
        self.shared.changed.notify_all();
    }
}

impl fmt::Debug for SharedBudget {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Budget").field("memory", &self.resources().memory_limit()).finish_non_exhaustive()
    }
}
