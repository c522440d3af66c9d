//! The shared budgets of the runs that a thread works for.
//!
//! An iterator, a functor or a callback may start a run of its own. If that one waited for a part of the same budget,
//! it would wait for the run that waits for it.

use std::cell::RefCell;
use std::marker::PhantomData;

thread_local! {
    static BUDGETS: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

/// The enclosing budgets of one thread, by their addresses, from the outermost run to the innermost.
pub(crate) struct Enclosing(Vec<usize>);

/// Takes the innermost off again, on the thread that added it.
pub(crate) struct Entered(PhantomData<*const ()>);

impl Enclosing {
    pub fn current() -> Self {
        Self(BUDGETS.with_borrow(Vec::clone))
    }

    /// Makes them those of a new thread too.
    pub fn adopt(self) {
        BUDGETS.set(self.0);
    }

    /// Adds a budget to those of this thread, unless it is among them.
    pub fn enter(budget: usize) -> Option<Entered> {
        BUDGETS.with_borrow_mut(|budgets| {
            (!budgets.contains(&budget)).then(|| {
                budgets.push(budget);
                Entered(PhantomData)
            })
        })
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        BUDGETS.with_borrow_mut(Vec::pop);
    }
}
