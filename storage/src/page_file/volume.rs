//! All that a database does to its folder. Tests implement it to crash at any call.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// How a file is opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenMode {
    /// The file exists, and is only read.
    Read,
    /// The file exists, and is written too.
    Write,
    /// The file must not exist, and is to replace that of the database.
    Create,
}

/// A folder. A change of its names lasts through a crash only after [`Volume::sync`].
pub trait Volume: std::fmt::Debug + Send + Sync {
    /// The folder to name in errors.
    fn folder(&self) -> &Path;

    /// Opens a file in it.
    fn open(&self, name: &str, mode: OpenMode) -> io::Result<Box<dyn VolumeFile>>;

    /// Gives a file the name of another, atomically.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;

    /// Removes a name.
    fn remove(&self, name: &str) -> io::Result<()>;

    /// Makes its names durable.
    fn sync(&self) -> io::Result<()>;
}

/// A file. What is written lasts through a crash only after [`VolumeFile::sync`].
pub trait VolumeFile: Send + Sync {
    /// Fills all of `bytes` from `offset`.
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()>;

    /// Writes all of `bytes` at `offset`.
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;

    /// The file's length.
    fn size(&self) -> io::Result<u64>;

    /// Makes its bytes and its length durable.
    fn sync(&self) -> io::Result<()>;
}

impl VolumeFile for File {
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        self.read_exact_at(bytes, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}
