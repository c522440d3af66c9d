//! The rows of a keyed backing: a delta, a small mutable head, and runs that grow geometrically.
//!
//! A layer is newer than those after it, and distinct rows are in one layer only. A round costs what its delta costs:
//! a tiny delta joins the head, and a row is rewritten only when the run that it is in has grown by half.

use std::sync::Arc;

use draupnir_cursors::{Access, Cursor, Merge, Result, Version};

use super::search::{Layer, Locate};
use super::seek::Seeker;
use crate::block::{Block, Fragments};
use crate::run::{KnownRows, Run, RunBuilder};
use crate::words::RowBuffer;

/// How many tiny deltas' worth of rows the head takes before it becomes a run.
const HEAD_DELTAS: usize = 4;

/// Runs that are smaller than this together wait until there are so many. A merge takes as long for four as for two, and
/// what is searched in between stays in the second-level cache.
const SMALL_RUN_BYTES: usize = 512 << 10;
const SMALL_FAN_IN: usize = 4;

/// The directory of a run, which is what tells one keyed backing from another.
pub trait Structure: Locate + Send + Sync + 'static {
    /// Makes a run of what the sinks wrote, without the rows that are `known`.
    fn build(builder: &RunBuilder, fragments: Fragments, known: Option<KnownRows>) -> Result<Option<Run<Self>>>;

    /// Makes one run of several.
    fn merge(builder: &RunBuilder, runs: Vec<Arc<Run<Self>>>) -> Result<Option<Run<Self>>>;

    /// The same rows in a run whose list of blocks is in memory.
    fn in_memory(run: &Arc<Run<Self>>) -> Result<&Arc<Run<Self>>> {
        Ok(run)
    }

    /// The cursor that reads through a seeker.
    fn cursor<'a>(seeker: Seeker<'a, Self>) -> Box<dyn Cursor + 'a>;
}

pub struct Layers<D> {
    pub builder: RunBuilder,
    /// The delta is in `tiny_delta` or in `delta`.
    pub tiny_delta: RowBuffer,
    pub delta: Option<Arc<Run<D>>>,
    head: RowBuffer,
    /// Oldest first.
    pub runs: Vec<Arc<Run<D>>>,
}

impl<D: Structure> Layers<D> {
    pub fn new(builder: RunBuilder) -> Self {
        let empty = || RowBuffer::new(builder.workspace.budget(), builder.arity);
        Self { tiny_delta: empty(), delta: None, head: empty(), runs: Vec::new(), builder }
    }

    /// The delta and the older rows, newest first, each as its unsealed rows and its runs.
    fn layers(&self, version: Version) -> impl Iterator<Item = (&RowBuffer, &[Arc<Run<D>>])> {
        let new = (version != Version::Old).then_some((&self.tiny_delta, self.delta.as_slice()));
        new.into_iter().chain((version != Version::New).then_some((&self.head, &self.runs[..])))
    }

    pub fn heads(&self, version: Version) -> impl Iterator<Item = &RowBuffer> {
        self.layers(version).map(|(rows, _)| rows)
    }

    pub fn runs(&self, version: Version) -> impl Iterator<Item = &Run<D>> {
        self.layers(version).flat_map(|(_, runs)| runs).map(|run| &**run)
    }

    pub fn rows(&self, version: Version) -> u64 {
        self.heads(version).map(|head| head.len() as u64).chain(self.runs(version).map(|run| run.rows)).sum()
    }

    pub fn seeker(&self, version: Version, access: Access) -> Result<Seeker<'_, D>> {
        let mut seeker = Seeker { layers: Default::default(), builder: &self.builder };
        for (rows, runs) in self.layers(version) {
            if !rows.is_empty() {
                seeker.layers.push(Layer::Head(Block::of_rows(rows)));
            }
            for run in runs.iter().rev() {
                seeker.layers.push(match access {
                    Access::Resident => {
                        let run = D::in_memory(run)?;
                        Layer::Resident(run, run.pin_all()?)
                    }
                    Access::Paged => Layer::Paged(run, None, run.spilled.as_ref().map(|spilled| spilled.reader())),
                });
            }
        }
        Ok(seeker)
    }

    /// Makes the delta part of the older rows.
    pub fn retire_delta(&mut self) -> Result<()> {
        self.head.absorb(&self.tiny_delta, self.builder.merge.key_len(self.builder.arity))?;
        self.tiny_delta.truncate(0);
        // Only folded rows supersede each other, so only their head must not end up older than a run.
        let out_of_order = self.delta.is_some() && self.builder.merge != Merge::Distinct;
        if out_of_order || self.head.len() >= HEAD_DELTAS * self.builder.workspace.tiny_rows() {
            self.seal_head()?;
        } else if self.delta.is_none() {
            return Ok(());
        }
        self.runs.extend(self.delta.take());
        let mut from = self.runs.len();
        let mut bytes = 0;
        while from > 0 && (bytes == 0 || 2 * bytes >= self.runs[from - 1].bytes) {
            from -= 1;
            bytes += self.runs[from].bytes;
        }
        if self.runs.len() - from < SMALL_FAN_IN && bytes < self.builder.workspace.scaled(SMALL_RUN_BYTES, 200) {
            return Ok(());
        }
        self.merge_runs(from)
    }

    fn seal_head(&mut self) -> Result<()> {
        let mut writer = self.builder.writer();
        writer.push_rows(&self.head.all(), 0..self.head.len())?;
        self.head.truncate(0);
        let fragments = Fragments::of(writer.finish()?, self.builder.merge)?;
        self.runs.extend(D::build(&self.builder, fragments, None)?.map(Arc::new));
        Ok(())
    }

    fn merge_runs(&mut self, from: usize) -> Result<()> {
        if self.runs.len() > from + 1 {
            let merged = D::merge(&self.builder, self.runs.split_off(from))?;
            self.runs.extend(merged.map(Arc::new));
        }
        Ok(())
    }

    /// Leaves one run.
    pub fn compact(&mut self) -> Result<()> {
        self.retire_delta()?;
        self.seal_head()?;
        self.head.release();
        self.tiny_delta.release();
        self.merge_runs(0)
    }
}
