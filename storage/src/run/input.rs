//! One input of a merge: ascending blocks, which it gives up from the front.
//!
//! A merge advances by *cuts*. A cut is a row whose last column is the start of a cell, or zero where that column is
//! folded, so no mask and no folded key lies on both sides of it.

use draupnir_cursors::{Merge, Result, Word};

use crate::block::{Block, LeafList, LeafRef, Pinned, Row, cut_at};
use crate::collect::SortBuffer;
use crate::memory::Drain;

/// The blocks of one input that are not yet used up.
pub struct MergeInput {
    merge: Merge,
    blocks: Drain<LeafRef>,
    /// The front block, and the first of its groups that may have rows left.
    open: Option<(Pinned, usize)>,
    /// A cut that no remaining row comes before.
    pub position: Row,
}

impl MergeInput {
    /// Takes the blocks that reach `from`. There is at least one.
    pub fn new(blocks: LeafList, from: &Row, merge: Merge) -> Result<Self> {
        let blocks = blocks.drain()?;
        let position = cut_at(blocks[0].first.clone(), merge).max(from.clone());
        Ok(Self { merge, blocks, open: None, position })
    }

    pub fn is_done(&self) -> bool {
        self.blocks.get(0).is_none()
    }

    /// Gives up the front block if none of it was taken, it is large enough to keep, and it ends before `limit`.
    /// An intermediate block is kept only if the output is `intermediate` too.
    pub fn take_block(
        &mut self,
        least_bytes: usize,
        limit: Option<&Row>,
        intermediate: bool,
    ) -> Result<Option<LeafRef>> {
        let front = &self.blocks[0];
        let whole = front.first >= self.position && limit.is_none_or(|limit| front.last < *limit);
        if whole && front.page.len() >= least_bytes && (intermediate || !front.is_intermediate) {
            self.advance()
        } else {
            Ok(None)
        }
    }

    fn advance(&mut self) -> Result<Option<LeafRef>> {
        self.open = None;
        let front = self.blocks.pop()?;
        if let Some(next) = self.blocks.get(0) {
            self.position = cut_at(next.first.clone(), self.merge);
        }
        Ok(front)
    }

    /// A cut after the position, up to which this input has about `quota` entries at most, all in the front block.
    /// `None` is the end.
    pub fn horizon(&mut self, quota: usize) -> Result<Option<Row>> {
        let (pinned, group) = match &mut self.open {
            Some(open) => open,
            closed => {
                self.blocks.get(1).into_iter().for_each(|next| next.page.read_ahead());
                let pinned = self.blocks[0].pin()?;
                let group = pinned.block().locate(0..pinned.block().groups, &self.position).start;
                closed.insert((pinned, group))
            }
        };
        let block = pinned.block();
        let group = *group;
        let within = if block.is_flat() || self.merge != Merge::Distinct {
            (group + quota < block.groups)
                .then(|| cut_at(block.start_of(group + quota, self.position.len()), self.merge))
        } else {
            cut_among_sets(block, group, &self.position, quota)
        };
        let within = within.filter(|cut| *cut > self.position);
        Ok(within.or_else(|| self.blocks.get(1).map(|next| cut_at(next.first.clone(), self.merge))))
    }

    /// Moves the rows before `cut`, which is not past the last horizon, to the sort buffer.
    pub fn take_until(&mut self, cut: Option<&Row>, sort_buffer: &mut SortBuffer) -> Result<()> {
        let Some((pinned, first)) = &mut self.open else { return Ok(()) };
        let block = pinned.block();
        let key_len = self.position.len() - 1;
        let at_cut = cut.map_or(block.groups..block.groups, |cut| block.locate(*first..block.groups, cut));
        if block.is_flat() {
            sort_buffer.rows.extend_from_packed(&block.keys, *first..at_cut.start)?;
        } else {
            let mut key = Row::new();
            for group in *first..at_cut.end {
                key.clear();
                key.extend(block.key(group));
                let set = block.set(group);
                let start = if key[..] == self.position[..key_len] { set.index_from(cell(&self.position)) } else { 0 };
                let end = cut.filter(|_| group >= at_cut.start).map_or(set.entries(), |cut| set.index_from(cell(cut)));
                sort_buffer.push_set(&key, set.slice(start..end))?;
            }
        }
        *first = at_cut.start;
        match cut {
            Some(cut) if *cut <= self.blocks[0].last => {
                self.position = cut_at(block.start_of(at_cut.start, key_len + 1), self.merge).max(cut.clone())
            }
            _ => drop(self.advance()?),
        }
        Ok(())
    }
}

/// The cut that leaves about `quota` entries of a grouped block between `position` and itself, if it has that many.
fn cut_among_sets(block: &Block, first: usize, position: &[Word], quota: usize) -> Option<Row> {
    // A cell holds up to 64 entries, and the cut must get past the first.
    let mut left = quota.max(64);
    let mut resumed = true;
    for group in first..block.groups {
        resumed = resumed && block.key(group).eq(position[..position.len() - 1].iter().copied());
        let set = block.set(group);
        let start = if resumed { set.index_from(cell(position)) } else { 0 };
        if start + left < set.entries() {
            return Some(block.key(group).chain([set.cell(start + left) * 64]).collect());
        }
        left -= set.entries() - start;
    }
    None
}

fn cell(cut: &[Word]) -> u64 {
    cut[cut.len() - 1] / 64
}
