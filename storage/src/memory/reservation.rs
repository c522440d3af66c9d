//! A charge for memory that is allocated outside the budget's own heap.

use draupnir_cursors::Result;

use super::Budget;

/// Bytes counted against a [`Budget`] until this is dropped. Reserve first, then allocate.
#[derive(Debug)]
pub struct Reservation {
    budget: Budget,
    bytes: usize,
}

impl Reservation {
    pub(crate) fn empty(budget: &Budget) -> Reservation {
        Reservation { budget: budget.clone(), bytes: 0 }
    }

    /// The bytes reserved.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Reserves `bytes` more, evicting pages as needed. A failure leaves the reservation as it was.
    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.budget.charge(bytes)?;
        self.bytes += bytes;
        Ok(())
    }

    /// Grows to `bytes`, if it has fewer.
    #[inline]
    pub fn grow_to(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.bytes { self.grow(bytes - self.bytes) } else { Ok(()) }
    }

    /// Grows or shrinks to `bytes`.
    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        self.shrink(self.bytes.saturating_sub(bytes));
        self.grow_to(bytes)
    }

    /// Leaves `bytes` charged for the caller to refund, taking them from this reservation as far as it has them.
    pub(super) fn hand_over(&mut self, bytes: usize) -> Result<()> {
        self.grow_to(bytes)?;
        self.bytes -= bytes;
        Ok(())
    }

    /// Gives back `bytes`, or all there is.
    pub fn shrink(&mut self, bytes: usize) {
        let bytes = bytes.min(self.bytes);
        self.budget.pool.ledger.refund(bytes);
        self.bytes -= bytes;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink(self.bytes);
    }
}
