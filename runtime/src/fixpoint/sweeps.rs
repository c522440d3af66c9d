//! Lets one pass over a relation on disk do the work of several rounds.
//!
//! A wide round seeks every block of the relation that it probes, and what it derives waits for the next pass. In a *sweep* each
//! round takes only the new rows of one range of the key, and so reads only that part of the relation. The ranges take turns in
//! order, so a row that is derived ahead of the sweep is joined in the same pass. It waits for half a pass on average, not for
//! a whole one.
//!
//! Rows then come in other rounds, so only a recursion sweeps whose result cannot show that.

use draupnir_cursors::{Merge, Result, Version, Word};
use draupnir_planner::Stratum;

use crate::flows::DataOperator;
use crate::tasks::{Executor, PreparedTask};

/// With so many ranges a row waits for 9/16 of a pass. More would save little, and each costs a commit.
const RANGES: usize = 8;

/// The rows that are sampled for each range. Each costs a read, and the ranges need not be equal.
const SAMPLES_PER_RANGE: usize = 8;

/// Sweeping starts when a pass has a row for every so many blocks, and ends at half as many rows. With fewer, each row reads a
/// block of its own in whatever round it comes.
const BLOCKS_PER_ROW: f64 = 4.0;

/// Whether the rounds of one recursion sweep.
#[derive(Default)]
pub(super) struct Sweeps {
    /// Where the ranges meet, while they do.
    cuts: Vec<Word>,
}

impl Sweeps {
    /// Decides whether the commit after some tasks is one of a sweep.
    pub fn steer<'t, 'g: 't>(
        &mut self,
        executor: &mut Executor,
        stratum: &Stratum,
        tasks: impl Iterator<Item = &'t PreparedTask<'g>>,
    ) -> Result<()> {
        // A task that does anything else might do all of it again for each range.
        let swept = tasks.map(PreparedTask::swept).reduce(|first, other| other.and(first)).flatten();
        let Some((flow, place)) = swept.filter(|_| hides_rounds(executor, stratum)) else {
            self.cuts.clear();
            return Ok(());
        };
        let flows = &mut executor.flows;
        let operator = &flows.states[flow].operators[place];
        let block_bytes = flows.workspace.scaled(operator.block_bytes as usize, 100).max(1);
        let least_rows = (operator.backing.footprint(Version::All).bytes / block_bytes) as f64 / BLOCKS_PER_ROW;
        let member = &flows.states[stratum.members[0]];
        if self.cuts.is_empty() && member.new_rows as f64 >= least_rows {
            self.cuts = cuts_of(operator)?;
        } else if member.mean_delta * (RANGES as f64) < least_rows / 2.0 {
            self.cuts.clear();
        }
        flows.states[stratum.members[0]].next_cuts = self.cuts.clone();
        Ok(())
    }
}

/// Whether a recursion is one plain set, whose rules cannot tell in which round a row comes.
fn hides_rounds(executor: &Executor, stratum: &Stratum) -> bool {
    let [member] = stratum.members[..] else { return false };
    executor.flows.graph.flows[member].merge == Some(Merge::Distinct)
        && stratum.clock.is_none()
        && stratum.limits.is_empty()
        && stratum.reconciliations.is_empty()
        && !executor.planner.is_resident()
}

/// The words that cut the first column of a data operator into ranges of about equally many rows.
fn cuts_of(operator: &DataOperator) -> Result<Vec<Word>> {
    let arity = operator.index.order.len();
    let sample = operator.backing.sample(Version::All, arity, RANGES * SAMPLES_PER_RANGE)?;
    let mut leads: Vec<Word> = sample.into_iter().step_by(arity).collect();
    leads.sort_unstable();
    Ok((1..RANGES).filter_map(|range| leads.get(leads.len() * range / RANGES).copied()).collect())
}
