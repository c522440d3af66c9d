//! Merges sorted sequences of blocks into one, in parallel over ranges of rows.
//!
//! Each step gathers a cache-sized range from all inputs and sorts it, which costs the same for two inputs as for two
//! hundred. A block that overlaps no other is passed on unread, and a block is freed as soon as it is used up.

use std::collections::VecDeque;

use draupnir_cursors::{Cursor, Merge, Result};

use super::source::{Source, cut_at};
use crate::block::{Row, Sealed, Writer};
use crate::collect::SortBuffer;
use crate::{PageGroup, Workspace};

/// Opens a cursor on the rows that a merge leaves out.
pub type Known<'a> = &'a (dyn Fn() -> Result<Box<dyn Cursor + 'a>> + Sync);

/// Joins fragments end to end where they do not overlap, into few sequences.
pub fn chain(mut fragments: Vec<Vec<Sealed>>, merge: Merge) -> Vec<Vec<Sealed>> {
    fragments.retain(|fragment| !fragment.is_empty());
    fragments.sort_by(|one, other| one[0].first.cmp(&other[0].first));
    let mut chains: Vec<Vec<Sealed>> = Vec::new();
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

/// The settings of the merges of one data operator.
pub struct Merger<'a> {
    pub workspace: &'a Workspace,
    pub page_group: &'a PageGroup,
    pub arity: usize,
    pub merge: Merge,
}

impl Merger<'_> {
    /// Merges the inputs, without the rows that are `known`.
    pub fn merge(&self, mut inputs: Vec<Vec<Sealed>>, known: Option<Known>) -> Result<Vec<Sealed>> {
        // What one pass writes has fuller blocks than what it reads.
        let fan_in = |inputs: &[Vec<Sealed>]| {
            self.workspace.fan_in(inputs.iter().flatten().map(|block| block.page.len()).max().unwrap_or(0))
        };
        while let Some(fan_in) = Some(fan_in(&inputs)).filter(|&fan_in| inputs.len() > fan_in) {
            // Rewriting as little as possible: the smallest inputs, and no more of them than needed.
            inputs.sort_by_key(|input| std::cmp::Reverse(input.len()));
            let smallest = inputs.split_off(inputs.len() - fan_in.min(inputs.len() - fan_in + 1));
            inputs.push(self.merge_once(smallest, [None; 2], None, true)?);
        }
        if inputs.len() <= 1 && known.is_none() && !inputs.iter().flatten().any(|block| block.is_draft) {
            return Ok(inputs.pop().unwrap_or_default());
        }
        self.merge_once(inputs, [None; 2], known, false)
    }

    /// Merges the rows of a few inputs that lie from one cut to another, without those that are `known`.
    pub fn merge_between(
        &self,
        inputs: Vec<Vec<Sealed>>,
        ends: [Option<&Row>; 2],
        known: Option<Known>,
    ) -> Result<Vec<Sealed>> {
        self.merge_once(inputs, ends, known, false)
    }

    fn merge_once(
        &self,
        inputs: Vec<Vec<Sealed>>,
        [start, end]: [Option<&Row>; 2],
        known: Option<Known>,
        drafts: bool,
    ) -> Result<Vec<Sealed>> {
        let mut cuts = self.split(&inputs);
        cuts.retain(|cut| start.is_none_or(|start| cut > start) && end.is_none_or(|end| cut < end));
        cuts.splice(..0, start.cloned());
        let range = |task: usize| {
            let (from, until) = (&cuts[task], cuts.get(task + 1).or(end));
            let overlapping = |input: &Vec<Sealed>| -> VecDeque<Sealed> {
                let later = input[input.partition_point(|block| block.last < *from)..].iter();
                later.take_while(|block| until.is_none_or(|until| block.first < *until)).cloned().collect()
            };
            let parts = inputs.iter().map(overlapping).filter(|blocks| !blocks.is_empty());
            (parts.map(|blocks| Source::new(blocks, from, self.merge)).collect::<Vec<_>>(), until)
        };
        let ranges: Vec<_> = (0..cuts.len()).map(range).collect();
        drop(inputs);
        let merged = self.workspace.map(ranges, |(sources, until)| self.merge_range(sources, until, known, drafts))?;
        Ok(merged.into_iter().flatten().collect())
    }

    /// The cuts at which the tasks start. The first is before every row.
    fn split(&self, inputs: &[Vec<Sealed>]) -> Vec<Row> {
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
        mut sources: Vec<Source>,
        until: Option<&Row>,
        known: Option<Known>,
        drafts: bool,
    ) -> Result<Vec<Sealed>> {
        let mut known = known.map(|open| open()).transpose()?;
        let mut sort_buffer = SortBuffer::new(self.workspace, self.arity, self.merge);
        let mut writer = Writer::new(self.workspace, self.page_group, self.arity);
        writer.drafts = drafts;
        let rows_per_step = self.workspace.merge_rows(self.arity, sources.len());
        let least_bytes = self.workspace.scaled(8 << 10, 100);
        loop {
            sources.retain(|source| !source.is_done() && until.is_none_or(|until| source.position < *until));
            sources.sort_by(|one, other| one.position.cmp(&other.position));
            let quota = rows_per_step.div_ceil(sources.len().max(1));
            let Some((lowest, others)) = sources.split_first_mut() else { return writer.finish() };
            let limit = others.first().map(|next| &next.position).or(until);
            if known.is_none()
                && let Some(block) = lowest.take_block(least_bytes, limit, drafts)
            {
                writer.push_block(block)?;
                continue;
            }
            let (mut cut, mut involved) = (until.cloned(), 0);
            while let Some(source) = sources.get_mut(involved)
                && cut.as_ref().is_none_or(|cut| source.position < *cut)
            {
                cut = cut.into_iter().chain(source.horizon(quota)?).min();
                involved += 1;
            }
            for source in &mut sources[..involved] {
                source.take_until(cut.as_ref(), &mut sort_buffer)?;
            }
            sort_buffer.drain(known.as_deref_mut(), &mut writer)?;
        }
    }
}
