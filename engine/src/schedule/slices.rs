//! Runs a recursion that carries its key, a few keys at a time and with no barrier between rounds.
//!
//! The compute operators are the ordinary ones. Only the data operator works differently: see [`Slices`].

use std::sync::atomic::{AtomicBool, Ordering};

use draupnir_cursors::{Access, Batch, Columns, Cursor, Morsel, Result, Version};
use draupnir_planner::{Shape, Stratum};
use draupnir_storage::{OwnLanes, SharedLanes, Slices};

use super::queries::Prepared;
use super::stages::{Compiled, Placement, morsels};
use super::{SLICED_RUNS, Scheduler};
use crate::compute::{BatchPool, Pipeline};

/// A guess at the nanoseconds for each seed. It is high, because nothing tells how far a slice will grow.
const SEED_COST: f64 = 20_000.0;

/// What slices gain over rounds of the same estimated cost: they merge nothing, and shared lanes join less too.
const OWN_GAIN: f64 = 2.5;
const SHARED_GAIN: f64 = 20.0;

impl Scheduler<'_> {
    /// Adds to the one member what follows from its delta, and says whether that is its fixpoint.
    ///
    /// If not, whatever was added is sound, and ordinary rounds go on from the same delta.
    pub(super) fn run_slices(&mut self, stratum: &Stratum) -> Result<bool> {
        let mut queries: Vec<Prepared> =
            stratum.rounds.iter().map(|task| Prepared::new(&task.query, Shape::Sliced, SLICED_RUNS)).collect();
        self.refresh(queries.iter_mut())?;
        if !self.slices_pay(stratum, &queries)? {
            return Ok(false);
        }
        let (mut stages, mut held) = (Vec::new(), Vec::new());
        for compiled in queries.iter().flat_map(|query| &query.stages) {
            let placement = self.place(&compiled.stage, f64::MAX)?;
            for (read, &(at, _)) in compiled.stage.reads().zip(&placement).skip(1) {
                held.push((read.flow(), at, self.backing(read, at).footprint(read.version()).bytes));
            }
            stages.push((compiled, placement));
        }
        held.sort_unstable();
        held.dedup();
        // Slices probe in no order, so all that they probe must be in memory at once.
        if held.iter().map(|&(.., bytes)| bytes).sum::<usize>() > self.flows.room() {
            return Ok(false);
        }
        self.share_slices(stratum, &stages)
    }

    /// Whether the pipelines of all rules fit at once, and rounds, which may cut bodies and move sets, are no cheaper.
    fn slices_pay(&self, stratum: &Stratum, sliced: &[Prepared]) -> Result<bool> {
        let stages = || sliced.iter().flat_map(|query| &query.stages);
        let batches: usize = stages().map(|compiled| BatchPool::bytes_for(&compiled.operator.widths)).sum();
        if batches * self.workspace.workers() > self.workspace.budget().limit() / 8 {
            return Ok(false);
        }
        let mut in_rounds: Vec<Prepared> =
            stratum.rounds.iter().map(|task| Prepared::new(&task.query, Shape::Any, SLICED_RUNS)).collect();
        self.refresh(in_rounds.iter_mut())?;
        let cost = |queries: &[Prepared]| queries.iter().map(|query| query.cost).sum::<f64>();
        let shared = self.graph.flows[stratum.members[0]].order.len() > 1 && stages().all(|it| it.stage.ignores_key());
        Ok(cost(sliced) <= cost(&in_rounds) * if shared { SHARED_GAIN } else { OWN_GAIN })
    }

    fn share_slices(&self, stratum: &Stratum, stages: &[(&Compiled, Placement)]) -> Result<bool> {
        let receiver = self.flows.states[stratum.members[0]].receiver();
        let (arity, seeds) = (receiver.index.order.len(), receiver.backing.as_ref());
        // With no key, every seed is in the one slice.
        let shares = morsels(self.workspace, if arity == 1 { 1 } else { seeds.rows(Version::New) }, SEED_COST);
        let unfinished = AtomicBool::new(false);
        self.workspace.share(shares.len(), |tasks| {
            let mut pipelines = Vec::new();
            for (compiled, placement) in stages {
                pipelines.push(Pipeline::new(
                    &compiled.operator,
                    self.environment,
                    self.cursors(&compiled.stage, placement)?,
                )?);
            }
            let own_lanes =
                || seeds.sink().map(|sink| Box::new(OwnLanes::new(self.workspace, arity, sink)) as Box<dyn Slices>);
            let mut shared = arity > 1 && stages.iter().all(|(compiled, _)| compiled.stage.ignores_key());
            let mut slices =
                if shared { Box::new(SharedLanes::new(self.workspace, arity, seeds.sink()?)) } else { own_lanes()? };
            let mut cursor = seeds.cursor(Version::New, Access::Paged)?;
            let mut batches = self.environment.batches.take(&[arity; 2])?;
            while !unfinished.load(Ordering::Relaxed)
                && let Some(task) = tasks.next()
            {
                let mut run = |slices: &mut dyn Slices| {
                    run_morsel(cursor.as_mut(), shares.get(task), arity, &mut batches, slices, &mut pipelines)
                };
                run(slices.as_mut())?;
                // A marker takes far less memory for each value than a shared lane does.
                if slices.overflowed() && std::mem::take(&mut shared) {
                    std::mem::replace(&mut slices, own_lanes()?).finish()?;
                    run(slices.as_mut())?;
                }
                // Only rounds can tell whether a failed operation is an error.
                let gave_up = slices.overflowed() || pipelines.iter().any(Pipeline::is_suspect);
                unfinished.fetch_or(gave_up, Ordering::Relaxed);
            }
            self.environment.batches.give_back(batches);
            slices.finish()
        })?;
        Ok(!unfinished.into_inner())
    }
}

/// Takes the keys of one morsel of the seeds to their fixpoint, and hands them over.
fn run_morsel(
    seeds: &mut dyn Cursor,
    morsel: Morsel,
    arity: usize,
    batches: &mut [Batch],
    slices: &mut dyn Slices,
    pipelines: &mut [Pipeline],
) -> Result<()> {
    let (scanned, frontier) = batches.split_at_mut(1);
    seeds.scan(morsel, arity, &mut scanned[0], &mut |batch| {
        let mut rest = batch.leading(arity);
        while !rest[0].is_empty() && !slices.overflowed() {
            let admitted = slices.admit(&rest)?;
            rest = rest.iter().map(|column| &column[admitted..]).collect::<Columns>();
            if !rest[0].is_empty() {
                exhaust(slices, pipelines, &mut frontier[0])?;
                slices.retire()?;
            }
        }
        Ok(())
    })?;
    exhaust(slices, pipelines, &mut frontier[0])?;
    slices.end_range()
}

/// Takes the keys in progress to their fixpoint.
fn exhaust(slices: &mut dyn Slices, pipelines: &mut [Pipeline], frontier: &mut Batch) -> Result<()> {
    loop {
        slices.pop(frontier);
        if frontier.len == 0 || pipelines.iter().any(Pipeline::is_suspect) {
            return Ok(());
        }
        pipelines.iter_mut().try_for_each(|pipeline| pipeline.feed(&frontier.columns, frontier.len, slices))?;
    }
}
