//! The patterns that one thread keeps compiled, literal and computed ones alike.
//!
//! The caches of all workers together hold an eighth of the budget, or else one pattern each. A cache ends with its thread,
//! so a resident dataflow keeps its patterns from one epoch to the next.

use std::cell::RefCell;
use std::collections::HashMap;

use draupnir_cursors::Result;
use draupnir_storage::{Budget, Reservation};

use super::{AUTOMATON_BYTES, Pattern};

/// The fraction of the budget for all caches, and the most for one: thousands of ordinary patterns.
const BUDGET_SHARE: usize = 8;
const MOST_BYTES: usize = 64 << 20;

/// A lazy DFA takes this fraction of its cache at most.
const DFA_SHARE: usize = 8;

/// The set of visited states that regex-automata may make when its lazy DFA gives up.
const VISITED_BYTES: usize = 256 << 10;

thread_local!(static CACHE: RefCell<Option<Patterns>> = const { RefCell::new(None) });

pub(crate) struct Patterns {
    /// The limit of the budget that it was sized for.
    limit: usize,
    /// The pattern that was last asked for, with its text. Only it can have grown.
    current: Option<(Box<[u8]>, Pattern)>,
    others: HashMap<Box<[u8]>, Pattern>,
    /// The bytes of the patterns in `others`, and the most that they may have.
    bytes: usize,
    most_bytes: usize,
    dfa_bytes: usize,
    /// Pays for what the current pattern may grow by.
    _growth: Reservation,
}

/// Lends the cache of this thread.
pub(crate) fn with_patterns<T>(budget: &Budget, work: impl FnOnce(&mut Patterns) -> Result<T>) -> Result<T> {
    CACHE.with_borrow_mut(|cache| {
        cache.take_if(|patterns| patterns.limit != budget.limit());
        match cache {
            Some(patterns) => work(patterns),
            None => work(cache.insert(Patterns::new(budget)?)),
        }
    })
}

impl Patterns {
    fn new(budget: &Budget) -> Result<Self> {
        let workers = rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads());
        let share = (budget.limit() / BUDGET_SHARE / workers).min(MOST_BYTES);
        let dfa_bytes = (share / DFA_SHARE).min(AUTOMATON_BYTES);
        let growth = 2 * dfa_bytes + VISITED_BYTES;
        Ok(Self {
            limit: budget.limit(),
            current: None,
            others: HashMap::new(),
            bytes: 0,
            most_bytes: share.saturating_sub(growth),
            dfa_bytes,
            _growth: budget.reserve(growth)?,
        })
    }

    #[inline]
    pub fn get(&mut self, source: &[u8], budget: &Budget) -> Result<&mut Pattern> {
        if self.current.as_ref().is_some_and(|(text, _)| **text != *source) {
            self.put_aside()?;
        }
        match &mut self.current {
            Some((_, pattern)) => Ok(pattern),
            none => {
                let known = self.others.remove_entry(source).inspect(|(_, it)| self.bytes -= it.memory.bytes());
                let compile = || Pattern::new(source, self.dfa_bytes, budget).map(|it| (source.into(), it));
                Ok(&mut none.insert(known.map_or_else(compile, Ok)?).1)
            }
        }
    }

    fn put_aside(&mut self) -> Result<()> {
        let Some((text, mut pattern)) = self.current.take() else { return Ok(()) };
        pattern.settle()?;
        // Dropping any one, not the oldest, keeps most of a set of patterns that is used in rotation.
        if self.bytes + pattern.memory.bytes() > self.most_bytes {
            self.others.extract_if(|_, _| true).take(1).for_each(|(_, other)| self.bytes -= other.memory.bytes());
        }
        if self.bytes + pattern.memory.bytes() <= self.most_bytes {
            self.bytes += pattern.memory.bytes();
            self.others.insert(text, pattern);
        }
        Ok(())
    }
}
