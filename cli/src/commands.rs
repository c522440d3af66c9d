//! The commands that take a program: `eval`, `check` and `explain`.

use std::fs;
use std::path::Path;

use draupnir::{Database, Inputs, Options, Program, Report, Settings};

use crate::arguments::{Eval, Explain, Source};
use crate::console::{self, LenientStdout, Stdout, warn};
use crate::failure::{Failure, is_closed_pipe, print};
use crate::{room, signals};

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
