//! An array in front of the sort, which folds the values of dense keys. It takes half the memory of a
//! [cache](super::cache) with a slot for each key, and gives its rows in order.
//!
//! Each sink has an array of its own. Only the [extremes](super::extremes) of many keys in no order go to a shared one.

use std::hint::select_unpredictable;
use std::ops::Range;

use draupnir_cursors::{Merge, Result, Word, prefetch};

use crate::words::RowBuffer;
use crate::{Buffer, Workspace, kernels};

/// Keys are dense once there has been a row for every so many words of their range. Only the words that rows reach are touched.
const MOST_KEYS_PER_ROW: u64 = 16;

/// How many rows ahead a state is fetched.
pub(super) const AHEAD: usize = 24;

/// The least and the greatest of some words. The default is that of none.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub least: Word,
    pub greatest: Word,
}

impl Default for Bounds {
    fn default() -> Self {
        Self { least: Word::MAX, greatest: 0 }
    }
}

impl Bounds {
    pub fn of(words: &[Word]) -> Self {
        let (least, greatest) = kernels::bounds(words);
        Self { least, greatest }
    }

    pub fn widen(&mut self, other: Self) {
        *self = Self { least: self.least.min(other.least), greatest: self.greatest.max(other.greatest) };
    }

    pub fn span(self) -> Word {
        self.greatest.saturating_sub(self.least)
    }
}

/// How many keys have come, and over what range.
#[derive(Default)]
pub(super) struct KeySpread {
    seen: u64,
    ends: Bounds,
}

impl KeySpread {
    pub fn note(&mut self, keys: Bounds, rows: usize) {
        self.ends.widen(keys);
        self.seen += rows as u64;
    }

    /// Whether `most` states are too few for the keys, and for the slack around them. With little of that, keys that ascend
    /// would make an array grow at each batch.
    pub fn is_wider_than(&self, most: usize) -> bool {
        let span = self.ends.span();
        span.saturating_add(span / 4) >= most as u64
    }

    /// The keys to hold states for, if all so far are dense. It reaches beyond them, so that it seldom has to grow.
    pub fn wanted_range(&self, workspace: &Workspace, most: usize) -> Option<Range<Word>> {
        let span = self.ends.span();
        let is_dense = self.seen > workspace.scaled(4096, 8) as u64 && span / MOST_KEYS_PER_ROW < self.seen;
        let slack = (is_dense && !self.is_wider_than(most)).then(|| (span / 2).min((most as u64 - span - 1) / 2))?;
        Some(self.ends.least.saturating_sub(slack)..self.ends.greatest.checked_add(slack + 1)?)
    }
}

/// Holds the states of a range of keys, for rows of one key column and one folded column.
pub struct DenseFolds {
    workspace: Workspace,
    merge: Merge,
    spread: KeySpread,
    keys: Range<Word>,
    states: Buffer,
    /// A bit for each state, which says whether it has a value.
    filled: Buffer,
}

impl DenseFolds {
    pub fn new(workspace: &Workspace, merge: Merge) -> Self {
        let (states, filled) = Default::default();
        Self { workspace: workspace.clone(), merge, spread: KeySpread::default(), keys: 0..0, states, filled }
    }

    /// Notes some keys, and says whether it has states for them.
    pub fn covers(&mut self, keys: &[Word]) -> bool {
        self.spread.note(Bounds::of(keys), keys.len());
        self.keys.start <= self.spread.ends.least && self.spread.ends.greatest < self.keys.end
    }

    fn most_states(&self) -> usize {
        self.workspace.cache_bytes() / size_of::<Word>()
    }

    /// Whether the keys have spread too far for any array.
    pub fn is_hopeless(&self) -> bool {
        self.spread.is_wider_than(self.most_states())
    }

    /// The keys to hold states for, if all so far are dense.
    pub fn wanted_range(&self) -> Option<Range<Word>> {
        self.spread.wanted_range(&self.workspace, self.most_states())
    }

    /// Starts again with no values, and with states for a range of keys.
    pub fn reset(&mut self, keys: Range<Word>) -> Result<()> {
        (self.states, self.filled) = Default::default();
        let len = (keys.end - keys.start) as usize;
        self.filled = self.workspace.budget().allocate_zeroed(len.div_ceil(64) * size_of::<u64>())?;
        self.states = self.workspace.budget().allocate(len * size_of::<Word>())?;
        self.keys = keys;
        Ok(())
    }

    /// Takes rows that it covers.
    pub fn fold(&mut self, keys: &[Word], values: &[Word]) {
        match self.merge {
            Merge::Sum { zero } => self.fold_by(keys, values, |one, other| Merge::Sum { zero }.combine(one, other)),
            Merge::Min => self.fold_by(keys, values, Word::min),
            Merge::Max => self.fold_by(keys, values, Word::max),
            merge => self.fold_by(keys, values, |one, other| merge.combine(one, other)),
        }
    }

    #[inline]
    fn fold_by(&mut self, keys: &[Word], values: &[Word], combine: impl Fn(Word, Word) -> Word) {
        let (states, filled, base) = (self.states.words_mut(), self.filled.words_mut(), self.keys.start);
        keys.iter().take(AHEAD).for_each(|&key| prefetch(states, (key - base) as usize));
        for (row, (&key, &value)) in keys.iter().zip(values).enumerate() {
            keys.get(row + AHEAD).into_iter().for_each(|&later| prefetch(states, (later - base) as usize));
            let place = (key - base) as usize;
            let (state, cell, bit) = (&mut states[place], &mut filled[place / 64], 1 << (place % 64));
            *state = select_unpredictable(*cell & bit == 0, value, combine(*state, value));
            *cell |= bit;
        }
    }

    /// The number of cells of 64 states.
    pub fn cells(&self) -> usize {
        self.filled.words().len()
    }

    /// Appends the rows of some cells, in order.
    pub fn append_to(&self, cells: Range<usize>, rows: &mut RowBuffer) -> Result<()> {
        let masks = &self.filled.words()[cells.clone()];
        let (count, _) = kernels::count_bits(masks);
        let [keys, values] = &mut rows.columns[..] else { return Ok(()) };
        let places = cells.zip(masks).flat_map(|(cell, &mask)| kernels::bits(mask).map(move |bit| 64 * cell + bit));
        for ((key, value), place) in keys.append(count)?.iter_mut().zip(values.append(count)?).zip(places) {
            (*key, *value) = (self.keys.start + place as Word, self.states.words()[place]);
        }
        Ok(())
    }
}
