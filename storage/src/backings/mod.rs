//! The three structures that can stand behind a data operator, and the memtable in front of the keyed ones.

mod filler;
mod frozen;
mod hash;
mod keyed;
mod layers;
mod memtable;
mod morsels;
mod sample;
mod search;
mod seek;
mod snapshot;
mod tree;

pub use frozen::Frozen;
pub use hash::HashTable;
pub use memtable::Memtable;
pub use morsels::Morsels;
pub use tree::Tree;
