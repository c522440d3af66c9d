//! The [fetched](super::prefetch) strings of the rows that one thread is working on.
//!
//! It is a cache, which the dictionary looks in before it reads the disk. So terms, functions and functors need not know of
//! it. It holds a third of the worker's allowance, and a chunk of each run of its sort.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use draupnir_cursors::{Result, Word};

use super::Symbols;
use super::text_table::TextTable;
use crate::Workspace;
use crate::text_sort::TextReader;

/// Strings are asked for, and come to the window, for so many rows together.
pub(super) const ROWS_PER_STRETCH: u64 = 256;

/// The bits of a prefix for the number of a stretch, and for a serial number below that. The part is above both.
const STRETCH_BITS: u32 = 38;
const SERIAL_BITS: u32 = 12;

thread_local! {
    static OPEN: RefCell<Option<Box<Window>>> = const { RefCell::new(None) };
}

pub(super) struct Window {
    /// The address of the dictionary. A functor may run another program on this thread.
    owner: usize,
    reader: TextReader,
    shared: Arc<TextTable>,
    /// The stretches that came last, and those that came before them, with one of which they may share some rows.
    tables: [TextTable; 2],
    next_stretch: u64,
    /// The row after those that its thread came to last.
    next_row: u64,
}

/// What a fetched string is sorted by.
pub(super) fn prefix(part: u64, stretch: u64, serial: u16) -> u64 {
    ((part << STRETCH_BITS | stretch) << SERIAL_BITS) | (u64::from(serial) % (1 << SERIAL_BITS))
}

/// Makes `record` what is sorted for a string.
pub(super) fn write_record(record: &mut Vec<u8>, prefix: u64, id: Word, text: &[u8]) {
    record.clear();
    record.extend_from_slice(&prefix.to_be_bytes());
    record.extend_from_slice(&id.to_le_bytes());
    record.extend_from_slice(text);
}

/// The stretch, the id and the string of a record.
fn read_record(record: &[u8]) -> (u64, Word, &[u8]) {
    let words = record.as_chunks().0;
    let stretch = (u64::from_be_bytes(words[0]) >> SERIAL_BITS) % (1 << STRETCH_BITS);
    (stretch, Word::from_le_bytes(words[1]), &record[2 * size_of::<Word>()..])
}

impl Window {
    pub fn new(workspace: &Workspace, symbols: &Symbols, reader: TextReader, shared: Arc<TextTable>) -> Self {
        let tables = [(); 2].map(|()| TextTable::new(workspace.budget(), workspace.window_bytes()));
        Self { owner: std::ptr::from_ref(symbols).addr(), reader, shared, tables, next_stretch: 0, next_row: 0 }
    }

    /// Makes it the window of this thread for some work.
    pub fn open_during<T>(self, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<Box<Window>>);
        impl Drop for Restore {
            fn drop(&mut self) {
                OPEN.set(self.0.take());
            }
        }
        let _outer = Restore(OPEN.replace(Some(Box::new(self))));
        work()
    }

    fn slide_to(&mut self, rows: Range<u64>) -> Result<()> {
        self.next_row = rows.end;
        let stretches = rows.start / ROWS_PER_STRETCH..rows.end.div_ceil(ROWS_PER_STRETCH);
        if stretches.end <= self.next_stretch {
            return Ok(());
        }
        self.tables.swap(0, 1);
        self.tables[0].clear();
        while let Some((stretch, id, text)) = self.reader.front().map(read_record)
            && stretch < stretches.end
        {
            if stretch >= stretches.start {
                self.tables[0].insert(id, text)?;
            }
            self.reader.advance()?;
        }
        self.next_stretch = stretches.end;
        Ok(())
    }

    /// Starts loading those of some strings that many rows share, since they are the only ones that are not in cache.
    #[inline]
    pub fn prefetch(&self, ids: &[Word]) {
        self.shared.prefetch(ids);
    }

    #[inline]
    pub fn get(&self, id: Word) -> Option<&[u8]> {
        self.tables[0].get(id).or_else(|| self.shared.get(id)).or_else(|| self.tables[1].get(id))
    }
}

impl Symbols {
    /// Says that this thread has come to some rows of its part, if it is [going through one](super::FetchedTexts::during).
    /// They are about a batch at most.
    #[inline]
    pub fn will_read(&self, rows: Range<u64>) -> Result<()> {
        self.with_window(|window| window.map_or(Ok(()), |window| window.slide_to(rows)))
    }

    /// Says that this thread has come to so many rows that follow those which it [came to](Self::will_read) last.
    #[inline]
    pub fn will_read_next(&self, rows: usize) -> Result<()> {
        self.with_window(|window| window.map_or(Ok(()), |it| it.slide_to(it.next_row..it.next_row + rows as u64)))
    }

    /// Lends the window that this thread has on the dictionary, if it has one.
    #[inline]
    pub(super) fn with_window<T>(&self, work: impl FnOnce(Option<&mut Window>) -> T) -> T {
        if !self.spilled() {
            return work(None);
        }
        let owner = std::ptr::from_ref(self).addr();
        OPEN.with_borrow_mut(|open| work(open.as_deref_mut().filter(|window| window.owner == owner)))
    }
}
