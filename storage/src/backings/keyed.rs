//! What the B-tree and the hash table have in common: sinks, commits and versions over [`Layers`] of runs.

use std::sync::{Arc, Weak};

use draupnir_cursors::{
    Access, Backing, Cursor, Error, Footprint, Gauge, Merge, Morsel, Property, Result, Set, Sink, Version, Word,
};
use parking_lot::Mutex;

use super::layers::{Layers, Structure};
use super::sample::Sampler;
use crate::Page;
use crate::block::Fragments;
use crate::collect::{Collector, ExtremesWriter, Folded, FragmentWriter, SharedExtremes, SortBuffer};
use crate::run::{EarlyMerge, Run, RunBuilder, WaitingRows};

/// Known rows are pinned for a whole round if they take less than this fraction of the limit: an eighth of the half
/// that rules may keep in memory.
const RESIDENT_SHARE: usize = 16;

/// The states of an array of extremes that one task drains, in about 200 µs.
const DRAINED_STATES: usize = 32 << 10;

/// A backing of coalesced rows that are found by a key, through directories of the type `D`.
pub struct Keyed<D> {
    pub(super) layers: Layers<D>,
    inbox: Mutex<Inbox>,
    extremes: SharedExtremes,
    /// The rows that commits in turn have held back.
    waiting: Option<Box<WaitingRows>>,
    /// Whether it started with frozen rows, which are not in its page group and may be on disk.
    pub(super) is_external: bool,
    /// Stands in for a sample of the frozen rows, which would read a block for each row.
    pub(super) sample: Option<Page>,
}

/// What the sinks have handed over since the last commit.
struct Inbox {
    /// The first few rows of each sink, unsorted. In a tiny round they are all there is.
    sort_buffer: SortBuffer,
    fragments: Fragments,
    /// Whether a fragment may hold rows that are known already.
    unchecked: bool,
}

impl<D: Structure> Keyed<D> {
    pub(super) fn with_builder(builder: RunBuilder) -> Self {
        let inbox =
            Inbox { sort_buffer: builder.sort_buffer(), fragments: Fragments::new(builder.merge), unchecked: false };
        Self {
            layers: Layers::new(builder),
            inbox: Mutex::new(inbox),
            extremes: SharedExtremes::default(),
            waiting: None,
            is_external: false,
            sample: None,
        }
    }

    /// A cursor on the known rows.
    fn known_cursor(&self) -> Result<Box<dyn Cursor + '_>> {
        let Footprint { bytes, spilled } = self.footprint(Version::All);
        let is_large = bytes > self.layers.builder.workspace.budget().limit() / RESIDENT_SHARE;
        self.cursor(Version::All, if spilled || is_large { Access::Paged } else { Access::Resident })
    }

    /// A cursor on the known rows, if there are any.
    fn known(&self) -> Result<Option<Box<dyn Cursor + '_>>> {
        (self.rows(Version::All) > 0).then(|| self.known_cursor()).transpose()
    }

    fn collector(&self, all_new: bool) -> Result<Collector<'_>> {
        let builder = &self.layers.builder;
        // Rows on disk are read once, by the commit, and not once for each fragment. A table that hashes all columns
        // waits for the commit too, since it cannot find the set of a key, which a collector asks for.
        let waits = builder.page_group.spilled() || builder.hashed_len == Some(builder.arity);
        self.inbox.lock().unchecked |= waits && !all_new && self.rows(Version::All) > 0;
        let known = if waits || all_new { None } else { self.known()? };
        let mut output = FragmentWriter::new(builder.writer(), builder.merge, known);
        output.merger = builder.hashed_len.is_none().then(|| Box::new(EarlyMerge::new(builder)) as _);
        let collector = Collector::new(&builder.workspace, builder.arity, builder.merge, output);
        Ok(if all_new { collector.without_cache() } else { collector })
    }

    /// Moves the arrays of extremes that no sink holds to the inbox, in so many tasks at most.
    fn drain_extremes(&self, most: usize) -> Result<()> {
        let workspace = &self.layers.builder.workspace;
        for array in self.extremes.take_unused() {
            let count = array.len().div_ceil(workspace.scaled(DRAINED_STATES, 40)).min(most);
            workspace.share(count, |tasks| {
                let mut collector = self.collector(false)?;
                tasks
                    .map(|index| Morsel { index, count }.share(array.len()))
                    .try_for_each(|it| collector.push_extremes(&array, it))?;
                let fragments = collector.finish()?;
                self.inbox.lock().fragments.append(fragments)
            })?;
        }
        Ok(())
    }

    /// The new rows of the inbox as a run.
    fn seal(&self, inbox: &mut Inbox) -> Result<Option<Run<D>>> {
        let open = || self.known_cursor();
        let known = inbox.unchecked.then_some(&open as _);
        D::build(&self.layers.builder, self.empty_inbox(inbox)?, known)
    }

    /// Takes all rows out of the inbox.
    fn empty_inbox(&self, inbox: &mut Inbox) -> Result<Fragments> {
        let builder = &self.layers.builder;
        let mut writer = builder.writer();
        inbox.sort_buffer.drain(self.known()?.as_deref_mut(), &mut writer)?;
        inbox.sort_buffer = builder.sort_buffer();
        inbox.fragments.push(writer.finish()?)?;
        inbox.unchecked = false;
        Ok(std::mem::replace(&mut inbox.fragments, Fragments::new(builder.merge)))
    }
}

impl<D: Structure> Backing for Keyed<D> {
    fn serves(&self, property: Property) -> bool {
        self.layers.builder.serves(property)
    }

    fn sink(&self) -> Result<Box<dyn Sink + '_>> {
        if self.layers.builder.merge.is_exact() && self.rows(Version::All) > 0 {
            return Err(Error::Limit("a sum takes no more rows once it is committed".into()));
        }
        Ok(Box::new(KeyedSink::new(self, false)))
    }

    fn sink_of_new_rows(&self) -> Result<Box<dyn Sink + '_>> {
        Ok(Box::new(KeyedSink::new(self, true)))
    }

    fn commit(&mut self) -> Result<()> {
        // Only a sink that was never finished leaves one.
        self.drain_extremes(1)?;
        let mut inbox = self.inbox.lock();
        if let Some(waiting) = self.waiting.take() {
            waiting.release_all(&self.layers.builder, &mut inbox.fragments)?;
            inbox.unchecked = true;
        }
        let delta = if inbox.fragments.is_empty()
            && inbox.sort_buffer.rows.len() <= self.layers.builder.workspace.tiny_rows()
        {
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

    fn commit_in_turn(&mut self, cuts: &[Word]) -> Result<bool> {
        let builder = &self.layers.builder;
        if builder.hashed_len.is_some() || builder.merge != Merge::Distinct {
            return self.commit().map(|()| false);
        }
        let mut waiting = self.waiting.take().unwrap_or_else(|| Box::new(WaitingRows::new(builder, cuts)));
        waiting.add(builder, self.empty_inbox(&mut self.inbox.lock())?)?;
        let released = waiting.release_next(builder, &|| self.known_cursor())?;
        let delta = D::build(builder, Fragments::of(released, builder.merge)?, None)?;
        self.layers.retire_delta()?;
        self.layers.delta = delta.map(Arc::new);
        Ok(!self.waiting.insert(waiting).is_empty())
    }

    fn close(&mut self) -> Result<()> {
        self.inbox.get_mut().sort_buffer = self.layers.builder.sort_buffer();
        self.layers.compact()
    }

    fn cursor(&self, version: Version, access: Access) -> Result<Box<dyn Cursor + '_>> {
        Ok(D::cursor(self.layers.seeker(version, access)?))
    }

    fn rows(&self, version: Version) -> u64 {
        self.layers.rows(version)
    }

    fn footprint(&self, version: Version) -> Footprint {
        let spilled = self.layers.builder.page_group.spilled() || self.is_external && version != Version::New;
        Footprint { bytes: self.layers.runs(version).map(|run| run.bytes).sum(), spilled }
    }

    fn gauge(&self) -> Option<Weak<dyn Gauge>> {
        Some(self.layers.builder.page_group.gauge())
    }

    fn set_next_use(&self, distance: u32) {
        self.layers.builder.page_group.set_next_use(distance);
    }

    fn sample(&self, version: Version, arity: usize, size: usize) -> Result<Vec<Word>> {
        if let Some(sample) = self.sample.as_ref().filter(|_| version != Version::New) {
            return Ok(sample.pin()?.words().to_vec());
        }
        let mut sampler = Sampler::new(arity, self.rows(version), size);
        self.layers.heads(version).for_each(|head| sampler.pass_rows(head));
        for run in self.layers.runs(version) {
            run.blocks.iter().try_for_each(|block| sampler.pass_block(block.rows, || block.page.pin()))?;
            run.spilled.iter().try_for_each(|spilled| sampler.pass_list(&spilled.list, 0..run.len()))?;
        }
        Ok(sampler.sample)
    }
}

struct KeyedSink<'a, D> {
    backing: &'a Keyed<D>,
    /// How many more rows may go straight to the inbox.
    tiny_rows: usize,
    all_new: bool,
    extremes: Option<ExtremesWriter<'a>>,
    collector: Option<Box<Collector<'a>>>,
}

impl<'a, D: Structure> KeyedSink<'a, D> {
    fn new(backing: &'a Keyed<D>, all_new: bool) -> Self {
        let RunBuilder { workspace, arity, merge, .. } = &backing.layers.builder;
        let extremes = backing.extremes.writer(workspace, *arity, *merge).filter(|_| !all_new);
        Self { backing, tiny_rows: workspace.tiny_rows(), all_new, extremes, collector: None }
    }

    fn push_many(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        let folded = self.extremes.as_mut().map(|writer| writer.fold(&columns[0][..rows], &columns[1][..rows]));
        match folded.transpose()? {
            Some(Folded::Yes) => Ok(()),
            // The other workers are still pushing, so none would take a second task.
            Some(Folded::InWiderArray) => self.backing.drain_extremes(1),
            Some(Folded::No) | None => self.collector()?.push(columns, rows),
        }
    }

    #[inline]
    fn collector(&mut self) -> Result<&mut Collector<'a>> {
        Ok(match &mut self.collector {
            Some(collector) => collector,
            absent => absent.insert(Box::new(self.backing.collector(self.all_new)?)),
        })
    }

    /// The inbox, if this sink is still tiny with `rows` more.
    #[inline]
    fn inbox(&mut self, rows: impl FnOnce() -> usize) -> Option<parking_lot::MutexGuard<'a, Inbox>> {
        if self.collector.is_some() {
            return None;
        }
        self.tiny_rows = self.tiny_rows.checked_sub(rows())?;
        Some(self.backing.inbox.lock()).filter(|inbox| !inbox.sort_buffer.is_full())
    }
}

impl<D: Structure> Sink for KeyedSink<'_, D> {
    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        match self.inbox(|| rows) {
            Some(mut inbox) => inbox.sort_buffer.rows.extend(columns, 0..rows),
            None => self.push_many(columns, rows),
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
            self.backing.inbox.lock().fragments.append(fragments)?;
        }
        // An array cannot be evicted, so it does not wait for the commit.
        if self.extremes.map(drop).is_some() {
            self.backing.drain_extremes(4 * self.backing.layers.builder.workspace.workers())
        } else {
            Ok(())
        }
    }
}
