//! Keeps idle threads of a pool awake for a moment.
//!
//! A thread that rayon has put to sleep takes tens of microseconds to wake, and far longer in a virtual machine. That is as long
//! as many stages and commits take, so between two of those a thread keeps looking for work. It yields its core to any other
//! thread that wants it.

use std::cell::Cell;
use std::thread;
use std::time::{Duration, Instant};

use rayon::Yield;

use crate::cores;

/// How long a thread looks for work.
const PATIENCE: Duration = Duration::from_micros(200);

thread_local! {
    /// Whether this thread has something to go back to, which lingering would hold up.
    static IS_BUSY: Cell<bool> = const { Cell::new(false) };
}

/// Does some work during which this thread does not [linger].
pub fn busy<T>(work: impl FnOnce() -> T) -> T {
    let was_busy = IS_BUSY.replace(true);
    let outcome = work();
    IS_BUSY.set(was_busy);
    outcome
}

/// Has this thread stay awake once it has returned to its pool, unless it has something to go back to.
pub fn linger() {
    if !IS_BUSY.get() && is_worthwhile() {
        // It goes to the thread's own queue. Another thread that takes it from there may linger instead.
        rayon::spawn(|| {
            if !IS_BUSY.get() {
                busy(|| help_until(|| false));
            }
        });
    }
}

/// Runs the jobs of the pool until `is_done`, or until there has been none for a while.
pub fn help_until(is_done: impl Fn() -> bool) {
    if !is_worthwhile() {
        return;
    }
    let mut deadline = Instant::now() + PATIENCE;
    while !is_done() {
        match rayon::yield_now() {
            Some(Yield::Executed) => deadline = Instant::now() + PATIENCE,
            Some(Yield::Idle) if Instant::now() < deadline => thread::yield_now(),
            _ => return,
        }
    }
}

/// With more threads than cores, those that look for work would be in the way of those that have some.
pub fn is_worthwhile() -> bool {
    rayon::current_thread_index().is_some() && rayon::current_num_threads() <= cores::count()
}
