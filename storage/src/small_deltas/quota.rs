//! The work and the memory that the tables of one loop share.

use std::cell::Cell;

use draupnir_cursors::{Error, Result};

/// What is left of the work and the memory of a small-delta loop.
pub struct Quota {
    /// The rows that may still be pushed or walked past.
    work: Cell<usize>,
    most_work: usize,
    bytes: Cell<usize>,
}

impl Quota {
    /// A quota that can save up `most_work` rows of work, and starts with those.
    pub fn new(most_work: usize, bytes: usize) -> Self {
        // A table numbers its rows in 32 bits.
        Self { work: Cell::new(most_work), most_work, bytes: Cell::new(bytes.min(u32::MAX as usize)) }
    }

    /// Allows so many more rows of work.
    #[inline]
    pub fn earn(&self, work: usize) {
        self.work.set(self.most_work.min(self.work.get() + work));
    }

    #[inline]
    pub(super) fn spend_work(&self, rows: usize) -> Result<()> {
        spend(&self.work, rows)
    }

    #[inline]
    pub(super) fn spend_bytes(&self, bytes: usize) -> Result<()> {
        spend(&self.bytes, bytes)
    }
}

#[inline]
fn spend(left: &Cell<usize>, amount: usize) -> Result<()> {
    let Some(rest) = left.get().checked_sub(amount) else { return Err(Error::Stopped) };
    left.set(rest);
    Ok(())
}
