//! Runs one compute operator on all workers.
//!
//! Its probes go to data operators that are held in memory, as many as fit. At one that does not, the stage is broken in
//! two: see [`breaks`](super::breaks).

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use draupnir_cursors::{Access, Backing, Cursor, Error, Morsel, Result, Sink, Word};
use draupnir_planner::{Read, Stage};
use draupnir_storage::Workspace;
use smallvec::SmallVec;

use super::Scheduler;
use super::breaks::Break;
use crate::compute::{Operator, Pipeline};
use crate::profile::Tag;

/// Nanoseconds of work. Below the first, waking another thread costs more than it saves. The second makes a morsel.
pub(super) const LEAST_SHARED_WORK: usize = 100_000;
const MORSEL_WORK: usize = 400_000;

/// What a call that may be slow is taken to cost, so that even a few are shared out one by one.
pub(super) const DOUBTFUL_COST: f64 = MORSEL_WORK as f64;

/// Enough for workers to finish together when some morsels are far slower than others.
const MOST_MORSELS_PER_WORKER: usize = 32;

/// About the size of a block. With fewer probes than blocks, reading one for each is the cheapest there is.
pub(super) const BLOCK_BYTES: f64 = 65536.0;

/// The nanoseconds of a stage's cost that stand for one probe.
pub(super) const PROBE_COST: f64 = 20.0;

/// A division of a scan.
#[derive(Clone, Copy)]
pub(super) struct Morsels(usize);

/// Divides a scan whose rows each take about `cost` nanoseconds.
pub(super) fn morsels(workspace: &Workspace, rows: u64, cost: f64) -> Morsels {
    let (work, workers) = ((rows as f64 * cost) as usize, workspace.workers());
    if workers == 1 || work < workspace.scaled(LEAST_SHARED_WORK, 0) {
        return Morsels(rows.min(1) as usize);
    }
    let count = workspace.scaled(work / MORSEL_WORK, 5).clamp(workers, MOST_MORSELS_PER_WORKER * workers);
    Morsels(count.min(rows as usize))
}

impl Morsels {
    pub const ONE: Self = Self(1);

    pub fn len(self) -> usize {
        self.0
    }

    pub fn get(self, index: usize) -> Morsel {
        Morsel { index, count: self.0 }
    }
}

/// A stage, ready to run.
pub(super) struct Compiled {
    pub stage: Stage,
    pub operator: Operator,
    pub tag: Tag,
    /// Whether it is the first or the second half of a broken stage. The whole is what the profile shows.
    pub half: Option<Half>,
    /// Whether it calls a function that may be slow, and has yet to be timed.
    pub is_doubtful: bool,
}

impl Compiled {
    /// The nanoseconds by which its rows are shared out.
    pub fn row_cost(&self) -> f64 {
        if self.is_doubtful { self.stage.cost_per_row.max(DOUBTFUL_COST) } else { self.stage.cost_per_row }
    }

    pub fn measured(&mut self, cost_per_row: f64) {
        (self.stage.cost_per_row, self.is_doubtful) = (cost_per_row, false);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Half {
    First,
    Second,
}

/// Opens a sink for rows that go to no flow.
pub(super) type Diversion<'a> = &'a (dyn Fn() -> Box<dyn Sink + 'a> + Sync);

/// For each read of a stage, the scan first: the place of its data operator in its flow, and how it is held.
pub(super) type Placement = SmallVec<[(usize, Access); 4]>;

/// A stage whose data operators exist.
pub(super) type Placed<'a> = (&'a Compiled, Placement);

impl Scheduler<'_> {
    pub(super) fn compile(&self, stage: Stage) -> Result<Compiled> {
        let operator = Operator::compile(&stage, self.environment.context())?;
        let is_doubtful =
            stage.calls(|id| self.program.functors[id].function.as_ref().is_some_and(|it| it.may_be_slow()));
        Ok(Compiled { operator, stage, tag: Tag::default(), half: None, is_doubtful })
    }

    pub(super) fn backing(&self, read: &Read, at: usize) -> &dyn Backing {
        self.flows.states[read.flow()].operators[at].backing.as_ref()
    }

    /// Builds the data operators that a stage reads, and picks those to hold in memory, the smallest first.
    pub(super) fn place(&mut self, stage: &Stage, probes: f64) -> Result<Placement> {
        let ensure = |read| Ok((self.flows.ensure(read)?, Access::Paged));
        let mut placement: Placement = stage.reads().map(ensure).collect::<Result<_>>()?;
        let footprint = |(index, read): (usize, &Read)| {
            let footprint = self.backing(read, placement[index].0).footprint(read.version());
            (footprint.bytes, (read.flow(), placement[index].0, read.version()), footprint.spilled, index)
        };
        let mut sizes: SmallVec<[_; 4]> =
            stage.reads().enumerate().skip(stage.scan.iter().len()).map(footprint).collect();
        sizes.sort_unstable();
        let (symbols, budget) = (&self.environment.symbols, self.workspace.budget());
        let is_tight = sizes.iter().map(|size| size.0).sum::<usize>() > self.flows.room() || budget.bytes_written() > 0;
        if is_tight && symbols.held_bytes() > budget.limit() / 8 {
            symbols.shrink()?;
        }
        let mut room = self.flows.room();
        for same in sizes.chunk_by(|one, other| one.1 == other.1) {
            let (bytes, (flow, at, _), spilled, _) = same[0];
            if bytes <= room && !(spilled && probes * self.flows.states[flow].operators[at].block_bytes < bytes as f64)
            {
                room -= bytes;
                same.iter().for_each(|&(.., index)| placement[index].1 = Access::Resident);
            }
        }
        Ok(placement)
    }

    /// Whether all that some stages probe can be in memory at once.
    pub(super) fn fit_together(&self, stages: &[Placed]) -> bool {
        let mut held = Vec::new();
        for (Compiled { stage, .. }, placement) in stages {
            for (read, &(at, _)) in stage.reads().zip(placement).skip(stage.scan.iter().len()) {
                held.push((read.flow(), at, self.backing(read, at).footprint(read.version()).bytes));
            }
        }
        held.sort_unstable();
        held.dedup();
        held.iter().map(|&(.., bytes)| bytes).sum::<usize>() <= self.flows.room()
    }

    /// The cursors of the steps of a stage.
    pub(super) fn cursors(&self, stage: &Stage, placement: &Placement) -> Result<Vec<Box<dyn Cursor + '_>>> {
        let steps = stage.reads().zip(placement).skip(stage.scan.iter().len());
        steps.map(|(read, &(at, access))| self.backing(read, at).cursor(read.version(), access)).collect()
    }

    pub(super) fn scanned_rows(&self, stage: &Stage) -> u64 {
        stage.scan.as_ref().map_or(1, |scan| self.flows.states[scan.flow()].rows(scan.version()))
    }

    pub(super) fn note_scan(&mut self, stage: &Stage) {
        if let Some(state) = stage.scan.as_ref().map(|scan| &mut self.flows.states[scan.flow()]) {
            state.scans += u64::from(state.complete);
        }
    }

    /// Runs a stage, and says whether an operation failed. Steps before `ordered` are not broken off again.
    pub(super) fn run_stage(
        &mut self,
        compiled: &mut Compiled,
        diversion: Option<Diversion>,
        ordered: usize,
    ) -> Result<bool> {
        let stage = &compiled.stage;
        let rows = self.scanned_rows(stage);
        if rows == 0 {
            return Ok(false);
        }
        self.note_scan(stage);
        let probes = rows as f64 * (stage.cost_per_row / PROBE_COST).max(1.0);
        let placement = self.place(stage, probes)?;
        let first_break = self.first_break(stage, &placement, probes, ordered);
        if compiled.half.is_none() {
            self.note_stage(compiled, &placement, false);
            first_break.iter().for_each(|_| self.recorder().note(|record| record.broken(compiled.tag)));
        }
        match first_break {
            Some(Break::Before(step, key)) => return self.run_with_sorted_probes(compiled, step, &key, diversion),
            Some(Break::After(step, made)) => return self.run_with_deferred_ids(compiled, step, made, diversion),
            None => {}
        }
        let (shares, start) = (morsels(self.workspace, rows, compiled.row_cost()), Instant::now());
        let suspect = self.run_morsels(compiled, &placement, shares, diversion)?;
        let threads = self.workspace.workers().min(shares.len());
        compiled.measured(start.elapsed().as_nanos() as f64 * threads as f64 / rows as f64);
        Ok(suspect)
    }

    pub(super) fn run_morsels(
        &self,
        compiled: &Compiled,
        placement: &Placement,
        shares: Morsels,
        diversion: Option<Diversion>,
    ) -> Result<bool> {
        let (Compiled { stage, operator, tag, half, .. }, suspect) = (compiled, AtomicBool::new(false));
        let keeps_ranges = shares.len() > 1 && stage.keeps_ranges();
        self.workspace.share(shares.len(), |tasks| {
            // The rows between the halves of a stage are nobody's, but they show that the run is alive.
            let is_derived = diversion.is_none() && *half != Some(Half::First);
            let meter = self.recorder().meter_of(if is_derived { *tag } else { Tag::default() }, None);
            let mut pipeline = Pipeline::new(operator, self.environment, self.cursors(stage, placement)?, meter)?;
            pipeline.stop_at_failure(self.stops_at_failure);
            let mut sink = match diversion {
                Some(open) => open(),
                None => self.sink_of(stage.target)?,
            };
            if stage.one_row_is_enough && diversion.is_none() {
                sink = Box::new(FirstRows(sink, 1));
            }
            if let Some(scan) = &stage.scan {
                let mut cursor = self.backing(scan, placement[0].0).cursor(scan.version(), Access::Paged)?;
                for task in tasks {
                    match pipeline.scan(cursor.as_mut(), shares.get(task), sink.as_mut()) {
                        Err(Error::Stopped) => break,
                        outcome => outcome?,
                    }
                    if keeps_ranges {
                        sink.end_range()?;
                    }
                }
            } else {
                match pipeline.feed(&[], 1, sink.as_mut()) {
                    Err(Error::Stopped) => {}
                    outcome => outcome?,
                }
            }
            suspect.fetch_or(pipeline.is_suspect(), Ordering::Relaxed);
            sink.finish()
        })?;
        Ok(suspect.into_inner())
    }
}

/// Takes so many rows, and then ends the scan.
pub(super) struct FirstRows<'a>(pub Box<dyn Sink + 'a>, pub usize);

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
