//! The morsel backing: append-only blocks in the order of arrival, which threads take one at a time.

use std::ops::Range;
use std::sync::Weak;

use draupnir_cursors::{
    Access, Backing, Batch, Consumer, Cursor, Error, Footprint, Gauge, Morsel, Probes, Property, Result, SetConsumer,
    Sink, Version, Word,
};
use parking_lot::Mutex;

use super::filler::{Filler, blocks_of};
use super::sample::Sampler;
use crate::block::{BLOCKS_AHEAD, BlockIndex, Pinned, encode};
use crate::memory::{ListReader, PageList};
use crate::words::RowBuffer;
use crate::{Page, PageGroup, Workspace};

/// A bag of rows that can only be scanned. Each sink holds one block.
pub struct Morsels {
    page_group: PageGroup,
    arity: usize,
    block_rows: usize,
    committed: Blocks,
    /// What came before the last commit.
    old: Amount,
    inbox: Mutex<Blocks>,
}

/// A block with the number of its rows.
type Counted = (u64, Page);

#[derive(Default)]
struct Blocks {
    list: PageList<Counted>,
    rows: u64,
}

/// The size of some first blocks.
#[derive(Clone, Copy, Default)]
struct Amount {
    blocks: usize,
    rows: u64,
    bytes: usize,
}

impl Blocks {
    fn amount(&self) -> Amount {
        Amount { blocks: self.list.len(), rows: self.rows, bytes: self.list.bytes() }
    }
}

impl Morsels {
    /// An empty bag.
    pub fn new(workspace: &Workspace, arity: usize) -> Self {
        let page_group = workspace.budget().page_group();
        let block_rows = workspace.block_rows(arity);
        Self {
            page_group,
            arity,
            block_rows,
            committed: Blocks::default(),
            old: Amount::default(),
            inbox: Mutex::default(),
        }
    }

    /// What comes before the start of a version, and what before its end.
    fn bounds(&self, version: Version) -> Range<Amount> {
        match version {
            Version::Old => Amount::default()..self.old,
            Version::New => self.old..self.committed.amount(),
            Version::All => Amount::default()..self.committed.amount(),
        }
    }

    fn blocks(&self, version: Version) -> Range<usize> {
        let Range { start, end } = self.bounds(version);
        start.blocks..end.blocks
    }
}

impl Backing for Morsels {
    fn serves(&self, property: Property) -> bool {
        property == Property::Closed
    }

    fn sink(&self) -> Result<Box<dyn Sink + '_>> {
        Ok(Box::new(MorselSink { morsels: self, rows: RowBuffer::new(self.page_group.budget(), self.arity) }))
    }

    fn commit(&mut self) -> Result<()> {
        self.old = self.committed.amount();
        let new = std::mem::take(self.inbox.get_mut());
        self.committed.rows += new.rows;
        self.committed.list.append(new.list)
    }

    fn close(&mut self) -> Result<()> {
        Ok(())
    }

    fn cursor(&self, version: Version, _: Access) -> Result<Box<dyn Cursor + '_>> {
        Ok(Box::new(MorselCursor {
            reader: self.committed.list.reader(),
            blocks: self.blocks(version),
            arity: self.arity,
        }))
    }

    fn rows(&self, version: Version) -> u64 {
        let Range { start, end } = self.bounds(version);
        end.rows - start.rows
    }

    fn footprint(&self, version: Version) -> Footprint {
        let Range { start, end } = self.bounds(version);
        Footprint { bytes: end.bytes - start.bytes, spilled: self.page_group.spilled() }
    }

    fn gauge(&self) -> Option<Weak<dyn Gauge>> {
        Some(self.page_group.gauge())
    }

    fn set_next_use(&self, distance: u32) {
        self.page_group.set_next_use(distance);
    }

    fn sample(&self, version: Version, arity: usize, size: usize) -> Result<Vec<Word>> {
        let mut sampler = Sampler::new(arity, self.rows(version), size);
        sampler.pass_list(&self.committed.list, self.blocks(version))?;
        Ok(sampler.sample)
    }
}

struct MorselSink<'a> {
    morsels: &'a Morsels,
    rows: RowBuffer,
}

impl MorselSink<'_> {
    fn seal(&mut self) -> Result<()> {
        let page_group = &self.morsels.page_group;
        let page = page_group.put(encode(page_group.budget(), &self.rows.all(), None, BlockIndex::None)?)?;
        let mut inbox = self.morsels.inbox.lock();
        inbox.list.push((self.rows.len() as u64, page))?;
        inbox.rows += self.rows.len() as u64;
        self.rows.truncate(0);
        Ok(())
    }
}

impl Sink for MorselSink<'_> {
    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        let mut start = 0;
        while start < rows {
            let end = rows.min(start + self.morsels.block_rows - self.rows.len());
            self.rows.extend(columns, start..end)?;
            start = end;
            if self.rows.len() == self.morsels.block_rows {
                self.seal()?;
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        if self.rows.is_empty() { Ok(()) } else { self.seal() }
    }
}

struct MorselCursor<'a> {
    reader: ListReader<'a, Counted>,
    blocks: Range<usize>,
    arity: usize,
}

impl Cursor for MorselCursor<'_> {
    fn scan(&mut self, morsel: Morsel, depth: usize, batch: &mut Batch, consume: &mut Consumer) -> Result<()> {
        let mut filler = Filler::new(batch, consume, 0..depth);
        for (index, share) in blocks_of(morsel, self.blocks.len()) {
            let index = self.blocks.start + index;
            let pinned = Pinned::new(self.reader.pin(index)?, self.arity);
            self.reader.read_ahead(index + BLOCKS_AHEAD);
            filler.part(pinned.block(), share, false)?;
        }
        filler.flush()
    }

    fn seek_to_key(&mut self, probes: &Probes, _: usize, _: &mut Batch, _: &mut Consumer) -> Result<()> {
        Err(Error::Unserved(Property::Clustered(probes.keys.len())))
    }

    fn contains(&mut self, probes: &Probes, _: &mut [bool]) -> Result<()> {
        Err(Error::Unserved(Property::Clustered(probes.keys.len())))
    }

    fn sets(&mut self, probes: &Probes, _: &mut SetConsumer) -> Result<()> {
        Err(Error::Unserved(Property::Clustered(probes.keys.len())))
    }
}
