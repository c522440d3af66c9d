//! Turns Ctrl-C and SIGTERM into an orderly stop.

use std::sync::atomic::{AtomicU8, Ordering};
use std::thread;
use std::time::Duration;

use draupnir::Interrupt;
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

/// How long a run gets to stop by itself. One that waits for a pipe cannot.
const GRACE: Duration = Duration::from_secs(1);

static STATUS: AtomicU8 = AtomicU8::new(0);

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
        signal_hook::low_level::exit(128 + signal);
    });
    if watcher.is_ok() {
        // With SIGXFSZ caught, a write past `ulimit -f` fails like any other.
        [SIGINT, SIGTERM, SIGXFSZ].into_iter().for_each(|signal| _ = handle.add_signal(signal));
    }
    interrupt
}
