//! The three structures that can stand behind a data operator.

mod filler;
mod frozen;
mod hash;
mod keyed;
mod layers;
mod morsels;
mod sample;
mod search;
mod seek;
mod snapshot;
mod tree;

pub use frozen::Frozen;
pub use hash::HashTable;
pub use morsels::Morsels;
pub use tree::Tree;
