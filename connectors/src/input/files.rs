//! Loads the files of an input into sinks, in parallel.
//!
//! Each task reserves what it holds: a chunk of text, a batch of parsed rows, and the ids of its symbols.

use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use crossbeam_channel::Sender;
use draupnir_compute::Dictionary;
use draupnir_cursors::{self as cursors, Sink, Word};
use draupnir_formats::{
    BadLine, ColumnFile, Container, Hints, Layout, Problem, ReadBudget, ReadError, ReadSizes, ReadWarning, TextFile,
    partition_keys, read_table,
};
use draupnir_ir::report::{Error, ErrorKind, Warnings};
use draupnir_ir::{Diagnostic, Format, Io, Place, Relation, Sources};
use draupnir_storage::{Budget, Workspace};
use parking_lot::Mutex;

use super::advice;
use super::loader::Loader;
use super::merges::Merges;
use super::partitions::{Partition, varying_keys};
use super::read_warnings::ReadWarnings;
use crate::feeds::BatchRequest;
use crate::layouts::Layouts;
use crate::options::RunOptions;
use crate::paths::{forms, input_files, output_path};

/// What a task holds, half of it text: at most a second-level cache, and at least enough to make a read worth its call.
const TASK_BYTES: (usize, usize) = (64 << 10, 1 << 20);

/// All tasks together take this fraction of a small budget.
const BUDGET_SHARE: usize = 16;

/// The rows of a batch of numbers, which gains nothing from being larger than a cache.
const NUMERIC_ROWS: usize = 4096;

/// The memory for reading a text. Which files can be read does not depend on the workers.
pub(super) fn read_sizes(budget: &Budget, workers: usize) -> ReadSizes {
    /// The usual levels of zstd stay within this window.
    const USUAL_WINDOW: usize = 8 << 20;
    ReadSizes {
        chunk_bytes: (budget.limit() / BUDGET_SHARE / workers).clamp(TASK_BYTES.0, TASK_BYTES.1) / 2,
        window_bytes: USUAL_WINDOW.min(budget.limit() / 4),
    }
}

/// The loading of one relation.
pub(crate) struct Loading<'a> {
    pub relation: &'a Relation,
    /// The columns that are pushed, in that order. The others are checked, but never interned.
    pub wanted: &'a [usize],
    pub sink: &'a (dyn Fn() -> cursors::Result<Box<dyn Sink + 'a>> + Sync),
    pub defer: draupnir_runtime::Defer<'a>,
    pub workspace: &'a Workspace,
    pub layouts: &'a Layouts,
    pub options: &'a RunOptions,
    pub dictionary: &'a Dictionary,
    pub budget: &'a Budget,
    pub sources: &'a Sources,
    pub warnings: &'a Warnings,
    pub read_warnings: ReadWarnings,
    /// Takes the rows that have fields which are not read, if those must not merge.
    pub merges: Option<&'a Merges>,
    pub caller: &'a Sender<BatchRequest>,
}

impl Loading<'_> {
    /// Runs at most `workers` tasks in the caller's pool, each with one sink, which it finishes.
    pub fn load(&self, io: &Io) -> Result<(), Error> {
        match &io.place {
            Place::File(name) => self.load_files(io, name),
            &Place::Given(feed) => self.load_given(io, feed),
            Place::Standard | Place::Kept => self.load_file(io, None, &[]),
        }?;
        self.read_warnings.take().for_each(|message| self.warnings.add(Some(io.span), message));
        Ok(())
    }

    pub(super) fn layout(&self, io: &Io, format: Format) -> Layout {
        let mut layout = self.layouts.of(io, format, self.relation);
        layout.unread = (0..layout.fields.len()).filter(|column| !self.wanted.contains(column)).collect();
        layout
    }

    fn load_files(&self, io: &Io, name: &str) -> Result<(), Error> {
        let mut found = input_files(io, name, self.options).map_err(|error| self.unread(error.into(), io, None))?;
        let outputs = self.relation.outputs.iter().filter_map(|io| output_path(io, self.options)?.canonicalize().ok());
        found.passed_over.retain(|path| !outputs.clone().any(|own| path.canonicalize().is_ok_and(|it| it == own)));
        if !found.passed_over.is_empty() {
            let message = advice::several_files(self.relation, &found);
            // The file that Soufflé reads is what the directive means. Among the others, none comes first.
            if !found.files[0].ends_with(name) {
                return Err(Error::in_program(ErrorKind::BadData, &Diagnostic::error(io.span, message), self.sources));
            }
            self.warnings.add(Some(io.span), format!("{message}, which is otherwise {}", found.files[0].display()));
        }
        // A worker takes a text whole, unless that would keep the others waiting.
        let size = |path: &PathBuf| path.metadata().map_or(0, |metadata| metadata.len());
        let share = found.files.iter().map(size).sum::<u64>() / self.workspace.workers() as u64;
        let (small, large): (Vec<&PathBuf>, Vec<_>) = found.files.iter().partition(|path| {
            let is_text = || forms::of_input(io, Some(path), self.options).0.is_text();
            found.files.len() > 1 && size(path) <= share + share / 2 && is_text() && !self.has_partition(path)
        });
        self.load_side_by_side(io, &small)?;
        let varying = varying_keys(&found.files);
        large.into_iter().try_for_each(|path| self.load_file(io, Some(path), &varying))
    }

    fn has_partition(&self, path: &Path) -> bool {
        !self.options.exact_files && !partition_keys(path).is_empty() && path.is_file()
    }

    /// Loads a file, or standard input, on all workers. The keys of some folders vary among the files of its input.
    fn load_file(&self, io: &Io, path: Option<&Path>, varying: &[String]) -> Result<(), Error> {
        let (format, hints) = forms::of_input(io, path, self.options);
        let whole = self.layout(io, format);
        let container = match format {
            Format::Parquet => Some(Container::Parquet),
            Format::Arrow => Some(Container::Arrow),
            _ => None,
        };
        let open = |layout: Layout| match container {
            Some(container) => self
                .with_allowance(|allowance| {
                    Ok(ColumnFile::open(path, container, layout, allowance)?.ok().map(|file| file.layout().clone()))
                })
                .ok()?,
            None => {
                let _held = self.budget.reserve(TextFile::opening_bytes(self.chunk_bytes())).ok()?;
                TextFile::open(path, layout, &hints, self.sizes()).ok().map(|file| file.layout().clone())
            }
        };
        let partition = match path.filter(|path| format != Format::Sqlite && self.has_partition(path)) {
            Some(path) => Partition::of(path, &whole, varying, open).map_err(|error| self.unread(error, io, None))?,
            None => Partition::none(&whole),
        };
        let mut layout = partition.layout(&whole);
        let batch_rows = self.batch_rows(&whole);
        let loader = |batch_rows: usize| Loader::new(self, &whole, &partition, batch_rows);
        match (container, format, path) {
            (Some(container), ..) => {
                self.with_allowance(|allowance| match ColumnFile::open(path, container, layout, allowance)? {
                    Err(error) if self.is_excused(&error) => Ok(()),
                    Err(error) => Err(self.unread(error, io, None)),
                    Ok(file) => self.load_columns(io, path, file, |file| {
                        let mut loader = loader(batch_rows)?;
                        file.read(batch_rows, &mut loader);
                        loader.finish()
                    }),
                })
            }
            (_, Format::Sqlite, Some(path)) => {
                layout.text_options.is_lenient = !self.options.exact_files;
                let mut loader = loader(NUMERIC_ROWS)?;
                let longest = self.budget.limit() / BUDGET_SHARE;
                let outcome = read_table(path, (&io.name, hints.custom), &layout, longest, &mut loader)?;
                loader.finish()?;
                self.budget.check_interrupt()?;
                let warning = outcome.map_err(|error| self.unread(error, io, None))?;
                warning.inspect(|warning| self.read_warnings.add(warning, format!("{}: {warning}", path.display())));
                Ok(())
            }
            _ => self.load_text(io, path, (layout, &hints), |file| {
                let size = file.size().and_then(|size| usize::try_from(size).ok()).unwrap_or(usize::MAX);
                let batch_rows = batch_rows.min(size).max(1);
                self.share(size.div_ceil(self.chunk_bytes()), || {
                    let mut loader = loader(batch_rows)?;
                    file.read(batch_rows, &mut loader)?;
                    loader.finish()
                })
            }),
        }
    }

    /// Lends what the reading of a file of columns may take.
    fn with_allowance<T>(&self, work: impl FnOnce(ReadBudget) -> Result<T, Error>) -> Result<T, Error> {
        let left = self.layouts.admit_columns(self.budget)?;
        let held = Mutex::new(self.budget.reserve(0)?);
        let scratch = self.options.resources.temp_folder();
        let hold = |bytes| held.lock().resize(bytes);
        // A small budget has spent a good part of itself on code and threads before any page is read.
        let budget_for =
            |bytes: usize| self.budget.advise(bytes.saturating_mul(2).saturating_add(self.budget.charged()));
        // The sinks need the rest.
        work(ReadBudget { hold: &hold, budget_for: &budget_for, most: left / 4 * 3, scratch: &scratch })
    }

    /// Runs `read` on as many workers as the file has use and room for.
    fn load_columns(
        &self,
        io: &Io,
        path: Option<&Path>,
        file: ColumnFile,
        read: impl Fn(&ColumnFile) -> cursors::Result<()> + Sync,
    ) -> Result<(), Error> {
        let layout = file.layout().clone();
        let name = path.unwrap_or("standard input".as_ref()).display();
        layout.found.warning.iter().for_each(|warning| self.read_warnings.add(warning, format!("{name}: {warning}")));
        self.share(file.threads(self.budget.limit() / 3), || read(&file))?;
        file.finish()?.map_err(|error| self.unread(error, io, Some(&layout)))
    }

    fn is_excused(&self, error: &ReadError) -> bool {
        matches!(error, ReadError::Io(it) if it.source.kind() == NotFound && self.options.missing_inputs_are_empty)
    }

    /// Loads each text on one worker. The error is that of the first file that has one.
    fn load_side_by_side(&self, io: &Io, paths: &[&PathBuf]) -> Result<(), Error> {
        if paths.is_empty() {
            return Ok(());
        }
        let next = AtomicUsize::new(0);
        let failures = Mutex::new(Vec::new());
        let columns = self.layouts.of(io, Format::Facts, self.relation);
        let batch_rows = self.batch_rows(&columns);
        let partition = Partition::none(&columns);
        self.share(paths.len(), || {
            let mut loader = Loader::new(self, &columns, &partition, batch_rows)?;
            while failures.lock().is_empty() {
                let at = next.fetch_add(1, Ordering::Relaxed);
                let Some(path) = paths.get(at) else { break };
                let (format, hints) = forms::of_input(io, Some(path), self.options);
                let form = (self.layouts.of(io, format, self.relation), &hints);
                let outcome = self.load_text(io, Some(path), form, |file| file.read(batch_rows, &mut loader));
                failures.lock().extend(outcome.err().map(|error| (at, error)));
            }
            loader.finish()
        })?;
        failures.into_inner().into_iter().min_by_key(|&(at, _)| at).map_or(Ok(()), |(_, error)| Err(error))
    }

    fn load_text(
        &self,
        io: &Io,
        path: Option<&Path>,
        (layout, hints): (Layout, &Hints),
        read: impl FnOnce(&TextFile) -> cursors::Result<()>,
    ) -> Result<(), Error> {
        let mut held = self.budget.reserve(TextFile::opening_bytes(self.chunk_bytes()))?;
        let file = match TextFile::open(path, layout, hints, self.sizes()) {
            Err(error) if self.is_excused(&error) => return Ok(()),
            opened => opened.map_err(|error| self.unread(error, io, None))?,
        };
        held.resize(file.bytes())?;
        read(&file)?;
        let layout = file.layout().clone();
        for BadLine { path, line, problem, .. } in file.finish().map_err(|it| self.unread(it, io, Some(&layout)))? {
            let Problem::Warning(warning) = problem else { continue };
            let path = path.display();
            let name = &self.relation.name;
            let message = match warning {
                ReadWarning::Surplus(_) => {
                    format!("{path}:{line} has more fields than `{name}` has columns; surplus fields are ignored")
                }
                _ => format!("{path}:{line}: {warning}"),
            };
            self.read_warnings.add(&warning, message);
        }
        Ok(())
    }

    /// Runs a task on the workers that are free, `most` at once.
    pub(super) fn share(&self, most: usize, task: impl Fn() -> cursors::Result<()> + Sync) -> cursors::Result<()> {
        self.workspace.divide(most, task)
    }

    fn chunk_bytes(&self) -> usize {
        self.sizes().chunk_bytes
    }

    fn sizes(&self) -> ReadSizes {
        read_sizes(self.budget, self.workspace.workers())
    }

    pub(super) fn batch_rows(&self, layout: &Layout) -> usize {
        let id_bytes = Loader::id_bytes(self.wanted, layout);
        let row_bytes = layout.fields.len() * size_of::<Word>() + id_bytes;
        (self.chunk_bytes() / row_bytes.max(1)).clamp(1, if id_bytes == 0 { NUMERIC_ROWS } else { usize::MAX })
    }

    /// `layout` is the one that the file was found to have.
    pub(super) fn unread(&self, error: ReadError, io: &Io, layout: Option<&Layout>) -> Error {
        advice::InputContext { io, relation: self.relation, layout, options: self.options }.error(error, self.sources)
    }
}
