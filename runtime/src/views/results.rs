//! Takes the results of a job as they are stored.

use std::collections::HashMap;

use draupnir_compute::Dictionary;
use draupnir_ir::report::Error;
use draupnir_ir::{Relation, RelationId};
use draupnir_planner::stored::{Job, Slot};
use draupnir_storage::{Frozen, Workspace};

use crate::endpoints::{OutputRows, Outputs};
use crate::execution::Execution;
use crate::result::SortedRows;

/// The [`Outputs`] of a job whose results are tables.
pub struct JobResults<'a> {
    workspace: &'a Workspace,
    job: &'a Job,
    tables: HashMap<Slot, Frozen>,
}

impl<'a> JobResults<'a> {
    /// The results that `run` hands to its outputs, by slot.
    pub fn of(
        execution: Execution<'a>,
        job: &'a Job,
        run: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<HashMap<Slot, Frozen>, Error> {
        let mut results = Self { workspace: execution.workspace, job, tables: HashMap::new() };
        run(&mut results).map(|()| results.tables)
    }
}

impl Outputs for JobResults<'_> {
    fn wants_sorted(&self, _: &Relation) -> bool {
        true
    }

    fn write(&mut self, _: RelationId, _: &OutputRows) -> Result<(), Error> {
        Ok(())
    }

    fn keep(&mut self, id: RelationId, _: &Relation, rows: SortedRows, _: &Dictionary) -> Result<(), Error> {
        for &(_, slot) in self.job.results.iter().filter(|(flow, _)| *flow == id) {
            self.tables.insert(slot, Frozen::of(self.workspace, rows.backing.as_ref(), rows.order.len().max(1))?);
        }
        Ok(())
    }
}
