//! Who runs on some flows, and what that one may do while others run too.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use draupnir_cursors::{Error, Result};
use parking_lot::{RwLock, RwLockReadGuard};

use super::Flows;

/// Whose flows some [`Flows`] are.
#[derive(Clone)]
pub(crate) enum Owner {
    /// Those of the scheduler, which takes the strata in order.
    Scheduler(Arc<AheadGate>),
    /// Those of a rule that runs [beside others](Flows::fork) in its turn.
    Fork,
    /// Those of a stratum that runs ahead of its turn, or of one of its rules.
    Attempt,
}

/// Lets strata run ahead of their turn, until the scheduler needs the run to itself.
#[derive(Default)]
pub(crate) struct AheadGate {
    /// It stops those that are running.
    pub is_shut: Arc<AtomicBool>,
    running: RwLock<()>,
}

impl AheadGate {
    /// What a stratum holds while it runs, unless the gate is shut.
    pub fn enter(&self) -> Option<RwLockReadGuard<'_, ()>> {
        self.running.try_read().filter(|_| self.is_open())
    }

    pub fn is_open(&self) -> bool {
        !self.is_shut.load(Relaxed)
    }

    /// Shuts it for good, and waits for the strata that are running to stop.
    pub fn shut(&self) {
        self.is_shut.store(true, Relaxed);
        drop(self.running.write());
    }
}

impl Flows<'_> {
    /// Makes sure that nothing else runs, before work that changes how the dictionary gives ids or that needs most of the
    /// memory. Only the scheduler can, so for any other owner it fails with [`Error::NotAlone`].
    pub fn require_exclusive(&self) -> Result<()> {
        let Owner::Scheduler(gate) = &self.owner else { return Err(Error::NotAlone) };
        gate.shut();
        Ok(())
    }

    pub fn is_ahead(&self) -> bool {
        matches!(self.owner, Owner::Attempt)
    }

    /// Fails with [`Error::NotAlone`] in a stratum that is ahead of its turn, before work whose effects cannot be taken back.
    pub fn require_turn(&self) -> Result<()> {
        if self.is_ahead() { Err(Error::NotAlone) } else { Ok(()) }
    }

    /// Requires that nothing else runs once memory is no longer to spare, since a stage then counts on all of it.
    pub fn require_room(&self) -> Result<()> {
        // All that a fork probes was found to fit, but for its temporaries.
        let is_placed = matches!(self.owner, Owner::Fork) && self.states.len() == self.graph.flows.len();
        if is_placed || self.is_roomy() { Ok(()) } else { self.require_exclusive() }
    }

    /// Whether the run has memory to spare, so that what runs side by side need not be placed together.
    pub fn is_roomy(&self) -> bool {
        let budget = self.workspace.budget();
        budget.bytes_written() == 0 && budget.used() < budget.limit() / 4
    }
}
