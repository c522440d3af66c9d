//! What the unit tests need from storage.

use std::sync::{Arc, LazyLock};

use draupnir_storage::{Budget, BudgetOptions, Symbols, TempDisk, Workspace};

use crate::dictionary::Dictionary;
use crate::expr::Context;
use crate::functions::Functors;

pub(crate) fn budget(limit: usize) -> Budget {
    Budget::new(BudgetOptions { limit, disk: Arc::new(TempDisk::new(std::env::temp_dir())), spill_everything: false })
}

/// A context for 64-bit terms with no foreign functors.
pub(crate) fn context(symbols: &Dictionary) -> Context<'_> {
    static FUNCTORS: LazyLock<Functors> = LazyLock::new(Functors::default);
    Context { symbols, word_size: Default::default(), functors: &FUNCTORS }
}

pub(crate) fn symbols() -> Dictionary {
    let budget = budget(64 << 20);
    Dictionary::new(Symbols::new(&budget), false, &budget)
}

pub(crate) fn workspace() -> Workspace {
    Workspace::new(budget(64 << 20), 1)
}
