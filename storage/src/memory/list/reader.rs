//! Random access to a list, and binary search. A reader pins at most one node, which serves the items near the last.

use draupnir_cursors::Result;

use super::tree::{OpenNode, PageTree};
use super::{Described, PageList};
use crate::memory::Pin;
use crate::memory::page::Keeper;

pub struct ListReader<'a, T> {
    list: &'a PageList<T>,
    open: OpenNode,
}

/// Where an item is.
enum Item<'a, T> {
    Spilled(&'a PageTree),
    InMemory(&'a T),
}

impl<'a, T: Described> ListReader<'a, T> {
    #[inline]
    pub(super) fn new(list: &'a PageList<T>) -> Self {
        Self { list, open: None }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.list.len()
    }

    #[inline]
    fn item(&self, index: usize) -> Item<'a, T> {
        match &self.list.tree {
            Some(tree) if index < tree.len() => Item::Spilled(tree),
            _ => Item::InMemory(&self.list.tail[index - self.list.spilled_len()]),
        }
    }

    /// Lends the words of an item that exists.
    #[inline]
    pub fn describe<W>(&mut self, index: usize, read: impl FnOnce(&[u64]) -> W) -> Result<W> {
        Ok(match self.item(index) {
            Item::Spilled(tree) => read(tree.entry(index, &mut self.open)?.words()),
            Item::InMemory(item) => read(&item.words()),
        })
    }

    /// Pins the page of an item that exists.
    #[inline]
    pub fn pin(&mut self, index: usize) -> Result<Pin> {
        match self.item(index) {
            Item::Spilled(tree) => tree.pin(tree.entry(index, &mut self.open)?),
            Item::InMemory(item) => item.page().pin(),
        }
    }

    /// Hints that the page of an item, which need not exist, will soon be pinned.
    pub fn read_ahead(&self, index: usize) {
        match (index < self.len()).then(|| self.item(index)) {
            // If the node cannot be read, the pin will say so.
            Some(Item::Spilled(tree)) => _ = tree.entry(index, &mut self.open.clone()).map(|it| tree.read_ahead(it)),
            Some(Item::InMemory(item)) => item.page().read_ahead(),
            None => {}
        }
    }

    /// The number of items whose words are `before`. Those must come first.
    #[inline]
    pub fn partition_point(&mut self, before: impl Fn(&[u64]) -> bool) -> Result<usize> {
        match (&self.list.tree, self.list.tail.partition_point(|item| before(&item.words()))) {
            (Some(tree), 0) => tree.partition_point(&mut self.open, before),
            (_, in_memory) => Ok(self.list.spilled_len() + in_memory),
        }
    }

    /// A copy of an item that has spilled.
    pub(super) fn lend(&mut self, index: usize, keeper: Keeper) -> Result<T> {
        let Item::Spilled(tree) = self.item(index) else { unreachable!("an item in memory is cloned") };
        tree.lend(tree.entry(index, &mut self.open)?, keeper)
    }
}
