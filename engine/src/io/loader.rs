//! Takes one thread's batches from a reader to a sink, and gives their symbols and records ids on the way.
//!
//! It reserves what it holds itself, and what the reader announces.

use draupnir_cursors::{self as cursors, Columns, Sink, Word};
use draupnir_formats::{Batch, Consumer, FieldKind, Layout};
use draupnir_storage::{Budget, Reservation, Symbols};

use super::Loading;
use super::records::Builder;

/// The state of one task.
pub(super) struct Loader<'a> {
    /// Each wanted column, with the ids of its symbols or records in the current batch.
    wanted: Vec<(usize, FieldKind, Vec<Word>)>,
    interner: Interner<'a>,
    builder: Builder<'a>,
    budget: &'a Budget,
    own_bytes: usize,
    reservation: Reservation,
    sink: Box<dyn Sink + 'a>,
}

impl<'a> Loader<'a> {
    /// For batches of at most `batch_rows`.
    pub fn new(loading: &'a Loading, layout: &'a Layout, batch_rows: usize) -> cursors::Result<Self> {
        let own_bytes = batch_rows * Self::id_bytes(loading.wanted, layout);
        Ok(Self {
            wanted: loading.wanted.iter().map(|&column| (column, layout.fields[column], Vec::new())).collect(),
            interner: Interner { symbols: loading.dictionary, runs: Vec::new(), distinct_ids: Vec::new() },
            builder: Builder::new(loading.dictionary, &layout.shapes, loading.budget)?,
            budget: loading.budget,
            own_bytes,
            reservation: loading.budget.reserve(own_bytes)?,
            sink: (loading.sink)()?,
        })
    }

    /// What it holds for each row of a batch, besides its fields.
    pub fn id_bytes(wanted: &[usize], layout: &Layout) -> usize {
        match wanted.iter().filter(|&&column| layout.fields[column].has_bytes()).count() {
            0 => 0,
            columns => columns * size_of::<Word>() + Interner::ROW_BYTES,
        }
    }

    pub fn finish(self) -> cursors::Result<()> {
        drop(self.reservation);
        self.sink.finish()
    }
}

impl Consumer for Loader<'_> {
    fn reserve(&mut self, bytes: usize) -> cursors::Result<()> {
        self.reservation.resize(self.own_bytes + bytes)
    }

    fn stop_test(&self) -> Box<dyn Fn() -> bool + Send> {
        let budget = self.budget.clone();
        Box::new(move || budget.check_interrupt().is_err())
    }

    fn consume(&mut self, batch: &Batch<'_>) -> cursors::Result<()> {
        let mut columns = Columns::new();
        for &mut (column, kind, ref mut ids) in &mut self.wanted {
            columns.push(match kind {
                FieldKind::Symbol => self.interner.intern(batch.bytes(column), ids)?,
                FieldKind::Nested(shape) => self.builder.build(shape, batch.bytes(column), ids).map(|()| &ids[..])?,
                _ => batch.words(column),
            });
        }
        self.sink.push(&columns, batch.rows())
    }
}

/// Interns a column, and asks the dictionary only once for a run of equal fields, which sorted files are full of.
struct Interner<'a> {
    symbols: &'a Symbols,
    /// The run of each row.
    runs: Vec<u32>,
    distinct_ids: Vec<Word>,
}

impl Interner<'_> {
    const ROW_BYTES: usize = size_of::<u32>() + size_of::<Word>() + size_of::<&[u8]>();

    fn intern<'t, 'i>(
        &mut self,
        fields: impl ExactSizeIterator<Item = &'t [u8]>,
        ids: &'i mut Vec<Word>,
    ) -> cursors::Result<&'i [Word]> {
        let mut distinct = Vec::with_capacity(fields.len());
        self.runs.clear();
        self.runs.extend(fields.map(|field| {
            if distinct.last() != Some(&field) {
                distinct.push(field);
            }
            distinct.len() as u32 - 1
        }));
        self.symbols.intern_deferred(&distinct, &mut self.distinct_ids)?;
        ids.clear();
        ids.extend(self.runs.iter().map(|&run| self.distinct_ids[run as usize]));
        Ok(ids)
    }
}
