//! How a command ends: what it says, and its exit status.

use std::io::{self, Write};

use draupnir::ErrorKind;

use crate::console::{LenientStdout, complain};
use crate::signals;

/// Why a command failed.
pub enum Failure {
    Engine(draupnir::Error),
    /// What the command itself could not do, and why.
    Io(String, io::Error),
    /// What was asked makes no sense, in a way that no one flag shows.
    Usage(String),
    /// A step that came after a commit, which stands.
    AfterCommit(Box<Failure>),
}

impl From<draupnir::Error> for Failure {
    fn from(error: draupnir::Error) -> Self {
        Self::Engine(error)
    }
}

impl Failure {
    pub fn after_commit(self) -> Self {
        Self::AfterCommit(Box::new(self))
    }

    /// Says what happened, and returns the exit status.
    pub fn report(&self) -> u8 {
        match self {
            // Whoever closed the pipe knows.
            Self::Engine(error) if is_closed_pipe(error) => {}
            Self::Engine(error) => complain(error),
            Self::Io(action, cause) => complain(&format_args!("error: cannot {action}: {cause}")),
            Self::Usage(fault) => complain(&format_args!("error: {fault}")),
            Self::AfterCommit(failure) => {
                failure.report();
                complain(&"note: the commit stands");
            }
        }
        match self {
            Self::Usage(_) => 2,
            Self::AfterCommit(_) => signals::COMMITTED,
            Self::Engine(error) if error.kind() == ErrorKind::Unsynced => signals::UNCERTAIN,
            Self::Engine(error) if error.kind() == ErrorKind::BadOption => 2,
            Self::Engine(error) if error.kind() == ErrorKind::Interrupted => signals::status(),
            _ => 1,
        }
    }
}

pub fn is_closed_pipe(error: &draupnir::Error) -> bool {
    error.io_error_kind() == Some(io::ErrorKind::BrokenPipe)
}

/// Writes to standard output, where a closed pipe is no failure.
pub fn print(text: &str) -> Result<(), Failure> {
    let written = LenientStdout.write_all(text.as_bytes()).and_then(|()| LenientStdout.flush());
    written.map_err(|cause| Failure::Io("write to standard output".to_owned(), cause))
}
