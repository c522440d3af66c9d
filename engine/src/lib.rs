//! A Datalog engine that runs in parallel, inside a memory budget.
//!
//! A [`Program`] is checked once, and then run under some [`Options`]. The language is Soufflé's dialect.
//!
//! ```
//! use draupnir::{Options, Program};
//!
//! let program = Program::parse(
//!     "closure.dl",
//!     "
//!     .decl edge(from: number, to: number)
//!     .decl path(from: number, to: number)
//!     .printsize path
//!
//!     edge(1, 2). edge(2, 3).
//!     path(x, y) :- edge(x, y).
//!     path(x, z) :- path(x, y), edge(y, z).
//!     ",
//! )?;
//! let report = program.run(&Options::new().memory(64 << 20))?;
//! assert!(report.sizes().eq([("path", 3)]));
//! # Ok::<(), draupnir::Error>(())
//! ```

mod api;
mod compute;
mod dictionary;
mod explain;
mod expr;
#[cfg(test)]
mod fixtures;
mod foreign;
mod io;
mod profile;
mod schedule;
#[cfg(feature = "testing")]
#[doc(hidden)]
pub mod testing;

pub use api::{
    Diagnostic, Error, ErrorKind, ExplainFormat, Interrupt, Location, MINIMUM_MEMORY, Monitor, Options, Phase,
    ProfileFormat, Program, Progress, Report, Settings, Severity, WordSize,
};
