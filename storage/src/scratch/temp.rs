//! Scratch files in a real folder. They have no name there, so that not even `kill -9` leaves one behind.

use std::fs::File;
use std::io::{self, IoSlice};
use std::num::NonZero;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Disk, ScratchFile};
use crate::cores;

/// Long enough for a disk to write at full speed, and shorter than one eviction, so that threads seldom meet in a file.
const STRIPE: u64 = 512 << 10;

/// Scratch files with no limit leave this fraction of the space that was free when they were made.
const SPARED_SHARE: u64 = 10;

/// The free space is looked at whenever the files have grown by this much.
const GROWTH_STEP: u64 = 4 << 20;

/// A folder for scratch files.
#[derive(Debug)]
pub struct TempDisk {
    folder: PathBuf,
    limit: Option<u64>,
}

impl TempDisk {
    /// Names the folder, which is not touched until a file is needed.
    pub fn new(folder: impl Into<PathBuf>) -> TempDisk {
        TempDisk { folder: folder.into(), limit: None }
    }

    /// Limits the space that the scratch files take. With no limit, they leave a part of the disk's free space to others.
    pub fn limited(self, limit: Option<u64>) -> TempDisk {
        TempDisk { limit, ..self }
    }
}

impl Disk for TempDisk {
    fn create(&self) -> io::Result<Box<dyn ScratchFile>> {
        let mut files = vec![tempfile::tempfile_in(&self.folder)?];
        files.extend((1..stripe_count()).map_while(|_| tempfile::tempfile_in(&self.folder).ok()));
        let spared = free_space(&files[0]).filter(|_| self.limit.is_none()).map_or(0, |free| free / SPARED_SHARE);
        Ok(Box::new(Striped::new(files, spared)))
    }

    fn folder(&self) -> &Path {
        &self.folder
    }

    fn limit(&self) -> u64 {
        self.limit.unwrap_or(u64::MAX)
    }
}

/// A few files for each core, and a small part of the descriptors that the process may have.
fn stripe_count() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the kernel writes one `rlimit`, to a live one. If it fails, the limit stays zero.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    (4 * cores::count()).min(64).min(usize::try_from(limit.rlim_cur / 32).unwrap_or(usize::MAX))
}

/// The bytes that a file's disk has left, if its file system tells.
fn free_space(file: &File) -> Option<u64> {
    rustix::fs::fstatvfs(file).ok().map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// One range of offsets, dealt out in stripes to several files, because a file system lets one thread at a time write
/// to a file.
struct Striped {
    files: Vec<File>,
    /// A forked process has the same files but its own idea of which ranges are free, so it must not write.
    creator: u32,
    /// The bytes of the disk that must stay free, and the offset up to which they were seen to.
    spared: u64,
    allowed: AtomicU64,
}

impl Striped {
    fn new(files: Vec<File>, spared: u64) -> Self {
        Self { files, creator: process::id(), spared, allowed: AtomicU64::new(0) }
    }

    /// Fails as a full disk does, if the files would take what is to be spared by growing to `end`.
    fn check_growth(&self, end: u64) -> io::Result<()> {
        if end <= self.allowed.load(Relaxed) {
            return Ok(());
        }
        if free_space(&self.files[0]).is_some_and(|free| free < self.spared) {
            let left = self.spared >> 20;
            let message =
                format!("the disk is nearly full, and a run with no limit on its scratch files leaves it {left} MiB");
            return Err(io::Error::new(io::ErrorKind::StorageFull, message));
        }
        self.allowed.fetch_max(end + GROWTH_STEP, Relaxed);
        Ok(())
    }

    /// Cuts `len` bytes from `offset` on at the stripes. Each piece is its file, its offset there, and its bytes.
    fn pieces(&self, offset: u64, len: usize) -> impl Iterator<Item = (&File, u64, Range<usize>)> {
        let (end, files) = (offset + len as u64, self.files.len() as u64);
        (offset / STRIPE..end.div_ceil(STRIPE)).map(move |stripe| {
            let start = offset.max(stripe * STRIPE);
            let piece = (start - offset) as usize..(end.min((stripe + 1) * STRIPE) - offset) as usize;
            (&self.files[(stripe % files) as usize], stripe / files * STRIPE + start % STRIPE, piece)
        })
    }
}

impl ScratchFile for Striped {
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        self.pieces(offset, bytes.len()).try_for_each(|(file, at, piece)| file.read_exact_at(&mut bytes[piece], at))
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.write_parts_at(&[bytes], offset)
    }

    fn write_parts_at(&self, parts: &[&[u8]], offset: u64) -> io::Result<()> {
        if process::id() != self.creator {
            return Err(io::Error::other("it belongs to the process that this one was forked from; make a new budget"));
        }
        let mut slices: Vec<_> = parts.iter().map(|part| IoSlice::new(part)).collect();
        let mut rest = &mut slices[..];
        let len = parts.iter().map(|part| part.len()).sum();
        self.check_growth(offset + len as u64)?;
        for (file, at, piece) in self.pieces(offset, len) {
            write_first(file, rest, piece.len(), at)?;
            IoSlice::advance_slices(&mut rest, piece.len());
        }
        Ok(())
    }

    #[cfg(target_os = "linux")]
    fn read_ahead(&self, offset: u64, len: usize) {
        for (file, at, piece) in self.pieces(offset, len) {
            // SAFETY: the call takes no pointer, and changes nothing but what is cached.
            unsafe { libc::posix_fadvise(file.as_raw_fd(), at as _, piece.len() as _, libc::POSIX_FADV_WILLNEED) };
        }
    }
}

/// Writes the first `len` bytes of `parts`, which have as many.
fn write_first(file: &File, parts: &[IoSlice], mut len: usize, mut offset: u64) -> io::Result<()> {
    let cut = parts.iter().map_while(|part| {
        let taken = &part[..part.len().min(NonZero::new(len)?.get())];
        len -= taken.len();
        Some(IoSlice::new(taken))
    });
    // The least that POSIX systems in use allow in one call.
    for slices in cut.collect::<Vec<_>>().chunks(1024) {
        // SAFETY: an `IoSlice` is laid out as an `iovec`, and the kernel only reads those that we lend it.
        let result = unsafe { libc::pwritev(file.as_raw_fd(), slices.as_ptr().cast(), slices.len() as _, offset as _) };
        // After a short or failed call, plain writes either finish the job or report the cause.
        let mut written = usize::try_from(result).unwrap_or(0);
        for part in slices {
            let done = written.min(part.len());
            file.write_all_at(&part[done..], offset + done as u64)?;
            written -= done;
            offset += part.len() as u64;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_do_not_grow_into_the_space_that_is_spared() {
        let mut file = Striped::new(vec![tempfile::tempfile().unwrap()], 0);
        file.write_at(b"old", 0).unwrap();
        file.spared = u64::MAX;
        file.write_at(b"new", 0).unwrap();
        assert_eq!(file.write_at(b"more", 2 * GROWTH_STEP).unwrap_err().kind(), io::ErrorKind::StorageFull);
    }

    #[test]
    fn parts_that_cross_stripes_read_back() {
        let file = Striped::new((0..3).map(|_| tempfile::tempfile().unwrap()).collect(), 0);
        let bytes: Vec<u8> = (0..5 * STRIPE).map(|at| (at % 251) as u8).collect();
        let (one, rest) = bytes.split_at(7);
        let (two, three) = rest.split_at(2 * STRIPE as usize);
        file.write_parts_at(&[one, &[], two, three], STRIPE - 7).unwrap();
        let mut read = vec![0; bytes.len() - 3];
        file.read_at(&mut read, STRIPE - 4).unwrap();
        assert!(read == bytes[3..]);
    }
}
