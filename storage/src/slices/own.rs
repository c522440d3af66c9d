//! Slices in which each key has an accumulator of its own, and new rows wait on a stack.

use draupnir_cursors::word::GOLDEN_RATIO;
use draupnir_cursors::{BATCH, Batch, Error, Result, Sink, Word};

use super::Lanes;
use crate::Workspace;
use crate::block::Row;
use crate::collect::SparseAccumulator;
use crate::words::RowBuffer;

/// Enough keys at once to fill batches when each has a narrow frontier, and few enough to stay in cache.
const LANES: usize = 16;

/// The entries of the table from a key's hash to its lane. Keys that would share one wait for the next turn.
const TABLE: usize = 256;

/// With no key there is one slice and so one thread. A wider frontier than this is better shared out in rounds.
const WIDEST_LONE_FRONTIER: usize = 4 * BATCH;

/// Slices for any rules. They hold their accumulators and one sort's worth of rows.
pub struct OwnLanes {
    keys: Vec<Row>,
    accumulators: Vec<SparseAccumulator>,
    lane_of: [u8; TABLE],
    stack: RowBuffer,
    most_rows: usize,
}

impl OwnLanes {
    /// Lanes for distinct rows of `arity` columns.
    pub fn new(workspace: &Workspace, arity: usize) -> Self {
        let (lanes, most_rows) = match arity {
            1 => (1, workspace.scaled(WIDEST_LONE_FRONTIER, 20)),
            _ => (LANES, 2 * workspace.sort_rows(arity)),
        };
        // The cache of the sink stays unused, since all that it gets is whole sets.
        let bytes = (workspace.accumulator_bytes() + workspace.cache_bytes()) / lanes;
        let accumulators = (0..lanes).map(|_| SparseAccumulator::new(workspace.budget(), bytes.max(1 << 10))).collect();
        let stack = RowBuffer::new(workspace.budget(), arity);
        Self { keys: Vec::new(), accumulators, lane_of: [0; TABLE], stack, most_rows }
    }

    /// Marks each row in its lane, and stacks the new ones.
    fn mark(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        let keys = &columns[..columns.len() - 1];
        let values = &columns[columns.len() - 1][..rows];
        if let ([], [stacked]) = (keys, &mut self.stack.columns[..]) {
            // One slice with a narrow frontier: its few rows are mostly new, so the branch is foreseen.
            for &value in values {
                if self.accumulators[0].insert(value)? {
                    stacked.push(value)?;
                }
            }
            return Ok(());
        }
        let start = self.stack.len();
        self.stack.resize(start + rows)?;
        let mut kept = 0;
        if let ([keys], [stacked_keys, stacked_values]) = (keys, &mut self.stack.columns[..]) {
            let stacked_keys = &mut stacked_keys[start..];
            let stacked_values = &mut stacked_values[start..];
            for (&key, &value) in keys.iter().zip(values) {
                stacked_keys[kept] = key;
                stacked_values[kept] = value;
                let lane = self.lane_of[entry_of([key].into_iter())];
                kept += usize::from(self.accumulators[usize::from(lane)].insert(value)?);
            }
        } else {
            for (row, &value) in values.iter().enumerate() {
                self.stack.columns.iter_mut().zip(columns).for_each(|(ours, theirs)| ours[start + kept] = theirs[row]);
                let lane = self.lane_of[entry_of(keys.iter().map(|column| column[row]))];
                kept += usize::from(self.accumulators[usize::from(lane)].insert(value)?);
            }
        }
        self.stack.truncate(start + kept);
        Ok(())
    }
}

impl Lanes for OwnLanes {
    fn admit(&mut self, seeds: &[&[Word]]) -> Result<usize> {
        let keys = &seeds[..seeds.len() - 1];
        let mut admitted = 0;
        while admitted < seeds[0].len() {
            let key = keys.iter().map(|column| column[admitted]);
            let entry = entry_of(key.clone());
            match self.keys.get(usize::from(self.lane_of[entry])).filter(|held| entry_of(held.iter().copied()) == entry)
            {
                Some(held) if held.iter().copied().eq(key.clone()) => {}
                None if self.keys.len() < self.accumulators.len() => {
                    self.lane_of[entry] = self.keys.len() as u8;
                    self.keys.push(key.collect());
                }
                _ => break,
            }
            admitted += 1;
        }
        self.push(seeds, admitted)?;
        Ok(admitted)
    }

    fn pop(&mut self, batch: &mut Batch) -> Result<()> {
        batch.len = self.stack.len().min(BATCH);
        let start = self.stack.len() - batch.len;
        for (column, stacked) in batch.columns.iter_mut().zip(&mut self.stack.columns) {
            column[..batch.len].copy_from_slice(&stacked[start..]);
            stacked.truncate(start);
        }
        Ok(())
    }

    fn retire(&mut self, sink: &mut dyn Sink) -> Result<()> {
        for (key, accumulator) in self.keys.drain(..).zip(&mut self.accumulators) {
            accumulator.drain(|set| sink.push_set(&key, set))?;
        }
        self.stack.truncate(0);
        Ok(())
    }

    fn salvage(&mut self, sink: &mut dyn Sink) -> Result<()> {
        self.retire(sink)
    }

    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        self.mark(columns, rows)?;
        let is_full = self.stack.len() > self.most_rows || self.accumulators.iter().any(SparseAccumulator::is_full);
        if is_full { Err(Error::Stopped) } else { Ok(()) }
    }
}

/// Multiplying by the golden ratio gives consecutive keys different entries.
#[inline]
fn entry_of(key: impl Iterator<Item = Word>) -> usize {
    (key.fold(0u64, |hash, word| (hash.rotate_left(23) ^ word).wrapping_mul(GOLDEN_RATIO)) >> 56) as usize
}
