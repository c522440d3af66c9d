//! From the bytes of a file to its text: decompression, transcoding to UTF-8, and lines that end in CR.
//!
//! It holds the start of the text, by which the form of the file is told, and the state of its decoders.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::GzDecoder;

use super::line_ends::LineEnds;

/// The text that fixes the form of a file.
pub const HEAD_BYTES: usize = 64 << 10;

/// The window and the buffer of gzip, or the buffers of a transcoder.
const DECODER_BYTES: usize = 96 << 10;

pub(super) type Reader = Box<dyn Read + Send>;

/// A text whose start has been read.
pub(super) struct Text {
    pub head: Vec<u8>,
    /// Whether that is all of it.
    pub is_whole: bool,
    pub rest: Rest,
    /// The memory of the decoders.
    pub decoder_bytes: usize,
}

pub(super) enum Rest {
    /// A regular file that is the text itself, and its size.
    Regular(File, u64),
    Stream(Reader),
}

impl Text {
    /// With no path, it is standard input. A window of zstd may take `window_bytes`, or what its first frame asks for.
    pub fn open(path: Option<&Path>, window_bytes: usize) -> io::Result<Self> {
        let text = match path {
            None => Self::of(Rest::Stream(Box::new(io::stdin())), 0)?,
            Some(path) => Self::of(open_file(path)?, 0)?,
        };
        match text.head[..] {
            [0x1f, 0x8b, 8, ..] => {
                text.through(DECODER_BYTES, |all| Ok(Named("gzip", Members(Some(GzDecoder::new(BufReader::new(all)))))))
            }
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => text.through_zstd(window_bytes),
            _ => Ok(text),
        }
    }

    fn of(mut rest: Rest, decoder_bytes: usize) -> io::Result<Self> {
        let mut head = Vec::new();
        let reader: &mut dyn Read = match &mut rest {
            Rest::Regular(file, size) => {
                head.reserve_exact((*size).min(HEAD_BYTES as u64) as usize);
                file
            }
            Rest::Stream(reader) => reader,
        };
        reader.take(HEAD_BYTES as u64).read_to_end(&mut head)?;
        Ok(Self { is_whole: head.len() < HEAD_BYTES, head, rest, decoder_bytes })
    }

    /// All of the text from an offset in the head on.
    pub fn into_reader(self, start: usize) -> Reader {
        let mut head = io::Cursor::new(self.head);
        head.set_position(start as u64);
        match self.rest {
            // A terminal would be asked for more after its end.
            _ if self.is_whole => Box::new(head),
            Rest::Regular(file, _) => Box::new(head.chain(file)),
            Rest::Stream(reader) => Box::new(head.chain(reader)),
        }
    }

    fn through<R: Read + Send + 'static>(
        self,
        bytes: usize,
        decoder: impl FnOnce(Reader) -> io::Result<R>,
    ) -> io::Result<Self> {
        let bytes = self.decoder_bytes + HEAD_BYTES + bytes;
        Self::of(Rest::Stream(Box::new(decoder(self.into_reader(0))?)), bytes)
    }

    #[cfg(feature = "zstd")]
    fn through_zstd(self, window_bytes: usize) -> io::Result<Self> {
        /// The decoder's tables, and the blocks that it holds besides the window.
        const CONTEXT_BYTES: usize = 640 << 10;
        const IS_ONE_SEGMENT: u8 = 1 << 5;
        let first_window = match self.head[..] {
            [0x28, _, _, _, flags, window, ..] if flags & IS_ONE_SEGMENT == 0 => {
                (8 + u64::from(window & 7)) << (7 + (window >> 3))
            }
            _ => zstd::zstd_safe::get_frame_content_size(&self.head).ok().flatten().unwrap_or(0),
        };
        // The format allows no window over 2 GiB.
        let log = first_window.min(1 << 31).next_power_of_two().ilog2().max(window_bytes.max(1 << 20).ilog2());
        self.through((1 << log) + CONTEXT_BYTES, |all| {
            let mut decoder = zstd::Decoder::new(all)?;
            decoder.window_log_max(log).map(|()| Named("zstd", decoder))
        })
    }

    #[cfg(not(feature = "zstd"))]
    fn through_zstd(self, _: usize) -> io::Result<Self> {
        Err(crate::error::lacks_feature("zstd"))
    }

    /// The text in UTF-8, with no byte order mark. Bytes that are no character become U+FFFD.
    pub fn transcoded(self, encoding: &'static Encoding) -> io::Result<Self> {
        self.through(DECODER_BYTES, |all| Ok(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(all)))
    }

    /// The text with an LF at the end of each line.
    pub fn with_line_feeds(self, ends: LineEnds) -> io::Result<Self> {
        self.through(0, |all| Ok(ends.converting(all)))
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

fn open_file(path: &Path) -> io::Result<Rest> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    // Files that the kernel makes up claim to be empty or of one page, whatever they hold.
    let is_regular = cfg!(unix) && metadata.is_file() && ![0, 4096].contains(&metadata.len());
    Ok(if is_regular { Rest::Regular(file, metadata.len()) } else { Rest::Stream(Box::new(file)) })
}

/// Says that its errors are those of a compressed file.
struct Named<R>(&'static str, R);

impl<R: Read> Read for Named<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.read(buffer).map_err(|error| io::Error::new(error.kind(), format!("in its {} data: {error}", self.0)))
    }
}

/// The members of a gzip file. Unlike the decoder of `flate2`, it passes over the zeros that fill the block of a tape.
struct Members(Option<GzDecoder<BufReader<Reader>>>);

impl Read for Members {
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
