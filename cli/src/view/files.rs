//! The files of `--profile`. Each takes its place whole, so a reader or a `kill -9` never meets half of one.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{io, process};

use draupnir::{Monitor, ProfileFormat};

use crate::commands::Failure;

/// Whether a file may be an input or an output of the run: JSON, but no profile.
fn holds_facts(path: &Path) -> bool {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(200).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    start.trim_start_matches(['\u{feff}', ' ', '\n']).starts_with(['[', '{']) && !start.contains("\"draupnir\"")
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
    pub fn check(&self) -> Result<(), Failure> {
        self.with_draft(|_, draft, _| fs::remove_file(draft))
    }

    pub fn write(&self, monitor: &Monitor) -> Result<(), Failure> {
        self.with_draft(|file, draft, target| {
            monitor.write_profile(self.format, file)?;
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
            _ => {
                // A killed process of the same id may have left one.
                let _ = fs::remove_file(&draft);
                File::create_new(&draft)
                    .and_then(|mut file| finish(&mut file, &draft, &target))
                    .inspect_err(|_| _ = fs::remove_file(&draft))
            }
        };
        outcome.map_err(|cause| Failure::Io(format!("write the profile {}", self.path.display()), cause))
    }
}
