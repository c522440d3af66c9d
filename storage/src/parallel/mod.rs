//! Shares tasks out among the threads of the caller's pool. Their [work and span](crate::WorkAndSpan) count as the caller's.

mod linger;
mod offers;

pub use self::offers::Offer;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::span::{Laps, WorkAndSpan, start, stop};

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
    let helping = AtomicUsize::new(workers - 1);
    let help = || {
        worker();
        helping.fetch_sub(1, Relaxed);
        linger::linger();
    };
    linger::busy(|| {
        offers::occupied(|| {
            rayon::in_place_scope(|scope| {
                (1..workers).for_each(|_| scope.spawn(|_| help()));
                worker();
                linger::help_until(|| helping.load(Relaxed) == 0);
            })
        });
    });
    if let Some(before) = before {
        start(before.then(revise(total.into_inner())));
    }
    failure.into_inner().map_or(Ok(()), Err)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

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
