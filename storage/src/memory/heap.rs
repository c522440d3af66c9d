//! The allocator of large buffers, whose resident memory is known to the page.
//!
//! Every page of its regions is in use, *warm* (free, but perhaps resident, so still counted) or *cold* (free, not
//! resident, and zero). Warm pages are handed out first, because a fault costs more than filling the page does.
//!
//! One touch makes a whole huge page resident. So while huge pages are on, cold memory is only taken in whole huge
//! pages, the surplus turning warm, and they are turned off for good before anything is purged.

use std::io;
use std::ops::Range;

use super::region::{self, HUGE_PAGE, Region};
use crate::extents::Extents;

/// Regions double the mapped space, within these bounds: a tiny job maps little and a large one maps seldom.
const REGION_BYTES: Range<usize> = 1 << 20..256 << 20;

/// A region is about this fraction of the limit at most, since `ulimit -v` also counts pages that are never touched.
const REGION_SHARE: usize = 8;

/// Huge pages start once this much is mapped, so that a tiny job never waits for one to be zeroed.
const HUGE_AFTER: usize = 4 << 20;

/// How many of the longest warm ranges are tried as the start of an allocation that none can hold.
const EXTENSION_TRIES: usize = 4;

#[derive(Clone, Copy, Default, PartialEq)]
enum HugePages {
    #[default]
    Later,
    On,
    Never,
}

/// Where an allocation would go: `warm` bytes at `start`, then `cold` bytes, which have yet to be paid for.
pub(super) struct Placement {
    pub start: usize,
    pub warm: usize,
    pub cold: usize,
}

#[derive(Default)]
pub(super) struct PageHeap {
    regions: Vec<Region>,
    mapped: usize,
    /// The most that a region has beyond what it is mapped for.
    largest_region: usize,
    warm: Extents,
    cold: Extents,
    huge_pages: HugePages,
}

impl PageHeap {
    pub fn new(limit: usize, huge_pages: bool) -> PageHeap {
        let huge_pages = if huge_pages { HugePages::Later } else { HugePages::Never };
        let largest_region = (limit / REGION_SHARE).next_power_of_two().clamp(REGION_BYTES.start, REGION_BYTES.end);
        PageHeap { largest_region, huge_pages, ..PageHeap::default() }
    }

    /// Finds room for `length` bytes, a whole number of pages, and maps more address space if there is none.
    pub fn place(&mut self, length: usize) -> io::Result<Placement> {
        if let Some(start) = self.warm.best_fit(length) {
            return Ok(Placement { start, warm: length, cold: 0 });
        }
        for warm in self.warm.by_length().rev().take(EXTENSION_TRIES) {
            let cold = self.round_cold(length - warm.len());
            if self.cold.length_at(warm.end) >= cold {
                return Ok(Placement { start: warm.start, warm: warm.len(), cold });
            }
        }
        loop {
            let cold = self.round_cold(length);
            match self.cold.best_fit(cold) {
                Some(start) => return Ok(Placement { start, warm: 0, cold }),
                None => self.map(length)?,
            }
        }
    }

    /// Puts the first `length` bytes of a placement in use, and leaves the rest warm.
    pub fn occupy(&mut self, placement: &Placement, length: usize) {
        let &Placement { start, warm, cold } = placement;
        self.warm.take(start, warm);
        self.cold.take(start + warm, cold);
        self.warm.insert(start + length..start + warm + cold);
    }

    /// Takes back pages that were in use.
    pub fn free(&mut self, range: Range<usize>) {
        self.warm.insert(range);
    }

    /// Turns at most `length` bytes of the shortest warm range cold, and says how many.
    pub fn purge(&mut self, length: usize) -> io::Result<usize> {
        self.stop_huge_pages();
        let Some(warm) = self.warm.by_length().next() else { return Ok(0) };
        let purged = warm.end - length.min(warm.len())..warm.end;
        // SAFETY: warm ranges are whole pages of our regions that no buffer owns.
        unsafe { region::purge(purged.clone()) }?;
        self.warm.take(warm.start, warm.len());
        self.warm.insert(warm.start..purged.start);
        self.cold.insert(purged.clone());
        Ok(purged.len())
    }

    /// Turns huge pages off for good, and says whether they were on.
    pub fn stop_huge_pages(&mut self) -> bool {
        let were_on = std::mem::replace(&mut self.huge_pages, HugePages::Never) == HugePages::On;
        if were_on {
            self.regions.iter().for_each(|region| region.allow_huge_pages(false));
        }
        were_on
    }

    fn round_cold(&self, length: usize) -> usize {
        if self.huge_pages == HugePages::On { length.next_multiple_of(HUGE_PAGE) } else { length }
    }

    fn map(&mut self, length: usize) -> io::Result<()> {
        if self.huge_pages == HugePages::Later && self.mapped + length > HUGE_AFTER {
            self.huge_pages = HugePages::On;
            // These ranges are not whole huge pages. Forgetting them loses address space only.
            self.cold = Extents::default();
        }
        let length = self.round_cold(length.max(self.mapped.clamp(REGION_BYTES.start, self.largest_region)));
        let region = Region::map(length, self.huge_pages == HugePages::On)?;
        self.mapped += length;
        self.cold.insert(region.usable.clone());
        self.regions.push(region);
        Ok(())
    }
}
