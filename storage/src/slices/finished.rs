//! The keys of some finished slices of [`TupleLanes`](super::TupleLanes), which wait to be handed over together.
//!
//! A backing takes about as long over a set of 64 keys as over one of thousands, and has to merge the pieces of a tuple.

use std::ops::Range;

use draupnir_cursors::{Bitmap, Result, Set, Sink, Word};

use super::lanes::LANES;
use crate::Budget;
use crate::block::Row;
use crate::kernels::bits;
use crate::words::{RowBuffer, Words};

/// With so many slices in a set, handing it over is a small part of their cost.
const MOST_SLICES: usize = 64;

/// For each slice, its keys and the lanes that have reached each tuple. The keys ascend from slice to slice.
pub(super) struct FinishedSlices {
    keys: RowBuffer,
    lanes: Words,
    /// The keys of each slice, and its lanes. It has none for the tuples that came later.
    slices: Vec<[Range<usize>; 2]>,
    budget: Budget,
}

/// Neighbouring lanes of one slice whose keys are consecutive and share a cell of a bitmap.
struct Stretch {
    slice: usize,
    first_lane: usize,
    len: usize,
    /// The last column of the first key.
    least: Word,
}

impl FinishedSlices {
    pub fn new(budget: &Budget, key_len: usize) -> Self {
        Self {
            keys: RowBuffer::new(budget, key_len),
            lanes: Words::new(budget),
            slices: Vec::new(),
            budget: budget.clone(),
        }
    }

    /// Its memory, while the arrays grow too.
    pub fn bytes(&self) -> usize {
        5 * size_of::<Word>() * (self.lanes.len() + self.keys.len() * self.keys.arity()) / 2
    }

    pub fn is_full(&self) -> bool {
        self.slices.len() == MOST_SLICES
    }

    /// Adds a slice, given the lanes that have reached each tuple.
    pub fn add(&mut self, keys: &[Row], lanes: impl ExactSizeIterator<Item = Word>) -> Result<()> {
        let after = |start: usize, len: usize| start..start + len;
        self.slices.push([after(self.keys.len(), keys.len()), after(self.lanes.len(), lanes.len())]);
        self.lanes.append(lanes.len())?.iter_mut().zip(lanes).for_each(|(ours, theirs)| *ours = theirs);
        let mut words = keys.iter().flatten().zip((0..self.keys.arity()).cycle());
        words.try_for_each(|(&word, column)| self.keys.columns[column].push(word))
    }

    /// Hands over the `tuples` in an order, each with the set of the keys that have reached it, and is empty afterwards.
    pub fn hand_over(&mut self, tuples: &RowBuffer, order: &[Word], sink: &mut dyn Sink) -> Result<()> {
        let last = self.keys.arity() - 1;
        let _stretches = self.budget.reserve(2 * self.keys.len() * size_of::<Stretch>())?;
        let mut stretches: Vec<Stretch> = Vec::new();
        let mut prefix = Row::new();
        for (slice, [keys, _]) in self.slices.iter().enumerate() {
            for (lane, key) in keys.clone().enumerate() {
                if !self.keys.row(key).take(last).eq(prefix.iter().copied()) {
                    self.push_sets(tuples, order, &prefix, &std::mem::take(&mut stretches), sink)?;
                    prefix = self.keys.row(key).take(last).collect();
                }
                let value = self.keys.columns[last][key];
                let follows = |it: &&mut Stretch| it.slice == slice && value - it.least == it.len as Word;
                match stretches.last_mut().filter(follows) {
                    Some(stretch) if !value.is_multiple_of(64) => stretch.len += 1,
                    _ => stretches.push(Stretch { slice, first_lane: lane, len: 1, least: value }),
                }
            }
        }
        self.push_sets(tuples, order, &prefix, &stretches, sink)?;
        self.keys.truncate(0);
        self.lanes.clear();
        self.slices.clear();
        Ok(())
    }

    /// The lanes of a slice that have reached a tuple.
    #[inline]
    fn lanes_of(&self, slice: usize, tuple: Word) -> Word {
        self.lanes[self.slices[slice][1].clone()].get(tuple as usize).copied().unwrap_or(0)
    }

    /// Pushes the sets of some stretches whose keys start with `prefix`.
    fn push_sets(
        &self,
        tuples: &RowBuffer,
        order: &[Word],
        prefix: &[Word],
        stretches: &[Stretch],
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let (Some(first), Some(last)) = (stretches.first(), stretches.last()) else { return Ok(()) };
        let origin = first.least / 64;
        let cells = last.least / 64 - origin + 1;
        // A bitmap takes a step for each stretch, and an array one for each value.
        let keys: usize = stretches.iter().map(|stretch| stretch.len).sum();
        let is_bitmap = 8 * stretches.len() <= keys && cells <= 2 * stretches.len() as Word;
        let mask = |len: usize| Word::MAX >> (LANES - len);
        let slices = stretches.chunk_by(|one, other| one.slice == other.slice);
        let lanes = |same: &[Stretch]| same.iter().fold(0, |all, it| all | mask(it.len) << it.first_lane);
        let slices: Vec<(usize, Word)> = slices.map(|same| (same[0].slice, lanes(same))).collect();
        let values = &self.keys.columns[prefix.len()];
        let mut words = Words::new(&self.budget);
        for &tuple in order {
            words.clear();
            let set = if is_bitmap {
                let masks = words.append(cells as usize)?;
                masks.fill(0);
                for &Stretch { slice, first_lane, len, least } in stretches {
                    let reached = self.lanes_of(slice, tuple) >> first_lane & mask(len);
                    masks[(least / 64 - origin) as usize] |= reached << (least % 64);
                }
                let start = masks.iter().take_while(|&&mask| mask == 0).count();
                let end = masks.iter().rposition(|&mask| mask != 0).map_or(start, |last| last + 1);
                Set::Bitmap(Bitmap { origin: origin + start as Word, masks: &masks[start..end], positions: None })
            } else {
                for &(slice, lanes) in &slices {
                    let values = &values[self.slices[slice][0].clone()];
                    bits(self.lanes_of(slice, tuple) & lanes).try_for_each(|lane| words.push(values[lane]))?;
                }
                Set::of_words(&words)
            };
            if set.entries() > 0 {
                sink.push_set(&tuples.row(tuple as usize).chain(prefix.iter().copied()).collect::<Row>(), set)?;
            }
        }
        Ok(())
    }
}
