//! What the engine tells its caller besides rows: errors, warnings and sizes. It knows nothing of how a program runs.

mod diagnostic;
mod error;
mod report;
mod warnings;

pub use self::diagnostic::{Diagnostic, Location, Severity};
pub use self::error::{Error, ErrorKind};
pub use self::report::Report;
pub(crate) use self::warnings::Warnings;
