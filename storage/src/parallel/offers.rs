//! Offers a job to the threads of a pool that have nothing else to do.
//!
//! A thread that waits for its helpers also runs the jobs of the pool. It turns an offer down, since the work that it has to go back
//! to would wait for the whole job.

use std::cell::Cell;
use std::thread;
use std::time::Duration;

use rayon::{Scope, Yield};

use super::linger;

/// How long a thread sleeps when it waits for a job and finds no other. It is about what waking a thread takes.
const NAP: Duration = Duration::from_micros(50);

thread_local! {
    static HAS_WORK: Cell<bool> = const { Cell::new(false) };
}

/// Does some work during which this thread takes no offer.
pub(super) fn occupied<T>(work: impl FnOnce() -> T) -> T {
    let had_work = HAS_WORK.replace(true);
    let outcome = work();
    HAS_WORK.set(had_work);
    outcome
}

/// The means to offer a job.
pub struct Offer<'s, 'j> {
    scope: &'s Scope<'j>,
    job: &'j (dyn Fn(&Offer) + Sync),
}

impl Offer<'_, '_> {
    /// Does some work that may offer a job, any number of times. It returns once each offer has been run or turned down.
    pub fn during<T>(job: &(dyn Fn(&Offer) + Sync), work: impl FnOnce(&Offer) -> T) -> T {
        occupied(|| rayon::in_place_scope(|scope| work(&Offer { scope, job })))
    }

    /// Has the job run once more, unless the thread that comes upon it has work.
    pub fn make(&self) {
        let job = self.job;
        self.scope.spawn(move |scope| {
            if !HAS_WORK.get() {
                occupied(|| job(&Offer { scope, job }));
                linger::linger();
            }
        });
    }

    /// Runs one job of the pool, or else pauses.
    pub fn help(&self) {
        if linger::busy(rayon::yield_now) != Some(Yield::Executed) {
            if linger::is_worthwhile() { thread::yield_now() } else { thread::sleep(NAP) }
        }
    }
}
