//! The buffers in which pages are compressed on their way to a slow disk.
//!
//! Pages are written when the budget is full, and a write must not evict. So a writer takes a buffer that was set aside, or one
//! that fits. With neither it writes plainly, and a buffer is set aside from the room that the eviction makes. There is at most
//! one for each thread that writes at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use draupnir_cursors::Result;
use parking_lot::Mutex;

use super::Buffer;
use super::ledger::Ledger;
use crate::scratch::STAGING_BYTES;

#[derive(Default)]
pub(super) struct Staging {
    spare: Mutex<Vec<Buffer>>,
    /// Whether a writer has found none.
    is_short: AtomicBool,
}

impl Staging {
    /// Lends a buffer if one `is_wanted` and can be had, and otherwise no bytes.
    pub fn lend<T>(
        &self,
        ledger: &Arc<Ledger>,
        is_wanted: bool,
        write: impl FnOnce(&mut [u8]) -> Result<T>,
    ) -> Result<T> {
        if !is_wanted {
            self.release();
            return write(&mut []);
        }
        let spare = self.spare.lock().pop();
        let Some(mut buffer) =
            spare.map_or_else(|| Buffer::try_new(ledger, STAGING_BYTES, false), |it| Ok(Some(it)))?
        else {
            self.is_short.store(true, Relaxed);
            return write(&mut []);
        };
        let outcome = write(&mut buffer);
        self.spare.lock().push(buffer);
        outcome
    }

    /// Sets a buffer aside if a writer has found none, and one fits.
    pub fn restock(&self, ledger: &Arc<Ledger>) -> Result<()> {
        if self.is_short.swap(false, Relaxed) {
            let buffer = Buffer::try_new(ledger, STAGING_BYTES, false)?;
            self.spare.lock().extend(buffer);
        }
        Ok(())
    }

    /// Frees the buffers that are not in use, and says whether there were any.
    pub fn release(&self) -> bool {
        !std::mem::take(&mut *self.spare.lock()).is_empty()
    }
}
