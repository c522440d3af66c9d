//! Writes a relation from many threads.
//!
//! Each thread formats into a buffer of its own, reserved from the budget, and hands over whole lines under a lock.
//! For a sorted output, the threads take turns in the order of their morsels.

use std::io::Write;

use draupnir_compute::{Dictionary, SWITCH};
use draupnir_cursors::{self as cursors, Word};
use draupnir_formats::formulas::Guard;
use draupnir_formats::{Layout, Loss};
use draupnir_ir::report::{Error, ErrorKind};
use draupnir_ir::{ChosenBy, Format, Io, Place, Relation};
use draupnir_storage::{Budget, Reservation, Workspace};
use parking_lot::{Condvar, Mutex};

use super::destination::{ByteSink, Staged};
use crate::layouts::Layouts;
use crate::options::RunOptions;
use crate::paths::{OutputForm, named_form, output_path};
use crate::resolver::{Resolver, text_bytes};

/// One `.output` directive, while its rows are written.
pub(crate) struct OpenOutput<'a> {
    pub(super) layout: Layout,
    destination: ByteSink<'a>,
    relation: &'a Relation,
    guard: Guard,
    /// Whether the symbols of each row are checked to read back, and whether its other values are.
    checks_symbols: bool,
    checks_others: bool,
    /// Whether Soufflé has the format, and whether the rows go to standard output as a block.
    is_souffles: bool,
    is_framed: bool,
    /// The morsel whose lines are next, or nothing after a writer has failed.
    turn: Mutex<Option<usize>>,
    turned: Condvar,
}

impl<'a> OpenOutput<'a> {
    /// Starts a file in the output folder of the options, or a block on `stdout`.
    pub fn create(
        io: &Io,
        relation: &'a Relation,
        layouts: &Layouts,
        (options, workspace): (&RunOptions, &Workspace),
        stdout: &'a mut (dyn Write + Send),
    ) -> Result<Self, Error> {
        let form = OutputForm::of_output(io, options);
        form.container.map(|_| layouts.admit_columns(workspace.budget())).transpose()?;
        let mut layout =
            if io.place == Place::Kept { layouts.of_host(io, relation) } else { layouts.of(io, form.format, relation) };
        let is_framed = options.output_folder().is_none() && io.origin != ChosenBy::Caller;
        layout.headers |= is_framed;
        let is_named_csv = output_path(io, options).is_some_and(|path| named_form(&path).0 == Some(Format::Csv));
        let is_spreadsheet = is_named_csv
            && form.format == Format::Facts
            && matches!(&layout.delimiter[..], b"," | b";")
            && !options.exact_files;
        let guard = match options.guard_formulas {
            Some(true) => Guard::Everywhere,
            None if matches!(form.format, Format::Csv | Format::Tsv) || is_spreadsheet => Guard::Start,
            _ => Guard::Off,
        };
        let is_souffles = matches!(form.format, Format::Facts | Format::JsonArrays | Format::JsonObjects);
        let is_checked = io.place != Place::Kept && !(is_souffles && options.exact_files);
        let destination = ByteSink::create(io, &relation.name, (form, &layout), (options, workspace), stdout)?;
        Ok(Self {
            checks_symbols: is_checked && layout.fields.iter().any(|kind| kind.has_bytes()),
            checks_others: is_checked && layout.has_risky_delimiter(),
            layout,
            destination,
            relation,
            guard,
            is_souffles,
            is_framed,
            turn: Mutex::new(Some(0)),
            turned: Condvar::new(),
        })
    }

    /// The writer of one thread. It reserves its memory when it gets its first row.
    pub fn writer<'w>(&'w self, symbols: &'w Dictionary, budget: &'w Budget) -> LineWriter<'w, 'a> {
        let flush_bytes = text_bytes(budget);
        let lines =
            Lines { output: self, budget, text: Vec::new(), room: 0, flush_bytes, morsel: None, reservation: None };
        LineWriter { resolver: Resolver::new(symbols, &self.layout, budget, self.symbol_columns()), lines }
    }

    /// The columns that hold symbols or records.
    pub fn symbol_columns(&self) -> Vec<usize> {
        (0..self.arity()).filter(|&at| self.layout.fields[at].has_bytes()).collect()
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
        self.destination.finish()
    }

    #[cold]
    fn refusal(&self, (column, value, loss): (usize, String, Loss)) -> Error {
        let name = &self.relation.name;
        let column = &self.relation.columns[column].name;
        let message = format!("cannot write the value {value} in the column `{column}` of `{name}`: {loss}");
        let way_out = match loss {
            Loss::NotUtf8 => {
                "`encoding` on its `.input` converts the text, and `IO=facts` or `IO=sqlite` keeps any bytes".into()
            }
            Loss::Delimiter => "choose another `delimiter`".into(),
            _ if self.is_framed => format!("`.output {name}(rfc4180=true)` puts it in quotes"),
            _ if self.is_souffles => {
                format!("`.output {name}(IO=tsv)` or `--output {name}={name}.csv` puts it in quotes")
            }
            _ => "without `rfc4180=false` it is put in quotes".into(),
        };
        let hint = if self.is_souffles { format!("{way_out}; {SWITCH}") } else { way_out };
        Error::with_hint(ErrorKind::Conversion, message, hint)
    }
}

/// One thread's way into an [`OpenOutput`].
pub(crate) struct LineWriter<'w, 'a> {
    resolver: Resolver<'w>,
    lines: Lines<'w, 'a>,
}

struct Lines<'w, 'a> {
    output: &'w OpenOutput<'a>,
    budget: &'w Budget,
    text: Vec<u8>,
    /// The capacity of the text, as it was last reserved.
    room: usize,
    flush_bytes: usize,
    /// The morsel that the text is of, if it must wait for its turn.
    morsel: Option<usize>,
    reservation: Option<Reservation>,
}

impl LineWriter<'_, '_> {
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
        if self.text.len() + longest > self.room {
            if !self.text.is_empty() {
                self.flush()?;
            }
            self.grow(self.flush_bytes.max(longest))?;
        }
        let OpenOutput { layout, guard, .. } = self.output;
        if self.output.checks_symbols
            && let Some(loss) = layout.loss(texts.clone())
        {
            return Err(self.output.refusal(loss));
        }
        if self.output.checks_others
            && let Some(loss) = layout.delimiter_loss(columns, row, texts.clone())
        {
            return Err(self.output.refusal(loss));
        }
        layout.print_row(*guard, columns, row, || texts.next().unwrap_or_default(), &mut self.text);
        // Names, quotes and escapes may make a row longer than that.
        let excess = self.text.capacity() - self.room;
        self.room += excess;
        Ok(self.reservation.iter_mut().filter(|_| excess > 0).try_for_each(|reservation| reservation.grow(excess))?)
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.budget.check_interrupt()?;
        let mut turn = self.output.turn.lock();
        self.output.turned.wait_while(&mut turn, |turn| turn.zip(self.morsel).is_some_and(|(turn, own)| turn != own));
        let abandoned = turn.is_none();
        drop(turn);
        let written =
            if abandoned || self.text.is_empty() { Ok(()) } else { self.output.destination.write(&self.text) };
        self.text.clear();
        written
    }

    fn grow(&mut self, capacity: usize) -> cursors::Result<()> {
        if capacity > self.text.capacity() {
            self.reservation = None;
            self.text = Vec::new();
            self.reservation = Some(self.budget.reserve(capacity + self.output.destination.bytes(capacity))?);
            self.text.reserve_exact(capacity);
            self.room = self.text.capacity();
        }
        Ok(())
    }
}
