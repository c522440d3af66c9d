//! What each command does, and how it ends.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell;
use draupnir::{Database, Diagnostic, ErrorKind, Inputs, Options, Program, Report, Settings};

use crate::arguments::{Arguments, Eval, Explain, Source};
use crate::console::{self, LenientStdout, Stdout, complain};
use crate::{room, signals};

/// Why a command failed.
pub enum Failure {
    Engine(draupnir::Error),
    /// What the command itself could not do, and why.
    Io(String, io::Error),
    /// What was asked makes no sense, in a way that no one flag shows.
    Usage(String),
    /// A step that came after a commit, which stands.
    AfterCommit(Box<Failure>),
}

impl From<draupnir::Error> for Failure {
    fn from(error: draupnir::Error) -> Self {
        Self::Engine(error)
    }
}

impl Failure {
    pub fn after_commit(self) -> Self {
        Self::AfterCommit(Box::new(self))
    }

    /// Says what happened, and returns the exit status.
    pub fn report(&self) -> u8 {
        match self {
            // Whoever closed the pipe knows.
            Self::Engine(error) if is_closed_pipe(error) => {}
            Self::Engine(error) => complain(error),
            Self::Io(action, cause) => complain(&format_args!("error: cannot {action}: {cause}")),
            Self::Usage(fault) => complain(&format_args!("error: {fault}")),
            Self::AfterCommit(failure) => {
                failure.report();
                complain(&"note: the commit stands");
            }
        }
        match self {
            Self::Usage(_) => 2,
            Self::AfterCommit(_) => signals::COMMITTED,
            Self::Engine(error) if error.kind() == ErrorKind::Unsynced => signals::UNCERTAIN,
            Self::Engine(error) if error.kind() == ErrorKind::BadOption => 2,
            Self::Engine(error) if error.kind() == ErrorKind::Interrupted => signals::status(),
            _ => 1,
        }
    }
}

/// Checks a program, and prints the warnings that hold under some options.
pub fn load(path: &Path, settings: &Settings, options: &Options) -> Result<Program, Failure> {
    let program = Program::from_file_with(path, settings)?;
    warn(&program.warnings_under(options));
    Ok(program)
}

pub fn eval(arguments: &Eval) -> Result<(), Failure> {
    console::set_quiet(arguments.view.quiet);
    let options = arguments.limits.apply(arguments.job.options()).interrupt(signals::watch());
    let options = arguments.jobs.iter().fold(options, |options, jobs| options.threads(jobs.get()));
    let guard = (arguments.guard_formulas || arguments.no_guard_formulas).then_some(arguments.guard_formulas);
    let options = guard.into_iter().fold(arguments.files.apply(options), Options::guard_formulas);
    let _running = arguments.limits.timeout.map(signals::enforce);
    let program = load(&arguments.job.source.program, &arguments.job.settings(), &options)?;
    let folder = output_folder(arguments.output_dir.as_deref(), &program, &arguments.job.source);
    if let Some(folder) = folder.filter(|folder| folder.as_os_str() != "-") {
        let action = || format!("create the output folder {}", folder.display());
        fs::create_dir_all(folder).map_err(|cause| Failure::Io(action(), cause))?;
    }
    arguments.job.memory.into_iter().for_each(room::make);
    let options = with_output_folder(options, folder);
    arguments.view.check_files(|path| program.uses_file(path, &options))?;
    let finish = |report: Report| {
        warn(report.warnings());
        print_sizes(report)
    };
    if let Some(db) = &arguments.db {
        let options = options.replace_database(arguments.replace).on_commit(signals::on_commit);
        let create =
            |options: &Options| Database::create_with_outputs(db, &program, Inputs::new(), options, &mut LenientStdout);
        let database = arguments.view.watch(options, |options| Ok(signals::settle(create(options))?))?;
        return finish(database.report().clone()).map_err(Failure::after_commit);
    }
    let report = arguments.view.watch(options, |options| match arguments.files.writes_files() {
        true => Ok(Some(program.run_with_stdout(options, &mut LenientStdout)?)),
        false => run(&program, options, folder),
    })?;
    report.map_or(Ok(()), finish)
}

/// The folder that a flag gives, or else the pragma of a program that is trusted.
pub fn output_folder<'a>(flag: Option<&'a Path>, program: &'a Program, source: &Source) -> Option<&'a Path> {
    flag.or(program.pragma("output-dir").filter(|_| !source.sandbox).map(Path::new))
}

fn with_output_folder(options: Options, folder: Option<&Path>) -> Options {
    match folder {
        Some(folder) if folder.as_os_str() == "-" => options.outputs_to_stdout(true),
        _ => folder.into_iter().fold(options, Options::output_dir),
    }
}

/// Evaluates a program for an output folder, or for `-`. There is no report if whoever read `-` has gone.
pub fn run(program: &Program, options: &Options, folder: Option<&Path>) -> Result<Option<Report>, Failure> {
    let options = &with_output_folder(options.clone(), folder);
    if folder.is_none_or(|folder| folder.as_os_str() != "-") {
        return Ok(Some(program.run_with_stdout(options, &mut LenientStdout)?));
    }
    match program.run_with_stdout(options, &mut Stdout) {
        // There is no file to write, and the reader has all that it wants.
        Err(error) if is_closed_pipe(&error) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

pub fn print_sizes(report: Report) -> Result<(), Failure> {
    print(&report.sizes().map(|(name, count)| format!("{name}\t{count}\n")).collect::<String>())
}

pub fn explain(arguments: &Explain) -> Result<(), Failure> {
    let options = arguments.files.apply(arguments.job.options());
    let program = load(&arguments.job.source.program, &arguments.job.settings(), &options)?;
    let plan = program.explain(arguments.format.into(), &options)?;
    warn(program.explain_warning(&options).as_slice());
    print(&format!("{}\n", plan.trim_end()))
}

pub fn completions(shell: Shell) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "draupnir", &mut script);
    print(&String::from_utf8_lossy(&script))
}

fn is_closed_pipe(error: &draupnir::Error) -> bool {
    error.io_error_kind() == Some(io::ErrorKind::BrokenPipe)
}

pub fn warn(warnings: &[Diagnostic]) {
    for warning in warnings.iter().filter(|_| !console::is_quiet()) {
        complain(warning);
        complain(&"");
    }
}

pub fn print(text: &str) -> Result<(), Failure> {
    let written = LenientStdout.write_all(text.as_bytes()).and_then(|()| LenientStdout.flush());
    written.map_err(|cause| Failure::Io("write to standard output".to_owned(), cause))
}
