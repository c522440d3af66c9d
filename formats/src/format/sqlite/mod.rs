//! Tables of an SQLite database.

mod read;
mod write;

use std::path::Path;

use rusqlite::{Connection, OpenFlags};

pub use self::read::read_table;
pub use self::write::StagedTable;

/// The pages that SQLite keeps in memory. A scan needs few, and this fits in the smallest budget.
const CACHE_BYTES: usize = 1 << 20;

/// A path may be a `file:` URI.
fn open(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_URI)?;
    connection.pragma_update(None, "cache_size", -(CACHE_BYTES as i64 >> 10))?;
    Ok(connection)
}

/// The first value of each row of a query.
fn strings(connection: &Connection, query: &str, parameters: impl rusqlite::Params) -> rusqlite::Result<Vec<String>> {
    connection.prepare(query)?.query_map(parameters, |row| row.get(0))?.collect()
}

/// A name in quotes, so that nothing in it is SQL.
fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
