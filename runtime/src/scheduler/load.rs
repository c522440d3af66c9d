//! Loads every input before any rule runs, so that a bad file is found at once and symbols are settled together.

use draupnir_cursors::{Batch, Result, Sink, Word};
use draupnir_ir::report::Error;
use draupnir_ir::{Kind, RelationId};
use draupnir_planner::{FlowId, Load};

use super::note_transfer;
use super::renumber::{Translated, renumber};
use crate::describe::load_steps;
use crate::endpoints::{Intake, Source};
use crate::flows::{Flows, Patch};
use crate::profile::Phase;

/// Adds the rows that a source has for `relation` to a loaded flow. It gives the source's error for rows that merge.
pub(super) fn read(
    flows: &mut Flows,
    load: Load,
    source: &dyn Source,
    relation: RelationId,
) -> Result<Option<Error>, Error> {
    open(flows, load.flow);
    let steps = || load_steps(&flows.program.relations[load.relation]);
    note_transfer(flows, Phase::Loading, load.flow, |record| {
        record.add_operator(steps(), None, flows.noted(load.flow))
    });
    let backing = flows.receiver(load.flow);
    backing.set_next_use(u32::MAX);
    let columns = &flows.graph.flows[load.flow].order;
    let recorder = flows.recorder;
    let sink = || -> Result<Box<dyn Sink + '_>> {
        Ok(recorder.count_loaded(if columns.is_empty() {
            Box::new(NoColumns(backing.sink()?))
        } else {
            backing.sink()?
        }))
    };
    let refusal = source.read(relation, &Intake { columns, sink: &sink, environment: &flows.environment })?;
    flows.commit(load.flow)?;
    Ok(refusal)
}

fn open(flows: &mut Flows, flow: FlowId) {
    if flows.states[flow].operators.is_empty() {
        flows.open(flow);
    }
}

/// Completes the loaded flows, with their final ids, and with dense numbers if there is room for a `translated` graph.
pub(super) fn finish<'a>(flows: &mut Flows<'a>, translated: Option<&'a Translated>) -> Result<()> {
    let graph = flows.graph;
    graph.loads.iter().for_each(|load| open(flows, load.flow));
    flows.recorder.note(|record| record.begin_transfer(Phase::Loading, None, None));
    settle_symbols(flows)?;
    if let Some(translated) = translated {
        renumber(flows, translated)?;
    }
    for load in &graph.loads {
        flows.complete(load.flow, None)?;
        let first_reader = graph.readers[load.flow].first().map_or(0, |&reader| reader as u32);
        flows.receiver(load.flow).set_next_use(first_reader + 2);
    }
    Ok(())
}

/// Replaces the provisional ids that a dictionary on disk gave out.
fn settle_symbols(flows: &mut Flows) -> Result<()> {
    let symbols = flows.environment.symbols.clone();
    let Some(settled) = symbols.settle(flows.workspace.workers())? else { return Ok(()) };
    for &Load { flow, .. } in &flows.graph.loads {
        let declared = &flows.graph.flows[flow];
        let is_symbol = |&at: &usize| declared.columns[declared.order[at]].kind == Kind::Symbol;
        let symbol_columns: &[usize] = &(0..declared.order.len()).filter(is_symbol).collect::<Vec<_>>();
        if symbol_columns.is_empty() {
            continue;
        }
        let patch = || -> Option<Patch> {
            let mut patcher = settled.patcher();
            Some(Box::new(move |batch: &mut Batch| {
                symbol_columns.iter().try_for_each(|&at| patcher.patch(&mut batch.columns[at][..batch.len]))
            }))
        };
        flows.rewrite(flow, declared, &patch)?;
    }
    Ok(())
}

/// Stores rows of no columns as a zero.
struct NoColumns<'a>(Box<dyn Sink + 'a>);

impl Sink for NoColumns<'_> {
    fn push(&mut self, _: &[&[Word]], rows: usize) -> Result<()> {
        self.0.push(&[&[0]], rows.min(1))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.0.finish()
    }
}
