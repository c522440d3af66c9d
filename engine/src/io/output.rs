//! Writes a relation from many threads, to a staged file or as a block on standard output.
//!
//! Each thread formats into a buffer of its own, reserved from the budget, and hands over whole lines under a lock.

use std::io::Write;

use draupnir_cursors::{BATCH, Word};
use draupnir_datalog::program::{Io, Relation};
use draupnir_formats::{FieldKind, Layout, OutputFile, StagedFile};
use draupnir_storage::{Budget, Reservation, Strings, Symbols};
use parking_lot::Mutex;

use super::targets::output_path;
use super::{io_error, layout};
use crate::{Error, Options};

/// The lines that frame a block on standard output.
const OPENING: &[u8] = b"---------------\n";
const RULE: &[u8] = b"===============\n";

/// The text that is written at once: enough to make the call cheap, and at most part of a second-level cache.
const FLUSH_BYTES: (usize, usize) = (16 << 10, 256 << 10);

/// That text takes this fraction of a small budget.
const BUDGET_SHARE: usize = 512;

/// One `.output` directive, while its rows are written.
pub(crate) struct Output<'a> {
    relation: &'a str,
    layout: Layout,
    destination: Mutex<Destination<'a>>,
}

enum Destination<'a> {
    File(OutputFile),
    Stdout(&'a mut (dyn Write + Send)),
}

/// A complete output, and its relation's name. Dropping it leaves an older file as it was.
#[must_use]
pub(crate) struct Staged(Option<(StagedFile, String)>);

impl<'a> Output<'a> {
    /// Starts a file in the output folder of the options, or a block on `stdout`.
    pub fn create(
        io: &Io,
        relation: &'a Relation,
        options: &Options,
        stdout: &'a mut (dyn Write + Send),
    ) -> Result<Self, Error> {
        let mut layout = layout(io, relation);
        layout.headers |= options.output_folder().is_none();
        let mut preamble = Vec::new();
        layout.print_header(relation.columns.iter().map(|column| column.name.as_str()), &mut preamble);
        let destination = match output_path(io, options) {
            Some(path) => {
                Destination::File(OutputFile::create(&path).map_err(|error| io_error(error, &relation.name))?)
            }
            None => {
                preamble = [OPENING, io.name.as_bytes(), b"\n", &preamble, RULE].concat();
                Destination::Stdout(stdout)
            }
        };
        let output = Self { relation: &relation.name, layout, destination: Mutex::new(destination) };
        output.write(&preamble)?;
        Ok(output)
    }

    /// The writer of one thread. It reserves its memory when it gets its first row.
    pub fn writer<'w>(&'w self, symbols: &'w Symbols, budget: &'w Budget) -> Writer<'w, 'a> {
        let symbol_columns = (0..self.layout.fields.len()).filter(|&at| self.layout.fields[at] == FieldKind::Symbol);
        Writer {
            output: self,
            symbols,
            budget,
            strings: symbol_columns.map(|column| (column, Strings::default())).collect(),
            text: Vec::new(),
            row_bytes: self.layout.row_bytes(),
            flush_bytes: (budget.limit() / BUDGET_SHARE).clamp(FLUSH_BYTES.0, FLUSH_BYTES.1),
            reservation: None,
        }
    }

    /// Ends the output, once every writer has finished.
    pub fn finish(self) -> Result<Staged, Error> {
        match self.destination.into_inner() {
            Destination::File(file) => Ok(Staged(Some((file.finish(), self.relation.to_owned())))),
            Destination::Stdout(stdout) => {
                stdout.write_all(RULE).and_then(|()| stdout.flush()).map_err(stdout_error)?;
                Ok(Staged(None))
            }
        }
    }

    fn write(&self, bytes: &[u8]) -> Result<(), Error> {
        match &mut *self.destination.lock() {
            Destination::File(file) => file.write(bytes).map_err(|error| io_error(error, self.relation)),
            Destination::Stdout(stdout) => stdout.write_all(bytes).map_err(stdout_error),
        }
    }
}

fn stdout_error(cause: std::io::Error) -> Error {
    Error::io("write to standard output", &cause)
}

impl Staged {
    /// Puts the file in its place.
    pub fn publish(self) -> Result<(), Error> {
        let Some((file, relation)) = self.0 else { return Ok(()) };
        file.publish().map_err(|error| io_error(error, &relation))
    }
}

/// One thread's way into an [`Output`].
pub(crate) struct Writer<'w, 'a> {
    output: &'w Output<'a>,
    symbols: &'w Symbols,
    budget: &'w Budget,
    /// Each column of symbols, and their texts for the rows at hand.
    strings: Vec<(usize, Strings)>,
    text: Vec<u8>,
    /// The most that a row takes, apart from its symbols.
    row_bytes: usize,
    flush_bytes: usize,
    reservation: Option<Reservation>,
}

impl Writer<'_, '_> {
    /// Takes any number of rows, with the columns in the order of the declaration.
    pub fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<(), Error> {
        let (mut first, mut stride) = (0, BATCH);
        while first < rows {
            let count = self.resolve(columns, first, stride.min(rows - first))?;
            for row in 0..count {
                let texts = self.strings.iter().map(|(_, strings)| strings.get(row));
                let longest = self.row_bytes + texts.map(<[u8]>::len).sum::<usize>();
                if self.text.len() + longest > self.text.capacity() {
                    self.make_room(longest)?;
                }
                let mut texts = self.strings.iter().map(|(_, strings)| strings.get(row));
                self.output.layout.print_row(columns, first + row, || texts.next().unwrap_or_default(), &mut self.text);
            }
            first += count;
            // When one column's strings are long, the others were resolved too far.
            stride = BATCH.min(count + count.div_ceil(4));
        }
        Ok(())
    }

    /// Hands over the last lines.
    pub fn finish(self) -> Result<(), Error> {
        self.output.write(&self.text)
    }

    /// Resolves the symbols of some leading rows, one at least, and returns how many.
    fn resolve(&mut self, columns: &[&[Word]], first: usize, mut rows: usize) -> Result<usize, Error> {
        let allowance = self.flush_bytes / self.strings.len().max(1);
        for (column, strings) in &mut self.strings {
            rows = self.symbols.resolve_some(&columns[*column][first..first + rows], allowance, strings)?;
        }
        Ok(rows)
    }

    /// Empties the buffer, and makes it large enough for a row.
    fn make_room(&mut self, row_bytes: usize) -> Result<(), Error> {
        self.output.write(&self.text)?;
        self.text.clear();
        let capacity = self.flush_bytes.max(row_bytes);
        if capacity > self.text.capacity() {
            // Resolved symbols take as much again, in vectors that may be half empty.
            let bytes = if self.strings.is_empty() { capacity } else { 3 * capacity };
            self.reservation = None;
            self.reservation = Some(self.budget.reserve(bytes)?);
            self.text.reserve_exact(capacity);
        }
        Ok(())
    }
}
