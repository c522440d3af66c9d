//! Tells the run's [`Recorder`] of plans, stages, loads and outputs, in the words of `explain`.

use draupnir_ir::RelationId;
use draupnir_planner::{Action, FlowId, Load, OrderedGroups};

use super::Scheduler;
use super::queries::Prepared;
use super::stages::{Compiled, Placed, Placement};
use crate::Phase;
use crate::describe::{Edge, load_steps, output_steps};
use crate::profile::{Described, Record, Recorder, Tag};

/// The expected nanoseconds, and the rows of each joined flow, below which a plan can hardly turn out slow.
const TINY_PLAN: (f64, u64) = (1e6, 1000);

impl<'a> Scheduler<'a> {
    pub(super) fn recorder(&self) -> &'a Recorder {
        &self.environment.recorder
    }

    /// Tags the stages of a new plan.
    pub(super) fn note_plan(&self, prepared: &mut Prepared, rule: usize) {
        let (declared, Prepared { outer, temporaries, .. }) = (&self.graph.flows, &*prepared);
        let temporary = |at: usize| outer.get(at).unwrap_or_else(|| &temporaries[at - outer.len()]);
        let flow = |id: FlowId| declared.get(id).unwrap_or_else(|| temporary(id - declared.len()));
        let describe = |Compiled { stage, .. }: &Compiled| Described {
            steps: stage.describe(&flow),
            reads: stage.reads().map(|read| Edge::new(0, read)).collect(),
        };
        let is_tiny = || prepared.cost < TINY_PLAN.0 && self.sizes(&prepared.query).all(|rows| rows < TINY_PLAN.1);
        let is_wanted =
            self.recorder().is_profiling && (!is_tiny() || self.recorder().note(|record| record.wants_tiny_plan(rule)));
        let stages = is_wanted.then(|| prepared.stages.iter().map(describe).collect());
        let first = self.recorder().note(|record| record.planned(rule, stages, prepared.cost / 1e9));
        for (at, compiled) in prepared.stages.iter_mut().enumerate() {
            let is_last = compiled.stage.target == prepared.rule.1;
            compiled.tag = Tag { rule, operator: first.map(|first| first + at), is_last };
        }
    }

    /// Notes that a stage runs, and on which data operators.
    pub(super) fn note_stage(&self, compiled: &Compiled, placement: &Placement, in_slices: bool) {
        let (Compiled { stage, tag, .. }, states) = (compiled, &self.flows.states);
        if tag.operator.is_some() {
            let reads = stage.reads().zip(placement).map(|(read, &(at, _))| states[read.flow()].operators[at].noted);
            let target = states[stage.target].operators.first().and_then(|receiver| receiver.noted);
            self.recorder().note(|record| record.ran(*tag, reads, target, in_slices));
        }
    }

    /// Notes that some stages take turns from now on.
    pub(super) fn note_turns(&self, stages: &[Placed], in_slices: bool) {
        stages.iter().for_each(|(compiled, placement)| self.note_stage(compiled, placement, in_slices));
        self.recorder().note(|record| record.begin_turns(stages.iter().map(|(compiled, _)| compiled.tag)));
    }

    /// Has the time from now on go to the pass over a flow.
    pub(super) fn note_pass(&self, flow: FlowId, pass: &OrderedGroups) {
        if self.recorder().is_profiling {
            let items = if let Action::Apply(call) = &pass.action { call.items.as_ref() } else { None };
            let noted = |flow: FlowId| self.flows.states[flow].operators.first().and_then(|receiver| receiver.noted);
            let (from, to) = (noted(items.map_or(flow, |items| items.flow)), noted(pass.target));
            self.recorder().note(|record| record.begin_pass(pass.action.describe(), from, to));
        }
    }

    pub(super) fn note_load(&self, Load { relation, flow }: Load) {
        let (relation, to) = (&self.program.relations[relation], self.flows.states[flow].receiver().noted);
        self.note_transfer(Phase::Loading, flow, |record| record.add_operator(load_steps(relation), None, to));
    }

    pub(super) fn note_output(&self, id: RelationId) {
        let flow = self.graph.sizes.get(&id).copied().unwrap_or(id);
        let from = self.flows.states[flow].operators.first().and_then(|receiver| receiver.noted);
        let relation = &self.program.relations[id];
        self.note_transfer(Phase::Writing, id, |record| record.add_operator(output_steps(relation), from, None));
    }

    fn note_transfer(&self, phase: Phase, flow: FlowId, operator: impl FnOnce(&mut Record) -> Option<usize>) {
        self.recorder().note(|record| {
            let operator = self.recorder().is_profiling.then(|| operator(record)).flatten();
            record.begin_transfer(phase, Some(flow), operator);
        });
    }
}
