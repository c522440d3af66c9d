//! What a program that the host does not trust may touch.
//!
//! Every path is checked before the run starts. A program cannot make a link or a folder, so it cannot change the outcome.

use std::ffi::OsString;
use std::path::{self, Component, Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{env, fs};

use draupnir_datalog::program::{Io, Origin, Place, Program};
use draupnir_datalog::{DENIED, Diagnostic, Sources};

use crate::foreign::{Closures, misspelling};
use crate::io::{input_files, is_uri};
use crate::schedule::check_unstarted;
use crate::{Error, ErrorKind, Options};

/// The limits of a run, where the host sets none.
pub(crate) const TIME: Duration = Duration::from_secs(60);
pub(crate) const MEMORY: usize = 1 << 30;
pub(crate) const DISK: u64 = 4 << 30;

/// The bytes of a program with its includes, and what it may grow by. Checking is outside the limits of a run, and this
/// keeps it to about a second.
pub(crate) const TEXT_BYTES: usize = 1 << 20;

/// As many links as Linux follows.
const MOST_LINKS: usize = 40;

/// Some folders that may be entered.
pub(crate) struct Folders {
    real: Vec<PathBuf>,
    /// As the host spelt them, which may be through links.
    spelt: Vec<PathBuf>,
}

impl Folders {
    pub fn new<'a>(folders: impl IntoIterator<Item = &'a Path>) -> Self {
        let spelt: Vec<_> = folders.into_iter().filter_map(|it| path::absolute(Path::new(".").join(it)).ok()).collect();
        Self { real: spelt.iter().filter_map(|folder| folder.canonicalize().ok()).collect(), spelt }
    }

    fn hold(&self, place: &Path) -> bool {
        self.real.iter().any(|folder| place.starts_with(folder))
    }

    /// Whether a path leads to a folder, to a regular file or to nothing, inside one of them.
    ///
    /// It is followed step by step, and nothing off the way to them is looked at. So the answer does not tell what exists
    /// elsewhere.
    pub fn admit(&self, path: &Path) -> bool {
        let steps =
            |path: &Path| path.components().rev().map(|it| it.as_os_str().to_owned()).collect::<Vec<OsString>>();
        let (mut place, mut ahead, mut links) = (env::current_dir().unwrap_or_default(), steps(path), 0);
        while let Some(step) = ahead.pop() {
            match Path::new(&step).components().next() {
                Some(Component::ParentDir) => _ = place.pop(),
                Some(Component::CurDir) | None => {}
                Some(_) => place.push(&step),
            }
            let is_on_the_way = self.real.iter().chain(&self.spelt).any(|folder| folder.starts_with(&place));
            if !is_on_the_way && !self.hold(&place) && step != ".." && step != "." {
                return false;
            }
            match fs::symlink_metadata(&place).map(|metadata| metadata.file_type()) {
                Ok(kind) if kind.is_symlink() => {
                    let Some(target) = fs::read_link(&place).ok().filter(|_| links < MOST_LINKS) else { return false };
                    place.pop();
                    ahead.extend(steps(&target));
                    links += 1;
                }
                Ok(kind) if kind.is_dir() || kind.is_file() => {}
                Ok(_) => return false,
                // This may be a glob, which goes on from whatever it matches.
                Err(_) => return self.hold(&place) && ahead.iter().all(|step| step != ".."),
            }
        }
        self.hold(&place)
    }
}

/// The error for a functor that would have to come from a library.
pub(crate) fn foreign_functor(program: &Program, closures: &Closures) -> Option<Diagnostic> {
    let functor = program
        .functors
        .iter()
        .find(|functor| functor.function.is_none() && !closures.given.contains_key(&functor.name))?;
    let message = format!("a program in a sandbox cannot load `@{}` from a library", functor.name);
    let hint = misspelling(&functor.name, program, closures);
    let hint = hint.unwrap_or_else(|| "it can call only the functors that its host provides".into());
    Some(Diagnostic::error(functor.span, message).with_hint(hint).named(DENIED))
}

/// Refuses each directive that reaches outside. What the caller names itself is trusted.
pub(crate) fn check_directives(program: &Program, sources: &Sources, options: &Options) -> Result<(), Error> {
    let (facts, outputs) = (options.fact_dir.as_deref(), options.output_dir.as_deref());
    let (readable, writable) = (Folders::new(facts), Folders::new(outputs));
    let refuse = |io: &Io, what: String, hint: &str| {
        let diagnostic = Diagnostic::error(io.span, format!("a program in a sandbox cannot {what}")).with_hint(hint);
        Err(Error::in_program(ErrorKind::Denied, &diagnostic.named(DENIED), sources))
    };
    for relation in &program.relations {
        for io in relation.inputs.iter().filter(|io| io.origin != Origin::Caller) {
            check_unstarted(options)?;
            let hint = match facts {
                Some(_) => "it reads only regular files inside the folder of facts",
                None => "it has no folder of facts; whoever runs it can name one, or give it the rows",
            };
            let Place::File(name) = &io.place else { return refuse(io, "read standard input".into(), hint) };
            let found = || input_files(io, name, options).map_or(Vec::new(), |found| found.files);
            let is_inside = |path: &Path| readable.admit(path);
            // A search for the usual names starts from the `name` parameter.
            let named = [name, &io.name].map(|name| options.fact_folder().join(name));
            if is_uri(io, name)
                || !named[..if io.origin == Origin::Default { 2 } else { 1 }].iter().all(|path| is_inside(path))
                || !found().iter().all(|path| is_inside(path))
            {
                return refuse(io, format!("read {name}"), hint);
            }
        }
        for io in relation.outputs.iter().filter(|io| io.origin != Origin::Caller) {
            let (Place::File(name), Some(folder)) = (&io.place, options.output_folder()) else { continue };
            if is_uri(io, name) || !writable.admit(&folder.join(name)) {
                let hint = match outputs {
                    Some(_) => "it writes only regular files inside the output folder",
                    None => "it has no output folder; whoever runs it can name one",
                };
                return refuse(io, format!("write {name}"), hint);
            }
        }
    }
    Ok(())
}

/// The bytes that the outputs of one run may take together: files, databases and standard output.
#[derive(Debug)]
pub(crate) struct Quota {
    limit: u64,
    spent: AtomicU64,
}

impl Quota {
    pub fn new(limit: u64) -> Self {
        Self { limit, spent: AtomicU64::new(0) }
    }

    pub fn spend(&self, bytes: usize) -> Result<(), Error> {
        if self.spent.fetch_add(bytes as u64, Relaxed) + bytes as u64 <= self.limit {
            return Ok(());
        }
        Err(self.exhausted())
    }

    pub fn left(&self) -> u64 {
        self.limit.saturating_sub(self.spent.load(Relaxed))
    }

    pub fn exhausted(&self) -> Error {
        let limit = draupnir_cursors::show_bytes(self.limit);
        Error::out_of_disk(format!("the outputs have reached the sandbox's limit of {limit}"))
    }
}
