//! One thread's share of what a keyed backing receives in a round.

use std::ops::Range;

use draupnir_cursors::{BATCH, Batch, Cursor, Merge, Result, Set, Word};

use super::cache::Cache;
use super::pile::subtract_known;
use super::{Marker, Pile};
use crate::block::{Row, Sealed, Writer};
use crate::words::Rows;
use crate::{Shelf, Workspace, kernels};

/// The rows in a row with one key from which a marker is cheaper than the sort.
const LEAST_STREAK: usize = 12;

/// Turns rows and sets into sorted fragments. It holds a marker, a cache, a pile and a block.
pub struct Collector<'a> {
    merge: Merge,
    /// The key whose values are in the marker.
    key: Option<Row>,
    marker: Marker,
    /// The last key whose values were too scattered for the marker. Its rows are better sorted.
    scattered: Option<Row>,
    cache: Cache,
    pile: Pile,
    writer: Writer,
    known: Option<Box<dyn Cursor + 'a>>,
    fragments: Vec<Vec<Sealed>>,
}

impl<'a> Collector<'a> {
    /// The fragments leave out the rows that are `known`.
    pub fn new(
        workspace: &Workspace,
        shelf: &Shelf,
        arity: usize,
        merge: Merge,
        known: Option<Box<dyn Cursor + 'a>>,
    ) -> Self {
        let mut pile = Pile::new(workspace, arity, merge);
        pile.sets_are_new = true;
        // A lone column needs the cache only once it has proved too scattered for the marker, which then goes.
        let reach = workspace.marker_bytes() + if arity == 1 { workspace.cache_bytes() } else { 0 };
        Self {
            merge,
            key: None,
            scattered: None,
            marker: Marker::new(workspace.budget(), workspace.marker_bytes()).reaching(reach),
            cache: Cache::new(workspace, arity, merge),
            pile,
            writer: Writer::new(workspace, shelf, arity),
            known,
            fragments: Vec::new(),
        }
    }

    /// For rows that have no duplicates.
    pub fn without_cache(mut self) -> Self {
        self.cache.stand_aside();
        self
    }

    pub fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        for start in (0..rows).step_by(Batch::CAPACITY) {
            let range = start..rows.min(start + Batch::CAPACITY);
            if self.merge == Merge::Distinct {
                self.push_streaks(columns, range)?
            } else {
                self.push_loose(columns, range)?
            }
        }
        Ok(())
    }

    /// Sends each long streak of one key through the marker.
    fn push_streaks(&mut self, columns: &[&[Word]], range: Range<usize>) -> Result<()> {
        let columns: draupnir_cursors::Columns = columns.iter().map(|column| &column[range.clone()]).collect();
        let (keys, values, len) = (&columns[..columns.len() - 1], columns[columns.len() - 1], range.len());
        let opens = &mut [false; Batch::CAPACITY][..len];
        kernels::mark_changes(keys, opens);
        let streaks = opens.iter().map(|&opens| u16::from(opens)).sum::<u16>() as usize;
        if streaks > 1 && streaks * LEAST_STREAK > 2 * len {
            return self.push_loose(&columns, 0..len);
        }
        let (mut loose, mut start) = (0, 0);
        while start < len {
            let end = memchr::memchr(1, bytemuck::cast_slice(&opens[start + 1..])).map_or(len, |more| start + 1 + more);
            let key = keys.iter().map(|column| column[start]);
            let is_scattered =
                self.scattered.as_ref().is_some_and(|scattered| scattered.iter().copied().eq(key.clone()));
            if !is_scattered && (end - start >= LEAST_STREAK || keys.is_empty() || self.holds(key.clone())) {
                self.push_loose(&columns, loose..start)?;
                self.open(key)?;
                self.marker.insert_all(values[start..end].iter().copied())?;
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
        self.cache.push(columns, range, &mut self.pile.rows)?;
        if self.cache.wants_to_grow() {
            self.drain_cache()?;
            self.cache.grow()?;
        }
        self.flush_if_full()
    }

    #[inline]
    pub fn push_set(&mut self, key: &[Word], set: Set<'_>) -> Result<()> {
        if self.merge != Merge::Distinct {
            let mut rows = Rows::new(self.writer.budget(), key.len() + 1);
            rows.extend_from_set(key, set)?;
            return self.push(&rows.all(), rows.len());
        }
        self.open(key.iter().copied())?;
        self.marker.unite(set)
    }

    #[inline]
    fn holds(&self, key: impl Iterator<Item = Word>) -> bool {
        self.key.as_ref().is_some_and(|held| held.iter().copied().eq(key))
    }

    /// Makes the marker ready for values of `key`.
    #[inline]
    fn open(&mut self, key: impl Iterator<Item = Word> + Clone) -> Result<()> {
        if !self.holds(key.clone()) || self.marker.is_full() {
            self.close()?;
            self.key = Some(key.collect());
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        let Some(key) = self.key.take() else { return Ok(()) };
        if self.marker.is_full() && self.marker.is_scattered() {
            self.scattered = Some(key.clone());
            return self.close_as_rows(&key);
        }
        if let Some(known) = &mut self.known {
            if self.marker.is_full() {
                return self.close_as_rows(&key);
            }
            subtract_known(&mut self.marker, &key, None, known.as_mut())?;
        }
        let Self { marker, pile, known, writer, fragments, .. } = self;
        marker.drain(|set| {
            pile.push_set(&key, set)?;
            if pile.is_full() { write_fragment(pile, known.as_deref_mut(), writer, fragments) } else { Ok(()) }
        })
    }

    /// A key that fills the marker may do so many times, so its values are looked up, and its known set is not walked.
    #[cold]
    fn close_as_rows(&mut self, key: &[Word]) -> Result<()> {
        let fresh = self.marker.fresh();
        std::mem::replace(&mut self.marker, fresh).drain(|set| {
            (0..set.entries()).step_by(BATCH / 8).try_for_each(|start| {
                self.pile.rows.extend_from_set(key, set.slice(start..set.entries().min(start + BATCH / 8)))?;
                self.flush_if_full()
            })
        })
    }

    fn drain_cache(&mut self) -> Result<()> {
        let slots = self.cache.folded_slots();
        for start in (0..slots).step_by(BATCH) {
            self.cache.drain(start..slots.min(start + BATCH), &mut self.pile)?;
            self.flush_if_full()?;
        }
        Ok(())
    }

    #[inline]
    fn flush_if_full(&mut self) -> Result<()> {
        if self.pile.is_full() { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        write_fragment(&mut self.pile, self.known.as_deref_mut(), &mut self.writer, &mut self.fragments)
    }

    /// Ends the current fragment, so that the next can lie elsewhere in the order without overlapping it.
    pub fn end_range(&mut self) -> Result<()> {
        if self.merge == Merge::Distinct && self.pile.rows.arity() > 1 {
            self.close()?;
            self.flush()?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Vec<Sealed>>> {
        self.close()?;
        self.drain_cache()?;
        self.flush()?;
        Ok(self.fragments)
    }
}

fn write_fragment<'c>(
    pile: &mut Pile,
    known: Option<&mut (dyn Cursor + 'c)>,
    writer: &mut Writer,
    fragments: &mut Vec<Vec<Sealed>>,
) -> Result<()> {
    if pile.is_empty() {
        return Ok(());
    }
    let was_full = pile.is_full();
    pile.drain(known, writer)?;
    let fragment = writer.finish()?;
    // Once full fragments overlap, the rows come in no order, and each block will be written again.
    let before = fragments.last().and_then(|blocks| blocks.last());
    writer.drafts = was_full && before.zip(fragment.first()).is_some_and(|(one, next)| next.first < one.first);
    fragments.push(fragment);
    Ok(())
}
