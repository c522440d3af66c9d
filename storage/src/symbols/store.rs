//! The strings of one shard, in order of arrival, in chunks.
//!
//! A chunk has records from its front, and their 16-bit offsets from its back. A string that is longer than a chunk
//! gets one to itself. The older chunks may be *sealed* as evictable pages; the newer are *held* as buffers.
//!
//! A string is found by its index, through the first index of each chunk, or by its *location*: the number of its chunk
//! above its offset. Neither ever changes.

use std::sync::Arc;

use draupnir_cursors::{Error, Result};

use super::context::{LARGEST_CHUNK, ShardContext};
use super::record::{self, ALIGNMENT};
use super::{GROUP, prefetch};
use crate::memory::{Buffer, Page, Pin, Reservation};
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
    sealed: Vec<Page>,
    /// Pins on the first of the sealed chunks, while the shard settles.
    pinned: Vec<Pin>,
    held: Vec<Buffer>,
    /// The index of the first string of each chunk, sealed or held.
    firsts: Vec<u32>,
    /// The unused middle of the last held chunk.
    gap: std::ops::Range<usize>,
    len: u32,
    /// The size of all records with their offsets.
    total_bytes: usize,
    /// The length of its latest string, which is assumed in prefetching one.
    usual_length: usize,
    /// The memory of the held and the pinned chunks.
    footprint: usize,
    bookkeeping: Reservation,
}

impl StringStore {
    pub fn new(context: &ShardContext) -> StringStore {
        StringStore {
            sealed: Vec::new(),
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

    pub fn pages(&self) -> impl Iterator<Item = &Page> {
        self.sealed.iter()
    }

    /// Moves its chunks, which are all sealed, to the file of a database, and lists them.
    pub fn describe(&mut self, appender: &mut Appender, out: &mut WordWriter) -> Result<()> {
        out.words(&[self.len.into(), self.total_bytes as u64, self.sealed.len() as u64]);
        self.sealed.iter_mut().zip(&self.firsts).try_for_each(|(page, &first)| {
            out.word(first.into());
            appender.adopt(page).map(|place| out.place(place))
        })
    }

    pub fn described(context: &ShardContext, page_file: &Arc<PageFile>, words: &mut WordReader) -> Result<StringStore> {
        let len = words.word()? as u32;
        let total_bytes = words.word()? as usize;
        let chunks = words.list(|words| Ok((words.word()? as u32, page_file.page(words.place()?)?)))?;
        let bookkeeping = context.budget.reserve(chunks.len() * BOOKKEEPING)?;
        let (firsts, sealed) = chunks.into_iter().unzip();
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
        Ok((index, ((self.firsts.len() - 1) * LOCATIONS_PER_CHUNK + offset / ALIGNMENT) as u32))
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
            None => Ok(compare(&context.look_up(&self.sealed[number])?)),
        }
    }

    /// The string with an index below `len`. If its chunk is sealed, `last_pin` holds that, with its number.
    #[inline]
    pub fn get<'a>(
        &'a self,
        context: &ShardContext,
        index: u32,
        last_pin: &'a mut Option<(usize, Pin)>,
    ) -> Result<&'a [u8]> {
        let (number, from_back) = self.find(index);
        let chunk = match self.at_hand(number) {
            Some(chunk) => chunk,
            None => {
                let before = last_pin.take();
                let page = &self.sealed[number];
                if before.as_ref().is_some_and(|(pinned, _)| pinned + 1 == number) {
                    self.sealed.get(number + 1).into_iter().for_each(Page::read_ahead);
                }
                let reused = before.filter(|(pinned, _)| *pinned == number);
                let pin = reused.map_or_else(|| context.look_up(page), |(_, pin)| Ok(pin))?;
                &last_pin.insert((number, pin)).1
            }
        };
        Ok(record::read(record_at(chunk, from_back)).1)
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
        for page in &self.sealed[self.pinned.len()..] {
            self.pinned.push(page.pin()?);
            self.footprint += page.len();
        }
        Ok(())
    }

    /// Makes every chunk evictable. After a failure some are still held, and nothing is lost.
    pub fn seal(&mut self, context: &ShardContext) -> Result<()> {
        self.close_chunk();
        self.pinned = Vec::new();
        let sealed_before = self.sealed.len();
        let result = self.held.iter_mut().try_for_each(|chunk| {
            self.sealed.push(context.page_group.put_paid(chunk, &mut self.bookkeeping)?);
            Ok(())
        });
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

    /// The chunk of a string, and how far from the back of that its offset is.
    #[inline]
    fn find(&self, index: u32) -> (usize, usize) {
        let number = self.firsts.partition_point(|&first| first <= index) - 1;
        (number, (index - self.firsts[number] + 1) as usize * OFFSET_BYTES)
    }

    #[cold]
    fn open_chunk(&mut self, context: &ShardContext, least: usize) -> Result<()> {
        if self.firsts.len() == MOST_CHUNKS {
            let bytes = self.total_bytes;
            return Err(Error::Limit(format!("the dictionary of symbols is full, with {bytes} bytes in one shard")));
        }
        self.close_chunk();
        let first = if self.sealed.is_empty() { FIRST_CHUNK } else { FIRST_CHUNK_AFTER_SPILL };
        let usual = self.footprint.max(first).next_power_of_two().min(context.chunk_bytes);
        let mut chunk = context.budget.allocate(usual.max(least))?;
        // Otherwise each commit would leave a tiny chunk in each shard that it adds to.
        let is_continued = |page: &&Page| page.file_place().is_some() && page.len() + least <= chunk.len();
        let continued =
            self.sealed.last().filter(|_| self.held.is_empty() && self.pinned.is_empty()).filter(is_continued);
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

#[inline]
fn split(location: u32) -> (usize, usize) {
    (location as usize / LOCATIONS_PER_CHUNK, location as usize % LOCATIONS_PER_CHUNK * ALIGNMENT)
}

#[inline]
fn record_at(chunk: &[u8], from_back: usize) -> &[u8] {
    let offset = &chunk[chunk.len() - from_back..];
    &chunk[usize::from(u16::from_le_bytes([offset[0], offset[1]]))..]
}
