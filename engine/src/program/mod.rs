//! A checked program, and what can be done with it.

mod check;
mod closure;
mod files;
mod image;
mod inputs;
mod results;
mod rows;
mod settings;

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs};

use draupnir_compute::Functors;
use draupnir_connectors::{
    InputReader, Kept, Layouts, OutputWriter, RelationInput, RunOptions, Session, Staged, Written, check_outputs,
    given_rows, is_input_file, is_output_file, missing_inputs, redirect, sandbox,
};
use draupnir_datalog::{self as datalog, Files};
use draupnir_ir::Sources;
use draupnir_planner::{Graph, lower_until};
use draupnir_runtime::{Dataflow, Definition, PendingCall, Sign, Threads, explain};

use self::check::define;
use self::files::FileSystem;
use crate::{Diagnostic, Error, ErrorKind, ExplainFormat, Location, Options, Report, Severity};

pub use self::inputs::Inputs;
pub use self::results::{Notation, Relation, Results};
pub use self::rows::Rows;
#[cfg(feature = "arrow")]
pub use self::rows::arrow::Batches;
pub use self::settings::{Settings, WordSize};

/// A program that passed every static check. It can be run any number of times, and from many threads at once.
#[derive(Clone)]
pub struct Program {
    pub(crate) definition: Definition,
    pub(crate) settings: Settings,
    /// The flow graph of the program as it is written, if an image had that.
    graph: Option<Arc<Graph>>,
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
        let name = path.as_ref().display().to_string();
        let files = FileSystem::new(settings);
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
        Ok(Self { definition: define(compiled, sources, settings)?, settings: settings.clone(), graph: None })
    }

    /// What the checks found odd but legal, in the order of the text.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.definition.warnings
    }

    /// The [warnings](Self::warnings) that still hold when the options give the program other inputs and outputs.
    pub fn warnings_under(&self, options: &Options) -> Vec<Diagnostic> {
        self.warnings_beside(&options.0, &[]).cloned().collect()
    }

    /// `named` are the relations that the host feeds.
    fn warnings_beside(&self, options: &RunOptions, named: &[String]) -> impl Iterator<Item = &Diagnostic> {
        let given = &options.redirections;
        let is_fed = |name: &String| named.contains(name) || given.inputs.iter().any(|(other, _)| other == name);
        let relations = self
            .definition
            .checked
            .relations
            .iter()
            .filter(|it| !self.definition.warnings.is_empty() && is_fed(&it.name));
        let fed: Vec<_> = relations.map(|relation| Location::of(relation.span, &self.definition.sources)).collect();
        let holds = move |warning: &&Diagnostic| match warning.name() {
            Some("no-output") => given.outputs.is_empty(),
            Some("no-rules-nor-facts") => warning.location().is_none_or(|place| !fed.contains(place)),
            _ => true,
        };
        self.definition.warnings.iter().filter(holds)
    }

    /// The value of a pragma that is in force, which is empty if it has none. Of several, this is the last.
    pub fn pragma(&self, key: &str) -> Option<&str> {
        self.definition.pragma(key)
    }

    /// Describes the flow graph of a run with these options, from assumed sizes. It evaluates and writes nothing.
    ///
    /// Plans change between versions, and so may their description.
    ///
    /// # Errors
    ///
    /// Options that cannot be used.
    pub fn explain(&self, format: ExplainFormat, options: &Options) -> Result<String, Error> {
        let options = options.0.resolve(&self.definition)?;
        let program = sandbox::redirected(&self.definition, &options, &[])?;
        Ok(explain(&program, &self.definition.sources, &options.resources, &|it| given_rows(it, &options), format))
    }

    /// A warning that [`Self::explain`] guesses the sizes of some inputs, if their files are not there.
    pub fn explain_warning(&self, options: &Options) -> Option<Diagnostic> {
        let options = options.0.resolve(&self.definition).ok()?;
        missing_inputs(&*sandbox::redirected(&self.definition, &options, &[]).ok()?, &options)
            .map(|warning| Diagnostic::in_program(&warning, &self.definition.sources))
    }

    /// A message of this severity for each functor that a run with these options may call, and could not link.
    ///
    /// It opens the libraries. A run itself fails only when it comes to such a call.
    pub fn unlinked_functors(&self, options: &Options, severity: Severity) -> Vec<Diagnostic> {
        // A run reports options that cannot be used before it does any work.
        let Ok(options) = options.0.resolve(&self.definition) else { return Vec::new() };
        let Definition { checked, sources, closures, .. } = &self.definition;
        if checked.functors.iter().all(|declared| declared.function.is_some()) {
            return Vec::new();
        }
        let program = redirect(checked, &options, &[]).unwrap_or(Cow::Borrowed(checked));
        let functors = Functors::new(&program, &options.resources.linkage, closures);
        let errors = program.needed_functors().into_iter().filter_map(|id| functors.link_error(id));
        errors.map(|error| Diagnostic::in_program(&draupnir_ir::Diagnostic { severity, ..error }, sources)).collect()
    }

    /// Whether a path leads to this program, to a file that it includes, or to one that a run with these options reads or
    /// writes. A host that writes a file of its own can so keep from replacing one of those.
    pub fn uses_file(&self, path: impl AsRef<Path>, options: &Options) -> bool {
        // Options that cannot be used may still name the file.
        let options = &options.0.resolve(&self.definition).unwrap_or_else(|_| options.0.clone());
        let program =
            &*redirect(&self.definition.checked, options, &[]).unwrap_or(Cow::Borrowed(&self.definition.checked));
        is_output_file(path.as_ref(), program, options)
            || is_input_file(path.as_ref(), program, &self.definition.sources, options)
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
        let mut options = options.0.clone();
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
        self.execute(Inputs::new(), &options.0, stdout).map(|(report, _)| report)
    }

    /// Runs the one epoch of a dataflow.
    fn execute(
        &self,
        Inputs { relations, mut feeds, .. }: Inputs<'_>,
        options: &RunOptions,
        stdout: &mut (dyn Write + Send),
    ) -> Result<(Report, Vec<Kept>), Error> {
        let definition = &self.definition;
        options.resources.watched(&definition.sources, true, |recorder| {
            let options = &options.resolve(definition)?;
            let program = &*sandbox::redirected(definition, options, &relations)?;
            check_outputs(program, &definition.sources, options)?;
            let call = PendingCall { definition, program, resources: &options.resources, recorder };
            let (report, kept) = Session::run(call, options, &Threads::default(), &mut feeds, |session| {
                let execution = session.execution;
                let lower = || Arc::new(lower_until(program, &|| execution.budget().check_interrupt().is_err()));
                let graph =
                    self.graph.clone().filter(|_| std::ptr::eq(program, &definition.checked)).unwrap_or_else(lower);
                let layouts = Layouts::new(program, options);
                let inputs = program.relations.iter().map(RelationInput::of).enumerate();
                let mut outputs = OutputWriter::new(session, &layouts, stdout);
                let mut dataflow = Dataflow::batch(execution, program, &graph)?;
                dataflow.push(execution, Sign::Insert, &InputReader::new(session, program, &layouts, inputs))?;
                dataflow.advance(execution, &mut outputs)?;
                let Written { staged, inserted, .. } = outputs.finish();
                Staged::publish(staged, options.quota.as_deref()).map(|()| (execution.report(), inserted))
            })?;
            if let Some(kept) = kept.first().filter(|_| options.resources.budget.is_none()) {
                kept.workspace.budget().release_idle()?;
            }
            Ok((report, kept))
        })
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Program").field("name", &self.definition.sources.name(0)).finish_non_exhaustive()
    }
}
