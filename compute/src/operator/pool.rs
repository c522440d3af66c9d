//! Batches that wait to be used again, so that a tiny round allocates none.

use draupnir_cursors::{Batch, Result, Word};
use draupnir_storage::{Budget, Reservation};
use parking_lot::Mutex;

const COLUMN_BYTES: usize = Batch::CAPACITY * size_of::<Word>();

/// What ordinary rules take on a few threads.
const KEPT_BYTES: usize = 1 << 20;

/// A pool holds, and has reserved, as many batches as were in use at once since it was last cleared.
pub struct BatchPool(Mutex<(Vec<Batch>, Reservation)>);

impl BatchPool {
    /// A pool with no batch yet.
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

    /// Frees the batches if they are many. None may be in use.
    pub fn clear(&self) {
        let (idle, reservation) = &mut *self.0.lock();
        if reservation.bytes() > KEPT_BYTES {
            idle.clear();
            reservation.shrink(reservation.bytes());
        }
    }

    /// The memory of one batch of each width.
    pub fn bytes_for(widths: &[usize]) -> usize {
        widths.iter().map(|width| (width + 1) * COLUMN_BYTES).sum()
    }

    /// Takes batches back for another pipeline.
    pub fn give_back(&self, batches: Vec<Batch>) {
        self.0.lock().0.extend(batches.into_iter().rev());
    }
}
