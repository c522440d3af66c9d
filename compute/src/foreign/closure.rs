//! The interface through which a closure of the host, or a C function, is called.

use std::fmt;

use draupnir_cursors::Word;
use draupnir_ir::UserFunctor;

/// Why a closure has failed.
pub(super) type Cause = Box<dyn std::error::Error + Send + Sync>;

/// A functor that the host gives as its own code.
pub trait Closure: fmt::Debug + Send + Sync {
    /// The closure with the types that a program declares for it.
    fn typed(&self, declared: &UserFunctor, is_narrow: bool) -> Box<dyn TypedClosure>;
}

/// A closure that knows how to convert its arguments and its value.
pub trait TypedClosure: fmt::Debug + Send + Sync {
    /// The means to call it from one thread.
    fn caller(&self) -> Box<Call<'_>>;
}

/// Takes each argument as a word or as the bytes of a symbol. It gives a word, or appends a symbol to the buffer.
pub type Call<'a> = dyn FnMut(&[(Word, &[u8])], &mut Vec<u8>) -> Result<Word, Cause> + 'a;

/// The fault of a C function. Unlike the error of a closure, it ends the run for any row.
#[derive(Debug, thiserror::Error)]
#[error("a null pointer in the place of a symbol")]
pub(super) struct NullPointer;
