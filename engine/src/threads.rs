//! The threads of one piece of work. All have ended when it returns.
//!
//! The work never runs on the calling thread, whose stack may be small. That one runs the host's own code meanwhile:
//! its iterators and its callback.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, TryRecvError};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};
use std::{io, panic};

use draupnir_cursors as cursors;
use draupnir_formats::{Feed, HostBatch, Layout, ReadError};
use draupnir_storage::{Budget, Workspace};
use rayon::{ThreadBuilder, ThreadPoolBuilder};

use crate::options::{Enclosing, STACK_BYTES, Watch};
use crate::{Error, ErrorKind};

/// Work that is over sooner is done by one thread, since starting and ending the others would cost more than they save.
const ALONE_MICROSECONDS: usize = 1500;

/// The workers' way to the calling thread.
pub(crate) struct Caller(Sender<Request>);

struct Request {
    feed: usize,
    layout: Arc<Layout>,
    rows: usize,
    reply: Sender<(u64, Result<HostBatch, ReadError>)>,
}

impl Caller {
    #[cfg(test)]
    pub fn absent() -> Self {
        Self(mpsc::channel().0)
    }

    /// The next batch of a feed with its number, unless the feed has ended or failed.
    pub fn fetch(&self, feed: usize, layout: &Arc<Layout>, rows: usize) -> Option<(u64, Result<HostBatch, ReadError>)> {
        let (reply, answer) = mpsc::channel();
        self.0.send(Request { feed, layout: layout.clone(), rows, reply }).ok()?;
        answer.recv().ok()
    }
}

/// Stops the work if the host's code panics, so that the panic can go on its way.
struct StopOnPanic<'a>(&'a Budget);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.stop();
        }
    }
}

/// Does some work in a pool of the workspace's size.
pub(crate) fn in_pool<T: Send>(
    workspace: &Workspace,
    feeds: &mut [Box<dyn Feed + '_>],
    mut watch: Option<&mut Watch>,
    work: impl FnOnce(&Caller) -> Result<T, Error> + Send,
) -> Result<T, Error> {
    let mut unstarted = Vec::new();
    let pool = ThreadPoolBuilder::new().num_threads(workspace.workers()).spawn_handler(|worker| {
        unstarted.push(worker);
        Ok(())
    });
    let pool = pool.build().map_err(|cause| cannot_start(&cause))?;
    let all_at = Instant::now() + Duration::from_micros(workspace.scaled(ALONE_MICROSECONDS, 0) as u64);
    thread::scope(|threads| {
        // The pool's threads end when it is dropped, which must be before the scope waits for them.
        let (pool, mut outcome) = (pool, None);
        let mut started = vec![start(threads, unstarted.remove(0)).map_err(|cause| cannot_start(&cause))?];
        pool.in_place_scope(|scope| {
            let ((sender, requests), outcome) = (mpsc::channel(), &mut outcome);
            let (_guard, mut host_batches) = (StopOnPanic(workspace.budget()), vec![Some(0); feeds.len()]);
            scope.spawn(move |_| *outcome = Some(work(&Caller(sender))));
            loop {
                let is_alone = Instant::now() < all_at;
                if !is_alone {
                    // If the system has no more threads, those that run do all the work.
                    started.extend(unstarted.drain(..).map_while(|worker| start(threads, worker).ok()));
                }
                let pause = watch.as_ref().map_or(Duration::MAX, |watch| watch.pause());
                match if is_alone { poll(&requests) } else { requests.recv_timeout(pause) } {
                    // The host's iterator may be slow, and its rows are no longer needed.
                    Ok(_) if workspace.budget().check_interrupt().is_err() => {}
                    Ok(request) => answer(&request, feeds[request.feed].as_mut(), &mut host_batches[request.feed]),
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => break,
                }
                // The workers see for themselves that they are to stop.
                watch.iter_mut().for_each(|watch| _ = watch.tick());
            }
        });
        drop(pool);
        started.into_iter().for_each(|thread| thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic)));
        outcome.unwrap_or_else(|| Err(cursors::Error::Stopped.into()))
    })
}

/// Takes a request or yields. In a short run, each sleep and wake-up would be a large part of the time.
fn poll(requests: &Receiver<Request>) -> Result<Request, RecvTimeoutError> {
    requests.try_recv().map_err(|error| match error {
        TryRecvError::Disconnected => RecvTimeoutError::Disconnected,
        TryRecvError::Empty => {
            thread::yield_now();
            RecvTimeoutError::Timeout
        }
    })
}

/// `next` is the number of the feed's next batch, if it has one.
fn answer(request: &Request, feed: &mut dyn Feed, next: &mut Option<u64>) {
    let Some(number) = *next else { return };
    let host_batch = feed.next(&request.layout, request.rows);
    *next = host_batch.as_ref().is_ok_and(|host_batch| !host_batch.is_last).then_some(number + 1);
    _ = request.reply.send((number, host_batch));
}

fn start<'s>(threads: &'s Scope<'s, '_>, worker: ThreadBuilder) -> io::Result<ScopedJoinHandle<'s, ()>> {
    let enclosing = Enclosing::current();
    thread::Builder::new().name("draupnir".into()).stack_size(STACK_BYTES).spawn_scoped(threads, || {
        enclosing.adopt();
        worker.run();
    })
}

fn cannot_start(cause: &dyn std::fmt::Display) -> Error {
    Error::new(ErrorKind::Io, format!("cannot start threads: {cause}"))
}
