//! Reads rows of text into columns, on any number of threads.
//!
//! Threads claim chunks in the order of the file, and finish the chunk that they hold even when another has met a bad
//! line. So the earliest fault that is reported is the first of the file, however the chunks were shared out.
//!
//! A thread holds one chunk and one batch, and tells its [`Consumer`] how many bytes that is.

mod batch;
mod chunks;
mod decode;
mod fields;
mod guess;
mod json;
mod line_ends;
mod lines;
mod separators;
#[cfg(feature = "sqlite")]
pub(crate) mod table;
mod values;
mod windows;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use draupnir_cursors::Result;
use parking_lot::Mutex;

pub use batch::Batch;
pub(crate) use batch::Columns;
use chunks::{Chunk, ChunkBuffer, Origin, Source};
pub use decode::HEAD_BYTES;
use decode::Text;
use fields::Splitter;
pub use guess::{Custom, Hints};
use json::JsonParser;
use lines::{BadField, LineParser};
use windows::WindowParser;

use crate::{BadLine, Habits, IoError, Layout, MAX_LINE_BYTES, Problem, ReadError, Syntax};

/// The memory for each byte of a text whose values are nested: a digit and its comma become a word, in a vector that may
/// be half empty, and each bracket is remembered while it is open.
const GROWTH: usize = 12;

/// Takes the rows that one thread reads.
pub trait Consumer {
    /// Announces that the thread's buffers are about to take this many bytes in all.
    fn reserve(&mut self, bytes: usize) -> Result<()>;

    /// A test of whether the run is to stop, for work that may go on for long with no row to show.
    fn stop_test(&self) -> Box<dyn Fn() -> bool + Send> {
        Box::new(|| false)
    }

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
    /// The doubts about its form, and the first about a later line.
    doubts: Vec<BadLine>,
    first_doubt: Mutex<Option<Fault>>,
    /// The first line that may be a gap or a row, and where the last line starts that has values.
    first_gap: Mutex<Option<Fault>>,
    last_values: AtomicU64,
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
    /// `count_lines` says how many lines end before an offset.
    fn locate(
        self,
        path: &Path,
        count_lines: impl FnOnce(u64) -> std::io::Result<u64>,
    ) -> std::result::Result<BadLine, IoError> {
        let unreadable = |source| IoError::new("read", path, source);
        match self.cause {
            Cause::Io(source) => Err(unreadable(source)),
            Cause::Line { lines_before, bytes_before, problem } => {
                let line = lines_before.map_or_else(|| count_lines(self.offset), Ok).map_err(unreadable)? + 1;
                Ok(BadLine { path: path.to_owned(), line, column: bytes_before + 1, problem })
            }
        }
    }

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

/// The first line of a text that is not in the encoding that it should have.
fn foreign_line(text: &[u8], habits: &Habits) -> Option<BadField> {
    let (at, problem): (_, fn(String) -> Problem) = match habits.is_transcoded {
        true => (memchr::memmem::find(text, "\u{fffd}".as_bytes())?, Problem::NoCharacter),
        false => (habits.is_utf8.then(|| str::from_utf8(text))?.err()?.valid_up_to(), Problem::NotUtf8),
    };
    let bad = BadField::at(text, at, Problem::Blank);
    let line = text[bad.line_start..].split(|&byte| byte == b'\n').next().unwrap_or_default();
    Some(BadField { problem: problem(crate::scalar::quote(line)), ..bad })
}

/// The memory for each byte of a chunk.
fn growth(layout: &Layout) -> usize {
    match layout.syntax {
        syntax if syntax.is_json() => GROWTH * if layout.has_shapes() { 2 } else { 1 },
        _ if layout.has_shapes() => GROWTH,
        Syntax::Quoted if layout.has_symbols() => 3,
        _ => 1,
    }
}

/// The parsers of delimited text: the fast one where it will, and else the general one.
struct Parser<'a> {
    windows: WindowParser<'a>,
    lines: LineParser<'a>,
}

impl<'a> Parser<'a> {
    fn new(layout: &'a Layout) -> Self {
        Self { windows: WindowParser::new(layout), lines: LineParser::new(layout) }
    }

    /// Replaces the rows of the columns with those from an offset on that fit, and returns where it stopped.
    fn fill(&mut self, text: &[u8], mut at: usize, columns: &mut Columns) -> std::result::Result<usize, BadField> {
        columns.clear();
        while at < text.len() && columns.room() > 0 {
            let end = windows::window_end(text, at);
            at = self
                .windows
                .parse(text, at..end, columns)
                .map_or_else(|| self.lines.parse(text, at..end, columns), Ok)?;
        }
        Ok(at)
    }
}

impl TextFile {
    /// The most that opening one holds for a moment: its head, decompressed and transcoded, and a trial batch.
    pub const OPENING_BYTES: usize = 6 * HEAD_BYTES;

    /// Opens a file, a pipe or a device, or with no path standard input, and settles its form. A thread holds about
    /// `chunk_bytes` of it.
    pub fn open(
        path: Option<&Path>,
        layout: Layout,
        hints: &Hints,
        chunk_bytes: usize,
    ) -> std::result::Result<Self, ReadError> {
        /// A large budget then allows the window of 8 MiB that the usual levels of zstd stay within.
        const CHUNKS_IN_WINDOW: usize = 16;
        let name = path.unwrap_or(Path::new("standard input"));
        let text = Text::open(path, CHUNKS_IN_WINDOW * chunk_bytes).map_err(|it| IoError::new("open", name, it))?;
        let (text, form) = guess::settle(text, layout, hints).map_err(|it| IoError::new("read", name, it))?;
        let locate = |bad: BadField| Origin::START.place(&text.head, bad).locate(name, |_| Ok(0));
        let guess::Form { layout, start, doubts, .. } = match form {
            Ok(form) => form,
            Err(bad) => return Err(ReadError::Line(locate(bad)?)),
        };
        let doubts = doubts.into_iter().map(locate).collect::<std::result::Result<_, _>>()?;
        let source = Source::new(text, start, &layout, chunk_bytes / growth(&layout));
        let (stopped, first_fault, first_doubt, first_gap, last_values) = Default::default();
        Ok(Self {
            path: name.to_owned(),
            layout,
            source,
            stopped,
            first_fault,
            doubts,
            first_doubt,
            first_gap,
            last_values,
        })
    }

    /// The layout that it was found to have.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The size of the text, if that is known.
    pub fn size(&self) -> Option<u64> {
        self.source.size
    }

    /// The memory that it holds besides that of the threads.
    pub fn bytes(&self) -> usize {
        self.source.bytes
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
        let mut columns = Columns::of(&self.layout, batch_rows);
        let (mut parser, mut bytes, mut has_doubted) = (Parser::new(&self.layout), Vec::new(), false);
        while !self.stopped.load(Ordering::Relaxed) {
            let buffer = ChunkBuffer {
                bytes: &mut bytes,
                reserve: &mut |size| consumer.reserve(fixed_bytes + growth(&self.layout) * size),
            };
            let Some(Chunk { range, origin, next_fault, ends_stream }) = self.source.next(&self.layout, buffer)? else {
                break;
            };
            let (text, syntax) = (&bytes[range], self.layout.syntax);
            let (text, foreign_line) = self.split_at_foreign_line(text, origin);
            let mut json = JsonParser::new(&self.layout, text, origin.offset == 0);
            let has_header = origin.offset == 0 && self.layout.headers && !syntax.is_json();
            let mut at = if has_header { memchr::memchr(b'\n', text).map_or(text.len(), |end| end + 1) } else { 0 };
            while at < text.len() {
                let parsed =
                    if syntax.is_json() { json.fill(at, &mut columns) } else { parser.fill(text, at, &mut columns) };
                at = parsed.map_err(|bad| origin.blame(text, bad))?;
                if let Some(doubt) = columns.doubt.take().filter(|_| !has_doubted) {
                    has_doubted = true;
                    origin.place(text, doubt).keep_if_earlier(&self.first_doubt);
                }
                if let Some(gap) = columns.gap.take() {
                    origin.place(text, gap).keep_if_earlier(&self.first_gap);
                }
                consumer.consume(&Batch::new(text, &columns)).map_err(Stop::Consumer)?;
            }
            if let Some(start) = Splitter::new(&self.layout).last_with_values(text) {
                self.last_values.fetch_max(origin.offset + start as u64, Ordering::Relaxed);
            }
            foreign_line.map_or(Ok(()), Err)?;
            if ends_stream && syntax.is_json_array() && !json.is_closed {
                return Err(origin.blame(text, json.blame(text.len(), "an array of rows, up to its `]`".into())));
            }
            next_fault.map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    /// The rows of a chunk before the first that is not in the encoding of the file, and the fault of that one.
    fn split_at_foreign_line<'t>(&self, text: &'t [u8], origin: Origin) -> (&'t [u8], Option<Stop>) {
        let Some(bad) = foreign_line(text, &self.layout.habits) else { return (text, None) };
        let end = chunks::rows_end(&text[..bad.start], &self.layout, origin.offset == 0).unwrap_or(0);
        (&text[..end], Some(origin.blame(text, bad)))
    }

    /// Reports the first fault of the file, once every thread is done. With none, gives the lines that raise a doubt.
    pub fn finish(mut self) -> std::result::Result<Vec<BadLine>, ReadError> {
        let locate = |fault: Fault| fault.locate(&self.path, |offset| self.source.count_lines(offset));
        let (fault, last_values) = (self.first_fault.into_inner(), self.last_values.into_inner());
        let rows_end = fault.as_ref().map_or(last_values, |fault| fault.offset);
        if let Some(fault) = self.first_gap.into_inner().filter(|gap| gap.offset < rows_end).or(fault) {
            return Err(ReadError::Line(locate(fault)?));
        }
        self.doubts.extend(self.first_doubt.into_inner().map(locate).transpose()?);
        Ok(self.doubts)
    }
}
