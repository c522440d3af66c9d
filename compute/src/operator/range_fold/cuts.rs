//! The ends of the ranges of a batch, in order.
//!
//! A *cut* lies just after a position. Each cut ends a *segment*, which starts after the cut before it, or before all
//! positions if it is the first of its key. So a range is a row of whole segments.

use std::ops::{Range, RangeInclusive};

use draupnir_cursors::Word;

/// The cuts of a batch, by key and then by position. Several may be equal.
pub(super) struct Cuts<'a> {
    keys: &'a [&'a [Word]],
    /// The position before each cut.
    pub positions: Vec<Word>,
    pub groups: Vec<Group>,
    /// The segments of each row, unless its range is empty.
    ranges: Vec<Option<SegmentRange>>,
}

/// The cuts of one key. There is at least one.
pub(super) struct Group {
    /// A row that has the key.
    pub row: usize,
    pub cuts: Range<usize>,
}

/// The segments of a range, both ends included. A segment has the number of the cut that ends it.
#[derive(Clone, Copy)]
pub(super) struct SegmentRange {
    pub first: usize,
    pub last: usize,
    follows_a_cut: bool,
}

impl SegmentRange {
    /// The cut before the range, unless it starts before all positions.
    pub fn before(self) -> Option<usize> {
        self.follows_a_cut.then(|| self.first - 1)
    }
}

/// One end of the range of a row.
#[derive(Clone, Copy)]
struct Cut {
    position: Word,
    row: u32,
    is_upper: bool,
}

impl<'a> Cuts<'a> {
    /// Sorts the ends of the ranges of `len` rows.
    pub fn of(keys: &'a [&'a [Word]], len: usize, range_of: impl Fn(usize) -> Option<RangeInclusive<Word>>) -> Self {
        let key = |row: usize| keys.iter().map(move |column| column[row]);
        let mut rows: Vec<usize> = (0..len).collect();
        if !keys.is_empty() {
            rows.sort_by(|&one, &other| key(one).cmp(key(other)));
        }
        let mut this =
            Self { keys, positions: Vec::with_capacity(2 * len), groups: Vec::new(), ranges: vec![None; len] };
        let [mut ends, mut lower_ends] = [Vec::with_capacity(2 * len), Vec::new()];
        for rows in rows.chunk_by(|&one, &other| key(one).eq(key(other))) {
            let first = this.positions.len();
            for &row in rows {
                let Some(range) = range_of(row) else { continue };
                let cut = |position, is_upper| Cut { position, row: row as u32, is_upper };
                ends.push(cut(*range.end(), true));
                lower_ends.extend(range.start().checked_sub(1).map(|position| cut(position, false)));
                this.ranges[row] = Some(SegmentRange { first, last: first, follows_a_cut: false });
            }
            // The rows mostly come in order, and a stable sort then only merges two runs.
            ends.append(&mut lower_ends);
            ends.sort_by_key(|cut| cut.position);
            this.groups.extend(ends.first().map(|_| Group { row: rows[0], cuts: first..first + ends.len() }));
            ends.drain(..).for_each(|cut| this.add(cut));
        }
        this
    }

    fn add(&mut self, cut: Cut) {
        let number = self.positions.len();
        self.positions.push(cut.position);
        match &mut self.ranges[cut.row as usize] {
            Some(range) if cut.is_upper => range.last = number,
            Some(range) => (range.first, range.follows_a_cut) = (number + 1, true),
            None => {}
        }
    }

    /// Each row whose range is not empty, with its segments.
    pub fn ranges(&self) -> impl Iterator<Item = (usize, SegmentRange)> {
        self.ranges.iter().enumerate().filter_map(|(row, range)| Some((row, (*range)?)))
    }

    /// The columns of the keys of some rows.
    pub fn keys_of(&self, rows: impl Iterator<Item = usize> + Clone) -> Vec<Vec<Word>> {
        self.keys.iter().map(|column| rows.clone().map(|row| column[row]).collect()).collect()
    }
}
