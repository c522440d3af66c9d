//! The files of `--profile`. Each takes its place whole, so a reader or a `kill -9` never meets half of one.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use draupnir::{Monitor, ProfileFormat};
use tempfile::{Builder, NamedTempFile};

use crate::failure::Failure;

/// Whether a file holds JSON that is no profile, such as the facts of another run.
fn holds_facts(path: &Path) -> bool {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(200).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    start.trim_start_matches(['\u{feff}', ' ', '\n']).starts_with(['[', '{']) && !start.contains("\"draupnir\"")
}

/// Creates a file that nobody can open who could not open the one that it is to replace.
fn create_like(path: &Path, older: Option<&Metadata>) -> io::Result<File> {
    let mode = if older.is_some() { 0o600 } else { 0o666 };
    let file = File::options().write(true).create_new(true).mode(mode).open(path)?;
    if let Some(older) = older {
        let group = Some(older.gid());
        let has_group = fchown(&file, Some(older.uid()), group).or_else(|_| fchown(&file, None, group)).is_ok();
        // A file system that has no permissions refuses this, and then there are none to keep.
        _ = file.set_permissions(Permissions::from_mode(older.mode() & if has_group { 0o777 } else { 0o700 }));
    }
    Ok(file)
}

#[derive(Clone)]
pub struct ProfileFile {
    path: PathBuf,
    format: ProfileFormat,
}

impl ProfileFile {
    pub fn new(path: PathBuf) -> Result<Self, &'static str> {
        let format = match path.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "json" => ProfileFormat::Json,
            Some(extension) if extension == "html" || extension == "htm" => ProfileFormat::Html,
            _ => return Err("expected a name that ends in .html or .json"),
        };
        Ok(Self { path, format })
    }

    /// Finds out before the run whether the file can be written, and leaves an older file as it is.
    pub fn check(&self, is_used: impl Fn(&Path) -> bool) -> Result<(), Failure> {
        if is_used(&self.path) {
            return Err(self.failure(io::Error::other("the run reads or writes that file, which would be lost")));
        }
        self.draft().map(drop).map_err(|cause| self.failure(cause))
    }

    pub fn write(&self, monitor: &Monitor) -> Result<(), Failure> {
        let written = self.draft().and_then(|(mut draft, target)| {
            monitor.write_profile(self.format, draft.as_file_mut())?;
            draft.as_file().sync_all()?;
            Ok(draft.persist(target)?)
        });
        written.map(drop).map_err(|cause| self.failure(cause))
    }

    /// A temporary file, and the path beside it that it is to take.
    fn draft(&self) -> io::Result<(NamedTempFile, PathBuf)> {
        // A link stays, and the file that it leads to is replaced.
        let target = fs::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone());
        let older = match fs::metadata(&target) {
            Ok(found) if found.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
            Ok(found) if !found.is_file() => return Err(io::Error::other("it is not a regular file")),
            Ok(_) if holds_facts(&target) => {
                return Err(io::Error::other("it holds rows of JSON, which would be lost"));
            }
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause),
            older => older.ok(),
        };
        let create = |path: &Path| create_like(path, older.as_ref());
        Ok((Builder::new().prefix(".draupnir-profile-").make_in(target.with_file_name(""), create)?, target))
    }

    fn failure(&self, cause: io::Error) -> Failure {
        Failure::Io(format!("write the profile {}", self.path.display()), cause)
    }
}
