//! Readers and writers of fact files. Internal to Draupnir: no stable API.
//!
//! This crate knows bytes and words, but no dictionary: a symbol is handed over as its bytes, and a record in its [`flat`]
//! form.
//!
//! | Module | Job |
//! |---|---|
//! | `format` | one folder for each family of file formats, with its reader and its writer |
//! | `host` | rows to and from the values of a program that embeds the engine |
//! | `output` | files that appear whole or not at all, in any format |
//! | `layout`, `shape`, `names` | the columns of a relation, and which field of a file each is read from |
//! | `value`, [`scalar`], [`flat`] | one value, to and from its text |
//! | `batch`, `rows` | rows on their way into the engine, and out of it |
#![cfg_attr(not(all(feature = "parquet", feature = "sqlite")), allow(dead_code, reason = "a format is left out"))]

mod ambiguity;
mod batch;
mod error;
pub mod flat;
mod format;
mod hive;
mod host;
mod layout;
mod names;
mod output;
mod rows;
pub mod scalar;
mod shape;
mod value;

pub use ambiguity::{Ambiguity, ReadWarning};
pub use batch::{Consumer, ParsedBatch};
pub use error::{BadLine, Cause, IoError, MAX_LINE_BYTES, Problem, ReadError};
pub use format::*;
pub use hive::partition_keys;
pub use host::{Feed, HostBatch, Mismatch, RowFeed, Value};
pub use layout::{FileFields, Layout, Syntax, TextOptions};
pub use output::{Compression, OutputFile, StagedFile, Target, create_successor, sync_folder};
pub use rows::RowBuffer;
pub use shape::{FieldKind, Shape, ShapeId, Variant};
