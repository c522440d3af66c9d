//! A run of one column as one plain bitmap, in which a test is a single look.

use std::sync::{Arc, Weak};

use draupnir_cursors::{Result, Word};
use parking_lot::Mutex;

use crate::{Buffer, kernels};

/// It holds a word for each cell from the least value to the greatest.
pub struct Members {
    origin: u64,
    masks: Buffer,
}

impl Members {
    /// `origin` is the cell of the first of the `masks`.
    pub fn new(origin: u64, masks: Buffer) -> Self {
        Self { origin, masks }
    }

    /// Says which values are among them.
    pub fn test(&self, values: &[Word], found: &mut [bool]) {
        kernels::test_bits(self.masks.words(), self.origin, values, found);
    }
}

/// The bitmaps that cursors have taken. One that a cursor holds cannot be evicted, so they have a limit together.
#[derive(Debug, Default)]
pub struct Lent(Mutex<Vec<(Weak<Members>, u64)>>);

impl Lent {
    /// Lends the bitmap in `cache`, which `make` fills, unless its `cells` take those in use past `most_cells`.
    pub fn lend(
        &self,
        cache: &Mutex<Option<Arc<Members>>>,
        cells: u64,
        most_cells: u64,
        make: impl FnOnce() -> Result<Members>,
    ) -> Result<Option<Arc<Members>>> {
        let (mut lent, mut cached) = (self.0.lock(), cache.lock());
        let is_own = |other: &Weak<Members>| cached.as_ref().is_some_and(|own| Arc::as_ptr(own) == other.as_ptr());
        // Each bitmap's run holds one share of it, so a bitmap is in use only if it has other shares.
        lent.retain(|(members, _)| members.strong_count() > 1 && !is_own(members));
        if cells + lent.iter().map(|&(_, cells)| cells).sum::<u64>() > most_cells {
            return Ok(None);
        }
        let members = match &*cached {
            Some(members) => members.clone(),
            None => cached.insert(Arc::new(make()?)).clone(),
        };
        lent.push((Arc::downgrade(&members), cells));
        Ok(Some(members))
    }
}
