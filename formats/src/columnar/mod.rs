//! Parquet and Arrow IPC. Both are read and written through Arrow's arrays, a few thousand rows at a time.
//!
//! A build without their features has the same types, and refuses to open or create a file.
#![cfg_attr(not(feature = "parquet"), allow(dead_code, unused_variables, reason = "no format uses all of it"))]

#[cfg(feature = "arrow")]
mod arrays;
#[cfg(feature = "arrow")]
mod convert;
#[cfg(feature = "arrow")]
mod feed;
#[cfg(feature = "arrow")]
mod ipc;
#[cfg(feature = "parquet")]
mod parquet;
mod read;
#[cfg(feature = "arrow")]
mod schema;
#[cfg(feature = "arrow")]
mod section;
#[cfg(feature = "arrow")]
mod texts;
mod write;

pub use read::{Allowance, ColumnFile};
pub use write::ColumnWriter;
#[cfg(feature = "arrow")]
pub use {arrays::Batches, feed::BatchFeed};

/// How the columns are packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    /// Row groups of compressed pages.
    Parquet,
    /// Arrow's file format, which is also Feather. A reader takes its stream format too.
    Arrow,
    /// Arrow's stream format.
    ArrowStream,
}

#[cfg(not(feature = "parquet"))]
impl Container {
    /// The feature that it needs.
    fn feature(self) -> &'static str {
        if self == Container::Parquet { "parquet" } else { "arrow" }
    }
}
