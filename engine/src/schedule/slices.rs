//! Runs a recursion that carries its key, a few keys at a time and with no barrier between rounds.
//!
//! The compute operators are the ordinary ones. Only the data operator works differently: see [`Slices`].

use std::sync::atomic::{AtomicBool, Ordering};

use draupnir_cursors::{Access, Batch, Columns, Cursor, Morsel, Result, Version};
use draupnir_planner::{Shape, Stratum};
use draupnir_storage::{OwnLanes, SharedLanes, Slices};

use super::plans::BATCH_SHARE;
use super::queries::Prepared;
use super::stages::{Compiled, Placed, morsels};
use super::{SLICED_RUNS, Scheduler};
use crate::compute::{BatchPool, Pipeline};
use crate::profile::Job;

/// A guess at the nanoseconds for each seed. It is high, because nothing tells how far a slice will grow.
const SEED_COST: f64 = 20_000.0;

/// What slices gain over rounds of the same estimated cost: they merge nothing, and shared lanes join less too.
const OWN_GAIN: f64 = 2.5;
const SHARED_GAIN: f64 = 20.0;

impl Scheduler<'_> {
    /// Adds to the one member what follows from its delta, and says whether that is its fixpoint.
    ///
    /// If not, whatever was added is sound, and ordinary rounds go on from the same delta.
    pub(super) fn run_slices(&mut self, stratum: &Stratum, round: u64) -> Result<bool> {
        let Some(queries) = self.plan_in_one_pass(stratum, false)? else { return Ok(false) };
        let arity = self.graph.flows[stratum.members[0]].order.len();
        let shared = arity > 1 && queries.iter().flat_map(|query| &query.stages).all(|it| it.stage.ignores_key());
        // Rounds may cut bodies and move sets.
        let mut in_rounds: Vec<Prepared> =
            stratum.rounds.iter().map(|task| Prepared::of_task(task, Shape::Any, SLICED_RUNS)).collect();
        self.refresh(in_rounds.iter_mut())?;
        let cost = |queries: &[Prepared]| queries.iter().map(|query| query.cost).sum::<f64>();
        if cost(&queries) > cost(&in_rounds) * if shared { SHARED_GAIN } else { OWN_GAIN } {
            return Ok(false);
        }
        let Some(stages) = self.hold_in_memory(&queries)? else { return Ok(false) };
        self.recorder().note(|record| record.begin_slices(stratum.members[0], round));
        self.note_turns(&stages, true);
        self.share_slices(stratum, &stages, shared)
    }

    /// Plans each recursive rule as one pass over its delta, unless their pipelines do not fit at once, on each worker
    /// or on one `alone`.
    pub(super) fn plan_in_one_pass<'g>(&self, stratum: &'g Stratum, alone: bool) -> Result<Option<Vec<Prepared<'g>>>> {
        let plans: usize = stratum.rounds.iter().map(|task| task.query.plan_bytes()).sum();
        if plans > self.workspace.budget().limit() / BATCH_SHARE {
            return Ok(None);
        }
        let mut queries: Vec<Prepared> =
            stratum.rounds.iter().map(|task| Prepared::of_task(task, Shape::Sliced, SLICED_RUNS)).collect();
        let is_possible = |query: &&mut Prepared| {
            query
                .query
                .joined()
                .all(|(flow, version)| version == Version::New || self.flows.states[flow].rows(version) > 0)
        };
        self.plan(queries.iter_mut().filter(is_possible).collect())?;
        let stages = queries.iter().flat_map(|query| &query.stages);
        let batches: usize = stages.map(|compiled| BatchPool::bytes_for(&compiled.operator.widths)).sum();
        let threads = if alone { 1 } else { self.workspace.workers() };
        Ok((batches * threads <= self.workspace.budget().limit() / 8).then_some(queries))
    }

    /// Places the stages of such plans, if all that they probe fits in memory at once, since they probe in no order.
    pub(super) fn hold_in_memory<'q>(&mut self, queries: &'q [Prepared]) -> Result<Option<Vec<Placed<'q>>>> {
        let stages = queries.iter().flat_map(|query| &query.stages);
        if self.symbols_on_disk().is_some() && stages.clone().any(|compiled| compiled.stage.uses_dictionary()) {
            return Ok(None);
        }
        let place = |compiled: &'q Compiled| {
            self.recorder().switch(Job::Join(compiled.tag));
            Ok((compiled, self.place(&compiled.stage, f64::MAX)?))
        };
        let stages: Vec<Placed> = stages.map(place).collect::<Result<_>>()?;
        Ok(self.fit_together(&stages).then_some(stages))
    }

    pub(super) fn pipelines<'s>(&'s self, stages: &'s [Placed]) -> Result<Vec<Pipeline<'s>>> {
        let open = |(place, (compiled, placement)): (usize, &'s Placed)| {
            // A pipeline that is alone has all the time, and need not measure it.
            let meter = self.recorder().meter_of(compiled.tag, (stages.len() > 1).then_some(place));
            Pipeline::new(&compiled.operator, self.environment, self.cursors(&compiled.stage, placement)?, meter)
        };
        stages.iter().enumerate().map(open).collect()
    }

    fn share_slices(&self, stratum: &Stratum, stages: &[Placed], shared: bool) -> Result<bool> {
        let receiver = self.flows.states[stratum.members[0]].receiver();
        let (arity, seeds) = (receiver.index.order.len(), receiver.backing.as_ref());
        // With no key, every seed is in the one slice.
        let shares = morsels(self.workspace, if arity == 1 { 1 } else { seeds.rows(Version::New) }, SEED_COST);
        let unfinished = AtomicBool::new(false);
        self.workspace.share(shares.len(), |tasks| {
            let (mut pipelines, mut shared) = (self.pipelines(stages)?, shared);
            pipelines.iter_mut().for_each(|pipeline| pipeline.count_lanes(shared));
            let sink = || seeds.sink().map(|sink| self.recorder().count_found(sink));
            let own_lanes =
                || sink().map(|sink| Box::new(OwnLanes::new(self.workspace, arity, sink)) as Box<dyn Slices>);
            let mut slices =
                if shared { Box::new(SharedLanes::new(self.workspace, arity, sink()?)) } else { own_lanes()? };
            let mut cursor = seeds.cursor(Version::New, Access::Paged)?;
            let mut batches = self.environment.batches.take(&[arity; 2])?;
            while !unfinished.load(Ordering::Relaxed)
                && let Some(task) = tasks.next()
            {
                let mut run = |slices: &mut dyn Slices, pipelines: &mut [Pipeline]| {
                    run_morsel(cursor.as_mut(), shares.get(task), arity, &mut batches, slices, pipelines)
                };
                run(slices.as_mut(), &mut pipelines)?;
                // An accumulator takes far less memory for each value than a shared lane does.
                if slices.overflowed() && std::mem::take(&mut shared) {
                    std::mem::replace(&mut slices, own_lanes()?).finish()?;
                    pipelines.iter_mut().for_each(|pipeline| pipeline.count_lanes(false));
                    run(slices.as_mut(), &mut pipelines)?;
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
