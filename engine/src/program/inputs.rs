//! The rows that the host gives to a run.

use std::fmt;
use std::path::PathBuf;

use draupnir_formats::{Cause, Feed, RowFeed};
use serde::Serialize;

/// The rows for one [`Program::eval`](crate::Program::eval), or for a [`Database`](crate::Database), by relation.
///
/// They replace the `.input` directives of their relation, which need not have any. Several sources for one relation add
/// up, also with those of [`Options::input_file`](crate::Options::input_file).
///
/// Each iterator is run on the thread that calls `eval`, a few thousand rows at a time, so it may borrow, need not be
/// `Send`, and may give more than fits in memory.
///
/// ```
/// #[derive(serde::Serialize)]
/// struct Person<'a> {
///     name: &'a str,
///     born: u16,
/// }
///
/// let inputs = draupnir::Inputs::new()
///     .rows("edge", (0..1000).map(|node| (node, node + 1)))
///     .rows("person", [Person { name: "Ada", born: 1815 }]);
/// ```
#[derive(Default)]
#[must_use]
pub struct Inputs<'a> {
    pub(crate) relations: Vec<String>,
    pub(crate) feeds: Vec<Box<dyn Feed + 'a>>,
    pub(crate) files: Vec<(String, PathBuf)>,
}

impl<'a> Inputs<'a> {
    /// No rows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a row for each item. A tuple or a sequence fills the columns in order, and a struct or a map by name. For a
    /// relation of one column, a bare value will do.
    pub fn rows<T: Serialize + 'a>(
        self,
        relation: impl Into<String>,
        rows: impl IntoIterator<Item = T, IntoIter: 'a>,
    ) -> Self {
        self.add(relation, RowFeed::new(rows.into_iter().map(Ok::<T, Cause>)))
    }

    /// As [`Self::rows`], for a source that can fail. Its first error ends the run, and is the
    /// [source](std::error::Error::source) of the run's.
    pub fn try_rows<T: Serialize + 'a, E: Into<Box<dyn std::error::Error + Send + Sync>>>(
        self,
        relation: impl Into<String>,
        rows: impl IntoIterator<Item = Result<T, E>, IntoIter: 'a>,
    ) -> Self {
        self.add(relation, RowFeed::new(rows.into_iter().map(|row| row.map_err(Into::into))))
    }

    /// Adds the rows of some Arrow batches, such as those of a `RecordBatchReader`. Their columns are matched and
    /// converted as those of an Arrow file are, on all threads.
    #[cfg(feature = "arrow")]
    pub fn batches(
        self,
        relation: impl Into<String>,
        batches: impl IntoIterator<Item = Result<arrow_array::RecordBatch, arrow_schema::ArrowError>, IntoIter: 'a>,
    ) -> Self {
        self.add(relation, draupnir_formats::BatchFeed::new(batches.into_iter()))
    }

    /// Adds the rows of a file, as [`Options::input_file`](crate::Options::input_file) does.
    pub fn file(mut self, relation: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        self.files.push((relation.into(), path.into()));
        self
    }

    fn add(mut self, relation: impl Into<String>, feed: impl Feed + 'a) -> Self {
        self.relations.push(relation.into());
        self.feeds.push(Box::new(feed));
        self
    }
}

impl fmt::Debug for Inputs<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Inputs").field("relations", &self.relations).finish_non_exhaustive()
    }
}
