//! A program whose relations are stored, and follow its inputs.

mod goal;
mod rule;
mod snapshot;
mod text;
mod transaction;

use std::fmt;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use draupnir_connectors::sandbox;
use draupnir_database::{Concurrency, State, Store, Writing};
use draupnir_ir::Span;
use draupnir_runtime::{Catalog, Definition};

use self::text::Extender;
use crate::{Diagnostic, Error, ErrorKind, Inputs, Options, Program, Report, Settings};

pub use self::goal::Goal;
pub use self::rule::Rule;
pub use self::snapshot::Snapshot;
pub use self::transaction::{Changes, Transaction};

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
    /// The errors of a run, [`Locked`](ErrorKind::Locked), [`NewerFormat`](ErrorKind::NewerFormat), or
    /// [`Io`](ErrorKind::Io) for a folder that holds updates or anything else. An older database is then as it was.
    /// Only after [`Unsynced`](ErrorKind::Unsynced) has it been replaced.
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
        let store = open_store(folder, &program.settings, program.settings.is_sandboxed, options)?;
        let definition = &program.definition;
        let mut options = options.0.resolve(definition)?;
        options.redirections.inputs.extend(files);
        options.keeps_outputs = stdout.is_none();
        let redirected = &*sandbox::redirected(definition, &options, &relations)?;
        let fed = relations.iter().chain(options.redirections.inputs.iter().map(|(name, _)| name));
        let catalog = Catalog::new(definition.clone(), fed.cloned().collect(), &store.calls.lasting);
        let writing = store.claim()?;
        if stdout.is_some() {
            store.check_outputs(redirected, &definition.sources, &options)?;
        }
        let report = store.calls.run(Concurrency::Alone, &catalog.program, &mut feeds, |session| {
            let state = State::first(session, catalog.clone(), &store.calls.lasting, redirected)?;
            let outputs = stdout.map(|stdout| state.stage_outputs(session, redirected, stdout)).transpose()?;
            store.create(session, &writing, state, outputs.unwrap_or_default()).map(|()| session.execution.report())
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
    /// [`Io`](ErrorKind::Io), [`Damaged`](ErrorKind::Damaged) or
    /// [`NewerFormat`](ErrorKind::NewerFormat).
    pub fn open(folder: impl AsRef<Path>, options: &Options) -> Result<Self, Error> {
        Self::open_with(folder, &Settings::new(), options)
    }

    /// As [`Self::open`], with the [functors](Settings::functor) of some settings, and in a [sandbox](Settings::sandbox) if
    /// they ask for one or the program had one. Its other settings are those that were stored.
    pub fn open_with(folder: impl AsRef<Path>, settings: &Settings, options: &Options) -> Result<Self, Error> {
        let open = |is_sandboxed| open_store(folder.as_ref(), settings, is_sandboxed, options);
        let store = open(settings.is_sandboxed)?;
        let is_unconfined = store.latest()?.program().dialect.is_sandboxed && !settings.is_sandboxed;
        let report = Report::default().after(std::mem::take(&mut store.notices.lock()));
        let store = if is_unconfined { open(true)? } else { store };
        Ok(Self { store: Arc::new(store), report })
    }

    /// Another handle to it, whose calls have other options, such as an interrupt of their own. The memory and the
    /// scratch files stay those of the database.
    #[must_use]
    pub fn with_options(&self, options: &Options) -> Self {
        Self { store: Arc::new(self.store.under(&options.0)), report: self.report.clone() }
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
    /// [`Locked`](ErrorKind::Locked) if there is another for a second, or those of [`Self::open`].
    pub fn transaction(&self) -> Result<Transaction, Error> {
        let writing = self.store.write()?;
        let state = self.store.writable(&writing)?;
        Ok(Transaction::new(self.store.clone(), writing, state))
    }

    /// Keeps other writers out between transactions too, until this handle and all that came from it are dropped.
    ///
    /// # Errors
    ///
    /// [`Locked`](ErrorKind::Locked).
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
        let writing = self.store.write()?;
        let old = self.store.writable(&writing)?;
        let program = Extender::new(&self.store, &old).with_text(name, text.as_bytes())?;
        let added = Span { start: old.program().checked.text.end, ..program.checked.text };
        self.edit(&writing, &old, program, added, None)
    }

    /// Puts one or more rules in the place of one of the [rules](Snapshot::rules) of the program, in one commit, and computes
    /// the relations that this changes. The text is not preprocessed, and messages call it `name`.
    ///
    /// # Errors
    ///
    /// [`BadOption`](ErrorKind::BadOption) if an edit has since changed or moved the rule, or those of [`Self::extend`].
    pub fn replace_rule(&self, rule: &Rule, name: &str, text: &str) -> Result<Report, Error> {
        let writing = self.store.write()?;
        let old = self.store.writable(&writing)?;
        let Some(span) = rule.span_in(old.program()) else {
            let message = format!("the program has been edited since the rule at {} was listed", rule.location());
            return Err(Error::with_hint(ErrorKind::BadOption, message, "list the rules again".to_owned()));
        };
        let (program, added) = Extender::new(&self.store, &old).with_rules(span, name, text)?;
        self.edit(&writing, &old, program, added, Some(span))
    }

    /// Takes a rule out of the program. It is otherwise as [`Self::replace_rule`].
    pub fn remove_rule(&self, rule: &Rule) -> Result<Report, Error> {
        self.replace_rule(rule, "", "")
    }

    /// Commits a program that has the text `added`, and that lacks the rule of the old one at `removed`.
    fn edit(
        &self,
        writing: &Writing,
        old: &State,
        program: Definition,
        added: Span,
        removed: Option<Span>,
    ) -> Result<Report, Error> {
        let store = &*self.store;
        let is_new =
            |warning: &&Diagnostic| !old.program().warnings.contains(warning) && warning.name() != Some("no-output");
        let warnings = program.warnings.iter().filter(is_new).cloned().collect();
        // Only the new text has inputs to read, and nothing is written.
        let mut redirected = program.checked.clone();
        for relation in &mut redirected.relations {
            relation.inputs.retain(|io| added.contains(io.span));
            relation.outputs.clear();
        }
        sandbox::confine(&program, &redirected, &store.calls.options.resolve(&program)?)?;
        let rewritten = removed.map_or(Vec::new(), |removed| rule::heads_at(&old.program().checked, removed));
        let catalog = Catalog::new(program, old.fed(), &store.calls.lasting);
        store.calls.run(Concurrency::Writer, &catalog.program, &mut [], |session| {
            store.commit(session, writing, old.edited(session, catalog.clone(), &redirected, &rewritten)?)?;
            Ok(session.execution.report().after(warnings))
        })
    }

    /// Writes the file anew, with nothing but what the latest state needs. A commit does so itself when the file is twice
    /// as large as that. To drop symbols and records that are no longer used, it evaluates the rules again.
    ///
    /// # Errors
    ///
    /// The errors of a transaction.
    pub fn compact(&self) -> Result<(), Error> {
        let store = &*self.store;
        let writing = self.store.write()?;
        let state = store.writable(&writing)?;
        store
            .calls
            .run(Concurrency::Writer, state.program(), &mut [], |session| store.compact(session, &writing, &state))
    }

    /// Reads all of the latest state from the file, and checks it against its checksums.
    ///
    /// # Errors
    ///
    /// [`Damaged`](ErrorKind::Damaged), which names the part, or others of [`Self::open`].
    pub fn verify(&self) -> Result<(), Error> {
        self.store.verify()
    }
}

/// A handle to a folder, with the limits of a sandbox if it needs those.
fn open_store(folder: &Path, settings: &Settings, is_sandboxed: bool, options: &Options) -> Result<Store, Error> {
    Store::new(folder, Arc::new(settings.clone()), if is_sandboxed { options.0.confined()? } else { options.0.clone() })
}

impl fmt::Debug for Database {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Database").field("folder", &self.store.folder()).finish_non_exhaustive()
    }
}
