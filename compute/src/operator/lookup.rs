//! Finishes the group of an aggregate for each row.

use draupnir_cursors::{Batch, Cursor, Merge, Probes, Result, word};
use draupnir_planner::{Finish, FoldedRange};

use super::range_fold::RangeFold;
use crate::scalar::ExactSum;

/// Puts in `column` the value of the group that each row's `key` names.
pub(super) struct AggregateLookup {
    pub key: Vec<usize>,
    /// The columns of [`Finish::limits`].
    pub limits: Vec<usize>,
    pub finish: Finish,
    pub column: usize,
}

impl AggregateLookup {
    /// Says in `found` whether each row has a value. `groups` is scratch.
    pub fn run(
        &self,
        cursor: &mut dyn Cursor,
        batch: &mut Batch,
        groups: &mut Batch,
        found: &mut [bool],
    ) -> Result<()> {
        let Self { ref key, ref limits, finish, column } = *self;
        let mut values = std::mem::take(&mut batch.columns[column]);
        let keys = batch.pick(key);
        let probes = Probes::new(&keys, batch.len);
        let empty = match finish {
            Finish::Or(value) | Finish::Range(FoldedRange { merge: Merge::Sum { zero: value }, .. }) => Some(value),
            Finish::FloatSum => Some(word::from_float(0.0)),
            Finish::Mean | Finish::Range(_) => None,
        };
        found.fill(empty.is_some());
        values[..batch.len].fill(empty.unwrap_or_default());
        let outcome = if let Finish::Range(range) = finish {
            let limits = batch.pick(limits);
            let fold = RangeFold { range, cursor, keys: &keys, scratch: groups };
            fold.run(range.lower.map(|_| limits[0]), limits[limits.len() - 1], |row, fold| {
                values[row] = fold;
                found[row] = true;
            })
        } else if let Finish::Or(_) = finish {
            cursor.seek_to_key(&probes, key.len() + 1, groups, &mut |groups| {
                (0..groups.len).for_each(|row| values[groups.probes[row] as usize] = groups.columns[0][row]);
                Ok(())
            })
        } else {
            let mut sum = ExactSum::default();
            let mut current = None;
            let mut round = |sum: &mut ExactSum, row: Option<usize>| {
                if let Some(row) = row {
                    values[row] = if finish == Finish::Mean { sum.mean() } else { sum.sum() };
                    found[row] = true;
                    sum.clear();
                }
            };
            let outcome = cursor.seek_to_key(&probes, key.len() + 2, groups, &mut |groups| {
                for row in 0..groups.len {
                    let probe = groups.probes[row] as usize;
                    round(&mut sum, current.replace(probe).filter(|&previous| previous != probe));
                    sum.add(groups.columns[0][row], word::to_number(groups.columns[1][row]));
                }
                Ok(())
            });
            round(&mut sum, current);
            outcome
        };
        drop(keys);
        batch.columns[column] = values;
        outcome
    }
}
