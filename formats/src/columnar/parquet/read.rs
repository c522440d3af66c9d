//! Shares out the row groups of a file, and large ones in parts.
//!
//! The file holds its footer. A thread holds a page or two of each column that is read, and their dictionaries.

use std::fs::File;
use std::io::{self, BufReader};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_schema::{DataType, Field, Fields, Schema, TimeUnit};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
    RowSelectionPolicy,
};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::basic::{Compression, Encoding, Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetStatisticsPolicy::SkipAll;
use parquet::file::reader::{ChunkReader, Length};

use super::pages::{self, Needs};
use super::{pieces, types};
use crate::columnar::convert::{Converter, match_fields};
use crate::columnar::read::{Source, Stop};
use crate::columnar::section::Section;
use crate::{Allowance, Consumer, Layout};

const MAGIC: &[u8; 4] = b"PAR1";

/// A column chunk takes some 50 bytes in the footer, and 400 once that is decoded.
const FOOTER_GROWTH: usize = 10;

/// A row group is cut into parts of no fewer rows than this, and no more parts than that: each walks the pages before it.
const PARTS: (usize, usize) = (1 << 20, 16);

/// The values of one batch from the decoder.
const BATCH_BYTES: usize = 256 << 10;

/// The fraction of the allowance to which one batch may grow at worst, if its values share prefixes.
const GROWTH_SHARE: usize = 16;

/// The fraction of the allowance from which a row group is read in pieces where it can be, though that is slower.
const PIECES_SHARE: usize = 3;

/// What the decoders of a column hold besides its pages.
const COLUMN_BYTES: u64 = 64 << 10;

impl Length for Section {
    fn len(&self) -> u64 {
        self.len()
    }
}

impl ChunkReader for Section {
    type T = BufReader<Section>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(1 << 10, self.after(start)?))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        Ok(self.part(start, length)?.into_bytes()?.into())
    }
}

/// Some rows of a group.
struct Part {
    group: usize,
    rows: Range<usize>,
    /// The rows of the file before the group.
    before: u64,
}

/// How a row group is read.
struct Plan {
    /// What a thread holds.
    bytes: usize,
    /// The rows of a batch.
    rows: usize,
    /// The leaves whose pages are cut, and the bytes that one of their values may have.
    in_pieces: Vec<usize>,
    longest: usize,
}

pub struct Reader<'a> {
    file: Section,
    metadata: ArrowReaderMetadata,
    layout: Layout,
    /// The fields that are read, in the order of the file.
    fields: Vec<usize>,
    projection: ProjectionMask,
    parts: Vec<Part>,
    next: AtomicUsize,
    allowance: Allowance<'a>,
}

impl<'a> Reader<'a> {
    pub fn open(file: File, layout: Layout, allowance: Allowance<'a>) -> Result<Self, Stop> {
        let file = Section::whole(file)?;
        let metadata = footer(&file, &allowance)?;
        let layout = match_fields(layout, &types::as_written(&metadata)).map_err(Stop::Columns)?;
        let mut fields: Vec<usize> = layout.read_columns().map(|(_, field)| field).collect();
        fields.sort_unstable();
        fields.dedup();
        let (mut parts, mut before) = (Vec::new(), 0_u64);
        for (group, about) in metadata.metadata().row_groups().iter().enumerate() {
            let rows = usize::try_from(about.num_rows()).map_err(Stop::damaged)?;
            // With no columns, all rows are the same one, and two show that they merge.
            let rows = if fields.is_empty() { rows.min(2) } else { rows };
            let step = rows.div_ceil((rows / PARTS.0).clamp(1, PARTS.1)).max(1);
            parts.extend((0..rows).step_by(step).map(|at| Part { group, rows: at..rows.min(at + step), before }));
            before = before.saturating_add(rows as u64);
        }
        let projection = ProjectionMask::roots(metadata.parquet_schema(), fields.iter().copied());
        Ok(Self { file, metadata, layout, fields, projection, parts, next: AtomicUsize::new(0), allowance })
    }

    /// How a row group is best read with `most` bytes.
    fn plan(&self, group: usize, most: usize) -> Result<Plan, Stop> {
        let whole = self.needs(group, false)?;
        let is_one_part = (self.metadata.metadata().row_group(group).num_rows() as usize) < 2 * PARTS.0;
        let is_large = is_one_part && whole.0.bytes as usize > most / PIECES_SHARE;
        let (needs, in_pieces) = if is_large { self.needs(group, true)? } else { whole };
        let grown_rows = (most / GROWTH_SHARE).checked_div(needs.page_bytes as usize);
        let rows = (BATCH_BYTES / needs.row_bytes.max(1) as usize).min(grown_rows.unwrap_or(usize::MAX)).max(1);
        // A long value is in a piece, in the copy that joins that to its levels, and in the piece that a batch still has.
        let longest = if in_pieces.is_empty() { 0 } else { most / GROWTH_SHARE };
        let bytes = needs.bytes.saturating_add(needs.page_bytes * rows as u64 + 3 * longest as u64) as usize;
        Ok(Plan { bytes, rows, in_pieces, longest })
    }

    /// Refuses a file, with what its most demanding row group takes when it is read as it is.
    fn too_large(&self) -> Stop {
        let groups = 0..self.metadata.metadata().num_row_groups();
        let bytes =
            groups.filter_map(|group| self.needs(group, false).ok()).map(|(needs, _)| needs.bytes + needs.page_bytes);
        let bytes = (bytes.max().unwrap_or(0) as usize).max(self.allowance.most);
        self.allowance.refusal(bytes, "a page of each column", "write smaller row groups or pages")
    }

    /// What a row group takes, and the columns that it then reads in pieces. Its `page_bytes` are what one row may grow to
    /// when it is decoded.
    fn needs(&self, group: usize, may_cut: bool) -> Result<(Needs, Vec<usize>), Stop> {
        let (mut all, mut in_pieces) = (Needs { bytes: 2 * BATCH_BYTES as u64, ..Needs::default() }, Vec::new());
        for (leaf, chunk) in self.metadata.metadata().row_group(group).columns().iter().enumerate() {
            if self.projection.leaf_included(leaf) {
                let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
                if chunk.compression() == Compression::LZO {
                    return Err(Stop::damaged("it has LZO; Snappy, gzip, Brotli, LZ4 and zstd are read"));
                }
                let (pages, kind) = (self.file.part(start, chunk.compressed_size())?, chunk.column_type());
                let mut needs = pages::needs(pages, kind == Type::BYTE_ARRAY)?;
                if let Some(bytes) = pieces::bytes(chunk, &needs).filter(|_| may_cut) {
                    needs = Needs { bytes, loading_bytes: 0, ..needs };
                    in_pieces.push(leaf);
                } else if matches!(chunk.compression(), Compression::BROTLI(_)) {
                    // Brotli's decoder has a buffer and a window, each as large as the page.
                    needs.loading_bytes += 2 * needs.page_bytes;
                    needs.opening_bytes += 2 * needs.bytes;
                }
                let Needs { bytes, loading_bytes, opening_bytes, row_bytes, page_bytes, .. } = needs;
                all.loading_bytes = all.loading_bytes.max(loading_bytes);
                all.bytes = all.bytes.saturating_add(bytes).saturating_add(COLUMN_BYTES);
                all.opening_bytes = all.opening_bytes.max(all.bytes.saturating_add(opening_bytes));
                all.row_bytes += row_bytes + size_of::<u128>() as u64;
                // Each value may repeat a prefix that is nearly as long as its page.
                if chunk.encodings().any(|encoding| encoding == Encoding::DELTA_BYTE_ARRAY) {
                    all.page_bytes += page_bytes;
                }
            }
        }
        Ok((Needs { bytes: all.bytes.saturating_add(all.loading_bytes).max(all.opening_bytes), ..all }, in_pieces))
    }
}

/// Text is decoded as views of its pages, so a long value that a dictionary repeats is not copied for each row.
///
/// The timestamps of Spark would wrap as nanoseconds, outside the years 1677 to 2262. They alone have 96 bits.
fn as_views(fields: &Fields, has_96_bits: bool) -> Fields {
    let view = |field: &Field| match field.data_type() {
        DataType::Utf8 => DataType::Utf8View,
        DataType::Binary => DataType::BinaryView,
        DataType::Struct(inner) => DataType::Struct(as_views(inner, has_96_bits)),
        DataType::Timestamp(TimeUnit::Nanosecond, None) if has_96_bits => {
            DataType::Timestamp(TimeUnit::Microsecond, None)
        }
        other => other.clone(),
    };
    fields.iter().map(|field| (**field).clone().with_data_type(view(field))).collect()
}

fn footer(file: &Section, allowance: &Allowance) -> Result<ArrowReaderMetadata, Stop> {
    if file.len() < 12 || !file.ends_with(MAGIC)? {
        let cause = match file.array(0) {
            Ok(start) if &start == MAGIC => "it does not end as Parquet does, so it may have been cut short",
            Ok(start) if &start == b"PARE" => "it is encrypted",
            _ => "it does not start as Parquet does",
        };
        return Err(Stop::Io(io::Error::new(io::ErrorKind::InvalidData, cause)));
    }
    let length = file.part(0, u32::from_le_bytes(file.array(file.len() - 8)?))?.len() as usize;
    (allowance.hold)(allowance.check(FOOTER_GROWTH * length, "its footer", "split it into several files")?)?;
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let lean = options.clone().with_column_stats_policy(SkipAll).with_size_stats_policy(SkipAll);
    let plain = ArrowReaderMetadata::load(file, lean.with_encoding_stats_policy(SkipAll))?;
    let has_96_bits = plain.parquet_schema().columns().iter().any(|it| it.physical_type() == Type::INT96);
    let options = options.with_schema(Arc::new(Schema::new(as_views(plain.schema().fields(), has_96_bits))));
    (allowance.hold)(plain.metadata().memory_size())?;
    Ok(ArrowReaderMetadata::try_new(plain.metadata().clone(), options)?)
}

impl From<ParquetError> for Stop {
    fn from(error: ParquetError) -> Self {
        Stop::damaged(error)
    }
}

impl Source for Reader<'_> {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn appetite(&self) -> (usize, usize) {
        let groups = self.metadata.metadata().row_groups().iter().enumerate();
        let largest = groups.max_by_key(|(_, group)| group.total_byte_size());
        let plan = largest.and_then(|(group, _)| self.plan(group, self.allowance.most).ok());
        (self.parts.len(), plan.map_or(0, |plan| plan.bytes))
    }

    fn read_part(&self, batch_rows: usize, consumer: &mut dyn Consumer) -> Result<bool, Stop> {
        let Some(part) = self.parts.get(self.next.fetch_add(1, Ordering::Relaxed)) else { return Ok(false) };
        let mut converter = Converter::new(&self.layout, batch_rows, part.before + part.rows.start as u64, consumer);
        let Plan { bytes, rows, in_pieces, longest } = self.plan(part.group, self.allowance.most)?;
        if bytes > self.allowance.most {
            return Err(self.too_large());
        }
        converter.reserve(bytes)?;
        if self.fields.is_empty() {
            return converter.push(&[], part.rows.len()).map(|()| true);
        }
        let (file, metadata, group) = (&self.file, &**self.metadata.metadata(), part.group);
        let cut =
            pieces::Group { file, metadata, group, in_pieces: &in_pieces, longest, has_overflowed: Arc::default() };
        let batches = if in_pieces.is_empty() {
            let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), self.metadata.clone())
                .with_row_groups(vec![group])
                .with_projection(self.projection.clone())
                .with_batch_size(rows);
            if part.rows.len() as i64 != metadata.row_group(group).num_rows() {
                builder = builder.with_row_selection_policy(RowSelectionPolicy::Selectors);
                builder = builder.with_offset(part.rows.start).with_limit(part.rows.len());
            }
            builder.build()?
        } else {
            let types = Some(self.metadata.schema().fields());
            let levels = parquet_to_arrow_field_levels(self.metadata.parquet_schema(), self.projection.clone(), types)?;
            ParquetRecordBatchReader::try_new_with_row_groups(&levels, &cut, rows, None)?
        };
        let places: Vec<usize> =
            self.layout.read_columns().map(|(_, at)| self.fields.partition_point(|&it| it < at)).collect();
        let mut rows = 0;
        for batch in batches {
            let has_overflowed = || cut.has_overflowed.load(Ordering::Relaxed);
            let batch =
                batch.map_err(|error| if has_overflowed() { self.too_large() } else { Stop::damaged(error) })?;
            converter.push(&places.iter().map(|&at| batch.column(at).clone()).collect::<Vec<_>>(), batch.num_rows())?;
            rows += batch.num_rows();
        }
        if rows == part.rows.len() { Ok(true) } else { Err(Stop::damaged("a row group lacks rows")) }
    }
}
