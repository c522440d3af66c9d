//! Writes an output in the order of its values, if some of those are symbols or records.
//!
//! In the sort a row is a byte string whose order is that of its values. Words and texts are written as in the flat form of a
//! record, and a record is the text of that form.

use draupnir_cursors::{Columns, Word};
use draupnir_formats::flat;
use draupnir_ir::report::Error;
use draupnir_runtime::{OutputRows, morsels};
use draupnir_storage::{Budget, Reservation, Strings, TextSort, Workspace};

use super::PRINT_COST;
use super::lines::OpenOutput;
use crate::resolver::Resolver;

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

/// Sorts on all workers, and writes the lines on one.
pub(super) fn write_sorted(workspace: &Workspace, rows: &OutputRows, output: &OpenOutput) -> Result<(), Error> {
    let sort = sorted(workspace, rows, output)?;
    let mut writer = output.writer(&rows.environment.symbols, workspace.budget());
    let mut copies = workspace.budget().reserve(0)?;
    let symbol_columns = output.symbol_columns();
    let mut words: Vec<Word> = vec![0; output.arity()];
    let mut texts = Strings::new();
    for range in sort.into_ranges(1)? {
        range.drain(|mut record| {
            copies.grow_to(2 * record.len())?;
            texts.clear();
            for (column, word) in words.iter_mut().enumerate() {
                match symbol_columns.contains(&column) {
                    true => texts.push(&flat::take_text(&mut record)),
                    false => *word = flat::take_word(&mut record),
                }
            }
            writer.push_resolved(&words.chunks(1).collect::<Columns>(), 0, (0..texts.len()).map(|at| texts.get(at)))
        })?;
    }
    writer.finish()
}

fn sorted(workspace: &Workspace, rows: &OutputRows, output: &OpenOutput) -> Result<TextSort, Error> {
    let morsels = rows.prefetch(workspace, morsels(workspace, rows.count(), PRINT_COST))?;
    let symbol_columns = output.symbol_columns();
    let sort = TextSort::new(workspace);
    workspace.share(morsels.shares.count(), |tasks| {
        let budget = workspace.budget();
        let mut cursor = rows.cursor()?;
        let mut resolver = Resolver::new(&rows.environment.symbols, &output.layout, budget, symbol_columns.clone());
        let mut sink = sort.sink();
        let mut record = RowScratch::new(budget)?;
        let mut push = |columns: &[&[Word]], len: usize| {
            resolver.for_each(columns, len, |row, texts| {
                record.fit(texts.iter().map(<[u8]>::len).sum())?;
                record.bytes.clear();
                let mut texts = texts.iter();
                for (at, column) in columns.iter().enumerate() {
                    match symbol_columns.contains(&at) {
                        true => flat::push_text(texts.next().unwrap_or_default(), &mut record.bytes),
                        false => flat::push_word(column[row], &mut record.bytes),
                    }
                }
                Ok(sink.push(&record.bytes)?)
            })
        };
        for index in tasks {
            rows.scan(cursor.as_mut(), &morsels, index, &mut push)?;
        }
        Ok::<_, Error>(sink.finish()?)
    })?;
    Ok(sort)
}
