//! The pages that describe others are lists of words. A text is its length, and then its bytes padded to whole words.

use draupnir_cursors::Result;

use super::{PageFile, Place};

/// Makes a page that is a list of words.
#[derive(Default)]
pub struct WordWriter(Vec<u8>);

impl WordWriter {
    /// Appends a word.
    pub fn word(&mut self, word: u64) {
        self.0.extend_from_slice(&word.to_le_bytes());
    }

    /// Appends some words, without their number.
    pub(crate) fn words(&mut self, words: &[u64]) {
        words.iter().for_each(|&word| self.word(word));
    }

    /// Appends the length of a list, and then each item.
    pub fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut put: impl FnMut(&mut Self, T),
    ) {
        let items = items.into_iter();
        self.word(items.len() as u64);
        items.for_each(|item| put(self, item));
    }

    /// Appends a text.
    pub fn text(&mut self, text: impl AsRef<[u8]>) {
        self.word(text.as_ref().len() as u64);
        self.0.extend_from_slice(text.as_ref());
        self.0.resize(self.0.len().next_multiple_of(8), 0);
    }

    /// Appends an offset, a length and a checksum.
    pub fn place(&mut self, Place { offset, len, checksum }: Place) {
        self.words(&[offset, len, checksum]);
    }

    /// The page so far.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

/// Reads a page that is a list of words. One that ends too soon is damaged.
pub struct WordReader<'a> {
    page_file: &'a PageFile,
    rest: &'a [u8],
}

impl<'a> WordReader<'a> {
    /// Starts at the first word of a page of that file.
    pub fn new(page_file: &'a PageFile, page: &'a [u8]) -> Self {
        Self { page_file, rest: page }
    }

    fn take(&mut self, len: u64) -> Result<&'a [u8]> {
        self.rest.split_off(..len as usize).ok_or_else(|| self.page_file.damaged("a page ends before its content does"))
    }

    /// The next word.
    pub fn word(&mut self) -> Result<u64> {
        self.take(8).map(|bytes| u64::from_le_bytes(bytes.as_chunks().0[0]))
    }

    /// The items of a list.
    pub fn list<T>(&mut self, mut take: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.word()?).map(|_| take(self)).collect()
    }

    /// The bytes of a text.
    pub fn text(&mut self) -> Result<&'a [u8]> {
        let len = self.word()?;
        let text = self.take(len)?;
        self.take(len.next_multiple_of(8) - len).map(|_| text)
    }

    /// A text that is UTF-8.
    pub fn string(&mut self) -> Result<String> {
        self.text().map(|text| String::from_utf8_lossy(text).into_owned())
    }

    /// A place in the same file.
    pub fn place(&mut self) -> Result<Place> {
        Ok(Place { offset: self.word()?, len: self.word()?, checksum: self.word()? })
    }
}
