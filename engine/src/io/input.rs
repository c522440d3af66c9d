//! Loads a fact file into sinks, in parallel.
//!
//! Each task reserves what it holds: a chunk of text, a batch of parsed rows, and the ids of its symbols.

use std::io::ErrorKind::NotFound;
use std::path::Path;

use draupnir_cursors::{self as cursors, Columns, Sink, Word};
use draupnir_datalog::program::{Format, Io, Place, Relation};
use draupnir_datalog::{self as datalog, Sources};
use draupnir_formats::scalar::{self, Invalid};
use draupnir_formats::{
    BadLine, Batch, Consumer, FieldKind, IoError, Layout, Problem, ReadError, TextFile, read_table,
};
use draupnir_storage::{Budget, Reservation, Symbols};
use rayon::prelude::*;

use super::records::Builder;
use super::{Layouts, io_error, path_in};
use crate::dictionary::Dictionary;
use crate::expr::Warnings;
use crate::{Diagnostic, Error, ErrorKind, Location, Options, Severity};

/// What a task holds, half of it text: at most a second-level cache, and at least enough to make a read worth its call.
const TASK_BYTES: (usize, usize) = (64 << 10, 1 << 20);

/// All tasks together take this fraction of a small budget.
const BUDGET_SHARE: usize = 16;

/// The rows of a batch of numbers, which gains nothing from being larger than a cache.
const NUMERIC_ROWS: usize = 4096;

/// The loading of one relation.
pub(crate) struct Loading<'a> {
    pub relation: &'a Relation,
    /// The columns that are pushed, in that order. The others are checked, but never interned.
    pub wanted: &'a [usize],
    pub sink: &'a (dyn Fn() -> cursors::Result<Box<dyn Sink + 'a>> + Sync),
    pub workers: usize,
    pub layouts: &'a Layouts,
    pub options: &'a Options,
    pub dictionary: &'a Dictionary,
    pub budget: &'a Budget,
    pub sources: &'a Sources,
    pub warnings: &'a Warnings,
}

impl Loading<'_> {
    /// Runs at most `workers` tasks in the caller's pool, each with one sink, which it finishes.
    pub fn load(&self, io: &Io) -> Result<(), Error> {
        let (relation, layout) = (self.relation, self.layouts.of(io, self.relation));
        let name = if let Place::File(name) = &io.place { Some(name.as_str()) } else { None };
        let path = name.map(|name| path_in(self.options.fact_folder(), io, name));
        let surplus = match path.as_deref() {
            Some(path) if io.format == Format::Sqlite => {
                let mut loader = self.loader(&layout, NUMERIC_ROWS)?;
                let outcome = read_table(path, &io.name, &layout, self.budget.limit() / BUDGET_SHARE, &mut loader)?;
                loader.sink.finish()?;
                outcome.map(|()| None)
            }
            path => match TextFile::open(path, layout.clone(), self.chunk_bytes()) {
                Ok(file) => self.read(&file, &layout).map(|()| file.finish())?,
                Err(error) if error.source.kind() == NotFound && self.options.missing_inputs_are_empty => Ok(None),
                Err(error) => return Err(unopened(error, name, io, relation, self.sources)),
            },
        };
        let surplus = surplus.map_err(|error| match error {
            ReadError::Io(error) => io_error(error, &relation.name),
            ReadError::Line(bad) => bad_data(bad, io, relation),
            row => Error::new(ErrorKind::BadData, format!("cannot load `{}`: {row}", relation.name)),
        })?;
        if let Some(BadLine { path, line, .. }) = surplus {
            let (path, name) = (path.display(), &relation.name);
            let message =
                format!("{path}:{line} has more fields than `{name}` has columns; surplus fields are ignored");
            self.warnings.add(Some(io.span), message);
        }
        Ok(())
    }

    fn chunk_bytes(&self) -> usize {
        (self.budget.limit() / BUDGET_SHARE / self.workers).clamp(TASK_BYTES.0, TASK_BYTES.1) / 2
    }

    /// What a task holds for each row of a batch, besides its fields.
    fn id_bytes(&self, layout: &Layout) -> usize {
        match self.wanted.iter().filter(|&&column| layout.fields[column].has_bytes()).count() {
            0 => 0,
            columns => columns * size_of::<Word>() + Interner::ROW_BYTES,
        }
    }

    fn read(&self, file: &TextFile, layout: &Layout) -> cursors::Result<()> {
        let size = file.size().and_then(|size| usize::try_from(size).ok()).unwrap_or(usize::MAX);
        let (_stream, id_bytes) = (self.budget.reserve(file.bytes())?, self.id_bytes(layout));
        let row_bytes = layout.fields.len() * size_of::<Word>() + id_bytes;
        let most_rows = if id_bytes == 0 { NUMERIC_ROWS } else { usize::MAX };
        let batch_rows = (self.chunk_bytes() / row_bytes.max(1)).min(most_rows).min(size).max(1);
        let task = || {
            let mut loader = self.loader(layout, batch_rows)?;
            file.read(batch_rows, &mut loader)?;
            loader.sink.finish()
        };
        match self.workers.min(size.div_ceil(self.chunk_bytes())) {
            0 | 1 => task(),
            tasks => (0..tasks).into_par_iter().with_max_len(1).try_for_each(|_| task()),
        }
    }

    fn loader<'l>(&'l self, layout: &'l Layout, batch_rows: usize) -> cursors::Result<Loader<'l>> {
        let own_bytes = batch_rows * self.id_bytes(layout);
        Ok(Loader {
            wanted: self.wanted.iter().map(|&column| (column, layout.fields[column], Vec::new())).collect(),
            interner: Interner { symbols: self.dictionary, runs: Vec::new(), distinct_ids: Vec::new() },
            builder: Builder::new(self.dictionary, &layout.shapes, self.budget)?,
            own_bytes,
            reservation: self.budget.reserve(own_bytes)?,
            sink: (self.sink)()?,
        })
    }
}

fn unopened(error: IoError, file: Option<&str>, io: &Io, relation: &Relation, sources: &Sources) -> Error {
    let is_misplaced = error.source.kind() == NotFound && file.is_some_and(|file| Path::new(file).is_relative());
    let error = io_error(error, &relation.name);
    let mut diagnostic = datalog::Diagnostic::error(io.span, error.diagnostics()[0].message());
    if is_misplaced {
        diagnostic = diagnostic.with_hint("`-F` names the folder of facts, which is otherwise the working directory");
    }
    error.restated(&diagnostic, sources)
}

fn bad_data(BadLine { path, line, column, problem }: BadLine, io: &Io, relation: &Relation) -> Error {
    let message = format!("cannot load `{}`: {problem}", relation.name);
    let location = Location { file: path.display().to_string(), line, column: column as u64 };
    let diagnostic = Diagnostic::new(Severity::Error, message, Some(location), hint(&problem, line, io, relation));
    Error::from_diagnostics(ErrorKind::BadData, [diagnostic])
}

fn hint(problem: &Problem, line: u64, io: &Io, relation: &Relation) -> Option<String> {
    let field = problem.field();
    let column =
        field.and_then(|field| io.fields.as_ref().map_or(Some(field), |all| all.iter().position(|&it| it == field)));
    let column = field
        .zip(column)
        .map(|(field, at)| format!("field {} is the column `{}`", field + 1, relation.columns[at].name));
    Some(match problem {
        Problem::TooFewFields { .. } => {
            format!("fields are separated by {}; `.input` takes another as `delimiter`", scalar::quote(&io.delimiter))
        }
        Problem::Blank => "every line is a row, even at the end of the file, so remove this one".to_owned(),
        Problem::BareCarriageReturn => r"`tr '\r' '\n'` converts them".to_owned(),
        Problem::Value { value, cause: Invalid::Syntax, .. } if line == 1 && could_be_title(value) => {
            column? + "; if this line is a header, give `.input` `headers=true`"
        }
        Problem::Value { cause: Invalid::Fraction, .. } => column? + "; a `float` column would take it",
        _ => column?,
    })
}

/// Whether a quoted field has a letter before any digit.
fn could_be_title(value: &str) -> bool {
    value.chars().find(|character| character.is_alphanumeric()).is_some_and(char::is_alphabetic)
}

/// The state of one task.
struct Loader<'a> {
    /// Each wanted column, with the ids of its symbols or records in the current batch.
    wanted: Vec<(usize, FieldKind, Vec<Word>)>,
    interner: Interner<'a>,
    builder: Builder<'a>,
    own_bytes: usize,
    reservation: Reservation,
    sink: Box<dyn Sink + 'a>,
}

impl Consumer for Loader<'_> {
    fn reserve(&mut self, bytes: usize) -> cursors::Result<()> {
        let needed = self.own_bytes + bytes;
        self.reservation.shrink(self.reservation.bytes().saturating_sub(needed));
        self.reservation.grow(needed - self.reservation.bytes())
    }

    fn consume(&mut self, batch: &Batch<'_>) -> cursors::Result<()> {
        let mut columns = Columns::new();
        for &mut (column, kind, ref mut ids) in &mut self.wanted {
            columns.push(match kind {
                FieldKind::Symbol => self.interner.intern(batch.bytes(column), ids)?,
                FieldKind::Nested(shape) => self.builder.build(shape, batch.bytes(column), ids).map(|()| &ids[..])?,
                _ => batch.words(column),
            });
        }
        self.sink.push(&columns, batch.rows())
    }
}

/// Interns a column, and asks the dictionary only once for a run of equal fields, which sorted files are full of.
struct Interner<'a> {
    symbols: &'a Symbols,
    /// The run of each row.
    runs: Vec<u32>,
    distinct_ids: Vec<Word>,
}

impl Interner<'_> {
    const ROW_BYTES: usize = size_of::<u32>() + size_of::<Word>() + size_of::<&[u8]>();

    fn intern<'t, 'i>(
        &mut self,
        fields: impl ExactSizeIterator<Item = &'t [u8]>,
        ids: &'i mut Vec<Word>,
    ) -> cursors::Result<&'i [Word]> {
        let mut distinct = Vec::with_capacity(fields.len());
        self.runs.clear();
        self.runs.extend(fields.map(|field| {
            if distinct.last() != Some(&field) {
                distinct.push(field);
            }
            distinct.len() as u32 - 1
        }));
        self.symbols.intern_deferred(&distinct, &mut self.distinct_ids)?;
        ids.clear();
        ids.extend(self.runs.iter().map(|&run| self.distinct_ids[run as usize]));
        Ok(ids)
    }
}
