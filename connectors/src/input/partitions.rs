//! The columns of a file whose values stand in the names of its folders, as in `sales/year=2024/part-0.parquet`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use draupnir_cursors::Word;
use draupnir_formats::{Layout, Problem, ReadError, Value, partition_keys};

/// Where the values of a column come from.
pub(super) enum Supply {
    /// This column of the file's layout.
    File(usize),
    /// A folder: the word of a value, or its bytes.
    Folder(Word, Vec<u8>),
}

/// How one file and its folders make up the rows of a relation.
pub(super) struct Partition {
    /// For each column of the relation.
    pub supplies: Vec<Supply>,
    /// A key that sets this file apart from others, and that no column takes.
    pub ignored: Option<Arc<str>>,
}

/// The keys whose values differ among some files.
pub(super) fn varying_keys(files: &[PathBuf]) -> Vec<String> {
    let mut values = BTreeMap::new();
    for (key, value) in files.iter().flat_map(|file| partition_keys(file)) {
        let (first, varies) = values.entry(key).or_insert_with(|| (value.clone(), false));
        *varies |= *first != value;
    }
    values.into_iter().filter(|(_, (_, varies))| *varies).map(|(key, _)| key).collect()
}

impl Partition {
    /// The partition of a file that has all columns.
    pub fn none(layout: &Layout) -> Self {
        Self { supplies: (0..layout.fields.len()).map(Supply::File).collect(), ignored: None }
    }

    /// A folder supplies a column if it has its name and the file does not. `open` gives the layout that the file is found
    /// to have when it is read with another, if it can be.
    pub fn of(
        file: &Path,
        layout: &Layout,
        varying: &[String],
        open: impl Fn(Layout) -> Option<Layout>,
    ) -> Result<Self, ReadError> {
        let (keys, values): (Vec<String>, Vec<_>) = partition_keys(file).into_iter().unzip();
        let columns = 0..layout.fields.len();
        let mut key_of: Vec<Option<usize>> = columns
            .clone()
            .map(|column| layout.name_among(column, &keys).filter(|_| layout.sources.is_none()))
            .collect();
        if key_of.iter().any(Option::is_some) {
            let others: Vec<usize> = columns.clone().filter(|&column| key_of[column].is_none()).collect();
            match open(layout.of_columns(&others)).map(|opened| opened.found) {
                Some(found) if !found.names.is_empty() => {
                    columns
                        .clone()
                        .filter(|&at| layout.name_among(at, &found.names).is_some())
                        .for_each(|at| key_of[at] = None);
                }
                Some(found) if found.ignored.is_none() => {}
                _ if open(layout.clone()).is_some() => key_of.fill(None),
                _ => {}
            }
        }
        let mut in_file = 0..;
        let supply = |(column, key): (usize, &Option<usize>)| {
            let Some(key) = *key else { return Ok(Supply::File(in_file.next().unwrap_or_default())) };
            let value = values[key].clone().map_or(Value::Null, Value::Text);
            let mut bytes = Vec::new();
            let word = layout.encode_one(column, &value, &mut bytes).map_err(|problem| {
                let cause = format!("the folder for `{}` gives no value: {problem}", keys[key]);
                ReadError::Columns { path: file.to_owned(), problem: Problem::Given { field: None, cause } }
            })?;
            Ok(Supply::Folder(word, bytes))
        };
        let supplies = key_of.iter().enumerate().map(supply).collect::<Result<_, ReadError>>()?;
        let is_taken =
            |key: &&String| columns.clone().any(|at| layout.name_among(at, std::slice::from_ref(key)).is_some());
        Ok(Self { supplies, ignored: varying.iter().find(|key| !is_taken(key)).map(|key| format!("`{key}`").into()) })
    }

    /// The layout of the columns that the file supplies.
    pub fn layout(&self, whole: &Layout) -> Layout {
        let in_file = |&column: &usize| matches!(self.supplies[column], Supply::File(_));
        let mut layout = whole.of_columns(&(0..self.supplies.len()).filter(in_file).collect::<Vec<_>>());
        if self.ignored.is_some() && layout.is_counted {
            layout.unread.clear();
        }
        layout
    }
}
