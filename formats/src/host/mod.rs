//! Rows to and from the values of a program that embeds the engine, through serde.
//!
//! A value goes into a column as its text would, so the rules and the messages are those of files.

mod decode;
mod encode;
mod feed;
mod value;

pub use feed::{Feed, HostBatch, RowFeed};
pub use value::Value;

/// The levels of records that serde is asked to recurse through. It does so on the host's threads, whose stacks may have
/// as little as 256 KiB.
const DEEPEST: usize = 128;

/// Why a value and a Rust type do not fit each other.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Mismatch(String);

impl serde::ser::Error for Mismatch {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self(message.to_string())
    }
}

impl serde::de::Error for Mismatch {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self(message.to_string())
    }
}

impl Mismatch {
    /// The depth of what is inside a value.
    fn deeper(depth: usize) -> Result<usize, Self> {
        let refusal = || Self(format!("a value is nested more than {DEEPEST} deep; it can be passed as its text"));
        if depth < DEEPEST { Ok(depth + 1) } else { Err(refusal()) }
    }
}
