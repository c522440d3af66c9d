//! Gives each moment of a run to the work that it went on, so the parts add up to the time on the wall.
//!
//! The scheduler has one *activity* at a time, and the clock is read only when that changes. Jobs that run *beside* it take
//! the time instead, in equal shares. Whoever looks at the record first settles the time up to then, so an activity that is
//! still running, or that never ends, is counted too.

use std::time::Instant;

use draupnir_planner::FlowId;

use super::document::Profile;
use super::operators::{OperatorId, Tag};
use super::progress::Phase;
use super::rules::{RuleId, RuleProfiles, Work};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Activity {
    /// Lowering the program, freeing flows and the like.
    #[default]
    Other,
    /// A load or an output, by its number in the profile. A load also runs beside, once for each worker that it has.
    Transfer(usize),
    /// The work that follows all loads.
    AfterLoads,
    Plan(RuleId),
    Join(Tag),
    /// Building or compacting a data operator that the scheduler's activity reads, through a copy if there is one.
    Index(Option<OperatorId>),
    /// Building a data operator for a rule, beside those of other rules.
    IndexFor(RuleId, Option<OperatorId>),
    /// The rules that derived the rows share the time of a commit, each by its rows.
    Commit(FlowId),
    /// Pipelines that take turns too quickly to tell of each. They share the time as their meters say.
    Turns,
}

impl Activity {
    /// The rule that it names.
    pub fn rule(self) -> Option<RuleId> {
        match self {
            Self::Plan(rule) | Self::IndexFor(rule, _) | Self::Join(Tag { rule, .. }) => Some(rule),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Clock {
    /// The time up to this instant has been given out.
    pub settled: Option<Instant>,
    pub activity: Activity,
    /// The second of the run at which the activity began.
    pub began: f64,
    pub beside: Vec<Activity>,
    /// The pipelines that take turns, and the seconds that their meters have measured.
    pub turns: Vec<(Tag, f64)>,
    /// The first activity that failed, if that is not the scheduler's.
    pub failed: Option<Activity>,
}

impl Clock {
    /// Gives out the time since the last call.
    pub fn settle(&mut self, profile: &mut Profile) {
        let now = Instant::now();
        let seconds = self.settled.replace(now).map_or(0.0, |then| (now - then).as_secs_f64());
        profile.seconds += seconds;
        profile.running_stratum().into_iter().for_each(|stratum| stratum.seconds += seconds);
        let running = if self.beside.is_empty() { std::slice::from_ref(&self.activity) } else { &self.beside };
        running.iter().for_each(|&activity| self.charge(profile, activity, seconds / running.len() as f64));
    }

    /// Ends an activity that ran beside the scheduler's.
    pub fn end_beside(&mut self, activity: Activity, has_failed: bool) {
        if let Some(at) = self.beside.iter().position(|other| *other == activity) {
            self.beside.swap_remove(at);
        }
        self.failed = self.failed.or(has_failed.then_some(activity));
    }

    fn charge(&self, profile: &mut Profile, activity: Activity, seconds: f64) {
        match (activity, self.activity) {
            (Activity::Transfer(at), _) | (Activity::Index(_), Activity::Transfer(at)) => {
                profile.parts.add(if profile.phase == Phase::Writing { Work::Writing } else { Work::Loading }, seconds);
                profile.add_to_transfer(at, seconds, 0);
            }
            (Activity::AfterLoads, _) | (Activity::Index(_), Activity::AfterLoads) => {
                profile.parts.add(Work::Loading, seconds);
            }
            (Activity::Plan(rule), _) => charge_rule(profile, rule, Work::Planning, seconds),
            (Activity::Join(tag), _) => {
                charge_rule(profile, tag.rule, Work::Joining, seconds);
                profile.operators.add(tag.operator, seconds, 0);
            }
            (Activity::Index(copy), Activity::Join(Tag { rule, .. })) | (Activity::IndexFor(rule, copy), _) => {
                charge_rule(profile, rule, Work::Indexing, seconds);
                profile.operators.add(copy, seconds, 0);
            }
            (Activity::Commit(flow), _) => charge_commit(profile, flow, seconds),
            (Activity::Turns, _) if !self.turns.is_empty() => {
                let total: f64 = self.turns.iter().map(|&(_, measured)| measured).sum();
                for &(tag, measured) in &self.turns {
                    self.charge(profile, Activity::Join(tag), seconds * measured / total);
                }
            }
            (Activity::Other | Activity::Index(_) | Activity::Turns, _) => profile.parts.add(Work::Other, seconds),
        }
    }

    /// The load or the output that is under way. Of several it is the one that began first.
    pub fn running_transfer(&self) -> Option<usize> {
        let number = |activity: &Activity| if let Activity::Transfer(at) = *activity { Some(at) } else { None };
        self.beside.iter().chain([&self.activity]).filter_map(number).min()
    }

    /// The rule that failed, or else the one that is running. Of several it is the one with the largest share.
    pub fn running_rule(&self, rules: &RuleProfiles) -> Option<RuleId> {
        let rule_of = |activity: &Activity| match *activity {
            Activity::Commit(flow) => {
                rules.writers[flow].rules.iter().copied().max_by_key(|&rule| rules.entries[rule].uncommitted)
            }
            Activity::Turns => self.turns.iter().max_by(|one, other| one.1.total_cmp(&other.1)).map(|it| it.0.rule),
            other => other.rule(),
        };
        self.failed.iter().chain(&self.beside).chain([&self.activity]).find_map(rule_of)
    }
}

fn charge_commit(profile: &mut Profile, flow: FlowId, seconds: f64) {
    if let Some(data) = profile.operators.receivers[flow] {
        profile.operators.data[data].seconds += seconds;
    }
    let writers = &profile.rules.writers[flow].rules;
    let total: u64 = writers.iter().map(|&rule| profile.rules.entries[rule].uncommitted).sum();
    for at in 0..writers.len() {
        let rule = profile.rules.writers[flow].rules[at];
        let share = profile.rules.entries[rule].uncommitted as f64 / total as f64;
        charge_rule(profile, rule, Work::Committing, seconds * share);
    }
    if total == 0 {
        profile.parts.add(Work::Other, seconds);
    }
}

fn charge_rule(profile: &mut Profile, rule: RuleId, work: Work, seconds: f64) {
    profile.parts.add(work, seconds);
    profile.rules.add_time(rule, work, seconds);
    profile.rounds.add(rule, &mut profile.rules.entries[rule].in_round, seconds, 0);
}
