//! The strings of one shard, in order of arrival, in chunks.
//!
//! A chunk has records from its front, and their 16-bit offsets from its back. A string that is longer than a chunk
//! gets one to itself. The older chunks may be *sealed* as evictable pages; the newer are *held* as buffers.
//!
//! A string is found by its index, through the first index of each chunk, or by its *location*: the number of its chunk
//! above its offset. Neither ever changes. The sealed chunks are a list that may spill, with those first indexes.

use std::ops::Range;
use std::sync::Arc;

use draupnir_cursors::{Error, Result};

use super::context::{LARGEST_CHUNK, ShardContext};
use super::record::{self, ALIGNMENT};
use super::{GROUP, prefetch};
use crate::memory::{Buffer, Page, PageList, Pin, Reservation};
use crate::page_file::{Appender, PageFile, WordReader, WordWriter};

const OFFSET_BYTES: usize = 2;

const LOCATIONS_PER_CHUNK: usize = LARGEST_CHUNK / ALIGNMENT;

/// Locations have 32 bits, and the highest is kept for empty slots.
const MOST_CHUNKS: usize = u32::MAX as usize / LOCATIONS_PER_CHUNK;

/// Chunks double from this size, so that a small dictionary is small.
const FIRST_CHUNK: usize = 256;

/// The least that comes from the budget's own heap. Smaller chunks leave slack in `malloc` when they are evicted.
const FIRST_CHUNK_AFTER_SPILL: usize = 4096;

/// A chunk's entries in the lists below, with their spare capacity.
const BOOKKEEPING: usize = 32;

pub(super) struct StringStore {
    /// Each chunk with the index of its first string.
    sealed: PageList<(u64, Page)>,
    /// Pins on the first of the sealed chunks, while the shard settles.
    pinned: Vec<Pin>,
    held: Vec<Buffer>,
    /// The index of the first string of each chunk, sealed or held, but for those whose list has spilled.
    firsts: Vec<u32>,
    /// The unused middle of the last held chunk.
    gap: Range<usize>,
    len: u32,
    /// The size of all records with their offsets.
    total_bytes: usize,
    /// The length of its latest string, which is assumed in prefetching one.
    usual_length: usize,
    /// The memory of the held and the pinned chunks.
    footprint: usize,
    bookkeeping: Reservation,
}

/// The sealed chunk that a reader has used last.
pub(super) struct PinnedChunk {
    number: usize,
    indexes: Range<u32>,
    pin: Pin,
}

impl PinnedChunk {
    /// The string with an index, if it is in this chunk.
    #[inline]
    pub fn get(&self, index: u64) -> Option<&[u8]> {
        u32::try_from(index).ok().filter(|index| self.indexes.contains(index)).map(|index| self.string(index))
    }

    #[inline]
    fn string(&self, index: u32) -> &[u8] {
        record::read(record_at(&self.pin, (index - self.indexes.start + 1) as usize * OFFSET_BYTES)).1
    }
}

impl StringStore {
    pub fn new(context: &ShardContext) -> StringStore {
        StringStore {
            sealed: PageList::default(),
            pinned: Vec::new(),
            held: Vec::new(),
            firsts: Vec::new(),
            gap: 0..0,
            len: 0,
            total_bytes: 0,
            usual_length: 0,
            footprint: 0,
            bookkeeping: Reservation::empty(&context.budget),
        }
    }

    pub fn len(&self) -> usize {
        self.len as usize
    }

    pub fn total_bytes(&self) -> usize {
        self.total_bytes
    }

    pub fn footprint(&self) -> usize {
        self.footprint
    }

    pub fn sealed_chunks(&self) -> usize {
        self.sealed.len()
    }

    pub fn list(&self) -> &PageList<(u64, Page)> {
        &self.sealed
    }

    /// Moves its chunks, which are all sealed, to the file of a database, and lists them.
    pub fn describe(&mut self, appender: &mut Appender, out: &mut WordWriter) -> Result<()> {
        out.words(&[self.len.into(), self.total_bytes as u64]);
        self.bookkeeping.grow_to(self.sealed.len() * BOOKKEEPING)?;
        appender.adopt_list(&mut self.sealed, out)?;
        self.firsts = firsts_of(&self.sealed);
        Ok(())
    }

    pub fn described(context: &ShardContext, page_file: &Arc<PageFile>, words: &mut WordReader) -> Result<StringStore> {
        let len = words.word()? as u32;
        let total_bytes = words.word()? as usize;
        let sealed = page_file.listed_pages(words)?;
        let bookkeeping = context.budget.reserve(sealed.len() * BOOKKEEPING)?;
        let firsts = firsts_of(&sealed);
        Ok(StringStore { sealed, firsts, len, total_bytes, bookkeeping, ..StringStore::new(context) })
    }

    /// Appends a string, and gives its index and location.
    #[inline]
    pub fn push(&mut self, context: &ShardContext, string: &[u8]) -> Result<(u32, u32)> {
        let size = record::size(string);
        if self.gap.len() < size + OFFSET_BYTES {
            self.open_chunk(context, size + OFFSET_BYTES)?;
        }
        let index = self.len;
        let offset = self.gap.start;
        let last = self.held.len() - 1;
        let chunk = &mut self.held[last];
        self.gap = offset + size..self.gap.end - OFFSET_BYTES;
        record::write(&mut chunk[offset..], index, string);
        chunk[self.gap.end..][..OFFSET_BYTES].copy_from_slice(&(offset as u16).to_le_bytes());
        self.len += 1;
        self.usual_length = string.len();
        self.total_bytes += size + OFFSET_BYTES;
        let location = ((self.sealed.len() + last) * LOCATIONS_PER_CHUNK + offset / ALIGNMENT) as u32;
        Ok((index, location))
    }

    /// The addresses of the ends of the gap, where the next record and its offset go.
    #[inline]
    pub fn gap_addresses(&self) -> [usize; 2] {
        let chunk = self.held.last().map_or(0, |chunk| chunk.as_ptr().addr());
        [chunk + self.gap.start, chunk + self.gap.end]
    }

    /// Starts loading the string at a location, on the guess that it has `len` bytes.
    #[inline]
    pub fn prefetch(&self, location: u32, len: usize) {
        let (number, offset) = split(location);
        if let Some(chunk) = self.at_hand(number) {
            record::prefetch(&chunk[offset..], len);
        }
    }

    /// The index of the string at a location, if it equals `string`.
    #[inline]
    pub fn index_if_equal(&self, context: &ShardContext, location: u32, string: &[u8]) -> Result<Option<u32>> {
        let (number, offset) = split(location);
        let compare = |chunk: &[u8]| {
            let (index, stored) = record::read(&chunk[offset..]);
            (stored == string).then_some(index)
        };
        match self.at_hand(number) {
            Some(chunk) => Ok(compare(chunk)),
            None => Ok(compare(&context.look_up(&mut self.sealed.reader(), number)?)),
        }
    }

    /// The string with an index below `len`. If its chunk is sealed, `last_pin` holds that.
    #[inline]
    pub fn get<'a>(
        &'a self,
        context: &ShardContext,
        index: u32,
        last_pin: &'a mut Option<PinnedChunk>,
    ) -> Result<&'a [u8]> {
        if self.firsts.first().is_some_and(|&first| first <= index)
            && let (number, from_back) = self.find(index)
            && let Some(chunk) = self.at_hand(self.sealed.spilled_len() + number)
        {
            return Ok(record::read(record_at(chunk, from_back)).1);
        }
        let chunk = match last_pin.take() {
            Some(chunk) if chunk.indexes.contains(&index) => chunk,
            before => self.pin_chunk(context, index, before.map(|chunk| chunk.number))?,
        };
        Ok(last_pin.insert(chunk).string(index))
    }

    /// Pins the sealed chunk of a string, and reads ahead if that follows the chunk `before`.
    fn pin_chunk(&self, context: &ShardContext, index: u32, before: Option<usize>) -> Result<PinnedChunk> {
        let mut chunks = self.sealed.reader();
        let number = chunks.partition_point(|first| first[0] <= index.into())? - 1;
        let start = chunks.describe(number, |first| first[0] as u32)?;
        let pin = context.look_up(&mut chunks, number)?;
        if before.is_some_and(|before| before + 1 == number) {
            chunks.read_ahead(number + 1);
        }
        let end = match (number + 1).checked_sub(self.sealed.spilled_len()) {
            Some(next) => self.firsts.get(next).copied().unwrap_or(self.len),
            None => chunks.describe(number + 1, |first| first[0] as u32)?,
        };
        Ok(PinnedChunk { number, indexes: start..end, pin })
    }

    /// The strings of at most [`GROUP`] indexes of some stores, with their cache misses overlapped. No chunk may be sealed.
    #[inline]
    pub fn get_group<'a>(indexes: &[(&'a StringStore, u32)]) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let mut places: [(&[u8], usize); GROUP] = [(&[], 0); GROUP];
        let count = indexes.len();
        for (place, &(store, index)) in places.iter_mut().zip(indexes) {
            let (number, from_back) = store.find(index);
            let chunk = &store.held[number];
            prefetch(chunk, chunk.len() - from_back);
            *place = (chunk, from_back);
        }
        for ((bytes, from_back), (store, _)) in places.iter_mut().zip(indexes) {
            *bytes = record_at(bytes, *from_back);
            record::prefetch(bytes, store.usual_length);
        }
        (0..count).map(move |place| record::read(places[place].0).1)
    }

    /// Keeps all the sealed chunks in memory until the next [`seal`](Self::seal).
    pub fn pin_all(&mut self) -> Result<()> {
        let mut chunks = self.sealed.reader();
        (self.pinned.len()..chunks.len()).for_each(|number| chunks.read_ahead(number));
        for number in self.pinned.len()..chunks.len() {
            let pin = chunks.pin(number)?;
            self.footprint += pin.len();
            self.pinned.push(pin);
        }
        Ok(())
    }

    /// Makes every chunk evictable. After a failure some are still held, and nothing is lost.
    pub fn seal(&mut self, context: &ShardContext) -> Result<()> {
        self.close_chunk();
        self.pinned = Vec::new();
        let sealed_before = self.sealed.len();
        let spilled_before = self.sealed.spilled_len();
        let firsts = &self.firsts[sealed_before - spilled_before..];
        let result = self.held.iter_mut().zip(firsts).try_for_each(|(chunk, &first)| {
            self.sealed.push_with(|| Ok((first.into(), context.page_group.put_paid(chunk, &mut self.bookkeeping)?)))
        });
        let spilled = self.sealed.spilled_len() - spilled_before;
        if spilled > 0 {
            self.firsts = self.firsts.split_off(spilled);
            self.bookkeeping.shrink(spilled * BOOKKEEPING);
        }
        self.held = self.held.split_off(self.sealed.len() - sealed_before);
        self.held.shrink_to_fit();
        self.footprint = self.held.iter().map(Buffer::footprint).sum();
        result
    }

    #[inline]
    fn at_hand(&self, number: usize) -> Option<&[u8]> {
        match number.checked_sub(self.sealed.len()) {
            Some(held) => Some(&self.held[held]),
            None => self.pinned.get(number).map(|pin| &pin[..]),
        }
    }

    /// The chunk of a string among those in `firsts`, and how far from the back of that its offset is.
    #[inline]
    fn find(&self, index: u32) -> (usize, usize) {
        let number = self.firsts.partition_point(|&first| first <= index) - 1;
        (number, (index - self.firsts[number] + 1) as usize * OFFSET_BYTES)
    }

    #[cold]
    fn open_chunk(&mut self, context: &ShardContext, least: usize) -> Result<()> {
        if self.sealed.len() + self.held.len() == MOST_CHUNKS {
            let bytes = self.total_bytes;
            return Err(Error::Limit(format!("the dictionary of symbols is full, with {bytes} bytes in one shard")));
        }
        self.close_chunk();
        let first = if self.sealed.is_empty() { FIRST_CHUNK } else { FIRST_CHUNK_AFTER_SPILL };
        let usual = self.footprint.max(first).next_power_of_two().min(context.chunk_bytes);
        let mut chunk = context.stock.take(usual.max(least))?;
        // Otherwise each commit would leave a tiny chunk in each shard that it adds to.
        let is_continued = |page: &&Page| page.file_place().is_some() && page.len() + least <= chunk.len();
        let continued = self
            .sealed
            .in_memory()
            .last()
            .map(|(_, page)| page)
            .filter(|_| self.held.is_empty() && self.pinned.is_empty())
            .filter(is_continued);
        let continued = continued.map(Page::pin).transpose()?;
        // The chunk's page is paid for now, so that it can be sealed when the budget is full.
        self.bookkeeping.grow(BOOKKEEPING + Page::BOOKKEEPING)?;
        self.gap = 0..chunk.len();
        self.footprint += chunk.footprint();
        match continued.zip(self.firsts.last()) {
            Some((old, first)) => {
                let (records, offsets) = old.split_at(old.len() - (self.len - first) as usize * OFFSET_BYTES);
                self.gap = records.len()..chunk.len() - offsets.len();
                chunk[..self.gap.start].copy_from_slice(records);
                chunk[self.gap.end..].copy_from_slice(offsets);
                self.sealed.pop();
            }
            None => self.firsts.push(self.len),
        }
        self.held.push(chunk);
        Ok(())
    }

    /// Squeezes the gap out of the last held chunk.
    fn close_chunk(&mut self) {
        let gap = std::mem::replace(&mut self.gap, 0..0);
        if let Some(chunk) = self.held.last_mut()
            && !gap.is_empty()
        {
            self.footprint -= chunk.footprint();
            chunk.copy_within(gap.end.., gap.start);
            chunk.truncate(chunk.len() - gap.len());
            self.footprint += chunk.footprint();
        }
    }
}

fn firsts_of(chunks: &PageList<(u64, Page)>) -> Vec<u32> {
    chunks.in_memory().iter().map(|&(first, _)| first as u32).collect()
}

#[inline]
fn split(location: u32) -> (usize, usize) {
    (location as usize / LOCATIONS_PER_CHUNK, location as usize % LOCATIONS_PER_CHUNK * ALIGNMENT)
}

#[inline]
fn record_at(chunk: &[u8], from_back: usize) -> &[u8] {
    let offset = &chunk[chunk.len() - from_back..];
    &chunk[usize::from(u16::from_le_bytes([offset[0], offset[1]]))..]
}
