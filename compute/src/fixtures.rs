//! What the unit tests need from storage.

use std::sync::{Arc, LazyLock};

use draupnir_ir::report::Warnings;
use draupnir_storage::{Budget, BudgetOptions, Symbols, TempDisk};

use crate::dictionary::Dictionary;
use crate::functions::{Context, Functors};

pub(crate) fn budget(limit: usize) -> Budget {
    Budget::new(BudgetOptions { limit, disk: Arc::new(TempDisk::new(std::env::temp_dir())), spill_everything: false })
}

/// A context for 64-bit terms with no foreign functors.
pub(crate) fn context<'a>(symbols: &'a Dictionary, warnings: &'a Warnings) -> Context<'a> {
    static FUNCTORS: LazyLock<Functors> = LazyLock::new(Functors::default);
    Context { budget: symbols.budget(), symbols, word_size: Default::default(), functors: &FUNCTORS, warnings }
}

pub(crate) fn symbols() -> Dictionary {
    let budget = budget(64 << 20);
    Dictionary::new(Symbols::new(&budget), crate::DigestForm::Absent, &budget)
}
