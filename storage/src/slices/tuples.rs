//! Slices like [`SharedLanes`](super::SharedLanes), for rules that change several columns of which the last may fold.
//!
//! The changing columns that do not fold are a *tuple*, and tuples are numbered as they come. A recursion that folds
//! goes round by round, because a rule may see each value that a round has had. In any other, slices that reach much the same
//! tuples share their numbers, and are handed over together.

use std::ops::Range;

use draupnir_cursors::{BATCH, Batch, Error, Merge, Result, Sink, Word, word};

use super::Lanes;
use super::finished::FinishedSlices;
use super::folds::LaneFolds;
use super::lanes::{LEAST_LAGGING, lane_of};
use crate::block::Row;
use crate::words::{RowBuffer, Words};
use crate::{Budget, Workspace};

/// The words that a tuple takes beside its columns: its slots, its lanes, and its places in the lists.
const TUPLE_WORDS: usize = 13;

/// A slice leaves its tuples to the next only if it has reached this fraction of them, since each slice costs a word for each. They
/// and the finished slices must also take no more than this fraction of the room.
const SHARED_SHARE: usize = 4;

/// Slices for rules that pass the key through unread. It holds the tuples that its keys have reached.
///
/// Seeds have their keys first and come in ascending order. It hands over each row of a key once. In all other rows
/// the key comes first if it folds, and otherwise last.
pub struct TupleLanes {
    budget: Budget,
    /// The places of the key, of which the first holds the lanes of a row in flight.
    key: Range<usize>,
    keys: Vec<Row>,
    tuples: RowBuffer,
    /// One more than the number of a tuple, or zero. At most half are in use.
    slots: Words,
    /// For each tuple, the lanes that have reached it, and those among them for which it is yet to be joined.
    lanes: Words,
    /// The tuples that the slice has reached. Those from `led` on have never been joined.
    reached: Words,
    led: usize,
    lagging: Words,
    folds: Option<LaneFolds>,
    /// If it folds, what is left of the delta of the round at hand: triples of a tuple, lanes and a value.
    delta: Words,
    finished: FinishedSlices,
    /// The bytes that it may hold, and those that a tuple takes.
    room: usize,
    tuple_bytes: usize,
}

impl TupleLanes {
    /// Lanes for rows of `arity` columns. The key and the tuple have one at least.
    pub fn new(workspace: &Workspace, key: Range<usize>, arity: usize, merge: Merge) -> Self {
        let budget = workspace.budget().clone();
        let folds = LaneFolds::of(merge, &budget);
        let width = merge.key_len(arity) - key.len();
        let tuple_bytes =
            2 * size_of::<Word>() * (width + TUPLE_WORDS) + folds.as_ref().map_or(0, |_| LaneFolds::TUPLE_BYTES);
        Self {
            finished: FinishedSlices::new(&budget, key.len()),
            key,
            keys: Vec::new(),
            tuples: RowBuffer::new(&budget, width),
            slots: Words::new(&budget),
            lanes: Words::new(&budget),
            reached: Words::new(&budget),
            led: 0,
            lagging: Words::new(&budget),
            folds,
            delta: Words::new(&budget),
            // A sink of new rows has no cache, and its accumulator only passes sets on.
            room: workspace.scaled(workspace.accumulator_bytes() + workspace.cache_bytes(), 150 * tuple_bytes),
            tuple_bytes,
            budget,
        }
    }

    /// The place of the first column of the tuple in a row in flight.
    fn first_changing(&self) -> usize {
        if self.key.start == 0 { self.key.end } else { 0 }
    }

    /// Says that some lanes have reached a row of `columns`, which start with those of the tuple.
    #[inline]
    fn reach(&mut self, lanes: u64, columns: &[&[Word]], row: usize) -> Result<()> {
        if 2 * self.tuples.len() >= self.slots.len() {
            self.grow()?;
        }
        let (own, folded) = columns.split_at(self.tuples.arity());
        let at = find(&self.slots, &self.tuples, own, row);
        if self.slots[at] == 0 {
            self.tuples.extend(own, row..row + 1)?;
            self.lanes.extend(&[0, 0])?;
            self.folds.iter_mut().try_for_each(LaneFolds::add_tuple)?;
            self.slots[at] = self.tuples.len() as Word;
        }
        let tuple = self.slots[at] as usize - 1;
        let state = &mut self.lanes.as_chunks_mut().0[tuple];
        let [seen, waiting] = *state;
        let new = self.folds.as_mut().map_or(lanes & !seen, |folds| folds.offer(tuple, lanes, seen, folded[0][row]));
        *state = [seen | new, waiting | new];
        match (new, seen, waiting) {
            (_, 0, _) => self.reached.push(tuple as Word),
            (1.., _, 0) => self.lagging.push(tuple as Word),
            _ => Ok(()),
        }
    }

    #[cold]
    fn grow(&mut self) -> Result<()> {
        let len = (2 * self.slots.len()).max(64);
        if len / 2 * self.tuple_bytes + self.finished.bytes() > self.room {
            return Err(Error::Stopped);
        }
        self.slots.clear();
        self.slots.append(len)?.fill(0);
        let columns = self.tuples.all();
        for tuple in 0..self.tuples.len() {
            let at = find(&self.slots, &self.tuples, &columns, tuple);
            self.slots[at] = tuple as Word + 1;
        }
        Ok(())
    }

    /// Makes the delta of the next round of all that waits.
    fn begin_round(&mut self) -> Result<()> {
        let Some(folds) = &self.folds else { return Ok(()) };
        let lanes = self.lanes.as_chunks_mut::<2>().0;
        for tuple in self.lagging.iter().chain(&self.reached[self.led..]).map(|&tuple| tuple as usize) {
            folds.append_runs(tuple, std::mem::take(&mut lanes[tuple][1]), &mut self.delta)?;
            if 3 * size_of_val(&self.delta[..]) > self.room {
                return Err(Error::Stopped);
            }
        }
        self.lagging.clear();
        self.led = self.reached.len();
        Ok(())
    }

    /// Makes a delta of up to a batch of what waits, so that the lanes that lag catch up with those that lead.
    fn take_waiting(&mut self) -> Result<()> {
        let kept = self.lagging.len().saturating_sub(BATCH);
        let lagging = &self.lagging[kept..];
        let room = if lagging.len() < LEAST_LAGGING { BATCH - lagging.len() } else { 0 };
        let leading = &self.reached[self.led..self.reached.len().min(self.led + room)];
        self.led += leading.len();
        let triples = self.delta.append(3 * (lagging.len() + leading.len()))?.as_chunks_mut().0;
        let lanes = self.lanes.as_chunks_mut::<2>().0;
        for (triple, &tuple) in triples.iter_mut().zip(lagging.iter().chain(leading)) {
            *triple = [tuple, std::mem::take(&mut lanes[tuple as usize][1]), 0];
        }
        self.lagging.truncate(kept);
        Ok(())
    }

    /// The numbers of the tuples, in the order of their words.
    fn in_order(&self) -> Result<Words> {
        let mut order = Words::new(&self.budget);
        order.append(self.tuples.len())?.fill(0);
        let bits_of = |greatest: Word| Word::BITS - greatest.leading_zeros();
        let number_bits = bits_of(order.len() as Word);
        let mut all_bits = number_bits;
        for column in &self.tuples.columns {
            let (least, greatest) = column.iter().fold((Word::MAX, 0), |ends, &it| (it.min(ends.0), it.max(ends.1)));
            let width = bits_of(greatest - least);
            all_bits += width;
            order.iter_mut().zip(&column[..]).for_each(|(key, word)| *key = key.wrapping_shl(width) | (word - least));
        }
        // Whole tuples mostly fit in a word beside their numbers, and words sort several times as fast.
        if all_bits <= Word::BITS {
            order.iter_mut().zip(0..).for_each(|(key, number)| *key = *key << number_bits | number);
            order.sort_unstable();
            order.iter_mut().for_each(|key| *key &= (1 << number_bits) - 1);
        } else {
            order.iter_mut().zip(0..).for_each(|(key, number)| *key = number);
            order.sort_unstable_by(|&one, &other| self.tuples.row(one as usize).cmp(self.tuples.row(other as usize)));
        }
        Ok(order)
    }

    /// Hands over some tuples row by row, one lane after the other.
    fn push_rows(&self, tuples: &[Word], sink: &mut dyn Sink) -> Result<()> {
        let mut seen = Words::new(&self.budget);
        seen.append(tuples.len())?.iter_mut().zip(tuples).for_each(|(it, &tuple)| *it = self.lanes[2 * tuple as usize]);
        let mut rows = RowBuffer::new(&self.budget, self.key.len() + self.tuples.arity() + self.folds.iter().len());
        let mut found = [0; BATCH];
        for (lane, key) in self.keys.iter().enumerate() {
            for (tuples, seen) in tuples.chunks(BATCH).zip(seen.chunks(BATCH)) {
                let mut count = 0;
                for (&tuple, &seen) in tuples.iter().zip(seen) {
                    found[count] = tuple as usize;
                    count += (seen >> lane & 1) as usize;
                }
                let found = &found[..count];
                let (keys, rest) = rows.columns.split_at_mut(self.key.len());
                let (own, folded) = rest.split_at_mut(self.tuples.arity());
                keys.iter_mut()
                    .zip(key)
                    .try_for_each(|(column, &word)| column.append(count).map(|it| it.fill(word)))?;
                for (column, words) in own.iter_mut().zip(&self.tuples.columns) {
                    column.append(count)?.iter_mut().zip(found).for_each(|(word, &tuple)| *word = words[tuple]);
                }
                for (column, folds) in folded.iter_mut().zip(&self.folds) {
                    column
                        .append(count)?
                        .iter_mut()
                        .zip(found)
                        .for_each(|(word, &tuple)| *word = folds.get(tuple, lane));
                }
                if rows.len() >= BATCH {
                    sink.push(&rows.all(), rows.len())?;
                    rows.truncate(0);
                }
            }
        }
        sink.push(&rows.all(), rows.len())
    }
}

/// The slot of the tuple in a row of some columns, or the empty one where it belongs. Tuples that are neighbours in the
/// last column get neighbouring slots.
#[inline(always)]
fn find(slots: &[Word], tuples: &RowBuffer, columns: &[&[Word]], row: usize) -> usize {
    let mask = slots.len() - 1;
    let width = columns.len() - 1;
    let last = columns[width][row];
    let region = columns[..width].iter().fold(last >> slots.len().ilog2(), |hash, it| word::scramble(hash) ^ it[row]);
    let mut at = last.wrapping_add(word::scramble(region) >> 32) as usize & mask;
    while let Some(tuple) = (slots[at] as usize).checked_sub(1)
        && (tuples.columns[width][tuple] != last || (0..width).any(|it| tuples.columns[it][tuple] != columns[it][row]))
    {
        at = (at + ((word::scramble(last) >> 32) as usize | 1)) & mask;
    }
    at
}

impl Lanes for TupleLanes {
    fn admit(&mut self, seeds: &[&[Word]]) -> Result<usize> {
        let (keys, rest) = seeds.split_at(self.key.len());
        for row in 0..seeds[0].len() {
            let Some(lane) = lane_of(&mut self.keys, keys, row) else { return Ok(row) };
            self.reach(lane, rest, row)?;
        }
        Ok(seeds[0].len())
    }

    fn pop(&mut self, batch: &mut Batch) -> Result<()> {
        match self.folds {
            _ if !self.delta.is_empty() => {}
            Some(_) => self.begin_round()?,
            None => self.take_waiting()?,
        }
        let kept = (self.delta.len() / 3).saturating_sub(BATCH);
        let taken = &self.delta.as_chunks::<3>().0[kept..];
        let first = self.first_changing();
        let mut fill = |at: usize, word: &dyn Fn(&[Word; 3]) -> Word| {
            batch.columns[at].iter_mut().zip(taken).for_each(|(ours, triple)| *ours = word(triple));
        };
        fill(self.key.start, &|triple| triple[1]);
        for (at, words) in (first..).zip(&self.tuples.columns) {
            fill(at, &|triple| words[triple[0] as usize]);
        }
        if self.folds.is_some() {
            fill(first + self.tuples.arity(), &|triple| triple[2]);
        }
        batch.len = taken.len();
        self.delta.truncate(3 * kept);
        Ok(())
    }

    fn retire(&mut self, sink: &mut dyn Sink) -> Result<()> {
        if self.keys.is_empty() {
            return Ok(());
        }
        if self.folds.is_some() {
            self.push_rows(&self.in_order()?, sink)?;
        } else {
            let lanes = self.lanes.as_chunks_mut::<2>().0;
            self.finished.add(&self.keys, lanes.iter_mut().map(|state| std::mem::take(state)[0]))?;
        }
        let is_shared = self.folds.is_none()
            && !self.finished.is_full()
            && SHARED_SHARE * self.reached.len() >= self.tuples.len()
            && SHARED_SHARE * (self.tuples.len() * self.tuple_bytes + self.finished.bytes()) <= self.room;
        self.keys.clear();
        [&mut self.reached, &mut self.lagging, &mut self.delta].into_iter().for_each(Words::clear);
        self.led = 0;
        if is_shared { Ok(()) } else { self.flush(sink) }
    }

    fn flush(&mut self, sink: &mut dyn Sink) -> Result<()> {
        if self.folds.is_none() && !self.tuples.is_empty() {
            self.finished.hand_over(&self.tuples, &self.in_order()?, sink)?;
        }
        // A table that earlier keys have left far too large would take longer to empty than to make again.
        if 16 * self.tuples.len() < self.slots.len() {
            self.slots.clear()
        } else {
            self.slots.fill(0)
        }
        self.tuples.truncate(0);
        self.lanes.clear();
        self.folds.iter_mut().for_each(LaneFolds::clear);
        Ok(())
    }

    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        let rest = &columns[self.first_changing()..];
        columns[self.key.start][..rows].iter().enumerate().try_for_each(|(row, &lanes)| self.reach(lanes, rest, row))
    }
}
