//! Breaks a stage in two where it would read the disk for each row, so that the disk is read in sequence instead.

use draupnir_cursors::{Access, Batch, Result, Version};
use draupnir_ir::{Expr, VariableId};
use draupnir_planner::{Flow, FlowId, Promise, Stage};

use super::Scheduler;
use super::flows::{DataOperator, Patch};
use super::stages::{BLOCK_BYTES, Compiled, Diversion, Half, Placement, morsels};

/// What a new symbol or record takes in the dictionary, roughly.
const ENTRY_BYTES: f64 = 48.0;

pub(super) enum Break {
    /// The rows are sorted by what a step looks up.
    Before(usize, Vec<VariableId>),
    /// The symbols or records that a step makes get their ids together, shard by shard.
    After(usize, VariableId),
}

impl Scheduler<'_> {
    /// The first step that would read blocks again and again. Those before `ordered` have their rows in order.
    pub(super) fn first_break(
        &self,
        stage: &Stage,
        placement: &Placement,
        probes: f64,
        ordered: usize,
    ) -> Option<Break> {
        let scanned = stage.scan.as_ref().map(|scan| &self.flows.states[scan.flow()].operators[placement[0].0]);
        let sorted_scan = scanned.is_some_and(|operator| operator.promise == Promise::Sorted);
        let blocks_of = |bytes: usize| bytes as f64 / BLOCK_BYTES;
        let mut placement = placement.iter().skip(stage.scan.iter().len());
        stage.steps.iter().enumerate().find_map(|(index, step)| {
            let paged = step.reads().iter().zip(&mut placement).filter(|(_, (_, access))| *access == Access::Paged);
            let sized = paged.map(|(read, &(at, _))| {
                let DataOperator { backing, block_bytes, .. } = &self.flows.states[read.flow()].operators[at];
                (backing.footprint(read.version()).bytes as f64 / block_bytes.max(1.0), read)
            });
            let sought =
                sized.max_by_key(|&(blocks, _)| blocks.to_bits()).map(|(blocks, read)| (blocks, read.key_variables()));
            if let Some((blocks, key)) =
                sought.or_else(|| Some((blocks_of(self.symbols_on_disk()?), vec![stage.text_read_by(index)?])))
                && index >= ordered
                && !(sorted_scan && stage.is_ordered_by(&key))
                && probes >= blocks
            {
                return Some(Break::Before(index, key));
            }
            let made = stage.interned_by(index)?;
            // A join may derive the same few values again and again, so its guessed size is not trusted.
            let rows = if stage.scan.is_some() { self.scanned_rows(stage) as f64 } else { probes };
            (self.will_spill(rows) || self.symbols_on_disk().is_some_and(|bytes| probes >= blocks_of(bytes)))
                .then_some(Break::After(index, made))
        })
    }

    /// Whether so many new symbols or records will send the dictionary to disk.
    pub(super) fn will_spill(&self, values: f64) -> bool {
        values * ENTRY_BYTES > self.flows.room() as f64
    }

    /// The size of the dictionary, if it is too large to be read in any order.
    pub(super) fn symbols_on_disk(&self) -> Option<usize> {
        let symbols = &self.environment.symbols;
        let bytes = self.workspace.scaled(symbols.text_bytes(), BLOCK_BYTES as usize);
        (symbols.spilled() && bytes > self.flows.room()).then_some(bytes)
    }

    pub(super) fn run_with_sorted_probes(
        &mut self,
        whole: &Compiled,
        step: usize,
        key: &[VariableId],
        diversion: Option<Diversion>,
    ) -> Result<bool> {
        let (before, between, after) = whole.stage.order_probes(step, key, self.flows.states.len());
        let flow = before.target;
        self.flows.states.push(self.flows.empty(&between));
        let suspect = self.run_stage(&mut self.compile_half(before, whole, Half::First)?, None, 0)?;
        self.flows.commit(flow)?;
        Ok(suspect | self.run_rest(after, whole, &between, diversion, 1)?)
    }

    /// No step before `step` makes symbols or records, and none reads the disk out of order.
    pub(super) fn run_with_deferred_ids(
        &mut self,
        whole: &Compiled,
        step: usize,
        made: VariableId,
        diversion: Option<Diversion>,
    ) -> Result<bool> {
        let stage = &whole.stage;
        let (before, between, after) = stage.order_probes(step + 1, &[], self.flows.states.len());
        let (flow, column) = (before.target, before.output.iter().position(|term| *term == Expr::Variable(made)));
        // Provisional ids are cheap to replace in the order in which they were given out.
        self.flows.states.push(self.flows.empty(&Flow { merge: None, ..between.clone() }));
        let (before, symbols) = (self.compile_half(before, whole, Half::First)?, &self.environment.symbols);
        let shares = morsels(self.workspace, self.scanned_rows(stage), whole.row_cost());
        let placement = self.place(&before.stage, f64::MAX)?;
        let suspect = symbols.deferring(|| self.run_morsels(&before, &placement, shares, None))?;
        self.settle_ids(flow, &between, column)?;
        Ok(suspect | self.run_rest(after, whole, &between, diversion, 0)?)
    }

    /// Commits a flow that keeps its rows as they come, and makes it one like `wanted` with the final ids in a column.
    pub(super) fn settle_ids(&mut self, flow: FlowId, wanted: &Flow, column: Option<usize>) -> Result<()> {
        self.flows.commit(flow)?;
        let (settled, mut patched) =
            (self.environment.symbols.settle(self.workspace.workers())?, self.flows.empty(wanted));
        let patch = || {
            let (mut patcher, column) = (settled.as_ref()?.patcher(), column?);
            Some(Box::new(move |batch: &mut Batch| patcher.patch(&mut batch.columns[column][..batch.len])) as Patch)
        };
        self.flows.copy(self.flows.states[flow].receiver(), Version::All, &mut patched.operators[0], &patch)?;
        drop(settled);
        patched.new_rows = patched.receiver().backing.rows(Version::All);
        self.flows.states[flow] = patched;
        Ok(())
    }

    fn compile_half(&self, stage: Stage, whole: &Compiled, half: Half) -> Result<Compiled> {
        // Both halves of a first half end between two halves.
        let half = whole.half.filter(|&outer| outer == Half::First).or(Some(half));
        Ok(Compiled { tag: whole.tag, half, ..self.compile(stage)? })
    }

    /// Runs the stage that scans the last flow, and frees that.
    fn run_rest(
        &mut self,
        stage: Stage,
        whole: &Compiled,
        between: &Flow,
        diversion: Option<Diversion>,
        ordered: usize,
    ) -> Result<bool> {
        let flow = self.flows.states.len() - 1;
        self.flows.complete(flow, between.merge)?;
        let suspect = self.run_stage(&mut self.compile_half(stage, whole, Half::Second)?, diversion, ordered)?;
        self.flows.states.truncate(flow);
        Ok(suspect)
    }
}
