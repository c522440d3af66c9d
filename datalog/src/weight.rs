//! The *weight* of a program: the memory that it takes while it is checked, lowered and run.
//!
//! Each pass adds what it is about to make, and stops once that is more than the caller has [room](Room) for. The
//! constants are a little above what a counting allocator measures on programs of thousands of such parts.

use std::cell::Cell;

use crate::report::Fallible;
use draupnir_ir::{Diagnostic, Room, Span, Weighed};

/// The name of the error about a program that has no room.
pub const TOO_LARGE: &str = "too-large";

/// What a rule, a relation or a directive takes, however short it is.
pub(crate) const ITEM_WEIGHT: usize = 1280;

/// The weight of one program so far.
#[derive(Default)]
pub(crate) struct Weight {
    room: Option<Room>,
    /// Whether the program is a trial of a rewrite that an error may suggest.
    is_trial: bool,
    bytes: Cell<usize>,
    refused: Cell<Option<(Weighed, Span)>>,
}

impl Weight {
    pub fn new(room: Option<Room>) -> Self {
        Self { room, ..Self::default() }
    }

    /// The weight of a trial, which the program that is tried has made room for.
    pub fn of_trial() -> Self {
        Self { is_trial: true, ..Self::default() }
    }

    /// Whether a rewrite may be tried, which checks a second copy of the program. A trial tries no other.
    pub fn allows_trial(&self) -> bool {
        !self.is_trial && self.room.as_ref().is_none_or(|room| 2 * self.bytes() <= room.bytes)
    }

    pub fn bytes(&self) -> usize {
        self.bytes.get()
    }

    /// Adds bytes that last.
    pub fn add(&self, bytes: usize, span: Span) -> Fallible<()> {
        let outcome = self.afford(bytes, span);
        self.bytes.set(self.bytes().saturating_add(bytes));
        outcome
    }

    /// Adds the weight of the whole text.
    pub fn add_text(&self, bytes: usize, span: Span) -> Fallible<()> {
        self.add(bytes, span).inspect_err(|_| self.refused.set(Some((Weighed::text(self.bytes()), span))))
    }

    /// Makes sure that there is room for bytes that are held for a moment. [`Self::refusal`] words the error.
    pub fn afford(&self, bytes: usize, span: Span) -> Fallible<()> {
        let total = self.bytes().saturating_add(bytes);
        if self.room.as_ref().is_none_or(|room| total <= room.bytes) {
            return Ok(());
        }
        let first = self.refused.get().map_or(span, |(_, first)| first);
        self.refused.set(Some((Weighed::Part(total), first)));
        Err(first.error("the program is too large"))
    }

    /// The one error to report if anything was refused, since all others may follow from it.
    pub fn refusal(&self) -> Option<Diagnostic> {
        let ((weighed, span), room) = self.refused.get().zip(self.room.as_ref())?;
        Some(span.error((room.refusal)(weighed)).named(TOO_LARGE))
    }
}
