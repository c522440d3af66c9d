//! Finishes the group of an aggregate for each row.

use draupnir_cursors::{Batch, Cursor, Probes, Result, word};
use draupnir_planner::Finish;

use crate::scalar::ExactSum;

/// Puts in `column` the value of the group that each row's `key` names.
pub(super) struct AggregateLookup {
    pub key: Vec<usize>,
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
        let Self { ref key, finish, column } = *self;
        let mut values = std::mem::take(&mut batch.columns[column]);
        let keys = batch.pick(key);
        let probes = Probes::new(&keys, batch.len);
        found.fill(finish != Finish::Mean);
        values[..batch.len].fill(match finish {
            Finish::Or(value) => value,
            Finish::FloatSum | Finish::Mean => word::from_float(0.0),
        });
        let outcome = if let Finish::Or(_) = finish {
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
