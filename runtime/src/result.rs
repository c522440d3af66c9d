//! The rows of an output that outlive their epoch, in one order.

use std::sync::Arc;

use draupnir_cursors::{
    Access, Backing, Batch, Columns, Consumer, Merge, Morsel, Probes, Property, Result, Version, Word,
};
use draupnir_ir::report;
use draupnir_storage::{Page, Workspace};

use crate::choice::Demand;
use crate::resources::Pool;
use crate::tuning::Tuning;

/// The rows that one worker copies at a time.
const MORSEL_ROWS: u64 = 1 << 16;

/// A closed, sorted data operator.
pub struct SortedRows {
    /// Holds the rows.
    pub backing: Arc<dyn Backing>,
    /// For each stored column the declared one.
    pub order: Vec<usize>,
    /// For each stored column, the word of each number if it was renumbered.
    pub originals: Vec<Option<Page>>,
}

impl SortedRows {
    /// How many rows it has.
    pub fn rows(&self) -> u64 {
        self.backing.rows(Version::All)
    }

    /// Whether these columns lead, with their original words.
    pub fn serves(&self, columns: &[usize]) -> bool {
        (0..columns.len()).all(|at| columns.contains(&self.order[at]) && self.originals[at].is_none())
    }

    /// Lends, in order, the other columns of the rows that have a key. With `lower`, a few rows before it may come too.
    pub fn seek(&self, key: &[Word], lower: Option<Word>, batch: &mut Batch, take: &mut Consumer) -> Result<()> {
        let keys: Columns = key.chunks(1).collect();
        let lower = lower.map(|word| [word]);
        let probes = Probes { lower: lower.as_ref().map(|word| &word[..]), ..Probes::new(&keys, 1) };
        self.backing.cursor(Version::All, Access::Paged)?.seek_to_key(&probes, self.order.len(), batch, take)
    }

    /// How many rows start with a key.
    pub fn count(&self, key: &[Word]) -> Result<u64> {
        let mut count = 0;
        self.seek(key, None, &mut Batch::new(self.order.len() - key.len()), &mut |batch| {
            count += batch.len as u64;
            Ok(())
        })?;
        Ok(count)
    }

    /// A copy that [serves](Self::serves) some columns.
    pub fn index(&self, columns: &[usize], workspace: &Workspace) -> std::result::Result<SortedRows, report::Error> {
        let arity = self.order.len();
        let (keys, others): (Vec<usize>, Vec<_>) = (0..arity).partition(|&at| columns.contains(&self.order[at]));
        let places = [&keys[..], &others].concat();
        let demand =
            Demand { arity, merge: Some(Merge::Distinct), properties: &[Property::Sorted(arity)], fits: false };
        let mut backing = demand.build(workspace, None);
        let count = self.rows().div_ceil(MORSEL_ROWS) as usize;
        Pool::new(workspace, &Tuning::default())?.run(workspace, None, &mut |()| {}, |_| {
            let restored = keys.iter().filter_map(|&at| Some(self.originals[at].as_ref()?.pin().map(|pin| (at, pin))));
            let restored: Vec<_> = restored.collect::<Result<_>>()?;
            workspace.share(count, |tasks| {
                let _batch = workspace.budget().reserve(arity * Batch::CAPACITY * size_of::<Word>())?;
                let mut cursor = self.backing.cursor(Version::All, Access::Paged)?;
                let mut batch = Batch::new(arity);
                let mut sink = backing.sink_of_new_rows()?;
                for index in tasks {
                    cursor.scan(Morsel { index, count }, arity, &mut batch, &mut |batch| {
                        for (at, originals) in &restored {
                            let words = &mut batch.columns[*at][..batch.len];
                            let originals = originals.words();
                            words.iter_mut().for_each(|word| *word = originals[*word as usize]);
                        }
                        sink.push(&batch.pick(&places), batch.len)
                    })?;
                }
                sink.finish()
            })?;
            backing.commit()?;
            Ok(backing.close()?)
        })?;
        let originals = keys.iter().map(|_| None).chain(others.iter().map(|&at| self.originals[at].clone()));
        Ok(SortedRows {
            backing: backing.into(),
            order: places.iter().map(|&at| self.order[at]).collect(),
            originals: originals.collect(),
        })
    }
}
