//! The operators that really ran, described as `explain` describes those that it foresees.
//!
//! A plan that is chosen again, and a data operator that is opened again, keep their entry. Descriptions have a fixed
//! room. Its last quarter is kept for costly rules, and what does not fit is counted for its rule alone.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, Weak};

use draupnir_cursors::{Gauge, Usage, Version};
use draupnir_planner::{Flow, FlowId, Index};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::Value;
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use super::json::JsonId;
use super::rules::{RuleId, RuleProfile};
use crate::choice::Choice;
use crate::describe::{DataNode, Edge, When, copy_step};

/// The bytes of an entry beside its strings, with its key, and the copy of both from which a profile is written.
const NODE_BYTES: usize = 640;

/// The bytes of a string beside its text: its header, the overhead of `malloc`, and the column or cursor that it names.
const STRING_BYTES: usize = 96;

/// A rule that has taken this many seconds, or whose plan is expected to, is costly. That is about a sample's interval.
const COSTLY: f64 = 0.005;

/// Describing a plan takes as long as running a tiny one, so those are left out once there are this many operators.
/// The report draws fewer than that.
const MOST_WITH_TINY_PLANS: usize = 1000;

/// An index into the compute operators of [`OperatorProfiles`].
pub(crate) type OperatorId = usize;

/// An index into the data operators of [`OperatorProfiles`].
pub(crate) type DataId = usize;

/// The rule that a compute operator works for, and the operator's entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tag {
    pub rule: RuleId,
    /// An operator that is not described has no entry.
    pub operator: Option<OperatorId>,
    /// Whether the operator's rows go to the rule's head.
    pub is_last: bool,
}

/// The stratum and the round in which an operator runs.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub stratum: usize,
    pub round: u64,
}

/// What a compute operator does. Its cursors get their data operators when it runs.
#[derive(Default)]
pub(crate) struct Described {
    pub steps: Vec<String>,
    pub reads: Vec<Edge>,
}

#[derive(Clone, Default, Serialize)]
pub(super) struct ComputeProfile {
    id: JsonId<'C'>,
    pub rule: Option<JsonId<'R'>>,
    /// Which of its rule's plans the operator is part of, from 1.
    pub plan: Option<u32>,
    stratum: usize,
    runs: When,
    /// This is 0 if the operator's plan was weighed and not used.
    times_run: u64,
    /// The runs in which the operator was broken in two, to read the disk in order.
    pub times_broken: u64,
    /// The first and the last round in which the operator ran.
    rounds: Option<(u64, u64)>,
    writes: Option<JsonId<'D'>>,
    seconds: f64,
    rows: u64,
    #[serde(skip)]
    described: Arc<Described>,
    /// The data operator of each cursor.
    #[serde(skip)]
    reads: Vec<Option<DataId>>,
}

impl ComputeProfile {
    /// Counts a run, and notes the data operators that it reads and writes.
    pub fn ran(&mut self, reads: impl Iterator<Item = Option<DataId>>, to: Option<DataId>, round: u64, sliced: bool) {
        self.reads.iter_mut().zip(reads).for_each(|(known, data)| *known = data);
        self.writes = to.map(JsonId);
        self.times_run += 1;
        self.rounds = Some((self.rounds.map_or(round, |(first, _)| first), round));
        if sliced {
            self.runs = When::InSlices;
        } else if round > 0 && self.rule.is_some() {
            self.runs = When::EachRound;
        }
    }
}

#[derive(Clone, Serialize)]
pub(super) struct DataProfile {
    id: JsonId<'D'>,
    #[serde(flatten, serialize_with = "DataNode::serialize")]
    node: Arc<DataNode>,
    /// The most rows that the operator has had.
    rows: u64,
    /// The time of the operator's commits, with the maintenance of its flow's indexes.
    pub seconds: f64,
    peak_memory: usize,
    peak_disk: usize,
    /// The compute operator that fills an index.
    #[serde(skip)]
    pub copy: Option<OperatorId>,
    /// The gauge of the operator's latest backing, until the backing is found to be freed.
    #[serde(skip)]
    gauge: Option<Weak<dyn Gauge>>,
}

impl DataProfile {
    /// What the operator takes at present, unless it has been freed.
    fn measure(&mut self) -> Option<Usage> {
        let usage = self.gauge.as_ref()?.upgrade()?.usage();
        self.peak_memory = self.peak_memory.max(usage.memory);
        self.peak_disk = self.peak_disk.max(usage.disk);
        Some(usage)
    }

    /// Notes the operator's rows. It may be freed before the next sample, so it is measured whenever it grows by a 64th.
    pub fn filled(&mut self, rows: u64) {
        if rows > self.rows + self.rows / 64 {
            self.measure();
        }
        self.rows = self.rows.max(rows);
    }
}

#[derive(Clone, Default)]
pub(super) struct OperatorProfiles {
    pub compute: Vec<ComputeProfile>,
    pub data: Vec<DataProfile>,
    /// Whether every operator has an entry.
    pub is_complete: bool,
    /// For each flow of the program, the data operator that receives it.
    pub receivers: Vec<Option<DataId>>,
    /// Finds the entry of an operator by a hash of what tells it apart.
    entries: HashMap<u64, usize>,
    /// The bytes that are left for descriptions.
    room: usize,
    room_for_costly_rules: usize,
    /// The data operators that have a gauge.
    gauged: Vec<DataId>,
}

fn key(parts: impl Hash) -> u64 {
    Xxh3DefaultBuilder.hash_one(parts)
}

fn bytes_of<'a>(strings: impl Iterator<Item = &'a String>) -> usize {
    NODE_BYTES + strings.map(|string| STRING_BYTES + string.len()).sum::<usize>()
}

impl OperatorProfiles {
    /// Turns to a graph with a number of flows, whose descriptions may take `room` bytes.
    pub fn start(&mut self, flows: usize, room: usize) {
        self.receivers = vec![None; flows];
        self.entries.clear();
        self.room = room;
        self.room_for_costly_rules = room / 4;
    }

    /// Adds time and rows to a compute operator, if it has an entry.
    pub fn add(&mut self, operator: Option<OperatorId>, seconds: f64, rows: u64) {
        let Some(operator) = operator else { return };
        self.compute[operator].seconds += seconds;
        self.compute[operator].rows += rows;
    }

    fn take_room(&mut self, bytes: usize, is_costly: bool) -> Option<()> {
        let fits = self.room >= bytes + if is_costly { 0 } else { self.room_for_costly_rules };
        self.is_complete &= fits;
        fits.then(|| self.room -= bytes)
    }

    fn add_compute(&mut self, described: Described, stratum: usize) -> &mut ComputeProfile {
        let id = JsonId(self.compute.len());
        let reads = vec![None; described.reads.len()];
        self.compute.push_mut(ComputeProfile { id, stratum, reads, described: described.into(), ..Default::default() })
    }

    pub fn wants_tiny_plan(&mut self, rule: &RuleProfile) -> bool {
        let is_wanted = self.compute.len() < MOST_WITH_TINY_PLANS || rule.seconds >= COSTLY;
        self.is_complete &= is_wanted;
        is_wanted
    }

    /// Notes a plan that is expected to take `seconds`, and gives the first of its operators. The others follow it.
    pub fn add_plan(
        &mut self,
        (id, rule): (RuleId, &mut RuleProfile),
        stages: Vec<Described>,
        seconds: f64,
    ) -> Option<OperatorId> {
        let steps: Vec<_> = stages.iter().map(|stage| &stage.steps).collect();
        let versions: Vec<_> = stages.iter().flat_map(|stage| &stage.reads).map(|edge| edge.version).collect();
        let key = key((id, &steps, versions));
        if !self.entries.contains_key(&key) {
            self.take_room(steps.iter().map(|steps| bytes_of(steps.iter())).sum(), seconds + rule.seconds >= COSTLY)?;
            self.entries.insert(key, self.compute.len());
            rule.plans += 1;
            for stage in stages {
                let operator = self.add_compute(stage, rule.stratum);
                operator.rule = Some(JsonId(id));
                operator.plan = Some(rule.plans);
            }
        }
        Some(self.entries[&key])
    }

    /// Counts a run of an operator that is part of no plan. Unless it is `known`, the operator gets an entry.
    pub fn run_alone(
        &mut self,
        known: Option<OperatorId>,
        steps: Vec<String>,
        (from, to): (Option<DataId>, Option<DataId>),
        now: Moment,
    ) -> Option<OperatorId> {
        let operator = known.or_else(|| {
            self.take_room(bytes_of(steps.iter()), false)?;
            let reads = from.iter().map(|&data| Edge { data, version: Version::All, properties: Vec::new() }).collect();
            Some(self.add_compute(Described { steps, reads }, now.stratum).id.0)
        })?;
        self.compute[operator].ran([from].into_iter(), to, now.round, false);
        Some(operator)
    }

    /// Counts a run of the operator that takes the ordered groups of a rule, between two data operators.
    pub fn run_groups(
        &mut self,
        (rule, plan): (RuleId, u32),
        step: String,
        ends: (Option<DataId>, Option<DataId>),
        now: Moment,
    ) -> Option<OperatorId> {
        let key = key((rule, &step, ends));
        let operator = self.run_alone(self.entries.get(&key).copied(), vec![step], ends, now)?;
        self.entries.insert(key, operator);
        self.compute[operator].rule = Some(JsonId(rule));
        self.compute[operator].plan.get_or_insert(plan);
        Some(operator)
    }

    /// Notes the receiver of a flow of the program, or else of a temporary flow of a rule.
    pub fn add_receiver(
        &mut self,
        id: Result<FlowId, Option<RuleId>>,
        flow: &Flow,
        index: &Index,
        backing: Choice,
    ) -> Option<DataId> {
        if let Some(data) = id.ok().and_then(|id| self.receivers[id]) {
            return Some(data);
        }
        let columns: Vec<&String> = flow.columns.iter().map(|column| &column.name).collect();
        let data = self.add_data(key((id, &flow.name, columns, index, backing.name())), flow, index, true, backing)?;
        id.into_iter().for_each(|id| self.receivers[id] = Some(data));
        Some(data)
    }

    /// Notes an index that is about to be built. The copy that fills it runs at once.
    pub fn add_index(&mut self, from: DataId, index: &Index, backing: Choice, now: Moment) -> Option<DataId> {
        let flow = &self.data[from].node.clone().flow;
        let data = self.add_data(key((from, index, backing.name())), flow, index, false, backing)?;
        self.data[data].copy =
            self.run_alone(self.data[data].copy, vec![copy_step(flow)], (Some(from), Some(data)), now);
        Some(data)
    }

    fn add_data(&mut self, key: u64, flow: &Flow, index: &Index, receives: bool, backing: Choice) -> Option<DataId> {
        if !self.entries.contains_key(&key) {
            self.take_room(bytes_of(flow.columns.iter().map(|column| &column.name).chain([&flow.name])), false)?;
            let node = Arc::new(DataNode { flow: flow.clone(), index: index.clone(), receives, backing });
            let id = JsonId(self.data.len());
            self.entries.insert(key, id.0);
            let data =
                DataProfile { id, node, rows: 0, seconds: 0.0, peak_memory: 0, peak_disk: 0, copy: None, gauge: None };
            self.data.push(data);
        }
        Some(self.entries[&key])
    }

    pub fn set_gauge(&mut self, data: DataId, gauge: Weak<dyn Gauge>) {
        if self.data[data].gauge.replace(gauge).is_none() {
            self.gauged.push(data);
        }
    }

    /// Gives the memory and the disk of each data operator that takes any, and forgets the gauges of freed ones.
    pub fn measure(&mut self) -> Vec<(JsonId<'D'>, usize, usize)> {
        let mut sizes = Vec::new();
        self.gauged.retain(|&id| {
            let usage = self.data[id].measure();
            sizes.extend(usage.filter(|it| it.memory + it.disk > 0).map(|it| (JsonId(id), it.memory, it.disk)));
            self.data[id].gauge.take_if(|_| usage.is_none()).is_none()
        });
        sizes
    }
}

/// A compute operator as it is written out.
#[derive(Serialize)]
struct ComputeEntry<'a> {
    #[serde(flatten)]
    operator: &'a ComputeProfile,
    steps: &'a [String],
    reads: Vec<Value>,
}

/// The list of the compute operators that have run. Only one operator's cursors are in memory at a time.
struct ComputeList<'a>(&'a OperatorProfiles);

impl Serialize for ComputeList<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let OperatorProfiles { compute, data, .. } = self.0;
        out.collect_seq(compute.iter().filter(|operator| operator.times_run > 0).map(|operator| {
            let cursors = operator.described.reads.iter().zip(&operator.reads);
            let reads = cursors.filter_map(|(edge, &id)| id.map(|id| data[id].node.cursor_json(data[id].id, edge)));
            ComputeEntry { operator, steps: &operator.described.steps, reads: reads.collect() }
        }))
    }
}

impl Serialize for OperatorProfiles {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut fields = out.serialize_map(None)?;
        fields.serialize_entry("all_operators", &self.is_complete)?;
        fields.serialize_entry("compute_operators", &ComputeList(self))?;
        fields.serialize_entry("data_operators", &self.data)?;
        fields.end()
    }
}
