//! Linux's files without a name, which vanish with the process however it ends.
//!
//! Such a file lives only while it is open, so there is a cap on how many exist at once.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use rustix::process::{Resource, getrlimit};

use super::access::succeed;

/// Descriptors belong to the process, so this count does too.
static OPEN: AtomicU64 = AtomicU64::new(0);

/// An open file that is in no folder yet.
pub(super) struct Unnamed(File);

impl Unnamed {
    /// Creates one that is to take a place, if that can be done and descriptors are plentiful.
    pub fn create(place: &Path) -> Option<Self> {
        // The rest are left for inputs, scratch files and the program that embeds the engine.
        let cap = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 8;
        if OPEN.load(Ordering::Relaxed) >= cap || !Path::new("/proc/self/fd").is_dir() {
            return None;
        }
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let folder = place.parent()?;
        let file =
            succeed(place, |mode| Ok(rustix::fs::open(folder, flags, Mode::from_raw_mode(mode))?.into())).ok()?;
        OPEN.fetch_add(1, Ordering::Relaxed);
        Some(Self(file))
    }

    pub fn file(&self) -> &File {
        &self.0
    }

    /// Gives it a name, which must be free.
    pub fn link(&self, path: &Path) -> io::Result<()> {
        let descriptor = format!("/proc/self/fd/{}", self.0.as_raw_fd());
        Ok(rustix::fs::linkat(CWD, descriptor, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }
}

impl Drop for Unnamed {
    fn drop(&mut self) {
        OPEN.fetch_sub(1, Ordering::Relaxed);
    }
}
