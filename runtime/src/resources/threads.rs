//! Pools of workers, which the resident dataflows of a budget keep from one call to the next.
//!
//! The work never runs on the calling thread, whose stack may be small. That one runs the host's own code meanwhile:
//! its iterators and its callback. Each call has a pool to itself, so it never waits behind the work of another.

use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fmt, io, mem, panic, process};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError};
use draupnir_cursors as cursors;
use draupnir_ir::report::{Error, ErrorKind};
use draupnir_storage::{Budget, Reservation, Workspace};
use parking_lot::Mutex;
use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

use super::enclosing::Enclosing;
use super::machine::STACK_BYTES;
use super::watch::Watch;
use crate::tuning::Tuning;

/// Work that is over sooner is done by one thread, since starting and ending the others would cost more than they save.
const ALONE_MICROSECONDS: usize = 1500;

/// What each worker takes besides its buffers: the stack that it touches, its arena of `malloc`, and the scratch of its terms.
const THREAD_BYTES: usize = 512 << 10;

/// A database has a writer and mostly one reader at a time.
const IDLE_POOLS: usize = 2;

/// The pools that no call is using. Their threads have ended when it is dropped.
#[derive(Default)]
pub struct Threads {
    idle: Mutex<Vec<Pool>>,
}

pub(crate) struct Pool {
    /// None only while it is dropped, which ends the threads.
    workers: Option<ThreadPool>,
    unstarted: Vec<ThreadBuilder>,
    started: Vec<JoinHandle<()>>,
    size: usize,
    enclosing: Enclosing,
    /// A child of `fork` has the pool, but none of its threads.
    process: u32,
    tuning: Tuning,
    _memory: Reservation,
}

impl Threads {
    /// A pool of the workspace's size.
    pub(crate) fn take(&self, workspace: &Workspace, tuning: &Tuning) -> Result<Pool, Error> {
        let mut idle = self.idle.lock();
        idle.retain(|pool| pool.process == process::id());
        match idle.iter().position(|pool| pool.size == workspace.workers()) {
            Some(at) => Ok(idle.remove(at)),
            None => Pool::new(workspace, tuning).or_else(|_| {
                // The idle pools may have the memory that it lacks.
                idle.clear();
                Pool::new(workspace, tuning)
            }),
        }
    }

    /// Keeps a pool for a later call, unless the system has refused it a thread.
    pub(crate) fn give_back(&self, pool: Pool) {
        let mut idle = self.idle.lock();
        idle.splice(..0, (pool.started.len() + pool.unstarted.len() == pool.size).then_some(pool));
        idle.truncate(IDLE_POOLS);
    }
}

impl Pool {
    /// A pool with no thread yet.
    pub fn new(workspace: &Workspace, tuning: &Tuning) -> Result<Self, Error> {
        let size = workspace.workers();
        let memory = workspace.budget().reserve(size * THREAD_BYTES)?;
        let mut unstarted = Vec::new();
        let builder = ThreadPoolBuilder::new().num_threads(size).spawn_handler(|worker| {
            unstarted.push(worker);
            Ok(())
        });
        Ok(Self {
            workers: Some(builder.build().map_err(|cause| cannot_start(&cause))?),
            unstarted,
            started: Vec::new(),
            size,
            enclosing: Enclosing::default(),
            process: process::id(),
            tuning: tuning.clone(),
            _memory: memory,
        })
    }

    /// Does some work on the pool. The calling thread keeps the watch meanwhile, and `serve`s what the work sends it.
    pub fn run<R: Send, T: Send>(
        &mut self,
        workspace: &Workspace,
        mut watch: Option<&mut Watch>,
        serve: &mut dyn FnMut(R),
        work: impl FnOnce(&Sender<R>) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        self.enclosing.work_for_this_thread();
        // A pool that is used again is likely to be used often.
        if self.started.is_empty() {
            self.start_one().map_err(|cause| cannot_start(&cause))?
        } else {
            self.start_all()
        }
        let alone_until = Instant::now() + Duration::from_micros(workspace.scaled(ALONE_MICROSECONDS, 0) as u64);
        let workers = self.workers.take().expect("only a pool that is dropped has none");
        let mut outcome = Err(cursors::Error::Stopped.into());
        workers.in_place_scope(|scope| {
            let (sender, requests) = crossbeam_channel::unbounded();
            let _guard = StopOnPanic(workspace.budget());
            let outcome = &mut outcome;
            scope.spawn(move |_| *outcome = work(&sender));
            loop {
                let request = if Instant::now() < alone_until {
                    poll(&requests)
                } else {
                    self.start_all();
                    requests.recv_timeout(watch.as_ref().map_or(Duration::MAX, |watch| watch.pause()))
                };
                match request {
                    // The host's iterator may be slow, and a call that is to stop does not need its rows.
                    Ok(request) if workspace.budget().check_interrupt().is_ok() => serve(request),
                    Err(RecvTimeoutError::Disconnected) => break,
                    _ => {}
                }
                // The workers see for themselves that they are to stop.
                watch.iter_mut().for_each(|watch| _ = watch.tick());
            }
        });
        self.workers = Some(workers);
        outcome
    }

    fn start_one(&mut self) -> io::Result<()> {
        let worker = self.unstarted.remove(0);
        let enclosing = self.enclosing.clone();
        self.started.push(thread::Builder::new().name("draupnir".into()).stack_size(STACK_BYTES).spawn(|| {
            enclosing.adopt();
            worker.run();
        })?);
        self.tuning.count(|counts| counts.threads += 1);
        Ok(())
    }

    /// If the system has no more threads, those that run do all the work.
    fn start_all(&mut self) {
        while !self.unstarted.is_empty() && self.start_one().is_ok() {}
        self.unstarted.clear();
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let started = mem::take(&mut self.started);
        if self.process != process::id() {
            return mem::forget((self.workers.take(), started));
        }
        self.workers = None;
        for thread in started {
            thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
        }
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

/// Takes a request or yields. In a short call, each sleep and wake-up would be a large part of the time.
fn poll<R>(requests: &Receiver<R>) -> Result<R, RecvTimeoutError> {
    requests.try_recv().map_err(|error| match error {
        TryRecvError::Disconnected => RecvTimeoutError::Disconnected,
        TryRecvError::Empty => {
            thread::yield_now();
            RecvTimeoutError::Timeout
        }
    })
}

fn cannot_start(cause: &dyn fmt::Display) -> Error {
    Error::new(ErrorKind::Io, format!("cannot start threads: {cause}"))
}
