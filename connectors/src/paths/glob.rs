//! The files that a glob matches.
//!
//! It takes one step of the pattern at a time, from each folder once. So the work is bounded by the steps times the
//! entries of the folders, whatever links there are.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

/// Whether Hadoop and Spark use a name for what is no data: the files of unfinished tasks, and their own marks.
fn is_bookkeeping(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    ["_temporary", "_SUCCESS", "_metadata", "_common_metadata", "_spark_metadata"].contains(&&*name)
        || ["_started_", "_committed_"].iter().any(|mark| name.starts_with(mark))
}

pub(super) fn is_glob(name: &str) -> bool {
    name.contains(['*', '?', '['])
}

/// The files that match from a folder, in the order of their names. As in a shell, only a dot matches a leading dot, and
/// `**` follows no link, unless it is the whole pattern.
///
/// A link that may not be followed is given as the only match, with no look at where it leads.
pub(super) fn expand(folder: &Path, pattern: &str, may_follow: impl Fn(&Path) -> bool) -> io::Result<Vec<PathBuf>> {
    let is_whole_folder = pattern == "**";
    let pattern = if pattern.ends_with("**") { format!("{pattern}/*") } else { pattern.to_owned() };
    let mut steps = Path::new(&pattern).iter().map(|step| step.to_string_lossy()).peekable();
    let mut start = folder.to_owned();
    while let Some(step) = steps.next_if(|step| !is_glob(step)) {
        start.push(&*step);
    }
    let mut places = vec![start];
    for step in steps {
        let mut seen = HashSet::new();
        places.retain(|place| here(place).canonicalize().is_ok_and(|real| real.is_dir() && seen.insert(real)));
        places = match &*step {
            "**" => with_subfolders(places, is_whole_folder.then_some(&may_follow))?,
            step if is_glob(step) => matching(&places, step)?,
            name => places.iter().map(|place| place.join(name)).filter(|it| it.symlink_metadata().is_ok()).collect(),
        };
        places.sort();
        if let Some(link) = places.iter().find(|place| place.is_symlink() && !may_follow(place)) {
            return Ok(vec![link.clone()]);
        }
    }
    places.retain(|place| !place.is_dir());
    if places.is_empty() { Err(io::Error::new(ErrorKind::NotFound, "no file matches")) } else { Ok(places) }
}

/// The empty path is the working directory.
fn here(folder: &Path) -> &Path {
    if folder.as_os_str().is_empty() { Path::new(".") } else { folder }
}

fn entries(folder: &Path) -> io::Result<Vec<fs::DirEntry>> {
    let is_data = |entry: &io::Result<fs::DirEntry>| !entry.as_ref().is_ok_and(|it| is_bookkeeping(&it.file_name()));
    let listed = fs::read_dir(here(folder)).and_then(|entries| entries.filter(is_data).collect());
    listed.map_err(|cause| io::Error::new(cause.kind(), format!("cannot list {}: {cause}", here(folder).display())))
}

/// With `may_follow`, a link to a folder is one too, but is entered only if that allows it.
fn with_subfolders(mut waiting: Vec<PathBuf>, may_follow: Option<impl Fn(&Path) -> bool>) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    let mut entered = HashSet::new();
    while let Some(folder) = waiting.pop() {
        if !entered.insert(here(&folder).canonicalize()?) {
            continue;
        }
        for entry in entries(&folder)?.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
            let path = folder.join(entry.file_name());
            let kind = entry.file_type()?;
            match may_follow.as_ref().filter(|_| kind.is_symlink()) {
                Some(may_follow) if !may_follow(&path) => found.push(path),
                Some(_) if path.is_dir() => waiting.push(path),
                _ => waiting.extend(kind.is_dir().then_some(path)),
            }
        }
        found.push(folder);
    }
    Ok(found)
}

fn matching(folders: &[PathBuf], step: &str) -> io::Result<Vec<PathBuf>> {
    let pattern = Pattern::new(step).map_err(|error| io::Error::new(ErrorKind::InvalidInput, error.msg))?;
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let mut found = Vec::new();
    for folder in folders {
        let names = entries(folder)?.into_iter().map(|entry| entry.file_name());
        found.extend(names.filter(|it| pattern.matches_with(&it.to_string_lossy(), options)).map(|it| folder.join(it)));
    }
    Ok(found)
}
