//! Which strings the steps of a stage read, and how they get those when the dictionary is on disk.
//!
//! A step that reads one variable gets its rows [by the shards](crate::flows::DataOperator::is_by_shard) of that
//! variable. If it reads more, the strings of the others are fetched ahead of the scan.

use draupnir_ir::{Argument, VariableId};
use draupnir_planner::Step;

use super::placement::Placed;
use crate::flows::Flows;

impl Placed<'_> {
    /// The variables whose strings a step reads.
    fn texts_of(&self, flows: &Flows, step: usize) -> Vec<VariableId> {
        let stage = &self.compiled.stage;
        let mut texts = stage.texts_read_by(step);
        if let Step::Pack(record) = &stage.steps[step]
            && flows.environment.symbols.has_digests()
        {
            let fields = record.fields.iter().filter_map(Argument::variable);
            texts.extend(fields.filter(|&field| stage.variables[field].kind.is_interned()));
        }
        texts.sort_unstable();
        texts.dedup();
        texts
    }

    /// The columns of the scan whose strings must be fetched for a step, if the rows suit it as they come.
    fn fetched_for(&self, flows: &Flows, step: usize) -> Option<Vec<usize>> {
        let stage = &self.compiled.stage;
        let mut others = self.texts_of(flows, step);
        let is_by_shard = self.scanned(flows).is_some_and(|operator| operator.is_by_shard);
        others.remove(others.iter().position(|&it| is_by_shard && stage.scanned_column(it) == Some(1))?);
        // The strings of rows that a join drops would be fetched in vain.
        let follows_join = stage.steps[..step].iter().any(|earlier| !earlier.reads().is_empty());
        others.into_iter().map(|variable| stage.scanned_column(variable).filter(|_| !follows_join)).collect()
    }

    /// The columns of the scan whose strings are to be fetched.
    pub(super) fn fetched_columns(&self, flows: &Flows) -> Vec<usize> {
        let steps = 0..if flows.symbols_on_disk().is_some() { self.compiled.stage.steps.len() } else { 0 };
        let mut columns: Vec<usize> = steps.filter_map(|step| self.fetched_for(flows, step)).flatten().collect();
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// The variable that the rows must be sorted by for the strings of a step, unless they suit it as they come.
    ///
    /// It is the one from the largest flow, whose strings are likely to be the most.
    pub(super) fn text_order_for(&self, flows: &Flows, step: usize) -> Option<VariableId> {
        let rows_of = |variable: &VariableId| {
            let binder = self.compiled.stage.reads().find(|read| read.names(*variable));
            binder.map_or(u64::MAX, |read| flows.rows(read.flow()))
        };
        let variable = self.texts_of(flows, step).into_iter().max_by_key(rows_of)?;
        self.fetched_for(flows, step).is_none().then_some(variable)
    }
}
