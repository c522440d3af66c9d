//! Takes one thread's batches from a reader to a sink, and gives their symbols and records ids on the way.
//!
//! It reserves what it holds itself, and what the reader announces.

use std::iter::repeat_n;

use draupnir_cursors::{self as cursors, Columns, Sink, Word};
use draupnir_formats::{Consumer, FieldKind, Layout, ParsedBatch};
use draupnir_runtime::Defer;
use draupnir_storage::{Budget, Reservation, Symbols};
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_128;

use super::files::Loading;
use super::merges::{Merges, RowHashes};
use super::partitions::{Partition, Supply};
use crate::records::{Column, RecordBuilder};

/// Few relations have more columns, and parsing a batch of those takes far longer than an allocation.
const USUAL_COLUMNS: usize = 16;

/// The state of one task.
pub(super) struct Loader<'a> {
    /// Each wanted column, with the ids of its symbols or records in the current batch.
    wanted: Vec<(usize, FieldKind, Vec<Word>)>,
    kinds: &'a [FieldKind],
    partition: &'a Partition,
    /// Where rows must not merge unseen, and once some may have, the way in there.
    merges: Option<&'a Merges>,
    hashes: Option<RowHashes<'a>>,
    interner: Interner<'a>,
    builder: RecordBuilder<'a>,
    budget: &'a Budget,
    own_bytes: usize,
    reservation: Reservation,
    sink: Box<dyn Sink + 'a>,
    defer: Defer<'a>,
}

impl<'a> Loader<'a> {
    /// For batches of at most `batch_rows`. The layout has all columns of the relation.
    pub fn new(
        loading: &'a Loading,
        layout: &'a Layout,
        partition: &'a Partition,
        batch_rows: usize,
    ) -> cursors::Result<Self> {
        let in_folders = partition.supplies.iter().filter(|supply| matches!(supply, Supply::Folder(..))).count();
        let hash_bytes = if loading.merges.is_some() { RowHashes::ROW_BYTES } else { 0 };
        let own_bytes =
            batch_rows * (Self::id_bytes(loading.wanted, layout) + in_folders * size_of::<Word>() + hash_bytes);
        Ok(Self {
            wanted: loading.wanted.iter().map(|&column| (column, layout.fields[column], Vec::new())).collect(),
            kinds: &layout.fields,
            partition,
            merges: loading.merges,
            hashes: None,
            interner: Interner {
                symbols: loading.dictionary,
                runs: Vec::new(),
                distinct: Vec::new(),
                distinct_ids: Vec::new(),
            },
            builder: RecordBuilder::new(loading.dictionary, &layout.shapes, loading.budget)?,
            budget: loading.budget,
            own_bytes,
            reservation: loading.budget.reserve(own_bytes)?,
            sink: (loading.sink)()?,
            defer: loading.defer,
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
        self.hashes.map_or(Ok(()), RowHashes::finish)?;
        self.sink.finish()
    }

    /// Notes the rows of a batch, if they may differ in fields that are not read.
    fn note_rows(&mut self, batch: &ParsedBatch<'_>) -> cursors::Result<()> {
        let may_differ = batch.may_have_ignored() || self.partition.ignored.is_some();
        let Some(merges) = self.merges.filter(|_| may_differ) else { return Ok(()) };
        let hashes = match &mut self.hashes {
            Some(hashes) => hashes,
            none => none.insert(merges.open()?),
        };
        hashes.start(batch.rows(), batch.ignored().or(self.partition.ignored.as_ref()));
        for (supply, kind) in self.partition.supplies.iter().zip(self.kinds) {
            match (supply, kind.has_bytes()) {
                (&Supply::File(at), true) => hashes.add(batch.bytes(at).map(xxh3_128)),
                (&Supply::File(at), false) => hashes.add(batch.words(at).iter().map(|&word| word.into())),
                (Supply::Folder(_, bytes), true) => hashes.add(repeat_n(xxh3_128(bytes), batch.rows())),
                (&Supply::Folder(word, _), false) => hashes.add(repeat_n(word.into(), batch.rows())),
            }
        }
        hashes.push()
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

    fn consume(&mut self, batch: &ParsedBatch<'_>) -> cursors::Result<()> {
        self.note_rows(batch)?;
        let mut columns = SmallVec::<[Column; USUAL_COLUMNS]>::new();
        let rows = batch.rows();
        let has_records = self.wanted.iter().any(|(_, kind, _)| matches!(kind, FieldKind::Nested(_)));
        let defers = has_records && self.interner.symbols.would_defer();
        for &mut (column, kind, ref mut ids) in &mut self.wanted {
            columns.push(match (&self.partition.supplies[column], kind) {
                (&Supply::File(at), FieldKind::Symbol) => Column::Symbols(self.interner.intern(batch.bytes(at), ids)?),
                (&Supply::File(at), FieldKind::Nested(shape)) if defers => {
                    Column::Flat(shape, batch.bytes(at).collect())
                }
                (&Supply::File(at), FieldKind::Nested(shape)) => {
                    Column::Words(self.builder.build(shape, batch.bytes(at), ids).map(|()| &ids[..])?)
                }
                (&Supply::File(at), _) => Column::Words(batch.words(at)),
                (Supply::Folder(_, text), FieldKind::Symbol) => {
                    Column::Symbols(self.interner.intern(repeat_n(&text[..], rows), ids)?)
                }
                (Supply::Folder(_, flat), FieldKind::Nested(shape)) => {
                    Column::Words(self.builder.build(shape, repeat_n(&flat[..], rows), ids).map(|()| &ids[..])?)
                }
                (&Supply::Folder(word, _), _) => {
                    ids.clear();
                    ids.resize(rows, word);
                    Column::Words(ids)
                }
            });
        }
        match columns.iter().map(Column::words).collect::<Option<Columns>>() {
            Some(words) => self.sink.push(&words, rows),
            None => self.builder.defer(&columns, rows, self.defer),
        }
    }
}

/// Interns a column, and asks the dictionary only once for a run of equal fields, which sorted files are full of.
struct Interner<'a> {
    symbols: &'a Symbols,
    /// The run of each row.
    runs: Vec<u32>,
    /// Always empty: kept for its allocation.
    distinct: Vec<&'static [u8]>,
    distinct_ids: Vec<Word>,
}

impl Interner<'_> {
    const ROW_BYTES: usize = size_of::<u32>() + size_of::<Word>() + size_of::<&[u8]>();

    fn intern<'t, 'i>(
        &mut self,
        fields: impl ExactSizeIterator<Item = &'t [u8]>,
        ids: &'i mut Vec<Word>,
    ) -> cursors::Result<&'i [Word]> {
        let mut distinct: Vec<&[u8]> = std::mem::take(&mut self.distinct);
        distinct.reserve_exact(fields.len());
        self.runs.clear();
        self.runs.extend(fields.map(|field| {
            if distinct.last() != Some(&field) {
                distinct.push(field);
            }
            distinct.len() as u32 - 1
        }));
        self.symbols.intern_deferred(&distinct, &mut self.distinct_ids)?;
        distinct.clear();
        // Collecting in place keeps the allocation, and ends the borrow.
        self.distinct = distinct.into_iter().map(|_| &[][..]).collect();
        ids.clear();
        ids.extend(self.runs.iter().map(|&run| self.distinct_ids[run as usize]));
        Ok(ids)
    }
}
