//! Folds a range of positions for each row of a batch, from a [`Summary`]. It holds a few words for each row.
//!
//! The ends of all ranges are sorted into [`Cuts`], so the rows of a batch share what they read. Where their ranges lie
//! close together, the summary is read in sequence, and a row takes no seek of its own.

mod blocks;
mod cuts;
mod running;

use draupnir_cursors::{Batch, Cursor, End, Merge, Result, Word, word};
use draupnir_planner::{FoldedRange, RangeLimit, Summary};

use self::cuts::Cuts;

/// The look-up of one batch.
pub(super) struct RangeFold<'a> {
    pub range: FoldedRange,
    pub cursor: &'a mut dyn Cursor,
    pub keys: &'a [&'a [Word]],
    pub scratch: &'a mut Batch,
}

impl RangeFold<'_> {
    /// Gives `take` each row whose range has items, with their fold. A sum may also be given for no items. `lower` and
    /// `upper` are the values of the limits.
    pub fn run(self, lower: Option<&[Word]>, upper: &[Word], mut take: impl FnMut(usize, Word)) -> Result<()> {
        let Self { range, cursor, keys, scratch } = self;
        let cuts = Cuts::of(keys, upper.len(), |row| {
            let lower = range.lower.zip(lower).map(|(limit, values)| inside(range, limit, values[row], End::Least));
            let least = lower.unwrap_or(Some(0))?;
            let greatest = inside(range, range.upper, upper[row], End::Greatest)?;
            (least <= greatest).then_some(least..=greatest)
        });
        if range.summary == Summary::Blocks {
            blocks::Segments::read(&cuts, range.merge, cursor, scratch)?.fold_ranges(&cuts, take);
            return Ok(());
        }
        let folds = running::folds_at(&cuts, cursor, scratch)?;
        for (row, segments) in cuts.ranges() {
            let Some(fold) = folds[segments.last] else { continue };
            match (range.merge, segments.before().and_then(|cut| folds[cut])) {
                (Merge::Sum { zero }, Some(before)) => take(row, fold.wrapping_sub(before).wrapping_add(zero)),
                _ => take(row, fold),
            }
        }
        Ok(())
    }
}

/// The last word that a limit lets into a range at one of its ends, if it lets any in.
fn inside(range: FoldedRange, limit: RangeLimit, mut value: Word, end: End) -> Option<Word> {
    if range.is_float {
        let float = Some(word::to_float(value)).filter(|float| !float.is_nan())?;
        if float == 0.0 {
            value = word::from_float(if (end == End::Least) == limit.is_strict { 0.0 } else { -0.0 });
        }
    }
    let step = Word::from(limit.is_strict);
    if end == End::Least { value.checked_add(step) } else { value.checked_sub(step) }
}
