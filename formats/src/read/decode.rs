//! From the bytes of a file to its text: decompression, and transcoding to UTF-8.
//!
//! It holds the start of the text, by which the form of the file is told, and the state of its decoders.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_16BE, UTF_16LE};
use flate2::read::MultiGzDecoder;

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
            [0x1f, 0x8b, 8, ..] => text.through(DECODER_BYTES, |all| Ok(Named("gzip", MultiGzDecoder::new(all)))),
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
        /// Its tables, and the blocks that it holds besides the window.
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

    /// The same text in UTF-8, with no byte order mark.
    pub fn transcoded(self, encoding: &'static Encoding) -> io::Result<Self> {
        let decoder = encoding.new_decoder();
        self.through(DECODER_BYTES, |all| {
            Ok(Transcoder { bytes: BufReader::new(all), decoder, text: Vec::new(), taken: 0, state: State::Open })
        })
    }

    /// Which UTF-16 it is, by its mark or by the zeros between ASCII letters.
    pub fn utf16(&self) -> Option<&'static Encoding> {
        match self.head[..] {
            [0xff, 0xfe, 0, 0, ..] => None,
            [0xff, 0xfe, ..] | [1..128, 0, 1..128, 0, ..] => Some(UTF_16LE),
            [0xfe, 0xff, ..] | [0, 1..128, 0, 1..128, ..] => Some(UTF_16BE),
            _ => None,
        }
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
            _ => return self.utf16().map(|_| "in UTF-16"),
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

/// Unlike the usual adapters, it fails on bytes that stand for no character, and does not replace them.
struct Transcoder {
    bytes: BufReader<Reader>,
    decoder: Decoder,
    text: Vec<u8>,
    taken: usize,
    state: State,
}

#[derive(PartialEq)]
enum State {
    Open,
    Ended,
    Malformed,
}

impl Read for Transcoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.taken == self.text.len() && self.state != State::Ended {
            if self.state == State::Malformed {
                let message = format!("some of its bytes are no {}", self.decoder.encoding().name());
                return Err(io::Error::new(io::ErrorKind::InvalidData, message));
            }
            let bytes = self.bytes.fill_buf()?;
            self.text.resize(DECODER_BYTES / 4, 0);
            let (outcome, read, written) =
                self.decoder.decode_to_utf8_without_replacement(bytes, &mut self.text, bytes.is_empty());
            self.state = match outcome {
                DecoderResult::Malformed(..) => State::Malformed,
                DecoderResult::InputEmpty if bytes.is_empty() => State::Ended,
                _ => State::Open,
            };
            self.bytes.consume(read);
            self.text.truncate(written);
            self.taken = 0;
        }
        (&self.text[self.taken..]).read(buffer).inspect(|count| self.taken += count)
    }
}
