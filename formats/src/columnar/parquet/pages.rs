//! What the decoding of a column chunk will hold, from the headers of its pages.
//!
//! Writers choose pages of anything from a few KiB to 100 MiB, and the decoder allocates one before it tells its size.
//! A header is a struct in Thrift's compact protocol.

use std::io::{self, BufReader, ErrorKind, Read};

use crate::columnar::section::Section;

/// The decoder keeps a view of each text of a dictionary.
const ENTRY_BYTES: u64 = 16;

/// The needs of one column chunk.
#[derive(Default)]
pub struct Needs {
    pub bytes: u64,
    /// What it takes besides while a page is loaded, which one column does at a time.
    pub loading_bytes: u64,
    /// The most that a row takes, on average over a page.
    pub row_bytes: u64,
    /// The size of the largest page of values.
    pub page_bytes: u64,
}

/// Reads the headers of a chunk's pages.
pub fn needs(mut chunk: Section, is_text: bool) -> io::Result<Needs> {
    const DICTIONARY: u64 = 2;
    let (mut dictionary, mut largest, mut stored, mut row_bytes) = (0_u64, [0; 2], 0, 0);
    while chunk.len() > 0 {
        let mut header = Header { bytes: BufReader::with_capacity(256, chunk.clone()), length: 0, numbers: [0; 4] };
        header.fields(0)?;
        let [kind, size, stored_size, values] = header.numbers;
        if kind == DICTIONARY {
            dictionary = dictionary.saturating_add(size + if is_text { values * ENTRY_BYTES } else { 0 });
        } else {
            // The views of a batch may end in the page after the one that it starts in.
            largest = [largest[0].max(size), largest[1].max(size.min(largest[0]))];
            row_bytes = row_bytes.max(size / values.max(1));
        }
        stored = stored.max(stored_size);
        chunk = chunk.after(header.length + stored_size)?;
    }
    // Numbers are copied out of their page, but it is only dropped once the next is there.
    let (held, passing) = if is_text { (largest[1], 0) } else { (0, largest[1].max(dictionary)) };
    let bytes = dictionary.saturating_add(largest[0] + held);
    Ok(Needs { bytes, loading_bytes: stored.saturating_add(passing), row_bytes, page_bytes: largest[0] })
}

struct Header {
    bytes: BufReader<Section>,
    length: u64,
    /// The kind of the page, its size, its stored size, and how many values it has.
    numbers: [u64; 4],
}

impl Header {
    fn byte(&mut self) -> io::Result<u8> {
        let mut byte = [0];
        self.length += 1;
        self.bytes.read_exact(&mut byte).map(|()| byte[0])
    }

    fn number(&mut self) -> io::Result<u64> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                break;
            }
        }
        Ok(number)
    }

    /// Goes through a struct. The header has its sizes first, and the struct in it has the count of values first.
    fn fields(&mut self, depth: usize) -> io::Result<()> {
        let mut id = 0;
        loop {
            let byte = self.byte()?;
            if byte == 0 {
                return Ok(());
            }
            id = if byte >> 4 == 0 { self.number()? >> 1 } else { id + u64::from(byte >> 4) };
            match (byte & 0xf, depth, id) {
                (5, 0, 1..=3) => self.numbers[id as usize - 1] = u64::from(self.number()? as u32 >> 1),
                (5, 1, 1) => self.numbers[3] = u64::from(self.number()? as u32 >> 1),
                (1 | 2, ..) => {}
                (3, ..) => _ = self.byte()?,
                (4..=6, ..) => _ = self.number()?,
                (kind @ (7 | 8), ..) => {
                    let length = if kind == 7 { 8 } else { self.number()? };
                    self.length += io::copy(&mut self.bytes.by_ref().take(length), &mut io::sink())?;
                }
                (12, ..4, _) => self.fields(depth + 1)?,
                _ => return Err(io::Error::new(ErrorKind::InvalidData, "the header of a page is bad")),
            }
        }
    }
}
