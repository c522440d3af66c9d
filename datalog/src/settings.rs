//! What the caller says about a program's text.

use std::path::PathBuf;

/// The width of `number`, `unsigned` and `float`.
///
/// A value is a 64-bit word either way. At 32 bits it is one that the narrower type holds too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WordSize {
    /// `i32`, `u32` and binary32.
    Bits32,
    /// `i64`, `u64` and binary64.
    #[default]
    Bits64,
}

impl WordSize {
    /// 32 or 64.
    pub fn bits(self) -> u32 {
        if self == WordSize::Bits32 { 32 } else { 64 }
    }
}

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
    pub room: Option<crate::Room>,
}
