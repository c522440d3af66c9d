//! Reads a table or a view of an SQLite database, on one thread. It holds one batch, and SQLite's small cache.

use std::io;
use std::path::Path;

use draupnir_cursors as cursors;
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, Rows};

use super::{CACHE_BYTES, identifier, open, strings};
use crate::batch::{BatchBuilder, NESTED_GROWTH};
use crate::format::abort::Abort;
use crate::{Consumer, Layout, Problem, ReadError, ReadWarning, TextKind, scalar, value};

/// The rows of a batch: enough to make up for the hand-over.
const BATCH_ROWS: usize = 1024;

/// The text after which a batch ends early, so that it stays in a second-level cache.
const TEXT_BYTES: usize = 64 << 10;

/// A view may compute for ever. This many steps of SQLite's machine take about a millisecond.
const STEPS_BETWEEN_TESTS: i32 = 50_000;

impl From<rusqlite::Error> for Abort {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::TooBig) => Abort::Io(io::ErrorKind::FileTooLarge.into()),
            Some(ErrorCode::OperationInterrupted) => Abort::Consumer(cursors::Error::Interrupted),
            Some(ErrorCode::NotADatabase) => Abort::invalid(format!(
                "{error} of SQLite; DuckDB's `COPY t TO 't.parquet'` exports a table of its own"
            )),
            _ => Abort::invalid(error),
        }
    }
}

/// Hands over all rows. No value may be over `longest` bytes. The outer error is the consumer's own.
///
/// [`TextKind::Exact`] takes the columns by position, and `NULL` as the empty text. With [`TextKind::Other`], the only
/// table of a database is read, whatever it is called.
pub fn read_table(
    path: &Path,
    (name, custom): (&str, TextKind),
    layout: &Layout,
    longest: usize,
    consumer: &mut dyn Consumer,
) -> cursors::Result<Result<Option<ReadWarning>, ReadError>> {
    let mut reader = TableReader { layout: layout.clone(), custom, consumer };
    match reader.read(path, name, longest) {
        Ok(()) => Ok(Ok(reader.layout.found.warning.filter(|_| custom == TextKind::Other))),
        Err(Abort::Io(cause)) if cause.kind() == io::ErrorKind::FileTooLarge => {
            Abort::invalid(format!("a value is longer than the {longest} bytes that the memory budget allows"))
                .report(path)
        }
        Err(abort) => abort.report(path),
    }
}

/// The table to read when none has the name. Those that start with `_` are behind the views of an output.
fn only_table(connection: &Connection, name: &str, custom: TextKind) -> Result<String, Abort> {
    let query = "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') \
                 AND name NOT GLOB '_*' AND name NOT GLOB 'sqlite_*' ORDER BY name LIMIT 12";
    Err(Abort::invalid(match &strings(connection, query, [])?[..] {
        [only] if custom == TextKind::Other => return Ok(only.clone()),
        [] => format!("it has no table `{name}`"),
        names => format!("it has no table `{name}`, but `{}`; `name` on `.input` picks one", names.join("`, `")),
    }))
}

struct TableReader<'a> {
    layout: Layout,
    custom: TextKind,
    consumer: &'a mut dyn Consumer,
}

impl TableReader<'_> {
    fn read(&mut self, path: &Path, name: &str, longest: usize) -> Result<(), Abort> {
        let Self { layout, custom, consumer } = self;
        let fixed_bytes = CACHE_BYTES + BatchBuilder::bytes(layout, BATCH_ROWS);
        consumer.reserve(fixed_bytes + 2 * TEXT_BYTES)?;
        let mut connection = open(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, longest.try_into().unwrap_or(i32::MAX))?;
        connection.progress_handler(STEPS_BETWEEN_TESTS, Some(consumer.stop_test()))?;
        // SQLite would fill the rest of that page with zeros.
        let page_bytes: u32 = connection.pragma_query_value(None, "page_size", |row| row.get(0))?;
        if path.metadata().is_ok_and(|file| file.len() % u64::from(page_bytes) != 0) {
            return Err(Abort::invalid("the file ends in the middle of a page"));
        }
        let exists = connection.prepare("SELECT 1 FROM pragma_table_info(?)")?.exists([name])?;
        let name = if exists { name } else { &only_table(&connection, name, *custom)? };
        let select = |fields: &str| connection.prepare(&format!("SELECT {fields} FROM {}", identifier(name)));
        let found: Vec<String> = select("*")?.column_names().map(String::from).collect();
        if *custom != TextKind::Exact {
            layout.bind(found.clone()).map_err(Abort::Columns)?;
        }
        if found.len() < layout.width() {
            let cause = format!("the table `{name}` has only {} of {} columns", found.len(), layout.width());
            return Err(Abort::invalid(cause));
        }
        // A field that is not read may be longer than any limit.
        let picked: Vec<String> = (0..layout.fields.len()).map(|at| identifier(&found[layout.source(at)])).collect();
        self.load(select(&if picked.is_empty() { "1".into() } else { picked.join(", ") })?.query([])?, fixed_bytes)
    }

    fn load(&mut self, mut rows: Rows, fixed_bytes: usize) -> Result<(), Abort> {
        let Self { layout, custom, consumer } = self;
        let is_exact = *custom == TextKind::Exact;
        let mut columns = BatchBuilder::new(layout, BATCH_ROWS);
        let mut digits = Vec::new();
        for before in 0.. {
            let Some(row) = rows.next()? else { break };
            for (column, &kind) in layout.fields.iter().enumerate() {
                digits.clear();
                let value = row.get_ref(column)?;
                match value {
                    ValueRef::Null if !is_exact => {
                        return Err(Abort::Row(before, Problem::Null { field: layout.source(column) }));
                    }
                    ValueRef::Integer(value) => scalar::print_number(value, &mut digits),
                    ValueRef::Real(value) if is_exact => scalar::print_float(value, &mut digits),
                    ValueRef::Real(value) => scalar::print_typed_float(value, f64::MANTISSA_DIGITS, kind, &mut digits),
                    _ => {}
                }
                let text = if let ValueRef::Text(text) | ValueRef::Blob(text) = value { text } else { &digits };
                if text.len() > TEXT_BYTES {
                    consumer.reserve(fixed_bytes + columns.bytes.capacity() + NESTED_GROWTH * text.len())?;
                }
                let word = value::parse(layout, column, text, &mut columns);
                columns.spare(column)[0] = word.map_err(|problem| Abort::Row(before, problem))?;
            }
            columns.advance(1);
            if columns.room() == 0 || columns.bytes.len() >= TEXT_BYTES {
                consumer.consume(&columns.batch(&[]))?;
                columns.clear();
            }
        }
        Ok(consumer.consume(&columns.batch(&[]))?)
    }
}
