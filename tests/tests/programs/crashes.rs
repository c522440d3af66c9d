//! A database on a disk that stops at any call, and then has lost any part of what was not synced.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use draupnir::testing::{Tuning, tune};
use draupnir::{Database, Error, ErrorKind, Inputs, Options, Program};
use draupnir_storage::page_file::{OpenMode, Volume, VolumeFile};
use draupnir_tests::random::Random;

const RULES: &str = "
.decl edge, path(from: symbol, to: symbol) .input edge .output path
path(x, y) :- edge(x, y).
path(x, z) :- path(x, y), edge(y, z).";

/// The ways in which what was not synced is lost, for each call: wholly, not at all, and the others at random.
const LOSSES: u64 = 5;

#[derive(Clone, Debug, Default)]
struct File {
    synced: Vec<u8>,
    writes: Vec<(usize, Vec<u8>)>,
    cached: Vec<u8>,
}

#[derive(Clone, Debug, Default)]
struct Platter {
    files: Vec<File>,
    /// As they were when last synced, and after each change since.
    names: Vec<BTreeMap<String, usize>>,
    /// The calls that change something, before it stops.
    calls_left: Option<usize>,
    has_stopped: bool,
    /// Whether only one call fails, and the disk then goes on.
    recovers: bool,
}

#[derive(Clone, Debug)]
struct Disk(Arc<Mutex<Platter>>, PathBuf);

struct Handle(Disk, usize);

fn overwrite(bytes: &mut Vec<u8>, offset: usize, new: &[u8]) {
    bytes.resize(bytes.len().max(offset + new.len()), 0);
    bytes[offset..offset + new.len()].copy_from_slice(new);
}

impl Disk {
    fn platter(&self) -> MutexGuard<'_, Platter> {
        self.0.lock().expect("no test has panicked")
    }

    fn change(&self) -> io::Result<MutexGuard<'_, Platter>> {
        let mut platter = self.platter();
        let is_due = platter.calls_left == Some(0);
        platter.has_stopped |= is_due;
        platter.calls_left = platter.calls_left.and_then(|left| left.checked_sub(1));
        if is_due || platter.has_stopped && !platter.recovers {
            Err(io::Error::other("the disk has stopped"))
        } else {
            Ok(platter)
        }
    }

    fn rename_by(&self, change: impl FnOnce(&mut BTreeMap<String, usize>) -> Option<()>) -> io::Result<()> {
        let mut platter = self.change()?;
        let mut names = platter.names.last().cloned().unwrap_or_default();
        change(&mut names).map(|()| platter.names.push(names)).ok_or(io::ErrorKind::NotFound.into())
    }

    /// Another disk with what this one has after a loss of power. A write may be torn.
    fn restarted(&self, loss: u64, seed: u64) -> Self {
        let (platter, random) = (self.platter(), Random::new(seed * LOSSES + loss));
        let part =
            |whole: usize| [0, whole, random.pick(&[0, whole, whole, random.below(whole + 1)])][loss.min(2) as usize];
        let file = |file: &File| {
            let mut bytes = file.synced.clone();
            file.writes.iter().for_each(|(offset, new)| overwrite(&mut bytes, *offset, &new[..part(new.len())]));
            File { synced: bytes.clone(), writes: Vec::new(), cached: bytes }
        };
        let names = vec![platter.names[part(platter.names.len() - 1)].clone()];
        Self(
            Arc::new(Mutex::new(Platter {
                files: platter.files.iter().map(file).collect(),
                names,
                ..Platter::default()
            })),
            self.1.clone(),
        )
    }

    fn options(&self) -> Options {
        let tuning = Tuning { miniature: true, volume: Some(Arc::new(self.clone())), ..Tuning::default() };
        tune(Options::new().threads(1).memory(64 << 20), tuning)
    }
}

impl Volume for Disk {
    fn folder(&self) -> &Path {
        &self.1
    }

    fn open(&self, name: &str, mode: OpenMode) -> io::Result<Box<dyn VolumeFile>> {
        if mode == OpenMode::Create {
            let id = self.platter().files.len();
            self.rename_by(|names| names.insert(name.into(), id).is_none().then_some(()))?;
            self.platter().files.push(File::default());
        }
        let id =
            self.platter().names.last().and_then(|names| names.get(name).copied()).ok_or(io::ErrorKind::NotFound)?;
        Ok(Box::new(Handle(self.clone(), id)))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.rename_by(|names| names.remove(from).map(|id| _ = names.insert(to.into(), id)))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.rename_by(|names| names.remove(name).map(drop))
    }

    fn sync(&self) -> io::Result<()> {
        let names = &mut self.change()?.names;
        names.drain(..names.len() - 1);
        Ok(())
    }
}

impl VolumeFile for Handle {
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        let (platter, start) = (self.0.platter(), offset as usize);
        let found = platter.files[self.1].cached.get(start..start + bytes.len());
        found.map(|found| bytes.copy_from_slice(found)).ok_or(io::ErrorKind::UnexpectedEof.into())
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let file = &mut self.0.change()?.files[self.1];
        overwrite(&mut file.cached, offset as usize, bytes);
        file.writes.push((offset as usize, bytes.into()));
        Ok(())
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.0.platter().files[self.1].cached.len() as u64)
    }

    fn sync(&self) -> io::Result<()> {
        let file = &mut self.0.change()?.files[self.1];
        (file.synced, file.writes) = (file.cached.clone(), Vec::new());
        Ok(())
    }
}

fn chain(nodes: std::ops::Range<u32>) -> Inputs<'static> {
    Inputs::new().rows("edge", nodes.map(|node| (format!("n{node}"), format!("n{}", node + 1))))
}

fn paths(first: u32, last: u32) -> BTreeSet<(String, String)> {
    (first..last).flat_map(|from| (from + 1..=last).map(move |to| (format!("n{from}"), format!("n{to}")))).collect()
}

fn stored_paths(database: &Database) -> Result<BTreeSet<(String, String)>, Error> {
    database.snapshot()?.relation("path")?.rows().collect()
}

fn shift(database: &Database, gone: std::ops::Range<u32>, new: std::ops::Range<u32>) -> Result<(), Error> {
    let mut transaction = database.transaction()?;
    transaction.delete(chain(gone))?;
    transaction.insert(chain(new))?;
    transaction.commit().map(drop)
}

/// Stops the disk at each call of an action that leads from the paths of `0..=10` to those from one node to another, for good
/// and for that call alone. The outcome of the action must tell which state the database has.
fn stop_everywhere(
    (first, last): (u32, u32),
    action: impl Fn(&Path, &Options) -> Result<(), Error>,
) -> Result<(), Error> {
    let folder = tempfile::tempdir().expect("a folder to lock");
    let start = Disk(
        Arc::new(Mutex::new(Platter { names: vec![BTreeMap::new()], ..Platter::default() })),
        folder.path().into(),
    );
    shift(
        &Database::create(&folder, &Program::parse("rules.dl", RULES)?, chain(0..8), &start.options())?,
        0..0,
        8..10,
    )?;
    for (calls, recovers) in (0..).flat_map(|calls| [(calls, false), (calls, true)]) {
        // The last commit's second root may not have been synced.
        let disk = start.restarted(calls as u64 % 2, 0);
        disk.platter().calls_left = Some(calls);
        disk.platter().recovers = recovers;
        let error = action(folder.path(), &disk.options()).err();
        let is_acknowledged = error.is_none();
        let is_certain = error.as_ref().is_none_or(|error| error.kind() != ErrorKind::Unsynced);
        let told = if error.as_ref().is_none_or(Error::is_committed) { paths(first, last) } else { paths(0, 10) };
        assert_eq!(stored_paths(&Database::open(&folder, &disk.options())?)?, told, "after {calls} calls: {error:?}");
        for loss in 0..LOSSES {
            let database = Database::open(&folder, &disk.restarted(loss, calls as u64).options())?;
            let found = stored_paths(&database)?;
            let is_new = found == paths(first, last);
            assert!(
                found == told || !is_certain && (is_new || found == paths(0, 10)),
                "after {calls} calls and the loss {loss}: {found:?}"
            );
            let (first, last) = if is_new { (first, last) } else { (0, 10) };
            shift(&database, 0..0, last..last + 1)?;
            assert_eq!(stored_paths(&database)?, paths(first, last + 1));
            database.verify()?;
        }
        if !disk.platter().has_stopped {
            assert!(is_acknowledged && calls > 10, "{calls} calls");
            break;
        }
    }
    Ok(())
}

#[test]
fn a_commit_leaves_the_old_state_or_the_new() {
    stop_everywhere((2, 13), |folder, options| shift(&Database::open(folder, options)?, 0..2, 10..13)).unwrap();
}

#[test]
fn a_compaction_loses_nothing() {
    stop_everywhere((0, 10), |folder, options| Database::open(folder, options)?.compact()).unwrap();
}

#[test]
fn a_database_is_replaced_whole() {
    let program = Program::parse("rules.dl", RULES).unwrap();
    let replace = |folder: &Path, options: &Options| {
        Database::create(folder, &program, chain(20..24), &options.clone().replace_database(true)).map(drop)
    };
    stop_everywhere((20, 24), replace).unwrap();
}
