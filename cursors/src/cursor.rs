//! How a compute operator reads a data operator.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Batch, Columns, Result, Set, Word};

/// Takes each batch that a cursor fills. It may change the batch; the cursor empties it afterwards.
pub type Consumer<'a> = dyn FnMut(&mut Batch) -> Result<()> + 'a;

/// Takes the index of a probe and a piece of the set that it found.
pub type SetConsumer<'a> = dyn FnMut(usize, Set<'_>) -> Result<()> + 'a;

/// A share of a scan. The shares are near-equal, and together they hold each row once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Morsel {
    /// The number of this share.
    pub index: usize,
    /// How many shares there are.
    pub count: usize,
}

impl Morsel {
    /// Everything. Scanning this again is how a `Closed` cursor seeks to its head.
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// This morsel's part of `0..len`.
    #[inline]
    pub fn share(self, len: usize) -> Range<usize> {
        len * self.index / self.count..len * (self.index + 1) / self.count
    }
}

/// A batch of keys to seek.
#[derive(Clone, Copy, Debug)]
pub struct Probes<'a> {
    /// The values of the leading columns. There may be none.
    pub keys: &'a [&'a [Word]],
    /// The number of probes.
    pub len: usize,
    /// For a `Sorted` cursor, the least word wanted in the column after the key. Some smaller ones may still come.
    pub lower: Option<&'a [Word]>,
    /// The greatest word wanted there. Some greater ones may still come.
    pub upper: Option<&'a [Word]>,
    /// Says that only the two words nearest to one end of that range are wanted, since the end itself may not be.
    /// That column is then the only one wanted.
    pub end: Option<End>,
}

/// One end of a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum End {
    /// The lower end.
    Least,
    /// The upper end.
    Greatest,
}

impl<'a> Probes<'a> {
    /// Probes with no range.
    #[inline]
    pub fn new(keys: &'a [&'a [Word]], len: usize) -> Self {
        Self { keys, len, lower: None, upper: None, end: None }
    }
}

/// One thread's view of one version of a data operator.
///
/// `depth` is the number of leading columns that are wanted. If it is less than the arity, rows that differ only
/// further on come once or a few times. Probes are answered in their order, though in the small-delta loop
/// they may be answered in two such passes.
///
/// Until it is closed, a data operator that folds a column may still show superseded rows, except to a probe that has
/// the whole key.
pub trait Cursor {
    /// Reads a morsel into the first `depth` columns of `batch`. All cursors that are opened between two commits cut the same
    /// morsels. In a closed, `Sorted` data operator the morsels follow
    /// each other in order.
    fn scan(&mut self, morsel: Morsel, depth: usize, batch: &mut Batch, consume: &mut Consumer) -> Result<()>;

    /// Finds the rows of each probe, and puts their columns after the key, up to `depth`, at the front of `batch`.
    /// In a closed, `Sorted` data operator the rows of a probe come in order, unless it asks for an [`End`].
    fn seek_to_key(&mut self, probes: &Probes, depth: usize, batch: &mut Batch, consume: &mut Consumer) -> Result<()>;

    /// Says for each probe whether any row starts with it.
    fn contains(&mut self, probes: &Probes, found: &mut [bool]) -> Result<()>;

    /// Lends the last column of each probe's rows as one or more sets. They are disjoint if it has all other columns.
    /// Values outside its range may be left out.
    fn sets(&mut self, probes: &Probes, consume: &mut SetConsumer) -> Result<()>;

    /// Gives for each probe of [`Cursor::sets`] about the number of its values, and zero exactly if it has none.
    fn weigh(&mut self, probes: &Probes, sizes: &mut [usize]) -> Result<()> {
        sizes.fill(0);
        self.sets(probes, &mut |probe, set| {
            sizes[probe] += set.count();
            Ok(())
        })
    }

    /// Says which of the ascending `values` are in the set of `key`, which has all columns but the last.
    fn intersect(&mut self, key: &[Word], values: &[Word], found: &mut [bool]) -> Result<()> {
        let keys: Columns = key.chunks(1).collect();
        found.fill(false);
        self.sets(&Probes::new(&keys, 1), &mut |_, set| {
            set.mark_members(values, found);
            Ok(())
        })
    }
}
