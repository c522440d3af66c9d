//! An external sort of byte strings, for rows that carry their text with them.
//!
//! Each sink sorts a buffer at a time into a run of evictable chunks, and the runs are merged as they are read. A chunk
//! is strings, each behind its 32-bit length.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::RangeInclusive;

use draupnir_cursors::{Error, Result};
use parking_lot::Mutex;

use crate::memory::{Drain, ListBag, PageList};
use crate::words::Words;
use crate::{Buffer, Page, PageGroup, Pin, Workspace};

const LENGTH_BYTES: usize = size_of::<u32>();

/// Chunks, each with the [`prefix`] of its first string.
type TextRun = PageList<(u64, Page)>;

/// The prefixes that are sampled for each range. Its share is then right to within about a tenth.
const SAMPLES_PER_RANGE: usize = 128;

/// The merges that are shared out at a time for each worker, so that the workers finish about together.
const MERGES_PER_WORKER: usize = 4;

/// The strings of a [`TextSort`] whose prefixes lie in a range.
pub struct TextRange {
    runs: Mutex<Vec<TextRun>>,
    prefixes: RangeInclusive<u64>,
}

impl TextRange {
    /// Lends each string to `take`, ascending, and is empty afterwards.
    pub fn drain<E: From<Error>>(&self, mut take: impl FnMut(&[u8]) -> Result<(), E>) -> Result<(), E> {
        let mut reader = self.reader()?;
        while let Some(text) = reader.front() {
            take(text)?;
            reader.advance()?;
        }
        Ok(())
    }

    /// Takes the strings out, to be read one by one.
    pub(crate) fn reader(&self) -> Result<TextReader> {
        let mut heap = BinaryHeap::new();
        for run in std::mem::take(&mut *self.runs.lock()) {
            heap.extend(TextRunReader::new(run)?.map(|reader| Reverse(Box::new(reader))));
        }
        let mut reader = TextReader { heap, greatest: *self.prefixes.end() };
        while reader.heap.peek().is_some_and(|least| least.0.prefix < *self.prefixes.start()) {
            reader.advance()?;
        }
        Ok(reader)
    }
}

/// Merges some runs as they are read.
pub(crate) struct TextReader {
    heap: BinaryHeap<Reverse<Box<TextRunReader>>>,
    /// The last prefix of its range.
    greatest: u64,
}

impl TextReader {
    /// The least string that is left.
    #[inline]
    pub fn front(&self) -> Option<&[u8]> {
        self.heap.peek().map(|least| least.0.key()).filter(|&(prefix, _)| prefix <= self.greatest).map(|it| it.1)
    }

    /// Moves past the least string.
    #[inline]
    pub fn advance(&mut self) -> Result<()> {
        if let Some(mut least) = self.heap.peek_mut()
            && !least.0.advance()?
        {
            PeekMut::pop(least);
        }
        Ok(())
    }
}

/// A bag of byte strings that gives them back in order. Each sink holds half of a worker's allowance.
pub struct TextSort {
    workspace: Workspace,
    page_group: PageGroup,
    /// What the sinks have handed over.
    runs: Mutex<ListBag<(u64, Page)>>,
}

/// One thread's way into a [`TextSort`].
pub struct TextSink<'a> {
    sort: &'a TextSort,
    bytes: Buffer,
    filled: usize,
    /// For each string its first eight bytes as a number, and its start above its length.
    entries: Words,
}

impl TextSort {
    /// An empty sort.
    pub fn new(workspace: &Workspace) -> Self {
        Self { workspace: workspace.clone(), page_group: workspace.budget().page_group(), runs: Mutex::default() }
    }

    /// Opens a sink.
    pub fn sink(&self) -> TextSink<'_> {
        TextSink { sort: self, bytes: Buffer::empty(), filled: 0, entries: Words::new(self.workspace.budget()) }
    }

    /// Merges the oldest runs until one reader can take them all. It also says whether there is room for only one such
    /// reader.
    fn few_runs(&self) -> Result<(Vec<TextRun>, bool)> {
        let mut runs = std::mem::take(&mut *self.runs.lock());
        // A chunk is at least as large as its longest string, and a merge pins one of each run.
        let usual = self.workspace.text_chunk_bytes();
        let fan_in = self.workspace.text_fan_in() * usual / runs.largest_page().max(usual);
        let one_by_one = fan_in < 2;
        let fan_in = fan_in.max(2);
        let at_once = if one_by_one { 1 } else { MERGES_PER_WORKER * self.workspace.workers() };
        while runs.len() > fan_in {
            let mut groups = Vec::new();
            while groups.len() < at_once && runs.len() >= 2 && runs.len() + groups.len() > fan_in {
                // The first merge takes so many that all later ones are full.
                let count = (runs.len() + groups.len() - 2) % (fan_in - 1) + 2;
                groups.push(runs.take(count)?);
            }
            let merged = self.workspace.map(groups, |group| {
                let mut writer = TextRunWriter::new(self);
                TextRange { runs: Mutex::new(group), prefixes: 0..=u64::MAX }.drain(|text| writer.push(text))?;
                writer.finish()
            })?;
            merged.into_iter().try_for_each(|run| runs.push(run, |_, _| false))?;
        }
        Ok((runs.take(fan_in)?, one_by_one))
    }

    /// Divides the strings into the ranges that start at some ascending prefixes, the first of which is zero.
    pub(crate) fn into_parts(self, cuts: &[u64]) -> Result<Vec<TextRange>> {
        ranges(self.few_runs()?.0, cuts)
    }

    /// Divides the strings into at most `parts` ascending ranges, which can be read side by side.
    pub fn into_ranges(self, parts: usize) -> Result<Vec<TextRange>> {
        let (runs, one_by_one) = self.few_runs()?;
        // Each range reads at least a chunk of each run, so it should have a few of each to itself.
        let chunks: usize = runs.iter().map(TextRun::len).sum();
        let parts = if one_by_one { 1 } else { parts.min(chunks / (2 * runs.len()).max(1)).max(1) };
        let mut starts = TextRun::sample(&runs, SAMPLES_PER_RANGE * parts, |words| words[0])?;
        starts.sort_unstable();
        let mut cuts: Vec<u64> =
            [0].into_iter().chain((1..parts).map(|part| starts[starts.len() * part / parts])).collect();
        cuts.dedup();
        ranges(runs, &cuts)
    }
}

fn ranges(runs: Vec<TextRun>, cuts: &[u64]) -> Result<Vec<TextRange>> {
    let range = |(at, &least): (usize, &u64)| {
        let greatest = cuts.get(at + 1).map_or(u64::MAX, |next| next - 1);
        TextRange { runs: Mutex::default(), prefixes: least..=greatest }
    };
    let mut ranges: Vec<TextRange> = cuts.iter().enumerate().map(range).collect();
    let ranges_until = |prefix: u64| cuts.partition_point(|&cut| cut <= prefix);
    for run in runs {
        let parts = run.split(cuts.len(), |&(start, _), next| {
            ranges_until(start).max(1) - 1..ranges_until(next.map_or(u64::MAX, |&(start, _)| start))
        })?;
        ranges.iter_mut().zip(parts).for_each(|(range, part)| range.runs.get_mut().push(part));
    }
    Ok(ranges)
}

impl TextSink<'_> {
    /// Takes a string.
    pub fn push(&mut self, text: &[u8]) -> Result<()> {
        let most = self.sort.workspace.text_sort_bytes();
        if self.filled + text.len() > self.bytes.len() || 8 * self.entries.len() >= most {
            // The buffer starts small, so that a small output takes little.
            let len = (4 * self.bytes.len()).clamp(most.min(64 << 10), most).max(text.len());
            self.flush()?;
            if len != self.bytes.len() {
                self.bytes = Buffer::empty();
                self.bytes = self.sort.workspace.budget().allocate(len)?;
            }
        }
        let len = u32::try_from(text.len()).map_err(|_| Error::Limit("a row of over 4 GiB cannot be sorted".into()))?;
        self.entries.extend(&[prefix(text), (self.filled as u64) << 32 | u64::from(len)])?;
        self.bytes[self.filled..][..text.len()].copy_from_slice(text);
        self.filled += text.len();
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let text = |entry: &[u64; 2]| &self.bytes[(entry[1] >> 32) as usize..][..entry[1] as u32 as usize];
        let entries = self.entries.as_chunks_mut().0;
        entries.sort_unstable_by(|one, other| one[0].cmp(&other[0]).then_with(|| text(one).cmp(text(other))));
        let mut writer = TextRunWriter::new(self.sort);
        entries.iter().try_for_each(|entry| writer.push(text(entry)))?;
        let run = writer.finish()?;
        self.sort.runs.lock().push(run, |_, _| false)?;
        self.entries.clear();
        self.filled = 0;
        Ok(())
    }

    /// Hands over what is buffered.
    pub fn finish(mut self) -> Result<()> {
        self.flush()
    }
}

/// The first eight bytes, which order most pairs of strings.
fn prefix(text: &[u8]) -> u64 {
    u64::from_be_bytes(match text.first_chunk() {
        Some(&first) => first,
        None => std::array::from_fn(|at| text.get(at).copied().unwrap_or(0)),
    })
}

struct TextRunWriter<'a> {
    sort: &'a TextSort,
    run: TextRun,
    chunk: Buffer,
    /// The prefix of its first string.
    start: u64,
    filled: usize,
}

impl<'a> TextRunWriter<'a> {
    fn new(sort: &'a TextSort) -> Self {
        Self { sort, run: TextRun::default(), chunk: Buffer::empty(), start: 0, filled: 0 }
    }

    fn push(&mut self, text: &[u8]) -> Result<()> {
        let size = LENGTH_BYTES + text.len();
        let workspace = &self.sort.workspace;
        if self.filled + size > self.chunk.len() {
            self.seal()?;
            self.start = prefix(text);
            self.chunk = workspace.budget().allocate(size.max(workspace.text_chunk_bytes()))?;
        }
        let (length, rest) = self.chunk[self.filled..].split_at_mut(LENGTH_BYTES);
        length.copy_from_slice(&(text.len() as u32).to_le_bytes());
        rest[..text.len()].copy_from_slice(text);
        self.filled += size;
        Ok(())
    }

    fn seal(&mut self) -> Result<()> {
        if self.filled > 0 {
            self.chunk.truncate(std::mem::take(&mut self.filled));
            self.run.push((self.start, self.sort.page_group.put_from(&mut self.chunk)?))?;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<TextRun> {
        self.seal().map(|()| self.run)
    }
}

/// The front of a run. Its chunks are freed as they are used up.
struct TextRunReader {
    prefix: u64,
    chunk: Pin,
    text: std::ops::Range<usize>,
    rest: Drain<(u64, Page)>,
}

impl TextRunReader {
    fn new(run: TextRun) -> Result<Option<Self>> {
        let mut run = run.drain()?;
        let Some((_, first)) = run.pop()? else { return Ok(None) };
        let mut reader = Self { prefix: 0, chunk: first.pin()?, text: 0..0, rest: run };
        Ok(reader.advance()?.then_some(reader))
    }

    fn advance(&mut self) -> Result<bool> {
        if self.text.end == self.chunk.len() {
            let Some((_, next)) = self.rest.pop()? else { return Ok(false) };
            self.rest.get(0).into_iter().for_each(|(_, later)| later.read_ahead());
            self.chunk = next.pin()?;
            self.text = 0..0;
        }
        let start = self.text.end + LENGTH_BYTES;
        let length = self.chunk[self.text.end..].as_chunks().0[0];
        self.text = start..start + u32::from_le_bytes(length) as usize;
        self.prefix = prefix(self.key().1);
        Ok(true)
    }

    fn key(&self) -> (u64, &[u8]) {
        (self.prefix, &self.chunk[self.text.clone()])
    }
}

impl Ord for TextRunReader {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.key().cmp(&other.key())
    }
}

impl PartialOrd for TextRunReader {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for TextRunReader {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for TextRunReader {}
