//! One writer at a time: a lock of the system's on the folder, which ends with its process.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use draupnir_ir::report::{Error, ErrorKind};
use parking_lot::Mutex;

/// A writer waits this long for another, which is enough for a small commit.
pub(crate) const PATIENCE: Duration = Duration::from_secs(1);

const PAUSE: Duration = Duration::from_millis(2);

pub(crate) struct Lock {
    folder: PathBuf,
    holding: Mutex<Holding>,
}

#[derive(Default)]
struct Holding {
    folder: Option<File>,
    /// Whether it is held between transactions too.
    is_kept: bool,
    is_writing: bool,
}

/// The right to commit.
pub struct Writing(Arc<Lock>);

impl Lock {
    pub fn new(folder: PathBuf) -> Arc<Self> {
        Arc::new(Self { folder, holding: Mutex::default() })
    }

    pub fn take(self: &Arc<Self>, patience: Duration) -> Result<Writing, Error> {
        let deadline = Instant::now() + patience;
        while !self.try_take()? {
            if Instant::now() >= deadline {
                let message = format!("another writer has the database in {}", self.folder.display());
                return Err(Error::with_hint(ErrorKind::Locked, message, "it can be read meanwhile".to_owned()));
            }
            std::thread::sleep(PAUSE);
        }
        Ok(Writing(self.clone()))
    }

    fn try_take(&self) -> Result<bool, Error> {
        let mut holding = self.holding.lock();
        if holding.folder.is_none() {
            let failed = |cause| Error::io(format_args!("lock {}", self.folder.display()), &cause);
            let folder = File::open(&self.folder).map_err(failed)?;
            match folder.try_lock() {
                Ok(()) => holding.folder = Some(folder),
                Err(TryLockError::WouldBlock) => return Ok(false),
                Err(TryLockError::Error(cause)) => {
                    return Err(failed(cause).noted("a database is written only on a file system that has `flock`"));
                }
            }
        }
        Ok(!std::mem::replace(&mut holding.is_writing, true))
    }
}

impl Writing {
    /// Keeps other handles and processes out for as long as this handle lives.
    pub fn keep(&self) {
        self.0.holding.lock().is_kept = true;
    }
}

impl Drop for Writing {
    fn drop(&mut self) {
        let mut holding = self.0.holding.lock();
        holding.is_writing = false;
        if !holding.is_kept {
            // A child process that has been forked meanwhile may share the file, so closing it is not enough.
            holding.folder.take().inspect(|folder| _ = folder.unlock());
        }
    }
}
