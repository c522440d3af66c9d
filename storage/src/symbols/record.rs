//! The bytes of one string in a chunk: a 32-bit label, a 32-bit length, the string, and padding to [`ALIGNMENT`].
//!
//! In the store the label is the string's index in its shard. In a pending chunk it is the string's tag.

pub(super) const ALIGNMENT: usize = 4;

const HEADER: usize = 8;

#[inline]
pub(super) fn size(string: &[u8]) -> usize {
    HEADER + string.len().next_multiple_of(ALIGNMENT)
}

/// Writes a record at the start of `bytes`.
#[inline]
pub(super) fn write(bytes: &mut [u8], label: u32, string: &[u8]) {
    let (header, rest) = bytes.split_at_mut(HEADER);
    header[..4].copy_from_slice(&label.to_le_bytes());
    header[4..].copy_from_slice(&(string.len() as u32).to_le_bytes());
    rest[..string.len()].copy_from_slice(string);
}

/// The label and string of the record at the start of `bytes`.
#[inline]
pub(super) fn read(bytes: &[u8]) -> (u32, &[u8]) {
    let (header, rest) = bytes.split_at(HEADER);
    let field = |at: usize| u32::from_le_bytes([header[at], header[at + 1], header[at + 2], header[at + 3]]);
    (field(0), &rest[..field(4) as usize])
}

/// Starts loading a record of up to `len` bytes of string. Past five cache lines the processor takes over.
#[inline]
pub(super) fn prefetch(bytes: &[u8], len: usize) {
    let last = (HEADER + len - 1).min(256);
    (0..last).step_by(64).chain([last]).for_each(|position| super::prefetch(bytes, position));
}
