//! What the data operators do about rows and a dictionary that do not fit in memory.

use std::sync::atomic::Ordering::Relaxed;

use draupnir_cursors::{Batch, Result, Version};
use draupnir_planner::{Flow, FlowId, Query};

use super::{BLOCK_BYTES, Flows, Patch};
use crate::choice;

/// What a new symbol or record takes in the dictionary: a short text, and its slots in the table and the index.
const ENTRY_BYTES: f64 = 48.0;

/// The growth of a smaller delta is mostly chance.
const LEAST_TELLING_DELTA: u64 = 32;

/// No more rounds are foreseen than so many for each that has run, which bounds what an index that was not needed can waste.
const ROUNDS_FORESEEN: u64 = 4;

impl Flows<'_> {
    /// Whether a data operator with the rows of a flow can stay in memory while it is probed.
    pub fn fits(&self, flow: FlowId, version: Version) -> bool {
        let (state, room) = (&self.states[flow], self.room());
        let receiver = state.receiver();
        receiver.backing.footprint(version).bytes <= room
            || choice::likely_fits(state.rows(version) as f64, receiver.index.order.len(), room)
    }

    /// For a query that joins a growing delta with a relation on disk, the rounds until the delta would be as large as that
    /// relation. Each would read all of it if it had no index. For any other query it is zero.
    pub fn rounds_over_disk(&self, query: &Query) -> u64 {
        let has_spilled = self.workspace.budget().bytes_written() > 0;
        let Some((flow, _)) = query.joined().find(|&(_, version)| has_spilled && version == Version::New) else {
            return 0;
        };
        let delta = &self.states[flow];
        if delta.last_delta < LEAST_TELLING_DELTA || delta.new_rows <= delta.last_delta {
            return 0;
        }
        let on_disk = query.joined().filter(|&(flow, version)| self.states[flow].complete && !self.fits(flow, version));
        let rows = on_disk.map(|(flow, _)| self.rows(flow)).max().unwrap_or(0);
        let growth = delta.new_rows as f64 / delta.last_delta as f64;
        ((rows as f64 / delta.new_rows as f64).log(growth) as u64).min(ROUNDS_FORESEEN * delta.commits)
    }

    /// Whether so many new symbols or records will send the dictionary to disk.
    pub fn will_spill(&self, values: f64) -> bool {
        values * ENTRY_BYTES > self.room() as f64
    }

    /// The size of the dictionary, if it is too large to be read in any order.
    pub fn symbols_on_disk(&self) -> Option<usize> {
        let symbols = &self.environment.symbols;
        let bytes = self.workspace.scaled(symbols.text_bytes(), BLOCK_BYTES as usize);
        (symbols.spilled() && (bytes > self.room() || self.has_thrashed.load(Relaxed))).then_some(bytes)
    }

    /// Whether reading strings for so many rows, in no order, would read the blocks of the dictionary again and again.
    pub fn would_thrash(&self, rows: f64) -> bool {
        self.symbols_on_disk().is_some_and(|bytes| rows * BLOCK_BYTES >= bytes as f64)
    }

    /// For work that starts now and counts on the dictionary being in memory, tells whether that has since moved to disk, and the
    /// run has read back more than its size. From then on the dictionary counts as on disk, so no work is stopped twice.
    pub fn watch_dictionary(&self) -> impl Fn() -> bool + Sync {
        let budget = self.workspace.budget();
        let read_before = self.symbols_on_disk().is_none().then(|| budget.bytes_read());
        move || {
            let has_read = |bytes: usize| read_before.is_some_and(|before| budget.bytes_read() - before > bytes as u64);
            let is_thrashing = self.environment.symbols.spilled() && self.symbols_on_disk().is_some_and(has_read);
            if is_thrashing {
                self.has_thrashed.store(true, Relaxed);
            }
            is_thrashing
        }
    }

    /// Commits a flow that keeps its rows as they come, and makes it one like `wanted` with the final ids in a column.
    pub fn settle_ids(&mut self, flow: FlowId, wanted: &Flow, column: Option<usize>) -> Result<()> {
        self.commit(flow)?;
        let symbols = self.environment.symbols.clone();
        let settled = symbols.settle(self.workspace.workers())?;
        self.rewrite(flow, wanted, &|| {
            let mut patcher = settled.as_ref()?.patcher();
            let column = column?;
            Some(Box::new(move |batch: &mut Batch| patcher.patch(&mut batch.columns[column][..batch.len])) as Patch)
        })
    }
}
