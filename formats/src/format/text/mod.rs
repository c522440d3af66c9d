//! The formats that are text: delimited fields, such as CSV and Soufflé's `.facts`, and JSON.
//!
//! A file is decoded, its dialect is sniffed from its start, and it is cut into chunks that threads parse side by side.

mod chunks;
mod compressed;
mod decode;
mod delimited;
mod fault;
pub mod formulas;
mod json;
mod line_ends;
mod losses;
mod printed;
mod read;
mod sniff;
mod write;

use std::io::{self, Read};

pub use decode::ReadSizes;
pub use json::JSON_SEPARATOR;
pub use losses::Loss;
pub use printed::parse_tsv_row;
pub use read::TextFile;
pub use sniff::{Hints, TextKind};

type ByteStream = Box<dyn Read + Send>;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

fn without_byte_order_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text)
}

/// Reads until the buffer is full or the stream ends.
fn fill(file: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match file.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}
