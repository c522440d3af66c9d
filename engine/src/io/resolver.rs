//! Fetches the text of some columns of symbols, a bounded number of bytes at a time.

use draupnir_cursors::{BATCH, Word};
use draupnir_storage::{Budget, Reservation, Strings, Symbols};

use super::output::text_bytes;
use crate::Error;

/// It holds the text of a few rows, and reserves that when it gets its first.
pub(super) struct Resolver<'a> {
    symbols: &'a Symbols,
    budget: &'a Budget,
    columns: Vec<usize>,
    strings: Vec<Strings>,
    reservation: Option<Reservation>,
}

/// The texts of one row, in the order of the resolver's columns.
#[derive(Clone, Copy)]
pub(super) struct Texts<'a>(&'a [Strings], usize);

impl<'a> Texts<'a> {
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = &'a [u8]> + Clone {
        self.0.iter().map(move |strings| strings.get(self.1))
    }
}

impl<'a> Resolver<'a> {
    pub fn new(symbols: &'a Symbols, budget: &'a Budget, columns: Vec<usize>) -> Self {
        Self { symbols, budget, strings: vec![Strings::default(); columns.len()], columns, reservation: None }
    }

    /// Calls `take` with the number and the texts of each row.
    #[inline]
    pub fn for_each(
        &mut self,
        columns: &[&[Word]],
        rows: usize,
        mut take: impl FnMut(usize, Texts) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (mut first, mut stride, bytes) = (0, BATCH, text_bytes(self.budget));
        // The vectors may be half empty, and the next symbol comes whatever its length.
        let ahead = if self.columns.is_empty() { 0 } else { 2 * bytes + self.symbols.longest_seen() };
        let reservation = match &mut self.reservation {
            Some(reservation) => reservation,
            absent => absent.insert(self.budget.reserve(ahead)?),
        };
        while first < rows {
            let mut count = stride.min(rows - first);
            let mut held = 0;
            for (&column, strings) in self.columns.iter().zip(&mut self.strings) {
                reservation.grow((held + ahead).saturating_sub(reservation.bytes()))?;
                let ids = &columns[column][first..first + count];
                count = self.symbols.resolve_some(ids, bytes / self.columns.len(), strings)?;
                held += strings.capacity().saturating_sub(2 * bytes);
            }
            (0..count).try_for_each(|row| take(first + row, Texts(&self.strings, row)))?;
            first += count;
            // When one column's strings are long, the others were resolved too far.
            stride = BATCH.min(count + count.div_ceil(4));
        }
        Ok(())
    }
}
