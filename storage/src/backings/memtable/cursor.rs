//! The cursor of a memtable. What needs order goes to the keyed backing, and so flushes the memtable.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use draupnir_cursors::{
    Access, BATCH, Batch, Consumer, Cursor, Morsel, Probes, Result, Set, SetConsumer, Version, Word,
};

use super::Memtable;
use super::table::{HashIndex, RowTable};
use crate::words::Words;

/// The values of a smaller set are moved one by one from blocks too.
const LARGE_SET: usize = 16;

pub struct MemtableCursor<'a> {
    memtable: &'a Memtable,
    table: &'a RowTable,
    version: Version,
    access: Access,
    /// The rows of its version.
    range: Range<usize>,
    /// The values of the set that it lends, once it has lent one.
    values: Option<Words>,
    keyed: Option<Box<dyn Cursor + 'a>>,
}

/// The words of one probe.
#[inline(always)]
fn key_of<'p>(probes: &Probes<'p>, probe: usize) -> impl Iterator<Item = Word> + Clone + use<'p> {
    probes.keys.iter().map(move |column| column[probe])
}

impl<'a> MemtableCursor<'a> {
    pub fn new(memtable: &'a Memtable, version: Version, access: Access) -> Self {
        let table = &memtable.table;
        Self { memtable, table, version, access, range: table.range(version), values: None, keyed: None }
    }

    /// A cursor on the keyed backing.
    #[cold]
    fn keyed(&mut self) -> Result<&mut (dyn Cursor + 'a)> {
        Ok(match &mut self.keyed {
            Some(keyed) => keyed.as_mut(),
            absent => absent.insert(self.memtable.flush()?.cursor(self.version, self.access)?).as_mut(),
        })
    }

    /// The index that answers some probes, unless they need order.
    #[inline]
    fn index(&self, probes: &Probes, depth: usize) -> Result<Option<&'a HashIndex>> {
        if probes.lower.is_some() || probes.upper.is_some() || probes.end.is_some() {
            return Ok(None);
        }
        // An index of fewer columns lacks the new rows whose prefix is old.
        self.table.index(probes.keys.len(), if self.version == Version::New { self.arity() } else { depth }).map(Some)
    }

    fn arity(&self) -> usize {
        self.memtable.builder.arity
    }

    /// Fills the columns of the rows whose numbers are in the last of those columns, and hands the batch on.
    #[inline]
    fn deliver(&self, columns: Range<usize>, batch: &mut Batch, consume: &mut Consumer) -> Result<()> {
        if batch.len == 0 {
            return Ok(());
        }
        let rows = self.table.rows();
        if let [others @ .., last] = &mut batch.columns[..columns.len()] {
            let numbers = &mut last[..batch.len];
            let word = |number: Word, column: usize| rows.words[number as usize * rows.arity + column];
            for (out, column) in others.iter_mut().zip(columns.clone()) {
                out.iter_mut().zip(&*numbers).for_each(|(out, &number)| *out = word(number, column));
            }
            numbers.iter_mut().for_each(|number| *number = word(*number, columns.end - 1));
        }
        consume(batch)?;
        batch.len = 0;
        Ok(())
    }

    /// Adds a row to a batch, and delivers that if it is full.
    #[inline(always)]
    fn add(&self, row: usize, columns: Range<usize>, batch: &mut Batch, consume: &mut Consumer) -> Result<()> {
        if !columns.is_empty() {
            batch.columns[columns.len() - 1][batch.len] = row as Word;
        }
        batch.len += 1;
        if batch.len == BATCH { self.deliver(columns, batch, consume) } else { Ok(()) }
    }
}

impl Cursor for MemtableCursor<'_> {
    fn scan(&mut self, morsel: Morsel, depth: usize, batch: &mut Batch, consume: &mut Consumer) -> Result<()> {
        let is_projected = depth < self.arity() && self.version != Version::New;
        let prefixes = is_projected.then(|| self.table.index(depth, depth)).transpose()?;
        batch.len = 0;
        for row in morsel.share(self.range.len()).map(|offset| self.range.start + offset) {
            if prefixes.is_none_or(|prefixes| prefixes.length(row) > 0) {
                self.add(row, 0..depth, batch, consume)?;
            }
        }
        self.deliver(0..depth, batch, consume)
    }

    fn seek_to_key(&mut self, probes: &Probes, depth: usize, batch: &mut Batch, consume: &mut Consumer) -> Result<()> {
        batch.len = 0;
        if self.range.is_empty() {
            return Ok(());
        }
        let Some(index) = self.index(probes, depth)? else {
            return self.keyed()?.seek_to_key(probes, depth, batch, consume);
        };
        let columns = probes.keys.len()..depth;
        for probe in 0..probes.len {
            for row in index.chain(self.table.rows(), key_of(probes, probe), self.range.clone()) {
                batch.probes[batch.len] = probe as u32;
                self.add(row, columns.clone(), batch, consume)?;
                if columns.is_empty() {
                    break;
                }
            }
        }
        self.deliver(columns, batch, consume)
    }

    fn contains(&mut self, probes: &Probes, found: &mut [bool]) -> Result<()> {
        if self.range.is_empty() || probes.keys.is_empty() {
            found.fill(!self.range.is_empty());
        } else if probes.keys.len() == self.arity() {
            for (probe, found) in found[..probes.len].iter_mut().enumerate() {
                *found = self.table.find(key_of(probes, probe)).is_some_and(|row| self.range.contains(&row));
            }
        } else {
            let Some(index) = self.index(probes, probes.keys.len())? else {
                return self.keyed()?.contains(probes, found);
            };
            for (probe, found) in found[..probes.len].iter_mut().enumerate() {
                *found = index.chain(self.table.rows(), key_of(probes, probe), self.range.clone()).next().is_some();
            }
        }
        Ok(())
    }

    fn sets(&mut self, probes: &Probes, consume: &mut SetConsumer) -> Result<()> {
        if self.range.is_empty() {
            return Ok(());
        }
        let Some(index) = self.index(probes, self.arity())? else { return self.keyed()?.sets(probes, consume) };
        let rows = self.table.rows();
        let values = self.values.get_or_insert_with(|| Words::new(self.memtable.builder.workspace.budget()));
        for probe in 0..probes.len {
            values.clear();
            let mut chain = index.chain(rows, key_of(probes, probe), self.range.clone());
            chain.try_for_each(|row| values.push(rows.get(row)[rows.arity - 1]))?;
            if values.len() > LARGE_SET {
                self.memtable.gathered.fetch_add(values.len(), Relaxed);
            }
            values.sort_unstable();
            // A value comes twice only if the key is short, and then it starts another set.
            values.chunk_by(|one, next| one < next).try_for_each(|set| consume(probe, Set::of_words(set)))?;
        }
        Ok(())
    }

    fn weigh(&mut self, probes: &Probes, sizes: &mut [usize]) -> Result<()> {
        if self.range.is_empty() {
            sizes.fill(0);
            return Ok(());
        }
        let Some(index) = self.index(probes, self.arity())? else { return self.keyed()?.weigh(probes, sizes) };
        for (probe, size) in sizes[..probes.len].iter_mut().enumerate() {
            let mut chain = index.chain(self.table.rows(), key_of(probes, probe), self.range.clone());
            *size = chain.next().map_or(0, |newest| index.length(newest).min(self.range.len()));
        }
        Ok(())
    }

    fn intersect(&mut self, key: &[Word], values: &[Word], found: &mut [bool]) -> Result<()> {
        for (&value, found) in values.iter().zip(found) {
            let row = key.iter().copied().chain([value]);
            *found = !self.range.is_empty() && self.table.find(row).is_some_and(|row| self.range.contains(&row));
        }
        Ok(())
    }
}
