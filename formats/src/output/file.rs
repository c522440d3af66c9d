//! An output file, from its creation to the rename that publishes it.
//!
//! Until then an older file of that name is untouched, and dropping the new one leaves nothing behind.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

use super::access::create_successor;
use super::target::{Target, open_stream};
#[cfg(target_os = "linux")]
use super::unnamed::Unnamed;
use crate::IoError;

/// The disk is set to work after each stretch of this length, so that the final sync has little left to wait for.
const WRITEBACK_BYTES: u64 = 8 << 20;

/// An output that is being written.
pub struct OutputFile {
    file: File,
    staged: StagedFile,
    written: u64,
    /// How much of that the disk has been asked to take.
    flushed: u64,
}

/// An output that is complete, but not yet in its place. Any number can wait at once: few hold a descriptor.
pub struct StagedFile {
    /// The path as the user gave it, for messages.
    path: PathBuf,
    /// The new file and its destination; nothing for a stream.
    pending: Option<(TempFile, PathBuf)>,
}

enum TempFile {
    #[cfg(target_os = "linux")]
    Unnamed(Unnamed),
    Named(TempPath),
}

impl OutputFile {
    /// Starts the output for a path.
    pub fn create(path: &Path) -> Result<Self, IoError> {
        let opened = match Target::resolve(path)? {
            Target::Stream(stream) => open_stream(&stream).map(|file| (file, None)),
            Target::File(place) => TempFile::create(&place).map(|(file, temporary)| (file, Some((temporary, place)))),
        };
        let (file, pending) = opened.map_err(|source| IoError::new("create", path, source))?;
        Ok(Self { file, staged: StagedFile { path: path.to_owned(), pending }, written: 0, flushed: 0 })
    }

    /// Appends bytes.
    pub fn write(&mut self, bytes: &[u8]) -> Result<(), IoError> {
        self.file.write_all(bytes).map_err(|source| IoError::new("write", &self.staged.path, source))?;
        self.written += bytes.len() as u64;
        if self.written - self.flushed >= WRITEBACK_BYTES {
            self.start_writeback();
        }
        Ok(())
    }

    /// Ends the writing.
    pub fn finish(mut self) -> StagedFile {
        self.start_writeback();
        self.staged
    }

    /// Linux starts to write the dirty pages that it is told are not needed, and keeps them while it does.
    fn start_writeback(&mut self) {
        #[cfg(target_os = "linux")]
        if let length @ Some(_) = std::num::NonZero::new(self.written - self.flushed)
            && self.staged.pending.is_some()
        {
            _ = rustix::fs::fadvise(&self.file, self.flushed, length, rustix::fs::Advice::DontNeed);
        }
        self.flushed = self.written;
    }
}

impl StagedFile {
    /// The path as the user gave it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The folder in which it takes its place, unless it has been written through.
    pub fn folder(&self) -> Option<&Path> {
        self.pending.as_ref().and_then(|(_, place)| place.parent())
    }

    /// Makes its bytes durable. A file that is renamed before that may be empty after a crash.
    pub fn sync(&self) -> Result<(), IoError> {
        let synced = match &self.pending {
            None => Ok(()),
            #[cfg(target_os = "linux")]
            Some((TempFile::Unnamed(unnamed), _)) => sync(unnamed.file()),
            Some((TempFile::Named(name), _)) => File::options().write(true).open(name).and_then(|file| sync(&file)),
        };
        synced.map_err(|source| IoError::new("sync", &self.path, source))
    }

    /// Puts the file in its place, in one step.
    pub fn publish(self) -> Result<(), IoError> {
        let Some((temporary, place)) = self.pending else { return Ok(()) };
        temporary.rename(&place).map_err(|source| IoError::new("write", &self.path, source))
    }
}

/// Makes the names in a folder durable. One that can be written but not read cannot be opened for that.
pub fn sync_folder(folder: &Path) -> Result<(), IoError> {
    match File::open(folder) {
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied => Ok(()),
        opened => opened.and_then(|folder| sync(&folder)).map_err(|source| IoError::new("sync", folder, source)),
    }
}

/// A file system that has no syncs is still a place for outputs.
fn sync(file: &File) -> io::Result<()> {
    match file.sync_all() {
        Err(cause) if matches!(cause.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        outcome => outcome,
    }
}

impl TempFile {
    fn create(place: &Path) -> io::Result<(File, Self)> {
        #[cfg(target_os = "linux")]
        if let Some(unnamed) = Unnamed::create(place) {
            return Ok((unnamed.file().try_clone()?, Self::Unnamed(unnamed)));
        }
        let (file, name) = with_free_name(place, |name| create_successor(name, place))?.into_parts();
        Ok((file, Self::Named(name)))
    }

    fn rename(self, place: &Path) -> io::Result<()> {
        let name = match self {
            #[cfg(target_os = "linux")]
            Self::Unnamed(unnamed) => match unnamed.link(place) {
                // A link cannot replace a file, so that takes a rename too.
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
                    with_free_name(place, |name| unnamed.link(name))?.into_temp_path()
                }
                linked => return linked,
            },
            Self::Named(name) => name,
        };
        Ok(name.persist(place)?)
    }
}

/// Calls `make` with hidden names in the folder of `place`, until one is free.
fn with_free_name<T>(place: &Path, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<NamedTempFile<T>> {
    tempfile::Builder::new().prefix(".draupnir-").suffix(".tmp").make_in(place.parent().unwrap_or(place), make)
}
