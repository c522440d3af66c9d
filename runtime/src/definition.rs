//! A program as a dataflow runs it.

use std::sync::Arc;

use draupnir_compute::Closures;
use draupnir_ir::report::Diagnostic;
use draupnir_ir::{Program, Sources, WordSize};

/// A checked program, with the text that its messages quote and the code that it calls.
#[derive(Clone)]
pub struct Definition {
    /// The relations and the rules.
    pub checked: Program,
    /// The text that the spans point into.
    pub sources: Arc<Sources>,
    /// What the checks found odd but legal.
    pub warnings: Vec<Diagnostic>,
    /// The host's functors, and the native code of the functions.
    pub closures: Closures,
    /// How the text was read.
    pub dialect: Dialect,
}

/// What the meaning of a preprocessed text depends on. A database stores it with that text.
#[derive(Clone, Debug)]
pub struct Dialect {
    /// The width of numbers.
    pub word_size: WordSize,
    /// The pragmas that the caller gave.
    pub pragmas: Vec<(String, String)>,
    /// Whether the C preprocessor was off.
    pub no_preprocessor: bool,
    /// Whether the host does not trust the program.
    pub is_sandboxed: bool,
}

impl Definition {
    /// The value of a pragma that is in force, which is empty if it has none. Of several, this is the last.
    pub fn pragma(&self, key: &str) -> Option<&str> {
        self.checked.pragmas.iter().rfind(|(known, _)| known == key).map(|(_, value)| value.as_str())
    }
}
