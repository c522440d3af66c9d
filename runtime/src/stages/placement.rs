//! Finds the data operators that a stage reads, picks those to hold in memory, and runs the stage over them.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use draupnir_compute::{Environment, Meter, Pipeline};
use draupnir_cursors::{Access, Cursor, Error, Result};
use draupnir_planner::Read;
use smallvec::SmallVec;

use super::{Compiled, Destination, FirstRows, Half};
use crate::flows::{Flows, Shares};
use crate::profile::Tag;

/// A stage whose data operators exist.
pub(crate) struct Placed<'c> {
    pub compiled: &'c Compiled,
    /// For each read, the scan first: the place of its data operator in its flow, and how it is held.
    pub(super) places: SmallVec<[(usize, Access); 4]>,
}

impl<'c> Placed<'c> {
    /// Builds the data operators that a stage reads, and picks those to hold in memory, the smallest first.
    pub fn new(flows: &mut Flows, compiled: &'c Compiled, probes: f64) -> Result<Self> {
        let ensure = |read| Ok((flows.ensure(read)?, Access::Paged));
        let mut placed = Self { compiled, places: compiled.stage.reads().map(ensure).collect::<Result<_>>()? };
        let size = |(index, read, at): (usize, &Read, usize)| {
            let footprint = flows.states[read.flow()].operators[at].backing.footprint(read.version());
            (footprint.bytes, (read.flow(), at, read.version()), footprint.spilled, index)
        };
        let mut sizes: SmallVec<[_; 4]> = placed.probed().map(size).collect();
        sizes.sort_unstable();
        let Environment { symbols, budget, .. } = &flows.environment;
        let is_tight = sizes.iter().map(|size| size.0).sum::<usize>() > flows.room() || budget.bytes_written() > 0;
        if is_tight && symbols.held_bytes() > budget.limit() / 8 {
            symbols.shrink()?;
        }
        let mut room = flows.room();
        for same in sizes.chunk_by(|one, other| one.1 == other.1) {
            let (bytes, (flow, at, _), spilled, _) = same[0];
            if bytes <= room && !(spilled && probes * flows.states[flow].operators[at].block_bytes < bytes as f64) {
                room -= bytes;
                same.iter().for_each(|&(.., index)| placed.places[index].1 = Access::Resident);
            }
        }
        Ok(placed)
    }

    /// Each read but the scan, with its index among all and the place of its data operator.
    fn probed(&self) -> impl Iterator<Item = (usize, &'c Read, usize)> {
        let stage = &self.compiled.stage;
        stage.reads().enumerate().skip(stage.scan.iter().len()).map(|(index, read)| (index, read, self.places[index].0))
    }

    /// Whether all that some stages probe can be in memory at once.
    pub fn fit_together(flows: &Flows, stages: &[Placed]) -> bool {
        let size = |(_, read, at): (_, &Read, usize)| {
            (read.flow(), at, flows.states[read.flow()].operators[at].backing.footprint(read.version()).bytes)
        };
        let mut held: Vec<_> = stages.iter().flat_map(Placed::probed).map(size).collect();
        held.sort_unstable();
        held.dedup();
        held.iter().map(|&(.., bytes)| bytes).sum::<usize>() <= flows.room()
    }

    /// Notes that the stage runs, and on which data operators.
    pub fn note(&self, flows: &Flows, in_slices: bool) {
        let Compiled { stage, tag, .. } = self.compiled;
        if tag.operator.is_some() {
            let reads =
                stage.reads().zip(&self.places).map(|(read, &(at, _))| flows.states[read.flow()].operators[at].noted);
            flows.recorder.note(|record| record.ran(*tag, reads, flows.noted(stage.target), in_slices));
        }
    }

    fn cursor<'f>(&self, flows: &'f Flows, index: usize, read: &Read) -> Result<Box<dyn Cursor + 'f>> {
        let (at, access) = self.places[index];
        flows.states[read.flow()].operators[at].backing.cursor(read.version(), access)
    }

    /// Opens one thread's pipeline.
    pub fn pipeline<'f>(&'f self, flows: &'f Flows, meter: Option<Meter<'f>>) -> Result<Pipeline<'f>> {
        let cursors = self.probed().map(|(index, read, _)| self.cursor(flows, index, read)).collect::<Result<_>>()?;
        Pipeline::new(&self.compiled.operator, &flows.environment, cursors, meter)
    }

    /// Runs the stage on the workers, and says whether an operation failed.
    pub fn run(&self, flows: &Flows, shares: Shares, destination: Destination) -> Result<bool> {
        let Compiled { stage, tag, half, .. } = self.compiled;
        let has_failed = AtomicBool::new(false);
        let keeps_ranges = shares.count() > 1 && stage.keeps_ranges();
        // The rows between the halves of a stage are nobody's, but they show that the run is alive.
        let is_derived = destination.diversion.is_none() && *half != Some(Half::First);
        flows.workspace.share(shares.count(), |tasks| {
            let mut pipeline =
                self.pipeline(flows, flows.recorder.meter_of(if is_derived { *tag } else { Tag::default() }, None))?;
            pipeline.stop_at_failure(destination.stops_at_failure);
            let mut sink = match destination.diversion {
                Some(open) => open(),
                None if stage.one_row_is_enough => Box::new(FirstRows(flows.sink_of(stage.target)?, 1)),
                None => flows.sink_of(stage.target)?,
            };
            let outcome = match &stage.scan {
                Some(scan) => {
                    let mut cursor = self.cursor(flows, 0, scan)?;
                    tasks.map(|task| shares.get(task)).try_for_each(|morsel| {
                        pipeline.scan(cursor.as_mut(), morsel, sink.as_mut())?;
                        if keeps_ranges { sink.end_range() } else { Ok(()) }
                    })
                }
                None => pipeline.feed(&[], 1, sink.as_mut()),
            };
            if !matches!(outcome, Err(Error::Stopped)) {
                outcome?;
            }
            has_failed.fetch_or(pipeline.is_suspect(), Relaxed);
            sink.finish()
        })?;
        Ok(has_failed.into_inner())
    }
}
