//! Lists of pages that may be any number of times longer than the budget.
//!
//! A page costs its bookkeeping even on disk. While that is a small part of the budget, a list is a `Vec`. Past that it
//! *spills*: its pages go to the scratch file, their records dissolve, and what described them moves to a [`tree`] on
//! disk. A list that has spilled holds the place of one root, and the few items that have come since.
//!
//! A list that has a page of a database's file never spills, since the page would lose its place there.

mod bag;
mod drain;
mod reader;
#[cfg(test)]
mod tests;
mod tree;

pub use bag::ListBag;
pub use drain::Drain;
pub use reader::ListReader;

use std::ops::{Deref, Range};
use std::sync::Arc;

use draupnir_cursors::{Result, word};

use self::tree::PageTree;
use super::{Budget, Page};

/// Once the bookkeeping of all pages takes this fraction of the limit, the lists spill that are too large to be in
/// memory anyway. Blocks of the usual size are then about ten times the budget.
const BOOKKEEPING_SHARE: usize = 16;

/// A spill rewrites a node of each level, which this many pages outweigh.
const LEAST_SPILL: usize = 8;

/// A list that has spilled waits for so many more pages while the bookkeeping is under three times its share. Its nodes are then
/// a hundredth of what it writes.
const AMPLE_SPILL: usize = 32;

/// A budget with less than this for each of those pages spills fewer at a time, since many lists may be waiting to.
const LIMIT_PER_WAITING_PAGE: usize = 128 << 10;

/// The items that spill in one step, whose entries are meanwhile in memory that nobody pays for.
const MOST_SPILL: usize = 128;

/// An item of a list: a page, and some words that can be searched without reading it.
pub trait Described: Sized {
    fn page(&self) -> &Page;

    /// Equally many for all items of a list.
    fn words(&self) -> impl Deref<Target = [u64]>;

    /// The item with these words. `page` takes the bytes that the item has beside its page.
    fn restore(words: &[u64], page: impl FnOnce(usize) -> Result<Page>) -> Result<Self>;

    /// Whether others reach the page through the same handle.
    fn is_shared(&self) -> bool {
        false
    }
}

impl Described for Page {
    fn page(&self) -> &Page {
        self
    }

    fn words(&self) -> impl Deref<Target = [u64]> {
        &[][..]
    }

    fn restore(_: &[u64], page: impl FnOnce(usize) -> Result<Page>) -> Result<Self> {
        page(0)
    }
}

impl Described for (u64, Page) {
    fn page(&self) -> &Page {
        &self.1
    }

    fn words(&self) -> impl Deref<Target = [u64]> {
        std::slice::from_ref(&self.0)
    }

    fn restore(words: &[u64], page: impl FnOnce(usize) -> Result<Page>) -> Result<Self> {
        Ok((words[0], page(0)?))
    }
}

/// An append-only list. A failed call leaves it with the items that it had.
pub struct PageList<T> {
    /// The first items, if it has spilled.
    tree: Option<Box<PageTree>>,
    tail: Vec<T>,
    bytes: usize,
    largest_page: usize,
    has_file_pages: bool,
}

impl<T> Default for PageList<T> {
    fn default() -> Self {
        Self { tree: None, tail: Vec::new(), bytes: 0, largest_page: 0, has_file_pages: false }
    }
}

impl<T: Described> From<Vec<T>> for PageList<T> {
    fn from(tail: Vec<T>) -> Self {
        let mut list = Self::default();
        tail.iter().for_each(|item| list.count(item.page()));
        Self { tail, ..list }
    }
}

impl<T: Described> PageList<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.spilled_len() + self.tail.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of items before those that are [in memory](Self::in_memory).
    #[inline]
    pub fn spilled_len(&self) -> usize {
        self.tree.as_ref().map_or(0, |tree| tree.len())
    }

    /// The items that have not spilled. After a push they include that item.
    #[inline]
    pub fn in_memory(&self) -> &[T] {
        &self.tail
    }

    /// The bytes of all pages.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The bytes of the largest page.
    pub fn largest_page(&self) -> usize {
        self.largest_page
    }

    pub fn push(&mut self, item: T) -> Result<()> {
        self.push_with(|| Ok(item))
    }

    /// Appends an item that is made only when nothing else can fail.
    pub fn push_with(&mut self, make: impl FnOnce() -> Result<T>) -> Result<()> {
        if self.is_due() {
            self.spill()?;
        }
        let item = make()?;
        self.count(item.page());
        self.tail.push(item);
        Ok(())
    }

    /// Moves the items of another list to the end. Their pages are not read.
    pub fn append(&mut self, other: Self) -> Result<()> {
        if self.is_empty() {
            *self = other;
            return Ok(());
        }
        other.try_for_each(|item| self.push(item))
    }

    /// Takes off the last item, if it is in memory.
    pub fn pop(&mut self) -> Option<T> {
        self.tail.pop().inspect(|item| self.bytes -= item.page().len())
    }

    /// Says that no more items are coming, so that a list that has spilled keeps none in memory.
    pub fn finish(&mut self) -> Result<()> {
        if self.is_due() || self.tree.is_some() && !self.has_file_pages { self.spill() } else { Ok(()) }
    }

    #[inline]
    pub fn reader(&self) -> ListReader<'_, T> {
        ListReader::new(self)
    }

    pub fn drain(self) -> Result<Drain<T>> {
        Drain::new(self.tree, self.tail)
    }

    /// Gives up the items in order.
    pub fn try_for_each(self, mut take: impl FnMut(T) -> Result<()>) -> Result<()> {
        let mut items = self.drain()?;
        while let Some(item) = items.pop()? {
            take(item)?;
        }
        Ok(())
    }

    /// Brings all items into memory.
    pub fn into_vec(self) -> Result<Vec<T>> {
        if self.tree.is_none() {
            return Ok(self.tail);
        }
        let mut items = Vec::with_capacity(self.len());
        self.try_for_each(|item| {
            items.push(item);
            Ok(())
        })?;
        Ok(items)
    }

    /// The words of about `count` items, spread evenly over some lists.
    pub fn sample<W>(lists: &[Self], count: usize, read: impl Fn(&[u64]) -> W) -> Result<Vec<W>> {
        let stride = (lists.iter().map(Self::len).sum::<usize>() / count).max(1);
        // Fixed steps could meet lists of equal lengths all at the same place.
        let mut picks =
            (0..).map(|step| step * stride + (word::scramble(step as u64) >> 32) as usize % stride).peekable();
        let mut sample = Vec::new();
        let mut before = 0;
        for list in lists {
            let mut reader = list.reader();
            while let Some(pick) = picks.next_if(|&pick| pick < before + list.len()) {
                sample.push(reader.describe(pick - before, &read)?);
            }
            before += list.len();
        }
        Ok(sample)
    }

    fn count(&mut self, page: &Page) {
        self.bytes += page.len();
        self.largest_page = self.largest_page.max(page.len());
        self.has_file_pages |= page.file_place().is_some();
    }

    fn is_due(&self) -> bool {
        let Some(budget) = self.tail.last().map(|item| item.page().budget()) else { return false };
        if self.tail.len() < least_spill(budget) || self.has_file_pages {
            return false;
        }
        if self.tree.is_some() {
            return self.tail.len() >= affordable_pages(budget).min(AMPLE_SPILL) || is_crowded(budget, 3);
        }
        // A list that could be in memory is faster as it is, so it waits until the bookkeeping has doubled.
        let shares = if self.bytes > budget.pool.ledger.limit / 2 { 1 } else { 2 };
        is_crowded(budget, shares)
    }

    #[cold]
    fn spill(&mut self) -> Result<()> {
        let Some(last) = self.tail.last() else { return Ok(()) };
        let mut tree = self.tree.take().unwrap_or_else(|| Box::new(PageTree::new(last)));
        let before = tree.len();
        let outcome = self.tail.chunks(MOST_SPILL).try_for_each(|items| tree.append(items));
        self.tail = self.tail.split_off(tree.len() - before);
        self.tree = (tree.len() > 0).then_some(tree);
        outcome
    }
}

impl<T: Described + Clone> PageList<T> {
    /// Deals the items out to `count` lists. `reach` takes an item and the next, and names the lists that get the first.
    pub fn split(self, count: usize, reach: impl Fn(&T, Option<&T>) -> Range<usize>) -> Result<Vec<Self>> {
        let mut parts: Vec<Self> = (0..count).map(|_| Self::default()).collect();
        let mut items = self.drain()?;
        while let Some(item) = items.pop()? {
            let reached = reach(&item, items.get(0));
            let copies = std::iter::repeat_n(item, reached.len());
            reached.zip(copies).try_for_each(|(part, item)| parts[part].push(item))?;
        }
        Ok(parts)
    }
}

impl<T: Described + Clone + Send + Sync + 'static> PageList<T> {
    /// A copy of all items in memory. Those that had spilled keep the list alive, since it has their places.
    pub fn lend(self: &Arc<Self>) -> Result<Vec<T>> {
        let mut reader = self.reader();
        let lent = (0..self.spilled_len()).map(|index| reader.lend(index, self.clone()));
        lent.chain(self.tail.iter().cloned().map(Ok)).collect()
    }
}

fn least_spill(budget: &Budget) -> usize {
    affordable_pages(budget).clamp(2, LEAST_SPILL)
}

fn affordable_pages(budget: &Budget) -> usize {
    if budget.spills_everything() { 0 } else { budget.pool.ledger.limit / LIMIT_PER_WAITING_PAGE }
}

/// Whether pages have gone to disk, and their bookkeeping takes more than so many times its share.
fn is_crowded(budget: &Budget, shares: usize) -> bool {
    let most = budget.pool.ledger.limit / BOOKKEEPING_SHARE * shares;
    budget.spills_everything() || budget.bookkeeping() > most && budget.bytes_written() > 0
}
