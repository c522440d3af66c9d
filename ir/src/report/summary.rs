//! What a run has to say.

use crate::{Severity, Sources};

use super::diagnostic::Diagnostic;
use super::warnings::{KEPT_WARNINGS, Warnings};

/// What a run that succeeded has to say besides its rows.
#[derive(Clone, Debug, Default)]
pub struct Report {
    sizes: Vec<(String, u64)>,
    warnings: Vec<Diagnostic>,
}

impl Report {
    /// The name and the number of tuples of each relation that `.printsize` names.
    pub fn sizes(&self) -> impl ExactSizeIterator<Item = (&str, u64)> {
        self.sizes.iter().map(|(name, count)| (name.as_str(), *count))
    }

    /// What evaluation found odd, such as a rule that may never stop. There are no repeats, and at most a few dozen.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// This report, with some other warnings first.
    #[doc(hidden)]
    pub fn after(mut self, earlier: Vec<Diagnostic>) -> Self {
        self.warnings.splice(..0, earlier);
        self
    }

    /// Adds what a later run has to say, as far as that is new.
    #[doc(hidden)]
    pub fn absorb(&mut self, later: Report) {
        self.sizes.extend(later.sizes);
        for warning in later.warnings {
            if self.warnings.len() < KEPT_WARNINGS && !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }

    #[doc(hidden)]
    pub fn new(sizes: Vec<(String, u64)>, warnings: &Warnings, sources: &Sources) -> Self {
        let warnings = warnings.take().into_iter().map(|warning| match warning.span {
            Some(span) => Diagnostic::in_program(&crate::Diagnostic::warning(span, warning.message), sources),
            None => Diagnostic::new(Severity::Warning, warning.message, None, None),
        });
        Self { sizes, warnings: warnings.collect() }
    }
}
