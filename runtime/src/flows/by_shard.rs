//! Data operators whose rows are in the order in which the strings of one column lie on disk.
//!
//! That is the order of the shards of the dictionary, and in each that of the ids. So the column is stored second, behind
//! one that has its shards. A reader then holds one page of the dictionary, where ascending ids need one of each shard.

use draupnir_cursors::{Columns, Merge, Property, Result, Sink, Version, Word};
use draupnir_planner::Index;
use draupnir_storage::Symbols;

use super::{DataOperator, Flows, Patch};
use crate::choice::Demand;

/// Replaces the ids in the first column with their shards.
struct ShardFirst<'a> {
    sink: Box<dyn Sink + 'a>,
    shards: Vec<Word>,
}

impl Sink for ShardFirst<'_> {
    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        self.shards.clear();
        self.shards.extend(columns[0][..rows].iter().map(|&id| Symbols::shard_number(id)));
        let columns: Columns = [&self.shards[..]].into_iter().chain(columns[1..].iter().copied()).collect();
        self.sink.push(&columns, rows)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.sink.finish()
    }
}

impl DataOperator {
    /// Opens a sink. `all_new` says that it has none of the rows yet.
    pub(super) fn sink(&self, all_new: bool) -> Result<Box<dyn Sink + '_>> {
        let sink = if all_new { self.backing.sink_of_new_rows() } else { self.backing.sink() }?;
        Ok(if self.is_by_shard { Box::new(ShardFirst { sink, shards: Vec::new() }) } else { sink })
    }
}

impl Flows<'_> {
    /// The patched rows of a data operator by the shards of the column `lead`, which its order has twice.
    pub fn copy_by_shard<'p>(
        &self,
        from: &DataOperator,
        lead: usize,
        patch: &(dyn Fn() -> Option<Patch<'p>> + Sync),
    ) -> Result<DataOperator> {
        let others = from.index.order.iter().copied().filter(|&column| column != lead);
        let order: Vec<usize> = [lead, lead].into_iter().chain(others).collect();
        let arity = order.len();
        let demand = Demand { arity, merge: Some(Merge::Distinct), properties: &[Property::Sorted(2)], fits: false };
        let mut copy = self.operator(Index { order, delta_only: false }, &demand, None);
        copy.is_by_shard = true;
        self.copy(from, Version::All, &mut copy, patch).map(|()| copy)
    }
}
