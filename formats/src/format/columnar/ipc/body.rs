//! Reads the columns of a record batch a window of rows at a time, since one batch may be a whole table.
//!
//! Each buffer is a stream of its own. Only views point anywhere, so the buffers that a window's views use are held whole.
//! So are the runs of a column that is run-end encoded.

use std::io::{self, Read};

use arrow_array::{ArrayRef, make_array};
use arrow_buffer::{Buffer, MutableBuffer};
use arrow_data::{ArrayData, BufferSpec, ByteView, MAX_INLINE_VIEW_LEN, layout};
use arrow_ipc::CompressionType;
use arrow_schema::{DataType, Field, FieldRef};

use crate::format::abort::Abort;
use crate::format::columnar::arrow::file_range::FileRange;

/// Is told of each allocation beforehand, with the bytes and whether they outlast the window.
pub type Charge<'a> = &'a mut dyn FnMut(usize, bool) -> Result<(), Abort>;

/// One buffer in the file.
#[derive(Clone)]
struct StoredBuffer {
    bytes: FileRange,
    codec: Option<CompressionType>,
    /// The length once it is decompressed.
    length: u64,
}

impl StoredBuffer {
    fn open(&self, charge: &mut dyn FnMut(usize) -> Result<(), Abort>) -> Result<BufferReader, Abort> {
        let bytes = self.bytes.clone();
        let decoder: Option<Box<dyn Read>> = match self.codec {
            None => None,
            Some(CompressionType::LZ4_FRAME) => {
                // The header gives the size of a block. The decoder holds one as it is stored, and two decompressed.
                charge(3 << (8 + 2 * (bytes.array::<6>(0)?[5] >> 4 & 7)))?;
                Some(Box::new(lz4_flex::frame::FrameDecoder::new(bytes.clone())))
            }
            #[cfg(feature = "zstd")]
            Some(CompressionType::ZSTD) => {
                /// The state of zstd's decoder, besides the bytes that it looks back on.
                const ZSTD_STATE_BYTES: usize = 256 << 10;
                /// The decoder refuses a larger window by default.
                const LARGEST_WINDOW_LOG: u32 = 27;
                // A frame of one segment looks back on all of itself.
                let [.., flags, window] = bytes.array::<6>(0)?;
                let log = if flags & 0x20 == 0 { 10 + u32::from(window).div_ceil(8) } else { LARGEST_WINDOW_LOG };
                charge(ZSTD_STATE_BYTES + self.length.min(1 << log) as usize)?;
                Some(Box::new(zstd::Decoder::new(bytes.clone())?))
            }
            Some(other) => return Err(Abort::damaged(format_args!("this build lacks the compression {other:?}"))),
        };
        Ok(BufferReader { bytes, decoder, left: self.length })
    }
}

struct BufferReader {
    bytes: FileRange,
    decoder: Option<Box<dyn Read>>,
    left: u64,
}

impl BufferReader {
    fn count(&mut self, length: u64) -> Result<(), Abort> {
        self.left
            .checked_sub(length)
            .map(|left| self.left = left)
            .ok_or_else(|| Abort::damaged("a buffer is too short"))
    }

    fn skip(&mut self, length: u64) -> Result<(), Abort> {
        self.count(length)?;
        match &mut self.decoder {
            Some(decoder) => _ = io::copy(&mut decoder.take(length), &mut io::sink())?,
            None => self.bytes = self.bytes.after(length)?,
        }
        Ok(())
    }

    /// The next bytes, behind some that the caller has.
    fn take(&mut self, before: &[u8], length: usize, charge: Charge) -> Result<MutableBuffer, Abort> {
        self.count(length as u64)?;
        charge(length, false)?;
        // Arrow's own alignment makes glibc leave slivers between its blocks, which then cannot be reused.
        let mut buffer = MutableBuffer::from(vec![0_u128; (before.len() + length).div_ceil(size_of::<u128>())]);
        buffer.truncate(before.len() + length);
        let (front, rest) = buffer.split_at_mut(before.len());
        front.copy_from_slice(before);
        self.decoder.as_deref_mut().unwrap_or(&mut self.bytes).read_exact(rest)?;
        Ok(buffer)
    }
}

/// The nodes and buffers of a batch, which list its fields in preorder.
pub struct BatchBody<'a> {
    bytes: &'a FileRange,
    codec: Option<CompressionType>,
    /// What has not been taken of the nodes, the buffers, and the counts of the buffers of views.
    nodes: Box<dyn Iterator<Item = &'a arrow_ipc::FieldNode> + 'a>,
    buffers: Box<dyn Iterator<Item = &'a arrow_ipc::Buffer> + 'a>,
    view_counts: Box<dyn Iterator<Item = i64> + 'a>,
}

impl<'a> BatchBody<'a> {
    pub fn new(batch: arrow_ipc::RecordBatch<'a>, bytes: &'a FileRange) -> Self {
        Self {
            bytes,
            codec: batch.compression().map(|compression| compression.codec()),
            nodes: Box::new(batch.nodes().into_iter().flatten()),
            buffers: Box::new(batch.buffers().into_iter().flatten()),
            view_counts: Box::new(batch.variadicBufferCounts().into_iter().flatten()),
        }
    }

    /// The node of the next field, and its own buffers, of which the first says where its nulls are.
    fn field(&mut self, kind: &DataType) -> Result<(&'a arrow_ipc::FieldNode, Vec<&'a arrow_ipc::Buffer>), Abort> {
        let short = || Abort::damaged("a batch has fewer fields than its schema");
        let layout = layout(kind);
        let viewed = if layout.variadic { self.view_counts.next().ok_or_else(short)? as usize } else { 0 };
        let count = viewed.saturating_add(usize::from(layout.can_contain_null_mask) + layout.buffers.len());
        let own: Vec<_> = self.buffers.by_ref().take(count).collect();
        self.nodes.next().filter(|_| own.len() == count).map(|node| (node, own)).ok_or_else(short)
    }

    /// Passes over the next field.
    pub fn skip(&mut self, kind: &DataType) -> Result<(), Abort> {
        use DataType::*;
        self.field(kind)?;
        let mut skip = |field: &FieldRef| self.skip(field.data_type());
        match kind {
            List(it) | LargeList(it) | ListView(it) | LargeListView(it) | FixedSizeList(it, _) | Map(it, _) => skip(it),
            RunEndEncoded(ends, values) => [ends, values].into_iter().try_for_each(skip),
            Union(fields, _) => fields.iter().try_for_each(|(_, field)| skip(field)),
            Struct(fields) => fields.iter().try_for_each(skip),
            _ => Ok(()),
        }
    }

    fn locate(&self, buffer: &arrow_ipc::Buffer) -> Result<StoredBuffer, Abort> {
        let mut bytes = self.bytes.part(buffer.offset(), buffer.length())?;
        // A compressed buffer starts with its length, which is negative if it was left as it is after all.
        if self.codec.is_some()
            && bytes.len() > 0
            && let Ok(length) = u64::try_from(i64::from_le_bytes(bytes.split_off(8)?.array(0)?))
        {
            return Ok(StoredBuffer { bytes, codec: self.codec.filter(|_| length > 0), length });
        }
        Ok(StoredBuffer { length: bytes.len(), bytes, codec: None })
    }

    /// Opens the next field at a row that is a multiple of eight. `dictionaries` gives those in it, in preorder.
    pub fn open(
        &mut self,
        kind: &DataType,
        row: u64,
        dictionaries: &mut dyn Iterator<Item = Option<ArrayRef>>,
        charge: Charge,
    ) -> Result<ColumnReader, Abort> {
        let (node, buffers) = self.field(kind)?;
        let mut stored = buffers.iter().map(|buffer| self.locate(buffer)).collect::<Result<Vec<_>, _>>()?.into_iter();
        let mut open = |stored: StoredBuffer, spec: &BufferSpec| {
            let mut stream = stored.open(&mut |bytes| charge(bytes, true))?;
            stream.skip(bytes_of(spec, row)).map(|()| stream)
        };
        let specs = layout(kind).buffers;
        let mut column = ColumnReader {
            kind: kind.clone(),
            rows: node.length() as usize,
            nulls: stored
                .next()
                .filter(|_| node.null_count() > 0)
                .map(|it| open(it, &BufferSpec::BitMap))
                .transpose()?,
            streams: specs.iter().zip(&mut stored).map(|(spec, it)| open(it, spec)).collect::<Result<_, _>>()?,
            viewed: stored.map(|it| (it, None)).collect(),
            specs,
            last_offset: None,
            inner: Vec::new(),
            dictionary: None,
            runs: None,
        };
        match kind {
            DataType::RunEndEncoded(ends, values) => {
                let charge = &mut |bytes, _| charge(bytes, true);
                let mut whole = |field: &Field| {
                    let mut inner = self.open(field.data_type(), 0, dictionaries, charge)?;
                    inner.read(inner.rows, charge).map(|array| array.to_data())
                };
                let data =
                    ArrayData::try_new(kind.clone(), column.rows, None, 0, vec![], vec![whole(ends)?, whole(values)?]);
                column.runs = Some((make_array(data.map_err(Abort::damaged)?), row as usize));
            }
            DataType::Struct(fields) => {
                let inner = fields.iter().map(|field| self.open(field.data_type(), row, dictionaries, charge));
                column.inner = inner.collect::<Result<_, _>>()?;
            }
            DataType::Dictionary(..) => {
                column.dictionary = Some(dictionaries.next().flatten().ok_or(Abort::damaged("a dictionary is gone"))?);
            }
            _ => {}
        }
        Ok(column)
    }
}

fn bytes_of(spec: &BufferSpec, rows: u64) -> u64 {
    match spec {
        BufferSpec::FixedWidth { byte_width, .. } => rows.saturating_mul(*byte_width as u64),
        BufferSpec::BitMap => rows.div_ceil(8),
        BufferSpec::VariableWidth | BufferSpec::AlwaysNull => 0,
    }
}

/// A field of a batch, of a type that can be read into a relation.
pub struct ColumnReader {
    kind: DataType,
    /// How many values the field has in the whole batch.
    rows: usize,
    specs: Vec<BufferSpec>,
    nulls: Option<BufferReader>,
    streams: Vec<BufferReader>,
    /// The buffers that views point into, with the bytes of those that the last window used.
    viewed: Vec<(StoredBuffer, Option<Buffer>)>,
    /// Where the next text starts, once that has been read.
    last_offset: Option<u64>,
    inner: Vec<ColumnReader>,
    dictionary: Option<ArrayRef>,
    /// All of a column that is run-end encoded, and its next row.
    runs: Option<(ArrayRef, usize)>,
}

impl ColumnReader {
    /// The bytes of text in the whole batch.
    pub fn text_bytes(&self) -> u64 {
        let own = self.streams.get(1).map_or(0, |texts| texts.left);
        let viewed = self.viewed.iter().map(|(stored, _)| stored.length);
        viewed.chain(self.inner.iter().map(ColumnReader::text_bytes)).fold(own, u64::saturating_add)
    }

    /// The next rows. All windows but the last have a multiple of eight.
    pub fn read(&mut self, rows: usize, charge: Charge) -> Result<ArrayRef, Abort> {
        if let Some((runs, next)) = &mut self.runs {
            let first = std::mem::replace(next, *next + rows);
            let slice = (*next <= runs.len()).then(|| runs.slice(first, rows));
            return slice.ok_or_else(|| Abort::damaged("a column is too short"));
        }
        let nulls = self.nulls.as_mut().map(|nulls| nulls.take(&[], rows.div_ceil(8), charge)).transpose()?;
        let mut buffers: Vec<Buffer> = match &self.specs[..] {
            [BufferSpec::FixedWidth { byte_width, .. }, _] => self.texts(*byte_width, rows, charge)?.into(),
            [spec] => vec![self.streams[0].take(&[], bytes_of(spec, rows as u64) as usize, charge)?.into()],
            _ => Vec::new(),
        };
        if !self.viewed.is_empty() {
            buffers.extend(self.viewed(&buffers[0], charge)?);
        }
        let inner = self.inner.iter_mut().map(|column| column.read(rows, charge));
        let inner = inner.chain(self.dictionary.clone().map(Ok)).map(|array| Ok(array?.to_data()));
        let inner = inner.collect::<Result<_, Abort>>()?;
        let data = ArrayData::try_new(self.kind.clone(), rows, nulls.map(Into::into), 0, buffers, inner);
        data.map(make_array).map_err(Abort::damaged)
    }

    /// The offsets of the next texts, from zero, and their bytes.
    fn texts(&mut self, width: usize, rows: usize, charge: Charge) -> Result<[Buffer; 2], Abort> {
        let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte));
        let mut end = match self.last_offset {
            Some(offset) => offset,
            None if rows == 0 => 0,
            None => {
                let first = number(&self.streams[0].take(&[], width, charge)?);
                self.streams[1].skip(first).map(|()| first)?
            }
        };
        let start = end;
        let mut offsets = self.streams[0].take(&[0; 8][..width], rows.saturating_mul(width), charge)?;
        for offset in offsets[width..].chunks_exact_mut(width) {
            end = number(offset);
            offset.copy_from_slice(&end.wrapping_sub(start).to_le_bytes()[..width]);
        }
        self.last_offset = Some(end);
        Ok([offsets.into(), self.streams[1].take(&[], end.wrapping_sub(start) as usize, charge)?.into()])
    }

    /// The buffers that some views point into, with empty ones in the place of the others.
    fn viewed(&mut self, views: &Buffer, charge: Charge) -> Result<Vec<Buffer>, Abort> {
        let mut is_used = vec![false; self.viewed.len()];
        let views = views.typed_data::<u128>().iter().map(|&view| ByteView::from(view));
        for view in views.filter(|view| view.length > MAX_INLINE_VIEW_LEN) {
            is_used.get_mut(view.buffer_index as usize).into_iter().for_each(|is_used| *is_used = true);
        }
        self.viewed.iter_mut().zip(&is_used).filter(|(_, is_used)| !**is_used).for_each(|(it, _)| it.1 = None);
        let load = |((stored, held), is_used): (&mut (StoredBuffer, Option<Buffer>), bool)| match held {
            _ if !is_used => Ok(Buffer::default()),
            Some(buffer) => charge(buffer.len(), false).map(|()| buffer.clone()),
            None => {
                let mut stream = stored.open(&mut |bytes| charge(bytes, false))?;
                Ok(held.insert(stream.take(&[], stored.length as usize, charge)?.into()).clone())
            }
        };
        self.viewed.iter_mut().zip(is_used).map(load).collect()
    }
}
