//! Cuts a file into chunks of whole rows, which threads claim in order.
//!
//! A regular file of plain lines is cut at fixed offsets with no lock, and a chunk has the lines that *start* inside it.
//! Anything else is a stream: a pipe, a decoded file, or a syntax whose rows cannot be found from the middle. A stream
//! is read under a lock, and holds back the unfinished row, of at most one chunk, for the next claim.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use memchr::{memchr, memchr_iter, memrchr};
use parking_lot::Mutex;

use super::decode::{HEAD_BYTES, Reader, Rest, Text};
use super::fields::Splitter;
use super::lines::BadField;
use super::{Cause, Fault, MAX_LINE_BYTES, Stop, json};
use crate::{Layout, Problem};

/// Read past the end of a chunk in the hope of finishing its last line: one page.
const OVERLAP: usize = 4096;

/// Offsets count from where the rows begin.
pub(super) struct Source {
    chunk_bytes: usize,
    /// The size of the rows in bytes, if it is known.
    pub size: Option<u64>,
    /// What it holds itself.
    pub bytes: usize,
    progress: Progress,
}

enum Progress {
    Regular { rows: Region, next_offset: AtomicU64 },
    Stream(Mutex<Stream>),
}

/// The part of a file that has the rows.
struct Region {
    file: File,
    start: u64,
    size: u64,
}

struct Stream {
    reader: Reader,
    unfinished: Vec<u8>,
    next: Origin,
    ended: bool,
}

/// Whole rows in a thread's buffer. Only the last line of the file may lack its newline.
pub(super) struct Chunk {
    pub range: Range<usize>,
    pub origin: Origin,
    /// What is wrong with the line after these, to be reported unless one of these is bad too.
    pub next_fault: Option<Stop>,
    /// Whether a stream ends with it.
    pub ends_stream: bool,
}

/// Where in the file some text starts.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub offset: u64,
    lines_before: Option<u64>,
    /// The bytes of its line before it.
    column: usize,
}

impl Origin {
    /// The origin of the first line.
    pub const START: Self = Origin { offset: 0, lines_before: Some(0), column: 0 };

    fn of_file(offset: u64) -> Self {
        Origin { offset, lines_before: None, column: 0 }
    }

    /// Where the text after this one starts.
    fn after(self, text: &[u8]) -> Self {
        Origin {
            offset: self.offset + text.len() as u64,
            lines_before: self.lines_before.map(|lines| lines + count_lines(text)),
            column: memrchr(b'\n', text).map_or(self.column + text.len(), |newline| text.len() - newline - 1),
        }
    }

    /// Places a problem that was found in the text that starts here.
    pub fn place(self, text: &[u8], bad: BadField) -> Fault {
        let lines_before = self.lines_before.map(|lines| lines + count_lines(&text[..bad.line_start]));
        let bytes_before = bad.start - bad.line_start + if bad.line_start == 0 { self.column } else { 0 };
        let cause = Cause::Line { lines_before, bytes_before, problem: bad.problem };
        Fault { offset: self.offset + bad.line_start as u64, cause }
    }

    /// Stops at a problem that was found in the text that starts here.
    pub fn blame(self, text: &[u8], bad: BadField) -> Stop {
        Stop::Fault(self.place(text, bad))
    }

    /// Refuses the line at `line_start`, of which the text holds more than the limit.
    fn too_long(self, text: &[u8], line_start: usize) -> Stop {
        self.blame(text, BadField { line_start, start: line_start, problem: Problem::TooLong })
    }

    fn unreadable(self, error: io::Error) -> Stop {
        Stop::Fault(Fault { offset: self.offset, cause: Cause::Io(error) })
    }
}

/// A thread's buffer, and the means to announce a change of its size.
pub(super) struct ChunkBuffer<'a> {
    pub bytes: &'a mut Vec<u8>,
    pub reserve: &'a mut dyn FnMut(usize) -> draupnir_cursors::Result<()>,
}

impl ChunkBuffer<'_> {
    fn resize(&mut self, size: usize) -> Result<(), Stop> {
        if size != self.bytes.len() {
            self.bytes.truncate(size);
            self.bytes.shrink_to_fit();
            (self.reserve)(size).map_err(Stop::Consumer)?;
            self.bytes.reserve_exact(size - self.bytes.len());
            self.bytes.resize(size, 0);
        }
        Ok(())
    }

    /// Grows by a quarter at a time: often enough to waste little of a budget, and still in linear time.
    fn grow_to(&mut self, size: usize) -> Result<(), Stop> {
        if size > self.bytes.len() { self.resize(size + size / 4) } else { Ok(()) }
    }
}

impl Source {
    /// The rows begin at `start`, in the head of the text.
    pub fn new(text: Text, start: usize, layout: &Layout, chunk_bytes: usize) -> Self {
        let chunk_bytes = chunk_bytes.clamp(1, MAX_LINE_BYTES);
        let size = match text.rest {
            _ if text.is_whole => Some((text.head.len() - start) as u64),
            Rest::Regular(_, size) => Some(size.saturating_sub(start as u64)),
            Rest::Stream(_) => None,
        };
        match (text.rest, size) {
            (Rest::Regular(file, _), Some(size)) if !layout.rows_span_lines() && !layout.json_spans_lines() => {
                let (rows, next_offset) = (Region { file, start: start as u64, size }, AtomicU64::new(0));
                Self { chunk_bytes, size: Some(size), bytes: 0, progress: Progress::Regular { rows, next_offset } }
            }
            (rest, _) => {
                let next = Origin { lines_before: Some(count_lines(&text.head[..start])), ..Origin::START };
                let (bytes, reader) =
                    (chunk_bytes + HEAD_BYTES + text.decoder_bytes, Text { rest, ..text }.into_reader(start));
                let stream = Stream { reader, unfinished: Vec::new(), next, ended: false };
                Self { chunk_bytes, size, bytes, progress: Progress::Stream(Mutex::new(stream)) }
            }
        }
    }

    /// Claims and reads the next chunk, which may be empty.
    pub fn next(&self, layout: &Layout, buffer: ChunkBuffer<'_>) -> Result<Option<Chunk>, Stop> {
        match &self.progress {
            Progress::Regular { rows, next_offset } => {
                let offset = next_offset.fetch_add(self.chunk_bytes as u64, Ordering::Relaxed);
                (offset < rows.size).then(|| self.chunk_at(rows, offset, buffer)).transpose()
            }
            Progress::Stream(stream) => {
                let mut stream = stream.lock();
                let chunk = (!stream.ended).then(|| self.chunk_of_stream(&mut stream, layout, buffer)).transpose();
                stream.ended |= chunk.is_err();
                chunk
            }
        }
    }

    fn chunk_at(&self, rows: &Region, offset: u64, mut buffer: ChunkBuffer<'_>) -> Result<Chunk, Stop> {
        let Region { file, start: first, size } = rows;
        // The byte before the chunk tells whether a line starts with it.
        let base = Origin::of_file(offset.saturating_sub(1));
        let available = usize::try_from(size - base.offset).unwrap_or(usize::MAX);
        let last_owned = available.min(self.chunk_bytes + usize::from(offset > 0)) - 1;
        let read = |bytes: &mut [u8], at: usize| {
            read_at(file, bytes, first + base.offset + at as u64).map_err(|error| base.unreadable(error))
        };
        buffer.resize((*size).min((self.chunk_bytes + OVERLAP) as u64) as usize)?;
        let mut filled = available.min(buffer.bytes.len());
        read(&mut buffer.bytes[..filled], 0)?;

        let owned = &buffer.bytes[..last_owned];
        let Some(start) = (if offset == 0 { Some(0) } else { memchr(b'\n', owned).map(|newline| newline + 1) }) else {
            return Ok(Chunk { range: 0..0, origin: base, next_fault: None, ends_stream: false });
        };
        let last_line = memrchr(b'\n', owned).map_or(0, |newline| newline + 1);
        let mut searched = last_owned;
        let end = loop {
            let newline = memchr(b'\n', &buffer.bytes[searched..filled]).map(|at| searched + at);
            if newline.unwrap_or(filled) - last_line > MAX_LINE_BYTES {
                break last_line;
            }
            match newline {
                Some(newline) => break newline + 1,
                None if filled == available => break filled,
                None => searched = filled,
            }
            filled = available.min(filled + self.chunk_bytes.max(OVERLAP));
            buffer.grow_to(filled)?;
            read(&mut buffer.bytes[searched..filled], searched)?;
        };
        let origin = Origin::of_file(base.offset + start as u64);
        let next_fault = (end == last_line).then(|| base.too_long(buffer.bytes, end));
        Ok(Chunk { range: start..end, origin, next_fault, ends_stream: false })
    }

    fn chunk_of_stream(
        &self,
        stream: &mut Stream,
        layout: &Layout,
        mut buffer: ChunkBuffer<'_>,
    ) -> Result<Chunk, Stop> {
        let (origin, mut filled) = (stream.next, stream.unfinished.len());
        let mut goal = self.chunk_bytes.max(2 * filled);
        buffer.resize(goal)?;
        buffer.bytes[..filled].copy_from_slice(&stream.unfinished);
        let has_open_quote = |text: &[u8]| !layout.syntax.is_json() && memchr(b'\n', text).is_some();
        let open_quote = |text: &[u8]| origin.blame(text, BadField::at(text, 0, Problem::OpenQuote));
        let end = loop {
            filled +=
                fill(&mut stream.reader, &mut buffer.bytes[filled..goal]).map_err(|error| origin.unreadable(error))?;
            stream.ended = filled < goal;
            match rows_end(&buffer.bytes[..filled], layout, origin.offset == 0) {
                None if filled > MAX_LINE_BYTES && has_open_quote(&buffer.bytes[..filled]) => {
                    return Err(open_quote(buffer.bytes));
                }
                None if filled > MAX_LINE_BYTES => return Err(origin.too_long(buffer.bytes, 0)),
                _ if stream.ended => break filled,
                Some(end) => break end,
                // Each search starts over, so the steps grow.
                None => goal = (MAX_LINE_BYTES + 1).min(goal + self.chunk_bytes.max(goal / 4)),
            }
            buffer.grow_to(goal).map_err(|stop| match stop {
                Stop::Consumer(draupnir_cursors::Error::Budget { .. }) if has_open_quote(&buffer.bytes[..filled]) => {
                    open_quote(buffer.bytes)
                }
                stop => stop,
            })?;
        };
        stream.unfinished = buffer.bytes[end..filled].to_vec();
        stream.next = origin.after(&buffer.bytes[..end]);
        Ok(Chunk { range: 0..end, origin, next_fault: None, ends_stream: stream.ended })
    }

    /// How many lines of a regular file end before an offset.
    pub fn count_lines(&self, end: u64) -> io::Result<u64> {
        let Progress::Regular { rows, .. } = &self.progress else { return Err(io::ErrorKind::NotSeekable.into()) };
        let (file, end) = (&rows.file, rows.start + end);
        let mut buffer = vec![0; self.chunk_bytes.max(OVERLAP)];
        let mut lines = 0;
        for offset in (0..end).step_by(buffer.len()) {
            let length = (end - offset).min(buffer.len() as u64) as usize;
            read_at(file, &mut buffer[..length], offset)?;
            lines += count_lines(&buffer[..length]);
        }
        Ok(lines)
    }
}

/// Where the last whole row of a text ends.
pub(super) fn rows_end(text: &[u8], layout: &Layout, at_start: bool) -> Option<usize> {
    if layout.json_spans_lines() {
        json::rows_end(text, layout, at_start)
    } else {
        Splitter::new(layout).rows_end(text)
    }
}

fn count_lines(text: &[u8]) -> u64 {
    memchr_iter(b'\n', text).count() as u64
}

/// Reads until the buffer is full or the stream ends.
fn fill(file: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match file.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}

#[cfg(unix)]
fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => io::Error::other("the file shrank while it was being read"),
        _ => error,
    })
}

/// Elsewhere every file is read as a stream.
#[cfg(not(unix))]
fn read_at(_: &File, _: &mut [u8], _: u64) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
