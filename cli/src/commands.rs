//! The commands that take a program: `eval`, `check` and `explain`.

use std::fs;
use std::mem::ManuallyDrop;
use std::path::Path;

use draupnir::{Database, Inputs, Options, Program, Report, Settings, Severity};

use crate::arguments::{Eval, Explain, ProgramFlags};
use crate::failure::{Failure, cannot, is_closed_pipe, print};
use crate::terminal::{self, Stdout, warn};
use crate::{allocator, signals};

/// Checks a program, and prints the warnings that hold under some options.
///
/// The program is left to the end of the process, since freeing a large one takes a tenth as long as checking it.
pub fn load(path: &Path, settings: &Settings, options: &Options) -> Result<ManuallyDrop<Program>, Failure> {
    let program = Program::from_file_with(path, settings)?;
    warn(&program.warnings_under(options));
    Ok(ManuallyDrop::new(program))
}

pub fn eval(arguments: &Eval) -> Result<(), Failure> {
    terminal::set_quiet(arguments.reporting.quiet);
    let options = arguments.limits.apply(arguments.job.options()).interrupt(signals::watch());
    let options = arguments.jobs.iter().fold(options, |options, jobs| options.threads(jobs.get()));
    let guard = (arguments.guard_formulas || arguments.no_guard_formulas).then_some(arguments.guard_formulas);
    let options = guard.into_iter().fold(arguments.files.apply(options), Options::guard_formulas);
    let _running = arguments.limits.timeout.map(signals::enforce);
    let program = load(&arguments.job.source.program, &arguments.job.settings(), &options)?;
    warn(&program.unlinked_functors(&options, Severity::Warning));
    let folder = output_folder(arguments.output_dir.as_deref(), &program, &arguments.job.source);
    if let Some(folder) = folder.filter(|folder| !is_stdout(folder)) {
        fs::create_dir_all(folder).map_err(cannot(format!("create the output folder {}", folder.display())))?;
    }
    allocator::fit_budget(arguments.job.memory);
    let options = with_output_folder(options, folder);
    arguments.reporting.check_files(|path| program.uses_file(path, &options))?;
    let finish = |report: Report| {
        warn(report.warnings());
        print_sizes(report)
    };
    if let Some(db) = &arguments.db {
        let options = options.replace_database(arguments.replace).on_commit(signals::on_commit);
        let create = |options: &Options| {
            Database::create_with_outputs(db, &program, Inputs::new(), options, &mut Stdout::Lenient)
        };
        let database = arguments.reporting.watch(options, |options| Ok(signals::settle(create(options))?))?;
        return finish(database.report().clone()).map_err(Failure::after_commit);
    }
    let only_prints = folder.is_some_and(is_stdout) && !arguments.files.writes_files();
    arguments.reporting.watch(options, |options| run(&program, options, only_prints))?.map_or(Ok(()), finish)
}

pub fn is_stdout(folder: &Path) -> bool {
    folder.as_os_str() == "-"
}

/// The folder that a flag gives, or else the pragma of a program that is trusted.
pub fn output_folder<'a>(flag: Option<&'a Path>, program: &'a Program, source: &ProgramFlags) -> Option<&'a Path> {
    flag.or(program.pragma("output-dir").filter(|_| !source.sandbox).map(Path::new))
}

pub fn with_output_folder(options: Options, folder: Option<&Path>) -> Options {
    match folder {
        Some(folder) if is_stdout(folder) => options.outputs_to_stdout(true),
        _ => folder.into_iter().fold(options, Options::output_dir),
    }
}

/// Evaluates a program. If the run only prints, and its reader has gone, it stops early and has no report.
pub fn run(program: &Program, options: &Options, only_prints: bool) -> Result<Option<Report>, Failure> {
    match program.run_with_stdout(options, &mut if only_prints { Stdout::Strict } else { Stdout::Lenient }) {
        Err(error) if only_prints && is_closed_pipe(&error) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

pub fn print_sizes(report: Report) -> Result<(), Failure> {
    print(&report.sizes().map(|(name, count)| format!("{name}\t{count}\n")).collect::<String>())
}

pub fn explain(arguments: &Explain) -> Result<(), Failure> {
    let options = arguments.files.apply(arguments.job.options());
    let program = load(&arguments.job.source.program, &arguments.job.settings(), &options)?;
    let plan = program.explain(arguments.format, &options)?;
    warn(&program.explain_warning(&options));
    print(&format!("{}\n", plan.trim_end()))
}
