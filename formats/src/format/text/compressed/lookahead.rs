//! A buffered reader that can show whole frames before they are read.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use crate::format::text::{ByteStream, fill};

pub(super) struct Lookahead {
    reader: ByteStream,
    buffer: Vec<u8>,
    unread: Range<usize>,
    /// A terminal would be asked for more after its end.
    has_ended: bool,
}

impl Lookahead {
    pub fn new(reader: ByteStream, capacity: usize) -> Self {
        Self { reader, buffer: vec![0; capacity], unread: 0..0, has_ended: false }
    }

    /// The next bytes: all that are left, or at least three quarters of the capacity. To top the buffer up each time would move
    /// all of it for each tiny frame.
    pub fn peek(&mut self) -> io::Result<&[u8]> {
        if self.unread.len() < self.buffer.len() / 4 * 3 {
            self.top_up()?;
        }
        Ok(&self.buffer[self.unread.clone()])
    }

    fn top_up(&mut self) -> io::Result<()> {
        if !self.has_ended {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
            self.unread.end += fill(&mut self.reader, &mut self.buffer[self.unread.end..])?;
            self.has_ended = self.unread.end < self.buffer.len();
        }
        Ok(())
    }
}

impl BufRead for Lookahead {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.unread.is_empty() {
            self.top_up()?;
        }
        Ok(&self.buffer[self.unread.clone()])
    }

    fn consume(&mut self, count: usize) {
        self.unread.start += count;
    }
}

impl Read for Lookahead {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(out)?;
        self.consume(count);
        Ok(count)
    }
}
