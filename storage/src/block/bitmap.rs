//! When a set is worth a bitmap, and the words that store one.
//!
//! The first word is the origin, with the top bit set if positions follow the masks, two to a word.

use draupnir_cursors::{Bitmap, Result, Word};

use crate::words::Words;

const SPARSE: u64 = 1 << 63;

/// Below this many values the fixed costs of a bitmap outweigh it.
pub const LEAST_VALUES: usize = 12;

/// How a bitmap is laid out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BitmapForm {
    /// A mask for every cell.
    Dense,
    /// A mask and a position for each cell that has a value.
    Sparse,
}

/// The form for `values` that fall in `cells` different cells over a stretch of `span`, or `None` for an array.
///
/// An array takes about 3 bytes a value. Bitmaps are faster to unite, and dense ones to search, so each may be a third
/// larger than its rival.
pub fn choose(values: usize, cells: usize, span: u64) -> Option<BitmapForm> {
    if values < LEAST_VALUES || span > u32::MAX.into() {
        return None;
    }
    let allowed = 4 * values as u64;
    let dense = 8 * span;
    let sparse = 12 * cells as u64;
    if dense <= allowed && 3 * dense <= 4 * sparse {
        Some(BitmapForm::Dense)
    } else {
        (sparse <= allowed).then_some(BitmapForm::Sparse)
    }
}

/// The stretch of cells from the first mask to the last.
pub fn span(bitmap: &Bitmap) -> u64 {
    bitmap.cell(bitmap.masks.len() - 1) - bitmap.cell(0) + 1
}

/// Appends a bitmap that has at least one mask.
pub fn write(bitmap: &Bitmap, form: BitmapForm, out: &mut Words) -> Result<()> {
    let origin = bitmap.cell(0);
    let len = bitmap.masks.len();
    out.push(if form == BitmapForm::Sparse { origin | SPARSE } else { origin })?;
    if form == BitmapForm::Sparse {
        out.extend(bitmap.masks)?;
        let positions: &mut [u32] = bytemuck::cast_slice_mut(out.append(len.div_ceil(2))?);
        positions[positions.len() - 1] = 0;
        (0..len).for_each(|index| positions[index] = (bitmap.cell(index) - origin) as u32);
    } else if span(bitmap) == len as u64 {
        out.extend(bitmap.masks)?;
    } else {
        let masks = out.append(span(bitmap) as usize)?;
        masks.fill(0);
        (0..len).for_each(|index| masks[(bitmap.cell(index) - origin) as usize] = bitmap.masks[index]);
    }
    Ok(())
}

/// Appends ascending values as a bitmap, if they are worth one.
pub fn write_values(values: &[Word], out: &mut Words) -> Result<bool> {
    if values.len() < LEAST_VALUES {
        return Ok(false);
    }
    let cells = 1 + values.windows(2).filter(|pair| pair[0] / 64 != pair[1] / 64).count();
    let origin = values[0] / 64;
    let span = values[values.len() - 1] / 64 - origin + 1;
    match choose(values.len(), cells, span) {
        None => return Ok(false),
        Some(BitmapForm::Dense) => {
            out.push(origin)?;
            let masks = out.append(span as usize)?;
            masks.fill(0);
            values.iter().for_each(|value| masks[(value / 64 - origin) as usize] |= 1 << (value % 64));
        }
        Some(BitmapForm::Sparse) => {
            out.push(origin | SPARSE)?;
            let words = out.append(cells + cells.div_ceil(2))?;
            words.fill(0);
            let (masks, positions) = words.split_at_mut(cells);
            let positions: &mut [u32] = bytemuck::cast_slice_mut(positions);
            let mut index = 0;
            let mut cell = origin;
            for value in values {
                index += usize::from(value / 64 != cell);
                cell = value / 64;
                masks[index] |= 1 << (value % 64);
                positions[index] = (cell - origin) as u32;
            }
        }
    }
    Ok(true)
}

/// Views the words of one bitmap.
#[inline]
pub fn read(words: &[u64]) -> Bitmap<'_> {
    let origin = words[0] & !SPARSE;
    let rest = &words[1..];
    if words[0] & SPARSE == 0 {
        return Bitmap { origin, masks: rest, positions: None };
    }
    let (masks, positions) = rest.split_at(rest.len() * 2 / 3);
    Bitmap { origin, masks, positions: Some(&bytemuck::cast_slice(positions)[..masks.len()]) }
}

/// The bitmap without the zero masks at its ends.
pub fn trim<'a>(bitmap: &Bitmap<'a>) -> Bitmap<'a> {
    let end = bitmap.masks.iter().rposition(|&mask| mask != 0).map_or(0, |last| last + 1);
    bitmap.slice(bitmap.masks.iter().position(|&mask| mask != 0).unwrap_or(0)..end)
}

/// The least and the greatest value of a trimmed bitmap that is not empty.
pub fn ends(bitmap: &Bitmap) -> (Word, Word) {
    let last = bitmap.masks.len() - 1;
    let least = bitmap.cell(0) * 64 + u64::from(bitmap.masks[0].trailing_zeros());
    (least, bitmap.cell(last) * 64 + u64::from(bitmap.masks[last].ilog2()))
}
