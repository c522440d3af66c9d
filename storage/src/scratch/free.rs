//! The free ranges of the scratch file.
//!
//! A bounded number are in memory, where neighbours merge. Past that the shortest are *shelved*: written to the file
//! itself, as a page that also says where the page before it is. They come back when they fit a page much better than any
//! range in memory does.
//!
//! A range on a shelf cannot merge with its neighbours, so slivers would add up for as long as pages come and go. While
//! there are shelves, a page therefore also takes the rest of its range if that is shorter than the page.

use std::collections::BTreeMap;
use std::ops::Range;

use draupnir_cursors::Result;

use super::ScratchPlace;
use crate::extents::Extents;

/// What a range in memory takes: an entry in each of two B-trees, whose nodes are about half full.
const RANGE_BYTES: usize = 64;

/// The ranges in memory take at most this fraction of the limit, which is a quarter of what is set aside for `malloc`.
const SHARE: usize = 128;

/// A quarter of the ranges are shelved at a time, within these bounds. The upper one fills a page of 4 KiB.
const SHELVED_AT_ONCE: Range<usize> = 8..255;

/// The place of the page before, and the length of its longest range, which is zero if there is none.
const HEADER_WORDS: usize = ScratchPlace::WORDS + 1;

/// How the free ranges reach their own file.
pub(super) trait Shelves {
    fn write(&self, bytes: &[u8], room: Range<usize>) -> Result<ScratchPlace>;

    fn read(&self, place: &ScratchPlace, bytes: &mut [u8]) -> Result<()>;
}

pub(super) struct FreeSpace {
    free: Extents,
    most_ranges: usize,
    /// A stack of pages for each magnitude of their longest range. Each is the place of its top, and that length.
    shelved: BTreeMap<u32, (ScratchPlace, usize)>,
    pub end: usize,
    /// The bytes that pages have.
    pub taken: usize,
}

impl FreeSpace {
    pub fn new(limit: usize) -> Self {
        let most_ranges = (limit / SHARE / RANGE_BYTES).max(4 * SHELVED_AT_ONCE.start);
        Self { free: Extents::default(), most_ranges, shelved: BTreeMap::new(), end: 0, taken: 0 }
    }

    /// Finds room for pages of these lengths, back to back where it can, or for none of them.
    pub fn take(
        &mut self,
        lengths: impl Iterator<Item = usize> + Clone,
        file: &impl Shelves,
    ) -> Result<Vec<Range<usize>>> {
        let mut next = self.free.best_fit(lengths.clone().sum()).filter(|_| self.shelved.is_empty());
        let mut rooms = Vec::new();
        for length in lengths {
            if let Err(error) = self.unshelve(length, file) {
                rooms.into_iter().for_each(|room| self.give(room, file));
                return Err(error);
            }
            let room = self.occupy(length, next);
            self.taken += room.len();
            next = Some(room.end);
            rooms.push(room);
        }
        self.shelve(file);
        Ok(rooms)
    }

    /// Takes back the range of a page.
    pub fn give(&mut self, range: Range<usize>, file: &impl Shelves) {
        self.taken -= range.len();
        if self.taken == 0 && !self.shelved.is_empty() {
            self.shelved.clear();
            self.free = Extents::default();
            self.free.insert(0..self.end);
        } else {
            self.free.insert(range);
            self.shelve(file);
        }
    }

    fn occupy(&mut self, length: usize, preferred: Option<usize>) -> Range<usize> {
        let preferred = preferred.filter(|&start| self.free.length_at(start) >= length);
        if let Some(start) = preferred.or_else(|| self.free.best_fit(length)) {
            let whole = self.free.length_at(start);
            let length = if whole < 2 * length && !self.shelved.is_empty() { whole } else { length };
            self.free.take(start, length);
            return start..start + length;
        }
        self.end += length;
        self.end - length..self.end
    }

    fn page_words(&self) -> usize {
        HEADER_WORDS + 2 * (self.most_ranges / 4).min(SHELVED_AT_ONCE.end - 1)
    }

    /// Shelves the ranges that are too many. Those of a page that cannot be written are never used again.
    fn shelve(&mut self, file: &impl Shelves) {
        while self.free.len() > self.most_ranges {
            let words = self.page_words();
            let ranges: Vec<_> = self.free.by_length().take((words - HEADER_WORDS) / 2).collect();
            ranges.iter().for_each(|range| self.free.take(range.start, range.len()));
            let longest = ranges[ranges.len() - 1].len();
            let below = self.shelved.get(&longest.ilog2());
            let mut page = below.map_or([0; ScratchPlace::WORDS], |(place, _)| place.to_words()).to_vec();
            page.push(below.map_or(0, |&(_, longest)| longest as u64));
            page.extend(ranges.iter().flat_map(|range| [range.start as u64, range.end as u64]));
            let room = self.occupy(size_of_val(&page[..]), None);
            if let Ok(place) = file.write(bytemuck::cast_slice(&page), room) {
                self.shelved.insert(longest.ilog2(), (place, longest));
            }
        }
    }

    /// Brings back a page that has a range of `length`, if the top of a stack has one and memory has only far longer ones.
    fn unshelve(&mut self, length: usize, file: &impl Shelves) -> Result<()> {
        let fitting = self.shelved.iter().find(|(_, (_, longest))| *longest >= length);
        let Some((&magnitude, &(place, longest))) = fitting else { return Ok(()) };
        if self.free.best_fit(length).is_some_and(|start| self.free.length_at(start) < 2 * longest) {
            return Ok(());
        }
        self.shelved.remove(&magnitude);
        let mut page = vec![0u64; self.page_words()];
        file.read(&place, bytemuck::cast_slice_mut(&mut page))?;
        if let longest @ 1.. = page[ScratchPlace::WORDS] as usize {
            self.shelved.insert(magnitude, (ScratchPlace::from_words(&page), longest));
        }
        page[HEADER_WORDS..].chunks(2).for_each(|range| self.free.insert(range[0] as usize..range[1] as usize));
        self.free.insert(place.room(size_of_val(&page[..])));
        Ok(())
    }

    #[cfg(test)]
    pub fn ranges_in_memory(&self) -> usize {
        self.free.len()
    }
}
