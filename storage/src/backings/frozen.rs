//! A B-tree that never changes, so that any number of states of a database can share it, and parts of it.
//!
//! A change makes another, which has new leaves where rows come or go and shares all others. In the file of a database
//! it is a page that lists its leaves, which is read when it is first needed. That list then stays in memory.

use std::sync::Arc;

use draupnir_cursors::{Access, Backing, Batch, Merge, Morsel, Result, Version, Word};
use parking_lot::Mutex;

use super::Tree;
use crate::block::{Leaf, LeafRef, Row, cut_at};
use crate::memory::FilePlace;
use crate::page_file::{Appender, PageFile, WordReader, WordWriter};
use crate::run::{Run, RunBuilder};
use crate::{Page, Workspace};

/// A change in no more leaves than this cuts them small, since the next is likely to come near it.
const FEW_LEAVES: usize = 4;

/// A tree of no more rows has only small leaves, unless its budget is small. A leaf that is on disk still takes memory.
const MOST_FINE_ROWS: usize = 2 << 20;

/// A leaf below this size is rewritten with the one before it, so that the overflow of that one has somewhere to go.
const SMALL_LEAF_BYTES: usize = 4 << 10;

/// The rows that one worker copies at a time.
const MORSEL_ROWS: u64 = 1 << 16;

/// Sorted, distinct rows of at least one column. It is cheap to clone.
#[derive(Clone)]
pub struct Frozen(Arc<FrozenRun>);

struct FrozenRun {
    arity: usize,
    rows: u64,
    /// The bytes of the leaves, and of their list if it has been stored.
    bytes: u64,
    file_place: Option<FilePlace<PageFile>>,
    run: Mutex<Option<Arc<Run>>>,
}

impl Frozen {
    /// An empty set of rows.
    pub fn empty(arity: usize) -> Self {
        Self::of_run(arity, None)
    }

    pub(super) fn of_run(arity: usize, run: Option<Arc<Run>>) -> Self {
        let (rows, bytes) = run.as_ref().map_or((0, 0), |run| (run.rows, run.bytes as u64));
        Self(Arc::new(FrozenRun { arity, rows, bytes, file_place: None, run: Mutex::new(run) }))
    }

    /// Freezes the rows that stand one after the other in `words`.
    pub fn of_rows(workspace: &Workspace, arity: usize, words: &[Word]) -> Result<Self> {
        let tree = Tree::new(workspace, arity, Merge::Distinct);
        let columns: Vec<Vec<Word>> =
            (0..arity).map(|at| words.iter().skip(at).step_by(arity).copied().collect()).collect();
        let mut sink = tree.sink()?;
        sink.push(&columns.iter().map(Vec::as_slice).collect::<Vec<_>>(), words.len() / arity)?;
        sink.finish()?;
        tree.freeze()
    }

    /// The number of columns.
    pub fn arity(&self) -> usize {
        self.0.arity
    }

    /// The number of rows.
    pub fn rows(&self) -> u64 {
        self.0.rows
    }

    /// What it takes in a file.
    pub fn bytes(&self) -> u64 {
        self.0.bytes
    }

    /// The number of its leaves.
    pub fn leaves(&self) -> Result<usize> {
        Ok(self.run()?.map_or(0, |run| run.blocks.len()))
    }

    pub(super) fn run(&self) -> Result<Option<Arc<Run>>> {
        let mut run = self.0.run.lock();
        if let Some(FilePlace { file: page_file, place }) = self.0.file_place.as_ref().filter(|_| run.is_none()) {
            let list = page_file.read(*place)?;
            let leaves = WordReader::new(page_file, &list).list(|words| {
                let place = words.place()?;
                let rows = words.word()? as usize;
                let is_direct = words.word()? == 1;
                let mut row = || (0..self.arity()).map(|_| words.word()).collect::<Result<Row>>();
                let first = row()?;
                let last = row()?;
                let page = page_file.described_page(place, Leaf::bytes(&first))?;
                Ok(LeafRef::new(Leaf { page, rows, is_direct, is_intermediate: false, first, last }))
            })?;
            *run = Run::new(page_file.page_group(), leaves)?.map(Arc::new);
        }
        Ok(run.clone())
    }

    /// Lends its rows in order.
    pub fn scan(&self, workspace: &Workspace, mut take: impl FnMut(&mut Batch) -> Result<()>) -> Result<()> {
        let tree = Tree::over(workspace, self, None)?;
        let arity = self.arity();
        tree.cursor(Version::All, Access::Paged)?.scan(Morsel::WHOLE, arity, &mut Batch::new(arity), &mut take)
    }

    fn is_fine(&self, workspace: &Workspace) -> bool {
        self.rows() <= MOST_FINE_ROWS.min(workspace.budget().limit() / 16) as u64
    }

    /// A copy of the rows, in leaves that suit later changes.
    pub fn recut(&self, workspace: &Workspace) -> Result<Self> {
        let is_coarse = self.is_fine(workspace) && self.bytes() > SMALL_LEAF_BYTES as u64;
        if is_coarse { self.projected(workspace, &Vec::from_iter(0..self.arity())) } else { Ok(self.clone()) }
    }

    /// The distinct rows of some of its columns, in that order. It uses the workers of the caller's pool.
    pub fn projected(&self, workspace: &Workspace, columns: &[usize]) -> Result<Self> {
        if self.rows() == 0 {
            return Ok(Self::empty(columns.len()));
        }
        let workspace = &if self.is_fine(workspace) { workspace.with_small_blocks() } else { workspace.clone() };
        let from = Tree::over(workspace, self, None)?;
        let to = Tree::new(workspace, columns.len(), Merge::Distinct);
        let count = self.rows().div_ceil(MORSEL_ROWS) as usize;
        let arity = self.arity();
        workspace.share(count, |tasks| {
            let _batch = workspace.budget().reserve(arity * Batch::CAPACITY * size_of::<Word>())?;
            let mut cursor = from.cursor(Version::All, Access::Paged)?;
            let mut batch = Batch::new(arity);
            let mut sink = if columns.len() == arity { to.sink_of_new_rows()? } else { to.sink()? };
            for index in tasks {
                cursor
                    .scan(Morsel { index, count }, arity, &mut batch, &mut |it| sink.push(&it.pick(columns), it.len))?;
            }
            sink.finish()
        })?;
        to.freeze()
    }

    /// The union of these rows and those of `other`.
    pub fn with(&self, workspace: &Workspace, other: &Self) -> Result<Self> {
        let (larger, smaller) = if self.rows() >= other.rows() { (self, other) } else { (other, self) };
        larger.changed(workspace, smaller, &Self::empty(self.arity()))
    }

    /// The rows that `other` does not have.
    pub fn without(&self, workspace: &Workspace, other: &Self) -> Result<Self> {
        self.changed(workspace, &Self::empty(self.arity()), other)
    }

    /// These rows and the `added` ones, but for the `removed` ones. It costs what the leaves with such rows do.
    pub fn changed(&self, workspace: &Workspace, added: &Self, removed: &Self) -> Result<Self> {
        if added.rows() == 0 && (removed.rows() == 0 || self.rows() == 0) {
            return Ok(self.clone());
        }
        let Some(run) = self.run()? else { return added.without(workspace, removed) };
        let cuts: Vec<Row> = run.blocks.iter().map(|leaf| cut_at(leaf.first.clone(), Merge::Distinct)).collect();
        let is_touched = self.touched(workspace, &run.blocks, &cuts, [added, removed])?;
        let mut builder = RunBuilder::new(workspace, self.arity(), Merge::Distinct);
        let new_leaves = added.run()?;
        let dropped = Tree::over(workspace, removed, None)?;
        let new_leaves = new_leaves.as_ref().map_or(&[][..], |run| &run.blocks);
        let open = || dropped.cursor(Version::All, Access::Paged);
        let mut leaves = Vec::with_capacity(run.blocks.len() + 1);
        let mut start = 0;
        for alike in is_touched.chunk_by(|one, other| one == other) {
            let own = &run.blocks[start..start + alike.len()];
            let end = start + alike.len();
            if alike[0] {
                let is_fine = own.len() <= FEW_LEAVES && added.is_fine(workspace)
                    || self.is_fine(workspace) && added.rows() < self.rows();
                builder.workspace = if is_fine { workspace.with_small_blocks() } else { workspace.clone() };
                let from = if start == 0 { None } else { Some(&cuts[start]) };
                let known = (removed.rows() > 0).then_some(&open as _);
                let later =
                    &new_leaves[new_leaves.partition_point(|leaf| from.is_some_and(|from| leaf.last < *from))..];
                let near =
                    &later[..later.partition_point(|leaf| cuts.get(end).is_none_or(|until| leaf.first < *until))];
                let inputs = vec![own.to_vec().into(), near.to_vec().into()];
                leaves.extend(builder.merge_between(inputs, [from, cuts.get(end)], known, false)?.into_vec()?);
            } else {
                leaves.extend_from_slice(own);
            }
            start = end;
        }
        Ok(Self::of_run(self.arity(), Run::new(&builder.page_group, leaves)?.map(Arc::new)))
    }

    /// For each leaf, whether a changed row falls between its cut and the next.
    fn touched(
        &self,
        workspace: &Workspace,
        leaves: &[LeafRef],
        cuts: &[Row],
        changes: [&Self; 2],
    ) -> Result<Vec<bool>> {
        if changes.iter().any(|change| change.rows() >= self.rows()) {
            return Ok(vec![true; leaves.len()]);
        }
        let mut is_touched = vec![false; leaves.len()];
        for change in changes.into_iter().filter(|change| change.rows() > 0) {
            let mut at = 0;
            change.scan(workspace, |batch| {
                for row in 0..batch.len {
                    let is_before =
                        |cut: &Row| cut.iter().copied().le(batch.columns[..cut.len()].iter().map(|it| it[row]));
                    if cuts.get(at + 1).is_some_and(is_before) {
                        at += cuts[at + 1..].partition_point(is_before);
                    }
                    is_touched[at] = true;
                }
                Ok(())
            })?;
        }
        for at in (1..leaves.len()).rev() {
            is_touched[at] |= is_touched[at - 1] && leaves[at].page.len() < workspace.scaled(SMALL_LEAF_BYTES, 120);
        }
        Ok(is_touched)
    }

    /// A copy of the rows in the appender's file, which takes those leaves that it lacks.
    pub fn stored(&self, appender: &mut Appender) -> Result<Self> {
        if appender.find(self.0.file_place.as_ref()).is_some() {
            return Ok(self.clone());
        }
        let Some(run) = self.run()? else { return Ok(self.clone()) };
        let page_file = appender.page_file().clone();
        let mut list = WordWriter::default();
        let _list = page_file.budget().reserve(2 * run.blocks.len() * (5 + 2 * self.arity()) * size_of::<Word>())?;
        let mut leaves = Vec::with_capacity(run.blocks.len());
        list.word(run.blocks.len() as u64);
        for leaf in &run.blocks {
            let known = appender.find(leaf.page.file_place());
            let place = known.map_or_else(|| appender.copy(&leaf.page), Ok)?;
            list.place(place);
            list.words(&[&[leaf.rows as u64, leaf.is_direct.into()], &leaf.first[..], &leaf.last].concat());
            leaves.push(if known.is_some() {
                leaf.clone()
            } else {
                let page = page_file.described_page(place, Leaf::bytes(&leaf.first))?;
                LeafRef::new(Leaf { page, first: leaf.first.clone(), last: leaf.last.clone(), ..**leaf })
            });
        }
        let place = appender.put(list.bytes())?;
        let bytes = run.bytes as u64 + place.bytes();
        let run = Mutex::new(Run::new(page_file.page_group(), leaves)?.map(Arc::new));
        let file_place = Some(FilePlace { file: page_file, place });
        Ok(Self(Arc::new(FrozenRun { bytes, file_place, run, ..*self.0 })))
    }

    /// Says where it has been [stored](Self::stored).
    pub fn describe(&self, out: &mut WordWriter) {
        out.words(&[self.arity() as u64, self.rows(), self.bytes()]);
        out.place(self.0.file_place.as_ref().map(|file_place| file_place.place).unwrap_or_default());
    }

    /// The frozen rows that were [described](Self::describe).
    pub fn described(page_file: &Arc<PageFile>, words: &mut WordReader) -> Result<Self> {
        let arity = words.word()? as usize;
        let rows = words.word()?;
        let bytes = words.word()?;
        let place = words.place()?;
        let file_place = (rows > 0).then(|| FilePlace { file: page_file.clone(), place });
        Ok(Self(Arc::new(FrozenRun { arity, rows, bytes, file_place, run: Mutex::new(None) })))
    }

    /// Reads all its pages from their file.
    pub fn verify(&self, workspace: &Workspace) -> Result<()> {
        let run = self.run()?;
        run.iter().flat_map(|run| &run.blocks).try_for_each(|leaf| leaf.page.verify(workspace.budget()))
    }
}

impl Tree {
    /// A tree whose old rows are those of `frozen`. It reads none of them.
    pub(super) fn over(workspace: &Workspace, frozen: &Frozen, sample: Option<Page>) -> Result<Self> {
        let mut tree = Self::new(workspace, frozen.arity(), Merge::Distinct);
        tree.is_external = true;
        tree.sample = sample;
        tree.layers.runs.extend(frozen.run()?);
        Ok(tree)
    }

    /// Commits and closes the tree, and gives its rows.
    pub(super) fn freeze(mut self) -> Result<Frozen> {
        self.commit()?;
        self.close()?;
        self.frozen()
    }

    /// The rows of a tree that is closed.
    pub(super) fn frozen(&self) -> Result<Frozen> {
        let run = self.layers.runs.last().map(Run::in_memory).transpose()?;
        Ok(Frozen::of_run(self.layers.builder.arity, run.cloned()))
    }
}
