//! Hands the decoder large pages of plain values in pieces, each of which it takes for a page.
//!
//! DuckDB writes one page for each column of a row group, which for strings of 200 bytes is 24 MiB. A column that is read so
//! holds the state of its decompressor, a byte for each value of a page, and a few pieces.

use std::io::{self, BufReader, ErrorKind, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parquet::arrow::arrow_reader::RowGroups;
use parquet::basic::{Compression, Encoding, Type};
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;

use super::pages::{MemoryNeeds, read_array, read_varint, take_page};
use super::snappy::Snappy;
use crate::format::columnar::arrow::file_range::FileRange;

/// The bytes of values after which a piece ends: enough to make up for setting up the decoder for each.
const PIECE_BYTES: usize = 64 << 10;

/// The logarithm of the window that a page of zstd may have, which its usual levels stay within.
#[cfg(feature = "zstd")]
const ZSTD_WINDOW_LOG: u32 = 21;

/// The bytes of each value of a column, or none if each has its length before it.
type Width = Option<usize>;

fn width(chunk: &ColumnChunkMetaData) -> Option<Width> {
    match chunk.column_type() {
        Type::BYTE_ARRAY => Some(None),
        Type::INT32 | Type::FLOAT => Some(Some(4)),
        Type::INT64 | Type::DOUBLE => Some(Some(8)),
        _ => None,
    }
}

/// What a chunk holds when it is read in pieces, if it can be and that is less than it `needs` otherwise.
pub(super) fn bytes(chunk: &ColumnChunkMetaData, needs: &MemoryNeeds) -> Option<u64> {
    let decompressor = match chunk.compression() {
        Compression::UNCOMPRESSED => 0,
        Compression::SNAPPY | Compression::GZIP(_) => Snappy::<&[u8]>::BYTES,
        #[cfg(feature = "zstd")]
        Compression::ZSTD(_) => (1 << ZSTD_WINDOW_LOG) + crate::format::ZSTD_CONTEXT_BYTES,
        _ => return None,
    };
    let is_flat = chunk.column_descr().max_rep_level() == 0 && chunk.column_descr().max_def_level() <= 1;
    let bytes = needs.plain_values? + (decompressor + 6 * PIECE_BYTES) as u64;
    (is_flat && width(chunk).is_some() && bytes < needs.bytes).then_some(bytes)
}

/// One row group, of which some columns are read in pieces.
pub(super) struct RowGroupPages<'a> {
    pub file: &'a FileRange,
    pub metadata: &'a ParquetMetaData,
    pub group: usize,
    pub in_pieces: &'a [usize],
    /// The bytes that one value may have, and whether one has had more.
    pub longest: usize,
    pub has_overflowed: Arc<AtomicBool>,
}

impl RowGroups for RowGroupPages<'_> {
    fn num_rows(&self) -> usize {
        self.metadata.row_group(self.group).num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>> {
        let chunk = self.metadata.row_group(self.group).column(leaf);
        let pages: Box<dyn PageReader> = match width(chunk).filter(|_| self.in_pieces.contains(&leaf)) {
            None => Box::new(SerializedPageReader::new(Arc::new(self.file.clone()), chunk, self.num_rows(), None)?),
            Some(width) => Box::new(Pieces {
                pages: self.file.part(chunk.data_page_offset(), chunk.compressed_size())?,
                compression: chunk.compression(),
                width,
                has_levels: chunk.column_descr().max_def_level() > 0,
                longest: self.longest,
                has_overflowed: self.has_overflowed.clone(),
                values: Box::new(io::empty()),
                are_present: Vec::new().into_iter(),
                peeked: None,
            }),
        };
        Ok(Box::new(OneChunk(Some(pages))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.metadata.row_group(self.group)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}

struct Pieces {
    /// The pages after the current one.
    pages: FileRange,
    compression: Compression,
    width: Width,
    /// Whether a page starts by saying which of its values are null.
    has_levels: bool,
    longest: usize,
    has_overflowed: Arc<AtomicBool>,
    /// The rest of the current page, and for each row that is left of it whether it has a value.
    values: Box<dyn Read + Send>,
    are_present: std::vec::IntoIter<bool>,
    peeked: Option<Page>,
}

impl Pieces {
    fn open_page(&mut self) -> io::Result<()> {
        let page = take_page(&mut self.pages)?;
        let stored = BufReader::new(page.body);
        self.values = Box::new(io::empty());
        self.values = match self.compression {
            Compression::SNAPPY => Box::new(Snappy::new(stored)?),
            Compression::GZIP(_) => Box::new(BufReader::new(flate2::bufread::MultiGzDecoder::new(stored))),
            #[cfg(feature = "zstd")]
            Compression::ZSTD(_) => {
                let mut decoder = zstd::Decoder::with_buffer(stored)?;
                decoder.window_log_max(ZSTD_WINDOW_LOG)?;
                Box::new(BufReader::new(decoder))
            }
            _ => Box::new(stored),
        };
        let rows = page.values as usize;
        let are_present = if self.has_levels { read_levels(&mut self.values, rows)? } else { vec![true; rows] };
        self.are_present = are_present.into_iter();
        Ok(())
    }

    fn cut(&mut self) -> io::Result<Option<Page>> {
        while self.are_present.len() == 0 {
            if self.pages.len() == 0 {
                return Ok(None);
            }
            self.open_page()?;
        }
        let mut values = Vec::with_capacity(PIECE_BYTES);
        let mut levels = Vec::new();
        while values.len() + levels.len() < PIECE_BYTES
            && let Some(is_present) = self.are_present.next()
        {
            levels.push(is_present);
            let length = match self.width {
                _ if !is_present => 0,
                Some(width) => width,
                None => {
                    let length = read_array(&mut self.values)?;
                    values.extend(length);
                    u32::from_le_bytes(length) as usize
                }
            };
            if length > self.longest {
                self.has_overflowed.store(true, Ordering::Relaxed);
                return Err(ErrorKind::OutOfMemory.into());
            }
            let start = values.len();
            values.resize(start + length, 0);
            self.values.read_exact(&mut values[start..])?;
        }
        let buffer = [if self.has_levels { packed_levels(&levels) } else { Vec::new() }, values].concat();
        Ok(Some(Page::DataPage {
            buf: buffer.into(),
            num_values: levels.len() as u32,
            encoding: Encoding::PLAIN,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        }))
    }
}

/// Reads levels of one bit: their length, and then runs of one level and runs of packed ones.
fn read_levels(page: &mut impl Read, rows: usize) -> io::Result<Vec<bool>> {
    let length = u32::from_le_bytes(read_array(page)?);
    let mut runs = page.take(length.into());
    let mut levels = Vec::with_capacity(rows + 8);
    while levels.len() < rows {
        let header = read_varint(&mut runs)? as usize;
        let left = rows - levels.len();
        if header & 1 == 0 {
            levels.resize(levels.len() + left.min(header >> 1), read_array(&mut runs)? != [0]);
        } else {
            for _ in 0..left.div_ceil(8).min(header >> 1) {
                let [byte] = read_array(&mut runs)?;
                levels.extend((0..8).map(|bit| byte >> bit & 1 == 1));
            }
        }
    }
    levels.truncate(rows);
    io::copy(&mut runs, &mut io::sink()).map(|_| levels)
}

/// Levels in the form that [`read_levels`] reads. The header of a run of 63 bytes takes one byte.
fn packed_levels(levels: &[bool]) -> Vec<u8> {
    let mut runs = Vec::new();
    for run in levels.chunks(63 * 8) {
        runs.push((run.len().div_ceil(8) as u8) << 1 | 1);
        runs.extend(run.chunks(8).map(|bits| bits.iter().rev().fold(0, |byte, &bit| byte << 1 | u8::from(bit))));
    }
    [&(runs.len() as u32).to_le_bytes()[..], &runs].concat()
}

impl PageReader for Pieces {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        Ok(self.peeked.take().map_or_else(|| self.cut(), |piece| Ok(Some(piece)))?)
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.peeked = self.get_next_page()?;
        let rows = self.peeked.as_ref().map(|piece| piece.num_values() as usize);
        Ok(rows.map(|rows| PageMetadata { num_rows: Some(rows), num_levels: Some(rows), is_dict: false }))
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.get_next_page().map(drop)
    }
}

impl Iterator for Pieces {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
