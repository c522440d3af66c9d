//! The text of a program and of what it includes, from the file system.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use draupnir_datalog::{Files, limits};

/// Only regular files can be included, since a device or a pipe may never end.
pub(super) struct FileSystem;

impl Files for FileSystem {
    fn identify(&self, path: &Path) -> io::Result<PathBuf> {
        if fs::metadata(path)?.is_file() {
            path.canonicalize()
        } else {
            Err(io::Error::other("it is not a regular file"))
        }
    }

    /// It stops not far past the size at which the front end refuses a text.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let file = File::open(path)?;
        let limit = limits::SOURCE_BYTES as u64;
        if file.metadata()?.len() > limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut text = Vec::new();
        file.take(limit + 1).read_to_end(&mut text)?;
        Ok(text)
    }
}
