//! Collects the diagnostics of one program. It drops repeats, and holds at most [`limits::DIAGNOSTICS`] of a severity.

use draupnir_ir::{Diagnostic, Severity, Span};

use crate::limits;

/// The index of the warnings in what is kept for each severity.
const WARNINGS: usize = Severity::Warning as usize;

/// The result of a step that stops at its first error.
pub(crate) type Fallible<T> = Result<T, Diagnostic>;

/// The diagnostics so far.
#[derive(Default)]
pub(crate) struct Reporter {
    /// The errors, and the warnings.
    lists: [Vec<Diagnostic>; 2],
    /// For each severity, a warning at the first diagnostic that was left out.
    overflows: [Option<Diagnostic>; 2],
    failures: usize,
    /// The names of the warnings that are turned off, or `all`, and of those that are on in spite of that.
    silenced: Vec<String>,
    kept: Vec<String>,
}

impl Reporter {
    /// A report that only counts errors.
    pub fn full() -> Self {
        Self { overflows: [Some(Span::default().warning("")), None], ..Self::default() }
    }

    /// Counts a fault that has been reported elsewhere.
    pub fn note_failure(&mut self) {
        self.failures += 1;
    }

    /// Adds a diagnostic, unless it is known: each alternative of a clause finds the same faults again.
    pub fn add(&mut self, diagnostic: Diagnostic) {
        if !diagnostic.is_error() && self.is_silenced(diagnostic.name) {
            return;
        }
        self.failures += usize::from(diagnostic.is_error());
        let overflow = &mut self.overflows[diagnostic.severity as usize];
        let list = &mut self.lists[diagnostic.severity as usize];
        let plural = if diagnostic.is_error() { "errors" } else { "warnings" };
        let repeats = |known: &Diagnostic| known.span == diagnostic.span && known.message == diagnostic.message;
        if overflow.is_some() || list.iter().any(repeats) {
            return;
        }
        if list.len() < limits::DIAGNOSTICS {
            list.push(diagnostic);
        } else {
            let message = format!("there are more than {} {plural}, and the rest are not shown", limits::DIAGNOSTICS);
            *overflow = Some(diagnostic.span.warning(message));
        }
    }

    /// Adds each of some diagnostics.
    pub fn extend(&mut self, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        diagnostics.into_iter().for_each(|diagnostic| self.add(diagnostic));
    }

    /// Adds an error in the place of a result.
    pub fn fail<T>(&mut self, error: Diagnostic) -> Option<T> {
        self.ok(Err(error))
    }

    /// The value of a result. Its error is added instead.
    pub fn ok<T>(&mut self, result: Fallible<T>) -> Option<T> {
        result.map_err(|error| self.add(error)).ok()
    }

    /// Adds an error if there is one, and gives none in that case.
    pub fn check(&mut self, error: Option<Diagnostic>) -> Option<()> {
        self.ok(error.map_or(Ok(()), Err))
    }

    /// Turns off the warnings with some names, those so far too.
    pub fn silence(&mut self, silenced: Vec<String>, kept: Vec<String>) {
        self.silenced = silenced;
        self.kept = kept;
        let overflow = self.overflows[WARNINGS].take();
        std::mem::take(&mut self.lists[WARNINGS]).into_iter().for_each(|warning| self.add(warning));
        self.overflows[WARNINGS] = overflow.filter(|_| !self.lists[WARNINGS].is_empty());
    }

    /// Whether a warning with this name would be shown, so that there is a point in wording it.
    pub fn takes_warning(&self, name: &str) -> bool {
        self.overflows[WARNINGS].is_none() && !self.is_silenced(Some(name))
    }

    fn is_silenced(&self, name: Option<&str>) -> bool {
        let is_in = |names: &[String], name: Option<&str>| names.iter().any(|it| Some(it.as_str()) == name);
        let is_off = is_in(&self.silenced, Some("all")) && !is_in(&self.kept, name);
        is_off || is_in(&self.silenced, name)
    }

    /// How often an error was added, repeats included. A pass failed if this grew.
    pub fn failures(&self) -> usize {
        self.failures
    }

    /// Whether more errors would be dropped, so that there is no point in looking for them.
    pub fn is_full(&self) -> bool {
        self.overflows[Severity::Error as usize].is_some()
    }

    /// The diagnostics, in the order of the text.
    pub fn finish(self) -> Vec<Diagnostic> {
        let mut all = Vec::from_iter(self.lists.into_iter().flatten());
        all.sort_by_cached_key(|diagnostic| Span { end: 0, ..diagnostic.span });
        all.extend(self.overflows.into_iter().flatten());
        all
    }
}
