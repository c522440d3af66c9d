//! The least or greatest value that each lane has for each tuple of some [`TupleLanes`](super::TupleLanes).

use draupnir_cursors::{Merge, Result, Word};

use super::lanes::LANES;
use crate::Budget;
use crate::kernels::bits;
use crate::words::Words;

/// The words of a tuple: a value for each lane, and then a bound on those. It is an odd number of cache lines, so that
/// the values of one lane fall in all sets of a cache.
const STRIDE: usize = LANES + 8;

/// A matrix of tuples and lanes. Only the values of the lanes that have reached a tuple mean anything.
pub(super) struct LaneFolds {
    /// Values are held XOR this, so that the least is the best.
    flip: Word,
    values: Words,
}

impl LaneFolds {
    /// The memory of a tuple, while the matrix grows too.
    pub const TUPLE_BYTES: usize = 5 * STRIDE * size_of::<Word>() / 2;

    /// An empty matrix, if the merge is an extreme.
    pub fn of(merge: Merge, budget: &Budget) -> Option<Self> {
        let flip = if merge == Merge::Max { Word::MAX } else { 0 };
        matches!(merge, Merge::Min | Merge::Max).then(|| Self { flip, values: Words::new(budget) })
    }

    pub fn add_tuple(&mut self) -> Result<()> {
        self.values.append(STRIDE).map(|row| row[LANES] = 0)
    }

    pub fn clear(&mut self) {
        self.values.clear();
    }

    /// Offers a value to some lanes of a tuple, and gives those that take it. The lanes that are `seen` have one.
    #[inline]
    pub fn offer(&mut self, tuple: usize, lanes: u64, seen: u64, value: Word) -> u64 {
        let row = &mut self.values[tuple * STRIDE..][..=LANES];
        let value = value ^ self.flip;
        let mut taken = lanes & !seen;
        if value < row[LANES] {
            bits(lanes & seen).for_each(|lane| taken |= u64::from(value < row[lane]) << lane);
        } else if taken != 0 {
            row[LANES] = value;
        }
        bits(taken).for_each(|lane| row[lane] = value);
        taken
    }

    #[inline]
    pub fn get(&self, tuple: usize, lane: usize) -> Word {
        self.values[tuple * STRIDE + lane] ^ self.flip
    }

    /// Appends some lanes of a tuple as triples: the tuple, neighbouring lanes that have one value, and that value.
    pub fn append_runs(&self, tuple: usize, lanes: u64, triples: &mut Words) -> Result<()> {
        let mut run = [tuple as Word, 0, self.get(tuple, lanes.trailing_zeros() as usize)];
        for lane in bits(lanes) {
            let value = self.get(tuple, lane);
            if value != run[2] {
                triples.extend(&run)?;
                run = [tuple as Word, 0, value];
            }
            run[1] |= 1 << lane;
        }
        triples.extend(&run)
    }
}
