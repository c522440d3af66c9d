//! Lines that end in CR alone, as some spreadsheets save them. A CR inside quotes is data, and stays.

use std::io::{self, Read};

/// Follows a text byte by byte.
#[derive(Clone, Copy)]
pub(super) struct LineEnds {
    /// The last byte of the delimiter, unless quotes are data.
    delimiter: Option<u8>,
    is_in_quotes: bool,
    previous: u8,
}

impl LineEnds {
    pub fn new(delimiter: Option<u8>) -> Self {
        Self { delimiter, is_in_quotes: false, previous: b'\n' }
    }

    /// What the next byte becomes: a CR outside quotes is an LF, and the LF after it is nothing.
    fn convert(&mut self, byte: u8) -> Option<u8> {
        let previous = std::mem::replace(&mut self.previous, byte);
        // The delimiter may not be known yet. A doubled quote closes and opens again.
        let starts_field = |delimiter| previous == delimiter || b"\r\n\t,;| \"".contains(&previous);
        match byte {
            b'"' => self.is_in_quotes = !self.is_in_quotes && self.delimiter.is_some_and(starts_field),
            b'\r' if !self.is_in_quotes => return Some(b'\n'),
            b'\n' if !self.is_in_quotes && previous == b'\r' => return None,
            _ => {}
        }
        Some(byte)
    }

    /// Whether more lines of a text end in CR alone than in LF.
    pub fn are_mostly_cr(mut self, text: &[u8]) -> bool {
        let lead = |&byte: &u8| match (byte, self.convert(byte)) {
            (_, None) => -2,
            (b'\r', Some(b'\n')) => 1,
            (b'\n', _) if !self.is_in_quotes => -1,
            _ => 0,
        };
        memchr::memchr(b'\r', text).is_some() && text.iter().map(lead).sum::<isize>() > 0
    }
}

/// A text with an LF at the end of each line.
pub(super) struct LineFeeds<R>(pub R, pub LineEnds);

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.0.read(buffer)?;
            let mut kept = 0;
            for at in 0..count {
                if let Some(byte) = self.1.convert(buffer[at]) {
                    buffer[kept] = byte;
                    kept += 1;
                }
            }
            if kept > 0 || count == 0 {
                return Ok(kept);
            }
        }
    }
}
