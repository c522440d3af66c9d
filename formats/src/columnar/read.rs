//! Reads a file of columns on any number of threads.
//!
//! Threads claim its parts in order, and finish the one that they hold. So the bad row that is reported is the first.

use std::any::Any;
use std::fs::File;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use draupnir_cursors as cursors;
use parking_lot::Mutex;

use super::Container;
use crate::{Consumer, IoError, Layout, Problem, ReadError};

/// What the reading of a file may take.
#[derive(Clone, Copy)]
pub struct Allowance<'a> {
    /// Is told that the file is about to hold this many bytes in all, besides those of the threads.
    pub hold: &'a (dyn Fn(usize) -> cursors::Result<()> + Sync),
    /// The most that the file or one thread could be given. What needs more is refused with the way out.
    pub most: usize,
    /// The memory budget under which this many bytes could be given.
    pub budget_for: &'a (dyn Fn(usize) -> cursors::Advice + Sync),
    /// The folder for the copy of a pipe, since both formats are read out of order.
    pub scratch: &'a Path,
}

impl Allowance<'_> {
    /// Refuses `what`, if it takes too many bytes.
    pub(super) fn check(&self, bytes: usize, what: &str, way_out: &str) -> Result<usize, Stop> {
        if bytes <= self.most { Ok(bytes) } else { Err(self.refusal(bytes, what, way_out)) }
    }

    /// Says which budget would have room for `what`, which takes so many bytes.
    pub(super) fn refusal(&self, bytes: usize, what: &str, way_out: &str) -> Stop {
        let budget = (self.budget_for)(bytes);
        cursors::Error::Limit(format!("{what} needs a memory budget of {budget}; allow that, or {way_out}")).into()
    }
}

/// Why a thread stopped before the end of the file.
pub(super) enum Stop {
    Consumer(cursors::Error),
    Io(io::Error),
    /// The columns do not suit the relation.
    Columns(Problem),
    /// With the rows before it.
    Row(u64, Problem),
}

impl Stop {
    pub fn damaged(cause: impl std::fmt::Display) -> Self {
        Stop::Io(io::Error::new(io::ErrorKind::InvalidData, format!("the file is damaged or not supported: {cause}")))
    }
}

impl From<cursors::Error> for Stop {
    fn from(error: cursors::Error) -> Self {
        Stop::Consumer(error)
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        if error.raw_os_error().is_some() { Stop::Io(error) } else { Stop::damaged(error) }
    }
}

/// A file of one format, whose columns have been matched to those of a layout.
pub(super) trait Source: Sync {
    /// The layout, with the field that each column is read from.
    fn layout(&self) -> &Layout;

    /// How many threads can work on it, and about how many bytes each would hold.
    fn appetite(&self) -> (usize, usize);

    /// Claims the next part and hands its rows over, at most `batch_rows` at a time. False if none is left.
    fn read_part(&self, batch_rows: usize, consumer: &mut dyn Consumer) -> Result<bool, Stop>;
}

/// A file of Parquet or Arrow, open for reading.
pub struct ColumnFile<'a> {
    path: PathBuf,
    source: Box<dyn Source + 'a>,
    faults: Mutex<Vec<Stop>>,
}

impl<'a> ColumnFile<'a> {
    /// Opens a file or a pipe, or with no path standard input. The outer error is that of the allowance.
    pub fn open(
        path: Option<&Path>,
        container: Container,
        layout: Layout,
        allowance: Allowance<'a>,
    ) -> cursors::Result<Result<Self, ReadError>> {
        let name = path.unwrap_or(Path::new("standard input"));
        let file = match open_seekable(path, allowance.scratch) {
            Ok(file) => file,
            Err(cause) => return Ok(Err(IoError::new("open", name, cause).into())),
        };
        let source = guarded(|| -> Result<Box<dyn Source>, Stop> {
            match container {
                #[cfg(feature = "parquet")]
                Container::Parquet => Ok(Box::new(super::parquet::Reader::open(file, layout, allowance)?)),
                #[cfg(feature = "arrow")]
                Container::Arrow | Container::ArrowStream => {
                    Ok(Box::new(super::ipc::Reader::open(file, layout, allowance)?))
                }
                #[cfg(not(feature = "parquet"))]
                _ => Err(Stop::Io(crate::error::lacks_feature(container.feature()))),
            }
        });
        match source {
            Ok(source) => Ok(Ok(Self { path: name.to_owned(), source, faults: Mutex::default() })),
            Err(stop) => report(stop, name).map(Err),
        }
    }

    /// The layout, with the field that each column is read from.
    pub fn layout(&self) -> &Layout {
        self.source.layout()
    }

    /// How many threads can work on it in some memory.
    pub fn threads(&self, bytes: usize) -> usize {
        let (parts, part_bytes) = self.source.appetite();
        parts.min(bytes / part_bytes.max(1)).max(1)
    }

    /// Reads parts until none is left, and hands their rows over, at most `batch_rows` at a time.
    ///
    /// Any number of threads may do so at once. [`Self::finish`] reports what went wrong.
    pub fn read(&self, batch_rows: usize, consumer: &mut dyn Consumer) {
        while self.faults.lock().is_empty() {
            match guarded(|| self.source.read_part(batch_rows.max(1), consumer)) {
                Ok(true) => {}
                Ok(false) => break,
                Err(stop) => self.faults.lock().push(stop),
            }
        }
    }

    /// Reports the first fault, once every thread is done. The outer error is that of a consumer or the allowance.
    pub fn finish(self) -> cursors::Result<Result<(), ReadError>> {
        let place = |stop: &Stop| if let Stop::Row(row, _) = stop { Some(*row) } else { None };
        let first = self.faults.into_inner().into_iter().min_by_key(place);
        first.map_or(Ok(Ok(())), |stop| report(stop, &self.path).map(Err))
    }
}

pub(super) fn report(stop: Stop, path: &Path) -> cursors::Result<ReadError> {
    Ok(match stop {
        Stop::Consumer(cursors::Error::Limit(message)) => {
            return Err(cursors::Error::Limit(format!("cannot read {}: {message}", path.display())));
        }
        Stop::Consumer(error) => return Err(error),
        Stop::Io(cause) => IoError::new("read", path, cause).into(),
        Stop::Columns(problem) => ReadError::Columns { path: path.to_owned(), problem },
        Stop::Row(before, problem) => ReadError::Row { path: path.to_owned(), row: before + 1, problem },
    })
}

/// The decoders assert some of what a damaged file breaks.
pub(super) fn guarded<T>(work: impl FnOnce() -> Result<T, Stop>) -> Result<T, Stop> {
    let message = |panic: Box<dyn Any + Send>| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Stop::damaged(text.unwrap_or("it cannot be decoded"))
    };
    catch_unwind(AssertUnwindSafe(work)).map_err(message)?
}

fn open_seekable(path: Option<&Path>, scratch: &Path) -> io::Result<File> {
    let mut stream: Box<dyn io::Read> = match path.map(File::open).transpose()? {
        Some(file) if file.metadata()?.is_file() => return Ok(file),
        Some(pipe) => Box::new(pipe),
        None => Box::new(io::stdin()),
    };
    let mut copy = tempfile::tempfile_in(scratch)?;
    io::copy(&mut stream, &mut copy)?;
    Ok(copy)
}
