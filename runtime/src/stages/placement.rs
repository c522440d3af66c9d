//! Finds the data operators that a stage reads, picks those to hold in memory, and runs the stage over them.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use draupnir_compute::{Environment, Meter, Pipeline};
use draupnir_cursors::{Access, Backing, Cursor, Error, Footprint, Result, Version};
use draupnir_planner::{FlowId, Promise, StepRows};
use draupnir_storage::Settled;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{Compiled, Destination, FirstRows, Half};
use crate::flows::{DataOperator, Flows, Prefetched, Shares};
use crate::profile::Tag;

/// Up to so many probes for each block, a good part of the blocks is never read: probes mostly come in clusters.
const PROBES_PER_BLOCK: f64 = 4.0;

/// A stage whose data operators exist.
pub(crate) struct Placed<'c> {
    pub compiled: &'c Compiled,
    /// For each read, the scan first: the place of its data operator in its flow, and how it is held.
    pub(super) places: SmallVec<[(usize, Access); 8]>,
    /// The reads that are paged though they would fit, because they are likely to need few of their blocks.
    pub(super) sparse: Vec<usize>,
    /// The column of the scan that has provisional ids, with the real ones.
    pub(super) provisional: Option<(usize, &'c Settled)>,
}

/// What has come of running a stage.
pub(crate) struct Outcome {
    /// Whether an operation failed.
    pub has_failed: bool,
    /// Whether it ended early, because it made far more rows than its plan expected.
    pub has_given_up: bool,
    /// Whether it ended early because the dictionary has moved to disk, so that it must be placed anew and run again.
    pub must_restart: bool,
    /// The time that its threads took together.
    pub work: Duration,
    /// The rows of each step.
    pub rows: SmallVec<[StepRows; 8]>,
}

impl<'c> Placed<'c> {
    /// Builds the data operators that a stage reads, and picks those to hold in memory, the smallest first.
    pub fn new(flows: &mut Flows, compiled: &'c Compiled, probes: f64) -> Result<Self> {
        flows.require_room()?;
        let mut places = SmallVec::new();
        let mut ensure = |read| flows.ensure(read).map(|at| places.push((at, Access::Resident)));
        compiled.stage.scan.iter().try_for_each(&mut ensure)?;
        compiled.stage.steps.iter().try_for_each(|step| step.reads().iter().try_for_each(&mut ensure))?;
        let mut placed = Self { compiled, places, sparse: Vec::new(), provisional: None };
        placed.places[..compiled.stage.scan.iter().len()].iter_mut().for_each(|scan| scan.1 = Access::Paged);
        let footprints = placed.probed().map(|index| placed.footprint(flows, index));
        let (bytes, is_spilled) = footprints.fold((0, false), |(bytes, any), it| (bytes + it.bytes, any || it.spilled));
        let Environment { symbols, budget, .. } = &*flows.environment;
        let is_tight = bytes > flows.room() || budget.bytes_written() > 0;
        if is_tight && symbols.held_bytes() > budget.limit() / 8 {
            flows.require_exclusive()?;
            symbols.shrink()?;
        }
        if is_tight || is_spilled {
            placed.pick_resident(flows, probes);
        }
        Ok(placed)
    }

    /// Pages the data operators that do not fit beside the smaller ones, and those of which few blocks are needed.
    fn pick_resident(&mut self, flows: &Flows, probes: f64) {
        let compiled = self.compiled;
        let size = |index: usize| {
            let Footprint { bytes, spilled } = self.footprint(flows, index);
            (bytes, (compiled.sources[index], self.places[index].0), spilled, index)
        };
        let mut sizes: Vec<_> = self.probed().map(size).collect();
        sizes.sort_unstable();
        self.places.iter_mut().for_each(|place| place.1 = Access::Paged);
        // Fetched strings and their sort need the other half.
        let mut room = flows.room() / if self.fetched(flows).is_empty() { 1 } else { 2 };
        for same in sizes.chunk_by(|one, other| one.1 == other.1) {
            let (bytes, ((flow, _), at), spilled, _) = same[0];
            let Some(left) = room.checked_sub(bytes) else { continue };
            let own =
                || same.iter().map(|&(.., index)| compiled.probes_of(flows, index).unwrap_or(probes)).sum::<f64>();
            if spilled && own() * flows.states[flow].operators[at].block_bytes < bytes as f64 * PROBES_PER_BLOCK {
                self.sparse.extend(same.iter().map(|&(.., index)| index));
            } else {
                room = left;
                same.iter().for_each(|&(.., index)| self.places[index].1 = Access::Resident);
            }
        }
    }

    /// The indexes of all reads but the scan.
    fn probed(&self) -> Range<usize> {
        self.compiled.stage.scan.iter().len()..self.places.len()
    }

    /// The backing and the version of the read at an index.
    pub fn source<'f>(&self, flows: &'f Flows, index: usize) -> (&'f dyn Backing, Version) {
        let (flow, version) = self.compiled.sources[index];
        (flows.states[flow].operators[self.places[index].0].backing.as_ref(), version)
    }

    /// The data operator that it scans.
    pub(super) fn scanned<'f>(&self, flows: &'f Flows) -> Option<&'f DataOperator> {
        self.compiled.stage.scan.as_ref().map(|scan| &flows.states[scan.flow()].operators[self.places[0].0])
    }

    fn footprint(&self, flows: &Flows, index: usize) -> Footprint {
        let (backing, version) = self.source(flows, index);
        backing.footprint(version)
    }

    /// The flow and the place of a complete data operator that is too large for memory, and that the stage reads from front to
    /// back by the first column of its own target's delta. It reads no other from disk.
    pub(super) fn swept(&self, flows: &Flows) -> Option<(FlowId, usize)> {
        let Compiled { stage, sources, .. } = self.compiled;
        let reads = stage.steps.iter().flat_map(|step| step.reads().iter().map(move |read| (step, read)));
        let mut paged = reads.zip(self.probed()).filter(|&(_, index)| self.places[index].1 == Access::Paged);
        let ((step, read), index) = paged.next().filter(|_| paged.next().is_none())?;
        let scans_delta = sources[0] == (stage.target, Version::New) && self.places[0].0 == 0;
        let key = step.sought_by(read);
        let is_ordered =
            self.scanned(flows)?.promise == Promise::Sorted && !key.is_empty() && stage.is_ordered_by(&key);
        (scans_delta && is_ordered && flows.states[read.flow()].complete && !self.sparse.contains(&index))
            .then_some((read.flow(), self.places[index].0))
    }

    /// Whether all that some stages probe can be in memory at once.
    pub fn fit_together(flows: &Flows, stages: &[Placed]) -> bool {
        let operator = |(placed, index): (&Placed, usize)| {
            let (flow, version) = placed.compiled.sources[index];
            (flow, placed.places[index].0, version)
        };
        flows.fit_together(
            stages.iter().flat_map(|placed| placed.probed().map(move |index| (placed, index))).map(operator),
        )
    }

    /// The bytes of all that the stage reads and adds to.
    fn working_set(&self, flows: &Flows) -> usize {
        let stage = &self.compiled.stage;
        let reads = self.compiled.sources.iter().zip(&self.places).map(|(&(flow, _), &(at, _))| (flow, at));
        let operators: BTreeSet<_> = reads.chain([(stage.target, 0)]).collect();
        let operators = operators.into_iter().filter_map(|(flow, at)| flows.states[flow].operators.get(at));
        let texts = if stage.uses_dictionary() { flows.environment.symbols.text_bytes() } else { 0 };
        operators.map(|operator| operator.backing.footprint(Version::All).bytes).sum::<usize>() + 2 * texts
    }

    /// Notes that the stage runs, and on which data operators.
    pub fn note(&self, flows: &Flows, in_slices: bool) {
        let Compiled { stage, tag, .. } = self.compiled;
        if flows.recorder.is_on() && flows.workspace.budget().bytes_written() > 0 {
            let bytes = self.working_set(flows);
            flows.recorder.note(|record| record.note_working_set(tag.rule, bytes));
        }
        if tag.operator.is_some() {
            let reads =
                stage.reads().zip(&self.places).map(|(read, &(at, _))| flows.states[read.flow()].operators[at].noted);
            flows.recorder.note(|record| record.ran(*tag, reads, flows.noted(stage.target), in_slices));
        }
    }

    fn cursor<'f>(&self, flows: &'f Flows, index: usize) -> Result<Box<dyn Cursor + 'f>> {
        let (backing, version) = self.source(flows, index);
        backing.cursor(version, self.places[index].1)
    }

    /// Opens one thread's pipeline.
    pub fn pipeline<'f>(&'f self, flows: &'f Flows, meter: Option<Meter<'f>>) -> Result<Pipeline<'f>> {
        let opener = Box::new(move |place: usize| self.cursor(flows, self.probed().start + place));
        Pipeline::new(&self.compiled.operator, &flows.environment, opener, meter)
    }

    /// Runs the stage on the workers.
    pub fn run(&self, flows: &Flows, shares: Shares, destination: Destination) -> Result<Outcome> {
        let Compiled { stage, tag, half, .. } = self.compiled;
        let rows = SmallVec::from_elem(StepRows::default(), stage.steps.len());
        let total = Mutex::new(Outcome {
            has_failed: false,
            has_given_up: false,
            must_restart: false,
            work: Duration::ZERO,
            rows,
        });
        let prefetched = match &stage.scan {
            Some(scan) => {
                let fetched = self.fetched(flows);
                let texts = fetched.of_scan(flows, scan.depth());
                Prefetched::of_scan((flows.workspace, &flows.environment), self.source(flows, 0), texts, shares)?
            }
            None => Prefetched::nothing(shares),
        };
        let shares = prefetched.shares;
        let patience = self.compiled.patience(flows, flows.workspace.workers().min(shares.count()), destination);
        let keeps_ranges = shares.count() > 1 && stage.keeps_ranges();
        // The rows between the halves of a stage are nobody's, but they show that the run is alive.
        let is_derived = destination.diversion.is_none() && *half != Some(Half::First);
        let may_restart = destination.may_restart && !stage.exact && stage.uses_dictionary();
        let is_thrashing = flows.watch_dictionary();
        let must_stop = || {
            let is_due = is_thrashing();
            if is_due {
                total.lock().must_restart = true;
            }
            is_due
        };
        flows.workspace.share(shares.count(), |tasks| {
            let start = Instant::now();
            let mut pipeline =
                self.pipeline(flows, flows.recorder.meter_of(if is_derived { *tag } else { Tag::default() }, None))?;
            pipeline.stop_at_failure(destination.stops_at_failure);
            pipeline.set_patience(patience);
            self.provisional.into_iter().for_each(|(column, settled)| pipeline.patch_scan(column, settled.patcher()));
            if may_restart {
                pipeline.stop_if(&must_stop);
            }
            let mut sink = match destination.diversion {
                Some(open) => open(),
                None if stage.one_row_is_enough => Box::new(FirstRows(flows.sink_of(stage.target)?, 1)),
                None => flows.sink_of(stage.target)?,
            };
            let outcome = match &stage.scan {
                Some(_) => {
                    let mut cursor = self.cursor(flows, 0)?;
                    tasks.take_while(|_| !total.lock().has_given_up).try_for_each(|task| {
                        prefetched.during(&flows.environment.symbols, task, || {
                            pipeline.scan(cursor.as_mut(), shares.get(task), sink.as_mut())
                        })?;
                        if keeps_ranges { sink.end_range() } else { Ok(()) }
                    })
                }
                None => pipeline.feed(&[], 1, sink.as_mut()),
            };
            if !matches!(outcome, Err(Error::Stopped)) {
                outcome?;
            }
            total.lock().has_given_up |= pipeline.has_given_up();
            sink.finish()?;
            let mut total = total.lock();
            total.work += start.elapsed();
            total.has_failed |= pipeline.is_suspect();
            pipeline.add_rows_to(&mut total.rows);
            Ok(())
        })?;
        Ok(total.into_inner())
    }
}
