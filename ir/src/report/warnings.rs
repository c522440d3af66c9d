//! The warnings that evaluation raises.

use std::collections::BTreeSet;

use crate::Span;
use parking_lot::Mutex;

/// More than anyone reads, while computed patterns could raise millions.
pub const KEPT_WARNINGS: usize = 32;

/// Something odd that does not stop a run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Warning {
    /// The term that is to blame, if that is known.
    pub span: Option<Span>,
    /// What is odd.
    pub message: String,
}

/// Distinct warnings from all threads. The least are kept, so that the order of their arrival does not show.
#[derive(Debug, Default)]
pub struct Warnings(Mutex<BTreeSet<Warning>>);

impl Warnings {
    /// Raises a warning.
    pub fn add(&self, span: Option<Span>, message: String) {
        let mut warnings = self.0.lock();
        warnings.insert(Warning { span, message });
        if warnings.len() > KEPT_WARNINGS {
            warnings.pop_last();
        }
    }

    /// Removes the warnings so far, in the order of the text.
    pub fn take(&self) -> Vec<Warning> {
        std::mem::take(&mut *self.0.lock()).into_iter().collect()
    }
}
