//! An array in front of the sort, which keeps the least or the greatest value of each of some dense keys.
//!
//! The sinks of a data operator share one, so its memory and the work of draining it do not grow with the workers, and a value that
//! one worker has beaten costs the others a look. A value is kept as its *score*, which is the greater the better the value is.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use draupnir_cursors::{BATCH, Merge, Result, Word, prefetch};
use parking_lot::Mutex;

use super::dense::{AHEAD, Bounds, KeySpread};
use crate::words::RowBuffer;
use crate::{Buffer, Workspace};

/// Narrow states start this far below the lowest score so far.
const NARROW_SLACK: Word = 1 << 30;

/// The states of fewer keys stay in the second-level cache of each worker, and are better not shared.
const LEAST_KEYS: usize = 32 << 10;

/// An array may outgrow the cache of one worker, as long as it takes this fraction of the free memory at most.
const FREE_SHARE: usize = 4;

/// The arrays of one data operator, and what its open sinks have seen.
#[derive(Default)]
pub struct SharedExtremes(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    keys: KeySpread,
    scores: Bounds,
    /// The last is the widest. The others wait until no sink holds them.
    arrays: Vec<Arc<Extremes>>,
}

/// One sink's way into the arrays.
pub struct ExtremesWriter<'a> {
    shared: &'a SharedExtremes,
    workspace: &'a Workspace,
    /// Turns a value into its score, and back.
    flip: Word,
    array: Option<Arc<Extremes>>,
    /// Whether the rows have spread too far for any array.
    is_hopeless: bool,
}

/// The best score of each of a range of keys. A state counts from one for the lowest score that it covers, so zero is a key with no value.
pub struct Extremes {
    keys: Range<Word>,
    scores: Bounds,
    flip: Word,
    /// Points into `_memory`, which nothing else touches.
    words: NonNull<[AtomicU64]>,
    /// Whether a word holds two states. More of those stay in the cache.
    is_narrow: bool,
    _memory: Buffer,
}

// SAFETY: the pointer is into a buffer that it owns.
unsafe impl Send for Extremes {}
// SAFETY: all that is shared is atomics.
unsafe impl Sync for Extremes {}

impl SharedExtremes {
    /// A writer, if rows that merge in this way are one key and its extreme.
    pub fn writer<'a>(&'a self, workspace: &'a Workspace, arity: usize, merge: Merge) -> Option<ExtremesWriter<'a>> {
        let flip = if merge == Merge::Min { Word::MAX } else { 0 };
        let is_extreme = arity == 2 && matches!(merge, Merge::Min | Merge::Max);
        is_extreme.then_some(ExtremesWriter { shared: self, workspace, flip, array: None, is_hopeless: false })
    }

    /// Gives up the arrays that no writer holds, which must then be drained.
    pub fn take_unused(&self) -> Vec<Extremes> {
        let mut seen = self.0.lock();
        // A writer gets an array only under the lock.
        let unused = seen.arrays.extract_if(.., |array| Arc::strong_count(array) == 1);
        let unused = unused.filter_map(Arc::into_inner).collect();
        if seen.arrays.is_empty() {
            *seen = Seen::default();
        }
        unused
    }
}

/// What has come of offering rows to a writer.
#[derive(PartialEq, Eq)]
pub enum Folded {
    No,
    Yes,
    /// It has let go of an array for a wider one, so that one may be [unused](SharedExtremes::take_unused).
    InWiderArray,
}

impl ExtremesWriter<'_> {
    /// Folds some rows if their keys, and all before them, are dense, many and in no order.
    pub fn fold(&mut self, keys: &[Word], values: &[Word]) -> Result<Folded> {
        // Keys in order meet no other worker's, and nearly each would take an atomic write.
        if self.is_hopeless || keys.is_sorted() {
            return Ok(Folded::No);
        }
        let ends = Bounds::of(keys);
        let Bounds { least, greatest } = Bounds::of(values);
        let scores = Bounds::of(&[least ^ self.flip, greatest ^ self.flip]);
        if self.array.is_none() && ends.span() < self.workspace.scaled(LEAST_KEYS, 0) as Word {
            return Ok(Folded::No);
        }
        let mut folded = Folded::Yes;
        if !self.array.as_ref().is_some_and(|array| array.covers(ends, scores)) {
            let Some(wider) = self.array_for(ends, scores, keys.len())? else { return Ok(Folded::No) };
            self.array.replace(wider).into_iter().for_each(|_| folded = Folded::InWiderArray);
        }
        self.array.iter().for_each(|array| array.fold(keys, values));
        Ok(folded)
    }

    fn array_for(&mut self, keys: Bounds, scores: Bounds, rows: usize) -> Result<Option<Arc<Extremes>>> {
        let workspace = self.workspace;
        let mut seen = self.shared.0.lock();
        seen.keys.note(keys, rows);
        seen.scores.widen(scores);
        if let Some(array) = seen.arrays.last().filter(|array| array.covers(keys, scores)) {
            return Ok(Some(array.clone()));
        }
        let is_narrow = seen.scores.span() < NARROW_SLACK;
        let state_bytes = if is_narrow { size_of::<u32>() } else { size_of::<Word>() };
        let own = workspace.cache_bytes();
        let most = (workspace.budget().free() / FREE_SHARE).clamp(own, own * workspace.workers()) / state_bytes;
        // With every word as a score, no state is left for a key with no value.
        self.is_hopeless = seen.keys.is_wider_than(most) || seen.scores.span() == Word::MAX;
        let Some(range) = seen.keys.wanted_range(workspace, most).filter(|_| !self.is_hopeless) else {
            return Ok(None);
        };
        let bytes = ((range.end - range.start) as usize * state_bytes).next_multiple_of(size_of::<Word>());
        let mut memory = workspace.budget().allocate_zeroed(bytes)?;
        let words = NonNull::from(memory.words_mut());
        let least = if is_narrow { seen.scores.least.saturating_sub(NARROW_SLACK) } else { seen.scores.least.min(1) };
        let greatest = least.saturating_add(if is_narrow { u32::MAX.into() } else { Word::MAX } - 1);
        let array = Arc::new(Extremes {
            keys: range,
            flip: self.flip,
            scores: Bounds { least, greatest },
            words: NonNull::slice_from_raw_parts(words.cast(), words.len()),
            is_narrow,
            _memory: memory,
        });
        seen.arrays.push(array.clone());
        Ok(Some(array))
    }
}

/// An atomic of either width.
trait State {
    fn get(&self) -> Word;
    fn raise(&self, height: Word);
}

impl State for AtomicU32 {
    #[inline]
    fn get(&self) -> Word {
        self.load(Relaxed).into()
    }

    #[inline]
    fn raise(&self, height: Word) {
        _ = self.fetch_update(Relaxed, Relaxed, |old| (old < height as u32).then_some(height as u32));
    }
}

impl State for AtomicU64 {
    #[inline]
    fn get(&self) -> Word {
        self.load(Relaxed)
    }

    #[inline]
    fn raise(&self, height: Word) {
        _ = self.fetch_update(Relaxed, Relaxed, |old| (old < height).then_some(height));
    }
}

impl Extremes {
    /// The number of keys that it has states for.
    pub fn len(&self) -> usize {
        (self.keys.end - self.keys.start) as usize
    }

    fn covers(&self, keys: Bounds, scores: Bounds) -> bool {
        let fits = self.scores.least <= scores.least && scores.greatest <= self.scores.greatest;
        fits && self.keys.start <= keys.least && keys.greatest < self.keys.end
    }

    fn wide(&self) -> &[AtomicU64] {
        // SAFETY: the buffer lives as long as `self`, stays where it is, and is zeroed words aligned to 8.
        unsafe { self.words.as_ref() }
    }

    fn narrow(&self) -> &[AtomicU32] {
        // SAFETY: as for `wide`, and an array is only ever used at one width.
        unsafe { NonNull::slice_from_raw_parts(self.words.cast(), 2 * self.words.len()).as_ref() }
    }

    fn fold(&self, keys: &[Word], values: &[Word]) {
        if self.is_narrow {
            self.fold_into(self.narrow(), keys, values)
        } else {
            self.fold_into(self.wide(), keys, values)
        }
    }

    /// Most rows improve nothing, so a pass with no branch and no write first finds those that may.
    #[inline]
    fn fold_into(&self, states: &[impl State], keys: &[Word], values: &[Word]) {
        let place = |key: Word| (key - self.keys.start) as usize;
        let height = |value: Word| (value ^ self.flip) - self.scores.least + 1;
        let mut better = [0; BATCH];
        for (keys, values) in keys.chunks(BATCH).zip(values.chunks(BATCH)) {
            keys.iter().take(AHEAD).for_each(|&key| prefetch(states, place(key)));
            let mut count = 0;
            for (row, (&key, &value)) in keys.iter().zip(values).enumerate() {
                keys.get(row + AHEAD).into_iter().for_each(|&later| prefetch(states, place(later)));
                better[count] = row as u16;
                count += usize::from(states[place(key)].get() < height(value));
            }
            for row in better[..count].iter().map(|&row| usize::from(row)) {
                states[place(keys[row])].raise(height(values[row]));
            }
        }
    }

    /// Appends the rows at some places, in order.
    pub fn append_to(&self, places: Range<usize>, rows: &mut RowBuffer) -> Result<()> {
        let first = self.keys.start + places.start as Word;
        match self.is_narrow {
            true => self.append(&self.narrow()[places], first, rows),
            false => self.append(&self.wide()[places], first, rows),
        }
    }

    fn append(&self, states: &[impl State], first: Word, rows: &mut RowBuffer) -> Result<()> {
        let start = rows.len();
        let [keys, values] = &mut rows.columns[..] else { return Ok(()) };
        let (keys, values) = (keys.append(states.len())?, values.append(states.len())?);
        let mut count = 0;
        for (key, state) in (first..).zip(states) {
            let height = state.get();
            (keys[count], values[count]) = (key, (self.scores.least + height.saturating_sub(1)) ^ self.flip);
            count += usize::from(height != 0);
        }
        rows.truncate(start + count);
        Ok(())
    }
}
