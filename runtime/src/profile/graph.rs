//! The operators that really ran, described as `explain` describes those that it foresees.
//!
//! A plan that is chosen again, and a data operator that is opened again, keep their entry. Descriptions have a fixed
//! room. Its last quarter is kept for costly rules, and what does not fit is counted for its rule alone.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Weak};

use draupnir_cursors::{Gauge, Usage, Version};
use draupnir_planner::{Flow, FlowId, Index};
use xxhash_rust::xxh3::Xxh3Default;

use super::record::{Record, RuleId, Tag};
use super::time::Activity;
use crate::choice::Choice;
use crate::describe::{DataNode, Edge, When, copy_step};

/// What an entry takes beside its strings, with its key and its copy, and what each string takes beside its bytes.
const NODE_BYTES: usize = 640;
const STRING_BYTES: usize = 96;

/// A rule that has taken this many seconds, or whose plan is expected to, is costly.
const COSTLY: f64 = 0.005;

/// Describing a plan takes as long as running a tiny one, so those are left out once there are this many operators.
const MOST_WITH_TINY_PLANS: usize = 1000;

/// Indexes into [`Operators`].
pub(crate) type OperatorId = usize;
pub(crate) type DataId = usize;

#[derive(Clone, Default)]
pub(super) struct Operators {
    pub compute: Vec<Compute>,
    pub data: Vec<Data>,
    /// Whether some had no room.
    pub is_partial: bool,
}

/// What a compute operator does. Its cursors get their data operators when it runs.
pub(crate) struct Described {
    pub steps: Vec<String>,
    pub reads: Vec<Edge>,
}

#[derive(Clone)]
pub(super) struct Compute {
    pub described: Arc<Described>,
    /// The data operator of each of its cursors, and of its sink.
    pub reads: Vec<Option<DataId>>,
    pub writes: Option<DataId>,
    /// The operator's rule, and which of the rule's plans it is part of, from 1.
    pub plan: Option<(RuleId, u32)>,
    pub stratum: usize,
    pub when: When,
    /// The first and the last in which it ran. None if its plan was weighed and not used.
    pub rounds: Option<(u64, u64)>,
    pub runs: u64,
    /// The runs in which it was broken in two, to read the disk in order.
    pub breaks: u64,
    pub seconds: f64,
    pub rows: u64,
}

#[derive(Clone)]
pub(super) struct Data {
    pub node: Arc<DataNode>,
    /// The copy that fills an index.
    pub copy: Option<OperatorId>,
    /// The time of the operator's commits, with the maintenance of its flow's indexes.
    pub seconds: f64,
    /// The most that it has had.
    pub rows: u64,
    pub peak: Usage,
    /// The gauge of the operator's latest backing, until the backing is found to be freed.
    pub gauge: Option<Weak<dyn Gauge>>,
}

impl Data {
    /// What it takes now, unless it has been freed.
    pub fn measure(&mut self) -> Option<Usage> {
        let usage = self.gauge.as_ref()?.upgrade()?.usage();
        self.peak = Usage { memory: self.peak.memory.max(usage.memory), disk: self.peak.disk.max(usage.disk) };
        Some(usage)
    }
}

/// Finds the entry of an operator by a hash of what tells it apart.
#[derive(Default)]
pub(super) struct Keys {
    entries: HashMap<u64, usize>,
    room: usize,
    kept_room: usize,
    /// The data operators that have a gauge.
    pub gauged: Vec<DataId>,
}

impl Keys {
    pub fn with_room(room: usize) -> Self {
        Self { room, kept_room: room / 4, ..Self::default() }
    }
}

fn key(parts: impl Hash) -> u64 {
    let mut hasher = Xxh3Default::new();
    parts.hash(&mut hasher);
    hasher.finish()
}

fn bytes_of<'a>(strings: impl Iterator<Item = &'a String>) -> usize {
    NODE_BYTES + strings.map(|string| STRING_BYTES + string.len()).sum::<usize>()
}

impl Record {
    fn take_room(&mut self, bytes: usize, is_costly: bool) -> Option<()> {
        let fits = self.keys.room >= bytes + if is_costly { 0 } else { self.keys.kept_room };
        self.profile.operators.is_partial |= !fits;
        fits.then(|| self.keys.room -= bytes)
    }

    fn add_compute(&mut self, described: Described, plan: Option<(RuleId, u32)>) -> OperatorId {
        let reads = vec![None; described.reads.len()];
        let described = Arc::new(described);
        let (writes, rounds, runs, breaks, seconds, rows) = Default::default();
        let stratum = self.profile.strata.len();
        let when = When::Once;
        let compute = &mut self.profile.operators.compute;
        compute.push(Compute { described, reads, writes, plan, stratum, when, rounds, runs, breaks, seconds, rows });
        compute.len() - 1
    }

    /// Whether a plan that has next to nothing to do is worth describing.
    pub fn wants_tiny_plan(&mut self, rule: RuleId) -> bool {
        let is_wanted = self.profile.operators.compute.len() < MOST_WITH_TINY_PLANS
            || self.profile.rules[rule].parts.total() >= COSTLY;
        self.profile.operators.is_partial |= !is_wanted;
        is_wanted
    }

    /// Notes a plan that is expected to take `seconds`, and gives the first of its operators. The others follow it.
    pub fn planned(&mut self, rule: RuleId, stages: Option<Vec<Described>>, seconds: f64) -> Option<OperatorId> {
        self.profile.rules[rule].times_planned += 1;
        let stages = stages?;
        let versions = stages.iter().flat_map(|stage| &stage.reads).map(|edge| edge.version);
        let key =
            key((rule, stages.iter().map(|stage| &stage.steps).collect::<Vec<_>>(), versions.collect::<Vec<_>>()));
        if let Some(&first) = self.keys.entries.get(&key) {
            return Some(first);
        }
        let is_costly = seconds + self.profile.rules[rule].parts.total() >= COSTLY;
        self.take_room(stages.iter().map(|stage| bytes_of(stage.steps.iter())).sum(), is_costly)?;
        self.profile.rules[rule].plans += 1;
        let first = self.profile.operators.compute.len();
        let plan = Some((rule, self.profile.rules[rule].plans));
        stages.into_iter().for_each(|stage| _ = self.add_compute(stage, plan));
        self.keys.entries.insert(key, first);
        Some(first)
    }

    /// Notes an operator that belongs to no rule, and that runs now.
    pub fn add_operator(&mut self, steps: Vec<String>, from: Option<DataId>, to: Option<DataId>) -> Option<OperatorId> {
        self.take_room(bytes_of(steps.iter()), false)?;
        let reads = from.iter().map(|&data| Edge { data, version: Version::All, properties: Vec::new() }).collect();
        let operator = self.add_compute(Described { steps, reads }, None);
        self.note_run(operator, [from].into_iter(), to, false);
        Some(operator)
    }

    /// Turns to a pass of the rule that is running.
    pub fn begin_groups(&mut self, step: String, from: Option<DataId>, to: Option<DataId>) {
        let Some(rule) = self.running_rule() else { return };
        let key = key((rule, &step, from, to));
        let known = self.keys.entries.get(&key).copied();
        known.into_iter().for_each(|operator| self.note_run(operator, [from].into_iter(), to, false));
        let Some(operator) = known.or_else(|| self.add_operator(vec![step], from, to)) else { return };
        self.keys.entries.insert(key, operator);
        self.profile.operators.compute[operator].plan.get_or_insert((rule, self.profile.rules[rule].plans));
        self.switch(Activity::Join(Tag { rule, operator: Some(operator), is_last: false }));
    }

    /// Counts a run of a rule's operator, and notes the data operators that it has for that.
    pub fn ran(&mut self, tag: Tag, reads: impl Iterator<Item = Option<DataId>>, to: Option<DataId>, in_slices: bool) {
        tag.operator.into_iter().zip([reads]).for_each(|(id, reads)| self.note_run(id, reads, to, in_slices));
    }

    fn note_run(
        &mut self,
        id: OperatorId,
        reads: impl Iterator<Item = Option<DataId>>,
        to: Option<DataId>,
        sliced: bool,
    ) {
        let operator = &mut self.profile.operators.compute[id];
        let round = self.profile.round;
        operator.reads.iter_mut().zip(reads).for_each(|(known, data)| *known = data);
        operator.writes = to;
        operator.runs = operator.runs + 1;
        operator.rounds = Some((operator.rounds.map_or(round, |(first, _)| first), round));
        match () {
            () if sliced => operator.when = When::InSlices,
            () if round > 0 && operator.plan.is_some() => operator.when = When::EachRound,
            () => {}
        }
    }

    pub fn broken(&mut self, tag: Tag) {
        tag.operator.into_iter().for_each(|operator| self.profile.operators.compute[operator].breaks += 1);
    }

    /// Notes the receiver of a flow. One with no id is a temporary of the rule that is running.
    pub fn opened(&mut self, id: Option<FlowId>, flow: &Flow, index: &Index, backing: Choice) -> Option<DataId> {
        if let Some(data) = id.and_then(|id| self.flows[id].receiver) {
            return Some(data);
        }
        let columns: Vec<&String> = flow.columns.iter().map(|column| &column.name).collect();
        let key = key((id.ok_or_else(|| self.running_rule()), &flow.name, columns, index, backing.name()));
        let data = self.data(key, flow, index, true, backing)?;
        id.into_iter().for_each(|id| self.flows[id].receiver = Some(data));
        Some(data)
    }

    /// Notes an index that is about to be built, and gives it with the copy that fills it.
    pub fn indexed(&mut self, from: DataId, index: &Index, backing: Choice) -> Option<(DataId, Option<OperatorId>)> {
        let source = self.profile.operators.data[from].node.clone();
        let data = self.data(key((from, index, backing.name())), &source.flow, index, false, backing)?;
        match self.profile.operators.data[data].copy {
            Some(copy) => self.note_run(copy, [Some(from)].into_iter(), Some(data), false),
            None => {
                let copy = self.add_operator(vec![copy_step(&source.flow)], Some(from), Some(data));
                self.profile.operators.data[data].copy = copy;
            }
        }
        Some((data, self.profile.operators.data[data].copy))
    }

    fn data(&mut self, key: u64, flow: &Flow, index: &Index, receives: bool, backing: Choice) -> Option<DataId> {
        if let Some(&data) = self.keys.entries.get(&key) {
            return Some(data);
        }
        self.take_room(bytes_of(flow.columns.iter().map(|column| &column.name).chain([&flow.name])), false)?;
        let node = Arc::new(DataNode { flow: flow.clone(), index: index.clone(), receives, backing });
        let data = &mut self.profile.operators.data;
        let (copy, seconds, rows, peak, gauge) = Default::default();
        data.push(Data { node, copy, seconds, rows, peak, gauge });
        self.keys.entries.insert(key, data.len() - 1);
        Some(data.len() - 1)
    }

    /// Says which backing a data operator has from now on.
    pub fn backed(&mut self, data: DataId, gauge: Option<Weak<dyn Gauge>>) {
        let Some(gauge) = gauge else { return };
        if self.profile.operators.data[data].gauge.replace(gauge).is_none() {
            self.keys.gauged.push(data);
        }
    }

    /// Notes the rows of a data operator. It may be freed before the next sample, so it is measured as it grows.
    pub fn filled(&mut self, data: DataId, rows: u64) {
        let data = &mut self.profile.operators.data[data];
        if rows > data.rows + data.rows / 64 {
            data.measure();
        }
        data.rows = data.rows.max(rows);
    }

    /// Counts the rows with which an index was built.
    pub fn built(&mut self, data: DataId, rows: u64) {
        self.filled(data, rows);
        let Operators { compute, data: all, .. } = &mut self.profile.operators;
        all[data].copy.into_iter().for_each(|copy| compute[copy].rows += rows);
    }
}
