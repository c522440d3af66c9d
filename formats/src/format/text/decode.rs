//! From the bytes of a file to its text: decompression, transcoding to UTF-8, and lines that end in CR.
//!
//! It holds the start of the text, by which the dialect of the file is told, and the state of its decoders.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder as Transcoder;

use super::ByteStream;
use super::compressed::{Codec, Decompressor};
use super::line_ends::{LineEnds, LineFeeds};
use crate::error::BadField;
use crate::{Problem, TextOptions};

/// The text from which the dialect of a file is sniffed: some hundreds of usual rows, and what a pipe holds.
pub(super) const HEAD_BYTES: usize = 64 << 10;

/// The buffers of a transcoder.
const TRANSCODER_BYTES: usize = 96 << 10;

/// How much memory the reading of a text may take.
#[derive(Clone, Copy, Debug)]
pub struct ReadSizes {
    /// About what one thread holds of it.
    pub chunk_bytes: usize,
    /// The window that a frame of zstd may ask for. The first frame may ask for more.
    pub window_bytes: usize,
}

/// A text whose start has been read.
pub(super) struct DecodedText {
    pub head: Vec<u8>,
    /// Whether the head is all of the text.
    pub is_whole: bool,
    pub rest: TextTail,
    /// The memory of the decoders.
    pub decoder_bytes: usize,
    /// What the text comes from, if it is compressed.
    pub decompressor: Option<Arc<Decompressor>>,
}

pub(super) enum TextTail {
    /// A regular file that is the text itself, and its size.
    Regular(File, u64),
    Stream(ByteStream),
}

impl DecodedText {
    /// With no path, it is standard input.
    pub fn open(path: Option<&Path>, sizes: ReadSizes) -> io::Result<Self> {
        let text = Self::of(path.map_or_else(|| Ok(TextTail::Stream(Box::new(io::stdin()))), open_file)?, 0)?;
        let Some((codec, bytes)) = decompressor_of(&text.head, sizes)? else { return Ok(text) };
        let piece_bytes = Decompressor::piece_bytes(sizes.chunk_bytes);
        let (decompressor, reader) = Decompressor::open(codec, text.into_reader(0), piece_bytes);
        Ok(Self { decompressor: Some(decompressor), ..Self::of(TextTail::Stream(reader), HEAD_BYTES + bytes)? })
    }

    fn of(mut rest: TextTail, decoder_bytes: usize) -> io::Result<Self> {
        let mut head = Vec::new();
        let reader: &mut dyn Read = match &mut rest {
            TextTail::Regular(file, size) => {
                head.reserve_exact((*size).min(HEAD_BYTES as u64) as usize);
                file
            }
            TextTail::Stream(reader) => reader,
        };
        reader.take(HEAD_BYTES as u64).read_to_end(&mut head)?;
        Ok(Self { is_whole: head.len() < HEAD_BYTES, head, rest, decoder_bytes, decompressor: None })
    }

    /// All of the text from an offset in the head on.
    pub fn into_reader(self, start: usize) -> ByteStream {
        let mut head = io::Cursor::new(self.head);
        head.set_position(start as u64);
        match self.rest {
            // A terminal would be asked for more after its end.
            _ if self.is_whole => Box::new(head),
            TextTail::Regular(file, _) => Box::new(head.chain(file)),
            TextTail::Stream(reader) => Box::new(head.chain(reader)),
        }
    }

    /// The text that a decoder makes of this one. The decoder holds some bytes.
    fn through(mut self, bytes: usize, decoder: impl FnOnce(ByteStream) -> ByteStream) -> io::Result<Self> {
        let bytes = self.decoder_bytes + HEAD_BYTES + bytes;
        let decompressor = self.decompressor.take();
        Ok(Self { decompressor, ..Self::of(TextTail::Stream(decoder(self.into_reader(0))), bytes)? })
    }

    /// The text in UTF-8, with no byte order mark. Bytes that are no character become U+FFFD.
    pub fn transcoded(self, encoding: &'static Encoding) -> io::Result<Self> {
        self.through(TRANSCODER_BYTES, |all| Box::new(Transcoder::new().encoding(Some(encoding)).build(all)))
    }

    /// The text with an LF at the end of each line.
    pub fn with_line_feeds(self, ends: LineEnds) -> io::Result<Self> {
        self.through(0, |all| Box::new(LineFeeds(all, ends)))
    }

    /// What it is, if it is plainly something else than text.
    pub fn other_kind(&self) -> Option<&'static str> {
        Some(match self.head[..] {
            [0x1f, 0x8b, 8, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => "compressed twice",
            [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', ..] => "compressed with bzip2",
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => "compressed with xz",
            [4, 0x22, 0x4d, 0x18, ..] => "compressed with lz4",
            [b'P', b'K', 3, 4, ..] => "a zip archive or a workbook",
            [0xd0, 0xcf, 0x11, 0xe0, ..] => "a workbook",
            [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => "in UTF-32",
            [b'P', b'A', b'R', b'1', 0x15, ..] => "Parquet",
            [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..] => "Arrow",
            _ if self.head.starts_with(b"SQLite format 3\0") => "an SQLite database",
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..128, 0, 1..128, 0, ..] | [0, 1..128, 0, 1..128, ..] => {
                "in UTF-16"
            }
            _ => return None,
        })
    }
}

/// The codec of a file that starts so and the memory of its decompressor, if it is compressed.
pub(super) fn decompressor_of(head: &[u8], sizes: ReadSizes) -> io::Result<Option<(Codec, usize)>> {
    let buffer_bytes = Decompressor::buffer_bytes(Decompressor::piece_bytes(sizes.chunk_bytes));
    Ok(Codec::of(head, sizes.window_bytes)?.map(|codec| (codec, codec.bytes() + buffer_bytes)))
}

/// The first line of a text that is not in the encoding that it should have.
pub(super) fn misencoded_line(text: &[u8], text_options: &TextOptions) -> Option<BadField> {
    let (at, problem): (_, fn(String) -> Problem) = match text_options.is_transcoded {
        true => (memchr::memmem::find(text, "\u{fffd}".as_bytes())?, Problem::NoCharacter),
        false => (text_options.is_utf8.then(|| str::from_utf8(text))?.err()?.valid_up_to(), Problem::NotUtf8),
    };
    let bad = BadField::at(text, at, Problem::Blank);
    let line = text[bad.line_start..].split(|&byte| byte == b'\n').next().unwrap_or_default();
    Some(BadField { problem: problem(crate::scalar::quote(line)), ..bad })
}

fn open_file(path: &Path) -> io::Result<TextTail> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    // Files that the kernel makes up claim to be empty or of one page, whatever they hold.
    let is_regular = metadata.is_file() && ![0, 4096].contains(&metadata.len());
    Ok(if is_regular { TextTail::Regular(file, metadata.len()) } else { TextTail::Stream(Box::new(file)) })
}
