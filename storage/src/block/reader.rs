//! Searching a block in place.

use std::hint::select_unpredictable;
use std::ops::Range;

use draupnir_cursors::{Packed, Set, Word, prefetch};

use super::buckets::{self, Bucket};
use super::{BlockHeader, Row, bitmap};
use crate::Pin;
use crate::words::RowBuffer;

/// A guess, since counting the bits for each probe would be too slow.
const VALUES_PER_MASK: usize = 4;

/// A view of a block. In a flat one every row is a group.
#[derive(Default)]
pub struct Block<'a> {
    /// The first of `keys`, kept apart because nearly every seek reads it.
    lead: Packed<'a>,
    /// The last column: one word a row if flat, and the arrays of all groups otherwise.
    pub tail: Packed<'a>,
    lowest: Word,
    shift: u32,
    direct: bool,
    directory: &'a [u16],
    starts: &'a [u16],
    marks: &'a [u16],
    bitmaps: &'a [u64],
    pub groups: usize,
    /// The columns that have one word a group.
    pub keys: Vec<Packed<'a>>,
    /// Empty unless the block is one of a hash table.
    pub buckets: &'a [Bucket],
}

impl<'a> Block<'a> {
    fn parse(bytes: &'a [u8], arity: usize) -> Self {
        let words: &[u64] = bytemuck::cast_slice(&bytes[..bytes.len() / 8 * 8]);
        let header = BlockHeader::from_words(words);
        let (frames, words) = words[BlockHeader::WORDS..].split_at(2 * arity);
        let (starts_len, marks_len) = header.offsets();
        let rest = &bytes[8 * (BlockHeader::WORDS + frames.len() + header.bitmap_words)..];
        let (shorts, mut rest) = rest.split_at(2 * (header.directory_len + starts_len + marks_len));
        let (directory, offsets) = bytemuck::cast_slice::<u8, u16>(shorts).split_at(header.directory_len);
        let (buckets, directory) =
            directory.split_at(if header.flags & BlockHeader::HASHED == 0 { 0 } else { directory.len() });
        let (starts, marks) = offsets.split_at(starts_len);
        let mut keys = Vec::with_capacity(arity);
        for (column, frame) in frames.chunks(2).enumerate() {
            let len = if column + 1 == arity { header.values } else { header.groups };
            keys.push(Packed::new(rest, len, frame[0], frame[1] as usize));
            rest = &rest[len * frame[1] as usize..];
        }
        let lead = keys[0];
        let tail = keys[arity - 1];
        keys.truncate(if starts.is_empty() { arity } else { arity - 1 });
        Self {
            lead,
            tail,
            lowest: frames[0],
            shift: header.shift as u32,
            direct: header.shift == 0 && (!directory.is_empty() || keys.is_empty()),
            directory,
            starts,
            marks,
            bitmaps: &words[..header.bitmap_words],
            groups: header.groups,
            keys,
            buckets: bytemuck::cast_slice(buckets),
        }
    }

    /// Views sorted rows as a flat block.
    pub fn of_rows(rows: &'a RowBuffer) -> Self {
        let keys: Vec<_> = rows.columns.iter().map(|column| Packed::of_words(column)).collect();
        Self { lead: keys[0], tail: keys[keys.len() - 1], groups: rows.len(), keys, ..Self::default() }
    }

    #[inline]
    pub fn is_flat(&self) -> bool {
        self.starts.is_empty()
    }

    /// The groups that the directory gives for a first column. Unless [`Block::is_direct`], others may be among them.
    #[inline(always)]
    pub fn slot(&self, word: Word) -> Range<usize> {
        let Some(last) = self.directory.len().checked_sub(1) else { return 0..self.groups };
        let slot = (word.wrapping_sub(self.lowest) >> self.shift).min(last as u64) as usize;
        self.directory[slot].into()..self.directory[last.min(slot + 1)].into()
    }

    /// Whether each first column has a slot of its own, or there is no key column to search.
    #[inline(always)]
    pub fn is_direct(&self) -> bool {
        self.direct
    }

    /// The groups whose first column is `word`, or all of them in a block of one set.
    #[inline]
    pub fn find_lead(&self, word: Word) -> Range<usize> {
        if self.direct { self.slot(word) } else { narrow(&self.lead, self.slot(word), word) }
    }

    /// Whether any row of a flat, sorted block starts with `word`.
    #[inline]
    pub fn has_lead(&self, word: Word) -> bool {
        Set::Array(self.lead).contains(word)
    }

    /// The groups that agree with `key` on the columns that both have.
    #[inline]
    pub fn find(&self, key: &[Word]) -> Range<usize> {
        if key.is_empty() || self.keys.is_empty() {
            return 0..self.groups;
        }
        let later = self.keys[1..].iter().zip(&key[1..]);
        later.fold(self.find_lead(key[0]), |range, (column, &word)| narrow(column, range, word))
    }

    /// The groups whose leading columns are row `probe` of `key`, which has the columns that give `hash`.
    #[inline(always)]
    pub fn find_hashed(&self, hash: u64, key: &[&[Word]], probe: usize) -> Range<usize> {
        let mut at = buckets::home(hash, self.buckets.len());
        loop {
            let bucket = &self.buckets[at];
            let mut matches = buckets::matches(bucket, hash);
            while matches != 0 {
                let groups = self.streak(buckets::first_group(bucket, matches), key, probe);
                if !groups.is_empty() {
                    return groups;
                }
                matches &= matches - 1;
            }
            if !buckets::is_full(bucket) {
                return 0..0;
            }
            at = (at + 1) % self.buckets.len();
        }
    }

    /// The groups from `start` on whose leading columns are row `probe` of `key`. Up to three take no branch.
    #[inline(always)]
    fn streak(&self, start: usize, key: &[&[Word]], probe: usize) -> Range<usize> {
        let columns = self.keys.iter().zip(key).map(|(stored, sought)| (stored, sought[probe]));
        let mut differences = [0; 4];
        for (stored, word) in columns.clone() {
            let four = stored.four(start);
            (0..4).for_each(|at| differences[at] |= four[at] ^ word);
        }
        let equal = differences.iter().map(|&bits| usize::from(bits == 0)).sum::<usize>();
        if equal < 4 {
            return start..start + select_unpredictable(differences[0] == 0, equal, 0);
        }
        start..columns.fold(self.groups, |end, (stored, word)| stored.gallop(start..end, |other| other == word))
    }

    /// The groups in `range` that agree with `key`, or where they would be if there are none.
    pub fn locate(&self, range: Range<usize>, key: &[Word]) -> Range<usize> {
        self.keys.iter().zip(key).fold(range, |range, (column, &word)| narrow(column, range, word))
    }

    /// Where the last column of `groups` lies in `tail`, unless one of them is a bitmap.
    #[inline(always)]
    pub fn array_of(&self, groups: Range<usize>) -> Option<Range<usize>> {
        if self.is_flat() {
            return Some(groups);
        }
        let arrays_only = self.marks.is_empty() || self.marks[groups.start] == self.marks[groups.end];
        arrays_only.then(|| self.starts[groups.start].into()..self.starts[groups.end].into())
    }

    /// The last column of one group.
    #[inline]
    pub fn set(&self, group: usize) -> Set<'a> {
        match self.array_of(group..group + 1) {
            Some(range) => Set::Array(self.tail.slice(range)),
            None => Set::Bitmap(bitmap::read(&self.bitmaps[self.marks[group].into()..self.marks[group + 1].into()])),
        }
    }

    /// Lends the last column of groups that share a key, in as few pieces as possible.
    #[inline]
    pub fn try_pieces<E>(
        &self,
        mut groups: Range<usize>,
        mut take: impl FnMut(Set<'a>) -> Result<(), E>,
    ) -> Result<(), E> {
        match self.array_of(groups.clone()) {
            Some(range) => take(Set::Array(self.tail.slice(range))),
            None => groups.try_for_each(|group| take(self.set(group))),
        }
    }

    /// Whether groups that share a key have `value` in their last column.
    #[inline]
    pub fn holds(&self, mut groups: Range<usize>, value: Word) -> bool {
        if let Some(range) = self.array_of(groups.clone()) {
            return Set::Array(self.tail.slice(range)).contains(value);
        }
        // The sets of one key ascend, and share no cell.
        while groups.len() > 1 {
            let middle = groups.start + groups.len() / 2;
            if self.set(middle).cell(0) <= value / 64 { groups.start = middle } else { groups.end = middle }
        }
        self.set(groups.start).contains(value)
    }

    /// Starts to load the last column of a flat block where a first column is if they are evenly spread. A lone probe
    /// then waits for that and for the directory at the same time.
    #[inline]
    pub fn prefetch_near(&self, word: Word) {
        if self.is_flat() && !self.directory.is_empty() {
            let slot = (word.wrapping_sub(self.lowest) >> self.shift) as u32;
            let row = (slot.wrapping_mul(self.groups as u32) / self.directory.len() as u32) as usize;
            // A cache line holds about this many.
            [row.saturating_sub(20), row, row + 20].into_iter().for_each(|row| self.tail.prefetch(row));
        }
    }

    /// Starts to load all that a group has in the key columns, and where its set is.
    #[inline(always)]
    pub fn prefetch_keys(&self, group: usize) {
        for array in &self.keys {
            array.prefetch(group);
        }
        prefetch(self.starts, group);
    }

    /// Starts to load the columns of a group from `column` on.
    #[inline(always)]
    pub fn prefetch(&self, group: usize, column: usize) {
        for array in self.keys.get(column..).unwrap_or_default() {
            array.prefetch(group);
        }
        if let Some(&start) = self.starts.get(group) {
            self.tail.prefetch(start.into());
            if let Some(&mark) = self.marks.get(group) {
                prefetch(self.bitmaps, mark.into());
            }
        }
    }

    /// The stored values and masks of some groups.
    #[inline]
    pub fn entries_of(&self, groups: Range<usize>) -> usize {
        if self.is_flat() { groups.len() } else { span(self.starts, &groups) + span(self.marks, &groups) }
    }

    /// A guess at the number of values in some groups.
    #[inline]
    pub fn weight_of(&self, groups: Range<usize>) -> usize {
        self.entries_of(groups.clone()) + (VALUES_PER_MASK - 1) * span(self.marks, &groups)
    }

    /// The words of a group in `keys`.
    pub fn key(&self, group: usize) -> impl Iterator<Item = Word> {
        self.keys.iter().map(move |column| column.get(group))
    }

    /// A group's row if the block is flat, and otherwise the least row that its key could have.
    pub fn start_of(&self, group: usize, arity: usize) -> Row {
        self.key(group).chain([0]).take(arity).collect()
    }
}

/// The distance between the offsets of two groups, if the block has such offsets.
#[inline]
fn span(offsets: &[u16], groups: &Range<usize>) -> usize {
    offsets.get(groups.end).map_or(0, |&end| usize::from(end - offsets[groups.start]))
}

/// The part of a sorted range that equals `word`.
#[inline]
pub fn narrow(column: &Packed, range: Range<usize>, word: Word) -> Range<usize> {
    if range.len() <= 4 {
        return narrow_few(column, range, word);
    }
    let start = column.partition_point(range.clone(), |other| other < word);
    start..column.gallop(start..range.end, |other| other <= word)
}

/// The part of a sorted range of at most four words that equals `word`, with no branch. The column is not empty.
#[inline(always)]
pub fn narrow_few(column: &Packed, range: Range<usize>, word: Word) -> Range<usize> {
    let words = column.four(range.start);
    let mut start = range.start;
    let mut end = range.start;
    for (offset, other) in words.into_iter().enumerate() {
        let inside = range.start + offset < range.end;
        start += usize::from(inside & (other < word));
        end += usize::from(inside & (other <= word));
    }
    start..end
}

/// The part of a sorted range that equals `word`, in time that follows its distance from the start.
#[inline]
pub fn narrow_from(column: &Packed, range: Range<usize>, word: Word) -> Range<usize> {
    let start = column.gallop(range.clone(), |other| other < word);
    start..column.gallop(start..range.end, |other| other <= word)
}

/// A block that is held in memory.
pub struct Pinned {
    /// Borrows from `_pin`, and is lent only for as long as `self`.
    block: Block<'static>,
    _pin: Pin,
}

impl Pinned {
    pub fn new(pin: Pin, arity: usize) -> Self {
        // SAFETY: the bytes of a pin stay at their address, unchanged, while it lives, and it lives beside the view.
        let bytes: &'static [u8] = unsafe { std::slice::from_raw_parts(pin.as_ptr(), pin.len()) };
        Self { block: Block::parse(bytes, arity), _pin: pin }
    }

    #[inline]
    pub fn block(&self) -> &Block<'_> {
        &self.block
    }
}
