//! The scratch file of one budget: where each page goes in it, and the check that it came back whole.
//!
//! The file is made at the first write, and grows only when no free range can hold a page. A checksum stays with
//! whatever refers to its page, so a write that was lost or misplaced is caught like a flipped bit. While the disk is slower than
//! LZ4, pages are compressed.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use draupnir_cursors::{Error, Result};
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use super::free::{FreeSpace, Shelves};
use super::speed::WriteSpeed;
use super::{Disk, ScratchFile};

/// A page of this size or more takes a multiple of it, as it does in memory. Chunks that are nearly full then fit each
/// other's places.
const GRAIN: usize = 4096;

/// The buffer in which the largest block of rows can be compressed. LZ4 asks for a tenth more than the block's 300 KiB.
pub(crate) const STAGING_BYTES: usize = 332 << 10;

/// The bits of a compressed length.
const COMPRESSED_BITS: u32 = 20;

/// Where some bytes are in the file. Their owner knows how many there are.
#[derive(Clone, Copy)]
pub(crate) struct ScratchPlace {
    pub offset: usize,
    /// Their length in the file if they are compressed, or zero.
    pub compressed: usize,
    /// The bytes after them that nothing else uses.
    slack: usize,
    checksum: u64,
}

impl ScratchPlace {
    pub const WORDS: usize = 3;

    fn new(room: Range<usize>, bytes: &[u8]) -> Self {
        Self { offset: room.start, compressed: 0, slack: room.len() - bytes.len(), checksum: xxh3_64(bytes) }
    }

    /// The range that it takes, if it has `len` bytes.
    pub(super) fn room(&self, len: usize) -> Range<usize> {
        self.offset..self.offset + self.stored_len(len) + self.slack
    }

    fn stored_len(&self, len: usize) -> usize {
        if self.compressed > 0 { self.compressed } else { len }
    }

    pub fn to_words(self) -> [u64; Self::WORDS] {
        [self.offset as u64, (self.slack as u64) << COMPRESSED_BITS | self.compressed as u64, self.checksum]
    }

    /// The place that some words start with.
    pub fn from_words(words: &[u64]) -> Self {
        let (slack, compressed) = (words[1] >> COMPRESSED_BITS, words[1] % (1 << COMPRESSED_BITS));
        Self { offset: words[0] as usize, compressed: compressed as usize, slack: slack as usize, checksum: words[2] }
    }
}

pub(crate) struct ScratchSpace {
    disk: Arc<dyn Disk>,
    file: OnceLock<Box<dyn ScratchFile>>,
    space: Mutex<FreeSpace>,
    speed: WriteSpeed,
    pub bytes_written: AtomicU64,
    pub bytes_read: AtomicU64,
}

impl ScratchSpace {
    /// The space of a budget of `limit` bytes.
    pub fn new(disk: Arc<dyn Disk>, limit: usize) -> ScratchSpace {
        let bytes_written = AtomicU64::new(0);
        let bytes_read = AtomicU64::new(0);
        ScratchSpace {
            disk,
            file: OnceLock::new(),
            space: Mutex::new(FreeSpace::new(limit)),
            speed: WriteSpeed::default(),
            bytes_written,
            bytes_read,
        }
    }

    pub fn bytes_taken(&self) -> usize {
        self.space.lock().taken
    }

    pub fn file_bytes(&self) -> usize {
        self.space.lock().end
    }

    /// Whether writes have of late been so slow that it pays to compress them.
    pub fn is_slow(&self) -> bool {
        self.speed.is_slow()
    }

    /// Stores all the pages, back to back where the free space allows, or none of them. It compresses those that `staging` has
    /// room for.
    pub fn write(&self, pages: &[&[u8]], staging: &mut [u8]) -> Result<Vec<ScratchPlace>> {
        if pages.is_empty() {
            return Ok(Vec::new());
        }
        let file = self.file()?;
        if staging.is_empty() {
            return self.write_plainly(file, pages);
        }
        let mut stored: Vec<ScratchPlace> = Vec::with_capacity(pages.len());
        for page in pages {
            let compressed = compress(page, staging);
            let places = self
                .write_plainly(file, &[compressed.unwrap_or(page)])
                .inspect_err(|_| stored.iter().zip(pages).for_each(|(stored, page)| self.free(stored, page.len())))?;
            stored.push(ScratchPlace { compressed: compressed.map_or(0, <[u8]>::len), ..places[0] });
        }
        Ok(stored)
    }

    fn write_plainly(&self, file: &dyn ScratchFile, pages: &[&[u8]]) -> Result<Vec<ScratchPlace>> {
        let rooms = self.space.lock().take(pages.iter().map(|page| page.len() + padding(page).len()), self)?;
        let stored: Vec<_> = rooms.into_iter().zip(pages).map(|(room, page)| ScratchPlace::new(room, page)).collect();
        let mut first = 0;
        for next in 1..=pages.len() {
            let end = stored[next - 1].offset + pages[next - 1].len();
            if stored.get(next).is_some_and(|place| place.offset == end + padding(pages[next - 1]).len()) {
                continue;
            }
            let padded = pages[first..next - 1].iter().flat_map(|&page| [page, padding(page)]);
            let parts: Vec<_> = padded.filter(|part| !part.is_empty()).chain([pages[next - 1]]).collect();
            self.write_parts(file, &parts, stored[first].offset..end)
                .inspect_err(|_| stored.iter().zip(pages).for_each(|(stored, page)| self.free(stored, page.len())))?;
            first = next;
        }
        Ok(stored)
    }

    /// Reads a page back into `bytes`, which has its length. `staging` has its [compressed](ScratchPlace::compressed) length.
    pub fn read(&self, stored: &ScratchPlace, bytes: &mut [u8], staging: &mut [u8]) -> Result<()> {
        if stored.compressed == 0 {
            return self.read_plainly(stored, bytes);
        }
        self.read_plainly(stored, staging)?;
        match lz4_flex::block::decompress_into(staging, bytes) {
            Ok(len) if len == bytes.len() => Ok(()),
            _ => Err(Error::Damaged { folder: self.disk.folder().to_owned() }),
        }
    }

    fn read_plainly(&self, stored: &ScratchPlace, bytes: &mut [u8]) -> Result<()> {
        self.file()?.read_at(bytes, stored.offset as u64).map_err(|source| self.failure("read", source))?;
        self.bytes_read.fetch_add(bytes.len() as u64, Relaxed);
        if xxh3_64(bytes) != stored.checksum {
            return Err(Error::Damaged { folder: self.disk.folder().to_owned() });
        }
        Ok(())
    }

    /// Hints that a page of `length` bytes will soon be read.
    pub fn read_ahead(&self, stored: &ScratchPlace, length: usize) {
        self.file.get().into_iter().for_each(|file| file.read_ahead(stored.offset as u64, stored.stored_len(length)));
    }

    /// Lets other pages have the place of one of `length` bytes.
    pub fn free(&self, stored: &ScratchPlace, length: usize) {
        self.space.lock().give(stored.room(length), self);
    }

    fn write_parts(&self, file: &dyn ScratchFile, parts: &[&[u8]], range: Range<usize>) -> Result<()> {
        if range.end as u64 > self.disk.limit() {
            return Err(Error::DiskLimit(self.disk.limit()));
        }
        let start = Instant::now();
        file.write_parts_at(parts, range.start as u64).map_err(|source| self.failure("write", source))?;
        self.speed.note(range.len(), start.elapsed());
        self.bytes_written.fetch_add(range.len() as u64, Relaxed);
        Ok(())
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

/// A page as LZ4, if that saves an eighth of it.
fn compress<'b>(page: &[u8], buffer: &'b mut [u8]) -> Option<&'b [u8]> {
    (page.len() >= GRAIN && lz4_flex::block::get_maximum_output_size(page.len()) <= buffer.len()).then_some(())?;
    let len = lz4_flex::block::compress_into(page, buffer).ok()?;
    (len + page.len() / 8 < page.len()).then(|| &buffer[..len])
}

/// What is written between a page and the next.
fn padding(page: &[u8]) -> &'static [u8] {
    static ZEROS: [u8; GRAIN] = [0; GRAIN];
    if page.len() < GRAIN { &[] } else { &ZEROS[..page.len().next_multiple_of(GRAIN) - page.len()] }
}

/// The file exists before any range is free, so these calls do not take the lock that their caller holds.
impl Shelves for ScratchSpace {
    fn write(&self, bytes: &[u8], room: Range<usize>) -> Result<ScratchPlace> {
        self.write_parts(self.file()?, &[bytes], room.start..room.start + bytes.len())?;
        Ok(ScratchPlace::new(room, bytes))
    }

    fn read(&self, place: &ScratchPlace, bytes: &mut [u8]) -> Result<()> {
        self.read_plainly(place, bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mock::MockDisk;

    #[test]
    fn the_pages_that_compress_are_compressed() {
        let disk = MockDisk::new();
        let scratch = ScratchSpace::new(Arc::new(disk.clone()), 1 << 20);
        let text = b"one text again and again ".repeat(4000);
        let noise: Vec<u8> = (0..2500u64).flat_map(|at| xxh3_64(&at.to_le_bytes()).to_le_bytes()).collect();
        let pages = [&text[..], &noise, b"short"];
        let places = scratch.write(&pages, &mut vec![0; STAGING_BYTES]).unwrap();
        assert!((noise.len()..noise.len() + 2 * GRAIN).contains(&scratch.bytes_taken()));
        for (place, page) in places.iter().map(|place| ScratchPlace::from_words(&place.to_words())).zip(pages) {
            let mut bytes = vec![0; page.len()];
            let mut staging = vec![0; place.compressed];
            scratch.read(&place, &mut bytes, &mut staging).unwrap();
            assert!(bytes == page);
            disk.flip_bit(place.offset);
            assert!(matches!(scratch.read(&place, &mut bytes, &mut staging), Err(Error::Damaged { .. })));
            scratch.free(&place, page.len());
        }
        assert_eq!(scratch.bytes_taken(), 0);
    }

    #[test]
    fn scattered_free_ranges_leave_memory_and_are_used_again() {
        let scratch = ScratchSpace::new(Arc::new(MockDisk::new()), 1 << 20);
        let page = |seed: usize| vec![seed as u8; 2000 + seed % 5 * 500];
        let write = |seed: usize| (seed, scratch.write(&[&page(seed)], &mut []).unwrap()[0]);
        let mut pages: Vec<_> = (0..6000).map(write).collect();
        let full = scratch.file_bytes();
        for round in 0..4 {
            let gone: Vec<_> = pages.extract_if(.., |(seed, _)| (*seed + round) % 2 == 0).collect();
            gone.iter().for_each(|(seed, place)| scratch.free(place, page(*seed).len()));
            assert!(scratch.space.lock().ranges_in_memory() <= 128);
            pages.extend(gone.iter().rev().map(|&(seed, _)| write(seed)));
        }
        assert!(scratch.file_bytes() < full * 5 / 4, "{} for {full}", scratch.file_bytes());
        for (seed, place) in pages {
            let mut bytes = vec![0; page(seed).len()];
            scratch.read(&place, &mut bytes, &mut []).unwrap();
            assert_eq!(bytes, page(seed));
            scratch.free(&place, bytes.len());
        }
        assert_eq!((scratch.bytes_taken(), scratch.space.lock().ranges_in_memory()), (0, 1));
    }
}
