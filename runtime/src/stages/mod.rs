//! Runs one compute operator on all workers.
//!
//! Its probes go to data operators that are held in memory, as many as fit. At one that does not, the stage is broken in
//! two: see [`breaks`].

mod breaks;
mod placement;

pub(crate) use self::placement::Placed;

use std::sync::Arc;
use std::time::Instant;

use draupnir_compute::Operator;
use draupnir_cursors::{Error, Result, Sink, Word};
use draupnir_planner::Stage;

use self::breaks::Break;
use crate::flows::{Flows, SLOW_CALL_COST, morsels};
use crate::profile::Tag;

/// The nanoseconds of a stage's cost that stand for one probe.
pub(crate) const PROBE_COST: f64 = 20.0;

/// A stage, ready to run. It holds nothing of the epoch that compiled it.
#[derive(Clone)]
pub(crate) struct Compiled {
    pub stage: Stage,
    pub operator: Arc<Operator>,
    pub tag: Tag,
    /// Whether it is the first or the second half of a broken stage. The whole is what the profile shows.
    half: Option<Half>,
    /// Whether it calls a function that may be slow, and has yet to be timed.
    may_be_slow: bool,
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
        Ok(Self { operator, stage, tag: Tag::default(), half: None, may_be_slow })
    }

    /// The nanoseconds by which its rows are shared out.
    pub fn row_cost(&self) -> f64 {
        if self.may_be_slow { self.stage.cost_per_row.max(SLOW_CALL_COST) } else { self.stage.cost_per_row }
    }

    pub fn measured(&mut self, cost_per_row: f64) {
        self.stage.cost_per_row = cost_per_row;
        self.may_be_slow = false;
    }

    pub fn scanned_rows(&self, flows: &Flows) -> u64 {
        self.stage.scan.as_ref().map_or(1, |scan| flows.states[scan.flow()].rows(scan.version()))
    }

    pub fn note_scan(&self, flows: &mut Flows) {
        if let Some(state) = self.stage.scan.as_ref().map(|scan| &mut flows.states[scan.flow()]) {
            state.scans += u64::from(state.complete);
        }
    }

    /// Runs the stage, and says whether an operation failed. Steps before `ordered` are not broken off again.
    pub fn run(&mut self, flows: &mut Flows, destination: Destination, ordered: usize) -> Result<bool> {
        let rows = self.scanned_rows(flows);
        if rows == 0 {
            return Ok(false);
        }
        self.note_scan(flows);
        let probes = rows as f64 * (self.stage.cost_per_row / PROBE_COST).max(1.0);
        let placed = Placed::new(flows, self, probes)?;
        let first_break = Break::first(flows, &placed, probes, ordered);
        if self.half.is_none() {
            placed.note(flows, false);
            first_break.iter().for_each(|_| flows.recorder.note(|record| record.broken(self.tag)));
        }
        if let Some(first_break) = first_break {
            return first_break.run(flows, self, destination);
        }
        let shares = morsels(flows.workspace, rows, self.row_cost());
        let start = Instant::now();
        let has_failed = placed.run(flows, shares, destination)?;
        let threads = flows.workspace.workers().min(shares.count());
        drop(placed);
        self.measured(start.elapsed().as_nanos() as f64 * threads as f64 / rows as f64);
        Ok(has_failed)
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
