//! An output file, from its creation to the rename that publishes it.
//!
//! Until then an older file of that name is untouched, and dropping the new one leaves nothing behind.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

use super::target::{Target, open_stream};
#[cfg(target_os = "linux")]
use super::unnamed::Unnamed;
use crate::IoError;

/// An output that is being written.
pub struct OutputFile {
    file: File,
    staged: StagedFile,
}

/// An output that is complete, but not yet in its place. Any number can wait at once: few hold a descriptor.
pub struct StagedFile {
    /// The path as the user gave it, for messages.
    path: PathBuf,
    /// The new file and its destination; nothing for a stream.
    pending: Option<(Draft, PathBuf)>,
}

enum Draft {
    #[cfg(target_os = "linux")]
    Unnamed(Unnamed),
    Named(TempPath),
}

impl OutputFile {
    /// Starts the output for a path.
    pub fn create(path: &Path) -> Result<Self, IoError> {
        let opened = match Target::resolve(path)? {
            Target::Stream(stream) => open_stream(&stream).map(|file| (file, None)),
            Target::File(place) => Draft::create(&place).map(|(file, draft)| (file, Some((draft, place)))),
        };
        let (file, pending) = opened.map_err(|source| IoError::new("create", path, source))?;
        Ok(Self { file, staged: StagedFile { path: path.to_owned(), pending } })
    }

    /// Appends bytes.
    pub fn write(&mut self, bytes: &[u8]) -> Result<(), IoError> {
        self.file.write_all(bytes).map_err(|source| IoError::new("write", &self.staged.path, source))
    }

    /// Ends the writing.
    pub fn finish(self) -> StagedFile {
        self.staged
    }
}

impl StagedFile {
    /// Puts the file in its place, in one step.
    pub fn publish(self) -> Result<(), IoError> {
        let Some((draft, place)) = self.pending else { return Ok(()) };
        draft.rename(&place).map_err(|source| IoError::new("write", &self.path, source))
    }
}

impl Draft {
    fn create(place: &Path) -> io::Result<(File, Self)> {
        let (file, draft) = Self::create_beside(place)?;
        if let Ok(older) = fs::metadata(place) {
            // A file system that has no permissions refuses this, and then there are none to keep.
            let _ = file.set_permissions(older.permissions());
        }
        Ok((file, draft))
    }

    fn create_beside(place: &Path) -> io::Result<(File, Self)> {
        #[cfg(target_os = "linux")]
        if let Some(unnamed) = place.parent().and_then(Unnamed::create) {
            return Ok((unnamed.file().try_clone()?, Self::Unnamed(unnamed)));
        }
        let (file, name) = with_free_name(place, |name| File::create_new(name))?.into_parts();
        Ok((file, Self::Named(name)))
    }

    fn rename(self, place: &Path) -> io::Result<()> {
        let name = match self {
            // A link cannot replace a file, so it takes a rename too.
            #[cfg(target_os = "linux")]
            Self::Unnamed(unnamed) => with_free_name(place, |name| unnamed.link(name))?.into_temp_path(),
            Self::Named(name) => name,
        };
        Ok(name.persist(place)?)
    }
}

/// Calls `make` with hidden names in the folder of `place`, until one is free.
fn with_free_name<T>(place: &Path, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<NamedTempFile<T>> {
    tempfile::Builder::new().prefix(".draupnir-").suffix(".tmp").make_in(place.parent().unwrap_or(place), make)
}
