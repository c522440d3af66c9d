//! Semi-naive rounds. A round touches only the tasks whose delta has rows, and the flows that they read or add to.

use std::collections::HashMap;

use draupnir_cursors as cursors;
use draupnir_ir::report::Error;
use draupnir_planner::{FlowId, Stratum};

use super::barrier::Barrier;
use super::sweeps::Sweeps;
use super::{Recursion, StepOutcome, Strategy, first_rounds};
use crate::tasks::{Executor, PreparedTask};

pub(super) struct Rounds<'s> {
    /// The tasks, by the member whose delta they read.
    tasks: HashMap<FlowId, Vec<PreparedTask<'s>>>,
    /// The tasks of the round that is running, which are taken out of those.
    due: Vec<(FlowId, Vec<PreparedTask<'s>>)>,
    sweeps: Sweeps,
    pub barrier: Barrier<'s>,
}

impl<'s> Rounds<'s> {
    pub fn new(executor: &Executor, stratum: &'s Stratum) -> Self {
        let runs = first_rounds(stratum);
        let mut tasks = HashMap::<_, Vec<_>>::new();
        for task in stratum.rounds.iter().filter(|task| executor.is_live(task)) {
            task.delta.into_iter().for_each(|delta| tasks.entry(delta).or_default().push(executor.prepare(task, runs)));
        }
        Self { tasks, due: Vec::new(), sweeps: Sweeps::default(), barrier: Barrier::new(executor, stratum) }
    }
}

impl Strategy<Recursion<'_, '_>> for Rounds<'_> {
    fn step(&mut self, recursion: &mut Recursion) -> Result<StepOutcome, Error> {
        let Recursion { executor, stratum, changed, round, .. } = recursion;
        *round += 1;
        executor.flows.recorder.note(|record| record.begin_round(stratum.members[0], *round as u64));
        stratum.clock.map_or(Ok(()), |clock| set_clock(executor, clock, *round))?;
        if self.barrier.has_reached_a_limit(executor)? {
            self.tasks.values_mut().for_each(|tasks| tasks.retain(|it| it.task.observes));
        }
        self.due.extend(changed.iter().filter_map(|flow| self.tasks.remove_entry(flow)));
        executor.run(self.due.iter_mut().flat_map(|(_, tasks)| tasks))?;
        changed.extend(self.due.iter().flat_map(|(_, tasks)| tasks).map(PreparedTask::target));
        self.sweeps.steer(executor, stratum, self.due.iter().flat_map(|(_, tasks)| tasks))?;
        self.tasks.extend(self.due.drain(..));
        self.barrier.cross(executor, changed)?;
        recursion.has_uncommitted_rows = executor.flows.states[stratum.members[0]].has_waiting_rows;
        Ok(recursion.outcome())
    }
}

/// Makes the number of a round the one row of a flow.
fn set_clock(executor: &mut Executor, clock: FlowId, round: usize) -> cursors::Result<()> {
    executor.flows.open(clock);
    let mut sink = executor.flows.receiver(clock).sink()?;
    sink.push(&[&[round as u64]], 1)?;
    sink.finish()?;
    executor.flows.commit(clock)?;
    executor.complete(clock)
}
