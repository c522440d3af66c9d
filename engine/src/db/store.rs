//! A folder with a database: its latest state, and the commits that replace that.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use draupnir_storage as storage;
use draupnir_storage::vault::{Appender, FILE_NAME, Folder, Mode, Root, Vault, Volume};
use parking_lot::{Mutex, MutexGuard};

use super::lock::{Lock, PATIENCE};
use super::work::Work;
use super::{State, Writing};
use crate::schedule::data_limit;
use crate::{Budget, Error, ErrorKind, Options, Settings};

/// The file is written anew when it is more than twice as long as its state, and this much besides.
const SLACK_BYTES: usize = 1 << 20;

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
}

impl Store {
    pub fn new(folder: &Path, host: Settings, options: &Options) -> Result<Self, Error> {
        let mut options = options.clone();
        options.tuning.forced = None;
        let budget = options.budget.clone().map_or_else(|| Budget::new(&options), Ok)?;
        let lasting = budget.share(data_limit(budget.options()));
        // A later change of the working directory must not move it.
        let named = folder;
        let folder =
            std::path::absolute(folder).map_err(|cause| Error::io(format_args!("open {}", named.display()), &cause))?;
        let volume = options.tuning.volume.clone().unwrap_or_else(|| Arc::new(Folder(folder.clone())));
        let (latest, before_commit) = Default::default();
        Ok(Self { volume, lock: Lock::new(folder), options, budget, lasting, host, latest, before_commit })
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
            return match Vault::is_one(self.volume.as_ref(), &self.lasting)? {
                true => Ok(writing),
                false => refuse(format!("its {FILE_NAME} is some other file")),
            };
        }
        let names =
            fs::read_dir(folder).and_then(|it| it.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>());
        match names.map_err(failed)?.iter().filter(|name| !Vault::owns(name)).min() {
            Some(name) => refuse(format!("it holds {}", name.display())),
            None => Ok(writing),
        }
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
        let (vault, root) =
            Vault::open(self.volume.as_ref(), &self.lasting).map_err(|error| match self.has_file() {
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
        let mut state = State::read((vault, root), latest.take().as_deref(), &self.host, &self.lasting)?;
        if !state.is_complete() {
            let program = state.design.program.clone();
            MutexGuard::unlocked(&mut latest, || self.reading(&program, |work| state.complete(work)))?;
        }
        Ok(latest.insert(Arc::new(state)).clone())
    }

    /// Makes a state the latest, durably. Then it frees space if that is due, or if it `must`.
    pub(crate) fn commit(&self, work: &Work, _: &Writing, mut state: State, must: bool) -> Result<Arc<State>, Error> {
        let mut latest = self.latest.lock();
        *self.before_commit.lock() = latest.take();
        let outcome = (|| {
            let sizes = self.append(work, &mut state)?;
            *latest = Some(Arc::new(state.clone()));
            *self.before_commit.lock() = latest.clone();
            let slack = work.workspace().scaled(SLACK_BYTES, 32 << 10) as u64;
            let is_littered = state.is_littered(sizes.dictionary, slack);
            if must || is_littered || state.commit.as_ref().is_some_and(|it| it.root.end > 2 * sizes.all + slack) {
                let swept = if must || is_littered { state.swept(work, &self.lasting) } else { Ok(state.clone()) };
                let compacted = swept.and_then(|swept| {
                    let mut compacted = State { commit: None, ..swept };
                    self.append(work, &mut compacted).map(|_| compacted)
                });
                // The commit stands, whatever has become of this.
                *latest = compacted.clone().ok().map(Arc::new);
                compacted.map(drop).or_else(|error| if must { Err(error) } else { Ok(()) })?;
            }
            Ok(latest.clone().unwrap_or_else(|| Arc::new(state)))
        })();
        *self.before_commit.lock() = None;
        outcome
    }

    fn append(&self, work: &Work, state: &mut State) -> Result<super::manifest::Sizes, Error> {
        let (volume, budget) = (self.volume.as_ref(), work.workspace().budget());
        let mut appender = match &state.commit {
            Some(commit) => Appender::resume(volume, &commit.vault, commit.root, budget)?,
            None => Appender::create(volume, &self.lasting, budget)?,
        };
        appender.limit(
            work.site.options.max_disk.filter(|_| state.design.program.settings.is_sandboxed).unwrap_or(u64::MAX),
        );
        Ok(state.write(appender)?)
    }

    /// Commits a state that differs from the one that it was made from only in what it caches, if that one is the latest
    /// and no writer is at work. It gives the state to go on with.
    pub(super) fn offer(&self, work: &Work, state: State) -> Arc<State> {
        let root = state.commit.as_ref().map(|commit| commit.root);
        let committed = self.lock.take(Duration::ZERO).ok().and_then(|writing| {
            let on_disk = Vault::open(self.volume.as_ref(), &self.lasting).ok()?.1;
            let is_known = self.latest.lock().as_ref().is_some_and(|it| Arc::ptr_eq(&it.symbols, &state.symbols));
            (is_known && root == Some(on_disk)).then(|| self.commit(work, &writing, state.clone(), false).ok())?
        });
        // One with another dictionary would not know the words that the caller has.
        committed.filter(|it| Arc::ptr_eq(&it.symbols, &state.symbols)).unwrap_or_else(|| Arc::new(state))
    }

    /// Reads every page that the latest commit reaches.
    pub fn verify(&self) -> Result<(), Error> {
        let (vault, root) = Vault::open(self.volume.as_ref(), &self.lasting)?;
        let state = State::read((vault.clone(), root), None, &self.host, &self.lasting)?;
        self.reading(&state.design.program, |work| {
            let named = |part: &str, error| match error {
                draupnir_cursors::Error::DamagedFile { what, .. } => vault.damaged(format!("in {part}, {what}")),
                other => other,
            };
            state.symbols.verify(work.workspace().budget()).map_err(|error| named("its symbols", error))?;
            for (id, entry) in state.entries.iter().enumerate() {
                let outcome = entry.tables().try_for_each(|table| table.verify(work.workspace()));
                outcome.map_err(|error| named(&format!("`{}`", state.design.model.shown_name(id)), error))?;
            }
            Ok(Root::verify(&vault)?)
        })
    }
}
