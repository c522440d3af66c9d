//! The strings that wait to be interned into a spilled shard, numbered in order of arrival.
//!
//! A shard holds one open chunk of records; the full ones are in a spool. Numbers are never used twice, so an id that
//! was left over from before a settlement cannot be mistaken for a later one.

use std::ops::Range;

use draupnir_cursors::Result;

use super::context::ShardContext;
use super::record;
use crate::memory::{Buffer, Spool};

pub(super) struct PendingStrings {
    pub chunks: Spool,
    pub numbers: Range<u64>,
    /// The size of all records.
    pub bytes: usize,
    open: Buffer,
    filled: usize,
}

impl PendingStrings {
    pub fn new(context: &ShardContext, first_number: u64) -> PendingStrings {
        let chunks = Spool::new(&context.pending_page_group);
        PendingStrings { chunks, numbers: first_number..first_number, bytes: 0, open: Buffer::empty(), filled: 0 }
    }

    pub fn footprint(&self) -> usize {
        self.open.footprint()
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.filled > 0
    }

    /// The addresses of the ends of the unused part of the open chunk.
    #[inline]
    pub fn gap_addresses(&self) -> [usize; 2] {
        [self.filled, self.open.len()].map(|at| self.open.as_ptr().addr() + at)
    }

    /// Appends a string, and gives its number.
    #[inline]
    pub fn push(&mut self, context: &ShardContext, tag: u32, string: &[u8]) -> Result<u64> {
        let size = record::size(string);
        if self.open.len() - self.filled < size {
            self.flush()?;
            self.open = context.stock.take(context.chunk_bytes.max(size))?;
        }
        record::write(&mut self.open[self.filled..], tag, string);
        self.filled += size;
        self.bytes += size;
        self.numbers.end += 1;
        let number = self.numbers.end - 1;
        // A chunk that was made for one long string must not stay open.
        if size > context.chunk_bytes {
            self.flush()?;
        }
        Ok(number)
    }

    /// Moves the open chunk to the spool.
    pub fn flush(&mut self) -> Result<()> {
        if self.filled > 0 {
            self.open.truncate(self.filled);
            self.chunks.push(&mut self.open)?;
            self.filled = 0;
        }
        Ok(())
    }
}

/// The tags and strings in a chunk of the spool.
pub(super) fn records(mut chunk: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    std::iter::from_fn(move || {
        let (tag, string) = (!chunk.is_empty()).then(|| record::read(chunk))?;
        chunk = &chunk[record::size(string)..];
        Some((tag, string))
    })
}
