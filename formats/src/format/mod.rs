//! The file formats. Each has a folder here, or in `columnar` if it is read and written through Arrow's arrays.
//!
//! A reader names the fields of its file to `Layout::bind`, reserves its memory with a [`Consumer`](crate::Consumer), fills
//! a `BatchBuilder` with `value::parse`, and hands that over. A writer takes rows in the syntax
//! [`Flat`](crate::Syntax::Flat), and makes the bytes of an [`OutputFile`](crate::OutputFile).

mod abort;
mod columnar;
#[cfg_attr(not(feature = "sqlite"), path = "no_sqlite.rs")]
mod sqlite;
mod text;

#[cfg(feature = "arrow")]
pub use columnar::arrow::{BatchFeed, RecordBatchBuilder};
pub use columnar::{ColumnFile, ColumnWriter, Container, ReadBudget};
pub use sqlite::{StagedTable, read_table};
pub use text::{Hints, JSON_SEPARATOR, Loss, ReadSizes, TextFile, TextKind, formulas, parse_tsv_row};

/// The tables of zstd's decoder, and the blocks that it holds besides its window.
#[cfg(feature = "zstd")]
const ZSTD_CONTEXT_BYTES: usize = 640 << 10;
