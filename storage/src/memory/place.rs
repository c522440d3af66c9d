//! Where a page is in a file that outlasts the run, from which it can be read again at any time.

use std::sync::Arc;

use draupnir_cursors::Result;

use super::Buffer;

/// A file of pages.
pub trait PersistentFile: Send + Sync {
    /// Fills a buffer of the place's length, and checks it against the place's checksum.
    fn fill(&self, place: Place, bytes: &mut [u8]) -> Result<()>;

    /// The bytes of a place, which are not cached.
    fn read(&self, place: Place) -> Result<Buffer>;
}

/// A place in one file.
pub struct FilePlace<File: ?Sized = dyn PersistentFile> {
    pub(crate) file: Arc<File>,
    pub(crate) place: Place,
}

/// Where some bytes are in a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub(crate) offset: u64,
    pub(crate) len: u64,
    pub(crate) checksum: u64,
}

impl Place {
    /// The number of bytes.
    pub fn bytes(&self) -> u64 {
        self.len
    }
}
