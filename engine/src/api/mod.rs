//! The public API. Of other crates it shows only serde's traits and Arrow's batches, and every type in it can grow.

mod budget;
mod database;
mod diagnostic;
mod error;
mod files;
mod inputs;
mod interrupt;
mod machine;
mod monitor;
mod options;
mod program;
mod progress;
mod proof;
mod report;
mod results;
mod rows;
mod settings;
mod snapshot;
mod transaction;

pub use budget::Budget;
pub use database::Database;
pub use diagnostic::{Diagnostic, Location, Severity};
pub use error::{Error, ErrorKind};
pub use inputs::Inputs;
pub use interrupt::Interrupt;
pub use monitor::{Monitor, ProfileFormat};
pub use options::{MINIMUM_MEMORY, Options};
pub use program::{ExplainFormat, Program};
pub use progress::{Phase, Progress};
pub use proof::{Proof, Step, StepKind};
pub use report::Report;
pub use results::{Notation, Relation, Results};
#[cfg(feature = "arrow")]
pub use rows::Batches;
pub use rows::Rows;
pub use settings::{Settings, WordSize};
pub use snapshot::Snapshot;
pub use transaction::{Changes, Transaction};
