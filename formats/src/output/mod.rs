//! Output files, which appear whole or not at all.

mod access;
mod compress;
mod file;
mod target;
#[cfg(target_os = "linux")]
mod unnamed;

pub use access::create_successor;
pub use compress::Compression;
pub(crate) use compress::{BGZF_BYTES, bgzf_length};
pub use file::{OutputFile, StagedFile, sync_folder};
pub use target::Target;
