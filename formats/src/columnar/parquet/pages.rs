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
    /// What it takes besides while its dictionary is loaded, which is before the later columns hold anything.
    pub opening_bytes: u64,
    /// The most that a row takes, on average over a page.
    pub row_bytes: u64,
    /// The size of the largest page of values.
    pub page_bytes: u64,
    /// The most values of a page, if all pages have the first version, plain values and no checksum.
    pub plain_values: Option<u64>,
}

/// A page, as its header describes it.
pub struct StoredPage {
    pub is_dictionary: bool,
    /// Whether it has the first version, plain values, levels in runs and no checksum.
    pub is_plain: bool,
    /// Once it is decompressed.
    pub size: u64,
    /// With the nulls.
    pub values: u64,
    pub body: Section,
}

/// Takes a page from the front of a chunk.
pub fn take_page(chunk: &mut Section) -> io::Result<StoredPage> {
    const DATA: u64 = 0;
    const DICTIONARY: u64 = 2;
    const PLAIN: u64 = 0;
    const RUNS: u64 = 3;
    let mut header = Header { bytes: BufReader::with_capacity(256, chunk.clone()), length: 0, numbers: [[None; 4]; 2] };
    header.fields(0)?;
    let [[kind, size, stored_size, checksum], [values, encoding, levels, _]] = header.numbers;
    let body = chunk.part(header.length, stored_size.unwrap_or(0))?;
    *chunk = chunk.after(header.length + body.len())?;
    Ok(StoredPage {
        is_dictionary: kind == Some(DICTIONARY),
        is_plain: [kind, encoding, levels, checksum] == [Some(DATA), Some(PLAIN), Some(RUNS), None],
        size: size.unwrap_or(0),
        values: values.unwrap_or(0),
        body,
    })
}

/// Reads the headers of a chunk's pages.
pub fn needs(mut chunk: Section, is_text: bool) -> io::Result<Needs> {
    let (mut dictionary, mut largest, mut stored, mut row_bytes) = (0_u64, [0; 2], 0, 0);
    let mut plain_values = Some(0);
    let mut opening_bytes = 0;
    while chunk.len() > 0 {
        let StoredPage { is_dictionary, is_plain, size, values, body } = take_page(&mut chunk)?;
        plain_values = plain_values.filter(|_| is_plain).map(|most| values.max(most));
        if is_dictionary {
            dictionary = dictionary.saturating_add(size + if is_text { values * ENTRY_BYTES } else { 0 });
            // Numbers are copied out of the page, and texts stay in it.
            opening_bytes = body.len() + if is_text { 0 } else { size };
        } else {
            stored = stored.max(body.len());
            // The views of a batch may end in the page after the one that it starts in.
            largest = [largest[0].max(size), largest[1].max(size.min(largest[0]))];
            row_bytes = row_bytes.max(size / values.max(1));
        }
    }
    // Numbers are copied out of their page, but it is only dropped once the next is there.
    let (held, passing) = if is_text { (largest[1], 0) } else { (0, largest[1]) };
    let bytes = dictionary.saturating_add(largest[0] + held);
    Ok(Needs {
        bytes,
        loading_bytes: stored.saturating_add(passing),
        opening_bytes,
        row_bytes,
        page_bytes: largest[0],
        plain_values,
    })
}

struct Header {
    bytes: BufReader<Section>,
    length: u64,
    /// The header's first fields: the kind of the page, its size, its stored size and its checksum. Then those of the
    /// struct in it: how many values the page has, and in the first version their encoding and that of their levels.
    numbers: [[Option<u64>; 4]; 2],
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
                (5, ..2, 1..=4) => self.numbers[depth][id as usize - 1] = Some(u64::from(self.number()? as u32 >> 1)),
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
