//! Compresses an output piece by piece. A file may have any number of pieces, so threads can work side by side.

use std::io::{self, Write};

use flate2::write::GzEncoder;

/// How a text is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// Each piece is a member.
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
                let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
                encoder.write_all(bytes)?;
                encoder.finish()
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
