//! Finds the files of an input: by the name of its relation, by a glob, or in a folder.

use std::io;
use std::path::{Path, PathBuf};

use draupnir_formats::IoError;
use draupnir_ir::{ChosenBy, Io};

use super::folders::Folders;
use super::forms::{COMPRESSIONS, EXTENSIONS};
use super::glob::{expand, is_glob};
use super::{is_uri, path_in};
use crate::options::RunOptions;

/// The files to read, of which there is at least one. Where nothing was found, that is the one whose absence to report.
pub struct InputFiles {
    pub files: Vec<PathBuf>,
    /// The files that could have been meant instead.
    pub passed_over: Vec<PathBuf>,
}

/// `name` is that of the directive's place.
pub fn input_files(io: &Io, name: &str, options: &RunOptions) -> Result<InputFiles, IoError> {
    let folder = options.fact_folder();
    let path = path_in(options.fact_folder(), io, name);
    let mut files = Vec::new();
    let mut passed_over = Vec::new();
    let is_sought = !options.exact_files && !is_uri(io, name);
    if is_sought && io.origin == ChosenBy::Default {
        let mut present = usual_names(io).map(|name| folder.join(name)).filter(|path| is_there(path));
        files.extend(present.next());
        passed_over.extend(present);
    } else if is_sought && is_glob(name) && !is_there(&path) {
        let folder = if io.origin == ChosenBy::Caller { Path::new("") } else { folder };
        files = matches(io, folder, name, options).map_err(|source| IoError {
            action: "find",
            path: path.clone(),
            source,
        })?;
    }
    let path = files.pop_if(|_| io.origin == ChosenBy::Default).unwrap_or(path);
    if is_sought && files.is_empty() && path.is_dir() {
        let refusal = "it is a Delta table, whose log says which files count; export it, or name the files with a glob";
        let found = if is_there(&path.join("_delta_log")) {
            Err(io::Error::other(refusal))
        } else {
            matches(io, &path, "**", options)
        };
        files = found.map_err(|source| IoError { action: "read the folder", path: path.clone(), source })?;
    }
    files.extend(files.is_empty().then_some(path));
    Ok(InputFiles { files, passed_over })
}

fn matches(io: &Io, folder: &Path, pattern: &str, options: &RunOptions) -> io::Result<Vec<PathBuf>> {
    let is_confined = options.quota.is_some() && io.origin != ChosenBy::Caller;
    let readable = is_confined.then(|| Folders::new(options.fact_dir.as_deref()));
    expand(folder, pattern, |link| readable.as_ref().is_none_or(|folders| folders.admit(link)))
}

/// A broken link counts, so that it is reported and not passed over.
fn is_there(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn usual_names(io: &Io) -> impl Iterator<Item = String> {
    let formats = EXTENSIONS.iter().filter(|(_, it)| io.format.is_none_or(|given| given.extension() == it.extension()));
    formats.flat_map(|(extension, format)| {
        let plain = format!("{}.{extension}", io.name);
        let compressed =
            COMPRESSIONS.iter().filter(|_| format.is_text()).map(|(suffix, _)| format!("{plain}.{suffix}"));
        [plain.clone()].into_iter().chain(compressed).collect::<Vec<_>>()
    })
}
