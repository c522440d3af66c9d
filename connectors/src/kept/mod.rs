//! The output relations that outlive their run, so that the host can read them.
//!
//! Each is a closed, sorted data operator, with the run's dictionary. So it stays in the budget, and spills like any other.

mod reader;

pub use self::reader::KeptReader;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use draupnir_compute::Dictionary;
use draupnir_cursors::Word;
use draupnir_formats::{FieldKind, Layout, Value};
use draupnir_ir::report::{Error, ErrorKind};
use draupnir_runtime::SortedRows;
use draupnir_storage::{Spool, Workspace};
use parking_lot::Mutex;

use crate::records::RecordBuilder;

/// One relation.
pub struct Kept {
    /// The declared name.
    pub name: String,
    /// How its rows become the values of the host.
    pub layout: Layout,
    /// The dictionary of its run.
    pub symbols: Dictionary,
    /// The budget and the workers of its run.
    pub workspace: Workspace,
    /// The rows.
    pub table: Arc<SortedRows>,
    /// The relation's rows written out, if they are in the order of their texts, or the dictionary is too slow to fetch
    /// those from.
    pub written: Option<Spool>,
    /// Copies in other orders, built for look-ups.
    pub indexes: Mutex<Vec<Arc<SortedRows>>>,
}

/// The rows of a kept relation that have a key.
#[derive(Clone)]
pub struct Selection {
    /// The relation.
    pub kept: Arc<Kept>,
    /// How many rows have the key.
    pub len: u64,
    /// A word for each of some columns, which lead in the table.
    key: BTreeMap<usize, Word>,
    table: Arc<SortedRows>,
}

impl Kept {
    /// The error for a key that does not fit its columns.
    pub fn bad_key(&self, cause: impl fmt::Display) -> Error {
        Error::new(ErrorKind::Conversion, format!("cannot look that key up in `{}`: {cause}", self.name))
    }

    /// The word of a value, unless no row can have it.
    fn word(&self, column: usize, value: &Value) -> Result<Option<Word>, Error> {
        let mut bytes = Vec::new();
        let word = self.layout.encode_one(column, value, &mut bytes).map_err(|problem| self.bad_key(problem))?;
        Ok(match self.layout.fields[column] {
            FieldKind::Symbol => self.symbols.find(&bytes)?,
            FieldKind::Nested(shape) => {
                RecordBuilder::new(&self.symbols, &self.layout.shapes, self.workspace.budget())?.find(shape, &bytes)?
            }
            _ => Some(word),
        })
    }

    /// A table that can be sought by some columns.
    fn table_for(&self, columns: &[usize]) -> Result<Arc<SortedRows>, Error> {
        if self.table.serves(columns) {
            return Ok(self.table.clone());
        }
        let mut indexes = self.indexes.lock();
        if let Some(index) = indexes.iter().find(|index| index.serves(columns)) {
            return Ok(index.clone());
        }
        let index = Arc::new(self.table.index(columns, &self.workspace)?);
        indexes.push(index.clone());
        Ok(index)
    }
}

impl Selection {
    /// All rows of a relation.
    pub fn whole(kept: Arc<Kept>) -> Self {
        Self { len: kept.table.rows(), key: BTreeMap::new(), table: kept.table.clone(), kept }
    }

    /// The rows of the selection that also have this key.
    pub fn narrow(&self, key: Value) -> Result<Self, Error> {
        let kept = &self.kept;
        let mut narrowed = self.clone();
        for (column, value) in kept.layout.key_columns(key).map_err(|cause| kept.bad_key(cause))? {
            let word = kept.word(column, &value)?;
            if word.is_none_or(|word| *narrowed.key.entry(column).or_insert(word) != word) {
                narrowed.len = 0;
            }
        }
        if narrowed.len > 0 && narrowed.key.len() > self.key.len() {
            narrowed.table = kept.table_for(&narrowed.key.keys().copied().collect::<Vec<_>>())?;
            narrowed.len = narrowed.table.count(&narrowed.stored_key())?;
        }
        Ok(narrowed)
    }

    /// A reader at its first row.
    pub fn reader(&self) -> KeptReader {
        KeptReader::new(self.clone())
    }

    /// The key, in the order of the table's columns.
    fn stored_key(&self) -> Vec<Word> {
        self.table.order.iter().map_while(|column| self.key.get(column).copied()).collect()
    }
}
