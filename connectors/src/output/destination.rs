//! Where the bytes of one `.output` go, and what frames its rows there.

use std::collections::BTreeSet;
use std::io::ErrorKind::QuotaExceeded;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{panic, thread};

use draupnir_formats::{
    ColumnWriter, Compression, JSON_SEPARATOR, Layout, OutputFile, StagedFile, StagedTable, sync_folder,
};
use draupnir_ir::report::Error;
use draupnir_ir::{self as ir, ChosenBy, Format, Io};
use draupnir_storage::{Budget, Reservation, Spool, Workspace};
use parking_lot::{Mutex, MutexGuard};

use crate::options::RunOptions;
use crate::paths::{OutputForm, io_error, output_path};
use crate::quota::OutputQuota;

/// The lines that frame a block on standard output.
const OPENING: &[u8] = b"---------------\n";
const RULE: &[u8] = b"===============\n";

/// The row groups of Parquet that are being encoded take this fraction of the budget.
const BUDGET_SHARE: usize = 8;

/// A sync mostly waits, and a file system serves those that wait together with one write to its journal.
const SYNCING_THREADS: usize = 8;

/// Fewer files are synced by one thread, since starting more would take as long.
const FILES_PER_THREAD: usize = 4;

/// It takes whole rows from any thread.
pub(super) struct ByteSink<'a> {
    relation: &'a str,
    compression: Option<Compression>,
    columns: Option<(ColumnWriter, Mutex<Reservation>)>,
    ending: &'static [u8],
    quota: Option<Arc<OutputQuota>>,
    /// With how many bytes of the next rows are left out.
    place: Mutex<(Receiver<'a>, usize)>,
}

enum Receiver<'a> {
    File(OutputFile),
    /// A table in an SQLite database.
    Table(Box<StagedTable>),
    Stdout(&'a mut (dyn Write + Send)),
    /// The rows of a kept relation.
    Kept(Spool, Budget),
}

/// A complete output. A file has its relation's name. Dropping it leaves an older file as it was.
#[must_use]
pub enum Staged {
    /// A file, with the name of its relation.
    File(StagedFile, String),
    /// A table in an SQLite database.
    Table(Box<StagedTable>),
    /// Text on standard output, which is there already.
    Printed,
    /// The rows of a kept relation.
    Kept(Spool),
}

impl<'a> ByteSink<'a> {
    /// Starts a file or a table in the output folder of the options, or a block on `stdout`.
    pub fn create(
        io: &Io,
        relation: &'a str,
        (OutputForm { format, compression, container }, layout): (OutputForm, &Layout),
        (options, workspace): (&RunOptions, &Workspace),
        stdout: &'a mut (dyn Write + Send),
    ) -> Result<Self, Error> {
        let mut preamble = Vec::new();
        let mut ending = &b""[..];
        layout.print_header(&mut preamble);
        let place = match output_path(io, options) {
            Some(path) if format == Format::Sqlite => {
                StagedTable::create(&path, &io.name, layout.clone(), &options.resources.temp_folder())
                    .map(Box::new)
                    .map(Receiver::Table)
            }
            Some(path) => OutputFile::create(&path).map(Receiver::File),
            None if io.place == ir::Place::Kept => {
                let budget = workspace.budget();
                let page_group = workspace.budget().page_group();
                page_group.set_next_use(u32::MAX);
                Ok(Receiver::Kept(Spool::new(&page_group), budget.clone()))
            }
            None => Ok(Receiver::Stdout(stdout)),
        };
        let place = place.map_err(|error| io_error(error, relation))?;
        if layout.syntax.is_json_array() {
            preamble = b"[".into();
            ending = b"]\n";
        } else if matches!(place, Receiver::Stdout(_)) && io.origin != ChosenBy::Caller && container.is_none() {
            preamble = [OPENING, io.name.as_bytes(), b"\n", &preamble, RULE].concat();
            ending = RULE;
        }
        let quota = options.quota.clone().filter(|_| !matches!(place, Receiver::Kept(..)));
        let mut destination =
            Self { relation, compression, columns: None, ending, quota, place: Mutex::new((place, 0)) };
        destination.put(&preamble)?;
        if let Some(container) = container {
            let budget = workspace.budget();
            let threads = workspace.workers();
            let writer = ColumnWriter::new(container, layout, budget.limit() / BUDGET_SHARE, threads);
            let writer = writer.map_err(|cause| Error::io(format_args!("write `{relation}`"), &cause))?;
            let reservation = Mutex::new(budget.reserve(writer.bytes())?);
            destination.columns = Some((writer, reservation));
        }
        destination.place.get_mut().1 = if layout.syntax.is_json_array() { JSON_SEPARATOR.len() } else { 0 };
        Ok(destination)
    }

    /// What a call of [`Self::write`] holds besides the rows, which take `length` bytes.
    pub fn bytes(&self, length: usize) -> usize {
        let columns = self.columns.as_ref().map(|_| ColumnWriter::GROWTH * length);
        columns.or(self.compression.map(|it| it.bytes(length) + length)).unwrap_or(0)
    }

    pub fn write(&self, rows: &[u8]) -> Result<(), Error> {
        let Some((writer, reservation)) = &self.columns else { return self.put(rows) };
        self.encode(|out| writer.write(rows, out))?;
        Ok(reservation.lock().grow_to(writer.bytes())?)
    }

    fn encode(&self, work: impl FnOnce(&mut dyn FnMut(&[u8])) -> std::io::Result<()>) -> Result<(), Error> {
        let mut failure = None;
        let encoded = work(&mut |bytes| failure = failure.take().or_else(|| self.put(bytes).err()));
        encoded.map_err(|cause| Error::io(format_args!("write `{}`", self.relation), &cause))?;
        failure.map_or(Ok(()), Err)
    }

    fn put(&self, bytes: &[u8]) -> Result<(), Error> {
        let mut guard = self.place.lock();
        let left_out = std::mem::take(&mut guard.1);
        let compress = || self.compression.map(|compression| compression.compress(&bytes[left_out..])).transpose();
        // The rows that are first must stay so.
        let is_first = left_out > 0 || self.compression.is_none();
        let compressed = if is_first { compress() } else { MutexGuard::unlocked(&mut guard, compress) };
        let compressed = compressed.map_err(|cause| Error::io(format_args!("compress `{}`", self.relation), &cause))?;
        let bytes = compressed.as_deref().unwrap_or(&bytes[left_out..]);
        self.quota.iter().try_for_each(|quota| quota.spend(bytes.len()))?;
        match &mut guard.0 {
            Receiver::Kept(..) if bytes.is_empty() => Ok(()),
            Receiver::Kept(chunks, budget) => {
                let mut chunk = budget.allocate(bytes.len())?;
                chunk.copy_from_slice(bytes);
                Ok(chunks.push(&mut chunk)?)
            }
            Receiver::File(file) => file.write(bytes).map_err(|error| io_error(error, self.relation)),
            Receiver::Table(table) => table.write(bytes).map_err(|error| io_error(error, self.relation)),
            Receiver::Stdout(stdout) => stdout.write_all(bytes).map_err(stdout_error),
        }
    }

    pub fn finish(mut self) -> Result<Staged, Error> {
        self.place.get_mut().1 = 0;
        if let Some((writer, _reservation)) = self.columns.take() {
            self.encode(|out| writer.finish(out))?;
        }
        if !self.ending.is_empty() {
            self.put(self.ending)?;
        }
        match self.place.into_inner().0 {
            Receiver::File(file) => Ok(Staged::File(file.finish(), self.relation.to_owned())),
            Receiver::Table(table) => Ok(Staged::Table(table)),
            Receiver::Kept(chunks, _) => Ok(Staged::Kept(chunks)),
            Receiver::Stdout(stdout) => stdout.flush().map(|()| Staged::Printed).map_err(stdout_error),
        }
    }
}

fn stdout_error(cause: std::io::Error) -> Error {
    Error::io("write to standard output", &cause)
}

impl Staged {
    /// Puts some outputs in their places, durably. The renames come last, since all else is work that may fail.
    pub fn publish(outputs: Vec<Staged>, quota: Option<&OutputQuota>) -> Result<(), Error> {
        let mut files = Vec::new();
        let mut tables = Vec::new();
        for output in outputs {
            match output {
                Staged::File(file, relation) if file.folder().is_some() => files.push((file, relation)),
                Staged::Table(table) => tables.push(*table),
                Staged::File(..) | Staged::Printed | Staged::Kept(_) => {}
            }
        }
        sync_side_by_side(&files)?;
        StagedTable::publish(&tables, quota.map_or(u64::MAX, OutputQuota::left)).map_err(|(error, name)| {
            let is_ours = error.source.kind() == QuotaExceeded && error.source.raw_os_error().is_none();
            quota.filter(|_| is_ours).map_or_else(|| io_error(error, name), OutputQuota::exhausted)
        })?;
        let folders: BTreeSet<PathBuf> =
            files.iter().filter_map(|(file, _)| file.folder().map(Path::to_owned)).collect();
        let mut replaced = Vec::from_iter((!tables.is_empty()).then(|| "the tables in SQLite".to_owned()));
        for (file, relation) in files {
            let path = file.path().display().to_string();
            file.publish().map_err(|error| match &replaced[..] {
                [] => io_error(error, &relation).noted("no output has been replaced"),
                some => {
                    io_error(error, &relation).noted(&format!("only these have been replaced: {}", some.join(", ")))
                }
            })?;
            replaced.push(path);
        }
        folders.iter().try_for_each(|folder| sync_folder(folder)).map_err(|error| {
            Error::io(format_args!("sync {}", error.path.display()), &error.source)
                .noted("all outputs have been replaced, but a crash may bring the older ones back")
        })
    }
}

fn sync_side_by_side(files: &[(StagedFile, String)]) -> Result<(), Error> {
    let sync = |share: &[(StagedFile, String)]| {
        share.iter().try_for_each(|(file, relation)| file.sync().map_err(|error| io_error(error, relation)))
    };
    if files.len() <= FILES_PER_THREAD {
        return sync(files);
    }
    thread::scope(|scope| {
        let shares = files.chunks(files.len().div_ceil(SYNCING_THREADS).max(FILES_PER_THREAD));
        let started =
            Vec::from_iter(shares.map(|it| (it, thread::Builder::new().spawn_scoped(scope, move || sync(it)))));
        started.into_iter().try_for_each(|(share, thread)| match thread {
            Ok(thread) => thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic)),
            Err(_) => sync(share),
        })
    })
}
