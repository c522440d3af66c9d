//! Counts how much a program grows when its shorthands are written out, and refuses growth past the limit.

use std::cell::{Cell, OnceCell};

use draupnir_ir::Span;

use crate::limits;
use crate::report::Fallible;
use crate::weight::{ITEM_WEIGHT, Weight};

/// The memory that each byte of growth takes, as in a rule of short names.
const BYTE_WEIGHT: usize = 36;

/// The growth so far, in bytes of text. A copied term or a member of a union counts as one.
pub(crate) struct Growth<'w> {
    limit: usize,
    spent: Cell<usize>,
    /// Where the limit was passed. Later refusals name the same place, so that it is reported once.
    passed_at: OnceCell<Span>,
    weight: &'w Weight,
}

impl<'w> Growth<'w> {
    pub fn new(limit: Option<usize>, weight: &'w Weight) -> Self {
        Self { limit: limit.unwrap_or(limits::EXPANSION), spent: Cell::new(0), passed_at: OnceCell::new(), weight }
    }

    /// Allows some more rules, relations or directives for the construct at `span`, besides the bytes of their text.
    pub fn add_items(&self, count: usize, span: Span) -> Fallible<()> {
        self.weight.add(count.saturating_mul(ITEM_WEIGHT), span)
    }

    /// Allows `bytes` more for the construct at `span`.
    pub fn spend(&self, bytes: usize, span: Span) -> Fallible<()> {
        self.count(bytes, span)?;
        self.weight.add(bytes * BYTE_WEIGHT, span)
    }

    /// Allows `bytes` more that make no further terms: those of longer names, or of a step that leaves nothing.
    pub fn spend_on_names(&self, bytes: usize, span: Span) -> Fallible<()> {
        self.count(bytes, span)?;
        self.weight.add(bytes * draupnir_ir::TEXT_WEIGHT, span)
    }

    fn count(&self, bytes: usize, span: Span) -> Fallible<()> {
        self.spent.update(|spent| spent.saturating_add(bytes));
        if bytes == 0 || self.spent.get() <= self.limit {
            return Ok(());
        }
        let message = format!(
            "the program grows by more than {} MiB when its components, disjunctions and the like are written out",
            self.limit >> 20
        );
        let error = self.passed_at.get_or_init(|| span).error(message);
        Err(error.with_hint("use fewer instances and `inline`s, or give large disjunctions relations of their own"))
    }
}
