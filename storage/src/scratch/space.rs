//! The scratch file of one budget: where each page goes in it, and the check that it came back whole.
//!
//! The file is made at the first write, and grows only when no free range can hold a page. Checksums stay in memory,
//! so a write that was lost or misplaced is caught like a flipped bit.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use draupnir_cursors::{Error, Result};
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use super::{Disk, ScratchFile};
use crate::extents::Extents;

/// Where some bytes are in the file. Their owner knows how many there are.
pub(crate) struct ScratchPlace {
    offset: usize,
    checksum: u64,
}

#[derive(Default)]
struct FreeSpace {
    free: Extents,
    end: usize,
    /// The bytes that pages have.
    taken: usize,
}

impl FreeSpace {
    fn take(&mut self, length: usize, preferred: Option<usize>) -> usize {
        self.taken += length;
        let preferred = preferred.filter(|&start| self.free.length_at(start) >= length);
        if let Some(start) = preferred.or_else(|| self.free.best_fit(length)) {
            self.free.take(start, length);
            return start;
        }
        self.end += length;
        self.end - length
    }
}

pub(crate) struct ScratchSpace {
    disk: Arc<dyn Disk>,
    file: OnceLock<Box<dyn ScratchFile>>,
    space: Mutex<FreeSpace>,
    pub bytes_written: AtomicU64,
    pub bytes_read: AtomicU64,
}

impl ScratchSpace {
    pub fn new(disk: Arc<dyn Disk>) -> ScratchSpace {
        let bytes_written = AtomicU64::new(0);
        let bytes_read = AtomicU64::new(0);
        ScratchSpace { disk, file: OnceLock::new(), space: Mutex::default(), bytes_written, bytes_read }
    }

    pub fn bytes_taken(&self) -> usize {
        self.space.lock().taken
    }

    pub fn file_bytes(&self) -> usize {
        self.space.lock().end
    }

    /// Stores all the pages, back to back where the free space allows, or none of them.
    pub fn write(&self, pages: &[&[u8]]) -> Result<Vec<ScratchPlace>> {
        if pages.is_empty() {
            return Ok(Vec::new());
        }
        let file = self.file()?;
        let offsets = self.place(pages);
        let stored = offsets.iter().zip(pages).map(|(&offset, page)| ScratchPlace { offset, checksum: xxh3_64(page) });
        let stored: Vec<ScratchPlace> = stored.collect();
        let mut first = 0;
        for next in 1..=pages.len() {
            let end = offsets[next - 1] + pages[next - 1].len();
            if offsets.get(next) == Some(&end) {
                continue;
            }
            let written = if end as u64 > self.disk.limit() {
                Err(Error::DiskLimit(self.disk.limit()))
            } else {
                file.write_parts_at(&pages[first..next], offsets[first] as u64).map_err(|it| self.failure("write", it))
            };
            written
                .inspect_err(|_| stored.iter().zip(pages).for_each(|(stored, page)| self.free(stored, page.len())))?;
            self.bytes_written.fetch_add((end - offsets[first]) as u64, Relaxed);
            first = next;
        }
        Ok(stored)
    }

    /// Reads a page back into `bytes`, which has its length.
    pub fn read(&self, stored: &ScratchPlace, bytes: &mut [u8]) -> Result<()> {
        self.file()?.read_at(bytes, stored.offset as u64).map_err(|source| self.failure("read", source))?;
        self.bytes_read.fetch_add(bytes.len() as u64, Relaxed);
        if xxh3_64(bytes) != stored.checksum {
            return Err(Error::Damaged { folder: self.disk.folder().to_owned() });
        }
        Ok(())
    }

    /// Hints that a page of `length` bytes will soon be read.
    pub fn read_ahead(&self, stored: &ScratchPlace, length: usize) {
        self.file.get().into_iter().for_each(|file| file.read_ahead(stored.offset as u64, length));
    }

    /// Lets other pages have the place of one of `length` bytes.
    pub fn free(&self, stored: &ScratchPlace, length: usize) {
        let mut space = self.space.lock();
        space.free.insert(stored.offset..stored.offset + length);
        space.taken -= length;
    }

    fn place(&self, pages: &[&[u8]]) -> Vec<usize> {
        let mut space = self.space.lock();
        let mut next = space.free.best_fit(pages.iter().map(|page| page.len()).sum());
        let place = |page: &&[u8]| {
            let offset = space.take(page.len(), next);
            next = Some(offset + page.len());
            offset
        };
        pages.iter().map(place).collect()
    }

    fn file(&self) -> Result<&dyn ScratchFile> {
        if let Some(file) = self.file.get() {
            return Ok(&**file);
        }
        let _only_creator = self.space.lock();
        if let Some(file) = self.file.get() {
            return Ok(&**file);
        }
        let file = self.disk.create().map_err(|source| self.failure("create", source))?;
        Ok(&**self.file.get_or_init(|| file))
    }

    fn failure(&self, action: &'static str, source: io::Error) -> Error {
        Error::Io { action, folder: self.disk.folder().to_owned(), source }
    }
}
