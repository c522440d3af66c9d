//! The shared budgets of the calls that a thread works for.
//!
//! An iterator, a functor or a callback may start a call of its own. If that one waited for a part of the same budget,
//! it would wait for the call that waits for it.

use std::cell::{OnceCell, RefCell};
use std::marker::PhantomData;
use std::sync::Arc;

use parking_lot::Mutex;

thread_local! {
    /// The budgets of the calls that this thread has made, by their addresses.
    static ENTERED: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
    static OF_POOL: OnceCell<Enclosing> = const { OnceCell::new() };
}

/// The budgets of the thread whose call a pool is working on.
#[derive(Clone, Default)]
pub(crate) struct Enclosing(Arc<Mutex<Vec<usize>>>);

/// Takes the innermost budget off again, on the thread that added it.
pub(crate) struct Entered(PhantomData<*const ()>);

impl Enclosing {
    fn of_this_thread() -> Vec<usize> {
        let inherited = OF_POOL.with(|pool| pool.get().map(|it| it.0.lock().clone())).unwrap_or_default();
        ENTERED.with_borrow(|own| [&inherited[..], own].concat())
    }

    /// Says that the pool works for this thread from now on.
    pub fn work_for_this_thread(&self) {
        *self.0.lock() = Self::of_this_thread();
    }

    /// Makes this thread one of the pool's.
    pub fn adopt(self) {
        OF_POOL.with(|pool| _ = pool.set(self));
    }

    /// Adds a budget to those of this thread, unless it is among them.
    pub fn enter(budget: usize) -> Option<Entered> {
        (!Self::of_this_thread().contains(&budget)).then(|| {
            ENTERED.with_borrow_mut(|budgets| budgets.push(budget));
            Entered(PhantomData)
        })
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        ENTERED.with_borrow_mut(Vec::pop);
    }
}
