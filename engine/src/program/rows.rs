//! The iterators over a result.

use std::fmt;
use std::iter::FusedIterator;
use std::marker::PhantomData;

use draupnir_connectors::KeptReader;
use serde::de::DeserializeOwned;

use crate::{Error, ErrorKind};

/// Few enough to stay in a second-level cache, and enough to make up for seeking them.
pub(super) const ROWS_AT_ONCE: usize = 4096;

/// The rows of the first step. Each takes twice as many, so an iterator that is left early holds little.
const FIRST_ROWS: usize = 64;

/// The rows of a [`Relation`](crate::Relation), a few thousand of which it holds at a time.
///
/// A row that does not fit `T` is an [`ErrorKind::Conversion`], and the next may. After any other error it ends.
#[must_use]
pub struct Rows<T> {
    reader: KeptReader,
    next: usize,
    step: usize,
    item: PhantomData<fn() -> T>,
}

impl<T> Rows<T> {
    pub(super) fn new(reader: KeptReader) -> Self {
        Self { reader, next: 0, step: FIRST_ROWS, item: PhantomData }
    }

    #[cold]
    fn misfit(&self, cause: &dyn fmt::Display) -> Error {
        Error::new(ErrorKind::Conversion, format!("cannot read a row of `{}`: {cause}", self.reader.kept().name))
    }
}

impl<T: DeserializeOwned> Iterator for Rows<T> {
    type Item = Result<T, Error>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.next == self.reader.rows.len() {
            self.next = 0;
            match self.reader.advance(self.step) {
                Ok(true) => self.step = ROWS_AT_ONCE.min(2 * self.step),
                Ok(false) => return None,
                Err(error) => return Some(Err(error)),
            }
        }
        self.next += 1;
        let row = self.reader.kept().layout.decode(&self.reader.rows, self.next - 1);
        Some(row.map_err(|cause| self.misfit(&cause)))
    }
}

impl<T: DeserializeOwned> FusedIterator for Rows<T> {}

impl<T> fmt::Debug for Rows<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Rows").field("relation", &self.reader.kept().name).finish_non_exhaustive()
    }
}

#[cfg(feature = "arrow")]
pub(super) mod arrow {
    use std::fmt;

    use arrow_array::{RecordBatch, RecordBatchReader};
    use arrow_schema::{ArrowError, SchemaRef};
    use draupnir_connectors::KeptReader;

    /// Enough that whoever takes a batch spends its time on the rows.
    const BATCH_ROWS: usize = 32 << 10;

    /// The rows of a [`Relation`](crate::Relation), as a `RecordBatchReader`. A batch is the caller's, outside the budget.
    ///
    /// A failure of the engine is an `ArrowError::ExternalError` that holds its [`Error`](crate::Error).
    #[must_use]
    pub struct Batches {
        reader: KeptReader,
        maker: draupnir_formats::RecordBatchBuilder,
    }

    impl Batches {
        pub(in crate::program) fn new(reader: KeptReader) -> Self {
            Self { maker: draupnir_formats::RecordBatchBuilder::new(&reader.kept().layout), reader }
        }
    }

    impl Iterator for Batches {
        type Item = Result<RecordBatch, ArrowError>;

        fn next(&mut self) -> Option<Self::Item> {
            match self.reader.advance(BATCH_ROWS) {
                Ok(has_rows) => has_rows.then(|| self.maker.of_rows(&self.reader.rows)),
                Err(error) => Some(Err(ArrowError::ExternalError(Box::new(error)))),
            }
        }
    }

    impl RecordBatchReader for Batches {
        fn schema(&self) -> SchemaRef {
            self.maker.schema.clone()
        }
    }

    impl fmt::Debug for Batches {
        fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            out.debug_struct("Batches").field("relation", &self.reader.kept().name).finish_non_exhaustive()
        }
    }
}
