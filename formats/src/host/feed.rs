//! Rows that the embedding program gives. Its own thread packs them in batches, and any thread delivers those.

use std::iter::Peekable;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use draupnir_cursors as cursors;
use draupnir_ir::counted;
use serde::Serialize;

use super::Value;
use super::encode::match_names;
use super::value::Name;
use crate::batch::BatchBuilder;
use crate::{Cause, Consumer, Layout, Problem, ReadError};

/// The bytes of text after which a batch ends early, so that it stays in a second-level cache.
const TEXT_BYTES: usize = 128 << 10;

/// The time after which a batch ends early, so that the calling thread can look after the time limit and the progress.
const LONGEST_WAIT: Duration = Duration::from_millis(50);

/// Reading the clock costs as much as a row. So it is read after each of this many rows, and then once in as many.
const CLOCK_ROWS: usize = 16;

/// A source of rows.
pub trait Feed {
    /// The next rows. If they have to be copied, they are at most `rows`.
    fn next(&mut self, layout: &Arc<Layout>, rows: usize) -> Result<HostBatch, ReadError>;
}

/// Gives a consumer some rows, at most so many at a time. The outer error is the consumer's own.
type Delivery = Box<dyn FnOnce(usize, &mut dyn Consumer) -> cursors::Result<Result<(), ReadError>> + Send>;

/// Some rows of a [`Feed`].
pub struct HostBatch {
    /// The layout, with the field that each column is read from.
    pub layout: Arc<Layout>,
    /// Whether no more will come.
    pub is_last: bool,
    /// Hands the rows over.
    pub deliver: Delivery,
}

impl HostBatch {
    /// What stands for the file in messages.
    pub(crate) fn origin() -> &'static Path {
        Path::new("the given data")
    }

    /// The memory of a batch that has copied its rows, unless a value is very long.
    pub fn bytes(layout: &Layout, rows: usize) -> usize {
        BatchBuilder::bytes(layout, rows) + if layout.has_symbols() { 2 * TEXT_BYTES } else { 0 }
    }
}

/// The items of an iterator: tuples, structs or maps, or for one column bare values.
pub struct RowFeed<I: Iterator> {
    items: Peekable<I>,
    rows: u64,
    /// The names of the latest item that had any, and which of them is for each column.
    named: Option<(Vec<Name>, Vec<usize>)>,
}

impl<I: Iterator> RowFeed<I> {
    /// Takes no item yet.
    pub fn new(items: I) -> Self {
        Self { items: items.peekable(), rows: 0, named: None }
    }

    fn store(&mut self, layout: &Layout, row: Value, columns: &mut BatchBuilder) -> Result<(), Problem> {
        let arity = layout.fields.len();
        let mut places = None;
        let values = match row {
            Value::List(values) => values,
            Value::Named(names, values) => {
                if self.named.as_ref().is_none_or(|(known, _)| *known != names) {
                    self.named = Some((names.clone(), match_names(&layout.names, &names)?));
                }
                places = self.named.as_ref().map(|(_, places)| places);
                columns.has_own_names = true;
                if names.len() > arity && columns.ignored.is_none() {
                    let at = (0..names.len()).find(|at| places.is_some_and(|places| !places.contains(at)));
                    columns.ignored = at.map(|at| format!("`{}`", names[at]).into());
                }
                values
            }
            Value::Null if arity == 0 => Vec::new(),
            value => vec![value],
        };
        if places.is_none() && values.len() != arity {
            let cause = format!("a row has {}, and this one {}", counted(arity, "field"), values.len());
            return Err(Problem::Given { field: None, cause });
        }
        for (column, &kind) in layout.fields.iter().enumerate() {
            let value = &values[places.map_or(column, |places| places[column])];
            columns.spare(column)[0] = layout.encode(column, value, columns)?;
            if layout.is_counted && columns.ignored.is_none() {
                columns.ignored = layout.ignored_in(kind, value).map(|name| format!("`{name}`").into());
            }
        }
        columns.advance(1);
        Ok(())
    }
}

impl<T: Serialize, I: Iterator<Item = Result<T, Cause>>> Feed for RowFeed<I> {
    fn next(&mut self, layout: &Arc<Layout>, rows: usize) -> Result<HostBatch, ReadError> {
        let rows = self.items.size_hint().1.map_or(rows, |most| most.clamp(1, rows));
        let mut columns = BatchBuilder::new(layout, rows);
        columns.has_own_names = layout.has_shapes();
        let start = Instant::now();
        for taken in 0..rows {
            let is_timed = taken > 0 && (taken < CLOCK_ROWS || taken.is_multiple_of(CLOCK_ROWS));
            if columns.bytes.len() >= TEXT_BYTES || is_timed && start.elapsed() > LONGEST_WAIT {
                break;
            }
            let Some(item) = self.items.next() else { break };
            self.rows += 1;
            let value = Value::of(&item.map_err(ReadError::Source)?);
            let value = value.map_err(|mismatch| Problem::Given { field: None, cause: mismatch.0 });
            let stored = value.and_then(|value| self.store(layout, value, &mut columns));
            stored.map_err(|problem| ReadError::Row { path: HostBatch::origin().into(), row: self.rows, problem })?;
        }
        let bytes = BatchBuilder::bytes(layout, rows) + columns.bytes.capacity();
        let deliver = Box::new(move |_, consumer: &mut dyn Consumer| {
            consumer.reserve(bytes)?;
            consumer.consume(&columns.batch(&[])).map(Ok)
        });
        Ok(HostBatch { layout: layout.clone(), is_last: self.items.peek().is_none(), deliver })
    }
}
