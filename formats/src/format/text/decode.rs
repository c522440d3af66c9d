//! From the bytes of a file to its text: decompression, transcoding to UTF-8, and lines that end in CR.
//!
//! It holds the start of the text, by which the dialect of the file is told, and the state of its decoders.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder as Transcoder;
use flate2::bufread::GzDecoder;

use super::line_ends::{LineEnds, LineFeeds};
use crate::error::BadField;
use crate::{Problem, TextOptions};

/// The text from which the dialect of a file is sniffed: some hundreds of usual rows, and what a pipe holds.
pub(super) const HEAD_BYTES: usize = 64 << 10;

/// The window and the buffer of gzip, or the buffers of a transcoder.
const DECODER_BYTES: usize = 96 << 10;

pub(super) type ByteStream = Box<dyn Read + Send>;

/// A text whose start has been read.
pub(super) struct DecodedText {
    pub head: Vec<u8>,
    /// Whether the head is all of the text.
    pub is_whole: bool,
    pub rest: TextTail,
    /// The memory of the decoders.
    pub decoder_bytes: usize,
}

pub(super) enum TextTail {
    /// A regular file that is the text itself, and its size.
    Regular(File, u64),
    Stream(ByteStream),
}

impl DecodedText {
    /// With no path, it is standard input. A window of zstd may take `window_bytes`, or what its first frame asks for.
    pub fn open(path: Option<&Path>, window_bytes: usize) -> io::Result<Self> {
        let text = Self::of(path.map_or_else(|| Ok(TextTail::Stream(Box::new(io::stdin()))), open_file)?, 0)?;
        match text.head[..] {
            [0x1f, 0x8b, 8, ..] => text.through(DECODER_BYTES, |all| {
                Ok(Box::new(Named("gzip", GzipMembers(Some(GzDecoder::new(BufReader::new(all)))))))
            }),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => text.through_zstd(window_bytes),
            _ => Ok(text),
        }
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
        Ok(Self { is_whole: head.len() < HEAD_BYTES, head, rest, decoder_bytes })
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
    fn through(self, bytes: usize, decoder: impl FnOnce(ByteStream) -> io::Result<ByteStream>) -> io::Result<Self> {
        let bytes = self.decoder_bytes + HEAD_BYTES + bytes;
        Self::of(TextTail::Stream(decoder(self.into_reader(0))?), bytes)
    }

    #[cfg(feature = "zstd")]
    fn through_zstd(self, window_bytes: usize) -> io::Result<Self> {
        const IS_ONE_SEGMENT: u8 = 1 << 5;
        let first_window = match self.head[..] {
            [0x28, _, _, _, flags, window, ..] if flags & IS_ONE_SEGMENT == 0 => {
                (8 + u64::from(window & 7)) << (7 + (window >> 3))
            }
            _ => zstd::zstd_safe::get_frame_content_size(&self.head).ok().flatten().unwrap_or(0),
        };
        // The format allows no window over 2 GiB.
        let log = first_window.min(1 << 31).next_power_of_two().ilog2().max(window_bytes.max(1 << 20).ilog2());
        self.through((1 << log) + crate::format::ZSTD_CONTEXT_BYTES, |all| {
            let mut decoder = zstd::Decoder::new(all)?;
            decoder.window_log_max(log).map(|()| Box::new(Named("zstd", decoder)) as _)
        })
    }

    #[cfg(not(feature = "zstd"))]
    fn through_zstd(self, _: usize) -> io::Result<Self> {
        Err(crate::error::lacks_feature("zstd"))
    }

    /// The text in UTF-8, with no byte order mark. Bytes that are no character become U+FFFD.
    pub fn transcoded(self, encoding: &'static Encoding) -> io::Result<Self> {
        self.through(DECODER_BYTES, |all| Ok(Box::new(Transcoder::new().encoding(Some(encoding)).build(all))))
    }

    /// The text with an LF at the end of each line.
    pub fn with_line_feeds(self, ends: LineEnds) -> io::Result<Self> {
        self.through(0, |all| Ok(Box::new(LineFeeds(all, ends))))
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

/// A decompressor whose errors name its format.
struct Named<R>(&'static str, R);

impl<R: Read> Read for Named<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.read(buffer).map_err(|error| io::Error::new(error.kind(), format!("in its {} data: {error}", self.0)))
    }
}

/// The members of a gzip file. Unlike the decoder of `flate2`, it passes over the zeros that fill the block of a tape.
struct GzipMembers(Option<GzDecoder<BufReader<ByteStream>>>);

impl Read for GzipMembers {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = self.0.as_mut().filter(|_| !buffer.is_empty()) {
            if let count @ 1.. = member.read(buffer)? {
                return Ok(count);
            }
            let rest = member.get_mut();
            while let zeros @ 1.. = rest.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
                rest.consume(zeros);
            }
            let has_more = !rest.fill_buf()?.is_empty();
            self.0 = self.0.take().filter(|_| has_more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}
