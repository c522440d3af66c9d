//! Merges sorted sequences of blocks into one, in parallel over ranges of rows.
//!
//! Each step gathers a cache-sized range from all inputs and sorts it, which costs the same for two inputs as for two
//! hundred. A block that overlaps no other is passed on unread, and a block is freed as soon as it is used up.

use draupnir_cursors::{Cursor, Merge, Property, Result};

use super::input::MergeInput;
use crate::block::{BlockWriter, Fragments, LeafList, LeafRef, LeafWords, Pinned, Row, cut_at};
use crate::collect::SortBuffer;
use crate::{PageGroup, Workspace};

/// Opens a cursor on the rows that a merge leaves out.
pub type KnownRows<'a> = &'a (dyn Fn() -> Result<Box<dyn Cursor + 'a>> + Sync);

/// The first rows that are sampled for each task of a merge. Its share is then right to within about a tenth.
const SAMPLES_PER_TASK: usize = 128;

/// One thread sorts the sample of a merge in memory. With so many groups that takes about as long as the least task does.
const MOST_SAMPLED_GROUPS: usize = 1024;

/// The bytes that a task of a merge in memory takes at least, which is about 100 µs of work, and what each input adds to that.
const LEAST_TASK_BYTES: usize = 32 << 10;
const INPUT_BYTES: usize = 512;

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

    /// The writer of one of the `tasks` of a merge. Its blocks are `intermediate` if they will be merged again.
    pub(super) fn merge_writer(&self, intermediate: bool, tasks: usize) -> BlockWriter {
        let mut writer = self.writer();
        writer.intermediate = intermediate;
        writer.on_disk_from = if intermediate { 0 } else { self.workspace.most_resident_bytes() / tasks };
        writer
    }

    /// Merges any number of fragments, without the rows that are `known`.
    pub fn merge_fragments(&self, mut fragments: Fragments, known: Option<KnownRows>) -> Result<LeafList> {
        let mut is_first = true;
        // Where most blocks are short, the last merge takes twice the fan-in.
        while let Some(fan_in) = Some(self.workspace.fan_in(fragments.lists.largest_page()))
            .filter(|&fan_in| fragments.lists.has_queue() && fragments.lists.len() > 2 * fan_in)
        {
            // The first merge takes so many that the later ones are full, as long as the fan-in stays as it is.
            let surplus = fragments.lists.len() - 2 * fan_in;
            let fewer = if std::mem::take(&mut is_first) { (surplus - 1) % (fan_in - 1) + 1 } else { surplus };
            let oldest = fragments.lists.take(fan_in.min(fewer + 1))?;
            fragments.push(self.merge_between(oldest, [None; 2], None, true)?)?;
        }
        self.merge(fragments.chain()?, known)
    }

    /// Merges the inputs, without the rows that are `known`.
    pub fn merge(&self, mut inputs: Vec<LeafList>, known: Option<KnownRows>) -> Result<LeafList> {
        // What one pass writes has other blocks than what it reads, so the fan-in is found again after each.
        let surplus = |inputs: &[LeafList]| {
            let mean_page = inputs.iter().map(LeafList::largest_page).sum::<usize>() / inputs.len().max(1);
            inputs.len().saturating_sub(self.workspace.fan_in(mean_page))
        };
        while let surplus @ 1.. = surplus(&inputs) {
            let fan_in = self.workspace.fan_in(inputs.iter().map(LeafList::largest_page).max().unwrap_or(0));
            // Rewriting as little as possible: the smallest inputs, and no more of them than needed.
            inputs.sort_by_key(|input| std::cmp::Reverse(input.bytes()));
            let smallest = inputs.split_off(inputs.len() - fan_in.min(surplus + 1));
            inputs.push(self.merge_between(smallest, [None; 2], None, true)?);
        }
        if inputs.len() <= 1 && known.is_none() && !inputs.first().map_or(Ok(false), has_intermediate_block)? {
            return Ok(inputs.pop().unwrap_or_default());
        }
        self.merge_between(inputs, [None; 2], known, false)
    }

    /// Merges the rows of a few inputs that lie from one cut to another, without those that are `known`.
    /// The blocks are `intermediate` if they will be merged again.
    pub fn merge_between(
        &self,
        inputs: Vec<LeafList>,
        [start, end]: [Option<&Row>; 2],
        known: Option<KnownRows>,
        intermediate: bool,
    ) -> Result<LeafList> {
        let mut cuts = self.split(&inputs)?;
        cuts.retain(|cut| start.is_none_or(|start| cut > start) && end.is_none_or(|end| cut < end));
        cuts.splice(..0, start.cloned());
        let tasks_of = |block: &LeafRef, _: Option<&LeafRef>| {
            let tasks_until = |row: &Row| cuts.partition_point(|cut| cut <= row);
            let is_past = end.is_some_and(|end| block.first >= *end);
            if is_past { 0..0 } else { tasks_until(&block.first).max(1) - 1..tasks_until(&block.last) }
        };
        let mut tasks: Vec<(usize, Vec<LeafList>)> = (0..cuts.len()).map(|task| (task, Vec::new())).collect();
        for input in inputs {
            let is_whole = cuts.len() == 1 && start.or(end).is_none();
            let parts = if is_whole { vec![input] } else { input.split(cuts.len(), tasks_of)? };
            let parts = tasks.iter_mut().zip(parts).filter(|(_, part)| !part.is_empty());
            parts.for_each(|((_, own), part)| own.push(part));
        }
        let merged = self.workspace.map(tasks, |(task, parts)| {
            let readers = parts.into_iter().map(|blocks| MergeInput::new(blocks, &cuts[task], self.merge));
            let until = cuts.get(task + 1).or(end);
            self.merge_range(
                readers.collect::<Result<_>>()?,
                until,
                known,
                self.merge_writer(intermediate, cuts.len()),
                &mut self.sort_buffer(),
            )
        })?;
        let mut blocks = LeafList::default();
        merged.into_iter().try_for_each(|part| blocks.append(part))?;
        Ok(blocks)
    }

    /// The cuts at which the tasks start. The first is before every row.
    fn split(&self, inputs: &[LeafList]) -> Result<Vec<Row>> {
        let most = if self.workspace.workers() == 1 { 1 } else { 4 * self.workspace.workers() };
        let blocks: usize = inputs.iter().map(LeafList::len).sum();
        // Every task reads at least a block of each input, so on disk it should have a few of each to itself.
        let on_disk = most.min(blocks / (2 * inputs.len()).max(1));
        let least_bytes = self.workspace.scaled(LEAST_TASK_BYTES + inputs.len() * INPUT_BYTES, 100);
        let in_memory = most.min(inputs.iter().map(LeafList::bytes).sum::<usize>() / least_bytes);
        let is_in_memory = |input: &LeafList| {
            input.spilled_len() == 0 && input.in_memory().iter().all(|it| it.page.pin_if_resident().is_some())
        };
        let (tasks, mut starts) = if in_memory > on_disk.max(1) && inputs.iter().all(is_in_memory) {
            (
                in_memory,
                sample_groups(inputs, (SAMPLES_PER_TASK / 4 * in_memory).min(MOST_SAMPLED_GROUPS.max(4 * in_memory)))?,
            )
        } else if on_disk > 1 {
            let first = |words: &[u64]| Row::from(LeafWords(words).first());
            (on_disk, LeafList::sample(inputs, SAMPLES_PER_TASK * on_disk, first)?)
        } else {
            (1, Vec::new())
        };
        starts.sort_unstable();
        let mut cuts = vec![Row::from_elem(0, self.arity)];
        cuts.extend((1..tasks).map(|task| cut_at(starts[starts.len() * task / tasks].clone(), self.merge)));
        cuts.dedup();
        Ok(cuts)
    }

    /// Merges on this thread, through an empty sort buffer.
    pub(super) fn merge_range(
        &self,
        mut readers: Vec<MergeInput>,
        until: Option<&Row>,
        known: Option<KnownRows>,
        mut writer: BlockWriter,
        sort_buffer: &mut SortBuffer,
    ) -> Result<LeafList> {
        let mut known = known.map(|open| open()).transpose()?;
        let rows_per_step = self.workspace.merge_rows(self.arity, readers.len());
        let least_bytes = self.workspace.scaled(8 << 10, 100);
        loop {
            readers.retain(|input| !input.is_done() && until.is_none_or(|until| input.position < *until));
            readers.sort_by(|one, other| one.position.cmp(&other.position));
            let quota = rows_per_step.div_ceil(readers.len().max(1));
            let Some((lowest, others)) = readers.split_first_mut() else { return writer.finish() };
            let limit = others.first().map(|next| &next.position).or(until);
            if known.is_none()
                && let Some(block) = lowest.take_block(least_bytes, limit, writer.intermediate)?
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
                input.take_until(cut.as_ref(), sort_buffer)?;
            }
            sort_buffer.drain(known.as_deref_mut(), &mut writer)?;
        }
    }
}

/// About `count` rows at which groups start, evenly spread over the bytes of some blocks in memory. There is at least one.
fn sample_groups(inputs: &[LeafList], count: usize) -> Result<Vec<Row>> {
    let stride = (inputs.iter().map(LeafList::bytes).sum::<usize>() / count).max(1);
    let mut sample = Vec::new();
    let mut next = 0;
    for leaf in inputs.iter().flat_map(LeafList::in_memory) {
        let bytes = leaf.page.len();
        let pinned = (next < bytes).then(|| leaf.pin()).transpose()?;
        while let Some(block) = pinned.as_ref().filter(|_| next < bytes).map(Pinned::block) {
            let group = next * block.groups / bytes;
            sample.push(if group == 0 { leaf.first.clone() } else { block.start_of(group, leaf.first.len()) });
            next += stride;
        }
        next -= bytes;
    }
    Ok(sample)
}

fn has_intermediate_block(blocks: &LeafList) -> Result<bool> {
    let mut reader = blocks.reader();
    let mut spilled = (0..blocks.spilled_len()).map(|at| reader.describe(at, |it| LeafWords(it).is_intermediate()));
    spilled.try_fold(blocks.in_memory().iter().any(|block| block.is_intermediate), |any, own| Ok(any | own?))
}
