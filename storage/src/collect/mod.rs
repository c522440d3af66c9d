//! How rows in any order, mostly duplicates, become sorted blocks of new rows.
//!
//! Each thread has a [`Collector`]. Rows that come key by key are gathered in a [`Marker`]; the others pass a
//! [`cache`] that drops recent duplicates. What is left waits in a [`Pile`], which is sorted, stripped of known rows and
//! written as a fragment. The commit merges the fragments.

mod cache;
mod collector;
mod marker;
mod pile;
mod sort;
mod strays;
mod trickle;

pub use collector::Collector;
pub use marker::Marker;
pub use pile::Pile;
pub use trickle::{Trickle, Trickled};
