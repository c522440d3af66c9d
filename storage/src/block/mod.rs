//! Blocks: immutable rows with one layout in memory and on disk.
//!
//! A block is *flat* or *grouped*. A flat block stores each column as a narrow array. A grouped one stores all columns
//! but the last once per *group*, and the last as the group's set: a narrow array or a bitmap. One key may take several
//! groups in a row. A block of a B-tree also has a radix directory over its first column, and a block of a hash table
//! has [`buckets`] in its place. Databases store blocks as they are, so a change of the layout is a new version of
//! their format.
//!
//! | Part | Content |
//! |---|---|
//! | header | the words of [`BlockHeader`], then a base and a width for each column |
//! | bitmaps | grouped only: the words of each bitmap, as [`bitmap`] lays them out |
//! | directory | 16 bits a slot: the first group whose first column is in that slot or a later one |
//! | starts, marks | grouped only, 16 bits a group: where its array and its bitmap start. One of them is empty |
//! | columns | the narrow arrays, then padding |

pub mod bitmap;
pub mod buckets;
mod encode;
mod fragments;
mod reader;
mod writer;

pub use encode::{BlockIndex, encode};
pub use fragments::{Fragments, cut_at};
pub use reader::{Block, Pinned, narrow, narrow_few, narrow_from};
pub use writer::BlockWriter;

use std::ops::Deref;
use std::sync::Arc;

use draupnir_cursors::{Result, Word};
use smallvec::SmallVec;

use crate::Page;
use crate::memory::{Described, PageList};

/// How far a reader that goes through blocks in order looks ahead on disk: about the time of one read.
pub const BLOCKS_AHEAD: usize = 8;

/// One row, or its leading columns.
pub type Row = SmallVec<[Word; 4]>;

/// The counts that give the place of every part of a block.
#[derive(Clone, Copy, Debug, Default)]
struct BlockHeader {
    /// Any of [`BlockHeader::GROUPED`] and [`BlockHeader::HASHED`].
    flags: usize,
    groups: usize,
    /// The length of the last column's array.
    values: usize,
    bitmap_words: usize,
    directory_len: usize,
    /// The distance of a word from the first one, shifted right by this, is its slot in the directory.
    shift: usize,
}

impl BlockHeader {
    const WORDS: usize = 6;
    const GROUPED: usize = 1;
    const HASHED: usize = 2;

    fn to_words(self) -> [u64; Self::WORDS] {
        [self.flags, self.groups, self.values, self.bitmap_words, self.directory_len, self.shift].map(|n| n as u64)
    }

    fn from_words(words: &[u64]) -> Self {
        let [flags, groups, values, bitmap_words, directory_len, shift] = std::array::from_fn(|i| words[i] as usize);
        Self { flags, groups, values, bitmap_words, directory_len, shift }
    }

    /// The lengths of the starts and of the marks.
    fn offsets(&self) -> (usize, usize) {
        let starts = if self.flags & Self::GROUPED == 0 { 0 } else { self.groups + 1 };
        (starts, if self.bitmap_words == 0 { 0 } else { starts })
    }
}

/// A handle to a block. It is one word, since merges copy long lists of them.
pub type LeafRef = Arc<Leaf>;

pub type LeafList = PageList<LeafRef>;

/// A block in its page group, with what can be known of it without reading it.
pub struct Leaf {
    pub page: Page,
    pub rows: usize,
    /// See [`Block::is_direct`].
    pub is_direct: bool,
    /// Whether it was written only to be merged, and so with no directory.
    pub is_intermediate: bool,
    pub first: Row,
    pub last: Row,
}

impl Leaf {
    /// The memory of a leaf with such rows. Its counts, `malloc`'s header and its places in lists take eight words, and
    /// wide rows are boxed.
    pub fn bytes(first: &Row) -> usize {
        size_of::<Leaf>() + 64 + if first.spilled() { 2 * (8 * first.capacity() + 16) } else { 0 }
    }

    pub fn pin(&self) -> Result<Pinned> {
        Ok(Pinned::new(self.page.pin()?, self.first.len()))
    }
}

/// The words that describe a leaf in a list: its rows, its two flags, and its first and last row.
#[derive(Clone, Copy)]
pub struct LeafWords<'a>(pub &'a [u64]);

impl<'a> LeafWords<'a> {
    pub fn rows(self) -> usize {
        self.0[0] as usize
    }

    pub fn is_intermediate(self) -> bool {
        self.0[1] & 2 != 0
    }

    pub fn first(self) -> &'a [Word] {
        &self.0[2..1 + self.0.len() / 2]
    }

    pub fn last(self) -> &'a [Word] {
        &self.0[1 + self.0.len() / 2..]
    }
}

impl Described for LeafRef {
    fn page(&self) -> &Page {
        &self.page
    }

    fn words(&self) -> impl Deref<Target = [u64]> {
        let flags = u64::from(self.is_direct) | u64::from(self.is_intermediate) << 1;
        let mut words = SmallVec::<[u64; 10]>::from_slice(&[self.rows as u64, flags]);
        words.extend_from_slice(&self.first);
        words.extend_from_slice(&self.last);
        words
    }

    fn restore(words: &[u64], page: impl FnOnce(usize) -> Result<Page>) -> Result<Self> {
        let is_direct = words[1] & 1 != 0;
        let words = LeafWords(words);
        let first = Row::from(words.first());
        Ok(Self::new(Leaf {
            page: page(Leaf::bytes(&first))?,
            rows: words.rows(),
            is_direct,
            is_intermediate: words.is_intermediate(),
            first,
            last: words.last().into(),
        }))
    }

    fn is_shared(&self) -> bool {
        Arc::strong_count(self) > 1
    }
}
