//! The `draupnir` command. It uses nothing but the engine's public API.

mod arguments;
mod commands;
mod console;
mod executable;
mod room;
mod signals;
mod size;
mod souffle;
mod view;

use std::backtrace::Backtrace;
use std::env;
use std::panic;
use std::path::Path;
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use clap::Parser;

use crate::arguments::{Arguments, Command};
use crate::souffle::Souffle;

fn main() -> ExitCode {
    // The engine turns a decoder's panic at a damaged file into an error. So a panic is shown only if it gets here.
    static LATEST: Mutex<String> = Mutex::new(String::new());
    let latest = || LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    panic::set_hook(Box::new(move |panic| *latest() = format!("internal error: {panic}\n{}", Backtrace::capture())));
    panic::catch_unwind(run).unwrap_or_else(|panic| {
        console::complain(&latest());
        panic::resume_unwind(panic)
    })
}

fn run() -> ExitCode {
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
