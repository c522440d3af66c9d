//! An output to an SQLite database. Its rows wait in a file with no name, and go in with one transaction.
//!
//! The rows of `name` are in the table `_name`, with each symbol as its id in the shared table `__SymbolTable`. The view
//! `name` shows them with their text and the names of their columns.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use draupnir_cursors::word;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, OptionalExtension};

use crate::sqlite::{identifier, open};
use crate::{FieldKind, IoError, Layout};

type Cause = Box<dyn std::error::Error + Send + Sync>;
type Outcome<T> = Result<T, Cause>;

/// The rows between two looks at the size of a database. They add a few pages.
const ROWS_BETWEEN_CHECKS: u64 = 1024;

/// Rows in the syntax [`Cells`](crate::Syntax::Cells), on their way to a table.
pub struct StagedTable {
    rows: File,
    path: PathBuf,
    name: String,
    layout: Layout,
}

impl StagedTable {
    /// The rows wait in `scratch`, a folder.
    pub fn create(path: &Path, name: &str, layout: Layout, scratch: &Path) -> Result<Self, IoError> {
        let rows = tempfile::tempfile_in(scratch).map_err(|source| IoError::new("keep rows in", scratch, source))?;
        Ok(Self { rows, path: path.to_owned(), name: name.to_owned(), layout })
    }

    /// Appends whole rows.
    pub fn write(&mut self, bytes: &[u8]) -> Result<(), IoError> {
        self.rows.write_all(bytes).map_err(|source| IoError::new("keep the rows of", &self.path, source))
    }

    /// Replaces some tables and their views, and leaves the rest of each database as it is. No database is committed
    /// until all have been written. An error comes with the name of its table.
    ///
    /// The databases may grow by `room` more than the waiting rows take, or else it is a `QuotaExceeded`.
    pub fn publish(tables: &[StagedTable], room: u64) -> Result<(), (IoError, &str)> {
        let waiting = tables.iter().filter_map(|table| table.rows.metadata().ok()).map(|it| it.len());
        let room = waiting.fold(room, u64::saturating_add);
        let created: Vec<&Path> = tables.iter().map(|table| &*table.path).filter(|path| !path.exists()).collect();
        Self::replace_all(tables, room).map_err(|(cause, table)| {
            // What was rolled back is empty.
            created
                .iter()
                .filter(|path| fs::metadata(path).is_ok_and(|it| it.len() == 0))
                .for_each(|path| _ = fs::remove_file(path));
            let cause = cause.downcast::<io::Error>().map_or_else(io::Error::other, |cause| *cause);
            (IoError::new("write", &table.path, cause), &*table.name)
        })
    }

    fn replace_all(tables: &[StagedTable], mut room: u64) -> Result<(), (Cause, &StagedTable)> {
        let mut databases: Vec<(&StagedTable, Connection)> = Vec::new();
        for table in tables {
            let identity = |table: &StagedTable| table.path.canonicalize().unwrap_or_else(|_| table.path.clone());
            let mut write = || {
                if let Some((_, connection)) = databases.iter().find(|(first, _)| identity(first) == identity(table)) {
                    return table.replace(connection, &mut room);
                }
                let connection = open(&table.path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
                connection.execute_batch("BEGIN EXCLUSIVE")?;
                table.replace(&connection, &mut room).map(|()| databases.push((table, connection)))
            };
            write().map_err(|cause| (cause, table))?;
        }
        databases.iter().try_for_each(|(table, connection)| {
            connection.execute_batch("COMMIT").map_err(|cause| (cause.into(), *table))
        })
    }

    fn replace(&self, connection: &Connection, room: &mut u64) -> Outcome<()> {
        let clash = "SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = ? COLLATE NOCASE";
        if connection.query_row(clash, [&self.name], |_| Ok(())).optional()?.is_some() {
            return Err(format!(
                "it has a table `{}`, where the view must go; give the output another `name`",
                self.name
            )
            .into());
        }
        let table = identifier(&format!("_{}", self.name));
        let most = size(connection)?.saturating_add(*room);
        connection.execute_batch(&self.schema(&table))?;
        self.insert(connection, &table, most)?;
        *room = room_below(most, connection)?;
        // Many databases may wait at once.
        Ok(connection.cache_flush().and_then(|()| connection.execute_batch("PRAGMA shrink_memory"))?)
    }

    fn schema(&self, table: &str) -> String {
        let (mut columns, mut shown) = (Vec::new(), Vec::new());
        for (at, (kind, name)) in self.layout.fields.iter().zip(&self.layout.names).enumerate() {
            let (declared, value) = match kind {
                FieldKind::Symbol => ("INTEGER", format!("(SELECT symbol FROM __SymbolTable WHERE id = r.\"{at}\")")),
                FieldKind::Number => ("INTEGER", format!("r.\"{at}\"")),
                // With no declared type, a column keeps text that looks like a number as it is.
                _ => ("", format!("r.\"{at}\"")),
            };
            columns.push(format!("\"{at}\" {declared}"));
            shown.push(format!("{value} AS {}", identifier(name)));
        }
        if columns.is_empty() {
            // A table needs a column.
            (columns, shown) = (vec!["\"0\"".into()], vec!["*".into()]);
        }
        let (view, columns, shown) = (identifier(&self.name), columns.join(", "), shown.join(", "));
        format!(
            "CREATE TABLE IF NOT EXISTS __SymbolTable (id INTEGER PRIMARY KEY, symbol TEXT UNIQUE);
             DROP VIEW IF EXISTS {view}; DROP TABLE IF EXISTS {table}; CREATE TABLE {table} ({columns});
             CREATE VIEW {view} AS SELECT {shown} FROM {table} AS r;"
        )
    }

    fn insert(&self, connection: &Connection, table: &str, most_bytes: u64) -> Outcome<()> {
        let marks = if self.layout.fields.is_empty() { vec!["NULL"] } else { vec!["?"; self.layout.fields.len()] };
        let mut insert = connection.prepare(&format!("INSERT INTO {table} VALUES ({})", marks.join(", ")))?;
        let mut find = connection.prepare("SELECT id FROM __SymbolTable WHERE symbol = ?")?;
        let mut add = connection.prepare("INSERT INTO __SymbolTable (symbol) VALUES (?)")?;
        let (mut rows, mut text) = (BufReader::new(&self.rows), Vec::new());
        rows.rewind()?;
        let mut count = 0_u64;
        while !rows.fill_buf()?.is_empty() {
            for (at, &kind) in self.layout.fields.iter().enumerate() {
                let value = match cell(kind, &mut rows, &mut text)? {
                    symbol if kind == FieldKind::Symbol => {
                        let symbol = [symbol];
                        let known = find.query_row(symbol, |row| row.get(0)).optional()?;
                        ValueRef::Integer(known.map_or_else(|| add.insert(symbol), Ok)?)
                    }
                    other => other,
                };
                insert.raw_bind_parameter(at + 1, value)?;
            }
            // The end of the row.
            rows.read_exact(&mut [0])?;
            insert.raw_execute()?;
            count += 1;
            if count.is_multiple_of(ROWS_BETWEEN_CHECKS) {
                room_below(most_bytes, connection)?;
            }
        }
        Ok(())
    }
}

/// The bytes of a database, with what its transaction has added.
fn size(connection: &Connection) -> Outcome<u64> {
    let value = |pragma| connection.pragma_query_value(None, pragma, |row| row.get::<_, u32>(0)).map(u64::from);
    Ok(value("page_count")? * value("page_size")?)
}

fn room_below(most_bytes: u64, connection: &Connection) -> Outcome<u64> {
    Ok(most_bytes.checked_sub(size(connection)?).ok_or(io::Error::from(io::ErrorKind::QuotaExceeded))?)
}

/// Reads one cell. A number that SQLite has no value for becomes its text.
fn cell<'t>(kind: FieldKind, rows: &mut impl Read, text: &'t mut Vec<u8>) -> io::Result<ValueRef<'t>> {
    if let FieldKind::Symbol | FieldKind::Enum(_) | FieldKind::Nested(_) = kind {
        let mut length = [0; 4];
        rows.read_exact(&mut length)?;
        text.resize(u32::from_le_bytes(length) as usize, 0);
        return rows.read_exact(text).map(|()| ValueRef::Text(text));
    }
    let mut bytes = [0; 8];
    rows.read_exact(&mut bytes)?;
    let word = u64::from_le_bytes(bytes);
    Ok(match (kind, i64::try_from(word)) {
        (FieldKind::Number, _) => ValueRef::Integer(word::to_number(word)),
        (FieldKind::Float, _) if word::to_float(word).is_nan() => ValueRef::Text(b"nan"),
        (FieldKind::Float, _) => ValueRef::Real(word::to_float(word)),
        (_, Ok(small)) => ValueRef::Integer(small),
        (_, Err(_)) => {
            *text = word.to_string().into_bytes();
            ValueRef::Text(text)
        }
    })
}
