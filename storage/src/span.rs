//! Measures the work and the span of a computation.
//!
//! Its *work* is the processor time of all its parts, and its *span* is that of the longest chain of parts that must follow
//! each other. Neither depends on the number of cores. No number of cores is faster than the span.

use std::cell::Cell;
use std::time::Duration;

thread_local! {
    /// The part that this thread is measuring: what it has cost so far, as of a reading of the thread's clock.
    static RUNNING: Cell<Option<(WorkAndSpan, Duration)>> = const { Cell::new(None) };
}

/// The cost of a computation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WorkAndSpan {
    /// The processor time of all its parts.
    pub work: Duration,
    /// The processor time of its critical path.
    pub span: Duration,
}

impl WorkAndSpan {
    /// Does some work, and measures it with all that it shares out.
    pub fn measure<T>(work: impl FnOnce() -> T) -> (T, Self) {
        let outer = stop();
        start(Self::default());
        let outcome = work();
        let cost = stop().unwrap_or_default();
        outer.into_iter().for_each(|outer| start(outer.then(cost)));
        (outcome, cost)
    }

    /// What the [measured](Self::measure) work on this thread has cost so far.
    pub fn so_far() -> Option<Self> {
        stop().inspect(|&cost| start(cost))
    }

    pub(crate) fn then(self, next: Self) -> Self {
        Self { work: self.work + next.work, span: self.span + next.span }
    }

    pub(crate) fn beside(self, other: Self) -> Self {
        Self { work: self.work + other.work, span: self.span.max(other.span) }
    }
}

fn thread_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live value. If the clock is missing, that stays zero.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

pub(crate) fn start(so_far: WorkAndSpan) {
    RUNNING.set(Some((so_far, thread_time())));
}

pub(crate) fn stop() -> Option<WorkAndSpan> {
    let (so_far, since) = RUNNING.take()?;
    let time = thread_time() - since;
    Some(so_far.then(WorkAndSpan { work: time, span: time }))
}

/// The cost of one worker: what it does before its first task, its tasks, and what it does after the last.
#[derive(Default)]
pub(crate) struct Laps {
    opening: Option<WorkAndSpan>,
    tasks: WorkAndSpan,
    count: u32,
}

impl Laps {
    /// Ends the opening or a task.
    pub fn lap(&mut self) {
        let Some(cost) = stop() else { return };
        self.count += u32::from(self.opening.is_some());
        if self.opening.is_some() {
            self.tasks = self.tasks.beside(cost)
        } else {
            self.opening = Some(cost)
        }
        start(WorkAndSpan::default());
    }

    /// Ends the worker. With few cores it may have taken more than its `share` of the tasks, and so had more to finish.
    pub fn finish(self, share: u32) -> WorkAndSpan {
        let mut closing = stop().unwrap_or_default();
        closing.span = closing.span * share.min(self.count).max(1) / self.count.max(1);
        self.opening.unwrap_or_default().then(self.tasks).then(closing)
    }
}
