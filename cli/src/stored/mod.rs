//! The commands that work on a database.

mod lines;
pub mod repl;
mod row;
pub mod watch;

use std::num::NonZero;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum, ValueHint};
use draupnir::{Database, Inputs, Interrupt, Options};

use self::lines::Lines;
use crate::arguments::{Libraries, Limits, relation_and_file, threads};
use crate::console::warn;
use crate::failure::{Failure, print};
use crate::signals::Deadline;
use crate::{console, room, signals, size};

/// What all of them take.
#[derive(Args)]
pub struct Stored {
    /// The folder of the database
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    db: PathBuf,
    #[command(flatten)]
    resources: Resources,
}

#[derive(Args)]
pub struct Resources {
    /// The number of threads, or `auto` for all cores [default: auto]
    #[arg(short, long, value_name = "N", value_parser = threads, allow_negative_numbers = true)]
    jobs: Option<NonZero<usize>>,
    /// The memory budget in binary units, such as 512M or 4G [default: half of what the process may use]
    #[arg(long, value_name = "SIZE", env = "DRAUPNIR_MEMORY", value_parser = size::budget)]
    memory: Option<usize>,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    libraries: Libraries,
    /// Show no warnings, only errors
    #[arg(short, long)]
    quiet: bool,
}

#[derive(Args)]
pub struct Update {
    #[command(flatten)]
    stored: Stored,
    /// Add the rows of a file or a glob, or `-` for stdin, after all deletions; may be repeated
    #[arg(long, value_name = "REL=FILE", value_parser = relation_and_file)]
    insert: Vec<(String, PathBuf)>,
    /// Take the rows of such a file away; may be repeated
    #[arg(long, value_name = "REL=FILE", value_parser = relation_and_file)]
    delete: Vec<(String, PathBuf)>,
    /// Read the files with these parameters of `.input`, such as 'headers=false', and not with the stored ones
    #[arg(long, value_name = "PARAMETERS")]
    with: Option<String>,
}

#[derive(Args)]
pub struct Query {
    #[command(flatten)]
    stored: Stored,
    /// An atom such as 'path(1, y)', or a conjunction such as 'path(x, y), !edge(x, y)'
    query: String,
}

#[derive(Args)]
pub struct Why {
    #[command(flatten)]
    stored: Stored,
    /// A fact, such as 'path(1, 9)'
    fact: String,
    /// The form of the proof
    #[arg(long, value_enum, default_value_t = ProofFormat::Text)]
    format: ProofFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum ProofFormat {
    Text,
    Json,
}

impl Resources {
    /// It also readies the process for them.
    fn options(&self, interrupt: Interrupt) -> Options {
        console::set_quiet(self.quiet);
        self.memory.into_iter().for_each(room::make);
        let options = self.libraries.apply(self.limits.apply(Options::new())).interrupt(interrupt);
        let options = options.on_commit(signals::on_commit);
        let options = self.jobs.iter().fold(options, |options, jobs| options.threads(jobs.get()));
        self.memory.map(room::for_engine).into_iter().fold(options, Options::memory)
    }

    /// The engine keeps to the time limit by itself, unless a pipe stalls.
    fn deadline(&self) -> Option<Deadline> {
        self.limits.timeout.map(signals::enforce)
    }
}

impl Stored {
    fn open(&self) -> Result<Database, Failure> {
        let database = Database::open(&self.db, &self.resources.options(signals::watch()))?;
        warn(database.report().warnings());
        Ok(database)
    }

    pub fn verify(&self) -> Result<(), Failure> {
        let _running = self.resources.deadline();
        self.open()?.verify()?;
        print(&format!("{} is sound\n", self.db.display()))
    }

    pub fn compact(&self) -> Result<(), Failure> {
        Ok(self.open()?.compact()?)
    }
}

impl Update {
    pub fn run(&self) -> Result<(), Failure> {
        if self.insert.iter().chain(&self.delete).filter(|(_, file)| file == Path::new("-")).count() > 1 {
            return Err(Failure::Usage("only one input can be read from standard input".into()));
        }
        let files = |files: &[(String, PathBuf)]| {
            files.iter().fold(Inputs::new(), |inputs, (name, file)| inputs.file(name, file))
        };
        let _running = self.stored.resources.deadline();
        let mut transaction = self.stored.open()?.transaction()?;
        self.with.iter().for_each(|parameters| transaction.read_with(parameters));
        transaction.delete(files(&self.delete))?;
        transaction.insert(files(&self.insert))?;
        let changes = signals::settle(transaction.commit())?;
        warn(changes.report().warnings());
        let mut lines = Lines::new();
        let signed = [("-", changes.deleted()), ("+", changes.inserted())];
        let mut all =
            signed.iter().flat_map(|(sign, relations)| relations.iter().map(move |relation| (sign, relation)));
        let written = all.try_for_each(|(sign, relation)| lines.tabbed(&[sign, relation.name()], relation));
        lines.finish(written).map_err(Failure::after_commit)
    }
}

impl Query {
    pub fn run(&self) -> Result<(), Failure> {
        let _running = self.stored.resources.deadline();
        let (rows, mut lines) = (self.stored.open()?.snapshot()?.query(&self.query)?, Lines::new());
        let written = lines.tabbed(&[], &rows);
        lines.finish(written)
    }
}

impl Why {
    pub fn run(&self) -> Result<(), Failure> {
        let _running = self.stored.resources.deadline();
        let proof = self.stored.open()?.snapshot()?.why(&self.fact)?;
        print(&match self.format {
            ProofFormat::Text => format!("{proof}\n"),
            ProofFormat::Json => proof.to_json() + "\n",
        })
    }
}
