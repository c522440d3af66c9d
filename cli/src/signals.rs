//! Turns Ctrl-C, SIGTERM and a hang-up into an orderly stop, and ends the process if a run cannot stop.
//!
//! Whenever it ends the process, the exit status says whether a commit stands.

use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Once, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use draupnir::{ErrorKind, Interrupt};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

/// The exit status when a commit stands but a later step has failed.
pub const COMMITTED: u8 = 3;
pub const COMMIT_STANDS: &str = "note: the commit stands";

/// The exit status when it is not certain that a commit stands.
pub const UNCERTAIN: u8 = 4;

/// How long a run gets to stop by itself. A run that waits for a pipe cannot.
const GRACE: Duration = Duration::from_secs(1);

/// How much longer the exit waits for a file that is being written, or a commit. The disk may hang too.
const LONGEST_DELAY: Duration = Duration::from_secs(10);

/// How long the last message may take. Standard error may be the pipe that has stalled.
const LAST_WORDS: Duration = Duration::from_millis(250);

/// How often the deadline is looked at: a small part of the grace period.
const TICK: Duration = Duration::from_millis(50);

static STATUS: AtomicU8 = AtomicU8::new(0);
static WRITERS: RwLock<()> = RwLock::new(());
static COMMIT: Mutex<CommitState> = Mutex::new(CommitState::None);

/// When the process is ended, with the time limit that it has passed then.
static DEADLINE: Mutex<Option<(Instant, Duration)>> = Mutex::new(None);

/// The commit that has not been answered yet.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CommitState {
    None,
    Uncertain,
    Stands,
}

/// The callback of [`draupnir::Options::on_commit`], which never returns once the process is being ended.
pub fn on_commit() {
    *COMMIT.lock() = CommitState::Uncertain;
}

/// Notes how a call that commits has ended.
pub fn settle<T>(outcome: Result<T, draupnir::Error>) -> Result<T, draupnir::Error> {
    *COMMIT.lock() = match &outcome {
        Ok(_) => CommitState::Stands,
        Err(error) if error.kind() == ErrorKind::Unsynced => CommitState::Uncertain,
        Err(_) => CommitState::None,
    };
    outcome
}

/// Notes that whoever asked for the last commit has been told of it.
pub fn answered() {
    *COMMIT.lock() = CommitState::None;
}

/// Keeps the process from being ended in the middle of a file, until the guard is dropped.
pub fn delay_exit() -> RwLockReadGuard<'static, ()> {
    WRITERS.read()
}

/// The exit status of a run that was interrupted: 128 plus the signal, as a shell would report it.
pub fn status() -> u8 {
    STATUS.load(Ordering::SeqCst)
}

/// Makes the signals trigger an interrupt. If that fails they keep their usual effect, which leaves no scratch file.
pub fn watch() -> Interrupt {
    let interrupt = Interrupt::new();
    let Ok(mut signals) = Signals::new([0; 0]) else { return interrupt };
    let trigger = interrupt.clone();
    let handle = signals.handle();
    let watcher = thread::Builder::new().spawn(move || {
        let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) else { return };
        STATUS.store(128 + signal as u8, Ordering::SeqCst);
        trigger.trigger();
        thread::sleep(GRACE);
        exit(128 + signal as u8, None);
    });
    if watcher.is_ok() {
        // With SIGXFSZ caught, a write past `ulimit -f` fails like any other.
        let hang_up = (!is_ignored(SIGHUP)).then_some(SIGHUP);
        [SIGINT, SIGTERM, SIGXFSZ].into_iter().chain(hang_up).for_each(|signal| _ = handle.add_signal(signal));
    }
    interrupt
}

/// Makes each Ctrl-C trigger an interrupt, and no more than that.
pub fn watch_ctrl_c() -> Interrupt {
    let interrupt = Interrupt::new();
    let Ok(mut signals) = Signals::new([SIGINT, SIGXFSZ]) else { return interrupt };
    let trigger = interrupt.clone();
    STATUS.store(128 + SIGINT as u8, Ordering::SeqCst);
    let watcher = move || signals.forever().filter(|&signal| signal == SIGINT).for_each(|_| trigger.trigger());
    _ = thread::Builder::new().spawn(watcher);
    interrupt
}

/// A time limit that holds until this is dropped. There is one at a time.
pub struct Deadline(());

/// Ends the process if it outlasts a time limit, as it does when a pipe has stalled.
pub fn enforce(limit: Duration) -> Deadline {
    static WATCHER: Once = Once::new();
    let watch = || loop {
        thread::sleep(TICK);
        let passed = DEADLINE.lock().filter(|&(deadline, _)| deadline <= Instant::now());
        if let Some((_, limit)) = passed {
            exit(1, Some(format!("error: the run has reached its time limit of {limit:?}")));
        }
    };
    // With no thread, a run still stops itself wherever it can.
    WATCHER.call_once(|| _ = thread::Builder::new().spawn(watch));
    *DEADLINE.lock() = Instant::now().checked_add(limit.saturating_add(GRACE)).map(|deadline| (deadline, limit));
    Deadline(())
}

impl Drop for Deadline {
    fn drop(&mut self) {
        *DEADLINE.lock() = None;
    }
}

fn exit(status: u8, message: Option<String>) -> ! {
    let deadline = Instant::now() + LONGEST_DELAY;
    // The lock is kept, so that no commit begins.
    let commit = loop {
        let commit = COMMIT.lock();
        if !WRITERS.is_locked() && *commit != CommitState::Uncertain || Instant::now() >= deadline {
            break commit;
        }
        drop(commit);
        thread::sleep(Duration::from_millis(10));
    };
    let (status, note) = match *commit {
        CommitState::None => (status, None),
        CommitState::Uncertain => (UNCERTAIN, Some("note: a commit was under way, and may or may not stand")),
        CommitState::Stands => (COMMITTED, Some(COMMIT_STANDS)),
    };
    let (said, done) = mpsc::channel::<()>();
    _ = thread::Builder::new().spawn(move || {
        message.as_deref().into_iter().chain(note).for_each(|line| crate::terminal::complain(&line));
        drop(said);
    });
    _ = done.recv_timeout(LAST_WORDS);
    signal_hook::low_level::exit(status.into())
}

/// Whether the process was started with a signal ignored, as under `nohup`.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid action, and with no new one the call only writes the old.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
