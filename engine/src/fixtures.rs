//! What the unit tests need from storage.

use std::sync::Arc;

use draupnir_storage::{Budget, BudgetOptions, Symbols, TempDisk};

use crate::dictionary::Dictionary;

pub(crate) fn budget(limit: usize) -> Budget {
    Budget::new(BudgetOptions { limit, disk: Arc::new(TempDisk::new(std::env::temp_dir())), spill_everything: false })
}

pub(crate) fn symbols() -> Dictionary {
    Dictionary::new(Symbols::new(&budget(64 << 20)), false)
}
