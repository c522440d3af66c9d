//! The files of `--profile`. Each takes its place whole, so a reader or a `kill -9` never meets half of one.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use draupnir::{Monitor, ProfileFormat};
use tempfile::{Builder, NamedTempFile};

use crate::failure::Failure;

/// Whether a file holds JSON that is no profile, such as the facts of another run.
fn holds_facts(path: &Path) -> bool {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(200).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    // The second is how a profile of Soufflé's starts.
    let is_profile = start.contains("\"draupnir\"")
        || start.split_whitespace().collect::<String>().starts_with(r#"{"root":{"program":"#);
    start.trim_start_matches(['\u{feff}', ' ', '\n']).starts_with(['[', '{']) && !is_profile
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

    /// A file of any name, which takes JSON unless it is named as a page of HTML is.
    pub fn of_any_name(path: PathBuf) -> Self {
        Self::new(path.clone()).unwrap_or(Self { path, format: ProfileFormat::Json })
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
        match fs::metadata(&target) {
            Ok(found) if found.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
            Ok(found) if !found.is_file() => return Err(io::Error::other("it is not a regular file")),
            Ok(_) if holds_facts(&target) => {
                return Err(io::Error::other("it holds rows of JSON, which would be lost"));
            }
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause),
            _ => {}
        }
        let create = |path: &Path| draupnir::create_successor(path, &target);
        Ok((Builder::new().prefix(".draupnir-profile-").make_in(target.with_file_name(""), create)?, target))
    }

    fn failure(&self, cause: io::Error) -> Failure {
        Failure::Io(format!("write the profile {}", self.path.display()), cause)
    }
}
