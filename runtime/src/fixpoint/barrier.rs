//! What happens at the barrier of a round: reconciliations, the commit, followers, and the test of limits.

use draupnir_cursors::Version;
use draupnir_ir::report::Error;
use draupnir_planner::{FlowId, Limit, Reconciliation, Stratum};

use super::{InnerPlans, commit, evaluate_inner, first_rounds};
use crate::profile::Activity;
use crate::tasks::{Executor, PreparedTask};

/// The plans of one stratum's reconciliations, followers and limits, which last through its rounds.
pub(super) struct Barrier<'s> {
    reconciliations: Vec<PreparedReconciliation<'s>>,
    followers: Vec<PreparedTask<'s>>,
    limits: Vec<(&'s Limit, Option<InnerPlans<'s>>)>,
}

struct PreparedReconciliation<'s> {
    reconciliation: &'s Reconciliation,
    steps: Vec<InnerPlans<'s>>,
    tasks: Vec<PreparedTask<'s>>,
}

impl<'s> Barrier<'s> {
    pub fn new(executor: &Executor, stratum: &'s Stratum) -> Self {
        let runs = first_rounds(stratum);
        let prepare = |tasks: &'s [_]| tasks.iter().map(|task| executor.prepare(task, runs)).collect::<Vec<_>>();
        let inner = |inner: &'s Stratum| InnerPlans::new(executor, inner, runs);
        let reconciliation = |reconciliation: &'s Reconciliation| PreparedReconciliation {
            reconciliation,
            steps: reconciliation.steps.iter().map(inner).collect(),
            tasks: prepare(&reconciliation.tasks),
        };
        let limit = |limit: &'s Limit| (limit, limit.count.as_ref().map(inner));
        Self {
            reconciliations: stratum.reconciliations.iter().map(reconciliation).collect(),
            followers: prepare(&stratum.followers),
            limits: stratum.limits.iter().map(limit).collect(),
        }
    }

    /// Runs the reconciliations whose candidates are among the `changed` flows, and puts the members that they add to in their
    /// place. Then it commits those, and keeps the ones that have a delta.
    pub fn cross(&mut self, executor: &mut Executor, changed: &mut Vec<FlowId>) -> Result<(), Error> {
        for PreparedReconciliation { reconciliation, steps, tasks } in &mut self.reconciliations {
            if changed.extract_if(.., |flow| *flow == reconciliation.candidates).count() == 0 {
                continue;
            }
            executor.flows.recorder.switch(Activity::Commit(reconciliation.candidates));
            executor.flows.commit(reconciliation.candidates)?;
            executor.complete(reconciliation.candidates)?;
            if executor.flows.states[reconciliation.candidates].rows(Version::All) > 0 {
                reconciliation
                    .steps
                    .iter()
                    .zip(steps)
                    .try_for_each(|(step, plans)| evaluate_inner(executor, step, plans))?;
                executor.run(tasks)?;
                changed.extend(reconciliation.tasks.iter().map(|task| task.query.target));
                reconciliation.steps.iter().flat_map(|step| &step.members).for_each(|&flow| executor.discard(flow));
            }
            executor.discard(reconciliation.candidates);
            executor.flows.open(reconciliation.candidates);
        }
        changed.sort_unstable();
        changed.dedup();
        commit(&mut executor.flows, changed)?;
        self.follow(executor)
    }

    /// Takes the new deltas into the members that follow them.
    fn follow(&mut self, executor: &mut Executor) -> Result<(), Error> {
        for follower in &mut self.followers {
            let has_delta = |flow: FlowId| executor.flows.states[flow].new_rows > 0;
            if follower.task.delta.is_some_and(has_delta) {
                executor.run([&mut *follower])?;
            } else if !has_delta(follower.target()) {
                continue;
            }
            commit(&mut executor.flows, &mut vec![follower.target()])?;
        }
        Ok(())
    }

    pub fn has_reached_a_limit(&mut self, executor: &mut Executor) -> Result<bool, Error> {
        for (limit, plans) in &mut self.limits {
            let size = match limit.count.as_ref().zip(plans.as_mut()) {
                None => executor.flows.states[limit.flow].rows(Version::All),
                Some((count, plans)) => {
                    evaluate_inner(executor, count, plans)?;
                    executor.flows.take_count(count.members[0])?
                }
            };
            if size >= limit.most {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
