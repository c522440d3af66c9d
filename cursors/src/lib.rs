//! Batches, properties and cursor traits. Internal to Draupnir: no stable API.
//!
//! These are the words that compute operators and data operators share. A compute operator reads through a [`Cursor`]
//! and writes through a [`Sink`]; a [`Backing`] hands out both.

mod adapter;
mod backing;
mod batch;
mod cursor;
mod error;
mod packed;
mod prefetch;
mod property;
mod set;
mod sizing;
pub mod word;

pub use adapter::Adapter;
pub use backing::{Access, Backing, Footprint, Gauge, Sink, Usage, Version};
pub use batch::{BATCH, Batch, Columns};
pub use cursor::{Consumer, Cursor, End, Morsel, Probes, SetConsumer};
pub use error::{Error, Result, show_bytes};
pub use packed::Packed;
pub use prefetch::{prefetch, prefetch_at};
pub use property::{Merge, Operation, Property};
pub use set::{Bitmap, Set};
pub use sizing::{Advice, Sizing};
pub use word::Word;
