//! Readers and writers of fact files. Internal to Draupnir: no stable API.
//!
//! This crate knows bytes and words, but no dictionary: a symbol is handed over as its bytes, and a record in its [`flat`]
//! form.

mod columnar;
mod doubt;
mod error;
pub mod flat;
pub mod formulas;
mod hive;
mod host;
mod layout;
mod names;
#[cfg(not(feature = "sqlite"))]
mod no_sqlite;
mod read;
mod rows;
pub mod scalar;
#[cfg(feature = "sqlite")]
mod sqlite;
mod write;

pub use columnar::{Allowance, ColumnFile, ColumnWriter, Container};
#[cfg(feature = "arrow")]
pub use columnar::{BatchFeed, Batches};
pub use doubt::{Ambiguity, Doubt};
pub use error::{BadLine, Cause, IoError, MAX_LINE_BYTES, Problem, ReadError};
pub use hive::partition_keys;
pub use host::{Feed, HostBatch, Misfit, RowFeed, Value};
pub use layout::{FieldKind, Found, Habits, Layout, Shape, ShapeId, Syntax, Variant};
#[cfg(not(feature = "sqlite"))]
pub use no_sqlite::{StagedTable, read_table};
pub use read::{Batch, Consumer, Custom, HEAD_BYTES, Hints, TextFile};
pub use rows::Rows;
pub use write::*;
#[cfg(feature = "sqlite")]
pub use {read::table::read_table, write::table::StagedTable};
