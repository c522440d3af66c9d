//! The public API. It shows no type of another crate, and every type in it can grow.

mod diagnostic;
mod error;
mod files;
mod interrupt;
mod machine;
mod monitor;
mod options;
mod program;
mod progress;
mod report;
mod settings;

pub use diagnostic::{Diagnostic, Location, Severity};
pub use error::{Error, ErrorKind};
pub use interrupt::Interrupt;
pub use monitor::{Monitor, ProfileFormat};
pub use options::{MINIMUM_MEMORY, Options};
pub use program::{ExplainFormat, Program};
pub use progress::{Phase, Progress};
pub use report::Report;
pub use settings::{Settings, WordSize};
