//! One thread's share of what a keyed backing receives in a round.

use std::ops::Range;

use draupnir_cursors::{BATCH, Batch, Cursor, Merge, Result, Set, Word};

use super::cache::RowCache;
use super::dense::DenseFolds;
use super::sort_buffer::subtract_known;
use super::{Extremes, SortBuffer, SparseAccumulator};
use crate::block::{BlockWriter, Fragments, LeafList, LeafWords, Row};
use crate::words::RowBuffer;
use crate::{Workspace, kernels};

/// The rows in a row with one key from which an accumulator is cheaper than the sort.
const LEAST_STREAK: usize = 12;

/// Turns rows and sets into fragments. It holds an accumulator, a cache, a sort buffer and a block.
pub struct Collector<'a> {
    merge: Merge,
    /// The key whose values are in the accumulator.
    key: Option<Row>,
    accumulator: SparseAccumulator,
    /// The last key whose values were too scattered for the accumulator. Its rows are better sorted.
    scattered: Option<Row>,
    cache: RowCache,
    /// For rows of one key and one folded value. While it holds states, the cache holds nothing.
    dense: Option<DenseFolds>,
    sort_buffer: SortBuffer,
    output: FragmentWriter<'a>,
}

impl<'a> Collector<'a> {
    pub fn new(workspace: &Workspace, arity: usize, merge: Merge, output: FragmentWriter<'a>) -> Self {
        let mut sort_buffer = SortBuffer::new(workspace, arity, merge);
        sort_buffer.sets_are_new = true;
        // A lone column needs the cache only once it has proved too scattered for the accumulator, which then goes.
        let reach = workspace.accumulator_bytes() + if arity == 1 { workspace.cache_bytes() } else { 0 };
        Self {
            merge,
            key: None,
            scattered: None,
            accumulator: SparseAccumulator::new(workspace.budget(), workspace.accumulator_bytes()).reaching(reach),
            cache: RowCache::new(workspace, arity, merge),
            dense: (arity == 2 && merge != Merge::Distinct).then(|| DenseFolds::new(workspace, merge)),
            sort_buffer,
            output,
        }
    }

    /// Turns the cache off, for rows that have no duplicates.
    pub fn without_cache(mut self) -> Self {
        self.cache.bypass();
        self.dense = None;
        self
    }

    pub fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        for start in (0..rows).step_by(Batch::CAPACITY) {
            let range = start..rows.min(start + Batch::CAPACITY);
            if self.merge == Merge::Distinct {
                self.push_streaks(columns, range)?
            } else if !self.fold_densely(columns, range.clone())? {
                self.push_loose(columns, range)?
            }
        }
        Ok(())
    }

    /// Folds rows in the array if their keys are dense, and says whether they are.
    fn fold_densely(&mut self, columns: &[&[Word]], range: Range<usize>) -> Result<bool> {
        let Some(mut dense) = self.dense.take() else { return Ok(false) };
        let (keys, values) = (&columns[0][range.clone()], &columns[1][range]);
        let mut is_covered = dense.covers(keys);
        if !is_covered {
            let wanted = dense.wanted_range();
            self.drain_dense(&dense)?;
            is_covered = wanted.is_some();
            if is_covered {
                self.drain_cache()?;
                self.cache.shrink();
            }
            dense.reset(wanted.unwrap_or_default())?;
        }
        if is_covered {
            dense.fold(keys, values);
        }
        self.dense = (is_covered || !dense.is_hopeless()).then_some(dense);
        Ok(is_covered)
    }

    fn drain_dense(&mut self, dense: &DenseFolds) -> Result<()> {
        if dense.cells() > 0 {
            // Its rows are in order, and need no sort unless they are mixed with others.
            self.output.write(&mut self.sort_buffer)?;
        }
        for start in (0..dense.cells()).step_by(BATCH / 64) {
            dense.append_to(start..dense.cells().min(start + BATCH / 64), &mut self.sort_buffer.rows)?;
            self.output.write_if_full(&mut self.sort_buffer)?;
        }
        Ok(())
    }

    /// Takes the rows at some places of an array.
    pub fn push_extremes(&mut self, array: &Extremes, places: Range<usize>) -> Result<()> {
        for start in places.clone().step_by(BATCH) {
            array.append_to(start..places.end.min(start + BATCH), &mut self.sort_buffer.rows)?;
            self.output.write_if_full(&mut self.sort_buffer)?;
        }
        self.output.write(&mut self.sort_buffer)
    }

    /// Sends each long streak of one key through the accumulator.
    fn push_streaks(&mut self, columns: &[&[Word]], range: Range<usize>) -> Result<()> {
        let columns: draupnir_cursors::Columns = columns.iter().map(|column| &column[range.clone()]).collect();
        let keys = &columns[..columns.len() - 1];
        let values = columns[columns.len() - 1];
        let len = range.len();
        let opens = &mut [false; Batch::CAPACITY][..len];
        kernels::mark_changes(keys, opens);
        let streaks = opens.iter().map(|&opens| u16::from(opens)).sum::<u16>() as usize;
        if streaks > 1 && streaks * LEAST_STREAK > 2 * len {
            return self.push_loose(&columns, 0..len);
        }
        let mut loose = 0;
        let mut start = 0;
        while start < len {
            let end = memchr::memchr(1, bytemuck::cast_slice(&opens[start + 1..])).map_or(len, |more| start + 1 + more);
            let key = keys.iter().map(|column| column[start]);
            let is_scattered =
                self.scattered.as_ref().is_some_and(|scattered| scattered.iter().copied().eq(key.clone()));
            if !is_scattered && (end - start >= LEAST_STREAK || keys.is_empty() || self.holds(key.clone())) {
                self.push_loose(&columns, loose..start)?;
                self.open(key)?;
                self.accumulator.insert_all(values[start..end].iter().copied())?;
                loose = end;
            }
            start = end;
        }
        self.push_loose(&columns, loose..len)
    }

    fn push_loose(&mut self, columns: &[&[Word]], range: Range<usize>) -> Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        self.cache.push(columns, range, &mut self.sort_buffer.rows)?;
        if self.cache.wants_to_grow() {
            self.drain_cache()?;
            self.cache.grow()?;
        }
        self.output.write_if_full(&mut self.sort_buffer)
    }

    #[inline]
    pub fn push_set(&mut self, key: &[Word], set: Set<'_>) -> Result<()> {
        if self.merge != Merge::Distinct {
            let mut rows = RowBuffer::new(self.output.writer.budget(), key.len() + 1);
            rows.extend_from_set(key, set)?;
            return self.push(&rows.all(), rows.len());
        }
        self.open(key.iter().copied())?;
        self.accumulator.unite(set)
    }

    #[inline]
    fn holds(&self, key: impl Iterator<Item = Word>) -> bool {
        self.key.as_ref().is_some_and(|held| held.iter().copied().eq(key))
    }

    /// Makes the accumulator ready for values of `key`.
    #[inline]
    fn open(&mut self, key: impl Iterator<Item = Word> + Clone) -> Result<()> {
        if !self.holds(key.clone()) || self.accumulator.is_full() {
            self.close()?;
            self.key = Some(key.collect());
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        let Some(key) = self.key.take() else { return Ok(()) };
        if self.accumulator.is_full() && self.accumulator.is_scattered() {
            self.scattered = Some(key.clone());
            return self.close_as_rows(&key);
        }
        if let Some(known) = &mut self.output.known {
            if self.accumulator.is_full() {
                return self.close_as_rows(&key);
            }
            subtract_known(&mut self.accumulator, &key, None, known.as_mut())?;
        }
        self.accumulator.drain(|set| {
            self.sort_buffer.push_set(&key, set)?;
            self.output.write_if_full(&mut self.sort_buffer)
        })
    }

    /// A key that fills the accumulator may do so many times, so its values are looked up, and its known set is not
    /// walked.
    #[cold]
    fn close_as_rows(&mut self, key: &[Word]) -> Result<()> {
        let fresh = self.accumulator.fresh();
        std::mem::replace(&mut self.accumulator, fresh).drain(|set| {
            (0..set.entries()).step_by(BATCH / 8).try_for_each(|start| {
                self.sort_buffer.rows.extend_from_set(key, set.slice(start..set.entries().min(start + BATCH / 8)))?;
                self.output.write_if_full(&mut self.sort_buffer)
            })
        })
    }

    fn drain_cache(&mut self) -> Result<()> {
        let slots = self.cache.folded_slots();
        for start in (0..slots).step_by(BATCH) {
            self.cache.drain(start..slots.min(start + BATCH), &mut self.sort_buffer)?;
            self.output.write_if_full(&mut self.sort_buffer)?;
        }
        Ok(())
    }

    /// Ends the current fragment, so that the next can lie elsewhere in the order without overlapping it.
    pub fn end_range(&mut self) -> Result<()> {
        if self.merge == Merge::Distinct && self.sort_buffer.rows.arity() > 1 {
            self.close()?;
            self.output.write(&mut self.sort_buffer)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Fragments> {
        self.close()?;
        self.drain_cache()?;
        self.dense.take().iter().try_for_each(|dense| self.drain_dense(dense))?;
        self.output.write(&mut self.sort_buffer)?;
        let FragmentWriter { merger, mut fragments, .. } = self.output;
        merger.into_iter().try_for_each(|mut merger| merger.finish(&mut self.sort_buffer, &mut fragments))?;
        Ok(fragments)
    }
}

/// Makes fewer and longer fragments of those that one thread writes. It is lent an empty sort buffer.
pub trait FragmentMerger {
    /// Takes a fragment, and may point `writer` to another page group for the next.
    fn push(
        &mut self,
        fragment: LeafList,
        writer: &mut BlockWriter,
        sort_buffer: &mut SortBuffer,
        fragments: &mut Fragments,
    ) -> Result<()>;

    /// Adds to `fragments` what it still has.
    fn finish(&mut self, sort_buffer: &mut SortBuffer, fragments: &mut Fragments) -> Result<()>;
}

/// Writes what a sort buffer holds as one fragment after another.
pub struct FragmentWriter<'a> {
    writer: BlockWriter,
    known: Option<Box<dyn Cursor + 'a>>,
    fragments: Fragments,
    /// The first row of the last block of the last fragment.
    last_start: Option<Row>,
    pub merger: Option<Box<dyn FragmentMerger + 'a>>,
}

impl<'a> FragmentWriter<'a> {
    /// The fragments leave out the rows that are `known`. Those of a hash table may be in any order.
    pub fn new(writer: BlockWriter, merge: Merge, known: Option<Box<dyn Cursor + 'a>>) -> Self {
        Self { writer, known, fragments: Fragments::new(merge), last_start: None, merger: None }
    }

    fn write(&mut self, sort_buffer: &mut SortBuffer) -> Result<()> {
        if sort_buffer.is_empty() {
            return Ok(());
        }
        let was_full = sort_buffer.is_full();
        // The commit of a hash table partitions the rows, so they are sorted here only to drop the known ones early.
        self.writer.intermediate |= self.writer.hashed_len.is_some();
        if self.writer.hashed_len.is_some() && self.known.is_none() {
            sort_buffer.drain_unsorted(&mut self.writer)?;
        } else {
            sort_buffer.drain(self.known.as_deref_mut(), &mut self.writer)?;
        }
        let fragment = self.writer.finish()?;
        // Once full fragments overlap, the rows come in no order, and each block will be written again.
        let start = |words: &[Word]| Row::from(LeafWords(words).first());
        let first = (!fragment.is_empty()).then(|| fragment.reader().describe(0, start)).transpose()?;
        let before = std::mem::replace(&mut self.last_start, fragment.in_memory().last().map(|it| it.first.clone()));
        self.writer.intermediate = was_full && before.zip(first).is_some_and(|(before, first)| first < before);
        match &mut self.merger {
            Some(merger) => merger.push(fragment, &mut self.writer, sort_buffer, &mut self.fragments),
            None => self.fragments.push(fragment),
        }
    }

    #[inline]
    fn write_if_full(&mut self, sort_buffer: &mut SortBuffer) -> Result<()> {
        if sort_buffer.is_full() { self.write(sort_buffer) } else { Ok(()) }
    }
}
