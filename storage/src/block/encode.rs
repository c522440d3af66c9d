//! From columns of words to the bytes of a block.

use draupnir_cursors::{Packed, Result, Word};
use smallvec::SmallVec;

use super::Header;
use crate::{Budget, Buffer};

/// A block of few keys gets up to this many slots, so that most probes for other keys end at an empty one.
const SPACIOUS_SLOTS: u64 = 4096;

/// The sets of a grouped block. The last column holds the values of their arrays.
pub struct Groups<'a> {
    pub starts: &'a [u16],
    pub marks: &'a [u16],
    pub bitmaps: &'a [u64],
}

/// A flat block of rows in any order.
pub fn encode_unsorted(budget: &Budget, columns: &[&[Word]]) -> Result<Buffer> {
    encode(budget, columns, None, None)
}

/// A block of sorted rows, with its directory unless it is a draft.
pub fn encode_sorted(budget: &Budget, columns: &[&[Word]], groups: Option<Groups>, is_draft: bool) -> Result<Buffer> {
    let keyless = groups.is_some() && columns.len() == 1;
    encode(budget, columns, groups, (!keyless && !is_draft).then(|| columns[0]))
}

fn encode(budget: &Budget, columns: &[&[Word]], groups: Option<Groups>, lead: Option<&[Word]>) -> Result<Buffer> {
    let (directory_len, shift) = lead.map_or((0, 0), directory_shape);
    let header = Header {
        flags: if groups.is_some() { Header::GROUPED } else { 0 },
        groups: groups.as_ref().map_or(columns[0].len(), |groups| groups.starts.len() - 1),
        values: columns[columns.len() - 1].len(),
        bitmap_words: groups.as_ref().map_or(0, |groups| groups.bitmaps.len()),
        directory_len,
        shift,
    };
    let frames: SmallVec<[(Word, usize); 6]> = columns.iter().map(|column| frame(column)).collect();
    let (starts_len, marks_len) = header.offsets();
    let word_bytes = 8 * (Header::WORDS + 2 * columns.len() + header.bitmap_words);
    let short_bytes = 2 * (directory_len + starts_len + marks_len);
    let column_bytes: usize = columns.iter().zip(&frames).map(|(column, (_, width))| column.len() * width).sum();
    let mut buffer = budget.allocate(word_bytes + short_bytes + column_bytes + Packed::PADDING)?;

    let (words, rest) = buffer.split_at_mut(word_bytes);
    let (shorts, mut bytes) = rest.split_at_mut(short_bytes);
    let (counts, words) = bytemuck::cast_slice_mut::<u8, u64>(words).split_at_mut(Header::WORDS);
    let (bases, bitmaps) = words.split_at_mut(2 * columns.len());
    let (directory, offsets) = bytemuck::cast_slice_mut::<u8, u16>(shorts).split_at_mut(directory_len);
    counts.copy_from_slice(&header.to_words());
    if let Some(lead) = lead {
        fill_directory(directory, lead, shift);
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
fn directory_shape(lead: &[Word]) -> (usize, usize) {
    let distinct = 1 + lead.windows(2).filter(|pair| pair[0] != pair[1]).count() as u64;
    let range = lead[lead.len() - 1] - lead[0];
    let shared = (2 * distinct).max((16 * distinct).min(SPACIOUS_SLOTS));
    let slots = if range < (6 * distinct).max(lead.len() as u64) { range + 1 } else { shared };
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
