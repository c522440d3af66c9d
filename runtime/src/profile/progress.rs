//! Where a run is at one moment.

use std::time::Duration;

use draupnir_ir::report::Location;

/// What a run is doing. It writes each output as soon as its stratum ends, so evaluating and writing take turns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// It has not yet touched any data.
    #[default]
    Starting,
    /// It reads the inputs.
    Loading,
    /// It applies the rules of a stratum.
    Evaluating,
    /// It writes an output.
    Writing,
    /// It has succeeded or failed.
    Ended,
}

/// Where a run was when its [`Monitor`](crate::Monitor) was asked.
///
/// The counts lag a little, and those of large sets are estimates until their round ends. They depend on the plans, so
/// they may differ between runs.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    pub(crate) phase: Phase,
    pub(crate) elapsed: Duration,
    pub(crate) relation: Option<String>,
    pub(crate) stratum: usize,
    pub(crate) strata: usize,
    pub(crate) round: u64,
    pub(crate) rule: Option<(String, Location)>,
    pub(crate) tuples: u64,
    pub(crate) derived: u64,
    pub(crate) transferred: u64,
    pub(crate) memory: usize,
    pub(crate) budget: usize,
    pub(crate) spilled: u64,
    pub(crate) read_back: u64,
    pub(crate) thrashing: Option<(Location, usize)>,
}

impl Progress {
    /// What it is doing.
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// How long it has run.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// The relation that it loads or writes, or that the busiest rule adds to.
    pub fn relation(&self) -> Option<&str> {
        self.relation.as_deref()
    }

    /// The latest stratum to start, from 1.
    pub fn stratum(&self) -> usize {
        self.stratum
    }

    /// How many strata there are.
    pub fn strata(&self) -> usize {
        self.strata
    }

    /// The round of that stratum, from 1. It is 0 before the first, and where there are none.
    pub fn round(&self) -> u64 {
        self.round
    }

    /// The text and the place of the busiest rule, while it evaluates: one that has run long without a break, or else
    /// the one that has taken longest in this stratum. The text is one line, and may hold control characters.
    pub fn rule(&self) -> Option<(&str, &Location)> {
        self.rule.as_ref().map(|(text, location)| (text.as_str(), location))
    }

    /// The tuples that it has loaded or found so far.
    pub fn tuples(&self) -> u64 {
        self.tuples
    }

    /// The rows that its joins have produced so far, with duplicates.
    pub fn derived(&self) -> u64 {
        self.derived
    }

    /// The rows of [`Self::relation`] that it has loaded or written so far. It is 0 in other phases.
    pub fn transferred(&self) -> u64 {
        self.transferred
    }

    /// The bytes of data and buffers in memory. The budget also has to cover the code, the stacks and the program.
    pub fn memory(&self) -> usize {
        self.memory
    }

    /// The memory budget in bytes.
    pub fn budget(&self) -> usize {
        self.budget
    }

    /// The bytes that it has written to scratch files so far.
    pub fn spilled(&self) -> u64 {
        self.spilled
    }

    /// The bytes that it has read from scratch files so far.
    pub fn read_back(&self) -> u64 {
        self.read_back
    }

    /// If it has read back many times what it has on disk: the place of the rule that has read the most, and the memory
    /// budget in bytes in which all that this rule reads would stay in memory.
    pub fn thrashing(&self) -> Option<(&Location, usize)> {
        self.thrashing.as_ref().map(|(place, budget)| (place, *budget))
    }
}
