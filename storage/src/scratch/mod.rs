//! The file that evicted pages go to, and the one seam through which it is reached.

mod disk;
mod free;
mod space;
mod speed;
mod temp;

pub use disk::{Disk, ScratchFile};
pub(crate) use space::{STAGING_BYTES, ScratchPlace, ScratchSpace};
pub use temp::TempDisk;
