//! Keeps plans inside the budget, however many rules a stratum has.
//!
//! Each plan is paid for before it is made. Rules are planned and run in batches, and once the plans that are kept for
//! later rounds have their share of the budget, further ones are dropped after they have run.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use draupnir_cursors as cursors;
use draupnir_storage::Reservation;

use super::Scheduler;
use super::queries::PreparedTask;
use crate::Error;

/// The plans of one batch take this fraction of the budget at most, unless it is one plan. So does a search that has
/// others beside it.
pub(super) const BATCH_SHARE: usize = 8;

/// The plans that are kept between rounds take this fraction at most.
const KEPT_SHARE: usize = 3;

/// Pays for one plan.
pub(super) struct PlanMemory {
    reservation: Reservation,
    /// The bytes of all plans of the run.
    total: Arc<AtomicUsize>,
}

impl Drop for PlanMemory {
    fn drop(&mut self) {
        self.total.fetch_sub(self.reservation.bytes(), Relaxed);
    }
}

impl Scheduler<'_> {
    pub(super) fn reserve_plan(&self, bytes: usize) -> cursors::Result<PlanMemory> {
        let reservation = self.workspace.budget().reserve(bytes)?;
        self.plan_bytes.fetch_add(bytes, Relaxed);
        Ok(PlanMemory { reservation, total: self.plan_bytes.clone() })
    }

    /// Whether the plans so far leave no room to keep another.
    pub(super) fn has_too_many_plans(&self) -> bool {
        self.plan_bytes.load(Relaxed) > self.workspace.scaled(self.workspace.budget().limit() / KEPT_SHARE, 16 << 10)
    }

    /// Plans some tasks as far as they need it, as many together as fit, and runs them.
    pub(super) fn plan_and_run(&mut self, mut tasks: &mut [&mut PreparedTask]) -> Result<(), Error> {
        let room = self.workspace.budget().limit() / BATCH_SHARE;
        while !tasks.is_empty() {
            let fits = |left: &mut usize, task: &&mut PreparedTask| {
                left.checked_sub(task.main.plan_bytes).map(|rest| *left = rest)
            };
            let fitting = tasks.iter().scan(room, fits).count();
            let (batch, later) = tasks.split_at_mut(fitting.max(1));
            self.refresh(batch.iter_mut().filter_map(|task| task.plannable()))?;
            self.run_tasks(batch)?;
            for task in batch.iter_mut().rev().take_while(|_| self.has_too_many_plans()) {
                task.drop_plans();
            }
            tasks = later;
        }
        Ok(())
    }
}
