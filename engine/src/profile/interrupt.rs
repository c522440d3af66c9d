//! Stopping a run from another thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A switch that stops the runs whose [`Options`](crate::Options) hold a clone of it.
///
/// They end soon with [`ErrorKind::Interrupted`](crate::ErrorKind::Interrupted), and publish no output. One that waits
/// for a pipe ends when that wait does.
///
/// ```
/// use draupnir::{ErrorKind, Interrupt, Options, Program};
///
/// let program = Program::parse("count.dl", ".decl n(x: number) .printsize n n(range(0, 1000000000000)).")?;
/// let interrupt = Interrupt::new();
/// let options = Options::new().interrupt(interrupt.clone());
/// std::thread::spawn(move || interrupt.trigger());
/// assert_eq!(program.run(&options).unwrap_err().kind(), ErrorKind::Interrupted);
/// # Ok::<(), draupnir::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Interrupt(pub(crate) Arc<AtomicBool>);

impl Interrupt {
    /// A switch that is not triggered.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stops its runs, present and future.
    pub fn trigger(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Lets runs go on again, once those that it has stopped have returned.
    pub fn reset(&self) {
        self.0.store(false, Ordering::Relaxed);
    }

    pub(crate) fn is_triggered(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
