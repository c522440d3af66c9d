//! Stopping a run from another thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A switch that stops the runs whose `Options` hold a clone of it.
///
/// They end soon with `ErrorKind::Interrupted`, and publish no output. One that waits
/// for a pipe ends when that wait does.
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
