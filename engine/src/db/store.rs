//! A folder with a database: its latest state, and the commits that replace that.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use draupnir_ir::{Program, Sources};
use draupnir_storage as storage;
use draupnir_storage::page_file::{Appender, FILE_NAME, Failed, Mode, PageFile, Root, Standing, Volume};
use parking_lot::{Mutex, MutexGuard};

use super::folder::Folder;
use super::lock::{Lock, PATIENCE};
use super::manifest::Sizes;
use super::work::Work;
use super::{State, Writing, upgrade};
use crate::io::{Output, Staged, check_outputs};
use crate::{Budget, Diagnostic, Error, ErrorKind, Options, Settings};

/// The file is written anew when it is more than twice as long as its state, and this much besides.
const SLACK_BYTES: usize = 1 << 20;

/// What a database takes beyond a run, as measured: more code, and the gaps that small leaves leave in `malloc`'s arenas.
const UNCOUNTED_BYTES: usize = 4 << 20;
const SLACK_SHARE: usize = 8;

/// A reader writes a file anew only if it is smaller, since a writer does not wait long for the lock.
const QUICKLY_WRITTEN_BYTES: u64 = 128 << 20;

#[derive(Clone)]
pub(crate) struct Store {
    volume: Arc<dyn Volume>,
    lock: Arc<Lock>,
    pub options: Options,
    /// What all operations share, and a handle to it for what outlasts them.
    pub(super) budget: Budget,
    pub lasting: storage::Budget,
    /// The host's closures, and whether it trusts the program.
    host: Settings,
    /// None before it is first read, and after a commit has failed. A commit holds the lock from its start to its end.
    latest: Arc<Mutex<Option<Arc<State>>>>,
    /// What a reader gets meanwhile.
    before_commit: Arc<Mutex<Option<Arc<State>>>>,
    /// What has come of bringing it up to date.
    pub notices: Arc<Mutex<Vec<Diagnostic>>>,
}

impl Store {
    pub fn new(folder: &Path, host: Settings, options: &Options) -> Result<Self, Error> {
        let mut options = options.clone();
        options.tuning.forced = None;
        let uncounted = UNCOUNTED_BYTES + options.memory_limit() / SLACK_SHARE;
        let budget = options.budget.clone().map_or_else(|| Budget::less(&options, uncounted), Ok)?;
        let host = host.within(&options.clone().budget(budget.clone()).memory(budget.options().memory_limit()));
        let lasting = budget.share(budget.data_limit(budget.options().memory_limit()));
        // A later change of the working directory must not move it.
        let named = folder;
        let folder =
            std::path::absolute(folder).map_err(|cause| Error::io(format_args!("open {}", named.display()), &cause))?;
        let volume = options.tuning.volume.clone().unwrap_or_else(|| Arc::new(Folder(folder.clone())));
        let (latest, before_commit, notices) = Default::default();
        Ok(Self { volume, lock: Lock::new(folder), options, budget, lasting, host, latest, before_commit, notices })
    }

    /// Another handle to it, which has other options but for the memory and the scratch files.
    pub fn under(&self, options: &Options) -> Self {
        Self { options: options.with_space_of(&self.options), ..self.clone() }
    }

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
            return match PageFile::is_one(self.volume.as_ref(), &self.lasting)? {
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
        if self.options.replaces_database {
            return Ok(());
        }
        let hint = "`--replace` discards it, as do `replace=True` in Python and `Options::replace_database` in Rust"
            .to_owned();
        let is_pristine = PageFile::open(self.volume.as_ref(), &self.lasting)
            .and_then(|(page_file, root)| State::is_pristine_at(&page_file, root))
            .map_err(|error| Error::from(error).noted(&hint))?;
        let message = format!("the database in {} may hold updates, which would be lost", self.folder().display());
        let refusal = || Error::with_hint(ErrorKind::Io, message, hint).caused_by(&io::ErrorKind::AlreadyExists.into());
        is_pristine.then_some(()).ok_or_else(refusal)
    }

    /// Checks the outputs of a program as any run does, and refuses one that goes to the file of the database.
    pub fn check_outputs(&self, program: &Program, sources: &Sources, options: &Options) -> Result<(), Error> {
        let file = self.folder().join(FILE_NAME);
        if Output::goes_to(&file, program, options) {
            let message = format!("an output would replace the database {}", file.display());
            return Err(Error::with_hint(ErrorKind::Io, message, "give it another file".to_owned()));
        }
        check_outputs(program, sources, options)
    }

    fn has_file(&self) -> bool {
        self.volume.open(FILE_NAME, Mode::Read).err().is_none_or(|cause| cause.kind() != io::ErrorKind::NotFound)
    }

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
            PageFile::open(self.volume.as_ref(), &self.lasting).map_err(|error| match self.has_file() {
                true => error.into(),
                false => {
                    let (message, hint) = (
                        format!("there is no database in {}", self.folder().display()),
                        "`draupnir eval --db` makes one",
                    );
                    Error::with_hint(ErrorKind::Io, message, hint.to_owned()).caused_by(&io::ErrorKind::NotFound.into())
                }
            })?;
        if let Some(state) = latest.as_ref().filter(|state| state.commit.as_ref().is_some_and(|it| it.root == root)) {
            return Ok(state.clone());
        }
        let earlier = latest.take();
        let mut state =
            State::read((page_file, root), earlier.as_deref(), &self.host, &self.lasting, &mut self.notices.lock())?;
        if state.is_outdated {
            let ends_call = |error: &Error| {
                matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::TimedOut | ErrorKind::Damaged)
            };
            match MutexGuard::unlocked(&mut latest, || self.upgrade(&state)) {
                Ok(state) => return Ok(latest.insert(state).clone()),
                Err(error) if ends_call(&error) || !state.is_complete() => return Err(error),
                Err(error) => self.notices.lock().push(upgrade::stays_outdated(&error)),
            }
        } else if !state.is_complete() {
            let program = state.design.program.clone();
            MutexGuard::unlocked(&mut latest, || self.reading(&program, |work| state.complete(work)))?;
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
        self.alone(&old.design.program, &mut [], |work| {
            let (state, notices) = old.upgraded(work, &self.lasting)?;
            self.notices.lock().extend(notices);
            let written = self.lock_at(&state).and_then(|_writing| self.rewrite(work, state.clone()).ok());
            Ok(written.map_or_else(|| Arc::new(state), |(state, _)| state))
        })
    }

    /// The right to write, if that is free and a state was made from the latest commit.
    fn lock_at(&self, state: &State) -> Option<Writing> {
        let writing = self.lock.take(Duration::ZERO).ok()?;
        let on_disk = PageFile::open(self.volume.as_ref(), &self.lasting).ok()?.1;
        state.commit.as_ref().is_some_and(|commit| commit.root == on_disk).then_some(writing)
    }

    /// Makes the first state the latest, in a new file. Its outputs take their places just before that file does.
    pub fn create(&self, work: &Work, _: &Writing, state: State, outputs: Vec<Staged>) -> Result<(), Error> {
        let has_files = outputs.iter().any(|output| matches!(output, Staged::File(..) | Staged::Table(_)));
        let mut has_published = false;
        let outcome = self.publish(work, state, || {
            Self::announce(work)?;
            Staged::publish(outputs, work.site.options.quota.as_deref()).map(|()| has_published = has_files)
        });
        outcome
            .map(drop)
            .map_err(|error| if has_published { error.noted("the outputs have been replaced") } else { error })
    }

    /// The last moment at which a commit can be stopped.
    fn announce(work: &Work) -> Result<(), Error> {
        work.workspace().budget().check_interrupt()?;
        work.site.options.on_commit.iter().for_each(|callback| callback.0(&()));
        Ok(())
    }

    /// Makes the state after an update the latest, durably. Then it frees space, if that is due.
    pub fn commit(&self, work: &Work, _: &Writing, state: State) -> Result<(), Error> {
        let state = State { is_pristine: false, ..state };
        let publish = |state| self.publish(work, state, || Self::announce(work));
        let (state, sizes) = match publish(state.clone()) {
            // At its limit, the file may be mostly garbage.
            Err(error) if error.kind() == ErrorKind::Budget && state.commit.is_some() => {
                publish(State { commit: None, ..state })
            }
            outcome => outcome,
        }?;
        let is_littered = state.is_littered(sizes.dictionary, Self::slack(work));
        if is_littered || Self::is_bloated(work, &state, sizes.all) {
            // After a sweep that fails, the next is not tried before the dictionary has doubled again.
            let unswept = State { swept: state.swept.filter(|_| !is_littered), ..State::clone(&state) };
            let swept = is_littered.then(|| state.swept(work, &self.lasting).ok()).flatten();
            // The commit stands whatever becomes of this, and a time limit must not keep the file from ever shrinking.
            work.workspace().budget().ignore_stops();
            _ = self.rewrite(work, swept.unwrap_or(unswept));
        }
        Ok(())
    }

    pub fn compact(&self, work: &Work, _: &Writing, state: &State) -> Result<(), Error> {
        self.rewrite(work, state.swept(work, &self.lasting)?).map(drop)
    }

    /// Makes the latest commit durable, whose writer may have been killed before it had.
    pub fn sync(&self) -> Result<(), Error> {
        let synced =
            self.volume.open(FILE_NAME, Mode::Write).and_then(|file| file.sync()).and_then(|()| self.volume.sync());
        synced.map_err(|cause| Error::io(format_args!("write to {}", self.folder().display()), &cause))
    }

    fn slack(work: &Work) -> u64 {
        work.workspace().scaled(SLACK_BYTES, 32 << 10) as u64
    }

    fn is_bloated(work: &Work, state: &State, live: u64) -> bool {
        state.commit.as_ref().is_some_and(|commit| commit.root.end > 2 * live + Self::slack(work))
    }

    fn rewrite(&self, work: &Work, state: State) -> Result<(Arc<State>, Sizes), Error> {
        self.publish(work, State { commit: None, ..state }, || Ok(()))
    }

    /// `last_step` is done when the pages are durable, and its failure leaves the database as it was.
    fn publish(
        &self,
        work: &Work,
        mut state: State,
        last_step: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(Arc<State>, Sizes), Error> {
        let mut latest = self.latest.lock();
        *self.before_commit.lock() = latest.take();
        let outcome =
            self.append(work, &mut state, last_step).map(|sizes| (latest.insert(Arc::new(state)).clone(), sizes));
        *self.before_commit.lock() = None;
        outcome
    }

    fn append(
        &self,
        work: &Work,
        state: &mut State,
        last_step: impl FnOnce() -> Result<(), Error>,
    ) -> Result<Sizes, Error> {
        let (volume, budget) = (self.volume.as_ref(), work.workspace().budget());
        let mut appender = match &state.commit {
            Some(commit) => Appender::resume(volume, &commit.page_file, commit.root, budget)?,
            None => Appender::create(volume, &self.lasting, budget)?,
        };
        appender.limit(
            work.site.options.max_disk.filter(|_| state.design.program.settings.is_sandboxed).unwrap_or(u64::MAX),
        );
        let (sealed, sizes) = state.write(appender)?;
        last_step()?;
        sealed.commit().map_err(|Failed { cause, standing }| match standing {
            Standing::Old => Error::from(cause),
            _ => Error::from(cause).unsynced(standing == Standing::NewUnsynced),
        })?;
        Ok(sizes)
    }

    /// Commits a state that differs from the one that it was made from only in what it caches, if that one is the latest
    /// and no writer is at work. It gives the state to go on with.
    pub(super) fn offer(&self, work: &Work, state: State) -> Arc<State> {
        let live = state.table_bytes() + 2 * state.symbols.text_bytes() as u64;
        let is_bloated = Self::is_bloated(work, &state, live);
        let is_writable = !state.is_outdated && (!is_bloated || live < QUICKLY_WRITTEN_BYTES);
        let writing = is_writable.then(|| self.lock_at(&state)).flatten();
        let committed = writing.and_then(|_writing| {
            let is_known = self.latest.lock().as_ref().is_some_and(|it| Arc::ptr_eq(&it.symbols, &state.symbols));
            let next = State { commit: state.commit.clone().filter(|_| !is_bloated), ..state.clone() };
            is_known.then(|| self.publish(work, next, || Ok(())).ok())?
        });
        committed.map_or_else(|| Arc::new(state), |(state, _)| state)
    }

    /// Reads every page that the latest commit reaches.
    pub fn verify(&self) -> Result<(), Error> {
        let (page_file, root) = PageFile::open(self.volume.as_ref(), &self.lasting)?;
        let state = State::read((page_file.clone(), root), None, &self.host, &self.lasting, &mut Vec::new())?;
        self.reading(&state.design.program, |work| {
            let named = |part: &str, error| match error {
                draupnir_cursors::Error::DamagedFile { what, .. } => page_file.damaged(format!("in {part}, {what}")),
                other => other,
            };
            state.symbols.verify(work.workspace().budget()).map_err(|error| named("its symbols", error))?;
            for (id, entry) in state.entries.iter().enumerate() {
                let outcome = entry.tables().try_for_each(|table| table.verify(work.workspace()));
                outcome.map_err(|error| named(&format!("`{}`", state.design.model.shown_name(id)), error))?;
            }
            Ok(Root::verify(&page_file)?)
        })
    }
}
