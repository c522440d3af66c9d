//! A direct-mapped cache in front of the sort, which drops recent duplicates and folds the values of recent keys.
//!
//! The cache starts small, grows while rows push each other out, and is bypassed for a while when it does not pay.

use std::hint::select_unpredictable;
use std::ops::Range;

use draupnir_cursors::word::GOLDEN_RATIO;
use draupnir_cursors::{Merge, Result, Word, prefetch};

use super::SortBuffer;
use crate::words::RowBuffer;
use crate::{Buffer, Workspace};

/// The first word of an empty slot: an arbitrary one that data is unlikely to hold. Rows that do bypass the cache.
const EMPTY: Word = 0xd7a1_93c5_0e6b_48f2;

/// Dropping a duplicate only beats sorting it while the slots stay near the core.
const MOST_DISTINCT_BYTES: usize = 1 << 20;

/// Wider rows are rare, and go straight to the sort.
const WIDEST: usize = 4;

/// The rows whose slots are fetched together: one for each bit of a word.
const AHEAD: usize = 64;

pub struct RowCache {
    workspace: Workspace,
    arity: usize,
    merge: Merge,
    slots: Buffer,
    /// The logarithm of the number of slots, if there are any.
    bits: u32,
    most_bits: u32,
    /// The rows that are yet to bypass the cache.
    rest: usize,
    /// Since the last decision on its size: the rows that came, and those that went on to the sort.
    seen: usize,
    passed: usize,
}

impl RowCache {
    pub fn new(workspace: &Workspace, arity: usize, merge: Merge) -> Self {
        let bytes =
            workspace.cache_bytes().min(if merge == Merge::Distinct { MOST_DISTINCT_BYTES } else { usize::MAX });
        let most_bits = (bytes / (8 * arity)).max(2).ilog2();
        let rest = if arity > WIDEST { usize::MAX } else { workspace.scaled(4096, 8) };
        let workspace = workspace.clone();
        Self { workspace, arity, merge, slots: Buffer::empty(), bits: 0, most_bits, rest, seen: 0, passed: 0 }
    }

    /// Lets all later rows bypass the cache.
    pub fn bypass(&mut self) {
        self.rest = usize::MAX;
    }

    /// Takes rows, and appends to `out` those that it does not absorb: as many at most.
    pub fn push(&mut self, columns: &[&[Word]], range: Range<usize>, out: &mut RowBuffer) -> Result<()> {
        if self.rest > 0 || self.bits == 0 || columns[0][range.clone()].contains(&EMPTY) {
            self.rest = self.rest.saturating_sub(range.len());
            return out.extend(columns, range);
        }
        let start = out.len();
        out.resize(start + range.len())?;
        let passed = match self.arity {
            1 => self.absorb::<1>(columns, range.clone(), out, start),
            2 => self.absorb::<2>(columns, range.clone(), out, start),
            3 => self.absorb::<3>(columns, range.clone(), out, start),
            _ => self.absorb::<WIDEST>(columns, range.clone(), out, start),
        };
        out.truncate(start + passed);
        self.seen += range.len();
        self.passed += passed;
        Ok(())
    }

    fn absorb<const N: usize>(
        &mut self,
        columns: &[&[Word]],
        range: Range<usize>,
        out: &mut RowBuffer,
        start: usize,
    ) -> usize {
        let slots = self.slots.words_mut().as_chunks_mut::<N>().0;
        let bits = self.bits;
        let columns: [&[Word]; N] = std::array::from_fn(|column| &columns[column][range.clone()]);
        let mut outs = out.columns.iter_mut();
        let outs = std::array::from_fn(|_| outs.next().map_or(&mut [][..], |column| &mut column[start..]));
        match self.merge {
            Merge::Distinct => filter(slots, bits, columns, outs),
            Merge::Min => fold(slots, bits, columns, outs, Word::min),
            Merge::Max => fold(slots, bits, columns, outs, Word::max),
            merge => fold(slots, bits, columns, outs, |left, right| merge.combine(left, right)),
        }
    }

    /// Whether it is time to [`RowCache::drain`] and [`RowCache::grow`]. At its largest it may decide on a bypass.
    pub fn wants_to_grow(&mut self) -> bool {
        let slots = 1usize << self.bits;
        if self.bits < self.most_bits {
            return self.rest == 0 && (self.bits == 0 || self.passed > slots / 4);
        }
        if self.seen > 2 * slots {
            // A look in the cache costs about a fifth of sorting and merging a row.
            if 5 * self.passed > 4 * self.seen {
                self.rest = 32 * slots;
            }
            self.seen = 0;
            self.passed = 0;
        }
        false
    }

    /// Gives up its slots, which must have been drained.
    pub fn shrink(&mut self) {
        self.bits = 0;
        self.slots = Buffer::empty();
    }

    /// Starts again, empty and larger.
    pub fn grow(&mut self) -> Result<()> {
        self.bits = (self.bits + 2).max(13).min(self.most_bits);
        self.slots = Buffer::empty();
        self.slots = self.workspace.budget().allocate((8 * self.arity) << self.bits)?;
        self.slots.words_mut().fill(EMPTY);
        self.seen = 0;
        self.passed = 0;
        Ok(())
    }

    /// The number of slots that [`RowCache::drain`] must visit.
    pub fn folded_slots(&self) -> usize {
        if self.merge == Merge::Distinct { 0 } else { self.slots.words().len() / self.arity }
    }

    /// Moves the folded rows of some slots to the sort buffer.
    pub fn drain(&mut self, slots: Range<usize>, sort_buffer: &mut SortBuffer) -> Result<()> {
        let words = &mut self.slots.words_mut()[slots.start * self.arity..slots.end * self.arity];
        for (index, column) in sort_buffer.rows.columns.iter_mut().enumerate() {
            let start = column.len();
            let mut kept = 0;
            let room = column.append(slots.len())?;
            for slot in words.chunks_exact(self.arity) {
                room[kept] = slot[index];
                kept += usize::from(slot[0] != EMPTY);
            }
            column.truncate(start + kept);
        }
        words.fill(EMPTY);
        Ok(())
    }
}

/// Keys that differ only in the low bits of their last word never collide, so dense ids get a slot each.
#[inline]
fn slot_of(key: &[Word], bits: u32) -> usize {
    let Some((last, others)) = key.split_last() else { return 0 };
    let mix = |hash: u64, word: &Word| (hash.rotate_left(23) ^ word).wrapping_mul(GOLDEN_RATIO);
    let hash = others.iter().fold((last >> bits).wrapping_mul(GOLDEN_RATIO), mix);
    ((hash >> (64 - bits) ^ last) & ((1 << bits) - 1)) as usize
}

/// The slots of some rows' keys, which it starts to load, so that the misses overlap.
#[inline]
fn slots_of<const N: usize>(slots: &[[Word; N]], bits: u32, keys: &[&[Word]], rows: Range<usize>) -> [u32; AHEAD] {
    let mut places = [0; AHEAD];
    for (place, row) in places.iter_mut().zip(rows) {
        let key: [Word; N] = std::array::from_fn(|column| keys.get(column).map_or(0, |column| column[row]));
        *place = slot_of(&key[..keys.len()], bits) as u32;
        prefetch(slots, *place as usize);
    }
    places
}

fn filter<const N: usize>(slots: &mut [[Word; N]], bits: u32, columns: [&[Word]; N], outs: [&mut [Word]; N]) -> usize {
    let mut passed = 0;
    for start in (0..columns[0].len()).step_by(AHEAD) {
        let rows = start..columns[0].len().min(start + AHEAD);
        let mut new = [false; AHEAD];
        for ((place, index), new) in
            slots_of(slots, bits, &columns, rows.clone()).into_iter().zip(rows.clone()).zip(&mut new)
        {
            let row = columns.map(|column| column[index]);
            *new = differ(&std::mem::replace(&mut slots[place as usize], row), &row);
        }
        for (index, new) in rows.zip(new) {
            (0..N).for_each(|column| outs[column][passed] = columns[column][index]);
            passed += usize::from(new);
        }
    }
    passed
}

fn fold<const N: usize>(
    slots: &mut [[Word; N]],
    bits: u32,
    columns: [&[Word]; N],
    outs: [&mut [Word]; N],
    combine: impl Fn(Word, Word) -> Word,
) -> usize {
    let mut passed = 0;
    for start in (0..columns[0].len()).step_by(AHEAD) {
        let rows = start..columns[0].len().min(start + AHEAD);
        let mut olds = [[0; N]; AHEAD];
        let mut evicted = 0u64;
        let places = slots_of(slots, bits, &columns[..N - 1], rows.clone());
        for (at, (place, index)) in places.into_iter().zip(rows).enumerate() {
            let mut row = columns.map(|column| column[index]);
            let slot = &mut slots[place as usize];
            let old = *slot;
            let empty = old[0] == EMPTY;
            let other = differ(&old[..N - 1], &row[..N - 1]);
            let folded = select_unpredictable(empty | other, row[N - 1], combine(old[N - 1], row[N - 1]));
            // With no key the folded word is the first, and must not come to read as an empty slot.
            let evict = (other & !empty) | (N == 1 && folded == EMPTY);
            row[N - 1] = if N == 1 && evict { row[0] } else { folded };
            *slot = row;
            olds[at] = old;
            evicted |= u64::from(evict) << at;
        }
        while evicted != 0 {
            (0..N).for_each(|column| outs[column][passed] = olds[evicted.trailing_zeros() as usize][column]);
            passed += 1;
            evicted &= evicted - 1;
        }
    }
    passed
}

#[inline]
fn differ(one: &[Word], other: &[Word]) -> bool {
    one.iter().zip(other).fold(0, |bits, (one, other)| bits | one ^ other) != 0
}
