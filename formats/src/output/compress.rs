//! Compresses an output piece by piece. A file may have any number of pieces, so threads can work side by side.
//!
//! Each member of gzip and each frame of zstd states its size, so that a reader can find the next without decompressing it.

use std::io::{self, Write};

use flate2::GzBuilder;

/// The most bytes of a member of BGZF, the gzip of `bgzip`, and of its text.
pub(crate) const BGZF_BYTES: usize = 64 << 10;

/// The text of a member that is written. At the nine bits that deflate spends on a byte at most, it fits in [`BGZF_BYTES`].
const MEMBER_TEXT_BYTES: usize = 56 << 10;

/// The length of the member that some bytes start with, if its header is that of BGZF.
pub(crate) fn bgzf_length(bytes: &[u8]) -> Option<usize> {
    match *bytes {
        [0x1f, 0x8b, 8, 4, _, _, _, _, _, _, 6, 0, b'B', b'C', 2, 0, low, high, ..] => {
            Some(usize::from(u16::from_le_bytes([low, high])) + 1)
        }
        _ => None,
    }
}

/// Appends a member of BGZF.
fn push_member(text: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    /// Where the header has the length of the member less one, which ends its extra field.
    const LENGTH: usize = 16;
    let start = out.len();
    let mut encoder = GzBuilder::new().extra(*b"BC\x02\0\0\0").write(&mut *out, flate2::Compression::default());
    encoder.write_all(text)?;
    encoder.finish()?;
    let length = u16::try_from(out.len() - start - 1).map_err(io::Error::other)?;
    out[start + LENGTH..][..2].copy_from_slice(&length.to_le_bytes());
    Ok(())
}

/// How a text is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// Each piece is some members of BGZF, which any reader of gzip reads.
    Gzip,
    /// Each piece is a frame, with a checksum.
    Zstd,
}

impl Compression {
    /// What [`Self::compress`] holds besides its result, for a piece of some length.
    pub fn bytes(self, length: usize) -> usize {
        match self {
            Self::Gzip => 384 << 10,
            // The tables of the default level grow with the piece, up to this.
            Self::Zstd => (8 * length + (128 << 10)).min(1536 << 10),
        }
    }

    /// Some bytes as one piece.
    pub fn compress(self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Gzip => {
                let mut members = Vec::new();
                // An empty file would not be gzip.
                let mut texts = bytes.chunks(MEMBER_TEXT_BYTES).chain(bytes.is_empty().then_some(bytes));
                texts.try_for_each(|text| push_member(text, &mut members)).map(|()| members)
            }
            #[cfg(feature = "zstd")]
            Self::Zstd => {
                let mut compressor = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
                compressor.include_checksum(true)?;
                compressor.compress(bytes)
            }
            #[cfg(not(feature = "zstd"))]
            Self::Zstd => Err(crate::error::lacks_feature("zstd")),
        }
    }
}
