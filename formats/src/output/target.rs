//! Finds out what an output path stands for: a file to replace, or something to write through.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::IoError;

/// Linux follows this many links.
const MAX_LINKS: usize = 40;

/// Where the bytes for an output path go.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// The canonical path of a regular file, which need not exist yet. It is replaced; links to it are left alone.
    File(PathBuf),
    /// A device, a pipe or a descriptor that is already open, which takes bytes as they come.
    Stream(PathBuf),
}

impl Target {
    /// Follows the links of a path, and checks that what it leads to can be written. It changes nothing.
    pub fn resolve(path: &Path) -> Result<Self, IoError> {
        let target = follow(path).and_then(|target| target.check_access().map(|()| target));
        target.map_err(|source| IoError::new("write", path, source))
    }

    fn check_access(&self) -> io::Result<()> {
        let (Self::File(path) | Self::Stream(path)) = self;
        if let (Self::File(_), Some(folder)) = (self, path.parent()) {
            check_writable(folder)?;
        }
        if is_descriptor(path) || !path.exists() { Ok(()) } else { check_writable(path) }
    }
}

fn follow(path: &Path) -> io::Result<Target> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(io::ErrorKind::IsADirectory.into());
        };
        let folder = folder.canonicalize().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::new(error.kind(), format!("there is no folder {}", folder.display())),
            _ => error,
        })?;
        path = folder.join(name);
        if is_descriptor(&path) {
            return Ok(Target::Stream(path));
        }
        match fs::symlink_metadata(&path) {
            Ok(metadata) if metadata.is_symlink() => path = folder.join(fs::read_link(&path)?),
            Ok(metadata) if metadata.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
            Ok(metadata) if !metadata.is_file() => return Ok(Target::Stream(path)),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => return Ok(Target::File(path)),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

/// Whether a path with a canonical folder names an open descriptor. Whoever opened it would not see a replacement.
fn is_descriptor(path: &Path) -> bool {
    let folder = path.parent().unwrap_or(path);
    folder == Path::new("/dev/fd") || folder.starts_with("/proc") && folder.ends_with("fd")
}

fn check_writable(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::access(path, rustix::fs::Access::WRITE_OK)?)
}

/// Opens the path of a [`Target::Stream`].
pub(super) fn open_stream(path: &Path) -> io::Result<File> {
    // Opened anew, a redirected stdout would have a position of its own, and the two would overwrite each other.
    #[cfg(target_os = "linux")]
    if let Ok(descriptor) = path.strip_prefix(format!("/proc/{}/fd", std::process::id())) {
        use std::os::fd::AsFd;
        match descriptor.to_str() {
            Some("1") => return Ok(io::stdout().as_fd().try_clone_to_owned()?.into()),
            Some("2") => return Ok(io::stderr().as_fd().try_clone_to_owned()?.into()),
            _ => {}
        }
    }
    File::options().append(true).open(path)
}
