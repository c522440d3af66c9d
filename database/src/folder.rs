//! The real folder of a database.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use draupnir_formats::create_successor;
use draupnir_storage::page_file::{FILE_NAME, OpenMode, Volume, VolumeFile};

#[derive(Debug)]
pub(crate) struct Folder(pub PathBuf);

impl Volume for Folder {
    fn folder(&self) -> &Path {
        &self.0
    }

    fn open(&self, name: &str, mode: OpenMode) -> io::Result<Box<dyn VolumeFile>> {
        if mode != OpenMode::Create {
            return Ok(Box::new(File::options().read(true).write(mode == OpenMode::Write).open(self.0.join(name))?));
        }
        // Whoever may not write the file may not replace it either.
        match self.open(FILE_NAME, OpenMode::Write) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause),
            _ => Ok(Box::new(create_successor(&self.0.join(name), &self.0.join(FILE_NAME))?)),
        }
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.0.join(from), self.0.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.0.join(name))
    }

    fn sync(&self) -> io::Result<()> {
        File::open(&self.0)?.sync_all()
    }
}
