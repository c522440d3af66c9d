//! The `draupnir` command. It uses nothing but the engine's public API.

mod arguments;
mod commands;
mod console;
mod signals;
mod size;

use std::process::ExitCode;

use clap::Parser;

use crate::arguments::{Arguments, Command};

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Eval(arguments) => commands::eval(&arguments),
        Command::Check(source) => commands::load(&source).map(drop),
        Command::Explain(arguments) => commands::explain(&arguments),
    };
    outcome.map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}
