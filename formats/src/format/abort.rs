//! Why the reading of a format that has rows and columns, and no lines, ends early.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::Path;

use draupnir_cursors as cursors;

use crate::{IoError, Problem, ReadError};

/// Why a thread stopped before the end of the file.
pub(super) enum Abort {
    Consumer(cursors::Error),
    Io(io::Error),
    /// The columns do not suit the relation.
    Columns(Problem),
    /// A row is bad. The number counts the rows before it.
    Row(u64, Problem),
}

impl Abort {
    /// Refuses a file for a cause that is a whole message.
    pub fn invalid(cause: impl Display) -> Self {
        Abort::Io(io::Error::new(ErrorKind::InvalidData, cause.to_string()))
    }

    pub fn damaged(cause: impl Display) -> Self {
        Self::invalid(format_args!("the file is damaged or not supported: {cause}"))
    }

    /// The outer error is that of a consumer.
    pub fn report<T>(self, path: &Path) -> cursors::Result<Result<T, ReadError>> {
        Ok(Err(match self {
            Abort::Consumer(error) => return Err(error),
            Abort::Io(cause) => IoError::new("read", path, cause).into(),
            Abort::Columns(problem) => ReadError::Columns { path: path.to_owned(), problem },
            Abort::Row(before, problem) => ReadError::Row { path: path.to_owned(), row: before + 1, problem },
        }))
    }
}

impl From<cursors::Error> for Abort {
    fn from(error: cursors::Error) -> Self {
        Abort::Consumer(error)
    }
}

impl From<io::Error> for Abort {
    fn from(error: io::Error) -> Self {
        if error.raw_os_error().is_some() { Abort::Io(error) } else { Abort::damaged(error) }
    }
}
