//! Gives each moment of a run to the work that it went on, so the parts add up to the time on the wall.
//!
//! The scheduler has one *job* at a time, and the clock is read only when that changes. Jobs that run *beside* it take
//! the time instead, in equal shares. Whoever looks at the record first settles the time up to then, so a job that is
//! still running, or that never ends, is counted too.

use std::time::Instant;

use draupnir_planner::FlowId;

use super::graph::OperatorId;
use super::record::{Record, RuleId, Tag, Transfer};
use crate::Phase;

/// A rule that has run for this many seconds without a break is the busiest, whatever others took before it.
const LONG_STRETCH: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Job {
    /// Lowering the program, freeing flows and the like.
    Other,
    /// A transfer of the profile, by its number, or what follows all loads.
    Transfer(Option<usize>),
    Plan(RuleId),
    Join(Tag),
    /// Building or compacting a data operator that the scheduler's job reads, through a copy if there is one.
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
    job: Job,
    /// The second of the run at which the job began.
    began: f64,
    beside: Vec<Job>,
    /// The pipelines that take turns, and the seconds that their meters have measured.
    turns: Vec<(Tag, f64)>,
    /// The first job that failed, if that is not the scheduler's.
    failed: Option<Job>,
}

impl Default for Clock {
    fn default() -> Self {
        let (beside, turns) = Default::default();
        Self { settled: Instant::now(), job: Job::Other, began: 0.0, beside, turns, failed: None }
    }
}

impl Record {
    pub fn switch(&mut self, job: Job) {
        self.settle();
        (self.clock.job, self.clock.began) = (job, self.profile.seconds);
    }

    pub fn begin_beside(&mut self, job: Job) {
        self.settle();
        self.clock.beside.push(job);
    }

    pub fn end_beside(&mut self, job: Job, has_failed: bool) {
        self.settle();
        if let Some(at) = self.clock.beside.iter().position(|other| *other == job) {
            self.clock.beside.swap_remove(at);
        }
        if has_failed {
            self.blame(job);
        }
    }

    pub(super) fn blame(&mut self, job: Job) {
        self.clock.failed.get_or_insert(job);
    }

    pub fn begin_turns(&mut self, tags: impl Iterator<Item = Tag>) {
        self.switch(Job::Turns);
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
            0 => self.charge(self.clock.job, seconds),
            jobs => (0..jobs).for_each(|at| self.charge(self.clock.beside[at], seconds / jobs as f64)),
        }
    }

    fn charge(&mut self, job: Job, seconds: f64) {
        match job {
            Job::Other => self.profile.parts.0[Part::Other as usize] += seconds,
            Job::Transfer(at) => {
                let part = if self.profile.phase == Phase::Writing { Part::Writing } else { Part::Loading };
                self.profile.parts.0[part as usize] += seconds;
                if let Some(at) = at {
                    self.profile.transfers[at].seconds += seconds;
                    self.charge_operator(self.profile.transfers[at].operator, seconds);
                }
            }
            Job::Plan(rule) => self.charge_rule(rule, Part::Planning, seconds),
            Job::Join(tag) => {
                self.charge_rule(tag.rule, Part::Joining, seconds);
                self.charge_operator(tag.operator, seconds);
            }
            Job::Index(copy) => match self.clock.job {
                Job::Join(tag) => {
                    self.charge_rule(tag.rule, Part::Indexing, seconds);
                    self.charge_operator(copy, seconds);
                }
                Job::Transfer(_) => self.charge(self.clock.job, seconds),
                _ => self.charge(Job::Other, seconds),
            },
            Job::Commit(flow) => self.charge_commit(flow, seconds),
            Job::Turns => {
                let total: f64 = self.clock.turns.iter().map(|&(_, measured)| measured).sum();
                for at in 0..self.clock.turns.len() {
                    let (tag, measured) = self.clock.turns[at];
                    self.charge(Job::Join(tag), seconds * measured / total);
                }
                if self.clock.turns.is_empty() {
                    self.charge(Job::Other, seconds);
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
            self.charge(Job::Other, seconds);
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
        if let Job::Transfer(Some(at)) = self.clock.job { self.profile.transfers.get(at) } else { None }
    }

    /// The rule that failed, or else the one that is running. Of several it is the one with the largest share.
    pub(super) fn running_rule(&self) -> Option<RuleId> {
        let Clock { job, beside, turns, failed, .. } = &self.clock;
        let rule_of = |job: &Job| match *job {
            Job::Plan(rule) | Job::Join(Tag { rule, .. }) => Some(rule),
            Job::Commit(flow) => {
                self.flows[flow].writers.iter().copied().max_by_key(|&rule| self.profile.rules[rule].uncommitted)
            }
            Job::Turns => turns.iter().max_by(|one, other| one.1.total_cmp(&other.1)).map(|(tag, _)| tag.rule),
            Job::Other | Job::Transfer(_) | Job::Index(_) => None,
        };
        failed.iter().chain(beside).chain([job]).find_map(rule_of)
    }

    pub(super) fn busiest_rule(&self) -> Option<RuleId> {
        let is_long = !self.profile.has_ended && self.profile.seconds - self.clock.began > LONG_STRETCH;
        is_long.then(|| self.running_rule()).flatten().or(self.busiest)
    }
}
