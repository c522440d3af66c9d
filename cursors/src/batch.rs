//! The unit of work: about a thousand rows, column by column.

use smallvec::SmallVec;

use crate::Word;

/// The rows at which a batch is full. A few columns of this length stay in the first-level cache.
pub const BATCH: usize = 1024;

/// Borrowed columns, without an allocation for ordinary arities.
pub type Columns<'a> = SmallVec<[&'a [Word]; 6]>;

/// Rows on their way through a compute operator.
///
/// Every column is [`Batch::CAPACITY`] long, whatever `len` is, so that kernels write by index.
#[derive(Debug, Default)]
pub struct Batch {
    /// The values. A cursor fills the leading columns and leaves the others alone.
    pub columns: Vec<Vec<Word>>,
    /// For each row that a seek found, the probe that found it.
    pub probes: Vec<u32>,
    /// The number of rows.
    pub len: usize,
}

impl Batch {
    /// A batch that is not yet full has room for one more word of a bitmap.
    pub const CAPACITY: usize = BATCH + 64;

    /// An empty batch.
    pub fn new(width: usize) -> Self {
        let mut batch = Self::default();
        batch.widen(width);
        batch
    }

    /// Makes sure that there are at least `width` columns.
    pub fn widen(&mut self, width: usize) {
        self.probes.resize(Self::CAPACITY, 0);
        if self.columns.len() < width {
            self.columns.resize_with(width, || vec![0; Self::CAPACITY]);
        }
    }

    /// The rows of the first `width` columns.
    #[inline]
    pub fn leading(&self, width: usize) -> Columns<'_> {
        self.columns[..width].iter().map(|column| &column[..self.len]).collect()
    }

    /// The rows of the given columns.
    #[inline]
    pub fn pick(&self, columns: &[usize]) -> Columns<'_> {
        match *columns {
            // Collecting costs more than the rest of a step does on one row.
            [only] => Columns::from_buf_and_len([&self.columns[only][..self.len], &[], &[], &[], &[], &[]], 1),
            _ => columns.iter().map(|&column| &self.columns[column][..self.len]).collect(),
        }
    }
}
