//! Words with a bit for each lane, and how they become one set for each lane.

use draupnir_cursors::{Bitmap, Result, Set, Sink, Word};

use crate::Budget;
use crate::block::Row;
use crate::words::Words;

pub(super) const LANES: usize = u64::BITS as usize;

/// With fewer lagging values than this, a batch also takes leading ones, since a tiny batch costs more than it saves.
pub(super) const LEAST_LAGGING: usize = 16;

/// Pushes the set of the key of each lane, given each value with its lanes in ascending order.
pub(super) fn hand_over(sink: &mut dyn Sink, budget: &Budget, keys: &[Row], reached: &[[Word; 2]]) -> Result<()> {
    let same_cell = |one: &[Word; 2], other: &[Word; 2]| one[0] / 64 == other[0] / 64;
    let origin = reached[0][0] / 64;
    let cells = reached.chunk_by(same_cell).count();
    let dense = 16 * cells <= reached.len() + 256 && reached[reached.len() - 1][0] / 64 - origin <= u32::MAX.into();
    // One square of bits for each cell, or else for each 64 values. Transposed, it has a word for each lane.
    let mut squares = Words::new(budget);
    let mut out = Words::new(budget);
    let mut places = Vec::new();
    squares.append(LANES * if dense { cells } else { reached.len().div_ceil(64) })?.fill(0);
    if dense {
        for (square, cell) in squares.chunks_mut(LANES).zip(reached.chunk_by(same_cell)) {
            cell.iter().for_each(|&[value, lanes]| square[value as usize % 64] = lanes);
            places.push((cell[0][0] / 64 - origin) as u32);
        }
    } else {
        squares.iter_mut().zip(reached).for_each(|(row, &[_, lanes])| *row = lanes);
    }
    squares.as_chunks_mut().0.iter_mut().for_each(transpose);
    out.resize(if dense { cells } else { reached.len() })?;
    let mut positions = places.clone();
    for (lane, key) in keys.iter().enumerate() {
        let masks = squares[lane..].iter().step_by(LANES);
        let out = &mut out[..];
        let mut len = 0;
        let set = if dense {
            for (&mask, &place) in masks.zip(&places) {
                out[len] = mask;
                positions[len] = place;
                len += usize::from(mask != 0);
            }
            Set::Bitmap(Bitmap { origin, masks: &out[..len], positions: Some(&positions[..len]) })
        } else {
            for (&(mut mask), values) in masks.zip(reached.chunks(64)) {
                while mask != 0 {
                    out[len] = values[mask.trailing_zeros() as usize][0];
                    len += 1;
                    mask &= mask - 1;
                }
            }
            Set::of_words(&out[..len])
        };
        if len > 0 {
            sink.push_set(key, set)?;
        }
    }
    Ok(())
}

/// Gives a lane to the key of a row of seeds, unless the row before it had that key too, or all lanes are taken.
pub(super) fn lane_of(keys: &mut Vec<Row>, columns: &[&[Word]], row: usize) -> Option<u64> {
    let key = columns.iter().map(|column| column[row]);
    if !keys.last().is_some_and(|last| last.iter().copied().eq(key.clone())) {
        if keys.len() == LANES {
            return None;
        }
        keys.push(key.collect());
    }
    Some(1 << (keys.len() - 1))
}

/// Mirrors a square of bits in its diagonal, by swapping ever smaller quarters.
fn transpose(square: &mut [u64; 64]) {
    let mut mask = u64::MAX;
    for width in [32, 16, 8, 4, 2, 1] {
        mask ^= mask << width;
        for rows in square.chunks_exact_mut(2 * width) {
            let (upper, lower) = rows.split_at_mut(width);
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let swapped = (*upper >> width ^ *lower) & mask;
                *upper ^= swapped << width;
                *lower ^= swapped;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use draupnir_cursors::word;

    use super::*;

    #[test]
    fn a_square_is_mirrored() {
        let before: [u64; 64] = std::array::from_fn(|row| word::scramble(row as u64 + 1));
        let mut after = before;
        transpose(&mut after);
        assert!((0..64).all(|row| (0..64).all(|bit| after[row] >> bit & 1 == before[bit] >> row & 1)));
    }
}
