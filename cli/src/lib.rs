//! The `draupnir` command, for its binary and for the Python package: no stable API. It uses nothing but the engine's
//! public API.

mod allocator;
mod arguments;
mod command_line;
mod commands;
mod executable;
mod failure;
mod headers;
mod reporting;
mod signals;
pub mod size;
mod souffle;
mod startup_code;
mod stored;
mod terminal;
mod trial;

use std::backtrace::Backtrace;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, panic};

use clap::Parser;
use draupnir::Options;
use parking_lot::Mutex;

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
    panic::set_hook(Box::new(|panic| *LATEST.lock() = format!("internal error: {panic}\n{}", Backtrace::capture())));
    panic::catch_unwind(|| run(arguments)).unwrap_or_else(|panic| {
        terminal::complain(&LATEST.lock());
        panic::resume_unwind(panic)
    })
}

fn run(arguments: &[OsString]) -> u8 {
    allocator::fit_address_space();
    let command = match arguments.first().and_then(|called| Path::new(called).file_name()) {
        Some(name) if name == "souffle" => Command::Souffle(Box::new(Souffle::parse_from(arguments))),
        _ => Arguments::parse_from(arguments).command,
    };
    let outcome = match command {
        Command::Eval(arguments) => commands::eval(&arguments),
        Command::Check(source) => commands::load(&source.program, &source.settings(), &Options::new()).map(drop),
        Command::Explain(arguments) => commands::explain(&arguments),
        Command::Update(arguments) => arguments.run(),
        Command::Watch(arguments) => stored::watch::run(&arguments),
        Command::Query(arguments) => arguments.run(),
        Command::Why(arguments) => arguments.run(),
        Command::Repl(arguments) => arguments.run(),
        Command::Verify(arguments) => arguments.verify(),
        Command::Compact(arguments) => arguments.compact(),
        Command::Souffle(arguments) => arguments.run(),
        Command::Headers { folder } => headers::write(&folder),
        Command::Completions { shell } => command_line::completions(shell),
    };
    outcome.map_or_else(|failure| failure.report(), |()| 0)
}
