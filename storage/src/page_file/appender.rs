//! Writes one commit. Whoever makes an appender holds the database's lock.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use draupnir_cursors::{Error, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::root::{COPIES, FIRST_PAGE, title};
use super::{FILE_NAME, FilePlace, NEXT_FILE_NAME, OpenMode, PageFile, Place, Root, Volume, VolumeFile, WordWriter};
use crate::memory::PageList;
use crate::{Budget, Page};

/// Appends pages to a file. None of them counts before [`PreparedCommit::commit`].
pub struct Appender<'a> {
    volume: &'a dyn Volume,
    page_file: Arc<PageFile>,
    /// The file once more, for writing. A new file has only the page file's own handle.
    writer: Option<Box<dyn VolumeFile>>,
    /// The root of the commit before, with the end of what has been appended since.
    root: Root,
    /// Where the commit before ends.
    committed_end: u64,
    /// The budget of the work, which may be stopped.
    budget: &'a Budget,
    limit: u64,
}

/// A commit whose pages are durable. Dropping it leaves the database as it was.
pub struct PreparedCommit<'a> {
    appender: Appender<'a>,
    root: Root,
}

/// The failure of the last steps of a commit.
#[derive(Debug)]
pub struct CommitError {
    /// What the system refused.
    pub cause: Error,
    /// Which state the database has.
    pub standing: CommitState,
}

/// Which state a database has after a commit has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitState {
    /// The old one, also after a crash.
    Old,
    /// The old one, but a crash may bring the new one back.
    OldUnsynced,
    /// The new one, but a crash may bring the old one back.
    NewUnsynced,
}

impl<'a> Appender<'a> {
    /// Continues a file after its latest root.
    pub fn resume(volume: &'a dyn Volume, page_file: &Arc<PageFile>, root: Root, budget: &'a Budget) -> Result<Self> {
        let writer = volume.open(FILE_NAME, OpenMode::Write).map_err(page_file.failed("write"))?;
        // The writer before may have stopped short of its last steps.
        if root.sequence == 1 {
            volume.sync().map_err(page_file.failed("sync"))?;
        }
        for (offset, _) in COPIES.into_iter().zip(Root::copies(page_file)?).filter(|(_, copy)| *copy != Some(root)) {
            writer.write_at(&root.to_bytes(), offset).map_err(page_file.failed("write"))?;
        }
        // What a failed commit has left may be in use in this process, or be reached from a root that is not yet
        // synced.
        let committed_end = root.end;
        let root = Root { end: root.end.max(writer.size().map_err(page_file.failed("write"))?), ..root };
        // A writer that was killed may have left a new file half written.
        _ = volume.remove(NEXT_FILE_NAME);
        Ok(Self {
            volume,
            page_file: page_file.clone(),
            writer: Some(writer),
            root,
            committed_end,
            budget,
            limit: u64::MAX,
        })
    }

    /// Starts a file that will take the place of the volume's, if it has one. Its pages are read into `lasting`.
    pub fn create(volume: &'a dyn Volume, lasting: &Budget, budget: &'a Budget) -> Result<Self> {
        _ = volume.remove(NEXT_FILE_NAME);
        let page_file = PageFile::with_mode(volume, NEXT_FILE_NAME, OpenMode::Create, lasting)?;
        let root =
            Root { file_id: RandomState::new().hash_one(0), sequence: 0, end: FIRST_PAGE, manifest: Place::default() };
        let appender =
            Self { volume, page_file, writer: None, root, committed_end: FIRST_PAGE, budget, limit: u64::MAX };
        appender.write(&title(), 0).map(|()| appender)
    }

    /// Refuses to make the file longer than this.
    pub fn limit(&mut self, bytes: u64) {
        self.limit = bytes;
    }

    /// The file that it writes.
    pub fn page_file(&self) -> &Arc<PageFile> {
        &self.page_file
    }

    /// Appends some bytes.
    pub fn put(&mut self, bytes: &[u8]) -> Result<Place> {
        self.budget.check_interrupt()?;
        let place = Place { offset: self.root.end, len: bytes.len() as u64, checksum: xxh3_64(bytes) };
        if place.offset + place.len > self.limit {
            return Err(Error::StoredLimit(self.limit));
        }
        self.write(bytes, place.offset)?;
        self.root.end += place.len;
        Ok(place)
    }

    /// The place of some bytes, if they are in this file.
    pub(crate) fn find<File: ?Sized>(&self, file_place: Option<&FilePlace<File>>) -> Option<Place> {
        file_place
            .filter(|file_place| std::ptr::addr_eq(&*file_place.file, &*self.page_file))
            .map(|file_place| file_place.place)
    }

    /// Makes a page one of this file, unless it is, and gives its place.
    pub fn adopt(&mut self, page: &mut Page) -> Result<Place> {
        if let Some(place) = self.find(page.file_place()) {
            return Ok(place);
        }
        let place = self.copy(page)?;
        *page = self.page_file.page(place)?;
        Ok(place)
    }

    /// Makes the pages of a list ones of this file, and writes their number, and the word and the place of each.
    pub(crate) fn adopt_list(&mut self, list: &mut PageList<(u64, Page)>, out: &mut WordWriter) -> Result<()> {
        let mut adopted = Vec::with_capacity(list.len());
        let mut reader = list.reader();
        for index in 0..list.spilled_len() {
            let place = self.put(&reader.pin(index)?)?;
            adopted.push((reader.describe(index, |words| words[0])?, self.page_file.page(place)?));
        }
        drop(reader);
        adopted.extend_from_slice(list.in_memory());
        out.word(adopted.len() as u64);
        for (word, page) in &mut adopted {
            out.word(*word);
            out.place(self.adopt(page)?);
        }
        *list = adopted.into();
        Ok(())
    }

    /// Appends the bytes of a page.
    pub(crate) fn copy(&mut self, page: &Page) -> Result<Place> {
        match page.file_place() {
            Some(file_place) => self.put(&file_place.file.read(file_place.place)?),
            None => self.put(&page.pin()?),
        }
    }

    /// Appends the page from which all others are reached, and makes them durable.
    pub fn seal(mut self, manifest: &[u8]) -> Result<PreparedCommit<'a>> {
        let manifest = self.put(manifest)?;
        let root = Root { sequence: self.root.sequence + 1, manifest, ..self.root };
        if self.writer.is_none() {
            COPIES.into_iter().try_for_each(|offset| self.write(&root.to_bytes(), offset))?;
        }
        self.sync().map(|()| PreparedCommit { appender: self, root })
    }

    fn file(&self) -> &dyn VolumeFile {
        self.writer.as_deref().unwrap_or(self.page_file.file.as_ref())
    }

    fn write(&self, bytes: &[u8], offset: u64) -> Result<()> {
        self.file().write_at(bytes, offset).map_err(self.page_file.failed("write"))
    }

    fn sync(&self) -> Result<()> {
        self.file().sync().map_err(self.page_file.failed("sync"))
    }
}

impl PreparedCommit<'_> {
    /// The file, and the root that it will have.
    pub fn target(&self) -> (Arc<PageFile>, Root) {
        (self.appender.page_file.clone(), self.root)
    }

    /// Makes its pages the state of the database, atomically and durably.
    pub fn commit(self) -> Result<(), CommitError> {
        let Self { appender, root } = &self;
        let failed = |standing| move |cause| CommitError { cause, standing };
        if appender.writer.is_none() {
            let volume = appender.volume;
            let page_file = &appender.page_file;
            volume
                .rename(NEXT_FILE_NAME, FILE_NAME)
                .map_err(page_file.failed("replace"))
                .map_err(failed(CommitState::Old))?;
            return volume.sync().map_err(page_file.failed("sync")).map_err(failed(CommitState::NewUnsynced));
        }
        // A write that fails may still have changed the file.
        if let Err(cause) = appender.write(&root.to_bytes(), COPIES[0]).and_then(|()| appender.sync()) {
            return Err(CommitError { cause, standing: self.take_back() });
        }
        // The commit is durable, whatever becomes of this copy.
        _ = appender.write(&root.to_bytes(), COPIES[1]);
        Ok(())
    }

    /// Puts the older root back, so that a commit that has failed does not stand.
    fn take_back(&self) -> CommitState {
        let appender = &self.appender;
        let older = Root { end: appender.committed_end, ..appender.root };
        match appender.write(&older.to_bytes(), COPIES[0]).and_then(|()| appender.sync()) {
            Ok(()) => CommitState::Old,
            Err(_) if Root::read(&appender.page_file).is_ok_and(|root| root == self.root) => CommitState::NewUnsynced,
            Err(_) => CommitState::OldUnsynced,
        }
    }
}

impl Drop for Appender<'_> {
    fn drop(&mut self) {
        if self.writer.is_none() {
            // The new file has no such name if it was committed.
            _ = self.volume.remove(NEXT_FILE_NAME);
        }
    }
}
