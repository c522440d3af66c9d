//! The budget, and the three ways to hold memory from it.
//!
//! A [`Buffer`] is mutable and stays in memory. A [`Page`] is a sealed buffer in a [`PageGroup`], which the budget may
//! move to disk whenever no [`Pin`] holds it. A [`Reservation`] pays for memory that is allocated elsewhere. A
//! [`PageList`] holds any number of pages in little memory.
//!
//! Locks nest in one order: page, page group, ranking. None of them is held while memory is asked for.

mod budget;
mod buffer;
mod eviction;
mod heap;
mod ledger;
mod list;
mod overhead;
mod page;
mod page_group;
mod place;
mod region;
mod reservation;
mod spool;
mod staging;
#[cfg(test)]
mod tests;
mod thread_cache;

pub use budget::{Budget, BudgetOptions};
pub use buffer::Buffer;
pub use list::{Described, Drain, ListBag, ListReader, PageList};
pub use page::{Page, Pin};
pub use page_group::{PageGroup, Release};
pub use place::{FilePlace, PersistentFile, Place};
pub use reservation::Reservation;
pub use spool::Spool;
