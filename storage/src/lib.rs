//! The budget, blocks, backings and dictionaries. Internal to Draupnir: no stable API.

mod memory;
mod scratch;
mod symbols;

pub use memory::{Budget, BudgetOptions, Buffer, Page, Pin, Release, Reservation, Shelf};
pub use scratch::{Disk, ScratchFile, TempDisk};
pub use symbols::{Patcher, Settled, Strings, Symbols};
