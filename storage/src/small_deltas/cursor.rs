//! The cursor of a [`DeltaTable`], which sees each of its commits.

use std::ops::Range;

use draupnir_cursors::{
    BATCH, Batch, Consumer, Cursor, Merge, Morsel, Probes, Result, Set, SetConsumer, Version, Word,
};

use super::DeltaTable;
use super::chains::Chains;
use super::log::{Keep, Log};
use super::ranges::RangeIndex;

/// With fewer rows than this, a range is found sooner by a walk along a chain.
const LEAST_ORDERED_ROWS: usize = 16;

/// Finds rows in a table, and then among its known rows. It never holds the table while a consumer runs, since that may add to
/// it.
pub(super) struct TableCursor<'c> {
    search: TableSearch<'c>,
    known: Option<Box<dyn Cursor + 'c>>,
}

/// One way to seek one version of a table.
struct TableSearch<'c> {
    table: &'c DeltaTable<'c>,
    version: Version,
    /// For each column of the cursor, that of the table.
    order: Vec<usize>,
    /// The index that is sought, and for each of its columns that of the probes. Index 0 has one row in force for a key.
    index: usize,
    sought: Vec<usize>,
    /// The columns of the probes that the index does not have.
    compared: Vec<usize>,
    /// Whether a row that it finds supersedes the known row of its key.
    supersedes: bool,
    /// The visible rows in order, while ranges are sought among many.
    ranges: RangeIndex,
    is_ordered: bool,
}

impl<'c> TableCursor<'c> {
    pub fn new(
        table: &'c DeltaTable<'c>,
        order: &[usize],
        key_len: usize,
        version: Version,
        known: Option<Box<dyn Cursor + 'c>>,
    ) -> Result<Self> {
        let mut log = table.log.borrow_mut();
        let key = &order[..key_len];
        let serves = |(at, index): (usize, &Chains)| {
            index.columns.iter().all(|column| key.contains(column)) && (at == 0 || index.columns.len() == key_len)
        };
        let index = log.indexes.iter().enumerate().position(serves).unwrap_or(log.indexes.len());
        if index == log.indexes.len() {
            log.add_index(table.budget, table.quota, key)?;
        }
        let columns = &log.indexes[index].columns;
        let search = TableSearch {
            table,
            version,
            order: order.to_vec(),
            index,
            sought: columns.iter().filter_map(|column| key.iter().position(|other| other == column)).collect(),
            compared: (0..key_len).filter(|&at| !columns.contains(&key[at])).collect(),
            supersedes: index == 0 && matches!(log.keep, Keep::Merged(Merge::Min | Merge::Max)),
            ranges: RangeIndex::new(table.budget),
            is_ordered: false,
        };
        Ok(Self { search, known })
    }
}

impl TableSearch<'_> {
    #[inline]
    fn visible(&self, log: &Log) -> Range<usize> {
        match self.version {
            Version::Old => 0..log.delta.start,
            Version::New => log.delta.clone(),
            Version::All => 0..log.delta.end,
        }
    }

    /// The newest visible row in the chain of a probe.
    #[inline(always)]
    fn newest(&self, log: &Log, probes: &Probes, probe: usize) -> Option<usize> {
        let visible = self.visible(log);
        let index = &log.indexes[self.index];
        let mut row = index.find(&log.words, |at| probes.keys[self.sought[at]][probe]).newest?;
        while row >= visible.end {
            row = index.older(row)?;
        }
        (row >= visible.start).then_some(row)
    }

    #[inline]
    fn matches(&self, row: &[Word], probes: &Probes, probe: usize) -> bool {
        self.compared.iter().all(|&at| row[self.order[at]] == probes.keys[at][probe])
    }

    /// Puts the visible rows in order, if some probes need that.
    #[inline]
    fn prepare(&mut self, probes: &Probes) -> Result<()> {
        self.is_ordered = false;
        if self.index > 0 && (probes.lower.is_some() || probes.upper.is_some()) {
            let log = self.table.log.borrow();
            let visible = self.visible(&log);
            if self.version != Version::New && visible.len() >= LEAST_ORDERED_ROWS {
                self.ranges.catch_up(&log, visible.end, &self.order[..=probes.keys.len()], self.table.quota)?;
                self.is_ordered = true;
            }
        }
        Ok(())
    }

    fn find_in_order(&self, probes: &Probes, take: &mut dyn FnMut(usize, usize) -> Result<()>) -> Result<()> {
        for probe in 0..probes.len {
            let range = probes.lower.map_or(0, |it| it[probe])..=probes.upper.map_or(Word::MAX, |it| it[probe]);
            for row in self.ranges.find(probes.keys.len(), |at| probes.keys[at][probe], range) {
                self.table.quota.spend_work(1)?;
                let agrees = |(key, &at): (&&[Word], &usize)| key[probe] == self.table.log.borrow().row(row)[at];
                if probes.keys.iter().zip(&self.order).all(agrees) {
                    take(probe, row)?;
                }
            }
        }
        Ok(())
    }

    /// Gives `take` the number of each row in the table that a probe finds, with the probe. They must have been
    /// [prepared](Self::prepare) for.
    #[inline(always)]
    fn find(&self, probes: &Probes, mut take: impl FnMut(usize, usize) -> Result<()>) -> Result<()> {
        if self.is_ordered {
            return self.find_in_order(probes, &mut take);
        }
        for probe in 0..probes.len {
            let mut next = self.newest(&self.table.log.borrow(), probes, probe);
            while let Some(row) = next {
                self.table.quota.spend_work(1)?;
                let log = self.table.log.borrow();
                let older = log.indexes[self.index].older(row).filter(|_| self.index > 0);
                next = older.filter(|&older| older >= self.visible(&log).start);
                let words = log.row(row);
                let ranged = || words[self.order[probes.keys.len()]];
                let is_found = self.matches(words, probes, probe)
                    && probes.lower.is_none_or(|lower| lower[probe] <= ranged())
                    && probes.upper.is_none_or(|upper| ranged() <= upper[probe]);
                drop(log);
                if is_found {
                    take(probe, row)?;
                }
            }
        }
        Ok(())
    }

    fn is_superseded(&self, probes: &Probes, probe: usize) -> bool {
        self.supersedes && self.newest(&self.table.log.borrow(), probes, probe).is_some()
    }

    /// Adds some columns of a row to a batch, and hands that on if it is full.
    #[inline]
    fn add(&self, row: usize, columns: Range<usize>, batch: &mut Batch, consume: &mut Consumer) -> Result<()> {
        let log = self.table.log.borrow();
        let words = log.row(row);
        batch.columns.iter_mut().zip(&self.order[columns]).for_each(|(column, &at)| column[batch.len] = words[at]);
        batch.len += 1;
        drop(log);
        if batch.len == BATCH { flush(batch, consume) } else { Ok(()) }
    }
}

#[inline]
fn flush(batch: &mut Batch, consume: &mut Consumer) -> Result<()> {
    if batch.len > 0 {
        consume(batch)?;
        batch.len = 0;
    }
    Ok(())
}

impl Cursor for TableCursor<'_> {
    fn scan(&mut self, morsel: Morsel, depth: usize, batch: &mut Batch, consume: &mut Consumer) -> Result<()> {
        let visible = self.search.visible(&self.search.table.log.borrow());
        batch.len = 0;
        morsel.share(visible.len()).try_for_each(|at| self.search.add(visible.start + at, 0..depth, batch, consume))?;
        flush(batch, consume)?;
        self.known.as_mut().map_or(Ok(()), |known| known.scan(morsel, depth, batch, consume))
    }

    fn seek_to_key(&mut self, probes: &Probes, depth: usize, batch: &mut Batch, consume: &mut Consumer) -> Result<()> {
        let Self { search, known } = self;
        batch.len = 0;
        search.prepare(probes)?;
        search.find(probes, |probe, row| {
            batch.probes[batch.len] = probe as u32;
            search.add(row, probes.keys.len()..depth, batch, consume)
        })?;
        flush(batch, consume)?;
        let Some(known) = known else { return Ok(()) };
        if !search.supersedes {
            return known.seek_to_key(probes, depth, batch, consume);
        }
        known.seek_to_key(probes, depth, batch, &mut |batch| {
            let mut kept = 0;
            for row in 0..batch.len {
                batch.columns[..depth - probes.keys.len()].iter_mut().for_each(|column| column[kept] = column[row]);
                batch.probes[kept] = batch.probes[row];
                kept += usize::from(!search.is_superseded(probes, batch.probes[row] as usize));
            }
            batch.len = kept;
            flush(batch, consume)
        })
    }

    fn contains(&mut self, probes: &Probes, found: &mut [bool]) -> Result<()> {
        let Self { search, known } = self;
        known.iter_mut().try_for_each(|known| known.contains(probes, found))?;
        let log = search.table.log.borrow();
        for (probe, found) in found[..probes.len].iter_mut().enumerate() {
            let row = search.newest(&log, probes, probe);
            *found = row.map_or(known.is_some() && *found, |row| search.matches(log.row(row), probes, probe));
        }
        Ok(())
    }

    fn sets(&mut self, probes: &Probes, consume: &mut SetConsumer) -> Result<()> {
        let Self { search, known } = self;
        search.prepare(probes)?;
        search.find(probes, |probe, row| {
            let value = search.table.log.borrow().row(row)[search.order[search.order.len() - 1]];
            consume(probe, Set::of_words(&[value]))
        })?;
        let Some(known) = known else { return Ok(()) };
        known.sets(probes, &mut |probe, set| {
            if search.is_superseded(probes, probe) { Ok(()) } else { consume(probe, set) }
        })
    }

    fn weigh(&mut self, probes: &Probes, sizes: &mut [usize]) -> Result<()> {
        sizes.fill(0);
        self.known.iter_mut().try_for_each(|known| known.weigh(probes, sizes))?;
        self.search.prepare(probes)?;
        self.search.find(probes, |probe, _| {
            sizes[probe] += 1;
            Ok(())
        })
    }
}
