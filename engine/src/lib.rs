//! A Datalog engine that runs in parallel, inside a memory budget.

mod api;
mod expr;
#[cfg(test)]
mod fixtures;
mod io;

pub use api::{Diagnostic, Error, ErrorKind, Location, MINIMUM_MEMORY, Options, Report, Severity};
