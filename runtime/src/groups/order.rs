//! The data operator that is `Sorted` by group and then by value, where the others sort by words.
//!
//! It sorts rows as strings of bytes. A string is the hash of the key and its words, the values of the other columns, and last all words once more.
//! Numbers are in their own order and symbols in that of their bytes. Records are in the order of their depths. Those of
//! one depth, and symbols that agree in all the bytes that are kept, are in the order of a hash of their content.

use draupnir_compute::{Dictionary, Digest, Environment};
use draupnir_cursors::{
    Access, BATCH, Batch, Consumer, Cursor, Error, Morsel, Probes, Property, Result, SetConsumer, Version, Word, word,
};
use draupnir_ir::{Column, Kind};
use draupnir_storage::{Reservation, Strings, TextRange, TextSink, TextSort};
use xxhash_rust::xxh3::xxh3_64;

use crate::flows::{DataOperator, Flows, Prefetched, ScannedTexts, morsels};

/// The bytes of a symbol that are kept.
const KEPT_BYTES: usize = 256;

/// The rows whose strings are made together, so that the dictionary is asked in batches.
const ROWS: usize = 256;

/// The nanoseconds that sorting a row takes, roughly.
const SORT_COST: f64 = 100.0;

/// How much of each symbol decides its place.
#[derive(Clone, Copy)]
pub(super) enum Texts {
    /// The bytes that are kept, and then a hash.
    Abridged,
    /// All bytes, as in an inequality.
    Whole,
}

/// The rows of a flow, in ranges that part no group. Each range is one morsel, and can be scanned once.
pub(super) struct SortedByValue(Vec<TextRange>);

impl SortedByValue {
    /// Sorts some rows on all workers. `key_len` leading columns make a group.
    pub fn of(flows: &Flows, rows: &DataOperator, columns: &[Column], key_len: usize, texts: Texts) -> Result<Self> {
        let count = rows.backing.rows(Version::All);
        let shares = morsels(flows.workspace, count, SORT_COST);
        let is_on_disk = |&at: &usize| columns[at].kind.is_interned() && flows.would_thrash(count as f64);
        let mut on_disk = (key_len..columns.len()).filter(is_on_disk);
        // The rows may come in any order, so they take that of one column's strings, which then need no sort of their own.
        let order = &rows.index.order[..columns.len()];
        let by_shard = on_disk.next().map(|lead| flows.copy_by_shard(rows, order[lead], &|| None)).transpose()?;
        let DataOperator { backing, index, .. } = by_shard.as_ref().unwrap_or(rows);
        let place = |column: &usize| index.order.iter().rposition(|other| other == column);
        let places: Vec<usize> = order.iter().filter_map(place).collect();
        let (rows, depth) = (backing.as_ref(), places.iter().max().map_or(0, |last| last + 1));
        let fetched = ScannedTexts { depth, columns: &Vec::from_iter(on_disk.map(|at| places[at])), whole: None };
        let Flows { workspace, environment, .. } = flows;
        let prefetched = Prefetched::of_scan((workspace, environment), (rows, Version::All), fetched, shares)?;
        let shares = prefetched.shares;
        let sort = TextSort::new(flows.workspace);
        flows.workspace.share(shares.count(), |tasks| {
            let mut cursor = rows.cursor(Version::All, Access::Paged)?;
            let mut sink = sort.sink();
            let mut encoder = Encoder::new(&flows.environment, columns, key_len, texts)?;
            let mut batches = flows.environment.batches.take(&[depth])?;
            for task in tasks {
                let mut encode = |batch: &mut Batch| {
                    flows.environment.symbols.will_read_next(batch.len)?;
                    encoder.push(&batch.pick(&places), batch.len, &mut sink)
                };
                let scan = || cursor.scan(shares.get(task), depth, &mut batches[0], &mut encode);
                prefetched.during(&environment.symbols, task, scan)?;
            }
            flows.environment.batches.give_back(batches);
            sink.finish()
        })?;
        drop((prefetched, by_shard));
        sort.into_ranges(if key_len == 0 { 1 } else { flows.workspace.workers() }).map(Self)
    }

    pub fn morsels(&self) -> usize {
        self.0.len()
    }
}

/// It does not know the values of the words that it would be asked for, so it cannot seek.
const NO_SEEKS: Error = Error::Unserved(Property::Clustered(1));

impl Cursor for &SortedByValue {
    fn scan(&mut self, morsel: Morsel, arity: usize, batch: &mut Batch, consume: &mut Consumer) -> Result<()> {
        batch.len = 0;
        self.0[morsel.index].drain(|bytes| {
            let words = bytes[bytes.len() - arity * size_of::<Word>()..].as_chunks().0;
            batch
                .columns
                .iter_mut()
                .zip(words)
                .for_each(|(column, &word)| column[batch.len] = Word::from_le_bytes(word));
            batch.len += 1;
            if batch.len == BATCH { consume(batch).map(|()| batch.len = 0) } else { Ok(()) }
        })?;
        consume(batch)
    }

    fn seek_to_key(&mut self, _: &Probes, _: usize, _: &mut Batch, _: &mut Consumer) -> Result<()> {
        Err(NO_SEEKS)
    }

    fn contains(&mut self, _: &Probes, _: &mut [bool]) -> Result<()> {
        Err(NO_SEEKS)
    }

    fn sets(&mut self, _: &Probes, _: &mut SetConsumer) -> Result<()> {
        Err(NO_SEEKS)
    }
}

struct Encoder<'a> {
    dictionary: &'a Dictionary,
    columns: &'a [Column],
    key_len: usize,
    kept_bytes: usize,
    /// The rows whose strings are made together.
    chunk: usize,
    rows: Vec<Vec<u8>>,
    strings: Strings,
    _memory: Reservation,
}

impl<'a> Encoder<'a> {
    pub fn new(environment: &'a Environment, columns: &'a [Column], key_len: usize, texts: Texts) -> Result<Self> {
        let (kept_bytes, longest) = match texts {
            Texts::Abridged => (KEPT_BYTES, KEPT_BYTES),
            Texts::Whole => (usize::MAX, environment.symbols.longest_seen().max(KEPT_BYTES)),
        };
        let chunk = (ROWS * KEPT_BYTES).div_ceil(longest);
        // Each byte may take two, and a vector twice what it holds.
        let bytes = |column: &Column| if column.kind == Kind::Symbol { 4 * longest } else { 0 } + 48;
        let memory = chunk * columns.iter().map(bytes).sum::<usize>() + environment.symbols.longest_seen();
        let dictionary = &environment.symbols;
        let _memory = environment.budget.reserve(memory)?;
        Ok(Self { dictionary, columns, key_len, kept_bytes, chunk, rows: Vec::new(), strings: Strings::new(), _memory })
    }

    pub fn push(&mut self, words: &[&[Word]], len: usize, sink: &mut TextSink) -> Result<()> {
        for start in (0..len).step_by(self.chunk) {
            let range = start..len.min(start + self.chunk);
            self.rows.resize_with(self.rows.len().max(range.len()), Vec::new);
            let rows = &mut self.rows[..range.len()];
            for (bytes, row) in rows.iter_mut().zip(range.clone()) {
                let key = words[..self.key_len].iter().map(|column| column[row]);
                let hash = key.clone().reduce(|hash, word| word::scramble(hash) ^ word).map(word::scramble);
                bytes.clear();
                bytes.extend(hash.into_iter().chain(key).flat_map(Word::to_be_bytes));
            }
            for (column, words) in self.columns.iter().zip(words).skip(self.key_len) {
                let words = &words[range.clone()];
                let strings = &mut self.strings;
                match column.kind {
                    Kind::Symbol => self
                        .dictionary
                        .visit(words, strings, |row, text| push_text(&mut rows[row], text, self.kept_bytes))?,
                    Kind::Record => self.dictionary.visit(words, strings, |row, bytes| {
                        let Digest { depth, hash } = self.dictionary.digest(bytes);
                        rows[row].extend(depth.to_be_bytes().into_iter().chain(hash.to_be_bytes()));
                    })?,
                    _ => rows.iter_mut().zip(words).for_each(|(bytes, word)| bytes.extend(word.to_be_bytes())),
                }
            }
            for (bytes, row) in rows.iter_mut().zip(range) {
                words.iter().for_each(|column| bytes.extend(column[row].to_le_bytes()));
                sink.push(bytes)?;
            }
        }
        Ok(())
    }
}

/// Appends the bytes that are kept, and a hash of a text that has more.
fn push_text(bytes: &mut Vec<u8>, text: &[u8], kept: usize) {
    draupnir_ir::scalar::push_text(&text[..text.len().min(kept)], bytes);
    bytes.push(u8::from(text.len() > kept));
    if text.len() > kept {
        bytes.extend(xxh3_64(text).to_be_bytes());
    }
}
