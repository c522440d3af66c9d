//! Draws rows at random from blocks, for the planner's estimates. It reads only the blocks that it draws from.

use draupnir_cursors::{Result, Set, Word, word};

use crate::Page;
use crate::block::{Block, Pinned};
use crate::words::RowBuffer;

/// The ascending places of about `size` out of `total` rows.
pub fn picks(total: u64, size: usize) -> Vec<u64> {
    let mut picks: Vec<u64> = match total <= size as u64 {
        true => (0..total).collect(),
        false => (1..=size as u64).map(|draw| (word::scramble(draw) >> 8) % total).collect(),
    };
    picks.sort_unstable();
    picks.dedup();
    picks
}

/// About `size` of the `total` rows of some heads and blocks, one after the other. Each block comes with its rows.
pub fn draw<'a>(
    heads: impl Iterator<Item = &'a RowBuffer>,
    blocks: impl Iterator<Item = (&'a Page, usize)>,
    arity: usize,
    total: u64,
    size: usize,
) -> Result<Vec<Word>> {
    let picks = picks(total, size);
    let mut sample = Vec::with_capacity(picks.len() * arity);
    let mut picks = &picks[..];
    let mut before = 0;
    let mut picks_among = |rows: usize| {
        let start = before;
        let own = picks.partition_point(|&pick| pick < before + rows as u64);
        let own = picks.split_off(..own).unwrap_or_default();
        before += rows as u64;
        own.iter().map(move |pick| (pick - start) as usize)
    };
    for head in heads {
        picks_among(head.len()).for_each(|row| sample.extend(head.row(row)));
    }
    for (page, rows) in blocks {
        let rows = picks_among(rows);
        if rows.len() > 0 {
            copy_rows(Pinned::new(page.pin()?, arity).block(), rows, &mut sample);
        }
    }
    Ok(sample)
}

fn copy_rows(block: &Block, rows: impl Iterator<Item = usize>, sample: &mut Vec<Word>) {
    if block.is_flat() {
        return rows.for_each(|row| sample.extend(block.key(row)));
    }
    let mut group = 0;
    let mut before = 0;
    let mut count = block.set(0).count();
    for row in rows {
        while before + count <= row {
            group += 1;
            before += count;
            count = block.set(group).count();
        }
        sample.extend(block.key(group));
        sample.push(nth(block.set(group), row - before));
    }
}

fn nth(set: Set<'_>, mut rank: usize) -> Word {
    match set {
        Set::Array(array) => array.get(rank),
        Set::Bitmap(bitmap) => {
            let mut index = 0;
            while let Some(later) = rank.checked_sub(bitmap.masks[index].count_ones() as usize) {
                index += 1;
                rank = later;
            }
            let mask = (0..rank).fold(bitmap.masks[index], |mask, _| mask & (mask - 1));
            bitmap.cell(index) * 64 + u64::from(mask.trailing_zeros())
        }
    }
}
