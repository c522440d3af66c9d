//! Merges sorted sequences of blocks into one, in parallel over ranges of rows.
//!
//! Each step gathers a cache-sized range from all inputs and sorts it, which costs the same for two inputs as for two
//! hundred. A block that overlaps no other is passed on unread, and a block is freed as soon as it is used up.

use std::collections::VecDeque;

use draupnir_cursors::{Cursor, Merge, Property, Result};

use super::input::{MergeInput, cut_at};
use crate::block::{BlockWriter, LeafRef, Row};
use crate::collect::SortBuffer;
use crate::{PageGroup, Workspace};

/// Opens a cursor on the rows that a merge leaves out.
pub type KnownRows<'a> = &'a (dyn Fn() -> Result<Box<dyn Cursor + 'a>> + Sync);

/// Joins fragments end to end where they do not overlap, into few sequences.
pub fn chain(mut fragments: Vec<Vec<LeafRef>>, merge: Merge) -> Vec<Vec<LeafRef>> {
    fragments.retain(|fragment| !fragment.is_empty());
    fragments.sort_by(|one, other| one[0].first.cmp(&other[0].first));
    let mut chains: Vec<Vec<LeafRef>> = Vec::new();
    for fragment in fragments {
        let start = cut_at(fragment[0].first.clone(), merge);
        // Fragments that overlap this many others are random, and searching on would be quadratic.
        match chains.iter_mut().take(64).find(|chain| chain[chain.len() - 1].last < start) {
            Some(chain) => chain.extend(fragment),
            None => chains.push(fragment),
        }
    }
    chains
}

/// What the runs of one data operator have in common.
#[derive(Clone)]
pub struct RunBuilder {
    pub workspace: Workspace,
    pub page_group: PageGroup,
    pub arity: usize,
    pub merge: Merge,
    /// For a hash table, the number of columns that are hashed.
    pub hashed_len: Option<usize>,
}

impl RunBuilder {
    /// A builder of sorted runs in a page group of their own.
    pub fn new(workspace: &Workspace, arity: usize, merge: Merge) -> Self {
        Self {
            workspace: workspace.clone(),
            page_group: workspace.budget().page_group(),
            arity,
            merge,
            hashed_len: None,
        }
    }

    /// Whether cursors on its runs have a property.
    pub fn serves(&self, property: Property) -> bool {
        match property {
            Property::Coalesced | Property::Closed => true,
            Property::Clustered(key_len) => (self.hashed_len.unwrap_or(0)..=self.arity).contains(&key_len),
            // A key has one state, so the order of the keys is also that of whole rows.
            Property::Sorted(key_len) => self.hashed_len.is_none() && key_len <= self.arity,
        }
    }

    pub fn sort_buffer(&self) -> SortBuffer {
        SortBuffer::new(&self.workspace, self.arity, self.merge)
    }

    pub fn writer(&self) -> BlockWriter {
        let mut writer = BlockWriter::new(&self.workspace, &self.page_group, self.arity);
        writer.hashed_len = self.hashed_len;
        writer
    }

    /// Merges the inputs, without the rows that are `known`.
    pub fn merge(&self, mut inputs: Vec<Vec<LeafRef>>, known: Option<KnownRows>) -> Result<Vec<LeafRef>> {
        // What one pass writes has fuller blocks than what it reads.
        let fan_in = |inputs: &[Vec<LeafRef>]| {
            self.workspace.fan_in(inputs.iter().flatten().map(|block| block.page.len()).max().unwrap_or(0))
        };
        while let Some(fan_in) = Some(fan_in(&inputs)).filter(|&fan_in| inputs.len() > fan_in) {
            // Rewriting as little as possible: the smallest inputs, and no more of them than needed.
            inputs.sort_by_key(|input| std::cmp::Reverse(input.len()));
            let smallest = inputs.split_off(inputs.len() - fan_in.min(inputs.len() - fan_in + 1));
            inputs.push(self.merge_between(smallest, [None; 2], None, true)?);
        }
        if inputs.len() <= 1 && known.is_none() && !inputs.iter().flatten().any(|block| block.is_intermediate) {
            return Ok(inputs.pop().unwrap_or_default());
        }
        self.merge_between(inputs, [None; 2], known, false)
    }

    /// Merges the rows of a few inputs that lie from one cut to another, without those that are `known`.
    /// The blocks are `intermediate` if they will be merged again.
    pub fn merge_between(
        &self,
        inputs: Vec<Vec<LeafRef>>,
        [start, end]: [Option<&Row>; 2],
        known: Option<KnownRows>,
        intermediate: bool,
    ) -> Result<Vec<LeafRef>> {
        let mut cuts = self.split(&inputs);
        cuts.retain(|cut| start.is_none_or(|start| cut > start) && end.is_none_or(|end| cut < end));
        cuts.splice(..0, start.cloned());
        let range = |task: usize| {
            let from = &cuts[task];
            let until = cuts.get(task + 1).or(end);
            let overlapping = |input: &Vec<LeafRef>| -> VecDeque<LeafRef> {
                let later = input[input.partition_point(|block| block.last < *from)..].iter();
                later.take_while(|block| until.is_none_or(|until| block.first < *until)).cloned().collect()
            };
            let parts = inputs.iter().map(overlapping).filter(|blocks| !blocks.is_empty());
            (parts.map(|blocks| MergeInput::new(blocks, from, self.merge)).collect::<Vec<_>>(), until)
        };
        let ranges: Vec<_> = (0..cuts.len()).map(range).collect();
        drop(inputs);
        let merged =
            self.workspace.map(ranges, |(readers, until)| self.merge_range(readers, until, known, intermediate))?;
        Ok(merged.into_iter().flatten().collect())
    }

    /// The cuts at which the tasks start. The first is before every row.
    fn split(&self, inputs: &[Vec<LeafRef>]) -> Vec<Row> {
        let mut firsts: Vec<&Row> = inputs.iter().flatten().map(|block| &block.first).collect();
        firsts.sort_unstable();
        // Every task reads at least a block of each input, so it should have a few of each to itself.
        let tasks = if self.workspace.workers() == 1 { 1 } else { 4 * self.workspace.workers() };
        let tasks = tasks.min(firsts.len() / (2 * inputs.len()).max(1)).max(1);
        let mut cuts = vec![Row::from_elem(0, self.arity)];
        cuts.extend((1..tasks).map(|task| cut_at(firsts[firsts.len() * task / tasks].clone(), self.merge)));
        cuts.dedup();
        cuts
    }

    fn merge_range(
        &self,
        mut readers: Vec<MergeInput>,
        until: Option<&Row>,
        known: Option<KnownRows>,
        intermediate: bool,
    ) -> Result<Vec<LeafRef>> {
        let mut known = known.map(|open| open()).transpose()?;
        let mut sort_buffer = self.sort_buffer();
        let mut writer = self.writer();
        writer.intermediate = intermediate;
        let rows_per_step = self.workspace.merge_rows(self.arity, readers.len());
        let least_bytes = self.workspace.scaled(8 << 10, 100);
        loop {
            readers.retain(|input| !input.is_done() && until.is_none_or(|until| input.position < *until));
            readers.sort_by(|one, other| one.position.cmp(&other.position));
            let quota = rows_per_step.div_ceil(readers.len().max(1));
            let Some((lowest, others)) = readers.split_first_mut() else { return writer.finish() };
            let limit = others.first().map(|next| &next.position).or(until);
            if known.is_none()
                && let Some(block) = lowest.take_block(least_bytes, limit, intermediate)
            {
                writer.push_block(block)?;
                continue;
            }
            let mut cut = until.cloned();
            let mut involved = 0;
            while let Some(input) = readers.get_mut(involved)
                && cut.as_ref().is_none_or(|cut| input.position < *cut)
            {
                cut = cut.into_iter().chain(input.horizon(quota)?).min();
                involved += 1;
            }
            for input in &mut readers[..involved] {
                input.take_until(cut.as_ref(), &mut sort_buffer)?;
            }
            sort_buffer.drain(known.as_deref_mut(), &mut writer)?;
        }
    }
}
