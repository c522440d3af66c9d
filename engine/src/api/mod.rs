//! The public API. It shows no type of another crate, and every type in it can grow.

mod diagnostic;
mod error;
mod files;
mod interrupt;
mod machine;
mod options;
mod program;
mod report;
mod settings;

pub use diagnostic::{Diagnostic, Location, Severity};
pub use error::{Error, ErrorKind};
pub use interrupt::Interrupt;
pub use options::{MINIMUM_MEMORY, Options};
pub use program::{ExplainFormat, Program};
pub use report::Report;
pub use settings::{Settings, WordSize};
