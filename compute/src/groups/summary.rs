//! Makes a [`Summary`] of folded items, which come in the order of their keys and positions. It holds one batch.

use draupnir_cursors::{BATCH, Batch, Cursor, Merge, Morsel, Result, Sink, Word, word};
use draupnir_planner::Summary;

use crate::operator::Environment;

/// Two running sums of less than this magnitude have a difference that fits a `number`.
const SAFE_SUM: u64 = 1 << 62;

/// The fold of a group as far as some row: the key and the position of that row, and then the fold.
pub type RunningFold = Option<Vec<Word>>;

/// The compute operator that summarises a flow of a key, a position and a folded value.
#[derive(Clone, Copy)]
pub struct Summariser<'a> {
    /// The run.
    pub environment: &'a Environment,
    /// The columns before the position.
    pub key_len: usize,
    /// How the values fold.
    pub merge: Merge,
}

/// A block that is yet to end.
#[derive(Clone, Copy, Default)]
struct OpenBlock {
    parts: usize,
    fold: Word,
}

impl Summariser<'_> {
    /// Goes on from one running fold to a later one that has started afresh.
    pub fn extend(&self, running: &mut RunningFold, later: &[Word]) {
        let at = self.key_len + 1;
        let running = match running {
            Some(running) => running,
            None => return *running = Some(later.to_vec()),
        };
        let is_same_key = (0..self.key_len).all(|column| running[column] == later[column]);
        let fold = if is_same_key { self.merge.combine(running[at], later[at]) } else { later[at] };
        running.iter_mut().zip(later).for_each(|(ours, theirs)| *ours = *theirs);
        running[at] = fold;
    }

    /// The running fold at the end of a morsel, of its own rows alone.
    pub fn tail(&self, cursor: &mut dyn Cursor, morsel: Morsel) -> Result<RunningFold> {
        let mut running = None;
        self.for_each_row(cursor, morsel, |row| {
            self.extend(&mut running, row);
            Ok(())
        })?;
        Ok(running)
    }

    /// Pushes the running folds of a morsel, going on from those `before` it. It says whether, as sums of numbers,
    /// they and their differences are sure to be exact.
    pub fn push_running(
        &self,
        cursor: &mut dyn Cursor,
        morsel: Morsel,
        mut before: RunningFold,
        sink: &mut dyn Sink,
    ) -> Result<bool> {
        let mut greatest = 0;
        let mut out = self.environment.batches.take(&[self.key_len + 2])?;
        out[0].len = 0;
        self.for_each_row(cursor, morsel, |row| {
            self.extend(&mut before, row);
            let running = before.as_deref().unwrap_or(row);
            let magnitudes = [row, running].map(|it| word::to_number(it[self.key_len + 1]).unsigned_abs());
            greatest = magnitudes.into_iter().fold(greatest, u64::max);
            give(running, &mut out[0], sink)
        })?;
        sink.push(&out[0].leading(self.key_len + 2), out[0].len)?;
        self.environment.batches.give_back(out);
        Ok(greatest < SAFE_SUM)
    }

    /// Pushes the blocks of a morsel. The last positions of a key need no block, but those of a morsel do, since the
    /// next block of their level must start right after one.
    pub fn push_blocks(&self, cursor: &mut dyn Cursor, morsel: Morsel, sink: &mut dyn Sink) -> Result<()> {
        let key_len = self.key_len;
        let mut out = self.environment.batches.take(&[key_len + 3])?;
        out[0].len = 0;
        let mut open = [OpenBlock::default(); Summary::LEVELS];
        // The key, the level, the last position and the fold.
        let mut block = vec![0; key_len + 3];
        let mut end_block = |level: usize, block: &mut [Word], open: &mut [OpenBlock]| {
            let fold = std::mem::take(&mut open[level]).fold;
            if let Some(above) = open.get_mut(level + 1) {
                above.fold = if above.parts == 0 { fold } else { self.merge.combine(above.fold, fold) };
                above.parts += 1;
            }
            block[key_len] = level as Word;
            block[key_len + 2] = fold;
            give(block, &mut out[0], sink)
        };
        self.for_each_row(cursor, morsel, |row| {
            if block[..key_len] != row[..key_len] {
                block[..key_len].copy_from_slice(&row[..key_len]);
                open.fill(OpenBlock::default());
            }
            block[key_len + 1] = row[key_len];
            open[0] = OpenBlock { parts: Summary::FAN_OUT, fold: row[key_len + 1] };
            let mut level = 0;
            while open.get(level).is_some_and(|it| it.parts == Summary::FAN_OUT) {
                end_block(level, &mut block, &mut open)?;
                level += 1;
            }
            Ok(())
        })?;
        for level in 1..Summary::LEVELS {
            if open[level].parts > 0 {
                end_block(level, &mut block, &mut open)?;
            }
        }
        sink.push(&out[0].leading(key_len + 3), out[0].len)?;
        self.environment.batches.give_back(out);
        Ok(())
    }

    fn for_each_row(
        &self,
        cursor: &mut dyn Cursor,
        morsel: Morsel,
        mut take: impl FnMut(&[Word]) -> Result<()>,
    ) -> Result<()> {
        let mut row = vec![0; self.key_len + 2];
        let mut batches = self.environment.batches.take(&[row.len()])?;
        cursor.scan(morsel, row.len(), &mut batches[0], &mut |batch| {
            self.environment.budget.check_interrupt()?;
            (0..batch.len).try_for_each(|at| {
                row.iter_mut().zip(&batch.columns).for_each(|(word, column)| *word = column[at]);
                take(&row)
            })
        })?;
        self.environment.batches.give_back(batches);
        Ok(())
    }
}

/// Adds a row to a batch, which goes to the sink when it is full.
fn give(row: &[Word], out: &mut Batch, sink: &mut dyn Sink) -> Result<()> {
    out.columns.iter_mut().zip(row).for_each(|(column, &word)| column[out.len] = word);
    out.len += 1;
    if out.len == BATCH {
        sink.push(&out.leading(row.len()), BATCH)?;
        out.len = 0;
    }
    Ok(())
}
