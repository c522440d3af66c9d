//! Any number of lists that wait to be merged.
//!
//! Short lists do not spill, and each list holds a little. So when the budget is crowded the lists are put end to end
//! in a *queue*, which is one list that marks where each starts. The bag then holds that and a few newer lists.

use std::collections::VecDeque;
use std::ops::Deref;

use draupnir_cursors::Result;
use smallvec::SmallVec;

use super::{Described, Drain, PageList, is_crowded, least_spill};
use crate::memory::Page;

/// An item of the queue.
struct Marked<T> {
    item: T,
    starts_list: bool,
}

impl<T: Described> Described for Marked<T> {
    fn page(&self) -> &Page {
        self.item.page()
    }

    fn words(&self) -> impl Deref<Target = [u64]> {
        [self.starts_list.into()].into_iter().chain(self.item.words().iter().copied()).collect::<SmallVec<[u64; 12]>>()
    }

    fn restore(words: &[u64], page: impl FnOnce(usize) -> Result<Page>) -> Result<Self> {
        Ok(Self { item: T::restore(&words[1..], page)?, starts_list: words[0] == 1 })
    }

    fn is_shared(&self) -> bool {
        self.item.is_shared()
    }
}

/// Lists, none of them empty, which come out in the order in which they went in. A failed call may lose some.
pub struct ListBag<T> {
    /// The queue: the part that is being taken from, the part that is being added to, and the lists in both.
    front: Drain<Marked<T>>,
    back: PageList<Marked<T>>,
    queued: usize,
    newer: VecDeque<PageList<T>>,
    largest_page: usize,
}

impl<T> Default for ListBag<T> {
    fn default() -> Self {
        Self { front: Drain::default(), back: PageList::default(), queued: 0, newer: VecDeque::new(), largest_page: 0 }
    }
}

impl<T: Described> ListBag<T> {
    /// The number of lists.
    pub fn len(&self) -> usize {
        self.queued + self.newer.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether there may be more lists than memory can hold at once.
    pub fn has_queue(&self) -> bool {
        self.queued > 0
    }

    /// The bytes of the largest page that it has had.
    pub fn largest_page(&self) -> usize {
        self.largest_page
    }

    /// Adds a list. It may become a part of the one before it, if `joins` says so of the two items where they meet.
    pub fn push(&mut self, list: PageList<T>, joins: impl Fn(&T, &T) -> bool) -> Result<()> {
        if list.is_empty() {
            return Ok(());
        }
        self.largest_page = self.largest_page.max(list.largest_page);
        let is_due = list
            .tail
            .last()
            .map(|item| item.page().budget())
            .is_none_or(|budget| self.newer.len() >= 2 * least_spill(budget) && is_crowded(budget, 1));
        self.newer.push_back(list);
        while is_due && let Some(list) = self.newer.pop_front() {
            let mut is_first = true;
            list.try_for_each(|item| {
                let is_joined = || self.back.tail.last().is_some_and(|last| joins(&last.item, &item));
                let starts_list = std::mem::take(&mut is_first) && !is_joined();
                self.queued += usize::from(starts_list);
                self.back.push(Marked { item, starts_list })
            })?;
        }
        Ok(())
    }

    /// Adds the lists of another bag.
    pub fn append(&mut self, mut other: Self, joins: impl Fn(&T, &T) -> bool) -> Result<()> {
        if self.is_empty() {
            *self = other;
            return Ok(());
        }
        while let Some(list) = other.pop()? {
            self.push(list, &joins)?;
        }
        Ok(())
    }

    /// Takes out the oldest list.
    pub fn pop(&mut self) -> Result<Option<PageList<T>>> {
        if self.queued == 0 {
            return Ok(self.newer.pop_front());
        }
        if self.front.get(0).is_none() {
            self.front = std::mem::take(&mut self.back).drain()?;
        }
        self.queued -= 1;
        let mut list = PageList::default();
        while self.front.get(0).is_some_and(|next| list.is_empty() || !next.starts_list)
            && let Some(next) = self.front.pop()?
        {
            list.push(next.item)?;
        }
        Ok(Some(list))
    }

    /// Takes out the `count` oldest lists, or all that there are.
    pub fn take(&mut self, count: usize) -> Result<Vec<PageList<T>>> {
        std::iter::from_fn(|| self.pop().transpose()).take(count).collect()
    }
}
