//! Reads rows of text into columns, on any number of threads.
//!
//! Threads claim chunks in the order of the file, and finish the chunk that they hold even when another has met a bad
//! line. So the earliest fault that is reported is the first of the file, however the chunks were shared out.
//!
//! A thread holds one chunk and one batch, and tells its [`Consumer`] how many bytes that is.

mod batch;
mod chunks;
mod json;
mod lines;
mod separators;
#[cfg(feature = "sqlite")]
pub(crate) mod table;
mod values;
mod windows;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use draupnir_cursors::Result;
use parking_lot::Mutex;

pub use batch::Batch;
use batch::Columns;
use chunks::{Chunk, ChunkBuffer, Source};
use json::JsonParser;
use lines::{BadField, LineParser};
use windows::WindowParser;

use crate::{BadLine, IoError, Layout, Problem, ReadError, Syntax};

/// The longest line that is read. It keeps a file that is no text from filling the memory.
pub const MAX_LINE_BYTES: usize = 64 << 20;

/// The memory for each byte of a text whose values are nested: a digit and its comma become a word, in a vector that may
/// be half empty, and each bracket is remembered while it is open.
const GROWTH: usize = 12;

/// Takes the rows that one thread reads.
pub trait Consumer {
    /// Announces that the thread's buffers are about to take this many bytes in all.
    fn reserve(&mut self, bytes: usize) -> Result<()>;

    /// Takes some rows.
    fn consume(&mut self, batch: &Batch<'_>) -> Result<()>;
}

/// A file of text, open for reading.
pub struct TextFile {
    path: PathBuf,
    layout: Layout,
    source: Source,
    stopped: AtomicBool,
    first_fault: Mutex<Option<Fault>>,
    first_surplus: Mutex<Option<Fault>>,
}

/// Why a thread stopped before the end of the file.
enum Stop {
    Consumer(draupnir_cursors::Error),
    Fault(Fault),
}

struct Fault {
    /// Where in the file the line, or the read that failed, starts.
    offset: u64,
    cause: Cause,
}

impl Fault {
    fn keep_if_earlier(self, first: &Mutex<Option<Fault>>) {
        let mut first = first.lock();
        if first.as_ref().is_none_or(|first| self.offset < first.offset) {
            *first = Some(self);
        }
    }
}

enum Cause {
    Io(std::io::Error),
    Line {
        /// The lines before it, if they were counted on the way.
        lines_before: Option<u64>,
        /// The bytes of the line before the problem.
        bytes_before: usize,
        problem: Problem,
    },
}

/// The memory for each byte of a chunk.
fn growth(layout: &Layout) -> usize {
    match layout.syntax {
        Syntax::JsonArrays | Syntax::JsonObjects if layout.has_shapes() => 2 * GROWTH,
        Syntax::JsonArrays | Syntax::JsonObjects => GROWTH,
        _ if layout.has_shapes() => GROWTH,
        Syntax::Quoted => 3,
        Syntax::Plain | Syntax::Cells => 1,
    }
}

impl TextFile {
    /// Opens a file, a pipe or a device, or with no path standard input. A thread holds about `chunk_bytes` of it.
    pub fn open(path: Option<&Path>, layout: Layout, chunk_bytes: usize) -> std::result::Result<Self, IoError> {
        let name = path.unwrap_or(Path::new("standard input"));
        let source = Source::open(path, layout.syntax, chunk_bytes / growth(&layout));
        let source = source.map_err(|source| IoError::new("open", name, source))?;
        let (stopped, first_fault, first_surplus) = Default::default();
        Ok(Self { path: name.to_owned(), layout, source, stopped, first_fault, first_surplus })
    }

    /// The size of the text, if that is known.
    pub fn size(&self) -> Option<u64> {
        self.source.size()
    }

    /// The memory that it holds besides that of the threads.
    pub fn bytes(&self) -> usize {
        self.source.bytes()
    }

    /// Reads chunks until none is left, and hands their rows over, at most `batch_rows` at a time.
    ///
    /// Any number of threads may do so at once. An error is the consumer's own: [`Self::finish`] reports the file's.
    pub fn read(&self, batch_rows: usize, consumer: &mut dyn Consumer) -> Result<()> {
        let Err(stop) = self.read_chunks(batch_rows.max(1), consumer) else { return Ok(()) };
        self.stopped.store(true, Ordering::Relaxed);
        match stop {
            Stop::Consumer(error) => Err(error),
            Stop::Fault(fault) => {
                fault.keep_if_earlier(&self.first_fault);
                Ok(())
            }
        }
    }

    fn read_chunks(&self, batch_rows: usize, consumer: &mut dyn Consumer) -> std::result::Result<(), Stop> {
        let arity = self.layout.fields.len();
        let fixed_bytes = Columns::bytes(arity, batch_rows) + WindowParser::BYTES;
        consumer.reserve(fixed_bytes).map_err(Stop::Consumer)?;
        let mut columns = Columns::new(arity, batch_rows);
        let mut windows = WindowParser::new(&self.layout);
        let lines = LineParser::new(&self.layout);
        let mut bytes = Vec::new();
        let mut met_surplus = false;
        while !self.stopped.load(Ordering::Relaxed) {
            let buffer = ChunkBuffer {
                bytes: &mut bytes,
                reserve: &mut |size| consumer.reserve(fixed_bytes + growth(&self.layout) * size),
            };
            let Some(Chunk { range, origin, next_fault, ends_stream }) = self.source.next(&self.layout, buffer)? else {
                break;
            };
            let (text, syntax) = (&bytes[range], self.layout.syntax);
            let mut json = JsonParser::new(&self.layout, text, origin.offset == 0);
            if !syntax.is_json() && !self.layout.delimiter.contains(&b'\r') {
                origin.check_line_ends(text)?;
            }
            let mut at = if origin.offset == 0 { self.preamble(text) } else { 0 };
            while at < text.len() {
                columns.clear();
                while at < text.len() && columns.room() > 0 {
                    let parsed = match syntax {
                        Syntax::Plain => {
                            let end = windows::window_end(text, at);
                            windows
                                .parse(text, at..end, &mut columns)
                                .map_or_else(|| lines.parse(text, at..end, &mut columns), Ok)
                        }
                        _ if syntax.is_json() => json.parse(at, &mut columns),
                        _ => lines.parse(text, at..text.len(), &mut columns),
                    };
                    at = parsed.map_err(|bad| origin.blame(text, bad))?;
                }
                if let Some((line_start, start)) = columns.surplus.filter(|_| !met_surplus) {
                    met_surplus = true;
                    let surplus = BadField { line_start, start, problem: Problem::Surplus(arity) };
                    origin.place(text, surplus).keep_if_earlier(&self.first_surplus);
                }
                consumer.consume(&Batch::new(text, &columns)).map_err(Stop::Consumer)?;
            }
            if ends_stream && syntax.is_json() && !json.is_closed {
                return Err(origin.blame(text, json.blame(text.len(), "an array of rows, up to its `]`".into())));
            }
            next_fault.map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    /// How many bytes at the start of the file are no rows.
    fn preamble(&self, text: &[u8]) -> usize {
        const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
        if self.layout.headers && !self.layout.syntax.is_json() {
            memchr::memchr(b'\n', text).map_or(text.len(), |newline| newline + 1)
        } else if text.starts_with(BYTE_ORDER_MARK) {
            BYTE_ORDER_MARK.len()
        } else {
            0
        }
    }

    /// Reports the first fault of the file, once every thread is done. With none, gives the first line that had surplus
    /// fields, if any did.
    pub fn finish(self) -> std::result::Result<Option<BadLine>, ReadError> {
        match self.first_fault.lock().take() {
            Some(fault) => Err(ReadError::Line(self.locate(fault)?)),
            None => Ok(self.first_surplus.lock().take().map(|surplus| self.locate(surplus)).transpose()?),
        }
    }

    fn locate(&self, Fault { offset, cause }: Fault) -> std::result::Result<BadLine, IoError> {
        let unreadable = |source| IoError::new("read", &self.path, source);
        match cause {
            Cause::Io(source) => Err(unreadable(source)),
            Cause::Line { lines_before, bytes_before, problem } => {
                let lines_before = lines_before.map_or_else(|| self.source.count_lines(offset), Ok);
                let line = lines_before.map_err(unreadable)? + 1;
                Ok(BadLine { path: self.path.clone(), line, column: bytes_before + 1, problem })
            }
        }
    }
}
