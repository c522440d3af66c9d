//! Scratch files in a real folder. They have no name there, so that not even `kill -9` leaves one behind.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::{Disk, ScratchFile};

/// A folder for scratch files.
#[derive(Debug)]
pub struct TempDisk {
    folder: PathBuf,
    limit: u64,
}

impl TempDisk {
    /// Names the folder, which is not touched until a file is needed.
    pub fn new(folder: impl Into<PathBuf>) -> TempDisk {
        TempDisk { folder: folder.into(), limit: u64::MAX }
    }

    /// Limits the length of a file.
    pub fn limited(self, limit: u64) -> TempDisk {
        TempDisk { limit, ..self }
    }
}

impl Disk for TempDisk {
    fn create(&self) -> io::Result<Box<dyn ScratchFile>> {
        Ok(Box::new(TempFile(tempfile::tempfile_in(&self.folder)?)))
    }

    fn folder(&self) -> &Path {
        &self.folder
    }

    fn limit(&self) -> u64 {
        self.limit
    }
}

struct TempFile(File);

impl ScratchFile for TempFile {
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        self.0.read_exact_at(bytes, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.0.write_all_at(bytes, offset)
    }

    #[cfg(all(target_os = "linux", target_pointer_width = "64"))]
    fn write_parts_at(&self, parts: &[&[u8]], mut offset: u64) -> io::Result<()> {
        use std::os::fd::AsRawFd;

        for parts in parts.chunks(libc::UIO_MAXIOV as usize) {
            let slices: Vec<_> = parts.iter().map(|part| io::IoSlice::new(part)).collect();
            let (file, count) = (self.0.as_raw_fd(), slices.len() as libc::c_int);
            // SAFETY: an `IoSlice` is laid out as an `iovec`, and the kernel only reads the `count` that we lend it.
            let result = unsafe { libc::pwritev(file, slices.as_ptr().cast(), count, offset as libc::off_t) };
            // After a short or failed call, plain writes either finish the job or report the cause.
            let mut written = usize::try_from(result).unwrap_or(0);
            for part in parts {
                let done = written.min(part.len());
                self.write_at(&part[done..], offset + done as u64)?;
                written -= done;
                offset += part.len() as u64;
            }
        }
        Ok(())
    }
}
