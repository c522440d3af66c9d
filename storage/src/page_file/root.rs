//! The start of the file: what it is, and two copies of the root of its latest commit.
//!
//! A commit writes one copy, syncs, and then writes the other. So a torn write leaves the older root, and a copy that
//! is damaged later leaves its twin.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use draupnir_cursors::{Error, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::{PageFile, Place};

const MAGIC: &[u8; 8] = b"DRAUPNIR";

/// The version of the layout of all that is in the file, and of the meaning of its rules.
const VERSION: u64 = 2;

/// The title and each copy have a sector to themselves.
const SECTOR: u64 = 4096;
pub(super) const COPIES: [u64; 2] = [SECTOR, 2 * SECTOR];
pub(super) const FIRST_PAGE: u64 = 3 * SECTOR;

const ROOT_WORDS: usize = 7;

/// Says what one commit consists of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Root {
    /// Tells a file from those that had its name before.
    pub(super) file_id: u64,
    /// The commits to this file.
    pub(super) sequence: u64,
    /// The length of the file, as far as it counts.
    pub end: u64,
    /// The page from which all others are reached.
    pub manifest: Place,
}

pub(super) fn title() -> Vec<u8> {
    let mut bytes = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    bytes
}

/// Whether a path leads to the file of a database of any version, under any name.
pub fn is_database_file(path: &Path) -> bool {
    let mut found = [0; 3 * 8];
    // Opening a pipe would wait for its writer.
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut found)).is_ok()
        && found.starts_with(MAGIC)
        && found[16..] == xxh3_64(&found[..16]).to_le_bytes()
}

pub(super) fn has_magic(page_file: &PageFile) -> Result<bool> {
    let mut found = [0; MAGIC.len()];
    Ok(read_if_there(page_file, &mut found, 0)? && found == *MAGIC)
}

impl PageFile {
    /// The version of its format. It fails for one that is newer than this release.
    pub fn version(&self) -> Result<u64> {
        let mut found = [0; 3 * 8];
        if !read_if_there(self, &mut found, 0)? || !found.starts_with(MAGIC) {
            return Err(self.damaged("it does not start as a database does"));
        }
        let [_, version, checksum] = std::array::from_fn(|at| u64::from_le_bytes(found.as_chunks().0[at]));
        if checksum != xxh3_64(&found[..16]) {
            return Err(self.damaged("its version does not match its checksum"));
        }
        if version > VERSION {
            return Err(Error::NewerFile { path: self.path.clone(), found: version, known: VERSION });
        }
        Ok(version)
    }
}

impl Root {
    pub(super) fn to_bytes(self) -> Vec<u8> {
        let Place { offset, len, checksum } = self.manifest;
        let mut bytes = [self.file_id, self.sequence, self.end, offset, len, checksum].map(u64::to_le_bytes).concat();
        bytes.extend(xxh3_64(&bytes).to_le_bytes());
        bytes
    }

    pub(super) fn read(page_file: &PageFile) -> Result<Self> {
        page_file.version()?;
        let latest = Self::copies(page_file)?.into_iter().flatten().max_by_key(|root| root.sequence);
        let root = latest.ok_or_else(|| page_file.damaged("neither copy of its root matches its checksum"))?;
        match read_if_there(page_file, &mut [0], root.end - 1)? {
            true => Ok(root),
            false => Err(page_file.damaged(format!("it is shorter than the {} bytes that were committed", root.end))),
        }
    }

    /// Fails if one of the copies is damaged, which a reader gets over.
    pub fn verify(page_file: &PageFile) -> Result<()> {
        // A writer may be in the middle of one.
        let is_sound = || Self::copies(page_file).map(|copies| copies.iter().all(Option::is_some));
        match is_sound()? || is_sound()? {
            true => Ok(()),
            false => {
                Err(page_file.damaged("one copy of its root does not match its checksum; the next commit mends that"))
            }
        }
    }

    pub(super) fn copies(page_file: &PageFile) -> Result<[Option<Self>; 2]> {
        let copy = |offset| {
            let mut bytes = [0; 8 * ROOT_WORDS];
            let is_whole = read_if_there(page_file, &mut bytes, offset)?;
            let [file_id, sequence, end, offset, len, checksum, own] =
                std::array::from_fn(|at| u64::from_le_bytes(bytes.as_chunks().0[at]));
            let is_sound = is_whole && own == xxh3_64(&bytes[..8 * (ROOT_WORDS - 1)]);
            Ok(is_sound.then_some(Self { file_id, sequence, end, manifest: Place { offset, len, checksum } }))
        };
        Ok([copy(COPIES[0])?, copy(COPIES[1])?])
    }
}

fn read_if_there(page_file: &PageFile, bytes: &mut [u8], offset: u64) -> Result<bool> {
    match page_file.file.read_at(bytes, offset) {
        Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
        outcome => outcome.map(|()| true).map_err(page_file.failed("read")),
    }
}
