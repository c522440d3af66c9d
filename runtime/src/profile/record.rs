//! The record of one run: its strata, rules, loads and outputs, and their counts.
//!
//! It grows with the program and never with the data or the time. [`Record::start`] says by how much at most.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use draupnir_cursors::Gauge;
use draupnir_ir::report::{Error, ErrorKind, Location};
use draupnir_ir::{Program, Sources, Span};
use draupnir_planner::{FlowId, Graph};
use draupnir_storage::Budget;

use super::graph::{DataId, Keys, OperatorId, Operators};
use super::interrupt::Interrupt;
use super::progress::{Phase, Progress};
use super::rounds::{self, Rounds};
use super::samples::{self, Samples};
use super::time::{Activity, Clock, Parts};
use crate::describe::rule_text;

/// What the record takes for each task and each flow of a program, with the copy from which a profile is written.
const ENTRY_BYTES: usize = 400;

/// The room for descriptions of operators: in all, and for each task. It is an eighth of the budget at most.
const OPERATOR_BYTES: (usize, usize) = (256 << 10, 64 << 10);

/// The characters of a rule that are shown. Generated rules can be megabytes long.
const LONGEST_TEXT: usize = 2000;

/// An index into [`Profile::rules`].
pub(crate) type RuleId = usize;

/// A rule and the flow that it adds to. A rule of several heads, or of a component, has several.
pub(crate) type RuleKey = (Span, FlowId);

/// Whose a compute operator is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tag {
    pub rule: RuleId,
    /// None unless it is described.
    pub operator: Option<OperatorId>,
    /// Whether its rows go to the rule's head.
    pub is_last: bool,
}

/// All that is written out. A copy of it is cheap, so that writing does not hold up the run.
#[derive(Clone, Default)]
pub(crate) struct Profile {
    pub(super) is_detailed: bool,
    pub(super) program: String,
    pub(super) sources: Arc<Sources>,
    pub(super) flow_names: Arc<[String]>,
    pub(super) phase: Phase,
    /// Where the run is, or where it failed.
    pub(super) rule: Option<RuleId>,
    pub(super) round: u64,
    pub(super) in_transfer: Option<FlowId>,
    pub(super) error: Option<Error>,
    pub(super) has_ended: bool,
    pub(super) is_interrupted: bool,
    pub(super) seconds: f64,
    pub(super) parts: Parts,
    pub(super) tuples: u64,
    pub(super) derived: u64,
    pub(super) threads: usize,
    pub(super) budget: usize,
    pub(super) peak_memory: usize,
    pub(super) peak_disk: usize,
    pub(super) spilled: u64,
    pub(super) read_back: u64,
    pub(super) all_strata: usize,
    pub(super) strata: Vec<Stratum>,
    pub(super) rules: Vec<Rule>,
    pub(super) transfers: Vec<Transfer>,
    pub(super) operators: Operators,
    pub(super) rounds: Rounds,
    pub(super) samples: Samples,
}

#[derive(Clone, Default)]
pub(crate) struct Stratum {
    pub members: Arc<[FlowId]>,
    pub is_recursive: bool,
    pub is_sliced: bool,
    pub start: f64,
    pub seconds: f64,
    pub rounds: u64,
    pub tuples: u64,
}

#[derive(Clone, Default)]
pub(crate) struct Rule {
    pub span: Span,
    pub flow: FlowId,
    /// Whether it is a task that the planner made up for a declaration.
    pub is_implied: bool,
    pub stratum: usize,
    pub parts: Parts,
    pub derived: u64,
    pub times_planned: u32,
    pub plans: u32,
    /// What it derived for the commit that comes next, or that came last.
    pub uncommitted: u64,
    /// The rule's place among the rules of the open round, if it is one of them.
    pub in_round: usize,
}

/// The loading or the writing of one relation.
#[derive(Clone)]
pub(super) struct Transfer {
    pub flow: FlowId,
    pub is_output: bool,
    pub start: f64,
    pub seconds: f64,
    pub rows: u64,
    pub operator: Option<OperatorId>,
}

#[derive(Default)]
pub(crate) struct Flow {
    /// Whether its rows count as tuples: it is loaded, or the member of a stratum.
    is_stored: bool,
    /// The rules that share the time of its commit, and whether that is over.
    pub writers: Vec<RuleId>,
    is_committed: bool,
    pub receiver: Option<DataId>,
}

#[derive(Default)]
pub(crate) struct Record {
    pub(super) profile: Profile,
    pub symbols: Option<Weak<dyn Gauge>>,
    pub(super) clock: Clock,
    pub(super) keys: Keys,
    pub(super) flows: Vec<Flow>,
    /// Only while the run lasts, since it keeps the scratch file open.
    pub(super) budget: Option<Budget>,
    /// The rule that has taken longest in this stratum.
    pub(super) busiest: Option<RuleId>,
    /// The tuples that slices or a small-delta loop have found, and that no commit has counted yet.
    pub(super) in_flight: u64,
    /// For a database, the unit at hand and the number of units, which are shown in place of the strata of a job.
    pub unit: Option<(usize, usize)>,
    reserved: usize,
    rule_ids: HashMap<RuleKey, RuleId>,
    declarations: HashSet<Span>,
    interrupt: Option<Interrupt>,
}

impl Record {
    pub fn new(sources: Arc<Sources>, is_detailed: bool, interrupt: Option<Interrupt>) -> Self {
        let program = sources.name(0).to_owned();
        Self { profile: Profile { is_detailed, program, sources, ..Profile::default() }, interrupt, ..Self::default() }
    }

    /// The rules that follow are quoted from `sources`, which has more text than the stored program.
    pub fn quote_from(&mut self, sources: &Arc<Sources>) {
        self.profile.sources = sources.clone();
    }

    /// Takes what is known before any data is seen, and gives the most bytes that the record will take.
    pub fn start(&mut self, program: &Program, graph: &Graph, budget: &Budget, memory: usize, threads: usize) -> usize {
        if self.budget.is_some() {
            // A database runs one job after another.
            self.leave_stratum();
            (self.flows, self.rule_ids, self.busiest) = Default::default();
            (self.profile.strata, self.profile.rules, self.profile.transfers) = Default::default();
        }
        let profile = &mut self.profile;
        (profile.budget, profile.threads, self.budget) = (memory, threads, Some(budget.clone()));
        profile.flow_names = graph.flows.iter().map(|flow| flow.name.clone()).collect();
        profile.all_strata = graph.strata.iter().filter(|stratum| stratum.has_work()).count();
        self.declarations = program.relations.iter().map(|relation| relation.span).collect();
        self.flows.resize_with(graph.flows.len(), Flow::default);
        let members = graph.strata.iter().flat_map(|stratum| stratum.members.iter().copied());
        members.chain(graph.loads.iter().map(|load| load.flow)).for_each(|flow| self.flows[flow].is_stored = true);
        let tasks: usize = graph.strata.iter().map(|stratum| stratum.tasks().count()).sum();
        let entries = ENTRY_BYTES * (tasks + graph.flows.len());
        let room = (OPERATOR_BYTES.0 + OPERATOR_BYTES.1 * tasks).min(budget.limit() / 8);
        self.keys = Keys::with_room(room);
        self.reserved = if profile.is_detailed { entries + room + rounds::BYTES + samples::BYTES } else { entries / 2 };
        self.reserved
    }

    /// The memory in use, without what is set aside for the record itself. Most of that is never touched.
    pub(super) fn memory(&self) -> usize {
        self.budget.as_ref().map_or(0, |budget| budget.used().saturating_sub(self.reserved))
    }

    /// Starts to load or to write a flow, or with none, to do what follows all loads.
    pub fn begin_transfer(&mut self, phase: Phase, flow: Option<FlowId>, operator: Option<OperatorId>) {
        self.leave_stratum();
        self.switch(Activity::Transfer(flow.map(|_| self.profile.transfers.len())));
        let is_output = phase == Phase::Writing;
        let start = self.profile.seconds;
        let transfer = |flow| Transfer { flow, is_output, start, seconds: 0.0, rows: 0, operator };
        self.profile.transfers.extend(flow.map(transfer));
        self.profile.phase = phase;
    }

    pub fn transferred(&mut self, rows: u64) {
        if let Some(transfer) = self.profile.transfers.last_mut() {
            transfer.rows += rows;
            transfer.operator.into_iter().for_each(|operator| self.profile.operators.compute[operator].rows += rows);
        }
    }

    pub fn begin_stratum(&mut self, stratum: &draupnir_planner::Stratum) {
        self.leave_stratum();
        let members = stratum.members[..].into();
        let is_recursive = !stratum.rounds.is_empty();
        let profile = &mut self.profile;
        profile.strata.push(Stratum { members, is_recursive, start: profile.seconds, ..Stratum::default() });
        profile.phase = Phase::Evaluating;
        profile.round = 0;
        self.busiest = None;
        if is_recursive && profile.is_detailed {
            profile.rounds.open(profile.strata.len(), 0, profile.seconds);
        }
    }

    fn leave_stratum(&mut self) {
        self.switch(Activity::Other);
        self.profile.rounds.close(self.profile.seconds);
    }

    /// The stratum that is running, if it has this member. Those inside its reconciliations have no entry.
    fn stratum_of(&mut self, member: FlowId) -> Option<&mut Stratum> {
        self.profile.strata.last_mut().filter(|stratum| stratum.members[0] == member)
    }

    /// Says that the stratum of a member has come to a round. Those since the last call are noted as one.
    pub fn begin_round(&mut self, member: FlowId, round: u64) {
        let Some(stratum) = self.stratum_of(member) else { return };
        if std::mem::replace(&mut stratum.rounds, round) == round {
            return;
        }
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
        self.stratum_of(member).into_iter().for_each(|stratum| stratum.is_sliced = true);
    }

    pub fn rule(&mut self, key @ (span, flow): RuleKey) -> RuleId {
        let rules = &mut self.profile.rules;
        let stratum = self.profile.strata.len();
        *self.rule_ids.entry(key).or_insert_with(|| {
            rules.push(Rule { span, flow, is_implied: self.declarations.contains(&span), stratum, ..Rule::default() });
            rules.len() - 1
        })
    }

    /// Counts rows that a compute operator has pushed.
    pub fn derived(&mut self, tag: Tag, rows: u64) {
        self.profile.derived += rows;
        tag.operator.into_iter().for_each(|operator| self.profile.operators.compute[operator].rows += rows);
        if !tag.is_last || rows == 0 {
            return;
        }
        let flow = &mut self.flows[self.profile.rules[tag.rule].flow];
        if std::mem::take(&mut flow.is_committed) {
            flow.writers.drain(..).for_each(|writer| self.profile.rules[writer].uncommitted = 0);
        }
        let rule = &mut self.profile.rules[tag.rule];
        if rule.uncommitted == 0 {
            flow.writers.push(tag.rule);
        }
        rule.derived = rule.derived + rows;
        rule.uncommitted = rule.uncommitted + rows;
        self.profile.rounds.add(tag.rule, &mut rule.in_round, 0.0, rows);
    }

    /// Counts new tuples ahead of their commit.
    pub fn found(&mut self, tuples: u64) {
        self.in_flight += tuples;
        self.profile.rounds.add_tuples(tuples);
    }

    /// Counts the new rows of a commit.
    pub fn committed(&mut self, flow: FlowId, rows: u64) {
        let Some(flow) = self.flows.get_mut(flow) else { return };
        flow.is_committed = true;
        if !flow.is_stored {
            return;
        }
        let foreseen = self.in_flight.min(rows);
        self.in_flight = self.in_flight - foreseen;
        self.profile.tuples = self.profile.tuples + rows;
        self.profile.rounds.add_tuples(rows - foreseen);
        if let (Phase::Evaluating, Some(stratum)) = (self.profile.phase, self.profile.strata.last_mut()) {
            stratum.tuples += rows;
        }
    }

    /// Takes back what slices or a small-delta loop found and no commit has confirmed.
    pub fn landed(&mut self) {
        self.profile.rounds.remove_tuples(std::mem::take(&mut self.in_flight));
    }

    pub fn end(&mut self, error: Option<&Error>) {
        self.refresh();
        let profile = &mut self.profile;
        profile.rounds.close(profile.seconds);
        profile.is_interrupted = error.is_some_and(|error| error.kind() == ErrorKind::Interrupted);
        profile.has_ended = true;
        profile.error = error.cloned();
        self.budget = None;
        (self.keys, self.flows, self.rule_ids, self.declarations) = Default::default();
    }

    /// Brings up to date what is not noted as it happens.
    fn refresh(&mut self) {
        if self.profile.has_ended {
            return;
        }
        self.settle();
        self.profile.rule = self.running_rule();
        self.profile.in_transfer = self.transfer().map(|it| it.flow);
        // A run that waits for a pipe never gets to say so itself.
        self.profile.is_interrupted = self.interrupt.as_ref().is_some_and(Interrupt::is_triggered);
        if let Some(budget) = &self.budget {
            let profile = &mut self.profile;
            profile.peak_memory = budget.peak().saturating_sub(self.reserved);
            profile.spilled = budget.bytes_written();
            profile.peak_disk = budget.peak_on_disk();
            profile.read_back = budget.bytes_read();
        }
    }

    /// The profile as of now.
    pub fn snapshot(&mut self) -> Profile {
        self.refresh();
        let mut profile = self.profile.clone();
        profile.rounds.close(profile.seconds);
        profile.tuples += self.in_flight;
        profile
    }

    pub fn progress(&mut self) -> Progress {
        self.refresh();
        let profile = &self.profile;
        let phase = if profile.has_ended { Phase::Ended } else { profile.phase };
        let transfer = self.transfer().filter(|_| !profile.has_ended);
        let rule = self.busiest_rule().filter(|_| phase == Phase::Evaluating).map(|rule| &profile.rules[rule]);
        let member = profile.strata.last().filter(|_| phase == Phase::Evaluating).map(|stratum| stratum.members[0]);
        let flow = transfer.map(|transfer| transfer.flow).or(rule.map(|rule| rule.flow)).or(member);
        Progress {
            phase,
            elapsed: Duration::from_secs_f64(profile.seconds),
            relation: flow.map(|flow| profile.flow_names[flow].clone()),
            stratum: self.unit.map_or(profile.strata.len(), |(unit, _)| unit),
            strata: self.unit.map_or(profile.all_strata, |(_, units)| units),
            round: profile.round,
            rule: rule.map(|rule| (profile.text_of(rule), profile.location_of(rule))),
            tuples: profile.tuples + self.in_flight,
            derived: profile.derived,
            transferred: transfer.map_or(0, |transfer| transfer.rows),
            memory: self.memory(),
            budget: profile.budget,
            spilled: profile.spilled,
        }
    }
}

impl Profile {
    pub(super) fn text_of(&self, rule: &Rule) -> String {
        if rule.is_implied {
            return format!("({}, implied by a declaration)", self.flow_names[rule.flow]);
        }
        let mut text = rule_text(&self.sources, rule.span);
        if let Some((end, _)) = text.char_indices().nth(LONGEST_TEXT) {
            text.replace_range(end.., " ...");
        }
        text
    }

    pub(super) fn location_of(&self, rule: &Rule) -> Location {
        let location = self.sources.location(rule.span);
        Location { file: location.file.to_owned(), line: location.line as u64, column: location.column as u64 }
    }
}
