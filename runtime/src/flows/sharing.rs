//! Lets other strata read a complete flow at the same time. Each has a state of its own, over the same backings and samples.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use draupnir_cursors::{Error, Result};
use draupnir_planner::Promise;
use parking_lot::{RwLock, RwLockReadGuard};

use super::{DataOperator, FlowState, Flows};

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
    /// memory. Only the scheduler can, so for any other owner it fails with [`Error::Stopped`].
    pub fn run_alone(&self) -> Result<()> {
        let Owner::Scheduler(gate) = &self.owner else { return Err(Error::Stopped) };
        gate.shut();
        Ok(())
    }

    pub fn is_ahead(&self) -> bool {
        matches!(self.owner, Owner::Attempt)
    }

    /// Fails with [`Error::Stopped`] in a stratum that is ahead of its turn, before work whose effects cannot be taken back.
    pub fn check_turn(&self) -> Result<()> {
        if self.is_ahead() { Err(Error::Stopped) } else { Ok(()) }
    }

    /// Ends all that runs ahead of its turn once memory is no longer to spare, since a stage then counts on all of it.
    pub fn make_way(&self) -> Result<()> {
        if self.is_roomy() || matches!(self.owner, Owner::Fork) { Ok(()) } else { self.run_alone() }
    }

    /// Whether the run has memory to spare, so that what runs side by side need not be placed together.
    pub fn is_roomy(&self) -> bool {
        let budget = self.workspace.budget();
        budget.bytes_written() == 0 && budget.used() < budget.limit() / 4
    }
}

impl FlowState {
    /// Closes its data operators, so that they can be [shared](Self::share).
    pub fn close(&mut self) -> Result<()> {
        self.operators.iter_mut().try_for_each(DataOperator::close)
    }

    /// Another state of a complete flow that is closed.
    pub fn share(&self) -> Self {
        Self {
            operators: self.operators.iter().map(DataOperator::share).collect(),
            old_rows: self.old_rows,
            new_rows: self.new_rows,
            commits: self.commits,
            scans: AtomicU64::new(self.scans.load(Relaxed)),
            complete: true,
            samples: self.samples.share(),
            ..Self::default()
        }
    }

    /// Takes the indexes that only another state of its flow has, which is closed.
    pub fn take_indexes_of(&mut self, other: &Self) {
        for index in other.operators.iter().filter(|it| it.promise != Promise::Nothing) {
            if !self.operators.iter().any(|own| own.index == index.index && own.promise == index.promise) {
                self.operators.push(index.share());
            }
        }
        self.scans.fetch_max(other.scans.load(Relaxed), Relaxed);
    }
}

impl DataOperator {
    fn share(&self) -> Self {
        debug_assert!(self.closed);
        Self { index: self.index.clone(), backing: self.backing.clone(), unread_rows: AtomicU64::new(0), ..*self }
    }
}
