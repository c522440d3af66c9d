//! A memtable: a mutable hash table of rows in front of a keyed backing, for a recursion of small rounds.
//!
//! Sorted runs cost a sort for each commit, and a search of each run for each probe. A memtable costs one hash look-up
//! for either. But it cannot be evicted, has no order, moves no sets and commits on one thread. So it is *flushed* into its
//! keyed backing, for good, as soon as one of those matters.

mod cursor;
mod key_table;
mod table;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{OnceLock, Weak};

use draupnir_cursors::{
    Access, BATCH, Backing, Cursor, Footprint, Gauge, Merge, Property, Result, Set, Sink, Version, Word,
};
use parking_lot::Mutex;

use self::cursor::MemtableCursor;
use self::table::RowTable;
use super::{HashTable, Tree, sample};
use crate::Workspace;
use crate::run::RunBuilder;
use crate::words::Words;

/// Past so many rows, a table and its indexes have left even the third-level cache, and packed blocks have not.
const MOST_ROWS: usize = 256 << 10;

/// The rows that it takes for each round, with duplicates, and beyond those. Wider rounds are sorted as fast, in less memory.
const ROWS_PER_ROUND: usize = 512;
const FIRST_ROWS: usize = 8 << 10;

/// What a row takes beside its words, in the slots and the links of two or three indexes.
const INDEX_BYTES: usize = 48;

/// Flushing a row costs about as much as gathering so many values into large sets, which blocks would only lend.
const GATHERED_PER_ROW: usize = 4;

/// Distinct rows, which serve the properties of the keyed backing that they end up in.
pub struct Memtable {
    builder: RunBuilder,
    /// It is empty from the first commit after the flush.
    table: RowTable,
    inbox: Mutex<Inbox>,
    /// The rows that the sinks may push before the next commit.
    credit: usize,
    /// The values that cursors have gathered into large sets.
    gathered: AtomicUsize,
    /// A copy of the table as of the last commit, which takes its place.
    flushed: OnceLock<Box<dyn Backing>>,
}

/// What the sinks have pushed since the last commit.
struct Inbox {
    /// Row after row.
    words: Words,
    rows: usize,
    /// The most rows that it has had. It keeps their memory.
    peak: usize,
    /// The rows, of the table and of the peak, that are counted among those of all memtables.
    counted: usize,
}

impl Memtable {
    /// An empty memtable in front of a B-tree, or of a hash table on so many leading columns. It expects the rows of so many
    /// earlier `rounds` at once.
    pub fn new(workspace: &Workspace, arity: usize, hashed_len: Option<usize>, rounds: usize) -> Self {
        let inbox = Inbox { words: Words::new(workspace.budget()), rows: 0, peak: 0, counted: 0 };
        Self {
            builder: RunBuilder { hashed_len, ..RunBuilder::new(workspace, arity, Merge::Distinct) },
            table: RowTable::new(workspace.budget(), arity),
            inbox: Mutex::new(inbox),
            credit: workspace.scaled(FIRST_ROWS + rounds * ROWS_PER_ROUND, 24),
            gathered: AtomicUsize::new(0),
            flushed: OnceLock::new(),
        }
    }

    /// The keyed backing, if the rows are there.
    pub(super) fn keyed(&self) -> Option<&dyn Backing> {
        self.flushed.get().map(Box::as_ref)
    }

    /// The keyed backing, which is made now if need be.
    ///
    /// Threads that come together each make one. None can wait for another, which may be running its tasks meanwhile.
    fn flush(&self) -> Result<&dyn Backing> {
        if let Some(keyed) = self.keyed() {
            return Ok(keyed);
        }
        let mut keyed: Box<dyn Backing> = match self.builder.hashed_len {
            Some(_) => Box::new(HashTable::with_builder(self.builder.clone())),
            None => Box::new(Tree::with_builder(self.builder.clone())),
        };
        for version in [Version::Old, Version::New] {
            push_rows(self.table.words(self.table.range(version)), self.builder.arity, keyed.sink_of_new_rows()?)?;
            keyed.commit()?;
        }
        Ok(self.flushed.get_or_init(|| keyed).as_ref())
    }

    /// Flushes the table and the inbox, frees them, and gives the keyed backing.
    fn retire(&mut self) -> Result<&mut dyn Backing> {
        let keyed = self.flush()?;
        let mut inbox = self.inbox.lock();
        if inbox.rows > 0 {
            push_rows(&inbox.words, self.builder.arity, keyed.sink()?)?;
        }
        if inbox.counted > 0 {
            let workspace = &self.builder.workspace;
            workspace.memtable_bytes().fetch_sub(inbox.counted * self.row_bytes(), Relaxed);
            *inbox = Inbox { words: Words::new(workspace.budget()), rows: 0, peak: 0, counted: 0 };
            self.table = RowTable::new(workspace.budget(), self.builder.arity);
        }
        drop(inbox);
        Ok(self.flushed.get_mut().expect("it has just been flushed").as_mut())
    }

    /// The memory of a row. Its words may have room for half as many again.
    fn row_bytes(&self) -> usize {
        self.builder.arity * size_of::<Word>() * 3 / 2 + INDEX_BYTES
    }

    /// Counts an inbox of so many rows, and what the table may become with it, if all memtables then keep to their share.
    fn make_room(&self, inbox: &mut Inbox, rows: usize) -> bool {
        let workspace = &self.builder.workspace;
        let wanted = self.table.len() + rows + inbox.peak.max(rows);
        if wanted > inbox.counted {
            // Counting ahead keeps threads off the shared counter.
            let wanted = wanted + wanted / 8;
            let bytes = (wanted - inbox.counted) * self.row_bytes();
            let add = |used: usize| Some(used + bytes).filter(|&sum| sum <= workspace.most_memtable_bytes());
            if workspace.memtable_bytes().fetch_update(Relaxed, Relaxed, add).is_err() {
                return false;
            }
            inbox.counted = wanted;
        }
        inbox.peak = inbox.peak.max(rows);
        true
    }

    fn sink_of(&self, all_new: bool) -> Result<Box<dyn Sink + '_>> {
        match self.keyed() {
            Some(keyed) if all_new => keyed.sink_of_new_rows(),
            Some(keyed) => keyed.sink(),
            None => Ok(Box::new(MemtableSink { memtable: self, all_new, overflow: None })),
        }
    }
}

/// Pushes rows that lie one after the other, and finishes the sink.
fn push_rows(words: &[Word], arity: usize, mut sink: Box<dyn Sink + '_>) -> Result<()> {
    let mut columns = Vec::new();
    for rows in words.chunks(BATCH * arity) {
        let len = rows.len() / arity;
        columns.clear();
        (0..arity).for_each(|column| columns.extend(rows[column..].iter().step_by(arity)));
        sink.push(&columns.chunks(len).collect::<draupnir_cursors::Columns>(), len)?;
    }
    sink.finish()
}

impl Drop for Memtable {
    fn drop(&mut self) {
        let counted = self.inbox.get_mut().counted;
        self.builder.workspace.memtable_bytes().fetch_sub(counted * self.row_bytes(), Relaxed);
    }
}

impl Backing for Memtable {
    fn serves(&self, property: Property) -> bool {
        self.builder.serves(property)
    }

    fn sink(&self) -> Result<Box<dyn Sink + '_>> {
        self.sink_of(false)
    }

    fn sink_of_new_rows(&self) -> Result<Box<dyn Sink + '_>> {
        self.sink_of(true)
    }

    fn commit(&mut self) -> Result<()> {
        let most_gathered = GATHERED_PER_ROW * (self.table.len() + self.builder.workspace.scaled(BATCH, 0));
        if self.keyed().is_some() || *self.gathered.get_mut() > most_gathered {
            return self.retire()?.commit();
        }
        let inbox = self.inbox.get_mut();
        self.table.commit(&inbox.words)?;
        self.credit = self.credit - inbox.rows + self.builder.workspace.scaled(ROWS_PER_ROUND, 4);
        inbox.words.clear();
        inbox.rows = 0;
        Ok(())
    }

    fn commit_in_turn(&mut self, cuts: &[Word]) -> Result<bool> {
        self.retire()?.commit_in_turn(cuts)
    }

    fn close(&mut self) -> Result<()> {
        self.retire()?.close()
    }

    fn is_evictable(&self) -> bool {
        self.table.len() == 0
    }

    fn cursor(&self, version: Version, access: Access) -> Result<Box<dyn Cursor + '_>> {
        // A flush may come between the cursors of two workers, whose morsels must be cut from one order of the rows.
        match self.keyed().filter(|_| self.table.len() == 0) {
            Some(keyed) => keyed.cursor(version, access),
            None => Ok(Box::new(MemtableCursor::new(self, version, access))),
        }
    }

    fn rows(&self, version: Version) -> u64 {
        self.keyed().map_or_else(|| self.table.range(version).len() as u64, |keyed| keyed.rows(version))
    }

    fn footprint(&self, version: Version) -> Footprint {
        let own = || Footprint { bytes: size_of_val(self.table.words(self.table.range(version))), spilled: false };
        self.keyed().map_or_else(own, |keyed| keyed.footprint(version))
    }

    fn gauge(&self) -> Option<Weak<dyn Gauge>> {
        Some(self.builder.page_group.gauge())
    }

    fn set_next_use(&self, distance: u32) {
        self.builder.page_group.set_next_use(distance);
    }

    fn sample(&self, version: Version, arity: usize, size: usize) -> Result<Vec<Word>> {
        if let Some(keyed) = self.keyed() {
            return keyed.sample(version, arity, size);
        }
        let rows = self.table.range(version);
        let picks = sample::picks(rows.len() as u64, size).into_iter();
        Ok(picks.flat_map(|pick| self.table.row(rows.start + pick as usize)).copied().collect())
    }
}

struct MemtableSink<'a> {
    memtable: &'a Memtable,
    all_new: bool,
    /// A sink of the keyed backing, once the inbox has refused some rows.
    overflow: Option<Box<dyn Sink + 'a>>,
}

impl<'a> MemtableSink<'a> {
    /// Has `fill` write so many rows to the inbox, or else gives the sink that is to take them.
    #[inline]
    fn append(&mut self, rows: usize, fill: impl FnOnce(&mut [Word])) -> Result<Option<&mut Box<dyn Sink + 'a>>> {
        let memtable = self.memtable;
        if self.overflow.is_none() {
            let workspace = &memtable.builder.workspace;
            let mut inbox = memtable.inbox.lock();
            let waiting = inbox.rows + rows;
            if memtable.table.len() + waiting <= workspace.scaled(MOST_ROWS, 60)
                && waiting <= memtable.credit
                && memtable.make_room(&mut inbox, waiting)
            {
                fill(inbox.words.append(rows * memtable.builder.arity)?);
                inbox.rows = waiting;
                return Ok(None);
            }
            drop(inbox);
            memtable.flush()?;
            self.overflow = Some(memtable.sink_of(self.all_new)?);
        }
        Ok(self.overflow.as_mut())
    }
}

impl Sink for MemtableSink<'_> {
    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        let arity = self.memtable.builder.arity;
        let fill = |words: &mut [Word]| {
            for (at, column) in columns.iter().enumerate() {
                words.chunks_exact_mut(arity).zip(*column).for_each(|(row, &word)| row[at] = word);
            }
        };
        self.append(rows, fill)?.map_or(Ok(()), |sink| sink.push(columns, rows))
    }

    fn push_set(&mut self, key: &[Word], set: Set<'_>) -> Result<()> {
        let fill = |words: &mut [Word]| {
            let mut rows = words.chunks_exact_mut(key.len() + 1);
            set.for_each(|value| {
                if let Some([own @ .., last]) = rows.next() {
                    own.copy_from_slice(key);
                    *last = value;
                }
            });
        };
        let rows = if self.overflow.is_none() { set.count() } else { 0 };
        self.append(rows, fill)?.map_or(Ok(()), |sink| sink.push_set(key, set))
    }

    fn end_range(&mut self) -> Result<()> {
        self.overflow.as_mut().map_or(Ok(()), |sink| sink.end_range())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.overflow.map_or(Ok(()), Sink::finish)
    }
}
