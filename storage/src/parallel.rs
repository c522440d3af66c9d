//! Shares tasks out among the threads of the caller's pool, and measures the work and the span of doing so.
//!
//! The *work* of a computation is the processor time of all its parts, and its *span* is that of the longest chain of parts
//! that must follow each other. Neither depends on the number of cores. No number of cores is faster than the span.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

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

    fn then(self, next: Self) -> Self {
        Self { work: self.work + next.work, span: self.span + next.span }
    }

    fn beside(self, other: Self) -> Self {
        Self { work: self.work + other.work, span: self.span.max(other.span) }
    }
}

fn thread_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live value. If the clock is missing, that stays zero.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn start(so_far: WorkAndSpan) {
    RUNNING.set(Some((so_far, thread_time())));
}

fn stop() -> Option<WorkAndSpan> {
    let (so_far, since) = RUNNING.take()?;
    let time = thread_time() - since;
    Some(so_far.then(WorkAndSpan { work: time, span: time }))
}

/// The cost of one worker: what it does before its first task, its tasks, and what it does after the last.
#[derive(Default)]
struct Laps {
    opening: Option<WorkAndSpan>,
    tasks: WorkAndSpan,
    count: u32,
}

impl Laps {
    /// Ends the opening or a task.
    fn lap(&mut self) {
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
    fn finish(self, share: u32) -> WorkAndSpan {
        let mut closing = stop().unwrap_or_default();
        closing.span = closing.span * share.min(self.count).max(1) / self.count.max(1);
        self.opening.unwrap_or_default().then(self.tasks).then(closing)
    }
}

/// Shares out the tasks `0..count` among so many workers.
///
/// Each worker calls `work` once, and takes tasks from the iterator. After a failure no more are handed out.
pub(crate) fn share<E: Send>(
    workers: usize,
    count: usize,
    work: impl Fn(&mut dyn Iterator<Item = usize>) -> Result<(), E> + Sync,
) -> Result<(), E> {
    if workers.min(count) <= 1 {
        return work(&mut (0..count));
    }
    share_measured(workers.min(count), count, &work, |cost| cost)
}

/// Runs `work` on so many workers, which divide it among themselves. For the span, they are taken to do so evenly.
///
/// Each call takes work until none is left, so none starts after one has ended.
pub(crate) fn divide<E: Send>(workers: usize, work: impl Fn() -> Result<(), E> + Sync) -> Result<(), E> {
    if workers <= 1 {
        return work();
    }
    let evenly = |cost: WorkAndSpan| WorkAndSpan { span: cost.work / workers as u32, ..cost };
    share_measured(
        workers,
        workers,
        &|calls| calls.next().map_or(Ok(()), |_| work().map(|()| calls.for_each(drop))),
        evenly,
    )
}

fn share_measured<E: Send>(
    workers: usize,
    count: usize,
    work: &(dyn Fn(&mut dyn Iterator<Item = usize>) -> Result<(), E> + Sync),
    revise: impl FnOnce(WorkAndSpan) -> WorkAndSpan,
) -> Result<(), E> {
    let before = stop();
    let total = Mutex::new(WorkAndSpan::default());
    let next = AtomicUsize::new(0);
    let failure = Mutex::new(None);
    let worker = || {
        if next.load(Relaxed) >= count {
            return;
        }
        before.inspect(|_| start(WorkAndSpan::default()));
        let mut laps = Laps::default();
        let take = || {
            laps.lap();
            Some(next.fetch_add(1, Relaxed)).filter(|&task| task < count)
        };
        if let Err(error) = work(&mut std::iter::from_fn(take)) {
            next.store(count, Relaxed);
            failure.lock().get_or_insert(error);
        }
        let cost = laps.finish(count.div_ceil(workers) as u32);
        let mut total = total.lock();
        *total = total.beside(cost);
    };
    rayon::in_place_scope(|scope| {
        (1..workers).for_each(|_| scope.spawn(|_| worker()));
        worker();
    });
    if let Some(before) = before {
        start(before.then(revise(total.into_inner())));
    }
    failure.into_inner().map_or(Ok(()), Err)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Counts as having taken so many hours, beside which the real time is nothing.
    fn spend(hours: u64) -> Result<(), ()> {
        let time = Duration::from_secs(3600 * hours);
        start(stop().ok_or(())?.then(WorkAndSpan { work: time, span: time }));
        Ok(())
    }

    fn hours(work: impl FnOnce() -> Result<(), ()>) -> [u64; 2] {
        let (_, cost) = WorkAndSpan::measure(work);
        [cost.work, cost.span].map(|time| time.as_secs() / 3600)
    }

    #[test]
    fn the_span_is_the_longest_chain_however_the_tasks_fall() {
        let inner = || share(2, 4, |mut tasks| (&mut tasks).try_for_each(|_| spend(3)));
        let task = |task: usize| if task == 5 { inner().and_then(|()| spend(2)) } else { spend(1) };
        assert_eq!(
            hours(|| share(3, 8, |mut tasks| (&mut tasks).try_for_each(task)).and_then(|()| spend(10))),
            [31, 15]
        );
    }

    #[test]
    fn one_worker_is_all_span_and_a_division_is_even() {
        assert_eq!(hours(|| share(1, 4, |mut tasks| (&mut tasks).try_for_each(|_| spend(2)))), [8, 8]);
        let left = AtomicUsize::new(1);
        assert_eq!(hours(|| divide(4, || spend(8 * left.swap(0, Relaxed) as u64))), [8, 2]);
    }
}
