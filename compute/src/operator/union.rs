//! The step that sends whole sets to the head.
//!
//! Handing over a set costs as much as a dozen values do, so the values of small sets are gathered into rows first.

use draupnir_cursors::{BATCH, Batch, Cursor, Probes, Result, Set, Sink, Word};
use smallvec::SmallVec;

use crate::meter::Meter;

/// A set costs as much as a dozen values, and values are gathered four at a time.
const LARGEST_GATHERED: usize = 16;

/// Sends the sets of one batch to the sink.
pub(super) struct SetSender<'a, 'm> {
    pub batch: &'a Batch,
    pub head_key: &'a [usize],
    /// Values that wait to be pushed, each with the row that has its key. The rows ascend. It is as wide as the head.
    pub rows: &'a mut Batch,
    pub sink: &'a mut dyn Sink,
    pub meter: Option<&'a mut Meter<'m>>,
}

impl SetSender<'_, '_> {
    /// Adds to the head key of each row the set of its `key`.
    pub fn run(mut self, cursor: &mut dyn Cursor, key: &[usize]) -> Result<()> {
        let Self { batch, head_key, .. } = self;
        self.rows.len = 0;
        // The key of the last large set. The sink has it open, so it should get all its values before any other.
        let mut head = SmallVec::<[Word; 4]>::from_elem(0, head_key.len());
        let mut open = false;
        cursor.sets(&Probes::new(&batch.pick(key), batch.len), &mut |row, set| {
            let has_head = |head: &[Word], row: usize| {
                head.iter().zip(head_key).all(|(&word, &at)| word == batch.columns[at][row])
            };
            if open && !has_head(&head, row) {
                self.push_front(self.rows.len)?;
                open = false;
            }
            match set {
                Set::Array(array) if (1..=LARGEST_GATHERED).contains(&array.len()) => {
                    let start = self.rows.len;
                    let rows = &mut *self.rows;
                    for offset in (0..array.len()).step_by(4) {
                        rows.columns[head_key.len()][start + offset..][..4].copy_from_slice(&array.four(offset));
                        rows.probes[start + offset..][..4].fill(row as u32);
                    }
                    rows.len += array.len();
                    if rows.len >= BATCH { self.push_front(self.rows.len) } else { Ok(()) }
                }
                _ => {
                    if !std::mem::replace(&mut open, true) {
                        head.iter_mut().zip(head_key).for_each(|(word, &column)| *word = batch.columns[column][row]);
                        let waiting = &self.rows.probes[..self.rows.len];
                        let others = waiting.iter().rposition(|&row| !has_head(&head, row as usize));
                        self.push_front(others.map_or(0, |last| last + 1))?;
                    }
                    self.meter.iter_mut().for_each(|meter| meter.count_set(&set));
                    self.sink.push_set(&head, set)
                }
            }
        })?;
        self.push_front(self.rows.len)
    }

    fn push_front(&mut self, count: usize) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let rows = &mut *self.rows;
        let last = self.head_key.len();
        for (column, &from) in rows.columns.iter_mut().zip(self.head_key) {
            super::gather(&self.batch.columns[from], &rows.probes[..count], column);
        }
        let len = std::mem::replace(&mut rows.len, count);
        self.meter.iter_mut().for_each(|meter| meter.count_rows(&rows.leading(last + 1), count));
        self.sink.push(&rows.leading(last + 1), count)?;
        rows.columns[last].copy_within(count..len, 0);
        rows.probes.copy_within(count..len, 0);
        rows.len = len - count;
        Ok(())
    }
}
