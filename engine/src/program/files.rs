//! The text of a program and of what it includes, from the file system.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use draupnir_connectors::Folders;
use draupnir_datalog::{Files, limits, weigh};
use draupnir_ir::{Room, Weighed};

use super::settings::{SANDBOX_TEXT_BYTES, Settings};

/// What is read at once of a text that is only weighed, before the rest of its last line.
const PIECE_BYTES: u64 = 256 << 10;

/// Only regular files can be included, since a device or a pipe may never end.
pub(super) struct FileSystem {
    /// In a sandbox, the only ones that are included from, and how many more bytes may be read.
    confinement: Option<(Folders, Cell<usize>)>,
    /// What the program may take of the memory budget, and the bytes of its text so far.
    room: Option<Room>,
    read: Cell<usize>,
}

impl FileSystem {
    pub fn new(settings: &Settings) -> Self {
        let folders = || Folders::new(settings.text.include_dirs.iter().map(PathBuf::as_path));
        let confinement = settings.is_sandboxed.then(|| (folders(), Cell::new(SANDBOX_TEXT_BYTES)));
        Self { confinement, room: settings.text.room.clone(), read: Cell::new(0) }
    }

    /// Reads a text. One that the memory budget has no room for is only weighed, piece by piece, and refused.
    pub fn take(&self, mut source: impl Read) -> io::Result<Vec<u8>> {
        let most = self.room.as_ref().map_or(usize::MAX, Room::text_bytes).saturating_sub(self.read.get());
        let mut text = Vec::new();
        source.by_ref().take((most as u64).saturating_add(1)).read_to_end(&mut text)?;
        self.read.set(self.read.get() + text.len());
        let Some(room) = self.room.as_ref().filter(|_| text.len() > most) else { return Ok(text) };
        let mut rest = BufReader::new(source);
        let mut weight = room.bytes - most * draupnir_ir::TEXT_WEIGHT;
        while !text.is_empty() {
            rest.by_ref().take(PIECE_BYTES).read_until(b'\n', &mut text)?;
            weight += weigh(&text);
            text.clear();
            rest.by_ref().take(PIECE_BYTES).read_to_end(&mut text)?;
        }
        Err(io::Error::new(io::ErrorKind::OutOfMemory, (room.refusal)(Weighed::text(weight))))
    }

    /// Counts some text of the program.
    pub fn count(&self, bytes: usize) -> io::Result<()> {
        let Some((_, room)) = &self.confinement else { return Ok(()) };
        let limit = SANDBOX_TEXT_BYTES >> 20;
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
        let most = self.confinement.as_ref().map_or(limit, |(_, room)| room.get() as u64);
        let text = self.take(file.take(most + 1))?;
        self.count(text.len()).map(|()| text)
    }
}
