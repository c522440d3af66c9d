//! Whether a path stays inside some folders, whatever links it has.

use std::ffi::OsString;
use std::path::{self, Component, Path, PathBuf};
use std::{env, fs};

/// As many links as Linux follows.
const MOST_LINKS: usize = 40;

/// Some folders that may be entered.
pub struct Folders {
    real: Vec<PathBuf>,
    /// As the host spelt them, which may be through links.
    spelt: Vec<PathBuf>,
}

impl Folders {
    /// The folders, with their links resolved.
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
        let mut place = env::current_dir().unwrap_or_default();
        let mut ahead = steps(path);
        let mut links = 0;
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
