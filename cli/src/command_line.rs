//! The subcommands, and their help.

use std::path::PathBuf;

use clap::{CommandFactory, Parser, Subcommand, ValueHint};
use clap_complete::Shell;

use crate::arguments::{Eval, Explain, ProgramFlags};
use crate::failure::{Failure, print};
use crate::souffle::Souffle;
use crate::stored::{self, DatabaseFlags};

const EXAMPLES: &str = "\
Examples:
  draupnir eval rules.dl -F facts -D out          Read facts/*.facts (or .csv, .parquet, ...) and write out/*.csv
  draupnir eval rules.dl -D-                      Print every output
  draupnir eval rules.dl --input edge=roads.csv --output path=paths.parquet
                                                  Name the files here; the format follows the name
  draupnir eval rules.dl --input 'edge=parts/*.tsv.gz' --output path=- | head
                                                  Read many files, and print bare rows
  draupnir eval rules.dl --memory 512M            Spill to disk what does not fit in 512 MiB
  draupnir eval theirs.dl --sandbox -F in -D out  Keep a program that you do not trust to those folders, and limit it
  draupnir eval rules.dl -F facts --db store      Also keep every relation, for the commands below
  draupnir update --db store --insert edge=new.csv --delete edge=old.csv
                                                  Change some inputs, and print how the outputs change
  draupnir query --db store 'path(1, y)'          Print the rows that match
  draupnir why --db store 'path(1, 9)'            Prove a fact, or show why it does not hold
  draupnir check rules.dl                         Find errors without evaluating
  draupnir explain rules.dl --format dot          Describe the plan for Graphviz

Exit status: 0 on success, 1 for an error in the program, the data or the run, 2 for a wrong command line,
3 if a commit stands but a later step failed, 4 if the disk left a commit uncertain, 130 after Ctrl-C, 143 after SIGTERM.";

const WATCH_EXAMPLE: &str = r#"Each line is one of these, and each commit is answered in the same form once it is durable:
  {"op":"insert","relation":"edge","row":[1,2]}
  {"op":"delete","relation":"edge","row":[1,2]}
  {"op":"commit"}

A transaction that has a bad line changes nothing, and is answered with {"op":"abort","line":7,"error":"..."}."#;

const COMPLETION_EXAMPLES: &str = "\
Examples:
  source <(draupnir completions bash)             In ~/.bashrc
  source <(draupnir completions zsh)              In ~/.zshrc, after compinit
  draupnir completions fish | source              In ~/.config/fish/config.fish";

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
    Check(ProgramFlags),
    /// Show the flow graph that a program would run as
    Explain(Explain),
    /// Insert and delete rows of a database at once, and print the net change of its outputs
    Update(stored::UpdateCommand),
    /// Read changes to a database as JSON Lines, and write those of its outputs after each commit
    #[command(after_help = WATCH_EXAMPLE)]
    Watch(DatabaseFlags),
    /// Print the rows of a database that match an atom or a conjunction
    Query(stored::QueryCommand),
    /// Print a proof of a fact of a database
    Why(stored::WhyCommand),
    /// Enter queries, facts and rules one at a time
    Repl(stored::repl::Repl),
    /// Check all of a database against its checksums
    Verify(DatabaseFlags),
    /// Free the space that a database no longer needs, as commits do by themselves in time
    Compact(DatabaseFlags),
    /// Run a program with the flags and defaults of Soufflé, as a link named `souffle` does
    Souffle(Box<Souffle>),
    /// Write the C++ headers with which a library of `stateful` functors compiles where Soufflé is not installed
    Headers {
        /// The folder to pass to the compiler with -I, created if it is missing
        #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
        folder: PathBuf,
    },
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = COMPLETION_EXAMPLES)]
    Completions {
        /// The shell
        shell: Shell,
    },
}

pub fn completions(shell: Shell) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "draupnir", &mut script);
    print(&String::from_utf8_lossy(&script))
}
