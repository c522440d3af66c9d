//! Gives each moment of a run to the work that it went on, so the parts add up to the time on the wall.
//!
//! The scheduler has one *activity* at a time, and the clock is read only when that changes. Jobs that run *beside* it take
//! the time instead, in equal shares. Whoever looks at the record first settles the time up to then, so an activity that is
//! still running, or that never ends, is counted too.

use std::time::Instant;

use draupnir_planner::FlowId;

use super::graph::OperatorId;
use super::progress::Phase;
use super::record::{Record, RuleId, Tag, Transfer};

/// A rule that has run for this many seconds without a break is the busiest, whatever others took before it.
const LONG_STRETCH: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Activity {
    /// Lowering the program, freeing flows and the like.
    Other,
    /// A transfer of the profile, by its number, or what follows all loads.
    Transfer(Option<usize>),
    Plan(RuleId),
    Join(Tag),
    /// Building or compacting a data operator that the scheduler's activity reads, through a copy if there is one.
    Index(Option<OperatorId>),
    /// The rules that derived the rows share its time, each by its rows.
    Commit(FlowId),
    /// Pipelines that take turns too quickly to tell of each. They share its time as their meters say.
    Turns,
}

#[derive(Clone, Copy)]
pub(super) enum Part {
    Planning,
    Indexing,
    Joining,
    Committing,
    Loading,
    Writing,
    Other,
}

/// The seconds of each [`Part`].
#[derive(Clone, Copy, Default)]
pub(super) struct Parts(pub [f64; 7]);

impl Parts {
    pub const NAMES: [&str; 7] = ["planning", "indexing", "joining", "committing", "loading", "writing", "other"];

    /// How many of them, from the first, a rule has.
    pub const OF_RULES: usize = 4;

    pub fn total(&self) -> f64 {
        self.0.iter().sum()
    }
}

pub(super) struct Clock {
    settled: Instant,
    activity: Activity,
    /// The second of the run at which the activity began.
    began: f64,
    beside: Vec<Activity>,
    /// The pipelines that take turns, and the seconds that their meters have measured.
    turns: Vec<(Tag, f64)>,
    /// The first activity that failed, if that is not the scheduler's.
    failed: Option<Activity>,
}

impl Default for Clock {
    fn default() -> Self {
        let (beside, turns) = Default::default();
        Self { settled: Instant::now(), activity: Activity::Other, began: 0.0, beside, turns, failed: None }
    }
}

impl Record {
    pub fn switch(&mut self, activity: Activity) {
        self.settle();
        self.clock.activity = activity;
        self.clock.began = self.profile.seconds;
    }

    pub fn begin_beside(&mut self, activity: Activity) {
        self.settle();
        self.clock.beside.push(activity);
    }

    pub fn end_beside(&mut self, activity: Activity, has_failed: bool) {
        self.settle();
        if let Some(at) = self.clock.beside.iter().position(|other| *other == activity) {
            self.clock.beside.swap_remove(at);
        }
        if has_failed {
            self.blame(activity);
        }
    }

    pub(super) fn blame(&mut self, activity: Activity) {
        self.clock.failed.get_or_insert(activity);
    }

    pub fn begin_turns(&mut self, tags: impl Iterator<Item = Tag>) {
        self.switch(Activity::Turns);
        // Until the first measurement the shares are equal.
        self.clock.turns = tags.map(|tag| (tag, 1e-9)).collect();
    }

    pub(super) fn took_turns(&mut self, place: usize, seconds: f64) {
        self.clock.turns[place].1 += seconds;
    }

    /// Gives out the time since the last call.
    pub(super) fn settle(&mut self) {
        let now = Instant::now();
        let seconds = (now - std::mem::replace(&mut self.clock.settled, now)).as_secs_f64();
        self.profile.seconds += seconds;
        if let (Phase::Evaluating, Some(stratum)) = (self.profile.phase, self.profile.strata.last_mut()) {
            stratum.seconds += seconds;
        }
        match self.clock.beside.len() {
            0 => self.charge(self.clock.activity, seconds),
            activities => {
                (0..activities).for_each(|at| self.charge(self.clock.beside[at], seconds / activities as f64))
            }
        }
    }

    fn charge(&mut self, activity: Activity, seconds: f64) {
        match activity {
            Activity::Other => self.profile.parts.0[Part::Other as usize] += seconds,
            Activity::Transfer(at) => {
                let part = if self.profile.phase == Phase::Writing { Part::Writing } else { Part::Loading };
                self.profile.parts.0[part as usize] += seconds;
                if let Some(at) = at {
                    self.profile.transfers[at].seconds += seconds;
                    self.charge_operator(self.profile.transfers[at].operator, seconds);
                }
            }
            Activity::Plan(rule) => self.charge_rule(rule, Part::Planning, seconds),
            Activity::Join(tag) => {
                self.charge_rule(tag.rule, Part::Joining, seconds);
                self.charge_operator(tag.operator, seconds);
            }
            Activity::Index(copy) => match self.clock.activity {
                Activity::Join(tag) => {
                    self.charge_rule(tag.rule, Part::Indexing, seconds);
                    self.charge_operator(copy, seconds);
                }
                Activity::Transfer(_) => self.charge(self.clock.activity, seconds),
                _ => self.charge(Activity::Other, seconds),
            },
            Activity::Commit(flow) => self.charge_commit(flow, seconds),
            Activity::Turns => {
                let total: f64 = self.clock.turns.iter().map(|&(_, measured)| measured).sum();
                for at in 0..self.clock.turns.len() {
                    let (tag, measured) = self.clock.turns[at];
                    self.charge(Activity::Join(tag), seconds * measured / total);
                }
                if self.clock.turns.is_empty() {
                    self.charge(Activity::Other, seconds);
                }
            }
        }
    }

    fn charge_commit(&mut self, flow: FlowId, seconds: f64) {
        let receiver = self.flows[flow].receiver;
        receiver.into_iter().for_each(|data| self.profile.operators.data[data].seconds += seconds);
        let total: u64 = self.flows[flow].writers.iter().map(|&rule| self.profile.rules[rule].uncommitted).sum();
        for at in 0..self.flows[flow].writers.len() {
            let rule = self.flows[flow].writers[at];
            let share = self.profile.rules[rule].uncommitted as f64 / total as f64;
            self.charge_rule(rule, Part::Committing, seconds * share);
        }
        if total == 0 {
            self.charge(Activity::Other, seconds);
        }
    }

    fn charge_rule(&mut self, id: RuleId, part: Part, seconds: f64) {
        self.profile.parts.0[part as usize] += seconds;
        let rule = &mut self.profile.rules[id];
        rule.parts.0[part as usize] += seconds;
        self.profile.rounds.add(id, &mut rule.in_round, seconds, 0);
        let total = |rule: RuleId| self.profile.rules[rule].parts.total();
        if self.busiest.is_none_or(|busiest| busiest != id && total(id) > total(busiest)) {
            self.busiest = Some(id);
        }
    }

    fn charge_operator(&mut self, operator: Option<OperatorId>, seconds: f64) {
        operator.into_iter().for_each(|operator| self.profile.operators.compute[operator].seconds += seconds);
    }

    /// The load or the output that is under way.
    pub(super) fn transfer(&self) -> Option<&Transfer> {
        if let Activity::Transfer(Some(at)) = self.clock.activity { self.profile.transfers.get(at) } else { None }
    }

    /// The rule that failed, or else the one that is running. Of several it is the one with the largest share.
    pub(super) fn running_rule(&self) -> Option<RuleId> {
        let Clock { activity, beside, turns, failed, .. } = &self.clock;
        let rule_of = |activity: &Activity| match *activity {
            Activity::Plan(rule) | Activity::Join(Tag { rule, .. }) => Some(rule),
            Activity::Commit(flow) => {
                self.flows[flow].writers.iter().copied().max_by_key(|&rule| self.profile.rules[rule].uncommitted)
            }
            Activity::Turns => turns.iter().max_by(|one, other| one.1.total_cmp(&other.1)).map(|(tag, _)| tag.rule),
            Activity::Other | Activity::Transfer(_) | Activity::Index(_) => None,
        };
        failed.iter().chain(beside).chain([activity]).find_map(rule_of)
    }

    pub(super) fn busiest_rule(&self) -> Option<RuleId> {
        let is_long = !self.profile.has_ended && self.profile.seconds - self.clock.began > LONG_STRETCH;
        is_long.then(|| self.running_rule()).flatten().or(self.busiest)
    }
}
