//! The budget, blocks, backings and dictionaries. Internal to Draupnir: no stable API.

mod backings;
mod bitmaps_in_use;
mod block;
mod bloom;
mod collect;
pub mod cores;
mod extents;
mod kernels;
mod members;
mod memory;
#[cfg(test)]
mod mock;
mod numbering;
pub mod page_file;
mod parallel;
mod run;
mod scratch;
mod slices;
mod small_deltas;
mod span;
mod symbols;
mod text_sort;
#[cfg(test)]
mod tiny_budget;
mod words;
mod workspace;

pub use backings::{Frozen, HashTable, Memtable, Morsels, Tree};
pub use members::has_room_for_members;
pub use memory::{Budget, BudgetOptions, Buffer, Page, PageGroup, Pin, Reservation, Spool};
pub use numbering::Numbering;
pub use parallel::Offer;
pub use scratch::{Disk, ScratchFile, TempDisk};
pub use slices::{Lanes, OwnLanes, SharedLanes, SliceRows, TupleLanes};
pub use small_deltas::{ClassSink, DeltaTable, Keep, Quota};
pub use span::WorkAndSpan;
pub use symbols::{FetchedTexts, FewIds, OPAQUE, Patcher, RequestSink, Settled, Strings, Symbols, TextRequests};
pub use text_sort::{TextRange, TextSink, TextSort};
pub use workspace::Workspace;
