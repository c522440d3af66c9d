//! One flow in a small-delta loop: how its rows come from its backing, how more are added, and how they go back.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use draupnir_cursors::{BATCH, Batch, Cursor, Merge, Morsel, Probes, Result, Sink, Version, Word};

use super::Quota;
use super::cursor::TableCursor;
use super::log::{Keep, Log};
use crate::Budget;

/// The rows of one flow that are not among its *known* rows, which stay in its backing. The quota pays for them.
pub struct DeltaTable<'a> {
    pub(super) log: RefCell<Log>,
    pub(super) quota: &'a Quota,
    pub(super) budget: &'a Budget,
    /// The first rows, which are copies of rows of the backing.
    copied: Cell<usize>,
}

impl<'a> DeltaTable<'a> {
    /// An empty table of rows that have one column at least.
    pub fn new(budget: &'a Budget, quota: &'a Quota, arity: usize, keep: Keep) -> Result<Self> {
        Ok(Self { log: RefCell::new(Log::new(budget, arity, keep)?), quota, budget, copied: Cell::new(0) })
    }

    /// Opens a cursor that has some columns in an order, and is sought by the first `key_len` of them. `known` has the known
    /// rows in that order.
    ///
    /// Where there are known rows, it answers a batch of probes in two passes, each in the order of the probes.
    pub fn cursor<'c>(
        &'c self,
        order: &[usize],
        key_len: usize,
        version: Version,
        known: Option<Box<dyn Cursor + 'c>>,
    ) -> Result<Box<dyn Cursor + 'c>> {
        Ok(Box::new(TableCursor::new(self, order, key_len, version, known)?))
    }

    /// Opens a sink that leaves out what adds nothing to the `known` rows, which must be sought by the key.
    pub fn sink<'c>(&'c self, known: Option<Box<dyn Cursor + 'c>>) -> Box<dyn Sink + 'c> {
        Box::new(TableSink { table: self, known, is_stale: Vec::new() })
    }

    /// Copies some rows of the backing, and makes them the delta.
    pub fn copy_from(&self, rows: &mut dyn Cursor, batch: &mut Batch) -> Result<()> {
        let mut log = self.log.borrow_mut();
        rows.scan(Morsel::WHOLE, log.arity, batch, &mut |batch| {
            (0..batch.len).try_for_each(|row| log.offer(self.quota, |column| batch.columns[column][row]))
        })?;
        self.copied.set(log.len);
        log.commit()
    }

    /// The numbers of the rows of the delta.
    #[inline]
    pub fn delta(&self) -> Range<usize> {
        self.log.borrow().delta.clone()
    }

    /// Puts some rows, which must fit, in the first columns of `batch`.
    #[inline]
    pub fn read(&self, rows: Range<usize>, batch: &mut Batch) {
        let log = self.log.borrow();
        batch.len = rows.len();
        for (at, row) in rows.enumerate() {
            batch.columns.iter_mut().zip(log.row(row)).for_each(|(column, &word)| column[at] = word);
        }
    }

    /// The barrier of a round: the delta becomes old, and what the sinks added becomes the delta.
    #[inline]
    pub fn commit(&self) -> Result<()> {
        self.log.borrow_mut().commit()
    }

    /// Goes back to an earlier [delta](Self::delta). All that can be done afterwards is to [hand it over](Self::hand_over).
    pub fn roll_back(&self, delta: Range<usize>) {
        self.log.borrow_mut().delta = delta;
    }

    /// Removes all rows of a table that has no known rows.
    #[inline]
    pub fn clear(&self) {
        self.log.borrow_mut().clear();
    }

    /// Pushes the rows of the delta, or else the older ones, as far as the backing lacks them.
    pub fn hand_over(&self, is_delta: bool, batch: &mut Batch, sink: &mut dyn Sink) -> Result<()> {
        let delta = self.delta();
        let rows = if is_delta { delta } else { 0..delta.start };
        for start in (rows.start.max(self.copied.get())..rows.end).step_by(BATCH) {
            self.read(start..rows.end.min(start + BATCH), batch);
            sink.push(&batch.leading(self.log.borrow().arity), batch.len)?;
        }
        Ok(())
    }
}

struct TableSink<'c> {
    table: &'c DeltaTable<'c>,
    known: Option<Box<dyn Cursor + 'c>>,
    is_stale: Vec<bool>,
}

impl Sink for TableSink<'_> {
    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        let Self { table, known, is_stale } = self;
        table.quota.spend_work(rows)?;
        let mut log = table.log.borrow_mut();
        if let Some(known) = known {
            is_stale.clear();
            is_stale.resize(rows, false);
            let (key, state) = columns.split_at(log.key_len());
            match log.keep {
                Keep::Merged(Merge::Distinct) | Keep::First { .. } => known.contains(&Probes::new(key, rows), is_stale),
                Keep::Merged(merge) => known.sets(&Probes::new(key, rows), &mut |row, current| {
                    current.for_each(|current| is_stale[row] = merge.combine(current, state[0][row]) == current);
                    Ok(())
                }),
            }?;
        }
        let mut news = (0..rows).filter(|&row| is_stale.get(row) != Some(&true));
        news.try_for_each(|row| log.offer(table.quota, |column| columns[column][row]))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
