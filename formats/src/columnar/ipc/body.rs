//! Reads the columns of a record batch a window of rows at a time, since one batch may be a whole table.
//!
//! Each buffer is a stream of its own. Only views point anywhere, so the buffers that a window's views use are held whole.
//! So are the runs of a column that is run-end encoded.

use std::io::{self, Read};

use arrow_array::{ArrayRef, make_array};
use arrow_buffer::{Buffer, MutableBuffer};
use arrow_data::{ArrayData, BufferSpec, ByteView, MAX_INLINE_VIEW_LEN, layout};
use arrow_ipc::CompressionType;
use arrow_schema::{DataType, Field, Fields};

use crate::columnar::read::Stop;
use crate::columnar::section::Section;

/// Is told of each allocation beforehand, with the bytes and whether they outlast the window.
pub type Charge<'a> = &'a mut dyn FnMut(usize, bool) -> Result<(), Stop>;

/// The state of zstd's decoder, besides the bytes that it looks back on, and the most of those that it accepts.
#[cfg(feature = "zstd")]
const ZSTD: (u64, u32) = (256 << 10, 27);

/// One buffer in the file.
#[derive(Clone)]
struct Stored {
    bytes: Section,
    codec: Option<CompressionType>,
    /// Once it is decompressed.
    length: u64,
}

impl Stored {
    fn open(&self, charge: &mut dyn FnMut(usize) -> Result<(), Stop>) -> Result<Stream, Stop> {
        let (bytes, mut charge) = (self.bytes.clone(), |most: u64| charge(most as usize));
        let decoder: Option<Box<dyn Read>> = match self.codec {
            None => None,
            Some(CompressionType::LZ4_FRAME) => {
                // The header gives the size of a block. The decoder holds one as it is stored, and two decompressed.
                charge(3 << (8 + 2 * (bytes.array::<6>(0)?[5] >> 4 & 7)))?;
                Some(Box::new(lz4_flex::frame::FrameDecoder::new(bytes.clone())))
            }
            #[cfg(feature = "zstd")]
            Some(CompressionType::ZSTD) => {
                // A frame of one segment looks back on all of itself.
                let [.., flags, window] = bytes.array::<6>(0)?;
                let log = if flags & 0x20 == 0 { 10 + u32::from(window).div_ceil(8) } else { ZSTD.1 };
                charge(ZSTD.0 + self.length.min(1 << log))?;
                Some(Box::new(zstd::Decoder::new(bytes.clone())?))
            }
            Some(other) => return Err(Stop::damaged(format_args!("this build lacks the compression {other:?}"))),
        };
        Ok(Stream { bytes, decoder, left: self.length })
    }
}

struct Stream {
    bytes: Section,
    decoder: Option<Box<dyn Read>>,
    left: u64,
}

impl Stream {
    fn count(&mut self, length: u64) -> Result<(), Stop> {
        self.left = self.left.checked_sub(length).ok_or_else(|| Stop::damaged("a buffer is too short"))?;
        Ok(())
    }

    fn skip(&mut self, length: u64) -> Result<(), Stop> {
        self.count(length)?;
        match &mut self.decoder {
            Some(decoder) => _ = io::copy(&mut decoder.take(length), &mut io::sink())?,
            None => self.bytes = self.bytes.after(length)?,
        }
        Ok(())
    }

    /// The next bytes, behind some that the caller has.
    fn take(&mut self, before: &[u8], length: usize, charge: Charge) -> Result<MutableBuffer, Stop> {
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
pub struct Body<'a> {
    batch: arrow_ipc::RecordBatch<'a>,
    bytes: &'a Section,
    /// How many nodes, buffers, and counts of the buffers of views have been taken.
    taken: [usize; 3],
}

impl<'a> Body<'a> {
    pub fn new(batch: arrow_ipc::RecordBatch<'a>, bytes: &'a Section) -> Self {
        Self { batch, bytes, taken: [0; 3] }
    }

    /// The next field: whether it has nulls, and its own buffers, of which the first says where they are.
    fn field(&mut self, kind: &DataType) -> Result<(bool, Vec<arrow_ipc::Buffer>), Stop> {
        let ([nodes, buffers, counts], layout) = (&mut self.taken, layout(kind));
        let short = || Stop::damaged("a batch has fewer fields than its schema");
        let node = self.batch.nodes().and_then(|all| all.iter().nth(*nodes)).ok_or_else(short)?;
        let mut count = usize::from(layout.can_contain_null_mask) + layout.buffers.len();
        if layout.variadic {
            let more = self.batch.variadicBufferCounts().and_then(|all| all.iter().nth(*counts)).ok_or_else(short)?;
            (count, *counts) = (count.saturating_add(more as usize), *counts + 1);
        }
        let own: Vec<_> = self.batch.buffers().ok_or_else(short)?.iter().skip(*buffers).take(count).copied().collect();
        (*nodes, *buffers) = (*nodes + 1, *buffers + own.len());
        if own.len() == count { Ok((node.null_count() > 0, own)) } else { Err(short()) }
    }

    /// How many values the next field has.
    fn next_length(&self) -> usize {
        self.batch.nodes().and_then(|all| all.iter().nth(self.taken[0])).map_or(0, |node| node.length() as usize)
    }

    /// Passes over the next field.
    pub fn skip(&mut self, kind: &DataType) -> Result<(), Stop> {
        use DataType::*;
        self.field(kind)?;
        let inner: Fields = match kind {
            List(it) | LargeList(it) | ListView(it) | LargeListView(it) | FixedSizeList(it, _) | Map(it, _) => {
                [it.clone()].into()
            }
            RunEndEncoded(ends, values) => [ends.clone(), values.clone()].into(),
            Union(fields, _) => fields.iter().map(|(_, field)| field.clone()).collect(),
            Struct(fields) => fields.clone(),
            _ => Fields::empty(),
        };
        inner.iter().try_for_each(|field| self.skip(field.data_type()))
    }

    fn locate(&self, buffer: &arrow_ipc::Buffer) -> Result<Stored, Stop> {
        let bytes = self.bytes.part(buffer.offset(), buffer.length())?;
        let Some(compression) = self.batch.compression().filter(|_| bytes.len() > 0) else {
            return Ok(Stored { length: bytes.len(), bytes, codec: None });
        };
        let (length, bytes) = (i64::from_le_bytes(bytes.array(0)?), bytes.after(8)?);
        Ok(match u64::try_from(length) {
            Ok(length) => Stored { bytes, codec: (length > 0).then_some(compression.codec()), length },
            Err(_) => Stored { length: bytes.len(), bytes, codec: None },
        })
    }

    /// Opens the next field at a row that is a multiple of eight. `dictionaries` gives those in it, in preorder.
    pub fn open(
        &mut self,
        kind: &DataType,
        row: u64,
        dictionaries: &mut dyn Iterator<Item = Option<ArrayRef>>,
        charge: Charge,
    ) -> Result<Column, Stop> {
        let rows = self.next_length();
        let ((has_nulls, buffers), specs) = (self.field(kind)?, layout(kind).buffers);
        let runs = match kind {
            DataType::RunEndEncoded(ends, values) => {
                let mut whole = |field: &Field| {
                    let (rows, charge) = (self.next_length(), &mut |bytes, _| charge(bytes, true));
                    Ok::<_, Stop>(self.open(field.data_type(), 0, dictionaries, charge)?.read(rows, charge)?.to_data())
                };
                let data = ArrayData::try_new(kind.clone(), rows, None, 0, vec![], vec![whole(ends)?, whole(values)?]);
                Some((make_array(data.map_err(Stop::damaged)?), row as usize))
            }
            _ => None,
        };
        let mut stored = buffers.iter().map(|buffer| self.locate(buffer)).collect::<Result<Vec<_>, _>>()?.into_iter();
        let mut open = |stored: Stored, spec: &BufferSpec| {
            let mut stream = stored.open(&mut |bytes| charge(bytes, true))?;
            stream.skip(bytes_of(spec, row)).map(|()| stream)
        };
        let nulls = stored.next().filter(|_| has_nulls).map(|it| open(it, &BufferSpec::BitMap)).transpose()?;
        let streams = specs.iter().zip(&mut stored).map(|(spec, it)| open(it, spec)).collect::<Result<_, _>>()?;
        let viewed = stored.map(|it| (it, None)).collect();
        let inner = match kind {
            DataType::Struct(fields) => fields.iter().map(|field| field.data_type()).collect(),
            _ => Vec::new(),
        };
        let is_encoded = matches!(kind, DataType::Dictionary(..));
        let dictionary = is_encoded.then(|| dictionaries.next().flatten().ok_or(Stop::damaged("a dictionary is gone")));
        Ok(Column {
            dictionary: dictionary.transpose()?,
            inner: inner.into_iter().map(|it| self.open(it, row, dictionaries, charge)).collect::<Result<_, _>>()?,
            kind: kind.clone(),
            specs,
            nulls,
            streams,
            viewed,
            last_offset: None,
            runs,
        })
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
pub struct Column {
    kind: DataType,
    specs: Vec<BufferSpec>,
    nulls: Option<Stream>,
    streams: Vec<Stream>,
    /// The buffers that views point into, with the bytes of those that the last window used.
    viewed: Vec<(Stored, Option<Buffer>)>,
    /// Where the next text starts, once that has been read.
    last_offset: Option<u64>,
    inner: Vec<Column>,
    dictionary: Option<ArrayRef>,
    /// All of a column that is run-end encoded, and its next row.
    runs: Option<(ArrayRef, usize)>,
}

impl Column {
    /// The bytes of text in the whole batch.
    pub fn text_bytes(&self) -> u64 {
        let own = self.streams.get(1).map_or(0, |texts| texts.left);
        let viewed = self.viewed.iter().map(|(stored, _)| stored.length);
        viewed.chain(self.inner.iter().map(Column::text_bytes)).fold(own, u64::saturating_add)
    }

    /// The next rows. All windows but the last have a multiple of eight.
    pub fn read(&mut self, rows: usize, charge: Charge) -> Result<ArrayRef, Stop> {
        if let Some((runs, next)) = &mut self.runs {
            let first = std::mem::replace(next, *next + rows);
            return if *next <= runs.len() {
                Ok(runs.slice(first, rows))
            } else {
                Err(Stop::damaged("a column is too short"))
            };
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
        let inner = inner.collect::<Result<_, Stop>>()?;
        let data = ArrayData::try_new(self.kind.clone(), rows, nulls.map(Into::into), 0, buffers, inner);
        data.map(make_array).map_err(Stop::damaged)
    }

    /// The offsets of the next texts, from zero, and their bytes.
    fn texts(&mut self, width: usize, rows: usize, charge: Charge) -> Result<[Buffer; 2], Stop> {
        let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte));
        let mut end = match self.last_offset {
            Some(offset) => offset,
            None if rows == 0 => 0,
            None => {
                let first = number(&self.streams[0].take(&[], width, charge)?);
                self.streams[1].skip(first).map(|()| first)?
            }
        };
        let (start, mut offsets) = (end, self.streams[0].take(&[0; 8][..width], rows.saturating_mul(width), charge)?);
        for offset in offsets[width..].chunks_exact_mut(width) {
            end = number(offset);
            offset.copy_from_slice(&end.wrapping_sub(start).to_le_bytes()[..width]);
        }
        self.last_offset = Some(end);
        Ok([offsets.into(), self.streams[1].take(&[], end.wrapping_sub(start) as usize, charge)?.into()])
    }

    /// The buffers that some views point into, with empty ones in the place of the others.
    fn viewed(&mut self, views: &Buffer, charge: Charge) -> Result<Vec<Buffer>, Stop> {
        let mut is_used = vec![false; self.viewed.len()];
        let views = views.typed_data::<u128>().iter().map(|&view| ByteView::from(view));
        for view in views.filter(|view| view.length > MAX_INLINE_VIEW_LEN) {
            is_used.get_mut(view.buffer_index as usize).into_iter().for_each(|is_used| *is_used = true);
        }
        self.viewed.iter_mut().zip(&is_used).filter(|(_, is_used)| !**is_used).for_each(|(it, _)| it.1 = None);
        let load = |((stored, held), is_used): (&mut (Stored, Option<Buffer>), bool)| match held {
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
