//! A checked program, and what can be done with it.

mod files;
mod inputs;
mod results;
mod rows;
mod settings;

use std::borrow::{Borrow, Cow};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs};

use draupnir_datalog::{self as datalog, Files, limits};
use draupnir_ir::Sources;

use self::files::FileSystem;
use crate::explain::{explain, missing_inputs};
use crate::functions::WITHOUT_FEATURE;
use crate::io::{Output, check_outputs, redirect};
use crate::kept::Kept;
use crate::profile::{Record, Recorder};
use crate::scalar::{pattern_fault, pattern_warning};
use crate::{Diagnostic, Error, ErrorKind, ExplainFormat, Location, Monitor, Options, Report, sandbox, schedule};

pub use self::inputs::Inputs;
pub use self::results::{Notation, Relation, Results};
pub use self::rows::Rows;
#[cfg(feature = "arrow")]
pub use self::rows::arrow::Batches;
pub use self::settings::{Settings, WordSize};

/// A program that passed every static check. It can be run any number of times, and from many threads at once.
#[derive(Clone)]
pub struct Program {
    pub(crate) checked: draupnir_ir::Program,
    pub(crate) sources: Arc<Sources>,
    warnings: Vec<Diagnostic>,
    pub(crate) settings: Settings,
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
        let files = FileSystem::new(settings);
        files.count(text.as_ref().len()).map_err(|cause| Error::new(ErrorKind::BadProgram, cause.to_string()))?;
        let text = files.take(text.as_ref()).map_err(|cause| Error::new(ErrorKind::Budget, cause.to_string()))?;
        Self::compile(name, text, settings, &files)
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
        let (name, files) = (path.as_ref().display().to_string(), FileSystem::new(settings));
        let text = files.read(path.as_ref()).map_err(|cause| match cause.kind() {
            io::ErrorKind::OutOfMemory => Error::new(ErrorKind::Budget, format!("cannot read {name}: {cause}")),
            _ => Error::io(format_args!("read {name}"), &cause),
        })?;
        Self::compile(&name, text, settings, &files)
    }

    fn compile(name: &str, text: Vec<u8>, settings: &Settings, files: &FileSystem) -> Result<Self, Error> {
        for folder in &settings.text.include_dirs {
            fs::read_dir(folder)
                .map_err(|cause| Error::io(format_args!("include files from {}", folder.display()), &cause))?;
        }
        let mut sources = Sources::new();
        let file = sources.add(name, text);
        let compiled = datalog::compile(&mut sources, file, &settings.text, files);
        Self::from_compiled(compiled, sources, settings)
    }

    /// Checks a text that needs no preprocessing.
    pub(crate) fn assembled(sources: Sources, file: u32, settings: &Settings) -> Result<Self, Error> {
        Self::from_compiled(datalog::compile_assembled(&sources, file, &settings.text), sources, settings)
    }

    fn from_compiled(compiled: datalog::Compiled, sources: Sources, settings: &Settings) -> Result<Self, Error> {
        let datalog::Compiled { program: checked, diagnostics: mut found } = compiled;
        let checked = checked.filter(|checked| check_patterns(checked, &mut found));
        let confined = checked.as_ref().filter(|_| settings.is_sandboxed);
        let foreign = confined.and_then(|checked| sandbox::foreign_functor(checked, &settings.closures));
        let function = checked.iter().flat_map(|checked| &checked.functors).find(|it| it.function.is_some());
        let lacking = function
            .filter(|_| !cfg!(feature = "functions"))
            .map(|it| draupnir_ir::Diagnostic::error(it.span, WITHOUT_FEATURE));
        let checked = checked.filter(|_| foreign.is_none() && lacking.is_none()).map(|it| optimised(it, settings));
        found.extend(foreign.into_iter().chain(lacking));
        let mut settings = settings.clone();
        settings.closures.code = Default::default();
        let warnings: Vec<_> = found.iter().map(|diagnostic| Diagnostic::in_program(diagnostic, &sources)).collect();
        let has = |name| warnings.iter().any(|diagnostic| diagnostic.name() == Some(name));
        match checked {
            Some(checked) => Ok(Self { checked, sources: Arc::new(sources), warnings, settings }),
            None if has(datalog::TOO_LARGE) => Err(Error::from_diagnostics(ErrorKind::Budget, warnings)),
            None if has(datalog::DENIED) => Err(Error::from_diagnostics(ErrorKind::Denied, warnings)),
            None => Err(Error::from_diagnostics(ErrorKind::BadProgram, warnings)),
        }
    }

    /// What the checks found odd but legal, in the order of the text.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// The [warnings](Self::warnings) that still hold when the options give the program other inputs and outputs.
    pub fn warnings_under(&self, options: &Options) -> Vec<Diagnostic> {
        self.warnings_beside(options, &[]).cloned().collect()
    }

    /// `named` are the relations that the host feeds.
    fn warnings_beside(&self, options: &Options, named: &[String]) -> impl Iterator<Item = &Diagnostic> {
        let given = &options.redirections;
        let is_fed = |name: &String| named.contains(name) || given.inputs.iter().any(|(other, _)| other == name);
        let relations = self.checked.relations.iter().filter(|it| !self.warnings.is_empty() && is_fed(&it.name));
        let fed: Vec<_> = relations.map(|relation| Location::of(relation.span, &self.sources)).collect();
        let holds = move |warning: &&Diagnostic| match warning.name() {
            Some("no-output") => given.outputs.is_empty(),
            Some("no-rules-nor-facts") => warning.location().is_none_or(|place| !fed.contains(place)),
            _ => true,
        };
        self.warnings.iter().filter(holds)
    }

    /// The program's text with macros expanded and files included. With the same settings, that is the same program.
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
        let options = self.resolve(options)?;
        Ok(explain(&*self.redirected(&options, &[])?, &self.sources, &options, format))
    }

    /// A warning that [`Self::explain`] guesses the sizes of some inputs, if their files are not there.
    pub fn explain_warning(&self, options: &Options) -> Option<Diagnostic> {
        let options = self.resolve(options).ok()?;
        missing_inputs(&*self.redirected(&options, &[]).ok()?, &options)
            .map(|warning| Diagnostic::in_program(&warning, &self.sources))
    }

    /// Whether a path leads to this program, to a file that it includes, or to one that a run with these options reads or
    /// writes. A host that writes a file of its own can so keep from replacing one of those.
    pub fn uses_file(&self, path: impl AsRef<Path>, options: &Options) -> bool {
        // Options that cannot be used may still name the file.
        let options = &self.resolve(options).unwrap_or_else(|_| options.clone());
        let program = &*redirect(&self.checked, options, &[]).unwrap_or(Cow::Borrowed(&self.checked));
        Output::goes_to(path.as_ref(), program, options)
            || Output::would_replace_input(path.as_ref(), program, &self.sources, options)
    }

    /// Evaluates the rules over some rows, and keeps the `.output` relations for the caller, in place of writing them.
    ///
    /// An `.input` that is given no rows reads its file, and [`Options::output_file`] still writes one.
    ///
    /// # Errors
    ///
    /// Any [`ErrorKind`].
    ///
    /// # Panics
    ///
    /// A panic of one of the iterators, or of the progress callback, stops the run and then goes on to the caller.
    pub fn eval(&self, inputs: Inputs<'_>, options: &Options) -> Result<Results, Error> {
        let mut options = options.clone();
        options.keeps_outputs = true;
        options.redirections.inputs.extend(inputs.files.iter().cloned());
        let is_empty = |warning: &&Diagnostic| warning.name() == Some("no-rules-nor-facts");
        let unfed: Vec<_> = self.warnings_beside(&options, &inputs.relations).filter(is_empty).cloned().collect();
        let (report, kept) = self.execute(inputs, &options, &mut io::sink())?;
        Ok(Results::new(kept, report.after(unfed)))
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
        self.execute(Inputs::new(), options, stdout).map(|(report, _)| report)
    }

    fn execute(
        &self,
        Inputs { relations, mut feeds, .. }: Inputs<'_>,
        options: &Options,
        stdout: &mut (dyn Write + Send),
    ) -> Result<(Report, Vec<Kept>), Error> {
        self.watched(options, true, |recorder| {
            let options = self.resolve(options)?;
            let program = &*self.redirected(&options, &relations)?;
            check_outputs(program, &self.sources, &options)?;
            let host = schedule::Host { feeds: &mut feeds, closures: &self.settings.closures, stdout };
            schedule::run(program, &self.sources, &options, recorder, host)
        })
    }

    /// Does some work that the monitor and the callback of the options see.
    pub(crate) fn watched<T>(
        &self,
        options: &Options,
        may_profile: bool,
        work: impl FnOnce(&Recorder) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let monitor = options.monitor.clone().or_else(|| options.progress.as_ref().map(|_| Monitor::new()));
        let recorder =
            monitor.map(|it| it.recorder(&self.sources, options.interrupt.clone(), may_profile)).unwrap_or_default();
        let outcome = recorder.watch(work);
        options.progress.iter().for_each(|callback| callback.0(&recorder.note(Record::progress)));
        outcome
    }

    /// The pragmas of a program in a sandbox choose no folder, library or number of threads.
    pub(crate) fn resolve(&self, options: &Options) -> Result<Options, Error> {
        let mut options =
            if self.settings.is_sandboxed { options.confined() } else { options.with_pragmas(&self.checked.pragmas) }?;
        options.exact_files |= self.pragma("souffle") == Some("");
        options.resolve()
    }

    /// The program with the inputs and outputs of one run, which are checked if it is in a sandbox.
    pub(super) fn redirected(&self, options: &Options, fed: &[String]) -> Result<Cow<'_, draupnir_ir::Program>, Error> {
        self.confine(redirect(&self.checked, options, fed)?, options)
    }

    /// The program with the outputs of one run, and no inputs. The outputs are checked if it is in a sandbox.
    pub(super) fn writable(&self, options: &Options) -> Result<draupnir_ir::Program, Error> {
        let mut program = redirect(&self.checked, options, &[])?.into_owned();
        program.relations.iter_mut().for_each(|relation| relation.inputs.clear());
        self.confine(program, options)
    }

    /// The program with no outputs, and only the inputs that follow the text of an `earlier` program.
    pub(super) fn readable_after(&self, earlier: &Self, options: &Options) -> Result<draupnir_ir::Program, Error> {
        let mut program = self.checked.clone();
        for relation in &mut program.relations {
            relation.inputs.retain(|io| io.span.start >= earlier.checked.text.end);
            relation.outputs.clear();
        }
        self.confine(program, &self.resolve(options)?)
    }

    fn confine<P: Borrow<draupnir_ir::Program>>(&self, program: P, options: &Options) -> Result<P, Error> {
        if self.settings.is_sandboxed {
            sandbox::check_directives(program.borrow(), &self.sources, options)?;
        }
        Ok(program)
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Program").field("name", &self.sources.name(0)).finish_non_exhaustive()
    }
}

#[cfg_attr(not(feature = "functions"), expect(unused_mut))]
fn optimised(mut program: draupnir_ir::Program, settings: &Settings) -> draupnir_ir::Program {
    if !settings.is_unoptimised {
        #[cfg(feature = "functions")]
        draupnir_planner::optimise(&mut program);
    }
    program
}

/// Reports each literal pattern that is invalid, in the order of the text, while there is room. It says whether the program
/// can run.
fn check_patterns(program: &draupnir_ir::Program, found: &mut Vec<draupnir_ir::Diagnostic>) -> bool {
    let invalid = program.patterns.iter().filter_map(|(&span, source)| Some((span, pattern_fault(source)?)));
    let mut is_runnable = true;
    for (span, fault) in invalid.take(limits::DIAGNOSTICS.saturating_sub(found.len()).max(1)) {
        let diagnostic = match program.is_checked {
            true => fault
                .hint
                .iter()
                .fold(draupnir_ir::Diagnostic::error(span, fault.message), draupnir_ir::Diagnostic::with_hint),
            false => draupnir_ir::Diagnostic::warning(span, pattern_warning(&fault.message)),
        };
        found.insert(found.partition_point(|other| other.span <= span), diagnostic);
        is_runnable = !program.is_checked;
    }
    is_runnable
}
