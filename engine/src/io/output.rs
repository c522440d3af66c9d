//! Writes a relation from many threads, to a staged file or as a block on standard output.
//!
//! Each thread formats into a buffer of its own, reserved from the budget, and hands over whole lines under a lock.
//! For a sorted output, the threads take turns in the order of their morsels.

use std::io::Write;

use draupnir_cursors::{self as cursors, Word};
use draupnir_datalog::program::{Io, Relation};
use draupnir_formats::{FieldKind, Layout, OutputFile, StagedFile};
use draupnir_storage::{Budget, Reservation, Symbols};
use parking_lot::{Condvar, Mutex};

use super::resolver::Resolver;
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
    /// The morsel whose lines are next, or nothing after a writer has failed.
    turn: Mutex<Option<usize>>,
    turned: Condvar,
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
        let (destination, turn, turned) = (Mutex::new(destination), Mutex::new(Some(0)), Condvar::new());
        let output = Self { relation: &relation.name, layout, destination, turn, turned };
        output.write(&preamble)?;
        Ok(output)
    }

    /// The writer of one thread. It reserves its memory when it gets its first row.
    pub fn writer<'w>(&'w self, symbols: &'w Symbols, budget: &'w Budget) -> Writer<'w, 'a> {
        let flush_bytes = text_bytes(budget);
        let lines = Lines { output: self, budget, text: Vec::new(), flush_bytes, morsel: None, reservation: None };
        Writer { resolver: Resolver::new(symbols, budget, self.symbol_columns()), lines }
    }

    /// The columns that hold symbols.
    pub fn symbol_columns(&self) -> Vec<usize> {
        (0..self.arity()).filter(|&at| self.layout.fields[at] == FieldKind::Symbol).collect()
    }

    pub fn arity(&self) -> usize {
        self.layout.fields.len()
    }

    /// Lets the writers that wait for their turn go on, and discards their lines.
    pub fn abandon(&self) {
        *self.turn.lock() = None;
        self.turned.notify_all();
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

/// The text that one thread gathers at once.
pub(super) fn text_bytes(budget: &Budget) -> usize {
    (budget.limit() / BUDGET_SHARE).clamp(FLUSH_BYTES.0, FLUSH_BYTES.1)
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
    resolver: Resolver<'w>,
    lines: Lines<'w, 'a>,
}

struct Lines<'w, 'a> {
    output: &'w Output<'a>,
    budget: &'w Budget,
    text: Vec<u8>,
    flush_bytes: usize,
    /// The morsel that the text is of, if it must wait for its turn.
    morsel: Option<usize>,
    reservation: Option<Reservation>,
}

impl Writer<'_, '_> {
    /// Takes any number of rows, with the columns in the order of the declaration.
    pub fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<(), Error> {
        self.resolver.for_each(columns, rows, |row, texts| self.lines.print(columns, row, texts.iter()))
    }

    /// Takes one row, with the text of each of its symbols.
    pub fn push_resolved<'t>(
        &mut self,
        columns: &[&[Word]],
        row: usize,
        texts: impl Iterator<Item = &'t [u8]> + Clone,
    ) -> Result<(), Error> {
        self.lines.print(columns, row, texts)
    }

    /// Writes what `push` adds after the lines of all earlier morsels, and before those of any later one.
    pub fn in_turn(&mut self, morsel: usize, push: impl FnOnce(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        self.lines.morsel = Some(morsel);
        push(self)?;
        self.lines.flush()?;
        self.lines.morsel = None;
        let output = self.lines.output;
        output.turn.lock().iter_mut().for_each(|turn| *turn += 1);
        output.turned.notify_all();
        Ok(())
    }

    /// Hands over the last lines.
    pub fn finish(mut self) -> Result<(), Error> {
        self.lines.flush()
    }
}

impl Lines<'_, '_> {
    #[inline]
    fn print<'t>(
        &mut self,
        columns: &[&[Word]],
        row: usize,
        mut texts: impl Iterator<Item = &'t [u8]> + Clone,
    ) -> Result<(), Error> {
        let longest = self.output.layout.row_bytes() + texts.clone().map(<[u8]>::len).sum::<usize>();
        if self.text.len() + longest > self.text.capacity() {
            if !self.text.is_empty() {
                self.flush()?;
            }
            self.grow(self.flush_bytes.max(longest))?;
        }
        self.output.layout.print_row(columns, row, || texts.next().unwrap_or_default(), &mut self.text);
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.budget.check_interrupt()?;
        let mut turn = self.output.turn.lock();
        self.output.turned.wait_while(&mut turn, |turn| turn.zip(self.morsel).is_some_and(|(turn, own)| turn != own));
        let abandoned = turn.is_none();
        drop(turn);
        let written = if abandoned { Ok(()) } else { self.output.write(&self.text) };
        self.text.clear();
        written
    }

    fn grow(&mut self, capacity: usize) -> cursors::Result<()> {
        if capacity > self.text.capacity() {
            self.reservation = None;
            self.text = Vec::new();
            self.reservation = Some(self.budget.reserve(capacity)?);
            self.text.reserve_exact(capacity);
        }
        Ok(())
    }
}
