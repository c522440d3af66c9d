//! What the budget needs of a disk. Tests implement it to inject faults.

use std::io;
use std::path::Path;

/// A place for scratch files.
pub trait Disk: std::fmt::Debug + Send + Sync {
    /// Creates an empty file that vanishes when it is dropped or the process dies.
    fn create(&self) -> io::Result<Box<dyn ScratchFile>>;

    /// The folder to name in errors.
    fn folder(&self) -> &Path;

    /// The length that a file must not pass.
    fn limit(&self) -> u64 {
        u64::MAX
    }
}

/// A file that many threads read and write at once, each in its own ranges.
pub trait ScratchFile: Send + Sync {
    /// Fills all of `bytes` from `offset`.
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()>;

    /// Writes all of `bytes` at `offset`.
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;

    /// Writes `parts` back to back from `offset`.
    fn write_parts_at(&self, parts: &[&[u8]], mut offset: u64) -> io::Result<()> {
        for part in parts {
            self.write_at(part, offset)?;
            offset += part.len() as u64;
        }
        Ok(())
    }

    /// Hints that a range will soon be read, so that the disk can fetch it meanwhile.
    fn read_ahead(&self, _offset: u64, _len: usize) {}
}
