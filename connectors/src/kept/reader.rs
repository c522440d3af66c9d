//! Reads a selection some rows at a time.
//!
//! Between two steps it holds no cursor and pins nothing, but remembers the last row and seeks past it. So a reader that
//! is left half way costs only its own rows, which it reserves.

use draupnir_cursors::{self as cursors, Batch, Columns, Word};
use draupnir_formats::{FieldKind, RowBuffer};
use draupnir_ir::report::Error;
use draupnir_storage::{Page, Pin, Reservation, Spool};

use super::{Kept, Selection};
use crate::resolver::Resolver;

/// The words of one step take this fraction of the budget at most, and so does its text.
const BUDGET_SHARE: usize = 128;

/// More text than this leaves the cache.
const MOST_TEXT_BYTES: usize = 1 << 20;

/// A place among the rows of a selection.
pub struct KeptReader {
    selection: Selection,
    /// The rows of the latest step.
    pub rows: RowBuffer,
    unread: u64,
    /// The latest row as it is stored, or else the next chunk of the rows that were written out.
    last: Vec<Word>,
    next_chunk: usize,
    reservation: Option<Reservation>,
}

impl KeptReader {
    pub(super) fn new(selection: Selection) -> Self {
        Self {
            unread: selection.len,
            selection,
            rows: RowBuffer::default(),
            last: Vec::new(),
            next_chunk: 0,
            reservation: None,
        }
    }

    /// The relation that it reads.
    #[inline]
    pub fn kept(&self) -> &Kept {
        &self.selection.kept
    }

    /// Replaces its rows with the next, about `most` or fewer, and says whether there are any. After an error there are none.
    pub fn advance(&mut self, most: usize) -> Result<bool, Error> {
        self.rows.reset(self.selection.kept.layout.fields.len());
        let outcome = if self.unread == 0 { Ok(()) } else { self.step(most) };
        if outcome.is_err() || self.rows.is_empty() {
            self.rows = RowBuffer::default();
            self.unread = 0;
            self.reservation = None;
        }
        self.unread = self.unread.saturating_sub(self.rows.len() as u64);
        Ok(outcome.map(|()| !self.rows.is_empty())?)
    }

    fn step(&mut self, most: usize) -> cursors::Result<()> {
        let kept = self.selection.kept.clone();
        let budget = kept.workspace.budget();
        let row_bytes = kept.layout.fields.len() * size_of::<Word>();
        let room = budget.limit() / BUDGET_SHARE;
        let most = kept.workspace.scaled(most.min(room / row_bytes.max(1)).max(1), 5).min(self.unread as usize);
        let has_texts = kept.layout.fields.iter().any(|kind| kind.has_bytes());
        let text_bytes = if has_texts { room.min(MOST_TEXT_BYTES).min(most * 1024) } else { 0 };
        let reservation = match &mut self.reservation {
            Some(reservation) => reservation,
            absent => absent.insert(budget.reserve(0)?),
        };
        // Vectors may be half empty.
        reservation.grow_to(2 * (most * row_bytes + text_bytes))?;
        match kept.written.as_ref().filter(|_| self.selection.key.is_empty()) {
            Some(chunks) => self.take_written(chunks)?,
            None if row_bytes == 0 => self.rows.extend(&[], 1),
            None => {
                let _batches = budget.reserve(2 * Batch::CAPACITY * row_bytes)?;
                match self.take_stored(&kept, (most, text_bytes)) {
                    Err(cursors::Error::Stopped) => {}
                    outcome => outcome?,
                }
            }
        }
        let held = self.rows.held_bytes();
        self.reservation.iter_mut().try_for_each(|reservation| reservation.resize(held))
    }

    fn take_written(&mut self, chunks: &Spool) -> cursors::Result<()> {
        if self.next_chunk < chunks.len() {
            chunks.read_ahead(self.next_chunk + 1);
            self.rows.extend_flat(&self.selection.kept.layout, &chunks.read(self.next_chunk)?);
            self.next_chunk += 1;
        }
        Ok(())
    }

    /// Takes the rows that differ from the last in its last column, then those that do in the one before, and so on.
    /// It is `Stopped` when it has enough.
    fn take_stored(&mut self, kept: &Kept, (most, text_bytes): (usize, usize)) -> cursors::Result<()> {
        let Self { selection, rows, last, .. } = self;
        let kinds = &kept.layout.fields;
        let table = &selection.table;
        let key = selection.stored_key();
        let arity = kinds.len();
        let originals = table.originals.iter().map(|page| page.as_ref().map(Page::pin).transpose());
        let originals: Vec<Option<Pin>> = originals.collect::<cursors::Result<_>>()?;
        let text_columns: Vec<usize> = (0..arity).filter(|&column| kinds[column].has_bytes()).collect();
        let mut resolver = Resolver::new(&kept.symbols, &kept.layout, kept.workspace.budget(), text_columns.clone());
        let mut batch = Batch::new(arity);
        let mut words = vec![Vec::new(); arity];
        let previous = last.clone();
        let after = |level: usize| Some((&previous[..level], Some(previous[level].checked_add(1)?)));
        let seeks: Vec<(&[Word], Option<Word>)> =
            if previous.is_empty() { vec![(&key, None)] } else { (key.len()..arity).rev().filter_map(after).collect() };
        for (prefix, lower) in seeks {
            table.seek(prefix, lower, &mut batch, &mut |batch| {
                let start = lower.map_or(0, |lower| batch.columns[0][..batch.len].partition_point(|&it| it < lower));
                let count = (batch.len - start).min(most - rows.len());
                let before = rows.len();
                for (at, &column) in table.order.iter().enumerate() {
                    let words = &mut words[column];
                    words.clear();
                    match at.checked_sub(prefix.len()) {
                        Some(found) => words.extend_from_slice(&batch.columns[found][start..start + count]),
                        None => words.resize(count, prefix[at]),
                    }
                    if let Some(originals) = originals[at].as_ref().map(Pin::words) {
                        words.iter_mut().for_each(|word| *word = originals[*word as usize]);
                    }
                }
                let columns: Columns = words.iter().map(Vec::as_slice).collect();
                let outcome = if text_columns.is_empty() {
                    rows.extend(&columns, count);
                    Ok(())
                } else {
                    resolver.for_each(&columns, count, |row, texts| {
                        let mut texts = texts.iter();
                        let mut text = |kind: FieldKind| kind.has_bytes().then(|| texts.next()).flatten();
                        rows.push(kinds, |column, kind| (columns[column][row], text(kind).unwrap_or_default()));
                        if rows.text_bytes() < text_bytes { Ok(()) } else { Err(cursors::Error::Stopped) }
                    })
                };
                if let Some(row) = (rows.len() - before).checked_sub(1) {
                    let found = batch.columns[..arity - prefix.len()].iter().map(|column| column[start + row]);
                    last.clear();
                    last.extend(prefix.iter().copied().chain(found));
                }
                if rows.len() < most { outcome } else { Err(cursors::Error::Stopped) }
            })?;
        }
        Ok(())
    }
}
