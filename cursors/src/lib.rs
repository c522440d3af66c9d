//! Batches, properties and cursor traits. Internal to Draupnir: no stable API.

mod error;
pub mod word;

pub use error::{Error, Result};
pub use word::Word;
