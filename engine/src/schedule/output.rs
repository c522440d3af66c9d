//! Counts and writes a relation when its stratum ends. Files take their places only when the whole run has.

use std::io::Write;

use draupnir_cursors::{self as cursors, Access, Backing, Version};
use draupnir_datalog::program::RelationId;
use draupnir_planner::Read;

use super::Scheduler;
use super::stages::morsels;
use crate::Error;
use crate::io::{Output, Staged};

/// The nanoseconds that printing a row takes, roughly.
const PRINT_COST: f64 = 30.0;

impl Scheduler<'_> {
    pub(super) fn output(
        &mut self,
        id: RelationId,
        stdout: &mut (dyn Write + Send),
        sizes: &mut Vec<(String, u64)>,
        staged: &mut Vec<Staged>,
    ) -> Result<(), Error> {
        let (relation, read) = (&self.program.relations[id], Read::whole(id, self.graph.flows[id].order.clone()));
        let at = self.flows.ensure(&read)?;
        let backing = self.backing(&read, at);
        if relation.print_size {
            sizes.push((relation.name.clone(), backing.rows(Version::All)));
        }
        let mut declared_order: Vec<usize> = (0..read.index.order.len()).collect();
        declared_order.sort_by_key(|&at| read.index.order[at]);
        for io in &relation.outputs {
            let output = Output::create(io, relation, self.options, stdout)?;
            self.write_rows(backing, &declared_order, &output)?;
            staged.push(output.finish()?);
        }
        Ok(())
    }

    fn write_rows(&self, backing: &dyn Backing, columns: &[usize], output: &Output) -> Result<(), Error> {
        let shares = morsels(self.workspace, backing.rows(Version::All), PRINT_COST);
        self.workspace.share(shares.len(), |tasks| {
            let mut writer = output.writer(&self.environment.symbols, self.workspace.budget());
            let mut cursor = backing.cursor(Version::All, Access::Paged)?;
            let (mut batches, mut failure) = (self.environment.batches.take(&[columns.len()])?, None);
            for task in tasks {
                let scanned = cursor.scan(shares.get(task), columns.len(), &mut batches[0], &mut |batch| {
                    failure = writer.push(&batch.pick(columns), batch.len).err();
                    if failure.is_some() { Err(cursors::Error::Stopped) } else { Ok(()) }
                });
                scanned.map_err(|error| failure.take().unwrap_or_else(|| error.into()))?;
            }
            self.environment.batches.give_back(batches);
            writer.finish()
        })
    }
}
