//! The slots that a shard's table held when it spilled, as sorted runs of evictable pages.
//!
//! Each run is more than twice as long as the next, so there are few, and a slot is rewritten only a few times. All
//! that stays in memory is each page's first slot, its *fence*.

use std::sync::Arc;

use draupnir_cursors::Result;

use super::context::ShardContext;
use super::table::{SlotTable, location_of, slot, tag_of};
use crate::memory::{Page, Pin, Reservation};
use crate::page_file::{Appender, PageFile, WordReader, WordWriter};

#[derive(Default)]
pub(super) struct SpilledIndex {
    runs: Vec<SlotRun>,
}

struct SlotRun {
    /// Each page with its fence.
    pages: Vec<(u64, Page)>,
    len: usize,
    _fences: Reservation,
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
        let lowest = slot(tag, 0);
        for run in &self.runs {
            let first = run.pages.partition_point(|&(fence, _)| fence < lowest).saturating_sub(1);
            for (_, page) in run.pages[first..].iter().take_while(|&&(fence, _)| tag_of(fence) <= tag) {
                let pin = context.look_up(page)?;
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

    pub fn pages(&self) -> impl Iterator<Item = &Page> {
        self.runs.iter().flat_map(|run| &run.pages).map(|(_, page)| page)
    }

    /// Moves its pages to the file of a database, and lists them.
    pub fn describe(&mut self, appender: &mut Appender, out: &mut WordWriter) -> Result<()> {
        out.word(self.runs.len() as u64);
        for run in &mut self.runs {
            out.word(run.pages.len() as u64);
            for (fence, page) in &mut run.pages {
                out.word(*fence);
                out.place(appender.adopt(page)?);
            }
        }
        Ok(())
    }

    pub fn described(context: &ShardContext, page_file: &Arc<PageFile>, words: &mut WordReader) -> Result<Self> {
        let runs = words.list(|words| {
            let pages = words.list(|words| Ok((words.word()?, page_file.page(words.place()?)?)))?;
            let len = pages.iter().map(|(_, page)| page.len() / 8).sum();
            Ok(SlotRun { _fences: context.budget.reserve(size_of::<SlotRun>() + pages.len() * 8)?, pages, len })
        });
        Ok(Self { runs: runs? })
    }

    /// Inserts every slot into a table.
    pub fn copy_into(&self, context: &ShardContext, table: &mut SlotTable) -> Result<()> {
        for page in self.pages() {
            for &slot in page.pin()?.words() {
                table.make_room(&context.budget)?;
                table.insert(slot);
            }
        }
        Ok(())
    }

    /// Adds the slots of a table, merged with the runs that are not much longer. A failure changes nothing.
    pub fn add(&mut self, context: &ShardContext, table: &SlotTable) -> Result<()> {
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
        self.runs.truncate(kept);
        self.runs.push(run);
        Ok(())
    }
}

impl SlotRun {
    fn write(context: &ShardContext, len: usize, mut next: impl FnMut() -> Result<u64>) -> Result<SlotRun> {
        let per_page = context.chunk_bytes / 8;
        let fences = context.budget.reserve(size_of::<SlotRun>() + len.div_ceil(per_page) * 8)?;
        let mut pages = Vec::with_capacity(len.div_ceil(per_page));
        for start in (0..len).step_by(per_page) {
            let mut buffer = context.budget.allocate(per_page.min(len - start) * 8)?;
            for slot in buffer.words_mut() {
                *slot = next()?;
            }
            pages.push((buffer.words()[0], context.page_group.put(buffer)?));
        }
        Ok(SlotRun { pages, len, _fences: fences })
    }
}

/// The head of a reader that has run out, which is above every slot.
const END: u64 = u64::MAX;

/// Reads a run in order, with one page pinned.
struct SlotReader<'a> {
    head: u64,
    pin: Option<Pin>,
    next: usize,
    pages: std::slice::Iter<'a, (u64, Page)>,
}

impl SlotReader<'_> {
    fn new(run: &SlotRun) -> Result<SlotReader<'_>> {
        let mut reader = SlotReader { head: END, pin: None, next: 0, pages: run.pages.iter() };
        reader.advance()?;
        Ok(reader)
    }

    /// Gives the head, and moves on.
    fn advance(&mut self) -> Result<u64> {
        if self.pin.as_ref().is_none_or(|pin| self.next == pin.words().len()) {
            self.pin = self.pages.next().map(|(_, page)| page.pin()).transpose()?;
            self.next = 0;
        }
        let head = self.pin.as_ref().map_or(END, |pin| pin.words()[self.next]);
        self.next += 1;
        Ok(std::mem::replace(&mut self.head, head))
    }
}
