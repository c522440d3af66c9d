//! The profile of a run. Its fields are those of the JSON, which `docs/profiling.md` describes.

use draupnir_planner::FlowId;
use serde::Serialize;

use super::json::JsonId;
use super::operators::{Moment, OperatorProfiles};
use super::progress::Phase;
use super::rounds::RoundSeries;
use super::rules::{RuleProfiles, WorkTimes};
use super::samples::UsageSeries;
use super::thrashing::Thrashing;

/// The version of the JSON changes when a field goes or changes its meaning, and not when one is added.
pub(super) const VERSION: u32 = 1;

/// All that is known of a run. A copy is cheap, so writing one out does not hold up the run.
#[derive(Clone, Default, Serialize)]
pub(super) struct Profile {
    #[serde(skip)]
    pub phase: Phase,
    #[serde(skip)]
    pub round: u64,
    pub version: u32,
    /// The engine's version. It comes early, since the command tells an older profile from other JSON by its start.
    pub draupnir: &'static str,
    pub program: String,
    pub outcome: RunOutcome,
    pub error: Option<String>,
    pub position: RunPosition,
    pub seconds: f64,
    pub threads: usize,
    pub work: f64,
    pub span: f64,
    pub tuples: u64,
    pub derived: u64,
    pub budget: usize,
    pub peak_memory: usize,
    pub peak_disk: usize,
    pub spilled: u64,
    pub read_back: u64,
    pub thrashing: Option<Thrashing>,
    pub all_strata: usize,
    pub parts: WorkTimes,
    pub strata: Vec<StratumProfile>,
    pub rules: RuleProfiles,
    pub inputs: Vec<Transfer>,
    pub outputs: Vec<Transfer>,
    #[serde(flatten)]
    pub operators: OperatorProfiles,
    pub rounds: RoundSeries,
    pub samples: UsageSeries,
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum RunOutcome {
    #[default]
    Running,
    Finished,
    Failed,
    Interrupted,
}

/// Where a run is, or where it failed.
#[derive(Clone, Default, Serialize)]
#[serde(tag = "phase", rename_all = "lowercase")]
pub(super) enum RunPosition {
    #[default]
    Starting,
    Loading {
        relation: Option<String>,
    },
    Writing {
        relation: Option<String>,
    },
    Evaluating {
        stratum: usize,
        round: u64,
        rule: Option<JsonId<'R'>>,
    },
    /// This variant is written as null.
    #[serde(untagged)]
    Finished,
}

#[derive(Clone, Default, Serialize)]
pub(super) struct StratumProfile {
    #[serde(skip)]
    pub first_member: FlowId,
    pub stratum: usize,
    pub relations: Vec<String>,
    pub recursive: bool,
    pub sliced: bool,
    pub start: f64,
    pub seconds: f64,
    pub span: f64,
    pub rounds: u64,
    pub tuples: u64,
}

/// The loading or the writing of one relation.
#[derive(Clone, Serialize)]
pub(super) struct Transfer {
    pub relation: String,
    pub start: f64,
    pub seconds: f64,
    pub rows: u64,
    pub operator: Option<JsonId<'C'>>,
}

impl Profile {
    pub fn moment(&self) -> Moment {
        Moment { stratum: self.strata.len(), round: self.round }
    }

    /// The outputs while the run writes, and otherwise the inputs.
    pub fn transfers(&mut self) -> &mut Vec<Transfer> {
        if self.phase == Phase::Writing { &mut self.outputs } else { &mut self.inputs }
    }

    /// Adds time and rows to a load or an output, and to its operator.
    pub fn add_to_transfer(&mut self, at: usize, seconds: f64, rows: u64) {
        let Some(transfer) = self.transfers().get_mut(at) else { return };
        transfer.seconds += seconds;
        transfer.rows += rows;
        let operator = transfer.operator.map(|id| id.0);
        self.operators.add(operator, seconds, rows);
    }

    pub fn running_stratum(&mut self) -> Option<&mut StratumProfile> {
        self.strata.last_mut().filter(|_| self.phase == Phase::Evaluating)
    }
}
