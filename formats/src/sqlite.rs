//! What reading and writing an SQLite database have in common.

use std::path::Path;

use rusqlite::{Connection, OpenFlags};

/// The pages that SQLite keeps in memory.
pub(crate) const CACHE_BYTES: usize = 1 << 20;

/// A path may be a `file:` URI.
pub(crate) fn open(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_URI)?;
    connection.pragma_update(None, "cache_size", -(CACHE_BYTES as i64 >> 10))?;
    Ok(connection)
}

/// A name in quotes, so that nothing in it is SQL.
pub(crate) fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
