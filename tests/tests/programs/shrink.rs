//! Cuts a program and its data down to what still shows a mismatch.

use std::path::Path;
use std::{fs, io};

use draupnir_tests::outcome::{Files, Outcome};
use draupnir_tests::reference::{Database, Stop};
use draupnir_tests::seeds::caught;

use crate::engine::{Settings, Stage, parse};

/// Several times what the generator allows a whole program, because fewer facts can mean more work under negation.
const STEPS: u64 = 5_000_000;

/// A file is cut into at most this many parts, which bounds the runs that shrinking takes.
const MOST_PARTS: usize = 32;

/// A run in which the engine departs from the reference.
#[derive(Clone)]
pub struct Mismatch {
    pub program: String,
    pub files: Files,
    pub settings: Settings,
    pub difference: String,
}

impl Mismatch {
    /// Drops settings, lines of the program and lines of the files, as long as some mismatch remains.
    pub fn shrunk(mut self) -> Self {
        // What a cut makes invalid must not pass for a mismatch, unless being refused is the mismatch.
        let accepted = self.is_accepted();
        self.attempt(accepted, |case| case.settings.planner_seed = None);
        self.attempt(accepted, |case| case.settings.spill_everything = false);
        self.attempt(accepted, |case| case.settings.in_components = false);
        self.attempt(accepted, |case| case.settings.sorted = false);
        self.attempt(accepted, |case| case.settings.miniature = false);
        self.attempt(accepted, |case| case.settings.threads = 1);
        self.attempt(accepted, |case| case.settings.backing = Settings::plain(1).backing);
        for _ in 0..2 {
            for line in (0..self.program.lines().count()).rev() {
                let kept = self.program.split_inclusive('\n').enumerate().filter(|&(index, _)| index != line);
                let program = kept.map(|(_, text)| text).collect();
                self.attempt(accepted, |case| case.program = program);
            }
        }
        for name in self.files.clone().into_keys() {
            if !self.attempt(accepted, |case| drop(case.files.remove(&name))) {
                self.shrink_file(accepted, &name);
            }
        }
        self
    }

    /// Writes `program.dl` and the fact files.
    pub fn save(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        fs::write(folder.join("program.dl"), &self.program)?;
        self.files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))
    }

    fn shrink_file(&mut self, accepted: bool, name: &str) {
        let text = self.files[name].clone();
        let mut lines: Vec<&[u8]> = text.split_inclusive(|&byte| byte == b'\n').collect();
        let mut part = lines.len();
        while part > 0 && lines.len() / part <= MOST_PARTS {
            for start in (0..lines.len()).step_by(part).rev() {
                let rest = [&lines[..start], &lines[lines.len().min(start + part)..]].concat();
                if self.attempt(accepted, |case| drop(case.files.insert(name.to_owned(), rest.concat()))) {
                    lines = rest;
                }
            }
            part /= 2;
        }
    }

    fn is_accepted(&self) -> bool {
        caught(|| parse(&self.program, self.settings).is_ok()) == Ok(true)
    }

    /// Makes a change if there is a mismatch after it.
    fn attempt(&mut self, accepted: bool, change: impl FnOnce(&mut Self)) -> bool {
        let mut changed = self.clone();
        change(&mut changed);
        if accepted && !changed.is_accepted() {
            return false;
        }
        let expected = match Database::default().extended(&changed.program, &changed.files, STEPS) {
            Ok(database) => Outcome::Finished(database.results()),
            Err(Stop::Failed(cause)) => Outcome::Failed(cause),
            Err(Stop::Invalid(_) | Stop::TooLong) => return false,
        };
        let stage = Stage::new(&changed.program, &changed.files);
        let Err(difference) = stage.check(changed.settings, &stage.settled(expected)) else {
            return false;
        };
        *self = Self { difference, ..changed };
        true
    }
}
