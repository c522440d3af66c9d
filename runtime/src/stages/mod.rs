//! Runs one compute operator on all workers.
//!
//! Its probes go to data operators that are held in memory, as many as fit. At one that does not, the stage is broken in
//! two: see [`breaks`].

mod breaks;
mod placement;
mod texts;

pub(crate) use self::placement::{Outcome, Placed};

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use draupnir_compute::{Operator, Patience};
use draupnir_cursors::{Error, Result, Sink, Version, Word};
use draupnir_planner::{FlowId, Stage, Step, StepRows};

use self::breaks::Break;
use crate::flows::{Flows, SLOW_CALL_COST, morsels};
use crate::profile::Tag;

/// The nanoseconds of a stage's cost that stand for one probe.
pub(crate) const PROBE_COST: f64 = 20.0;

/// A stage is given up once it has made so many times the rows that its estimated cost would pay for, at
/// [`PROBE_COST`] each. Estimates are often a few times off, and the plan is then still the best.
const TOLERATED_ERROR: f64 = 16.0;

/// Any stage may make so many rows. They take about as long as a new plan does.
const TOLERATED_ROWS: usize = 32 << 10;

/// A stage that has scanned this fraction of its rows gets that many times the patience, which is enough to finish unless
/// the later rows are worse.
const WELL_UNDER_WAY: u64 = 4;

/// Two morsels of a stage that sweeps both read the block in which they meet, so it has no more than keep the workers even.
const SWEEPING_MORSELS_PER_WORKER: usize = 8;

/// A stage, ready to run. It holds nothing of the epoch that compiled it.
#[derive(Clone)]
pub(crate) struct Compiled {
    pub stage: Stage,
    pub operator: Arc<Operator>,
    /// What each cursor of the stage reads, the scan first.
    sources: Box<[(FlowId, Version)]>,
    pub tag: Tag,
    /// Whether it is the first or the second half of a broken stage. The whole is what the profile shows.
    half: Option<Half>,
    /// Whether it calls a function that may be slow, and has yet to be timed.
    may_be_slow: bool,
    /// The nanoseconds for each scanned row that its plan expected.
    estimate: f64,
    /// The rows that it has scanned, and those of each step, in all its runs.
    scanned: u64,
    pub rows: Vec<StepRows>,
    /// The rows that it scanned when its turn last came.
    pub last_scanned: u64,
    /// Whether its last run ended early, so that its query needs another plan.
    pub has_given_up: bool,
    /// The flow and the place of the data operator that its last run [swept](Placed::swept), if there was one.
    pub swept: Option<(FlowId, usize)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Half {
    First,
    Second,
}

/// Where the rows of a stage go. The default is its target, to the end of its scan.
#[derive(Clone, Copy, Default)]
pub(crate) struct Destination<'a> {
    /// Opens a sink for rows that go to no flow.
    pub diversion: Option<&'a (dyn Fn() -> Box<dyn Sink + 'a> + Sync)>,
    /// Whether the scan ends as soon as an operation has failed.
    pub stops_at_failure: bool,
    /// If the stage may be given up, the number of plans of its query that have been. Each makes it more patient.
    pub given_up: Option<u32>,
    /// Whether a row may come twice, so that a stage may start again when the dictionary has moved to disk.
    pub may_restart: bool,
}

impl Destination<'_> {
    /// The destination of an earlier stage, whose rows stay in the dataflow.
    pub fn inner(self) -> Self {
        Self { diversion: None, ..self }
    }
}

impl Compiled {
    pub fn new(flows: &Flows, stage: Stage) -> Result<Self> {
        flows.tuning.count(|counts| counts.operators += 1);
        let operator = Arc::new(Operator::compile(&stage, &flows.environment)?);
        let may_be_slow =
            stage.calls(|id| flows.program.functors[id].function.as_ref().is_some_and(|it| it.may_be_slow()));
        Ok(Self {
            operator,
            sources: stage.reads().map(|read| (read.flow(), read.version())).collect(),
            tag: Tag::default(),
            half: None,
            may_be_slow,
            estimate: stage.cost_per_row,
            rows: vec![StepRows::default(); stage.steps.len()],
            scanned: 0,
            last_scanned: 0,
            has_given_up: false,
            swept: None,
            stage,
        })
    }

    /// The nanoseconds by which its rows are shared out.
    pub fn row_cost(&self) -> f64 {
        if self.may_be_slow { self.stage.cost_per_row.max(SLOW_CALL_COST) } else { self.stage.cost_per_row }
    }

    /// Learns from a run.
    fn note_run(&mut self, flows: &Flows, outcome: &Outcome) {
        self.stage.cost_per_row = outcome.work.as_nanos() as f64 / self.scanned_rows(flows) as f64;
        self.scanned += self.scanned_rows(flows);
        self.may_be_slow = false;
        self.has_given_up = outcome.has_given_up;
        for (total, rows) in self.rows.iter_mut().zip(&outcome.rows) {
            total.taken += rows.taken;
            total.given += rows.given;
        }
    }

    /// The probes that a run is likely to make with the read at an index, if earlier runs have shown that.
    fn probes_of(&self, flows: &Flows, index: usize) -> Option<f64> {
        let steps = self.stage.steps.iter().zip(&self.rows).flat_map(|it| std::iter::repeat_n(it, it.0.reads().len()));
        let (step, rows) = steps.into_iter().nth(index - self.stage.scan.iter().len())?;
        let is_counted = self.scanned > 0 && !matches!(step, Step::Union(_));
        is_counted.then(|| self.scanned_rows(flows) as f64 * (rows.taken + 1) as f64 / self.scanned as f64)
    }

    /// The patience of each of some threads. A stage whose rows must come exactly once cannot start again.
    fn patience(&self, flows: &Flows, threads: usize, destination: Destination) -> Patience {
        let Some(given_up) = destination.given_up.filter(|_| !self.stage.exact) else {
            return Patience::ENDLESS;
        };
        let scanned = self.scanned_rows(flows) / threads as u64;
        let expected = scanned as f64 * self.estimate / PROBE_COST;
        let tolerated = flows
            .workspace
            .scaled((TOLERATED_ERROR * expected) as usize, 0)
            .max(flows.workspace.scaled(TOLERATED_ROWS, 8));
        // The patience grows fourfold each time, so all that is lost is less than the last attempt.
        let rows = (tolerated as u64).saturating_mul(4_u64.saturating_pow(given_up));
        Patience { rows, until_scanned: scanned / WELL_UNDER_WAY, bonus: rows.saturating_mul(WELL_UNDER_WAY) }
    }

    pub fn scanned_rows(&self, flows: &Flows) -> u64 {
        self.stage.scan.as_ref().map_or(1, |scan| flows.states[scan.flow()].rows(scan.version()))
    }

    /// A guess at the nanoseconds of its next run, if it scans as many rows as in its last.
    pub fn last_work(&self) -> f64 {
        self.last_scanned as f64 * self.row_cost()
    }

    /// Runs the stage, and says whether an operation failed. Steps before `ordered` are not broken off again.
    pub fn run(&mut self, flows: &mut Flows, destination: Destination, ordered: usize) -> Result<bool> {
        self.swept = None;
        let rows = self.scanned_rows(flows);
        self.last_scanned = rows;
        if rows == 0 {
            return Ok(false);
        }
        let probes = rows as f64 * (self.stage.cost_per_row / PROBE_COST).max(1.0);
        let placed = Placed::new(flows, self, probes)?;
        let first_break = Break::first(flows, &placed, probes, ordered);
        first_break.iter().try_for_each(|_| flows.require_exclusive())?;
        if let Some(state) = self.stage.scan.as_ref().map(|scan| &flows.states[scan.flow()]).filter(|it| it.complete) {
            state.scans.fetch_add(1, Relaxed);
        }
        if self.half.is_none() {
            placed.note(flows, false);
            first_break.iter().for_each(|_| flows.recorder.note(|record| record.broken(self.tag)));
        }
        if let Some(first_break) = first_break {
            return first_break.run(flows, self, Destination { given_up: None, ..destination });
        }
        let swept = placed.swept(flows);
        let most_morsels = swept.map_or(usize::MAX, |_| SWEEPING_MORSELS_PER_WORKER * flows.workspace.workers());
        let shares = morsels(flows.workspace, rows, self.row_cost()).at_most(most_morsels);
        let outcome = placed.run(flows, shares, destination)?;
        drop(placed);
        self.swept = swept;
        if outcome.must_restart {
            return Ok(self.run(flows, destination, ordered)? || outcome.has_failed);
        }
        self.note_run(flows, &outcome);
        Ok(outcome.has_failed)
    }
}

/// Takes so many rows, and then ends the scan.
pub(crate) struct FirstRows<'a>(pub Box<dyn Sink + 'a>, pub usize);

impl Sink for FirstRows<'_> {
    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        let rows = rows.min(self.1);
        self.1 -= rows;
        self.0.push(columns, rows)?;
        if self.1 == 0 { Err(Error::Stopped) } else { Ok(()) }
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.0.finish()
    }
}
