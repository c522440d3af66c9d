//! An array in front of the sort, which folds the values of dense keys. It takes half the memory of a [cache](super::cache)
//! with a slot for each key, and gives its rows in order.

use std::hint::select_unpredictable;
use std::ops::Range;

use bytemuck::Pod;
use draupnir_cursors::{Merge, Result, Word, prefetch};

use crate::words::RowBuffer;
use crate::{Buffer, Workspace, kernels};

/// Keys are dense once there has been a row for every so many words of their range. Only the words that rows reach are touched.
const MOST_KEYS_PER_ROW: u64 = 16;

/// Narrow states start this far below the least value so far.
const NARROW_SLACK: Word = 1 << 30;

/// How many rows ahead a state is fetched.
const AHEAD: usize = 24;

/// Holds the states of a range of keys, for rows of one key column and one folded column.
pub struct DenseFolds {
    workspace: Workspace,
    merge: Merge,
    /// The rows that it was shown, and the least and the greatest of their keys and of their values.
    seen: u64,
    ends: (Word, Word),
    value_ends: (Word, Word),
    /// The key of the first state.
    base: Word,
    len: usize,
    states: Buffer,
    /// If the states are half words, the value of the state zero. More of those stay in the cache.
    narrow_from: Option<Word>,
    /// A bit for each state, which says whether it has a value.
    filled: Buffer,
}

impl DenseFolds {
    pub fn new(workspace: &Workspace, merge: Merge) -> Self {
        Self {
            workspace: workspace.clone(),
            merge,
            seen: 0,
            ends: (Word::MAX, 0),
            value_ends: (Word::MAX, 0),
            base: 0,
            len: 0,
            states: Buffer::empty(),
            narrow_from: None,
            filled: Buffer::empty(),
        }
    }

    /// Notes some rows, and says whether it has states for them.
    pub fn covers(&mut self, keys: &[Word], values: &[Word]) -> bool {
        let widen = |ends: &mut (Word, Word), words| {
            let (least, greatest) = kernels::bounds(words);
            *ends = (ends.0.min(least), ends.1.max(greatest));
        };
        widen(&mut self.ends, keys);
        widen(&mut self.value_ends, values);
        self.seen += keys.len() as u64;
        let within = |ends: (Word, Word), base: Word, len: u64| ends.0 >= base && ends.1 - base < len;
        within(self.ends, self.base, self.len as u64)
            && self.narrow_from.is_none_or(|base| within(self.value_ends, base, 1 << 32))
    }

    /// Whether half a word holds a state, with room for the values to spread to four times their range.
    fn may_be_narrow(&self) -> bool {
        matches!(self.merge, Merge::Min | Merge::Max) && self.value_ends.1 - self.value_ends.0 < NARROW_SLACK
    }

    fn state_bytes(&self) -> usize {
        if self.may_be_narrow() { size_of::<u32>() } else { size_of::<Word>() }
    }

    /// The keys to hold states for, if all so far are dense. It reaches beyond them, so that it seldom has to grow.
    pub fn wanted_range(&self) -> Option<Range<Word>> {
        let span = self.ends.1 - self.ends.0;
        let most = (self.workspace.cache_bytes() / self.state_bytes()) as u64;
        let is_dense = self.seen > self.workspace.scaled(4096, 8) as u64 && span / MOST_KEYS_PER_ROW < self.seen;
        let slack = (span / 2).min(most.checked_sub(span)?.checked_sub(1)? / 2);
        // With little slack, keys that ascend would make it grow at each batch.
        (is_dense && slack >= span / 8)
            .then_some(self.ends.0.saturating_sub(slack)..self.ends.1.checked_add(slack + 1)?)
    }

    /// Starts again with no values, and with states for a range of keys.
    pub fn reset(&mut self, keys: Range<Word>) -> Result<()> {
        (self.states, self.filled) = (Buffer::empty(), Buffer::empty());
        self.len = (keys.end - keys.start) as usize;
        if self.len > 0 {
            self.base = keys.start;
            self.narrow_from = self.may_be_narrow().then(|| self.value_ends.0.saturating_sub(NARROW_SLACK));
            self.filled = self.workspace.budget().allocate_zeroed(self.len.div_ceil(64) * size_of::<u64>())?;
            self.states = self.workspace.budget().allocate(self.len.next_multiple_of(2) * self.state_bytes())?;
        }
        Ok(())
    }

    /// Takes rows that it covers.
    pub fn fold(&mut self, keys: &[Word], values: &[Word]) {
        let wide = |value: Word| value;
        let narrow = |base: Word| move |value: Word| (value - base) as u32;
        match (self.merge, self.narrow_from) {
            (Merge::Min, Some(base)) => self.fold_by(keys, values, narrow(base), u32::min),
            (_, Some(base)) => self.fold_by(keys, values, narrow(base), u32::max),
            (Merge::Min, None) => self.fold_by(keys, values, wide, Word::min),
            (Merge::Sum { zero }, None) => {
                self.fold_by(keys, values, wide, |one, other| Merge::Sum { zero }.combine(one, other))
            }
            (merge, None) => self.fold_by(keys, values, wide, |one, other| merge.combine(one, other)),
        }
    }

    #[inline]
    fn fold_by<T: Pod>(
        &mut self,
        keys: &[Word],
        values: &[Word],
        lift: impl Fn(Word) -> T,
        combine: impl Fn(T, T) -> T,
    ) {
        let states: &mut [T] = bytemuck::cast_slice_mut(self.states.words_mut());
        let (filled, base) = (self.filled.words_mut(), self.base);
        keys.iter().take(AHEAD).for_each(|&key| prefetch(states, (key - base) as usize));
        for (row, (&key, &value)) in keys.iter().zip(values).enumerate() {
            keys.get(row + AHEAD).into_iter().for_each(|&later| prefetch(states, (later - base) as usize));
            let place = (key - base) as usize;
            let (state, cell, bit) = (&mut states[place], &mut filled[place / 64], 1 << (place % 64));
            *state = select_unpredictable(*cell & bit == 0, lift(value), combine(*state, lift(value)));
            *cell |= bit;
        }
    }

    fn value(&self, place: usize) -> Word {
        let narrow = |base: Word| base + Word::from(bytemuck::cast_slice::<_, u32>(self.states.words())[place]);
        self.narrow_from.map_or_else(|| self.states.words()[place], narrow)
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
        let mut room = keys.append(count)?.iter_mut().zip(values.append(count)?);
        for (cell, mut mask) in cells.zip(masks.iter().copied()) {
            while mask != 0
                && let Some((key, value)) = room.next()
            {
                let place = 64 * cell + mask.trailing_zeros() as usize;
                (*key, *value) = (self.base + place as Word, self.value(place));
                mask &= mask - 1;
            }
        }
        Ok(())
    }
}
