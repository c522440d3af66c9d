//! `draupnir souffle`: Soufflé's command line, for the scripts that people have.

use std::mem::ManuallyDrop;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::{env, process};

use clap::builder::{OsStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::error::ErrorKind::ArgumentConflict;
use clap::{ArgAction, Args, CommandFactory, Parser};
use draupnir::{ErrorKind, Options, Program, Severity, WordSize};

use crate::arguments::{PlanFlags, RunFlags, threads};
use crate::commands::{self, is_stdout};
use crate::failure::{Failure, cannot, print};
use crate::reporting::{ProfileFile, Reporting};
use crate::terminal::{complain, warn};
use crate::{allocator, executable, signals, trial};

/// Names a profile for each run of a driver that passes on no flag. In it `%n` is the program's name, and `%p` the id of the process.
const PROFILE_VARIABLE: &str = "DRAUPNIR_PROFILE";

const WARNINGS: [&str; 10] = [
    "all",
    "var-appears-once",
    "no-rules-nor-facts",
    "no-subsumptive-rule",
    "deprecated-type-decl",
    "deprecated-qualifier",
    "dollar-sign",
    "useless-doc-comment",
    "useless-annotation",
    "cross-product",
];

/// Run a program with the flags and defaults of Soufflé
#[derive(Parser)]
#[command(name = "souffle", disable_version_flag = true, infer_long_args = true)]
#[command(mut_arg("program", |program| program.required(false).required_unless_present("version").default_value_if("version", "true", "-")))]
pub struct Souffle {
    #[command(flatten)]
    job: PlanFlags,
    /// Where `.output` writes, which must exist; `-` is stdout, and an empty name is the default [default: .]
    #[arg(short = 'D', long, alias = "output", value_name = "DIR", value_parser = OsStringValueParser::new().map(PathBuf::from))]
    output_dir: Option<PathBuf>,
    /// The number of threads, or `auto` for all cores [default: 1]
    #[arg(short, long, value_name = "N", value_parser = threads, allow_negative_numbers = true)]
    jobs: Option<NonZero<usize>>,
    #[command(flatten)]
    limits: RunFlags,
    /// Print no warnings, and take a missing fact file for an empty one
    #[arg(short = 'w', long)]
    no_warn: bool,
    /// Keep a kind of warning
    #[arg(short = 'W', long, value_name = "NAME", value_parser = PossibleValuesParser::new(WARNINGS), hide_possible_values = true)]
    warn: Vec<String>,
    /// Turn off a kind of warning
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(WARNINGS))]
    wno: Vec<String>,
    /// Act as `.pragma "KEY" "VALUE"`
    #[arg(short = 'P', long, value_name = "KEY:VALUE")]
    pragma: Vec<String>,
    /// Evaluate these relations, or `*`, only as far as they are demanded
    #[arg(short, long, value_name = "LIST")]
    magic_transform: Option<String>,
    /// Evaluate these relations in full
    #[arg(long, value_name = "LIST")]
    magic_transform_exclude: Option<String>,
    /// Store these relations, even if they are `inline`
    #[arg(long, value_name = "LIST")]
    inline_exclude: Option<String>,
    /// Just run the program: there is nothing to compile
    #[arg(short, long, short_alias = 'C', alias = "compile-many")]
    compile: bool,
    /// Leave an executable that takes -F, -D, -j and -p, and run nothing unless -c is given
    #[arg(short = 'o', long, value_name = "FILE")]
    dl_program: Option<PathBuf>,
    /// With `parse-errors`, only check the program, and exit with the number of errors
    #[arg(long, value_name = "WHAT")]
    show: Option<String>,
    /// Act as `--show=parse-errors`
    #[arg(long)]
    parse_errors: bool,
    /// Write Draupnir's profile, as HTML if FILE ends in .html and otherwise as JSON
    #[arg(short, long, value_name = "FILE", overrides_with = "profile")]
    profile: Option<PathBuf>,
    /// Show the progress, if standard error is a terminal
    #[arg(long, overrides_with = "live_profile")]
    live_profile: bool,
    /// Print the version of the dialect, and the word size
    #[arg(long, action = ArgAction::SetTrue)]
    version: bool,
    /// The program is one that `-o` has written.
    #[arg(long, hide = true)]
    executable: bool,
    #[command(flatten)]
    others: Others,
}

/// The flags that change no result and are ignored, and those that ask for something that Draupnir does not have.
#[derive(Args)]
#[command(mut_args(|flag| if flag.get_help().is_none() { flag.hide(true) } else { flag }))]
struct Others {
    #[arg(short, long)]
    verbose: bool,
    #[arg(short = 'z', long)]
    disable_transformers: Option<String>,
    #[arg(short, long)]
    auto_schedule: Option<String>,
    #[arg(short = 't', long)]
    provenance: Option<String>,
    #[arg(short, long)]
    generate: Option<String>,
    #[arg(short = 'G', long)]
    generate_many: Option<String>,
    #[arg(short, long)]
    swig: Option<String>,
    #[arg(short = 'N', long)]
    generate_namespace: Option<String>,
    #[arg(long)]
    profile_frequency: bool,
    #[arg(long)]
    emit_statistics: bool,
    #[arg(short = 'r', long)]
    debug_report: Option<String>,
    #[arg(long)]
    preprocessor: Option<String>,
}

impl Souffle {
    pub fn run(&self) -> Result<(), Failure> {
        if let Some((flag, reason)) = self.refusal() {
            Self::command().error(ArgumentConflict, format!("`{flag}` cannot be honoured: {reason}")).exit();
        }
        if self.version {
            return print(&self.version_text());
        }
        let interrupt = signals::watch();
        let only_checks = self.show.is_some() || self.parse_errors;
        let program = match self.compile() {
            Err(Failure::Engine(error)) if only_checks && error.kind() == ErrorKind::BadProgram => {
                complain(&error);
                let errors = error.diagnostics().iter().filter(|it| it.severity() == Severity::Error).count();
                return Err(Failure::Status(u8::try_from(errors).unwrap_or(u8::MAX)));
            }
            // The end of the process frees it much sooner.
            outcome => ManuallyDrop::new(outcome?),
        };
        if only_checks {
            return Ok(());
        }
        let options = self.options(&program).interrupt(interrupt);
        self.link(&program, &options)?;
        if let Some(file) = &self.dl_program {
            executable::write(file, &self.lasting_flags(&program)?, &program)?;
        }
        if self.dl_program.is_some() && !self.compile {
            return Ok(());
        }
        // With `-w` each missing file is an empty relation, so nothing else would notice a missing folder.
        let facts = self.job.fact_dir.as_deref().or(program.pragma("fact-dir").map(Path::new));
        if let Some(facts) = facts.filter(|_| !self.job.source.sandbox) {
            std::fs::metadata(facts.join(".")).map_err(cannot(format!("read facts from {}", facts.display())))?;
        }
        let folder = commands::output_folder(self.output_dir(), &program, &self.job.source);
        let options = commands::with_output_folder(options, folder);
        let reporting = Reporting::of_profiles(self.profiles(), self.live_profile);
        reporting.check_files(|path| program.uses_file(path, &options))?;
        allocator::fit_budget(self.job.memory);
        let running = self.limits.timeout.map(signals::enforce);
        let run = |options: &Options| commands::run(&program, options, folder.is_some_and(is_stdout));
        let Some(report) = reporting.watch(options, run)? else { return Ok(()) };
        drop(running);
        warn(report.warnings().iter().filter(|_| program.pragma("no-warn").is_none()));
        commands::print_sizes(report)
    }

    /// Reports the functors that are missing. As in Soufflé, a program that is interpreted needs only those that it calls.
    fn link(&self, program: &Program, options: &Options) -> Result<(), Failure> {
        if self.compile || self.dl_program.is_some() || self.executable {
            let links = || {
                let errors = program.unlinked_functors(options, Severity::Error);
                errors.iter().for_each(|error| complain(&format_args!("{error}\n")));
                errors.is_empty()
            };
            // A library may need the environment of a run even to be opened, and `-o` alone does not have that.
            let fails = if self.compile || self.executable { !links() } else { trial::fails(links) };
            return if fails { Err(Failure::Status(1)) } else { Ok(()) };
        }
        if program.pragma("no-warn").is_none() {
            warn(&program.unlinked_functors(options, Severity::Warning));
        }
        Ok(())
    }

    fn output_dir(&self) -> Option<&Path> {
        self.output_dir.as_deref().filter(|folder| !folder.as_os_str().is_empty())
    }

    fn profiles(&self) -> Vec<ProfileFile> {
        let name = self.job.source.program.file_stem().unwrap_or_default().to_string_lossy();
        let pattern = env::var_os(PROFILE_VARIABLE).filter(|pattern| !pattern.is_empty());
        let filled =
            pattern.map(|it| it.to_string_lossy().replace("%p", &process::id().to_string()).replace("%n", &name));
        self.profile.iter().cloned().chain(filled.map(PathBuf::from)).map(ProfileFile::of_any_name).collect()
    }

    fn refusal(&self) -> Option<(&'static str, &'static str)> {
        const NO_CODE: &str = "Draupnir generates no C++; `-o FILE` leaves an executable";
        const NO_FORMS: &str = "Draupnir has none of Soufflé's internal forms; `draupnir explain` shows the plan";
        const NO_PROOFS: &str = "`draupnir why` gives proofs, from a database that `draupnir eval --db` has stored";
        const NO_PREPROCESSOR: &str = "Draupnir has a C preprocessor of its own, and runs no other";
        let others = &self.others;
        let refusals = [
            (others.generate.is_some(), "--generate", NO_CODE),
            (others.generate_many.is_some(), "--generate-many", NO_CODE),
            (others.swig.is_some(), "--swig", NO_CODE),
            (self.job.source.sandbox && self.dl_program.is_some(), "--sandbox", "an executable is not confined"),
            (
                self.executable && !self.job.source.macros.is_empty(),
                "--macro",
                "`-o` has expanded the program's macros",
            ),
            (others.debug_report.is_some(), "--debug-report", NO_FORMS),
            (self.show.as_ref().is_some_and(|what| what != "parse-errors"), "--show", NO_FORMS),
            (others.provenance.as_ref().is_some_and(|how| how != "none"), "--provenance", NO_PROOFS),
            (others.preprocessor.is_some(), "--preprocessor", NO_PREPROCESSOR),
        ];
        refusals.into_iter().find(|(is_given, ..)| *is_given).map(|(_, flag, reason)| (flag, reason))
    }

    fn bits(&self) -> u32 {
        if self.job.source.word_size == WordSize::Bits32 { 32 } else { 64 }
    }

    fn version_text(&self) -> String {
        let rule = "-".repeat(76);
        let dialect = format!("Version: 2.5\nWord size: {} bits\nOptions enabled: ffi sqlite zlib", self.bits());
        let own = env!("CARGO_PKG_VERSION");
        format!(
            "{rule}\n{dialect}\n{rule}\nThis is Draupnir {own}, with the dialect and the command line of Soufflé.\n"
        )
    }

    /// The pragmas that the flags stand for. An executable is given the same ones, and so need not check its program again.
    fn pragmas(&self) -> Vec<(String, String)> {
        let lists = [
            ("magic-transform", self.magic_transform.as_slice()),
            ("magic-transform-exclude", self.magic_transform_exclude.as_slice()),
            ("inline-exclude", self.inline_exclude.as_slice()),
            ("warn", &self.warn),
            ("wno", &self.wno),
        ];
        let flags = lists.into_iter().flat_map(|(key, values)| values.iter().map(move |value| (key, value.as_str())));
        let given = self.pragma.iter().map(|pragma| pragma.split_once(':').unwrap_or((pragma, "")));
        // Soufflé has no such warning. A `wno` would displace those of the text.
        let warns_of_products = self.warn.iter().any(|name| name == "cross-product");
        let products = (!warns_of_products && !self.executable).then_some(("cross-product", "*"));
        let all = given.chain(flags).chain(products).chain(self.no_warn.then_some(("no-warn", "")));
        // The folders and threads of an executable are pragmas, which its own flags override.
        let defaults = [
            ("fact-dir", self.job.fact_dir.as_ref().map(|folder| folder.display().to_string())),
            ("output-dir", self.output_dir().map(|folder| folder.display().to_string())),
            ("jobs", self.jobs.map(|jobs| jobs.to_string())),
        ];
        let defaults =
            defaults.into_iter().filter_map(|(key, value)| Some((key, value.filter(|_| self.dl_program.is_some())?)));
        all.map(|(key, value)| (key, value.to_owned()))
            .chain(defaults)
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }

    fn compile(&self) -> Result<Program, Failure> {
        let path = &self.job.source.program;
        let settings = self.job.settings().souffle(true);
        let settings = &self.pragmas().into_iter().fold(settings, |settings, (key, value)| settings.pragma(key, value));
        if self.executable {
            return executable::read(path, settings);
        }
        Ok(Program::from_file_with(path, settings).inspect(|program| warn(program.warnings()))?)
    }

    fn options(&self, program: &Program) -> Options {
        let options = self.limits.apply(self.job.options()).fixed_float_digits(true);
        let names_libraries = !self.job.source.functors.libraries.is_empty() || program.pragma("libraries").is_some();
        let options = if names_libraries || self.job.source.sandbox { options } else { options.library("functors") };
        let jobs = self.jobs.map(NonZero::get).or(program.pragma("jobs").is_none().then_some(1));
        jobs.into_iter().fold(options, Options::threads).missing_inputs_are_empty(program.pragma("no-warn").is_some())
    }

    /// What an executable must be told each time.
    fn lasting_flags(&self, program: &Program) -> Result<Vec<String>, Failure> {
        let source = &self.job.source;
        let mut flags = vec![format!("--word-size={}", self.bits())];
        flags.extend(source.no_preprocessor.then(|| "--no-preprocessor".to_owned()));
        flags.extend(source.legacy.then(|| "--legacy".to_owned()));
        flags.extend(source.functors.libraries.iter().map(|name| format!("--libraries={name}")));
        let names_folders = !source.functors.library_dir.is_empty() || program.pragma("library-dir").is_some();
        for folder in if names_folders { source.functors.library_dir.clone() } else { vec![".".into()] } {
            let folder = std::path::absolute(&folder).map_err(cannot(format!("find {}", folder.display())))?;
            flags.push(format!("--library-dir={}", folder.display()));
        }
        flags.extend(self.pragmas().iter().map(|(key, value)| format!("--pragma={key}:{value}")));
        flags.extend(self.profile.iter().map(|file| format!("--profile={}", file.display())));
        flags.extend(self.live_profile.then(|| "--live-profile".to_owned()));
        Ok(flags)
    }
}
