//! The rows that a B-tree holds back while it [commits in turn](draupnir_cursors::Backing::commit_in_turn).
//!
//! They are blocks in the page group of the tree, and are evicted like any others.

use draupnir_cursors::{Result, Word};

use super::{KnownRows, RunBuilder};
use crate::block::{Fragments, LeafList, LeafRef, Row, cut_at};

/// Distinct rows in ranges of their first column. They may be known already, or come more than once.
pub struct WaitingRows {
    /// Where each range but the first starts.
    cuts: Vec<Row>,
    /// For each range, the blocks that reach it, from each commit since its last turn. So it has no more lists than there are
    /// ranges.
    ranges: Vec<Vec<LeafList>>,
    /// The range whose turn is next.
    turn: usize,
}

impl WaitingRows {
    /// The first column is cut at some ascending words.
    pub fn new(builder: &RunBuilder, cuts: &[Word]) -> Self {
        let row = |&lead: &Word| (0..builder.arity).map(|column| if column == 0 { lead } else { 0 }).collect();
        let mut cuts: Vec<Row> = cuts.iter().map(|lead| cut_at(row(lead), builder.merge)).collect();
        cuts.dedup();
        Self { ranges: (0..=cuts.len()).map(|_| Vec::new()).collect(), cuts, turn: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.iter().all(Vec::is_empty)
    }

    pub fn add(&mut self, builder: &RunBuilder, fragments: Fragments) -> Result<()> {
        let range_of = |row: &Row| self.cuts.partition_point(|cut| cut <= row);
        let reach = |block: &LeafRef, _: Option<&LeafRef>| range_of(&block.first)..range_of(&block.last) + 1;
        let parts = builder.merge_fragments(fragments, None)?.split(self.ranges.len(), reach)?;
        let parts = self.ranges.iter_mut().zip(parts).filter(|(_, part)| !part.is_empty());
        parts.for_each(|(lists, part)| lists.push(part));
        Ok(())
    }

    /// Gives up the rows of the next range that has some which are not `known`. If it gives none, none is left.
    pub fn release_next(&mut self, builder: &RunBuilder, known: KnownRows) -> Result<LeafList> {
        while !self.is_empty() {
            let range = self.turn;
            self.turn = (range + 1) % self.ranges.len();
            let blocks = self.release(builder, range, Some(known))?;
            if !blocks.is_empty() {
                return Ok(blocks);
            }
        }
        Ok(LeafList::default())
    }

    /// Adds all its rows to some fragments.
    pub fn release_all(mut self, builder: &RunBuilder, fragments: &mut Fragments) -> Result<()> {
        (0..self.ranges.len()).try_for_each(|range| fragments.push(self.release(builder, range, None)?))
    }

    fn release(&mut self, builder: &RunBuilder, range: usize, known: Option<KnownRows>) -> Result<LeafList> {
        let lists = std::mem::take(&mut self.ranges[range]);
        if lists.is_empty() {
            return Ok(LeafList::default());
        }
        let start = range.checked_sub(1).map(|before| &self.cuts[before]);
        builder.merge_between(lists, [start, self.cuts.get(range)], known, false)
    }
}
