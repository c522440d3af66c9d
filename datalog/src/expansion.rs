//! Counts how much a program grows when its shorthands are written out, and refuses growth past the limit.

use crate::{Diagnostic, Span, limits};

/// The growth so far, in bytes of text. A copied term or a member of a union counts as one.
pub(crate) struct Expansion {
    limit: usize,
    spent: usize,
    /// Where the limit was passed. Later refusals name the same place, so that it is reported once.
    passed_at: Option<Span>,
}

impl Expansion {
    pub fn new(limit: Option<usize>) -> Self {
        Self { limit: limit.unwrap_or(limits::EXPANSION), spent: 0, passed_at: None }
    }

    /// Allows `bytes` more for the construct at `span`.
    pub fn spend(&mut self, bytes: usize, span: Span) -> Result<(), Diagnostic> {
        self.spent = self.spent.saturating_add(bytes);
        if bytes == 0 || self.spent <= self.limit {
            return Ok(());
        }
        let message = format!(
            "the program grows by more than {} MiB when its components, disjunctions and the like are written out",
            self.limit >> 20
        );
        let error = Diagnostic::error(*self.passed_at.get_or_insert(span), message);
        Err(error.with_hint("use fewer instances and `inline`s, or give large disjunctions relations of their own"))
    }
}
