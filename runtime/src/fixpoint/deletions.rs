//! Takes from a stored recursion the rows that have lost their support.
//!
//! Each row has a derivation from rows of lower ranks. One that loses a derivation stays if it has another such, so a
//! cycle cannot keep itself alive, and a deletion stops early.

use std::collections::HashMap;

use draupnir_ir::RelationId;
use draupnir_ir::report::Error;
use draupnir_planner::stored::Slot;
use draupnir_storage::{Frozen, Workspace};

use super::{StepOutcome, Strategy};

/// The ranked rows that have lost their support.
#[derive(Default)]
pub(crate) struct Lost {
    /// All so far, by member.
    pub dead: HashMap<RelationId, Frozen>,
    /// The rows of the last round, or none before the first.
    pub dying: Option<HashMap<Slot, Frozen>>,
}

/// Finds the rows that lose their support in the next round.
pub(crate) type DeletionRound<'a> = dyn Fn(&Lost) -> Result<HashMap<Slot, Frozen>, Error> + 'a;

pub(super) struct Deletions<'a> {
    pub workspace: &'a Workspace,
    pub round: &'a DeletionRound<'a>,
}

impl Strategy<Lost> for Deletions<'_> {
    fn step(&mut self, lost: &mut Lost) -> Result<StepOutcome, Error> {
        let dying = (self.round)(lost)?;
        let mut outcome = StepOutcome::Fixpoint;
        for (&(member, _), rows) in dying.iter().filter(|(_, rows)| rows.rows() > 0) {
            let all = lost.dead.get(&member).map_or(Ok(rows.clone()), |dead| dead.with(self.workspace, rows))?;
            lost.dead.insert(member, all);
            outcome = StepOutcome::Advanced;
        }
        lost.dying = Some(dying);
        Ok(outcome)
    }
}
