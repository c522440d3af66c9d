//! How rows get into a dataflow and out of it. Files and the host's values are behind these traits.

use draupnir_compute::{Dictionary, Environment, Forest};
use draupnir_cursors::{self as cursors, Access, Backing, Batch, Columns, Cursor, Sink, Version, Word};
use draupnir_ir::report::Error;
use draupnir_ir::{Relation, RelationId};
use draupnir_storage::{Pin, Workspace};

use crate::flows::{Prefetched, ScannedTexts, Shares, WholeRecords};
use crate::profile::Recorder;
use crate::result::SortedRows;

/// The rows of an output whose fetched strings are in memory together.
const FETCHED_ROWS: usize = 128;

/// Whether rows come to a relation or go from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    /// They come.
    Insert,
    /// They go.
    Delete,
}

/// Rows for some declared relations.
pub trait Source: Sync {
    /// The relations that it has rows for.
    fn relations(&self) -> Vec<RelationId>;

    /// About how many bytes the rows of one of them are read from, if it may be read while others are.
    ///
    /// Any other relation is read alone, after all that come before it. That is for one whose reading has an effect, as that of a
    /// pipe has, or holds more memory than a worker may.
    fn bytes_beside(&self, relation: RelationId) -> Option<u64>;

    /// Pushes the rows of one of them, on any number of workers.
    ///
    /// If they must not merge with rows that the relation has already, it gives the error to raise when they do.
    fn read(&self, relation: RelationId, intake: &Intake) -> Result<Option<Error>, Error>;
}

/// Where a [`Source`] pushes the rows of one relation.
pub struct Intake<'a> {
    /// The columns that are wanted, in order.
    pub columns: &'a [usize],
    /// Opens a sink for one worker.
    pub sink: &'a (dyn Fn() -> cursors::Result<Box<dyn Sink + 'a>> + Sync),
    /// Takes rows in the place of a sink, once making their records would read the dictionary from disk.
    pub defer: Defer<'a>,
    /// Has the dictionary, and takes warnings.
    pub environment: &'a Environment,
}

/// Takes a forest whose values are those of row after row. Its records are made when all inputs have been read.
pub type Defer<'a> = &'a (dyn Fn(&Forest) -> cursors::Result<()> + Sync);

/// Takes the outputs of an epoch, each when its stratum ends.
pub trait Outputs {
    /// Says whether the rows that follow come or go. Unless it is called, they come.
    fn begin(&mut self, _sign: Sign) {}

    /// Whether it wants a relation in the order of its words, column by column.
    fn wants_sorted(&self, relation: &Relation) -> bool;

    /// Takes the rows of a relation that has output directives.
    fn write(&mut self, id: RelationId, rows: &OutputRows) -> Result<(), Error>;

    /// Takes over the data operator of a relation that is [kept](draupnir_ir::Place::Kept), once no rule reads it.
    fn keep(
        &mut self,
        id: RelationId,
        relation: &Relation,
        rows: SortedRows,
        symbols: &Dictionary,
    ) -> Result<(), Error>;
}

/// Takes rows column by column, in the order of their declaration.
pub type Push<'a> = dyn FnMut(&[&[Word]], usize) -> Result<(), Error> + 'a;

/// The rows of an output, as they are stored.
pub struct OutputRows<'a> {
    /// Whose they are.
    pub relation: &'a Relation,
    /// Has the dictionary.
    pub environment: &'a Environment,
    /// Whether its strings are on disk. The rows are then in an order that suits those of one column.
    pub has_spilled_texts: bool,
    /// Where the other columns of such strings are stored.
    pub(crate) fetched: Vec<usize>,
    /// The records among those strings.
    pub(crate) whole: Option<WholeRecords<'a>>,
    pub(crate) recorder: &'a Recorder,
    pub(crate) backing: &'a dyn Backing,
    /// For each declared column, where it is stored.
    pub(crate) places: Vec<usize>,
    /// For each declared column, the word of each number if it was renumbered.
    pub(crate) originals: Vec<Option<Pin>>,
}

impl OutputRows<'_> {
    /// How many there are.
    pub fn count(&self) -> u64 {
        self.backing.rows(Version::All)
    }

    /// A cursor for [`Self::scan`].
    pub fn cursor(&self) -> cursors::Result<Box<dyn Cursor + '_>> {
        self.backing.cursor(Version::All, Access::Paged)
    }

    /// The number of stored columns that a scan reads.
    fn depth(&self) -> usize {
        self.places.iter().max().map_or(0, |last| last + 1)
    }

    /// Readies one scan of each of some morsels, which may become fewer.
    pub fn prefetch(&self, workspace: &Workspace, shares: Shares) -> cursors::Result<Prefetched> {
        let texts = ScannedTexts { depth: self.depth(), columns: &self.fetched, whole: self.whole };
        Prefetched::of_scan((workspace, self.environment), (self.backing, Version::All), texts, shares)
    }

    /// Gives `push` the rows of a morsel, with their original words.
    pub fn scan(
        &self,
        cursor: &mut dyn Cursor,
        morsels: &Prefetched,
        index: usize,
        push: &mut Push,
    ) -> Result<(), Error> {
        let symbols = &self.environment.symbols;
        let mut batches = self.environment.batches.take(&[self.depth()])?;
        let mut failure = None;
        // The records of a whole batch may hold more than a thread has room for.
        let stride = if self.whole.is_some() { FETCHED_ROWS } else { Batch::CAPACITY };
        let mut consume = |batch: &mut Batch| {
            self.restore(batch);
            self.recorder.note(|record| record.written(batch.len as u64));
            for start in (0..batch.len).step_by(stride) {
                let rows = start..batch.len.min(start + stride);
                symbols.will_read_next(rows.len())?;
                let columns: Columns = self.places.iter().map(|&at| &batch.columns[at][rows.clone()]).collect();
                failure = push(&columns, rows.len()).err();
                if failure.is_some() {
                    return Err(cursors::Error::Stopped);
                }
            }
            Ok(())
        };
        let scan = || cursor.scan(morsels.shares.get(index), self.depth(), &mut batches[0], &mut consume);
        let scanned = morsels.during(symbols, index, scan);
        self.environment.batches.give_back(batches);
        scanned.map_err(|error| failure.unwrap_or_else(|| error.into()))
    }

    /// Gives the stored columns of a batch their original words.
    pub(crate) fn restore(&self, batch: &mut Batch) {
        for (&place, originals) in self.places.iter().zip(&self.originals) {
            let Some(originals) = originals.as_ref().map(Pin::words) else { continue };
            batch.columns[place][..batch.len].iter_mut().for_each(|word| *word = originals[*word as usize]);
        }
    }
}
