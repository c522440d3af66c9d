//! The B-tree backing: sorted, coalesced rows in immutable, bulk-loaded trees of geometrically growing size.

mod fingers;
mod locate;
mod membership;
mod range;

use std::sync::Arc;

use draupnir_cursors::{Batch, Consumer, Cursor, Merge, Morsel, Probes, Result, SetConsumer, Word};

use self::membership::{Shortcuts, sets_of};
use super::filler::Filler;
use super::keyed::Keyed;
use super::layers::Structure;
use super::seek::Seeker;
use crate::Workspace;
use crate::block::Fragments;
use crate::run::{InnerLevel, KnownRows, Run, RunBuilder};

/// A batch of fewer tests does not pay for looking at the shortcuts: it is less than one word of a bitmap.
const LEAST_SHORTCUT_TESTS: usize = 64;

/// Coalesced rows, sorted by all their columns. Rows that fold by a sum come in one commit.
pub type Tree = Keyed<InnerLevel>;

impl Tree {
    /// An empty tree.
    pub fn new(workspace: &Workspace, arity: usize, merge: Merge) -> Self {
        Self::with_builder(RunBuilder::new(workspace, arity, merge))
    }
}

impl Structure for InnerLevel {
    fn build(builder: &RunBuilder, fragments: Fragments, known: Option<KnownRows>) -> Result<Option<Run>> {
        Run::of_list(&builder.page_group, builder.merge_fragments(fragments, known)?)
    }

    fn merge(builder: &RunBuilder, runs: Vec<Arc<Run>>) -> Result<Option<Run>> {
        let inputs = runs.into_iter().map(Run::into_blocks).collect::<Result<_>>()?;
        Run::of_list(&builder.page_group, builder.merge(inputs, None)?)
    }

    fn in_memory(run: &Arc<Run>) -> Result<&Arc<Run>> {
        run.in_memory()
    }

    fn cursor<'a>(seeker: Seeker<'a>) -> Box<dyn Cursor + 'a> {
        Box::new(TreeCursor { seeker, shortcuts: Shortcuts::default() })
    }
}

/// Adds to a seeker what order allows: seeks to a range, and shortcuts for many tests against one set.
struct TreeCursor<'a> {
    seeker: Seeker<'a>,
    shortcuts: Shortcuts,
}

impl TreeCursor<'_> {
    /// Whether a seek can narrow a column to a range. A folded one is read whole, to find the state in force.
    fn takes_range(&self, column: usize) -> bool {
        column < self.seeker.builder.merge.key_len(self.seeker.builder.arity)
    }
}

impl Cursor for TreeCursor<'_> {
    fn scan(&mut self, morsel: Morsel, depth: usize, batch: &mut Batch, consume: &mut Consumer) -> Result<()> {
        self.seeker.scan(morsel, depth, batch, consume)
    }

    fn seek_to_key(&mut self, probes: &Probes, depth: usize, batch: &mut Batch, consume: &mut Consumer) -> Result<()> {
        let has_range = probes.lower.is_some() || probes.upper.is_some() || probes.end.is_some();
        if let ([keys], 2, 2, false) = (probes.keys, depth, self.seeker.builder.arity, has_range)
            && self.shortcuts.seek_by_rank(&self.seeker, &keys[..probes.len], batch, consume)?
        {
            return Ok(());
        }
        if !has_range || probes.keys.len() >= depth || !self.takes_range(probes.keys.len()) {
            return self.seeker.seek_to_key(probes, depth, batch, consume);
        }
        let mut filler = Filler::new(batch, consume, probes.keys.len()..depth);
        range::seek(&mut self.seeker.layers, probes, &mut filler)?;
        filler.flush()
    }

    fn contains(&mut self, probes: &Probes, found: &mut [bool]) -> Result<()> {
        let Self { seeker, shortcuts } = self;
        let RunBuilder { arity, merge, .. } = *seeker.builder;
        if let [values] = probes.keys
            && probes.len >= LEAST_SHORTCUT_TESTS
            && merge.key_len(arity) > 0
            && (shortcuts.test_members(seeker, &values[..probes.len], found)?
                || arity == 1 && shortcuts.test_filtered(seeker, &values[..probes.len], found)?)
        {
            return Ok(());
        }
        seeker.contains(probes, found)
    }

    fn sets(&mut self, probes: &Probes, consume: &mut SetConsumer) -> Result<()> {
        let last = self.seeker.builder.arity - 1;
        if probes.lower.is_some() && probes.keys.len() >= last && self.takes_range(last) {
            return range::sets(&mut self.seeker.layers, probes, consume);
        }
        self.seeker.sets(probes, consume)
    }

    fn weigh(&mut self, probes: &Probes, sizes: &mut [usize]) -> Result<()> {
        self.seeker.weigh(probes, sizes)
    }

    fn intersect(&mut self, key: &[Word], values: &[Word], found: &mut [bool]) -> Result<()> {
        if self.shortcuts.test_marked(&mut self.seeker, key, values, found)? {
            return Ok(());
        }
        found.fill(false);
        sets_of(&mut self.seeker, key, |set| {
            set.mark_members(values, found);
            Ok(())
        })
    }
}
