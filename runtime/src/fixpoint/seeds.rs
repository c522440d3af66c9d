//! The delta that a recursion in slices starts from, in morsels.

use draupnir_cursors::{Access, Backing, Batch, Consumer, Cursor, Morsel, Probes, Result, Version};
use draupnir_planner::Stratum;

use crate::flows::{DataOperator, Flows};

/// The seeds of the one member of a stratum.
pub(super) struct Seeds<'f> {
    member: &'f dyn Backing,
    arity: usize,
    /// Where it has several columns beside the key, the keys, and all rows with their keys first. A morsel then has whole keys.
    by_key: Option<[DataOperator; 2]>,
}

/// One thread's cursors of some [`Seeds`].
pub(super) struct SeedCursor<'s> {
    rows: Box<dyn Cursor + 's>,
    arity: usize,
    /// The cursor of the keys, with the number of their columns.
    keys: Option<(Box<dyn Cursor + 's>, usize)>,
}

impl<'f> Seeds<'f> {
    /// Where it has several columns beside the key, the member must have no old rows.
    pub fn of(flows: &'f Flows, stratum: &Stratum) -> Result<Self> {
        let receiver = flows.states[stratum.members[0]].receiver();
        let mut order = receiver.index.order.clone();
        order.rotate_left(stratum.key.start);
        let copy = |len: usize| flows.sorted_copy(receiver, order[..len].to_vec(), &|| None);
        let by_key = if order.len() > stratum.key.len() + 1 {
            Some([copy(stratum.key.len())?, copy(order.len())?])
        } else {
            None
        };
        Ok(Self { member: receiver.backing.as_ref(), arity: order.len(), by_key })
    }

    /// The rows or the keys that morsels share out.
    pub fn count(&self) -> u64 {
        self.by_key.as_ref().map_or(self.member.rows(Version::New), |[keys, _]| keys.backing.rows(Version::All))
    }

    pub fn cursor(&self) -> Result<SeedCursor<'_>> {
        let Some([keys, rows]) = &self.by_key else {
            return Ok(SeedCursor {
                rows: self.member.cursor(Version::New, Access::Paged)?,
                arity: self.arity,
                keys: None,
            });
        };
        let keys = Some((keys.backing.cursor(Version::All, Access::Paged)?, keys.index.order.len()));
        Ok(SeedCursor { rows: rows.backing.cursor(Version::All, Access::Paged)?, arity: self.arity, keys })
    }
}

impl SeedCursor<'_> {
    /// Gives `consume` the rows of a morsel. Both batches have a column for each of the member's.
    pub fn scan(&mut self, morsel: Morsel, [batch, spare]: [&mut Batch; 2], consume: &mut Consumer) -> Result<()> {
        let Self { ref mut rows, arity, ref mut keys } = *self;
        let Some((ref mut keys, key_len)) = *keys else { return rows.scan(morsel, arity, batch, consume) };
        keys.scan(morsel, key_len, spare, &mut |keys| {
            rows.seek_to_key(&Probes::new(&keys.leading(key_len), keys.len), arity, batch, &mut |found| {
                found.columns[..arity].rotate_right(key_len);
                for (column, key) in found.columns.iter_mut().zip(&keys.columns[..key_len]) {
                    column.iter_mut().zip(&found.probes[..found.len]).for_each(|(word, &at)| *word = key[at as usize]);
                }
                consume(found)
            })
        })
    }
}
