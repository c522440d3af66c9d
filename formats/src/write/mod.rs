//! Writes rows, to files that appear whole or not at all.

mod file;
mod rows;
#[cfg(feature = "sqlite")]
pub(crate) mod table;
mod target;
#[cfg(target_os = "linux")]
mod unnamed;

pub use file::{COMPRESSOR_BYTES, OutputFile, StagedFile, compress};
pub use rows::JSON_SEPARATOR;
pub use target::Target;
