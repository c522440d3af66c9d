//! What the engine tells its caller besides rows: errors, warnings and sizes. It knows nothing of how a program runs.

mod diagnostic;
mod error;
mod summary;
mod warnings;

pub use self::diagnostic::{Diagnostic, Location};
pub use self::error::{Error, ErrorKind};
pub use self::summary::Report;
pub use self::warnings::{Warning, Warnings};
