//! Rows and whole sets that wait to be sorted, stripped of what is known, and written.

use draupnir_cursors::{Columns, Cursor, Merge, Probes, Result, Set, Word};

use super::SparseAccumulator;
use super::sort::Sorter;
use crate::Workspace;
use crate::block::BlockWriter;
use crate::block::bitmap::{self, BitmapForm};
use crate::words::{RowBuffer, Words};

/// Smaller arrays are cheaper to sort as rows than to handle as sets.
const LEAST_ARRAY: usize = 24;

/// Says that the words of a waiting set are a bitmap, not values.
const IS_BITMAP: u64 = 1 << 63;

/// A sort buffer holds one sort's worth of rows and sets, and an accumulator for keys that have several sets.
pub struct SortBuffer {
    pub rows: RowBuffer,
    merge: Merge,
    most_rows: usize,
    most_set_words: usize,
    /// For each set: its key, and where it starts and ends in `set_words`.
    sets: Words,
    set_words: Words,
    /// Whether the sets were already stripped of known values.
    pub sets_are_new: bool,
    sorter: Sorter,
    accumulator: SparseAccumulator,
}

impl SortBuffer {
    pub fn new(workspace: &Workspace, arity: usize, merge: Merge) -> Self {
        let budget = workspace.budget();
        Self {
            rows: RowBuffer::new(budget, arity),
            merge,
            most_rows: workspace.sort_rows(arity),
            most_set_words: workspace.waiting_set_words(),
            sets: Words::new(budget),
            set_words: Words::new(budget),
            sets_are_new: false,
            sorter: Sorter::new(budget),
            accumulator: SparseAccumulator::new(budget, workspace.accumulator_bytes()),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.sets.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.rows.len() >= self.most_rows || self.sets.len() + self.set_words.len() >= self.most_set_words
    }

    /// The rows, and the words of the sets.
    pub fn entries(&self) -> usize {
        self.rows.len() + self.set_words.len()
    }

    /// Copies a set. Only a sort buffer of distinct rows takes sets.
    #[inline]
    pub fn push_set(&mut self, key: &[Word], set: Set<'_>) -> Result<()> {
        let start = self.set_words.len() as u64;
        let end = match set {
            _ if set.entries() == 0 => return Ok(()),
            Set::Bitmap(bits) if bits.masks.len() >= bitmap::LEAST_VALUES || set.count() >= bitmap::LEAST_VALUES => {
                let form = if bits.positions.is_some() { BitmapForm::Sparse } else { BitmapForm::Dense };
                bitmap::write(&bits, form, &mut self.set_words)?;
                self.set_words.len() as u64 | IS_BITMAP
            }
            Set::Array(array) if array.len() >= LEAST_ARRAY => {
                self.set_words.extend_from_set(set)?;
                self.set_words.len() as u64
            }
            _ => return self.rows.extend_from_set(key, set),
        };
        self.sets.extend(key)?;
        self.sets.extend(&[start, end])
    }

    /// Leaves the rows sorted, one for each key, and only those that add to what is `known`.
    pub fn settle_rows<'c>(&mut self, known: Option<&mut (dyn Cursor + 'c)>) -> Result<()> {
        self.sorter.sort(&mut self.rows, self.merge)?;
        let Some(known) = known else { return Ok(()) };
        let mut stale = smallvec::SmallVec::<[bool; 64]>::from_elem(false, self.rows.len());
        if self.merge == Merge::Distinct && self.is_one_long_set() {
            self.mark_known_values(known, &mut stale)?;
        } else if self.merge == Merge::Distinct {
            known.contains(&Probes::new(&self.rows.all(), self.rows.len()), &mut stale)?;
        } else {
            let columns = self.rows.all();
            let (key, state) = columns.split_at(self.merge.key_len(columns.len()));
            known.sets(&Probes::new(key, self.rows.len()), &mut |row, current| {
                current.for_each(|current| stale[row] = self.merge.combine(current, state[0][row]) == current);
                Ok(())
            })?;
        }
        self.rows.columns.iter_mut().for_each(|column| column.retain(&stale, false));
        Ok(())
    }

    /// Whether the sorted rows are many, and have one key.
    fn is_one_long_set(&self) -> bool {
        let keys = &self.rows.columns[..self.rows.arity() - 1];
        self.rows.len() > self.most_rows / 16 && keys.iter().all(|column| column.first() == column.last())
    }

    /// Walks the known set beside the values, which takes no search for each.
    fn mark_known_values(&self, known: &mut dyn Cursor, stale: &mut [bool]) -> Result<()> {
        let columns = self.rows.all();
        let key = &columns[..columns.len() - 1];
        let values = columns[columns.len() - 1];
        let lower = Some(values);
        let upper = Some(&values[values.len() - 1..]);
        known.sets(&Probes { lower, upper, ..Probes::new(key, 1) }, &mut |_, set| {
            let Some(last) = set.entries().checked_sub(1) else { return Ok(()) };
            let start = values.partition_point(|value| value / 64 < set.cell(0));
            let end = values.partition_point(|value| value / 64 <= set.cell(last));
            set.mark_members(&values[start..end], &mut stale[start..end]);
            Ok(())
        })
    }

    /// Writes the rows as they came and then the sets, for a reader that needs no order, and is empty afterwards.
    pub fn drain_unsorted(&mut self, writer: &mut BlockWriter) -> Result<()> {
        writer.push_unsorted(&self.rows)?;
        self.rows.truncate(0);
        self.drain(None, writer)
    }

    /// Writes everything that adds to what is `known`, in order, and is empty afterwards.
    pub fn drain<'c>(&mut self, mut known: Option<&mut (dyn Cursor + 'c)>, writer: &mut BlockWriter) -> Result<()> {
        self.settle_rows(known.as_deref_mut())?;
        let key_len = self.rows.arity() - 1;
        let columns = self.rows.all();
        let mut sets: Vec<&[Word]> = self.sets.chunks_exact(key_len + 2).collect();
        sets.sort_by(|one, other| one[..key_len].cmp(&other[..key_len]));
        let mut written = 0;
        for pieces in sets.chunk_by(|one, other| one[..key_len].iter().eq(&other[..key_len])) {
            let key = &pieces[0][..key_len];
            let beside = self.rows.find(written..self.rows.len(), key);
            writer.push_rows(&columns, written..beside.start)?;
            written = beside.end;
            let mut pieces = pieces.iter().map(|entry| view(&self.set_words, entry[key_len], entry[key_len + 1]));
            let known = known.as_deref_mut().filter(|_| !self.sets_are_new);
            let in_order = |(one, next): (Set, Set)| one.cell(one.entries() - 1) < next.cell(0);
            if beside.is_empty() && known.is_none() && pieces.clone().zip(pieces.clone().skip(1)).all(in_order) {
                pieces.try_for_each(|set| writer.push_set(key, set))?;
                continue;
            }
            pieces.clone().try_for_each(|set| self.accumulator.unite(set))?;
            self.accumulator.insert_all(columns[key_len][beside].iter().copied())?;
            if let Some(known) = known {
                // One key's set may fill the disk, and a merge comes back to it at every step.
                let cells = pieces.flat_map(|set| [set.cell(0), set.cell(set.entries() - 1)]);
                let (first, last) = cells.fold((u64::MAX, 0), |(first, last), cell| (cell.min(first), cell.max(last)));
                subtract_known(&mut self.accumulator, key, Some([first * 64, last * 64 + 63]), known)?;
            }
            self.accumulator.drain(|set| writer.push_set(key, set))?;
        }
        writer.push_rows(&columns, written..self.rows.len())?;
        drop(columns);
        self.rows.truncate(0);
        self.sets.clear();
        self.set_words.clear();
        Ok(())
    }
}

fn view(words: &[u64], start: u64, end: u64) -> Set<'_> {
    let words = &words[start as usize..(end & !IS_BITMAP) as usize];
    if end & IS_BITMAP == 0 { Set::of_words(words) } else { Set::Bitmap(bitmap::read(words)) }
}

/// Removes from the accumulator the known values of `key`. If there are `ends`, the accumulator has no values beyond
/// them.
pub fn subtract_known(
    accumulator: &mut SparseAccumulator,
    key: &[Word],
    ends: Option<[Word; 2]>,
    known: &mut dyn Cursor,
) -> Result<()> {
    let keys: Columns = key.chunks(1).collect();
    let (lower, upper) = ends.as_ref().map(|ends| ends.split_at(1)).unzip();
    known.sets(&Probes { lower, upper, ..Probes::new(&keys, 1) }, &mut |_, set| {
        accumulator.subtract(set);
        Ok(())
    })
}
