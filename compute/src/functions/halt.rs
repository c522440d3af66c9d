//! Why a call of a function ends early.

use std::any::Any;

use draupnir_cursors::{Error, Word};

use crate::scalar::Refusal;

/// Why a call ends early.
pub(super) enum Halt {
    /// The function has no value for these arguments.
    Failed(Refusal),
    /// The call's state does not fit. It would with this limit on the data of the run, unless it grows further.
    Full(usize),
    Error(Error),
    /// A service has panicked. A panic cannot unwind through native code, so it is resumed after the call.
    Panic(Box<dyn Any + Send>),
}

/// The outcome of a service.
pub(super) type Served<T = Word> = Result<T, Halt>;

pub(super) fn fail<T>(message: impl Into<String>) -> Served<T> {
    Err(Halt::Failed(Refusal::new(message)))
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}
