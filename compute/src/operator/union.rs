//! The step that sends whole sets to the head.
//!
//! Handing over a set costs as much as a dozen values do, so the values of small sets are gathered into rows first.

use draupnir_cursors::{BATCH, Batch, Cursor, Probes, Result, Set, Sink, Word};
use smallvec::SmallVec;

const LARGEST_GATHERED: usize = 16;

/// Values that wait to be pushed, each with the row that has its key. The rows ascend.
struct Gathered<'a> {
    batch: &'a Batch,
    head_key: &'a [usize],
    /// The rows that are pushed, with the columns of the head.
    rows: &'a mut Batch,
    sink: &'a mut dyn Sink,
}

/// Adds to the head key of each row the set of its `key`. `spare` is as wide as the head.
pub(super) fn run(
    cursor: &mut dyn Cursor,
    batch: &Batch,
    key: &[usize],
    head_key: &[usize],
    spare: &mut Batch,
    sink: &mut dyn Sink,
) -> Result<()> {
    spare.len = 0;
    let mut gathered = Gathered { batch, head_key, rows: spare, sink };
    // The key of the last large set. The sink has it open, so it should get all its values before any other.
    let (mut head, mut open) = (SmallVec::<[Word; 4]>::from_elem(0, head_key.len()), false);
    cursor.sets(&Probes::new(&batch.pick(key), batch.len), &mut |row, set| {
        let has_head =
            |head: &[Word], row: usize| head.iter().zip(head_key).all(|(&word, &at)| word == batch.columns[at][row]);
        if open && !has_head(&head, row) {
            gathered.push_front(gathered.rows.len)?;
            open = false;
        }
        match set {
            Set::Array(array) if (1..=LARGEST_GATHERED).contains(&array.len()) => {
                let (start, rows) = (gathered.rows.len, &mut *gathered.rows);
                for offset in (0..array.len()).step_by(4) {
                    rows.columns[head_key.len()][start + offset..][..4].copy_from_slice(&array.four(offset));
                    rows.probes[start + offset..][..4].fill(row as u32);
                }
                rows.len += array.len();
                if rows.len >= BATCH { gathered.push_front(gathered.rows.len) } else { Ok(()) }
            }
            _ => {
                if !std::mem::replace(&mut open, true) {
                    head.iter_mut().zip(head_key).for_each(|(word, &column)| *word = batch.columns[column][row]);
                    let waiting = &gathered.rows.probes[..gathered.rows.len];
                    let others = waiting.iter().rposition(|&row| !has_head(&head, row as usize));
                    gathered.push_front(others.map_or(0, |last| last + 1))?;
                }
                gathered.sink.push_set(&head, set)
            }
        }
    })?;
    gathered.push_front(gathered.rows.len)
}

impl Gathered<'_> {
    fn push_front(&mut self, count: usize) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let (rows, last) = (&mut *self.rows, self.head_key.len());
        for (column, &from) in rows.columns.iter_mut().zip(self.head_key) {
            super::pipeline::gather(&self.batch.columns[from], &rows.probes[..count], column);
        }
        let len = std::mem::replace(&mut rows.len, count);
        self.sink.push(&rows.leading(last + 1), count)?;
        rows.columns[last].copy_within(count..len, 0);
        rows.probes.copy_within(count..len, 0);
        rows.len = len - count;
        Ok(())
    }
}
