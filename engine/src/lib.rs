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

mod choice;
mod compute;
mod db;
mod describe;
mod dictionary;
mod explain;
mod expr;
#[cfg(test)]
mod fixtures;
mod foreign;
mod functions;
mod io;
mod kept;
mod options;
mod profile;
mod program;
mod sandbox;
mod scalar;
mod schedule;
mod table;
#[cfg(feature = "testing")]
#[doc(hidden)]
pub mod testing;
mod threads;
mod tuning;

pub use db::{Changes, Database, Proof, Snapshot, Step, StepKind, Transaction};
pub use draupnir_ir::Severity;
pub use draupnir_ir::report::{Diagnostic, Error, ErrorKind, Location, Report};
pub use explain::ExplainFormat;
pub use options::{Budget, MINIMUM_MEMORY, Options};
pub use profile::{Interrupt, Monitor, Phase, ProfileFormat, Progress};
pub use program::{Inputs, Notation, Program, Relation, Results, Rows, Settings, WordSize};
#[cfg(feature = "arrow")]
pub use {arrow_array, arrow_schema, program::Batches};
