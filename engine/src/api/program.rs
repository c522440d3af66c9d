//! A checked program, and what can be done with it.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs};

use draupnir_datalog::{self as datalog, Files, Sources, limits};

use super::files::FileSystem;
use super::{Diagnostic, Error, ErrorKind, Location, Options, Report, Settings};
use crate::explain::{explain, missing_inputs};
use crate::expr::pattern_warning;
use crate::io::{check_outputs, redirect};
use crate::schedule;

/// The form of [`Program::explain`]'s answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ExplainFormat {
    /// For people.
    #[default]
    Text,
    /// For Graphviz.
    Dot,
    /// For programs.
    Json,
}

/// A program that passed every static check. It can be run any number of times, and from many threads at once.
#[derive(Clone)]
pub struct Program {
    checked: datalog::program::Program,
    sources: Arc<Sources>,
    warnings: Vec<Diagnostic>,
}

impl Program {
    /// Checks the text of a program. Messages call it `name`, and it includes files as one of that path would.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::BadProgram`], with all the errors that were found.
    ///
    /// ```
    /// use draupnir::{ErrorKind, Program};
    ///
    /// let error = Program::parse("typo.dl", ".decl edge(a: number)\nedeg(1).").unwrap_err();
    /// assert_eq!(error.kind(), ErrorKind::BadProgram);
    /// assert!(error.to_string().contains("typo.dl:2:1"));
    /// ```
    pub fn parse(name: &str, text: impl AsRef<[u8]>) -> Result<Self, Error> {
        Self::parse_with(name, text, &Settings::new())
    }

    /// As [`Self::parse`], with other settings than the defaults.
    pub fn parse_with(name: &str, text: impl AsRef<[u8]>, settings: &Settings) -> Result<Self, Error> {
        Self::compile(name, text.as_ref().to_vec(), settings)
    }

    /// Reads a program from a file, and checks it.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Io`], or as for [`Self::parse`].
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::from_file_with(path, &Settings::new())
    }

    /// As [`Self::from_file`], with other settings than the defaults.
    pub fn from_file_with(path: impl AsRef<Path>, settings: &Settings) -> Result<Self, Error> {
        let name = path.as_ref().display().to_string();
        let text = FileSystem.read(path.as_ref()).map_err(|cause| Error::io(format_args!("read {name}"), &cause))?;
        Self::compile(&name, text, settings)
    }

    fn compile(name: &str, text: Vec<u8>, Settings(settings): &Settings) -> Result<Self, Error> {
        for folder in &settings.include_dirs {
            fs::read_dir(folder)
                .map_err(|cause| Error::io(format_args!("include files from {}", folder.display()), &cause))?;
        }
        let mut sources = Sources::new();
        let file = sources.add(name, text);
        let datalog::Compiled { program: checked, diagnostics: mut found } =
            datalog::compile(&mut sources, file, settings, &FileSystem);
        checked.iter().for_each(|checked| check_patterns(checked, &mut found));
        let diagnostics = found.iter().map(|diagnostic| Diagnostic::in_program(diagnostic, &sources)).collect();
        match checked {
            Some(checked) => Ok(Self { checked, sources: Arc::new(sources), warnings: diagnostics }),
            None => Err(Error::from_diagnostics(ErrorKind::BadProgram, diagnostics)),
        }
    }

    /// What the checks found odd but legal, in the order of the text.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// Those of [`Self::warnings`] that still hold when the options give it other inputs and outputs.
    pub fn warnings_under(&self, options: &Options) -> Vec<Diagnostic> {
        let given = &options.redirections;
        let relations =
            self.checked.relations.iter().filter(|it| given.inputs.iter().any(|(name, _)| *name == it.name));
        let fed: Vec<_> = relations.map(|relation| Location::of(relation.span, &self.sources)).collect();
        let holds = |warning: &&Diagnostic| match warning.name() {
            Some("no-output") => given.outputs.is_empty(),
            Some("no-rules-nor-facts") => warning.location().is_none_or(|place| !fed.contains(place)),
            _ => true,
        };
        self.warnings.iter().filter(holds).cloned().collect()
    }

    /// Its text with macros expanded and files included. With the same settings, that is the same program.
    pub fn expanded_text(&self) -> &[u8] {
        self.sources.bytes(self.checked.text)
    }

    /// The value of a pragma that is in force, which is empty if it has none. Of several, this is the last.
    pub fn pragma(&self, key: &str) -> Option<&str> {
        self.checked.pragmas.iter().rfind(|(known, _)| known == key).map(|(_, value)| value.as_str())
    }

    /// Describes the flow graph of a run with these options, from assumed sizes. It evaluates and writes nothing.
    ///
    /// Plans change between versions, and so may their description.
    ///
    /// # Errors
    ///
    /// Options that cannot be used.
    pub fn explain(&self, format: ExplainFormat, options: &Options) -> Result<String, Error> {
        Ok(explain(&*redirect(&self.checked, options)?, &self.sources, &self.resolve(options)?, format))
    }

    /// A warning that [`Self::explain`] guesses the sizes of some inputs, if their files are not there.
    pub fn explain_warning(&self, options: &Options) -> Option<Diagnostic> {
        let options = options.with_pragmas(&self.checked.pragmas).ok()?;
        missing_inputs(&*redirect(&self.checked, &options).ok()?, &options)
            .map(|warning| Diagnostic::in_program(&warning, &self.sources))
    }

    /// Reads the inputs, evaluates the rules and writes the output files. Outputs to `stdout` are discarded.
    ///
    /// # Errors
    ///
    /// Any [`ErrorKind`]. Output files take their places only once all else has succeeded, so a run that fails before
    /// then leaves older files as they were.
    pub fn run(&self, options: &Options) -> Result<Report, Error> {
        self.run_with_stdout(options, &mut io::sink())
    }

    /// As [`Self::run`], with a writer that stands for standard output. The library itself never prints.
    ///
    /// ```
    /// use draupnir::{Options, Program};
    ///
    /// let program = Program::parse("answer.dl", ".decl answer(n: number) .output answer answer(6 * 7).")?;
    /// let mut stdout = Vec::new();
    /// program.run_with_stdout(&Options::new().outputs_to_stdout(true), &mut stdout)?;
    /// assert!(String::from_utf8_lossy(&stdout).contains("\n42\n"));
    /// # Ok::<(), draupnir::Error>(())
    /// ```
    pub fn run_with_stdout(&self, options: &Options, stdout: &mut (dyn Write + Send)) -> Result<Report, Error> {
        let recorder = options.monitor.as_ref().map(|it| it.recorder(&self.sources, options.interrupt.clone()));
        recorder.unwrap_or_default().watch(|recorder| {
            let options = self.resolve(options)?;
            let program = &*redirect(&self.checked, &options)?;
            check_outputs(program, &self.sources, &options)?;
            schedule::run(program, &self.sources, &options, recorder, stdout)
        })
    }

    fn resolve(&self, options: &Options) -> Result<Options, Error> {
        options.with_pragmas(&self.checked.pragmas)?.resolve()
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Program").field("name", &self.sources.name(0)).finish_non_exhaustive()
    }
}

/// Adds a warning for each literal pattern that is invalid, in the order of the text, while there is room.
fn check_patterns(program: &datalog::program::Program, warnings: &mut Vec<datalog::Diagnostic>) {
    let invalid = program.patterns.iter().filter_map(|(&span, source)| Some((span, pattern_warning(source)?)));
    for (span, message) in invalid.take(limits::DIAGNOSTICS.saturating_sub(warnings.len())) {
        let at = warnings.partition_point(|other| other.span <= span);
        warnings.insert(at, datalog::Diagnostic::warning(span, message));
    }
}
