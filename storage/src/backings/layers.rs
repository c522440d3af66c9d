//! The rows of a keyed backing: a delta, a small mutable head, and runs that grow geometrically.
//!
//! A layer is newer than those after it, and distinct rows are in one layer only. A round costs what its delta costs:
//! a tiny delta joins the head, and a row is rewritten only when the run that it is in has grown by half.

use std::sync::Arc;

use draupnir_cursors::{Access, Merge, Result, Version};

use super::locate::Part;
use super::seek::Seeker;
use crate::block::{Block, Row, Sealed, Writer};
use crate::run::{Merger, Run};
use crate::words::Rows;
use crate::{PageGroup, Workspace};

/// How many tiny deltas' worth of rows the head takes before it becomes a run.
const HEAD_DELTAS: usize = 4;

pub struct Layers {
    pub workspace: Workspace,
    pub page_group: PageGroup,
    pub arity: usize,
    pub merge: Merge,
    /// The delta is in one of these two.
    pub tiny_delta: Rows,
    pub delta: Option<Arc<Run>>,
    head: Rows,
    /// Oldest first.
    pub runs: Vec<Arc<Run>>,
}

impl Layers {
    pub fn new(workspace: &Workspace, arity: usize, merge: Merge) -> Self {
        let budget = workspace.budget();
        let (tiny_delta, head) = (Rows::new(budget, arity), Rows::new(budget, arity));
        let (workspace, page_group) = (workspace.clone(), budget.page_group());
        Self { workspace, page_group, arity, merge, tiny_delta, delta: None, head, runs: Vec::new() }
    }

    /// The delta and the older rows, newest first, each as its unsealed rows and its runs.
    fn layers(&self, version: Version) -> impl Iterator<Item = (&Rows, &[Arc<Run>])> {
        let new = (version != Version::Old).then_some((&self.tiny_delta, self.delta.as_slice()));
        new.into_iter().chain((version != Version::New).then_some((&self.head, &self.runs[..])))
    }

    pub fn heads(&self, version: Version) -> impl Iterator<Item = &Rows> {
        self.layers(version).map(|(rows, _)| rows)
    }

    pub fn runs(&self, version: Version) -> impl Iterator<Item = &Run> {
        self.layers(version).flat_map(|(_, runs)| runs).map(|run| &**run)
    }

    pub fn rows(&self, version: Version) -> u64 {
        let count =
            |(rows, runs): (&Rows, &[Arc<Run>])| rows.len() as u64 + runs.iter().map(|run| run.rows).sum::<u64>();
        self.layers(version).map(count).sum()
    }

    pub fn seeker(&self, version: Version, access: Access) -> Result<Seeker<'_>> {
        let mut seeker = Seeker::new(&self.workspace, self.arity, self.merge);
        for (rows, runs) in self.layers(version) {
            if !rows.is_empty() {
                seeker.parts.push(Part::Head(Block::of_rows(rows)));
            }
            for run in runs.iter().rev() {
                seeker.parts.push(match access {
                    Access::Resident => Part::Resident(run, run.pin_all()?),
                    Access::Paged => Part::Paged(run, None),
                });
            }
        }
        Ok(seeker)
    }

    pub fn merger(&self) -> Merger<'_> {
        Merger { workspace: &self.workspace, page_group: &self.page_group, arity: self.arity, merge: self.merge }
    }

    /// Makes the delta part of the older rows.
    pub fn retire_delta(&mut self) -> Result<()> {
        for row in 0..self.tiny_delta.len() {
            let row: Row = self.tiny_delta.row(row).collect();
            let place = self.head.find(0..self.head.len(), &row[..self.merge.key_len(self.arity)]);
            for (column, word) in self.head.columns.iter_mut().zip(row) {
                if place.is_empty() {
                    column.push(word)?;
                    column[place.start..].rotate_right(1);
                } else {
                    column[place.start] = word;
                }
            }
        }
        self.tiny_delta.truncate(0);
        // Only folded rows supersede each other, so only their head must not end up older than a run.
        let out_of_order = self.delta.is_some() && self.merge != Merge::Distinct;
        if out_of_order || self.head.len() >= HEAD_DELTAS * self.workspace.tiny_rows() {
            self.seal_head()?;
        } else if self.delta.is_none() {
            return Ok(());
        }
        self.runs.extend(self.delta.take());
        let (mut from, mut bytes) = (self.runs.len(), 0);
        while from > 0 && (bytes == 0 || 2 * bytes >= self.runs[from - 1].bytes) {
            from -= 1;
            bytes += self.runs[from].bytes;
        }
        self.merge_runs(from)
    }

    fn seal_head(&mut self) -> Result<()> {
        let mut writer = Writer::new(&self.workspace, &self.page_group, self.arity);
        writer.push_rows(&self.head.all(), 0..self.head.len())?;
        self.head.truncate(0);
        self.runs.extend(Run::new(&self.page_group, writer.finish()?)?.map(Arc::new));
        Ok(())
    }

    fn merge_runs(&mut self, from: usize) -> Result<()> {
        if self.runs.len() > from + 1 {
            let blocks =
                |run| Arc::try_unwrap(run).map_or_else(|shared: Arc<Run>| shared.blocks.clone(), |own| own.blocks);
            let inputs: Vec<Vec<Sealed>> = self.runs.drain(from..).map(blocks).collect();
            let blocks = self.merger().merge(inputs, None)?;
            self.runs.extend(Run::new(&self.page_group, blocks)?.map(Arc::new));
        }
        Ok(())
    }

    /// Leaves one run.
    pub fn compact(&mut self) -> Result<()> {
        self.retire_delta()?;
        self.seal_head()?;
        [self.head, self.tiny_delta] = [(); 2].map(|()| Rows::new(self.workspace.budget(), self.arity));
        self.merge_runs(0)
    }
}
