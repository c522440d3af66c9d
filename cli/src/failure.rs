//! How a command ends: what it says, and its exit status.

use std::fmt::Display;
use std::io::{self, Write};

use draupnir::ErrorKind;

use crate::signals;
use crate::terminal::{Stdout, complain};

/// Why a command failed.
pub enum Failure {
    Engine(draupnir::Error),
    /// What the command itself could not do, and why.
    Io(String, io::Error),
    /// What was asked makes no sense, in a way that no one flag shows.
    Usage(String),
    /// A step that came after a commit, which stands.
    AfterCommit(Box<Failure>),
    /// There is nothing more to say, and this is the exit status.
    Status(u8),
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
                complain(&signals::COMMIT_STANDS);
            }
            Self::Status(_) => {}
        }
        match self {
            Self::Status(status) => *status,
            Self::Usage(_) => 2,
            Self::AfterCommit(_) => signals::COMMITTED,
            Self::Engine(error) if error.kind() == ErrorKind::Unsynced => signals::UNCERTAIN,
            Self::Engine(error) if error.kind() == ErrorKind::BadOption => 2,
            Self::Engine(error) if error.kind() == ErrorKind::Interrupted => signals::status(),
            _ => 1,
        }
    }
}

/// Turns the error of an action, such as "read standard input", into a failure.
pub fn cannot(action: impl Display) -> impl Fn(io::Error) -> Failure {
    move |cause| Failure::Io(action.to_string(), cause)
}

pub fn is_closed_pipe(error: &draupnir::Error) -> bool {
    error.io_error_kind() == Some(io::ErrorKind::BrokenPipe)
}

/// Writes to standard output, where a closed pipe is no failure.
pub fn print(text: &str) -> Result<(), Failure> {
    Stdout::Lenient.write_all(text.as_bytes()).and_then(|()| Stdout::Lenient.flush()).map_err(unwritten)
}

pub fn unwritten(cause: io::Error) -> Failure {
    cannot("write to standard output")(cause)
}
