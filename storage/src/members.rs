//! A run of one column as one plain bitmap, in which a test is a single look.

use std::sync::{Arc, Weak};

use draupnir_cursors::{Result, Word};
use parking_lot::Mutex;

use crate::{Buffer, kernels};

/// A word for each cell from the least value to the greatest.
pub struct MemberBitmap {
    origin: u64,
    masks: Buffer,
}

impl MemberBitmap {
    /// `origin` is the cell of the first of the `masks`.
    pub fn new(origin: u64, masks: Buffer) -> Self {
        Self { origin, masks }
    }

    /// Says which values are in the bitmap.
    pub fn test(&self, values: &[Word], found: &mut [bool]) {
        kernels::test_bits(self.masks.words(), self.origin, values, found);
    }
}

/// The bitmaps that cursors have taken. One that a cursor holds cannot be evicted, so they have a limit together.
#[derive(Debug, Default)]
pub struct BitmapsInUse(Mutex<Vec<(Weak<MemberBitmap>, u64)>>);

impl BitmapsInUse {
    /// Lends the bitmap in `cache`, which `make` fills, unless its `cells` take those in use past `most_cells`.
    pub fn lend(
        &self,
        cache: &Mutex<Option<Arc<MemberBitmap>>>,
        cells: u64,
        most_cells: u64,
        make: impl FnOnce() -> Result<MemberBitmap>,
    ) -> Result<Option<Arc<MemberBitmap>>> {
        let mut bitmaps_in_use = self.0.lock();
        let mut cached = cache.lock();
        let is_own = |other: &Weak<MemberBitmap>| cached.as_ref().is_some_and(|own| Arc::as_ptr(own) == other.as_ptr());
        // Each bitmap's run holds one share of it, so a bitmap is in use only if it has other shares.
        bitmaps_in_use.retain(|(members, _)| members.strong_count() > 1 && !is_own(members));
        if cells + bitmaps_in_use.iter().map(|&(_, cells)| cells).sum::<u64>() > most_cells {
            return Ok(None);
        }
        let members = match &*cached {
            Some(members) => members.clone(),
            None => cached.insert(Arc::new(make()?)).clone(),
        };
        bitmaps_in_use.push((Arc::downgrade(&members), cells));
        Ok(Some(members))
    }
}
