//! What gzip and zstd say of themselves in their headers. A member of gzip counts as a frame.

use std::io::{self, Read};

use flate2::bufread::MultiGzDecoder;

use crate::format::text::fill;
use crate::output::bgzf_length;

/// How a file is compressed.
#[derive(Clone, Copy)]
pub(in crate::format::text) enum Codec {
    Gzip,
    /// With the logarithm of the largest window that a frame may have.
    #[cfg(feature = "zstd")]
    Zstd(u32),
}

impl Codec {
    /// The bytes of a file that [`Self::of`] looks at: the longest header of a zstd frame.
    pub const HEADER_BYTES: usize = 18;

    /// What [`Self::decompress`] holds: the tables of zstd, which outweigh the tables and the window of gzip.
    pub const SMALL_FRAME_BYTES: usize = 192 << 10;

    /// The codec of a file that starts so. A window of zstd may take `window_bytes`, or what the first frame asks for.
    pub fn of(head: &[u8], window_bytes: usize) -> io::Result<Option<Self>> {
        match head {
            [0x1f, 0x8b, 8, ..] => Ok(Some(Self::Gzip)),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Self::zstd(head, window_bytes).map(Some)
            }
            _ => Ok(None),
        }
    }

    #[cfg(feature = "zstd")]
    fn zstd(head: &[u8], window_bytes: usize) -> io::Result<Self> {
        const IS_ONE_SEGMENT: u8 = 1 << 5;
        let first_window = match *head {
            [0x28, _, _, _, flags, window, ..] if flags & IS_ONE_SEGMENT == 0 => {
                (8 + u64::from(window & 7)) << (7 + (window >> 3))
            }
            _ => zstd::zstd_safe::get_frame_content_size(head).ok().flatten().unwrap_or(0),
        };
        // The format allows no window over 2 GiB.
        Ok(Self::Zstd(first_window.min(1 << 31).next_power_of_two().ilog2().max(window_bytes.max(1 << 20).ilog2())))
    }

    #[cfg(not(feature = "zstd"))]
    fn zstd(_: &[u8], _: usize) -> io::Result<Self> {
        Err(crate::error::lacks_feature("zstd"))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            #[cfg(feature = "zstd")]
            Self::Zstd(_) => "zstd",
        }
    }

    /// The memory of the decoder of a frame of any size.
    pub fn bytes(self) -> usize {
        match self {
            Self::Gzip => Self::SMALL_FRAME_BYTES,
            #[cfg(feature = "zstd")]
            Self::Zstd(window_log) => (1 << window_log) + crate::format::ZSTD_CONTEXT_BYTES,
        }
    }

    /// The length of the frame that some bytes start with and that of its text, if it is whole and states them.
    pub(super) fn sizes(self, bytes: &[u8]) -> Option<(usize, u64)> {
        match self {
            Self::Gzip => {
                let member = bytes.get(..bgzf_length(bytes)?)?;
                Some((member.len(), u32::from_le_bytes(*member.last_chunk()?).into()))
            }
            #[cfg(feature = "zstd")]
            Self::Zstd(_) => {
                let text_bytes = zstd::zstd_safe::get_frame_content_size(bytes).ok()??;
                Some((zstd::zstd_safe::find_frame_compressed_size(bytes).ok()?, text_bytes))
            }
        }
    }

    /// Decompresses whole frames whose stated sizes fit in `text`, and gives the length of that.
    pub(super) fn decompress(self, frames: &[u8], text: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Gzip => {
                let mut decoder = MultiGzDecoder::new(frames);
                let length = fill(&mut decoder, text)?;
                // This also checks the sum of a member that has just filled the buffer.
                match decoder.read(&mut [0])? {
                    0 => Ok(length),
                    _ => Err(io::Error::new(io::ErrorKind::InvalidData, "a member is longer than it says")),
                }
            }
            #[cfg(feature = "zstd")]
            Self::Zstd(_) => zstd::bulk::decompress_to_buffer(frames, text),
        }
    }
}
