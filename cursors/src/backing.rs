//! The contract of the structure behind a data operator.

use std::any::Any;
use std::sync::Weak;

use serde::{Deserialize, Serialize};

use crate::{BATCH, Batch, Columns, Cursor, Morsel, Property, Result, Set, Word};

/// Which rows of a growing data operator a cursor sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize)]
pub enum Version {
    /// The rows from before the last commit.
    Old,
    /// The rows that the last commit added or improved: the delta.
    New,
    /// The old rows and the new ones.
    All,
}

/// How much of a data operator a cursor may keep in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// All blocks, so probes in any order are fast. The scheduler has checked that it fits.
    Resident,
    /// A few blocks. Probes should come in the order of a scan.
    Paged,
}

/// The memory that a [`Access::Resident`] cursor needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    /// The size of the blocks.
    pub bytes: usize,
    /// Whether some of the data operator is on disk only.
    pub spilled: bool,
}

/// The bytes of some blocks in memory and on disk. A block may be in both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The bytes in memory.
    pub memory: usize,
    /// The bytes in the scratch file.
    pub disk: usize,
}

/// Tells any thread what the blocks of a backing take, even during a commit.
pub trait Gauge: Send + Sync {
    /// What the blocks take at this moment.
    fn usage(&self) -> Usage;
}

/// One thread's way into a data operator. Nothing that it takes is visible before the next commit.
pub trait Sink {
    /// Takes any number of rows.
    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()>;

    /// Takes one row for each value of `set`, with `key` in front.
    fn push_set(&mut self, key: &[Word], mut set: Set<'_>) -> Result<()> {
        let mut values = [0; BATCH];
        let keys: Vec<Vec<Word>> = key.iter().map(|&word| vec![word; BATCH.min(set.count())]).collect();
        while set.entries() > 0 {
            let rows = set.take(&mut values);
            let mut columns: Columns = keys.iter().map(|column| &column[..rows]).collect();
            columns.push(&values[..rows]);
            self.push(&columns, rows)?;
        }
        Ok(())
    }

    /// Hints that the rows so far form a range of keys that other sinks will hardly touch, so need no merging.
    fn end_range(&mut self) -> Result<()> {
        Ok(())
    }

    /// Hands over what is buffered. A sink that is dropped instead may lose rows.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// A structure that holds rows of one arity, at least 1.
///
/// Sinks and cursors borrow it and a commit needs it alone, so every cursor is `Closed`.
pub trait Backing: Any + Send + Sync {
    /// Whether its cursors have this property.
    fn serves(&self, property: Property) -> bool;

    /// Opens a sink. Several may be open at once, beside cursors.
    fn sink(&self) -> Result<Box<dyn Sink + '_>>;

    /// Opens a sink for rows that the backing is known not to hold, so that it need not look.
    fn sink_of_new_rows(&self) -> Result<Box<dyn Sink + '_>> {
        self.sink()
    }

    /// The barrier of a round: the delta becomes old, and what the sinks added becomes the delta.
    fn commit(&mut self) -> Result<()>;

    /// A commit that may hold rows back for a later one, and says whether it has. The delta is empty only if it has not.
    ///
    /// `cuts` ascend, divide the first column into a few ranges, and stay the same until the next plain commit. A backing that
    /// has an order gives the ranges their turns in that order, again and again.
    fn commit_in_turn(&mut self, _cuts: &[Word]) -> Result<bool> {
        self.commit().map(|()| false)
    }

    /// Says that no more rows will come. It drops superseded rows and takes the shape that is fastest to probe.
    fn close(&mut self) -> Result<()>;

    /// Whether the budget can take back the memory of its rows, a small head aside. Closing it makes that true.
    fn is_evictable(&self) -> bool {
        true
    }

    /// Opens a cursor.
    fn cursor(&self, version: Version, access: Access) -> Result<Box<dyn Cursor + '_>>;

    /// The number of rows that a scan gives.
    fn rows(&self, version: Version) -> u64;

    /// What it takes to keep a version in memory.
    fn footprint(&self, version: Version) -> Footprint;

    /// A gauge that lives as long as its blocks do, if it has any.
    fn gauge(&self) -> Option<Weak<dyn Gauge>> {
        None
    }

    /// Says how long it is until the rows are read again. What is needed latest is evicted first.
    fn set_next_use(&self, _distance: u32) {}

    /// About `size` rows of `arity` columns, chosen evenly and the same on every run, one after the other.
    fn sample(&self, version: Version, arity: usize, size: usize) -> Result<Vec<Word>> {
        let threshold = (size as f64 / self.rows(version) as f64 * u64::MAX as f64) as u64;
        let mut sample = Vec::new();
        let mut seen = 0;
        self.cursor(version, Access::Paged)?.scan(Morsel::WHOLE, arity, &mut Batch::new(arity), &mut |batch| {
            for row in 0..batch.len {
                seen += 1;
                if crate::word::scramble(seen) <= threshold {
                    sample.extend(batch.columns[..arity].iter().map(|column| column[row]));
                }
            }
            Ok(())
        })?;
        Ok(sample)
    }
}
