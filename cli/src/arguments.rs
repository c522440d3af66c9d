//! The command line.

use std::num::NonZero;
use std::path::PathBuf;
use std::thread;

use clap::{Args, Parser, Subcommand, ValueEnum};
use draupnir::{ExplainFormat, Options};

use crate::size;

const EXAMPLES: &str = "\
Examples:
  draupnir eval rules.dl -F facts -D out     Read facts/*.facts and write out/*.csv
  draupnir eval rules.dl -D-                 Print every output
  draupnir eval rules.dl --memory 512M       Spill to disk what does not fit in 512 MiB
  draupnir check rules.dl                    Find errors without evaluating
  draupnir explain rules.dl --format dot     Describe the plan for Graphviz

Exit status: 0 on success, 1 for an error in the program, the data or the run, 2 for a wrong command line,
130 after Ctrl-C, 143 after SIGTERM.";

/// A Datalog engine that runs in parallel, inside a memory budget.
#[derive(Parser)]
#[command(name = "draupnir", version, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Evaluate a program
    #[command(after_help = EXAMPLES)]
    Eval(Eval),
    /// Report a program's errors and warnings, and evaluate nothing
    Check {
        /// The file of rules
        program: PathBuf,
    },
    /// Show the flow graph that a program would run as
    Explain(Explain),
}

#[derive(Args)]
pub struct Eval {
    #[command(flatten)]
    pub job: Job,
    /// Where `.output` writes, created if it is missing; `-` is stdout [default: .]
    #[arg(short = 'D', long, value_name = "DIR")]
    pub output_dir: Option<PathBuf>,
    /// The number of threads, or `auto` for all cores [default: auto]
    #[arg(short, long, value_name = "N", value_parser = threads, allow_negative_numbers = true)]
    pub jobs: Option<NonZero<usize>>,
    /// Where to spill [default: a temporary folder that is not held in RAM]
    #[arg(long, value_name = "DIR")]
    pub temp_dir: Option<PathBuf>,
    /// The most that scratch files may take, such as 20G [default: no limit]
    #[arg(long, value_name = "SIZE", value_parser = size::bytes)]
    pub max_disk: Option<usize>,
    /// Write the rows of each output in the order of their values
    #[arg(long)]
    pub sorted: bool,
}

fn threads(text: &str) -> Result<NonZero<usize>, &'static str> {
    match text {
        "auto" => Ok(thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN)),
        _ => text.parse().map_err(|_| "expected a number of threads from 1 up, or `auto` for all cores"),
    }
}

#[derive(Args)]
pub struct Explain {
    #[command(flatten)]
    pub job: Job,
    /// The form of the description
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
}

/// What a plan depends on.
#[derive(Args)]
pub struct Job {
    /// The file of rules
    pub program: PathBuf,
    /// Where `.input` reads [default: .]
    #[arg(short = 'F', long, value_name = "DIR")]
    fact_dir: Option<PathBuf>,
    /// The memory budget in binary units, such as 512M or 4G [default: half of what the process may use]
    #[arg(long, value_name = "SIZE", value_parser = size::budget)]
    memory: Option<usize>,
}

impl Job {
    pub fn options(&self) -> Options {
        let options = Options::new().fact_dir(self.fact_dir.clone().unwrap_or_default());
        self.memory.into_iter().fold(options, Options::memory)
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Dot,
    Json,
}

impl From<Format> for ExplainFormat {
    fn from(format: Format) -> Self {
        match format {
            Format::Text => Self::Text,
            Format::Dot => Self::Dot,
            Format::Json => Self::Json,
        }
    }
}
