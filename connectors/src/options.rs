//! The options of a call: its resources, and how its files are found, read and written.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use draupnir_ir::report::{Error, ErrorKind};
use draupnir_runtime::{Callback, Definition, MAXIMUM_THREADS, Resources, SharedBudget};

use crate::quota::OutputQuota;

/// The limits of a run in a sandbox, where the host sets none.
const SANDBOX_TIME: Duration = Duration::from_secs(60);
const SANDBOX_MEMORY: usize = 1 << 30;
const SANDBOX_DISK: u64 = 4 << 30;

/// Names of relations, each with a path or `-`.
#[derive(Clone, Debug, Default)]
pub struct Redirections {
    /// The files that are read in the place of a relation's `.input`.
    pub inputs: Vec<(String, PathBuf)>,
    /// The files that are written in the place of its `.output`.
    pub outputs: Vec<(String, PathBuf)>,
}

/// The options of one call. The builders of the public `Options` say what each means.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "each field is named after its builder")]
pub struct RunOptions {
    pub resources: Resources,
    /// What is left for the output files of one run in a sandbox.
    pub quota: Option<Arc<OutputQuota>>,
    /// Whether the host takes the outputs, and so may give the inputs.
    pub keeps_outputs: bool,
    pub sorted: bool,
    pub fact_dir: Option<PathBuf>,
    pub output_dir: Option<PathBuf>,
    pub outputs_to_stdout: bool,
    pub fixed_float_digits: bool,
    pub missing_inputs_are_empty: bool,
    pub exact_files: bool,
    pub guard_formulas: Option<bool>,
    pub replaces_database: bool,
    pub on_commit: Option<Callback<()>>,
    pub redirections: Redirections,
}

impl RunOptions {
    /// Settles the options of one run of a program. In a sandbox its pragmas choose no folder, library or number of threads.
    pub fn resolve(&self, program: &Definition) -> Result<Self, Error> {
        let pragmas = &program.checked.pragmas;
        let mut options = if program.dialect.is_sandboxed { self.confined() } else { self.with_pragmas(pragmas) }?;
        options.exact_files |= program.pragma("souffle") == Some("");
        options.resources.linkage.is_embedded = options.keeps_outputs;
        Ok(Self { resources: options.resources.resolve()?, ..options })
    }

    /// Takes from the pragmas of a program what the caller has left open.
    fn with_pragmas(&self, pragmas: &[(String, String)]) -> Result<Self, Error> {
        let mut options = self.clone();
        for (key, value) in pragmas {
            match key.as_str() {
                "fact-dir" if self.fact_dir.is_none() => options.fact_dir = Some(value.into()),
                "output-dir" if self.output_dir.is_none() => {
                    options.outputs_to_stdout = self.outputs_to_stdout || value == "-";
                    options.output_dir = Some(value.into());
                }
                "jobs" if self.resources.threads.is_none() => options.resources.threads = pragma_threads(value)?,
                "libraries" if self.resources.linkage.libraries.is_empty() => {
                    options.resources.linkage.libraries.extend(value.split_whitespace().map(String::from));
                }
                "library-dir" if self.resources.linkage.folders.is_empty() => {
                    options.resources.linkage.folders.push(value.into())
                }
                _ => {}
            }
        }
        Ok(options)
    }

    /// Sets the limits of a sandbox that the caller has left open.
    pub fn confined(&self) -> Result<Self, Error> {
        let mut resources = self.resources.clone();
        let owner = self.resources.budget.as_ref().map_or(&self.resources, SharedBudget::resources);
        if resources.budget.is_some() && owner.max_disk.is_none() {
            let message = "a program in a sandbox can share only a budget that has a limit on its scratch files";
            return Err(Error::new(ErrorKind::BadOption, message));
        }
        resources.memory = resources.memory.or_else(|| Some(self.resources.memory_limit().min(SANDBOX_MEMORY)));
        resources.time_limit.get_or_insert(SANDBOX_TIME);
        let disk = *resources.max_disk.get_or_insert(owner.max_disk.unwrap_or(SANDBOX_DISK));
        Ok(Self { resources, quota: Some(Arc::new(OutputQuota::new(disk))), ..self.clone() })
    }

    /// Empty for the working directory, which `Path::join` takes well.
    pub(crate) fn fact_folder(&self) -> &Path {
        self.fact_dir.as_deref().unwrap_or(Path::new(""))
    }

    /// Empty for the working directory; nothing if every output goes to standard output.
    pub(crate) fn output_folder(&self) -> Option<&Path> {
        (!self.outputs_to_stdout).then(|| self.output_dir.as_deref().unwrap_or(Path::new("")))
    }
}

fn pragma_threads(value: &str) -> Result<Option<usize>, Error> {
    let count = value.parse().ok().filter(|count| (1..=MAXIMUM_THREADS).contains(count));
    if count.is_none() && value != "auto" {
        let message = format!("the pragma `jobs` must be `auto` or from 1 to {MAXIMUM_THREADS}, not {value:?}");
        return Err(Error::new(ErrorKind::BadProgram, message));
    }
    Ok(count)
}
