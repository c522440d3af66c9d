//! One amount of memory for several runs.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use draupnir_cursors::Sizing;
use draupnir_storage as storage;
use parking_lot::{Condvar, Mutex};

use super::enclosing::{Enclosing, Entered};
use super::limits::{UNCOUNTED_BYTES, data_limit, open_budget};
use super::watch::Watch;
use super::{MINIMUM_MEMORY, Options, machine};
use crate::{Error, ErrorKind};

/// How many runs fit in a budget, unless they say what they need.
const DEFAULT_RUNS: usize = 4;

/// Memory and scratch space that several runs share, with the [`Results`](crate::Results) that they leave.
///
/// Each run counts on a part of it: its [`Options::memory`], or else a quarter, and at least [`MINIMUM_MEMORY`]. It may
/// use whatever else is free. Runs start in the order of their calls, each when its part is to be had. So one that is
/// called from an iterator, a functor or a callback of another cannot share that one's budget, and is refused.
///
/// ```
/// use draupnir::{Budget, Inputs, Options, Program};
///
/// let program = Program::parse("even.dl", ".decl n, even(x: number) .output even even(x) :- n(x), x % 2 = 0.")?;
/// let options = Options::new().budget(Budget::new(&Options::new().memory(256 << 20))?);
/// let evens = |end: i64| {
///     let results = program.eval(Inputs::new().rows("n", 0..end), &options)?;
///     Ok::<_, draupnir::Error>(results.relation("even")?.len())
/// };
/// let (few, many) = std::thread::scope(|scope| {
///     let few = scope.spawn(|| evens(10));
///     (evens(1000), few.join().expect("no panic"))
/// });
/// assert_eq!(few? + many?, 505);
/// # Ok::<(), draupnir::Error>(())
/// ```
#[derive(Clone)]
pub struct Budget(Arc<Shared>);

struct Shared {
    options: Options,
    data: storage::Budget,
    queue: Mutex<Queue>,
    changed: Condvar,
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

impl Budget {
    /// Takes the [memory](Options::memory), the [folder](Options::temp_dir) and the [limit](Options::max_disk) of the
    /// scratch files from some options. Those hold for all its runs together.
    ///
    /// # Errors
    ///
    /// Options that cannot be used.
    pub fn new(options: &Options) -> Result<Self, Error> {
        Self::less(options, 0)
    }

    /// A budget whose data leaves some more bytes for what is not counted.
    pub(crate) fn less(options: &Options, bytes: usize) -> Result<Self, Error> {
        let options = options.without_budget().resolve()?;
        let data = open_budget(&options, data_limit(&options) - bytes);
        let data = data.sized(data.limit(), sizing(&options, data.limit(), 1.0));
        Ok(Self(Arc::new(Shared { options, data, queue: Mutex::default(), changed: Condvar::new() })))
    }

    /// The largest budget that the process may have under some options.
    pub(crate) fn most_memory(options: &Options) -> usize {
        machine::most_memory(options.thread_count())
    }

    /// Names the whole budget in which a run that has `part` of this one gets what it needs. In a larger one its part
    /// may be the default fraction.
    pub(crate) fn sizing(&self, part: usize) -> Sizing {
        let runs = (self.options().memory_limit() as f64 / part as f64).max(DEFAULT_RUNS as f64);
        sizing(self.options(), self.0.data.limit(), runs)
    }

    pub(crate) fn options(&self) -> &Options {
        &self.0.options
    }

    pub(crate) fn default_part(&self) -> usize {
        (self.options().memory_limit() / DEFAULT_RUNS).max(MINIMUM_MEMORY)
    }

    /// The bytes that the data of a run may count on, out of its part.
    pub(crate) fn data_limit(&self, part: usize) -> usize {
        (self.0.data.limit() as u128 * part as u128 / self.options().memory_limit() as u128) as usize
    }

    pub(crate) fn share(&self, limit: usize) -> storage::Budget {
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
            if queue.waiting.front() == Some(&ticket) && queue.taken + bytes <= shared.options.memory_limit() {
                queue.waiting.pop_front();
                (queue.taken, admission.bytes) = (queue.taken + bytes, bytes);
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
fn sizing(options: &Options, limit: usize, runs: f64) -> Sizing {
    let factor = runs * options.memory_limit() as f64 / (limit + UNCOUNTED_BYTES) as f64;
    Sizing { fixed: (UNCOUNTED_BYTES as f64 / runs).ceil() as usize, factor, most: Budget::most_memory(options) }
}

impl Drop for Admission<'_> {
    fn drop(&mut self) {
        let mut queue = self.shared.queue.lock();
        queue.waiting.retain(|&ticket| ticket != self.ticket);
        queue.taken -= self.bytes;
        self.shared.changed.notify_all();
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Budget").field("memory", &self.options().memory_limit()).finish_non_exhaustive()
    }
}
