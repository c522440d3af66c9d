//! The rows of a kept relation in one order.

use draupnir_cursors::{
    Access, Backing, Batch, Columns, Consumer, Merge, Morsel, Probes, Property, Result, Version, Word,
};
use draupnir_storage::{Page, Workspace};

use crate::choice::Demand;
use crate::threads::in_pool;

/// The rows that one worker copies at a time.
const MORSEL_ROWS: u64 = 1 << 16;

/// A closed, sorted data operator.
pub(crate) struct Table {
    pub backing: Box<dyn Backing>,
    /// For each stored column the declared one, and the word of each number if it was renumbered.
    pub order: Vec<usize>,
    pub originals: Vec<Option<Page>>,
}

impl Table {
    pub fn rows(&self) -> u64 {
        self.backing.rows(Version::All)
    }

    /// Whether these columns lead, with their original words.
    pub(super) fn serves(&self, columns: &[usize]) -> bool {
        (0..columns.len()).all(|at| columns.contains(&self.order[at]) && self.originals[at].is_none())
    }

    /// Lends, in order, the other columns of the rows that have a key. With `lower`, a few rows before it may come too.
    pub(super) fn seek(&self, key: &[Word], lower: Option<Word>, batch: &mut Batch, take: &mut Consumer) -> Result<()> {
        let (keys, lower): (Columns, _) = (key.chunks(1).collect(), lower.map(|word| [word]));
        let probes = Probes { lower: lower.as_ref().map(|word| &word[..]), ..Probes::new(&keys, 1) };
        self.backing.cursor(Version::All, Access::Paged)?.seek_to_key(&probes, self.order.len(), batch, take)
    }

    pub(super) fn count(&self, key: &[Word]) -> Result<u64> {
        let mut count = 0;
        self.seek(key, None, &mut Batch::new(self.order.len() - key.len()), &mut |batch| {
            count += batch.len as u64;
            Ok(())
        })?;
        Ok(count)
    }

    /// A copy that [serves](Self::serves) some columns.
    pub(super) fn index(&self, columns: &[usize], workspace: &Workspace) -> std::result::Result<Table, crate::Error> {
        let arity = self.order.len();
        let (keys, others): (Vec<usize>, Vec<_>) = (0..arity).partition(|&at| columns.contains(&self.order[at]));
        let places = [&keys[..], &others].concat();
        let demand =
            Demand { arity, merge: Some(Merge::Distinct), properties: &[Property::Sorted(arity)], fits: false };
        let mut backing = demand.build(workspace, None);
        let count = self.rows().div_ceil(MORSEL_ROWS) as usize;
        in_pool(workspace, &mut [], None, |_| {
            let restored = keys.iter().filter_map(|&at| Some(self.originals[at].as_ref()?.pin().map(|pin| (at, pin))));
            let restored: Vec<_> = restored.collect::<Result<_>>()?;
            workspace.share(count, |tasks| {
                let _batch = workspace.budget().reserve(arity * Batch::CAPACITY * size_of::<Word>())?;
                let (mut cursor, mut batch) = (self.backing.cursor(Version::All, Access::Paged)?, Batch::new(arity));
                let mut sink = backing.sink_of_new_rows()?;
                for index in tasks {
                    cursor.scan(Morsel { index, count }, arity, &mut batch, &mut |batch| {
                        for (at, originals) in &restored {
                            let (words, originals) = (&mut batch.columns[*at][..batch.len], originals.words());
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
        Ok(Table { backing, order: places.iter().map(|&at| self.order[at]).collect(), originals: originals.collect() })
    }
}
