//! What can go wrong under a cursor or a sink.

use std::path::PathBuf;

/// The result of an operation on stored data.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of the storage under a data operator.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A call on a scratch file failed.
    #[error("cannot {action} a scratch file in {}: {source}", folder.display())]
    Io {
        /// What was tried: "create", "read" or "write".
        action: &'static str,
        /// The folder of the scratch files.
        folder: PathBuf,
        /// The system's reason.
        source: std::io::Error,
    },
    /// A block did not read back as it was written.
    #[error("a block of a scratch file in {} is damaged: its checksum does not match", folder.display())]
    Damaged {
        /// The folder of the scratch files.
        folder: PathBuf,
    },
    /// A call on the file of a database failed.
    #[error("cannot {action} {}: {source}", path.display())]
    Stored {
        /// What was tried.
        action: &'static str,
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: std::io::Error,
    },
    /// A part of the file of a database is not as it was written.
    #[error("{} is damaged: {what}", path.display())]
    DamagedFile {
        /// The file.
        path: PathBuf,
        /// The part, and how it differs.
        what: String,
    },
    /// The file of a database is of a later release.
    #[error("{} has format version {found}, and this release of Draupnir reads up to version {known}", path.display())]
    NewerFile {
        /// The file.
        path: PathBuf,
        /// The version of the file's format.
        found: u64,
        /// The latest that can be read.
        known: u64,
    },
    /// Everything that could be evicted was, and an allocation still does not fit.
    #[error(
        "the memory budget is exhausted, so try one of {advice}: {wanted} more bytes do not fit beside what cannot be moved to disk"
    )]
    Budget {
        /// The size of the allocation.
        wanted: usize,
        /// A budget with room for that and for as much again as is held. What the rest of the run needs is not known.
        advice: crate::Advice,
    },
    /// The scratch file would outgrow the limit that it was given, in bytes.
    #[error("the scratch files have reached their limit of {}", show_bytes(*.0))]
    DiskLimit(u64),
    /// The file of a database would outgrow the limit that it was given, in bytes.
    #[error("the database has reached its limit of {}", show_bytes(*.0))]
    StoredLimit(u64),
    /// The caller asked for the run to stop.
    #[error("the run was interrupted")]
    Interrupted,
    /// A word was read as a symbol, but the dictionary never gave it out.
    #[error("no symbol has the id {0}")]
    UnknownSymbol(u64),
    /// A cursor was used for a property that its backing does not serve: a fault in the scheduler.
    #[error("internal error: a backing was asked for {0:?}, which it does not serve")]
    Unserved(crate::Property),
    /// A consumer ended a scan, for a reason that it keeps itself.
    #[error("the run was stopped")]
    Stopped,
    /// Some work that runs beside other work has come to a step that it can only take alone, and is to be done again that way.
    #[error("internal error: a step that must run alone was left undone")]
    NotAlone,
    /// A stated limit was passed.
    #[error("{0}")]
    Limit(String),
}

/// A size as messages give it.
pub fn show_bytes(bytes: u64) -> String {
    match bytes {
        _ if bytes >= 1 << 20 && bytes.is_multiple_of(1 << 20) => format!("{} MiB", bytes >> 20),
        _ => format!("{bytes} bytes"),
    }
}
