//! A batch of byte strings. It is its owner's to bound, and is not counted against the budget.

/// Byte strings in one reusable buffer.
#[derive(Clone, Debug, Default)]
pub struct Strings {
    bytes: Vec<u8>,
    /// The start and end of each string. The bytes are in the order in which they were found, which may differ.
    spans: Vec<(usize, usize)>,
    /// Working space for the dictionary, kept here so that resolving allocates nothing.
    pub(super) order: Vec<u32>,
}

impl Strings {
    /// An empty batch.
    pub fn new() -> Strings {
        Strings::default()
    }

    /// The number of strings.
    #[inline]
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Whether there are no strings.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// The sum of the strings' lengths.
    #[inline]
    pub fn total_bytes(&self) -> usize {
        self.bytes.len()
    }

    /// The memory that it holds for text.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    /// The string at a position, which must be below [`len`](Self::len).
    #[inline]
    pub fn get(&self, position: usize) -> &[u8] {
        let (start, end) = self.spans[position];
        &self.bytes[start..end]
    }

    /// The strings in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.len()).map(|position| self.get(position))
    }

    /// Appends a string.
    #[inline]
    pub fn push(&mut self, string: &[u8]) {
        self.spans.push((self.bytes.len(), self.bytes.len() + string.len()));
        self.bytes.extend_from_slice(string);
    }

    /// Removes all strings and keeps the memory.
    #[inline]
    pub fn clear(&mut self) {
        self.reset(0);
    }

    /// Makes the batch `len` empty strings, each to be [`set`](Self::set) once.
    #[inline]
    pub(super) fn reset(&mut self, len: usize) {
        self.bytes.clear();
        self.spans.clear();
        self.spans.resize(len, (0, 0));
    }

    #[inline]
    pub(super) fn set(&mut self, position: usize, string: &[u8]) {
        self.spans[position] = (self.bytes.len(), self.bytes.len() + string.len());
        self.bytes.extend_from_slice(string);
    }
}
