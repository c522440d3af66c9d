//! The flags that several subcommands share, and those of `eval` and `explain`.

use std::num::NonZero;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueHint};
use draupnir::{ExplainFormat, Options, Settings, WordSize};

use crate::reporting::Reporting;
use crate::size;

#[derive(Args)]
pub struct Eval {
    #[command(flatten)]
    pub job: PlanFlags,
    #[command(flatten)]
    pub files: FileFlags,
    /// Put a ' before what a spreadsheet would run as a formula in Soufflé's text too, and after each ; in a symbol
    #[arg(long)]
    pub guard_formulas: bool,
    /// Put no ' before such a symbol in CSV and TSV, for a program that must get it as it is
    #[arg(long, conflicts_with = "guard_formulas")]
    pub no_guard_formulas: bool,
    /// Where `.output` writes, created if it is missing; `-` is stdout [default: .]
    #[arg(short = 'D', long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub output_dir: Option<PathBuf>,
    /// The number of threads, or `auto` for all cores [default: auto]
    #[arg(short, long, value_name = "N", value_parser = threads, allow_negative_numbers = true)]
    pub jobs: Option<NonZero<usize>>,
    #[command(flatten)]
    pub limits: RunFlags,
    /// Also store the program and all its relations in this folder, in place of a database that has had no update
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, conflicts_with = "profile")]
    pub db: Option<PathBuf>,
    /// Replace that database even if its updates are lost
    #[arg(long, requires = "db")]
    pub replace: bool,
    #[command(flatten)]
    pub reporting: Reporting,
}

/// Files in place of those that the program names.
#[derive(Args)]
pub struct FileFlags {
    /// Read a relation from a file or a glob, or `-` for stdin, in place of its `.input`; may be repeated
    #[arg(long, value_name = "REL=FILE", value_parser = relation_and_file)]
    input: Vec<(String, PathBuf)>,
    /// Write a relation to a file, or `-` for stdout, in place of its `.output`; may be repeated
    #[arg(long, value_name = "REL=FILE", value_parser = relation_and_file)]
    output: Vec<(String, PathBuf)>,
}

impl FileFlags {
    pub fn apply(&self, options: Options) -> Options {
        let options = self.input.iter().fold(options, |options, (name, file)| options.input_file(name, file));
        self.output.iter().fold(options, |options, (name, file)| options.output_file(name, file))
    }

    pub fn writes_files(&self) -> bool {
        self.output.iter().any(|(_, file)| file.as_os_str() != "-")
    }
}

pub fn relation_and_file(text: &str) -> Result<(String, PathBuf), &'static str> {
    let parts = text.split_once('=').filter(|(relation, file)| !relation.is_empty() && !file.is_empty());
    let (relation, file) = parts.ok_or("expected a relation and a file, such as edge=roads.csv")?;
    // Not every shell expands this after an equals sign.
    let in_home = file.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    Ok((relation.to_owned(), in_home.unwrap_or_else(|| file.into())))
}

/// What only a run takes.
#[derive(Args)]
pub struct RunFlags {
    /// Where to spill [default: a temporary folder that is not held in RAM]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub temp_dir: Option<PathBuf>,
    /// The most that scratch files may take, such as 20G [default: nine tenths of the free space]
    #[arg(long, value_name = "SIZE", value_parser = size::bytes)]
    pub max_disk: Option<usize>,
    /// Fail after this long, such as 30, 1.5s, 10m or 2h [default: no limit]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// Write the rows of each output in the order of their values
    #[arg(long)]
    pub sorted: bool,
}

impl RunFlags {
    pub fn apply(&self, options: Options) -> Options {
        let options = self.max_disk.iter().fold(options, |options, &bytes| options.max_disk(bytes as u64));
        let options = self.timeout.into_iter().fold(options, Options::time_limit);
        self.temp_dir.iter().fold(options, Options::temp_dir).sorted(self.sorted).whole_process(true)
    }
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("", 1.0)];
    let seconds =
        units.iter().find_map(|(unit, seconds)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * seconds));
    let time = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).filter(|time| !time.is_zero());
    time.ok_or("expected a positive number of seconds, or a number and a unit (ms, s, m or h), such as 10m")
}

pub fn threads(text: &str) -> Result<NonZero<usize>, &'static str> {
    match text {
        "auto" => Ok(thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN)),
        _ => text.parse().map_err(|_| "expected a number of threads from 1 up, or `auto` for all cores"),
    }
}

#[derive(Args)]
pub struct Explain {
    #[command(flatten)]
    pub job: PlanFlags,
    #[command(flatten)]
    pub files: FileFlags,
    /// The form of the description
    #[arg(long, default_value = "text", value_parser = PossibleValuesParser::new(["text", "dot", "json"]).map(explain_format))]
    pub format: ExplainFormat,
}

/// What a plan depends on.
#[derive(Args)]
pub struct PlanFlags {
    #[command(flatten)]
    pub source: ProgramFlags,
    /// Where `.input` reads [default: .]
    #[arg(short = 'F', long, alias = "facts", value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub fact_dir: Option<PathBuf>,
    /// The memory budget in binary units, such as 512M or 4G [default: half of what the process may use]
    #[arg(long, value_name = "SIZE", env = "DRAUPNIR_MEMORY", value_parser = size::budget)]
    pub memory: Option<usize>,
}

impl PlanFlags {
    pub fn settings(&self) -> Settings {
        self.memory.map(size::for_engine).into_iter().fold(self.source.settings(), Settings::memory)
    }

    pub fn options(&self) -> Options {
        let options = self.source.functors.apply(self.fact_dir.iter().fold(Options::new(), Options::fact_dir));
        self.memory.map(size::for_engine).into_iter().fold(options, Options::memory)
    }
}

/// A program, and how it is read.
#[derive(Args)]
pub struct ProgramFlags {
    /// The file of rules
    pub program: PathBuf,
    /// Where else to look for included files; may be repeated [default: .]
    #[arg(short = 'I', long, value_name = "DIR")]
    pub include_dir: Vec<PathBuf>,
    /// Macros to define, such as "DEBUG DEPTH=2"; may be repeated
    #[arg(short = 'M', long = "macro", value_name = "MACROS")]
    pub macros: Vec<String>,
    /// Do not run the C preprocessor
    #[arg(long)]
    pub no_preprocessor: bool,
    /// Accept deprecated spellings in silence, and head arguments of a wider type than their column
    #[arg(long)]
    pub legacy: bool,
    /// Read and compute as Soufflé does, where a value that wraps or is cut would otherwise be an error
    #[arg(long)]
    pub souffle: bool,
    /// The width of numbers, 32 or 64
    #[arg(long, value_name = "BITS", env = "DRAUPNIR_WORD_SIZE", default_value = "64", value_parser = word_size)]
    pub word_size: WordSize,
    #[command(flatten)]
    pub functors: LibraryFlags,
    /// Do not trust the program: it loads no library, touches only the folders that -F, -D and -I name, and unless other
    /// flags say so has 60 s, 1G of memory and 4G of disk
    #[arg(long, conflicts_with_all = ["libraries", "library_dir"])]
    pub sandbox: bool,
}

/// Where functors come from.
#[derive(Args)]
pub struct LibraryFlags {
    /// Take functors from libNAME.so; may be repeated
    #[arg(short = 'l', long, value_name = "NAME")]
    pub libraries: Vec<String>,
    /// Where to look for those libraries first; may be repeated [default: .]
    #[arg(short = 'L', long, value_name = "DIR")]
    pub library_dir: Vec<PathBuf>,
}

impl LibraryFlags {
    pub fn apply(&self, options: Options) -> Options {
        let options = self.libraries.iter().flat_map(|names| names.split_whitespace()).fold(options, Options::library);
        self.library_dir.iter().fold(options, Options::library_dir)
    }
}

fn word_size(text: &str) -> Result<WordSize, &'static str> {
    match text {
        "32" => Ok(WordSize::Bits32),
        "64" => Ok(WordSize::Bits64),
        _ => Err("expected 32 or 64"),
    }
}

/// Splits the value of `-M` at each blank that is outside a string.
fn definitions(list: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let mut is_escaped = false;
    let separates = move |character: char| {
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        character.is_whitespace() && !is_quoted
    };
    list.split(separates).filter(|definition| !definition.is_empty())
}

impl ProgramFlags {
    pub fn settings(&self) -> Settings {
        let settings = Settings::new().preprocessor(!self.no_preprocessor).legacy(self.legacy).sandbox(self.sandbox);
        let settings = settings.souffle(self.souffle).word_size(self.word_size);
        let settings = self.include_dir.iter().fold(settings, Settings::include_dir);
        self.macros.iter().flat_map(|list| definitions(list)).fold(settings, |settings, definition| {
            let (name, body) = definition.split_once('=').unwrap_or((definition, "1"));
            settings.define(name, body)
        })
    }
}

fn explain_format(name: String) -> ExplainFormat {
    match name.as_str() {
        "dot" => ExplainFormat::Dot,
        "json" => ExplainFormat::Json,
        _ => ExplainFormat::Text,
    }
}
