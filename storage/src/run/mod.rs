//! Runs: immutable lists of blocks under a directory. The blocks are evicted one by one.
//!
//! With an [`InnerLevel`] for its directory, a run is a bulk-loaded B+-tree whose leaves are the blocks. That level has
//! the first and last row of each leaf under a radix directory, at about 350 bytes a leaf. A run whose list of leaves
//! has [`spilled`] holds none of that.

mod early;
mod input;
mod merge;
mod spilled;
mod waiting;

pub use early::EarlyMerge;
pub use merge::{KnownRows, RunBuilder};
pub use spilled::SpilledReader;
pub use waiting::WaitingRows;

use std::ops::Range;
use std::sync::{Arc, Weak};

use draupnir_cursors::{Packed, Result, Word};
use parking_lot::Mutex;

use self::spilled::SpilledLeaves;
use crate::block::{LeafList, LeafRef, LeafWords, Pinned};
use crate::bloom::BloomFilter;
use crate::members::MemberBitmap;
use crate::memory::Release;
use crate::{Budget, PageGroup, Reservation};

/// Slots of the directory for each leaf. With this many, most slots lie inside one leaf.
const SLOTS_PER_LEAF: usize = 8;

/// A search that a Bloom filter saves takes as long as adding about this many rows to it.
const ROWS_PER_SEARCH: u64 = 6;

/// A Bloom filter takes this fraction of the free memory at most, so that it never causes an eviction.
const FILTER_SHARE: usize = 16;

/// Distinct rows. There is at least one.
pub struct Run<D = InnerLevel> {
    /// Empty if the list has spilled, and so is the directory.
    pub blocks: Vec<LeafRef>,
    pub spilled: Option<SpilledLeaves<D>>,
    pub rows: u64,
    pub bytes: usize,
    pub directory: D,
    resident: Arc<Resident>,
    budget: Budget,
    _directory_memory: Reservation,
}

/// The directory of ascending blocks.
#[derive(Default)]
pub struct InnerLevel {
    /// Whether each block is direct.
    pub is_direct: bool,
    /// The first column of the last row of each block, and whether the next block starts with it.
    last_leads: Vec<(Word, bool)>,
    lowest: Word,
    highest: Word,
    shift: u32,
    /// For each slot of first columns, the first block that reaches it.
    slots: Vec<u32>,
}

/// What cursors share while memory allows.
#[derive(Default)]
struct Resident {
    /// All blocks, pinned, so that opening a cursor costs the same whatever their number.
    blocks: Mutex<Option<(Arc<[Pinned]>, Reservation)>>,
    members: Mutex<Option<Arc<MemberBitmap>>>,
    filters: Mutex<Vec<KeyFilter>>,
}

/// The Bloom filter of a run for keys of one length, once the probes have paid for it.
struct KeyFilter {
    key_len: usize,
    probes: u64,
    is_begun: bool,
    filter: Option<Arc<BloomFilter>>,
}

impl Release for Resident {
    fn release(&self) {
        let blocks = self.blocks.try_lock().and_then(|mut held| held.take_if(|(it, _)| Arc::strong_count(it) == 1));
        let members = self.members.try_lock().and_then(|mut held| held.take_if(|it| Arc::strong_count(it) == 1));
        let filters = self.filters.try_lock().map(|mut held| std::mem::take(&mut *held));
        drop((blocks, members, filters));
    }
}

impl<D> Run<D> {
    /// Makes a run of some blocks. `memory` pays for their directory.
    pub fn with_directory(page_group: &PageGroup, blocks: Vec<LeafRef>, directory: D, memory: Reservation) -> Self {
        let resident = Arc::new(Resident::default());
        page_group.on_pressure(Arc::downgrade(&resident) as Weak<dyn Release>);
        Self {
            rows: blocks.iter().map(|block| block.rows as u64).sum(),
            bytes: blocks.iter().map(|block| block.page.len()).sum(),
            blocks,
            spilled: None,
            directory,
            resident,
            budget: page_group.budget().clone(),
            _directory_memory: memory,
        }
    }

    /// The number of blocks.
    pub fn len(&self) -> usize {
        self.spilled.as_ref().map_or(self.blocks.len(), |spilled| spilled.list.len())
    }

    /// Gives up the blocks, so that each can be freed as soon as it has been read.
    pub fn into_blocks(self: Arc<Self>) -> Result<LeafList> {
        match Arc::try_unwrap(self) {
            Ok(own) => own.spilled.map_or(Ok(own.blocks.into()), SpilledLeaves::into_list),
            Err(shared) => {
                shared.spilled.as_ref().map_or(Ok(shared.blocks.clone()), |it| it.list.lend()).map(Into::into)
            }
        }
    }

    /// Brings every block into memory and keeps it there while the result lives.
    pub fn pin_all(&self) -> Result<Arc<[Pinned]>> {
        if let Some((blocks, _)) = &*self.resident.blocks.lock() {
            return Ok(blocks.clone());
        }
        // Reading may evict, which calls `release`, so the lock is not held meanwhile.
        let per_view = size_of::<Pinned>() + size_of::<Packed>() * self.blocks[0].first.len() + 16;
        let views = self.budget.reserve(self.blocks.len() * per_view)?;
        let blocks: Arc<[Pinned]> = self.blocks.iter().map(|block| block.pin()).collect::<Result<_>>()?;
        Ok(self.resident.blocks.lock().get_or_insert((blocks, views)).0.clone())
    }
}

impl Run {
    /// Makes a run of ascending blocks, if there are any. Their list stays in memory.
    pub fn new(page_group: &PageGroup, blocks: Vec<LeafRef>) -> Result<Option<Self>> {
        (!blocks.is_empty()).then(|| Self::with_inner_level(page_group, blocks)).transpose()
    }

    /// Makes a run of ascending blocks, if there are any. Their list may spill.
    pub fn of_list(page_group: &PageGroup, mut blocks: LeafList) -> Result<Option<Self>> {
        blocks.finish()?;
        if blocks.spilled_len() == 0 {
            return Self::new(page_group, blocks.into_vec()?);
        }
        let mut run =
            Self::with_directory(page_group, Vec::new(), InnerLevel::default(), page_group.budget().reserve(0)?);
        let mut reader = blocks.reader();
        let rows = (0..blocks.len()).map(|index| reader.describe(index, |words| LeafWords(words).rows() as u64));
        run.rows = rows.sum::<Result<u64>>()?;
        drop(reader);
        run.bytes = blocks.bytes();
        run.spilled = Some(SpilledLeaves::new(page_group, blocks));
        Ok(Some(run))
    }

    /// The same rows in a run whose list is in memory.
    pub fn in_memory(self: &Arc<Self>) -> Result<&Arc<Self>> {
        self.spilled.as_ref().map_or(Ok(self), SpilledLeaves::reloaded)
    }

    fn with_inner_level(page_group: &PageGroup, blocks: Vec<LeafRef>) -> Result<Self> {
        let per_leaf = size_of::<(Word, bool)>() + 4 * SLOTS_PER_LEAF;
        let inner_level = page_group.budget().reserve(blocks.len() * per_leaf)?;
        let next_leads = blocks[1..].iter().map(|block| Some(block.first[0])).chain([None]);
        let last_leads =
            blocks.iter().zip(next_leads).map(|(block, next)| (block.last[0], next == Some(block.last[0])));
        let last_leads: Vec<(Word, bool)> = last_leads.collect();
        let lowest = blocks[0].first[0];
        let highest = last_leads[blocks.len() - 1].0;
        let most_slots = (SLOTS_PER_LEAF * blocks.len()) as u64;
        let shift = (0..64).find(|shift| (highest - lowest) >> shift < most_slots).unwrap_or(63);
        let mut before = 0;
        let reaching = |slot: u64| {
            before += last_leads[before..].iter().take_while(|&&(last, _)| (last - lowest) >> shift < slot).count();
            before as u32
        };
        let slots = (0..=((highest - lowest) >> shift) + 1).map(reaching).collect();
        let is_direct = blocks.iter().all(|block| block.is_direct);
        let directory = InnerLevel { is_direct, last_leads, lowest, highest, shift, slots };
        Ok(Self::with_directory(page_group, blocks, directory, inner_level))
    }

    /// The least first column and the greatest.
    pub fn leads(&self) -> (Word, Word) {
        (self.directory.lowest, self.directory.highest)
    }

    /// Where all threads keep the bitmap of its first column.
    pub fn members(&self) -> &Mutex<Option<Arc<MemberBitmap>>> {
        &self.resident.members
    }

    /// Counts some probes by `key_len` columns, and gives the Bloom filter for them if it pays and has room.
    pub fn filter(&self, blocks: &[Pinned], key_len: usize, probes: usize) -> Result<Option<Arc<BloomFilter>>> {
        // Rows that take less than a byte are in bitmaps, which a filter would outweigh.
        let is_whole_row = key_len == self.blocks[0].first.len();
        if is_whole_row && self.rows > self.bytes as u64 {
            return Ok(None);
        }
        let mut filters = self.resident.filters.lock();
        let at = filters.iter().position(|it| it.key_len == key_len).unwrap_or_else(|| {
            filters.push(KeyFilter { key_len, probes: 0, is_begun: false, filter: None });
            filters.len() - 1
        });
        let own = &mut filters[at];
        own.probes += probes as u64;
        let keys = self.rows.min(self.bytes as u64);
        let is_due = !own.is_begun
            && ROWS_PER_SEARCH * own.probes > keys
            && BloomFilter::bytes_for(keys) < self.budget.free() / FILTER_SHARE;
        if !is_due {
            return Ok(own.filter.clone());
        }
        // The other threads go on without it meanwhile.
        own.is_begun = true;
        drop(filters);
        let mut filter = BloomFilter::new(&self.budget, keys)?;
        blocks.iter().for_each(|pinned| filter.add(pinned.block(), key_len));
        let filter = Some(Arc::new(filter));
        let mut filters = self.resident.filters.lock();
        filters.iter_mut().filter(|it| it.key_len == key_len).for_each(|own| own.filter.clone_from(&filter));
        Ok(filter)
    }

    /// The first block that reaches the first column `lead`, or else the last.
    #[inline(always)]
    pub fn block_of_lead(&self, lead: Word) -> usize {
        let lead = lead.min(self.directory.highest).max(self.directory.lowest);
        let slot = ((lead - self.directory.lowest) >> self.directory.shift) as usize;
        let low = self.directory.slots[slot] as usize;
        let high = self.directory.slots[slot + 1] as usize;
        if high - low <= 1 {
            low + usize::from(self.directory.last_leads[low].0 < lead)
        } else {
            low + self.directory.last_leads[low..high].partition_point(|&(last, _)| last < lead)
        }
    }

    /// Whether the block after `block` also holds rows whose first column is `lead`.
    #[inline]
    pub fn continues(&self, block: usize, lead: Word) -> bool {
        self.directory.last_leads[block] == (lead, true)
    }

    /// The blocks that may hold rows whose leading columns lie from `low` to `high`, which are equally long.
    #[inline]
    pub fn blocks_between(&self, low: &[Word], high: &[Word]) -> Range<usize> {
        let (Some(&lead), Some(&high_lead)) = (low.first(), high.first()) else { return 0..self.blocks.len() };
        let start = self.block_of_lead(lead);
        if lead == high_lead && !self.continues(start, lead) {
            return start..start + usize::from(self.blocks[start].first[0] <= lead && lead <= self.directory.highest);
        }
        let end = self.block_of_lead(high_lead.saturating_add(1)).max(start);
        let near = &self.blocks[start..if high_lead >= self.directory.highest { self.blocks.len() } else { end + 1 }];
        let before = near.partition_point(|block| block.last[..low.len()] < *low);
        start + before..start + before + near[before..].partition_point(|block| block.first[..high.len()] <= *high)
    }

    /// First columns whose rows, if there are any, all lie in `blocks`, which is one block or the gap before one.
    pub fn leads_only_in(&self, blocks: Range<usize>) -> Range<Word> {
        let after =
            blocks.start.checked_sub(1).map_or(0, |before| self.directory.last_leads[before].0.saturating_add(1));
        after..self.blocks.get(blocks.end).map_or(Word::MAX, |next| next.first[0])
    }
}
