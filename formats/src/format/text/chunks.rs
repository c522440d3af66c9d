//! Cuts a file into chunks of whole rows, which threads claim in order.
//!
//! A regular file of plain lines is cut at fixed offsets with no lock, and a chunk has the lines that *start* inside it.
//! Anything else is a stream: a pipe, a decoded file, or a syntax whose rows cannot be found from the middle. A stream
//! is read under a lock, and holds back the unfinished row, of at most one chunk, for the next claim. A thread decompresses
//! what it can before it takes that lock.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use draupnir_cursors::Error;
use memchr::{memchr, memrchr};
use parking_lot::Mutex;

use super::compressed::Decompressor;
use super::decode::{DecodedText, HEAD_BYTES, TextTail};
use super::delimited::Splitter;
use super::fault::{FilePosition, TextAbort, count_lines};
use super::{ByteStream, fill, json};
use crate::error::BadField;
use crate::{Layout, MAX_LINE_BYTES, Problem};

/// Read past the end of a chunk in the hope of finishing its last line: one page.
const OVERLAP: usize = 4096;

/// Offsets count from where the rows begin.
pub(super) struct ChunkReader {
    /// The size of the rows in bytes, if it is known.
    pub size: Option<u64>,
    /// The memory that it holds besides the buffers of the threads.
    pub bytes: usize,
    /// What makes the stream, if some of that is still compressed.
    pub decompressor: Option<Arc<Decompressor>>,
    access: ChunkAccess,
}

enum ChunkAccess {
    Regular(RegularChunks),
    Stream(Mutex<StreamChunks>),
}

/// The part of a regular file that has the rows.
struct RegularChunks {
    file: File,
    start: u64,
    size: u64,
    chunk_bytes: usize,
    next_offset: AtomicU64,
}

struct StreamChunks {
    reader: ByteStream,
    chunk_bytes: usize,
    unfinished: Vec<u8>,
    next: FilePosition,
    ended: bool,
}

/// Whole rows in a thread's buffer. Only the last line of the file may lack its newline.
pub(super) struct Chunk {
    pub range: Range<usize>,
    pub origin: FilePosition,
    /// What is wrong with the line after these, to be reported unless one of these is bad too.
    pub next_fault: Option<TextAbort>,
    /// Whether a stream ends with it.
    pub ends_stream: bool,
}

/// A thread's buffer, and the means to announce a change of its size.
pub(super) struct ChunkBuffer<'a> {
    pub bytes: &'a mut Vec<u8>,
    pub reserve: &'a mut dyn FnMut(usize) -> Result<(), Error>,
}

impl ChunkBuffer<'_> {
    fn resize(&mut self, size: usize) -> Result<(), TextAbort> {
        if size != self.bytes.len() {
            self.bytes.truncate(size);
            self.bytes.shrink_to_fit();
            (self.reserve)(size).map_err(TextAbort::Consumer)?;
            self.bytes.reserve_exact(size - self.bytes.len());
            self.bytes.resize(size, 0);
        }
        Ok(())
    }

    /// Grows by a quarter at a time: often enough to waste little of a budget, and still in linear time.
    fn grow_to(&mut self, size: usize) -> Result<(), TextAbort> {
        if size > self.bytes.len() { self.resize(size + size / 4) } else { Ok(()) }
    }
}

impl ChunkReader {
    /// The rows begin at `start`, in the head of the text.
    pub fn new(text: DecodedText, start: usize, layout: &Layout, chunk_bytes: usize) -> Self {
        let chunk_bytes = chunk_bytes.clamp(1, MAX_LINE_BYTES);
        let size = match text.rest {
            _ if text.is_whole => Some((text.head.len() - start) as u64),
            TextTail::Regular(_, size) => Some(size.saturating_sub(start as u64)),
            TextTail::Stream(_) => None,
        };
        match (text.rest, size) {
            (TextTail::Regular(file, _), Some(size)) if !layout.rows_span_lines() && !layout.json_spans_lines() => {
                let rows = RegularChunks { file, start: start as u64, size, chunk_bytes, next_offset: 0.into() };
                Self { size: Some(size), bytes: 0, decompressor: None, access: ChunkAccess::Regular(rows) }
            }
            (rest, _) => {
                let next = FilePosition { lines_before: Some(count_lines(&text.head[..start])), ..FilePosition::START };
                let bytes = chunk_bytes + HEAD_BYTES + text.decoder_bytes;
                let decompressor = text.decompressor.clone().filter(|_| !text.is_whole);
                let reader = DecodedText { rest, ..text }.into_reader(start);
                let stream = StreamChunks { reader, chunk_bytes, unfinished: Vec::new(), next, ended: false };
                Self { size, bytes, decompressor, access: ChunkAccess::Stream(Mutex::new(stream)) }
            }
        }
    }

    /// Claims and reads the next chunk, which may be empty.
    pub fn next(&self, layout: &Layout, buffer: ChunkBuffer<'_>) -> Result<Option<Chunk>, TextAbort> {
        match &self.access {
            ChunkAccess::Regular(rows) => {
                let offset = rows.next_offset.fetch_add(rows.chunk_bytes as u64, Ordering::Relaxed);
                (offset < rows.size).then(|| rows.chunk_at(offset, buffer)).transpose()
            }
            ChunkAccess::Stream(stream) => {
                self.decompressor.iter().for_each(|decompressor| decompressor.work_ahead());
                let mut stream = stream.lock();
                (!stream.ended).then(|| stream.next(layout, buffer).inspect_err(|_| stream.ended = true)).transpose()
            }
        }
    }

    /// How many lines of a regular file end before an offset.
    pub fn count_lines(&self, end: u64) -> io::Result<u64> {
        let ChunkAccess::Regular(rows) = &self.access else { return Err(io::ErrorKind::NotSeekable.into()) };
        let end = rows.start + end;
        let mut buffer = vec![0; rows.chunk_bytes.max(OVERLAP)];
        (0..end).step_by(buffer.len()).try_fold(0, |lines, offset| {
            let length = (end - offset).min(buffer.len() as u64) as usize;
            rows.read_at(&mut buffer[..length], offset).map(|()| lines + count_lines(&buffer[..length]))
        })
    }
}

impl RegularChunks {
    fn chunk_at(&self, offset: u64, mut buffer: ChunkBuffer<'_>) -> Result<Chunk, TextAbort> {
        // The byte before the chunk tells whether a line starts with it.
        let base = FilePosition { offset: offset.saturating_sub(1), lines_before: None, column: 0 };
        let available = usize::try_from(self.size - base.offset).unwrap_or(usize::MAX);
        let last_owned = available.min(self.chunk_bytes + usize::from(offset > 0)) - 1;
        let read = |bytes: &mut [u8], at: usize| {
            self.read_at(bytes, self.start + base.offset + at as u64).map_err(|error| base.unreadable(error))
        };
        buffer.resize(self.size.min((self.chunk_bytes + OVERLAP) as u64) as usize)?;
        let mut filled = available.min(buffer.bytes.len());
        read(&mut buffer.bytes[..filled], 0)?;

        let owned = &buffer.bytes[..last_owned];
        let Some(start) = (if offset == 0 { Some(0) } else { memchr(b'\n', owned).map(|newline| newline + 1) }) else {
            return Ok(Chunk { range: 0..0, origin: base, next_fault: None, ends_stream: false });
        };
        let last_line = memrchr(b'\n', owned).map_or(0, |newline| newline + 1);
        let mut searched = last_owned;
        let end = loop {
            match memchr(b'\n', &buffer.bytes[searched..filled]).map(|at| searched + at) {
                newline if newline.unwrap_or(filled) - last_line > MAX_LINE_BYTES => break last_line,
                Some(newline) => break newline + 1,
                None if filled == available => break filled,
                None => searched = filled,
            }
            filled = available.min(filled + self.chunk_bytes.max(OVERLAP));
            buffer.grow_to(filled)?;
            read(&mut buffer.bytes[searched..filled], searched)?;
        };
        let origin = FilePosition { offset: base.offset + start as u64, ..base };
        let too_long = || base.blame(buffer.bytes, BadField::at(buffer.bytes, end, Problem::TooLong));
        Ok(Chunk { range: start..end, origin, next_fault: (end == last_line).then(too_long), ends_stream: false })
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.file.read_exact_at(buffer, offset).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::other("the file shrank while it was being read"),
            _ => error,
        })
    }
}

impl StreamChunks {
    fn next(&mut self, layout: &Layout, mut buffer: ChunkBuffer<'_>) -> Result<Chunk, TextAbort> {
        let origin = self.next;
        let mut filled = self.unfinished.len();
        let mut goal = self.chunk_bytes.max(2 * filled);
        buffer.resize(goal)?;
        buffer.bytes[..filled].copy_from_slice(&self.unfinished);
        let has_open_quote = |text: &[u8]| !layout.syntax.is_json() && memchr(b'\n', text).is_some();
        let refuse = |problem: Problem| origin.blame(&[], BadField::at(&[], 0, problem));
        let end = loop {
            filled += fill(&mut self.reader, &mut buffer.bytes[filled..goal]).map_err(|it| origin.unreadable(it))?;
            self.ended = filled < goal;
            let text = &buffer.bytes[..filled];
            match rows_end(text, layout, origin.offset == 0) {
                None if filled > MAX_LINE_BYTES && has_open_quote(text) => return Err(refuse(Problem::OpenQuote)),
                None if filled > MAX_LINE_BYTES => return Err(refuse(Problem::TooLong)),
                _ if self.ended => break filled,
                Some(end) => break end,
                // Each search starts over, so the steps grow.
                None => goal = (MAX_LINE_BYTES + 1).min(goal + self.chunk_bytes.max(goal / 4)),
            }
            let is_in_quotes = has_open_quote(text);
            buffer.grow_to(goal).map_err(|abort| match abort {
                TextAbort::Consumer(Error::Budget { .. }) if is_in_quotes => refuse(Problem::OpenQuote),
                abort => abort,
            })?;
        };
        self.unfinished = buffer.bytes[end..filled].to_vec();
        self.next = origin.after(&buffer.bytes[..end]);
        Ok(Chunk { range: 0..end, origin, next_fault: None, ends_stream: self.ended })
    }
}

/// Where the last whole row of a text ends.
pub(super) fn rows_end(text: &[u8], layout: &Layout, at_start: bool) -> Option<usize> {
    match layout.json_spans_lines() {
        true => json::rows_end(text, layout, at_start),
        false => Splitter::new(layout).rows_end(text),
    }
}
