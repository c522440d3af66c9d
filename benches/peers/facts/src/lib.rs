//! What every peer that is a Rust library needs around it: a command line, facts read from files, results written.
//!
//! Each program is called as `PROGRAM FACTS OUT THREADS`, and prints and writes what `draupnir eval` would.

mod row;
mod run;
mod symbols;

pub use run::Run;
pub use symbols::Symbol;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
