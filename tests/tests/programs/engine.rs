//! Runs the engine through its public API, from fact files to output files.

use std::error::Error;
use std::fs;
use std::sync::Arc;

use draupnir::testing::{Forced, Tuning, tune};
use draupnir::{ErrorKind, Inputs, Monitor, Options, Program, WordSize};
use draupnir_tests::outcome::{Files, OPEN, Outcome, Results};
use draupnir_tests::plain::Plain;
use draupnir_tests::reference::declarations;
use draupnir_tests::seeds::caught;
use draupnir_tests::types::word_size;
use draupnir_tests::value::Tuples;
use tempfile::TempDir;

use crate::components::{PREFIX, wrapped};
use crate::{kept, profile};

/// Room to spare, and the same on every machine.
const MEMORY: usize = 256 << 20;

/// What stands behind the data operators.
#[derive(Clone, Copy, Debug)]
pub enum Backings {
    /// Whatever the scheduler picks.
    Chosen,
    Morsels,
    Hash,
    Tree,
    /// The backing that only the tests know.
    Plain,
}

pub const BACKINGS: [Backings; 5] =
    [Backings::Chosen, Backings::Morsels, Backings::Hash, Backings::Tree, Backings::Plain];

/// Everything about a run that must not change its result.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub threads: usize,
    pub backing: Backings,
    pub spill_everything: bool,
    pub miniature: bool,
    pub planner_seed: Option<u64>,
    pub sorted: bool,
    /// Only for generated programs.
    pub in_components: bool,
    /// Whether the outputs are read through the library, and not from files.
    pub kept: bool,
    /// Whether functions run as they are written.
    pub unoptimised: bool,
}

impl Settings {
    /// What users get.
    pub fn plain(threads: usize) -> Self {
        let (spill_everything, miniature, planner_seed, sorted, in_components, kept, unoptimised) = Default::default();
        Self {
            threads,
            backing: Backings::Chosen,
            spill_everything,
            miniature,
            planner_seed,
            sorted,
            in_components,
            kept,
            unoptimised,
        }
    }

    fn options(self) -> Options {
        let forced = match self.backing {
            Backings::Chosen => None,
            Backings::Morsels => Some(Forced::Morsels),
            Backings::Hash => Some(Forced::Hash),
            Backings::Tree => Some(Forced::Tree),
            Backings::Plain => Some(Forced::Custom(Arc::new(|arity, merge| Box::new(Plain::new(arity, merge))))),
        };
        let Self { spill_everything, miniature, planner_seed: seed, .. } = self;
        let options = Options::new().threads(self.threads).memory(MEMORY).sorted(self.sorted);
        tune(options, Tuning { forced, spill_everything, miniature, seed, ..Tuning::default() })
    }
}

/// Checks a test's program at the width that it asks for.
pub fn parse(program: &str, settings: Settings) -> Result<Program, draupnir::Error> {
    let size = if word_size(program).bits() == 32 { WordSize::Bits32 } else { WordSize::Bits64 };
    let text = if settings.in_components { wrapped(program) } else { program.into() };
    let chosen = draupnir::Settings::new().word_size(size).pragma("no-warn", "");
    Program::parse_with("program.dl", text, &if settings.unoptimised { chosen.unoptimised() } else { chosen })
}

/// A program with its fact files on disk.
pub struct Stage<'a> {
    program: &'a str,
    facts: TempDir,
}

impl<'a> Stage<'a> {
    pub fn new(program: &'a str, files: &Files) -> Self {
        let facts = tempfile::tempdir().expect("a folder for the facts");
        for (name, text) in files {
            fs::write(facts.path().join(name), text).expect("room for the facts");
            fs::hard_link(facts.path().join(name), facts.path().join(format!("{PREFIX}{name}")))
                .expect("a second name");
        }
        Self { program, facts }
    }

    /// Puts in `expected` the rows that one plain run gives the open relations.
    pub fn settled(&self, expected: Outcome) -> Outcome {
        match self.program.contains(&format!(".decl {OPEN}")).then(|| caught(|| self.run(Settings::plain(1)))) {
            Some(Ok(Ok(outcome))) => expected.with_open_rows_of(&outcome),
            _ => expected,
        }
    }

    /// Says how a run departs from `expected`. A panic, or an error that is no failed operation, always does.
    pub fn check(&self, settings: Settings, expected: &Outcome) -> Result<(), String> {
        let outcome = caught(|| self.run(settings))?.map_err(|error| error.to_string())?;
        expected.difference(&outcome).map_or(Ok(()), Err)
    }

    fn run(&self, settings: Settings) -> Result<Outcome, Box<dyn Error>> {
        let outputs = tempfile::tempdir()?;
        let options = settings.options().exact_files(true).fact_dir(self.facts.path()).output_dir(outputs.path());
        // A miniature run takes the most paths through the scheduler, so it is the one that is profiled. But with a
        // profile no stratum runs ahead, so half of those that could have none.
        let may_run_ahead = settings.threads > 1 && !settings.spill_everything && self.program.len().is_multiple_of(2);
        let monitor = (settings.miniature && !may_run_ahead).then(Monitor::profiling);
        let (program, options) =
            (parse(self.program, settings)?, monitor.iter().cloned().fold(options, Options::monitor));
        let outcome = match settings.kept {
            true => {
                program.eval(Inputs::new(), &options).map(|kept| (kept.report().clone(), kept.relations().to_vec()))
            }
            false => program.run(&options).map(|report| (report, Vec::new())),
        };
        monitor.iter().for_each(profile::check);
        let (report, kept) = match outcome {
            Err(error) if error.kind() == ErrorKind::Evaluation => {
                return match fs::read_dir(outputs.path())?.next() {
                    Some(entry) => Err(format!("a failed run left {:?}: {error}", entry?.file_name()).into()),
                    None => Ok(Outcome::Failed(error.to_string())),
                };
            }
            report => report?,
        };

        let sizes = report.sizes().map(|(name, size)| (name.replace(PREFIX, ""), size as usize)).collect();
        let mut results = Results { sizes, ..Results::default() };
        for relation in &kept {
            results.outputs.insert(relation.name().replace(PREFIX, ""), kept::read(relation, settings.sorted)?);
        }
        let relations = declarations(self.program).map_err(|stop| format!("{stop:?}"))?;
        for entry in fs::read_dir(outputs.path())? {
            let path = entry?.path();
            let file = path.file_name().unwrap_or_default().to_string_lossy().replace(PREFIX, "");
            let relation = relations.iter().find(|relation| file == format!("{}.csv", relation.name));
            let relation = relation.ok_or_else(|| format!("{} is no output", path.display()))?;
            let mut tuples = Tuples::new();
            for row in relation.read_lines(&fs::read(&path)?, b'\t')? {
                if settings.sorted && tuples.last().is_some_and(|last| *last > row) {
                    return Err(format!("{} has {row:?} out of order", relation.name).into());
                }
                if let Some(twice) = tuples.replace(row) {
                    return Err(format!("{} has {twice:?} twice", relation.name).into());
                }
            }
            results.outputs.insert(relation.name.clone(), tuples);
        }
        Ok(Outcome::Finished(results))
    }
}
