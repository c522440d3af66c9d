//! Writes row groups side by side. Each is encoded in memory, and appended to the file when it has its share of that.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_schema::DataType;
use parking_lot::Mutex;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, Encoding};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::ColumnPath;

use crate::format::columnar::codec::{FileEncoder, Out};
use crate::{Layout, RecordBatchBuilder};

/// A smaller row group is not worth its entry in the footer.
const LEAST_GROUP_BYTES: usize = 1 << 20;

/// A larger row group compresses no better.
const MOST_GROUP_BYTES: usize = 32 << 20;

/// The most rows of a group: readers share a file out by them.
const GROUP_ROWS: usize = 1 << 20;

/// The entry of a column chunk in the footer, as it is held and as it is written.
const CHUNK_BYTES: usize = 1 << 10;

/// What the encoders of a column hold besides what they report.
const COLUMN_BYTES: usize = 64 << 10;

#[derive(Default)]
struct OpenRowGroup {
    columns: Vec<ArrowColumnWriter>,
    rows: usize,
}

struct ParquetEncoder {
    arrays: RecordBatchBuilder,
    factory: ArrowRowGroupWriterFactory,
    file: Mutex<SerializedFileWriter<Vec<u8>>>,
    /// A call takes the first that is free, so calls that take turns fill only the first.
    groups: Vec<Mutex<OpenRowGroup>>,
    group_bytes: usize,
    appended: AtomicUsize,
}

pub fn create(layout: &Layout, bytes: usize, threads: usize) -> io::Result<Box<dyn FileEncoder>> {
    let arrays = RecordBatchBuilder::new(layout);
    let schema = &arrays.schema;
    // One group more is held while it is copied to the file.
    let count = (bytes / LEAST_GROUP_BYTES).saturating_sub(1).clamp(1, threads.max(1));
    let group_bytes = (bytes / (count + 1)).clamp(LEAST_GROUP_BYTES, MOST_GROUP_BYTES);
    let page_bytes = (group_bytes / schema.fields().len() / 4).clamp(4 << 10, 1 << 20);
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
        .set_data_page_size_limit(page_bytes)
        .set_dictionary_page_size_limit(page_bytes);
    for field in schema.fields().iter().filter(|field| field.data_type() != &DataType::Utf8) {
        let path = ColumnPath::new(vec![field.name().clone()]);
        properties = properties.set_column_dictionary_enabled(path.clone(), false);
        if field.data_type() == &DataType::Int64 {
            properties = properties.set_column_encoding(path, Encoding::DELTA_BINARY_PACKED);
        }
    }
    let writer = ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties.build()))?;
    let (file, factory) = writer.into_serialized_writer()?;
    let groups = (0..count).map(|_| Mutex::default()).collect();
    Ok(Box::new(ParquetEncoder { arrays, factory, file: file.into(), groups, group_bytes, appended: 0.into() }))
}

impl ParquetEncoder {
    fn append(&self, group: &mut OpenRowGroup, out: Out) -> Result<()> {
        let chunks = std::mem::take(group).columns.into_iter().map(ArrowColumnWriter::close);
        let chunks = chunks.collect::<Result<Vec<_>>>()?;
        let mut file = self.file.lock();
        let mut writer = file.next_row_group()?;
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut writer))?;
        writer.close()?;
        self.appended.fetch_add(1, Ordering::Relaxed);
        out(&std::mem::take(file.inner_mut()));
        Ok(())
    }
}

impl FileEncoder for ParquetEncoder {
    fn write(&self, cells: &[u8], out: Out) -> io::Result<()> {
        let batch = self.arrays.of_flat(cells)?;
        let mut group = self.groups.iter().find_map(Mutex::try_lock).unwrap_or_else(|| self.groups[0].lock());
        if group.columns.is_empty() {
            group.columns = self.factory.create_column_writers(0)?;
        }
        for ((writer, field), array) in group.columns.iter_mut().zip(self.arrays.schema.fields()).zip(batch.columns()) {
            compute_leaves(field, array)?.iter().try_for_each(|leaf| writer.write(leaf))?;
        }
        group.rows += batch.num_rows();
        let bytes: usize = group.columns.iter().map(ArrowColumnWriter::memory_size).sum();
        if bytes >= self.group_bytes || group.rows >= GROUP_ROWS {
            self.append(&mut group, out)?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>, out: Out) -> io::Result<()> {
        for mut group in self.groups.iter().map(Mutex::lock).filter(|group| group.rows > 0) {
            self.append(&mut group, out)?;
        }
        out(&self.file.into_inner().into_inner()?);
        Ok(())
    }

    fn bytes(&self) -> usize {
        let columns = self.arrays.schema.fields().len();
        let groups = self.groups.len() + 1;
        let footer = (self.appended.load(Ordering::Relaxed) + groups) * columns * CHUNK_BYTES;
        groups * (self.group_bytes + columns * COLUMN_BYTES) + footer
    }
}
