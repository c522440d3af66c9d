//! Writes rows as delimited text, to files that appear whole or not at all.

mod file;
mod rows;
mod target;
#[cfg(target_os = "linux")]
mod unnamed;

pub use file::{OutputFile, StagedFile};
pub use target::Target;
