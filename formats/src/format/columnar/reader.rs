//! Reads a file of columns on any number of threads.
//!
//! Threads claim its splits in order, and finish the one that they hold. So the bad row that is reported is the first.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use draupnir_cursors as cursors;
use parking_lot::Mutex;

use super::codec::{Container, FileDecoder, ReadBudget, guarded, naming};
use crate::format::abort::Abort;
use crate::{Consumer, IoError, Layout, ReadError};

/// A file of Parquet or Arrow, open for reading.
pub struct ColumnFile<'a> {
    path: PathBuf,
    decoder: Box<dyn FileDecoder + 'a>,
    faults: Mutex<Vec<Abort>>,
}

impl<'a> ColumnFile<'a> {
    /// Opens a file or a pipe, or with no path standard input. The outer error is that of the allowance.
    pub fn open(
        path: Option<&Path>,
        container: Container,
        layout: Layout,
        allowance: ReadBudget<'a>,
    ) -> cursors::Result<Result<Self, ReadError>> {
        let name = path.unwrap_or(Path::new("standard input"));
        let file = match open_seekable(path, allowance.scratch) {
            Ok(file) => file,
            Err(cause) => return Ok(Err(IoError::new("open", name, cause).into())),
        };
        let decoder = guarded(|| match container {
            #[cfg(feature = "parquet")]
            Container::Parquet => super::parquet::open(file, layout, allowance),
            #[cfg(feature = "arrow")]
            Container::Arrow | Container::ArrowStream => super::ipc::open(file, layout, allowance),
            #[cfg(not(feature = "parquet"))]
            _ => Err(Abort::Io(container.refusal())),
        });
        match decoder {
            Ok(decoder) => Ok(Ok(Self { path: name.to_owned(), decoder, faults: Mutex::default() })),
            Err(abort) => naming(name, abort).report(name),
        }
    }

    /// The layout, with the field that each column is read from.
    pub fn layout(&self) -> &Layout {
        self.decoder.layout()
    }

    /// How many threads can work on it in some memory.
    pub fn threads(&self, bytes: usize) -> usize {
        let (splits, split_bytes) = self.decoder.parallelism();
        splits.min(bytes / split_bytes.max(1)).max(1)
    }

    /// Reads splits until none is left, and hands their rows over, at most `batch_rows` at a time.
    ///
    /// Any number of threads may do so at once. [`Self::finish`] reports what went wrong.
    pub fn read(&self, batch_rows: usize, consumer: &mut dyn Consumer) {
        while self.faults.lock().is_empty() {
            match guarded(|| self.decoder.read_split(batch_rows.max(1), consumer)) {
                Ok(true) => {}
                Ok(false) => break,
                Err(abort) => self.faults.lock().push(abort),
            }
        }
    }

    /// Reports the first fault, once every thread is done. The outer error is that of a consumer or the allowance.
    pub fn finish(self) -> cursors::Result<Result<(), ReadError>> {
        let place = |abort: &Abort| if let Abort::Row(row, _) = abort { Some(*row) } else { None };
        let first = self.faults.into_inner().into_iter().min_by_key(place);
        first.map_or(Ok(Ok(())), |abort| naming(&self.path, abort).report(&self.path))
    }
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
