//! The commands that work on a database.

mod keys;
mod lines;
pub mod repl;
mod row;
pub mod watch;

use std::ffi::OsString;
use std::io::{self, Read};
use std::iter;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use draupnir::{Changes, Database, Goal, Inputs, Interrupt, Options, Proof, Relation};

use self::lines::RowPrinter;
use crate::arguments::{LibraryFlags, RunFlags, relation_and_file, threads};
use crate::failure::{Failure, cannot, print};
use crate::signals::Deadline;
use crate::terminal::warn;
use crate::{allocator, signals, size, terminal};

/// A row that is parsed takes many times its length, so the smallest budget has room for no longer one.
const LONGEST_ROW: usize = 1 << 20;

/// The flags of every command that opens a database.
#[derive(Args)]
pub struct DatabaseFlags {
    /// The folder of the database
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    db: PathBuf,
    #[command(flatten)]
    resources: ResourceFlags,
}

#[derive(Args)]
pub struct ResourceFlags {
    /// The number of threads, or `auto` for all cores [default: auto]
    #[arg(short, long, value_name = "N", value_parser = threads, allow_negative_numbers = true)]
    jobs: Option<NonZero<usize>>,
    /// The memory budget in binary units, such as 512M or 4G [default: half of what the process may use]
    #[arg(long, value_name = "SIZE", env = "DRAUPNIR_MEMORY", value_parser = size::budget)]
    memory: Option<usize>,
    #[command(flatten)]
    limits: RunFlags,
    #[command(flatten)]
    libraries: LibraryFlags,
    /// Show no warnings, only errors
    #[arg(short, long)]
    quiet: bool,
}

#[derive(Args)]
pub struct UpdateCommand {
    #[command(flatten)]
    stored: DatabaseFlags,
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
pub struct QueryCommand {
    #[command(flatten)]
    stored: DatabaseFlags,
    /// An atom such as 'path(1, y)', or a conjunction such as 'path(x, y), !edge(x, y)'
    query: String,
}

#[derive(Args)]
pub struct WhyCommand {
    #[command(flatten)]
    stored: DatabaseFlags,
    /// A fact such as 'path(1, 9)', or the name of a relation
    fact: String,
    /// After a relation, a row as `query` prints it, as one argument or as one for each value; `-` reads it from stdin
    #[arg(allow_negative_numbers = true)]
    row: Vec<OsString>,
    /// Leave out the steps of a proof that are deeper than this, where the fact has the depth 0
    #[arg(long, value_name = "N")]
    depth: Option<usize>,
    /// The form of the proof
    #[arg(long, default_value = "text", value_parser = ["text", "json"])]
    format: String,
}

impl ResourceFlags {
    /// The options of the engine. This also readies the process for them.
    fn options(&self, interrupt: Interrupt) -> Options {
        terminal::set_quiet(self.quiet);
        allocator::fit_budget(self.memory);
        let options = self.libraries.apply(self.limits.apply(Options::new())).interrupt(interrupt);
        let options = options.on_commit(signals::on_commit);
        let options = self.jobs.iter().fold(options, |options, jobs| options.threads(jobs.get()));
        self.memory.map(size::for_engine).into_iter().fold(options, Options::memory)
    }

    /// The engine keeps to the time limit by itself, unless a pipe stalls.
    fn deadline(&self) -> Option<Deadline> {
        self.limits.timeout.map(signals::enforce)
    }
}

impl DatabaseFlags {
    fn open(&self) -> Result<Database, Failure> {
        let options = self.resources.options(signals::watch());
        Ok(Database::open(&self.db, &options).inspect(|database| warn(database.report().warnings()))?)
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

/// The deleted rows of each output after the word `minus`, and then the inserted ones after `plus`.
fn signed<'a>(changes: &'a Changes, minus: &'a str, plus: &'a str) -> impl Iterator<Item = (&'a str, &'a Relation)> {
    iter::repeat(minus).zip(changes.deleted()).chain(iter::repeat(plus).zip(changes.inserted()))
}

impl UpdateCommand {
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
        let mut lines = RowPrinter::new();
        let written = signed(&changes, "-", "+")
            .try_for_each(|(sign, relation)| lines.tabbed(&[sign, relation.name()], relation));
        lines.finish(written).map_err(Failure::after_commit)
    }
}

impl QueryCommand {
    pub fn run(&self) -> Result<(), Failure> {
        let _running = self.stored.resources.deadline();
        let rows = self.stored.open()?.snapshot()?.query(&self.query)?;
        let mut lines = RowPrinter::new();
        let written = lines.tabbed(&[], &rows);
        lines.finish(written)
    }
}

impl WhyCommand {
    pub fn run(&self) -> Result<(), Failure> {
        let _running = self.stored.resources.deadline();
        let goal = self.depth.into_iter().fold(self.goal()?, Goal::depth);
        let proof = self.stored.open()?.snapshot()?.why_with(&goal)?;
        print(&(if self.format == "json" { proof.to_json() } else { proof.to_string() } + "\n"))?;
        if proof.holds() { Ok(()) } else { Err(does_not_hold(&proof)) }
    }

    fn goal(&self) -> Result<Goal, Failure> {
        let line = match &self.row[..] {
            [] => return Ok(Goal::fact(&self.fact)),
            [only] if only == "-" => {
                let mut line = Vec::new();
                io::stdin()
                    .take(LONGEST_ROW as u64 + 1)
                    .read_to_end(&mut line)
                    .map_err(cannot("read standard input"))?;
                match line.len() {
                    0 => return Err(Failure::Usage("standard input has no row".into())),
                    1..=LONGEST_ROW => line,
                    _ => {
                        return Err(Failure::Usage(
                            "standard input has more than the 1 MiB that one row may have".into(),
                        ));
                    }
                }
            }
            values => values.join("\t".as_ref()).into_encoded_bytes(),
        };
        Ok(Goal::row(&self.fact, line))
    }
}

/// Says on standard error that a fact does not hold, once its causes have been printed.
fn does_not_hold(proof: &Proof) -> Failure {
    terminal::complain(&format_args!("error: `{}` does not hold", proof.steps()[0].text()));
    Failure::Status(1)
}
