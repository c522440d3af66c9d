//! What each command does, and how it ends.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use draupnir::{Diagnostic, ErrorKind, Options, Program};

use crate::arguments::{Eval, Explain, Source};
use crate::console::{LenientStdout, complain};
use crate::signals;

/// Why a command failed.
pub enum Failure {
    Engine(draupnir::Error),
    /// What the command itself could not do, and why.
    Io(String, io::Error),
}

impl From<draupnir::Error> for Failure {
    fn from(error: draupnir::Error) -> Self {
        Self::Engine(error)
    }
}

impl Failure {
    /// Says what happened, and returns the exit status.
    pub fn report(&self) -> ExitCode {
        match self {
            // Whoever closed the pipe knows.
            Self::Engine(error) if is_closed_pipe(error) => {}
            Self::Engine(error) => complain(error),
            Self::Io(action, cause) => complain(&format_args!("error: cannot {action}: {cause}")),
        }
        ExitCode::from(match self {
            Self::Engine(error) if error.kind() == ErrorKind::BadOption => 2,
            Self::Engine(error) if error.kind() == ErrorKind::Interrupted => signals::status(),
            _ => 1,
        })
    }
}

/// Checks a program, and prints its warnings.
pub fn load(source: &Source) -> Result<Program, Failure> {
    let program = Program::from_file_with(&source.program, &source.settings())?;
    warn(program.warnings());
    Ok(program)
}

pub fn eval(arguments: &Eval) -> Result<(), Failure> {
    let mut options = arguments.job.options().sorted(arguments.sorted).interrupt(signals::watch());
    let program = load(&arguments.job.source)?;
    if let Some(bytes) = arguments.max_disk {
        options = options.max_disk(bytes as u64);
    }
    if let Some(jobs) = arguments.jobs {
        options = options.threads(jobs.get());
    }
    if let Some(folder) = &arguments.temp_dir {
        options = options.temp_dir(folder);
    }
    let report = match arguments.output_dir.as_deref() {
        Some(folder) if folder.as_os_str() == "-" => {
            match program.run_with_stdout(&options.outputs_to_stdout(true), &mut io::stdout()) {
                // There is no file to write, and the reader has all that it wants.
                Err(error) if is_closed_pipe(&error) => return Ok(()),
                outcome => outcome?,
            }
        }
        Some(folder) => program.run_with_stdout(&with_output_dir(options, folder)?, &mut LenientStdout)?,
        None => program.run_with_stdout(&options, &mut LenientStdout)?,
    };
    warn(report.warnings());
    print(&report.sizes().map(|(name, count)| format!("{name}\t{count}\n")).collect::<String>())
}

pub fn explain(arguments: &Explain) -> Result<(), Failure> {
    let (program, options) = (load(&arguments.job.source)?, arguments.job.options());
    let plan = program.explain(arguments.format.into(), &options)?;
    warn(program.explain_warning(&options).as_slice());
    print(&format!("{}\n", plan.trim_end()))
}

fn with_output_dir(options: Options, folder: &Path) -> Result<Options, Failure> {
    let action = || format!("create the output folder {}", folder.display());
    fs::create_dir_all(folder).map_err(|cause| Failure::Io(action(), cause))?;
    Ok(options.output_dir(folder))
}

fn is_closed_pipe(error: &draupnir::Error) -> bool {
    error.io_error_kind() == Some(io::ErrorKind::BrokenPipe)
}

fn warn(warnings: &[Diagnostic]) {
    for warning in warnings {
        complain(warning);
        complain(&"");
    }
}

fn print(text: &str) -> Result<(), Failure> {
    let written = LenientStdout.write_all(text.as_bytes()).and_then(|()| LenientStdout.flush());
    written.map_err(|cause| Failure::Io("write to standard output".to_owned(), cause))
}
