//! Reads the [running folds](draupnir_planner::Summary::Running) at some cuts.

use std::ops::Range;

use draupnir_cursors::{BATCH, Batch, Columns, Cursor, End, Error, Probes, Result, Word};

use super::cuts::Cuts;

/// Reading this many rows in sequence costs about as much as the two seeks of a cut do.
const ROWS_PER_CUT: usize = 32;

/// The cuts that pay for reading a batch of rows. A sweep ends with the first batch that has fewer.
const LEAST_SWEPT_CUTS: usize = BATCH / ROWS_PER_CUT;

/// For each cut, the fold of the items before it, if there are any.
pub(super) fn folds_at(cuts: &Cuts, cursor: &mut dyn Cursor, scratch: &mut Batch) -> Result<Vec<Option<Word>>> {
    let mut reader = Reader { cuts, cursor, scratch, folds: vec![None; cuts.positions.len()] };
    // Each cut that needs seeks of its own, with a row that has its key.
    let mut sought = Vec::new();
    let mut swept = Vec::new();
    for group in &cuts.groups {
        let mut left = group.cuts.clone();
        // The cuts may lie in several clusters, as the two ends of a window do.
        while left.len() >= LEAST_SWEPT_CUTS {
            let start = left.start;
            left.start = reader.sweep(group.row, left.clone())?;
            // A sweep does not see the items before its first cut.
            let gaps = (start..left.start).take_while(|&cut| reader.folds[cut].is_none()).count();
            swept.extend((gaps > 0).then_some(start..start + gaps));
            sought.extend((gaps > 0).then_some((start, group.row)));
            if left.start - start < LEAST_SWEPT_CUTS {
                break;
            }
        }
        sought.extend(left.map(|cut| (cut, group.row)));
    }
    sought.chunks(BATCH).try_for_each(|sought| reader.seek(sought))?;
    swept.into_iter().for_each(|gaps| reader.repeat_first(gaps));
    Ok(reader.folds)
}

struct Reader<'a> {
    cuts: &'a Cuts<'a>,
    cursor: &'a mut dyn Cursor,
    scratch: &'a mut Batch,
    folds: Vec<Option<Word>>,
}

impl Reader<'_> {
    /// Merges some cuts of the key of a row with the rows between them, as long as those are few. It gives the first cut that
    /// it has not reached.
    fn sweep(&mut self, row: usize, cuts: Range<usize>) -> Result<usize> {
        let positions = &self.cuts.positions[cuts.clone()];
        let folds = &mut self.folds[cuts.clone()];
        let keys = self.cuts.keys_of([row].into_iter());
        let keys: Columns = keys.iter().map(Vec::as_slice).collect();

        let [lower, upper] = [0, positions.len() - 1].map(|cut| Some(&positions[cut..=cut]));
        let probes = Probes { lower, upper, ..Probes::new(&keys, 1) };
        let mut done = 0;
        let mut latest = None;
        let outcome = self.cursor.seek_to_key(&probes, keys.len() + 2, self.scratch, &mut |found| {
            let before = done;
            for (&position, &fold) in found.columns[0][..found.len].iter().zip(&found.columns[1]) {
                while positions.get(done).is_some_and(|&cut| cut < position) {
                    folds[done] = latest;
                    done += 1;
                }
                latest = (position >= positions[0]).then_some(fold);
            }
            if found.len >= BATCH && done - before < LEAST_SWEPT_CUTS { Err(Error::Stopped) } else { Ok(()) }
        });
        match outcome {
            Err(Error::Stopped) => Ok(cuts.start + done),
            outcome => {
                folds[done..].fill(latest);
                outcome.map(|()| cuts.end)
            }
        }
    }

    /// Seeks the last position before each of some cuts, and then its fold.
    fn seek(&mut self, sought: &[(usize, usize)]) -> Result<()> {
        // Zero also stands for no position, since the second seek then finds a row only if zero is one.
        let mut positions = vec![0; sought.len()];
        let keys = self.cuts.keys_of(sought.iter().map(|&(_, row)| row));
        let mut keys: Columns = keys.iter().map(Vec::as_slice).collect();
        let ends: Vec<Word> = sought.iter().map(|&(cut, _)| self.cuts.positions[cut]).collect();
        let probes = Probes { upper: Some(&ends), end: Some(End::Greatest), ..Probes::new(&keys, sought.len()) };
        self.cursor.seek_to_key(&probes, keys.len() + 1, self.scratch, &mut |found| {
            for (&probe, &position) in found.probes[..found.len].iter().zip(&found.columns[0]) {
                if position <= ends[probe as usize] {
                    positions[probe as usize] = position.max(positions[probe as usize]);
                }
            }
            Ok(())
        })?;
        keys.push(&positions);
        self.cursor.seek_to_key(&Probes::new(&keys, sought.len()), keys.len() + 1, self.scratch, &mut |found| {
            for (&probe, &fold) in found.probes[..found.len].iter().zip(&found.columns[0]) {
                self.folds[sought[probe as usize].0] = Some(fold);
            }
            Ok(())
        })
    }

    /// Gives some cuts, between which there is no item, the fold of the first of them.
    fn repeat_first(&mut self, cuts: Range<usize>) {
        let first = self.folds[cuts.start];
        self.folds[cuts].fill(first);
    }
}
