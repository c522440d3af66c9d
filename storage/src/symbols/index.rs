//! The slots that a shard's table held when it spilled, as sorted runs of evictable pages.
//!
//! Each run is more than twice as long as the next, so there are few, and a slot is rewritten only a few times. A run
//! is a list of pages, each described by its first slot, its *fence*.

use std::sync::Arc;

use draupnir_cursors::Result;

use super::context::ShardContext;
use super::table::{SlotTable, location_of, slot, tag_of};
use crate::memory::{ListReader, Page, PageList, Pin, Reservation};
use crate::page_file::{Appender, PageFile, WordReader, WordWriter};

/// A run, with the root of its list if that spills.
const RUN_BYTES: usize = size_of::<SlotRun>() + 96;

#[derive(Default)]
pub(super) struct SpilledIndex {
    runs: Vec<SlotRun>,
    /// The slots of all runs, while the shard settles.
    pub copy: Option<SlotTable>,
}

struct SlotRun {
    /// Each page with its fence.
    pages: PageList<(u64, Page)>,
    len: usize,
    _itself: Reservation,
}

impl SpilledIndex {
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// Offers the location of each string with this tag to `test`, until that gives an answer.
    pub fn find(
        &self,
        context: &ShardContext,
        tag: u32,
        test: impl Fn(u32) -> Result<Option<u32>>,
    ) -> Result<Option<u32>> {
        if let Some(copy) = &self.copy {
            return copy.matches(tag).find_map(|location| test(location).transpose()).transpose();
        }
        let lowest = slot(tag, 0);
        for run in &self.runs {
            let mut pages = run.pages.reader();
            for number in pages.partition_point(|fence| fence[0] < lowest)?.saturating_sub(1)..pages.len() {
                if tag_of(pages.describe(number, |fence| fence[0])?) > tag {
                    break;
                }
                let pin = context.look_up(&mut pages, number)?;
                let slots = &pin.words()[pin.words().partition_point(|&slot| slot < lowest)..];
                for &slot in slots.iter().take_while(|&&slot| tag_of(slot) == tag) {
                    if let Some(answer) = test(location_of(slot))? {
                        return Ok(Some(answer));
                    }
                }
            }
        }
        Ok(None)
    }

    pub fn lists(&self) -> impl Iterator<Item = &PageList<(u64, Page)>> {
        self.runs.iter().map(|run| &run.pages)
    }

    /// Moves its pages to the file of a database, and lists them.
    pub fn describe(&mut self, appender: &mut Appender, out: &mut WordWriter) -> Result<()> {
        out.word(self.runs.len() as u64);
        self.runs.iter_mut().try_for_each(|run| appender.adopt_list(&mut run.pages, out))
    }

    pub fn described(context: &ShardContext, page_file: &Arc<PageFile>, words: &mut WordReader) -> Result<Self> {
        let runs = words.list(|words| {
            let pages = page_file.listed_pages(words)?;
            Ok(SlotRun { _itself: context.budget.reserve(RUN_BYTES)?, len: pages.bytes() / 8, pages })
        });
        Ok(Self { runs: runs?, copy: None })
    }

    /// The memory that [`load`](Self::load) takes.
    pub fn loaded_bytes(&self) -> usize {
        SlotTable::bytes_for(self.runs.iter().map(|run| run.len).sum())
    }

    /// Makes a copy of every slot in memory, which serves look-ups until the next [`add`](Self::add).
    pub fn load(&mut self, context: &ShardContext) -> Result<()> {
        let mut table = SlotTable::with_bytes(&context.budget, self.loaded_bytes())?;
        for mut pages in self.lists().map(PageList::reader) {
            (0..pages.len()).for_each(|number| pages.read_ahead(number));
            for number in 0..pages.len() {
                for &slot in pages.pin(number)?.words() {
                    table.make_room(&context.budget)?;
                    table.insert(slot);
                }
            }
        }
        self.copy = Some(table);
        Ok(())
    }

    /// Adds the slots of a table, merged with the runs that are not much longer. A failure changes nothing.
    pub fn add(&mut self, context: &ShardContext, table: &SlotTable) -> Result<()> {
        self.copy = None;
        if table.len() == 0 {
            return Ok(());
        }
        let mut kept = self.runs.len();
        let mut len = table.len();
        while kept > 0 && self.runs[kept - 1].len <= 2 * len {
            kept -= 1;
            len += self.runs[kept].len;
        }
        let mut readers = self.runs[kept..].iter().map(SlotReader::new).collect::<Result<Vec<_>>>()?;
        let mut newest = table.iter().peekable();
        let run = SlotRun::write(context, len, || {
            let least = readers.iter_mut().min_by_key(|reader| reader.head);
            let bound = least.as_ref().map_or(END, |reader| reader.head);
            match newest.next_if(|&slot| slot < bound) {
                Some(slot) => Ok(slot),
                None => least.map_or(Ok(END), SlotReader::advance),
            }
        })?;
        drop(readers);
        self.runs.truncate(kept);
        self.runs.push(run);
        Ok(())
    }
}

impl SlotRun {
    fn write(context: &ShardContext, len: usize, mut next: impl FnMut() -> Result<u64>) -> Result<SlotRun> {
        let per_page = context.chunk_bytes / 8;
        let itself = context.budget.reserve(RUN_BYTES)?;
        let mut pages = PageList::default();
        for start in (0..len).step_by(per_page) {
            let mut buffer = context.budget.allocate(per_page.min(len - start) * 8)?;
            for slot in buffer.words_mut() {
                *slot = next()?;
            }
            pages.push((buffer.words()[0], context.page_group.put(buffer)?))?;
        }
        pages.finish()?;
        Ok(SlotRun { pages, len, _itself: itself })
    }
}

/// The head of a reader that has run out, which is above every slot.
const END: u64 = u64::MAX;

/// Reads a run in order, with one page pinned.
struct SlotReader<'a> {
    head: u64,
    pin: Option<Pin>,
    next: usize,
    pages: ListReader<'a, (u64, Page)>,
    unread: std::ops::Range<usize>,
}

impl SlotReader<'_> {
    fn new(run: &SlotRun) -> Result<SlotReader<'_>> {
        let mut reader =
            SlotReader { head: END, pin: None, next: 0, pages: run.pages.reader(), unread: 0..run.pages.len() };
        reader.advance()?;
        Ok(reader)
    }

    /// Gives the head, and moves on.
    fn advance(&mut self) -> Result<u64> {
        if self.pin.as_ref().is_none_or(|pin| self.next == pin.words().len()) {
            self.pin = self.unread.next().map(|number| self.pages.pin(number)).transpose()?;
            self.next = 0;
        }
        let head = self.pin.as_ref().map_or(END, |pin| pin.words()[self.next]);
        self.next += 1;
        Ok(std::mem::replace(&mut self.head, head))
    }
}
