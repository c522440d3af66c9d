//! Shares out the row groups of a file, and large ones in splits.
//!
//! The file holds its footer. A thread holds a page or two of each column that is read, and their dictionaries.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufReader;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_schema::{DataType, Field, Fields, Schema, TimeUnit};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, RowGroups, RowSelector,
};
use parquet::arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels};
use parquet::basic::{Compression, Encoding, Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::metadata::ParquetStatisticsPolicy::SkipAll;
use parquet::file::reader::{ChunkReader, Length};

use super::pages::{self, MemoryNeeds};
use super::pieces::{self, RowGroupPages};
use super::types;
use crate::format::abort::Abort;
use crate::format::columnar::arrow::file_range::FileRange;
use crate::format::columnar::arrow::load::{ArrayLoader, match_fields};
use crate::format::columnar::codec::FileDecoder;
use crate::{Consumer, Layout, ReadBudget};

const MAGIC: &[u8; 4] = b"PAR1";

/// A column chunk takes some 50 bytes in the footer, and 400 once that is decoded.
const FOOTER_GROWTH: usize = 10;

/// A row group is cut into splits of no fewer rows than this, because each split walks the pages before it.
const SPLIT_ROWS: usize = 1 << 20;

/// With more splits of one row group, those walks would grow with the square of its size.
const MOST_SPLITS: usize = 16;

/// The values of one batch from the decoder, which then stay in a second-level cache.
const BATCH_BYTES: usize = 256 << 10;

/// The fraction of the allowance to which one batch may grow at worst, if its values share prefixes.
const GROWTH_SHARE: usize = 16;

/// The fraction of the allowance from which a row group is read in pieces where it can be, though that is slower.
const PIECES_SHARE: usize = 3;

/// What the decoders of a column hold besides its pages.
const COLUMN_BYTES: u64 = 64 << 10;

impl Length for FileRange {
    fn len(&self) -> u64 {
        self.len()
    }
}

impl ChunkReader for FileRange {
    type T = BufReader<FileRange>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(1 << 10, self.after(start)?))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        Ok(self.part(start, length)?.into_bytes()?.into())
    }
}

/// Some rows of a group.
struct RowGroupSplit {
    group: usize,
    rows: Range<usize>,
    /// The rows of the file before the group.
    before: u64,
}

/// How a row group is read.
struct GroupPlan {
    /// What a thread holds.
    bytes: usize,
    /// The rows of a batch.
    batch_size: usize,
    /// The leaves whose pages are cut, and the bytes that one of their values may have.
    in_pieces: Vec<usize>,
    longest: usize,
}

struct ParquetDecoder<'a> {
    file: FileRange,
    metadata: Arc<ParquetMetaData>,
    layout: Layout,
    /// For each column that is read, the place of its field among those that are decoded.
    places: Vec<usize>,
    projection: ProjectionMask,
    levels: FieldLevels,
    splits: Vec<RowGroupSplit>,
    next: AtomicUsize,
    allowance: ReadBudget<'a>,
}

pub fn open<'a>(file: File, layout: Layout, allowance: ReadBudget<'a>) -> Result<Box<dyn FileDecoder + 'a>, Abort> {
    let file = FileRange::whole(file)?;
    let footer = read_footer(&file, &allowance)?;
    let layout = match_fields(layout, &types::as_written(&footer)).map_err(Abort::Columns)?;
    let fields: BTreeSet<usize> = layout.read_columns().map(|(_, field)| field).collect();
    let places = layout.read_columns().map(|(_, field)| fields.range(..field).count()).collect();
    let mut splits = Vec::new();
    let mut before = 0_u64;
    for (group, about) in footer.metadata().row_groups().iter().enumerate() {
        let rows = usize::try_from(about.num_rows()).map_err(Abort::damaged)?;
        // With no columns, all rows are the same one, and two show that they merge.
        let rows = if fields.is_empty() { rows.min(2) } else { rows };
        let step = rows.div_ceil((rows / SPLIT_ROWS).clamp(1, MOST_SPLITS)).max(1);
        splits.extend((0..rows).step_by(step).map(|at| RowGroupSplit { group, rows: at..rows.min(at + step), before }));
        before = before.saturating_add(rows as u64);
    }
    let projection = ProjectionMask::roots(footer.parquet_schema(), fields);
    let hint = Some(footer.schema().fields());
    let levels = parquet_to_arrow_field_levels(footer.parquet_schema(), projection.clone(), hint)?;
    let metadata = footer.metadata().clone();
    Ok(Box::new(ParquetDecoder {
        file,
        metadata,
        layout,
        places,
        projection,
        levels,
        splits,
        next: 0.into(),
        allowance,
    }))
}

impl ParquetDecoder<'_> {
    /// How a row group is best read within the allowance.
    fn plan(&self, group: usize) -> Result<GroupPlan, Abort> {
        let most = self.allowance.most;
        let whole = self.needs(group, false)?;
        let is_one_split = (self.metadata.row_group(group).num_rows() as usize) < 2 * SPLIT_ROWS;
        let is_large = is_one_split && whole.0.bytes as usize > most / PIECES_SHARE;
        let (needs, in_pieces) = if is_large { self.needs(group, true)? } else { whole };
        let grown_rows = (most / GROWTH_SHARE).checked_div(needs.page_bytes as usize);
        let rows = (BATCH_BYTES / needs.row_bytes.max(1) as usize).min(grown_rows.unwrap_or(usize::MAX)).max(1);
        // A long value is in a piece, in the copy that joins that to its levels, and in the piece that a batch still has.
        let longest = if in_pieces.is_empty() { 0 } else { most / GROWTH_SHARE };
        let bytes = needs.bytes.saturating_add(needs.page_bytes * rows as u64 + 3 * longest as u64) as usize;
        Ok(GroupPlan { bytes, batch_size: rows, in_pieces, longest })
    }

    /// Refuses a file, with what its most demanding row group takes when it is read as it is.
    fn too_large(&self) -> Abort {
        let needs = (0..self.metadata.num_row_groups()).filter_map(|group| self.needs(group, false).ok());
        let bytes = needs.map(|(it, _)| (it.bytes + it.page_bytes) as usize).fold(self.allowance.most, usize::max);
        self.allowance.refusal(bytes, "a page of each column", "write smaller row groups or pages")
    }

    /// What a row group takes, and the columns that it then reads in pieces. Its `page_bytes` are what one row may grow to
    /// when it is decoded.
    fn needs(&self, group: usize, may_cut: bool) -> Result<(MemoryNeeds, Vec<usize>), Abort> {
        let mut all = MemoryNeeds { bytes: 2 * BATCH_BYTES as u64, ..MemoryNeeds::default() };
        let mut in_pieces = Vec::new();
        let chunks = self.metadata.row_group(group).columns().iter().enumerate();
        for (leaf, chunk) in chunks.filter(|(leaf, _)| self.projection.leaf_included(*leaf)) {
            if chunk.compression() == Compression::LZO {
                return Err(Abort::damaged("it has LZO; Snappy, gzip, Brotli, LZ4 and zstd are read"));
            }
            let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
            let pages = self.file.part(start, chunk.compressed_size())?;
            let mut needs = pages::needs(pages, chunk.column_type() == Type::BYTE_ARRAY)?;
            if let Some(bytes) = pieces::bytes(chunk, &needs).filter(|_| may_cut) {
                needs = MemoryNeeds { bytes, loading_bytes: 0, ..needs };
                in_pieces.push(leaf);
            } else if matches!(chunk.compression(), Compression::BROTLI(_)) {
                // Brotli's decoder has a buffer and a window, each as large as the page.
                needs.loading_bytes += 2 * needs.page_bytes;
                needs.opening_bytes += 2 * needs.bytes;
            }
            all.loading_bytes = all.loading_bytes.max(needs.loading_bytes);
            all.bytes = all.bytes.saturating_add(needs.bytes).saturating_add(COLUMN_BYTES);
            all.opening_bytes = all.opening_bytes.max(all.bytes.saturating_add(needs.opening_bytes));
            all.row_bytes += needs.row_bytes + size_of::<u128>() as u64;
            // Each value may repeat a prefix that is nearly as long as its page.
            if chunk.encodings().any(|encoding| encoding == Encoding::DELTA_BYTE_ARRAY) {
                all.page_bytes += needs.page_bytes;
            }
        }
        all.bytes = all.bytes.saturating_add(all.loading_bytes).max(all.opening_bytes);
        Ok((all, in_pieces))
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

fn read_footer(file: &FileRange, allowance: &ReadBudget) -> Result<ArrowReaderMetadata, Abort> {
    if file.len() < 12 || !file.ends_with(MAGIC)? {
        let cause = match file.array(0) {
            Ok(start) if &start == MAGIC => "it does not end as Parquet does, so it may have been cut short",
            Ok(start) if &start == b"PARE" => "it is encrypted",
            _ => "it does not start as Parquet does",
        };
        return Err(Abort::invalid(cause));
    }
    let length = file.part(0, u32::from_le_bytes(file.array(file.len() - 8)?))?.len() as usize;
    allowance.reserve(FOOTER_GROWTH * length, "its footer", "split it into several files")?;
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let lean = options.clone().with_column_stats_policy(SkipAll).with_size_stats_policy(SkipAll);
    let plain = ArrowReaderMetadata::load(file, lean.with_encoding_stats_policy(SkipAll))?;
    let has_96_bits = plain.parquet_schema().columns().iter().any(|it| it.physical_type() == Type::INT96);
    let options = options.with_schema(Arc::new(Schema::new(as_views(plain.schema().fields(), has_96_bits))));
    (allowance.hold)(plain.metadata().memory_size())?;
    Ok(ArrowReaderMetadata::try_new(plain.metadata().clone(), options)?)
}

impl From<ParquetError> for Abort {
    fn from(error: ParquetError) -> Self {
        Abort::damaged(error)
    }
}

impl FileDecoder for ParquetDecoder<'_> {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn parallelism(&self) -> (usize, usize) {
        let groups = self.metadata.row_groups().iter().enumerate();
        let largest = groups.max_by_key(|(_, group)| group.total_byte_size());
        let plan = largest.and_then(|(group, _)| self.plan(group).ok());
        (self.splits.len(), plan.map_or(0, |plan| plan.bytes))
    }

    fn read_split(&self, batch_rows: usize, consumer: &mut dyn Consumer) -> Result<bool, Abort> {
        let Some(split) = self.splits.get(self.next.fetch_add(1, Ordering::Relaxed)) else { return Ok(false) };
        let Self { file, metadata, layout, .. } = self;
        let RowGroupSplit { group, ref rows, before } = *split;
        let mut loader = ArrayLoader::new(layout, batch_rows, before + rows.start as u64, consumer);
        let GroupPlan { bytes, batch_size, ref in_pieces, longest } = self.plan(group)?;
        if bytes > self.allowance.most {
            return Err(self.too_large());
        }
        loader.reserve(bytes)?;
        if self.places.is_empty() {
            return loader.push(&[], rows.len()).map(|()| true);
        }
        let pages = RowGroupPages { file, metadata, group, in_pieces, longest, has_overflowed: Arc::default() };
        let selection = || vec![RowSelector::skip(rows.start), RowSelector::select(rows.len())].into();
        let selection = (rows.len() != pages.num_rows()).then(selection);
        let batch_size = batch_size.min(rows.len());
        let mut count = 0;
        for batch in ParquetRecordBatchReader::try_new_with_row_groups(&self.levels, &pages, batch_size, selection)? {
            let has_overflowed = pages.has_overflowed.load(Ordering::Relaxed);
            let batch = batch.map_err(|error| if has_overflowed { self.too_large() } else { Abort::damaged(error) })?;
            let arrays: Vec<_> = self.places.iter().map(|&at| batch.column(at).clone()).collect();
            loader.push(&arrays, batch.num_rows())?;
            count += batch.num_rows();
        }
        if count == rows.len() { Ok(true) } else { Err(Abort::damaged("a row group lacks rows")) }
    }
}
