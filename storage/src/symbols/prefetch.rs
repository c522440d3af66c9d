//! Joins some rows with their strings, for work that would read a dictionary on disk in no order.
//!
//! The rows are in *parts*, each of which one thread goes through twice. The first time it only asks for ids. Those are
//! sorted, so that the dictionary is read once and in sequence, and the strings are sorted back into the order of the
//! rows. The second time, the strings of each few rows are in the thread's [window](super::window) when it gets to them.
//!
//! A string may be a record, whose fields are then asked for in turn, level by level.
//!
//! A string that many rows ask for is kept once, in memory. If a column has only a few strings, they are all *held* there,
//! and its rows ask for nothing. Any string that was not fetched is read as usual.

use std::sync::Arc;

use draupnir_cursors::{Access, BATCH, Backing, Batch, Merge, Morsel, Result, Sink, Version, Word};
use parking_lot::Mutex;

use super::text_table::TextTable;
use super::window::{self, ROWS_PER_STRETCH, Window};
use super::{FewIds, SHARDS, Strings, Symbols, index_of, join_id, shard_of};
use crate::{TextRange, TextSink, TextSort, Tree, Workspace};

/// A string that so many stretches of rows ask for is worth a place in memory.
const LEAST_SHARED: usize = 8;

/// Such strings take this fraction of the budget at most.
const SHARED_SHARE: usize = 16;

/// The strings of whole columns may take this fraction, since they leave the sorts nothing to do.
const HELD_SHARE: usize = 8;

/// The ids of such a column are gathered first, and each takes up to so many bytes meanwhile.
const GATHERED_ID_BYTES: usize = 48;

/// The strings of so many shards are a fair sample of a column, if they are also at least so many.
const SAMPLED_SHARDS: usize = 4;
const LEAST_SAMPLED: usize = 256;

/// The size that the sample gives has a margin of this fraction.
const SAMPLE_MARGIN: usize = 8;

/// A longer string is a good part of its page, so reading that for it wastes little.
const LONGEST_FETCHED: usize = 2 << 10;

/// The strings that are resolved at once, which the slack of each worker covers.
const RESOLVED_BYTES: usize = 64 << 10;

/// The levels of records that are fetched. What lies deeper is mostly the rest of a list, which outgrows a window anyway.
const MOST_LEVELS: usize = 16;

/// The columns of a request.
const ARITY: usize = 4;

/// The *type* of a string that is no record, or whose fields are not needed. The caller gives other words their meaning.
pub const OPAQUE: Word = 0;

/// Takes the type and the bytes of a record, and gives the id and the type of each field that is needed.
pub type FieldsOf<'a> = &'a (dyn Fn(Word, &[u8], &mut Vec<(Word, Word)>) + Sync);

/// The ids that the rows of some parts will need.
pub struct TextRequests {
    workspace: Workspace,
    shared: Mutex<TextTable>,
    /// A shard, an index in it, a type, and the number of a stretch of rows times the parts, plus its part.
    requests: Tree,
}

/// One thread's way into [`TextRequests`].
pub struct RequestSink<'a> {
    sink: Box<dyn Sink + 'a>,
    parts: usize,
    batch: Batch,
}

/// The strings of some parts, in the order of their rows.
pub struct FetchedTexts {
    workspace: Workspace,
    parts: Vec<TextRange>,
    shared: Arc<TextTable>,
}

impl TextRequests {
    /// No requests yet.
    pub fn new(workspace: &Workspace) -> Self {
        let shared_bytes = workspace.scaled(workspace.budget().limit() / SHARED_SHARE, 200);
        let shared = Mutex::new(TextTable::new(workspace.budget(), shared_bytes));
        Self { workspace: workspace.clone(), shared, requests: Tree::new(workspace, ARITY, Merge::Distinct) }
    }

    fn held_bytes(&self) -> usize {
        self.workspace.scaled(self.workspace.budget().limit() / HELD_SHARE, 600)
    }

    /// An empty set for the ids of one of so many columns of so many rows.
    pub fn few_ids(&self, columns: usize, rows: u64) -> Result<FewIds> {
        let most = (self.held_bytes() / GATHERED_ID_BYTES / columns).min(rows as usize / LEAST_SHARED);
        FewIds::new(self.workspace.budget(), most)
    }

    /// Reads the strings of a column into memory, on all workers. It says whether all fit, so that no row need ask for one.
    pub fn hold(&self, symbols: &Symbols, ids: FewIds) -> Result<bool> {
        let Some(ids) = ids.into_sorted()? else { return Ok(false) };
        let is_fetched = |text: &[u8]| text.len() <= LONGEST_FETCHED;
        let sample = &ids[..(ids.len() * SAMPLED_SHARDS / SHARDS).max(LEAST_SAMPLED).min(ids.len())];
        let mut sampled = 0;
        self.read(symbols, sample, |_, strings| {
            sampled += strings.iter().filter(|text| is_fetched(text)).map(TextTable::words_of).sum::<usize>();
            Ok(())
        })?;
        let words = (sampled as f64 / sample.len().max(1) as f64 * ids.len() as f64) as usize;
        if !self.shared.lock().reserve(ids.len(), words + words / SAMPLE_MARGIN, self.held_bytes())? {
            return Ok(false);
        }
        let parts = ids.chunks(ids.len().div_ceil(self.workspace.workers()).max(1));
        let fits = self.workspace.map(parts.collect(), |ids| {
            let mut fits = true;
            self.read(symbols, ids, |ids, strings| {
                let mut shared = self.shared.lock();
                let mut texts = ids.iter().zip(strings.iter()).filter(|(_, text)| is_fetched(text));
                texts.try_for_each(|(&id, text)| shared.insert(id, text).map(|has_it| fits &= has_it))
            })?;
            Ok(fits)
        })?;
        Ok(!fits.contains(&false))
    }

    /// Lends the strings of some ids, a few at a time.
    fn read(
        &self,
        symbols: &Symbols,
        mut ids: &[Word],
        mut take: impl FnMut(&[Word], &Strings) -> Result<()>,
    ) -> Result<()> {
        let _longest = self.workspace.budget().reserve(symbols.longest_seen())?;
        let mut strings = Strings::new();
        while !ids.is_empty() {
            self.workspace.budget().check_interrupt()?;
            let count = symbols.resolve_some(&ids[..ids.len().min(BATCH)], RESOLVED_BYTES, &mut strings)?;
            take(ids.split_off(..count).unwrap_or_default(), &strings)?;
        }
        Ok(())
    }

    /// Opens a sink for rows that are in so many parts.
    pub fn sink(&self, parts: usize) -> Result<RequestSink<'_>> {
        RequestSink::new(&self.requests, parts)
    }

    /// Reads the strings of so many parts, on all workers.
    pub fn fetch(self, symbols: &Symbols, parts: usize, fields_of: FieldsOf) -> Result<FetchedTexts> {
        let Self { workspace, shared, mut requests } = self;
        let sort = TextSort::new(&workspace);
        let count = workspace.workers();
        for _ in 0..MOST_LEVELS {
            requests.commit()?;
            if requests.rows(Version::All) == 0 {
                break;
            }
            let next_level = Tree::new(&workspace, ARITY, Merge::Distinct);
            workspace.share(count, |tasks| {
                let _longest = workspace.budget().reserve(symbols.longest_seen())?;
                let mut cursor = requests.cursor(Version::All, Access::Paged)?;
                let (sink, deeper, parts) = (sort.sink(), RequestSink::new(&next_level, parts)?, parts as u64);
                let mut fetcher = Fetcher { symbols, parts, shared: &shared, sink, serial: 0, fields_of, deeper };
                let mut batch = Batch::new(ARITY);
                for index in tasks {
                    cursor.scan(Morsel { index, count }, ARITY, &mut batch, &mut |batch| fetcher.fetch(batch))?;
                }
                fetcher.deeper.finish()?;
                fetcher.sink.finish()
            })?;
            requests = next_level;
        }
        drop(requests);
        let parts = sort.into_parts(&Vec::from_iter((0..parts as u64).map(|part| window::prefix(part, 0, 0))))?;
        Ok(FetchedTexts { workspace, parts, shared: Arc::new(shared.into_inner()) })
    }
}

impl<'a> RequestSink<'a> {
    fn new(requests: &'a Tree, parts: usize) -> Result<Self> {
        Ok(Self { sink: requests.sink()?, parts, batch: Batch::new(ARITY) })
    }

    /// Asks for one string of some type, and so for the fields of a record too, for a row of a part. Rows are counted from the
    /// start of their part.
    #[inline]
    pub fn push(&mut self, part: usize, row: u64, value: (Word, Word)) -> Result<()> {
        self.push_at(row / ROWS_PER_STRETCH * self.parts as u64 + part as u64, value)
    }

    #[inline]
    fn push_at(&mut self, place: Word, (id, of_type): (Word, Word)) -> Result<()> {
        let Batch { columns, len, .. } = &mut self.batch;
        let request = [shard_of(id) as Word, index_of(id), of_type, place];
        columns.iter_mut().zip(request).for_each(|(column, word)| column[*len] = word);
        *len += 1;
        if *len == BATCH { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        self.sink.push(&self.batch.leading(ARITY), self.batch.len)?;
        self.batch.len = 0;
        Ok(())
    }

    /// Hands over what is buffered.
    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        self.sink.finish()
    }
}

/// One thread that answers requests.
struct Fetcher<'a> {
    symbols: &'a Symbols,
    parts: u64,
    shared: &'a Mutex<TextTable>,
    sink: TextSink<'a>,
    /// Tells the strings of one stretch apart, so that the sort hardly ever looks past a prefix.
    serial: u16,
    fields_of: FieldsOf<'a>,
    deeper: RequestSink<'a>,
}

impl Fetcher<'_> {
    fn fetch(&mut self, requests: &Batch) -> Result<()> {
        let [shards, indexes, mut types, mut places] = [0, 1, 2, 3].map(|at| &requests.columns[at][..requests.len]);
        let asked: Vec<Word> = shards.iter().zip(indexes).map(|(&shard, &at)| join_id(at, shard as usize)).collect();
        let (ids, counts): (Vec<Word>, Vec<usize>) = asked.chunk_by(Word::eq).map(|it| (it[0], it.len())).unzip();
        let mut fields = Vec::new();
        let mut strings = Strings::new();
        let mut record = Vec::new();
        let mut done = 0;
        while done < ids.len() {
            let resolved = self.symbols.resolve_some(&ids[done..], RESOLVED_BYTES, &mut strings)?;
            for ((&id, &count), text) in ids[done..].iter().zip(&counts[done..]).zip(strings.iter()) {
                let own = places.split_off(..count).unwrap_or_default();
                let own_types = types.split_off(..count).unwrap_or_default();
                for (&of_type, &place) in own_types.iter().zip(own).filter(|(of_type, _)| **of_type != OPAQUE) {
                    (self.fields_of)(of_type, text, &mut fields);
                    fields.drain(..).try_for_each(|field| self.deeper.push_at(place, field))?;
                }
                if text.len() > LONGEST_FETCHED || (count >= LEAST_SHARED && self.shared.lock().insert(id, text)?) {
                    continue;
                }
                for place in own {
                    self.serial = self.serial.wrapping_add(1);
                    let prefix = window::prefix(place % self.parts, place / self.parts, self.serial);
                    window::write_record(&mut record, prefix, id, text);
                    self.sink.push(&record)?;
                }
            }
            done += resolved;
        }
        Ok(())
    }
}

impl FetchedTexts {
    /// Has this thread go through a part, once. The work says [which rows](Symbols::will_read) it gets to.
    pub fn during<T>(&self, symbols: &Symbols, part: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
        Window::new(&self.workspace, symbols, self.parts[part].reader()?, self.shared.clone()).open_during(work)
    }
}
