//! The one error of the public API.

use std::sync::Arc;
use std::{fmt, io};

use crate::{Severity, Sources};
use draupnir_cursors as cursors;

use super::diagnostic::Diagnostic;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The program breaks a rule of the language.
    BadProgram,
    /// A fact file or the `Inputs` hold something that is no row of its relation.
    BadData,
    /// An operation failed, such as a division by zero, or passed a stated limit.
    Evaluation,
    /// A file or a stream could not be opened, read or written.
    Io,
    /// A file of the engine's own did not read back as it was written.
    Damaged,
    /// The job does not fit in its memory budget, or in its limit on scratch files.
    Budget,
    /// The run was stopped through its `Interrupt`.
    Interrupted,
    /// An option has a value that cannot be used, or the caller names a relation or a rule that is not there.
    BadOption,
    /// The run reached its time limit.
    TimedOut,
    /// A program in a sandbox reaches outside it.
    Denied,
    /// A row of a result does not fit the type that it is read as or the format that it is written in, or a key does not
    /// fit its columns.
    Conversion,
    /// Another writer has the database.
    Locked,
    /// A database is of a later release.
    NewerFormat,
    /// The fact that a proof is asked for does not hold.
    NotFound,
    /// The disk failed in the last step of a commit. [`Error::is_committed`] says which state the database has, and after a
    /// crash it may have the other.
    Unsynced,
}

/// Why a program was refused, or a run failed.
///
/// It displays as its diagnostics do, one after another. The alternate form, `{:#}`, adds the colours of a terminal.
/// If an iterator or a functor of the host has failed, that error is its [source](std::error::Error::source).
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    diagnostics: Box<[Diagnostic]>,
    io_kind: Option<io::ErrorKind>,
    is_committed: bool,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// At least one error and, for a bad program, its warnings too, in the order of the text.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// The system's reason, when one of its calls failed.
    pub fn io_error_kind(&self) -> Option<io::ErrorKind> {
        self.io_kind
    }

    /// Whether the commit stands in spite of the error. That can be so only for [`ErrorKind::Unsynced`].
    pub fn is_committed(&self) -> bool {
        self.is_committed
    }

    /// An error that has no place.
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self::from_diagnostics(kind, [Diagnostic::new(Severity::Error, message.into(), None, None)])
    }

    /// An error that has no place, with a hint at a way out.
    #[doc(hidden)]
    pub fn with_hint(kind: ErrorKind, message: String, hint: impl Into<Option<String>>) -> Self {
        Self::from_diagnostics(kind, [Diagnostic::new(Severity::Error, message, None, hint.into())])
    }

    /// The error of a run that has used all the disk that it was allowed.
    #[doc(hidden)]
    pub fn out_of_disk(message: String) -> Self {
        Self::with_hint(
            ErrorKind::Budget,
            message,
            "`--max-disk`, or `max_disk` in a library, sets that limit".to_owned(),
        )
    }

    /// An error at a place in the program.
    #[doc(hidden)]
    pub fn in_program(kind: ErrorKind, diagnostic: &crate::Diagnostic, sources: &Sources) -> Self {
        Self::from_diagnostics(kind, [Diagnostic::in_program(diagnostic, sources)])
    }

    #[doc(hidden)]
    pub fn from_diagnostics(kind: ErrorKind, diagnostics: impl Into<Box<[Diagnostic]>>) -> Self {
        Self { kind, diagnostics: diagnostics.into(), io_kind: None, is_committed: false, source: None }
    }

    /// The failure of a call that was to do `action`, such as "read rules.dl".
    #[doc(hidden)]
    pub fn io(action: impl fmt::Display, cause: &io::Error) -> Self {
        Self::new(ErrorKind::Io, format!("cannot {action}: {cause}")).caused_by(cause)
    }

    /// Whether memory or disk ran out or a limit was passed, and the message does not yet say where.
    #[doc(hidden)]
    pub fn is_unplaced_exhaustion(&self) -> bool {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        let full = matches!(self.io_kind, Some(StorageFull | QuotaExceeded | FileTooLarge));
        (matches!(self.kind, ErrorKind::Budget | ErrorKind::Evaluation) || full)
            && self.diagnostics[0].location().is_none()
    }

    /// Adds to the hint of an error that shows no source.
    #[doc(hidden)]
    pub fn noted(self, note: &str) -> Self {
        let first = &self.diagnostics[0];
        let hint = first.hint().map_or(note.to_owned(), |hint| format!("{hint}; {note}"));
        Self {
            diagnostics: [Diagnostic::new(
                Severity::Error,
                first.message().into(),
                first.location().cloned(),
                Some(hint),
            )]
            .into(),
            ..self
        }
    }

    /// This error, as that of the last step of a commit, which may stand in spite of it.
    #[doc(hidden)]
    pub fn unsynced(self, is_committed: bool) -> Self {
        let note = match is_committed {
            true => "the commit stands, but a crash may undo it",
            false => "the commit does not stand, but a crash may yet bring it in",
        };
        Self { kind: ErrorKind::Unsynced, is_committed, ..self.noted(note) }
    }

    /// This error, with only those of its diagnostics that are errors.
    #[doc(hidden)]
    pub fn without_warnings(self) -> Self {
        let errors = self.diagnostics.iter().filter(|diagnostic| diagnostic.severity() == Severity::Error);
        Self { diagnostics: errors.cloned().collect(), ..self }
    }

    /// This error, with one diagnostic in place of those that it had.
    #[doc(hidden)]
    pub fn restated(self, diagnostic: &crate::Diagnostic, sources: &Sources) -> Self {
        Self { diagnostics: [Diagnostic::in_program(diagnostic, sources)].into(), ..self }
    }

    #[doc(hidden)]
    pub fn with_source(self, source: Option<Arc<dyn std::error::Error + Send + Sync>>) -> Self {
        Self { source, ..self }
    }

    #[doc(hidden)]
    pub fn caused_by(self, cause: &io::Error) -> Self {
        Self { io_kind: Some(cause.kind()), ..self }
    }
}

#[doc(hidden)]
impl From<cursors::Error> for Error {
    fn from(error: cursors::Error) -> Self {
        let message = error.to_string();
        match error {
            cursors::Error::Io { source, .. } | cursors::Error::Stored { source, .. } => {
                Self::new(ErrorKind::Io, message).caused_by(&source)
            }
            cursors::Error::NewerFile { .. } => Self::new(ErrorKind::NewerFormat, message),
            cursors::Error::Damaged { .. } | cursors::Error::DamagedFile { .. } | cursors::Error::UnknownSymbol(_) => {
                Self::new(ErrorKind::Damaged, message)
            }
            cursors::Error::Budget { .. } => Self::new(ErrorKind::Budget, message),
            cursors::Error::DiskLimit(_) | cursors::Error::StoredLimit(_) => Self::out_of_disk(message),
            cursors::Error::Interrupted => Self::new(ErrorKind::Interrupted, message),
            cursors::Error::Limit(_)
            | cursors::Error::Unserved(_)
            | cursors::Error::Stopped
            | cursors::Error::NotAlone => Self::new(ErrorKind::Evaluation, message),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, diagnostic) in self.diagnostics.iter().enumerate() {
            out.write_str(if index == 0 { "" } else { "\n\n" })?;
            diagnostic.fmt(out)?;
        }
        Ok(())
    }
}

/// This is what `unwrap` and `main` show, so it is the message too.
impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}\n{self}", self.kind)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}
