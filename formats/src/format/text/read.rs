//! Reads rows of text into columns, on any number of threads.
//!
//! Threads claim chunks in the order of the file, and finish the chunk that they hold even when another has met a bad
//! line. So the earliest fault that is reported is the first of the file, however the chunks were shared out.
//!
//! A thread holds one chunk, one batch and its pieces of a compressed file, and tells its [`Consumer`] how many bytes that is.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::chunks::{self, Chunk, ChunkBuffer, ChunkReader};
use super::compressed::{Codec, Decompressor};
use super::decode::{DecodedText, HEAD_BYTES, ReadSizes, decompressor_of, misencoded_line};
use super::delimited::{DelimitedParser, Splitter, longest_window};
use super::fault::{Fault, FilePosition, TextAbort};
use super::json::JsonParser;
use super::sniff::{self, CsvDialect, Hints};
use crate::batch::{BatchBuilder, NESTED_GROWTH};
use crate::{BadLine, Consumer, IoError, Layout, ReadError, Syntax};

/// A file of text, open for reading.
pub struct TextFile {
    path: PathBuf,
    layout: Layout,
    chunks: ChunkReader,
    /// The warnings about the dialect.
    warnings: Vec<BadLine>,
    findings: Mutex<Findings>,
}

/// What the threads have found besides rows.
#[derive(Default)]
struct Findings {
    is_stopped: bool,
    first_fault: Option<Fault>,
    first_warning: Option<Fault>,
    /// The first line that may be a gap or a row.
    first_gap: Option<Fault>,
    /// Where the last line starts that has values.
    last_values: u64,
}

/// The memory for each byte of a chunk.
fn growth(layout: &Layout) -> usize {
    match layout.syntax {
        syntax if syntax.is_json() && layout.has_shapes() => 2 * NESTED_GROWTH,
        _ if layout.has_shapes() || layout.json_spans_lines() => NESTED_GROWTH,
        Syntax::Quoted | Syntax::JsonLines if layout.has_symbols() => 3,
        _ => 1,
    }
}

/// Whether the tokens of JSON are paid for by the longest line of a chunk, and not by [`growth`].
fn pays_by_line(layout: &Layout) -> bool {
    layout.syntax.is_json() && growth(layout) < NESTED_GROWTH
}

impl TextFile {
    /// The most that opening a file holds for a moment: its head, decompressed and transcoded, and a trial batch.
    pub fn opening_bytes(chunk_bytes: usize) -> usize {
        6 * HEAD_BYTES + Decompressor::buffer_bytes(Decompressor::piece_bytes(chunk_bytes))
    }

    /// The memory that the decompressor of a regular file would hold. It is 0 for a file that is not compressed.
    pub fn decompressor_bytes(path: &Path, sizes: ReadSizes) -> io::Result<usize> {
        let mut head = [0; Codec::HEADER_BYTES];
        let length = File::open(path)?.read_at(&mut head, 0)?;
        Ok(decompressor_of(&head[..length], sizes)?.map_or(0, |(_, bytes)| bytes))
    }

    /// Opens a file, a pipe or a device, or with no path standard input, and settles its dialect.
    pub fn open(path: Option<&Path>, layout: Layout, hints: &Hints, sizes: ReadSizes) -> Result<Self, ReadError> {
        let name = path.unwrap_or(Path::new("standard input"));
        let text = DecodedText::open(path, sizes).map_err(|it| IoError::new("open", name, it))?;
        let (text, dialect) = sniff::settle(text, layout, hints).map_err(|it| IoError::new("read", name, it))?;
        let locate = |bad| FilePosition::START.place(&text.head, bad).locate(name, |_| Ok(0));
        let CsvDialect { layout, start, warnings, .. } = dialect.or_else(|bad| Err(ReadError::Line(locate(bad)?)))?;
        let warnings = warnings.into_iter().map(locate).collect::<Result<_, _>>()?;
        // The keys take much of a line of JSON, and the dictionary is slow to intern a batch of few rows.
        let chunk_bytes = sizes.chunk_bytes / if pays_by_line(&layout) { 1 } else { growth(&layout) };
        let chunks = ChunkReader::new(text, start, &layout, chunk_bytes);
        Ok(Self { path: name.to_owned(), layout, chunks, warnings, findings: Mutex::default() })
    }

    /// The layout that the file was found to have.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The size of the text, if that is known.
    pub fn size(&self) -> Option<u64> {
        self.chunks.size
    }

    /// The memory that the file holds besides that of the threads.
    pub fn bytes(&self) -> usize {
        self.chunks.bytes
    }

    /// Reads chunks until none is left, and hands their rows over, at most `batch_rows` at a time.
    ///
    /// Any number of threads may do so at once. An error is the consumer's own: [`Self::finish`] reports the file's.
    pub fn read(&self, batch_rows: usize, consumer: &mut dyn Consumer) -> draupnir_cursors::Result<()> {
        let Err(abort) = self.read_chunks(batch_rows.max(1), consumer) else { return Ok(()) };
        self.findings.lock().is_stopped = true;
        match abort {
            TextAbort::Consumer(error) => return Err(error),
            TextAbort::Fault(fault) => fault.keep_if_earlier(&mut self.findings.lock().first_fault),
        }
        Ok(())
    }

    fn read_chunks(&self, batch_rows: usize, consumer: &mut dyn Consumer) -> Result<(), TextAbort> {
        let layout = &self.layout;
        let decompressor = self.chunks.decompressor.as_deref();
        let piece_bytes = decompressor.map_or(0, Decompressor::thread_bytes);
        let is_json = layout.syntax.is_json();
        let parser_bytes = DelimitedParser::BYTES + if is_json { JsonParser::BYTES } else { 0 };
        let fixed_bytes = BatchBuilder::bytes(layout, batch_rows) + parser_bytes + piece_bytes;
        consumer.reserve(fixed_bytes).map_err(TextAbort::Consumer)?;
        decompressor.into_iter().for_each(Decompressor::add_room);
        let mut columns = BatchBuilder::new(layout, batch_rows);
        let mut parser = DelimitedParser::new(layout);
        let mut bytes = Vec::new();
        let mut has_warned = false;
        while !self.findings.lock().is_stopped {
            let reserve = &mut |size| consumer.reserve(fixed_bytes + growth(layout) * size);
            let Some(chunk) = self.chunks.next(layout, ChunkBuffer { bytes: &mut bytes, reserve })? else { break };
            let Chunk { range, origin, next_fault, ends_stream } = chunk;
            let (text, misencoded) = self.split_at_misencoded_line(&bytes[range], origin);
            if pays_by_line(layout) {
                let tokens = (NESTED_GROWTH - growth(layout)) * longest_window(text);
                consumer.reserve(fixed_bytes + growth(layout) * bytes.len() + tokens).map_err(TextAbort::Consumer)?;
            }
            let mut json = JsonParser::new(layout, text, origin.offset == 0);
            let has_header = origin.offset == 0 && layout.headers && !is_json;
            let mut at = if has_header { memchr::memchr(b'\n', text).map_or(text.len(), |end| end + 1) } else { 0 };
            while at < text.len() {
                let parsed = if is_json { json.fill(at, &mut columns) } else { parser.fill(text, at, &mut columns) };
                at = parsed.map_err(|bad| origin.blame(text, bad))?;
                if let Some(warning) = columns.warning.take().filter(|_| !std::mem::replace(&mut has_warned, true)) {
                    origin.place(text, warning).keep_if_earlier(&mut self.findings.lock().first_warning);
                }
                if let Some(gap) = columns.gap.take() {
                    origin.place(text, gap).keep_if_earlier(&mut self.findings.lock().first_gap);
                }
                consumer.consume(&columns.batch(text)).map_err(TextAbort::Consumer)?;
            }
            if let Some(start) = Splitter::new(layout).last_with_values(text) {
                let last_values = &mut self.findings.lock().last_values;
                *last_values = (origin.offset + start as u64).max(*last_values);
            }
            let is_unclosed = ends_stream && layout.syntax.is_json_array() && !json.is_closed;
            let unclosed = || origin.blame(text, json.blame(text.len(), "an array of rows, up to its `]`".into()));
            misencoded.or_else(|| is_unclosed.then(unclosed)).or(next_fault).map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    /// The rows of a chunk before the first that is not in the encoding of the file, and the fault of that one.
    fn split_at_misencoded_line<'t>(&self, text: &'t [u8], origin: FilePosition) -> (&'t [u8], Option<TextAbort>) {
        let Some(bad) = misencoded_line(text, &self.layout.text_options) else { return (text, None) };
        let end = chunks::rows_end(&text[..bad.start], &self.layout, origin.offset == 0).unwrap_or(0);
        (&text[..end], Some(origin.blame(text, bad)))
    }

    /// Reports the first fault of the file, once every thread is done. With none, gives the lines that deserve a warning.
    pub fn finish(mut self) -> Result<Vec<BadLine>, ReadError> {
        let locate = |fault: Fault| fault.locate(&self.path, |offset| self.chunks.count_lines(offset));
        let Findings { first_fault, first_warning, first_gap, last_values, .. } = self.findings.into_inner();
        let rows_end = first_fault.as_ref().map_or(last_values, |fault| fault.at.offset);
        if let Some(fault) = first_gap.filter(|gap| gap.at.offset < rows_end).or(first_fault) {
            return Err(ReadError::Line(locate(fault)?));
        }
        self.warnings.extend(first_warning.map(locate).transpose()?);
        Ok(self.warnings)
    }
}
