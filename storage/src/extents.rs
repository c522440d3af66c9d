//! A set of free ranges, of addresses or of a file.
//!
//! No two ranges touch: neighbours are merged as they arrive. It holds two tree entries per range.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub(crate) struct Extents {
    length_by_start: BTreeMap<usize, usize>,
    by_length: BTreeSet<(usize, usize)>,
}

impl Extents {
    /// Adds a range that overlaps none in the set.
    pub fn insert(&mut self, mut range: Range<usize>) {
        if range.is_empty() {
            return;
        }
        if let Some((&start, &length)) = self.length_by_start.range(..range.start).next_back()
            && start + length == range.start
        {
            self.remove(start);
            range.start = start;
        }
        range.end += self.remove(range.end);
        self.add(range);
    }

    /// The number of ranges.
    pub fn len(&self) -> usize {
        self.length_by_start.len()
    }

    /// The length of the range that begins at `start`, or zero.
    pub fn length_at(&self, start: usize) -> usize {
        self.length_by_start.get(&start).copied().unwrap_or(0)
    }

    /// The start of the shortest range of at least `length`.
    pub fn best_fit(&self, length: usize) -> Option<usize> {
        self.by_length.range((length, 0)..).next().map(|&(_, start)| start)
    }

    /// Takes out the first `length` of the range that begins at `start`.
    pub fn take(&mut self, start: usize, length: usize) {
        if length > 0 {
            let whole = self.remove(start);
            debug_assert!(length <= whole);
            self.add(start + length..start + whole);
        }
    }

    /// The ranges, shortest first.
    pub fn by_length(&self) -> impl DoubleEndedIterator<Item = Range<usize>> {
        self.by_length.iter().map(|&(length, start)| start..start + length)
    }

    fn add(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.length_by_start.insert(range.start, range.len());
            self.by_length.insert((range.len(), range.start));
        }
    }

    fn remove(&mut self, start: usize) -> usize {
        let Some(length) = self.length_by_start.remove(&start) else { return 0 };
        self.by_length.remove(&(length, start));
        length
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_merge_and_the_best_fit_wins() {
        let mut extents = Extents::default();
        for range in [0..10, 20..30, 50..55, 10..20] {
            extents.insert(range);
        }
        assert_eq!(extents.by_length().collect::<Vec<_>>(), [50..55, 0..30]);
        assert_eq!([5, 6, 31].map(|length| extents.best_fit(length)), [Some(50), Some(0), None]);
        extents.take(0, 28);
        assert_eq!(extents.by_length().collect::<Vec<_>>(), [28..30, 50..55]);
    }
}
