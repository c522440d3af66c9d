//! Turns Ctrl-C, SIGTERM and a hang-up into an orderly stop, and ends the process if a run cannot stop.

use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use draupnir::Interrupt;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

/// How long a run gets to stop by itself. One that waits for a pipe cannot.
const GRACE: Duration = Duration::from_secs(1);

/// How much longer the exit waits for a [`Delay`]. The disk may hang too.
const LONGEST_DELAY: Duration = Duration::from_secs(10);

static STATUS: AtomicU8 = AtomicU8::new(0);
static DELAYS: AtomicUsize = AtomicUsize::new(0);

/// Keeps the process from being ended in the middle of a file.
pub struct Delay(());

pub fn delay_exit() -> Delay {
    DELAYS.fetch_add(1, Ordering::SeqCst);
    Delay(())
}

impl Drop for Delay {
    fn drop(&mut self) {
        DELAYS.fetch_sub(1, Ordering::SeqCst);
    }
}

/// The exit status of a run that was interrupted: 128 plus the signal, as a shell would report it.
pub fn status() -> u8 {
    STATUS.load(Ordering::SeqCst)
}

/// Makes the signals trigger an interrupt. If that fails they keep their usual effect, which leaves no scratch file.
pub fn watch() -> Interrupt {
    let interrupt = Interrupt::new();
    let (Ok(mut signals), trigger) = (Signals::new([0; 0]), interrupt.clone()) else { return interrupt };
    let handle = signals.handle();
    let watcher = thread::Builder::new().spawn(move || {
        let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) else { return };
        STATUS.store(128 + signal as u8, Ordering::SeqCst);
        trigger.trigger();
        thread::sleep(GRACE);
        exit(128 + signal);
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
    let (Ok(mut signals), trigger) = (Signals::new([SIGINT, SIGXFSZ]), interrupt.clone()) else { return interrupt };
    STATUS.store(128 + SIGINT as u8, Ordering::SeqCst);
    let watcher = move || signals.forever().filter(|&signal| signal == SIGINT).for_each(|_| trigger.trigger());
    _ = thread::Builder::new().spawn(watcher);
    interrupt
}

/// Ends the process if a run outlasts its time limit, unless the sender is dropped before.
pub fn enforce(limit: Duration) -> Sender<()> {
    let (running, ended) = mpsc::channel();
    // With no thread, the run still stops itself wherever it can.
    _ = thread::Builder::new().spawn(move || {
        if ended.recv_timeout(limit.saturating_add(GRACE)) == Err(RecvTimeoutError::Timeout) {
            crate::console::complain(&format_args!("error: the run has reached its time limit of {limit:?}"));
            exit(1);
        }
    });
    running
}

fn exit(status: i32) -> ! {
    let deadline = Instant::now() + LONGEST_DELAY;
    while DELAYS.load(Ordering::SeqCst) > 0 && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(10));
    }
    signal_hook::low_level::exit(status)
}

/// As under `nohup`.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid action, and with no new one the call only writes the old.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
