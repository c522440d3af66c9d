//! The leaves of a run whose list has spilled. The list's tree on disk is then the inner levels of the B-tree.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use draupnir_cursors::{Result, Word};

use super::Run;
use crate::PageGroup;
use crate::block::{BLOCKS_AHEAD, LeafList, LeafRef, LeafWords, Pinned};
use crate::memory::ListReader;

pub struct SpilledLeaves<D> {
    pub list: Arc<LeafList>,
    page_group: PageGroup,
    /// The run with its list in memory, once a reader has needed that.
    reloaded: OnceLock<Arc<Run<D>>>,
}

impl<D> SpilledLeaves<D> {
    pub(super) fn new(page_group: &PageGroup, list: LeafList) -> Self {
        Self { list: Arc::new(list), page_group: page_group.clone(), reloaded: OnceLock::new() }
    }

    pub(super) fn into_list(self) -> Result<LeafList> {
        drop(self.reloaded);
        Arc::try_unwrap(self.list).or_else(|shared| shared.lend().map(LeafList::from))
    }

    pub fn reader(&self) -> SpilledReader<'_> {
        SpilledReader(self.list.reader())
    }
}

impl SpilledLeaves<super::InnerLevel> {
    /// The same rows in a run whose list is in memory.
    pub fn reloaded(&self) -> Result<&Arc<Run>> {
        if let Some(run) = self.reloaded.get() {
            return Ok(run);
        }
        let run = Run::with_inner_level(&self.page_group, self.list.lend()?)?;
        Ok(self.reloaded.get_or_init(|| Arc::new(run)))
    }
}

/// One cursor's way to the leaves. It answers as the methods of [`Run`] with the same names do.
pub struct SpilledReader<'a>(ListReader<'a, LeafRef>);

impl SpilledReader<'_> {
    /// Pins a block, and reads ahead if it `follows` the one that was pinned before.
    pub fn pin(&mut self, index: usize, follows: bool) -> Result<Pinned> {
        let arity = self.0.describe(index, |words| LeafWords(words).first().len())?;
        if follows {
            self.0.read_ahead(index + BLOCKS_AHEAD);
        }
        Ok(Pinned::new(self.0.pin(index)?, arity))
    }

    pub fn blocks_between(&mut self, low: &[Word], high: &[Word]) -> Result<Range<usize>> {
        let start = self.0.partition_point(|words| LeafWords(words).last()[..low.len()] < *low)?;
        let end = self.0.partition_point(|words| LeafWords(words).first()[..high.len()] <= *high)?;
        Ok(start..end.max(start))
    }

    pub fn leads_only_in(&mut self, blocks: Range<usize>) -> Result<Range<Word>> {
        let mut leads = 0..Word::MAX;
        if let Some(before) = blocks.start.checked_sub(1) {
            leads.start = self.0.describe(before, |words| LeafWords(words).last()[0].saturating_add(1))?;
        }
        if blocks.end < self.0.len() {
            leads.end = self.0.describe(blocks.end, |words| LeafWords(words).first()[0])?;
        }
        Ok(leads)
    }
}
