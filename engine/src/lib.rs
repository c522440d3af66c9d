//! A Datalog engine that runs in parallel, inside a memory budget.
//!
//! A [`Program`] is checked once. [`Program::eval`] then runs it over some [`Inputs`] under some [`Options`], and gives
//! [`Results`] to stream. [`Program::run`] goes from files to files. The language is Soufflé's dialect.
//!
//! ```
//! use draupnir::{Inputs, Options, Program};
//!
//! let program = Program::parse(
//!     "closure.dl",
//!     "
//!     .decl edge, path(from: number, to: number)
//!     .input edge
//!     .output path
//!     path(x, y) :- edge(x, y).
//!     path(x, z) :- path(x, y), edge(y, z).
//!     ",
//! )?;
//! let inputs = Inputs::new().rows("edge", [(1, 2), (2, 3)]);
//! let results = program.eval(inputs, &Options::new().memory(64 << 20).sorted(true))?;
//! let paths: Vec<(i64, i64)> = results.relation("path")?.rows().collect::<Result<_, _>>()?;
//! assert_eq!(paths, [(1, 2), (1, 3), (2, 3)]);
//! # Ok::<(), draupnir::Error>(())
//! ```

mod database;
mod options;
mod program;
#[cfg(feature = "testing")]
#[doc(hidden)]
pub mod testing;

pub use database::{Changes, Database, Goal, Rule, Snapshot, Transaction};
pub use draupnir_compute::FUNCTOR_HEADERS;
pub use draupnir_database::{Proof, Step, StepKind};
pub use draupnir_ir::Severity;
pub use draupnir_ir::report::{Diagnostic, Error, ErrorKind, Location, Report};
pub use draupnir_runtime::{ExplainFormat, Interrupt, MINIMUM_MEMORY, Monitor, Phase, ProfileFormat, Progress};
pub use options::{Budget, Options};
pub use program::{Inputs, Notation, Program, Relation, Results, Rows, Settings, WordSize};
#[cfg(feature = "arrow")]
pub use {arrow_array, arrow_schema, program::Batches};
// The command gives its profile the permissions that outputs get.
#[doc(hidden)]
pub use draupnir_formats::create_successor;
