//! The B-tree backing: sorted, coalesced rows in immutable, bulk-loaded trees of geometrically growing size.

use std::sync::{Arc, Weak};

use draupnir_cursors::{
    Access, Backing, Cursor, Error, Footprint, Gauge, Merge, Property, Result, Set, Sink, Version, Word,
};
use parking_lot::Mutex;

use super::layers::Layers;
use super::{Frozen, sample};
use crate::block::{Sealed, Writer};
use crate::collect::{Collector, SortBuffer};
use crate::run::{Run, chain};
use crate::{Page, Workspace};

/// Serves every property. Rows that fold by a sum come in one commit.
pub struct Tree {
    layers: Layers,
    inbox: Mutex<Inbox>,
    /// Whether it started with the rows of a frozen one, which are not on its page group and may be on disk.
    is_external: bool,
    /// Stands in for a sample of those, which would read a block for each row.
    sample: Option<Page>,
}

/// What the sinks have handed over since the last commit.
struct Inbox {
    /// The first few rows of each sink, unsorted. In a tiny round they are all there is.
    sort_buffer: SortBuffer,
    fragments: Vec<Vec<Sealed>>,
    /// Whether a fragment may hold rows that are known already.
    unchecked: bool,
}

impl Tree {
    /// An empty tree.
    pub fn new(workspace: &Workspace, arity: usize, merge: Merge) -> Self {
        let inbox =
            Inbox { sort_buffer: SortBuffer::new(workspace, arity, merge), fragments: Vec::new(), unchecked: false };
        Self {
            layers: Layers::new(workspace, arity, merge),
            inbox: Mutex::new(inbox),
            is_external: false,
            sample: None,
        }
    }

    /// A tree whose old rows are those of `frozen`. It reads none of them.
    pub fn over(workspace: &Workspace, frozen: &Frozen, sample: Option<Page>) -> Result<Self> {
        let mut tree = Self { is_external: true, sample, ..Self::new(workspace, frozen.arity(), Merge::Distinct) };
        tree.layers.runs.extend(frozen.run()?);
        Ok(tree)
    }

    /// Commits and closes it, and gives its rows.
    pub fn freeze(mut self) -> Result<Frozen> {
        self.commit()?;
        self.close()?;
        Ok(self.frozen())
    }

    /// The rows of one that is closed.
    pub fn frozen(&self) -> Frozen {
        Frozen::of_run(self.layers.arity, self.layers.runs.last().cloned())
    }

    /// How to read the known rows in ascending order.
    fn known_access(&self) -> Access {
        let Footprint { bytes, spilled } = self.footprint(Version::All);
        if spilled || bytes > self.layers.workspace.budget().limit() / 16 { Access::Paged } else { Access::Resident }
    }

    /// A cursor on the known rows, if there are any.
    fn known(&self) -> Result<Option<Box<dyn Cursor + '_>>> {
        (self.rows(Version::All) > 0).then(|| self.cursor(Version::All, self.known_access())).transpose()
    }

    fn collector(&self, all_new: bool) -> Result<Collector<'_>> {
        let Layers { workspace, page_group, arity, merge, .. } = &self.layers;
        if all_new {
            return Ok(Collector::new(workspace, page_group, *arity, *merge, None).without_cache());
        }
        // Rows on disk are read once, by the commit, and not once for each fragment.
        let postpone = page_group.spilled() && self.rows(Version::All) > 0;
        self.inbox.lock().unchecked |= postpone;
        Ok(Collector::new(workspace, page_group, *arity, *merge, if postpone { None } else { self.known()? }))
    }

    /// The new rows of the inbox as a run.
    fn seal(&self, inbox: &mut Inbox) -> Result<Option<Run>> {
        let Layers { workspace, page_group, arity, merge, .. } = &self.layers;
        let mut writer = Writer::new(workspace, page_group, *arity);
        inbox.sort_buffer.drain(self.known()?.as_deref_mut(), &mut writer)?;
        inbox.sort_buffer = SortBuffer::new(workspace, *arity, *merge);
        inbox.fragments.push(writer.finish()?);
        let inputs = chain(std::mem::take(&mut inbox.fragments), *merge);
        let open = || self.cursor(Version::All, Access::Paged);
        let known = std::mem::take(&mut inbox.unchecked).then_some(&open as _);
        Run::new(page_group, self.layers.merger().merge(inputs, known)?)
    }
}

impl Backing for Tree {
    fn serves(&self, _: Property) -> bool {
        true
    }

    fn sink(&self) -> Result<Box<dyn Sink + '_>> {
        if self.layers.merge.is_exact() && self.rows(Version::All) > 0 {
            return Err(Error::Limit("a sum takes no more rows once it is committed".into()));
        }
        Ok(Box::new(TreeSink::new(self, false)))
    }

    fn sink_of_new_rows(&self) -> Result<Box<dyn Sink + '_>> {
        Ok(Box::new(TreeSink::new(self, true)))
    }

    fn commit(&mut self) -> Result<()> {
        let mut inbox = self.inbox.lock();
        let delta = if inbox.fragments.is_empty() && inbox.sort_buffer.rows.len() <= self.layers.workspace.tiny_rows() {
            if !inbox.sort_buffer.is_empty() {
                inbox.sort_buffer.settle_rows(self.known()?.as_deref_mut())?;
            }
            None
        } else {
            self.seal(&mut inbox)?
        };
        self.layers.retire_delta()?;
        std::mem::swap(&mut self.layers.tiny_delta, &mut inbox.sort_buffer.rows);
        self.layers.delta = delta.map(Arc::new);
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        let Layers { workspace, arity, merge, .. } = &self.layers;
        self.inbox.get_mut().sort_buffer = SortBuffer::new(workspace, *arity, *merge);
        self.layers.compact()
    }

    fn cursor(&self, version: Version, access: Access) -> Result<Box<dyn Cursor + '_>> {
        Ok(Box::new(self.layers.seeker(version, access)?))
    }

    fn rows(&self, version: Version) -> u64 {
        self.layers.rows(version)
    }

    fn footprint(&self, version: Version) -> Footprint {
        let spilled = self.layers.page_group.spilled() || self.is_external && version != Version::New;
        Footprint { bytes: self.layers.runs(version).map(|run| run.bytes).sum(), spilled }
    }

    fn gauge(&self) -> Option<Weak<dyn Gauge>> {
        Some(self.layers.page_group.gauge())
    }

    fn set_next_use(&self, distance: u32) {
        self.layers.page_group.set_next_use(distance);
    }

    fn sample(&self, version: Version, arity: usize, size: usize) -> Result<Vec<Word>> {
        if let Some(sample) = self.sample.as_ref().filter(|_| version != Version::New) {
            return Ok(sample.pin()?.words().to_vec());
        }
        let blocks = self.layers.runs(version).flat_map(|run| &run.blocks);
        let blocks = blocks.map(|block| (&block.page, block.rows));
        sample::draw(self.layers.heads(version), blocks, arity, self.rows(version), size)
    }
}

struct TreeSink<'a> {
    tree: &'a Tree,
    /// How many more rows may go straight to the inbox.
    tiny_rows: usize,
    all_new: bool,
    collector: Option<Box<Collector<'a>>>,
}

impl<'a> TreeSink<'a> {
    fn new(tree: &'a Tree, all_new: bool) -> Self {
        Self { tree, tiny_rows: tree.layers.workspace.tiny_rows(), all_new, collector: None }
    }

    #[inline]
    fn collector(&mut self) -> Result<&mut Collector<'a>> {
        Ok(match &mut self.collector {
            Some(collector) => collector,
            absent => absent.insert(Box::new(self.tree.collector(self.all_new)?)),
        })
    }

    /// The inbox, if this sink is still tiny with `rows` more.
    #[inline]
    fn inbox(&mut self, rows: impl FnOnce() -> usize) -> Option<parking_lot::MutexGuard<'a, Inbox>> {
        if self.collector.is_some() {
            return None;
        }
        self.tiny_rows = self.tiny_rows.checked_sub(rows())?;
        Some(self.tree.inbox.lock()).filter(|inbox| !inbox.sort_buffer.is_full())
    }
}

impl Sink for TreeSink<'_> {
    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        match self.inbox(|| rows) {
            Some(mut inbox) => inbox.sort_buffer.rows.extend(columns, 0..rows),
            None => self.collector()?.push(columns, rows),
        }
    }

    fn push_set(&mut self, key: &[Word], set: Set<'_>) -> Result<()> {
        match self.inbox(|| set.count()) {
            Some(mut inbox) => inbox.sort_buffer.rows.extend_from_set(key, set),
            None => self.collector()?.push_set(key, set),
        }
    }

    fn end_range(&mut self) -> Result<()> {
        self.collector.as_mut().map_or(Ok(()), |collector| collector.end_range())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        if let Some(collector) = self.collector {
            let fragments = collector.finish()?;
            self.tree.inbox.lock().fragments.extend(fragments.into_iter().filter(|blocks| !blocks.is_empty()));
        }
        Ok(())
    }
}
