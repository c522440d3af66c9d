//! What stands for SQLite in a build without it: each use is refused.

use std::path::Path;

use crate::{Consumer, IoError, Layout, ReadError};

fn refusal(action: &'static str, path: &Path) -> IoError {
    IoError::new(action, path, crate::error::lacks_feature("sqlite"))
}

/// Refuses to read a table.
pub fn read_table(
    path: &Path,
    _: (&str, crate::TextKind),
    _: &Layout,
    _: usize,
    _: &mut dyn Consumer,
) -> draupnir_cursors::Result<Result<Option<crate::ReadWarning>, ReadError>> {
    Ok(Err(refusal("read", path).into()))
}

/// A type with no values, since no table can be created.
pub enum StagedTable {}

impl StagedTable {
    /// Refuses to write a table.
    pub fn create(path: &Path, _: &str, _: Layout, _: &Path) -> Result<Self, IoError> {
        Err(refusal("write", path))
    }

    /// Cannot be called.
    pub fn write(&mut self, _: &[u8]) -> Result<(), IoError> {
        match *self {}
    }

    /// Has nothing to do.
    pub fn publish(_: &[StagedTable], _: u64) -> Result<(), (IoError, &str)> {
        Ok(())
    }
}
