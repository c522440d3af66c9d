//! Which strings the steps of a stage read, and how they get those when the dictionary is on disk.
//!
//! A step that reads one variable gets its rows [by the shards](crate::flows::DataOperator::is_by_shard) of that
//! variable. If it reads more, the strings of the others are fetched ahead of the scan. So are the fields of the records
//! that it passes to a function, which takes them apart one by one.

use draupnir_ir::{Argument, Expr, ShapeId, Type, VariableId};
use draupnir_planner::Step;

use super::placement::Placed;
use crate::flows::{Flows, ScannedTexts, WholeRecords};

/// The strings that are fetched ahead of a scan.
pub(super) struct Fetched {
    columns: Vec<usize>,
    /// For each of those columns, the type of its records if their fields are fetched too.
    types: Vec<Option<ShapeId>>,
    /// The column that the rows are sorted by, with its type, if its fields are fetched.
    lead: Option<(usize, ShapeId)>,
}

impl Fetched {
    pub fn is_empty(&self) -> bool {
        self.columns.is_empty() && self.lead.is_none()
    }

    pub fn of_scan<'a>(&'a self, flows: &Flows<'a>, depth: usize) -> ScannedTexts<'a> {
        let whole = WholeRecords { shapes: &flows.program.shapes, types: &self.types, lead: self.lead };
        ScannedTexts { depth, columns: &self.columns, whole: Some(whole) }
    }
}

/// The column of a scan by shard that has the ids.
const LEAD: usize = 1;

impl Placed<'_> {
    /// The variables that a step passes to a function as records that hold strings, with their types.
    fn records_of(&self, flows: &Flows, step: usize) -> Vec<(VariableId, ShapeId)> {
        let mut records = Vec::new();
        for term in self.compiled.stage.steps[step].terms() {
            term.for_each_call(&mut |call| {
                let function = call.functor.callee().and_then(|id| flows.program.functors[id].function.as_ref());
                let types = function.iter().flat_map(|it| it.parameters.iter().map(|&local| &it.locals[local]));
                records.extend(call.arguments.iter().zip(types).filter_map(|pair| match pair {
                    (&Expr::Variable(variable), &Type::Record(shape)) => Some((variable, shape)),
                    _ => None,
                }));
            });
        }
        records.retain(|&(_, shape)| flows.program.shapes[shape].holds_texts());
        records
    }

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
        others.remove(others.iter().position(|&it| is_by_shard && stage.scanned_column(it) == Some(LEAD))?);
        // The strings of rows that a join drops would be fetched in vain.
        let follows_join = stage.steps[..step].iter().any(|earlier| !earlier.reads().is_empty());
        if follows_join && !self.records_of(flows, step).is_empty() {
            return None;
        }
        others.into_iter().map(|variable| stage.scanned_column(variable).filter(|_| !follows_join)).collect()
    }

    /// What is to be fetched for all steps.
    pub(super) fn fetched(&self, flows: &Flows) -> Fetched {
        let stage = &self.compiled.stage;
        let (mut columns, mut records) = (Vec::new(), Vec::new());
        for step in 0..if flows.symbols_on_disk().is_some() { stage.steps.len() } else { 0 } {
            if let Some(own) = self.fetched_for(flows, step) {
                columns.extend(own);
                records.extend(self.records_of(flows, step));
            }
        }
        columns.sort_unstable();
        columns.dedup();
        let shape_at = |at: usize| records.iter().find(|it| stage.scanned_column(it.0) == Some(at)).map(|it| it.1);
        let types = columns.iter().map(|&at| shape_at(at)).collect();
        Fetched { columns, types, lead: shape_at(LEAD).map(|shape| (LEAD, shape)) }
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
