//! Finds the extremes of ranges in a [tree of blocks](Summary::Blocks).
//!
//! The tree is read from the top. A block that lies within one segment is folded into that, and one that a cut parts is read
//! again on the level below, by one seek together with its neighbours. The extreme of a range is then that of its segments.

use draupnir_cursors::{BATCH, Batch, Columns, Cursor, Merge, Probes, Result, Word};
use draupnir_planner::Summary;

use super::cuts::Cuts;

/// The extreme of each segment.
pub(super) struct Segments {
    /// Turns the words of a maximum into those of a minimum, and back.
    flip: Word,
    /// The least flipped word of each, or the greatest word if it has none.
    least: Vec<Word>,
    has_items: Vec<bool>,
}

/// Positions of one key, both ends included, that are made of whole blocks of the level at hand.
#[derive(Clone, Copy)]
struct Span {
    group: usize,
    least: Word,
    greatest: Word,
    /// The first cut that may lie after `least`.
    cut: usize,
}

impl Segments {
    pub fn read(cuts: &Cuts, merge: Merge, cursor: &mut dyn Cursor, scratch: &mut Batch) -> Result<Self> {
        let count = cuts.positions.len();
        let flip = if merge == Merge::Max { Word::MAX } else { 0 };
        let mut this = Self { flip, least: vec![Word::MAX; count], has_items: vec![false; count] };
        let whole = |group: usize| Span { group, least: 0, greatest: Word::MAX, cut: cuts.groups[group].cuts.start };
        let mut spans: Vec<Span> = (0..cuts.groups.len()).map(whole).collect();
        for level in (0..Summary::LEVELS).rev() {
            let mut below = Vec::new();
            for spans in spans.chunks(BATCH) {
                this.read_level(cuts, level, spans, &mut below, cursor, scratch)?;
            }
            spans = below;
        }
        Ok(this)
    }

    /// Folds the blocks of a level in some spans, and adds to `below` what they leave.
    fn read_level(
        &mut self,
        cuts: &Cuts,
        level: usize,
        spans: &[Span],
        below: &mut Vec<Span>,
        cursor: &mut dyn Cursor,
        scratch: &mut Batch,
    ) -> Result<()> {
        let mut keys = cuts.keys_of(spans.iter().map(|span| cuts.groups[span.group].row));
        keys.push(vec![level as Word; spans.len()]);
        let keys: Columns = keys.iter().map(Vec::as_slice).collect();
        let (lower, upper): (Vec<Word>, Vec<Word>) = spans.iter().map(|span| (span.least, span.greatest)).unzip();
        let probes = Probes { lower: Some(&lower), upper: Some(&upper), ..Probes::new(&keys, spans.len()) };
        // What the blocks so far have left of each span, unless that is nothing or lies after all cuts.
        let mut rests: Vec<Option<Span>> = spans.iter().copied().map(Some).collect();
        cursor.seek_to_key(&probes, keys.len() + 2, scratch, &mut |found| {
            let mut start = 0;
            for probes in found.probes[..found.len].chunk_by(|one, other| one == other) {
                let [lasts, folds] = [0, 1].map(|column| &found.columns[column][start..start + probes.len()]);
                let rest = &mut rests[probes[0] as usize];
                *rest = rest.and_then(|span| self.take_blocks(cuts, level, span, lasts.iter().zip(folds), below));
                start += probes.len();
            }
            Ok(())
        })?;
        // The last positions of a key are in no block.
        below.extend(rests.into_iter().flatten());
        Ok(())
    }

    /// Takes the next blocks of a span, each as its last position and its fold, and gives the rest of the span.
    fn take_blocks<'b>(
        &mut self,
        cuts: &Cuts,
        level: usize,
        mut span: Span,
        blocks: impl Iterator<Item = (&'b Word, &'b Word)>,
        below: &mut Vec<Span>,
    ) -> Option<Span> {
        let positions = &cuts.positions[..cuts.groups[span.group].cuts.end];
        for (&last, &fold) in blocks {
            if !(span.least..=span.greatest).contains(&last) {
                continue;
            }
            let first = if level == 0 { last } else { span.least };
            while *positions.get(span.cut)? < first {
                span.cut += 1;
            }
            if last <= positions[span.cut] {
                self.least[span.cut] = self.least[span.cut].min(fold ^ self.flip);
                self.has_items[span.cut] = true;
            } else {
                match below.last_mut() {
                    Some(open) if open.group == span.group && open.greatest.checked_add(1) == Some(first) => {
                        open.greatest = last
                    }
                    _ => below.push(Span { greatest: last, ..span }),
                }
            }
            span.least = (last < span.greatest).then(|| last + 1)?;
        }
        (span.least <= positions[positions.len() - 1]).then_some(span)
    }

    /// Gives `take` each row whose range has items, with their extreme.
    ///
    /// It makes the levels of a sparse table one after another in the same place. Two windows of a level cover a range.
    pub fn fold_ranges(mut self, cuts: &Cuts, mut take: impl FnMut(usize, Word)) {
        let mut filled_before = vec![0; self.least.len() + 1];
        (0..self.least.len()).for_each(|at| filled_before[at + 1] = filled_before[at] + u32::from(self.has_items[at]));
        let mut levels: Vec<Vec<_>> = vec![Vec::new(); self.least.len().max(1).ilog2() as usize + 1];
        for (row, range) in cuts.ranges().filter(|(_, it)| filled_before[it.first] < filled_before[it.last + 1]) {
            levels[(range.last + 1 - range.first).ilog2() as usize].push((row, range));
        }
        while levels.pop_if(|ranges| ranges.is_empty()).is_some() {}
        for (level, ranges) in levels.into_iter().enumerate() {
            let width = 1 << level;
            if level > 0 {
                let windows = &mut self.least[..];
                (0..windows.len() - width / 2).for_each(|at| windows[at] = windows[at].min(windows[at + width / 2]));
            }
            for (row, range) in ranges {
                take(row, self.least[range.first].min(self.least[range.last + 1 - width]) ^ self.flip);
            }
        }
    }
}
