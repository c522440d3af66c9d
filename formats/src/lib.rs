//! Readers and writers of fact files. Internal to Draupnir: no stable API.
//!
//! This crate knows bytes and words, but no dictionary: a symbol is handed over as its bytes.

mod error;
mod layout;
mod read;
pub mod scalar;
mod write;

pub use error::{BadLine, IoError, Problem, ReadError};
pub use layout::{FieldKind, Layout};
pub use read::{Batch, Consumer, MAX_LINE_BYTES, TextFile};
pub use write::{OutputFile, StagedFile, Target};
