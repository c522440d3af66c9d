//! Writes an output whose rows must be sorted on the way: by their text, or to read a dictionary on disk in sequence.
//!
//! Between sorts a row is a byte string whose order is that of its values. Words and texts are written as in the flat form
//! of a record, and a record is the text of that form. While a column is still to be fetched, its id also stands in front.

use draupnir_compute::Dictionary;
use draupnir_cursors::{BATCH, Columns, Word};
use draupnir_formats::flat;
use draupnir_ir::report::Error;
use draupnir_runtime::Push;
use draupnir_storage::{Budget, Reservation, Strings, TextRange, TextSink, TextSort, Workspace};

use super::lines::OpenOutput;
use crate::resolver::{Resolver, text_bytes};

/// The way of one output from ids to lines.
pub(crate) struct TextOrder<'p, 'a> {
    pub output: &'p OpenOutput<'a>,
    pub symbols: &'p Dictionary,
    pub workspace: &'p Workspace,
    /// The columns of symbols or records that get a sort each. The others are fetched as the rows come.
    pub late: Vec<usize>,
    pub sorted: bool,
}

/// SortedBatch that were read back from a sort.
struct SortedBatch {
    words: Vec<Vec<Word>>,
    /// For each column, its text if that has been fetched.
    texts: Vec<Option<Strings>>,
    len: usize,
    bytes: usize,
}

/// Room for one row, which may be megabytes long. It also pays for one more copy of that row.
struct RowScratch {
    bytes: Vec<u8>,
    reservation: Reservation,
}

impl RowScratch {
    fn new(budget: &Budget) -> Result<Self, Error> {
        Ok(Self { bytes: Vec::new(), reservation: budget.reserve(0)? })
    }

    fn fit(&mut self, len: usize) -> Result<(), Error> {
        if 2 * len > self.reservation.bytes() {
            self.reservation.grow_to(2 * len)?;
            self.bytes = Vec::with_capacity(len + len / 64 + 64);
        }
        Ok(())
    }
}

impl TextOrder<'_, '_> {
    /// Runs one worker's share of the first sort. `scan` gives its rows to the function that it is passed.
    pub fn first(&self, sort: &TextSort, scan: impl FnOnce(&mut Push) -> Result<(), Error>) -> Result<(), Error> {
        let early = self.fetched_before(0);
        let mut resolver = Resolver::new(self.symbols, &self.output.layout, self.workspace.budget(), early.clone());
        let mut sink = sort.sink();
        let mut record = RowScratch::new(self.workspace.budget())?;
        scan(&mut |columns, rows| {
            resolver.for_each(columns, rows, |row, texts| {
                record.fit(texts.iter().map(<[u8]>::len).sum())?;
                let mut texts = texts.iter();
                let text = |column| early.contains(&column).then(|| texts.next().unwrap_or_default());
                push_row(&mut sink, &mut record.bytes, self.late.first(), columns, row, text)
            })
        })?;
        Ok(sink.finish()?)
    }

    /// Runs the other sorts, and writes the lines.
    pub fn finish(&self, mut sort: TextSort) -> Result<(), Error> {
        for step in 0..self.late.len() + usize::from(self.sorted) {
            // Sorted lines must be written in one sequence.
            let parts = if step == self.late.len() { 1 } else { self.workspace.workers() };
            // Each worker holds a few copies of a symbol.
            let parts = parts.min(self.workspace.budget().limit() / 16 / self.symbols.longest_seen().max(1)).max(1);
            let ranges = sort.into_ranges(parts)?;
            let next = TextSort::new(self.workspace);
            self.workspace.share(ranges.len(), |mut tasks| {
                (&mut tasks)
                    .try_for_each(|task| self.later(step, &ranges[task], &next))
                    .inspect_err(|_| self.output.abandon())
            })?;
            sort = next;
        }
        Ok(())
    }

    /// Takes some rows through a sort after the first.
    fn later(&self, step: usize, range: &TextRange, next: &TextSort) -> Result<(), Error> {
        let budget = self.workspace.budget();
        let symbol_columns = self.output.symbol_columns();
        let _rows = budget.reserve(4 * text_bytes(budget))?;
        let mut writer = self.output.writer(self.symbols, budget);
        let mut record = RowScratch::new(budget)?;
        let column = self.late.get(step).copied();
        let is_last = step + 1 == self.late.len() + usize::from(self.sorted);
        let mut sink = next.sink();
        let mut resolver = Resolver::new(self.symbols, &self.output.layout, budget, column.into_iter().collect());
        let mut forward = |rows: &SortedBatch| {
            let columns: Columns = rows.words.iter().map(Vec::as_slice).collect();
            resolver.for_each(&columns, rows.len, |row, fetched| {
                let text = |at: usize| match &rows.texts[at] {
                    Some(texts) => Some(texts.get(row)),
                    None => fetched.iter().next().filter(|_| column == Some(at)),
                };
                if is_last {
                    writer.push_resolved(&columns, row, symbol_columns.iter().filter_map(|&at| text(at)))
                } else {
                    record.fit(symbol_columns.iter().filter_map(|&at| text(at)).map(<[u8]>::len).sum())?;
                    push_row(&mut sink, &mut record.bytes, self.late.get(step + 1), &columns, row, text)
                }
            })
        };
        let mut rows = SortedBatch::new(self.output.arity(), &self.fetched_before(step));
        let mut text = RowScratch::new(budget)?;
        range.drain(|record| {
            text.fit(record.len())?;
            rows.push(&record[if column.is_some() { size_of::<Word>() } else { 0 }..]);
            if rows.len == BATCH || rows.bytes >= text_bytes(budget) {
                forward(&rows)?;
                rows.clear();
            }
            Ok::<_, Error>(())
        })?;
        forward(&rows)?;
        sink.finish()?;
        writer.finish()
    }

    /// The columns that are text when a later sort starts.
    fn fetched_before(&self, step: usize) -> Vec<usize> {
        self.output.symbol_columns().into_iter().filter(|column| !self.late[step..].contains(column)).collect()
    }
}

fn push_row<'t>(
    sink: &mut TextSink,
    record: &mut Vec<u8>,
    lead: Option<&usize>,
    columns: &[&[Word]],
    row: usize,
    mut text: impl FnMut(usize) -> Option<&'t [u8]>,
) -> Result<(), Error> {
    record.clear();
    record.extend(lead.iter().flat_map(|&&lead| columns[lead][row].to_be_bytes()));
    for (at, column) in columns.iter().enumerate() {
        match text(at) {
            Some(text) => flat::push_text(text, record),
            None => flat::push_word(column[row], record),
        }
    }
    Ok(sink.push(record)?)
}

impl SortedBatch {
    fn new(arity: usize, fetched: &[usize]) -> Self {
        let texts = (0..arity).map(|column| fetched.contains(&column).then(Strings::new)).collect();
        Self { words: vec![Vec::new(); arity], texts, len: 0, bytes: 0 }
    }

    /// Reads what [`push_row`] wrote.
    fn push(&mut self, mut record: &[u8]) {
        self.len += 1;
        self.bytes += record.len();
        for (words, texts) in self.words.iter_mut().zip(&mut self.texts) {
            words.push(if texts.is_some() { 0 } else { flat::take_word(&mut record) });
            texts.iter_mut().for_each(|texts| texts.push(&flat::take_text(&mut record)));
        }
    }

    fn clear(&mut self) {
        self.words.iter_mut().for_each(Vec::clear);
        self.texts.iter_mut().flatten().for_each(Strings::clear);
        self.len = 0;
        self.bytes = 0;
    }
}
