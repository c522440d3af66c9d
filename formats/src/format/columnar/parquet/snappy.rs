//! Decompresses one block of Snappy as a stream, which the `snap` crate does only for the framed format.
//!
//! The format lets a copy reach back to the start, but compressors work in windows of 64 KiB, and only that much is kept.

use std::io::{self, BufRead, ErrorKind, Read};

const WINDOW_BYTES: usize = 64 << 10;

pub(super) struct Snappy<R> {
    stored: R,
    /// The window, and then what has not been taken.
    bytes: Vec<u8>,
    taken: usize,
    /// What is left of a literal.
    literal: usize,
}

impl<R: BufRead> Snappy<R> {
    /// The memory that one holds.
    pub const BYTES: usize = 3 * WINDOW_BYTES;

    pub fn new(mut stored: R) -> io::Result<Self> {
        // The block starts with its length.
        super::pages::read_varint(&mut stored)?;
        Ok(Self { stored, bytes: Vec::with_capacity(Self::BYTES), taken: 0, literal: 0 })
    }

    /// Appends a copy, or a part of a literal.
    fn step(&mut self) -> io::Result<()> {
        if self.literal > 0 {
            let buffered = self.stored.fill_buf()?;
            let length = self.literal.min(buffered.len()).min(WINDOW_BYTES);
            self.bytes.extend_from_slice(&buffered[..length]);
            self.stored.consume(length);
            self.literal -= length;
            return Ok(());
        }
        let tag = number(&mut self.stored, 1)?;
        let (mut length, offset) = match tag & 3 {
            0 => {
                self.literal = 1 + if tag >> 2 < 60 { tag >> 2 } else { number(&mut self.stored, (tag >> 2) - 59)? };
                return Ok(());
            }
            1 => (4 + (tag >> 2 & 7), (tag >> 5) << 8 | number(&mut self.stored, 1)?),
            kind => (1 + (tag >> 2), number(&mut self.stored, 2 * (kind - 1))?),
        };
        let start = self.bytes.len().checked_sub(offset).filter(|_| offset > 0);
        let start = start.ok_or(io::Error::new(ErrorKind::InvalidData, "a copy of Snappy reaches back too far"))?;
        while length > 0 {
            let part = length.min(self.bytes.len() - start);
            self.bytes.extend_from_within(start..start + part);
            length -= part;
        }
        Ok(())
    }
}

/// The next bytes, at most four, with the least significant first.
fn number(stored: &mut impl Read, length: usize) -> io::Result<usize> {
    let mut bytes = [0; 4];
    stored.read_exact(&mut bytes[..length]).map(|()| u32::from_le_bytes(bytes) as usize)
}

impl<R: BufRead> Read for Snappy<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.taken == self.bytes.len() {
            self.bytes.drain(..self.taken.saturating_sub(WINDOW_BYTES));
            self.taken = self.bytes.len();
            while self.bytes.len() < 2 * WINDOW_BYTES && !self.stored.fill_buf()?.is_empty() {
                self.step()?;
            }
        }
        (&self.bytes[self.taken..]).read(buffer).inspect(|count| self.taken += count)
    }
}
