//! A program whose relations are stored, and follow its inputs.

use std::fmt;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use super::design::Design;
use super::snapshot::Snapshot;
use super::state::State;
use super::store::Store;
use super::transaction::Transaction;
use crate::{Error, Inputs, Options, Program, Report, Settings};

/// A program and all its relations, in a folder. It is cheap to clone, and any number of threads and processes may read
/// it while one writes.
///
/// The [`Options`] that it is opened with hold for each call: its time limit for each by itself, and its memory for all
/// together, with the rows that they leave.
///
/// ```
/// use draupnir::{Database, Inputs, Options, Program};
///
/// let rules = "
///     .decl edge, path(from: number, to: number)
///     .input edge
///     .output path
///     path(x, y) :- edge(x, y).
///     path(x, z) :- path(x, y), edge(y, z).";
/// let folder = tempfile::tempdir()?;
/// let edges = Inputs::new().rows("edge", [(1, 2), (2, 3)]);
/// Database::create(&folder, &Program::parse("closure.dl", rules)?, edges, &Options::new())?;
///
/// let database = Database::open(&folder, &Options::new())?;
/// let mut transaction = database.transaction()?;
/// transaction.insert(Inputs::new().rows("edge", [(3, 4)]))?;
/// let changes = transaction.commit()?;
/// assert_eq!(changes.inserted()[0].len(), 3);
///
/// let snapshot = database.snapshot()?;
/// assert_eq!(snapshot.query("path(1, y)")?.len(), 3);
/// assert!(snapshot.why("path(1, 4)")?.to_string().contains("edge(3, 4)"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Database {
    store: Arc<Store>,
    report: Report,
}

impl Database {
    /// Evaluates a program as [`Program::eval`] does, and stores all its relations. It writes no output file.
    ///
    /// The folder is made if it is missing. A database that is in it is replaced atomically, but one that has had updates
    /// only under [`Options::replace_database`]. An input that no output needs may be missing, and then has no rows.
    ///
    /// # Errors
    ///
    /// The errors of a run, [`Locked`](crate::ErrorKind::Locked), [`NewerFormat`](crate::ErrorKind::NewerFormat), or
    /// [`Io`](crate::ErrorKind::Io) for a folder that holds updates or anything else. An older database is then as it was.
    /// Only after [`Unsynced`](crate::ErrorKind::Unsynced) has it been replaced.
    pub fn create(
        folder: impl AsRef<Path>,
        program: &Program,
        inputs: Inputs<'_>,
        options: &Options,
    ) -> Result<Self, Error> {
        Self::make(folder.as_ref(), program, inputs, options, None)
    }

    /// As [`Self::create`], and it also writes the outputs as [`Program::run_with_stdout`] does, but for those of `.partial`
    /// relations. They and the database take their places only once all else has succeeded.
    pub fn create_with_outputs(
        folder: impl AsRef<Path>,
        program: &Program,
        inputs: Inputs<'_>,
        options: &Options,
        stdout: &mut (dyn Write + Send),
    ) -> Result<Self, Error> {
        Self::make(folder.as_ref(), program, inputs, options, Some(stdout))
    }

    fn make(
        folder: &Path,
        program: &Program,
        Inputs { relations, mut feeds, files }: Inputs<'_>,
        options: &Options,
        stdout: Option<&mut (dyn Write + Send)>,
    ) -> Result<Self, Error> {
        let store = Store::new(folder, program.settings.clone(), &limited(program, options)?)?;
        let mut options = program.resolve(options)?;
        options.redirections.inputs.extend(files);
        options.keeps_outputs = stdout.is_none();
        let redirected = &*program.redirected(&options, &relations)?;
        let fed = relations.iter().chain(options.redirections.inputs.iter().map(|(name, _)| name));
        let design = Design::new(program.clone(), fed.cloned().collect(), &store.lasting)?;
        let (writing, mut state) = (store.claim()?, State::blank(design, &store.lasting));
        if stdout.is_some() {
            store.check_outputs(redirected, &program.sources, &options)?;
        }
        let report = store.alone(program, &mut feeds, |work| {
            state.fill(work, redirected)?;
            let outputs = stdout.map(|stdout| state.stage_outputs(work, redirected, stdout)).transpose()?;
            store.create(work, &writing, state, outputs.unwrap_or_default()).map(|()| work.report())
        })?;
        Ok(Self { store: Arc::new(store), report })
    }

    /// Opens the database in a folder. It reads its program and the lists of its parts, and no row.
    ///
    /// A database that an earlier release has stored is first brought up to date, which may take as long as creating it did. Its
    /// [report](Self::report) then says whether rows have changed.
    ///
    /// # Errors
    ///
    /// [`Io`](crate::ErrorKind::Io), [`Damaged`](crate::ErrorKind::Damaged) or
    /// [`NewerFormat`](crate::ErrorKind::NewerFormat).
    pub fn open(folder: impl AsRef<Path>, options: &Options) -> Result<Self, Error> {
        Self::open_with(folder, &Settings::new(), options)
    }

    /// As [`Self::open`], with the [functors](Settings::functor) of some settings, and in a [sandbox](Settings::sandbox) if
    /// they ask for one or the program had one. Its other settings are those that were stored.
    pub fn open_with(folder: impl AsRef<Path>, settings: &Settings, options: &Options) -> Result<Self, Error> {
        let open = |options: &Options| Store::new(folder.as_ref(), settings.clone(), options);
        let store = open(&if settings.is_sandboxed { options.confined()? } else { options.clone() })?;
        let is_unconfined = store.latest()?.design.program.settings.is_sandboxed && !settings.is_sandboxed;
        let report = Report::default().after(std::mem::take(&mut store.notices.lock()));
        let store = if is_unconfined { open(&options.confined()?)? } else { store };
        Ok(Self { store: Arc::new(store), report })
    }

    /// Another handle to it, whose calls have other options, such as an interrupt of their own. The memory and the
    /// scratch files stay those of the database.
    #[must_use]
    pub fn with_options(&self, options: &Options) -> Self {
        Self { store: Arc::new(self.store.under(options)), report: self.report.clone() }
    }

    /// The warnings of the run that created it, and the sizes if it wrote the outputs. One that was opened has a warning
    /// only if it came from an earlier release.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The latest committed state, of this process or another. Later commits do not change it.
    ///
    /// # Errors
    ///
    /// The errors of [`Self::open`].
    pub fn snapshot(&self) -> Result<Snapshot, Error> {
        Ok(Snapshot::new(self.store.clone(), self.store.latest()?))
    }

    /// Starts the one transaction that the database can have at a time.
    ///
    /// # Errors
    ///
    /// [`Locked`](crate::ErrorKind::Locked) if there is another for a second, or those of [`Self::open`].
    pub fn transaction(&self) -> Result<Transaction, Error> {
        let writing = self.store.write()?;
        let state = self.store.writable(&writing)?;
        Ok(Transaction::new(self.store.clone(), writing, state))
    }

    /// Keeps other writers out between transactions too, until this handle and all that came from it are dropped.
    ///
    /// # Errors
    ///
    /// [`Locked`](crate::ErrorKind::Locked).
    pub fn lock(&self) -> Result<(), Error> {
        self.store.write().map(|writing| writing.keep())
    }

    /// Adds some text to the program, in one commit, and computes the relations that it changes. It is not preprocessed,
    /// and messages call it `name`.
    ///
    /// # Errors
    ///
    /// The errors of [`Program::parse`], of a run and of a transaction. The database is then as it was.
    pub fn extend(&self, name: &str, text: &str) -> Result<Report, Error> {
        let (store, writing) = (&*self.store, self.store.write()?);
        let old = store.writable(&writing)?;
        let program = old.design.with_text(name, text.as_bytes())?;
        let is_new = |warning: &&crate::Diagnostic| {
            !old.design.program.warnings().contains(warning) && warning.name() != Some("no-output")
        };
        let warnings = program.warnings().iter().filter(is_new).cloned().collect();
        let redirected = program.readable_after(&old.design.program, &store.options)?;
        let design = Design::new(program.clone(), old.fed(), &store.lasting)?;
        store.writing(&program, &mut [], |work| {
            store.commit(work, &writing, old.extended(work, design, &redirected)?)?;
            Ok(work.report().after(warnings))
        })
    }

    /// Writes the file anew, with nothing but what the latest state needs. A commit does so itself when the file is twice
    /// as large as that. To drop symbols and records that are no longer used, it evaluates the rules again.
    ///
    /// # Errors
    ///
    /// The errors of a transaction.
    pub fn compact(&self) -> Result<(), Error> {
        let (store, writing) = (&*self.store, self.store.write()?);
        let state = store.writable(&writing)?;
        store.writing(&state.design.program, &mut [], |work| store.compact(work, &writing, &state))
    }

    /// Reads all of the latest state from the file, and checks it against its checksums.
    ///
    /// # Errors
    ///
    /// [`Damaged`](crate::ErrorKind::Damaged), which names the part, or others of [`Self::open`].
    pub fn verify(&self) -> Result<(), Error> {
        self.store.verify()
    }
}

/// The options that the budget of a program's database is made from.
fn limited(program: &Program, options: &Options) -> Result<Options, Error> {
    if program.settings.is_sandboxed { options.confined() } else { Ok(options.clone()) }
}

impl fmt::Debug for Database {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Database").field("folder", &self.store.folder()).finish_non_exhaustive()
    }
}
