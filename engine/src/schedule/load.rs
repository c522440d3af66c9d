//! Loads every input before any rule runs, so that a bad file is found at once and symbols are settled together.

use draupnir_cursors::{Batch, Columns, Merge, Result, Sink, Version, Word};
use draupnir_ir::Kind;
use draupnir_planner::{FlowId, Load};

use super::Scheduler;
use super::flows::Patch;
use crate::choice::Demand;
use crate::{Error, Phase, io};

impl Scheduler<'_> {
    pub(super) fn load(&mut self) -> std::result::Result<(), Error> {
        for &load in &self.graph.loads {
            self.flows.open(load.flow);
            self.note_load(load);
            self.flows.states[load.flow].receiver().backing.set_next_use(u32::MAX);
            let refusal =
                self.read_inputs(load).map_err(|error| self.blame_transfer("loading", load.relation, error))?;
            self.note_refusal(load.flow, refusal);
            self.flows.commit(load.flow)?;
        }
        self.recorder().note(|record| record.begin_transfer(Phase::Loading, None, None));
        self.settle_symbols()?;
        // What a database stores has the words themselves.
        if self.mounting.is_none() {
            self.renumber()?;
        }
        for load in &self.graph.loads {
            self.flows.complete(load.flow, None)?;
            let first_reader = self.graph.readers[load.flow].first().map_or(0, |&reader| reader as u32);
            self.flows.states[load.flow].receiver().backing.set_next_use(first_reader + 2);
        }
        Ok(())
    }

    /// Gives the error to raise if these rows merge with those of a database, unless they may.
    fn read_inputs(&self, Load { relation, flow }: Load) -> std::result::Result<Option<Error>, Error> {
        let (relation, wanted) = (&self.program.relations[relation], &self.graph.flows[flow].order);
        let (symbols, backing) = (&self.environment.symbols, &self.flows.states[flow].receiver().backing);
        let sink = || -> Result<Box<dyn Sink + '_>> {
            let sink = if wanted.is_empty() { Box::new(NoColumns(backing.sink()?)) } else { backing.sink()? };
            Ok(self.recorder().count_loaded(sink))
        };
        if !relation.facts.is_empty() {
            let (columns, mut sink) = (io::encode_facts(relation, wanted, symbols)?, sink()?);
            sink.push(&columns.iter().map(Vec::as_slice).collect::<Columns>(), relation.facts.len())?;
            sink.finish()?;
        }
        let counted = relation.inputs.iter().find(|input| input.is_counted && !self.options.exact_files);
        let set = Demand { arity: io::Merges::ARITY, merge: Some(Merge::Distinct), properties: &[], fits: false };
        let merges = counted.map(|_| io::Merges::new(set.build(self.workspace, None)));
        for input in &relation.inputs {
            let loading = io::Loading {
                relation,
                wanted,
                sink: &sink,
                workers: self.workspace.workers(),
                layouts: &self.layouts,
                options: self.options,
                dictionary: symbols,
                budget: self.workspace.budget(),
                sources: self.sources,
                warnings: &self.environment.warnings,
                doubts: io::Doubts::default(),
                merges: merges.as_ref().filter(|_| input.is_counted),
                caller: self.caller,
            };
            loading.load(input)?;
        }
        match counted.zip(merges.map(io::Merges::finish).transpose()?.flatten()) {
            Some((input, (ignored, rows @ 1..))) => {
                let rows = if rows == 1 { "1 row".to_owned() } else { format!("{rows} rows") };
                Err(io::merged_rows(relation, input, &ignored, &rows, self.sources))
            }
            Some((input, (ignored, _))) => {
                Ok(Some(io::merged_rows(relation, input, &ignored, "some rows", self.sources)))
            }
            None => Ok(None),
        }
    }

    /// Replaces the provisional ids that a dictionary on disk gave out.
    fn settle_symbols(&mut self) -> Result<()> {
        let Some(settled) = self.environment.symbols.settle(self.workspace.workers())? else { return Ok(()) };
        for &Load { flow, .. } in &self.graph.loads {
            let declared = &self.graph.flows[flow];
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
            self.rewrite(flow, &patch)?;
        }
        Ok(())
    }

    /// Replaces the rows of a loaded flow with patched ones.
    pub(super) fn rewrite<'p>(&mut self, flow: FlowId, patch: &(dyn Fn() -> Option<Patch<'p>> + Sync)) -> Result<()> {
        let mut patched = self.flows.empty(&self.graph.flows[flow]);
        self.flows.copy(self.flows.states[flow].receiver(), Version::All, &mut patched.operators[0], patch)?;
        patched.new_rows = patched.receiver().backing.rows(Version::All);
        self.flows.states[flow] = patched;
        Ok(())
    }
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
