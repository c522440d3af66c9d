//! Takes the outputs that the host will read out of the run, once no rule needs them.

use std::collections::BTreeMap;
use std::sync::Arc;

use draupnir_cursors::Result;
use draupnir_ir::{Place, RelationId};
use draupnir_planner::Read;
use draupnir_storage::Spool;

use super::Scheduler;
use super::flows::DataOperator;
use crate::kept::{Kept, Table};

/// The outputs that are kept.
#[derive(Default)]
pub(super) struct Keeping {
    /// The outputs that rules may still read: how to find the data operator of each, and its rows if they were written
    /// out.
    waiting: BTreeMap<RelationId, (Read, Option<Spool>)>,
    kept: BTreeMap<RelationId, Kept>,
}

impl Scheduler<'_> {
    /// Keeps a relation as `read` finds it, or as a copy that has its original words.
    pub(super) fn keep(&mut self, id: RelationId, read: Read, copy: Option<DataOperator>, written: Option<Spool>) {
        match copy {
            Some(copy) => self.add_kept(id, copy, false, written),
            None => _ = self.keeping.waiting.insert(id, (read, written)),
        }
    }

    /// Takes a relation out of its flow, if it is to be kept and no stratum from `next` on reads it.
    pub(super) fn take_kept(&mut self, id: RelationId, next: usize) -> Result<()> {
        if self.graph.readers[id].last().is_none_or(|&reader| reader < next)
            && let Some((read, written)) = self.keeping.waiting.remove(&id)
        {
            let at = self.flows.ensure(&read)?;
            let operator = std::mem::take(&mut self.flows.states[id]).operators.swap_remove(at);
            self.add_kept(id, operator, true, written);
        }
        Ok(())
    }

    /// All of them, in the order of their declarations.
    pub(super) fn finish_keeping(&mut self) -> Result<Vec<Kept>> {
        let waiting: Vec<RelationId> = self.keeping.waiting.keys().copied().collect();
        waiting.into_iter().try_for_each(|id| self.take_kept(id, usize::MAX))?;
        // A dictionary keeps part of itself from eviction, and later runs need that room.
        if self.options.budget.is_some() && self.mounting.is_none() && !self.keeping.kept.is_empty() {
            self.environment.symbols.shrink()?;
        }
        Ok(std::mem::take(&mut self.keeping.kept).into_values().collect())
    }

    fn add_kept(&mut self, id: RelationId, operator: DataOperator, may_be_renumbered: bool, written: Option<Spool>) {
        let (relation, DataOperator { backing, index, .. }) = (&self.program.relations[id], operator);
        let Some(io) = relation.outputs.iter().find(|io| io.place == Place::Kept) else { return };
        backing.set_next_use(u32::MAX);
        let originals = |&column: &usize| self.originals.get(&(id, column)).filter(|_| may_be_renumbered).cloned();
        let table = Table { backing, originals: index.order.iter().map(originals).collect(), order: index.order };
        let kept = Kept {
            name: relation.name.clone(),
            layout: self.layouts.of_host(io, relation),
            symbols: self.environment.symbols.clone(),
            workspace: self.workspace.clone(),
            table: Arc::new(table),
            written,
            indexes: Default::default(),
        };
        self.keeping.kept.insert(id, kept);
    }
}
