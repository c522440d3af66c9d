//! One shard of the dictionary.
//!
//! Each string of the store has one slot, in the table or in the index. A failed operation leaves that true.

use draupnir_cursors::Result;

use super::context::ShardContext;
use super::index::SpilledIndex;
use super::pending::PendingStrings;
use super::store::StringStore;
use super::table::{SlotTable, slot};
use crate::memory::FilePlace;
use crate::page_file::PageFile;

/// A string with its tag.
pub(super) type Tagged<'a> = (u32, &'a [u8]);

pub(super) struct Shard {
    pub table: SlotTable,
    pub store: StringStore,
    pub index: SpilledIndex,
    /// Where a database has the list of its pages, and the number of strings that it had then.
    pub file_place: Option<(FilePlace<PageFile>, usize)>,
    pub pending: PendingStrings,
    /// Whether a look-up may have to read the disk.
    pub spilled: bool,
}

impl Shard {
    pub fn new(context: &ShardContext) -> Shard {
        Shard {
            table: SlotTable::default(),
            store: StringStore::new(context),
            index: SpilledIndex::default(),
            file_place: None,
            pending: PendingStrings::new(context, 0),
            spilled: context.budget.spills_everything(),
        }
    }

    /// The memory that [`spill`](Self::spill) would make evictable.
    pub fn spillable_bytes(&self) -> usize {
        self.tables().map(SlotTable::footprint).sum::<usize>() + self.store.footprint()
    }

    /// The tables that are in memory.
    #[inline]
    fn tables(&self) -> impl Iterator<Item = &SlotTable> {
        [&self.table].into_iter().chain(&self.index.copy)
    }

    /// The memory that the shard takes with its index loaded and its strings pinned.
    pub fn reloaded_bytes(&self) -> usize {
        self.store.total_bytes() + SlotTable::bytes_for(self.store.len())
    }

    /// The index of a string, if it has one.
    #[inline]
    pub fn find(&self, context: &ShardContext, (tag, string): Tagged) -> Result<Option<u32>> {
        let test = |location| self.store.index_if_equal(context, location, string);
        for location in self.table.matches(tag) {
            if let Some(index) = test(location)? {
                return Ok(Some(index));
            }
        }
        if self.index.is_empty() { Ok(None) } else { self.index.find(context, tag, test) }
    }

    /// Finds or adds a string, and gives its index.
    #[inline]
    pub fn intern(&mut self, context: &ShardContext, (tag, string): Tagged) -> Result<u32> {
        if let Some(index) = self.find(context, (tag, string))? {
            return Ok(index);
        }
        self.table.make_room(&context.budget)?;
        let (index, location) = self.store.push(context, string)?;
        self.table.insert(slot(tag, location));
        Ok(index)
    }

    /// Starts the two cache misses of each of a group of look-ups, so that they overlap.
    #[inline]
    pub fn prefetch(&self, group: &[Tagged]) {
        self.tables().for_each(|table| group.iter().for_each(|&(tag, _)| table.prefetch(tag)));
        for table in self.tables() {
            for &(tag, string) in group {
                if let Some(location) = table.matches(tag).next() {
                    self.store.prefetch(location, string.len());
                }
            }
        }
    }

    /// Makes the strings and the table evictable.
    pub fn spill(&mut self, context: &ShardContext) -> Result<()> {
        self.spilled = true;
        self.index.copy = None;
        // The strings go first, so that they can make room for the pages of the index.
        self.store.seal(context)?;
        self.index.add(context, &self.table)?;
        self.table = SlotTable::default();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mock::MockDisk;

    #[test]
    fn strings_with_equal_tags_stay_apart_through_spills_and_reloads() {
        let context = ShardContext::new(&MockDisk::new().budget(512 << 10));
        let mut shard = Shard::new(&context);
        let tags = [0, 1, 1 << 31, u32::MAX - 1, u32::MAX];
        for count in (0..400).step_by(23) {
            for number in 0..count {
                let string = number.to_string();
                assert_eq!(shard.intern(&context, (tags[number % 5], string.as_bytes())).unwrap(), number as u32);
            }
            match count % 7 {
                3 => shard.index.load(&context),
                5 => shard.store.pin_all(),
                _ => shard.spill(&context),
            }
            .unwrap();
        }
    }

    #[test]
    fn a_shard_outgrows_its_budget() {
        let budget = MockDisk::new().budget(32 << 10);
        let context = ShardContext::new(&budget);
        let mut shard = Shard::new(&context);
        let string = |number: u32| format!("{number:0>200}").into_bytes();
        let tag = |number: u32| number.wrapping_mul(0x9e37_79b9);
        for number in 0..20_000 {
            assert_eq!(shard.intern(&context, (tag(number), &string(number))).unwrap(), number);
            if number % 16 == 0 {
                shard.spill(&context).unwrap();
            }
        }
        assert!(budget.bytes_on_disk() > 100 * budget.limit());
        let mut last_pin = None;
        for number in (0..20_000).step_by(3) {
            assert_eq!(shard.find(&context, (tag(number), &string(number))).unwrap(), Some(number));
            assert_eq!(shard.store.get(&context, number, &mut last_pin).unwrap(), string(number));
        }
        drop((shard, last_pin));
        assert_eq!((budget.used(), budget.bytes_on_disk()), (0, 0));
    }
}
