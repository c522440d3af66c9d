//! The morsel backing: append-only blocks in the order of arrival, which threads take one at a time.

use std::sync::Weak;

use draupnir_cursors::{
    Access, Backing, Batch, Consumer, Cursor, Error, Footprint, Gauge, Morsel, Probes, Property, Result, SetConsumer,
    Sink, Version, Word,
};
use parking_lot::Mutex;

use super::filler::{Filler, blocks_of};
use super::sample;
use crate::block::{BLOCKS_AHEAD, BlockIndex, Pinned, encode};
use crate::words::RowBuffer;
use crate::{Page, PageGroup, Workspace};

/// A bag of rows that can only be scanned. Each sink holds one block.
pub struct Morsels {
    page_group: PageGroup,
    arity: usize,
    block_rows: usize,
    /// Each block with the number of its rows.
    blocks: Vec<(Page, usize)>,
    /// How many blocks came before the last commit.
    old: usize,
    inbox: Mutex<Vec<(Page, usize)>>,
}

impl Morsels {
    /// An empty bag.
    pub fn new(workspace: &Workspace, arity: usize) -> Self {
        let page_group = workspace.budget().page_group();
        let block_rows = workspace.block_rows(arity);
        Self { page_group, arity, block_rows, blocks: Vec::new(), old: 0, inbox: Mutex::default() }
    }

    fn blocks(&self, version: Version) -> &[(Page, usize)] {
        match version {
            Version::Old => &self.blocks[..self.old],
            Version::New => &self.blocks[self.old..],
            Version::All => &self.blocks,
        }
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
        self.old = self.blocks.len();
        self.blocks.append(self.inbox.get_mut());
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        Ok(())
    }

    fn cursor(&self, version: Version, _: Access) -> Result<Box<dyn Cursor + '_>> {
        Ok(Box::new(MorselCursor { blocks: self.blocks(version), arity: self.arity }))
    }

    fn rows(&self, version: Version) -> u64 {
        self.blocks(version).iter().map(|&(_, rows)| rows as u64).sum()
    }

    fn footprint(&self, version: Version) -> Footprint {
        Footprint {
            bytes: self.blocks(version).iter().map(|(page, _)| page.len()).sum(),
            spilled: self.page_group.spilled(),
        }
    }

    fn gauge(&self) -> Option<Weak<dyn Gauge>> {
        Some(self.page_group.gauge())
    }

    fn set_next_use(&self, distance: u32) {
        self.page_group.set_next_use(distance);
    }

    fn sample(&self, version: Version, arity: usize, size: usize) -> Result<Vec<Word>> {
        let blocks = self.blocks(version).iter().map(|(page, rows)| (page, *rows));
        sample::draw(std::iter::empty(), blocks, arity, self.rows(version), size)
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
        self.morsels.inbox.lock().push((page, self.rows.len()));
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
    blocks: &'a [(Page, usize)],
    arity: usize,
}

impl Cursor for MorselCursor<'_> {
    fn scan(&mut self, morsel: Morsel, depth: usize, batch: &mut Batch, consume: &mut Consumer) -> Result<()> {
        let mut filler = Filler::new(batch, consume, 0..depth);
        for (index, share) in blocks_of(morsel, self.blocks.len()) {
            self.blocks.get(index + BLOCKS_AHEAD).into_iter().for_each(|(page, _)| page.read_ahead());
            filler.part(Pinned::new(self.blocks[index].0.pin()?, self.arity).block(), share, false)?;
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
