//! Batches that wait to be used again, so that a tiny round allocates none.

use draupnir_cursors::{Batch, Result, Word};
use draupnir_storage::{Budget, Reservation};
use parking_lot::Mutex;

const COLUMN_BYTES: usize = Batch::CAPACITY * size_of::<Word>();

/// It holds, and has reserved, as many batches as were ever in use at once.
pub(crate) struct BatchPool(Mutex<(Vec<Batch>, Reservation)>);

impl BatchPool {
    pub fn new(budget: &Budget) -> Result<Self> {
        Ok(Self(Mutex::new((Vec::new(), budget.reserve(0)?))))
    }

    /// One batch of each width.
    pub fn take(&self, widths: &[usize]) -> Result<Vec<Batch>> {
        let (idle, reservation) = &mut *self.0.lock();
        let take = |&width: &usize| {
            let mut batch = idle.pop().unwrap_or_default();
            if batch.probes.is_empty() || batch.columns.len() < width {
                reservation.grow((width.saturating_sub(batch.columns.len()) + 1) * COLUMN_BYTES)?;
                batch.widen(width);
            }
            Ok(batch)
        };
        widths.iter().map(take).collect()
    }

    pub fn give_back(&self, batches: Vec<Batch>) {
        self.0.lock().0.extend(batches.into_iter().rev());
    }
}
