//! Seeks to a key and a range of the column after it.

use std::ops::{Range, RangeInclusive};

use draupnir_cursors::{End, Packed, Probes, Result, Set, SetConsumer, Word};

use crate::backings::filler::Filler;
use crate::backings::search::Layer;
use crate::block::{Block, Row};

/// Adds the rows in the range of each probe, or in each layer those at the end that it asks for.
pub fn seek(layers: &mut [Layer], probes: &Probes, filler: &mut Filler) -> Result<()> {
    let key_len = probes.keys.len();
    let mut low = Row::new();
    let mut high = Row::new();
    for probe in 0..probes.len {
        let Some((least, greatest)) = ends(probes, probe, &mut low, &mut high) else { continue };
        for layer in &mut *layers {
            let mut blocks = layer.between(&low, &high);
            let mut range = least..=greatest;
            let Some(end) = probes.end else {
                blocks.try_for_each(|index| add(layer.block(index)?, &low[..key_len], &range, probe, filler))?;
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
        if ends(probes, probe, &mut low, &mut high).is_none() {
            continue;
        }
        for layer in &mut *layers {
            for index in layer.between(&low, &high) {
                let block = layer.block(index)?;
                let groups = Some(block.find(&low[..probes.keys.len()])).filter(|groups| !groups.is_empty());
                groups.map_or(Ok(()), |groups| block.try_pieces(groups, |set| consume(probe, set)))?;
            }
        }
    }
    Ok(())
}

/// The range of a probe, unless it is empty. `low` and `high` become its key with each end after it.
fn ends(probes: &Probes, probe: usize, low: &mut Row, high: &mut Row) -> Option<(Word, Word)> {
    let least = probes.lower.map_or(0, |lower| lower[probe]);
    let greatest = probes.upper.map_or(Word::MAX, |upper| upper[probe]);
    low.clear();
    low.extend(probes.keys.iter().map(|column| column[probe]));
    high.clone_from(low);
    low.push(least);
    high.push(greatest);
    (least <= greatest).then_some((least, greatest))
}

fn add(block: &Block, key: &[Word], range: &RangeInclusive<Word>, probe: usize, filler: &mut Filler) -> Result<()> {
    let mut groups = block.find(key);
    let least = *range.start();
    let greatest = *range.end();
    let Some(column) = block.keys.get(key.len()) else {
        return groups.try_for_each(|group| filler.set(block, group, cells_of(block.set(group), range), probe));
    };
    let start = column.partition_point(groups.clone(), |word| word < least);
    filler.groups(block, start..column.gallop(start..groups.end, |word| word <= greatest), probe)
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
    let in_array = |array: &Packed, rows: Range<usize>| {
        let at = match end {
            End::Least => array.partition_point(rows.clone(), |word| word < least),
            End::Greatest => array.partition_point(rows.clone(), |word| word <= greatest).wrapping_sub(1),
        };
        rows.contains(&at).then(|| array.get(at)).filter(|word| range.contains(word))
    };
    if let Some(column) = block.keys.get(key.len()) {
        return in_array(column, groups);
    }
    let in_set = |group: usize| match cells_of(block.set(group), range) {
        Set::Array(array) => in_array(&array, 0..array.len()),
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
