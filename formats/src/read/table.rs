//! Reads a table or a view of an SQLite database, on one thread. It holds one batch, and SQLite's small cache.

use std::path::Path;

use draupnir_cursors::Result;
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::batch::{Batch, Columns};
use super::{Consumer, Custom};
use crate::sqlite::{CACHE_BYTES, identifier, open};
use crate::{Doubt, IoError, Layout, Problem, ReadError, scalar};

/// Rows in a batch, and the text after which one ends early.
const BATCH: (usize, usize) = (1024, 64 << 10);

/// A view may compute for ever. This many steps of SQLite's machine take about a millisecond.
const STEPS_BETWEEN_TESTS: i32 = 50_000;

enum Stop {
    Consumer(draupnir_cursors::Error),
    Database(rusqlite::Error),
    Row(u64, Problem),
    Columns(Problem),
    /// Why the table cannot be read at all.
    Table(String),
}

impl From<rusqlite::Error> for Stop {
    fn from(error: rusqlite::Error) -> Self {
        Stop::Database(error)
    }
}

/// Hands over all rows. No value may be over `longest` bytes. The outer error is the consumer's own.
///
/// [`Custom::Exact`] takes the columns by position, and `NULL` as the empty text. With [`Custom::Other`], the only
/// table of a database is read, whatever it is called.
pub fn read_table(
    path: &Path,
    (name, custom): (&str, Custom),
    layout: &Layout,
    longest: usize,
    consumer: &mut dyn Consumer,
) -> Result<std::result::Result<Option<Doubt>, ReadError>> {
    let unreadable = |cause: String| IoError::new("read", path, std::io::Error::other(cause)).into();
    Ok(Err(match read(path, (name, custom), layout, longest, consumer) {
        Ok(doubt) => return Ok(Ok(doubt)),
        Err(Stop::Consumer(error)) => return Err(error),
        Err(Stop::Database(error)) if error.sqlite_error_code() == Some(ErrorCode::TooBig) => {
            unreadable(format!("a value is longer than the {longest} bytes that the memory budget allows"))
        }
        Err(Stop::Database(error)) if error.sqlite_error_code() == Some(ErrorCode::OperationInterrupted) => {
            return Err(draupnir_cursors::Error::Interrupted);
        }
        Err(Stop::Database(error)) if error.sqlite_error_code() == Some(ErrorCode::NotADatabase) => {
            unreadable(format!("{error} of SQLite; DuckDB's `COPY t TO 't.parquet'` exports a table of its own"))
        }
        Err(Stop::Columns(problem)) => ReadError::Columns { path: path.to_owned(), problem },
        Err(Stop::Table(cause)) => unreadable(cause),
        Err(Stop::Database(error)) => unreadable(error.to_string()),
        Err(Stop::Row(row, problem)) => ReadError::Row { path: path.to_owned(), row, problem },
    }))
}

/// The table to read when none has the name. Those that start with `_` are behind the views of an output.
fn only_table(connection: &Connection, name: &str, custom: Custom) -> std::result::Result<String, Stop> {
    let query = "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') \
                 AND name NOT GLOB '_*' AND name NOT GLOB 'sqlite_*' ORDER BY name LIMIT 12";
    let names: Vec<String> =
        connection.prepare(query)?.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?;
    match &names[..] {
        [only] if custom == Custom::Other => Ok(only.clone()),
        [] => Err(Stop::Table(format!("it has no table `{name}`"))),
        _ => Err(Stop::Table(format!(
            "it has no table `{name}`, but `{}`; `name` on `.input` picks one",
            names.join("`, `")
        ))),
    }
}

fn read(
    path: &Path,
    (name, custom): (&str, Custom),
    layout: &Layout,
    longest: usize,
    consumer: &mut dyn Consumer,
) -> std::result::Result<Option<Doubt>, Stop> {
    let fixed_bytes = CACHE_BYTES + Columns::bytes(layout.fields.len(), BATCH.0);
    consumer.reserve(fixed_bytes + 2 * BATCH.1).map_err(Stop::Consumer)?;
    let mut connection = open(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, longest.try_into().unwrap_or(i32::MAX))?;
    connection.progress_handler(STEPS_BETWEEN_TESTS, Some(consumer.stop_test()))?;
    // SQLite would fill the rest of that page with zeros.
    let page_bytes: u32 = connection.pragma_query_value(None, "page_size", |row| row.get(0))?;
    if path.metadata().is_ok_and(|file| file.len() % u64::from(page_bytes) != 0) {
        return Err(Stop::Table("the file ends in the middle of a page".into()));
    }
    let named = "SELECT 1 FROM pragma_table_info(?)";
    let name = if connection.prepare(named)?.exists([name])? { name } else { &only_table(&connection, name, custom)? };
    let (table, mut layout) = (identifier(name), layout.clone());
    let found: Vec<String> =
        connection.prepare(&format!("SELECT * FROM {table}"))?.column_names().map(String::from).collect();
    if custom != Custom::Exact {
        layout.bind(found.clone()).map_err(Stop::Columns)?;
    }
    if found.len() < layout.width() {
        return Err(Stop::Table(format!("the table `{name}` has only {} of {} columns", found.len(), layout.width())));
    }
    let doubt = layout.found.doubt.take().filter(|_| custom == Custom::Other);
    // A field that is not read may be longer than any limit.
    let mut picked: Vec<String> = (0..layout.fields.len()).map(|at| identifier(&found[layout.source(at)])).collect();
    picked.extend(picked.is_empty().then(|| "1".into()));
    let mut statement = connection.prepare(&format!("SELECT {} FROM {table}", picked.join(", ")))?;
    let (mut rows, mut columns) = (statement.query([])?, Columns::of(&layout, BATCH.0));
    let (mut count, mut digits) = (0, Vec::new());
    loop {
        columns.clear();
        while columns.room() > 0 && columns.made.len() < BATCH.1 {
            let Some(row) = rows.next()? else {
                return consumer.consume(&Batch::new(&[], &columns)).map(|()| doubt).map_err(Stop::Consumer);
            };
            count += 1;
            for column in 0..layout.fields.len() {
                digits.clear();
                let text = match row.get_ref(column)? {
                    ValueRef::Null if custom == Custom::Exact => &[][..],
                    ValueRef::Null => return Err(Stop::Row(count, Problem::Null { field: layout.source(column) })),
                    ValueRef::Text(text) | ValueRef::Blob(text) => text,
                    ValueRef::Integer(value) => {
                        scalar::print_number(value, &mut digits);
                        &digits
                    }
                    ValueRef::Real(value) if custom != Custom::Exact => {
                        scalar::print_typed_float(value, f64::MANTISSA_DIGITS, layout.fields[column], &mut digits);
                        &digits
                    }
                    ValueRef::Real(value) => {
                        scalar::print_float(value, &mut digits);
                        &digits
                    }
                };
                if text.len() > BATCH.1 {
                    consumer
                        .reserve(fixed_bytes + columns.made.capacity() + super::GROWTH * text.len())
                        .map_err(Stop::Consumer)?;
                }
                layout.store(column, text, None, &mut columns).map_err(|problem| Stop::Row(count, problem))?;
            }
            columns.advance(1);
        }
        consumer.consume(&Batch::new(&[], &columns)).map_err(Stop::Consumer)?;
    }
}
