//! The `draupnir` command, for its binary and for the Python package: no stable API. It uses nothing but the engine's
//! public API.

mod arguments;
mod command_line;
mod commands;
mod console;
mod executable;
mod failure;
mod room;
mod signals;
pub mod size;
mod souffle;
mod stored;
mod view;

use std::backtrace::Backtrace;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, panic};

use clap::Parser;

use crate::command_line::{Arguments, Command};
use crate::souffle::Souffle;

/// The script through which an interpreter was made to run the command, if one was.
static SCRIPT: OnceLock<PathBuf> = OnceLock::new();

/// Runs the command, and gives its exit status.
pub fn main() -> u8 {
    guarded(&env::args_os().collect::<Vec<_>>())
}

/// Runs the command in a process that also holds an interpreter, and that ends afterwards. The first argument is its
/// script.
pub fn main_in_interpreter(arguments: Vec<OsString>) -> u8 {
    SCRIPT.get_or_init(|| arguments.first().and_then(|script| std::path::absolute(script).ok()).unwrap_or_default());
    guarded(&arguments)
}

fn guarded(arguments: &[OsString]) -> u8 {
    // The engine turns a decoder's panic at a damaged file into an error. So a panic is shown only if it gets here.
    static LATEST: Mutex<String> = Mutex::new(String::new());
    let latest = || LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    panic::set_hook(Box::new(move |panic| *latest() = format!("internal error: {panic}\n{}", Backtrace::capture())));
    panic::catch_unwind(|| run(arguments)).unwrap_or_else(|panic| {
        console::complain(&latest());
        panic::resume_unwind(panic)
    })
}

fn run(arguments: &[OsString]) -> u8 {
    room::fit_address_space();
    let command = match arguments.first().and_then(|called| Path::new(called).file_name()) {
        Some(name) if name == "souffle" => Command::Souffle(Box::new(Souffle::parse_from(arguments))),
        _ => Arguments::parse_from(arguments).command,
    };
    let succeeded = |()| 0;
    let outcome = match command {
        Command::Eval(arguments) => commands::eval(&arguments).map(succeeded),
        Command::Check(source) => {
            commands::load(&source.program, &source.settings(), &draupnir::Options::new()).map(|_| 0)
        }
        Command::Explain(arguments) => commands::explain(&arguments).map(succeeded),
        Command::Update(arguments) => arguments.run().map(succeeded),
        Command::Watch(arguments) => stored::watch::run(&arguments),
        Command::Query(arguments) => arguments.run().map(succeeded),
        Command::Why(arguments) => arguments.run().map(succeeded),
        Command::Repl(arguments) => arguments.run(),
        Command::Verify(arguments) => arguments.verify().map(succeeded),
        Command::Compact(arguments) => arguments.compact().map(succeeded),
        Command::Souffle(arguments) => arguments.run(),
        Command::Completions { shell } => command_line::completions(shell).map(succeeded),
    };
    outcome.unwrap_or_else(|failure| failure.report())
}
