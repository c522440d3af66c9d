//! Fetches the bytes of some columns of symbols or records, a bounded number of bytes at a time.

use draupnir_compute::Dictionary;
use draupnir_cursors::{BATCH, Word};
use draupnir_formats::{FieldKind, Layout};
use draupnir_storage::{Budget, Reservation, Strings};

use crate::flatten::Flattener;

/// The text that is written at once: enough to make the call cheap, and at most part of a second-level cache.
const FLUSH_BYTES: (usize, usize) = (16 << 10, 256 << 10);

/// That text takes this fraction of a small budget.
const BUDGET_SHARE: usize = 512;

/// The text that one thread gathers at once.
pub(crate) fn text_bytes(budget: &Budget) -> usize {
    (budget.limit() / BUDGET_SHARE).clamp(FLUSH_BYTES.0, FLUSH_BYTES.1)
}

/// It holds the text of a few rows, and reserves that when it gets its first.
pub struct Resolver<'a> {
    symbols: &'a Dictionary,
    layout: &'a Layout,
    budget: &'a Budget,
    columns: Vec<usize>,
    strings: Vec<Strings>,
    reservation: Option<Reservation>,
}

/// The texts of one row, in the order of the resolver's columns.
#[derive(Clone, Copy)]
pub struct RowTexts<'a>(&'a [Strings], usize);

impl<'a> RowTexts<'a> {
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = &'a [u8]> + Clone {
        self.0.iter().map(move |strings| strings.get(self.1))
    }
}

impl<'a> Resolver<'a> {
    /// A resolver of some columns of a layout.
    pub fn new(symbols: &'a Dictionary, layout: &'a Layout, budget: &'a Budget, columns: Vec<usize>) -> Self {
        Self { symbols, layout, budget, strings: vec![Strings::default(); columns.len()], columns, reservation: None }
    }

    /// Calls `take` with the number and the texts of each row.
    #[inline]
    pub fn for_each<E: From<draupnir_cursors::Error>>(
        &mut self,
        columns: &[&[Word]],
        rows: usize,
        mut take: impl FnMut(usize, RowTexts) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut first = 0;
        let mut stride = BATCH;
        let bytes = text_bytes(self.budget);
        // The vectors may be half empty, and the next symbol comes whatever its length.
        let ahead = if self.columns.is_empty() { 0 } else { 2 * bytes + self.symbols.longest_seen() };
        let reservation = match &mut self.reservation {
            Some(reservation) => reservation,
            absent => absent.insert(self.budget.reserve(ahead)?),
        };
        let mut flattener = None;
        while first < rows {
            let mut count = stride.min(rows - first);
            let mut held = 0;
            for (&column, strings) in self.columns.iter().zip(&mut self.strings) {
                reservation.grow((held + ahead).saturating_sub(reservation.bytes()))?;
                let ids = &columns[column][first..first + count];
                let share = bytes / self.columns.len();
                count = match self.layout.fields[column] {
                    FieldKind::Nested(shape) => {
                        let flattener = match &mut flattener {
                            Some(made) => made,
                            absent => absent.insert(Flattener::new(self.symbols, &self.layout.shapes, self.budget)?),
                        };
                        flattener.flatten_some(shape, ids, share, strings)?
                    }
                    _ => self.symbols.resolve_some(ids, share, strings)?,
                };
                held += strings.capacity().saturating_sub(2 * bytes);
            }
            (0..count).try_for_each(|row| take(first + row, RowTexts(&self.strings, row)))?;
            first += count;
            // When one column's strings are long, the others were resolved too far.
            stride = BATCH.min(count + count.div_ceil(4));
        }
        Ok(())
    }
}
