//! The three structures that can stand behind a data operator.

mod bloom;
mod filler;
mod frozen;
mod hash;
mod layers;
mod locate;
mod membership;
mod morsels;
mod range;
mod sample;
mod seek;
mod snapshot;
mod tree;

pub use frozen::Frozen;
pub use hash::HashTable;
pub use morsels::Morsels;
pub use tree::Tree;
