//! An output to an SQLite database. Its rows wait in a file with no name, and go in with one transaction.
//!
//! The rows of `name` are in the table `_name`, with each symbol as its id in the shared table `__SymbolTable`. The view
//! `name` shows them with their text and the names of their columns. What has one of these names is replaced only if
//! Draupnir or Soufflé made it.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use draupnir_cursors::word;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, OptionalExtension};

use super::{identifier, open, strings};
use crate::{Cause, FieldKind, IoError, Layout, value};

type Outcome<T> = Result<T, Cause>;

/// The rows between two looks at the size of a database. They add a few pages.
const ROWS_BETWEEN_CHECKS: u64 = 1024;

/// Rows in the syntax [`Flat`](crate::Syntax::Flat), on their way to a table.
pub struct StagedTable {
    rows: File,
    path: PathBuf,
    name: String,
    layout: Layout,
}

impl StagedTable {
    /// The rows wait in `scratch`, a folder.
    pub fn create(path: &Path, name: &str, layout: Layout, scratch: &Path) -> Result<Self, IoError> {
        // An error that would come at the end of the run is better given now. All others are left until then.
        if let Ok(connection) = open(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
            && let Ok(Some(refusal)) = obstacle(&connection, name)
        {
            return Err(IoError::new("write", path, io::Error::other(refusal)));
        }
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
            let empty = created.iter().filter(|path| fs::metadata(path).is_ok_and(|it| it.len() == 0));
            empty.for_each(|path| _ = fs::remove_file(path));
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
        for (done, (table, connection)) in databases.iter().enumerate() {
            connection.execute_batch("COMMIT").map_err(|cause| {
                let committed = databases[..done].iter().map(|it| format!("; {} is committed", it.0.path.display()));
                (format!("{cause}{}", committed.collect::<String>()).into(), *table)
            })?;
        }
        Ok(())
    }

    fn replace(&self, connection: &Connection, room: &mut u64) -> Outcome<()> {
        if let Some(refusal) = obstacle(connection, &self.name)? {
            return Err(refusal.into());
        }
        let table = identifier(&format!("_{}", self.name));
        let most = size(connection)?.saturating_add(*room);
        let additions = additions(connection, &self.name)?;
        connection.execute_batch(&self.schema(&table))?;
        self.insert(connection, &table, most)?;
        for (name, sql) in additions {
            connection.execute_batch(&sql).map_err(|cause| format!("its `{name}` cannot be kept: {cause}"))?;
        }
        *room = room_below(most, connection)?;
        // Many databases may wait at once.
        Ok(connection.cache_flush().and_then(|()| connection.execute_batch("PRAGMA shrink_memory"))?)
    }

    fn schema(&self, table: &str) -> String {
        let mut columns = Vec::new();
        let mut shown = Vec::new();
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
            columns.push("\"0\"".into());
            shown.push("*".into());
        }
        let view = identifier(&self.name);
        format!(
            "CREATE TABLE IF NOT EXISTS __SymbolTable (id INTEGER PRIMARY KEY, symbol TEXT UNIQUE);
             DROP VIEW IF EXISTS {view}; DROP TABLE IF EXISTS {table}; CREATE TABLE {table} ({});
             CREATE VIEW {view} AS SELECT {} FROM {table} AS r;",
            columns.join(", "),
            shown.join(", ")
        )
    }

    fn insert(&self, connection: &Connection, table: &str, most_bytes: u64) -> Outcome<()> {
        let marks = if self.layout.fields.is_empty() { vec!["NULL"] } else { vec!["?"; self.layout.fields.len()] };
        let mut insert = connection.prepare(&format!("INSERT INTO {table} VALUES ({})", marks.join(", ")))?;
        let mut find = connection.prepare("SELECT id FROM __SymbolTable WHERE symbol = ?")?;
        let mut add = connection.prepare("INSERT INTO __SymbolTable (symbol) VALUES (?)")?;
        let mut rows = BufReader::new(&self.rows);
        let mut text = Vec::new();
        rows.rewind()?;
        for count in 1_u64.. {
            // Each row starts with a byte.
            if rows.read(&mut [0])? == 0 {
                break;
            }
            for (at, &kind) in self.layout.fields.iter().enumerate() {
                let mut value = self.cell(kind, &mut rows, &mut text)?;
                if kind == FieldKind::Symbol {
                    let known = find.query_row([value], |row| row.get(0)).optional()?;
                    value = ValueRef::Integer(known.map_or_else(|| add.insert([value]), Ok)?);
                }
                insert.raw_bind_parameter(at + 1, value)?;
            }
            insert.raw_execute()?;
            if count.is_multiple_of(ROWS_BETWEEN_CHECKS) {
                room_below(most_bytes, connection)?;
            }
        }
        Ok(())
    }

    /// Reads one value. What SQLite has no value for becomes its text.
    fn cell<'t>(&self, kind: FieldKind, rows: &mut impl Read, text: &'t mut Vec<u8>) -> io::Result<ValueRef<'t>> {
        let mut first = [0; 8];
        rows.read_exact(&mut first)?;
        let word = u64::from_le_bytes(first);
        text.resize(if kind.has_bytes() { word as usize } else { 0 }, 0);
        rows.read_exact(text)?;
        Ok(match kind {
            FieldKind::Number => ValueRef::Integer(word::to_number(word)),
            FieldKind::Unsigned if let Ok(small) = word.try_into() => ValueRef::Integer(small),
            FieldKind::Float if !word::to_float(word).is_nan() => ValueRef::Real(word::to_float(word)),
            FieldKind::Symbol => ValueRef::Text(text),
            _ => {
                value::print(&self.layout, kind, word, &std::mem::take(text), text);
                ValueRef::Text(text)
            }
        })
    }
}

/// Says what would be destroyed by the output of a name, if anything would be.
fn obstacle(connection: &Connection, name: &str) -> rusqlite::Result<Option<String>> {
    let find = |name: &str| {
        let query = "SELECT type, sql FROM sqlite_schema WHERE type != 'trigger' AND name = ? COLLATE NOCASE";
        connection.query_row(query, [name], |row| Ok((row.get::<_, String>(0)?, row.get::<_, String>(1)?))).optional()
    };
    let columns = |table: &str| strings(connection, "SELECT name FROM pragma_table_info(?)", [table]);
    let table = format!("_{name}");
    let is_counted = |columns: Vec<String>| {
        !columns.is_empty() && columns.iter().enumerate().all(|(at, column)| *column == at.to_string())
    };
    let is_our_view = |(kind, sql): (String, String)| {
        let sql = sql.to_ascii_lowercase();
        let draupnirs = format!(" from {} as r", identifier(&table)).to_ascii_lowercase();
        let souffles = format!(" from '{table}'").to_ascii_lowercase();
        kind == "view" && (sql.ends_with(&draupnirs) || sql.contains(&souffles))
    };
    let is_ours = find(name)?.is_some_and(is_our_view) && is_counted(columns(&table)?);
    let has_our_symbols = columns("__SymbolTable")? == ["id", "symbol"];
    for (name, is_ours) in [(name, is_ours), (&table, is_ours), ("__SymbolTable", has_our_symbols)] {
        if let Some((kind, _)) = find(name)?.filter(|_| !is_ours) {
            let way_out = if name == "__SymbolTable" { "another file" } else { "another `name`, or another file" };
            let refusal = format!("it has a {kind} `{name}` that is not an earlier output; give the output {way_out}");
            return Ok(Some(refusal));
        }
    }
    Ok(None)
}

/// The name and the text of each index and trigger that the user has put on the table and the view of an output.
fn additions(connection: &Connection, name: &str) -> rusqlite::Result<Vec<(String, String)>> {
    let query = "SELECT name, sql FROM sqlite_schema
        WHERE type IN ('index', 'trigger') AND sql IS NOT NULL AND tbl_name COLLATE NOCASE IN (?1, '_' || ?1)";
    connection.prepare(query)?.query_map([name], |row| Ok((row.get(0)?, row.get(1)?)))?.collect()
}

/// The bytes of a database, with what its transaction has added.
fn size(connection: &Connection) -> Outcome<u64> {
    let value = |pragma| connection.pragma_query_value(None, pragma, |row| row.get::<_, u32>(0)).map(u64::from);
    Ok(value("page_count")? * value("page_size")?)
}

fn room_below(most_bytes: u64, connection: &Connection) -> Outcome<u64> {
    Ok(most_bytes.checked_sub(size(connection)?).ok_or(io::Error::from(io::ErrorKind::QuotaExceeded))?)
}
