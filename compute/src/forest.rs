//! Records that have been taken apart, to be made level by level, so that the dictionary is asked for many at once.

use draupnir_cursors::{Result, Word};
use draupnir_ir::Kind;
use serde::{Deserialize, Serialize};

use crate::dictionary::{Dictionary, Workbench};

/// Some values, whose records may be yet to make. A *slot* holds a field, or a whole value.
#[derive(Default, Deserialize, Serialize)]
pub struct Forest {
    /// The words. That of a record which is yet to make means nothing.
    pub slots: Vec<Word>,
    /// The slots of the whole values.
    pub wholes: Vec<u32>,
    /// The slots that got their ids last. Those ids may be provisional.
    pub newest: Vec<u32>,
    /// The tag and the kinds of the fields of each variant that its records have.
    pub variants: Vec<(u32, Vec<Kind>)>,
    /// The records to make, descending.
    pub records: Vec<ForestRecord>,
}

/// A record of a [`Forest`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct ForestRecord {
    /// The most records on a path down from it.
    pub height: u32,
    /// Its place among the variants of the forest.
    pub variant: u32,
    /// Where its id goes.
    pub slot: u32,
    /// The slot of its first field. The others follow.
    pub first_field: u32,
}

impl Forest {
    /// The fields that are gathered before their records are made: enough to share the dictionary's locks, and few enough
    /// to stay in a second-level cache.
    pub const GROUP_FIELDS: usize = 2048;

    /// Makes the lowest of the records that are left. `identify` gives the ids of their bytes.
    pub fn make_level(
        &mut self,
        dictionary: &Dictionary,
        bench: &mut Workbench,
        mut identify: impl FnMut(&[&[u8]], &mut Vec<Word>) -> Result<()>,
    ) -> Result<()> {
        let Self { slots, newest, variants, records, .. } = self;
        let lowest = records.last().map_or(0, |record| record.height);
        let start = records.partition_point(|record| record.height > lowest);
        let mut made = Vec::new();
        for alike in records[start..].chunk_by(|one, other| one.variant == other.variant) {
            let (tag, kinds) = &variants[alike[0].variant as usize];
            for alike in alike.chunks(Self::GROUP_FIELDS.div_ceil(kinds.len().max(1))) {
                let column = |field: usize| alike.iter().map(|it| slots[it.first_field as usize + field]).collect();
                let columns: Vec<Vec<Word>> = (0..kinds.len()).map(column).collect();
                let fields: Vec<_> = kinds.iter().copied().zip(columns.iter().map(Vec::as_slice)).collect();
                made.resize(alike.len(), 0);
                dictionary.pack_with(*tag, &fields, &mut made, bench, &mut identify)?;
                alike.iter().zip(&made).for_each(|(record, &id)| slots[record.slot as usize] = id);
            }
        }
        newest.clear();
        newest.extend(records.drain(start..).map(|record| record.slot));
        Ok(())
    }

    /// The words of the whole values.
    pub fn values(&self) -> impl Iterator<Item = Word> + Clone {
        self.wholes.iter().map(|&slot| self.slots[slot as usize])
    }
}
