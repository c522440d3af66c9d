//! The limit on the bitmaps that cursors hold at once.

use std::any::Any;
use std::sync::{Arc, Weak};

use draupnir_cursors::Result;
use parking_lot::Mutex;

type WeakBitmap = Weak<dyn Any + Send + Sync>;

/// The bitmaps that cursors have taken. One that a cursor holds cannot be evicted, so they have a limit together.
#[derive(Debug, Default)]
pub struct BitmapsInUse(Mutex<Vec<(WeakBitmap, u64)>>);

impl BitmapsInUse {
    /// Lends the bitmap in `cache`, which `make` fills, unless its `cells` take those in use past `most_cells`.
    pub fn lend<B: Any + Send + Sync>(
        &self,
        cache: &Mutex<Option<Arc<B>>>,
        cells: u64,
        most_cells: u64,
        make: impl FnOnce() -> Result<B>,
    ) -> Result<Option<Arc<B>>> {
        let mut bitmaps_in_use = self.0.lock();
        let mut cached = cache.lock();
        let is_own =
            |other: &WeakBitmap| cached.as_ref().is_some_and(|own| std::ptr::addr_eq(Arc::as_ptr(own), other.as_ptr()));
        // Each bitmap's run holds one share of it, so a bitmap is in use only if it has other shares.
        bitmaps_in_use.retain(|(members, _)| members.strong_count() > 1 && !is_own(members));
        if cells + bitmaps_in_use.iter().map(|&(_, cells)| cells).sum::<u64>() > most_cells {
            return Ok(None);
        }
        let members = match &*cached {
            Some(members) => members.clone(),
            None => cached.insert(Arc::new(make()?)).clone(),
        };
        bitmaps_in_use.push((Arc::<B>::downgrade(&members), cells));
        Ok(Some(members))
    }
}
