//! Loads a fact file into sinks, in parallel.
//!
//! Each task reserves what it holds: a chunk of text, a batch of parsed rows, and the ids of its symbols.

use std::path::Path;

use draupnir_cursors::{self as cursors, Columns, Sink, Word};
use draupnir_datalog::program::{Io, Kind, Place, Relation};
use draupnir_datalog::{self as datalog, Sources};
use draupnir_formats::scalar::{self, Invalid};
use draupnir_formats::{BadLine, Batch, Consumer, IoError, Problem, ReadError, TextFile};
use draupnir_storage::{Budget, Reservation, Symbols};
use rayon::prelude::*;

use super::{io_error, layout};
use crate::expr::Warnings;
use crate::{Diagnostic, Error, ErrorKind, Location, Severity};

/// What a task holds, half of it text: at most a second-level cache, and at least enough to make a read worth its call.
const TASK_BYTES: (usize, usize) = (64 << 10, 1 << 20);

/// All tasks together take this fraction of a small budget.
const BUDGET_SHARE: usize = 16;

/// The rows of a batch of numbers, which gains nothing from being larger than a cache.
const NUMERIC_ROWS: usize = 4096;

/// Pushes the `wanted` columns of the file, in that order. The other columns are checked, but never interned.
///
/// It runs at most `workers` tasks in the caller's pool, each with one sink, which it finishes.
#[expect(clippy::too_many_arguments, reason = "each comes from a different part of the scheduler")]
pub(crate) fn load<'a>(
    io: &Io,
    relation: &Relation,
    wanted: &[usize],
    folder: &Path,
    symbols: &Symbols,
    budget: &Budget,
    workers: usize,
    sink: &(dyn Fn() -> cursors::Result<Box<dyn Sink + 'a>> + Sync),
    sources: &Sources,
    warnings: &Warnings,
) -> Result<(), Error> {
    let Place::File(name) = &io.place else {
        return Err(Error::new(ErrorKind::BadProgram, format!("`{}` cannot be read from stdout", relation.name)));
    };
    let workers = workers.max(1);
    let chunk_bytes = (budget.limit() / BUDGET_SHARE / workers).clamp(TASK_BYTES.0, TASK_BYTES.1) / 2;
    let file = TextFile::open(&folder.join(name), layout(io, relation), chunk_bytes)
        .map_err(|error| unopened(error, name, io, relation, sources))?;
    let size = file.size().and_then(|size| usize::try_from(size).ok()).unwrap_or(usize::MAX);
    // What a stream holds back between chunks.
    let _unfinished_line = budget.reserve(if file.size().is_none() { chunk_bytes } else { 0 })?;

    let is_symbol: Vec<bool> = wanted.iter().map(|&column| relation.columns[column].kind == Kind::Symbol).collect();
    let (id_bytes, most_rows) = match is_symbol.iter().filter(|&&is_symbol| is_symbol).count() {
        0 => (0, NUMERIC_ROWS),
        symbol_columns => (symbol_columns * size_of::<Word>() + Interner::ROW_BYTES, usize::MAX),
    };
    let row_bytes = relation.columns.len() * size_of::<Word>() + id_bytes;
    let batch_rows = (chunk_bytes / row_bytes.max(1)).min(most_rows).min(size).max(1);

    let task = || -> cursors::Result<()> {
        let own_bytes = batch_rows * id_bytes;
        let mut loader = Loader {
            wanted,
            ids: is_symbol.iter().map(|is_symbol| is_symbol.then(Vec::new)).collect(),
            interner: Interner { symbols, runs: Vec::new(), distinct_ids: Vec::new() },
            own_bytes,
            reservation: budget.reserve(own_bytes)?,
            sink: sink()?,
        };
        file.read(batch_rows, &mut loader)?;
        loader.sink.finish()
    };
    let outcome = match workers.min(size.div_ceil(chunk_bytes)) {
        0 | 1 => task(),
        tasks => (0..tasks).into_par_iter().with_max_len(1).try_for_each(|_| task()),
    };
    outcome?;
    let surplus = file.finish().map_err(|error| match error {
        ReadError::Io(error) => io_error(error, &relation.name),
        ReadError::Line(bad) => bad_data(bad, io, relation),
    })?;
    if let Some(BadLine { path, line, .. }) = surplus {
        let (path, name) = (path.display(), &relation.name);
        let message = format!("{path}:{line} has more fields than `{name}` has columns; surplus fields are ignored");
        warnings.add(Some(io.span), message);
    }
    Ok(())
}

fn unopened(error: IoError, file: &str, io: &Io, relation: &Relation, sources: &Sources) -> Error {
    let is_misplaced = error.source.kind() == std::io::ErrorKind::NotFound && Path::new(file).is_relative();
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
    let column = |field: usize| format!("field {} is the column `{}`", field + 1, relation.columns[field].name);
    Some(match problem {
        Problem::TooFewFields { .. } => {
            format!("fields are separated by {}; `.input` takes another as `delimiter`", scalar::quote(&io.delimiter))
        }
        Problem::Blank => "every line is a row, even at the end of the file, so remove this one".to_owned(),
        Problem::BareCarriageReturn => r"`tr '\r' '\n'` converts them".to_owned(),
        Problem::Value { field, value, cause: Invalid::Syntax, .. } if line == 1 && could_be_title(value) => {
            column(*field) + "; if this line is a header, give `.input` `headers=true`"
        }
        Problem::Value { field, cause: Invalid::Fraction, .. } => column(*field) + "; a `float` column would take it",
        _ => column(problem.field()?),
    })
}

/// Whether a quoted field has a letter before any digit.
fn could_be_title(value: &str) -> bool {
    value.chars().find(|character| character.is_alphanumeric()).is_some_and(char::is_alphabetic)
}

/// The state of one task.
struct Loader<'a> {
    wanted: &'a [usize],
    /// For each wanted column of symbols, their ids in the current batch.
    ids: Vec<Option<Vec<Word>>>,
    interner: Interner<'a>,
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
        for (&column, ids) in self.wanted.iter().zip(&mut self.ids) {
            columns.push(match ids {
                Some(ids) => self.interner.intern(batch.symbols(column), ids)?,
                None => batch.words(column),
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
