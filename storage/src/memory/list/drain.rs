//! A list that gives up its items from the front, so that each page is freed as soon as its reader is done with it.

use std::collections::VecDeque;

use draupnir_cursors::Result;

use super::Described;
use super::tree::{OpenNode, PageTree};

/// The items that can be looked at: the one in use, and the one that is read ahead.
const IN_SIGHT: usize = 2;

/// What is left of a list. Of the items that had spilled, it holds one node and the few that are in sight.
pub struct Drain<T> {
    front: VecDeque<T>,
    /// The tree while it has items, and the items after it.
    rest: Option<(Box<PageTree>, Vec<T>)>,
    open: OpenNode,
}

impl<T> Default for Drain<T> {
    fn default() -> Self {
        Self { front: VecDeque::new(), rest: None, open: None }
    }
}

impl<T: Described> Drain<T> {
    pub(super) fn new(tree: Option<Box<PageTree>>, tail: Vec<T>) -> Result<Self> {
        let Some(tree) = tree else { return Ok(Self { front: tail.into(), ..Self::default() }) };
        let mut drain = Self { rest: Some((tree, tail)), ..Self::default() };
        drain.refill().map(|()| drain)
    }

    /// The first or the second item that is left.
    #[inline]
    pub fn get(&self, index: usize) -> Option<&T> {
        debug_assert!(index < IN_SIGHT);
        self.front.get(index)
    }

    pub fn pop(&mut self) -> Result<Option<T>> {
        let item = self.front.pop_front();
        self.refill().map(|()| item)
    }

    fn refill(&mut self) -> Result<()> {
        while self.front.len() < IN_SIGHT
            && let Some((tree, tail)) = &mut self.rest
        {
            if let Some(item) = tree.pop_front(&mut self.open)? {
                self.front.push_back(item);
            } else {
                self.front.extend(tail.drain(..));
                self.open = None;
                self.rest = None;
            }
        }
        Ok(())
    }
}

impl<T> std::ops::Index<usize> for Drain<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        debug_assert!(index < IN_SIGHT);
        &self.front[index]
    }
}
