//! What the caller says about a program's text.

use std::path::PathBuf;

use draupnir_ir::{Room, WordSize};

/// The settings of the preprocessor and of the checks.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The width of numbers.
    pub word_size: WordSize,
    /// Keys and values that count as `.pragma`s, and win over those of the text. `legacy` is one.
    pub pragmas: Vec<(String, String)>,
    /// Where included files are sought after the including file's own folder. None means the working directory.
    pub include_dirs: Vec<PathBuf>,
    /// The name, with its parameters if any, and the body of each macro that is defined before the text.
    pub macros: Vec<(String, String)>,
    /// Whether the C preprocessor is off.
    pub no_preprocessor: bool,
    /// The functors that do I/O, which no rule may call.
    pub io_functors: Vec<String>,
    /// A lower limit, in whole MiB, on the bytes that macros add, and on those that writing shorthands out does.
    pub most_growth: Option<usize>,
    /// The memory that the program may take, if that is limited.
    pub room: Option<Room>,
}
