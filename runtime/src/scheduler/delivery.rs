//! Counts and writes a relation when its stratum ends, and hands a kept one over once no rule needs it.

use std::collections::BTreeMap;

use draupnir_cursors::{self as cursors, Batch, Version};
use draupnir_ir::report::Error;
use draupnir_ir::{Place, RelationId};
use draupnir_planner::{Read, Statistics};
use draupnir_storage::{Page, Pin};

use super::note_transfer;
use crate::describe::output_steps;
use crate::endpoints::{OutputRows, Outputs};
use crate::flows::{DataOperator, FlowStatistics, Flows, Patch, WholeRecords};
use crate::profile::Phase;
use crate::result::SortedRows;

pub(super) struct Delivery<'o> {
    outputs: &'o mut dyn Outputs,
    /// The relations that `.printsize` names, with their sizes.
    sizes: Vec<(String, u64)>,
    /// The kept relations that rules may still read, and how to find the data operator of each.
    waiting: BTreeMap<RelationId, Read>,
    has_kept: bool,
}

impl<'o> Delivery<'o> {
    pub fn new(outputs: &'o mut dyn Outputs) -> Self {
        Self { outputs, sizes: Vec::new(), waiting: BTreeMap::new(), has_kept: false }
    }

    pub fn deliver(&mut self, flows: &mut Flows, id: RelationId) -> Result<(), Error> {
        let relation = &flows.program.relations[id];
        let count = flows.graph.sizes.get(&id).copied();
        let from = flows.noted(count.unwrap_or(id));
        note_transfer(flows, Phase::Writing, id, |record| record.add_operator(output_steps(relation), from, None));
        if let Some(count) = count {
            self.sizes.push((relation.name.clone(), flows.take_count(count)?));
            return Ok(());
        }
        let columns = 0..relation.columns.len();
        let original = |column| flows.originals.get(&(id, column)).filter(|_| !relation.outputs.is_empty());
        let originals = columns.clone().map(|column| original(column).map(Page::pin).transpose());
        let originals: Vec<Option<Pin>> = originals.collect::<cursors::Result<_>>()?;
        let is_renumbered = originals.iter().any(Option::is_some);
        let is_sorted = !relation.outputs.is_empty() && self.outputs.wants_sorted(relation);
        let is_kept = relation.outputs.iter().any(|io| io.place == Place::Kept);
        let read = match is_sorted && !is_renumbered {
            true => Read::sorted(id, columns.clone().collect()),
            false if is_kept => Read::sorted(id, flows.graph.flows[id].order.clone()),
            false => Read::whole(id, flows.graph.flows[id].order.clone()),
        };
        let at = flows.ensure(&read)?;
        let stored = &flows.states[id].operators[at];
        let count = stored.backing.rows(Version::All);
        self.sizes.extend(relation.print_size.then(|| (relation.name.clone(), count)));

        let order = &read.index.order;
        let mut places: Vec<usize> = (0..order.len()).collect();
        places.sort_by_key(|&at| order[at]);
        let Flows { environment, recorder, .. } = &*flows;
        let rows = OutputRows {
            relation,
            environment,
            has_spilled_texts: false,
            fetched: Vec::new(),
            whole: None,
            recorder,
            backing: stored.backing.as_ref(),
            places,
            originals,
        };
        if !(is_sorted && is_renumbered) {
            self.write(flows, id, stored, rows)?;
            self.waiting.extend(is_kept.then_some((id, read)));
            return Ok(());
        }
        // The order of the numbers is not that of the words that they stand for.
        let restore = |batch: &mut Batch| {
            rows.restore(batch);
            Ok(())
        };
        let copy = flows.sorted_copy(stored, columns.clone().collect(), &|| Some(Box::new(restore) as Patch))?;
        self.outputs.write(
            id,
            &OutputRows { backing: copy.backing.as_ref(), places: columns.collect(), originals: Vec::new(), ..rows },
        )?;
        if is_kept { self.keep(flows, id, copy, false) } else { Ok(()) }
    }

    /// Writes some rows as they are stored, or in an order that suits their strings if those are on disk.
    fn write(&mut self, flows: &Flows, id: RelationId, stored: &DataOperator, rows: OutputRows) -> Result<(), Error> {
        let columns = &rows.relation.columns;
        let is_spilled = !rows.relation.outputs.is_empty() && flows.would_thrash(rows.count() as f64);
        let texts = (0..columns.len()).filter(|&column| is_spilled && columns[column].kind.is_interned());
        let statistics = FlowStatistics::new(flows);
        let distinct = |&column: &usize| statistics.spread(id, Version::All, &[column]).distinct as u64;
        let Some(lead) = texts.clone().max_by_key(distinct) else { return self.outputs.write(id, &rows) };
        statistics.failure.into_inner().map_or(Ok(()), Err)?;
        let restore = |batch: &mut Batch| {
            rows.restore(batch);
            Ok(())
        };
        let copy = flows.copy_by_shard(stored, lead, &|| Some(Box::new(restore) as Patch))?;
        let place = |column: usize| copy.index.order.iter().rposition(|&other| other == column);
        let shapes = &flows.program.shapes[..];
        let shape_of =
            |column: usize| rows.relation.shapes.get(column).copied().flatten().filter(|&it| shapes[it].holds_texts());
        let others = texts.filter(|&column| column != lead);
        let types: Vec<_> = others.clone().map(shape_of).collect();
        let rows = OutputRows {
            has_spilled_texts: true,
            whole: Some(WholeRecords { shapes, types: &types, lead: place(lead).zip(shape_of(lead)) }),
            fetched: others.filter_map(place).collect(),
            backing: copy.backing.as_ref(),
            places: (0..columns.len()).filter_map(place).collect(),
            originals: Vec::new(),
            ..rows
        };
        self.outputs.write(id, &rows)
    }

    /// Takes a relation out of its flow, if it is to be kept and no stratum from `next` on reads it.
    pub fn hand_over(&mut self, flows: &mut Flows, id: RelationId, next: usize) -> Result<(), Error> {
        if flows.graph.readers[id].last().is_none_or(|&reader| reader < next)
            && let Some(read) = self.waiting.remove(&id)
        {
            let at = flows.ensure(&read)?;
            let operator = std::mem::take(&mut flows.states[id]).operators.swap_remove(at);
            self.keep(flows, id, operator, true)?;
        }
        Ok(())
    }

    /// Hands over what is left, and gives the sizes. `owns_symbols` says that no later epoch uses the dictionary.
    pub fn finish(mut self, flows: &mut Flows, owns_symbols: bool) -> Result<Vec<(String, u64)>, Error> {
        let waiting: Vec<RelationId> = self.waiting.keys().copied().collect();
        waiting.into_iter().try_for_each(|id| self.hand_over(flows, id, usize::MAX))?;
        // A dictionary keeps part of itself from eviction, and later calls in a shared budget need that room.
        if self.has_kept && owns_symbols && flows.execution.resources.budget.is_some() {
            flows.environment.symbols.shrink()?;
        }
        Ok(self.sizes)
    }

    fn keep(
        &mut self,
        flows: &Flows,
        id: RelationId,
        operator: DataOperator,
        may_be_renumbered: bool,
    ) -> Result<(), Error> {
        let DataOperator { backing, index, .. } = operator;
        backing.set_next_use(u32::MAX);
        let originals = |&column: &usize| flows.originals.get(&(id, column)).filter(|_| may_be_renumbered).cloned();
        let rows = SortedRows { backing, originals: index.order.iter().map(originals).collect(), order: index.order };
        self.has_kept = true;
        self.outputs.keep(id, &flows.program.relations[id], rows, &flows.environment.symbols)
    }
}
