//! Finds and reads included files, each once, and keeps includes within their limits.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use draupnir_ir::{Sources, Span};
use foldhash::HashMap;

use super::assembly::Assembly;
use super::check_encoding;
use crate::report::Fallible;
use crate::weight::Weight;
use crate::{Settings, limits};

/// What an include costs at least, however small its file: one page of the operating system.
const PAGE: usize = 4096;

/// The name of an error about what a sandbox does not allow.
pub const DENIED: &str = "denied";

/// The files that a program may include.
pub trait Files {
    /// Whether a path may be looked at. In a sandbox, some may not.
    fn admits(&self, _path: &Path) -> bool {
        true
    }

    /// A path that is the same for all names of one file. It fails if there is no such file.
    fn identify(&self, path: &Path) -> io::Result<PathBuf>;

    /// The bytes of a file.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;
}

/// Where an included file is sought.
#[derive(Clone, Copy)]
pub(super) enum Search {
    /// Beside the including file, and then in the folders for includes.
    BesideFirst,
    /// In the folders for includes, and then beside the including file.
    BesideLast,
    /// Only in the folders for includes, from the one with this index on.
    From(usize),
}

/// An included file.
pub(super) struct Found {
    pub file: u32,
    /// The index after that of its folder among those for includes, or 0 if it lies beside the including file.
    pub next_folder: usize,
}

pub(crate) struct Includes<'a> {
    files: &'a dyn Files,
    pub settings: &'a Settings,
    /// The files that have been read, by their identities, and the path of each.
    ids: HashMap<PathBuf, u32>,
    paths: HashMap<u32, PathBuf>,
    /// The bytes of all those, and the bytes that were included again.
    read: usize,
    reread: usize,
    /// The most that macros and repeated includes may add.
    pub most_growth: usize,
    /// The includes around the current place, the outermost first.
    pub chain: Vec<Span>,
    pub weight: &'a Weight,
}

impl<'a> Includes<'a> {
    pub fn new(sources: &Sources, main: u32, settings: &'a Settings, files: &'a dyn Files, weight: &'a Weight) -> Self {
        let path = PathBuf::from(sources.name(main));
        Includes {
            files,
            settings,
            ids: files.identify(&path).into_iter().map(|identity| (identity, main)).collect(),
            paths: HashMap::from_iter([(main, path)]),
            read: sources.text(main).len(),
            reread: 0,
            most_growth: settings.most_growth.unwrap_or(limits::MACRO_BYTES),
            chain: Vec::new(),
            weight,
        }
    }

    /// Makes sure that there is room for the texts that have been read, for the text so far, and for some more bytes.
    pub(super) fn afford(&self, out: &Assembly, more: usize, span: Span) -> Fallible<()> {
        self.weight.afford(self.read + out.held_bytes() + more, span)
    }

    /// The folders in which the directive at `span` seeks a file, each with its [`Found::next_folder`].
    fn folders(&self, search: Search, span: Span, sources: &Sources) -> Vec<(&Path, usize)> {
        let own = self.paths.get(&sources.origin(span).file).and_then(|path| Some((path.parent()?, 0)));
        let named = self.settings.include_dirs.iter().map(PathBuf::as_path);
        let named = named.chain(self.settings.include_dirs.is_empty().then_some(Path::new(""))).zip(1..);
        match search {
            Search::BesideFirst => own.into_iter().chain(named).collect(),
            Search::BesideLast => named.chain(own).collect(),
            Search::From(first) => named.skip(first).collect(),
        }
    }

    /// Whether the directive at `span` would find a file. What a sandbox hides is not there.
    pub(super) fn exists(&self, name: &[u8], search: Search, span: Span, sources: &Sources) -> bool {
        let name = &*String::from_utf8_lossy(name);
        let mut paths = self.folders(search, span, sources).into_iter().map(|(folder, _)| folder.join(name));
        paths.any(|path| self.files.admits(&path) && self.files.identify(&path).is_ok())
    }

    /// The file that the directive at `span` names.
    pub(super) fn find(&mut self, name: &[u8], search: Search, span: Span, sources: &mut Sources) -> Fallible<Found> {
        let name = &*String::from_utf8_lossy(name);
        let mut folders = self.folders(search, span, sources);
        if folders.is_empty() {
            let error = span.error(format!("cannot find the included file `{name}`"));
            return Err(error.with_hint("this file is in the last folder for includes; `-I` adds one after it"));
        }
        folders.retain(|(folder, _)| self.files.admits(&folder.join(name)));
        if folders.is_empty() {
            let error = span.error(format!("a program in a sandbox cannot include `{name}`")).named(DENIED);
            return Err(error.with_hint("it includes only regular files inside the folders for includes"));
        }
        let unreadable = |path: &Path, cause: io::Error| {
            let error = span.error(format!("cannot read {}: {cause}", path.display()));
            if cause.kind() == ErrorKind::OutOfMemory { error.named(crate::TOO_LARGE) } else { error }
        };
        for &(folder, next_folder) in &folders {
            let path = folder.join(name);
            let identity = match self.files.identify(&path) {
                Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => continue,
                identity => identity.map_err(|cause| unreadable(&path, cause))?,
            };
            if let Some(&file) = self.ids.get(&identity) {
                return Ok(Found { file, next_folder });
            }
            let text = self.files.read(&path).map_err(|cause| unreadable(&path, cause))?;
            self.read += text.len();
            let file = sources.add(path.display().to_string(), text);
            self.ids.insert(identity, file);
            self.paths.insert(file, path);
            return check_encoding(sources, file).map(|()| Found { file, next_folder });
        }
        let shown =
            |(it, _): &(&Path, _)| if it.as_os_str().is_empty() { ".".into() } else { it.display().to_string() };
        let mut tried: Vec<String> = folders.iter().map(shown).collect();
        tried.dedup();
        let error = span.error(format!("cannot find the included file `{name}`"));
        Err(error.with_hint(format!("it is not in {}; `-I` adds a folder", tried.join(" or "))))
    }

    /// Goes into a file of this size, until [`Self::leave`]. `out` is the text so far.
    pub(super) fn enter(&mut self, bytes: usize, span: Span, out: &Assembly) -> Fallible<()> {
        self.reread += bytes.max(PAGE);
        let message = if self.chain.len() == limits::INCLUDE_DEPTH {
            format!("includes are nested more than {} deep", limits::INCLUDE_DEPTH)
        } else if self.reread > self.read + PAGE * self.ids.len() + limits::REREAD_BYTES {
            format!("includes read more than {} MiB again", limits::REREAD_BYTES >> 20)
        } else if out.len() > self.read + self.most_growth {
            format!("macros and repeated includes add more than {} MiB", self.most_growth >> 20)
        } else {
            self.chain.push(span);
            return self.afford(out, bytes, span);
        };
        Err(span.error(message).with_hint("`#pragma once` or `.once` at the top of a file includes it once"))
    }

    pub fn leave(&mut self) {
        self.chain.pop();
    }
}
