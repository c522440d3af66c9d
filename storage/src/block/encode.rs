//! From columns of words to the bytes of a block.

use draupnir_cursors::{Packed, Result, Word};
use smallvec::SmallVec;

use super::{BlockHeader, buckets};
use crate::{Budget, Buffer};

/// A block of few keys gets up to this many slots, so that most probes for other keys end at an empty one.
const SPACIOUS_SLOTS: u64 = 4096;

/// The groups that share a slot of a coarse directory. That then takes an eighth of a byte for each, not up to twelve, and a search in
/// the slot takes four steps.
const COARSE_GROUPS: u64 = 16;

/// The sets of a grouped block. The last column holds the values of their arrays.
pub struct GroupedSets<'a> {
    pub starts: &'a [u16],
    pub marks: &'a [u16],
    pub bitmaps: &'a [u64],
}

/// How the groups of a block are found.
#[derive(Clone, Copy)]
pub enum BlockIndex {
    /// They are only scanned.
    None,
    /// By a radix directory over the first column, which ascends.
    Radix,
    /// By a radix directory with few slots, for a block that costs more to read than to search.
    CoarseRadix,
    /// By the hash of this many leading columns.
    Hash(usize),
}

/// Makes a block, which is flat unless it has `groups`.
pub fn encode(budget: &Budget, columns: &[&[Word]], groups: Option<GroupedSets>, index: BlockIndex) -> Result<Buffer> {
    let group_count = groups.as_ref().map_or(columns[0].len(), |groups| groups.starts.len() - 1);
    let (lead, buckets) = match index {
        BlockIndex::Radix | BlockIndex::CoarseRadix if groups.is_none() || columns.len() > 1 => {
            (Some(columns[0]), Buffer::empty())
        }
        BlockIndex::Hash(key_len) => (None, buckets::build(budget, &columns[..key_len], group_count)?),
        _ => (None, Buffer::empty()),
    };
    let buckets: &[u16] = bytemuck::cast_slice(buckets.words());
    let (directory_len, shift) = lead.map_or((buckets.len(), 0), |lead| directory_shape(lead, index));
    let hashed = if buckets.is_empty() { 0 } else { BlockHeader::HASHED };
    let header = BlockHeader {
        flags: hashed | if groups.is_some() { BlockHeader::GROUPED } else { 0 },
        groups: group_count,
        values: columns[columns.len() - 1].len(),
        bitmap_words: groups.as_ref().map_or(0, |groups| groups.bitmaps.len()),
        directory_len,
        shift,
    };
    let frames: SmallVec<[(Word, usize); 6]> = columns.iter().map(|column| frame(column)).collect();
    let (starts_len, marks_len) = header.offsets();
    let word_bytes = 8 * (BlockHeader::WORDS + 2 * columns.len() + header.bitmap_words);
    let short_bytes = 2 * (directory_len + starts_len + marks_len);
    let column_bytes: usize = columns.iter().zip(&frames).map(|(column, (_, width))| column.len() * width).sum();
    let mut buffer = budget.allocate(word_bytes + short_bytes + column_bytes + Packed::PADDING)?;

    let (words, rest) = buffer.split_at_mut(word_bytes);
    let (shorts, mut bytes) = rest.split_at_mut(short_bytes);
    let (counts, words) = bytemuck::cast_slice_mut::<u8, u64>(words).split_at_mut(BlockHeader::WORDS);
    let (bases, bitmaps) = words.split_at_mut(2 * columns.len());
    let (directory, offsets) = bytemuck::cast_slice_mut::<u8, u16>(shorts).split_at_mut(directory_len);
    counts.copy_from_slice(&header.to_words());
    match lead {
        Some(lead) => fill_directory(directory, lead, shift),
        None => directory.copy_from_slice(buckets),
    }
    if let Some(groups) = groups {
        bitmaps.copy_from_slice(groups.bitmaps);
        offsets[..starts_len].copy_from_slice(groups.starts);
        offsets[starts_len..].copy_from_slice(&groups.marks[..marks_len]);
    }
    for ((column, &(base, width)), slot) in columns.iter().zip(&frames).zip(bases.chunks_mut(2)) {
        slot.copy_from_slice(&[base, width as u64]);
        Packed::write(column, base, width, bytes);
        bytes = &mut bytes[column.len() * width..];
    }
    bytes.fill(0);
    Ok(buffer)
}

/// The base and the width of a column.
fn frame(column: &[Word]) -> (Word, usize) {
    let (least, greatest) = crate::kernels::bounds(column);
    if column.is_empty() { (0, 0) } else { (least, Packed::width_for(greatest - least)) }
}

/// The length of the directory and its shift.
///
/// Dense words get a slot each, so a search is one look. Sparse ones share slots as they would in a hash table.
fn directory_shape(lead: &[Word], index: BlockIndex) -> (usize, usize) {
    let distinct = 1 + lead.windows(2).filter(|pair| pair[0] != pair[1]).count() as u64;
    let range = lead[lead.len() - 1] - lead[0];
    let shared = (2 * distinct).max((16 * distinct).min(SPACIOUS_SLOTS));
    let slots = if range < (6 * distinct).max(lead.len() as u64) { range + 1 } else { shared };
    let slots =
        if matches!(index, BlockIndex::CoarseRadix) { slots.min(2 + lead.len() as u64 / COARSE_GROUPS) } else { slots };
    let shift = (0..64).find(|shift| range >> shift < slots).unwrap_or(63);
    ((range >> shift) as usize + 2, shift)
}

fn fill_directory(directory: &mut [u16], lead: &[Word], shift: usize) {
    directory.fill(0);
    for (index, word) in lead.iter().enumerate() {
        directory[((word - lead[0]) >> shift) as usize + 1] = index as u16 + 1;
    }
    let mut end = 0;
    for slot in directory {
        end = end.max(*slot);
        *slot = end;
    }
}
