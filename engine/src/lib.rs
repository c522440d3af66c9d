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

mod api;
mod compute;
mod db;
mod dictionary;
mod explain;
mod expr;
#[cfg(test)]
mod fixtures;
mod foreign;
mod functions;
mod io;
mod kept;
mod profile;
mod sandbox;
mod schedule;
#[cfg(feature = "testing")]
#[doc(hidden)]
pub mod testing;

pub use api::{
    Budget, Changes, Database, Diagnostic, Error, ErrorKind, ExplainFormat, Inputs, Interrupt, Location,
    MINIMUM_MEMORY, Monitor, Notation, Options, Phase, ProfileFormat, Program, Progress, Proof, Relation, Report,
    Results, Rows, Settings, Severity, Snapshot, Step, StepKind, Transaction, WordSize,
};
#[cfg(feature = "arrow")]
pub use {api::Batches, arrow_array, arrow_schema};
