//! Seeks to a key and a range of the column after it.

use std::ops::{Range, RangeInclusive};

use draupnir_cursors::{End, Packed, Probes, Result, Set, SetConsumer, Word};

use super::fingers::{Finger, Fingers, REACH};
use crate::backings::filler::Filler;
use crate::backings::search::Layer;
use crate::block::{Block, Row};

/// Adds the rows in the range of each probe, or in each layer those at the end that it asks for.
pub fn seek(layers: &mut [Layer], probes: &Probes, filler: &mut Filler) -> Result<()> {
    let key_len = probes.keys.len();
    let mut low = Row::new();
    let mut high = Row::new();
    let mut fingers = Fingers::default();
    for probe in 0..probes.len {
        let Some((least, greatest)) = ends(probes, probe) else { continue };
        for (place, layer) in layers.iter_mut().enumerate() {
            let mut range = least..=greatest;
            if let Some(finger) = fingers.find(place, probes, probe).filter(|finger| finger.encloses(&range)) {
                let block = layer.block(finger.block)?;
                filler.groups(block, finger.move_to(&block.keys[key_len], &range), probe)?;
                continue;
            }
            key_with_ends(probes, probe, &range, &mut low, &mut high);
            let mut blocks = layer.between(&low, &high)?;
            let Some(end) = probes.end else {
                for index in blocks {
                    let block = layer.block(index)?;
                    let mut groups = block.find(&low[..key_len]);
                    let Some(column) = block.keys.get(key_len) else {
                        groups.try_for_each(|at| filler.set(block, at, cells_of(block.set(at), &range), probe))?;
                        continue;
                    };
                    let start = column.partition_point(near(block, key_len, &groups, least), |word| word < least);
                    filler.groups(block, start..column.gallop(start..groups.end, |word| word <= greatest), probe)?;
                    if groups.len() > 2 * REACH {
                        let ends = [groups.start, groups.end - 1].map(|group| column.get(group));
                        fingers.put(Finger { layer: place, probe, block: index, groups, ends, at: start }, probes);
                    }
                }
                continue;
            };
            let mut wanted = 2;
            while wanted > 0
                && let Some(index) = if end == End::Least { blocks.next() } else { blocks.next_back() }
            {
                let block = layer.block(index)?;
                while wanted > 0
                    && let Some(word) = nearest(block, &low[..key_len], &range, end)
                {
                    filler.word(word, probe)?;
                    wanted -= 1;
                    match end {
                        End::Least if word < greatest => range = word + 1..=greatest,
                        End::Greatest if word > least => range = least..=word - 1,
                        _ => wanted = 0,
                    }
                }
            }
        }
    }
    Ok(())
}

/// Lends the sets of each probe, from the blocks that reach into its range.
pub fn sets(layers: &mut [Layer], probes: &Probes, consume: &mut SetConsumer) -> Result<()> {
    let mut low = Row::new();
    let mut high = Row::new();
    for probe in 0..probes.len {
        let Some((least, greatest)) = ends(probes, probe) else { continue };
        key_with_ends(probes, probe, &(least..=greatest), &mut low, &mut high);
        for layer in &mut *layers {
            for index in layer.between(&low, &high)? {
                let block = layer.block(index)?;
                let groups = Some(block.find(&low[..probes.keys.len()])).filter(|groups| !groups.is_empty());
                groups.map_or(Ok(()), |groups| block.try_pieces(groups, |set| consume(probe, set)))?;
            }
        }
    }
    Ok(())
}

/// The range of a probe, unless it is empty.
fn ends(probes: &Probes, probe: usize) -> Option<(Word, Word)> {
    let least = probes.lower.map_or(0, |lower| lower[probe]);
    let greatest = probes.upper.map_or(Word::MAX, |upper| upper[probe]);
    (least <= greatest).then_some((least, greatest))
}

/// Makes `low` and `high` the key of a probe, with each end of a range after it.
fn key_with_ends(probes: &Probes, probe: usize, range: &RangeInclusive<Word>, low: &mut Row, high: &mut Row) {
    low.clear();
    low.extend(probes.keys.iter().map(|column| column[probe]));
    high.clone_from(low);
    low.push(*range.start());
    high.push(*range.end());
}

/// Those groups of a key among which a word of the next column has its place. The directory knows that of a first column.
fn near(block: &Block, key_len: usize, groups: &Range<usize>, word: Word) -> Range<usize> {
    if key_len == 0 && !groups.is_empty() && word >= block.keys[0].get(0) { block.slot(word) } else { groups.clone() }
}

/// The entries of a set in the cells that a range touches.
fn cells_of<'a>(set: Set<'a>, range: &RangeInclusive<Word>) -> Set<'a> {
    set.slice(set.index_from(range.start() / 64)..set.index_from(range.end() / 64 + 1))
}

/// The word after `key` that is in the range and nearest to one of its ends.
fn nearest(block: &Block, key: &[Word], range: &RangeInclusive<Word>, end: End) -> Option<Word> {
    let mut groups = block.find(key);
    let least = *range.start();
    let greatest = *range.end();
    // The place of the end itself is among the rows `near` it.
    let in_array = |array: &Packed, rows: Range<usize>, near: Range<usize>| {
        let at = match end {
            End::Least => array.partition_point(near, |word| word < least),
            End::Greatest => array.partition_point(near, |word| word <= greatest).wrapping_sub(1),
        };
        rows.contains(&at).then(|| array.get(at)).filter(|word| range.contains(word))
    };
    if let Some(column) = block.keys.get(key.len()) {
        let near = near(block, key.len(), &groups, if end == End::Least { least } else { greatest });
        return in_array(column, groups, near);
    }
    let in_set = |group: usize| match cells_of(block.set(group), range) {
        Set::Array(array) => in_array(&array, 0..array.len(), 0..array.len()),
        set => {
            let in_cell = |index: usize| {
                let first = set.cell(index) * 64;
                let inside =
                    u64::MAX << least.saturating_sub(first) & u64::MAX >> (first + 63).saturating_sub(greatest);
                let mask = std::num::NonZero::new(set.mask(index) & inside)?;
                Some(first + u64::from(if end == End::Least { mask.trailing_zeros() } else { mask.ilog2() }))
            };
            if end == End::Least {
                (0..set.entries()).find_map(in_cell)
            } else {
                (0..set.entries()).rev().find_map(in_cell)
            }
        }
    };
    if end == End::Least { groups.find_map(in_set) } else { groups.rev().find_map(in_set) }
}
