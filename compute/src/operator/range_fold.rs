//! Folds a range of positions for each row, by a few seeks in a [`Summary`]. It holds a few words for each row of a batch.

use draupnir_cursors::{BATCH, Batch, Columns, Cursor, End, Merge, Probes, Result, Word, word};
use draupnir_planner::{FoldedRange, RangeLimit, Summary};

/// The look-up of one batch.
pub(super) struct RangeFold<'a> {
    pub range: FoldedRange,
    pub cursor: &'a mut dyn Cursor,
    pub keys: &'a [&'a [Word]],
    pub scratch: &'a mut Batch,
}

/// Some positions of the range of a row, both ends included, that are yet to be folded.
#[derive(Clone, Copy)]
struct Piece {
    row: usize,
    least: Word,
    greatest: Word,
    /// Whether it starts where a block of the level at hand does.
    is_aligned: bool,
}

impl RangeFold<'_> {
    /// Gives `folds` the fold of each row whose range has items. `lower` and `upper` are the values of the limits.
    pub fn run(mut self, lower: Option<&[Word]>, upper: &[Word], folds: &mut [Option<Word>]) -> Result<()> {
        let range = self.range;
        let piece = |row: usize| {
            let lower = range.lower.zip(lower).map(|(limit, values)| inside(range, limit, values[row], End::Least));
            let least = lower.unwrap_or(Some(0))?;
            let greatest = inside(range, range.upper, upper[row], End::Greatest)?;
            (least <= greatest).then_some(Piece { row, least, greatest, is_aligned: false })
        };
        let mut pieces: Vec<Piece> = (0..upper.len()).filter_map(piece).collect();
        if range.summary == Summary::Blocks {
            for level in (0..Summary::LEVELS).rev() {
                let mut rest = Vec::with_capacity(pieces.len());
                pieces.chunks(BATCH).try_for_each(|pieces| self.fold_blocks(level, pieces, folds, &mut rest))?;
                pieces = rest;
            }
            return Ok(());
        }
        self.running(&pieces, |row, fold| folds[row] = Some(fold))?;
        if let Merge::Sum { zero } = range.merge {
            pieces.retain(|piece| piece.least > 0);
            pieces.iter_mut().for_each(|piece| piece.greatest = piece.least - 1);
            self.running(&pieces, |row, before| {
                folds[row] = folds[row].map(|total| total.wrapping_sub(before).wrapping_add(zero));
            })?;
        }
        Ok(())
    }

    fn keys_of(&self, pieces: &[Piece]) -> Vec<Vec<Word>> {
        self.keys.iter().map(|column| pieces.iter().map(|piece| column[piece.row]).collect()).collect()
    }

    /// Gives `take` the row of each piece, with the running fold at its end if it has one.
    fn running(&mut self, pieces: &[Piece], mut take: impl FnMut(usize, Word)) -> Result<()> {
        if pieces.is_empty() {
            return Ok(());
        }
        // Zero also stands for no position, since the second seek then finds a row only if zero is one.
        let mut positions = vec![0; pieces.len()];
        let keys = self.keys_of(pieces);
        let mut keys: Columns = keys.iter().map(Vec::as_slice).collect();
        let ends: Vec<Word> = pieces.iter().map(|piece| piece.greatest).collect();
        let probes = Probes { upper: Some(&ends), end: Some(End::Greatest), ..Probes::new(&keys, pieces.len()) };
        self.cursor.seek_to_key(&probes, keys.len() + 1, self.scratch, &mut |found| {
            for (&probe, &position) in found.probes[..found.len].iter().zip(&found.columns[0]) {
                if position <= ends[probe as usize] {
                    positions[probe as usize] = position.max(positions[probe as usize]);
                }
            }
            Ok(())
        })?;
        keys.push(&positions);
        self.cursor.seek_to_key(&Probes::new(&keys, pieces.len()), keys.len() + 1, self.scratch, &mut |found| {
            (0..found.len).for_each(|at| take(pieces[found.probes[at] as usize].row, found.columns[0][at]));
            Ok(())
        })
    }

    /// Folds the blocks of a level that lie within each piece, and adds to `rest` what they leave of it.
    fn fold_blocks(
        &mut self,
        level: usize,
        pieces: &[Piece],
        folds: &mut [Option<Word>],
        rest: &mut Vec<Piece>,
    ) -> Result<()> {
        let merge = self.range.merge;
        let mut add = |row: usize, fold: Word| folds[row] = Some(folds[row].map_or(fold, |it| merge.combine(it, fold)));
        let mut keys = self.keys_of(pieces);
        keys.push(vec![level as Word; pieces.len()]);
        let keys: Columns = keys.iter().map(Vec::as_slice).collect();
        let (lower, upper): (Vec<Word>, Vec<Word>) = pieces.iter().map(|piece| (piece.least, piece.greatest)).unzip();
        let probes = Probes { lower: Some(&lower), upper: Some(&upper), ..Probes::new(&keys, pieces.len()) };
        // The first block that ends in a piece may start before it, so its fold is held back.
        let mut firsts: Vec<Option<(Word, Word)>> = vec![None; pieces.len()];
        let mut lasts = lower.clone();
        self.cursor.seek_to_key(&probes, keys.len() + 2, self.scratch, &mut |found| {
            for at in 0..found.len {
                let probe = found.probes[at] as usize;
                let block = (found.columns[0][at], found.columns[1][at]);
                if (lower[probe]..=upper[probe]).contains(&block.0) {
                    lasts[probe] = block.0.max(lasts[probe]);
                    firsts[probe].inspect(|first| add(pieces[probe].row, block.max(*first).1));
                    firsts[probe] = Some(firsts[probe].map_or(block, |first| block.min(first)));
                }
            }
            Ok(())
        })?;
        for ((&piece, first), last) in pieces.iter().zip(firsts).zip(lasts) {
            let Some((first, fold)) = first else {
                rest.push(piece);
                continue;
            };
            match piece.is_aligned || level == 0 {
                true => add(piece.row, fold),
                false => rest.push(Piece { greatest: first, ..piece }),
            }
            rest.extend((last < piece.greatest).then(|| Piece { least: last + 1, is_aligned: true, ..piece }));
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
