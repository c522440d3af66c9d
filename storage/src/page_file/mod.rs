//! The file of a stored database: pages that are appended and never changed, and a root that says which of them count.
//!
//! Whatever refers to a page also has its checksum, so the root vouches for all that can be reached from it.
//! `docs/format.md` has the layout and the commit protocol.

mod appender;
mod root;
mod volume;
mod words;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use draupnir_cursors::{Error, Result};
use xxhash_rust::xxh3::xxh3_64;

pub use self::appender::{Appender, CommitError, CommitState, PreparedCommit};
pub use self::root::{Root, is_database_file};
pub use self::volume::{OpenMode, Volume, VolumeFile};
pub use self::words::{WordReader, WordWriter};
pub use crate::memory::Place;
use crate::memory::{FilePlace, PageList, PersistentFile};
use crate::{Budget, Buffer, Page, PageGroup};

/// The file, and the one that is written to take its place.
pub const FILE_NAME: &str = "draupnir.db";
pub(crate) const NEXT_FILE_NAME: &str = "draupnir.db.new";

/// The file, open for reading. It stays readable when another takes its name.
pub struct PageFile {
    file: Box<dyn VolumeFile>,
    path: PathBuf,
    /// Holds the pages that have been read.
    page_group: PageGroup,
}

impl PageFile {
    /// Whether a name in a folder is one of a database's own.
    pub fn owns(name: &std::ffi::OsStr) -> bool {
        name == FILE_NAME || name == NEXT_FILE_NAME
    }

    /// Whether the file of a volume starts as a database does, be it sound or not. A later release's is an error.
    pub fn is_one(volume: &dyn Volume, budget: &Budget) -> Result<bool> {
        let page_file = Self::with_mode(volume, FILE_NAME, OpenMode::Read, budget)?;
        match Root::read(&page_file) {
            Err(Error::DamagedFile { .. }) => root::has_magic(&page_file),
            outcome => outcome.map(|_| true),
        }
    }

    /// Opens the file of a volume, and reads its latest root.
    pub fn open(volume: &dyn Volume, budget: &Budget) -> Result<(Arc<Self>, Root)> {
        let page_file = Self::with_mode(volume, FILE_NAME, OpenMode::Read, budget)?;
        let root = Root::read(&page_file)?;
        Ok((page_file, root))
    }

    fn with_mode(volume: &dyn Volume, name: &str, mode: OpenMode, budget: &Budget) -> Result<Arc<Self>> {
        let path = volume.folder().join(FILE_NAME);
        let file =
            volume.open(name, mode).map_err(|source| Error::Stored { action: "open", path: path.clone(), source })?;
        let page_group = budget.sliding_page_group();
        // They can be read again at no cost in writing, so they go before the rows that the work at hand has made.
        page_group.set_next_use(2);
        Ok(Arc::new(Self { file, path, page_group }))
    }

    /// The error for a part that is not as it was written.
    pub fn damaged(&self, what: impl Into<String>) -> Error {
        Error::DamagedFile { path: self.path.clone(), what: what.into() }
    }

    fn failed(&self, action: &'static str) -> impl FnOnce(io::Error) -> Error {
        move |source| Error::Stored { action, path: self.path.clone(), source }
    }

    pub(crate) fn budget(&self) -> &Budget {
        self.page_group.budget()
    }

    pub(crate) fn page_group(&self) -> &PageGroup {
        &self.page_group
    }

    /// The bytes of a place, which are not cached.
    pub fn read(&self, place: Place) -> Result<Buffer> {
        let mut buffer = self.budget().allocate(place.len as usize)?;
        self.fill(place, &mut buffer).map(|()| buffer)
    }

    /// A page that is read when it is pinned.
    pub fn page(self: &Arc<Self>, place: Place) -> Result<Page> {
        self.described_page(place, 0)
    }

    /// The pages of a list that was [adopted](Appender::adopt_list).
    pub(crate) fn listed_pages(self: &Arc<Self>, words: &mut WordReader) -> Result<PageList<(u64, Page)>> {
        words.list(|words| Ok((words.word()?, self.page(words.place()?)?))).map(PageList::from)
    }

    /// A page that is read when it is pinned, and pays for `beside` bytes that describe it.
    pub(crate) fn described_page(self: &Arc<Self>, place: Place, beside: usize) -> Result<Page> {
        self.page_group.put_absent(FilePlace { file: self.clone(), place }, beside)
    }
}

impl PersistentFile for PageFile {
    fn fill(&self, place: Place, bytes: &mut [u8]) -> Result<()> {
        let fault = match self.file.read_at(bytes, place.offset) {
            Ok(()) if xxh3_64(bytes) == place.checksum => return Ok(()),
            Ok(()) => "does not match its checksum",
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => "lies beyond its end",
            Err(cause) => return Err(self.failed("read")(cause)),
        };
        Err(self.damaged(format!("the page of {} bytes at offset {} {fault}", place.len, place.offset)))
    }

    fn read(&self, place: Place) -> Result<Buffer> {
        PageFile::read(self, place)
    }
}
