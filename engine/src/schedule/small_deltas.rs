//! The small-delta loop. It runs a long stretch of tiny rounds of a linear recursion with its pipelines kept open.
//!
//! The compute operators and the rounds are the ordinary ones. Only the data operators work differently: see
//! [`SmallDeltas`].

use draupnir_cursors::{Access, BATCH, Error, Merge, Morsel, Result, Version};
use draupnir_planner::{FlowId, Stratum};
use draupnir_storage::{SmallDeltaRows, SmallDeltas};

use super::Scheduler;
use super::stages::Placed;
use crate::profile::{Job, Record};

/// Rounds whose deltas have more rows than this together are worth sharing out, and their fixed cost no longer shows.
pub(super) const WIDEST_DELTA: usize = BATCH / 4;

/// A round that derives more rows than this, with duplicates, is worth sharing out too.
const MOST_CANDIDATES: usize = 8 * BATCH;

/// So many rounds take a fraction of a millisecond, and a monitor is told of them together.
const ROUNDS_PER_NOTE: usize = 256;

impl Scheduler<'_> {
    /// Runs rounds until they end, grow wide or have filled their memory, and leaves in `changed` the members that
    /// then have a delta. It counts the rounds.
    pub(super) fn run_small_deltas(&mut self, stratum: &Stratum, changed: &mut Vec<FlowId>) -> Result<usize> {
        // Each member keeps a block of each of its runs in memory, and its runs shrink geometrically.
        let pinned = |&it: &FlowId| self.flows.states[it].receiver().backing.footprint(Version::All).bytes.min(2 << 20);
        if stratum.members.iter().map(pinned).sum::<usize>() > self.workspace.budget().limit() / 8 {
            return Ok(0);
        }
        let Some(queries) = self.plan_in_one_pass(stratum, true)? else { return Ok(0) };
        let Some(stages) = self.hold_in_memory(&queries)? else { return Ok(0) };
        self.note_turns(&stages, false);
        let (rounds, rows) = self.loop_over_deltas(stratum, &stages)?;
        if rounds > 0 {
            for delta in [false, true] {
                for (&member, rows) in stratum.members.iter().zip(&rows) {
                    self.recorder().switch(Job::Commit(member));
                    let mut sink = self.flows.states[member].receiver().backing.sink()?;
                    rows.push_to(sink.as_mut(), delta)?;
                    sink.finish()?;
                    self.flows.commit(member)?;
                }
            }
            *changed = stratum.members.iter().copied().filter(|&it| self.flows.states[it].new_rows > 0).collect();
        }
        self.recorder().note(Record::landed);
        Ok(rounds)
    }

    fn loop_over_deltas(&self, stratum: &Stratum, stages: &[Placed]) -> Result<(usize, Vec<SmallDeltaRows>)> {
        let place = |flow: FlowId| stratum.members.partition_point(|&member| member < flow);
        let mut readers: Vec<Vec<_>> = stratum.members.iter().map(|_| Vec::new()).collect();
        for (placed, pipeline) in stages.iter().zip(self.pipelines(stages)?) {
            let stage = &placed.0.stage;
            stage
                .scan
                .iter()
                .zip([pipeline])
                .for_each(|(scan, it)| readers[place(scan.flow())].push((it, place(stage.target))));
        }
        let arity = stratum.members.iter().map(|&it| self.graph.flows[it].order.len()).fold(1, usize::max);
        let mut batches = self.environment.batches.take(&[arity])?;
        let (batch, mut members) = (&mut batches[0], Vec::new());
        for &member in &stratum.members {
            let (flow, backing) = (&self.graph.flows[member], &self.flows.states[member].receiver().backing);
            let known = (backing.rows(Version::All) > 0).then(|| backing.cursor(Version::All, Access::Paged));
            let (arity, merge) = (flow.order.len().max(1), flow.merge.unwrap_or(Merge::Distinct));
            let mut member = SmallDeltas::new(self.workspace, arity, merge, known.transpose()?);
            let mut delta = backing.cursor(Version::New, Access::Paged)?;
            delta.scan(Morsel::WHOLE, arity, batch, &mut |batch| member.seed(&batch.leading(arity), batch.len))?;
            members.push(member);
        }
        let mut room = self.workspace.scaled(self.workspace.budget().limit() / 4 / SmallDeltas::row_bytes(arity), 40);
        let (mut due, mut rounds): (Vec<usize>, _) = ((0..members.len()).collect(), 0);
        let note = |rounds: usize, tuples: usize| {
            self.recorder().note(|record| record.note_small_deltas(stratum.members[0], rounds as u64, tuples as u64));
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
            due.iter().try_for_each(|&member| members[member].commit())?;
            (rounds, room) = (rounds + 1, room - width);
            if rounds % ROUNDS_PER_NOTE == 0 {
                note(ROUNDS_PER_NOTE, std::mem::replace(&mut noted_room, room) - room);
            }
        }
        note(rounds % ROUNDS_PER_NOTE, noted_room - room);
        self.environment.batches.give_back(batches);
        Ok((rounds, members.into_iter().map(SmallDeltas::into_rows).collect::<Result<_>>()?))
    }
}
