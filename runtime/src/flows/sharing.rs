//! Lets other strata read a complete flow at the same time. Each has a state of its own, over the same backings and samples.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use draupnir_cursors::Result;
use draupnir_planner::Promise;

use super::{DataOperator, FlowState};

impl FlowState {
    /// Closes its data operators, so that they can be [aliased](Self::alias).
    pub fn close(&mut self) -> Result<()> {
        self.operators.iter_mut().try_for_each(DataOperator::close)
    }

    /// Another state of a complete flow that is closed.
    pub fn alias(&self) -> Self {
        Self {
            operators: self.operators.iter().map(DataOperator::alias).collect(),
            old_rows: self.old_rows,
            new_rows: self.new_rows,
            commits: self.commits,
            scans: AtomicU64::new(self.scans.load(Relaxed)),
            complete: true,
            samples: self.samples.alias(),
            ..Self::default()
        }
    }

    /// Takes the indexes that only another state of its flow has, which is closed.
    pub fn take_indexes_of(&mut self, other: &Self) {
        for index in other.operators.iter().filter(|it| it.promise != Promise::Nothing) {
            if !self.operators.iter().any(|own| own.index == index.index && own.promise == index.promise) {
                self.operators.push(index.alias());
            }
        }
        self.scans.fetch_max(other.scans.load(Relaxed), Relaxed);
    }
}

impl DataOperator {
    fn alias(&self) -> Self {
        debug_assert!(self.closed);
        Self { index: self.index.clone(), backing: self.backing.clone(), unread_rows: AtomicU64::new(0), ..*self }
    }
}
