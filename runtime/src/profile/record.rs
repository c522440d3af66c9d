//! The events of one run, and what each changes in its profile.
//!
//! The record grows with the program and never with the data or the time. [`RunRecord::start`] says by how much at most.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use draupnir_cursors::Gauge;
use draupnir_ir::report::{Error, ErrorKind};
use draupnir_ir::{Program, Sources};
use draupnir_planner::{Flow, FlowId, Graph, Index, Stratum};
use draupnir_storage::{Budget, WorkAndSpan};

use super::clock::{Activity, Clock};
use super::document::{Profile, RunOutcome, RunPosition, StratumProfile, Transfer};
use super::interrupt::Interrupt;
use super::json::JsonId;
use super::operators::{DataId, Described, OperatorId, Tag};
use super::progress::{Phase, Progress};
use super::rounds;
use super::rules::{RuleId, RuleKey, RuleProfiles};
use super::samples::{self, UsageSample};
use super::thrashing::Thrashing;
use crate::choice::Choice;

/// What the record takes for each task and each flow of a program, with the copy from which a profile is written.
const ENTRY_BYTES: usize = 512;

/// The room for descriptions of operators has this much for each task, which holds some dozens of its plans.
const TASK_OPERATOR_BYTES: usize = 64 << 10;

/// The room for descriptions has this much besides, for loads, outputs and indexes.
const OTHER_OPERATOR_BYTES: usize = 256 << 10;

/// A rule that has run for this many seconds without a break is the busiest, whatever others took before it. That is
/// two updates of the progress on a terminal.
const LONG_STRETCH: f64 = 0.25;

#[derive(Default)]
pub(crate) struct RunRecord {
    pub symbols: Option<Weak<dyn Gauge>>,
    /// For a database, the unit at hand and the number of units, which are shown in place of the strata of a job.
    pub unit: Option<(usize, usize)>,
    pub(super) clock: Clock,
    /// Whether operators, rounds and samples are noted.
    pub(super) is_detailed: bool,
    profile: Profile,
    has_ended: bool,
    /// For each flow, whether its rows count as tuples: it is loaded, or the member of a stratum.
    is_stored: Vec<bool>,
    /// The budget is held only while the run lasts, since it keeps the scratch file open.
    budget: Option<Budget>,
    /// The bytes of the budget that are set aside for the record. Most of them are never touched.
    reserved: usize,
    /// The tuples that slices or a small-delta loop have found, and that no commit has counted yet.
    in_flight: u64,
    interrupt: Option<Interrupt>,
}

impl RunRecord {
    pub fn new(sources: &Arc<Sources>, is_detailed: bool, interrupt: Option<Interrupt>) -> Self {
        let mut record = Self { is_detailed, interrupt, ..Self::default() };
        record.clock.settled = Some(Instant::now());
        record.profile.program = sources.name(0).to_owned();
        record.profile.operators.is_complete = is_detailed;
        record.quote_from(sources);
        record
    }

    /// The rules that follow are quoted from `sources`, which may have more text than a stored program.
    pub fn quote_from(&mut self, sources: &Arc<Sources>) {
        self.profile.rules.sources = sources.clone();
    }

    /// Takes what is known before any data is seen, and gives the most bytes that the record will take. A database runs
    /// one job after another, and each starts the lists anew.
    pub fn start(&mut self, program: &Program, graph: &Graph, budget: &Budget, memory: usize, threads: usize) -> usize {
        self.leave_stratum();
        let profile = &mut self.profile;
        profile.thrashing = None;
        profile.strata.clear();
        profile.inputs.clear();
        profile.outputs.clear();
        profile.rules = RuleProfiles::new(program, graph, profile.rules.sources.clone());
        profile.budget = memory;
        profile.threads = threads;
        profile.all_strata = graph.strata.iter().filter(|stratum| stratum.has_work()).count();
        profile.read_back = budget.bytes_read();
        self.budget = Some(budget.clone());
        self.is_stored = vec![false; graph.flows.len()];
        let members = graph.strata.iter().flat_map(|stratum| stratum.members.iter().copied());
        members.chain(graph.loads.iter().map(|load| load.flow)).for_each(|flow| self.is_stored[flow] = true);
        let tasks: usize = graph.strata.iter().map(|stratum| stratum.tasks().count()).sum();
        let entries = ENTRY_BYTES * (tasks + graph.flows.len());
        let room = (OTHER_OPERATOR_BYTES + TASK_OPERATOR_BYTES * tasks).min(budget.limit() / 8);
        profile.operators.start(graph.flows.len(), room);
        self.reserved = if self.is_detailed { entries + room + rounds::BYTES + samples::BYTES } else { entries / 2 };
        self.reserved
    }

    pub fn end(&mut self, error: Option<&Error>) {
        self.refresh();
        self.has_ended = true;
        self.budget = None;
        let profile = &mut self.profile;
        profile.rounds.close(profile.seconds);
        match error {
            Some(error) if error.kind() == ErrorKind::Interrupted => profile.outcome = RunOutcome::Interrupted,
            Some(error) => {
                profile.outcome = RunOutcome::Failed;
                profile.error = Some(error.to_string());
            }
            None => {
                profile.outcome = RunOutcome::Finished;
                profile.position = RunPosition::Finished;
            }
        }
    }

    /// Gives out the time up to the present, after which the clock's activities may change.
    pub(super) fn settle(&mut self) -> &mut Clock {
        self.clock.settle(&mut self.profile);
        let read_back = self.budget.as_ref().map_or(self.profile.read_back, Budget::bytes_read);
        if let more @ 1.. = read_back.saturating_sub(std::mem::replace(&mut self.profile.read_back, read_back))
            && let Some(rule) = self.clock.running_rule(&self.profile.rules)
        {
            self.profile.rules.entries[rule].read_back += more;
        }
        &mut self.clock
    }

    pub fn switch(&mut self, activity: Activity) {
        self.settle().activity = activity;
        self.clock.began = self.profile.seconds;
    }

    pub fn begin_turns(&mut self, tags: impl Iterator<Item = Tag>) {
        self.switch(Activity::Turns);
        // Until the first measurement the shares are equal.
        self.clock.turns = tags.map(|tag| (tag, 1e-9)).collect();
    }

    /// Starts to load or to write a flow, and gives the number of that among the inputs or the outputs.
    pub fn begin_transfer(&mut self, phase: Phase, flow: FlowId, operator: Option<OperatorId>) -> usize {
        self.leave_stratum();
        self.profile.phase = phase;
        let number = self.profile.transfers().len();
        self.switch(Activity::Transfer(number));
        let relation = self.profile.rules.flow_names[flow].clone();
        let start = self.profile.seconds;
        self.profile.transfers().push(Transfer {
            relation,
            start,
            seconds: 0.0,
            rows: 0,
            operator: operator.map(JsonId),
        });
        number
    }

    /// Turns to what follows all loads.
    pub fn end_loads(&mut self) {
        self.leave_stratum();
        self.switch(Activity::AfterLoads);
        self.profile.phase = Phase::Loading;
    }

    /// Counts rows of the latest output.
    pub fn written(&mut self, rows: u64) {
        self.profile.add_to_transfer(self.profile.outputs.len().wrapping_sub(1), 0.0, rows);
    }

    /// Counts rows of an input.
    pub(super) fn loaded(&mut self, input: usize, rows: u64) {
        self.profile.add_to_transfer(input, 0.0, rows);
    }

    pub fn begin_stratum(&mut self, stratum: &Stratum) {
        self.leave_stratum();
        let profile = &mut self.profile;
        profile.strata.push(StratumProfile {
            first_member: stratum.members[0],
            stratum: profile.strata.len() + 1,
            relations: stratum.members.iter().map(|&flow| profile.rules.flow_names[flow].clone()).collect(),
            recursive: !stratum.rounds.is_empty(),
            start: profile.seconds,
            ..StratumProfile::default()
        });
        profile.phase = Phase::Evaluating;
        profile.round = 0;
        profile.rules.busiest = None;
        if self.is_detailed && !stratum.rounds.is_empty() {
            profile.rounds.open(profile.strata.len(), 0, profile.seconds);
        }
    }

    fn leave_stratum(&mut self) {
        self.switch(Activity::Other);
        self.profile.rounds.close(self.profile.seconds);
        WorkAndSpan::so_far().into_iter().for_each(|cost| self.note_cost(cost));
    }

    /// Takes what the run has cost so far.
    pub fn note_cost(&mut self, WorkAndSpan { work, span }: WorkAndSpan) {
        let more = span.as_secs_f64() - std::mem::replace(&mut self.profile.span, span.as_secs_f64());
        self.profile.running_stratum().into_iter().for_each(|stratum| stratum.span += more);
        self.profile.work = work.as_secs_f64();
    }

    /// Notes the bytes that a stage of a rule reads and adds to.
    pub fn note_working_set(&mut self, rule: RuleId, bytes: usize) {
        self.profile.rules.entries.get_mut(rule).into_iter().for_each(|it| it.working_set = it.working_set.max(bytes));
    }

    /// The stratum that is running, if this is its first member. The strata inside its reconciliations have no entry.
    fn stratum_of(&mut self, member: FlowId) -> Option<&mut StratumProfile> {
        self.profile.strata.last_mut().filter(|stratum| stratum.first_member == member)
    }

    /// Says that the stratum of a member has come to a round. The rounds since the last call are noted as one.
    pub fn begin_round(&mut self, member: FlowId, round: u64) {
        let Some(stratum) = self.stratum_of(member).filter(|stratum| stratum.rounds != round) else { return };
        stratum.rounds = round;
        self.profile.round = round;
        if self.profile.rounds.reach(round, self.profile.seconds) {
            self.settle();
            self.profile.rounds.close(self.profile.seconds);
            self.profile.rounds.open(self.profile.strata.len(), round, self.profile.seconds);
        }
    }

    /// Says that a small-delta loop has done more rounds, which found `tuples`.
    pub fn note_small_deltas(&mut self, member: FlowId, rounds: u64, tuples: u64) {
        if self.stratum_of(member).is_some() && rounds > 0 {
            self.found(tuples);
            self.begin_round(member, self.profile.round + rounds);
        }
    }

    /// Says that the stratum of a member goes on in slices, which count as one round.
    pub fn begin_slices(&mut self, member: FlowId, round: u64) {
        self.begin_round(member, round);
        self.stratum_of(member).into_iter().for_each(|stratum| stratum.sliced = true);
    }

    pub fn rule(&mut self, key: RuleKey) -> RuleId {
        self.profile.rules.id(key, self.profile.strata.len())
    }

    /// Counts rows that a compute operator has pushed.
    pub fn derived(&mut self, tag: Tag, rows: u64) {
        let Profile { derived, operators, rules, rounds, .. } = &mut self.profile;
        *derived += rows;
        operators.add(tag.operator, 0.0, rows);
        if tag.is_last && rows > 0 {
            rules.add_rows(tag.rule, rows);
            rounds.add(tag.rule, &mut rules.entries[tag.rule].in_round, 0.0, rows);
        }
    }

    /// Counts new tuples ahead of their commit.
    pub fn found(&mut self, tuples: u64) {
        self.in_flight += tuples;
        self.profile.rounds.add_tuples(tuples);
    }

    /// Counts the new rows of a commit.
    pub fn committed(&mut self, flow: FlowId, rows: u64) {
        let Some(writers) = self.profile.rules.writers.get_mut(flow) else { return };
        writers.is_committed = true;
        if self.is_stored[flow] {
            let foreseen = self.in_flight.min(rows);
            self.in_flight -= foreseen;
            self.profile.tuples += rows;
            self.profile.rounds.add_tuples(rows - foreseen);
            self.profile.running_stratum().into_iter().for_each(|stratum| stratum.tuples += rows);
        }
    }

    /// Takes back committed rows that have been found again, and that the next commit will count a second time.
    pub fn withdrawn(&mut self, rows: u64) {
        self.profile.tuples = self.profile.tuples.saturating_sub(rows);
        self.profile.rounds.remove_tuples(rows);
        self.profile.running_stratum().into_iter().for_each(|it| it.tuples = it.tuples.saturating_sub(rows));
    }

    /// Takes back what slices or a small-delta loop found and no commit has confirmed.
    pub fn discard_uncommitted(&mut self) {
        self.profile.rounds.remove_tuples(std::mem::take(&mut self.in_flight));
    }

    /// Whether a plan that has next to nothing to do is worth describing.
    pub fn wants_tiny_plan(&mut self, rule: RuleId) -> bool {
        self.profile.operators.wants_tiny_plan(&self.profile.rules.entries[rule])
    }

    /// Notes a plan that is expected to take `seconds`, and gives the first of its operators. The others follow it.
    pub fn planned(&mut self, id: RuleId, stages: Option<Vec<Described>>, seconds: f64) -> Option<OperatorId> {
        let rule = &mut self.profile.rules.entries[id];
        rule.times_planned += 1;
        self.profile.operators.add_plan((id, rule), stages?, seconds)
    }

    /// Notes an operator that belongs to no rule, and that is about to run.
    pub fn add_operator(&mut self, steps: Vec<String>, from: Option<DataId>, to: Option<DataId>) -> Option<OperatorId> {
        self.profile.operators.run_alone(None, steps, (from, to), self.profile.moment())
    }

    /// Turns to the ordered groups of the rule that is running.
    pub fn begin_groups(&mut self, step: String, from: Option<DataId>, to: Option<DataId>) {
        let Some(rule) = self.clock.running_rule(&self.profile.rules) else { return };
        let plan = (rule, self.profile.rules.entries[rule].plans);
        let operator = self.profile.operators.run_groups(plan, step, (from, to), self.profile.moment());
        operator.into_iter().for_each(|_| self.switch(Activity::Join(Tag { rule, operator, is_last: false })));
    }

    /// Counts a run of a rule's operator, and notes the data operators that it has for that.
    pub fn ran(&mut self, tag: Tag, reads: impl Iterator<Item = Option<DataId>>, to: Option<DataId>, in_slices: bool) {
        let Some(operator) = tag.operator else { return };
        self.profile.operators.compute[operator].ran(reads, to, self.profile.round, in_slices);
    }

    /// Counts a run in which an operator is broken in two, to read the disk in order.
    pub fn broken(&mut self, tag: Tag) {
        tag.operator.into_iter().for_each(|operator| self.profile.operators.compute[operator].times_broken += 1);
    }

    /// Notes the receiver of a flow. A flow with no id is a temporary of a `rule`, or else of the one that is running.
    pub fn opened(
        &mut self,
        id: Option<FlowId>,
        rule: Option<RuleId>,
        flow: &Flow,
        index: &Index,
        backing: Choice,
    ) -> Option<DataId> {
        let id = id.ok_or_else(|| rule.or_else(|| self.clock.running_rule(&self.profile.rules)));
        self.profile.operators.add_receiver(id, flow, index, backing)
    }

    /// Notes an index that is about to be built, and gives it with the copy that fills it.
    pub fn indexed(&mut self, from: DataId, index: &Index, backing: Choice) -> Option<(DataId, Option<OperatorId>)> {
        let data = self.profile.operators.add_index(from, index, backing, self.profile.moment())?;
        Some((data, self.profile.operators.data[data].copy))
    }

    /// Says which backing a data operator has been given.
    pub fn backed(&mut self, data: DataId, gauge: Option<Weak<dyn Gauge>>) {
        gauge.into_iter().for_each(|gauge| self.profile.operators.set_gauge(data, gauge));
    }

    /// Notes the rows of a data operator.
    pub fn filled(&mut self, data: DataId, rows: u64) {
        self.profile.operators.data[data].filled(rows);
    }

    /// Counts the rows with which an index was built.
    pub fn built(&mut self, data: DataId, rows: u64) {
        self.filled(data, rows);
        self.profile.operators.add(self.profile.operators.data[data].copy, 0.0, rows);
    }

    /// The memory in use, without what is set aside for the record itself.
    fn memory(&self) -> usize {
        self.budget.as_ref().map_or(0, |budget| budget.used().saturating_sub(self.reserved))
    }

    /// Takes a sample, and says when the next is due.
    pub(super) fn sample(&mut self) -> Duration {
        if let Some(disk) = self.budget.as_ref().map(Budget::bytes_on_disk) {
            self.settle();
            let symbols = self.symbols.as_ref().and_then(Weak::upgrade).map(|it| it.usage()).unwrap_or_default();
            self.profile.samples.push(UsageSample {
                at: self.profile.seconds,
                memory: self.memory(),
                disk,
                tuples: self.profile.tuples + self.in_flight,
                derived: self.profile.derived,
                symbols: (symbols.memory, symbols.disk),
                data_operators: self.profile.operators.measure(),
            });
        }
        self.profile.samples.interval()
    }

    /// The load or the output that is under way.
    fn transfer(&mut self) -> Option<&Transfer> {
        self.profile.transfers().get(self.clock.running_transfer().filter(|_| !self.has_ended)?)
    }

    /// Brings up to date what is not noted as it happens.
    fn refresh(&mut self) {
        if self.has_ended {
            return;
        }
        self.settle();
        let relation = self.transfer().map(|transfer| transfer.relation.clone());
        let profile = &mut self.profile;
        let rule = self.clock.running_rule(&profile.rules).map(JsonId);
        profile.position = match profile.phase {
            Phase::Loading => RunPosition::Loading { relation },
            Phase::Writing => RunPosition::Writing { relation },
            Phase::Evaluating => RunPosition::Evaluating { stratum: profile.strata.len(), round: profile.round, rule },
            Phase::Starting | Phase::Ended => RunPosition::Starting,
        };
        // A run that waits for a pipe never gets to say so itself.
        let is_interrupted = self.interrupt.as_ref().is_some_and(Interrupt::is_triggered);
        profile.outcome = if is_interrupted { RunOutcome::Interrupted } else { RunOutcome::Running };
        if let Some(budget) = &self.budget {
            profile.peak_memory = budget.peak().saturating_sub(self.reserved);
            profile.spilled = budget.bytes_written();
            profile.peak_disk = budget.peak_on_disk();
            profile.thrashing = Thrashing::of(budget, &profile.rules);
        }
    }

    /// A copy of the profile as it stands.
    pub(super) fn snapshot(&mut self) -> Profile {
        self.refresh();
        let mut profile = self.profile.clone();
        profile.rounds.close(profile.seconds);
        profile.tuples += self.in_flight;
        profile
    }

    pub fn progress(&mut self) -> Progress {
        self.refresh();
        let (in_transfer, transferred) = self.transfer().map(|it| (it.relation.clone(), it.rows)).unzip();
        let profile = &self.profile;
        let phase = if self.has_ended { Phase::Ended } else { profile.phase };
        let stratum = profile.strata.last().filter(|_| phase == Phase::Evaluating);
        let is_long = profile.seconds - self.clock.began > LONG_STRETCH;
        let rule =
            stratum.and_then(|_| self.clock.running_rule(&profile.rules).filter(|_| is_long).or(profile.rules.busiest));
        let head = rule.map(|rule| profile.rules.relation(rule)).or(stratum.map(|it| it.relations[0].as_str()));
        Progress {
            phase,
            elapsed: Duration::from_secs_f64(profile.seconds),
            relation: in_transfer.or(head.map(str::to_owned)),
            stratum: self.unit.map_or(profile.strata.len(), |(unit, _)| unit),
            strata: self.unit.map_or(profile.all_strata, |(_, units)| units),
            round: profile.round,
            rule: rule.map(|rule| profile.rules.quote(rule)),
            tuples: profile.tuples + self.in_flight,
            derived: profile.derived,
            transferred: transferred.unwrap_or(0),
            memory: self.memory(),
            budget: profile.budget,
            spilled: profile.spilled,
            read_back: profile.read_back,
            thrashing: profile.thrashing.map(|it| (profile.rules.quote(it.rule.0).1, it.budget)),
        }
    }
}
