//! Pays for plans and graphs, and knows what all of one kind take together.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use draupnir_cursors::Result;
use draupnir_storage::{Budget, Reservation};

/// The bytes of some [`Charge`]s that are alive.
#[derive(Clone)]
pub(crate) struct Allowance {
    budget: Budget,
    total: Arc<AtomicUsize>,
    most: usize,
}

/// Pays for one plan or graph.
pub(crate) struct Charge {
    reservation: Reservation,
    total: Arc<AtomicUsize>,
}

impl Allowance {
    pub fn new(budget: &Budget, most: usize) -> Self {
        Self { budget: budget.clone(), total: Arc::default(), most }
    }

    /// Pays for something that is needed now, even beyond the allowance.
    pub fn charge(&self, bytes: usize) -> Result<Charge> {
        let reservation = self.budget.reserve(bytes)?;
        self.total.fetch_add(bytes, Relaxed);
        Ok(Charge { reservation, total: self.total.clone() })
    }

    /// Pays for something that is only worth keeping, if the allowance has room for it.
    pub fn try_charge(&self, bytes: usize) -> Option<Charge> {
        (self.total.load(Relaxed) + bytes <= self.most).then(|| self.charge(bytes).ok())?
    }

    pub fn is_spent(&self) -> bool {
        self.total.load(Relaxed) > self.most
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.total.fetch_sub(self.reservation.bytes(), Relaxed);
    }
}
