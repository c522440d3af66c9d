//! The `draupnir` command. It uses nothing but the engine's public API.

mod arguments;
mod commands;
mod console;
mod executable;
mod signals;
mod size;
mod souffle;
mod view;

use std::env;
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

use crate::arguments::{Arguments, Command};
use crate::souffle::Souffle;

fn main() -> ExitCode {
    let is_souffle =
        env::args_os().next().is_some_and(|called| Path::new(&called).file_name() == Some("souffle".as_ref()));
    let succeeded = |()| ExitCode::SUCCESS;
    let outcome =
        match if is_souffle { Command::Souffle(Box::new(Souffle::parse())) } else { Arguments::parse().command } {
            Command::Eval(arguments) => commands::eval(&arguments).map(succeeded),
            Command::Check(source) => commands::load(&source, &draupnir::Options::new()).map(|_| ExitCode::SUCCESS),
            Command::Explain(arguments) => commands::explain(&arguments).map(succeeded),
            Command::Souffle(arguments) => arguments.run(),
            Command::Completions { shell } => commands::completions(shell).map(succeeded),
        };
    outcome.unwrap_or_else(|failure| failure.report())
}
