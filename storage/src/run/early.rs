//! Merges the fragments of one sink while they are still in memory.
//!
//! A fragment is as long as a sort that stays in cache. Once a run has spilled, each would be written to disk, and a commit that
//! has more of them than one merge reads would write them all again. So overlapping fragments wait in a page group of their own,
//! and only their merge goes to disk. That is about 25 times as long, and has lost its duplicates.

use draupnir_cursors::Result;

use super::RunBuilder;
use super::input::MergeInput;
use crate::PageGroup;
use crate::block::{BlockWriter, Fragments, LeafList, Row};
use crate::collect::{FragmentMerger, SortBuffer};

/// If the budget has no room for so many fragments, merging them early would only write them once more.
const LEAST_FRAGMENTS: usize = 4;

/// The fragments that wait. They may be evicted, which ends their wait.
pub struct EarlyMerge<'a> {
    builder: &'a RunBuilder,
    /// Absent until the first fragment is to wait.
    page_group: Option<PageGroup>,
    /// Whether the fragment that is being written is to wait.
    is_expecting: bool,
    waiting: Vec<LeafList>,
    has_merged: bool,
    has_given_up: bool,
}

impl<'a> EarlyMerge<'a> {
    pub fn new(builder: &'a RunBuilder) -> Self {
        Self {
            builder,
            page_group: None,
            is_expecting: false,
            waiting: Vec::new(),
            has_merged: false,
            has_given_up: false,
        }
    }

    fn merge(&mut self, sort_buffer: &mut SortBuffer, fragments: &mut Fragments) -> Result<()> {
        let from = Row::from_elem(0, self.builder.arity);
        let inputs = self.waiting.drain(..).map(|blocks| MergeInput::new(blocks, &from, self.builder.merge));
        let inputs = inputs.collect::<Result<_>>()?;
        self.has_merged = true;
        // Blocks that the merge passes on unread stay in the old page group.
        self.page_group = None;
        fragments.push(self.builder.merge_range(inputs, None, None, self.builder.merge_writer(true, 1), sort_buffer)?)
    }

    fn pass_on(&mut self, fragments: &mut Fragments) -> Result<()> {
        self.waiting.drain(..).try_for_each(|fragment| fragments.push(fragment))
    }
}

impl FragmentMerger for EarlyMerge<'_> {
    fn push(
        &mut self,
        fragment: LeafList,
        writer: &mut BlockWriter,
        sort_buffer: &mut SortBuffer,
        fragments: &mut Fragments,
    ) -> Result<()> {
        let workspace = &self.builder.workspace;
        if !self.is_expecting || fragment.is_empty() {
            fragments.push(fragment)?;
        } else {
            self.waiting.push(fragment);
            let sum = |size: fn(&LeafList) -> usize| self.waiting.iter().map(size).sum();
            let is_full =
                workspace.fills_early_merge(self.waiting.len(), sum(LeafList::bytes), sum(LeafList::largest_page));
            // A budget that spills everything does so to test this code too.
            let is_evicted =
                self.page_group.as_ref().is_some_and(PageGroup::spilled) && !workspace.budget().spills_everything();
            if is_evicted && self.waiting.len() < LEAST_FRAGMENTS {
                self.has_given_up = true;
                self.pass_on(fragments)?;
            } else if is_full || is_evicted {
                self.merge(sort_buffer, fragments)?;
            }
        }
        // An intermediate block never becomes part of a run, so it may be in another page group than the run is.
        self.is_expecting = writer.intermediate && !self.has_given_up && workspace.budget().bytes_written() > 0;
        writer.page_group = match self.is_expecting {
            true => self.page_group.get_or_insert_with(|| workspace.budget().page_group()).clone(),
            false => self.builder.page_group.clone(),
        };
        Ok(())
    }

    fn finish(&mut self, sort_buffer: &mut SortBuffer, fragments: &mut Fragments) -> Result<()> {
        // A sink that has had few fragments leaves them to the one merge of the commit.
        if self.has_merged && self.waiting.len() > 1 {
            self.merge(sort_buffer, fragments)
        } else {
            self.pass_on(fragments)
        }
    }
}

#[cfg(test)]
mod tests {
    use draupnir_cursors::{Access, BATCH, Backing, Batch, Merge, Morsel, Version, Word, word};

    use crate::mock::MockDisk;
    use crate::{Tree, Workspace};

    #[test]
    fn rows_in_no_order_are_written_once_before_their_run_is() {
        const ROWS: Word = 1 << 23;
        let budget = MockDisk::new().budget(6 << 20);
        let mut tree = Tree::new(&Workspace::new(budget.clone(), 1), 2, Merge::Distinct);
        let mut sink = tree.sink().unwrap();
        for start in (0..ROWS).step_by(BATCH) {
            let keys = Vec::from_iter((start..start + BATCH as Word).map(|step| step * 777_773 % ROWS));
            sink.push(&[&keys, &Vec::from_iter(keys.iter().map(|&key| word::scramble(key) >> 32))], BATCH).unwrap();
        }
        sink.finish().unwrap();
        tree.commit().unwrap();
        let (written, bytes) = (budget.bytes_written() as usize, tree.footprint(Version::All).bytes);
        assert!(written < bytes * 5 / 2, "{written} for {bytes}");
        let mut keys = 0..ROWS;
        let mut check = |batch: &mut Batch| {
            for (&key, &value) in batch.columns[0].iter().zip(&batch.columns[1][..batch.len]) {
                assert_eq!((Some(key), value), (keys.next(), word::scramble(key) >> 32));
            }
            Ok(())
        };
        tree.cursor(Version::All, Access::Paged)
            .unwrap()
            .scan(Morsel::WHOLE, 2, &mut Batch::new(2), &mut check)
            .unwrap();
        assert!(keys.is_empty());
    }
}
