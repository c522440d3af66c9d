//! Chunks of bytes that are appended once and then read. They are a [`PageList`], and hold what one does.

use draupnir_cursors::Result;

use super::{Buffer, Page, PageGroup, PageList, Pin};

/// A list of chunks that may be any number of times longer than the budget.
pub struct Spool {
    page_group: PageGroup,
    chunks: PageList<Page>,
}

impl Spool {
    /// Makes an empty spool, whose chunks are pages of a group.
    pub fn new(page_group: &PageGroup) -> Spool {
        Spool { page_group: page_group.clone(), chunks: PageList::default() }
    }

    /// The number of chunks.
    #[expect(clippy::len_without_is_empty, reason = "nothing asks that")]
    pub fn len(&self) -> usize {
        self.chunks.len()
    }

    /// Appends a chunk, and leaves an empty buffer in its place unless that fails.
    pub fn push(&mut self, chunk: &mut Buffer) -> Result<()> {
        self.chunks.push_with(|| self.page_group.put_from(chunk))
    }

    /// Hints that a chunk, which need not exist, will soon be read.
    pub fn read_ahead(&self, number: usize) {
        self.chunks.reader().read_ahead(number);
    }

    /// A chunk that exists.
    pub fn read(&self, number: usize) -> Result<Pin> {
        self.chunks.reader().pin(number)
    }
}
