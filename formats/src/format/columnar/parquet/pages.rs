//! What the decoding of a column chunk will hold, from the headers of its pages.
//!
//! Writers choose pages of anything from a few KiB to 100 MiB, and the decoder allocates one before it tells its size.
//! A header is a struct in Thrift's compact protocol.

use std::io::{self, BufReader, ErrorKind, Read};

use crate::format::columnar::arrow::file_range::FileRange;

/// The decoder keeps a view of each text of a dictionary.
const ENTRY_BYTES: u64 = 16;

/// The memory that one column chunk needs.
#[derive(Default)]
pub struct MemoryNeeds {
    /// What the chunk takes for as long as it is read.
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
    /// The size once it is decompressed.
    pub size: u64,
    /// How many values the page has, with the nulls.
    pub values: u64,
    pub body: FileRange,
}

/// Takes a page from the front of a chunk.
pub fn take_page(chunk: &mut FileRange) -> io::Result<StoredPage> {
    const DATA: u64 = 0;
    const DICTIONARY: u64 = 2;
    const PLAIN: u64 = 0;
    const RUNS: u64 = 3;
    // A usual header fits in the buffer, unless it has long statistics.
    let mut header = BufReader::with_capacity(256, chunk.clone());
    let mut numbers = [[None; 4]; 2];
    read_struct(&mut header, 0, &mut numbers)?;
    let [[kind, size, stored_size, checksum], [values, encoding, levels, _]] = numbers;
    chunk.split_off(chunk.len() - header.get_ref().len() - header.buffer().len() as u64)?;
    Ok(StoredPage {
        is_dictionary: kind == Some(DICTIONARY),
        is_plain: [kind, encoding, levels, checksum] == [Some(DATA), Some(PLAIN), Some(RUNS), None],
        size: size.unwrap_or(0),
        values: values.unwrap_or(0),
        body: chunk.split_off(stored_size.unwrap_or(0))?,
    })
}

/// Reads the headers of a chunk's pages.
pub fn needs(mut chunk: FileRange, is_text: bool) -> io::Result<MemoryNeeds> {
    let mut needs = MemoryNeeds { plain_values: Some(0), ..MemoryNeeds::default() };
    let mut second_largest = 0;
    while chunk.len() > 0 {
        let StoredPage { is_dictionary, is_plain, size, values, body } = take_page(&mut chunk)?;
        needs.plain_values = needs.plain_values.filter(|_| is_plain).map(|most| values.max(most));
        if is_dictionary {
            needs.bytes = needs.bytes.saturating_add(size + if is_text { values * ENTRY_BYTES } else { 0 });
            // Numbers are copied out of the page, and texts stay in it.
            needs.opening_bytes = body.len() + if is_text { 0 } else { size };
        } else {
            second_largest = size.min(needs.page_bytes).max(second_largest);
            needs.page_bytes = needs.page_bytes.max(size);
            needs.loading_bytes = needs.loading_bytes.max(body.len());
            needs.row_bytes = needs.row_bytes.max(size / values.max(1));
        }
    }
    // The views of a batch may end in the page after the one that it starts in. Numbers are copied out of their page, but
    // it is only dropped once the next is there.
    needs.bytes = needs.bytes.saturating_add(needs.page_bytes + if is_text { second_largest } else { 0 });
    needs.loading_bytes += if is_text { 0 } else { second_largest };
    Ok(needs)
}

pub fn read_array<const N: usize>(bytes: &mut impl Read) -> io::Result<[u8; N]> {
    let mut array = [0; N];
    bytes.read_exact(&mut array).map(|()| array)
}

/// Reads a number with seven bits in each byte, the least significant first.
pub fn read_varint(bytes: &mut impl Read) -> io::Result<u64> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let [byte] = read_array(bytes)?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
    }
    Ok(number)
}

/// Goes through a struct of a header, and keeps the first integers of the two outer depths.
///
/// The header has the kind of the page, its size, its stored size and its checksum. The struct in the header has
/// how many values the page has, and in the first version their encoding and that of their levels.
fn read_struct(bytes: &mut impl Read, depth: usize, numbers: &mut [[Option<u64>; 4]; 2]) -> io::Result<()> {
    let mut id = 0;
    while let [byte @ 1..=u8::MAX] = read_array(bytes)? {
        id = if byte >> 4 == 0 { read_varint(bytes)? >> 1 } else { id + u64::from(byte >> 4) };
        match (byte & 0xf, depth, id) {
            (5, ..2, 1..=4) => numbers[depth][id as usize - 1] = Some(u64::from(read_varint(bytes)? as u32 >> 1)),
            (1 | 2, ..) => {}
            (3, ..) => _ = read_array::<1>(bytes)?,
            (4..=6, ..) => _ = read_varint(bytes)?,
            (7, ..) => _ = read_array::<8>(bytes)?,
            (8, ..) => {
                let length = read_varint(bytes)?;
                io::copy(&mut bytes.take(length), &mut io::sink())?;
            }
            (12, ..4, _) => read_struct(bytes, depth + 1, numbers)?,
            _ => return Err(io::Error::new(ErrorKind::InvalidData, "the header of a page is bad")),
        }
    }
    Ok(())
}
