//! A list of chunks that may be thousands of times longer than the budget.
//!
//! A page costs its bookkeeping even on disk, which over gigabytes in small chunks would fill a small budget. So only
//! the first chunks are pages. The rest are written at once and never cached, and cost a fifth as much.

use std::sync::Arc;

use draupnir_cursors::Result;

use super::page::BOOKKEEPING;
use super::{Buffer, Page, PageGroup, Pin, Reservation};
use crate::scratch::ScratchPlace;

/// The list of written chunks grows by this many at a time, since doubling would waste what it is meant to save.
const GROWTH: usize = 64;

/// Chunks of bytes that are appended once and then read.
pub struct Spool {
    page_group: PageGroup,
    most_pages: usize,
    pages: Vec<Page>,
    /// The chunks after the pages, each with its length.
    written: Vec<(ScratchPlace, usize)>,
    reservation: Reservation,
}

impl Spool {
    /// Makes a spool that spends at most `bookkeeping` bytes on the records of pages.
    pub fn new(page_group: &PageGroup, bookkeeping: usize) -> Spool {
        Spool {
            page_group: page_group.clone(),
            most_pages: (bookkeeping / BOOKKEEPING).max(1),
            pages: Vec::new(),
            written: Vec::new(),
            reservation: Reservation::empty(page_group.budget()),
        }
    }

    /// The number of chunks.
    #[expect(clippy::len_without_is_empty, reason = "nothing asks that")]
    pub fn len(&self) -> usize {
        self.pages.len() + self.written.len()
    }

    /// Appends a chunk, and leaves an empty buffer in its place unless that fails.
    pub fn push(&mut self, chunk: &mut Buffer) -> Result<()> {
        if self.pages.len() < self.most_pages {
            self.pages.push(self.page_group.put_from(chunk)?);
            return Ok(());
        }
        if self.written.len() == self.written.capacity() {
            let more = self.written.len().clamp(4, GROWTH);
            self.reservation.grow(more * size_of::<(ScratchPlace, usize)>())?;
            self.written.reserve_exact(more);
        }
        let stored = self.page_group.budget().pool.scratch.write(&[chunk])?;
        self.written.extend(stored.into_iter().map(|stored| (stored, chunk.len())));
        *chunk = Buffer::empty();
        Ok(())
    }

    /// Hints that a chunk, which need not exist, will soon be read.
    pub fn read_ahead(&self, number: usize) {
        if let Some(page) = self.pages.get(number) {
            page.read_ahead();
        } else if let Some((stored, len)) = self.written.get(number - self.pages.len()) {
            self.page_group.budget().pool.scratch.read_ahead(stored, *len);
        }
    }

    /// A chunk that exists.
    pub fn read(&self, number: usize) -> Result<Pin> {
        if let Some(page) = self.pages.get(number) {
            return page.pin();
        }
        let (stored, len) = &self.written[number - self.pages.len()];
        let budget = self.page_group.budget();
        let mut buffer = budget.allocate(*len)?;
        budget.pool.scratch.read(stored, &mut buffer)?;
        Ok(Pin::new(Arc::new(buffer)))
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        let scratch = &self.page_group.budget().pool.scratch;
        self.written.iter().for_each(|(stored, len)| scratch.free(stored, *len));
    }
}
