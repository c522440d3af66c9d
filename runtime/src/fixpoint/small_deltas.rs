//! The small-delta loop. It runs a long stretch of tiny rounds of a linear recursion with its pipelines kept open.
//!
//! The compute operators and the rounds are the ordinary ones. Only the data operators work differently: see
//! [`SmallDeltas`].

use draupnir_cursors::{Access, BATCH, Error, Merge, Morsel, Property, Result, Version};
use draupnir_ir::report;
use draupnir_planner::{FlowId, Stratum};
use draupnir_storage::{SmallDeltaRows, SmallDeltas};

use super::pipelines::{hold_in_memory, note_turns, open_pipelines, plan_as_one_stage};
use super::{Recursion, StepOutcome, Strategy};
use crate::flows::Flows;
use crate::profile::{Activity, RunRecord};
use crate::stages::Placed;
use crate::tasks::Executor;

/// Rounds whose deltas have more rows than this together are worth sharing out, and their fixed cost no longer shows.
const WIDEST_DELTA: usize = BATCH / 4;

/// A round that derives more rows than this, with duplicates, is worth sharing out too.
const MOST_CANDIDATES: usize = 8 * BATCH;

/// So many rounds take a fraction of a millisecond, and a monitor is told of them together.
const ROUNDS_PER_NOTE: usize = 256;

/// A recursion that has had this many tiny rounds in a row is likely to have many more.
const ROUNDS_BEFORE_SMALL_DELTAS: usize = 64;

pub(super) struct SmallDeltaLoop {
    /// The tiny rounds in a row so far, and how many it waits for.
    tiny_rounds: usize,
    patience: usize,
}

impl SmallDeltaLoop {
    pub fn new(flows: &Flows, stratum: &Stratum) -> Self {
        // Opening all pipelines costs about as much as a few tiny rounds for each rule.
        Self {
            tiny_rounds: 0,
            patience: flows.workspace.scaled(ROUNDS_BEFORE_SMALL_DELTAS + 4 * stratum.rounds.len(), 1),
        }
    }
}

impl Strategy<Recursion<'_, '_>> for SmallDeltaLoop {
    fn step(&mut self, recursion: &mut Recursion) -> Result<StepOutcome, report::Error> {
        let Recursion { executor, stratum, changed, round, is_linear, has_uncommitted_rows } = recursion;
        let width: u64 = changed.iter().map(|&flow| executor.flows.states[flow].new_rows).sum();
        self.tiny_rounds = if width > WIDEST_DELTA as u64 || *has_uncommitted_rows { 0 } else { self.tiny_rounds + 1 };
        if !*is_linear || self.tiny_rounds <= self.patience {
            return Ok(StepOutcome::Declined);
        }
        let rounds = run_small_deltas(executor, stratum, changed)?;
        *round += rounds;
        self.tiny_rounds = 0;
        self.patience *= if rounds < self.patience { 4 } else { 1 };
        Ok(recursion.outcome())
    }
}

/// Runs rounds until they end, grow wide or have filled their memory, and leaves in `changed` the members that then have a
/// delta. It counts the rounds.
fn run_small_deltas(executor: &mut Executor, stratum: &Stratum, changed: &mut Vec<FlowId>) -> Result<usize> {
    let flows = &executor.flows;
    // Each member keeps a block of each of its runs in memory, and its runs shrink geometrically.
    let pinned = |&it: &FlowId| flows.states[it].receiver().backing.footprint(Version::All).bytes.min(2 << 20);
    if stratum.members.iter().map(pinned).sum::<usize>() > flows.workspace.budget().limit() / 8 {
        return Ok(0);
    }
    if !choices(stratum).all(|(_, member, key_len)| flows.receiver(member).serves(Property::Sorted(key_len))) {
        return Ok(0);
    }
    let Some(queries) = plan_as_one_stage(executor, stratum, 1)? else { return Ok(0) };
    let flows = &mut executor.flows;
    let Some(stages) = hold_in_memory(flows, &queries)? else { return Ok(0) };
    note_turns(flows, &stages, false);
    let (rounds, rows) = loop_over_deltas(flows, stratum, &stages)?;
    if rounds > 0 {
        for delta in [false, true] {
            for (&member, rows) in stratum.members.iter().zip(&rows) {
                flows.recorder.switch(Activity::Commit(member));
                let mut sink = flows.states[member].receiver().backing.sink()?;
                rows.push_to(sink.as_mut(), delta)?;
                sink.finish()?;
                flows.commit(member)?;
            }
        }
        *changed = stratum.members.iter().copied().filter(|&it| flows.states[it].new_rows > 0).collect();
    }
    flows.recorder.note(RunRecord::discard_uncommitted);
    Ok(rounds)
}

/// The candidates, the member and the length of the key of each choice.
fn choices(stratum: &Stratum) -> impl Iterator<Item = (FlowId, FlowId, usize)> {
    stratum.reconciliations.iter().filter_map(|it| Some((it.candidates, it.tasks[0].query.target, it.choice_key_len?)))
}

fn loop_over_deltas(flows: &Flows, stratum: &Stratum, stages: &[Placed]) -> Result<(usize, Vec<SmallDeltaRows>)> {
    let place = |flow: FlowId| {
        let flow = choices(stratum).find(|&(candidates, ..)| candidates == flow).map_or(flow, |(_, member, _)| member);
        stratum.members.partition_point(|&member| member < flow)
    };
    let mut readers: Vec<Vec<_>> = stratum.members.iter().map(|_| Vec::new()).collect();
    for (placed, pipeline) in stages.iter().zip(open_pipelines(flows, stages)?) {
        let stage = &placed.compiled.stage;
        stage
            .scan
            .iter()
            .zip([pipeline])
            .for_each(|(scan, it)| readers[place(scan.flow())].push((it, place(stage.target))));
    }
    let arity = stratum.members.iter().map(|&it| flows.graph.flows[it].order.len()).fold(1, usize::max);
    let mut batches = flows.environment.batches.take(&[arity])?;
    let batch = &mut batches[0];
    let mut members = Vec::new();
    for &member in &stratum.members {
        let flow = &flows.graph.flows[member];
        let backing = &flows.states[member].receiver().backing;
        let known = (backing.rows(Version::All) > 0).then(|| backing.cursor(Version::All, Access::Paged));
        let arity = flow.order.len().max(1);
        let merge = flow.merge.unwrap_or(Merge::Distinct);
        let choice = choices(stratum).find(|&(_, chooser, _)| chooser == member);
        let mut member = SmallDeltas::new(flows.workspace, arity, merge, known.transpose()?);
        if let Some((.., key_len)) = choice {
            member.choose(key_len, !flow.order[key_len..].iter().any(|&at| flow.columns[at].kind.is_interned()));
        }
        let mut delta = backing.cursor(Version::New, Access::Paged)?;
        delta.scan(Morsel::WHOLE, arity, batch, &mut |batch| member.seed(&batch.leading(arity), batch.len))?;
        members.push(member);
    }
    let mut room = flows.workspace.scaled(flows.workspace.budget().limit() / 4 / SmallDeltas::row_bytes(arity), 40);
    let mut due: Vec<usize> = (0..members.len()).collect();
    let mut rounds = 0;
    let note = |rounds: usize, tuples: usize| {
        flows.recorder.note(|record| record.note_small_deltas(stratum.members[0], rounds as u64, tuples as u64));
    };
    let mut noted_room = room;
    'rounds: loop {
        due.retain(|&member| members[member].new_rows() > 0);
        let width: usize = due.iter().map(|&member| members[member].new_rows()).sum();
        if width == 0 || width > WIDEST_DELTA.min(room) {
            break;
        }
        let mut allowed = MOST_CANDIDATES;
        for index in 0..due.len() {
            members[due[index]].read_delta(batch);
            for (pipeline, target) in &mut readers[due[index]] {
                let sink = &mut members[*target];
                sink.most_candidates = sink.candidates() + allowed;
                match pipeline.feed(&batch.columns, batch.len, sink) {
                    Err(Error::Stopped) => break 'rounds,
                    outcome => outcome?,
                }
                // Only an ordinary round can tell whether a failed operation is an error.
                if pipeline.is_suspect() {
                    break 'rounds;
                }
                allowed = sink.most_candidates - sink.candidates();
                due.push(*target);
            }
        }
        due.sort_unstable();
        due.dedup();
        for &member in &due {
            if !members[member].settle()? {
                break 'rounds;
            }
        }
        due.iter().try_for_each(|&member| members[member].commit())?;
        rounds += 1;
        room -= width;
        if rounds % ROUNDS_PER_NOTE == 0 {
            note(ROUNDS_PER_NOTE, std::mem::replace(&mut noted_room, room) - room);
        }
    }
    note(rounds % ROUNDS_PER_NOTE, noted_room - room);
    flows.environment.batches.give_back(batches);
    Ok((rounds, members.into_iter().map(SmallDeltas::into_rows).collect::<Result<_>>()?))
}
