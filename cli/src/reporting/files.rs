//! The files of `--profile`. Each takes its place whole, so a reader or a `kill -9` never meets half of one.

use std::fs::{self, File, Metadata, Permissions};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::{io, process};

use draupnir::{Monitor, ProfileFormat};

use crate::failure::Failure;

/// Whether a file holds JSON that is no profile, such as the facts of another run.
fn holds_facts(path: &Path) -> bool {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(200).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    start.trim_start_matches(['\u{feff}', ' ', '\n']).starts_with(['[', '{']) && !start.contains("\"draupnir\"")
}

/// Creates a file that nobody can open who could not open the one that it is to replace.
fn create_like(path: &Path, older: Option<Metadata>) -> io::Result<File> {
    let file =
        File::options().write(true).create_new(true).mode(if older.is_some() { 0o600 } else { 0o666 }).open(path)?;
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

    /// Finds out before the run whether it can be written, and leaves an older file as it is.
    pub fn check(&self, is_used: impl Fn(&Path) -> bool) -> Result<(), Failure> {
        if is_used(&self.path) {
            return Err(self.failure(io::Error::other("the run reads or writes that file, which would be lost")));
        }
        self.with_draft(|_, draft, _| fs::remove_file(draft))
    }

    pub fn write(&self, monitor: &Monitor) -> Result<(), Failure> {
        self.with_draft(|file, draft, target| {
            monitor.write_profile(self.format, file)?;
            file.sync_all()?;
            fs::rename(draft, target)
        })
    }

    /// Gives `finish` a new file with its path, beside the path that it is for.
    fn with_draft(&self, finish: impl FnOnce(&mut File, &Path, &Path) -> io::Result<()>) -> Result<(), Failure> {
        // A link stays, and the file that it leads to is replaced.
        let target = fs::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone());
        let draft = target.with_file_name(format!(".draupnir-profile-{}", process::id()));
        let outcome = match fs::metadata(&target) {
            Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            Ok(found) if !found.is_file() => Err(io::Error::other("it is not a regular file")),
            Ok(_) if holds_facts(&target) => Err(io::Error::other("it holds rows of JSON, which would be lost")),
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause),
            older => {
                // A killed process of the same id may have left one.
                let _ = fs::remove_file(&draft);
                create_like(&draft, older.ok())
                    .and_then(|mut file| finish(&mut file, &draft, &target))
                    .inspect_err(|_| _ = fs::remove_file(&draft))
            }
        };
        outcome.map_err(|cause| self.failure(cause))
    }

    fn failure(&self, cause: io::Error) -> Failure {
        Failure::Io(format!("write the profile {}", self.path.display()), cause)
    }
}
