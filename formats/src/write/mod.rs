//! Writes rows, to files that appear whole or not at all.

mod access;
mod cells;
mod compress;
mod file;
mod losses;
mod rows;
#[cfg(feature = "sqlite")]
pub(crate) mod table;
mod target;
#[cfg(target_os = "linux")]
mod unnamed;

pub use access::create_successor;
pub use compress::Compression;
pub use file::{OutputFile, StagedFile, sync_folder};
pub use losses::Loss;
pub use rows::JSON_SEPARATOR;
pub(crate) use rows::print_nested_symbol;
pub use target::Target;
