//! A folder with a database: its latest state, and the commits that replace that.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use draupnir_connectors::{RunOptions, Session, Staged, check_outputs, is_output_file};
use draupnir_ir::report::{Diagnostic, Error, ErrorKind};
use draupnir_ir::{Program, Sources};
use draupnir_storage::page_file::{Appender, CommitError, CommitState, FILE_NAME, OpenMode, PageFile, Root, Volume};
use parking_lot::{Mutex, MutexGuard};

use crate::calls::{Calls, Concurrency};
use crate::compiler::{Compiler, FrontEnd};
use crate::folder::Folder;
use crate::lock::{Lock, PATIENCE, Writing};
use crate::manifest::Sizes;
use crate::state::State;
use crate::upgrade;

/// The file is written anew when it is more than twice as long as its state, and this much besides.
const SLACK_BYTES: usize = 1 << 20;

/// A reader writes a file anew only if it is smaller, since a writer does not wait long for the lock.
const QUICKLY_WRITTEN_BYTES: u64 = 128 << 20;

/// A handle to the folder of a database. Its clones share the latest state.
#[derive(Clone)]
pub struct Store {
    volume: Arc<dyn Volume>,
    lock: Arc<Lock>,
    /// What its calls may use.
    pub calls: Calls,
    /// Reads its program.
    pub front_end: FrontEnd,
    /// None before it is first read, and after a commit has failed. A commit holds the lock from its start to its end.
    latest: Arc<Mutex<Option<Arc<State>>>>,
    /// What a reader gets meanwhile.
    before_commit: Arc<Mutex<Option<Arc<State>>>>,
    /// What has come of bringing it up to date.
    pub notices: Arc<Mutex<Vec<Diagnostic>>>,
}

impl Store {
    /// A handle to a folder, which it does not touch yet.
    pub fn new(named: &Path, compiler: Arc<dyn Compiler>, options: RunOptions) -> Result<Self, Error> {
        // A later change of the working directory must not move it.
        let folder =
            std::path::absolute(named).map_err(|cause| Error::io(format_args!("open {}", named.display()), &cause));
        let calls = Calls::new(options)?;
        let folder = folder?;
        Ok(Self {
            volume: calls.options.resources.tuning.volume.clone().unwrap_or_else(|| Arc::new(Folder(folder.clone()))),
            lock: Lock::new(folder),
            front_end: FrontEnd { compiler, room: calls.room() },
            calls,
            latest: Arc::default(),
            before_commit: Arc::default(),
            notices: Arc::default(),
        })
    }

    /// Another handle to it, which has other options but for the memory and the scratch files.
    pub fn under(&self, options: &RunOptions) -> Self {
        let mut store = self.clone();
        let resources = options.resources.with_space_of(&self.calls.options.resources);
        store.calls.options = RunOptions { resources, ..options.clone() };
        store
    }

    /// The folder, as an absolute path.
    pub fn folder(&self) -> &Path {
        self.volume.folder()
    }

    /// Makes the folder if it is missing, and takes the right to write it if nothing in it would be lost.
    pub fn claim(&self) -> Result<Writing, Error> {
        let folder = self.folder();
        let failed = |cause| Error::io(format_args!("create a database in {}", folder.display()), &cause);
        let missing: Vec<&Path> = folder.ancestors().take_while(|it| !it.exists()).collect();
        fs::create_dir_all(folder).map_err(failed)?;
        let parents = missing.iter().filter_map(|made| made.parent());
        parents.into_iter().try_for_each(|parent| Folder(parent.into()).sync()).map_err(failed)?;
        let writing = self.write()?;
        let refuse = |fault: String| {
            let hint = "name a folder that is empty or does not exist".to_owned();
            Err(Error::with_hint(ErrorKind::Io, format!("{} is not a database: {fault}", folder.display()), hint))
        };
        if self.has_file() {
            return match PageFile::is_one(self.volume.as_ref(), &self.calls.lasting)? {
                true => self.check_replaceable().map(|()| writing),
                false => refuse(format!("its {FILE_NAME} is some other file")),
            };
        }
        let names =
            fs::read_dir(folder).and_then(|it| it.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>());
        match names.map_err(failed)?.iter().filter(|name| !PageFile::owns(name)).min() {
            Some(name) => refuse(format!("it holds {}", name.display())),
            None => Ok(writing),
        }
    }

    fn check_replaceable(&self) -> Result<(), Error> {
        if self.calls.options.replaces_database {
            return Ok(());
        }
        let hint = "`--replace` discards it, as do `replace=True` in Python and `Options::replace_database` in Rust"
            .to_owned();
        let is_pristine = PageFile::open(self.volume.as_ref(), &self.calls.lasting)
            .and_then(|(page_file, root)| State::is_pristine_at(&page_file, root))
            .map_err(|error| Error::from(error).noted(&hint))?;
        let message = format!("the database in {} may hold updates, which would be lost", self.folder().display());
        let refusal = || Error::with_hint(ErrorKind::Io, message, hint).caused_by(&io::ErrorKind::AlreadyExists.into());
        is_pristine.then_some(()).ok_or_else(refusal)
    }

    /// Checks the outputs of a program as any run does, and refuses one that goes to the file of the database.
    pub fn check_outputs(&self, program: &Program, sources: &Sources, options: &RunOptions) -> Result<(), Error> {
        let file = self.folder().join(FILE_NAME);
        if is_output_file(&file, program, options) {
            let message = format!("an output would replace the database {}", file.display());
            return Err(Error::with_hint(ErrorKind::Io, message, "give it another file".to_owned()));
        }
        check_outputs(program, sources, options)
    }

    fn has_file(&self) -> bool {
        self.volume.open(FILE_NAME, OpenMode::Read).err().is_none_or(|cause| cause.kind() != io::ErrorKind::NotFound)
    }

    /// Takes the right to commit, after a short wait if another has it.
    pub fn write(&self) -> Result<Writing, Error> {
        self.lock.take(PATIENCE)
    }

    /// The state of the latest commit of any process.
    pub fn latest(&self) -> Result<Arc<State>, Error> {
        if let Some(state) = self.before_commit.lock().clone() {
            return Ok(state);
        }
        let mut latest = self.latest.lock();
        let (page_file, root) =
            PageFile::open(self.volume.as_ref(), &self.calls.lasting).map_err(|error| match self.has_file() {
                true => error.into(),
                false => {
                    let message = format!("there is no database in {}", self.folder().display());
                    let hint = "`draupnir eval --db` makes one";
                    Error::with_hint(ErrorKind::Io, message, hint.to_owned()).caused_by(&io::ErrorKind::NotFound.into())
                }
            })?;
        if let Some(state) = latest.as_ref().filter(|state| state.commit.as_ref().is_some_and(|it| it.root == root)) {
            return Ok(state.clone());
        }
        let earlier = latest.take();
        let mut state = State::read(
            (page_file, root),
            earlier.as_deref(),
            &self.front_end,
            &self.calls.lasting,
            &mut self.notices.lock(),
        )?;
        if state.is_outdated {
            let ends_call = |error: &Error| {
                matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::TimedOut | ErrorKind::Damaged)
            };
            match MutexGuard::unlocked(&mut latest, || self.upgrade(&state)) {
                Ok(state) => return Ok(latest.insert(state).clone()),
                Err(error) if ends_call(&error) || !state.views.is_complete() => return Err(error),
                Err(error) => self.notices.lock().push(upgrade::stays_outdated(&error)),
            }
        } else if !state.views.is_complete() {
            let catalog = state.views.catalog.clone();
            MutexGuard::unlocked(&mut latest, || {
                self.calls.run(Concurrency::Reader, &catalog.program, &mut [], |session| {
                    state.views.complete(session.execution)
                })
            })?;
        }
        Ok(latest.insert(Arc::new(state)).clone())
    }

    /// The latest state for a writer, who must not build on rows that are out of date.
    pub fn writable(&self, _: &Writing) -> Result<Arc<State>, Error> {
        let state = self.latest()?;
        if state.is_outdated { self.upgrade(&state) } else { Ok(state) }
    }

    /// Brings a state up to date, and the file too unless that is read-only or a writer is at work.
    fn upgrade(&self, old: &State) -> Result<Arc<State>, Error> {
        self.calls.run(Concurrency::Alone, old.program(), &mut [], |session| {
            let (state, notices) = old.upgraded(session, &self.front_end, &self.calls.lasting)?;
            self.notices.lock().extend(notices);
            let written = self.lock_at(&state).and_then(|_writing| self.rewrite(session, state.clone()).ok());
            Ok(written.map_or_else(|| Arc::new(state), |(state, _)| state))
        })
    }

    /// The right to write, if that is free and a state was made from the latest commit.
    fn lock_at(&self, state: &State) -> Option<Writing> {
        let writing = self.lock.take(Duration::ZERO).ok()?;
        let on_disk = PageFile::open(self.volume.as_ref(), &self.calls.lasting).ok()?.1;
        state.commit.as_ref().is_some_and(|commit| commit.root == on_disk).then_some(writing)
    }

    /// Makes the first state the latest, in a new file. Its outputs take their places just before that file does.
    pub fn create(&self, session: Session, _: &Writing, state: State, outputs: Vec<Staged>) -> Result<(), Error> {
        let has_files = outputs.iter().any(|output| matches!(output, Staged::File(..) | Staged::Table(_)));
        let mut has_published = false;
        let outcome = self.publish(session, state, || {
            Self::announce(session)?;
            Staged::publish(outputs, session.options.quota.as_deref()).map(|()| has_published = has_files)
        });
        outcome
            .map(drop)
            .map_err(|error| if has_published { error.noted("the outputs have been replaced") } else { error })
    }

    /// The last moment at which a commit can be stopped.
    fn announce(session: Session) -> Result<(), Error> {
        session.execution.workspace.budget().check_interrupt()?;
        session.options.on_commit.iter().for_each(|callback| callback.0(&()));
        Ok(())
    }

    /// Makes the state after an update the latest, durably. Then it frees space, if that is due.
    pub fn commit(&self, session: Session, _: &Writing, state: State) -> Result<(), Error> {
        let state = State { is_pristine: false, ..state };
        let publish = |state| self.publish(session, state, || Self::announce(session));
        let (state, sizes) = match publish(state.clone()) {
            // At its limit, the file may be mostly garbage.
            Err(error) if error.kind() == ErrorKind::Budget && state.commit.is_some() => {
                publish(State { commit: None, ..state })
            }
            outcome => outcome,
        }?;
        let is_littered = state.is_littered(sizes.dictionary, Self::slack(session));
        if is_littered || Self::is_bloated(session, &state, sizes.all) {
            // After a sweep that fails, the next is not tried before the dictionary has doubled again.
            let unswept = State { swept: state.swept.filter(|_| !is_littered), ..State::clone(&state) };
            let swept = is_littered.then(|| state.swept(session, &self.calls.lasting).ok()).flatten();
            // The commit stands whatever becomes of this, and a time limit must not keep the file from ever shrinking.
            session.execution.workspace.budget().ignore_stops();
            _ = self.rewrite(session, swept.unwrap_or(unswept));
        }
        Ok(())
    }

    /// Writes the file anew, with only the symbols that the rows of the state have.
    pub fn compact(&self, session: Session, _: &Writing, state: &State) -> Result<(), Error> {
        self.rewrite(session, state.swept(session, &self.calls.lasting)?).map(drop)
    }

    /// Makes the latest commit durable, whose writer may have been killed before it had.
    pub fn sync(&self) -> Result<(), Error> {
        let synced =
            self.volume.open(FILE_NAME, OpenMode::Write).and_then(|file| file.sync()).and_then(|()| self.volume.sync());
        synced.map_err(|cause| Error::io(format_args!("write to {}", self.folder().display()), &cause))
    }

    fn slack(session: Session) -> u64 {
        session.execution.workspace.scaled(SLACK_BYTES, 32 << 10) as u64
    }

    fn is_bloated(session: Session, state: &State, live: u64) -> bool {
        state.commit.as_ref().is_some_and(|commit| commit.root.end > 2 * live + Self::slack(session))
    }

    fn rewrite(&self, session: Session, state: State) -> Result<(Arc<State>, Sizes), Error> {
        self.publish(session, State { commit: None, ..state }, || Ok(()))
    }

    /// `last_step` is done when the pages are durable, and its failure leaves the database as it was.
    fn publish(
        &self,
        session: Session,
        mut state: State,
        last_step: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(Arc<State>, Sizes), Error> {
        let mut latest = self.latest.lock();
        *self.before_commit.lock() = latest.take();
        let outcome =
            self.append(session, &mut state, last_step).map(|sizes| (latest.insert(Arc::new(state)).clone(), sizes));
        *self.before_commit.lock() = None;
        outcome
    }

    fn append(
        &self,
        session: Session,
        state: &mut State,
        last_step: impl FnOnce() -> Result<(), Error>,
    ) -> Result<Sizes, Error> {
        let volume = self.volume.as_ref();
        let budget = session.execution.workspace.budget();
        let mut appender = match &state.commit {
            Some(commit) => Appender::resume(volume, &commit.page_file, commit.root, budget)?,
            None => Appender::create(volume, &self.calls.lasting, budget)?,
        };
        appender.limit(
            session.options.resources.max_disk.filter(|_| state.program().dialect.is_sandboxed).unwrap_or(u64::MAX),
        );
        let (sealed, sizes) = state.write(appender)?;
        last_step()?;
        sealed.commit().map_err(|CommitError { cause, standing }| match standing {
            CommitState::Old => Error::from(cause),
            _ => Error::from(cause).unsynced(standing == CommitState::NewUnsynced),
        })?;
        Ok(sizes)
    }

    /// Commits a state that differs from the one that it was made from only in what it caches, if that one is the latest
    /// and no writer is at work. It gives the state to go on with.
    pub(crate) fn offer(&self, session: Session, state: State) -> Arc<State> {
        let live = state.table_bytes() + 2 * state.views.symbols.text_bytes() as u64;
        let is_bloated = Self::is_bloated(session, &state, live);
        let is_writable = !state.is_outdated && (!is_bloated || live < QUICKLY_WRITTEN_BYTES);
        let writing = is_writable.then(|| self.lock_at(&state)).flatten();
        let committed = writing.and_then(|_writing| {
            let is_known =
                self.latest.lock().as_ref().is_some_and(|it| Arc::ptr_eq(&it.views.symbols, &state.views.symbols));
            let next = State { commit: state.commit.clone().filter(|_| !is_bloated), ..state.clone() };
            is_known.then(|| self.publish(session, next, || Ok(())).ok())?
        });
        committed.map_or_else(|| Arc::new(state), |(state, _)| state)
    }

    /// Reads every page that the latest commit reaches.
    pub fn verify(&self) -> Result<(), Error> {
        let (page_file, root) = PageFile::open(self.volume.as_ref(), &self.calls.lasting)?;
        let state =
            State::read((page_file.clone(), root), None, &self.front_end, &self.calls.lasting, &mut Vec::new())?;
        self.calls.run(Concurrency::Reader, state.program(), &mut [], |session| {
            let named = |part: &str, error| match error {
                draupnir_cursors::Error::DamagedFile { what, .. } => page_file.damaged(format!("in {part}, {what}")),
                other => other,
            };
            state
                .views
                .symbols
                .verify(session.execution.workspace.budget())
                .map_err(|error| named("its symbols", error))?;
            for (id, entry) in state.views.entries.iter().enumerate() {
                let outcome = entry.tables().try_for_each(|table| table.verify(session.execution.workspace));
                outcome.map_err(|error| named(&format!("`{}`", state.views.catalog.model.shown_name(id)), error))?;
            }
            Ok(Root::verify(&page_file)?)
        })
    }
}
