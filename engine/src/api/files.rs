//! The text of a program and of what it includes, from the file system.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use draupnir_datalog::{Files, limits};

use super::Settings;
use crate::sandbox::{self, Folders};

/// Only regular files can be included, since a device or a pipe may never end.
pub(super) struct FileSystem {
    /// In a sandbox, the only ones that are included from, and how many more bytes may be read.
    confinement: Option<(Folders, Cell<usize>)>,
}

impl FileSystem {
    pub fn new(settings: &Settings) -> Self {
        let folders = || Folders::new(settings.text.include_dirs.iter().map(PathBuf::as_path));
        Self { confinement: settings.is_sandboxed.then(|| (folders(), Cell::new(sandbox::TEXT_BYTES))) }
    }

    /// Counts some text of the program.
    pub fn count(&self, bytes: usize) -> io::Result<()> {
        let Some((_, room)) = &self.confinement else { return Ok(()) };
        let limit = sandbox::TEXT_BYTES >> 20;
        let refusal = || io::Error::other(format!("in a sandbox, a program with its includes is at most {limit} MiB"));
        room.set(room.get().checked_sub(bytes).ok_or_else(refusal)?);
        Ok(())
    }
}

impl Files for FileSystem {
    fn admits(&self, path: &Path) -> bool {
        self.confinement.as_ref().is_none_or(|(folders, _)| folders.admit(path))
    }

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
        let most = self.confinement.as_ref().map_or(limit, |(_, room)| room.get() as u64);
        file.take(most + 1).read_to_end(&mut text)?;
        self.count(text.len()).map(|()| text)
    }
}
